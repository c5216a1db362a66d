import jax
import jax.numpy as jnp
import numpy as np

import hrljax
from hrljax.envs import Env, Outcome, Spec
from hrljax.learners import QLearning


class Countdown(Env):
    """Episodes of 7 steps, until one that starts at step 1,680 and never ends."""

    spec = Spec(("a",), (("v", 1),), episodic=True, needs=("gain", "time"))

    def reset(self, draw):
        return jnp.int32(0), jnp.zeros(1, jnp.int32)

    def restart(self, state, draw):
        return state, jnp.zeros(1, jnp.int32)

    def step(self, state, action, draw):
        ends = (state % 7 == 6) & (state < 1680)
        parts, objectives = {"gain": 0.0, "time": -1.0}, {"gain": 5.0 * ends}
        outcome = Outcome(jnp.zeros(1, jnp.int32), -1.0, ends, parts=parts, objectives=objectives)
        return state + 1, outcome


def test_returns_are_exact_across_windows_and_count_a_stuck_episode():
    options = {"record": "objectives", "devices": jax.devices("cpu")[:1], "keep": 0}
    curves = hrljax.train(Countdown(), QLearning(), 1, 2000, **options).curves
    assert curves["need"].values.tolist() == ["gain", "time"]
    np.testing.assert_array_equal(curves["episode_objectives"][0], [[5, -7], [5, -7]])
    np.testing.assert_allclose(curves["objectives"][0, 0], [5 * 142 / 1000, -1])
    # The last 400 steps end 12 episodes, and then 320 steps do not.
    expected = np.array([12 * 5, -12 * 7 - 320]) / 13
    np.testing.assert_allclose(curves["final_episode_objectives"][0], expected)
    np.testing.assert_allclose(curves["final_episode_return"], expected[1])
