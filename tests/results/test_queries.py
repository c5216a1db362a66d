"""`Creature.policy`, `values` and `opinions`, on stored runs and on random tables."""

import jax.numpy as jnp
import numpy as np
import pytest

import hrljax
from hrljax.envs import Office, Survival
from hrljax.learners import SVC, Choice, FlatLinear, Learner, QLearning, StableSVC, WLearning
from tests.helpers import Corridor
from tests.results.agents import DATA_DIRECTORY, create_random_agent, load_stored_agent

LEVELS = {"nourishment": 3, "hydration": 0, "health": 2, "shelter": 4, "wood": 1}
OBSERVATION = {"x": 1, "y": 4, **LEVELS}


class TableLearner(Learner):
    """A user's learner that has a table `q`, and neither `frozen` nor `compute_action_values`."""

    def init(self, spec, key):
        return jnp.zeros((4, 2))

    def start(self, state, observation, draw):
        return state, Choice(jnp.int32(0))

    def step(self, state, outcome, draw):
        return state, Choice(jnp.int32(0))

    def tables(self, state):
        return {"q": (("cell", "action"), state)}


class NegatedTableLearner(TableLearner):
    def frozen(self):
        return self

    def restore(self, state, tables):
        return jnp.asarray(tables["q"])

    def compute_action_values(self, spec, state, observation):
        return -state[observation[0]]


def read_entry(agent, table_name):
    return agent.tables[table_name].isel(OBSERVATION, missing_dims="ignore").values


def test_svc_values_come_from_minimum_variance_sub_agent():
    agent = create_random_agent(Survival(), SVC(k=2))
    opinions, policy = agent.opinions(**LEVELS), agent.policy(**LEVELS)
    values, label = agent.values(**LEVELS), opinions["sub_agent"].values[-1]
    variance = opinions["variance"].sel(x=1, y=4, sub_agent=label)
    np.testing.assert_array_equal(variance, read_entry(agent, f"variance[{label}]"))
    winners = opinions["variance"].argmin("sub_agent")
    np.testing.assert_array_equal(values, opinions["q"].isel(sub_agent=winners))
    np.testing.assert_array_equal(policy, values.argmax("action"))
    obeyed = opinions["obeyed"].argmax("sub_agent")
    np.testing.assert_array_equal(obeyed, winners.isel(action=policy))


def test_stable_svc_values_are_mean_of_sub_agents():
    agent = create_random_agent(Survival(), StableSVC(k=3))
    opinions = agent.opinions(**OBSERVATION)
    assert list(opinions) == ["q"]
    expected = opinions["q"].mean("sub_agent")
    np.testing.assert_allclose(agent.values(**OBSERVATION), expected, rtol=1e-5)


def test_w_learning_values_come_from_maximum_w_module():
    agent = create_random_agent(Survival(), WLearning())
    leader = agent.opinions(**OBSERVATION)["w"].idxmax("sub_agent").item()
    values = agent.values(list(OBSERVATION.values()))
    np.testing.assert_array_equal(values, read_entry(agent, f"q[{leader}]"))


def test_q_learning_has_values_but_no_opinions():
    agent = create_random_agent(Survival(), QLearning())
    np.testing.assert_array_equal(agent.values(**OBSERVATION), read_entry(agent, "q"))
    with pytest.raises(hrljax.InputError, match="QLearning has no sub-agents"):
        agent.opinions(**OBSERVATION)


@pytest.mark.parametrize(("learner", "sign"), [(TableLearner(), 1), (NegatedTableLearner(), -1)])
def test_table_q_is_read_unless_learner_computes_action_values(learner, sign):
    agent = create_random_agent(Corridor(), learner)
    values = agent.values()
    assert values.dims == ("cell", "action") and values["action"].values.tolist() == ["a", "b"]
    np.testing.assert_array_equal(values, sign * agent.tables["q"])


@pytest.mark.parametrize("learner_name", ["dqn", "modular-dqn"])
def test_dqn_policy_maximises_values(learner_name):
    agent, levels = load_stored_agent(learner_name), dict.fromkeys(LEVELS, 0)
    values = agent.values(**levels)
    assert values.dims == ("x", "y", "action")
    np.testing.assert_array_equal(agent.policy(**levels), values.argmax("action"))


def test_flat_linear_values_are_network_outputs():
    agent, observations = create_random_agent(Office(), FlatLinear()), Office().observations()[:5]
    weights, bias = (agent.arrays()[f"weights.output.{name}"] for name in ("weights", "bias"))
    expected = np.asarray(observations)[:, : len(weights)] @ weights + bias
    np.testing.assert_allclose(agent.values(observations), expected, rtol=1e-5)


def test_flat_mlp_high_values_use_nearest_cluster():
    agent = load_stored_agent("flat-mlp-high")
    tables, observations = agent.arrays(), np.asarray(agent.env.observations())[::500]
    features, readings = np.split(observations, [agent.env.spec.features], axis=1)
    models = tables["clusters.models"].T[: tables["clusters.count"]]
    clusters = np.linalg.norm(readings[:, None] - models, axis=-1).argmin(1)
    assert len(set(clusters)) > 1
    hidden = features @ tables["weights.hidden.weights"] + tables["weights.hidden.bias"]
    hidden += tables["weights.hidden.one_hot_0"][clusters]
    outputs = hidden / (1 + abs(hidden)) @ tables["weights.output.weights"]
    expected = outputs + tables["weights.output.bias"]
    np.testing.assert_allclose(agent.values(observations), expected, rtol=1e-4, atol=1e-7)


def test_values_rejects_learner_without_action_values():
    agent = load_stored_agent("hassle")
    with pytest.raises(hrljax.InputError, match="Hassle has no action values"):
        agent.values(agent.env.observations()[0])


@pytest.mark.parametrize(
    ("observations", "fixed", "message"),
    [
        (None, {"helth": 1}, "did you mean 'health'"),
        (None, {"health": 20}, "health should be an integer from 0 to 4, not 20"),
        ([1, 2], {}, r"shape \[..., 7\]"),
        ([[0] * 7, [0, -1, 0, 0, 0, 0, 0]], {}, "y should be an integer from 0 to 2"),
    ],
)
def test_policy_rejects_invalid_observation(observations, fixed, message):
    agent = hrljax.load(DATA_DIRECTORY / "run-v1").creature(where={"alpha": 0.1})
    with pytest.raises(hrljax.InputError, match=f"(?i){message}"):
        agent.policy(observations, **fixed)


def test_ages_are_zero_unless_they_are_given():
    agent = create_random_agent(Survival(), StableSVC(combinations=[["x", "health_age"]]))
    table, observation = agent.tables["q"].sel(x=1), [1, 0, 0, 0, 0, 0, 0]
    np.testing.assert_allclose(agent.opinions(observation)["q"][0], table[0])
    np.testing.assert_allclose(agent.opinions([*observation, 9])["q"][0], table[9])
    policy = agent.policy(**OBSERVATION | {"x": 1, "health_age": 9})
    assert (policy == table[9].argmax("action")).all()
