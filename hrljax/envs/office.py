"""The office task of Bakker and Schmidhuber (2004): navigate to a goal with range sensors."""

import functools
import itertools
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from hrljax.envs.base import Env, Outcome
from hrljax.envs.spec import Spec
from hrljax.envs.text_maps import COMPASS, TextMap, find_neighbours, parse_grid
from hrljax.fields import Count, Fraction, Number, setting
from hrljax.ops.random import (
    convert_to_uniform,
    sample_index_with_probability,
    sample_normal,
    sample_words,
    split_key,
)

ACTIONS = ("forward", "left", "right")
# Four range, four door and four goal sensors (front, right, back, left), then the one-hot heading.
SENSOR_COUNT = 16
GOAL_REWARD = 4.0
GOAL_SENSOR_RANGE = 8  # in cells
ROOM_SCALE = 20  # the distance in cells at which a cluster feature is 1


class OfficeState(NamedTuple):
    pose: Array  # 4 × the cell's index + the heading
    steps: Array  # steps since the episode began


class OfficeDraw(NamedTuple):
    start: Array  # an index into `FloorPlan.starts`
    slip: Array  # a uniform sample, for action noise
    noise: Array | None  # normal samples, for observation noise


class FloorPlan(NamedTuple):
    """A map converted to lookup tables."""

    cells: np.ndarray  # [cells, 2] x and y
    moves: np.ndarray  # [poses, actions] the next pose
    is_goal: np.ndarray  # [poses]
    starts: np.ndarray  # the poses on floor cells, excluding doors and goals
    sensors: np.ndarray  # [poses, SENSOR_COUNT]
    ranges: np.ndarray  # [poses, 4] the number of free cells to the north, east, south and west


class Office(Env[OfficeState, OfficeDraw]):
    """Each episode starts on a random floor cell with a random heading, and ends at the goal."""

    map: TextMap = setting("office", "a text file of # wall, . floor, D door, G goal", static=True)
    time_limit: Count = setting(5000, "steps after which an episode is truncated")
    action_noise: Fraction = setting(0.0, "the probability that a random action is taken instead")
    observation_noise: Annotated[Number, Field(ge=0)] = setting(
        0.0, "the standard deviation of Gaussian noise on every sensor", static=True
    )
    cluster_on: Literal["extents", "ranges"] = setting(
        "extents", "the cluster features: the room's two extents, or four ranges", static=True
    )

    @property
    def floor(self) -> FloorPlan:
        """The map's lookup tables."""
        return _create_floor_plan(self.map)

    @property
    def spec(self) -> Spec:
        return Spec(
            ACTIONS,
            features=SENSOR_COUNT,
            cluster_features=2 if self.cluster_on == "extents" else 4,
            episodic=True,
            has_goal=True,
            max_reward=GOAL_REWARD,
        )

    def draw(self, key: Array, steps: int) -> OfficeDraw:
        key, noise_key = split_key(key, 2) if self.observation_noise else (key, None)
        start_words, slip_words = sample_words(key, steps, 2).T
        observation_size = self.spec.observation_size
        return OfficeDraw(
            start=jnp.int32(start_words % len(self.floor.starts)),
            slip=convert_to_uniform(slip_words),
            noise=None if noise_key is None else sample_normal(noise_key, steps, observation_size),
        )

    def reset(self, draw: OfficeDraw) -> tuple[OfficeState, Array]:
        pose = jnp.asarray(self.floor.starts)[draw.start]
        return OfficeState(pose, jnp.int32(0)), self._read_sensors(pose, draw)

    def step(
        self, state: OfficeState, action: Array, draw: OfficeDraw
    ) -> tuple[OfficeState, Outcome]:
        action = sample_index_with_probability(draw.slip, self.action_noise, len(ACTIONS), action)
        pose, step_count = jnp.asarray(self.floor.moves)[state.pose, action], state.steps + 1
        terminated = jnp.asarray(self.floor.is_goal)[pose]
        reward = jnp.float32(terminated) * GOAL_REWARD
        truncated = ~terminated & (step_count >= self.time_limit)
        outcome = Outcome(self._read_sensors(pose, draw), reward, terminated, truncated)
        return OfficeState(pose, step_count), outcome

    def possible_starts(self) -> tuple[OfficeDraw, np.ndarray]:
        count = len(self.floor.starts)
        return OfficeDraw(jnp.arange(count), jnp.ones(count), None), np.full(count, 1 / count)

    def possible_steps(self) -> tuple[OfficeDraw, np.ndarray]:
        """Enumerate the action noise. Observation noise does not affect the state."""
        slips = jnp.append(self.action_noise * (jnp.arange(3) + 0.5) / 3, 1)
        probabilities = np.append(np.full(3, self.action_noise / 3), 1 - self.action_noise)
        return OfficeDraw(jnp.zeros(4, int), slips, None), probabilities

    def timeless(self, state: OfficeState) -> OfficeState:
        return state._replace(steps=jnp.int32(0))

    def observations(self) -> np.ndarray:
        """Return the observation in each pose, without noise."""
        ranges = self.floor.ranges / np.float32(ROOM_SCALE)
        cluster_features = ranges[:, :2] + ranges[:, 2:] if self.cluster_on == "extents" else ranges
        return np.hstack([self.floor.sensors, cluster_features], dtype=np.float32)

    def _read_sensors(self, pose: Array, draw: OfficeDraw) -> Array:
        readings = jnp.asarray(self.observations())[pose]
        return readings if draw.noise is None else readings + self.observation_noise * draw.noise


