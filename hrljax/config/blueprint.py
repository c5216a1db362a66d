"""Learners and environments that are described by name, and not yet built."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, TypeGuard

from hrljax import envs, learners
from hrljax.config.keys import exclude_keys, flatten_keys, is_within
from hrljax.envs.base import resolve_env_name
from hrljax.errors import InputError
from hrljax.learners import Learner
from hrljax.settings.base import Settings
from hrljax.settings.registry import get_qualified_name, resolve_name
from hrljax.settings.serialization import serialize_value

BUILT_IN_WRAPPERS = ("binned", "one-hot")


class SavedObject(TypedDict):
    """A swept learner or environment, with every default pinned. Its keys have no `env.` prefix."""

    name: str
    label: str  # distinguishes it from the sweep's others; it is derived, and ignored when parsed
    set: dict[str, object]
    unset: list[str]


class Blueprint(NamedTuple):
    """A class and some of its settings, which a sweep point's own settings complete."""

    cls: type[Any]
    settings: Mapping[str, object]  # by dotted key, without the `env.` prefix
    unset_keys: Sequence[str] = ()

    def get_setting_keys(self) -> list[str]:
        return self.cls.get_setting_keys()

    def changed(self, changes: Mapping[str, object]) -> Any:
        """Build the object. Like `Settings.changed`, this validates it."""
        settings = {
            key: value
            for key, value in self.settings.items()
            if not any(is_within(key, changed_key) for changed_key in changes)
        }
        settings |= changes
        unset_keys = filter(self.has_setting, exclude_keys(self.unset_keys, settings))
        return self.cls.create(settings | dict.fromkeys(unset_keys))

    def has_setting(self, key: str) -> bool:
        return any(is_within(self.cls.key_prefix + key, own) for own in self.get_setting_keys())

    def add_defaults(
        self, settings: Mapping[str, object], unset_keys: Sequence[str]
    ) -> "Blueprint":
        """Add those of `settings` and `unset_keys` that the class has and this one leaves open."""
        keys = filter(self.has_setting, exclude_keys(settings, [*self.settings, *self.unset_keys]))
        added = {key: settings[key] for key in keys}
        return Blueprint(self.cls, {**added, **self.settings}, [*self.unset_keys, *unset_keys])


def parse_blueprint(owner: str, value: object) -> Blueprint:
    """Parse the name or the `SavedObject` of a "learner" or an "env"."""
    if isinstance(value, Blueprint):
        return value
    if is_saved_object(value):
        cls, implied_settings, _ = parse_blueprint(owner, value["name"])
        return Blueprint(cls, {**flatten_keys(value["set"]), **implied_settings}, value["unset"])
    if not isinstance(value, str):
        noun = "a learner" if owner == "learner" else "an environment"
        raise InputError(f"{owner} should be {noun} or its name, not {value!r:.60}")
    if owner == "env":
        return Blueprint(*resolve_env_name(value))
    return Blueprint(resolve_learner_class(value), {})


def resolve_learner_class(name: object) -> type[Learner]:
    """Return the learner class for a registered name or a `module:Name`."""
    resolved = resolve_name("learner", str(name), learners.BY_NAME)
    if not (isinstance(resolved, type) and issubclass(resolved, Learner)):
        raise InputError(f"learner {name!r} should be a subclass of hrljax.learners.Learner")
    return resolved


def is_saved_object(value: object) -> TypeGuard[SavedObject]:
    return isinstance(value, Mapping) and value.keys() == SavedObject.__required_keys__


def serialize_object(value: Settings) -> SavedObject:
    """Serialize a learner or an environment, labelled with the name that selects it."""
    is_learner, settings = isinstance(value, Learner), serialize_value(value.values())
    name = get_qualified_name(type(value), learners.BY_NAME if is_learner else envs.BY_NAME)
    label = name if is_learner else format_env_label(name, settings)
    unset_keys = list(find_unset_keys(value.values()))
    return SavedObject(name=name, label=label, set=settings, unset=unset_keys)


def find_unset_keys(settings: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    """Yield the dotted keys of the settings that are None."""
    for key, value in settings.items():
        if value is None:
            yield prefix + key
        elif isinstance(value, Mapping | Settings):
            nested = value.values() if isinstance(value, Settings) else value
            yield from find_unset_keys(nested, f"{prefix}{key}.")


def get_inner_env(settings: Mapping[str, object]) -> tuple[str, dict[str, object]]:
    """Return the name and the serialized settings of a wrapper's `world`."""
    # A sweep over `world` supplies the whole environment, in place of the first point's keys.
    flat = flatten_keys({"world": settings["world"]} if "world" in settings else settings)
    inner = {key.removeprefix("world."): flat[key] for key in flat if key.startswith("world.")}
    return str(inner.pop("kind", "")), inner


def format_env_label(name: str, settings: Mapping[str, object]) -> str:
    """Format an environment's name in the form that `--env` accepts."""
    if name in BUILT_IN_WRAPPERS:
        return f"{name}:{format_env_label(*get_inner_env(settings))}"
    return f"{name}:{settings['id']}" if name in ("gym", "gymnax") else name
