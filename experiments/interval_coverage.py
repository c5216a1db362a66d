"""Measure how often the 95% intervals contain the true value, for docs/reports.md.

Usage: python experiments/interval_coverage.py SVC_RUN_DIRECTORY

Each trial draws ensembles from a population: the standard normal distribution, or the final rewards
of the given run, with replacement. The two ensembles of a comparison have the same population, so
the fraction of trials that tell them apart is one minus the coverage.
"""

import sys

import numpy as np
from common import format_table
from scipy import stats

import hrljax
from hrljax.analysis import difference, estimate, improvement

SEED_COUNTS = (2, 4, 8, 16, 32, 128)
TRIAL_COUNT = 4000
STATISTICS = ("mean", "iqm", "median")


def format_coverage(estimates, true_value):
    _, low, high = np.transpose(estimates)
    is_covered = (low <= true_value) & (true_value <= high)
    return "none" if np.isnan(low).all() else f"{100 * is_covered.mean():.1f}"


def measure_population(name, population):
    """Return one table row per interval, with one coverage per seed count."""
    rng = np.random.default_rng(0)
    trials = [rng.choice(population, (TRIAL_COUNT, 2, count)) for count in SEED_COUNTS]
    rows = []
    for statistic in STATISTICS:
        true_value = estimate(population, statistic=statistic).value
        estimates = ([estimate(new, statistic=statistic) for new, _ in pairs] for pairs in trials)
        rows.append([name, statistic, *(format_coverage(row, true_value) for row in estimates)])
    for compare, true_value in ((difference, 0), (improvement, 0.5)):
        estimates = ([compare(*pair) for pair in pairs] for pairs in trials)
        coverages = (format_coverage(row, true_value) for row in estimates)
        rows.append([name, compare.__name__, *coverages])
    return rows


populations = {
    "normal": stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1]),
    "SVC": hrljax.load(sys.argv[1]).final_reward.values,
}
rows = [row for item in populations.items() for row in measure_population(*item)]
print(format_table(["population", "interval", *SEED_COUNTS], rows))
