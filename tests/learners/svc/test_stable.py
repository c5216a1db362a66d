import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrljax
from hrljax.envs import Homeostasis, Outcome, Rooms, Spec, Survival, SysAdmin, Taxi
from hrljax.learners import StableSVC
from tests.helpers import read_tables, simulate_agent, unroll_from_seed
from tests.reference import stable_svc as reference


def assert_matches_reference(env, learner, trajectory, groups, observations, next_observations):
    learner, moments = learner.for_world(env.spec), trajectory.moments
    sizes = [size for _, size in trajectory.learner_state.layout.spec.variables]
    agent = reference.Agent(learner, groups, sizes, len(env.spec.actions), env.spec.episodic)
    outcome, is_exploring = moments.outcome, np.asarray(trajectory.draws.dice.explore)
    for t, (s, s2) in enumerate(zip(observations, next_observations, strict=True)):
        a, a2, ends = moments.action[t], moments.choice.action[t], outcome.terminated[t]
        assert not outcome.truncated[t]  # the loop would discard a2, which the update needs
        values = agent.compute_mean(s2)
        assert ends or is_exploring[t] or values[a2] >= values.max() - 1e-3 * agent.sigma
        agent.learn(t, s, a, float(outcome.reward[t]), s2, a2, ends)
    *tables, statistics, _ = read_tables(learner, trajectory.learner_state).values()
    expected = len(observations), agent.rho, agent.variance, agent.sigma, agent.max_reward
    np.testing.assert_allclose(statistics, expected, 1e-3)
    for actual, table in zip(tables, agent.tables, strict=True):
        assert abs(actual - table.q).max() < 2e-4 * abs(table.q).max()


def test_continuing_environment_with_memory_matches_dense_reference():
    env, learner = Survival(3), StableSVC(omega=1500, lambda_=0.5)
    trajectory = simulate_agent(env, learner, 2500)
    observed = [trajectory.first_observation, *trajectory.moments.outcome.observation]
    observations = reference.append_ages(observed, range(2, 6), 31)
    groups = [[(0, 1, *c) for c in itertools.combinations(range(2, 7), size)] for size in (1, 2)]
    groups += [[tuple(range(7))], [(0, 1, level, level + 5) for level in range(2, 6)]]
    ages = trajectory.moments.choice.info["ages"].values
    np.testing.assert_array_equal(ages, np.array(observations)[1:, 7:])
    assert_matches_reference(env, learner, trajectory, groups, observations[:-1], observations[1:])


def test_episodic_environment_matches_dense_reference():
    env = Rooms(map="G...\n....\n", start=(3, 1), time_limit=2000, goal_reward=5)
    learner = StableSVC(omega=1000, combinations=[["x"], ["y"], ["x", "y"]])
    trajectory = simulate_agent(env, learner, 1500)
    moments, groups = trajectory.moments, [[(0,), (1,)], [(0, 1)]]
    observations = [trajectory.first_observation, *moments.observation[:-1]]
    assert moments.outcome.terminated.sum() > 100
    next_observations = moments.outcome.observation
    assert_matches_reference(env, learner, trajectory, groups, observations, next_observations)


class SurvivalWithWrongMaxReward(Survival):
    @property
    def spec(self):
        return dataclasses.replace(super().spec, max_reward=-5)


def test_behaviour_is_invariant_to_reward_scale_and_max_reward():
    learner = StableSVC(omega=4000, combinations=[["x", "y"], ["x", "y", "health_age"]])

    @jax.jit
    def simulate_rewards(scale):
        env = SurvivalWithWrongMaxReward(**{f"{need}_weight": scale for need in Survival().weights})
        return unroll_from_seed(env, learner, 0, 5000, window=1)[1]["reward"]

    np.testing.assert_array_equal(1024 * simulate_rewards(2.0**-10), simulate_rewards(1.0))


@pytest.mark.parametrize(
    ("restart_fraction", "t", "alpha", "epsilon"),
    [
        (0.5, 250, 0.3, 0.2 * 550 / 800),  # a restart never advances the schedules
        (0.5, 5000, 0.2, 0.2 * 300 / 800),
        (0.5, 5400, 0.04, 0),
        (1.0, 5000, 0.4, 0.2),
        (0.0, 5000, 0, 0),
    ],
)
def test_change_repeats_end_of_schedules(restart_fraction, t, alpha, epsilon):
    spec = Spec(("a", "b"), (("v", 1),))
    learner = StableSVC(800, 0.4, final_alpha_fraction=0, restart_fraction=restart_fraction)
    actual_alpha, actual_epsilon = measure_schedules(spec, learner, min(t, 5000), t)
    assert actual_alpha == pytest.approx(alpha, abs=1e-6)
    assert actual_epsilon == pytest.approx(epsilon, abs=0.01)


