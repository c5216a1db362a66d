import itertools

import numpy as np
import pytest
from scipy import sparse

from hrljax import InputError
from hrljax.analysis import Model, relative_value_iteration


def create_model(probabilities, rewards):
    """Create a model that starts in state 0, from `[states, actions, states]` probabilities."""
    state_count = len(probabilities)
    transitions = sparse.csr_array(np.reshape(probabilities, (-1, state_count)))
    observations = np.arange(state_count)[:, None]
    return Model(transitions, np.array(rewards, float), np.eye(state_count)[0], observations)


def compute_policy_gains(probabilities, rewards, policy):
    states = np.arange(len(policy))
    limit = (probabilities[states, policy] + np.eye(len(policy))) / 2
    for _ in range(20):
        limit = limit @ limit
    return limit @ rewards[states, policy]


@pytest.mark.parametrize("outcome_count", [1, 2])
def test_gains_match_exhaustive_policy_search(outcome_count):
    rng, multichain_count = np.random.default_rng(0), 0
    for _ in range(40):
        # Mostly upward transitions leave several closed classes, some of them periodic.
        offsets = rng.choice([-1, 0, 0, 0, 1, 3], (5, 2, outcome_count))
        next_states = np.clip(np.arange(5)[:, None, None] + offsets, 0, 4)
        probabilities, rewards = np.eye(5)[next_states].mean(2), rng.normal(size=(5, 2))
        policies = map(list, itertools.product(range(2), repeat=5))
        expected = np.max([compute_policy_gains(probabilities, rewards, p) for p in policies], 0)
        solution = relative_value_iteration(create_model(probabilities, rewards))
        np.testing.assert_allclose(solution.gains, expected, atol=1e-6)
        greedy_gains = compute_policy_gains(probabilities, rewards, solution.q.argmax(1))
        np.testing.assert_allclose(greedy_gains, expected, atol=1e-6)
        multichain_count += np.ptp(expected) > 0.01
    assert multichain_count >= 5


def test_periodic_model_converges():
    ring = np.roll(np.eye(20), 1, axis=1)[:, None]
    model = create_model(ring, np.eye(20)[:, :1])
    assert relative_value_iteration(model).start_gain == pytest.approx(1 / 20, abs=1e-7)
    with pytest.raises(InputError, match="did not converge in max_iterations=10"):
        relative_value_iteration(model, max_iterations=10)


def test_higher_gain_outweighs_large_initial_cost():
    model = create_model(np.eye(2)[[[0, 1], [1, 1]]], [[1, -1e6], [1.1, 1.1]])
    solution = relative_value_iteration(model)
    assert solution.start_gain == pytest.approx(1.1) and solution.q[0].argmax() == 1


def test_episodic_model_is_rejected():
    with pytest.raises(InputError, match="solve it with value_iteration"):
        relative_value_iteration(create_model([[[0.5]]], [[1]]))
