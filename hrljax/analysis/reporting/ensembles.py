"""Ensembles, which reports and plots compare: all seeds of one sweep point of one run."""

import collections
import dataclasses
import functools
import json
import os
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from hrljax.analysis.reporting.formatting import format_setting
from hrljax.analysis.reporting.revisions import assign_revisions
from hrljax.analysis.reporting.statistics import compute_mean
from hrljax.analysis.reporting.tasks import EnvDescription
from hrljax.config.blueprint import is_saved_object
from hrljax.config.run_config import RunConfig
from hrljax.config.sweep import list_swept_values
from hrljax.core.records import EPISODE_METRICS
from hrljax.envs import Env
from hrljax.errors import InputError, format_count
from hrljax.fields import ensure_list
from hrljax.results.run import Run, load
from hrljax.storage.timeline import Timeline
from hrljax.text import escape_unprintable

Source = Run | str | os.PathLike[str]
Sources = Source | list[Source] | Mapping[str, Source]

# Reports and plots show the episode length last.
DISPLAYED_EPISODE_METRICS = sorted(EPISODE_METRICS, key=lambda metric: metric == "episode_steps")
MAX_SEARCHED_ENVS = 16  # a sweep over more environments is not searched for best known rewards


@dataclasses.dataclass(eq=False)
class Ensemble:
    """One sweep point's curves, with masks of the seeds that count toward each metric."""

    name: str
    curves: xr.Dataset  # of every seed
    config: RunConfig  # with this sweep point's learner, environment and settings
    env: EnvDescription
    run_name: str
    swept_settings: dict[str, object]
    run: Run
    point_index: int  # in `run.cells()`

    def get_array(self, name: str) -> np.ndarray:
        """Return a variable of `curves`, for every seed."""
        return self.curves.variables[name].values

    @functools.cached_property
    def timeline(self) -> Timeline:
        """The planned timeline, which a partial run has not completed."""
        start = self.config.start_step or 0
        return Timeline(start, start + self.config.steps, self.config.window)

    @functools.cached_property
    def window_lengths(self) -> np.ndarray:
        return np.diff(self.get_array("step"), prepend=self.timeline.start)

    @property
    def window_starts(self) -> np.ndarray:
        return self.get_array("step") - self.window_lengths

    @property
    def is_episodic(self) -> bool:
        return "episodes" in self.curves

    @property
    def has_goal(self) -> bool:
        """Whether the environment declares that termination is success."""
        return bool(self.curves.attrs.get("has_goal"))

    @property
    def has_old_lengths(self) -> bool:
        """Whether an episode length is format 1's: a period's steps over its episode count."""
        return self.is_episodic and "episode_return" not in self.curves

    @functools.cached_property
    def steps_done(self) -> np.ndarray:
        if "steps_done" in self.curves:
            return self.get_array("steps_done")
        return np.full(len(self.diverged_mask), self.config.steps)

    @functools.cached_property
    def diverged_mask(self) -> np.ndarray:
        return self.get_array("diverged").astype(bool)

    @functools.cached_property
    def started_mask(self) -> np.ndarray:
        """The seeds that have a curve: they have made some steps, and have not diverged."""
        return (self.steps_done > 0) & ~self.diverged_mask

    @functools.cached_property
    def finished_mask(self) -> np.ndarray:
        """The seeds that have final metrics: they have made every step, and have not diverged."""
        return self.scored_mask & ~self.diverged_mask

    @functools.cached_property
    def scored_mask(self) -> np.ndarray:
        """The seeds that count in a report: they have made every step, even if they diverged."""
        return self.steps_done >= self.config.steps

    @functools.cached_property
    def no_value_mask(self) -> np.ndarray:
        """Among the scored seeds, those that rank last: they diverged, or ended no episode."""
        return self.diverged_mask[self.scored_mask] | self.no_episode_mask

    @functools.cached_property
    def no_episode_mask(self) -> np.ndarray:
        """Among the scored seeds, those that ended no episode in the last fifth of the run."""
        if not self.is_episodic:
            return np.zeros(self.scored_mask.sum(), bool)
        lengths = self.get_array("final_episode_steps")[self.scored_mask]
        if not self.has_old_lengths:
            return np.isnan(lengths) & self.finished_mask[self.scored_mask]
        # Format 1 stored the same length for zero episodes as for one, so check the counts too.
        period_length = max(self.config.steps // 5, 1)
        is_final_window = self.window_starts >= self.timeline.end - period_length
        episodes = self.get_array("episodes")[self.scored_mask][:, is_final_window]
        return ~(episodes > 0).any(1) & (lengths > 0.75 * period_length)

    @property
    def done_seed_count(self) -> int:
        """The number of seeds that have finished or diverged."""
        return int(np.sum(self.finished_mask | self.diverged_mask))

    @property
    def planned_seed_count(self) -> int:
        return len(self.config.all_seeds)

    @property
    def is_partial(self) -> bool:
        return self.done_seed_count < self.planned_seed_count

    @property
    def is_exploring(self) -> bool:
        """Whether ε or the temperature was still decreasing in the final period."""
        if "exploring" not in self.curves:
            return False
        return bool(self.get_array("exploring")[self.finished_mask].any())

    @property
    def final_epsilon(self) -> float:
        return compute_mean(self.get_final_values("epsilon")[self.finished_mask[self.scored_mask]])

    @functools.cached_property
    def constant_reward(self) -> float:
        """An episodic environment's reward per step, if that never varies; otherwise 0."""
        if not self.is_episodic:
            return 0
        rewards = self.get_array("reward")
        rewards = rewards[~np.isnan(rewards)]
        is_constant = rewards.size > 1 and np.ptp(rewards) <= 1e-4 * abs(rewards[0])
        return float(rewards[0]) if is_constant else 0

    def get_final_values(self, metric: str) -> np.ndarray:
        """Return `final_METRIC` of each scored seed, or NaN where it has no such value."""
        if f"final_{metric}" not in self.curves or (metric == "success" and not self.has_goal):
            return np.full(self.scored_mask.sum(), np.nan)
        values = self.get_array(f"final_{metric}")[self.scored_mask]
        return np.where(self._get_missing_mask(metric), np.nan, values)

    def compute_scores(self, metric: str) -> np.ndarray:
        """Sign the final values so that higher is better. `no_value_mask` scores -inf."""
        signed_values = self._get_sign(metric) * self.get_final_values(metric)
        return np.where(self.no_value_mask, -np.inf, signed_values)

    def compute_imputed_values(self, metric: str) -> np.ndarray:
        """Return the final values, with the worst infinity for a seed that has none."""
        worst_value = -self._get_sign(metric) * np.inf
        return np.where(self._get_missing_mask(metric), worst_value, self.get_final_values(metric))

    def compute_window_changes(self) -> np.ndarray:
        """Compute each finished seed's mean absolute reward change between final windows."""
        is_full = self.window_lengths >= self.timeline.window
        is_final = self.window_starts >= self.timeline.final_period_start
        window_count = max(int(np.sum(is_full & is_final)), 2)
        rewards = self.get_array("reward")[self.finished_mask][:, is_full][:, -window_count:]
        return np.abs(np.diff(rewards)).mean(1) if rewards.shape[1] > 1 else np.empty(0)

    def list_caveats(self) -> list[str]:
        """List the caveats that must accompany this ensemble's metrics wherever they are shown."""
        caveats = []
        if self.is_partial:
            planned = format_count(self.planned_seed_count, "seed")
            caveats.append(f"partial: {self.done_seed_count:,} of {planned} done")
        if self.is_exploring:
            epsilon = f", ε = {self.final_epsilon:.2g}" if self.final_epsilon else ""
            caveats.append(f"still exploring{epsilon}")
        return caveats

    def _get_missing_mask(self, metric: str) -> np.ndarray:
        is_episode_metric = metric in EPISODE_METRICS
        return self.no_value_mask if is_episode_metric else self.diverged_mask[self.scored_mask]

    def _get_sign(self, metric: str) -> int:
        """Return 1 if higher is better. Longer episodes are better only if every step rewards."""
        return -1 if metric == "episode_steps" and self.constant_reward <= 0 else 1


def select_metric(ensembles: Sequence[Ensemble]) -> str:
    """Select the metric that ranks `ensembles`: the return if all have one, else the reward.

    Format 1 has no return, so with a constant reward per step the episode length is selected.
    """
    if all("episode_return" in ensemble.curves for ensemble in ensembles):
        return "episode_return"
    return "episode_steps" if all(ensemble.constant_reward for ensemble in ensembles) else "reward"


def create_ensembles(*sources: Sources) -> list[Ensemble]:
    """Create one ensemble per sweep point of each run.

    A mapping's keys name its runs. Other runs are named after their directory or their learner.
    """
    named_sources: list[tuple[str | None, Source]] = []
    for source in sources:
        if isinstance(source, Mapping):
            named_sources += source.items()
        else:
            named_sources += [(None, item) for item in ensure_list(source)]
    if not named_sources:
        raise InputError("expected one or more runs or run directories, but got none")
    runs = [source if isinstance(source, Run) else load(source) for _, source in named_sources]
    ensembles_by_run, name_counts = [], collections.Counter[str]()
    for (key, _), run in zip(named_sources, runs, strict=True):
        name = escape_unprintable(_get_default_name(run, runs) if key is None else str(key))
        name_counts[name] += 1
        suffix = f" ({name_counts[name]})" if name_counts[name] > 1 else ""
        ensembles_by_run.append(_split_run(run, name + suffix))
    assign_revisions(runs, [[ensemble.env for ensemble in group] for group in ensembles_by_run])
    return [ensemble for group in ensembles_by_run for ensemble in group]


def _split_run(run: Run, run_name: str) -> list[Ensemble]:
    """Create a run's ensembles. Sweep points with equal environments share one description."""
    run_config = RunConfig.from_dict(run.config)
    ensembles, descriptions = list[Ensemble](), dict[str, EnvDescription]()
    for swept_settings, curves in run.cells():
        config = run_config.resolve_point(len(ensembles))
        env_settings = {
            key.removeprefix(Env.key_prefix): value
            for key, value in config.settings.items()
            if key.startswith(Env.key_prefix)
        }
        env = descriptions.setdefault(
            json.dumps([config.env, env_settings], default=repr),
            EnvDescription(config.env, env_settings, wrappers=config.wrappers or ()),
        )
        assignments = (f"{key}={format_setting(value)}" for key, value in swept_settings.items())
        name = " ".join([run_name, *assignments]).strip()
        ensembles.append(
            Ensemble(name, curves, config, env, run_name, swept_settings, run, len(ensembles))
        )
    for env in descriptions.values():
        env.allow_search = len(descriptions) <= MAX_SEARCHED_ENVS
    return ensembles


def _get_default_name(run: Run, runs: list[Run]) -> str:
    """Return the learner's name or, for a saved run, enough of its path to be unique in `runs`."""
    if run.folder is None:
        is_swept = any(map(is_saved_object, list_swept_values(run.config["sweep"], "learner")))
        return "sweep" if is_swept else run.config["learner"]
    parents = [
        other.folder.parent
        for other in runs
        if other.folder and other.folder.name == run.folder.name
    ]
    return run.folder.relative_to(os.path.commonpath(parents)).as_posix()
