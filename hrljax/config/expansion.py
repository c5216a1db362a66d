"""The expansion of a sweep into an environment and a learner at each point, and its saved form."""

import collections
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from hrljax.config.blueprint import Blueprint, SavedObject, parse_blueprint, serialize_object
from hrljax.config.keys import OWNERS, POINT_AXIS, exclude_keys, flatten_keys, get_owner, is_within
from hrljax.config.sweep import (
    ENV_PREFIX,
    Sweep,
    SweepPoint,
    format_sweep_label,
    get_listed_points,
    get_point_changes,
    iterate_point_changes,
    list_keys,
    list_swept_keys,
)
from hrljax.envs import Env
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.learners import Learner
from hrljax.settings.ignored import (
    allow_ignored_settings,
    collect_ignored_settings,
    intersect_ignored_settings,
    reject_ignored_settings,
)
from hrljax.settings.registry import is_anonymous
from hrljax.settings.serialization import serialize_value


def expand_sweep(env: Env, learner: Learner, sweep: Sweep) -> tuple[list[SweepPoint], Sweep]:
    """Return every sweep point, and the sweep with its values validated and serialized.

    A setting is rejected as having no effect only if it has none at any point.
    """
    points = list(iterate_points(env, learner, sweep))
    unswept_keys = exclude_keys(collect_ignored_settings(env, learner), list_swept_keys(sweep))
    reject_ignored_settings(intersect_ignored_settings(points), exempt_keys=unswept_keys)
    serialized: Sweep = {}
    stride, owners = len(points), list_swept_owners(sweep, learner)
    for axis, values in sweep.items():
        stride //= len(values)
        axis_points = points[: stride * len(values) : stride]
        if axis == POINT_AXIS and get_listed_points(sweep):
            serialized[axis] = _serialize_listed_points(axis_points, sweep, owners)
        elif axis in owners:
            swept_keys = [list_swept_keys(sweep)] * len(values)
            serialized[axis] = _serialize_objects(axis, axis_points, swept_keys)
        else:
            serialized[axis] = _serialize_values(axis, axis_points, values)
        _reject_duplicates(axis, serialized[axis])
    return points, serialized


def list_swept_owners(sweep: Sweep, learner: Learner | Blueprint | None) -> list[str]:
    """List which of "learner" and "env" the sweep replaces. A setting's name takes precedence."""
    setting_keys = learner.get_setting_keys() if learner else []
    return [key for key in list_swept_keys(sweep) if key in OWNERS and key not in setting_keys]


def iterate_points(env: Env, learner: Learner, sweep: Sweep) -> Iterator[SweepPoint]:
    """Yield each sweep point, with the last axis varying fastest."""
    owners = list_swept_owners(sweep, learner)
    return (_create_point(env, learner, c, owners) for c in iterate_point_changes(sweep))


def create_base_point(
    env: Env | Blueprint, learner: Learner | Blueprint, sweep: Sweep
) -> SweepPoint:
    """Create the first sweep point, without the changes that another point would inherit."""
    points, owners = get_listed_points(sweep), list_swept_owners(sweep, learner)
    changes = {
        key: value
        for key, value in get_point_changes(sweep, 0).items()
        if key in sweep or get_owner(key) in owners or all(key in point for point in points)
    }
    return _create_point(env, learner, changes, owners)


def _create_point(
    env: Env | Blueprint,
    learner: Learner | Blueprint,
    changes: Mapping[str, object],
    owners: Collection[str],
) -> SweepPoint:
    if "env" in owners and "env" in changes:
        env = _select_replacement("env", changes["env"], env)
    if "learner" in owners and "learner" in changes:
        learner = _select_replacement("learner", changes["learner"], learner)
    settings = {key: value for key, value in changes.items() if key not in owners}
    try:
        env_changes, learner_changes = split_settings(
            settings, [*learner.get_setting_keys(), *env.get_setting_keys()]
        )
    except InputError as error:
        if not owners:
            raise
        names = " in ".join(getattr(x, "cls", type(x)).__name__ for x in (learner, env))
        raise InputError(f"at the sweep point of {names}: {error}") from None
    with allow_ignored_settings():
        return SweepPoint(env.changed(env_changes), learner.changed(learner_changes))


def _select_replacement(owner: str, value: object, base: object) -> Any:
    """Resolve a swept "learner" or "env". The bare name of the class of `base` selects `base`."""
    if isinstance(value, Learner if owner == "learner" else Env):
        return value
    blueprint = parse_blueprint(owner, value)
    is_bare_name = isinstance(value, str) and not blueprint.settings
    return base if is_bare_name and blueprint.cls is type(base) else blueprint


