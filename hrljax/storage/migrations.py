"""Conversion of data that older versions saved to the current form, in memory only."""

import contextlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hrljax.config.config_file import read_config
from hrljax.config.keys import flatten_keys, is_within
from hrljax.config.run_config import RunConfig
from hrljax.core.records import EPISODE_METRICS, is_episode_stuck
from hrljax.errors import FolderError
from hrljax.fields import ensure_list
from hrljax.learners.maxq.built_in_graphs import TAXI
from hrljax.storage.checkpoint import NO_STATE, create_timeline
from hrljax.storage.manifest import (
    FORMAT_KEY,
    MANIFEST_NAME,
    Manifest,
    OriginHash,
    read_manifest_json,
)

if TYPE_CHECKING:
    import xarray as xr

# The options that every format pins, and that a handwritten config does not all have.
_ALWAYS_SAVED_KEYS = {"steps", "window", "record", "keep", "evaluate_steps", "set", "sweep"}
# Format 1 omitted the settings that were None. These could be, and stay None if a default changes.
_FORMAT_1_NULLABLE_KEYS = (
    *("epsilon", "initial_value", "trace_slots", "k", "combinations", "variance_alpha", "lambda"),
    *("first_epsilon", "optimism", "graph", "gamma", "levels", "clustering"),
    *("env.food", "env.drink", "env.shelter", "env.wood", "env.hazard", "env.start", "env.goal"),
    "env.time_limit",
)
# The settings added since format 1, with the values that reproduce its behaviour.
_ADDED_LEARNER_SETTINGS: dict[str, dict[str, object]] = {
    "feudal": {"credit": "worth"},
    "stable-svc": {"bonus": 0.35, "content_rate": 0.015},  # unused, because format 1 set gamma
    "maxq": {"all_states": False, "trail": 32, "polling": False, "polling_fall": 10.0},
}
_ADDED_MAP_SETTINGS = {"slip": 0.0, "step_reward": -1.0, "goal_reward": 0.0, "move_after": 1000}
_ADDED_ENV_SETTINGS = {
    "taxi": {"slip": 0.0},
    "rooms": _ADDED_MAP_SETTINGS,
    "maze": _ADDED_MAP_SETTINGS,
}
# The environments that gymnax ships, except for the one with a `Discrete` observation.
_GYMNAX_BOX_ID = re.compile(
    r"(CartPole|Acrobot|MountainCar)-v\d|(?!FrozenLake).*-(bsuite|MinAtar|misc)"
)
_FORMAT_2_GOAL_ENVS = ("taxi", "rooms", "maze", "four-rooms", "office", "fruit", "obstacle")
_OLD_TIMEOUT_KEY, _TIMEOUT_KEY = "patience", "timeout_per_cell"  # of `FeudalMaze`
_OLD_FINAL_ALPHA_KEY, _FINAL_ALPHA_KEY = "content_rate", "final_alpha_fraction"  # of `StableSVC`


def upgrade_manifest(content: Mapping[str, Any]) -> Manifest:
    """Convert the parsed `run.json` of any supported format."""
    format_version, versions = content[FORMAT_KEY], content["versions"]
    return Manifest(
        versions=versions,
        config=RunConfig.from_dict(upgrade_config(content["config"], format_version, versions)),
        program_hash=content.get("program"),
        origin_hash=OriginHash(*content["origin"]) if "origin" in content else None,
        program_hash_version=content.get("program_hash_version", 1),
        format_version=format_version,
    )


def has_changed_algorithm(manifest: Manifest) -> bool:
    """Return whether training differs: all arithmetic since format 1, and stable SVC since 2."""
    is_stable_svc = {"anchored", _FINAL_ALPHA_KEY} <= manifest.config.settings.keys()
    return manifest.format_version <= (2 if is_stable_svc else 1)


def upgrade_config(
    config: Mapping[str, object], format_version: int, versions: Mapping[str, str]
) -> dict[str, Any]:
    """Convert a config that was saved in a run directory of the given format."""
    if format_version == 1:
        config = {**_complete_format_1_config(config), "device": versions["backend"]}
    return _upgrade_format_2_config(config) if format_version <= 2 else dict(config)


