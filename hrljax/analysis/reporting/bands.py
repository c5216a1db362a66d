"""Pointwise 95% confidence bands of learning curves."""

from typing import NamedTuple

import numpy as np

from hrljax.analysis.reporting.intervals import compute_interval


class Band(NamedTuple):
    """A statistic over seeds and the bounds of its interval, each of shape `[points]`."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_band(curves: np.ndarray, statistic: str) -> Band:
    """Compute `statistic` at each point of `curves[seeds, points]`, ignoring NaN."""
    seed_counts, sorted_curves = np.sum(~np.isnan(curves), 0), np.sort(curves, 0)  # NaN sorts last
    band = np.full((3, curves.shape[1]), np.nan)
    for seed_count in np.unique(seed_counts[seed_counts > 0]):
        points = seed_counts == seed_count
        band[:, points] = compute_interval(statistic, sorted_curves[:seed_count, points])
    return Band(*band)
