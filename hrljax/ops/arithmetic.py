"""Arithmetic and reductions that round identically in every compiled program.

XLA chooses summation orders and fused multiply-adds per program. A difference of one bit soon
changes a greedy action, so these functions leave the compiler no such choice.
"""

from collections.abc import Sequence
from typing import overload

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

_MAX_UNROLLED_ROWS = 64


@overload
def multiply_without_fma(rate: Array, value: ArrayLike) -> Array: ...
@overload
def multiply_without_fma(rate: ArrayLike, value: Array) -> Array: ...
@overload
def multiply_without_fma(rate: float, value: float) -> float: ...
def multiply_without_fma(rate: ArrayLike, value: ArrayLike) -> ArrayLike:
    """Compute `rate * value`, rounded before any later addition.

    XLA fuses a product with a sum in some programs and not in others. Preventing that makes a
    result identical under `jit`, `vmap` and `train`. `rate` must be finite, and must not be a
    compile-time constant.
    """
    product, zero = rate * value, 0 * rate
    return product + zero


def sum_pairwise(values: Array) -> Array:
    """Sum along the first axis, in an order that does not depend on the compiler."""
    if len(values) > _MAX_UNROLLED_ROWS:
        half = len(values) // 2
        pair_sums = values[:half] + values[half : 2 * half]
        return sum_pairwise(jnp.concatenate([pair_sums, values[2 * half :]]))
    return _sum_terms(list(values))


def _sum_terms(terms: Sequence[Array]) -> Array:
    if len(terms) == 1:
        return terms[0]
    return lax.add(_sum_terms(terms[::2]), _sum_terms(terms[1::2]))


def max_pairwise(values: Sequence[Array]) -> Array:
    """Compute the elementwise maximum with a tree of comparisons.

    It does not propagate NaN as `jnp.maximum` does, which would lengthen every greedy step.
    """
    if len(values) == 1:
        return values[0]
    left, right = max_pairwise(values[::2]), max_pairwise(values[1::2])
    return jnp.where(left > right, left, right)


def min_with_index(values: Array) -> tuple[Array, Array]:
    """Return the minimum of non-negative floats along the first axis, and its first index.

    Non-negative floats are ordered as their bit patterns are, and integer comparisons vectorise
    where `argmin` does not.
    """
    bits = lax.bitcast_convert_type(jnp.asarray(values, jnp.float32), jnp.int32)

    def reduce_in_two_passes() -> tuple[Array, Array]:
        minimum, indices = bits.min(0), lax.broadcasted_iota(jnp.int32, bits.shape, 0)
        return minimum, jnp.where(bits == minimum[None], indices, len(bits)).min(0)

    def reduce_unrolled() -> tuple[Array, Array]:
        minimum, index = bits[0], jnp.zeros(bits.shape[1:], jnp.int32)
        for i, row in enumerate(list(bits)[1:], 1):
            index = lax.select(lax.lt(row, minimum), lax.full_like(index, i), index)
            minimum = lax.min(row, minimum)
        return minimum, index

    if len(bits) > _MAX_UNROLLED_ROWS:
        minimum, index = reduce_in_two_passes()
    elif bits.ndim > 1:
        # The lanes of a fused kernel divide a reduction, but each would repeat the unrolled form.
        minimum, index = lax.platform_dependent(
            kernel=reduce_in_two_passes, default=reduce_unrolled
        )
    else:
        minimum, index = lax.platform_dependent(cpu=reduce_in_two_passes, default=reduce_unrolled)
    return lax.bitcast_convert_type(minimum, jnp.float32), index
