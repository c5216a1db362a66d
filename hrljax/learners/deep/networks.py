"""The Q-networks' architecture and inputs."""

import flax.linen as nn
from jax import Array

from hrljax.envs import Spec
from hrljax.envs.wrappers import encode_one_hot


class MLP(nn.Module):
    """Dense layers with ReLU between them.

    flax's automatic layer names are table names in saved runs, such as `weights.Dense_0.kernel`.
    """

    layer_sizes: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        for size in self.layer_sizes[:-1]:
            inputs = nn.relu(nn.Dense(size)(inputs))
        return nn.Dense(self.layer_sizes[-1])(inputs)


def encode_observations(spec: Spec, observations: Array) -> Array:
    """Convert a batch of observations to network inputs: one-hot variables, or the features."""
    if spec.variables:
        return encode_one_hot(spec, observations)
    return observations[:, : spec.features]
