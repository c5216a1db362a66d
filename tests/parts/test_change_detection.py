import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrljax.parts.change_detection import ChangeDetector
from tests.reference.stable_svc import find_changes


@jax.jit
def compute_change_steps(rewards, tolerance):
    def add_reward(detector, inputs):
        detector = detector.add_reward(*inputs, tolerance)
        return detector, detector.change_step

    steps = jnp.arange(len(rewards), dtype=jnp.float32)
    return jax.lax.scan(add_reward, ChangeDetector.create(), (rewards, steps))[1]


@pytest.mark.parametrize(
    ("means", "tolerance", "expected"),
    [
        (40 * [1], 0, []),
        (20 * [1] + 20 * [2], 0, []),
        (20 * [1] + [0] + 19 * [1], 0, []),
        (5 * [1] + 35 * [0], 0, []),
        (20 * [1] + 20 * [0.7], 0.5, []),
        (20 * [1] + 20 * [0.7], 0, [43_999]),
        (12 * [1] + 14 * [0] + 14 * [-1], 0, [27_999, 55_999]),
    ],
)
def test_only_a_lasting_drop_is_a_change(means, tolerance, expected):
    rewards = np.float32(np.random.default_rng(0).normal(np.repeat(means, 2000)))
    change_steps = np.unique(compute_change_steps(rewards, np.float32(tolerance)))[1:]
    assert change_steps.tolist() == find_changes(rewards, tolerance) == expected
