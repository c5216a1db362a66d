"""`hrljax.tune` on synthetic rewards. tests/cli/test_tune.py covers a real tuning."""

import itertools
import json

import numpy as np
import pytest

import hrljax
from hrljax.config.expansion import expand_sweep
from hrljax.config.sweep import parse_sweep
from hrljax.envs import Survival
from hrljax.learners import Flat
from hrljax.tuning import successive_halving
from tests.analysis.factories import create_continuing_run

SWEEP = {"alpha": [0.1, 0.3, 0.5, 0.7], "gamma": [0.5, 0.8]}


@pytest.fixture
def mock_train(monkeypatch):
    """Replace `train` by a mock whose rewards are `compute_reward(learner, seed)`.

    Installing it returns a list that collects `(learner, seed, steps)` for every trained agent.
    """

    def install_mock(compute_reward):
        agents = []

        def train(env, learner, seeds, steps, sweep=None, **options):
            points, sweep = expand_sweep(env, learner, parse_sweep(sweep))
            learners = [point.learner for point in points]
            agents.extend(itertools.product(learners, seeds, [steps]))
            rewards = [compute_reward(point, seed) for seed in seeds for point in learners]
            shape = len(seeds), *map(len, sweep.values())
            run = create_continuing_run(np.array(rewards, float).reshape(shape), sweep=sweep)
            run.curves = run.curves.assign_coords(seed=seeds)
            run.curves["diverged"] = run.curves["final_reward"].isnull()
            run.config["seeds"] = seeds
            return run

        monkeypatch.setattr(successive_halving, "train", train)
        for name in ("validate_run", "validate_test_runs", "validate_measure"):
            monkeypatch.setattr(successive_halving, name, lambda *args: None)
        return agents

    return install_mock


def test_each_round_halves_points_and_doubles_seeds(mock_train):
    agents = mock_train(lambda learner, seed: learner.gamma / 100 - abs(learner.alpha - 0.45))
    tuning = hrljax.tune(Survival(), Flat(), sweep=SWEEP, fresh_seeds=3)
    assert tuning.best == {"alpha": 0.5, "gamma": 0.8} and tuning.learner.alpha == 0.5
    assert tuning.cells["seeds_raced"].tolist() == [8, 8, 4, 4, 2, 2, 2, 2]
    assert tuning.cells["alpha"].tolist() == [0.5, 0.5, 0.3, 0.3, 0.7, 0.7, 0.1, 0.1]
    assert tuning.curves["seed"].values.tolist() == list(range(8))
    distinct_agents = {(learner.alpha, learner.gamma, seed) for learner, seed, _ in agents}
    assert len(agents) == len(distinct_agents) == 32 + 2 * 3
    assert tuning.difference.value == pytest.approx((0.008 - 0.05) - (0.009 - 0.25))
    assert "better than the defaults" in str(tuning)


def test_fresh_seeds_remove_selection_bias(mock_train):
    rng = np.random.default_rng(0)
    mock_train(lambda learner, seed: rng.normal())
    sweep = {"alpha": np.linspace(0.3, 1, 40)}
    tuning = hrljax.tune(Survival(), Flat(), 2, sweep=sweep, fresh_seeds=400)
    assert tuning.cells["mean_figure"][0] > 1 and abs(tuning.tuned.value) < 0.15
    assert min(tuning.winner.config["seeds"]) > 1


def test_default_step_count_follows_longest_schedule(mock_train):
    agents = mock_train(lambda learner, seed: learner.omega)
    hrljax.tune(Survival(), Flat(omega=9e5), sweep={"omega": [1e3, 1e4, 1e5]})
    assert {steps for *_, steps in agents} == {1_150_000}


def test_custom_measure_never_favours_diverged_seed(mock_train):
    agents = mock_train(
        lambda learner, seed: np.nan if (learner.alpha, seed) == (0.1, 1) else learner.alpha
    )
    tuning = hrljax.tune(
        Survival(),
        Flat(),
        sweep={"alpha": SWEEP["alpha"]},
        measure=lambda curves: curves["reward"].fillna(0).sum("step"),
        minimise=True,
        fresh_seeds=0,
    )
    assert tuning.best == {"alpha": 0.3} and tuning.cells["no_figure"].tolist() == [0, 0, 0, 1]
    assert max(seed for _, seed, _ in agents) == 3
    assert json.loads(tuning.to_json())["tuned"] is None


def test_tune_rejects_measure_with_wrong_shape(mock_train):
    mock_train(lambda learner, seed: 0)
    with pytest.raises(hrljax.InputError, match="one number for each"):
        hrljax.tune(Survival(), Flat(), sweep=SWEEP, measure=lambda curves: curves["reward"])


def test_tied_points_are_not_eliminated(mock_train):
    mock_train(lambda learner, seed: seed > 1 and learner.alpha == 0.7)
    assert hrljax.tune(Survival(), Flat(), sweep=SWEEP, fresh_seeds=0).best["alpha"] == 0.7
