import numpy as np
import pytest

import hrljax
from hrljax.analysis import model_of, option_model, value_iteration
from hrljax.envs import FourRooms, Obstacle, Office, Survival
from hrljax.parts import hallway_options


def test_office_state_count():
    assert len(model_of(Office()).starts) == 10_960


def test_small_continuing_environment_is_enumerable():
    assert value_iteration(Survival(size=3, max_level=2), gamma=0.5).start_value > 0


def test_model_of_rejects_too_many_states():
    with pytest.raises(hrljax.InputError, match=r"too large to enumerate.*define timeless"):
        model_of(Survival(), max_states=5000)


def test_continuous_actions_have_no_model():
    with pytest.raises(hrljax.InputError, match="continuous actions, so it has no model"):
        value_iteration(Obstacle())


def test_option_model_with_primitives_preserves_optimal_values():
    env = FourRooms(step_reward=0, goal_reward=1)
    options = hallway_options(env.spec).after_primitives(env.spec)
    expected, actual = value_iteration(env, 0.9), value_iteration(option_model(env, options, 0.9))
    np.testing.assert_allclose(actual.q[:, :4], expected.q, atol=1e-8)
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-8)


def test_option_reward_without_slip_is_negative_distance():
    env = FourRooms(slip=0)
    model = option_model(env, hallway_options(env.spec))
    corner = model.observations.tolist().index([1, 1])
    assert model.rewards[corner].tolist() == [-7, -6, *[-np.inf] * 6]
