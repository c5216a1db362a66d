"""Importing this module registers the built-in environments with Gymnasium.

Their IDs are `hrljax/Survival-v0` and so on.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from hrljax import envs
from hrljax.errors import InputError, import_extra
from hrljax.ops.random import BLOCK_SIZE
from hrljax.parts.needs import get_needs, get_objectives
from hrljax.results.rollouts import create_frame

if TYPE_CHECKING:
    import gymnasium

    from hrljax.analysis.scenes.base import Scene
else:
    gymnasium = import_extra("gymnasium", "gym")


class _CompiledEnv(NamedTuple):
    reset: Callable[..., tuple[object, jax.Array]]
    restart: Callable[..., tuple[object, jax.Array]]
    step: Callable[..., tuple[object, envs.Outcome]]
    sample_block: Callable[..., object]


class GymnasiumAdapter(gymnasium.Env):
    """An hrljax environment behind Gymnasium's interface.

    `reset()` keeps any state that the environment carries between episodes, such as a goal that has
    moved. `reset(seed=...)` discards it.

    Args:
        env: an environment, or the name of a built-in one.
        render_mode: "rgb_array" or None.
        vector_reward: whether to follow MO-Gymnasium's interface, in which the reward is an array
            of the unweighted objectives, in the order of the spec's needs.
        **settings: changes to the environment's settings.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(
        self,
        env: str | envs.Env,
        render_mode: str | None = None,
        *,
        vector_reward: bool = False,
        **settings: object,
    ) -> None:
        env = envs.BY_NAME[env].create(settings) if isinstance(env, str) else env.changed(settings)
        self.jax_env, self.render_mode, self.vector_reward = env, render_mode, vector_reward
        if vector_reward:
            self.reward_dim = len(get_needs(env.spec))
            self.reward_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.reward_dim,))
        self.action_space = _create_action_space(env.spec)
        self.observation_space = _create_observation_space(env.spec)
        self._draws: object = None
        self._state: object = None
        self._draw_index, self._has_episode = BLOCK_SIZE, False
        self._scene: Scene | None = None

    def __getstate__(self) -> dict[str, object]:
        """Omit the compiled functions and the figure, which a copy creates again."""
        return {k: v for k, v in vars(self).items() if k != "_compiled"} | {"_scene": None}

    @functools.cached_property
    def _compiled(self) -> _CompiledEnv:
        env = self.jax_env
        sample_block = jax.jit(lambda seed: env.draw(jax.random.key(seed), BLOCK_SIZE))

        def step(state: object, action: jax.Array, draw: object) -> tuple[object, envs.Outcome]:
            state, outcome = env.step(state, action, draw)
            reward = get_objectives(env.spec, outcome) if self.vector_reward else outcome.reward
            return state, envs.Outcome(outcome.observation, reward, *outcome[2:4])

        return _CompiledEnv(jax.jit(env.reset), jax.jit(env.restart), jax.jit(step), sample_block)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, object]]:
        super().reset(seed=seed)
        if seed is not None:
            self._draw_index = BLOCK_SIZE  # discards the draws of the previous seed
        draw = self._get_next_draw()
        if seed is None and self._has_episode:
            self._state, self._observation = self._compiled.restart(self._state, draw)
        else:
            self._state, self._observation = self._compiled.reset(draw)
        self._has_episode = True
        return np.array(self._observation, self.observation_space.dtype), {}

    def step(
        self, action: object
    ) -> tuple[np.ndarray, float | np.ndarray, bool, bool, dict[str, object]]:
        action = self._validate_action(action)
        self._state, outcome = self._compiled.step(self._state, action, self._get_next_draw())
        self._observation = outcome.observation
        return (
            np.array(self._observation, self.observation_space.dtype),
            np.array(outcome.reward) if self.vector_reward else float(outcome.reward),
            bool(outcome.terminated),
            bool(outcome.truncated),
            {},
        )

    def render(self) -> np.ndarray | None:
        from hrljax.analysis.scenes import create_scene  # imports Matplotlib, which is slow

        if self.render_mode is None:
            return None
        self._scene = self._scene or create_scene(self.jax_env, type(self.jax_env).__name__)
        return self._scene.frame(create_frame(*jax.device_get((self._state, self._observation))))

    def _validate_action(self, action: object) -> np.ndarray:
        space = self.action_space
        action = np.asarray(action) if isinstance(action, jax.Array) else action
        if isinstance(space, gymnasium.spaces.Discrete):
            if space.contains(action):
                return np.asarray(action, np.int32)
            raise InputError(f"the action should be from 0 to {space.n - 1}, not {action!r}")
        with contextlib.suppress(TypeError, ValueError):
            if space.contains(vector := np.asarray(action, np.float32)):
                return vector
        length = len(self.jax_env.spec.actions)
        raise InputError(f"the action should be {length} numbers from -1 to 1, not {action!r}")

    def _get_next_draw(self) -> object:
        if self._draw_index == BLOCK_SIZE:
            self._draws = jax.device_get(
                self._compiled.sample_block(self.np_random.integers(2**31))
            )
            self._draw_index = 0
        draw = jax.tree.map(lambda leaf: leaf[self._draw_index], self._draws)
        self._draw_index += 1
        return draw


def _create_action_space(spec: envs.Spec) -> gymnasium.Space:
    if spec.continuous:
        return gymnasium.spaces.Box(-1, 1, spec.action_shape)
    return gymnasium.spaces.Discrete(len(spec.actions))


def _create_observation_space(spec: envs.Spec) -> gymnasium.Space:
    if spec.variables:
        return gymnasium.spaces.MultiDiscrete([size for _, size in spec.variables])
    limit = np.finfo(np.float32).max
    bounds = np.array(spec.feature_bounds + spec.cluster_features * ((-np.inf, np.inf),))
    low, high = np.clip(bounds, -limit, limit).astype(np.float32).T
    return gymnasium.spaces.Box(low, high)


for _name, _cls in envs.BY_NAME.items():
    if _cls not in (envs.Gym, envs.Gymnax, envs.Binned, envs.OneHot, envs.RewardMachine):
        gymnasium.register(
            f"hrljax/{_cls.__name__}-v0", "hrljax.gym:GymnasiumAdapter", kwargs={"env": _name}
        )
