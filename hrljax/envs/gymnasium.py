"""An adapter that compiles Gymnasium and MO-Gymnasium environments to transition tables."""

import dataclasses
import functools
import operator
from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Outcome
from hrljax.envs.finite import Finite, FiniteState
from hrljax.envs.keywords import Keywords, KeywordSetting
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.envs.state_search import search_transitions
from hrljax.envs.transitions import Transitions, tabulate_transitions
from hrljax.errors import InputError, create_unknown_name_error, import_extra
from hrljax.fields import INT32_MAX, Count, Number, setting
from hrljax.ops.arithmetic import multiply_without_fma, sum_pairwise


class _LoadedEnv(NamedTuple):
    transitions: Transitions
    time_limit: int
    objectives: np.ndarray  # [states, actions, objectives]; the last is 0 with a scalar reward


class Gym(Finite):
    """A Gymnasium environment with a table `P`, or a small, deterministic MO-Gymnasium one."""

    id: str = setting("FrozenLake-v1", "the environment's ID in Gymnasium's registry", static=True)
    options: KeywordSetting = setting(
        Keywords(), "keyword arguments of gymnasium.make: env.options.KEY", static=True
    )
    time_limit: Count | None = setting(
        None, "steps after which an episode is truncated; default the registry's limit, if any"
    )
    weights: tuple[Number, ...] | None = setting(
        None, "the weight of each entry of a vector reward; default 1 each"
    )

    def check(self) -> None:
        count = self._loaded.objectives.shape[-1]
        if self.weights is not None and len(self.weights) != count:
            raise InputError(
                f"env.weights should have one number for each entry of {self.id}'s vector reward: "
                f"{count or 'it has none'}, not {len(self.weights)}"
            )

    @property
    def transitions(self) -> Transitions:
        return self._loaded.transitions

    @property
    def last_step(self) -> int:
        return self._loaded.time_limit if self.time_limit is None else self.time_limit

    @property
    def spec(self) -> Spec:
        if not (weights := self.get_objective_weights()):
            return super().spec
        terms = zip(weights.values(), np.moveaxis(self._loaded.objectives, -1, 0), strict=True)
        rewards = functools.reduce(operator.add, (weight * values for weight, values in terms))
        return dataclasses.replace(
            super().spec, needs=tuple(map(Need, weights)), max_reward=rewards.max()
        )

    def get_objective_weights(self) -> Mapping[str, float]:
        weights = (
            self._loaded.objectives.shape[-1] * (1.0,) if self.weights is None else self.weights
        )
        return {f"objective{index}": weight for index, weight in enumerate(weights)}

    def step(self, state: FiniteState, action: Array, draw: Array) -> tuple[FiniteState, Outcome]:
        next_state, outcome = super().step(state, action, draw)
        if not (weights := self.get_objective_weights()):
            return next_state, outcome
        objectives = jnp.asarray(self._loaded.objectives)[state.index, action]
        parts = multiply_without_fma(objectives, jnp.array(list(weights.values()), jnp.float32))
        return next_state, outcome._replace(
            reward=sum_pairwise(parts),
            parts=dict(zip(weights, parts, strict=True)),
            objectives=dict(zip(weights, objectives, strict=True)),
        )

    @property
    def _loaded(self) -> _LoadedEnv:
        return _load_env(self.id, self.options)


@functools.lru_cache(maxsize=16)
def _load_env(env_id: str, options: Keywords) -> _LoadedEnv:
    """Tabulate a Gymnasium environment."""
    gymnasium = import_extra("gymnasium", "gym")
    unversioned_ids = (spec.name for spec in gymnasium.registry.values())
    if env_id not in gymnasium.registry and ":" not in env_id and env_id not in unversioned_ids:
        raise create_unknown_name_error("Gymnasium environment", env_id, gymnasium.registry)
    try:
        wrapped_env = gymnasium.make(env_id, **options)
    except (gymnasium.error.Error, ImportError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"Gymnasium cannot make {env_id} with {options}: {error}") from error
    env, time_limit = wrapped_env.unwrapped, wrapped_env.spec.max_episode_steps or INT32_MAX
    if hasattr(env, "reward_space"):
        table, objectives = search_transitions(env, env_id)
        return _LoadedEnv(table, time_limit, objectives)
    if not (hasattr(env, "P") and hasattr(env, "initial_state_distrib")):
        raise InputError(
            f"{env_id} has no transition table (P and initial_state_distrib) to compile"
        )
    if getattr(env, "fickle_passenger", False):
        raise InputError(
            f"{env_id}'s transition table omits the fickle passenger: use taxi with env.fickle"
        )
    state_count, action_count = len(env.P), len(env.P[0])
    table = Transitions(
        tuple(map(str, range(action_count))),
        (Variable("state", state_count),),
        np.arange(state_count, dtype=np.int32)[:, None],
        np.asarray(env.initial_state_distrib, float),
        *tabulate_transitions(env.P),
    )
    return _LoadedEnv(table, time_limit, np.zeros((state_count, action_count, 0)))
