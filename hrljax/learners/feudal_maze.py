"""Feudal Q-learning (Dayan and Hinton 1993), for grids with x, y and the four compass moves."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, override

import jax.numpy as jnp
from flax import struct
from jax import Array

from hrljax.envs import Outcome, Spec
from hrljax.envs.rooms import ACTIONS
from hrljax.envs.text_maps import COMPASS
from hrljax.errors import InputError
from hrljax.fields import Count, Fraction, Number, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.tabular import Draw, Tabular
from hrljax.ops.arithmetic import max_pairwise, multiply_without_fma
from hrljax.ops.indexing import gather, gather_rows, update_toward_target
from hrljax.ops.random import split_key
from hrljax.ops.sharding import cond
from hrljax.parts import Rate, Table, epsilon_greedy

SEARCH = len(ACTIONS)  # the fifth command: find the goal inside the current block


class Level(NamedTuple):
    """The managers of all blocks of one size. The manager of the agent's block is active."""

    q: Array  # flattened [task, y, x, command], where the task is the parent's command
    block: Array  # the block's x and y when the current command was issued
    command: Array
    pair: Array  # the index of that command in `q`
    step_count: Array  # since the command was issued


class FeudalMazeState(struct.PyTreeNode):
    shapes: tuple[tuple[int, ...], ...] = struct.field(pytree_node=False)  # of each level's Q
    levels: tuple[Level, ...]  # the top level first

    def get_shift(self, depth: int) -> int:
        """Return log₂ of the width of the blocks at `depth`, in cells."""
        return len(self.levels) - 1 - depth

    def read_row(self, depth: int, task: Array, block: Array) -> tuple[Array, Array]:
        """Return the index of command 0, and Q(task, block, ·), for the level at `depth`."""
        _, height, width, command_count = self.shapes[depth]
        row = ((task * height + block[1]) * width + block[0]) * command_count
        return row, gather_rows(self.levels[depth].q, row[None], command_count)[0]


