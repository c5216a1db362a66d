import numpy as np
import pytest

from hrljax import InputError
from hrljax.analysis import relative_value_iteration
from hrljax.envs import SysAdmin, Taxi
from hrljax.learners import DifferentialQ
from tests.helpers import simulate_agent


def test_matches_reference_and_learns_optimal_gain_from_random_actions():
    env, alpha, eta = SysAdmin(machines=2), 0.02, 0.05
    learner = DifferentialQ(alpha=alpha, eta=eta, epsilon=1.0)
    first_observation, moments, _, state = simulate_agent(env, learner, 20_000)
    q, average_reward = np.zeros((2, 2, 3)), 0.0
    observations = list(map(tuple, [first_observation, *moments.observation]))
    for t, (action, reward) in enumerate(zip(moments.action, moments.outcome.reward, strict=True)):
        row = q[observations[t]]
        delta = reward - average_reward + q[observations[t + 1]].max() - row[action]
        row[action] += alpha * delta
        average_reward += eta * alpha * delta
    np.testing.assert_allclose(np.reshape(state.q, q.shape), q, atol=1e-3)
    assert state.average_reward == pytest.approx(average_reward, abs=1e-3)
    assert average_reward == pytest.approx(relative_value_iteration(env).start_gain, abs=0.05)
    assert moments.outcome.reward.mean() < average_reward - 0.3


def test_rejects_episodes_and_discount():
    with pytest.raises(InputError, match="needs a continuing environment"):
        DifferentialQ().init(Taxi().spec, None)
    with pytest.raises(InputError, match="gamma"):
        DifferentialQ(gamma=0.5)
