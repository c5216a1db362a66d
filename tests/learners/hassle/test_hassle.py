"""HASSLE and sturdy HASSLE: single updates computed by hand, and a NumPy reference."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import hrljax
from hrljax.envs import Office, Outcome, Survival
from hrljax.learners import SVC, Feudal, Hassle, SturdyHassle
from hrljax.learners.hassle.state import ACTION_SAMPLE, Attempt
from hrljax.parts import MergingARAVQ
from hrljax.parts.optimisers import TrainState
from hrljax.settings.ignored import allow_ignored_settings
from tests.helpers import read_tables, simulate_agent
from tests.learners.hassle.helpers import (
    TWO_ROOMS,
    Chain,
    FloorClusterer,
    ThresholdClusterer,
)
from tests.reference.hassle import ReferenceHassle

LEARNER = Hassle(
    clustering=ThresholdClusterer(capacity=2),
    subpolicies=2,
    timeout=3,
    alpha=0.1,
    gamma=0.9,
    kappa=0.5,
    high_alpha=0.1,
    high_gamma=0.5,
    high_kappa=0.25,
    miss_rate=0.5,
    miss_value=-0.1,
    punishment=-0.1,
    c_reached_rate=0.5,
    c_missed_rate=0.25,
    c_gamma=0.9,
)


class Update(NamedTuple):
    """The attempt after one step, and that step's changes to the tables."""

    attempt: Attempt
    bias: float
    advantage: np.ndarray
    capability: np.ndarray


@jax.jit
def run_one_step(subgoal, step_count, outcome):
    """Step subpolicy 1, which is in cluster 0 and has just taken action 0 on features [1, 0]."""
    key = jax.random.key(0)
    draw = jax.tree.map(lambda leaf: leaf[0], LEARNER.draw(Chain.spec, key, jnp.zeros(1)))
    state = LEARNER.start(LEARNER.init(Chain.spec, key), jnp.array([1.0, 0, 0]), draw)[0]
    weights = jnp.array([[0.2, 0.4], [0.6, 0.1]]).T
    params = {"output": state.active_network.params["output"] | {"weights": weights}}
    level = state.levels[0]._replace(
        advantage=jnp.array([[9.0, 1, 2], [3, 9, 4], [0, 0, 0]]),
        capability=jnp.full((3, 3, 2), 0.4),
        attempt=state.levels[0].attempt._replace(
            subgoal=subgoal, subpolicy=jnp.int32(1), step_count=step_count
        ),
    )
    state = state.replace(
        active_network=TrainState(params),
        networks=TrainState(jax.tree.map(lambda leaf: jnp.stack([0 * leaf, leaf]), params)),
        levels=(level,),
        action=jnp.int32(0),
        inputs=(jnp.array([1.0, 0]), jnp.int32(0), subgoal),
    )
    next_state = LEARNER.step(state, outcome, draw)[0]
    old, new = LEARNER.tables(state), LEARNER.tables(next_state)
    changes = {name.rpartition(".")[2]: new[name][1] - old[name][1] for name in old}
    return next_state.levels[0].attempt, changes


def compute_update(cluster, subgoal, step_count=1, reward=0.0, terminated=False):
    """Run one step, and check that each weight changes by its input times the bias's change."""
    outcome = Outcome(np.float32([0, 1, cluster]), np.float32(reward), terminated)
    attempt, changes = jax.device_get(
        run_one_step(np.int32(subgoal), np.int32(step_count), outcome)
    )
    bias = changes["bias"][1, 0]
    inputs = {"weights": [1, 0], "one_hot_0": np.eye(3)[0], "one_hot_1": np.eye(3)[subgoal]}
    for name, values in inputs.items():
        assert not changes[name][0].any() and not changes[name][1, :, 1].any()
        np.testing.assert_allclose(changes[name][1, :, 0], bias * np.array(values), atol=1e-6)
    return Update(attempt, bias, changes["advantage"], changes["capability"])


def assert_nonzero_entries(actual, entries):
    expected = np.zeros(actual.shape)
    for index, value in entries.items():
        expected[index] = value
    assert actual == pytest.approx(expected, abs=1e-6)


