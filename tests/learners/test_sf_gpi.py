import jax
import numpy as np
import pytest

import hrljax
from hrljax.core.loop import Loop
from hrljax.core.monitors import compute_max_indices
from hrljax.envs import DeepSeaTreasure, Homeostasis, Outcome
from hrljax.learners import SFGPI
from tests.helpers import simulate_agent


def test_matches_reference():
    alpha, gamma, weights = 0.5, 0.75, np.array([[0.6, 0.8], [1, 0], [0, 1]])
    learner = SFGPI(alpha=alpha, gamma=gamma, epsilon=0.5, initial_value=2)
    env = DeepSeaTreasure(weights=weights[0].tolist())
    first_observation, moments, draws, state = simulate_agent(env, learner, 300)
    outcome, is_exploring = moments.outcome, np.array(draws.dice.explore)
    psi = np.zeros((11, 11, 4, 3, 2))
    psi[..., 0, :] = 2 * weights[0]
    for t, observation in enumerate([first_observation, *moments.observation[:-1]]):
        phi = np.array([outcome.objectives[name][t] for name in ("treasure", "time")])
        next_psi = psi[*outcome.observation[t]].copy()
        for policy, w in enumerate(weights):
            target = phi + gamma * next_psi[(next_psi[:, policy] @ w).argmax(), policy]
            entry = psi[*observation, moments.action[t], policy]
            entry += alpha * ((phi if outcome.terminated[t] else target) - entry)
        if not is_exploring[t]:
            values = (psi[*moments.observation[t]] @ weights[0]).max(1)
            assert values[moments.choice.action[t]] > values.max() - 1e-5
    actual = np.reshape(state.psi, (11, 11, 4, 2, 3))
    np.testing.assert_allclose(actual, psi.swapaxes(-1, -2), atol=1e-5)


def test_transfers_to_new_weights_without_training():
    env, learner = DeepSeaTreasure(), SFGPI(epsilon=1.0)
    unroll = jax.jit(lambda env, learner, state: hrljax.unroll(env, learner, state, 1000))
    state = hrljax.init(env, learner, 0)
    for epsilon in np.linspace(1, 0, 50).tolist() + 10 * [0.0]:  # the default decay
        state, _ = unroll(env, learner.replace(epsilon=epsilon), state)
    for weights, optimal_steps in (((0.9, 0.1), 19), ((0.8, 0.2), 19), ((0.1, 0.9), 1)):
        new_env, new_state = DeepSeaTreasure(weights), state
        for _ in range(2):  # the first call completes the current episode
            new_state, curves = unroll(new_env, learner.frozen(), new_state)
        assert curves["episode_steps"].item() == optimal_steps
        np.testing.assert_array_equal(new_state.mind.psi, state.mind.psi)


def test_flags_nonlinear_reward_and_rejects_wrong_weight_count():
    env, zeros = DeepSeaTreasure(weights=(2, 3)), np.zeros(2, np.int32)
    loop, objectives = Loop(env.spec, env, SFGPI()), {"treasure": 5.0, "time": -1.0}
    for reward, is_rejected in ((7.0, False), (4.0, True)):
        outcome = Outcome(zeros, reward, objectives=objectives)
        assert compute_max_indices(loop, None, zeros[0], zeros, outcome=outcome)[0] == is_rejected
    with pytest.raises(hrljax.InputError, match="root is 1, not 2"):
        hrljax.init(Homeostasis(), SFGPI(), 0)
    with pytest.raises(hrljax.InputError, match=r"a number for each of \['treasure', 'time'\]"):
        SFGPI(tasks=[[1, 2, 3]]).init(DeepSeaTreasure().spec, None)
