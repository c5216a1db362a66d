"""Conversion of a config file, or of the command line's flags, to the arguments of `train`."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

from hrljax import envs, learners
from hrljax.config.blueprint import Blueprint, parse_blueprint
from hrljax.config.expansion import (
    create_base_point,
    iterate_points,
    list_swept_owners,
    split_settings,
)
from hrljax.config.keys import POINT_AXIS, exclude_keys, flatten_keys, get_owner
from hrljax.config.options import Options
from hrljax.config.sweep import (
    ENV_PREFIX,
    Sweep,
    get_listed_points,
    list_swept_values,
    parse_sweep,
)
from hrljax.envs import Env
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.fields import ensure_list
from hrljax.learners import Learner
from hrljax.settings.ignored import (
    intersect_ignored_settings,
    reject_ignored_settings,
)

# The config entry that lists the settings taken from a saved run, which may have no effect.
SAVED_KEYS = "saved_keys"


def parse_config(
    config: Mapping[str, object], keep_defaults: bool = False
) -> tuple[Env, Learner, Sweep, Options]:
    """Build the environment, learner, sweep and options that `config` describes.

    The environment and the learner have the first sweep point's values, unless `keep_defaults`.
    """
    options = dict(config)
    settings, sweep = flatten_keys(options.pop("set", {})), parse_sweep(options.pop("sweep", {}))
    unset_keys = [str(key) for key in ensure_list(options.pop("unset", []))]
    options.pop("default_steps", None)
    saved_keys = ensure_list(options.pop(SAVED_KEYS, []))

    learner_name = options.pop("learner", None) or _get_first_value(sweep, "learner")
    if learner_name is None:
        raise InputError(f"name a learner: {', '.join(learners.BY_NAME)}, or module:Name")
    learner = parse_blueprint("learner", learner_name)
    owners = list_swept_owners(sweep, learner)
    all_learners = _list_blueprints(sweep, "learner", learner) if "learner" in owners else [learner]
    if isinstance(options.get("env"), Mapping):
        raise InputError("env should be an environment's name; put env.KEY = VALUE under [set]")
    env_name = options.pop("env", None) or _get_first_value(sweep, "env")
    env = parse_blueprint("env", env_name or _get_common_home(all_learners))
    all_envs = _list_blueprints(sweep, "env", env) if "env" in owners else [env]
    _validate_option_keys(options, learner.cls)

    is_tabular = all(issubclass(blueprint.cls, learners.Tabular) for blueprint in all_learners)
    if is_tabular and all(blueprint.cls is envs.Gymnax for blueprint in all_envs):
        settings, sweep = _nest_in_binned(settings), _nest_in_binned(sweep)
        if points := get_listed_points(sweep):
            sweep[POINT_AXIS] = list(map(_nest_in_binned, points))
    if is_tabular:
        env, *all_envs = map(_discretize_gymnax, [env, *all_envs])
    classes = [learner.cls, env.cls] if keep_defaults else []
    classes += [blueprint.cls for blueprint in (*all_learners, *all_envs)]
    known_keys = dict.fromkeys(
        key for cls in dict.fromkeys(classes) for key in cls.get_setting_keys()
    )
    env_settings, learner_settings = split_settings(settings, list(known_keys))

    def add_defaults(owner: str, blueprint: Blueprint) -> Blueprint:
        owner_keys = [key.removeprefix(ENV_PREFIX) for key in unset_keys if get_owner(key) == owner]
        return blueprint.add_defaults(
            env_settings if owner == "env" else learner_settings, owner_keys
        )

    for owner in owners:
        blueprints = all_envs if owner == "env" else all_learners
        sweep = _replace_values(sweep, owner, [add_defaults(owner, b) for b in blueprints])
    base = create_base_point(
        add_defaults("env", env), add_defaults("learner", learner), {} if keep_defaults else sweep
    )
    all_points = itertools.chain([base] if keep_defaults else [], iterate_points(*base, sweep))
    ignored = intersect_ignored_settings(all_points)
    reject_ignored_settings({key: ignored[key] for key in exclude_keys(ignored, saved_keys)})
    return *base, sweep, Options.create(options)


def _get_first_value(sweep: Sweep, owner: str) -> object:
    """Return the first sweep point's "learner" or "env" if every point has one, or else None."""
    if owner in sweep or all(owner in point for point in get_listed_points(sweep)):
        return next(iter(list_swept_values(sweep, owner)), None)
    return None


def _list_blueprints(sweep: Sweep, owner: str, default: Blueprint) -> list[Blueprint]:
    """Parse a swept "learner" or "env". A listed point that has none gets `default`."""
    values = sweep.get(owner) or [point.get(owner, default) for point in get_listed_points(sweep)]
    return [parse_blueprint(owner, value) for value in values]


def _replace_values(sweep: Sweep, key: str, values: Sequence[object]) -> Sweep:
    if key in sweep:
        return sweep | {key: list(values)}
    pairs = zip(get_listed_points(sweep), values, strict=True)
    return sweep | {POINT_AXIS: [point | {key: value} for point, value in pairs]}


def _get_common_home(blueprints: Sequence[Blueprint]) -> str:
    homes = list(dict.fromkeys(blueprint.cls.home for blueprint in blueprints))
    if len(homes) > 1:
        raise InputError(
            f"the swept learners have different default environments ({', '.join(homes)}): "
            "choose one with env (--env NAME)"
        )
    return homes[0]


def _discretize_gymnax(env: Blueprint) -> Blueprint:
    """Wrap a gymnax environment in `Binned`, and return any other unchanged."""
    if env.cls is not envs.Gymnax:
        return env
    settings = {f"world.{key}": value for key, value in env.settings.items()}
    unset_keys = [f"world.{key}" for key in env.unset_keys]
    return Blueprint(envs.Binned, {"world.kind": "gymnax", **settings}, unset_keys)


def _validate_option_keys(options: Mapping[str, object], learner_class: type[Learner]) -> None:
    option_keys = [field.name for field in dataclasses.fields(Options)]
    for key in options:
        if key in learner_class.get_setting_keys():
            raise InputError(f"{key} is a setting: put it under [set]")
        if key not in option_keys:
            known_keys = [*option_keys, "learner", "env", "set", "unset", "sweep"]
            raise create_unknown_name_error("key", key, known_keys)


def _nest_in_binned[ValueT](settings: Mapping[str, ValueT]) -> dict[str, ValueT]:
    """Move the `env.` keys under `env.world.`, except for the settings of `Binned` itself."""
    wrapper_keys = tuple(envs.Binned.get_setting_keys())

    def nest_key(key: str) -> str:
        is_wrapped = key.startswith(ENV_PREFIX) and not key.startswith(wrapper_keys)
        return f"{ENV_PREFIX}world.{key.removeprefix(ENV_PREFIX)}" if is_wrapped else key

    return {nest_key(key): value for key, value in settings.items()}