@jax.jit(static_argnums=0)
def measure_schedules(spec, learner, change_step, t):
    """Return α, and ε as twice the frequency of the worse of two actions."""
    learner, observation = learner.for_world(spec), jnp.zeros(1, jnp.int32)
    tables = {"q": jnp.array([[1.0, 0.0]]), "change_detector": jnp.zeros(7).at[0].set(change_step)}
    state = learner.restore(learner.init(spec, None), tables)
    draws = learner.draw(spec, jax.random.key(0), jnp.full(40_000, t, jnp.float32))
    choices = jax.vmap(lambda draw: learner.start(state, observation, draw)[1])(draws)
    return choices.info["step_size"][0], 2 * choices.action.mean()


def count_tables_by_order(spec, **settings):
    return np.bincount(list(map(len, StableSVC(**settings).variables(spec)))).tolist()


def test_default_tables():
    assert count_tables_by_order(Survival().spec) == [0, 0, 0, 5, 10 + 4]
    assert count_tables_by_order(Survival().spec, memory=False) == [0, 0, 0, 5, 10]
    assert count_tables_by_order(Survival(observe="rich").spec) == [0, 0, 0, 7, 21 + 2]
    assert count_tables_by_order(Survival().spec, anchored=False) == [0, 0, 4, 0, 32]
    assert count_tables_by_order(Taxi().spec) == [0, 0, 0, 0, 1]
    assert count_tables_by_order(SysAdmin().spec) == [0, 0, 0, 0, 32, 0, 0, 0, 0, 0, 1]
    assert count_tables_by_order(Rooms().spec) == [0, 0, 1]


def test_k_selects_every_table_of_one_order():
    assert count_tables_by_order(Homeostasis(12).spec, k=4) == [0, 0, 0, 0, 66]
    assert count_tables_by_order(Rooms().spec, k=4) == [0, 0, 1]


@pytest.mark.parametrize("variable_count", [8, 100, 498])
def test_sampled_tables_are_distinct_and_cover_every_variable(variable_count):
    spec = Spec(("a",), tuple((f"v{index}", 9) for index in range(variable_count)), anchors=("v0",))
    combinations = StableSVC().variables(spec)
    assert len(set(map(frozenset, combinations))) == len(combinations)
    for order, table_count in {
        2: variable_count - 1,
        4: max(32, (variable_count + 1) // 3),
    }.items():
        tables = [set(names) for names in combinations if len(set(names)) == order]
        assert len(tables) == table_count
        assert set().union(*tables) == set(spec.names)


def test_default_steps_grow_with_the_grid():
    step_counts = [StableSVC().for_world(Survival(n).spec).default_steps() for n in (6, 20)]
    assert step_counts == [750_000, 1.25 * 100 * (20 * 20 * 2 * 5 * 5)]


@pytest.mark.parametrize("key", ["gamma", "optimism", "initial_value"])
def test_a_setting_changes_no_other_default(key):
    spec = Survival().spec
    expected = StableSVC().for_world(spec).values() | {key: 0.5}
    assert StableSVC(**{key: 0.5}).for_world(spec).values() == expected


def test_methods_work_without_for_world():
    spec, observation = Taxi().spec, jnp.zeros(4, jnp.int32)

    def take_step(learner):
        draws = learner.draw(spec, jax.random.key(0), jnp.zeros(1))
        draw = jax.tree.map(lambda leaf: leaf[0], draws)
        state = learner.start(learner.init(spec, None), observation, draw)[0]
        return learner.step(state, Outcome(observation, 1.0), draw)[1].action

    assert jax.eval_shape(take_step, StableSVC()).shape == ()


def test_unknown_age_is_rejected():
    learner = StableSVC(combinations=[["x", "wood_age"]])
    with pytest.raises(hrljax.InputError, match="wood_age"):
        learner.layout(Survival().spec)
