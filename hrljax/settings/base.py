"""The base class of environments, learners and schedules: frozen pytrees of validated settings."""

import abc
import contextlib
import dataclasses
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, Self

import jax
from flax import struct

from hrljax.errors import InputError
from hrljax.settings.ignored import (
    HasIgnoredSettings,
    allow_ignored_settings,
    collect_ignored_settings,
    reject_ignored_settings,
)
from hrljax.settings.registry import is_anonymous
from hrljax.settings.serialization import serialize_value
from hrljax.settings.validation import (
    get_required_fields,
    get_setting_fields,
    get_setting_key,
    validate_fields,
)


class _SettingsMeta(abc.ABCMeta):
    """Routes constructor calls through `Settings.create`, which validates them."""

    def __call__(cls: Any, /, *args: object, **kwargs: object) -> Any:
        # Only JAX and `replace` pass `static_shapes`. Their values may be tracers or vmap axes,
        # which cannot be validated.
        if "static_shapes" in kwargs:
            return super().__call__(**kwargs)
        names = [field.name for field in get_setting_fields(cls)]
        if len(args) > len(names):
            raise InputError(
                f"{cls.__name__} has only {len(names)} settings, "
                f"but got {len(args)} positional arguments"
            )
        return cls.create(dict(zip(names, args, strict=False)) | kwargs)


