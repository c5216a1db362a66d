"""Gridworlds defined by text maps, in which the agent observes its position."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs.base import Outcome
from hrljax.envs.finite import Finite
from hrljax.envs.grid import Cell
from hrljax.envs.spec import Spec, Variable
from hrljax.envs.text_maps import (
    COMPASS,
    TextMap,
    find_neighbours,
    find_unreachable_cells,
    parse_grid,
)
from hrljax.envs.transitions import Transitions
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, Number, override_default, setting

ACTIONS = ("north", "east", "south", "west")


@dataclasses.dataclass(frozen=True)
class MapSpec(Spec):
    """The spec of an environment with a text map. Hallway options are built from `map`.

    The other fields only serve to check that options reach the goal, and are not compared, so an
    agent's state remains valid when they change. A cell that is None is the map's default.
    """

    map: str | Path = ""
    start: Cell | None = dataclasses.field(default=None, compare=False)
    goals: tuple[Cell | None, ...] = dataclasses.field(default=(), compare=False)
    has_slip: bool = dataclasses.field(default=False, compare=False)


class MovingGoalState(NamedTuple):
    """The state of `Rooms` if it has `next_goals`. It extends `FiniteState`'s two fields."""

    index: Array  # type: ignore[assignment]  # shadows tuple.index
    steps: Array
    goal: Array  # the goal's index in `transitions`, or -1 until it has moved
    episodes: Array  # the number of completed episodes


class Rooms(Finite):
    """Move to the goal, at a cost of 1 for each step. A door behaves as a floor cell."""

    map: TextMap = setting(
        "three-rooms", "a text file, or two-rooms, three-rooms, four-rooms, maze", static=True
    )
    start: Cell | None = setting(None, "[x, y]; default any floor cell", static=True)
    goal: Cell | None = setting(None, "[x, y]; default the map's G", static=True)
    time_limit: Count = setting(1000, "steps after which an episode is truncated")
    slip: Fraction = setting(
        0.0, "the probability that a move goes in another direction", static=True
    )
    step_reward: Number = setting(-1.0, "the reward of every step", static=True)
    goal_reward: Number = setting(0.0, "the additional reward for reaching the goal", static=True)
    next_goals: tuple[Cell, ...] | None = setting(
        None, "[[x, y], ...]: the goal moves to a random one of these cells", static=True
    )
    move_after: Count = setting(1000, "the number of episodes after which the goal moves")

    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if not self.next_goals:
            ignored["move_after"] = "next_goals is not set"
        return ignored

    def check(self) -> None:
        grid = parse_grid(self.map)
        height, width = grid.shape
        goals = [("goal", self.goal), *(("next_goals", cell) for cell in self.next_goals or ())]
        for key, cell in (("start", self.start), *goals):
            if cell and not (
                0 <= cell[0] < width and 0 <= cell[1] < height and grid[cell[::-1]] != "#"
            ):
                raise InputError(f"env.{key} at {list(cell)} is in a wall or off the map")
        for key, cell in goals:
            if self.start and (self.start == cell if cell else grid[self.start[::-1]] == "G"):
                raise InputError(
                    f"env.start at {list(self.start)} is on the goal: move one of them"
                )
            # Every cell of a valid map reaches a G, so a map with only one G is connected.
            if cell and np.sum(grid == "G") > 1 and find_unreachable_cells(grid, cell).any():
                raise InputError(f"env.{key} at {list(cell)} is unreachable from part of the map")

    @property
    def transitions(self) -> Transitions:
        return _create_transitions(
            self.map, self.start, self.goal, self.slip, self.step_reward, self.goal_reward
        )

    @property
    def spec(self) -> Spec:
        return MapSpec(
            **vars(dataclasses.replace(super().spec, has_goal=True)),
            map=self.map,
            start=self.start,
            goals=(self.goal, *(self.next_goals or ())),
            has_slip=self.slip > 0,
        )

    # The state is a FiniteState or a MovingGoalState, depending on the setting `next_goals`.
    def reset(self, draw: Array) -> tuple[Any, Array]:
        state, observation = super().reset(draw)
        if not self.next_goals:
            return state, observation
        return MovingGoalState(*state, jnp.int32(-1), jnp.int32(0)), observation

    def restart(self, state: Any, draw: Array) -> tuple[Any, Array]:
        """Count the completed episode, and move the goal after `move_after` episodes."""
        initial_state, observation = self.reset(draw)
        if not self.next_goals:
            return initial_state, observation
        table = self.transitions
        episode_count = jnp.minimum(state.episodes, self.move_after) + 1
        candidates = [(table.observations == cell).all(1).argmax() for cell in self.next_goals]
        # The draw's leading digits selected the start state, and its remainder selects the goal.
        uniform_sample = draw * np.count_nonzero(table.starts) % 1
        new_goal = jnp.asarray(candidates, jnp.int32)[jnp.int32(uniform_sample * len(candidates))]
        goal = jnp.where(episode_count == self.move_after, new_goal, state.goal)
        # An episode that would start on the new goal starts on the original goal instead.
        original_goal = table.following[table.ends][0]
        index = jnp.where(initial_state.index == goal, original_goal, initial_state.index)
        observation = jnp.asarray(table.observations)[index]
        return MovingGoalState(index, initial_state.steps, goal, episode_count), observation

    def step(self, state: Any, action: Array, draw: Array) -> tuple[Any, Outcome]:
        next_state, outcome = super().step(state, action, draw)
        if not self.next_goals:
            return next_state, outcome
        terminated = jnp.where(state.goal < 0, outcome.terminated, next_state.index == state.goal)
        reward = jnp.float32(self.step_reward + self.goal_reward * terminated)
        truncated = ~terminated & (next_state.steps >= self.last_step)
        outcome = Outcome(outcome.observation, reward, terminated, truncated)
        return MovingGoalState(*next_state, state.goal, state.episodes), outcome


