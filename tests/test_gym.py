import pickle

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils import env_checker

import hrljax.gym  # noqa: F401  # registers the environments
from hrljax import InputError


@pytest.mark.parametrize(
    "env_id", [env_id for env_id in gymnasium.registry if env_id.startswith("hrljax/")]
)
def test_registered_env_passes_gymnasium_checks_and_renders(env_id):
    env = gymnasium.make(env_id, render_mode="rgb_array").unwrapped
    env_checker.check_env(env)
    env.reset(seed=0)
    frames = set()
    for action in [0, 1, 2, 1, 2]:
        env.step(np.float32([1, action / 2]) if env.jax_env.spec.continuous else action)
        frames.add(env.render().tobytes())
    assert len(frames) > 1


def test_adapter_accepts_jax_integers_and_survives_pickling():
    env = gymnasium.make("hrljax/Taxi-v0")
    env.reset(seed=0)
    env.step(jnp.int32(1))
    copy = pickle.loads(pickle.dumps(env))
    for action in (0, 2, 3):
        np.testing.assert_equal(copy.step(action), env.step(action))
    with pytest.raises(InputError, match="from 0 to 5"):
        env.step(jnp.float32(1))


def test_adapter_follows_moving_goal_until_it_is_seeded():
    settings = {"map": "G..\n", "start": (1, 0), "next_goals": [(2, 0)], "move_after": 1}
    env, east, west = gymnasium.make("hrljax/Rooms-v0", **settings), 1, 3
    for seed, action in ((0, west), (None, east), (None, east), (0, west)):
        env.reset(seed=seed)
        assert env.step(action)[2]
