"""The combinations of variables that index stable SVC's default tables."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hrljax.envs import Spec

DEFAULT_ORDER = 4  # the number of variables in a table
MAX_TABLES_PER_ORDER = 32
MAX_FULL_TABLE_SIZE = 100_000

type Combinations = tuple[tuple[str, ...], ...]


def select_combinations(spec: Spec, anchors: Sequence[str]) -> Combinations:
    """List tables of `DEFAULT_ORDER`, of `anchors` and one variable, and of all variables if small.

    Each has `anchors` and at least one other variable, if there is one. Low orders generalise
    soonest, but without anchors they alias so many states that they destabilise the policy.
    """
    others = [name for name in spec.names if name not in anchors]
    min_order = len(anchors) + 1 if anchors else DEFAULT_ORDER
    orders = {min(order, len(spec.names)) for order in (min_order, max(min_order, DEFAULT_ORDER))}
    if math.prod(size for _, size in spec.variables) * len(spec.actions) <= MAX_FULL_TABLE_SIZE:
        orders.add(len(spec.names))
    return tuple(
        (*anchors, *(others[index] for index in subset))
        for order in sorted(orders)
        for subset in _select_subsets(len(others), order - len(anchors))
    )


def _select_subsets(item_count: int, size: int) -> list[tuple[int, ...]]:
    """List every subset of `size` indices or, if there are too many, a sample that covers all."""
    if math.comb(item_count, size) <= MAX_TABLES_PER_ORDER:
        return list(itertools.combinations(range(item_count), size))
    subset_count = max(MAX_TABLES_PER_ORDER, -(-item_count // size))
    # Saved tables depend on this sample. NumPy guarantees that RandomState's stream never changes.
    generator, subsets = np.random.RandomState(0), dict[tuple[int, ...], None]()
    while len(subsets) < subset_count:
        indices = generator.permutation(item_count).tolist()
        indices += indices[: -item_count % size]
        subsets |= dict.fromkeys(map(tuple, map(sorted, itertools.batched(indices, size))))
    return sorted(itertools.islice(subsets, subset_count))
