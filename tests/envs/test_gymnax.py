import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrljax import InputError
from hrljax.envs import Gymnax


@pytest.mark.parametrize(("time_limit", "terminates"), [(500, True), (3, False)])
def test_cartpole_returns_final_observation_and_end_flags(time_limit, terminates):
    key, env = jax.random.key(0), Gymnax(params={"max_steps_in_episode": time_limit})
    reference, params = gymnax.make("CartPole-v1")
    state, reference_state = env.reset(key)[0], reference.reset_env(key, params)[1]
    step = jax.jit(env.step)
    for _ in range(50):
        state, outcome = step(state, jnp.int32(1), key)
        expected, reference_state, *_ = reference.step_env(key, reference_state, 1, params)
        np.testing.assert_allclose(outcome.observation, expected, atol=1e-5)
        if outcome.terminated or outcome.truncated:
            break
    assert (outcome.terminated, outcome.truncated) == (terminates, not terminates)
    assert (abs(outcome.observation[2]) > params.theta_threshold_radians) == terminates


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "Cartpole"}, "did you mean 'CartPole-v1'"),
        ({"id": "Pendulum-v1"}, "continuous actions"),
        ({"params": {"gravty": 3}}, "did you mean 'gravity'"),
    ],
)
def test_unsupported_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        Gymnax(**settings)


def test_discrete_space_is_a_variable_unless_flattened():
    env = Gymnax("FrozenLake-misc")
    assert env.spec.variables == (("state", 16),)
    observation = jax.eval_shape(env.reset, jax.random.key(0))[1]
    assert (observation.shape, observation.dtype) == ((1,), jnp.int32)
    assert env.replace(flatten=True).spec.bounds == ((0, 15),)


def test_list_parameter_becomes_an_array():
    env = Gymnax("DiscountingChain-bsuite", params={"reward_timestep": [2, 3, 4, 5, 6]})

    @jax.jit
    def collect_rewards(key):
        def take_step(state, action):
            state, outcome = env.step(state, action, key)
            return state, outcome.reward

        return jax.lax.scan(take_step, env.reset(key)[0], jnp.ones(4, jnp.int32))[1]

    assert collect_rewards(jax.random.key(0)).tolist() == [0, 0, 1, 0]
