"""A run, as returned by training or loaded from its directory."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hrljax.config.experiment import Experiment
from hrljax.config.run_config import RunConfig
from hrljax.config.sweep import count_points, find_point_index, get_position, get_swept_settings
from hrljax.errors import (
    FolderError,
    InputError,
    PartialRunWarning,
    format_count,
)
from hrljax.results.creature import Creature
from hrljax.results.curves import collect_results
from hrljax.results.display import describe_run, format_run_html
from hrljax.results.episodes import bin_by_episode
from hrljax.results.frames import RowKind, create_dataframe
from hrljax.settings.ignored import allow_ignored_settings
from hrljax.storage.checkpoint import Checkpoint
from hrljax.storage.directory import Results, RunDirectory
from hrljax.storage.resume import format_resume_command, is_resumable
from hrljax.storage.store import ENV_STATE_PREFIX, AgentId, TableStore


@dataclasses.dataclass(repr=False, eq=False)
class Run:
    """The result of `train` and `load`.

    Attributes:
        curves: the metrics. `curves["reward"]` has dims (seed, step), and one more for each swept
            setting.
        config: plain data that reproduces the run.
        versions: the versions of the libraries that trained it.
        steps_per_second: the throughput summed over agents, excluding start-up and compilation.
        compile_seconds: the time spent on tracing and compiling.
        table_store: the storage of the kept agents' tables.
    """

    curves: xr.Dataset
    config: dict[str, Any]
    versions: dict[str, str]
    steps_per_second: float
    compile_seconds: float
    table_store: TableStore

    def __repr__(self) -> str:
        return f"<Run: {describe_run(self.config, self.curves)}>"

    def _repr_html_(self) -> str:
        return format_run_html(self.config, self.curves, self.folder)

    @property
    def final_reward(self) -> xr.DataArray:
        """Each agent's reward per step over the last fifth of the run, up to 100,000 steps."""
        return self.curves["final_reward"]

    @property
    def kernel(self) -> str:
        """What ran the steps: "fused" for the generated kernel, or "xla"."""
        return self.versions.get("kernel", "xla")

    @property
    def fallback_reason(self) -> str | None:
        """What ruled out the fused kernel, if `kernel="auto"` tried it and then used XLA."""
        return self.versions.get("fallback_reason")

    @property
    def folder(self) -> Path | None:
        """The run directory, or None if the run is only in memory."""
        return self.table_store.path if isinstance(self.table_store, RunDirectory) else None

    @property
    def partial(self) -> bool:
        """Whether the run is unfinished. If so, `curves["steps_done"]` has its progress."""
        return "steps_done" in self.curves

    @property
    def kept(self) -> Sequence[int]:
        """The seeds whose learned tables were kept."""
        return self._get_kept_seeds(range(count_points(self.config["sweep"])))

    @functools.cached_property
    def experiment(self) -> Experiment:
        """The environments and learners. For a loaded run, this imports any user-defined ones."""
        with allow_ignored_settings():
            return Experiment.from_config(self.config)

    def cells(self) -> list[tuple[dict[str, Any], xr.Dataset]]:
        """Return the swept settings and the curves of each sweep point."""
        sweep = self.config["sweep"]
        return [
            (get_swept_settings(sweep, index), self.curves.isel(get_position(sweep, index)))
            for index in range(count_points(sweep))
        ]

    def by_episode(self, edges: Sequence[int] | None = None) -> xr.Dataset:
        """Index the episode metrics by episode number instead of by step.

        Args:
            edges: increasing episode counts that bound the bins: `[0, 5, 100]` selects episodes 1
                to 5 and 6 to 100. The default is up to 200 equal bins. A run records every edge up
                to 200, every tenth up to 2,000, and so on, and the `episode_edges` of `train`.

        Returns:
            The mean `episode_return`, `episode_steps` and `success` in each bin, and the `step` at
                which its last episode ended, with dims (seed, episode) and any swept ones. They are
                NaN where a seed did not complete the bin.

        Raises:
            InputError: if the run did not record one of `edges`.
        """
        return bin_by_episode(self.curves, edges)

    def to_dataframe(self, by: RowKind = "step") -> pd.DataFrame:
        """Convert the curves to a tidy table.

        Args:
            by: what a row is for each agent: a window (`"step"`), its final metrics (`"seed"`), a
                bin of `by_episode` (`"episode"`), or an evaluation (`"evaluation_step"`).

        Returns:
            A column for each swept setting, `seed`, `by` and each metric. A vector record has one
                for each entry, such as `levels[health]`.
        """
        return create_dataframe(self.curves, list(self.config["sweep"]), by)

    def creature(
        self, seed: int | None = None, where: Mapping[str, object] | None = None
    ) -> Creature:
        """Load one kept agent.

        Args:
            seed: one of `kept`. The default is the first.
            where: in a sweep, the value of each swept setting, as in `{"alpha": 0.1}`.

        Returns:
            The agent at the end of the run or, in a partial run, at its last checkpoint.
        """
        point_index = find_point_index(self.config["sweep"], where or {})
        if not (kept := self._get_kept_seeds([point_index])):
            if RunConfig.from_dict(self.config).kept_seeds:
                raise InputError("no kept agent has reached a checkpoint yet")
            raise InputError("this run kept no tables: train with keep set to 1 or more")
        seed = kept[0] if seed is None else seed
        if seed not in kept:
            listed = ", ".join(map(str, kept[:8])) + ", ..." * (len(kept) > 8)
            raise InputError(f"the tables of seed {seed} were not kept; kept seeds: {listed}")
        agent_id = self.get_agent_id(point_index, seed)
        tables = dict(self.table_store.load_tables(agent_id))
        state_names = [name for name in tables if name.startswith(ENV_STATE_PREFIX)]
        final_state = [np.asarray(tables.pop(name)[1]) for name in state_names]
        return Creature(
            xr.Dataset(tables), final_state, *agent_id, lambda: self.experiment, self.table_store
        )

    def best_kept(self, where: Mapping[str, object] | None = None) -> int | None:
        """Find the kept seed with the highest final return, or reward per step without episodes.

        Args:
            where: in a sweep, the value of each swept setting.

        Returns:
            The seed, or None if no tables were kept. Seeds with no score rank by their progress.
        """
        point_index = find_point_index(self.config["sweep"], where or {})
        kept = list(self._get_kept_seeds([point_index]))
        curves = self.cells()[point_index][1].sel(seed=kept)
        if "final_episode_return" in curves:
            scores = curves["final_episode_return"]
        else:
            scores = curves["final_reward"] * curves.get("final_episode_steps", 1)
        progress = curves.get("steps_done", xr.zeros_like(scores))
        return kept[np.lexsort((-progress, -scores.fillna(-np.inf)))[0]] if kept else None

    def get_agent_id(self, cell: int, seed: int) -> AgentId:
        """Return the key in `table_store` of an agent's latest tables.

        Args:
            cell: the index of the sweep point in `cells()`, as in `Creature.cell`.
            seed: the agent's seed.

        Returns:
            The named tuple `(point_index, seed, step)`.
        """
        if not self.partial:
            return AgentId(cell, int(seed), int(self.curves["step"][-1]))
        completed_steps = self.curves["steps_done"].sel(seed=seed).values.ravel()[cell]
        return AgentId(cell, int(seed), self.config.get("start_step", 0) + int(completed_steps))

    def _get_kept_seeds(self, point_indices: Sequence[int]) -> Sequence[int]:
        """Return the seeds that have stored tables at any of these sweep points."""
        seeds = RunConfig.from_dict(self.config).kept_seeds
        if not self.partial:
            return seeds
        started_seeds = set(self.curves["seed"].values.tolist())
        return [
            seed
            for seed in seeds
            if seed in started_seeds
            and any(self.table_store.has_tables(self.get_agent_id(i, seed)) for i in point_indices)
        ]


