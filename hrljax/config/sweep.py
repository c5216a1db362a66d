"""Sweeps as plain data: the Cartesian product of some axes.

An axis is a setting, `learner`, `env`, or `point`, each of whose values is a table of those.
"""

import itertools
import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hrljax.config.blueprint import is_saved_object
from hrljax.config.keys import POINT_AXIS, flatten_sweep
from hrljax.envs import Env
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.learners import Learner
from hrljax.settings.registry import is_anonymous
from hrljax.settings.serialization import serialize_value

MAX_SWEEP_POINTS = 100_000
ENV_PREFIX = Env.key_prefix
_NUMBERED_NAME = re.compile(r".*[:.]<?(?P<name>\w+)>?#(?P<number>\d+)")

type Sweep = dict[str, list[Any]]  # the values on each axis; the last axis varies fastest
type SweepArgument = Mapping[str, Iterable[object]] | Iterable[Mapping[str, object]]


class SweepPoint(NamedTuple):
    """The environment and the learner for one combination of a sweep's values."""

    env: Env
    learner: Learner


def parse_sweep(sweep: object) -> Sweep:
    """Validate the argument `sweep`, and return its values as lists under dotted keys."""
    axes: Sweep = {}
    for key, values in flatten_sweep(sweep).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"the sweep over {key} should be a list of values, not {values!r}")
        axes[key] = list(itertools.islice(values, MAX_SWEEP_POINTS + 1))
        if not axes[key]:
            raise InputError(f"the sweep over {key} has no values")
    if count_points(axes) > MAX_SWEEP_POINTS:
        raise InputError(f"the sweep has too many points: the limit is {MAX_SWEEP_POINTS:,}")
    if get_listed_points(axes) or (axes and not isinstance(sweep, Mapping)):
        axes[POINT_AXIS] = list(map(parse_listed_point, axes[POINT_AXIS]))
        for key in axes.keys() & list_keys(axes[POINT_AXIS]):
            raise InputError(f"{key} is both swept and set by a point of the sweep")
    return axes


def parse_listed_point(point: object) -> dict[str, object]:
    """Flatten only a nested `env` table. Any other table is the whole value of its setting."""
    if not isinstance(point, Mapping):
        raise InputError(f"a sweep point should be a table of settings, not {point!r:.60}")
    settings: dict[object, object] = {}
    for key, value in point.items():
        is_nested = key == "env" and isinstance(value, Mapping) and not is_saved_object(value)
        settings |= {ENV_PREFIX + k: v for k, v in value.items()} if is_nested else {key: value}
    return {str(key).removesuffix("_"): value for key, value in settings.items()}


def count_points(sweep: Sweep) -> int:
    return math.prod(map(len, sweep.values()))


def get_listed_points(sweep: Sweep) -> list[dict[str, Any]]:
    """Return the tables on the axis `point`. A setting of that name has other values."""
    points = sweep.get(POINT_AXIS, [])
    return points if points and isinstance(points[0], Mapping) else []


def list_keys(tables: Iterable[Mapping[str, object]]) -> list[str]:
    """List the keys that any of `tables` has, in the order of their first use."""
    return list(dict.fromkeys(key for table in tables for key in table))


def list_swept_keys(sweep: Sweep) -> list[str]:
    """List the settings, and `learner` and `env`, that any sweep point changes."""
    points = get_listed_points(sweep)
    return [
        key
        for axis in sweep
        for key in (list_keys(points) if axis == POINT_AXIS and points else [axis])
    ]


def list_swept_values(sweep: Sweep, key: str) -> list[Any]:
    """List the values of `key`, on its own axis or in the listed points that have it."""
    return sweep.get(key) or [point[key] for point in get_listed_points(sweep) if key in point]


def get_point_changes(sweep: Sweep, point_index: int) -> dict[str, Any]:
    """Return the value of each key that one sweep point changes."""
    changes: dict[str, Any] = {}
    for axis, index in get_position(sweep, point_index).items():
        is_table = axis == POINT_AXIS and get_listed_points(sweep)
        changes |= sweep[axis][index] if is_table else {axis: sweep[axis][index]}
    return changes


def iterate_point_changes(sweep: Sweep) -> Iterator[dict[str, Any]]:
    return (get_point_changes(sweep, index) for index in range(count_points(sweep)))


