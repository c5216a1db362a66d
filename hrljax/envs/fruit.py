"""The fruit collection task of van Seijen et al. (2017). The sites' positions are hrljax's own."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Env, Outcome
from hrljax.envs.grid import MOVES, apply_move
from hrljax.envs.spec import Need, Spec, Variable
from hrljax.fields import Count, setting
from hrljax.ops.random import convert_to_index, sample_words

SIZE, FRUIT_COUNT = 10, 5
SITES = ((0, 0), (0, 9), (1, 2), (3, 6), (4, 4), (5, 7), (6, 2), (7, 7), (8, 8), (9, 0))
NEED_NAMES = tuple(f"fruit{site}" for site in range(len(SITES)))

_START_CELLS = np.array([cell for cell in np.ndindex(SIZE, SIZE) if cell not in SITES], np.int32)
_FRUIT_MASKS = np.array(
    [mask for mask in np.ndindex(*len(SITES) * [2]) if sum(mask) == FRUIT_COUNT], np.int32
)
_INITIAL_STATE_COUNT = len(_START_CELLS) * len(_FRUIT_MASKS)


class FruitState(NamedTuple):
    x: Array
    y: Array
    fruit: Array  # 1 for each site that still has a fruit
    steps: Array  # steps since the episode began


class Fruit(Env[FruitState, Array]):
    """Collect five fruits, which lie on five of ten fixed sites. Each site is a need."""

    time_limit: Count = setting(300, "steps after which an episode is truncated")

    @property
    def spec(self) -> Spec:
        position = Variable("x", SIZE), Variable("y", SIZE)
        return Spec(
            actions=MOVES,
            variables=(*position, *(Variable(name, 2) for name in NEED_NAMES)),
            episodic=True,
            has_goal=True,
            max_reward=1,
            anchors=("x", "y"),
            needs=tuple(Need(name, ("x", "y", name)) for name in NEED_NAMES),
        )

    def draw(self, key: Array, steps: int) -> Array:
        """Sample the index of an initial state for each step."""
        return convert_to_index(_INITIAL_STATE_COUNT, sample_words(key, steps, 1)[:, 0])

    def reset(self, draw: Array) -> tuple[FruitState, Array]:
        mask_index, cell_index = jnp.divmod(draw, len(_START_CELLS))
        x, y = jnp.asarray(_START_CELLS)[cell_index]
        state = FruitState(x, y, jnp.asarray(_FRUIT_MASKS)[mask_index], jnp.int32(0))
        return state, _get_observation(state)

    def step(self, state: FruitState, action: Array, draw: object) -> tuple[FruitState, Outcome]:
        x, y = apply_move(state.x, state.y, action, SIZE)
        site_x, site_y = np.array(SITES, np.int32).T
        eaten = state.fruit * ((x == site_x) & (y == site_y))
        next_state = FruitState(x, y, state.fruit - eaten, state.steps + 1)
        terminated = ~next_state.fruit.any()
        return next_state, Outcome(
            _get_observation(next_state),
            jnp.float32(eaten.sum()),
            terminated=terminated,
            truncated=~terminated & (next_state.steps >= self.time_limit),
            parts=dict(zip(NEED_NAMES, jnp.float32(eaten), strict=True)),
        )

    def possible_starts(self) -> tuple[Array, np.ndarray]:
        count = _INITIAL_STATE_COUNT
        return jnp.arange(count, dtype=jnp.int32), np.full(count, 1 / count)

    def possible_steps(self) -> tuple[None, np.ndarray]:
        return None, np.ones(1)

    def timeless(self, state: FruitState) -> FruitState:
        return state._replace(steps=jnp.int32(0))


def _get_observation(state: FruitState) -> Array:
    return jnp.append(jnp.stack([state.x, state.y]), state.fruit)
