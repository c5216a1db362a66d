import jax
import numpy as np
import pytest

from hrljax.envs import SysAdmin


def test_sampled_random_policy_matches_known_reward():
    env, step_count = SysAdmin(), 200_000
    actions = np.random.default_rng(0).integers(11, size=step_count, dtype=np.int32)

    @jax.jit
    def simulate_policy(key):
        inputs = actions, env.draw(key, step_count)
        return jax.lax.scan(lambda state, pair: env.step(state, *pair), env.reset()[0], inputs)[1]

    outcomes = simulate_policy(jax.random.key(0))
    assert outcomes.reward[0] == 10 - 0.75 * (actions[0] < 10)
    assert np.mean(outcomes.reward) == pytest.approx(2.36, abs=0.04)
    assert np.array_equal(sum(map(np.asarray, outcomes.parts.values())), outcomes.reward)
