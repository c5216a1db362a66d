"""Config files: a complete run in TOML, with the keys of the command line."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from hrljax.config.blueprint import is_saved_object
from hrljax.config.keys import OWNERS, POINT_AXIS, flatten_keys, flatten_sweep, is_within
from hrljax.config.sweep import parse_listed_point
from hrljax.errors import InputError
from hrljax.fields import ensure_list

_FLAGS_AFFECTING_DEFAULT_STEPS = ("learner", "set", "sweep")
_SWEEP_ORDER_KEY = "sweep_order"  # TOML moves the axes whose values are tables after the others


def read_config(path: Path) -> dict[str, Any]:
    """Parse a TOML file, without validating its keys."""
    try:
        config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    order = [str(axis) for axis in ensure_list(config.pop(_SWEEP_ORDER_KEY, []))]
    if order and isinstance(sweep := config.get("sweep"), dict):
        config["sweep"] = {axis: sweep[axis] for axis in order if axis in sweep} | sweep
    return config


def format_config(config: Mapping[str, Any]) -> str:
    """Invert `read_config`."""
    if len(sweep := config.get("sweep", {})) > 1 and any(map(_list_tables, sweep.values())):
        config = {**config, _SWEEP_ORDER_KEY: list(sweep)}
    return tomli_w.dumps(config)


def apply_overrides(config: Mapping[str, object], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return `config` overridden by `flags`.

    Setting or sweeping a key replaces it in both `set` and `sweep`. A default that a saved config
    pinned is dropped if a flag changes a value that the default was derived from.
    """
    base = dict(config)
    if str(flags.get("device", base.get("device"))).lower() != str(base.get("device")).lower():
        base.pop("width", None)
    has_default_steps = base.get("steps", 0) == base.get("default_steps")
    if has_default_steps and any(map(flags.get, _FLAGS_AFFECTING_DEFAULT_STEPS)):
        del base["steps"]
        base.pop("window", None)
    if flags.get("start_from", base.get("start_from")) != base.get("start_from"):
        base.pop("start_step", None)

    merged = {**base, **flags}
    settings, sweep = flatten_keys(flags.get("set", {})), flatten_sweep(flags.get("sweep"))
    keys = {*settings, *flags.get("set", {}), *sweep} - {"env"}
    merged["set"] = _remove_keys(flatten_keys(base.get("set", {})), keys) | settings

    owners = [owner for owner in OWNERS if owner in flags or owner in sweep]
    axes = _remove_keys(flatten_sweep(base.get("sweep")), keys, owners)
    for axis, values in axes.items():
        if axis in (*OWNERS, POINT_AXIS) and isinstance(values, list):
            axes[axis] = [_remove_from_swept_value(axis, value, keys, owners) for value in values]
    # A setting that a listed point changes keeps its value in `set` for the other points.
    point_keys = [key for point in _list_tables(sweep.get(POINT_AXIS)) for key in point]
    merged["sweep"] = {key: axes[key] for key in axes if key not in point_keys} | sweep
    return merged


def _remove_keys(
    table: Mapping[str, Any], keys: Collection[str], owners: Collection[str] = ()
) -> dict[str, Any]:
    """Remove `keys`, with the keys nested in them, and `owners`."""
    return {
        key: value
        for key, value in table.items()
        if key not in owners and not any(is_within(key, removed_key) for removed_key in keys)
    }


def _remove_from_swept_value(
    key: str, value: object, keys: Collection[str], owners: Collection[str]
) -> object:
    """Remove `keys` and `owners` from a listed point, or from a saved learner or environment."""
    if is_saved_object(value):
        prefix = "env." if key == "env" else ""
        own_keys = [k.removeprefix(prefix) for k in keys if k.startswith(prefix)]
        unset_keys = _remove_keys(dict.fromkeys(value["unset"]), own_keys)
        settings = _remove_keys(flatten_keys(value["set"]), own_keys)
        return {**value, "set": settings, "unset": list(unset_keys)}
    if key == POINT_AXIS and isinstance(value, Mapping):
        point = _remove_keys(parse_listed_point(value), keys, owners)
        return {k: _remove_from_swept_value(k, v, keys, owners) for k, v in point.items()}
    return value


def _list_tables(values: object) -> list[Mapping[str, object]]:
    return [value for value in ensure_list(values) if isinstance(value, Mapping)]