class TestSingleUpdate:
    def test_unfinished_attempt_updates_only_the_subpolicy(self):
        update = compute_update(cluster=0, subgoal=1)
        assert update.bias == pytest.approx(0.1 * (0.4 + (0.9 * 0.6 - 0.4) / 0.5 - 0.2))
        assert not update.advantage.any() and not update.capability.any()
        assert update.attempt.step_count == 2

    def test_reaching_the_subgoal_updates_every_level(self):
        attempt, bias, advantage, capability = compute_update(cluster=1, subgoal=1)
        assert bias == pytest.approx(0.1 * (0.4 + (1 - 0.4) / 0.5 - 0.2))
        assert_nonzero_entries(advantage, {(0, 1): 0.1 * (2 + (0.5 * 4 - 2) / 0.25 - 1)})
        assert_nonzero_entries(capability, {(0, 1, 1): 0.5 * (0.9**2 - 0.4)})
        assert (attempt.start, attempt.step_count) == (1, 0) and attempt.subgoal != 1

    def test_reaching_the_goal_instead_updates_both_tasks(self):
        update = compute_update(cluster=0, subgoal=1, reward=4.0, terminated=True)
        assert update.bias == pytest.approx(0.1 * (0.4 + (-0.1 - 0.4) / 0.5 - 0.2))
        assert_nonzero_entries(
            update.advantage, {(0, 2): 0.1 * (2 + (4 - 2) / 0.25 - 2), (0, 1): 0.05 * (-0.1 - 1)}
        )
        assert_nonzero_entries(
            update.capability, {(0, 2, 1): 0.5 * (0.9**2 - 0.4), (0, 1, 1): -0.25 * 0.4}
        )

    def test_timeout_discards_the_reward(self):
        update = compute_update(cluster=0, subgoal=2, step_count=2, reward=3.0)
        assert_nonzero_entries(update.advantage, {(0, 2): 0.05 * (-0.1 - 2)})
        assert_nonzero_entries(update.capability, {(0, 2, 1): -0.25 * 0.4})
        assert update.attempt.step_count == 0


@pytest.mark.parametrize(
    "learner",
    [
        Hassle(levels=3, memory=2),
        Hassle(rule="expected-sarsa", memory=1),
        SturdyHassle(levels=3, replay=3, warmth=0.1, lambda_=0.7),
        SturdyHassle(replay=3, warmth=0.1, optimiser=optax.sgd(0.01)),
    ],
    ids=["three-levels", "expected-sarsa", "sturdy", "optax"],
)
def test_hassle_matches_numpy_reference(learner):
    settings = {"alpha": 0.01, "high_alpha": 0.05, "miss_rate": 0.5, "punishment": -0.1}
    settings |= {"clustering": FloorClusterer(capacity=4), "subpolicies": 2, "timeout": 5}
    settings |= {"c_reached_rate": 0.05, "c_missed_rate": 0.03, "temperature": 0.3}
    with allow_ignored_settings():  # the reference reads the optimiser's step size from alpha
        learner = learner.changed(settings)
    initial_observation, moments, draws, final_state = simulate_agent(Chain(), learner, 1500)
    draws, outcomes = jax.device_get(draws), moments.outcome
    assert outcomes.terminated.sum() > 10 and outcomes.truncated.any()

    @jax.jit
    def create_initial_attempts(seed):  # compiles none of the rest of the state
        return [level.attempt for level in hrljax.init(Chain(), learner, seed).mind.levels]

    reference, attempts = ReferenceHassle(learner), jax.device_get(create_initial_attempts(0))
    reference.start(initial_observation, initial_attempts=attempts)
    for t, action in enumerate(moments.action):
        outcome = jax.tree.map(lambda leaf, t=t: leaf[t], outcomes)
        samples = [level_samples[t] for level_samples in draws.uniform_samples]
        reference.step(action, outcome, samples)
        if outcome.terminated or outcome.truncated:
            reference.start(moments.observation[t], samples)
        assert reference.sample_action(samples[0][ACTION_SAMPLE]) == moments.choice.action[t]
    for name, table in read_tables(learner, final_state).items():
        assert table.any()
        np.testing.assert_allclose(table, reference.tables[name], atol=1e-4, err_msg=name)
    assert reference.reversal_count > 5 or not isinstance(learner, SturdyHassle)


def test_all_extensions_together_pass_conformance():
    learner = SturdyHassle(levels=3, memory=1, clustering=MergingARAVQ(capacity=4))
    hrljax.testing.check_learner(learner, Office(map=TWO_ROOMS))


def test_hassle_rejects_oversized_table():
    with pytest.raises(hrljax.InputError, match=r"lower memory or clustering\.capacity"):
        Hassle(memory=6)


def test_init_rejects_wrong_kind_of_observation():
    with pytest.raises(hrljax.InputError, match="requires an environment with a feature vector"):
        hrljax.init(Survival(), Hassle(), 0)
    for learner in (SVC(), Feudal()):
        with pytest.raises(hrljax.InputError, match="with discrete variables"):
            hrljax.init(Office(), learner, 0)
