"""The scoring of the benchmark suite in experiments/, without training."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.factories import create_episodic_run


@pytest.fixture
def suite(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "experiments")
    return importlib.import_module("suite")


def test_stored_references_are_complete_and_current(suite):
    tasks = importlib.import_module("suite_tasks")
    assert json.loads(tasks.REFERENCES_PATH.read_bytes()).keys() == tasks.TASKS.keys()
    expected = tasks.compute_references(tasks.TASKS["deep-sea-treasure"])
    assert tasks.load_references("deep-sea-treasure") == pytest.approx(expected)


def test_fruit_is_scored_by_episode_length_and_no_episode_scores_0(suite):
    run = create_episodic_run([25.272, 292.44, np.nan], returns=[5, 5, np.nan])
    assert suite.score_run("fruit", run).values == pytest.approx([100, 0, 0], abs=0.01)


def test_aggregate_omits_tasks_to_which_learner_does_not_apply(suite):
    scores = {"all": {"taxi": [90, 100], "catch": [50, 40]}, "some": {"taxi": [80, 80]}, "none": {}}
    _, catch, mean, minimum, count = suite.create_rows(["taxi", "catch"], scores)
    assert catch["some"] == "n/a" and count["some"] == "1 of 2" and minimum["all"] == "45.0"
    assert [mean[name].split()[0] for name in scores] == ["70.0", "80.0", "n/a"]
