"""A fully observed DoorKey, after MiniGrid (Chevalier-Boisvert et al. 2023)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Env, Outcome
from hrljax.envs.spec import Spec, Variable
from hrljax.fields import Count, setting
from hrljax.ops.random import convert_to_index, sample_words

SIZE, WALL_X, GOAL = 6, 3, (5, 5)
ACTIONS = ("left", "right", "forward", "pickup", "toggle")
LEFT, RIGHT, FORWARD, PICKUP, TOGGLE = range(len(ACTIONS))
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # east, south, west and north, as (dx, dy)

# Each row is x, y, heading, key_x, key_y and door_y. The agent never starts on the key.
_LAYOUTS = np.indices((WALL_X, SIZE, len(HEADINGS), WALL_X, SIZE, SIZE), np.int32).reshape(6, -1).T
_INITIAL_STATES = _LAYOUTS[(_LAYOUTS[:, :2] != _LAYOUTS[:, 3:5]).any(1)]


class DoorKeyState(NamedTuple):
    x: Array
    y: Array
    heading: Array  # an index into HEADINGS
    key_x: Array  # both coordinates are 0 once the agent has the key
    key_y: Array
    door_y: Array
    has_key: Array
    door_open: Array
    steps: Array  # steps since the episode began


class DoorKey(Env[DoorKeyState, Array]):
    """Pick up a key, open a door with it, and reach the goal. Each episode has a new layout."""

    time_limit: Count = setting(200, "steps after which an episode is truncated")

    @property
    def spec(self) -> Spec:
        sizes = (SIZE, SIZE, len(HEADINGS), WALL_X, SIZE, SIZE, 2, 2)
        return Spec(
            ACTIONS,
            tuple(map(Variable, DoorKeyState._fields, sizes)),
            episodic=True,
            has_goal=True,
            max_reward=1,
            anchors=("x", "y", "heading"),
        )

    def draw(self, key: Array, steps: int) -> Array:
        """Sample the index of an initial state for each step."""
        return convert_to_index(len(_INITIAL_STATES), sample_words(key, steps, 1)[:, 0])

    def reset(self, draw: Array) -> tuple[DoorKeyState, Array]:
        state = DoorKeyState(*jnp.asarray(_INITIAL_STATES)[draw], *3 * [jnp.int32(0)])
        return state, _get_observation(state)

    def step(
        self, state: DoorKeyState, action: Array, draw: object
    ) -> tuple[DoorKeyState, Outcome]:
        east, south, west, north = (jnp.int32(state.heading == i) for i in range(len(HEADINGS)))
        front_x, front_y = state.x + east - west, state.y + south - north
        faces_key = (state.has_key == 0) & (front_x == state.key_x) & (front_y == state.key_y)
        faces_door = (front_x == WALL_X) & (front_y == state.door_y)
        is_on_grid = (front_x >= 0) & (front_x < SIZE) & (front_y >= 0) & (front_y < SIZE)
        is_passable = (front_x != WALL_X) | (faces_door & (state.door_open == 1))
        moves = (action == FORWARD) & is_on_grid & is_passable & ~faces_key
        takes_key = (action == PICKUP) & faces_key
        toggles_door = (action == TOGGLE) & faces_door & (state.has_key == 1)
        next_state = DoorKeyState(
            x=jnp.where(moves, front_x, state.x),
            y=jnp.where(moves, front_y, state.y),
            heading=(state.heading + jnp.int32(action == RIGHT) - jnp.int32(action == LEFT)) & 3,
            key_x=jnp.where(takes_key, 0, state.key_x),
            key_y=jnp.where(takes_key, 0, state.key_y),
            door_y=state.door_y,
            has_key=state.has_key | jnp.int32(takes_key),
            door_open=state.door_open ^ jnp.int32(toggles_door),
            steps=state.steps + 1,
        )
        terminated = (next_state.x == GOAL[0]) & (next_state.y == GOAL[1])
        truncated = ~terminated & (next_state.steps >= self.time_limit)
        observation = _get_observation(next_state)
        return next_state, Outcome(observation, jnp.float32(terminated), terminated, truncated)

    def possible_starts(self) -> tuple[Array, np.ndarray]:
        count = len(_INITIAL_STATES)
        return jnp.arange(count, dtype=jnp.int32), np.full(count, 1 / count)

    def possible_steps(self) -> tuple[None, np.ndarray]:
        return None, np.ones(1)

    def timeless(self, state: DoorKeyState) -> DoorKeyState:
        return state._replace(steps=jnp.int32(0))


def _get_observation(state: DoorKeyState) -> Array:
    return jnp.stack(state[:-1])
