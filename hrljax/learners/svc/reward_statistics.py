"""The running statistics that stable SVC subtracts from each reward.

They make its exploration independent of the rewards' scale, which no environment need declare.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from hrljax.ops.arithmetic import multiply_without_fma

MEAN_RATE = 0.01  # times α. At a rate that does not fall with α, ρ can follow a policy's collapse.
VARIANCE_RATE = 0.003


class RewardStatistics(NamedTuple):
    """Running statistics of the rewards. The table `reward_statistics` has them in this order.

    Attributes:
        reward_count: the number of rewards, which saturates at 2²⁴ as a `float32`.
        mean: ρ, the estimate of the reward per step.
        variance: the recent mean of (r - ρ)².
        deviation: σ, the largest square root of `variance` so far.
        magnitude: the largest |r| so far.
    """

    reward_count: Array
    mean: Array
    variance: Array
    deviation: Array
    magnitude: Array

    @classmethod
    def create(cls) -> Self:
        """Create the statistics of no rewards."""
        return cls(*jnp.zeros(len(cls._fields), jnp.float32))

    def add_reward(self, reward: Array, value_change: Array, alpha: Array) -> Self:
        """Update with one step. Adding `value_change`, Q' - Q, smooths out periodic rewards."""
        count = self.reward_count + 1
        mean_rate = jnp.maximum(1 / count, MEAN_RATE * alpha)
        mean = self.mean + multiply_without_fma(mean_rate, reward + value_change - self.mean)
        variance_error = multiply_without_fma(reward - mean, reward - mean) - self.variance
        variance_rate = jnp.maximum(1 / count, VARIANCE_RATE)
        variance = self.variance + multiply_without_fma(variance_rate, variance_error)
        deviation = jnp.maximum(self.deviation, jnp.sqrt(variance))
        return type(self)(
            count, mean, variance, deviation, jnp.maximum(self.magnitude, abs(reward))
        )
