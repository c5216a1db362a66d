"""Dotted setting keys, such as `env.size` and `alpha.end`."""

from collections.abc import Collection, Iterable, Mapping

from hrljax.errors import InputError

OWNERS = ("learner", "env")  # of settings; a sweep can replace either one
POINT_AXIS = "point"  # the axis of a sweep whose values are tables of settings


def flatten_keys(settings: object) -> dict[str, object]:
    """Flatten nested tables of settings to dotted keys, and spell `lambda_` as `lambda`."""
    if not isinstance(settings, Mapping):
        raise InputError(f"set and sweep should each be a table of settings, not {settings!r:.60}")
    flattened: dict[str, object] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flattened |= {f"{key}.{subkey}": item for subkey, item in flatten_keys(value).items()}
        else:
            flattened[str(key).removesuffix("_")] = value
    return flattened


def flatten_sweep(sweep: object) -> dict[str, object]:
    """Apply `flatten_keys` to a sweep's axes. A list of points is short for the axis `point`."""
    if isinstance(sweep, Iterable) and not isinstance(sweep, Mapping | str):
        return {POINT_AXIS: sweep}
    return flatten_keys(sweep or {})


def get_owner(key: str) -> str:
    """Return "env" or "learner": the object that a key replaces, or whose setting it is."""
    return "env" if is_within(key, "env") else "learner"


def is_within(key: str, parent_key: str) -> bool:
    """Return whether `key` is `parent_key` or is nested in it, as `alpha.end` is in `alpha`."""
    return key == parent_key or key.startswith(parent_key + ".")


def exclude_keys(keys: Iterable[str], excluded_keys: Collection[str]) -> list[str]:
    """Return the `keys` that neither equal, contain nor are nested in any of `excluded_keys`."""
    return [
        key
        for key in keys
        if not any(is_within(key, other) or is_within(other, key) for other in excluded_keys)
    ]
