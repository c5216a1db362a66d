"""The loops behind `hrljax.unroll`, which divide any number of steps into windows and blocks.

Every loop has a static length, which `grad` requires and which spares a GPU from synchronising
with the host.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hrljax.core import monitors
from hrljax.core.loop import Draws, Loop, Moment, State
from hrljax.core.records import (
    Record,
    collect_metrics,
    compute_means,
    flatten_metrics,
    infer_quantities,
)
from hrljax.fields import KernelChoice
from hrljax.ops.barriers import prevent_constant_folding
from hrljax.ops.random import BLOCK_SIZE
from hrljax.ops.sharding import cond, match_varying_axes


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def run_windows(
    loop: Loop,
    state: State,
    step_count: int,
    window: int,
    records: tuple[Record, ...],
    kernel: KernelChoice,
) -> tuple[State, dict[str, Array]]:
    """Take `step_count` steps. Return the final state, and each metric's mean in each window."""
    loop, state = prevent_constant_folding(loop), match_varying_axes(state, state, loop)
    quantities = infer_quantities(loop, state, records)
    column_count = sum(quantity.column_count for quantity in quantities)
    zeros = match_varying_axes(jnp.zeros(column_count, jnp.float32), state)

    def accumulate(sums: Array, i: Array, moment: Moment) -> Array:
        return sums + flatten_metrics(collect_metrics(moment, records))

    def run_short_segments(state: State, count: int, length: int) -> tuple[State, Array]:
        """Implement `run_segments` for at most `BLOCK_SIZE` steps in total."""
        draws = _generate_next_draws(loop, state, count * length)
        draws = jax.tree.map(lambda leaf: leaf.reshape(count, length, *leaf.shape[1:]), draws)
        state, sums = lax.scan(
            lambda state, draws: loop.run(state, draws, 0, length, accumulate, zeros, kernel),
            state,
            draws,
            count,
        )
        return advance_step_count(state, count * length), sums

    def run_segments(state: State, count: int, length: int) -> tuple[State, Array]:
        """Run `count` segments of `length` steps, and return their sums, `[count, columns]`."""
        if not count * length:
            return state, jnp.zeros((count, column_count), jnp.float32)
        if count * length <= BLOCK_SIZE:
            return run_short_segments(state, count, length)
        if count == 1:
            state, block_sums = run_segments(state, length // BLOCK_SIZE, BLOCK_SIZE)
            state, remainder_sums = run_segments(state, 1, length % BLOCK_SIZE)
            return state, block_sums.sum(0, keepdims=True) + remainder_sums
        group_size = max(BLOCK_SIZE // length, 1)
        state, sums = lax.scan(
            lambda state, _: run_segments(state, group_size, length),
            state,
            length=count // group_size,
        )
        state, remainder_sums = run_segments(state, count % group_size, length)
        return state, jnp.concatenate([sums.reshape(-1, column_count), remainder_sums])

    window_count, remainder = divmod(step_count, window)
    initial_infinities = monitors.find_infinities(state)
    state, sums = run_segments(state, window_count, window)
    state, remainder_sums = run_segments(state, 1, remainder)
    lengths = np.full((window_count, 1), window, np.float32)
    if 2 * remainder >= window or not window_count:
        sums = jnp.concatenate([sums, remainder_sums])
        lengths = np.append(lengths, np.full((1, 1), remainder, np.float32), axis=0)
    elif remainder:
        sums = sums.at[-1:].add(remainder_sums)
        lengths[-1] += remainder
    sums = jnp.where(monitors.has_diverged(state, initial_infinities), jnp.nan, sums)
    return state, compute_means(quantities, sums, jnp.asarray(lengths) if remainder else window)


def advance_step_count(state: State, step_count: int) -> State:
    """Add `step_count` to the state's `block` and `offset`."""
    block_count, offset = jnp.divmod(state.offset + step_count, BLOCK_SIZE)
    return state.replace(block=state.block + block_count, offset=offset)


def _generate_next_draws(loop: Loop, state: State, step_count: int) -> Draws:
    """Generate the draws of the next `step_count` steps, which may extend into the next block."""

    def generate_block(block_offset: Array) -> Draws:
        def generate_draws() -> Draws:
            return loop.generate_draws(state.key, state.block + block_offset)

        def create_padding() -> Draws:
            return jax.tree.map(jnp.zeros_like, jax.eval_shape(generate_draws))

        is_needed = state.offset + step_count > block_offset * BLOCK_SIZE
        return cond(is_needed, generate_draws, create_padding)

    def slice_steps(leaf: Array) -> Array:
        return lax.dynamic_slice_in_dim(lax.collapse(leaf, 0, 2), state.offset, step_count)

    # The draws take as long to compile as the step, and `lax.map` compiles them only once.
    return jax.tree.map(slice_steps, lax.map(generate_block, jnp.arange(2, dtype=jnp.int32)))
