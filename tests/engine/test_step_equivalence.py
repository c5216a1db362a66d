"""`step`, `unroll` and `train` compute the same agent at any length, and under `vmap`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrljax
from hrljax.envs import Survival
from hrljax.learners import Flat
from hrljax.storage.timeline import Timeline
from tests.helpers import unroll_from_seed

ENV = Survival()
SCHEDULED_LEARNER = Flat(omega=2000, alpha=hrljax.Linear(0.5, 0.1, 3000))
train = functools.partial(hrljax.train, device=jax.default_backend(), workers=1)


@pytest.fixture(scope="module")
def stepped_result():
    """Return the rewards and the final Q of 3,604 calls of `hrljax.step`."""

    def take_step(state, _):
        state, moment = hrljax.step(ENV, SCHEDULED_LEARNER, state)
        return state, moment.outcome.reward

    state, rewards = jax.lax.scan(take_step, hrljax.init(ENV, SCHEDULED_LEARNER, 0), length=3604)
    return np.asarray(rewards), hrljax.tables(SCHEDULED_LEARNER, state)["q"]


@pytest.mark.parametrize("window", [7, 1500])
def test_step_and_unroll_compose_at_any_length(stepped_result, window):
    """The remainder is a point of its own with the first window, and not with the second."""
    learner, (rewards, expected_q) = SCHEDULED_LEARNER, stepped_result
    state = hrljax.step(ENV, learner, hrljax.init(ENV, learner, 0))[0]
    state, curves = hrljax.unroll(ENV, learner, state, 3603, window, record="levels")
    edges = Timeline(1, 3604, window).compute_window_edges()
    expected_curve = np.add.reduceat(rewards, edges[:-1]) / np.diff(edges)
    window_count = {7: 515, 1500: 2}[window]
    np.testing.assert_allclose(curves["reward"], expected_curve, rtol=1e-5)
    assert curves["reward"].dtype == jnp.float32 and curves["levels"].shape == (window_count, 4)
    assert (state.block, state.offset) == (3, 604)
    np.testing.assert_array_equal(hrljax.tables(learner, state)["q"], expected_q)


def test_training_matches_step_within_partial_block(stepped_result):
    run = train(ENV, SCHEDULED_LEARNER, 1, 3604)
    np.testing.assert_array_equal(run.creature().table(), stepped_result[1])


def test_vmap_over_seeds_and_numeric_settings_matches_training():
    def create_case(alpha, gamma, lambda_, food):
        return Survival(food=food), Flat(omega=2000, alpha=alpha, gamma=gamma, lambda_=lambda_)

    def compute_curve(seed, *settings):
        return unroll_from_seed(*create_case(*settings), seed, 3000)[1]["reward"]

    cases = [(1, 0.1, 0.9, 0.0, (0, 1)), (2, 0.4, 0.99, 0.95, (1, 1))]
    curves = jax.vmap(compute_curve)(*map(jnp.array, zip(*cases, strict=True)))
    for curve, (seed, *settings) in zip(curves, cases, strict=True):
        expected = train(*create_case(*settings), [seed], 3000).curves["reward"][0]
        np.testing.assert_allclose(curve, expected, rtol=1e-6)


def test_result_is_independent_of_prng_configuration():
    with jax.threefry_partitionable(False):
        assert train(ENV, Flat(), 1, 5000).final_reward.item() == pytest.approx(-23.795)