def get_position(sweep: Sweep, point_index: int) -> dict[str, int]:
    """Return a sweep point's index on each axis."""
    indices = np.unravel_index(point_index, [len(values) for values in sweep.values()])
    return dict(zip(sweep, map(int, indices), strict=True))


def get_swept_settings(sweep: Sweep, point_index: int) -> dict[str, Any]:
    """Return `get_point_changes` of a serialized sweep, with labels for `learner` and `env`."""
    changes = get_point_changes(sweep, point_index).items()
    return {key: value["label"] if is_saved_object(value) else value for key, value in changes}


def find_point_index(sweep: Sweep, where: Mapping[str, object]) -> int:
    """Find the point of a serialized sweep that has the values in `where`."""
    labels = {key.removesuffix("_"): format_sweep_label(value) for key, value in where.items()}
    known_keys, point_index = dict.fromkeys([*list_swept_keys(sweep), *sweep]), 0
    for key in labels.keys() - known_keys.keys():
        raise create_unknown_name_error("swept setting", key, known_keys)
    for axis, values in sweep.items():
        if axis == POINT_AXIS and get_listed_points(sweep):
            index = _find_listed_point(values, labels)
        else:
            index = _find_value(axis, values, labels)
        point_index = point_index * len(values) + index
    return point_index


def _find_value(key: str, values: Sequence[object], selection: Mapping[str, object]) -> int:
    labels = [format_sweep_label(value) for value in values]
    if len(labels) == 1 and key not in selection:
        return 0
    if (label := selection.get(key)) is None or label not in labels:
        raise InputError(
            f"choose a value of the swept setting {key} from {labels}, "
            f"with where (--where {key}=VALUE)"
        )
    return labels.index(label)


def _find_listed_point(points: Sequence[dict[str, Any]], selection: Mapping[str, object]) -> int:
    """Find the only point with the selected values or, of several, the one that has no others."""
    expected = {key: selection[key] for key in [*list_keys(points), POINT_AXIS] if key in selection}
    labelled = [{key: format_sweep_label(value) for key, value in p.items()} for p in points]
    matches = [
        index
        for index, labels in enumerate(labelled)
        if expected.items() <= (labels | {POINT_AXIS: index}).items()
    ]
    if len(matches) > 1:
        matches = [index for index in matches if labelled[index] == expected]
    if len(matches) != 1:
        raise InputError(
            f"choose one of the sweep points {labelled!s:.300} by its settings or its index, "
            f"with where (--where {POINT_AXIS}=0)"
        )
    return matches[0]


def create_sweep_coords(sweep: Sweep) -> dict[str, tuple[str, np.ndarray]]:
    """Create the coordinates of a serialized sweep, as `(axis, labels)` by name.

    Listed points are numbered, and each of their keys is NaN or "" at a point that omits it.
    """
    coords = {}
    for axis, values in sweep.items():
        if axis == POINT_AXIS and get_listed_points(sweep):
            coords[axis] = axis, np.arange(len(values))
            for key in list_keys(values):
                coords[key] = axis, _create_labels([point.get(key) for point in values])
        else:
            coords[axis] = axis, _create_labels(values)
    return coords


def _create_labels(values: Sequence[object]) -> np.ndarray:
    labels = [None if value is None else format_sweep_label(value) for value in values]
    is_text = any(isinstance(label, str) for label in labels)
    missing = "" if is_text else np.nan
    return np.array([missing if x is None else x for x in labels], str if is_text else None)


def format_sweep_label(value: object) -> int | float | str:
    """Format a swept value as a coordinate: a number or a name unchanged, and the rest as text."""
    if is_saved_object(value):
        return value["label"]
    serialized = serialize_value(value)
    if isinstance(serialized, str) and len(lines := serialized.splitlines()) > 1:
        # A text map is labelled with its size and a checksum.
        return f"{len(lines[0])}x{len(lines)}-{zlib.crc32(serialized.encode()):08x}"
    if is_anonymous(serialized) and (match := _NUMBERED_NAME.fullmatch(serialized)):
        return f"{match['name']}#{match['number']}"
    if isinstance(serialized, int | float | str):
        return serialized
    return json.dumps(serialized, separators=(",", ":"))
