"""`init`, `step`, `unroll`, `tables` and `policy`."""

import jax
import numpy as np
import pytest

import hrljax
from hrljax import InputError
from hrljax.envs import Survival, Taxi
from hrljax.learners import Flat, QLearning
from tests.helpers import Corridor, Noisy, unroll_from_seed

ENV = Survival()


@pytest.fixture(scope="module")
def initial_state():
    return hrljax.init(ENV, Flat(), 0)


def test_decay_that_exceeds_trace_slots_is_rejected_or_returns_nan(initial_state):
    with pytest.raises(InputError, match="more than the state's 128 trace slots"):
        hrljax.unroll(ENV, Flat(gamma=0.99, lambda_=1.0), initial_state, 1000)
    unroll = jax.jit(lambda learner: hrljax.unroll(ENV, learner, initial_state, 1000)[1])
    learners = Flat.unify_shapes([Flat(gamma=0.99, lambda_=0.9), Flat(gamma=0.99, lambda_=1.0)])
    for learner, has_enough_slots in zip(learners, [True, False], strict=True):
        assert np.isfinite(unroll(learner)["reward"]).all() == has_enough_slots


def test_partial_window_is_a_point_and_divergence_is_nan():
    env = Corridor(length=4)
    unroll = jax.jit(lambda alpha: unroll_from_seed(env, QLearning(alpha=alpha), 0, 10)[1])
    np.testing.assert_allclose(unroll(0.1)["reward"], [2 / 10])
    np.testing.assert_array_equal(unroll(np.nan)["reward"], [np.nan])


def test_policy_is_greedy_in_q():
    learner = QLearning(omega=2000)
    state = jax.jit(unroll_from_seed)(Taxi(), learner, 5)[0]
    q, actions = hrljax.tables(learner, state)["q"], jax.jit(hrljax.policy)(learner, state)
    q, actions = jax.device_get((q, actions))
    assert actions.shape == (5, 5, 5, 4) and len(np.unique(q)) > 100
    np.testing.assert_array_equal(np.take_along_axis(q, actions[..., None], -1)[..., 0], q.max(-1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda state: hrljax.init(Flat(), ENV, 0), "an environment and then a learner"),
        (lambda state: hrljax.init(ENV, Flat(), -1), "seed should be greater"),
        (lambda state: hrljax.init(ENV, Flat(), jax.random.key(0)), "seed should be"),
        (lambda state: hrljax.step(Noisy(), Flat(), state), "differ in actions"),
        (lambda state: hrljax.step(ENV, Flat(), state.mind), "should come from hrljax.init"),
        (
            lambda state: hrljax.step(ENV, Flat(), state.replace(block=np.zeros(8))),
            r"unbatched, but has batch shape \(8,\)",
        ),
        (lambda state: jax.jit(hrljax.unroll)(ENV, Flat(), state, 10), "make it static"),
        (lambda state: hrljax.unroll(ENV, Flat(), state, 10, record="level"), "mean 'levels'"),
        (lambda state: hrljax.policy(Flat(), state, [0]), r"shape \[..., 7\], not \(1,\)"),
        (lambda state: hrljax.policy(Flat(), state, [6] + [0] * 6), "x should be .* 0 to 5, not 6"),
        (lambda state: hrljax.policy(Flat(), state, [0.5] * 7), "an integer from 0 to 5, not 0.5"),
        (lambda state: jax.jit(hrljax.policy)(Flat(), state, np.ones(7)), "should be integers"),
        (lambda state: hrljax.tables(state, Flat()), "should come from hrljax.init"),
        (lambda state: hrljax.step(ENV, Flat(), state.replace(action=9)), "from 0 to 4, not 9"),
        (lambda state: hrljax.step(ENV, Flat().replace(gamma=1.5), state), "gamma should be less"),
        (lambda state: hrljax.init(ENV, Flat().replace(gamma=np.ones(3) / 2), 0), "gamma should"),
    ],
)
def test_invalid_arguments_are_rejected(initial_state, call, message):
    with pytest.raises(InputError, match=message):
        call(initial_state)
