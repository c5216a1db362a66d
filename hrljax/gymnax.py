"""An adapter that runs hrljax's environments under gymnax's interface. It requires gymnax."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.core.loop import get_step_draws
from hrljax.envs import Env, OneHot
from hrljax.envs.gymnax import import_gymnax
from hrljax.envs.wrappers import unwrap_env
from hrljax.fields import Count
from hrljax.ops.trees import remove_weak_types
from hrljax.settings.validation import validate_value

if not TYPE_CHECKING:
    import_gymnax()  # explains how to install gymnax if it is missing

from gymnax.environments import environment, spaces  # type: ignore[import-untyped]

# gymnax 0.0.9, which rejax requires, has one flag for termination and truncation.
_HAS_TWO_FLAGS = hasattr(environment.Environment, "is_truncated")
_MAX_BOUND = np.finfo(np.float32).max / 2  # `Box.sample` overflows with a wider range


class GymnaxState(NamedTuple):
    env_state: object
    time: Array
    truncated: Array
    terminated: Array
    observation: Array


class _EnvStateSpace(spaces.Space):
    """The pytrees with the structure, shapes and dtypes of an environment's state."""

    def __init__(self, sample_state: Callable[[Array], object]) -> None:
        self._sample_state = sample_state

    def sample(self, key: Array) -> object:
        """Return an initial state."""
        return self._sample_state(key)

    def contains(self, x: object) -> Array:
        expected = jax.eval_shape(self._sample_state, jax.random.key(0))
        return jnp.bool_(_describe_tree(x) == _describe_tree(expected))


class GymnaxWorld(environment.Environment):
    """An hrljax environment as a gymnax `Environment`, whose `step` resets after an episode.

    Args:
        world: any environment. Its variables are observed one-hot.
        time_limit: the default of the parameter `max_steps_in_episode`, which truncates episodes
            even in a continuing environment. An episodic environment keeps its own limit too.
    """

    def __init__(self, world: Env, time_limit: int = 10_000) -> None:
        self.world = OneHot(world) if world.spec.variables else world
        self.spec = self.world.spec
        self.time_limit = validate_value("time_limit", Count, time_limit)

    @property
    def default_params(self) -> environment.EnvParams:
        return environment.EnvParams(max_steps_in_episode=self.time_limit)

    @property
    def name(self) -> str:
        return f"{type(unwrap_env(self.world)).__name__}-hrljax"

    @property
    def num_actions(self) -> int:
        return len(self.spec.actions)

    def action_space(self, params: environment.EnvParams | None = None) -> spaces.Space:
        if self.spec.continuous:
            return spaces.Box(-1, 1, self.spec.action_shape)
        return spaces.Discrete(self.num_actions)

    def observation_space(self, params: environment.EnvParams | None = None) -> spaces.Box:
        low, high = jnp.float32(np.clip(self.spec.feature_bounds, -_MAX_BOUND, _MAX_BOUND)).T
        return spaces.Box(low, high, (self.spec.features,))

    def state_space(self, params: environment.EnvParams | None = None) -> spaces.Dict:
        params = params or self.default_params
        return spaces.Dict(
            {
                "env_state": _EnvStateSpace(lambda key: self.reset_env(key, params)[1].env_state),
                "time": spaces.Discrete(params.max_steps_in_episode + 1),
                "truncated": spaces.Discrete(2),
                "terminated": spaces.Discrete(2),
                "observation": self.observation_space(params),
            }
        )

    def reset_env(self, key: Array, params: environment.EnvParams) -> tuple[Array, GymnaxState]:
        env_state, observation = self.world.reset(self._sample_draw(key))
        features, false = self.spec.split(observation)[0], jnp.bool_(False)
        return features, GymnaxState(
            remove_weak_types(env_state), jnp.int32(0), false, false, features
        )

    def step_env(
        self, key: Array, state: GymnaxState, action: Array, params: environment.EnvParams
    ) -> tuple[Array, GymnaxState, Array, Array, dict[str, Array]]:
        env_state, outcome = self.world.step(
            state.env_state, self.spec.as_action(action), self._sample_draw(key)
        )
        time = state.time + 1
        truncated = jnp.logical_or(outcome.truncated, time >= params.max_steps_in_episode)
        terminated = jnp.bool_(outcome.terminated)
        features = self.spec.split(outcome.observation)[0]
        state = GymnaxState(env_state, time, truncated, terminated, features)
        info = {"discount": self.discount(state)}
        return features, state, jnp.float32(outcome.reward), self.is_terminal(state), info

    def get_obs(
        self,
        state: GymnaxState,
        params: environment.EnvParams | None = None,
        key: Array | None = None,
    ) -> Array:
        return state.observation

    def is_truncated(
        self, state: GymnaxState, params: environment.EnvParams | None = None
    ) -> Array:
        return state.truncated

    def is_terminated(
        self, state: GymnaxState, params: environment.EnvParams | None = None
    ) -> Array:
        return state.terminated

    def is_terminal(self, state: GymnaxState, params: environment.EnvParams | None = None) -> Array:
        return state.terminated if _HAS_TWO_FLAGS else state.terminated | state.truncated

    def discount(self, state: GymnaxState, params: environment.EnvParams | None = None) -> Array:
        return 1 - jnp.float32(state.terminated)

    def _sample_draw(self, key: Array) -> object:
        if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
            key = jax.random.wrap_key_data(key)
        return get_step_draws(self.world.draw(key, 1), 0)


def _describe_tree(tree: object) -> object:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [(aval.shape, aval.dtype) for aval in map(jax.typeof, leaves)]
