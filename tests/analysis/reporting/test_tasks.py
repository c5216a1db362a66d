import json
import sys

import numpy as np
import pytest

from hrljax import analysis
from hrljax.envs import Binned, OneHot, SimpleSurvival, Survival
from tests.analysis.factories import create_continuing_run


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (Survival(observe="rich", coarsening=2), ""),
        (Survival(food=(0, 0)), ""),
        (Survival(food=(1, 0), decay_period=5), "differ in env.food, env.decay_period"),
        (OneHot(Binned(Survival(), bins=2)), ""),
        (OneHot(Survival(decay_period=5)), "differ in env.decay_period"),
        (SimpleSurvival(), "differ (simple-survival and survival)"),
    ],
)
def test_only_runs_of_same_task_are_compared(env, reason):
    runs = {"a": create_continuing_run([1, 2]), "b": create_continuing_run([3, 4], env)}
    report = analysis.report(runs, search=False)
    pair = json.loads(report.to_json())["comparisons"][0]
    assert (pair["difference"], pair["improvement"]) == ((None, None) if reason else (2, 1))
    footnote = f"b and a are not compared: their environments {reason}."
    assert (footnote in str(report)) == bool(reason)


def test_subclass_with_same_rules_inherits_best_known_reward():
    class SameRules(Survival):
        pass

    runs = create_continuing_run([4, 400]), create_continuing_run([4, 400], SameRules())
    report = analysis.report(*runs)
    assert report.runs["best_known"].round(1).tolist() == [807.3] * 2 and not report.notes
    assert (report.runs["failed"][1], report.comparisons["improvement"][0]) == (0.5, 0.5)


def test_subclass_with_other_rules_has_no_best_known_reward():
    class ConstantReward(Survival):
        def payment(self, state):
            return 1

    report = analysis.report(create_continuing_run([4, 400], ConstantReward()))
    assert np.isnan(report.runs["best_known"][0])
    assert "it overrides the built-in rules" in str(report)


def test_report_does_not_import_env_named_in_config():
    run = create_continuing_run([4, 400])
    run.config["env"] = "this:Environment"
    assert "imports none of your code" in str(analysis.report(run))
    assert "this" not in sys.modules


def test_unsearched_layout_is_noted():
    run = create_continuing_run([1], Survival(size=9))
    assert "no search" in str(analysis.report(run, search=False))
