import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hrljax import InputError
from hrljax.envs import Binned, Env, Gymnax, Homeostasis, Outcome, Spec
from hrljax.envs.discretization import Discretization


class Sensors(Env):
    """One-step episodes, whose features are informative only at reset."""

    spec = Spec(
        ("a", "b"),
        features=9,
        episodic=True,
        bounds=[
            (-np.inf, np.inf),  # 0: a cue from 0 to 3
            (0, 9),  # 1: an integer that stays below 2
            (0, 1),  # 2: multiples of 0.1 that stay below 0.2
            (-8, 8),  # 3: continuous, and stays within [0, 1]
            (-np.inf, np.inf),  # 4: continuous and unbounded
            (5, 6),  # 5: continuous, and outside its bounds
            *2 * [(0, 1)],  # 6 and 7: one-hot
            (-np.inf, np.inf),  # 8: constant
        ],
    )

    def draw(self, key, steps):
        return (jnp.arange(steps) % 2000) / 2000

    def reset(self, uniform):
        bit, cue = jnp.floor(2 * uniform), jnp.floor(4 * uniform)
        tenths = bit / 10 + 1e-8 * (cue == 3)  # two roundings of 0.1
        features = [cue, bit, tenths, uniform, uniform, uniform, bit, 1 - bit, 7.0]
        return jnp.int32(0), jnp.stack(features)

    def step(self, state, action, draw):
        return state, Outcome(jnp.zeros(9).at[8].set(7), jnp.float32(0), terminated=True)


def test_each_kind_of_feature_gets_its_own_kind_of_bins():
    env = Binned(Sensors())
    edges, groups = env.discretization
    assert edges[0] == (0.5, 1.5, 2.5)
    np.testing.assert_allclose(edges[1], np.arange(9) + 0.5)
    np.testing.assert_allclose(edges[2], (np.arange(10) + 0.5) / 10, atol=1e-6)
    np.testing.assert_allclose(edges[3], np.linspace(-8, 8, 15)[1:-1], atol=1e-6)
    np.testing.assert_allclose(edges[4:6], 2 * [np.arange(1, 14) / 14], atol=0.03)
    assert groups == ((6, 8),) and env.spec.variables[6] == ("features6to7", 3)
    assert env.reset(jnp.float32(0.8))[1].tolist() == [3, 1, 1, 7, 11, 11, 0, 1]


def test_bins_limits_every_feature():
    assert Binned(Sensors(), bins=4).discretization.sizes == [4, 4, 4, 4, 4, 4, 3, 3]


def test_one_hot_group_encodes_first_active_feature_or_none():
    discretization = Discretization(4 * ((0.5,),), groups=((1, 4),))
    features = np.float32([[1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0]])
    assert jax.vmap(discretization.encode)(features).tolist() == [[1, 2], [0, 1], [0, 3]]


def test_mountain_car_has_even_bins_over_its_declared_bounds():
    edges = Binned(Gymnax("MountainCar-v0")).discretization.edges
    expected = np.linspace([-1.2, -0.07], [0.6, 0.07], 21)[1:-1].T
    np.testing.assert_allclose(edges, expected, atol=1e-6)


def test_catch_board_becomes_ball_and_paddle_positions():
    env = Binned(Gymnax("Catch-bsuite"))
    assert env.discretization.sizes == [46, 6]
    balls, paddles = np.divmod(np.arange(45 * 5), 5)
    boards = np.eye(50, dtype=np.float32)[balls] + np.eye(50, dtype=np.float32)[45 + paddles]
    np.testing.assert_array_equal(jax.vmap(env.observation)(boards).T, [balls, paddles])


def test_scaled_grid_positions_stay_discrete_among_many_features():
    env = Homeostasis(observe="features")
    assert Binned(env).discretization.sizes[:2] == [env.side, env.side]


@pytest.mark.parametrize("bounds", [[(0, 1)], [(0, 1), (1, 0)], [0, 1], [(0, 1), (0, np.nan)]])
def test_invalid_bounds_are_rejected(bounds):
    with pytest.raises(InputError, match="for each of its 2 features"):
        Spec(("a",), features=2, bounds=bounds)


def test_spec_copied_with_other_features_drops_bounds():
    assert dataclasses.replace(Sensors.spec, features=2).bounds == ()
