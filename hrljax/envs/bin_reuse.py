"""Reading the bins that index an agent's tables, and applying them to another environment."""

import dataclasses
from collections.abc import Iterator

from hrljax.envs.base import Env
from hrljax.envs.discretization import Discretization
from hrljax.envs.wrappers import Binned

type Bins = tuple[Discretization, ...]  # of each `Binned` in an environment, innermost first


def iterate_nested_envs(env: Env) -> Iterator[Env]:
    """Yield the environments among the settings of `env`, recursively, and then `env` itself."""
    for inner_env in _get_inner_envs(env).values():
        yield from iterate_nested_envs(inner_env)
    yield env


def get_bins(env: Env) -> Bins:
    return tuple(e.discretization for e in iterate_nested_envs(env) if isinstance(e, Binned))


def reuse_bins(env: Env, bins: Bins) -> Env:
    """Return `env` with `bins` in place of the bins that it fitted. Its settings are unchanged."""
    if len(own_bins := get_bins(env)) != len(bins) or own_bins == bins:
        return env
    return _replace_bins(env, iter(bins))


def _get_inner_envs(env: Env) -> dict[str, Env]:
    return {name: value for name, value in env.values().items() if isinstance(value, Env)}


def _replace_bins(env: Env, bins: Iterator[Discretization]) -> Env:
    for name, inner_env in _get_inner_envs(env).items():
        if get_bins(inner_env):
            env = env.replace(**{name: _replace_bins(inner_env, bins)})
    if isinstance(env, Binned) and _is_reusable(discretization := next(bins), env):
        return dataclasses.replace(env, static_shapes=discretization)
    return env


def _is_reusable(discretization: Discretization, env: Binned) -> bool:
    """Return whether `env` fitted its bins to features, and its settings allow `discretization`."""
    if env.edges is not None or env.world.spec.features != len(discretization.edges):
        return False
    bin_count = max(map(len, discretization.edges)) + 1
    return env.bins in (None, bin_count) or env.discretization.sizes == discretization.sizes
