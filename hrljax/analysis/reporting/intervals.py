"""Two-sided 95% confidence intervals in closed form.

They use `scipy.special`, because importing `scipy.stats` takes longer than a small report. The
tests compare them with `scipy.stats`, and measure their coverage.
"""

import functools
import math

import numpy as np

UPPER_PROBABILITY = 0.975
MIN_WELCH_SEEDS = 5  # in the smaller of two unequal samples
MIN_RANK_SEEDS = 6  # fewer seeds all lie on one side of their median more than 5% of the time


def compute_interval(statistic: str, values: np.ndarray) -> np.ndarray:
    """Compute the value and the bounds, `[3, ...]`, of `statistic` over axis 0 of `values`.

    The mean has Student's t interval, the interquartile mean has Tukey and McLaughlin's, and the
    median has the exact interval between two order statistics. With too few seeds, bounds are NaN.
    """
    values, count = np.sort(values, 0), len(values)
    trim_count = {"mean": 0, "median": (count - 1) // 2, "iqm": count // 4}[statistic]
    with np.errstate(invalid="ignore"):  # a seed without a value is infinite
        value = values[trim_count : count - trim_count].mean(0)
        low = high = np.full_like(value, np.nan)
        if statistic == "median":
            if rank := _compute_lower_rank(count, 0.5):
                low, high = values[rank - 1], values[-rank]
        elif count > 1:
            half_width = _compute_trimmed_half_width(values, trim_count)
            if trim_count:
                # A cluster of seeds can be trimmed from the sample but not from the population, so
                # also trim only the seeds that are confidently outside the quartiles.
                outlier_count = _compute_lower_rank(count, 0.25)
                half_width = np.maximum(
                    half_width, _compute_trimmed_half_width(values, outlier_count)
                )
            low, high = value - half_width, value + half_width
    has_nan = np.isnan(values[-1])
    return np.where(has_nan, np.nan, [value, low, high])


def compute_difference_half_width(new: np.ndarray, old: np.ndarray) -> float:
    """Compute half the width of Welch's interval for two samples of two or more finite values.

    Welch's degrees of freedom are too high for a few seeds against many, so Hsu's replace them.
    """
    min_count = min(len(new), len(old))
    if len(new) != len(old) and min_count < MIN_WELCH_SEEDS:
        variance = new.var(ddof=1) / len(new) + old.var(ddof=1) / len(old)
        return _compute_t_quantile(min_count - 1) * math.sqrt(variance)
    return _compute_welch_half_width(new, old)


def compute_improvement_interval(new: np.ndarray, old: np.ndarray) -> tuple[float, float, float]:
    """Compute P(new > old), with ties as one half, and the bounds of a Wilson score interval.

    Its width is that of the more cautious of two tests: Brunner and Munzel's, which allows for
    unequal spreads, and Mann and Whitney's, which is stable with few seeds. If the samples do not
    overlap, it is the Clopper-Pearson interval for the smaller seed count.
    """
    new_wins, old_wins = _compute_win_fractions(new, old), _compute_win_fractions(old, new)
    value, min_count = float(new_wins.mean()), min(len(new), len(old))
    if min_count < MIN_RANK_SEEDS:
        return value, np.nan, np.nan
    if value in (0, 1):
        bound = (1 - UPPER_PROBABILITY) ** (1 / min_count)
        return (value, bound, 1.0) if value else (value, 0.0, 1 - bound)
    z_squared = _compute_t_quantile(np.inf) ** 2
    scale = max(  # z² over the effective sample size
        _compute_welch_half_width(new_wins, old_wins) ** 2 / (value * (1 - value)),
        z_squared * (len(new) + len(old) + 1) / (3 * len(new) * len(old)),
    )

    def compute_low(fraction: float) -> float:
        # Wilson's interval undercovers near 0 and 1, so that side has a continuity correction.
        fraction = max(fraction - (fraction < 0.5) * scale / (2 * z_squared), 0)
        half_width = math.sqrt(scale * (fraction * (1 - fraction) + scale / 4))
        return max(fraction + scale / 2 - half_width, 0) / (1 + scale)

    return value, compute_low(value), 1 - compute_low(1 - value)


def _compute_trimmed_half_width(sorted_values: np.ndarray, trim_count: int) -> np.ndarray:
    """Compute half the width of the t interval of a mean without `trim_count` seeds at each end."""
    count, kept_count = len(sorted_values), len(sorted_values) - 2 * trim_count
    winsorized = sorted_values.clip(sorted_values[trim_count], sorted_values[-1 - trim_count])
    variance = winsorized.var(0) * count / (kept_count * (kept_count - 1))
    return _compute_t_quantile(kept_count - 1) * np.sqrt(variance)


def _compute_welch_half_width(new: np.ndarray, old: np.ndarray) -> float:
    counts = np.array([len(new), len(old)])
    variances = np.array([new.var(ddof=1), old.var(ddof=1)]) / counts
    if not (variance := variances.sum()):
        return 0.0
    degrees_of_freedom = 1 / np.sum((variances / variance) ** 2 / (counts - 1))
    return _compute_t_quantile(degrees_of_freedom) * math.sqrt(variance)


def _compute_win_fractions(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Compute the fraction of `others` below each of `values`. A tie counts as one half."""
    others = np.sort(others)
    counts = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return counts / (2 * len(others))


def _compute_t_quantile(degrees_of_freedom: float) -> float:
    from scipy import special

    return float(special.stdtrit(degrees_of_freedom, UPPER_PROBABILITY))


@functools.cache
def _compute_lower_rank(count: int, probability: float) -> int:
    """Return the rank, from 1, of the lower bound of a quantile, or 0 if `count` is too small."""
    from scipy import special

    return int(np.sum(special.bdtr(np.arange(count), count, probability) <= 1 - UPPER_PROBABILITY))
