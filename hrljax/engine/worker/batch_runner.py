"""The training of one batch on one device."""

import time
from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from hrljax.engine.worker import compilation
from hrljax.engine.worker.protocol import Batch, IndexOutOfRangeError, Preview, Report, Summary
from hrljax.engine.worker.segments import Segments, plan_segments
from hrljax.ops.random import BLOCK_SIZE
from hrljax.storage.timeline import Timeline

TARGET_CALL_SECONDS = 0.2  # the duration of one call of `advance`


class _PendingCall(NamedTuple):
    """A dispatched call of `advance`. Row 0 of each output is the value before the call."""

    segments: Segments
    running_sums: Array  # [width, rows, columns]
    max_indices: Array  # [width, rows, bounds]


class BatchRunner:
    """A batch's state on its device, and the sums that it has not yet reported.

    The device buffers of `previous`, the session's last batch, are reused or released.
    """

    def __init__(
        self, batch: Batch, timeline: Timeline, device: jax.Device, previous: Self | None
    ) -> None:
        self.batch, self.timeline = batch._replace(state=None, initial_tables=()), timeline
        self.step = self.reported_step = batch.step
        self.program = compilation.compile_program(batch.program, device)
        self.agent_count = len(batch.kept)
        self.sums = np.zeros(
            (timeline.interval_count, self.agent_count, batch.program.column_count)
        )
        self.evaluation_sums: dict[int, np.ndarray] = {}

        self.settings: list[Array]
        self.state: list[Array] = []
        if previous and previous._has_same_settings(self):
            self.settings = previous.settings
            if timeline.end < batch.program.restart_step_limit:
                self.state = previous.state
        else:
            self.settings = jax.device_put(batch.settings)
        if previous:
            previous.state = []  # a GPU may not have the memory for both states

        if batch.state is not None:
            self.state = [jax.numpy.array(leaf) for leaf in batch.state]
        elif self.state:
            self.state = self.program("restart", self.settings, self.state, batch.seeds)
        else:
            block_and_offset = np.array(divmod(batch.step, BLOCK_SIZE), np.int32)
            tables = list(batch.initial_tables)
            self.state = self.program("start", self.settings, batch.seeds, tables, block_and_offset)

    @property
    def is_finished(self) -> bool:
        return self.step == self.timeline.end

    def train_until(self, deadline: float) -> int:
        """Train until `read_clock` reaches `deadline` or the run ends. Return the agent-steps.

        Each call is dispatched before the previous call's sums are read, so that the device does
        not wait for the host. At least one call is made.
        """
        initial_step, timeline = self.step, self.timeline
        pending, start_time = None, read_clock()
        while True:
            may_continue = self.step == initial_step or read_clock() < deadline
            dispatched = self._advance() if may_continue and not self.is_finished else None
            if pending:
                self._accumulate(pending)
                self._adapt_call_size(pending.segments, read_clock() - start_time)
                start_time = read_clock()
            if not (pending := dispatched):
                return (self.step - initial_step) * self.agent_count
            completed_steps = self.step - timeline.start
            if timeline.evaluate_every and completed_steps % timeline.evaluate_every == 0:
                self._accumulate(pending)
                self._evaluate(completed_steps // timeline.evaluate_every - 1)
                pending, start_time = None, read_clock()

    def take_report(self, include_state: bool) -> Report:
        """Return the results since the previous report, and clear them."""
        timeline, kept_indices = self.timeline, np.flatnonzero(self.batch.kept)
        first_interval = timeline.get_interval_index(self.reported_step)
        sums = self.sums[first_interval : timeline.get_interval_index(self.step - 1) + 1]
        final_period = np.array([timeline.final_period_start, timeline.end], np.float32)
        summary = jax.device_get(self.program("summarise", self.settings, self.state, final_period))
        tables = {
            i: jax.device_get(self.program("read_tables", self.settings, self.state, np.int32(i)))
            for i in kept_indices.tolist()
        }
        state_rows = kept_indices if self.is_finished else np.arange(self.agent_count)
        has_state = include_state and len(state_rows)
        report = Report(
            step=self.step,
            sums=sums.swapaxes(0, 1).copy(),
            evaluation_sums=self.evaluation_sums,
            summary=Summary(*(values[: self.agent_count] for values in summary)),
            tables=tables,
            state=[_copy_to_host(leaf, state_rows) for leaf in self.state] if has_state else [],
        )
        sums[:], self.evaluation_sums, self.reported_step = 0, {}, self.step
        return report

    def create_preview(self, initial_step: int) -> Preview:
        """Copy the unreported sums of the windows that have ended since `initial_step`."""
        window_counts = self.timeline.count_windows([initial_step, self.step])
        edges = self.timeline.compute_window_edges()[window_counts]
        sums = self.sums[slice(*self.timeline.get_interval_index(edges))]
        return Preview(range(*window_counts), sums.swapaxes(0, 1).copy())

    def _has_same_settings(self, other: Self) -> bool:
        is_equal = map(np.array_equal, self.batch.settings, other.batch.settings)
        return self.program is other.program and all(is_equal)

    def _advance(self) -> _PendingCall:
        count, max_segments = self.program.segments_per_call, self.batch.program.max_segments
        segments = plan_segments(self.timeline, self.step, count, max_segments)
        self.state, *outputs = self.program("advance", self.settings, self.state, segments.table)
        self.step = int(segments.edges[-1])
        return _PendingCall(segments, *outputs)

    def _adapt_call_size(self, segments: Segments, elapsed_seconds: float) -> None:
        count = int(len(segments.resets_sums) * TARGET_CALL_SECONDS / max(elapsed_seconds, 1e-9))
        self.program.segments_per_call = min(max(count, 1), self.batch.program.max_segments)

    def _accumulate(self, call: _PendingCall) -> None:
        """Wait for a call, and add each segment's sums to its interval."""
        edges, is_cumulative = call.segments.edges, ~call.segments.resets_sums
        used = np.s_[: self.agent_count, : len(edges)]
        self._check_indices(np.asarray(call.max_indices)[used], edges)
        sums = np.asarray(call.running_sums)[used].swapaxes(0, 1).astype(float)
        sums[1:][is_cumulative] -= sums[:-1][is_cumulative]
        segment_intervals = self.timeline.get_interval_index(edges[:-1])
        intervals, first_segments = np.unique(segment_intervals, return_index=True)
        self.sums[intervals] += np.add.reduceat(sums[1:], first_segments)

    def _evaluate(self, evaluation_index: int) -> None:
        block, count = np.int32(self.step // BLOCK_SIZE), self.agent_count
        sums, max_indices = self.program("evaluate", self.settings, self.state, block)
        self._check_indices(np.asarray(max_indices)[:count, None], np.array([self.step]))
        self.evaluation_sums[evaluation_index] = np.asarray(sums, float)[:count].sum(axis=1)

    def _check_indices(self, max_indices: np.ndarray, steps: np.ndarray) -> None:
        """Raise for the earliest of `max_indices`, `[agents, steps, bounds]`, that is too large."""
        program = self.batch.program
        if not max_indices.size:
            return
        if (is_out_of_range := max_indices.swapaxes(0, 1) >= program.index_limits).any():
            row, agent, bound = np.argwhere(is_out_of_range)[0]
            details = bound, max_indices[agent, row, bound], self.batch.seeds[agent], steps[row]
            raise IndexOutOfRangeError(program.digest, *map(int, details))


def read_clock() -> float:
    """Return the time in seconds, on a clock that stops while this thread compiles."""
    return time.perf_counter() - compilation.get_compile_seconds()


def _copy_to_host(leaf: Array, rows: np.ndarray) -> np.ndarray:
    return np.array(leaf) if len(rows) == len(leaf) else np.asarray(leaf[rows])
