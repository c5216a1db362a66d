"""The caller's record of a run in progress."""

import threading
from collections.abc import Sequence

import numpy as np

from hrljax.engine.plan import Plan
from hrljax.engine.worker.protocol import Arrays, Report
from hrljax.storage.checkpoint import NO_STATE, Checkpoint
from hrljax.storage.directory import RunDirectory
from hrljax.storage.resume import restore_checkpoint
from hrljax.storage.store import MemoryStore, TableStore


class Checkpointer:
    """Merges workers' reports into a checkpoint, and saves it. Its methods are thread-safe.

    It starts from the checkpoint in `directory`, if there is one. An agent is identified by its
    row in the checkpoint.
    """

    def __init__(self, plan: Plan, directory: RunDirectory | None) -> None:
        self.plan, self.directory = plan, directory
        self.table_store: TableStore = directory or MemoryStore()
        self.checkpoint = Checkpoint(plan.config, plan.quantities)
        is_kept_seed = np.isin(np.asarray(self.checkpoint.seeds), plan.config.kept_seeds)
        self.kept = np.tile(is_kept_seed, len(plan.experiment.points))  # for each agent
        self._lock, self._is_closed = threading.Lock(), False
        if directory:
            restore_checkpoint(directory, self.checkpoint, self.kept)
        self.checkpoint.has_goal = all(loop.spec.has_goal for loop in plan.loops)

    def add_report(self, agents: np.ndarray, report: Report) -> None:
        """Store a batch's tables and state, and only then count its steps as completed."""
        with self._lock:
            if not self._is_closed:
                self._store_tables(agents, report)
                self._store_state(agents, report)
                self._merge_metrics(agents, report)
                self.checkpoint.current_steps[agents] = report.step

    def load_state(self, agents: np.ndarray) -> Arrays | None:
        """Load the stacked states of agents at the same step, or None if they have not started."""
        checkpoint = self.checkpoint
        if not self.directory or checkpoint.current_steps[agents[0]] == checkpoint.timeline.start:
            return None
        names, file_indices = checkpoint.locate_states(agents)
        states = [self.directory.load_state(name) for name in names]
        file_offsets = np.cumsum([0] + [len(state[0]) for state in states])
        return concatenate_rows(states, file_offsets[file_indices] + checkpoint.state_rows[agents])

    def save(self) -> None:
        """Write the checkpoint, and delete the files that only earlier checkpoints needed."""
        checkpoint = self.checkpoint
        with self._lock:
            if self.directory and checkpoint.completed_steps:
                self.directory.save_checkpoint(checkpoint)
                agents_with_state = np.flatnonzero(checkpoint.state_file_ids != NO_STATE)
                unfinished_agents = np.flatnonzero(self.kept & ~checkpoint.finished)
                self.directory.delete_superseded_files(
                    checkpoint.locate_states(agents_with_state)[0],
                    list(map(checkpoint.get_agent_id, unfinished_agents)),
                )

    def close(self) -> None:
        """Ignore further reports, which can come from workers that outlive a failed run."""
        with self._lock:
            self._is_closed = True

    def _store_tables(self, agents: np.ndarray, report: Report) -> None:
        for batch_index, arrays in report.tables.items():
            agent_id = self.checkpoint.get_agent_id(agents[batch_index], report.step)
            reader = self.plan.get_group(agent_id.point_index).traced.table_reader
            tables = reader.build_tables(self.plan.loops[agent_id.point_index], arrays)
            if self.directory and report.step < self.checkpoint.timeline.end:
                self.directory.save_unfinished_tables(agent_id, tables)
            else:
                self.table_store.save_tables(agent_id, tables)

    def _store_state(self, agents: np.ndarray, report: Report) -> None:
        checkpoint, file_id = self.checkpoint, NO_STATE
        is_finished = report.step == checkpoint.timeline.end
        is_kept = self.kept[agents]
        saved_agents = agents[is_kept] if is_finished else agents
        if self.directory and report.state:
            file_id = checkpoint.compute_state_file_id(saved_agents)
            name = checkpoint.get_state_name(saved_agents[0], file_id, report.step)
            self.directory.save_state(name, report.state)
        checkpoint.state_file_ids[agents] = NO_STATE
        checkpoint.state_file_ids[saved_agents] = file_id
        checkpoint.state_rows[saved_agents] = np.arange(len(saved_agents))

    def _merge_metrics(self, agents: np.ndarray, report: Report) -> None:
        checkpoint = self.checkpoint
        interval = int(checkpoint.timeline.get_interval_index(checkpoint.current_steps[agents[0]]))
        checkpoint.sums[agents, interval : interval + report.sums.shape[1]] += report.sums
        for evaluation_index, sums in report.evaluation_sums.items():
            checkpoint.evaluation_sums[agents, evaluation_index] = sums
        episode_sums = report.summary.episode_sums[:, : len(checkpoint.episode_edges)]
        for name, values in report.summary._replace(episode_sums=episode_sums)._asdict().items():
            getattr(checkpoint, name)[agents] = values
        checkpoint.diverged[agents] |= ~np.isfinite(checkpoint.sums[agents, :, 0].sum(1))


def concatenate_rows(parts: Sequence[Arrays], rows: np.ndarray) -> Arrays:
    """Concatenate the corresponding arrays of `parts`, and select `rows` of each."""
    leaves = [
        arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        for arrays in zip(*parts, strict=True)
    ]
    return [leaf if np.array_equal(rows, np.arange(len(leaf))) else leaf[rows] for leaf in leaves]
