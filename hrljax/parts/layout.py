"""Tables over subsets of an environment's variables, concatenated into one flat array."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.envs import Spec
from hrljax.errors import InputError, create_unknown_name_error, format_bytes, format_integer
from hrljax.ops.indexing import materialize_indices

MAX_PAIRS = 2**31 - 2**20  # the range of int32 indices, less the padding of `TracedTables`
MAX_TABLES = 10_000

Table = tuple[tuple[str, ...], Array | np.ndarray]  # dimension names, and values


@dataclasses.dataclass(frozen=True)
class Layout:
    """The index of each state-action pair, in tables that are concatenated into one flat array.

    A state's actions are contiguous, so a pair's index is its state's row plus its action.

    Attributes:
        spec: the environment's spec.
        combinations: the names of each table's variables.
        names: the tables' names; by default, their variables joined by commas.
    """

    spec: Spec
    combinations: tuple[tuple[str, ...], ...]
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_variables(self.spec)
        object.__setattr__(self, "spec", self.spec.hashable())
        for name in itertools.chain(*self.combinations):
            if name not in self.spec.names:
                raise create_unknown_name_error("variable", name, self.spec.names)
        if self.size > MAX_PAIRS:
            raise InputError(
                f"the tables are too large: {format_integer(self.size)} values would need "
                f"{format_bytes(4 * self.size)} of memory per agent, "
                f"and the limit is {MAX_PAIRS:,} values"
            )

    @property
    def actions(self) -> int:
        """The number of actions."""
        return len(self.spec.actions)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each table's shape: its variables' sizes, and then the number of actions."""
        sizes = dict(self.spec.variables)
        return [(*(sizes[name] for name in names), self.actions) for names in self.combinations]

    @property
    def offsets(self) -> list[int]:
        """The start index of each table, and then the end of the last."""
        return [0, *itertools.accumulate(map(math.prod, self.shapes))]

    @property
    def size(self) -> int:
        """The total number of pairs in all tables."""
        return self.offsets[-1]

    @property
    def labels(self) -> tuple[str, ...]:
        """Each table's name."""
        return self.names or tuple(",".join(names) for names in self.combinations)

    def __len__(self) -> int:
        return len(self.combinations)

    def rows(self, observation: Array) -> Array:
        """Compute the index of action 0 in the observed state of each table, `int32[tables]`."""
        rows = jnp.asarray(self.offsets[:-1], jnp.int32)
        for variable, stride in enumerate(self._strides):
            rows += stride * observation[variable]
        return materialize_indices(rows)

    def row(self, table: int, observation: Array) -> Array | np.int32:
        """Compute only entry `table` of `rows`. It is a constant for a table without variables."""
        row = np.int32(self.offsets[table])
        for variable in np.flatnonzero(self._strides[:, table]):
            row += self._strides[variable, table] * observation[variable]
        return row

    def pairs(self, rows: Array) -> Array:
        """Compute the index of every action in `rows`, `int32[tables, actions]`."""
        return rows[:, None] + jnp.arange(self.actions, dtype=jnp.int32)[None, :]

    def split(self, name: str, flat: Array) -> dict[str, Table]:
        """Split `flat` into tables for `Learner.tables`, named `name` or `name[variables]`."""
        tables = zip(self._get_keys(name), self.combinations, self.pieces(flat), strict=True)
        return {key: ((*variables, "action"), values) for key, variables, values in tables}

    def split_states(self, name: str, flat: Array) -> dict[str, Table]:
        """Split as `split` does an array with one value per state, at index `row // actions`."""
        tables = self.split(name, jnp.repeat(flat, self.actions))
        return {key: (dims[:-1], values[..., 0]) for key, (dims, values) in tables.items()}

    def join(self, name: str, tables: Mapping[str, Array]) -> Array:
        """Concatenate tables into a flat array, which inverts `split` and `split_states`."""
        return jnp.concatenate([tables[key].ravel() for key in self._get_keys(name)])

    def pieces(self, flat: Array) -> list[Array]:
        """Split `flat` into one array per table, each with the table's shape."""
        slices = jnp.split(flat[: self.size], self.offsets[1:-1])
        return [values.reshape(shape) for values, shape in zip(slices, self.shapes, strict=True)]

    @functools.cached_property
    def _strides(self) -> np.ndarray:
        """`int32[variables, tables]`, with 0 where a table lacks a variable."""
        strides = np.zeros((len(self.spec.names), len(self)), np.int32)
        for table, (names, shape) in enumerate(zip(self.combinations, self.shapes, strict=True)):
            for axis, name in enumerate(names):
                strides[self.spec.names.index(name), table] = math.prod(shape[axis + 1 :])
        return strides

    def _get_keys(self, name: str) -> list[str]:
        return [name] if len(self) == 1 else [f"{name}[{label}]" for label in self.labels]


def combinations_of(
    spec: Spec, k: int | None, anchors: Sequence[str] = ()
) -> tuple[tuple[str, ...], ...]:
    """List the variables of each of SVC's sub-agents.

    Args:
        spec: the environment's spec.
        k: the number of variables per sub-agent. None means 4, or all if there are fewer.
        anchors: variables that every sub-agent must observe.

    Returns:
        Every combination of `k` of the environment's variables that includes the anchors.
    """
    _require_variables(spec)
    k = min(max(4, len(anchors)), len(spec.names)) if k is None else k
    if not len(anchors) <= k <= len(spec.names):
        raise InputError(
            f"k should be from {max(len(anchors), 1)} to {len(spec.names)}, "
            f"the number of variables ({', '.join(spec.names)}), not {k}"
        )
    candidates = [name for name in spec.names if name not in anchors]
    if (table_count := math.comb(len(candidates), k - len(anchors))) > MAX_TABLES:
        raise InputError(
            f"k = {k} creates {format_integer(table_count)} tables, and the limit is {MAX_TABLES:,}"
        )
    selections = itertools.combinations(candidates, k - len(anchors))
    return tuple((*anchors, *selection) for selection in selections)


def _require_variables(spec: Spec) -> None:
    if not spec.variables:
        raise InputError(
            "this learner needs an environment with discrete variables, not a feature vector: "
            "use --env binned:NAME, or Binned(env)"
        )
