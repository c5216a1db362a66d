import numpy as np
import pytest

import hrljax
from hrljax import FolderError, InputError
from hrljax.analysis import report
from hrljax.engine.origin import read_inherited_config
from hrljax.envs import Survival
from hrljax.learners import Flat, QLearning
from tests.storage.fixtures import (
    spy_on_trained_steps,
    train_config_file,
    train_flat,
    train_in_process,
)

POINTS = [{"alpha": 0.1}, {"learner": QLearning(), "gamma": 0.5}, {}]


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("points")
    train_flat(directory, sweep=POINTS)
    return hrljax.load(directory)


def test_each_listed_point_equals_its_own_run(saved_run):
    expected = train_flat(sweep={"alpha": [0.1, 0.2]}).curves["reward"]
    np.testing.assert_array_equal(saved_run.curves["reward"].sel(point=[0, 2]), expected)
    agent = saved_run.creature(1, {"learner": "q-learning"})
    assert agent.learner == QLearning(gamma=0.5) and agent.cell == 1
    frame = saved_run.to_dataframe("seed").query("seed == 0")
    assert frame["learner"].tolist() == ["flat", "q-learning", "flat"]
    np.testing.assert_array_equal(frame["alpha"], [0.1, np.nan, np.nan])


def test_report_ranks_every_listed_point(saved_run):
    runs = report(saved_run, search=False).runs
    assert runs["learner"].tolist() == ["flat", "q-learning", "flat"]
    assert runs["rank"].tolist() == runs["mean"].rank(ascending=False).tolist()
    np.testing.assert_allclose(runs["mean"], saved_run.final_reward.mean("seed"))


def test_saved_sweep_resumes_only_with_the_same_points(saved_run, monkeypatch):
    trained_steps = spy_on_trained_steps(monkeypatch)
    resumed = train_config_file(saved_run.folder / "config.toml", out=saved_run.folder)
    assert resumed.curves.identical(saved_run.curves) and not any(trained_steps)
    with pytest.raises(FolderError, match=r"point\.0.*alpha is 0.1 in run.json, but 0.2 was"):
        train_flat(saved_run.folder, sweep=[{"alpha": 0.2}, *POINTS[1:]])


def test_start_from_inherits_the_learner_of_its_sweep_point(saved_run):
    config = read_inherited_config(saved_run.folder / "tables/cell1-seed0-step5000.npz", {})
    assert (config["learner"], config["set"]["gamma"]) == ("q-learning", 0.5)


def test_episodic_and_continuing_environments_cannot_share_a_run():
    with pytest.raises(InputError, match="both episodic and continuing"):
        train_in_process(Survival(), Flat(), sweep={"env": ["survival", "taxi"]})