def split_settings(
    settings: Mapping[str, object], known_keys: Sequence[str]
) -> tuple[dict[str, object], dict[str, object]]:
    """Split `settings` into the environment's, without their prefix, and the learner's."""
    env_settings, learner_settings = dict[str, object](), dict[str, object]()
    for key, value in settings.items():
        if not any(is_within(key, known_key) for known_key in known_keys):
            suggestions = [ENV_PREFIX + key] if ENV_PREFIX + key in known_keys else known_keys
            raise create_unknown_name_error("setting", key, suggestions)
        target = env_settings if key.startswith(ENV_PREFIX) else learner_settings
        target[key.removeprefix(ENV_PREFIX)] = value
    return env_settings, learner_settings


def _serialize_listed_points(
    points: Sequence[SweepPoint], sweep: Sweep, owners: Collection[str]
) -> list[dict[str, object]]:
    """Serialize the axis `point`. If one point names a learner or an environment, all do."""
    tables = get_listed_points(sweep)
    serialized: list[dict[str, object]] = [{} for _ in tables]
    for key in sorted(list_keys(tables), key=lambda key: key not in owners):
        indices = [i for i, table in enumerate(tables) if key in table or key in owners]
        values: Sequence[object]
        if key in owners:
            values = _serialize_objects(key, points, [[*sweep, *table] for table in tables])
        else:
            key_points = [points[i] for i in indices]
            values = _serialize_values(key, key_points, [tables[i][key] for i in indices])
        for index, value in zip(indices, values, strict=True):
            serialized[index][key] = value
    return serialized


def _serialize_values(key: str, points: Sequence[SweepPoint], values: list[object]) -> list[object]:
    """Serialize a setting at `points`. Distinct objects that share a name get the suffix `#N`.

    All optax optimisers share one. N is the object's first position in `values`, from 1, so a
    repeated object is still detected.
    """
    names = [_serialize_setting(point, key) for point in points]
    return [
        f"{name}#{values.index(value) + 1}"
        if is_anonymous(name) and names.count(name) > 1
        else name
        for name, value in zip(names, values, strict=True)
    ]


def _serialize_setting(point: SweepPoint, key: str) -> object:
    value = serialize_value(point.env if key.startswith(ENV_PREFIX) else point.learner)
    for part in key.removeprefix(ENV_PREFIX).split("."):
        value = value.get(part)
    if value is None:
        raise InputError(f"the sweep over {key} should contain values, not None")
    return value


def _serialize_objects(
    owner: str, points: Sequence[SweepPoint], swept_keys: Sequence[Collection[str]]
) -> list[SavedObject]:
    """Serialize each point's "learner" or "env".

    Objects that share a name are labelled with the settings in which they differ, except for
    that point's `swept_keys`, which have labels of their own.
    """
    objects = [getattr(point, owner) for point in points]
    serialized = list(map(serialize_object, objects))
    shown_keys = []
    tables_by_label = collections.defaultdict[str, dict[int, dict[str, object]]](dict)
    for index, (saved, keys) in enumerate(zip(serialized, swept_keys, strict=True)):
        tables_by_label[saved["label"]][index] = flatten_keys(saved["set"])
        own_keys = (key for key in keys if get_owner(key) == owner)
        shown_keys.append([key.removeprefix(ENV_PREFIX) for key in own_keys])
    for tables in tables_by_label.values():
        for key in list_keys(tables.values()):
            values = {
                i: t.get(key) for i, t in tables.items() if exclude_keys([key], shown_keys[i])
            }
            if all(map(is_anonymous, values.values())):
                originals = [_get_setting(objects[index], key) for index in values]
                values = {
                    i: f"#{originals.index(x) + 1}" for i, x in zip(values, originals, strict=True)
                }
            if len(set(map(format_sweep_label, values.values()))) > 1:
                for index, value in values.items():
                    if value is not None:
                        serialized[index]["label"] += f" {key}={format_sweep_label(value)}"
    return serialized


def _get_setting(settings: Any, key: str) -> object:
    for part in key.split("."):
        settings = (settings if isinstance(settings, Mapping) else settings.as_plain())[part]
    return settings


def _reject_duplicates(axis: str, values: Sequence[object]) -> None:
    label, count = collections.Counter(map(format_sweep_label, values)).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"the sweep over {axis} should contain each value once, but repeats {label!s:.100}"
        )
