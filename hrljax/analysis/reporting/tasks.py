"""An environment as a run's config describes it: its task identity and its best known reward.

Nothing in this module imports code that a config names.
"""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hrljax import envs
from hrljax.analysis.reporting.cycle_replay import has_different_reward
from hrljax.analysis.solvers import optima
from hrljax.config.blueprint import BUILT_IN_WRAPPERS, format_env_label, get_inner_env
from hrljax.envs import Survival
from hrljax.errors import InputError
from hrljax.identity.transitions import Computation
from hrljax.settings.registry import get_qualified_name

# An environment with all of these settings is assumed to be a subclass of `Survival`.
_SURVIVAL_SETTINGS = {"decay_period", "health_period", "rest_cooldown", "max_level"}


@dataclasses.dataclass(eq=False)
class EnvDescription:
    """The name and settings of an environment whose class may not be importable."""

    name: str
    settings: dict[str, object]  # serialized values, by key without the `env.` prefix
    allow_search: bool = True  # False in a sweep with too many layouts to search each
    wrappers: Sequence[str] = ()  # the user's classes that change only observations
    # How its code differs from each earlier revision with the same `config_key`.
    revision_differences: list[str] = dataclasses.field(default_factory=list)
    # Loads the transitions and rewards that the run computed, if it recorded them.
    load_computation: Callable[[], Computation | None] = lambda: None

    @property
    def label(self) -> str:
        """The name in the form that `--env` accepts."""
        return format_env_label(self.name, self.settings)

    @functools.cached_property
    def config_key(self) -> str:
        """A string that is equal for two environments if their configs describe the same task."""
        return json.dumps(self._task, sort_keys=True, default=repr)

    @property
    def task_key(self) -> str:
        """A string that is equal for two environments if their results are comparable."""
        return f"{self.config_key} {len(self.revision_differences)}"

    @property
    def is_survival(self) -> bool:
        return self.unwrapped[1].keys() >= _SURVIVAL_SETTINGS

    def describe_task_difference(self, other: "EnvDescription") -> str:
        """Describe how the two tasks differ. The result is empty if they are the same."""
        (name, settings), (other_name, other_settings) = self._task, other._task
        if name != other_name:
            return f"their environments differ ({self.label} and {other.label})"
        keys = [
            f"env.{key}"
            for key in settings | other_settings
            if settings.get(key) != other_settings.get(key)
        ]
        if keys:
            return f"their environments differ in {', '.join(keys)}"
        earlier, later = sorted((self.revision_differences, other.revision_differences), key=len)
        return later[len(earlier)] if len(later) > len(earlier) else ""

    def get_best_known_reward(self, search: bool) -> float:
        """Return the best known reward per step, or NaN.

        With `search`, a survival layout that has no stored result is searched, at most once.
        """
        search = search and self.allow_search
        if search and self._survival is not None and np.isnan(self._best_known_reward):
            self._best_known_reward = optima.find_best_known_reward(self._survival, search=True)
            self.allow_search = False
        is_edited = not np.isnan(self._best_known_reward) and self._has_edited_rules
        return np.nan if is_edited else self._best_known_reward

    def explain_missing_best_reward(self) -> str:
        """Explain why a survival environment has no best known reward; otherwise return ""."""
        if not (np.isnan(self.get_best_known_reward(search=False)) and self.is_survival):
            return ""
        if not np.isnan(self._best_known_reward):
            cause = "the run's rules were edited, and pay another reward for the best known cycle"
        elif self._survival is not None:
            cause = "no search has found one for this layout; run `hrljax optimum`"
        elif self._built_in_classes:
            cause = "it overrides the built-in rules, so search it with `hrljax optimum`"
        else:
            cause = "a report imports none of your code, so that environment's rules are unknown"
        return (
            f'{self.label} has no best known reward, which "of best" and the default threshold '
            f'for "failed" require: {cause}.'
        )

    @functools.cached_property
    def unwrapped(self) -> tuple[str, dict[str, object]]:
        """The name and settings of the environment inside any observation wrappers."""
        name, settings = self.name, self.settings
        while name in (*BUILT_IN_WRAPPERS, *self.wrappers):
            name, settings = get_inner_env(settings)
        return name, settings

    @functools.cached_property
    def _task(self) -> tuple[str, dict[str, object]]:
        """The name, and the settings that affect transitions or rewards."""
        if self._survival is None:
            name, settings = self.unwrapped
            return format_env_label(name, settings), optima.drop_observation_settings(settings)
        name = get_qualified_name(type(self._survival), envs.BY_NAME)
        return name, optima.serialize_layout(self._survival)

    @functools.cached_property
    def _best_known_reward(self) -> float:
        return (
            np.nan
            if self._survival is None
            else optima.find_best_known_reward(self._survival, search=False)
        )

    @functools.cached_property
    def _has_edited_rules(self) -> bool:
        """Whether the best known cycle has another reward in the run's own environment."""
        assert self._survival is not None
        record, task = optima.find_best_record(self._survival), self.load_computation()
        action_count = len(self._survival.spec.actions)
        return bool(record and task and has_different_reward(task, record, action_count))

    @functools.cached_property
    def _built_in_classes(self) -> set[type[Survival] | None]:
        """For each defined survival class with this name, the built-in class with its rules."""
        return {
            optima.find_built_in_base(cls)
            for cls in _iterate_class_tree(Survival)
            if get_qualified_name(cls, envs.BY_NAME) == self.unwrapped[0]
        }

    @functools.cached_property
    def _survival(self) -> Survival | None:
        """The built-in survival environment with the same rules, if there is one."""
        if len(self._built_in_classes) == 1 and (cls := next(iter(self._built_in_classes))):
            with contextlib.suppress(InputError):
                return cls.create(self.unwrapped[1])
        return None


def _iterate_class_tree(cls: type[Survival]) -> Iterator[type[Survival]]:
    """Yield `cls` and all its direct and indirect subclasses."""
    yield cls
    for subclass in cls.__subclasses__():
        yield from _iterate_class_tree(subclass)
