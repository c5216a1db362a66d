"""Detection of a lasting drop in the reward, which indicates that the environment has changed."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from hrljax.ops.arithmetic import multiply_without_fma
from hrljax.ops.sharding import cond

BLOCK_STEPS = 2000
MIN_BLOCK_COUNT = 10  # in the running statistics, before a block can count as low
STATISTICS_RATE = 0.05  # of the running mean and variance, for each block
THRESHOLD = 5.0  # in standard deviations of a block's mean reward
LOW_BLOCK_COUNT = 2  # the number of consecutive low blocks that is a change


class ChangeDetector(NamedTuple):
    """Compares the mean reward of each block of steps with that of the earlier blocks.

    Every field is a `float32` scalar, so that they can be stacked into one table.

    Attributes:
        change_step: the step at which the last change was detected, or 0.
        reward_sum: the total reward of the current block.
        step_count: the number of steps in the current block.
        block_count: the number of blocks in `mean` and `variance`, which a change resets.
        mean: the running mean of the blocks' mean rewards, excluding low blocks.
        variance: their running variance.
        low_block_count: the number of consecutive low blocks so far.
    """

    change_step: Array
    reward_sum: Array
    step_count: Array
    block_count: Array
    mean: Array
    variance: Array
    low_block_count: Array

    @classmethod
    def create(cls) -> Self:
        """Create a detector that has observed no reward."""
        return cls(*jnp.zeros(len(cls._fields), jnp.float32))

    def add_reward(self, reward: Array, t: Array, tolerance: Array) -> Self:
        """Add the reward of step `t`. A block's mean is low only if it drops over `tolerance`."""
        detector = self._replace(
            reward_sum=self.reward_sum + reward, step_count=self.step_count + 1
        )
        is_block_end = detector.step_count >= BLOCK_STEPS
        return cond(is_block_end, lambda: detector._end_block(t, tolerance), lambda: detector)

    def _end_block(self, t: Array, tolerance: Array) -> Self:
        error = multiply_without_fma(self.reward_sum, 1 / BLOCK_STEPS) - self.mean
        margin = multiply_without_fma(jnp.sqrt(self.variance), THRESHOLD) + tolerance
        is_low = (self.block_count >= MIN_BLOCK_COUNT) & (error < -margin)

        rate = jnp.where(is_low, 0, jnp.maximum(1 / (self.block_count + 1), STATISTICS_RATE))
        mean_change = multiply_without_fma(rate, error)
        variance = self.variance + multiply_without_fma(mean_change, error)
        cleared = self.create()
        updated = cleared._replace(
            change_step=self.change_step,
            block_count=self.block_count + ~is_low,
            mean=self.mean + mean_change,
            variance=multiply_without_fma(1 - rate, variance),
            low_block_count=jnp.where(is_low, self.low_block_count + 1, 0),
        )
        has_changed = updated.low_block_count >= LOW_BLOCK_COUNT
        return jax.tree.map(
            lambda new, old: jnp.where(has_changed, new, old),
            cleared._replace(change_step=t),
            updated,
        )