class FeudalMaze(Tabular[FeudalMazeState, list[Draw]]):
    """Feudal Q-learning, in which each manager is rewarded only for obeying its parent's command.

    Each level observes blocks twice as wide as the level below. A command is a compass move to an
    adjacent block, or a search inside the block. When a command ends after k steps, its Q moves
    toward -k + γ max Q(task, block', ·). If the manager's own task ends too, the second term is 0
    on success and -`failure` × the task's timeout otherwise.
    """

    home: ClassVar[str] = "maze"

    levels: Count | None = setting(
        None, "the number of levels: 1 is flat; by default the top has 2 × 2 blocks", static=True
    )
    timeout_per_cell: Count = setting(1, "the timeout of a command, in steps per cell of its block")
    failure: Number = setting(1.0, "the penalty for a failed task, as a multiple of its timeout")
    alpha: Rate = override_default(Tabular, "alpha", 0.5)
    gamma: Fraction = setting(1.0, "γ: the discount per command")
    epsilon: Rate | None = setting(0.02, "ε at every level, or a schedule; if unset, decays over Ω")
    initial_value: Number = setting(0.0, "the initial Q")

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if self.levels == 1:
            ignored |= dict.fromkeys(("timeout_per_cell", "failure"), "levels is 1")
        return ignored

    @override
    def init(self, spec: Spec, key: Array) -> FeudalMazeState:
        shapes = self._compute_table_shapes(spec)
        block, zero = jnp.zeros(2, jnp.int32), jnp.int32(0)
        tables = (jnp.full(math.prod(shape), self.initial_value, jnp.float32) for shape in shapes)
        return FeudalMazeState(shapes, tuple(Level(q, block, zero, zero, zero) for q in tables))

    def _compute_table_shapes(self, spec: Spec) -> tuple[tuple[int, ...], ...]:
        if spec.actions != ACTIONS or spec.names != ("x", "y"):
            raise InputError(
                "feudal-maze needs an environment with variables x and y and compass moves, "
                "such as maze or rooms"
            )
        (_, width), (_, height) = spec.variables
        max_levels = max((max(width, height) - 1).bit_length(), 1)
        level_count = self.levels or max_levels
        if level_count > max_levels:
            raise InputError(
                f"levels should be at most {max_levels} on a {width} × {height} grid, "
                f"not {level_count}"
            )
        # A block count is rounded up, and the bottom level has no search command.
        return tuple(
            (SEARCH + 1, -(-height >> shift), -(-width >> shift), SEARCH + bool(shift))
            for shift in reversed(range(level_count))
        )

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> list[Draw]:
        level_keys = split_key(key, len(self._compute_table_shapes(spec)))
        return [self.create_draw(level_key, t) for level_key in level_keys]

    @override
    def start(
        self, state: FeudalMazeState, observation: Array, draw: list[Draw]
    ) -> tuple[FeudalMazeState, Choice]:
        return _issue_commands(state, observation, [jnp.bool_(True)] * len(draw), draw)

    @override
    def step(
        self, state: FeudalMazeState, outcome: Outcome, draw: list[Draw]
    ) -> tuple[FeudalMazeState, Choice]:
        # The top level's task is to search the whole grid.
        task, task_penalty = jnp.int32(SEARCH), jnp.float32(0)
        task_ended = jnp.asarray(outcome.terminated)
        levels, commands_ended = [], []
        for depth, level in enumerate(state.levels):
            shift, step_count = state.get_shift(depth), level.step_count + 1
            block = outcome.observation >> shift
            timeout = self.timeout_per_cell * 4**shift if shift else 1
            dx, dy = block - level.block
            left_block = (dx != 0) | (dy != 0)
            move = sum(i * jnp.int32((dx == x) & (dy == y)) for i, (x, y) in enumerate(COMPASS))
            obeyed = jnp.where(
                left_block, level.command == move, (level.command == SEARCH) & outcome.terminated
            )
            disobeyed = (left_block | outcome.terminated) & ~obeyed

            # A disobeyed command bootstraps from its own value, not from the block reached. It is
            # still charged the elapsed steps, or an impossible command would be issued forever.
            best_value = max_pairwise(list(state.read_row(depth, task, block)[1]))
            next_value = multiply_without_fma(self.gamma, best_value)
            next_value = jnp.where(task_ended, -task_penalty, next_value)
            next_value = jnp.where(disobeyed, gather(level.q, level.pair), next_value)
            target = next_value - jnp.float32(step_count)
            command_ended = task_ended | (left_block | (step_count >= timeout))
            alpha = jnp.where(command_ended, draw[0].alpha, 0)
            q = update_toward_target(level.q, level.pair, target, alpha)
            levels.append(level._replace(q=q, step_count=step_count))
            commands_ended.append(command_ended)

            # This level's command is the task of the level below.
            task, task_ended = level.command, command_ended
            task_penalty = jnp.where(obeyed, 0, self.failure * jnp.float32(timeout))
        state = state.replace(levels=tuple(levels))
        return _issue_commands(state, outcome.observation, commands_ended, draw)

    @override
    def default_steps(self) -> int:
        return 500_000

    @override
    def tables(self, state: FeudalMazeState) -> dict[str, Table]:
        return {
            f"q[{depth}]": (
                ("order", f"y{depth}", f"x{depth}", f"command{depth}"),
                level.q.reshape(shape),
            )
            for depth, (level, shape) in enumerate(zip(state.levels, state.shapes, strict=True))
        }

    @override
    def restore(self, state: FeudalMazeState, tables: Mapping[str, Array]) -> FeudalMazeState:
        levels = (
            level._replace(q=jnp.ravel(tables[f"q[{depth}]"]))
            for depth, level in enumerate(state.levels)
        )
        return state.replace(levels=tuple(levels))


def _issue_commands(
    state: FeudalMazeState, observation: Array, commands_ended: Sequence[Array], draw: list[Draw]
) -> tuple[FeudalMazeState, Choice]:
    """Replace each command that has ended, from the top down. The last command is the action."""

    def select_command(depth: int, task: Array) -> tuple[Array, ...]:
        block = observation >> state.get_shift(depth)
        row, values = state.read_row(depth, task, block)
        command = epsilon_greedy(lambda: values, draw[depth].dice)
        return block, command, row + command, jnp.int32(0)

    task, levels = jnp.int32(SEARCH), []
    for depth, level in enumerate(state.levels):
        # Q bypasses the branch, which would otherwise copy it.
        select_new = functools.partial(select_command, depth, task)
        keep_current = functools.partial(tuple, level[1:])
        levels.append(Level(level.q, *cond(commands_ended[depth], select_new, keep_current)))
        task = levels[-1].command
    return state.replace(levels=tuple(levels)), Choice(task)
