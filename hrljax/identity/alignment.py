"""Reordering of saved tables for an environment that lists the same names in another order."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np

from hrljax.core.loop import Loop, create_key
from hrljax.errors import InputError
from hrljax.identity.record import SpecNames
from hrljax.parts import Table
from hrljax.parts.memory import format_age_name

# Besides the variables and their ages, the dimensions that can be matched in a reordered spec.
_MATCHABLE_DIMS = {"action", "reward", "reward_statistic", "detector_statistic"}


class TableAligner:
    """Matches actions and variables by name, and those whose names are not shared by position.

    Raises:
        InputError: if the order differs, and the learner has a table that cannot be reordered.
    """

    def __init__(self, saved_names: SpecNames | None, loop: Loop) -> None:
        self._names = SpecNames.from_spec(loop.spec)
        self._saved_names = saved_names or self._names
        self._action_order = _match_names(self._saved_names.actions, self._names.actions)
        self._dims: dict[str, tuple[str, ...]] = {}  # by table; empty if nothing is reordered
        for kind, saved, names in zip(
            SpecNames._fields, self._saved_names, self._names, strict=True
        ):
            if _match_names(saved, names) != list(range(len(names))):
                self._dims = self._dims or _get_table_dims(loop)
                self._validate_dims(kind, saved, names)

    def is_equivalent(self, other: "TableAligner") -> bool:
        """Return whether the two produce the same arrays from the same tables."""
        return self._dims == other._dims and (not self._dims or self._names == other._names)

    @property
    def is_reordering(self) -> bool:
        return bool(self._dims)

    def align_tables(self, tables: Mapping[str, Table]) -> dict[str, np.ndarray]:
        """Return the arrays of `tables`, with the names and axes that the learner expects."""
        arrays = {name: np.asarray(array) for name, (_, array) in tables.items()}
        if not self.is_reordering:
            return arrays
        saved, names = self._saved_names.variables, self._names.variables
        renamed = {
            saved[i]: name
            for i, name in zip(_match_names(saved, names), names, strict=True)
            if i < len(saved)
        }
        saved_keys = {_get_table_key(name, dims): name for name, (dims, _) in tables.items()}
        aligned = {}
        for name, dims in self._dims.items():
            if (saved_name := saved_keys.get(_get_table_key(name, dims))) is None:
                continue  # `Loop.restore_learner_state` reports it, unless it is optional
            saved_dims = [renamed.get(dim, dim) for dim in tables[saved_name][0]]
            if sorted(saved_dims) != sorted(dims):
                raise InputError(
                    f"the saved tables do not fit this environment: {name} is over "
                    f"{', '.join(saved_dims)} and needs {', '.join(dims)}"
                )
            array = arrays[saved_name].transpose([saved_dims.index(dim) for dim in dims])
            if "action" in dims and array.shape[dims.index("action")] == len(self._action_order):
                array = array.take(self._action_order, dims.index("action"))
            aligned[name] = array
        return aligned

    def _validate_dims(self, kind: str, saved: Sequence[str], names: Sequence[str]) -> None:
        dims = {dim for table_dims in self._dims.values() for dim in table_dims}
        age_names = map(format_age_name, self._names.variables)
        unknown_dims = dims - {*_MATCHABLE_DIMS, *self._names.variables, *age_names}
        if unknown_dims or (kind == "actions" and "action" not in dims):
            raise InputError(
                f"the saved tables have the {kind} {', '.join(saved)}, but this environment has "
                f"{', '.join(names)}, and this learner's tables cannot be reordered by name: "
                f"list the {kind} in the saved order"
            )


def _match_names(saved: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index in `saved` for each name. With different lengths, nothing is reordered."""
    if len(saved) != len(names) or len(set(names)) < len(names):
        return list(range(len(names)))
    unshared_indices = (
        index for index, name in enumerate(saved) if name not in names or name in saved[:index]
    )
    return [saved.index(name) if name in saved else next(unshared_indices) for name in names]


def _get_table_dims(loop: Loop) -> dict[str, tuple[str, ...]]:
    dims: dict[str, tuple[str, ...]] = {}

    def collect_dims() -> None:
        tables = loop.resolved_learner.tables(loop.create_learner_state(create_key(0)))
        dims.update((name, tuple(table[0])) for name, table in tables.items())

    try:
        jax.eval_shape(collect_dims)
    except (TypeError, IndexError):  # `tables` may need concrete arrays
        collect_dims()
    return dims


def _get_table_key(name: str, dims: Sequence[str]) -> str:
    """Return a table's name, with its variables sorted if it lists them, as `q[y,x]` does."""
    variables = [dim for dim in dims if dim != "action"]
    return name.replace(f"[{','.join(variables)}]", f"[{','.join(sorted(variables))}]")
