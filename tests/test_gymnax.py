import jax
import numpy as np
import pytest

from hrljax.envs import Gymnax
from hrljax.gymnax import GymnaxWorld
from tests.helpers import Corridor


@pytest.mark.parametrize(
    ("env", "time_limit", "expected_flags"),
    [
        (Corridor(), 100, [True, False]),
        (Corridor(truncates=True), 100, [False, True]),
        (Corridor(9), 3, [False, True]),
    ],
)
def test_adapter_distinguishes_termination_from_truncation(env, time_limit, expected_flags):
    adapter, key = GymnaxWorld(env, time_limit=time_limit), jax.random.PRNGKey(0)
    initial_observation, state = adapter.reset(key)
    for _ in range(3):
        observation, state, _, *flags, info = adapter.step(key, state, 0)
    assert flags == expected_flags
    assert info["final_observation"].argmax() == 3
    np.testing.assert_array_equal(observation, initial_observation)
    assert adapter.observation_space().shape == initial_observation.shape


def test_adapter_implements_state_queries_and_finite_spaces():
    adapter, key = GymnaxWorld(Corridor(1)), jax.random.key(0)
    params = adapter.default_params
    initial_state = adapter.reset_env(key, params)[1]
    observation, state, *_ = adapter.step_env(key, initial_state, 0, params)
    assert adapter.get_obs(state).tolist() == observation.tolist() == [0, 1]
    assert not adapter.is_terminal(initial_state, params) and adapter.is_terminal(state, params)
    assert (adapter.discount(initial_state, params), adapter.discount(state, params)) == (1, 0)
    assert adapter.observation_space(params).high.tolist() == [1, 1]
    space = adapter.state_space(params)
    assert space.contains(state) and not space.contains(state._replace(env_state=np.zeros(2)))


def test_unbounded_features_have_a_space_that_can_be_sampled():
    space = GymnaxWorld(Gymnax("CartPole-v1")).observation_space()
    assert np.isfinite(space.sample(jax.random.key(0))).all() and space.high[0] == np.float32(4.8)
