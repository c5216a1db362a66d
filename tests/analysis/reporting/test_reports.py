import json
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy import nan

import hrljax
from hrljax import analysis
from hrljax.envs import DeepSeaTreasure, Rooms, Taxi
from hrljax.learners import QLearning
from tests.analysis.factories import create_continuing_run, create_episodic_run
from tests.analysis.reporting.tables import parse_table


def test_report_matches_curves_of_trained_runs(run_directories):
    first, second = (hrljax.load(directory).curves for directory in run_directories)
    report = analysis.report(*run_directories)
    row, pair = report.runs.iloc[0], report.comparisons.iloc[0]
    finals = first["final_reward"].values
    assert (row["run"], row["seeds"], row["median"]) == ("flat", 12, np.median(finals))
    assert row["mean_low"] < row["mean"] == pytest.approx(finals.mean())
    assert row["best_known"] == pytest.approx(807.3, abs=0.05)
    assert row["failed"] == np.mean(finals < 0.05 * row["best_known"])
    assert row["window_change"] == pytest.approx(abs(np.diff(first["reward"][:, -6:])).mean())
    assert pair["difference"] == pytest.approx(second["final_reward"].mean() - finals.mean())
    at_median = analysis.report(run_directories[0], threshold=np.median(finals))
    assert at_median.runs["failed"][0] == 0.5


def test_trained_episodic_run_is_ranked_by_return():
    run = hrljax.train(
        Rooms(),
        QLearning(omega=5000),
        4,
        30_000,
        sweep={"alpha": [1e-4, 0.5]},
        devices=jax.devices()[:1],
        width=1,
    )
    lengths, pair = run.curves["final_episode_steps"], analysis.report(run).comparisons.iloc[0]
    length_difference = lengths.mean("seed").diff("alpha").item()
    assert (pair["measure"], pair["improvement"]) == ("episode_return", 1)
    assert pair["episode_steps_difference"] == pytest.approx(length_difference)
    assert -pair["difference"] == pytest.approx(length_difference)
    for alpha in (1e-4, 0.5):
        assert run.best_kept({"alpha": alpha}) == lengths.sel(alpha=alpha).idxmin("seed")


def test_runs_with_same_directory_name_are_named_by_path(run_directories, tmp_path):
    copies = [shutil.copytree(run_directories[0], tmp_path / name / "run") for name in "ab"]
    assert analysis.report(*copies).runs["run"].tolist() == ["a/run", "b/run"]
    assert analysis.report({0.1: copies[0]}).runs["run"].tolist() == ["0.1"]


def test_return_is_primary_metric_of_episodic_env():
    good = create_episodic_run([13, 13, 14], [8, 8, 7], env=Taxi())
    poor = create_episodic_run([100, 200], [-90, -200], [0.5, 0], Taxi())
    report = analysis.report({"poor": poor, "good": good})
    row, pair = report.runs.iloc[0], report.comparisons.iloc[0]
    assert (row["episode_return"], row["success"], row["episode_steps"]) == (-145, 0.25, 150)
    assert (row["mean"], row["episode_return_low"]) == pytest.approx((-0.95, -843.8), rel=1e-4)
    assert (pair["measure"], pair["improvement"]) == ("episode_return", 1)
    assert pair["difference"] == pytest.approx(23 / 3 + 145)
    assert pair["episode_steps_difference"] == pytest.approx(40 / 3 - 150)
    headings, cells, *_ = parse_table(report)
    assert headings[:5] == ["run", "environment", "steps", "seeds", "return [95% CI]"]
    assert cells[:5] == ["poor", "taxi", "10,000", "2", "-145 [-844, 554]"] and "25.0%" in cells


def test_episode_columns_have_stable_order():
    columns = analysis.report(create_episodic_run([5, 6])).runs.columns
    medians = [column for column in columns if column.endswith("_median")]
    assert medians == ["episode_steps_median", "success_median", "episode_return_median"]


def test_seed_without_episode_ranks_worst():
    runs = {
        "trained": create_episodic_run([442, 442]),
        "sparse": create_episodic_run([30, nan, nan, nan]),
    }
    report = analysis.report(runs, threshold=-2)
    row, pair = report.runs.iloc[1], report.comparisons.iloc[0]
    assert (row["no_episode"], row["failed"], pair["improvement"]) == (3, 0.75, 0.25)
    columns = ["episode_return", "episode_return_median", "episode_steps_median", "success"]
    assert row[columns].isna().all() and np.isnan(pair["difference"])
    assert pair["note"] == "seeds with no episode (run)" and "no episode" in str(report)
    assert json.loads(report.to_json())["runs"][1]["episode_steps"] is None


def test_median_is_defined_if_majority_of_seeds_ended_an_episode():
    row = analysis.report(create_episodic_run([30, 40, nan])).runs.iloc[0]
    assert (row["episode_steps_median"], row["episode_return_median"]) == (40, -40)


def test_runs_without_any_episode_are_not_compared():
    report = analysis.report(create_episodic_run([nan]), create_episodic_run([nan]))
    assert "no seed of either" in report.comparisons["not_compared"][0]


def test_reward_above_best_known_is_noted():
    report = analysis.report(create_continuing_run([800, 830, 900]))
    assert report.runs["above_best"][0] == 2 and "2 seeds above the best known" in str(report)
    assert "above" not in str(analysis.report(create_continuing_run([800, 807]))).lower()


def test_report_does_not_import_slow_libraries(pytestconfig):
    code = """
import sys
from hrljax.analysis import report
from tests.analysis.factories import create_continuing_run, create_episodic_run

runs = create_continuing_run([1, 2]), create_continuing_run([3, 4]), create_episodic_run([5, 6])
print(report(*runs, search=False))
assert not (imported := {"scipy.stats", "matplotlib", "PIL"} & sys.modules.keys()), imported
"""
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


def test_diverged_seeds_rank_last():
    unstable = create_continuing_run([nan] * 6 + [700, 800])
    unstable.curves["diverged"][:6] = True
    runs = {"stable": create_continuing_run(100 + np.arange(8)), "unstable": unstable}
    report = analysis.report(runs)
    row, pair = report.runs.iloc[1], report.comparisons.iloc[0]
    assert (row["seeds"], row["failed"], row["q95"]) == (8, 0.75, pytest.approx(765))
    assert row[["mean", "median"]].isna().all() and "Diverged: such a seed" in str(report)
    assert pair["improvement"] == 0.25 and np.isnan(pair["difference"])
    lines = analysis.plot_curves(unstable).axes[0].lines
    assert {line.get_linestyle() for line in lines if 750 in line.get_ydata()} == {":"}


@pytest.mark.parametrize("has_goal", [False, True])
def test_success_is_shown_only_for_an_environment_with_a_goal(has_goal):
    run = create_episodic_run([9, 9], env=Taxi() if has_goal else DeepSeaTreasure())
    report = analysis.report(run)
    assert ("success" in str(report)) == report.runs["success"].notna().item() == has_goal
    assert len(analysis.plot_curves(run).axes) == 2 + has_goal
