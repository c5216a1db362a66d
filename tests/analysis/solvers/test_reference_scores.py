import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrljax import InputError
from hrljax.analysis import ReferenceScores, compute_reference_scores, model_of
from hrljax.envs import Env, FourRooms, Gym, OneHot, Outcome, Spec, SysAdmin


class Bandit(Env):
    """Three pulls of two arms. It has the default `draw`, and no method for the solvers."""

    spec = Spec(("low", "high"), [("pulls", 4)], episodic=True)

    def reset(self, draw):
        return jnp.int32(0), jnp.zeros(1, jnp.int32)

    def step(self, state, action, draw):
        return state + 1, Outcome(state[None] + 1, 1.0 + 2 * action, truncated=state == 2)


class NoisyBandit(Bandit):
    def step(self, state, action, draw):
        return super().step(state, action * jax.random.bernoulli(draw), draw)


def test_env_that_ignores_its_draws_needs_no_solver_methods():
    assert compute_reference_scores(Bandit()) == ("episode_return", 9, 6)
    with pytest.raises(InputError, match="NoisyBandit needs possible_starts"):
        compute_reference_scores(NoisyBandit())


def test_env_without_state_is_solved():
    class OneStepBandit(Bandit):
        def reset(self, draw):
            return None, jnp.zeros(1, jnp.int32)

        def step(self, state, action, draw):
            return None, Outcome(jnp.zeros(1, jnp.int32), 1.0 * action, terminated=True)

    assert compute_reference_scores(OneStepBandit()) == ("episode_return", 1, 0.5)


def test_random_key_in_state_is_rejected():
    class KeyedBandit(Bandit):
        def reset(self, draw):
            return jax.random.key(0), jnp.zeros(1, jnp.int32)

        def step(self, state, action, draw):
            return state, Outcome(jnp.zeros(1, jnp.int32), jax.random.uniform(state), True)

    with pytest.raises(InputError, match="holds a random key"):
        compute_reference_scores(KeyedBandit())


def test_time_limit_is_respected_through_wrapper():
    scores = compute_reference_scores(OneHot(Gym("FrozenLake-v1")), quick=True)
    assert scores[1:] == pytest.approx((0.7442, 0.0139), abs=5e-5)


def test_moving_goal_has_no_optimum():
    with pytest.raises(InputError, match="carries state between episodes"):
        compute_reference_scores(FourRooms(next_goals=[(1, 1)]))


def test_optimum_command_matches_known_sysadmin_rewards(cli):
    scores = json.loads(cli("optimum", "--env", "sysadmin", "--json")[1])
    expected = {"metric": "reward", "optimal": 7.66, "random": 2.36}
    assert scores == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("machines", [10, 40])
def test_too_many_transitions_are_rejected(machines):
    with pytest.raises(InputError, match="too large to enumerate"):
        model_of(SysAdmin(machines), max_transitions=10_000)


def test_normalised_score_is_0_at_random_and_100_at_optimum():
    scores = ReferenceScores("reward", optimal=-10, random=-30)
    assert scores.normalise_score(np.array([-30, -15, -10])).tolist() == [0, 75, 100]
    assert np.isnan(scores._replace(random=-10).normalise_score(-10))
