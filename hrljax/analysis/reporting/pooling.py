"""Weighted means of an ensemble's curves over groups of consecutive windows or evaluations."""

import numpy as np

from hrljax.analysis.reporting.ensembles import Ensemble
from hrljax.core.records import EPISODE_METRICS


def get_time_dimension(ensemble: Ensemble, curve: str) -> str:
    """Return the name of a curve's second dimension, such as `step` or `evaluation_step`."""
    return str(ensemble.curves.variables[curve].dims[1])


def pool_curve(ensemble: Ensemble, curve: str, group_starts: np.ndarray) -> np.ndarray:
    """Compute each seed's mean over the groups that begin at `group_starts`, ignoring NaN."""
    values, weights = ensemble.get_array(curve), _compute_weights(ensemble, curve)
    is_valid = ~np.isnan(values) & ~np.isnan(weights)
    weighted_values = values * weights
    if ensemble.has_old_lengths and curve == "episode_steps":
        weighted_values = ensemble.window_lengths  # a window with no episode still adds its steps
    elif ensemble.has_old_lengths and curve == "greedy_episode_steps":
        is_valid &= values < ensemble.config.evaluate_steps
    value_sums, weight_sums = (
        np.add.reduceat(np.where(is_valid, terms, 0), group_starts, axis=1)
        for terms in (weighted_values, weights)
    )
    divisors = np.where(weight_sums > 0, weight_sums, np.nan)
    return value_sums / divisors


def compute_interim_values(ensemble: Ensemble, curve: str) -> np.ndarray:
    """Compute each unfinished seed's mean over the last fifth of its completed windows."""
    seed_indices = np.flatnonzero(ensemble.started_mask & ~ensemble.finished_mask)
    last_steps = ensemble.timeline.start + ensemble.steps_done[seed_indices]
    window_counts = np.searchsorted(ensemble.get_array("step"), last_steps, "right")
    values = np.full(len(seed_indices), np.nan)
    for window_count in np.unique(window_counts[window_counts > 0]):
        mask = window_counts == window_count
        means = pool_curve(ensemble, curve, np.array([window_count * 4 // 5]))
        values[mask] = means[seed_indices[mask], 0]
    return values[window_counts > 0]


def _compute_weights(ensemble: Ensemble, curve: str) -> np.ndarray:
    """Weight each window by its episode count or its step count, and all evaluations equally."""
    if get_time_dimension(ensemble, curve) != "step":
        return np.ones(1)
    if ensemble.is_episodic and curve in EPISODE_METRICS:
        return ensemble.get_array("episodes") * ensemble.window_lengths
    return ensemble.window_lengths
