"""An adapter for the gymnax environments that have discrete actions."""

import dataclasses
import functools
import importlib
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Env, Outcome
from hrljax.envs.keywords import Keywords, KeywordSetting
from hrljax.envs.spec import Spec, Variable
from hrljax.errors import InputError, MissingExtraError, create_unknown_name_error
from hrljax.fields import Number, setting

_INSTALL_HINT = (
    "run `pip install gymnasium seaborn` and then `pip install --no-deps gymnax==1.1.0`, "
    "which does not downgrade jax"
)


class Gymnax(Env[object, Array]):
    """Any environment in gymnax's registry with discrete actions.

    A `Discrete` observation is one variable, `state`. Any other is flattened to features.
    """

    id: str = setting("CartPole-v1", "the environment's ID in gymnax's registry", static=True)
    options: KeywordSetting = setting(
        Keywords(), "keyword arguments of gymnax.make: env.options.KEY", static=True
    )
    params: KeywordSetting = setting(
        Keywords(), "overrides of its EnvParams: env.params.KEY", static=True
    )
    max_reward: Number = setting(1.0, "the maximum reward of a step, which gymnax does not declare")
    flatten: bool = setting(False, "observe a Discrete space as one float feature", static=True)

    def check(self) -> None:
        _load_env(self.id, self.options, self.params)

    @property
    def spec(self) -> Spec:
        spec = _create_spec(self.id, self.options, self.params, self.flatten)
        return dataclasses.replace(spec, max_reward=self.max_reward)

    def reset(self, draw: Array) -> tuple[object, Array]:
        """Begin an episode. Python scalars in gymnax's initial state get a later state's dtypes."""
        env, params = _load_env(self.id, self.options, self.params)
        observation, state = env.reset_env(draw, params)
        next_state = jax.eval_shape(lambda: env.step_env(draw, state, jnp.int32(0), params)[1])
        return _cast_like(next_state, state), self._convert_observation(observation)

    def step(self, state: object, action: Array, draw: Array) -> tuple[object, Outcome]:
        """Call `step_env`, which does not reset, so an episode's final observation is kept."""
        env, params = _load_env(self.id, self.options, self.params)
        observation, next_state, reward, terminated, _ = env.step_env(draw, state, action, params)
        if hasattr(env, "is_truncated"):
            is_timeout = env.is_truncated(next_state, params)
        else:  # gymnax 0.0.9, which rejax requires, reports a timeout as termination
            is_timeout = next_state.time >= params.max_steps_in_episode
            terminated &= ~is_timeout | env.is_terminal(next_state.replace(time=0), params)
        reward, terminated = jnp.float32(reward).reshape(()), jnp.bool_(terminated).reshape(())
        return _cast_like(state, next_state), Outcome(
            self._convert_observation(observation), reward, terminated, is_timeout & ~terminated
        )

    def _convert_observation(self, observation: object) -> Array:
        dtype = jnp.int32 if self.spec.variables else jnp.float32
        leaves = jax.tree.leaves(observation)
        return jnp.concatenate([jnp.asarray(leaf, dtype).ravel() for leaf in leaves])


def import_gymnax() -> ModuleType:
    """Import gymnax, or raise an error that explains how to install it without an older jax."""
    try:
        return importlib.import_module("gymnax")
    except ImportError as error:
        raise MissingExtraError(f"gymnax cannot be imported ({error}): {_INSTALL_HINT}") from error


@functools.lru_cache(maxsize=16)
def _load_env(env_id: str, options: Keywords, overrides: Keywords) -> tuple[Any, Any]:
    """Return a gymnax `Environment` and its `EnvParams`, with `overrides` applied."""
    gymnax = import_gymnax()
    if env_id not in gymnax.registered_envs:
        raise create_unknown_name_error("gymnax environment", env_id, gymnax.registered_envs)
    try:
        with jax.core.eval_context():  # the result is cached, so it must not hold tracers
            env, params = gymnax.make(env_id, **options)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"gymnax cannot make {env_id} with {options}: {error}") from error
    parameter_names = [field.name for field in dataclasses.fields(params)]
    for key in overrides.keys() - parameter_names:
        raise create_unknown_name_error(f"parameter of {env_id}", key, parameter_names)
    if not hasattr(env.action_space(params), "n"):
        raise InputError(f"{env_id} has continuous actions, and only discrete ones are supported")
    with jax.core.eval_context():
        values = {key: _convert_parameter(params, key, value) for key, value in overrides.items()}
    return env, params.replace(**values)


def _convert_parameter(params: object, name: str, value: object) -> object:
    """Convert a list to an array, unless the parameter's default is a Python sequence."""
    default = getattr(params, name)
    if not isinstance(value, list | tuple):
        return value
    if isinstance(default, list | tuple):
        return type(default)(value)
    try:
        return jnp.asarray(value, float if np.asarray(default).dtype.kind == "f" else None)
    except (TypeError, ValueError) as error:
        raise InputError(f"env.params.{name} should be an array of numbers, not {value}") from error


@functools.lru_cache(maxsize=16)
def _create_spec(env_id: str, options: Keywords, overrides: Keywords, flatten: bool) -> Spec:
    env, params = _load_env(env_id, options, overrides)
    with jax.core.eval_context():
        actions = tuple(map(str, range(env.action_space(params).n)))
        space = env.observation_space(params)
        if hasattr(space, "n") and not flatten:
            return Spec(actions, (Variable("state", int(space.n)),), episodic=True)
        observation = jax.eval_shape(lambda: env.reset_env(jax.random.key(0), params)[0])
        feature_count = sum(leaf.size for leaf in jax.tree.leaves(observation))
        bounds = _flatten_bounds(space)
    # Some of gymnax's spaces have a different shape from their environment's observations.
    bounds = bounds if len(bounds) == feature_count else []
    return Spec(actions, features=feature_count, episodic=True, bounds=tuple(bounds))


def _flatten_bounds(space: Any) -> list[tuple[float, float]]:
    """Return the bounds of each entry of a gymnax space, in the order of `jax.tree.leaves`."""
    if hasattr(space, "spaces"):
        return [pair for child in jax.tree.leaves(space.spaces) for pair in _flatten_bounds(child)]
    if hasattr(space, "n"):
        return [(0, space.n - 1)]
    try:
        bounds = np.stack([np.broadcast_to(end, space.shape) for end in (space.low, space.high)])
    except (AttributeError, ValueError):  # a custom space, or bounds that do not fit its shape
        return []
    # gymnax declares an unbounded feature with the largest float32.
    bounds = np.where(np.abs(bounds) < 1e38, bounds, np.copysign(np.inf, bounds))
    return [(low, high) for low, high in bounds.reshape(2, -1).T.tolist()]


def _cast_like[TreeT](template: TreeT, tree: TreeT) -> TreeT:
    """Cast each leaf of `tree` to the shape and dtype of the same leaf of `template`."""
    return jax.tree.map(
        lambda target, leaf: jnp.asarray(leaf, target.dtype).reshape(target.shape), template, tree
    )