def create_run(results: Results, table_store: TableStore) -> Run:
    return Run(results.curves, results.config.to_dict(), *results[2:], table_store)


def load(path: str | os.PathLike[str], *, finished: bool = False) -> Run:
    """Load a run directory. This writes nothing, and imports no code that the run names.

    Args:
        path: the `out` directory of a run, which may be finished, in progress or interrupted.
        finished: whether to ignore an unfinished extension, and return the run as it last finished.

    Returns:
        The run. An unfinished one is `partial`, and raises a `PartialRunWarning`.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a run or the path of its directory, not {path!r:.60}")
    directory = RunDirectory(Path(path).expanduser().absolute())
    if not (directory.manifest_path.exists() and (manifest := directory.read_manifest())):
        reason = "it has no run.json" if directory.path.exists() else "it does not exist"
        raise FolderError(f"{path} is not an hrljax run directory: {reason}")
    saved = directory.load_results(manifest) if directory.curves_path.exists() else None
    if saved and (finished or saved.config == manifest.config):
        return create_run(saved, directory)

    hint = f"to finish it: {format_resume_command(Path(path))}"
    if directory.checkpoint_path.exists():
        checkpoint = directory.load_checkpoint(manifest.config, f"; {hint}")
        # An extension that retrains agents has less progress than the finished run at first.
        if _has_surpassed(checkpoint, saved.config) if saved else checkpoint.completed_steps:
            if not checkpoint.finished.all():
                message = f"{path} is partial: {_describe_progress(checkpoint)}"
                if is_resumable(manifest):
                    message += f"; if it is not running, {hint}"
                if saved:
                    message += "; load(path, finished=True) returns it as it last finished"
                warnings.warn(message, PartialRunWarning, stacklevel=2)
            return create_run(collect_results(checkpoint, manifest.versions), directory)
    if saved is None:
        raise FolderError(f"{path} has not reached its first checkpoint; if it has stopped, {hint}")
    message = f"{path} has an unfinished extension, so this is the run as it was before; {hint}"
    warnings.warn(message, PartialRunWarning, stacklevel=2)
    return create_run(saved, directory)


def _describe_progress(checkpoint: Checkpoint) -> str:
    config = checkpoint.config
    fraction = checkpoint.completed_steps / checkpoint.total_steps
    return (
        f"{checkpoint.finished.sum():,} of {format_count(config.agent_count, 'agent')} "
        f"and {fraction:.0%} of the steps are done"
    )


def _has_surpassed(checkpoint: Checkpoint, config: RunConfig) -> bool:
    """Return whether `checkpoint` has all the steps of a finished run of `config`, and more."""
    steps = checkpoint.current_steps - checkpoint.timeline.start
    steps = steps.reshape(-1, len(checkpoint.seeds))
    common_steps = steps[:, np.isin(checkpoint.seeds, config.all_seeds)]
    has_all_steps = (common_steps >= config.steps).all()
    return bool(has_all_steps and steps.sum() > common_steps.size * config.steps)
