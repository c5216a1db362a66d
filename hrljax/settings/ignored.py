"""The rejection of a setting that differs from its default, but that other settings disable."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

from hrljax.errors import InputError
from hrljax.settings.serialization import serialize_value
from hrljax.settings.validation import get_setting_fields, get_setting_key

_are_ignored_settings_allowed = contextvars.ContextVar("allow_ignored_settings", default=False)


class HasIgnoredSettings:
    """The part of `Settings` that declares which settings have no effect.

    Attributes:
        key_prefix: the prefix of this class's keys on the command line, such as `env.`.
        overriding_keys: the settings that `replace` may change even if that disables others.
    """

    key_prefix: ClassVar[str] = ""
    overriding_keys: ClassVar[tuple[str, ...]] = ()

    def find_ignored_settings(self) -> dict[str, str]:
        """Return the settings that can change no action or reward, given the other settings.

        Passing one of them a value other than its default raises `InputError`. Any setting that is
        not static may be traced here.

        Returns:
            For each key, the condition that disables it, such as `{"hidden": "network is set"}`.
                An override adds to the result of `super()`, or removes a key that it uses.
        """
        return {}


class IgnoredSetting(NamedTuple):
    condition: str
    is_default: bool


type IgnoredSettings = dict[str, IgnoredSetting]  # by the dotted key that `--set` accepts


@contextlib.contextmanager
def allow_ignored_settings() -> Iterator[None]:
    """Disable the check, to load saved settings or to build one point of a sweep."""
    token = _are_ignored_settings_allowed.set(True)
    try:
        yield
    finally:
        _are_ignored_settings_allowed.reset(token)


def collect_ignored_settings(*objects: HasIgnoredSettings) -> IgnoredSettings:
    """Collect the ignored settings of `objects`, and of the objects that are their settings."""
    return {
        settings.key_prefix + key: ignored
        for settings in objects
        for key, ignored in _iterate_ignored_settings(settings)
    }


def intersect_ignored_settings(points: Iterable[Iterable[HasIgnoredSettings]]) -> IgnoredSettings:
    """Collect the settings that all `points` ignore. One is the default if it is at every point."""
    remaining_points = iter(points)
    common = collect_ignored_settings(*next(remaining_points))
    while common and (point := next(remaining_points, None)) is not None:
        common = {
            key: ignored if common[key].is_default else common[key]
            for key, ignored in collect_ignored_settings(*point).items()
            if key in common
        }
    return common


def reject_ignored_settings(
    ignored_settings: Mapping[str, IgnoredSetting], exempt_keys: Iterable[str] = ()
) -> None:
    """Raise `InputError` for the first setting that is neither its default nor in `exempt_keys`."""
    if _are_ignored_settings_allowed.get():
        return
    exempt = set(exempt_keys)
    for key, (condition, is_default) in ignored_settings.items():
        if not is_default and key not in exempt:
            raise InputError(f"{key} has no effect when {condition}: leave {key} at its default")


def _iterate_ignored_settings(settings: HasIgnoredSettings) -> Iterator[tuple[str, IgnoredSetting]]:
    conditions = settings.find_ignored_settings()
    for field in get_setting_fields(type(settings)):
        key, value = get_setting_key(field), getattr(settings, field.name)
        if key in conditions:
            yield key, IgnoredSetting(conditions[key], _is_default(field, value))
        elif isinstance(value, HasIgnoredSettings):
            for nested_key, ignored in _iterate_ignored_settings(value):
                yield f"{key}.{nested_key}", ignored


def _is_default(field: dataclasses.Field[object], value: object) -> bool:
    """Return whether `value` is unset or known to equal the default, as a traced value is not."""
    try:
        return value is None or serialize_value(value) == serialize_value(field.default)
    except TypeError:  # a tracer has no `tolist`
        return False