class FourRooms(Rooms):
    """The four rooms of Sutton, Precup and Singh (1999), with the goal in the east hallway."""

    map: TextMap = override_default(Rooms, "map", "four-rooms")
    slip: Fraction = override_default(Rooms, "slip", 1 / 3)


class Maze(Rooms):
    """A 32 × 32 grid after Dayan and Hinton (1993), with a barrier whose shape is hrljax's own."""

    time_limit: Count = override_default(Rooms, "time_limit", 100_000)
    map: TextMap = override_default(Rooms, "map", "maze")


@functools.lru_cache(maxsize=16)
def _create_transitions(
    text_map: str | Path,
    start: Cell | None,
    goal: Cell | None,
    slip: float,
    step_reward: float,
    goal_reward: float,
) -> Transitions:
    grid = parse_grid(text_map)
    cells, neighbours = find_neighbours(grid)
    symbols = grid[cells[:, 1], cells[:, 0]]
    is_goal = (cells == goal).all(1) if goal else symbols == "G"
    is_start = (cells == start).all(1) if start else (symbols == ".") & ~is_goal
    if not is_start.any():
        raise InputError("env.goal leaves no floor cell to start on")
    # Outcome k moves in the intended direction rotated by k quarter turns.
    probabilities = np.array([1 - slip, *[slip / 3] * 3] if slip else [1.0])
    directions = (np.arange(len(COMPASS))[:, None] + np.arange(len(probabilities))) % len(COMPASS)
    next_states = neighbours[:, directions]
    terminated = is_goal[next_states]
    return Transitions(
        actions=ACTIONS,
        variables=(Variable("x", grid.shape[1]), Variable("y", grid.shape[0])),
        observations=cells,
        starts=is_start / is_start.sum(),
        probability=np.broadcast_to(probabilities, next_states.shape),
        following=next_states,
        reward=(step_reward + goal_reward * terminated).astype(np.float32),
        ends=terminated,
    )
