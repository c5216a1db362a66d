import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import hrljax
from hrljax import InputError
from hrljax.envs import Homeostasis
from hrljax.learners import DQN, ModularDQN
from tests.helpers import Corridor, simulate_agent
from tests.storage.fixtures import FORMAT_2_DIRECTORY, train_in_process

LINEAR_NETWORK = nn.Dense(5, use_bias=False, kernel_init=nn.initializers.zeros)


@pytest.mark.parametrize("learner_class", [DQN, ModularDQN])
def test_dqn_matches_linear_numpy_reference(learner_class):
    """With `buffer=1` each batch repeats the last transition. Each one-hot input has a row."""
    env, is_modular = Homeostasis(2, size=3), learner_class is ModularDQN
    learner = learner_class(
        network=LINEAR_NETWORK,
        optimiser=optax.sgd(0.5),
        gamma=0.5,
        omega=300,
        buffer=1,
        batch=2,
        warm_up=1,
        update_every=2,
        target_every=5,
    )
    initial_observation, moments, draws, final_state = simulate_agent(env, learner, 400)
    outcome, offsets = moments.outcome, np.array([0, 3, 6, 16])
    explores = np.asarray(draws.exploration_sample.explore)
    module_variables = [[0, 1, 2], [0, 1, 3]] if is_modular else [[0, 1, 2, 3]]
    rewards = np.array(list(outcome.parts.values()) if is_modular else [outcome.reward])
    online, target = np.zeros((2, len(module_variables), 26, 5))
    for t, observation in enumerate([initial_observation, *outcome.observation[:-1]]):
        rows, next_rows = offsets + observation, offsets + outcome.observation[t]
        action = moments.action[t]
        if t % 2:
            scale = abs(rewards[:, : t + 1]).max() or 1
            for module, variables in enumerate(module_variables):
                next_value = target[module, next_rows[variables]].sum(0).max()
                value = online[module, rows[variables], action].sum()
                error = rewards[module, t] / scale + 0.5 * next_value - value
                online[module, rows[variables], action] += 0.5 * np.clip(error, -1, 1)
        if t % 10 == 9:
            target = online.copy()
        q = sum(
            online[module, next_rows[variables]].sum(0)
            for module, variables in enumerate(module_variables)
        )
        assert explores[t] or q[moments.choice.action[t]] > q.max() - 1e-3
    tables = learner.tables(final_state)
    assert set(tables) == {"weights.kernel", "reward_scale"}
    np.testing.assert_allclose(tables["weights.kernel"][1], online.squeeze(), atol=1e-3)

    compute_values = jax.jit(learner.compute_action_values, static_argnums=0)
    values = compute_values(env.spec, final_state, outcome.observation[-1])
    np.testing.assert_allclose(np.asarray(values) / scale, q, atol=5e-3)


def test_nnx_module_is_accepted_through_to_linen():
    from flax import nnx

    learner = DQN(network=nnx.bridge.to_linen(nnx.Linear, 4, 2), buffer=8, warm_up=2)

    def train_agent():
        return hrljax.step(Corridor(), learner, hrljax.init(Corridor(), learner, 0))[0]

    shapes = jax.eval_shape(lambda: hrljax.tables(learner, train_agent()))
    assert shapes["weights.kernel"].shape == (4, 2)


def test_dqn_rejects_invalid_network_and_optimiser():
    with pytest.raises(InputError, match=r"into \[batch, 2\].* returned \(1, 5\)"):
        hrljax.train(Corridor(), DQN(network=LINEAR_NETWORK))
    with pytest.raises(InputError, match="network should be an instance"):
        DQN(network=nn.Dense)
    with pytest.raises(InputError, match="optimiser should be an optax"):
        DQN(optimiser=optax.adam)


def test_modules_have_separate_batch_statistics():
    """A module's running mean is 0 for the inputs that its need does not list."""
    network = nn.Sequential([nn.BatchNorm(momentum=0.5), nn.Dropout(0.1), nn.Dense(5)])
    learner = ModularDQN(network=network, buffer=1, batch=2, warm_up=1, update_every=1)
    state = simulate_agent(Homeostasis(2, size=3), learner, 3).learner_state
    means = np.asarray(learner.tables(state)["constants.batch_stats.layers_0.mean"][1])
    sums_by_variable = np.add.reduceat(means, [0, 3, 6, 16], axis=1)
    np.testing.assert_allclose(
        sums_by_variable, (1 - 0.5**3) * np.array([[1, 1, 1, 0], [1, 1, 0, 1]])
    )
    assert not state.networks.target["batch_stats"]["layers_0"]["mean"].any()


def test_modular_dqn_ends_learning_before_its_buffer_drops_a_transition():
    learner = ModularDQN()
    steps = np.float32([learner.omega / 2, learner.buffer, 1e7])
    draws = jax.jit(lambda t: learner.draw(Homeostasis().spec, jax.random.key(0), t).alpha)(steps)
    np.testing.assert_allclose(draws, [1e-3, 0, 0], atol=1e-9)
    assert learner.buffer < learner.omega < learner.default_steps()


def test_training_settings_are_rejected_without_learning_unless_replace_disables_it():
    with pytest.raises(InputError, match="gamma has no effect when learns is false"):
        DQN(learns=False, gamma=0.5)
    frozen = DQN(gamma=0.5).replace(learns=False)
    assert frozen == DQN(gamma=0.5).frozen() == DQN(gamma=0.5).changed({"learns": False})
    with pytest.raises(InputError, match="alpha has no effect when learns is false"):
        frozen.replace(alpha=0.1)


def test_start_from_is_rejected_once_the_default_alpha_is_zero():
    agent = hrljax.load(FORMAT_2_DIRECTORY / "modular-dqn").creature()  # at step 2000
    learner = agent.learner.replace(omega=2000, anneal_steps=1000)
    with pytest.raises(InputError, match="α is 0 from step 2,000, so nothing would be learned"):
        train_in_process(agent.env, learner, start_from=agent)
    for valid in learner.replace(alpha=0.1), learner.replace(omega=2002), learner.frozen():
        valid.validate_training(agent.env.spec, agent.step)
