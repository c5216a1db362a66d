"""The best known reward per step of a continuing environment: search, lookup and cache."""

import contextlib
import itertools
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import jax
import numpy as np
import platformdirs

import hrljax
from hrljax import envs
from hrljax.analysis.solvers.cycle_search import Cycle, find_best_cycle, iterate_best_paths
from hrljax.envs import Env, Survival
from hrljax.errors import HrljaxError, InputError
from hrljax.fields import Count
from hrljax.settings.serialization import serialize_value
from hrljax.settings.validation import get_setting_fields, validate_value
from hrljax.storage import files

BEAM, HORIZON = 5000, 4000
MAX_HORIZON_MULTIPLE = 4  # while no cycle appears, the search continues to this many horizons
MAX_NODES = 100_000_000  # beam × horizon
# experiments/best_known.py writes this file.
BEST_KNOWN_PATH = Path(__file__).with_name("best_known.json")
# Settings and members of the built-in environments that affect neither dynamics nor rewards.
OBSERVATION_SETTINGS = ("observe", "coarsening", "cluster_on", "observation_noise", "flatten")
_OBSERVATION_MEMBERS = ("spec", "observation")


class CycleRecord(TypedDict):
    """A `Cycle` as stored in JSON, with one digit per action."""

    reward_per_step: float
    lead_in: str
    actions: str


def optimum(env: Env | None = None, *, beam: int = BEAM, horizon: int = HORIZON) -> Cycle:
    """Search a continuing environment for the action cycle with the highest reward per step.

    Args:
        env: a deterministic environment without episodes. The default is `Survival()`.
        beam: the number of states kept at each step.
        horizon: the number of steps searched.

    Returns:
        The best cycle found. Its reward is measured by replaying it in `env`, so it is a lower
            bound on the optimum.
    """
    env = Survival() if env is None else env
    if not isinstance(env, Env):
        raise InputError(f"env must be an environment such as Survival(), not {env!r:.60}")
    env = env.changed({})
    if not is_searchable(env):
        raise InputError(
            f"{type(env).__name__} is episodic, or its draw() does not return None, so no cycle of "
            "actions earns a sure reward: use compute_reference_scores if it is small"
        )
    beam = validate_value("beam", Count, beam)
    horizon = validate_value("horizon", Count, horizon)
    if max(beam, 100) * max(horizon, 100) > MAX_NODES:
        raise InputError(f"beam × horizon should be at most {MAX_NODES:,}, not {beam * horizon:,}")
    for path in itertools.islice(iterate_best_paths(env, beam, horizon), MAX_HORIZON_MULTIPLE):
        if cycle := find_best_cycle(env, path):
            # A search smaller than the default would understate the best known reward.
            if isinstance(env, Survival) and beam >= BEAM and horizon >= HORIZON:
                _cache_cycle(env, cycle)
            return cycle
    raise HrljaxError(f"the best path has no cycle in {len(path):,} steps: try a longer horizon")


def is_searchable(env: Env) -> bool:
    """Return whether `optimum` applies: `env` is continuing, and its `draw` returns None."""
    return not env.spec.episodic and jax.eval_shape(lambda: env.draw(jax.random.key(0), 1)) is None


def find_best_known_reward(env: Survival, search: bool = True) -> float:
    """Return the highest reward per step that is packaged or cached for `env`, or NaN.

    Args:
        env: the environment. If its class changes the dynamics or rewards, the result is NaN.
        search: whether to call `optimum` if no reward is recorded.
    """
    if not find_built_in_base(type(env)):
        return np.nan
    if record := find_best_record(env):
        return record["reward_per_step"]
    if search:
        print("Searching for the best reward of a new layout.", file=sys.stderr)
        with contextlib.suppress(HrljaxError):
            return optimum(env).reward_per_step
    return np.nan


def find_best_record(env: Survival) -> CycleRecord | None:
    """Return the packaged or cached cycle with the highest reward for the layout of `env`."""
    key = compute_layout_key(env)
    sources = map(_read_records, (BEST_KNOWN_PATH, _get_cache_path()))
    candidates = [records[key] for records in sources if key in records]
    return max(candidates, key=lambda record: record["reward_per_step"], default=None)


class _EmptyEnv(Env):
    """A class with only the attributes that subclassing `Env` generates."""


def find_built_in_base(cls: type[Survival]) -> type[Survival] | None:
    """Return the built-in class with the same dynamics and rewards as `cls`, or None.

    A subclass may change the defaults of settings and override `spec` and `observation`. Any other
    member, private ones included, is assumed to change the dynamics or rewards.
    """
    ignored_names = {
        *vars(_EmptyEnv),
        *_OBSERVATION_MEMBERS,
        *(field.name for field in get_setting_fields(Survival)),
    }
    for base in cls.__mro__:
        if base in envs.BY_NAME.values():
            return base
        if any(not name.startswith("__") for name in vars(base).keys() - ignored_names):
            break
    return None


def drop_observation_settings[T](settings: Mapping[str, T]) -> dict[str, T]:
    """Return an environment's settings without those that affect only the observation."""
    return {key: value for key, value in settings.items() if key not in OBSERVATION_SETTINGS}


def serialize_layout(env: Survival) -> dict[str, object]:
    """Serialize the settings that affect reward, with explicit cells and without unit weights."""
    unit_weights = {f"{need}_weight": None for need, weight in env.weights.items() if weight == 1}
    cells = env.cells | {"start": env.start_cell}
    return serialize_value(drop_observation_settings(env.values()) | unit_weights | cells)


def compute_layout_key(env: Survival) -> str:
    """Compute the key of `env` in best_known.json and in the cache.

    The key contains the names of the class and its settings, so renaming one invalidates both.
    """
    cls = find_built_in_base(type(env)) or type(env)
    return json.dumps([cls.__qualname__, serialize_layout(env)])


def serialize_cycle(cycle: Cycle) -> CycleRecord:
    return CycleRecord(
        reward_per_step=cycle.reward_per_step,
        lead_in="".join(map(str, cycle.lead_in)),
        actions="".join(map(str, cycle.actions)),
    )


def _get_cache_path() -> Path:
    return platformdirs.user_cache_path("hrljax") / f"best-known-{hrljax.__version__}.json"


def _read_records(path: Path) -> dict[str, CycleRecord]:
    with contextlib.suppress(OSError, ValueError):  # a missing or corrupt cache counts as empty
        return json.loads(path.read_bytes())
    return {}


def _cache_cycle(env: Survival, cycle: Cycle) -> None:
    """Cache `cycle` if it improves on the cached one, so that later reports need no search.

    User-defined dynamics are never cached, because the key does not reflect edits to their code.
    """
    path, key = _get_cache_path(), compute_layout_key(env)
    records = _read_records(path)
    is_better = key not in records or cycle.reward_per_step > records[key]["reward_per_step"]
    if is_better and find_built_in_base(type(env)):
        with contextlib.suppress(OSError, HrljaxError):
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_text(path, json.dumps(records | {key: serialize_cycle(cycle)}))
