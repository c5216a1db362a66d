"""Estimates over seeds, with 95% confidence intervals."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hrljax.analysis.reporting import intervals
from hrljax.errors import InputError, create_unknown_name_error

STATISTIC_LABELS = {"mean": "mean", "median": "median", "iqm": "interquartile mean"}
MIN_BOOTSTRAP_SEEDS = 100  # with fewer, a bootstrap interval is too narrow
ESTIMATE_SUFFIXES = ("", "_low", "_high")  # of the three columns that hold an `Estimate`


class Estimate(NamedTuple):
    """A value and its 95% interval. `f"{estimate:.1f}"` is `3.2 [2.9, 3.6]`.

    Attributes:
        value: the statistic of the original samples.
        low: the interval's lower bound; NaN with too few seeds.
        high: the interval's upper bound; NaN with too few seeds.
    """

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        spec = spec or ".4g"
        interval = "" if np.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{interval}"


def estimate(*samples: ArrayLike, statistic: str | Callable[..., np.ndarray] = np.mean) -> Estimate:
    """Compute a statistic of independent samples, with a 95% confidence interval.

    Args:
        *samples: one or more sequences with one value per seed. NaN is never dropped, so the
            mean of a sample that contains NaN is NaN.
        statistic: for one sample, `"mean"`, `"median"` or `"iqm"`, the mean of the middle half.
            It may also be a function of one array per sample and `axis`, like NumPy's reductions.

    Returns:
        The statistic and its interval. The mean and the IQM have t intervals from 2 seeds, and the
            median has an exact one from 6. Another function has SciPy's BCa bootstrap interval,
            which is approximate, from 100 seeds.
    """
    arrays = [np.asarray(sample, float) for sample in samples]
    if isinstance(statistic, str):
        validate_statistic(statistic)
    elif statistic is np.mean or statistic is np.median:
        statistic = statistic.__name__
    if isinstance(statistic, str) and len(arrays) != 1:
        raise InputError(f"the {statistic} takes one sample, not {len(arrays)}")
    min_count = min(map(len, arrays))
    if not min_count:
        return Estimate(np.nan, np.nan, np.nan)
    if isinstance(statistic, str):
        return Estimate(*intervals.compute_interval(statistic, arrays[0]).tolist())
    value = float(statistic(*arrays, axis=-1))
    if min_count < MIN_BOOTSTRAP_SEEDS or not np.isfinite(value):
        return Estimate(value, np.nan, np.nan)

    from scipy import stats

    result = stats.bootstrap(arrays, statistic, vectorized=True, batch=200, rng=0)
    return Estimate(value, *map(float, result.confidence_interval))


def difference(new: ArrayLike, old: ArrayLike) -> Estimate:
    """Estimate the difference between the means of two ensembles.

    Args:
        new: one value per seed of the first ensemble.
        old: one value per seed of the second, whose seed count may differ.

    Returns:
        The mean of `new` minus the mean of `old`, which is NaN if any value is. It has
            Welch's interval if both have at least 2 seeds.
    """
    new, old = np.asarray(new, float), np.asarray(old, float)
    value, half_width = compute_mean(new) - compute_mean(old), np.nan
    if min(len(new), len(old)) > 1 and np.isfinite(value):
        half_width = intervals.compute_difference_half_width(new, old)
    return Estimate(value, value - half_width, value + half_width)


def improvement(new: ArrayLike, old: ArrayLike) -> Estimate:
    """Estimate the probability of improvement: that a seed of `new` exceeds a seed of `old`.

    Args:
        new: one value per seed of the first ensemble. NaN, for a seed that has no value, ranks
            below every number.
        old: one value per seed of the second ensemble.

    Returns:
        The fraction of all pairs of seeds in which `new` is greater, with ties as one half. It
            has an interval if both have at least 6 seeds.
    """
    new_values, old_values = np.asarray(new, float), np.asarray(old, float)
    new, old = np.fmax(new_values, -np.inf), np.fmax(old_values, -np.inf)
    if not (len(new) and len(old)):
        return Estimate(np.nan, np.nan, np.nan)
    return Estimate(*intervals.compute_improvement_interval(new, old))


def compare_samples(new: np.ndarray, old: np.ndarray) -> int | None:
    """Return 1 if `new` is greater at the 5% level, -1 if it is less, and otherwise 0.

    Means are compared or, if a value is not finite, ranks. The result is None with too few seeds.
    """
    has_means = np.isfinite(new).all() and np.isfinite(old).all()
    (_, low, high), null = (difference(new, old), 0) if has_means else (improvement(new, old), 0.5)
    return None if np.isnan(low) else int(low > null) - int(high < null)


def compute_rank_key(scores: np.ndarray) -> tuple[float, float]:
    """Compute the key that ranks ensembles: the fraction of finite scores, then their mean."""
    finite = scores[np.isfinite(scores)]
    return (len(finite) / len(scores), float(finite.mean())) if len(finite) else (0, -np.inf)


def compute_mean(values: np.ndarray) -> float:
    """Compute the mean, which is NaN, without a warning, for an empty array."""
    return float(values.mean()) if len(values) else np.nan


def compute_quantiles(values: np.ndarray, probabilities: Iterable[float]) -> list[float]:
    """Compute `numpy.quantile`, except that a quantile next to an infinite value is that value."""
    sorted_values = np.sort(values)
    if not len(sorted_values) or np.isnan(sorted_values[-1]):
        return [np.nan for _ in probabilities]

    def interpolate_quantile(probability: float) -> float:
        index, fraction = divmod(probability * (len(sorted_values) - 1), 1)
        lower = float(sorted_values[int(index)])
        upper = float(sorted_values[int(index) + (fraction > 0)])
        return lower if lower == upper else (1 - fraction) * lower + fraction * upper

    return list(map(interpolate_quantile, probabilities))


def create_estimate_columns(name: str, value: Estimate) -> dict[str, float]:
    """Create the columns `NAME`, `NAME_low` and `NAME_high` of a report row."""
    return {name + suffix: field for suffix, field in zip(ESTIMATE_SUFFIXES, value, strict=True)}


def validate_statistic(statistic: str) -> str:
    """Return `statistic`, or raise `InputError` if it is not in `STATISTIC_LABELS`."""
    if statistic not in STATISTIC_LABELS:
        raise create_unknown_name_error("statistic", statistic, STATISTIC_LABELS)
    return statistic