class Settings(HasIgnoredSettings, struct.PyTreeNode, metaclass=_SettingsMeta):
    """The base of environments, learners and schedules: a frozen `flax.struct` dataclass.

    Declare each field with `hrljax.setting`. The constructor validates each value against the
    field's type annotation. `replace` does not, so it accepts tracers and batches. Both reject a
    setting that has no effect: see `find_ignored_settings`.

    Attributes:
        static_shapes: the stored result of `compute_static_shapes`.
    """

    static_shapes: Any = struct.field(
        pytree_node=False, default=None, kw_only=True, repr=False, compare=False
    )

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        # flax assigns its own `replace` to every subclass, so it cannot be inherited.
        cls.replace = _replace_fields  # type: ignore[method-assign, assignment]

    @classmethod
    def get_setting_keys(cls) -> list[str]:
        """Return the keys that `--set` accepts for this class."""
        return [cls.key_prefix + get_setting_key(field) for field in get_setting_fields(cls)]

    @classmethod
    def create(cls, values: Mapping[str, object]) -> Self:
        """Create an instance, validating each setting alone and then their combination.

        Args:
            values: the settings by key. A dotted key such as `alpha.end` sets a nested value.
        """
        if missing_methods := sorted(cls.__abstractmethods__):
            raise InputError(
                f"{cls.__name__} is abstract: it must define {', '.join(missing_methods)}"
            )
        fields = validate_fields(cls, _nest_dotted_keys(cls, values), cls.key_prefix)
        for field in get_required_fields(cls):
            if field.name not in fields:
                raise InputError(f"{cls.__name__} needs a value for {get_setting_key(field)}")
        instance: Self = type.__call__(cls, **fields)
        if not has_traced_leaves(instance):
            instance.check()
        reject_ignored_settings(collect_ignored_settings(instance))
        _store_static_shapes(instance)
        return instance

    def compute_static_shapes(self) -> Hashable:
        """Compute the array sizes that depend on settings, for use while those are traced.

        The result is stored in the static field `static_shapes`, which `jit` and `vmap` preserve.
        The constructor calls this method, and `replace` calls it again. If any leaf is traced,
        `replace` does so only when it changes a setting that this method reads.

        An override must not call `replace`, which would recurse: use `dataclasses.replace`.
        """
        return None

    def check(self) -> None:
        """Raise `InputError` if the settings, each valid alone, are inconsistent."""

    def values(self) -> dict[str, Any]:
        """Return the settings, by the keys that `--set` accepts."""
        return {
            get_setting_key(field): getattr(self, field.name)
            for field in get_setting_fields(type(self))
        }

    def as_plain(self) -> Mapping[str, object]:
        """Return the mapping that represents this object when it is a setting of another."""
        return self.values()

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Return a validated copy in which `changes` replaces some settings."""
        with allow_ignored_settings():
            result = self.create(self.values() | dict(changes))
        _reject_ignored_changes(self, result, changes)
        return result


def is_traced(value: object) -> bool:
    """Return whether `value` is a JAX tracer, whose value is unknown until run time."""
    return isinstance(value, jax.core.Tracer)


def has_traced_leaves(tree: object) -> bool:
    """Return whether any leaf of a pytree is a JAX tracer."""
    return any(map(is_traced, jax.tree.leaves(tree)))


def has_valid_fields(settings: Settings) -> bool:
    """Return whether every setting, nested ones included, matches its type annotation."""
    values = settings.values()
    try:
        validate_fields(type(settings), values)
    except InputError:
        return False
    return all(has_valid_fields(value) for value in values.values() if isinstance(value, Settings))


def has_user_code(value: object) -> bool:
    """Return whether a setting, or one nested in it, is or names code from outside hrljax."""
    if isinstance(value, Settings):
        is_built_in = type(value).__module__.startswith("hrljax.")
        return not is_built_in or has_user_code(list(value.values().values()))
    if isinstance(value, list | tuple):
        return any(map(has_user_code, value))
    return callable(value) or (isinstance(value, str) and ":" in value)


def _replace_fields[SettingsT: Settings](self: SettingsT, **changes: Any) -> SettingsT:
    """Return an unvalidated copy with `changes` applied and `static_shapes` up to date."""
    result = dataclasses.replace(self, **changes)
    try:
        _reject_ignored_changes(self, result, changes)
    except InputError:
        if not _is_axis_tree(result):
            raise
    if type(self).compute_static_shapes is Settings.compute_static_shapes or _is_axis_tree(result):
        return result
    if not has_traced_leaves(result):
        with jax.core.eval_context():  # keeps arithmetic on concrete arrays concrete under jit
            _store_static_shapes(result)
    elif _affects_static_shapes(self, changes):
        with contextlib.suppress(jax.errors.JAXTypeError):  # the hook needs concrete values
            _store_static_shapes(result)
    return result


def _reject_ignored_changes(old: Settings, new: Settings, changed_keys: Collection[str]) -> None:
    """Reject a changed setting that has no effect, and one that a structural change disabled.

    A numeric change may override another setting, as `epsilon=0` overrides `omega`.
    """
    ignored = collect_ignored_settings(new)
    includes_side_effects = any(
        field.name in changed_keys and not field.metadata.get("pytree_node", True)
        for field in get_setting_fields(type(new))
    )
    includes_side_effects &= set(new.overriding_keys).isdisjoint(changed_keys)
    exempt_keys = set(collect_ignored_settings(old) if includes_side_effects else ignored)
    for key in changed_keys:
        names = key, key.partition(".")[0]  # `alpha.end` changes `alpha`
        exempt_keys -= {new.key_prefix + name.removesuffix("_") for name in names}
    reject_ignored_settings(ignored, exempt_keys)


def _store_static_shapes(settings: Settings) -> None:
    object.__setattr__(settings, "static_shapes", settings.compute_static_shapes())


def _is_axis_tree(settings: Settings) -> bool:
    """Return whether the leaves are `vmap` axes (integers and None) instead of valid settings."""
    has_only_integers = all(isinstance(leaf, int) for leaf in jax.tree.leaves(settings))
    return has_only_integers and not has_valid_fields(settings)


def _affects_static_shapes(settings: Settings, field_names: Iterable[str]) -> bool:
    """Return whether `compute_static_shapes` uses these fields, by substituting a sentinel.

    Under `jit`, shapes that were computed from concrete values must survive an unrelated change,
    such as a new `alpha`. They must not survive a new `gamma`, for which they may be too small.
    """
    probe = dataclasses.replace(settings, **dict.fromkeys(field_names, object()))
    try:
        return probe.compute_static_shapes() != settings.compute_static_shapes()
    except (TypeError, AttributeError):
        return True


def _nest_dotted_keys(cls: type, values: Mapping[str, object]) -> dict[str, object]:
    """Merge each dotted key, such as `alpha.end`, into the value or the default of `alpha`."""
    nested = {key: value for key, value in values.items() if "." not in key}
    for parent_key in {key.partition(".")[0] for key in values.keys() - nested.keys()}:
        prefix = parent_key + "."
        overrides = {
            key.removeprefix(prefix): value
            for key, value in values.items()
            if key.startswith(prefix)
        }
        default = getattr(cls, parent_key, None)
        if _has_all_required_keys(default, overrides):
            default = None
        base = serialize_value(parent := nested.get(parent_key, default))
        if isinstance(parent, Settings) and is_anonymous(overrides.get("kind", base.get("kind"))):
            nested[parent_key] = parent.changed(overrides)  # its class cannot be found by name
            continue
        base = {"kind": base} if isinstance(base, str) else base
        is_same_kind = isinstance(base, dict) and overrides.get("kind") in (None, base.get("kind"))
        nested[parent_key] = base | overrides if is_same_kind else overrides
    return nested


def _has_all_required_keys(default: object, overrides: Mapping[str, object]) -> bool:
    """Return whether `overrides` define a whole object, as a schedule's three numbers do."""
    if not isinstance(default, Settings):
        return False
    required_keys = set(map(get_setting_key, get_required_fields(type(default))))
    return bool(required_keys) and required_keys <= overrides.keys()
