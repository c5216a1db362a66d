import flax.linen as nn
import jax
import numpy as np
import pytest
from flax import nnx

from hrljax import InputError
from hrljax.parts.networks import apply_network, init_network

INPUTS = np.linspace(1, 5, 64, dtype=np.float32).reshape(32, 2)
BATCH_NORM = {"momentum": 0.5, "use_bias": False, "use_scale": False}


class WithArgument(nn.Module):
    @nn.compact
    def __call__(self, inputs, train=False):
        inputs = nn.BatchNorm(use_running_average=not train, **BATCH_NORM)(inputs)
        return nn.Dropout(0.5, rng_collection="mask")(inputs, deterministic=not train)


class WithAttribute(nn.Module):
    deterministic: bool = True

    @nn.compact
    def __call__(self, inputs):
        inputs = nn.BatchNorm(**BATCH_NORM)(inputs, self.deterministic)
        return nn.Dropout(0.5, deterministic=self.deterministic)(inputs)


def create_nnx_network(rngs):
    return nnx.Sequential(nnx.BatchNorm(2, **BATCH_NORM, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))


NETWORKS = {
    "no flags": nn.Sequential([nn.BatchNorm(**BATCH_NORM), nn.Dropout(0.5)]),
    "training flags": nn.Sequential(
        [nn.BatchNorm(False, **BATCH_NORM), nn.Dropout(0.5, deterministic=False)]
    ),
    "argument": WithArgument(),
    "nested argument": nn.Sequential([WithArgument()]),
    "attribute": WithAttribute(),
    "nnx": nnx.bridge.to_linen(create_nnx_network),
}


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_modes_match_numpy_reference(network):
    key, other_key = jax.random.key(0), jax.random.key(1)
    variables = init_network(network, key, INPUTS[:1])
    output, collections = apply_network(network, variables, key, INPUTS, is_training=True)
    is_kept, normalized = np.asarray(output) != 0, (INPUTS - INPUTS.mean(0)) / INPUTS.std(0)
    assert 0.25 < is_kept.mean() < 0.75
    np.testing.assert_allclose(output, 2 * normalized * is_kept, atol=1e-3)
    other_output, _ = apply_network(network, variables, other_key, INPUTS, is_training=True)
    assert ((np.asarray(other_output) != 0) != is_kept).any()

    output, unchanged = apply_network(
        network, {**variables, **collections}, key, INPUTS, is_training=False
    )
    expected = (INPUTS - INPUTS.mean(0) / 2) / np.sqrt((1 + INPUTS.var(0)) / 2)
    np.testing.assert_allclose(output, expected, atol=1e-3)
    jax.tree.map(np.testing.assert_array_equal, unchanged, collections)


def test_frozen_layer_stays_frozen_in_training():
    network, key = nn.Sequential([nn.BatchNorm(True, **BATCH_NORM)]), jax.random.key(0)
    variables = init_network(network, key, INPUTS[:1])
    output, _ = apply_network(network, variables, key, INPUTS, is_training=True)
    np.testing.assert_allclose(output, INPUTS, atol=1e-3)


def test_growing_collection_is_rejected():
    class Sowing(nn.Module):
        def __call__(self, inputs):
            self.sow("losses", "input", inputs)
            return inputs

    key = jax.random.key(0)
    with pytest.raises(InputError, match="its collection 'losses'"):
        apply_network(Sowing(), init_network(Sowing(), key, INPUTS), key, INPUTS, is_training=True)
