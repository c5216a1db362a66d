"""The functions of a program, for one agent: start it, train it, evaluate it and read it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hrljax.core import monitors, records
from hrljax.core.contracts import OBJECTIVES_RECORD
from hrljax.core.episode_bins import EpisodeBins, compute_episode_edges
from hrljax.core.loop import Loop, Moment, State, create_key
from hrljax.engine.export.request import ProgramRequest
from hrljax.engine.export.tables import TableReader, TableRestorer, evaluate_abstractly
from hrljax.ops.indexing import gather, set_row
from hrljax.ops.random import BLOCK_SIZE
from hrljax.ops.trees import flatten_to_arrays, unflatten_from_arrays
from hrljax.parts.traces import find_traced_tables

UNDO_LOG_SIZE = 2**16  # the number of steps whose table writes `restart` can undo
_MIN_REUSED_TABLE_SIZE = 2**22  # a smaller table is quick to fill
_EPSILON_SAMPLE_COUNT = 33

type Leaves = list[Array]  # a flattened pytree


class _Accumulators(NamedTuple):
    """The engine's additions to an agent's state. The order of the leaves is stored on disk."""

    sums: Array  # [columns], since the start of the block or the window
    max_indices: list[Array]  # one for each bound
    episode_bins: EpisodeBins
    undo_log: Array  # the table index written at each step; empty unless the table is reused
    objective_returns: Array | None  # of the current episode; None unless they are recorded


class _Carry(NamedTuple):
    """An agent's state between calls. The order of the leaves is stored on disk."""

    state: State
    accumulators: _Accumulators
    initial_infinities: Array


class _Progress(NamedTuple):
    """The loop state of `advance`. Row `i` of each output is the value before segment `i`."""

    segment_index: Array
    state: State
    accumulators: _Accumulators
    sums: Array
    max_indices: Array


