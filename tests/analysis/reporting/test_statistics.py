import numpy as np
import pytest
from scipy import stats

from hrljax import InputError
from hrljax.analysis import difference, estimate, improvement
from hrljax.analysis.reporting.bands import compute_band
from hrljax.analysis.reporting.statistics import compare_samples, compute_quantiles


@pytest.mark.parametrize("statistic", ["mean", "median", "iqm"])
def test_intervals_cover_normal_samples_at_every_seed_count(statistic):
    samples = np.random.default_rng(0).normal(size=(33, 20_000))
    for seed_count in (*range(1, 18), 33):
        _, low, high = compute_band(samples[:seed_count], statistic)
        if seed_count < (6 if statistic == "median" else 2):
            assert np.isnan([low, high]).all()
        else:
            assert 0.93 < np.mean((low <= 0) & (high >= 0)) < 0.995


@pytest.mark.parametrize(
    ("sizes", "spread", "shift"),
    [((4, 4), 1, 0), ((2, 32), 2, 0), ((8, 8), 1, 0), ((6, 32), 3, 0), ((16, 16), 30, 70)],
)
def test_comparisons_cover_normal_samples(sizes, spread, shift):
    rng = np.random.default_rng(0)
    news, olds = (rng.normal(size=(1500, size)) for size in sizes)
    pairs = list(zip(shift + spread * news, olds, strict=True))
    probability = stats.norm.cdf(shift / np.hypot(spread, 1))
    for compare, expected, min_size in ((difference, shift, 2), (improvement, probability, 6)):
        _, low, high = np.transpose([compare(*pair) for pair in pairs])
        if min(sizes) < min_size:
            assert np.isnan([low, high]).all()
        else:
            coverage = np.mean((low <= expected) & (expected <= high))
            assert 0.93 < coverage <= (0.985 if spread == 1 else 1)


@pytest.mark.parametrize("seed_count", [6, 7, 41])
def test_intervals_match_scipy(seed_count):
    values, others = np.random.default_rng(0).exponential(size=(2, seed_count))
    assert estimate(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    median = (np.median(values), *stats.quantile_test(values).confidence_interval())
    assert estimate(values, statistic=np.median) == pytest.approx(median)
    # Yuen's test against a constant sample is the one-sample test of a trimmed mean.
    uniform = np.linspace(0, 1, seed_count)
    yuen = stats.ttest_ind(uniform, 1e-9 * others, equal_var=False, trim=0.25)
    assert estimate(uniform, statistic="iqm")[1:] == pytest.approx(yuen.confidence_interval())
    assert estimate(values, statistic="iqm").value == pytest.approx(stats.trim_mean(values, 0.25))
    welch = stats.ttest_ind(values, others[:5], equal_var=False)
    assert difference(values, others[:5])[1:] == pytest.approx(welch.confidence_interval())


def test_iqm_interval_allows_for_a_trimmed_cluster_but_ignores_rare_outliers():
    assert estimate([20] * 3 + [120] * 13, statistic="iqm").low < 105
    assert estimate([-1e9] + [120] * 63, statistic="iqm") == (120, 120, 120)


def test_improvement_agrees_with_scipy_tests():
    rng, outcomes = np.random.default_rng(0), set()
    for new, old in zip(rng.normal(1, 4, (60, 40)), rng.normal(size=(60, 25)), strict=True):
        value, low, high = improvement(new, old)
        mann_whitney = stats.mannwhitneyu(new, old, use_continuity=False, method="asymptotic")
        assert value == pytest.approx(mann_whitney.statistic / 1000)
        p_value = max(mann_whitney.pvalue, stats.brunnermunzel(new, old).pvalue)
        # The score interval takes its variance at the bound, so it is slightly more cautious.
        if not 0.03 < p_value < 0.05:
            assert (not low <= 0.5 <= high) == (p_value < 0.05)
            outcomes.add(bool(p_value < 0.05))
    assert outcomes == {False, True}
    exact_interval = stats.binomtest(6, 6).proportion_ci()
    assert improvement(np.arange(6) + 9, np.arange(8)) == pytest.approx((1, *exact_interval))


def test_other_statistic_is_bootstrapped_only_with_many_seeds():
    values = np.random.default_rng(0).normal(size=100)
    assert np.isnan(estimate(values[:99], statistic=np.std).low)
    assert estimate(values, statistic=np.std)[1:] == pytest.approx((0.85, 1.1), abs=0.03)
    with pytest.raises(InputError, match="the mean takes one sample, not 2"):
        estimate(values, values)


def test_non_finite_values_are_never_dropped():
    assert improvement([-5, np.nan], [-900, np.nan]).value == (1 + 1 + 0 + 0.5) / 4
    assert np.isnan(difference([9, np.nan], [1, 2])).all()
    assert np.isnan(estimate([1, 2, np.nan], statistic="median")).all()
    assert estimate([1, 2, 3, 4, 5, np.inf], statistic="median") == (3.5, 1, np.inf)
    assert compute_quantiles(np.array([-np.inf, 1, 3]), [0.25, 0.5, 0.75]) == [-np.inf, 1, 2]


def test_samples_without_means_are_compared_by_rank():
    diverged, stable = np.array([99] + [np.nan] * 15), np.arange(16.0)
    assert (compare_samples(diverged, stable), compare_samples(stable + 9, stable)) == (-1, 1)
    assert compare_samples(stable, stable) == 0
    assert compare_samples(diverged[:4], stable) is None


def test_single_seed_has_no_interval():
    assert np.isnan(difference([1], [1, 2]).low)
