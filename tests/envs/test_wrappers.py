import jax
import jax.numpy as jnp
import pytest

from hrljax import InputError
from hrljax.envs import Binned, OneHot, Survival
from tests.helpers import Corridor, Noisy


def get_variable_sizes(env):
    return [size for _, size in env.spec.variables]


def test_binned_inverts_one_hot():
    key, env = jax.random.key(0), OneHot(Corridor())
    assert env.reset(key)[1].tolist() == [1, 0, 0, 0] and env.spec.features == 4
    assert Binned(env).step(jnp.int32(1), 0, key)[1].observation.tolist() == [2]
    assert Binned(env, edges=[[-1, 0.5], [], [], [2]]).reset(key)[1].tolist() == [2, 0, 0, 0]


def test_binned_keeps_variables_unless_bins_is_smaller():
    assert Binned(Survival()).spec == Survival().spec
    env = Binned(Corridor(), bins=2)
    assert [env.observation(jnp.int32([cell])).item() for cell in range(4)] == [0, 0, 1, 1]


def test_bins_is_rejected_with_edges():
    with pytest.raises(InputError, match="no effect"):
        Binned(Corridor(), bins=2, edges=[[0.5]])


def test_replace_updates_bins():
    env = Binned(OneHot(Corridor()), edges=4 * [[0.5]])
    assert get_variable_sizes(env.replace(edges=4 * ((-1, 0.5),))) == [3, 3, 3, 3]


def test_replace_keeps_bins_of_traced_or_batched_env():
    env = Binned(OneHot(Noisy()))

    def get_edges(scale):
        inner_env = env.world.replace(world=Noisy().replace(scale=scale))
        return env.replace(world=inner_env).static_shapes

    assert get_edges(jnp.ones(3)) == env.static_shapes
    assert jax.jit(lambda scale: get_edges(scale) == env.static_shapes)(2.0)
    with pytest.raises(InputError, match="pass edges to Binned"):
        jax.jit(lambda scale: Binned(OneHot(Noisy(scale))))(2.0)