@functools.lru_cache(maxsize=16)
def _create_floor_plan(text_map: str | Path) -> FloorPlan:
    grid = parse_grid(text_map)
    cells, neighbours = find_neighbours(grid)
    x, y = cells.T
    ranges, sees_door = _cast_rays(grid, x, y)
    sees_goal = _compute_goal_visibility(grid)[y, x]

    cell, heading = np.divmod(np.arange(4 * len(cells)), 4)
    egocentric = cell[:, None], (heading[:, None] + np.arange(4)) % 4
    forward_pose = 4 * neighbours[cell, heading] + heading
    turned_poses = [4 * cell + (heading + turn) % 4 for turn in (-1, 1)]
    symbols = grid[y, x][cell]
    sensors = [1 / (1 + ranges[egocentric]), sees_door[egocentric], sees_goal[egocentric]]
    return FloorPlan(
        cells=cells,
        moves=np.stack([forward_pose, *turned_poses], 1, dtype=np.int32),
        is_goal=symbols == "G",
        starts=np.flatnonzero(symbols == ".").astype(np.int32),
        sensors=np.hstack([*sensors, np.eye(4)[heading]]),
        ranges=ranges[cell],
    )


def _cast_rays(grid: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cast a ray from each cell in each compass direction, until it hits a wall or a door.

    Returns:
        The number of free cells on each ray, and whether it hit a door, both `[cells, 4]`.
    """
    padded_grid = np.pad(grid, 1, constant_values="#")
    ranges, hits_door = np.zeros((2, len(x), 4), int)
    for direction, (dx, dy) in enumerate(COMPASS):
        is_free = np.ones(len(x), bool)
        while is_free.any():
            distance = ranges[:, direction] + 1
            symbols = padded_grid[y + 1 + dy * distance, x + 1 + dx * distance]
            is_free = (symbols != "#") & (symbols != "D")
            ranges[:, direction] += is_free
        hits_door[:, direction] = symbols == "D"
    return ranges, hits_door


def _compute_goal_visibility(grid: np.ndarray) -> np.ndarray:
    """Compute `[y, x, 4]`: whether a goal is in range and in line of sight in each quadrant."""
    radius = GOAL_SENSOR_RANGE
    walls = np.pad(grid == "#", radius, constant_values=True)
    goals = np.pad(grid == "G", radius)

    def shift_mask(mask: np.ndarray, dx: int, dy: int) -> np.ndarray:
        return mask[radius + dy :, radius + dx :][: grid.shape[0], : grid.shape[1]]

    visibility = np.zeros((*grid.shape, 4), bool)
    for dx, dy in itertools.product(range(-radius, radius + 1), repeat=2):
        is_visible = shift_mask(goals, dx, dy).copy()
        for offset in _rasterize_line(dx, dy):
            is_visible &= ~shift_mask(walls, *offset)
        for direction, (east, south) in enumerate(COMPASS):
            if dx * east + dy * south >= max(abs(dx), abs(dy), 1):
                visibility[..., direction] |= is_visible
    return visibility


def _rasterize_line(dx: int, dy: int) -> list[tuple[int, int]]:
    """Return every cell that touches the line between the centres of (0, 0) and (dx, dy)."""
    bounding_box = itertools.product(*(range(min(0, end), max(0, end) + 1) for end in (dx, dy)))
    return [(x, y) for x, y in bounding_box if 2 * abs(x * dy - y * dx) <= abs(dx) + abs(dy)]
