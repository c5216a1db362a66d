import numpy as np
import pytest

from hrljax import analysis
from hrljax.analysis.reporting import references
from hrljax.envs import Gym, OneHot, Rooms, SysAdmin
from tests.analysis.factories import create_continuing_run, create_episodic_run
from tests.analysis.solvers.test_reference_scores import Bandit, NoisyBandit


def test_report_solves_wrapped_env_once_within_its_time_limit(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    run = create_episodic_run([40, 40], [0.3721] * 2, env=OneHot(Gym("FrozenLake-v1")))
    assert np.isnan(analysis.report(run, search=False).runs["best_known"][0])
    first_report = analysis.report(run)
    monkeypatch.delattr(references, "compute_reference_scores")
    for report in (first_report, analysis.report(run)):
        assert report.runs["best_known"][0] == pytest.approx(0.7442, abs=5e-5)
        assert "50%" in str(report) and "49.0" in str(report) and not report.notes


def test_continuing_run_is_scored_by_reward_per_step():
    # The machines never fail, and two of the three actions are reboots.
    env = SysAdmin(2, reboot_cost=0.75, stay_up=1)
    row = analysis.report(create_continuing_run([1.7, 1.8], env)).runs.iloc[0]
    columns = ["best_known", "random_score", "share_of_best", "normalised_score"]
    assert row[columns].tolist() == pytest.approx([2, 1.5, 0.875, 50])


def test_negative_optimum_has_no_fraction():
    row = analysis.report(create_episodic_run([1, 1], env=Rooms(map=".G\n"))).runs.iloc[0]
    assert np.isnan(row["share_of_best"]) and row["normalised_score"] == pytest.approx(100)


def test_user_env_is_imported_only_on_request():
    run = create_episodic_run([3, 3], [7.5, 7.5], env=Bandit())
    assert "--import-code" in analysis.report(run).notes[0] and "experiment" not in vars(run)
    assert analysis.report(run, import_code=True).runs["normalised_score"][0] == 50


def test_note_explains_why_user_env_is_not_solved():
    run = create_episodic_run([3, 3], env=NoisyBandit())
    assert "needs possible_starts()" in analysis.report(run, import_code=True).notes[0]
