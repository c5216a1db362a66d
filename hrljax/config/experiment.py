"""The live objects of a run: an environment and a learner at each sweep point, and the options."""

import collections
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

from hrljax import envs, learners
from hrljax.config.blueprint import find_unset_keys, is_saved_object
from hrljax.config.expansion import create_base_point, expand_sweep
from hrljax.config.keys import get_owner
from hrljax.config.options import DEFAULT_SEED_COUNT, MAX_AGENTS, Options, resolve_seeds
from hrljax.config.parsing import parse_config
from hrljax.config.run_config import DERIVED_KEYS
from hrljax.config.saved_bins import parse_bins, reuse_point_bins, serialize_bins
from hrljax.config.sweep import Sweep, SweepPoint, get_listed_points, get_point_changes, parse_sweep
from hrljax.core.contracts import validate_env_and_learner
from hrljax.core.loop import Loop
from hrljax.envs import Env
from hrljax.envs.bin_reuse import iterate_nested_envs
from hrljax.envs.wrappers import is_observation_wrapper
from hrljax.errors import InputError
from hrljax.learners import Learner
from hrljax.settings.ignored import allow_ignored_settings
from hrljax.settings.registry import get_qualified_name
from hrljax.settings.serialization import serialize_value

_PLACEMENT_OPTIONS = ("kernel", "out", "workers", "scheduler")  # these are not part of a config


@dataclasses.dataclass(frozen=True)
class Experiment:
    """The validated arguments of `train`."""

    points: list[SweepPoint]  # the last swept key varies fastest
    sweep: Sweep  # with serialized values
    options: Options
    base: SweepPoint  # with the settings that a listed point has unless it changes them
    default_steps: int | None = None  # equals `options.steps` if the learner chose that value

    @classmethod
    def create(cls, env: Env, learner: Learner, sweep: object, options: Options) -> Self:
        """Validate the arguments, and expand the sweep."""
        validate_env_and_learner(env, learner)
        axes = parse_sweep(sweep)
        points, serialized = expand_sweep(env, learner, axes)
        base = create_base_point(env, learner, axes) if get_listed_points(axes) else points[0]
        return cls(points, serialized, options, base)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Build the experiment that a config describes. This imports any `module:Name` in it."""
        arguments = parse_config({k: v for k, v in config.items() if k not in DERIVED_KEYS})
        with allow_ignored_settings():  # `parse_config` has checked them
            experiment = cls.create(*arguments)
        bins = parse_bins(config.get("bins"), len(experiment.points))
        experiment = dataclasses.replace(
            experiment, points=reuse_point_bins(experiment.points, bins)
        )
        if experiment.options.steps != config.get("default_steps"):
            return experiment
        return dataclasses.replace(experiment, default_steps=experiment.options.steps)

    def to_config(self) -> dict[str, Any]:
        """Serialize everything that determines the results. This inverts `from_config`."""
        env, learner = self.base
        changes = get_point_changes(self.sweep, 0)
        settings = {
            key: value
            for key, value in (learner.values() | {"env": env.values()}).items()
            if not is_saved_object(changes.get(get_owner(key)))  # which has its own settings
        }
        options = vars(self.options).items()
        return serialize_value(
            {
                "learner": get_qualified_name(type(learner), learners.BY_NAME),
                "env": get_qualified_name(type(env), envs.BY_NAME),
                **{key: value for key, value in options if key not in _PLACEMENT_OPTIONS},
                "default_steps": self.default_steps,
                "unset": list(find_unset_keys(settings)),
                "set": settings,
                "sweep": self.sweep,
                "bins": serialize_bins(self.points),
                "wrappers": self._find_user_wrappers() or None,
            }
        )

    def _find_user_wrappers(self) -> list[str]:
        nested_envs = (env for point in self.points for env in iterate_nested_envs(point.env))
        classes = {type(env) for env in nested_envs if is_observation_wrapper(env)}
        return sorted(map(get_qualified_name, classes - set(envs.BY_NAME.values())))

    def replace_options(self, **changes: Any) -> Self:
        """Return a copy with some options replaced, without validating them."""
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **changes))

    @functools.cached_property
    def loops(self) -> list[Loop]:
        """The loop of each sweep point, with static shapes unified so that they share a program."""
        by_class = collections.defaultdict(list)
        for _, learner in self.points:
            by_class[type(learner)].append(learner)
        unified = {cls: iter(cls.unify_shapes(group)) for cls, group in by_class.items()}
        # A new token keeps `jit` from reusing a trace that predates a change to a global.
        token = object()
        return [
            Loop(env.spec, env, next(unified[type(learner)]), token) for env, learner in self.points
        ]

    @functools.cached_property
    def seeds(self) -> Sequence[int]:
        """The seeds that are trained at every sweep point."""
        seeds = resolve_seeds(self.options.seeds or DEFAULT_SEED_COUNT, self.options.first_seed)
        if (agent_count := len(seeds) * len(self.points)) > MAX_AGENTS:
            raise InputError(f"{agent_count:,} agents are too many: the limit is {MAX_AGENTS:,}")
        return seeds
