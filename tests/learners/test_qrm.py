import numpy as np
import pytest

from hrljax import InputError
from hrljax.envs import RewardMachine, Rooms, Taxi
from hrljax.learners import QRM
from tests.helpers import simulate_agent

EDGES = [
    {"source": "a", "target": "b", "when": {"x": 0}, "reward": 0.5},
    {"source": "a", "target": "a", "when": {"x": [0, 1]}, "reward": -0.25},
    {"source": "b", "target": "end", "when": {"x": 2, "y": 0}, "reward": 1},
]


def step_machine(machine, x):
    if machine == 0:
        return (1, 0.5) if x == 0 else (0, -0.25 * (x == 1))
    return (2, 1) if x == 2 else (1, 0)


def test_environment_and_learner_match_reference():
    env = RewardMachine(Rooms(map="...G\n", time_limit=12), EDGES)
    alpha, gamma = 0.3, 0.8
    learner = QRM(alpha=alpha, gamma=gamma, epsilon=0.7)
    first_observation, moments, _, state = simulate_agent(env, learner, 300)
    outcome, q = moments.outcome, np.ones((4, 2, 4))
    for t, (x, _, machine) in enumerate([first_observation, *moments.observation[:-1]]):
        next_x, _, next_machine = outcome.observation[t]
        assert (next_machine, outcome.reward[t]) == step_machine(machine, next_x)
        assert outcome.terminated[t] == (next_machine == 2 or next_x == 3)
        targets = [
            reward + (0 if target == 2 or next_x == 3 else gamma * q[next_x, target].max())
            for target, reward in (step_machine(source, next_x) for source in (0, 1))
        ]
        q[x, :, moments.action[t]] += alpha * (targets - q[x, :, moments.action[t]])
    assert outcome.truncated.any() and set(outcome.reward) == {-0.25, 0, 0.5, 1}
    np.testing.assert_allclose(np.reshape(state.q, (4, 3, 4))[:, :2], q, atol=1e-5)


def test_rejects_environment_without_machine():
    with pytest.raises(InputError, match="variable machine of a reward machine"):
        QRM().init(Taxi().spec, None)