def read_saved_config(path: Path) -> dict[str, Any]:
    """Read a config file. One that a run wrote keeps the meaning that it was saved with."""
    config, manifest_path = _rename_timeout_setting(read_config(path)), path.parent / MANIFEST_NAME
    if path.name == "config.toml" and manifest_path.exists():
        with contextlib.suppress(FolderError, KeyError):
            content = read_manifest_json(manifest_path)
            upgraded = upgrade_config(config, content[FORMAT_KEY], content["versions"])
            return upgraded | {key: value for key, value in config.items() if key == "device"}
    # A copy has no format number, but these steps leave a config of format 3 unchanged.
    config = _upgrade_stable_svc(_unset_anneal_steps(config))
    return _preserve_observations(config) if is_saved_config(config) else config


def is_saved_config(config: Mapping[str, object]) -> bool:
    """Return whether a run wrote `config`, which then lists every setting, used or not."""
    return config.keys() >= _ALWAYS_SAVED_KEYS


def upgrade_checkpoint(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert a checkpoint. Its keys identify its format, which can be older than `run.json`'s."""
    if "quantities" not in arrays:
        arrays = _upgrade_format_1_checkpoint(arrays)
    return dict(arrays) if "episode_sums" in arrays else _upgrade_format_2_checkpoint(arrays)


def pop_curves_format(curves: "xr.Dataset", manifest: Manifest) -> int:
    """Remove and return the curves' format. It is older than `manifest`'s during an extension."""
    return int(curves.attrs.pop(FORMAT_KEY, min(manifest.format_version, 2)))


def upgrade_curves(curves: "xr.Dataset", config: RunConfig, format_version: int) -> "xr.Dataset":
    """Convert curves of the given format, of a run whose converted config is `config`."""
    if format_version <= 2:
        curves = _upgrade_format_2_curves(curves, config)
    return _add_exploration_metrics(curves, config) if format_version == 1 else curves


def _upgrade_format_2_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Apply each change from format 2 to format 3."""
    config = _upgrade_stable_svc(_unset_anneal_steps(config))
    return _preserve_observations(_rename_timeout_setting(config))


def _upgrade_stable_svc(config: Mapping[str, Any]) -> dict[str, Any]:
    """Select format 2's tables: every combination of `k` variables, 4 by default, and no ages.

    Q is their mean in both formats, so they need no conversion. `average_reward` is not restored.
    A subclass is recognised by its settings, because loading a run must not import it.
    """
    settings, unset = dict(config.get("set", {})), set(config.get("unset", []))
    if not ({"anchored", _OLD_FINAL_ALPHA_KEY} <= settings.keys()):
        return dict(config)
    settings = {"k": 4, "memory": False, "restart_fraction": 0.0} | settings
    settings.pop("trace_slots", None)  # it changes no result, and the default γλ needs more
    lambdas = config.get("sweep", {}).get("lambda", [settings.get("lambda")])
    if "gamma" in unset and any((lambda_ or 0) > 0.99 for lambda_ in lambdas):
        settings["gamma"] = 0.99  # format 2 capped the undiscounted decay of traces at this value
    renamed = {
        name: {
            _FINAL_ALPHA_KEY if key == _OLD_FINAL_ALPHA_KEY else key: table[key] for key in table
        }
        for name, table in {"set": settings, "sweep": config.get("sweep", {})}.items()
    }
    return {**config, **renamed, "unset": sorted(unset - settings.keys() | {"trace_slots"})}


def _preserve_observations(config: Mapping[str, Any]) -> dict[str, Any]:
    """Select format 2's observations: quantile bins, and a float for gymnax's `Discrete` spaces."""
    sweep, unset = flatten_keys(config.get("sweep", {})), config.get("unset", [])

    def upgrade_env(kind: str, settings: Mapping[str, Any], key: str) -> dict[str, Any]:
        upgraded = {name: upgrade_value(value, f"{key}.{name}") for name, value in settings.items()}
        # A subclass is recognised by its settings, because loading a run must not import it.
        if {"world", "bins", "edges"} <= settings.keys():
            del upgraded["bins"]  # it was ignored
            return {"method": "auto"} | upgraded
        if kind == "binned" or ({"world", "bins"} <= settings.keys() and f"{key}.edges" in unset):
            return {"method": "quantiles"} | upgraded
        if {"id", "options", "params", "max_reward"} <= settings.keys():
            ids = map(str, ensure_list(sweep.get(f"{key}.id", settings["id"])))
            return {"flatten": not all(map(_GYMNAX_BOX_ID.fullmatch, ids))} | upgraded
        return upgraded

    def upgrade_value(value: object, key: str) -> object:
        if isinstance(value, list):
            return [upgrade_value(item, key) for item in value]
        if isinstance(value, Mapping) and "kind" in value:
            return upgrade_env(value["kind"], value, key)
        return value

    if not isinstance((settings := dict(config.get("set", {}))).get("env"), Mapping):
        return dict(config)
    settings["env"] = upgrade_env(config.get("env", ""), settings["env"], "env")
    sweep = {key: upgrade_value(values, key) for key, values in sweep.items()}
    return {**config, "set": settings, "sweep": sweep}


def _upgrade_format_2_curves(curves: "xr.Dataset", config: RunConfig) -> "xr.Dataset":
    """Apply each change from format 2 to format 3."""
    for old_key, key in {
        _OLD_TIMEOUT_KEY: _TIMEOUT_KEY,
        _OLD_FINAL_ALPHA_KEY: _FINAL_ALPHA_KEY,
    }.items():
        if key in config.sweep and key not in curves.dims:
            curves = curves.rename({old_key: key})
    if "episode_return" not in curves:
        return curves
    attrs = {"has_goal": 1} if _had_goal(config) else {}
    return _count_stuck_episodes(curves, config).assign_attrs(attrs)


def _had_goal(config: RunConfig) -> bool:
    """Return whether the environment, or one that it wraps, is a built-in task with a goal."""
    settings = flatten_keys(config.settings).items()
    wrapped = (value for key, value in settings if key.endswith("world.kind"))
    return any(name in _FORMAT_2_GOAL_ENVS for name in (config.env, *wrapped))


def _count_stuck_episodes(curves: "xr.Dataset", config: RunConfig) -> "xr.Dataset":
    """Add each agent's stuck last episode, which format 2 omitted, to its final episode metrics.

    The final period's episode count is exact if a window starts with that period. Otherwise it is
    inferred from the episodes' mean length.
    """
    timeline = create_timeline(config)._replace(episodic=True)
    start, period_steps = (
        timeline.final_episodes_start,
        timeline.end - timeline.final_episodes_start,
    )
    lengths = curves["step"].copy(data=np.diff(curves["step"], prepend=timeline.start))
    counts = (curves["episodes"] * lengths).round()
    steps = config.steps - (curves["episode_steps"] * counts).sum("step").round()
    reward = (curves["reward"] * lengths).sum("step") - (curves["episode_return"] * counts).sum(
        "step"
    )
    is_stuck = steps.copy(data=is_episode_stuck(steps.values, period_steps))
    count = (
        ((period_steps - steps) / curves["final_episode_steps"])
        .round()
        .clip(
            counts.where(curves["step"] - lengths >= start).sum("step").clip(1),
            counts.where(curves["step"] > start).sum("step"),
        )
    )
    failure: list[xr.DataArray | int] = [reward, steps, 0]
    for name, value in zip(EPISODE_METRICS, failure, strict=True):
        mean = curves[f"final_{name}"]
        curves = curves.assign(
            {mean.name: mean.where(~is_stuck, (mean * count + value) / (count + 1))}
        )
    return curves


def _upgrade_format_2_checkpoint(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert the first 100 episodes to bins.

    An episodic agent's saved state has no later bins, so it is retrained instead of resumed.
    """
    upgraded = dict(arrays)
    episodes = upgraded.pop("first_episodes")
    if episodes.size:
        episode_counts = np.rint(arrays["sums"][..., 1].sum(1))
        is_missing = np.less_equal.outer(episode_counts, np.arange(episodes.shape[1]))
        episodes = np.where(is_missing[..., None], np.nan, episodes)
        upgraded["holder"] = np.full_like(arrays["holder"], NO_STATE)
    return upgraded | {"episode_sums": episodes, "has_goal": np.array(False)}


def _upgrade_format_1_checkpoint(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert to format 2, keeping only the reward. The result can be read but not resumed."""
    agent_count = len(arrays["reached"])
    return {
        **arrays,
        "quantities": np.array(json.dumps([["reward", [], [], None]])),
        "sums": arrays["sums"][..., :1],
        "evaluations": arrays["evaluations"][..., :1],
        "first_episodes": np.zeros((agent_count, 0, 3)),
        **dict.fromkeys(("epsilon", "exploring"), np.zeros(agent_count)),
        **dict.fromkeys(("holder", "lane"), np.full(agent_count, -1)),
    }


def _unset_anneal_steps(config: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the default α of a DQN that was saved before `anneal_steps` existed.

    A saved config is recognised by `unset`, and a DQN by its settings.
    """
    settings, unset = config.get("set"), config.get("unset")
    if not (isinstance(settings, Mapping) and isinstance(unset, list)):
        return dict(config)
    keys = {*settings, *unset}
    if "anneal_steps" in keys or not {"target_every", "learns"} <= keys:
        return dict(config)
    return {**config, "unset": [*unset, "anneal_steps"]}


def _rename_timeout_setting(config: Mapping[str, Any]) -> dict[str, Any]:
    """Rename the timeout of `FeudalMaze`.

    A subclass is recognised by its settings, because loading a run must not import it.
    """
    tables = {key: config[key] for key in ("set", "sweep") if isinstance(config.get(key), Mapping)}
    keys = {key for table in tables.values() for key in table}
    has_levels = "levels" in keys or "levels" in np.ravel(config.get("unset", []))
    is_subclass = has_levels and "failure" in keys
    if _TIMEOUT_KEY in keys or not (is_subclass or config.get("learner") == "feudal-maze"):
        return dict(config)
    return dict(config) | {
        name: {_TIMEOUT_KEY if key == _OLD_TIMEOUT_KEY else key: table[key] for key in table}
        for name, table in tables.items()
    }


def _complete_format_1_config(config: Mapping[str, Any]) -> dict[str, object]:
    """Add the settings that format 1 left implicit."""
    learner, env, settings = config.get("learner", ""), config.get("env", ""), config.get("set", {})
    saved_keys = [*flatten_keys(settings), *config.get("sweep", {})]
    unset = [
        key
        for key in _FORMAT_1_NULLABLE_KEYS
        if not any(is_within(saved_key, key) for saved_key in saved_keys)
    ]
    added = dict(_ADDED_LEARNER_SETTINGS.get(learner, {}))
    if (learner, env) == ("maxq", "taxi") and "graph" in unset:
        added["graph"] = [{**task, "failure": -20} if "failure" in task else task for task in TAXI]
        unset.remove("graph")
    settings = settings | {key: value for key, value in added.items() if key not in settings}
    if env in _ADDED_ENV_SETTINGS:
        settings["env"] = _ADDED_ENV_SETTINGS[env] | settings.get("env", {})
    return {**config, "set": settings, "unset": unset}


def _add_exploration_metrics(curves: "xr.Dataset", config: RunConfig) -> "xr.Dataset":
    """Compute `final_epsilon` and `exploring`, which format 1 lacks, from its ε schedules.

    A schedule that is a user's function counts as a constant 0.
    """
    import xarray as xr

    settings: dict[str, Any] = flatten_keys(config.settings)
    for key, values in config.sweep.items():
        if all(isinstance(value, int | float) for value in values):
            settings[key] = curves[key]
    timeline = create_timeline(config)
    final_steps = np.linspace(timeline.final_period_start, timeline.end, 33)
    steps = xr.DataArray([*final_steps, np.inf], dims="t")
    scheduled: float | xr.DataArray = 0
    if "epsilon.end" in settings:
        progress = ((steps - settings["epsilon.begin"]) / settings["epsilon.steps"]).clip(0, 1)
        scheduled = settings["epsilon.start"] * (1 - progress) + settings["epsilon.end"] * progress
    elif "epsilon" in settings:
        scheduled = 0 if isinstance(settings["epsilon"], str) else settings["epsilon"]
    elif "omega" in settings:
        scheduled = (1 - steps / settings["omega"]).clip(0, 1)
        if config.learner == "stable-svc":
            default_initial = 0.2 - 0.17 * np.clip((settings["omega"] - 20_000) / 180_000, 0, 1)
            scheduled = scheduled * settings.get("first_epsilon", default_initial)
    zeros = xr.zeros_like(curves["diverged"], float) + xr.zeros_like(steps)
    epsilon = np.maximum(zeros + scheduled, settings.get("epsilon_floor", 0))
    return curves.assign(
        final_epsilon=epsilon.isel(t=slice(-1)).mean("t"),
        exploring=epsilon.isel(t=0) > epsilon.isel(t=-1) + 1e-3,
    )
