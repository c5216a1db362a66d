"""Reports compare what each run's environment computed, and not only its config."""

import numpy as np
import pytest

from hrljax import analysis
from hrljax.envs import Office, Survival
from hrljax.identity.record import GroupIdentity, RunIdentity, SpecNames
from hrljax.identity.transitions import create_env_computation
from tests.analysis.factories import create_continuing_run, create_episodic_run
from tests.analysis.solvers.test_reference_scores import Bandit


def add_identity(run, env):
    transition, settings = create_env_computation(env, "task")
    settings = [values[None] for values in settings]
    names = SpecNames.from_spec(env.spec)
    group = GroupIdentity({"task": transition}, np.array([0]), settings, names)
    run.table_store.save_identity(RunIdentity([group]))
    return run


def test_observation_noise_is_not_an_edit_although_it_changes_the_draws():
    envs = Office(map="..G\n"), Office(map="..G\n", observation_noise=0.1)
    runs = [add_identity(create_episodic_run([3, 4], env=env), env) for env in envs]
    assert analysis.report(*runs, search=False).comparisons["not_compared"].tolist() == [""]


def test_best_known_reward_requires_that_the_run_pays_it(monkeypatch):
    original = add_identity(create_continuing_run([1, 2]), Survival())
    with monkeypatch.context() as patch:
        patch.setattr(Survival, "payment", lambda self, state: 1.0)
        edited = add_identity(create_continuing_run([1, 2]), Survival())
    assert analysis.report(original).runs["best_known"][0] == pytest.approx(807.338)
    report = analysis.report(edited)
    assert np.isnan(report.runs["best_known"][0]) and "rules were edited" in report.notes[0]


def test_optimum_of_an_edited_env_is_not_applied_to_an_earlier_run(monkeypatch):
    run = add_identity(create_episodic_run([3, 3], [7.5, 7.5], env=Bandit()), Bandit())
    assert analysis.report(run, import_code=True).runs["normalised_score"][0] == 50
    step = Bandit.step

    def step_with_bonus(*arguments):
        state, outcome = step(*arguments)
        return state, outcome._replace(reward=outcome.reward + 7)

    monkeypatch.setattr(Bandit, "step", step_with_bonus)
    report = analysis.report(run, import_code=True)
    assert np.isnan(report.runs["best_known"][0]) and "has changed" in report.notes[0]
