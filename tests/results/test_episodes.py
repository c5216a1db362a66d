"""Episode metrics are averaged over episodes, whatever the windows are."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

from hrljax.config.run_config import RunConfig
from hrljax.envs import Outcome, Taxi
from hrljax.errors import InputError
from hrljax.learners import QLearning
from hrljax.storage import migrations
from tests.helpers import Corridor, simulate_agent
from tests.storage.fixtures import train_in_process

METRICS = ("episode_return", "episode_steps", "success")
LEARNER = QLearning(omega=10_000)


@pytest.fixture(scope="module")
def episodes():
    """The last step and the `METRICS` of each episode of a taxi, computed from its single steps."""
    outcome = simulate_agent(Taxi(), LEARNER, 30_000)[1].outcome
    end_steps = np.flatnonzero(outcome.terminated | outcome.truncated) + 1
    returns = [rewards.sum() for rewards in np.split(outcome.reward, end_steps)[:-1]]
    lengths, successes = np.diff(end_steps, prepend=0), outcome.terminated[end_steps - 1]
    return end_steps, np.stack([returns, lengths, successes])


def compute_window_means(episodes, edges):
    end_steps, metrics = episodes
    windows = [metrics[:, (a < end_steps) & (end_steps <= b)] for a, b in itertools.pairwise(edges)]
    return np.transpose([window.mean(1) if window.size else [np.nan] * 3 for window in windows])


@pytest.mark.parametrize("window", [50, 1000])
def test_metrics_by_step(episodes, window):
    curves = train_in_process(Taxi(), LEARNER, 1, 30_000, window=window).curves
    expected = compute_window_means(episodes, range(0, 30_001, window))
    assert np.isnan(expected).any() == (window == 50) and 0 < np.nanmean(expected[2]) < 1
    np.testing.assert_allclose([curves[name][0] for name in METRICS], expected)
    final_metrics = [curves[f"final_{name}"] for name in METRICS]
    np.testing.assert_allclose(final_metrics, compute_window_means(episodes, [24_000, 30_000]))


def test_metrics_by_episode(episodes):
    run, (end_steps, metrics) = train_in_process(Taxi(), LEARNER, 1, 30_000), episodes
    assert run.curves.attrs["has_goal"]
    individual = run.by_episode(range(201))
    np.testing.assert_allclose([individual[name][0] for name in METRICS], metrics[:, :200])
    np.testing.assert_array_equal(individual["step"][0], end_steps[:200])
    binned = run.by_episode([50, 210, 220, len(end_steps) + 1])["episode_steps"][0]
    np.testing.assert_allclose(
        binned, [metrics[1, 50:210].mean(), metrics[1, 210:220].mean(), np.nan]
    )
    np.testing.assert_array_equal(run.by_episode()["step"][0], end_steps[9::10])
    with pytest.raises(InputError, match="no edge at episode 205: use 200 or 210"):
        run.by_episode([0, 205])


def test_requested_edges_are_exact_in_an_extended_run(tmp_path):
    class LongerAfterMove(Corridor):
        """Episodes 1 to 2,345 take one step, and later ones take three."""

        def reset(self, key):
            return jnp.int32(0), jnp.zeros(1, jnp.int32)

        def restart(self, state, key):
            return state, jnp.zeros(1, jnp.int32)

        def step(self, state, action, draw):
            has_ended = (state < 2345) | ((state - 2345) % 3 == 2)
            return state + 1, Outcome(jnp.zeros(1, jnp.int32), 0.1, terminated=has_ended)

    edges = np.array([0, 2345, 2347, 3000])
    for steps in (2000, 5000):
        run = train_in_process(
            LongerAfterMove(), QLearning(), 1, steps, episode_edges=edges, out=tmp_path
        )
    binned = run.by_episode(edges).sel(seed=0)
    assert binned["episode_steps"].values.tolist() == [1, 3, 3]
    np.testing.assert_allclose(binned["episode_return"], [0.1, 0.3, 0.3], rtol=3e-7)


def test_episode_can_span_windows_in_training_and_evaluation():
    env = Corridor(length=2500, truncates=True)
    options = {"evaluate_every": 10_000, "evaluate_steps": 6000}
    curves = train_in_process(env, QLearning(), 1, 10_000, **options).curves
    assert curves["episode_steps"][0].fillna(0).values.tolist() == [0, 0, 2500, 0, 2500] * 2
    for prefix in ("final", "greedy"):
        assert [curves[f"{prefix}_{name}"].item() for name in METRICS] == [1, 2500, 0]


def test_stuck_episode_counts_as_a_failure():
    class TerminatesTwice(Corridor):
        def reset(self, key):
            return jnp.int32(0), jnp.zeros(1, jnp.int32)

        def draw(self, key, steps):
            return jnp.arange(steps)

        def step(self, state, action, draw):
            return state, Outcome(state[None], -1.0, terminated=(draw == 9) | (draw == 19))

    options = {"evaluate_every": 10, "evaluate_steps": 900}
    curves = train_in_process(TerminatesTwice(), QLearning(), 1, 10, **options).curves
    actual = [curves[f"greedy_{name}"].item() for name in METRICS]
    assert actual == [-300, 300, pytest.approx(2 / 3)]

    # The final period, steps 4,000 to 5,000, has two episodes and 980 steps of a third.
    run = train_in_process(TerminatesTwice(), QLearning(), 1, 5000, **options)
    expected = [-1980 / 3, 1980 / 3, 2 / 3]
    np.testing.assert_allclose([run.curves[f"final_{name}"].item() for name in METRICS], expected)
    final_names = [f"final_{name}" for name in METRICS]
    saved = run.curves.assign(
        {
            name: ("seed", [value])
            for name, value in zip(final_names, (-500.0, 500.0, 1.0), strict=True)
        }
    )
    upgraded = migrations.upgrade_curves(saved, RunConfig.from_dict(run.config), 2)
    np.testing.assert_allclose([upgraded[name].item() for name in final_names], expected)
