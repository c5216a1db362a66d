"""An ensemble's curves, pooled into a limited number of points by step or by episode."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hrljax.analysis.reporting.ensembles import DISPLAYED_EPISODE_METRICS, Ensemble
from hrljax.analysis.reporting.pooling import get_time_dimension, pool_curve
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.results.episodes import bin_by_episode


class Series(NamedTuple):
    """One curve of the seeds that have started and have not diverged."""

    x: np.ndarray  # [points] the last step or episode of each point
    values: np.ndarray  # [seeds, points] NaN where a seed has no value
    is_complete: np.ndarray  # [points] whether every seed that should have a value has one


def split_by_label(ensemble: Ensemble, curve: str | None, max_count: int) -> list[Ensemble]:
    """Split a labelled curve into one ensemble per label; return `[ensemble]` for any other.

    Only the `max_count` labels with the largest magnitude in the last fifth are kept.
    """
    if curve not in ensemble.curves or ensemble.curves[curve].ndim != 3:
        return [ensemble]
    values = ensemble.curves[curve]
    label_dimension, final_window_count = values.dims[-1], max(values.shape[1] // 5, 1)
    magnitudes = abs(values[:, -final_window_count:]).mean(values.dims[:2]).fillna(0)
    return [
        dataclasses.replace(
            ensemble,
            name=f"{ensemble.name}: {values[label_dimension].values[index]}",
            curves=ensemble.curves.isel({label_dimension: index}, drop=True),
        )
        for index in sorted(np.argsort(-magnitudes.values, kind="stable")[:max_count])
    ]


def compute_step_series(ensemble: Ensemble, curve: str, max_points: int) -> Series:
    """Pool a curve of windows or of greedy evaluations into at most `max_points` points."""
    if ensemble.has_old_lengths and curve.endswith(("episode_return", "success")):
        raise _create_format_1_error(ensemble, curve)
    step_curves = [
        str(name)
        for name, values in ensemble.curves.items()
        if values.ndim in (2, 3) and get_time_dimension(ensemble, str(name)).endswith("step")
    ]
    if curve not in step_curves:
        raise create_unknown_name_error("curve", curve, step_curves)
    steps = ensemble.get_array(get_time_dimension(ensemble, curve))
    group_starts = _compute_group_starts(len(steps), max_points)
    values = pool_curve(ensemble, curve, group_starts)
    is_reached = steps[group_starts] <= ensemble.timeline.start + ensemble.steps_done[:, None]
    is_missing = (np.isnan(values) & is_reached)[ensemble.started_mask]
    x = np.maximum.reduceat(steps, group_starts)
    is_complete = ~is_missing.any(0) & ~ensemble.diverged_mask.any()
    return Series(x, values[ensemble.started_mask], is_complete)


def compute_episode_series(
    ensemble: Ensemble, curve: str, max_points: int, edges: Sequence[int] | None
) -> Series:
    """Pool an episode metric, by episode number, into at most `max_points` points."""
    if not ensemble.is_episodic:
        raise InputError(
            f"{ensemble.name} cannot be plotted by episode: its environment has no episodes"
        )
    if ensemble.has_old_lengths:
        raise _create_format_1_error(ensemble, "curves by episode")
    if curve not in DISPLAYED_EPISODE_METRICS:
        raise create_unknown_name_error("curve by episode", curve, DISPLAYED_EPISODE_METRICS)
    binned = bin_by_episode(ensemble.curves, edges)[curve]
    bin_ends = binned["episode"].values
    bin_sizes = np.diff(bin_ends, prepend=0 if edges is None else edges[0])
    group_starts = _compute_group_starts(len(bin_ends), max_points)
    values = np.add.reduceat(binned.values[ensemble.started_mask] * bin_sizes, group_starts, axis=1)
    values /= np.add.reduceat(bin_sizes, group_starts)
    is_complete = ~np.isnan(values).any(0) & ~ensemble.diverged_mask.any()
    return Series(np.maximum.reduceat(bin_ends, group_starts), values, is_complete)


def _compute_group_starts(entry_count: int, max_points: int) -> np.ndarray:
    if max_points < 1:
        raise InputError(f"points must be at least 1, not {max_points}")
    return np.arange(0, entry_count, max(math.ceil(entry_count / max_points), 1))


def _create_format_1_error(ensemble: Ensemble, missing_data: str) -> InputError:
    return InputError(
        f"{ensemble.name} was saved in format 1, which has no {missing_data}: "
        "plot episode_steps by step, or train it again into another directory"
    )
