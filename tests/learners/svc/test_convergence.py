"""SVC and stable SVC over millions of steps."""

import functools

import jax
import numpy as np
import pytest

import hrljax
from hrljax.envs import Survival, SysAdmin, Taxi
from hrljax.learners import SVC, Flat, StableSVC
from tests.learners.convergence import CHUNK_STEPS, train_agent

pytestmark = pytest.mark.usefixtures("optimized_compilation")

train = functools.partial(hrljax.train, devices=jax.devices()[:1])


def test_memory_reaches_best_known_reward_and_recovers_after_food_moves():
    before = train(Survival(), StableSVC(), 3, keep="all")
    after = train(Survival(food=(1, 1)), StableSVC(), 3, 400_000, start_from=before)
    assert before.final_reward.min() > 0.92 * 807.3 and not before.curves["exploring"].any()
    assert after.final_reward.min() > 0.85 * before.final_reward.max()
    assert before.creature().tables["change_detector"][0] == 0
    assert 750_000 < after.creature().tables["change_detector"][0] < 760_000


def test_solves_taxi():
    assert train(Taxi(), StableSVC(), 4).curves["final_episode_return"].min() > 7.5


def test_values_stay_bounded_under_noise():
    """The optimum is 7.66. A constant bias in δ would move every value, without limit."""
    env, learner = SysAdmin(), StableSVC()
    state, curves = train_agent(env, learner, 1_000_000)
    means = [table.mean() for name, table in hrljax.tables(learner, state).items() if "q[" in name]
    assert curves["reward"][-5:].mean() > 7 and abs(np.mean(means)) < 100


def test_beats_flat_with_one_hundredth_of_exploration_steps():
    stable = train(Survival(), StableSVC(omega=20_000), 12, 30_000).final_reward
    flat = train(Survival(), Flat(omega=2_000_000), 12).final_reward
    assert hrljax.analysis.difference(stable, flat).low > 0


def compute_final_metric(env, learner, metric, seed):
    """Train for at least the default number of steps, and return `metric` over the last chunk."""
    chunk_count = -(-learner.for_world(env.spec).default_steps() // CHUNK_STEPS)
    return train_agent(env, learner, chunk_count * CHUNK_STEPS, seed)[1][metric][-1]


def test_svc_avoids_taxi_penalties():
    """Reward per step is -3.9 for a random policy, -1 without any pickup, and 0.61 at best."""
    learner = SVC(k=3, omega=100_000)
    assert min(compute_final_metric(Taxi(), learner, "reward", seed) for seed in range(4)) > -1.05
