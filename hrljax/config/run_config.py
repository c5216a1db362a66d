"""The typed config of a run."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

from hrljax.config.blueprint import format_env_label, is_saved_object
from hrljax.config.keys import OWNERS, flatten_keys
from hrljax.config.options import SeedSelection, resolve_seeds
from hrljax.config.saved_bins import SavedBins
from hrljax.config.sweep import (
    ENV_PREFIX,
    Sweep,
    count_points,
    get_listed_points,
    get_point_changes,
    list_swept_values,
)
from hrljax.errors import InputError
from hrljax.settings.base import has_user_code

_SETTINGS_KEY = "set"  # the serialized name of `RunConfig.settings`
_SHAPE_KEYS = ("the order of the sweep", "the number of sweep points")  # compared last
DERIVED_KEYS = ("bins", "wrappers")


class ConfigDifference(NamedTuple):
    key: str
    value: object
    other_value: object


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """Everything that determines a run's results, as plain data with the defaults resolved.

    Reading one imports none of the code that it names. The field names are keys in `run.json` and
    `config.toml`, and those without a comment are documented in `Options`.
    """

    learner: str  # a registered name, or `module:Name`; if swept, the first sweep point's
    env: str  # likewise
    seeds: int | Sequence[int]
    first_seed: int
    steps: int
    window: int
    record: Sequence[str]
    keep: SeedSelection
    evaluate_every: int | None = None
    evaluate_steps: int
    episode_edges: Sequence[int] | None = None
    start_from: str | None = None
    start_step: int | None = None
    device: str
    width: int
    default_steps: int | None = None  # equals `steps` if the learner chose that value
    unset: Sequence[str]  # the dotted keys of the settings that are None, which TOML lacks
    settings: Mapping[str, object]  # of `Experiment.base`; the environment's are under "env"
    sweep: Sweep
    # These two describe the environments as they were built. `config.toml` omits them, so that a
    # config that is edited or overridden derives them again.
    bins: SavedBins | None = None
    wrappers: Sequence[str] | None = None  # the user's classes that change only observations

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        fields = dict(config)
        return cls(settings=fields.pop(_SETTINGS_KEY), **fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the mapping that is saved, and that `Run.config` exposes."""
        return {
            _SETTINGS_KEY if name == "settings" else name: value
            for name, value in vars(self).items()
            if value is not None
        }

    def to_arguments(self) -> dict[str, Any]:
        """Return `to_dict()` without the `DERIVED_KEYS`."""
        return {key: value for key, value in self.to_dict().items() if key not in DERIVED_KEYS}

    def resolve_point(self, point_index: int) -> Self:
        """Return a copy with one sweep point's `learner`, `env`, `unset` and flat `settings`."""
        names: dict[str, Any] = {}
        settings, unset_keys = flatten_keys(self.settings), list(self.unset)
        changes = get_point_changes(self.sweep, point_index)
        for owner, prefix in (("learner", ""), ("env", ENV_PREFIX)):
            if is_saved_object(saved := changes.get(owner)):
                names[owner] = changes.pop(owner)["name"]
                settings |= {prefix + k: value for k, value in flatten_keys(saved["set"]).items()}
                unset_keys += [prefix + key for key in saved["unset"]]
        return dataclasses.replace(self, settings=settings | changes, unset=unset_keys, **names)

    def describe_subject(self) -> str:
        """Name the run's learners and environments, as in "flat, svc in survival"."""

        def list_objects(owner: str, settings: object) -> list[Any]:
            swept = list(filter(is_saved_object, list_swept_values(self.sweep, owner)))
            return swept or [{"name": getattr(self, owner), "set": settings}]

        learners = [saved["name"] for saved in list_objects("learner", {})]
        envs = [
            format_env_label(saved["name"], saved["set"])
            for saved in list_objects("env", self.settings.get("env", {}))
        ]
        return " in ".join(", ".join(dict.fromkeys(names)) for names in (learners, envs))

    def find_difference(
        self, other: Self, ignored_keys: Collection[str]
    ) -> ConfigDifference | None:
        """Find the first value, outside `ignored_keys`, in which `other` differs."""
        values, other_values = self._flatten(), other._flatten()
        for key in sorted(values | other_values, key=lambda key: key in _SHAPE_KEYS):
            value, other_value = values.get(key, "unset"), other_values.get(key, "unset")
            if value != other_value and key not in ignored_keys:
                return ConfigDifference(key.removeprefix("set."), value, other_value)
        return None

    def _flatten(self) -> dict[str, object]:
        """Flatten `to_dict`, with a key for each setting of a listed point or a swept object."""
        sweep = {
            axis: dict(enumerate(values)) if isinstance(values[0], Mapping) else values
            for axis, values in self.sweep.items()
        }
        shape = dict(zip(_SHAPE_KEYS, (list(self.sweep), count_points(self.sweep)), strict=True))
        return flatten_keys(self.to_dict() | {"sweep": sweep} | shape)

    @property
    def all_seeds(self) -> Sequence[int]:
        """The seeds that are trained at every sweep point."""
        return resolve_seeds(self.seeds, self.first_seed)

    @property
    def kept_seeds(self) -> Sequence[int]:
        """The seeds whose tables are kept at every sweep point."""
        if isinstance(self.keep, str):
            return self.all_seeds
        if isinstance(self.keep, int):
            return self.all_seeds[: self.keep]
        if unknown_seeds := sorted(set(self.keep) - set(self.all_seeds)):
            raise InputError(f"keep names seeds that are not in the run: {unknown_seeds[:5]}")
        return self.keep

    @property
    def agent_count(self) -> int:
        """The number of agents: one for each seed at each sweep point."""
        return len(self.all_seeds) * count_points(self.sweep)


def references_user_code(config: Mapping[str, Any]) -> bool:
    """Return whether a serialized config has a `module:Name`, whose code can change unnoticed."""
    names = {key: config[key] for key in ("learner", "env", "record", _SETTINGS_KEY, "sweep")}
    tables = [names, *get_listed_points(config["sweep"])]
    for owner in OWNERS:
        tables += filter(is_saved_object, list_swept_values(config["sweep"], owner))
    return has_user_code([list(flatten_keys(table).values()) for table in tables])
