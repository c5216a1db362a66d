"""Environments with MO-Gymnasium's interface, in both directions."""

import gymnasium
import jax
import numpy as np
import pytest

from hrljax import InputError
from hrljax.envs import Gym
from hrljax.gym import GymnasiumAdapter


class VectorCorridor(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)
    reward_space = gymnasium.spaces.Box(-1, 9, (2,))

    def __init__(self, defect=None):
        self.defect = defect

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.step_count = 0
        return 0, {}

    def step(self, action):
        self.position, self.step_count = self.position + action, self.step_count + 1
        cost = self.np_random.random() if self.defect == "random" else 1
        cost = self.step_count if self.defect == "hidden" else cost
        return self.position, np.array([self.position**2, -cost]), self.position == 3, False, {}


gymnasium.register("VectorCorridor-v0", VectorCorridor)


def test_compiles_vector_reward():
    env = Gym("VectorCorridor-v0", weights=(0, 2))
    state, step, outcomes = env.reset(np.float32(0))[0], jax.jit(env.step), []
    for action in (1, 0, 1, 1):
        state, outcome = jax.device_get(step(state, action, 0.0))
        outcomes.append((outcome.reward, outcome.objectives["objective0"], outcome.terminated))
    assert outcomes == [(-2, 1, False), (-2, 1, False), (-2, 4, False), (-2, 9, True)]
    assert Gym("VectorCorridor-v0").spec.max_reward == 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"defect": "random"}}, "is stochastic"),
        ({"options": {"defect": "hidden"}}, "do not determine its next step"),
        ({"weights": [1]}, "vector reward: 2, not 1"),
    ],
)
def test_rejects_what_cannot_be_compiled(settings, message):
    with pytest.raises(InputError, match=message):
        Gym("VectorCorridor-v0", **settings)


@pytest.mark.parametrize(
    ("name", "settings", "actions", "expected"),
    [
        ("deep-sea-treasure", {"weights": (0, 0)}, [3], [0.7, -1]),
        ("survival", {"hazard_weight": 0}, [0, 2], [0, 0, 0, -1000]),
        ("homeostasis", {"needs": [{"name": "a", "weight": 0}], "decay_period": 1}, [4, 4], [-16]),
    ],
)
def test_exported_objective_survives_zero_weight(name, settings, actions, expected):
    env = GymnasiumAdapter(name, vector_reward=True, **settings)
    env.reset(seed=0)
    *_, reward = (env.step(action)[1] for action in actions)
    assert reward.tolist() == pytest.approx(expected) and env.reward_space.contains(reward)