class AgentFunctions:
    """A program's pure functions, each for one agent, and the shapes that they were built for.

    They take and return flat lists of arrays, so that a worker needs no pytree definition.
    `settings` is always the leaves of a `Loop`, and `carry` the leaves of a `_Carry`.
    """

    def __init__(self, request: ProgramRequest) -> None:
        self.request = request
        self._episode_edges = np.zeros(0, int)
        if request.loop.spec.episodic:
            self._episode_edges = compute_episode_edges(request.episode_edges)
        self.settings_shapes = [
            jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
            for aval in map(jax.typeof, jax.tree.leaves(request.loop))
        ]
        self.table_restorer, self.initial_table_shapes = None, []
        if tables := request.initial_tables:
            self.table_restorer = TableRestorer.create(request.loop, tables)
            self.initial_table_shapes = self.table_restorer.infer_array_shapes(tables)

        loop = self._build_loop(self.settings_shapes)
        state, observation = jax.eval_shape(
            self._create_state, loop, np.uint32(0), self.initial_table_shapes, (0, 0)
        )
        self.table_reader = TableReader.create(loop, state)
        self.quantities = records.infer_quantities(loop, state, request.records)
        self._objectives = next(
            (q for q in self.quantities if q.name == OBJECTIVES_RECORD and state.episode), None
        )
        if self._objectives:
            self.quantities.append(self._objectives._replace(name=records.OBJECTIVE_RETURNS))
        self.column_count = sum(quantity.column_count for quantity in self.quantities)
        self.bounds: list[monitors.Bound] = []
        if request.check_bounds:
            self.bounds = evaluate_abstractly(
                lambda loop, state: monitors.get_bounds(loop, state, request.records), loop, state
            )
        self.can_restart = (
            (request.width, request.kernel) == (1, "xla")
            and not (request.check_bounds or request.initial_tables)
            and _has_one_large_table(state)
        )
        self._carry_template = jax.eval_shape(self._create_carry, loop, state, observation)
        self.carry_shapes = jax.eval_shape(flatten_to_arrays, self._carry_template)

    def start(self, settings: Leaves, seed: Array, tables: Leaves, time: Array) -> Leaves:
        """Create an agent's carry at `time`, which is a block and an offset."""
        loop = self._build_loop(settings)
        state, observation = self._create_state(loop, seed, tables, time)
        return flatten_to_arrays(self._create_carry(loop, state, observation))

    def restart(self, settings: Leaves, carry: Leaves, seed: Array) -> Leaves:
        """Like `start`, but reuse the table of a finished agent that had the same settings.

        Undoing a short run's few writes is much faster than filling a new table.
        """
        loop, key = self._build_loop(settings), create_key(seed)
        finished_state, accumulators, _ = self._unflatten_carry(carry)
        initial_state = loop.create_learner_state(key)
        (used_table,) = find_traced_tables(finished_state.mind)
        (initial_table,) = find_traced_tables(initial_state)
        written = accumulators.undo_log
        cells = used_table.cells.at[written].set(initial_table.cells[written])
        learner_state = jax.tree.map(
            lambda leaf: cells if leaf is initial_table.cells else leaf, initial_state
        )
        return flatten_to_arrays(self._create_carry(loop, *loop.create_state(key, learner_state)))

    def advance(
        self, settings: Leaves, carry: Leaves, segments: Array
    ) -> tuple[Leaves, Array, Array]:
        """Train for the steps in `segments`, which is a `Segments.table`.

        Returns:
            The carry, and the running sums and maximum indices before the first segment and after
            each one.
        """
        loop = self._build_loop(settings)
        state, accumulators, initial_infinities = self._unflatten_carry(carry)

        def get_block(progress: _Progress) -> Array:
            return gather(segments, progress.segment_index)[0]

        def write_outputs(progress: _Progress) -> _Progress:
            row, accumulators = progress.segment_index, progress.accumulators
            max_indices = jnp.asarray(accumulators.max_indices, jnp.uint32)
            return progress._replace(
                sums=set_row(progress.sums, row, accumulators.sums),
                max_indices=set_row(progress.max_indices, row, max_indices),
            )

        def run_block(progress: _Progress) -> _Progress:
            block = get_block(progress)
            draws = loop.generate_draws(state.key, block)

            def accumulate(totals: _Accumulators, offset: Array, moment: Moment) -> _Accumulators:
                return self._accumulate(loop, totals, block * BLOCK_SIZE + offset + 1, moment)

            def run_segment(progress: _Progress) -> _Progress:
                index, state, totals, *outputs = progress
                _, start, stop, resets_sums = gather(segments, index)
                totals = totals._replace(sums=jnp.where(resets_sums, 0, totals.sums))
                state, totals = loop.run(
                    state, draws, start, stop, accumulate, totals, self.request.kernel
                )
                return write_outputs(_Progress(index + 1, state, totals, *outputs))

            return lax.while_loop(lambda p: get_block(p) == block, run_segment, progress)

        sums = jnp.zeros((len(segments), self.column_count), jnp.float32)
        max_indices = jnp.zeros((len(segments), len(self.bounds)), jnp.uint32)
        initial = write_outputs(_Progress(jnp.int32(0), state, accumulators, sums, max_indices))
        final = lax.while_loop(lambda p: get_block(p) >= 0, run_block, initial)
        carry = flatten_to_arrays(_Carry(final.state, final.accumulators, initial_infinities))
        return carry, final.sums, final.max_indices

    def evaluate(self, settings: Leaves, carry: Leaves, block: Array) -> tuple[Array, Array]:
        """Run a copy of the agent with learning off. Return each block's sums, and max indices."""
        state, accumulators, _ = self._unflatten_carry(carry)
        loop, state = self._build_loop(settings).create_evaluation(state.replace(block=block))
        step_count = self.request.evaluate_steps
        zeros = jnp.zeros(2 + len(records.EPISODE_METRICS) if state.episode else 1, jnp.float32)

        def accumulate(
            totals: tuple[Array, list[Array]], offset: Array, moment: Moment
        ) -> tuple[Array, list[Array]]:
            sums, max_indices = totals
            sums = sums + records.flatten_metrics(records.collect_metrics(moment))
            return sums, self._update_max_indices(loop, max_indices, moment)

        def run_block(
            loop_state: tuple[State, list[Array]], index: Array
        ) -> tuple[tuple[State, list[Array]], Array]:
            block_state, max_indices = loop_state
            draws = loop.generate_draws(state.key, block + index)
            stop = jnp.minimum(step_count - index * BLOCK_SIZE, BLOCK_SIZE)
            block_state, (sums, max_indices) = loop.run(
                block_state,
                draws,
                jnp.int32(0),
                stop,
                accumulate,
                (zeros, max_indices),
                self.request.kernel,
            )
            return (block_state, max_indices), sums

        indices = jnp.arange(-(-step_count // BLOCK_SIZE), dtype=jnp.int32)
        (state, max_indices), sums = lax.scan(run_block, (state, accumulators.max_indices), indices)
        if state.episode:
            is_stuck = records.is_episode_stuck(state.episode.steps, step_count)
            failure = jnp.stack([jnp.float32(value) for value in (0, 1, *state.episode, 0)])
            sums = jnp.append(sums, jnp.where(is_stuck, failure, 0)[None], axis=0)
        return sums, jnp.asarray(max_indices, jnp.uint32)

    def summarise(self, settings: Leaves, carry: Leaves, final_period: Array) -> Leaves:
        """Return the fields of a `Summary`. `final_period` is its first and its last step."""
        state, accumulators, initial_infinities = self._unflatten_carry(carry)
        learner, (start, end) = self._build_loop(settings).resolved_learner, final_period
        steps = jnp.linspace(start, end, _EPSILON_SAMPLE_COUNT, dtype=jnp.float32)
        return [
            monitors.has_diverged(state, initial_infinities),
            learner.epsilon_at(steps).mean(),
            jnp.asarray(learner.is_exploring(start)),
            accumulators.episode_bins.compute_sums(self._episode_edges),
        ]

    def read_tables(self, settings: Leaves, carry: Leaves, batch_index: Array) -> Leaves:
        """Return one agent's `TableReader.extract_arrays`. This function takes a whole batch."""
        settings, carry = jax.tree.map(lambda leaf: gather(leaf, batch_index), (settings, carry))
        state = self._unflatten_carry(carry).state
        return self.table_reader.extract_arrays(self._build_loop(settings), state)

    def _build_loop(self, settings: Sequence[object]) -> Loop:
        return jax.tree.unflatten(jax.tree.structure(self.request.loop), settings)

    def _unflatten_carry(self, carry: Leaves) -> _Carry:
        return unflatten_from_arrays(self._carry_template, carry)

    def _create_state(
        self, loop: Loop, seed: Array, tables: Leaves, time: Array
    ) -> tuple[State, Array]:
        key = create_key(seed)
        if self.table_restorer:
            learner_state = self.table_restorer.restore_learner_state(loop, key, tables)
        else:
            learner_state = loop.create_learner_state(key)
        return loop.create_state(key, learner_state, *time)

    def _create_carry(self, loop: Loop, state: State, observation: Array) -> _Carry:
        undo_log, max_indices, objective_returns = jnp.zeros(0, jnp.int32), [], None
        if self._objectives:
            objective_returns = jnp.zeros(self._objectives.column_count, jnp.float32)
        if self.can_restart:
            undo_log = jnp.full(UNDO_LOG_SIZE, _get_write_index(state.mind))
        if self.bounds:
            max_indices = monitors.compute_max_indices(
                loop, state.mind, state.action, observation, records=self.request.records
            )
        accumulators = _Accumulators(
            sums=jnp.zeros(self.column_count, jnp.float32),
            max_indices=max_indices,
            episode_bins=EpisodeBins.create(self._episode_edges),
            undo_log=undo_log,
            objective_returns=objective_returns,
        )
        return _Carry(state, accumulators, monitors.find_infinities(state))

    def _accumulate(
        self, loop: Loop, totals: _Accumulators, step: Array, moment: Moment
    ) -> _Accumulators:
        metrics = records.collect_metrics(moment, self.request.records)
        if moment.episode:
            episode_bins = totals.episode_bins.add_step(
                self._episode_edges,
                jnp.asarray(metrics["episodes"]),
                records.get_episode_metrics(moment),
            )
            totals = totals._replace(episode_bins=episode_bins)
        if totals.objective_returns is not None:
            objectives = records.flatten_metrics({OBJECTIVES_RECORD: metrics[OBJECTIVES_RECORD]})
            returns = totals.objective_returns + objectives
            has_ended = jnp.asarray(metrics["episodes"])
            metrics[records.OBJECTIVE_RETURNS] = jnp.where(has_ended, returns, 0)
            totals = totals._replace(objective_returns=jnp.where(has_ended, 0, returns))
        if self.can_restart:
            undo_log = set_row(totals.undo_log, step, _get_write_index(moment.mind))
            totals = totals._replace(undo_log=undo_log)
        return totals._replace(
            max_indices=self._update_max_indices(loop, totals.max_indices, moment),
            sums=totals.sums + records.flatten_metrics(metrics),
        )

    def _update_max_indices(
        self, loop: Loop, max_indices: list[Array], moment: Moment
    ) -> list[Array]:
        if not max_indices:
            return []
        observations = [moment.outcome.observation] + [moment.observation] * loop.spec.episodic
        current = monitors.compute_max_indices(
            loop,
            moment.mind,
            moment.choice.action,
            *observations,
            outcome=moment.outcome,
            records=self.request.records,
        )
        return list(map(jnp.maximum, max_indices, current))


def _has_one_large_table(state: State) -> bool:
    """Return whether the learner writes one entry per step, of a table that is slow to fill."""
    match find_traced_tables(state.mind):
        case [tables]:
            return len(tables.pairs) == 1 and tables.cells.size > _MIN_REUSED_TABLE_SIZE
    return False


def _get_write_index(learner_state: object) -> Array:
    return find_traced_tables(learner_state)[0].pairs[0]
