"""The check that a run's environment pays the best known reward for the cycle that defines it."""

import contextlib

import numpy as np

from hrljax.analysis.reporting.json_cache import load_cached_value, save_cached_value
from hrljax.analysis.solvers.optima import CycleRecord
from hrljax.identity.module import Module
from hrljax.identity.probes import replay_actions
from hrljax.identity.transitions import Computation


def has_different_reward(task: Computation, record: CycleRecord, action_count: int) -> bool:
    """Return whether `task` pays another reward for the cycle. False if it cannot be run."""
    key = [task.transition.digest, [values.tolist() for values in task.settings], record]
    with contextlib.suppress(KeyError):
        return bool(load_cached_value(key))
    try:
        exported = Module(task.transition).exported
    except Exception:  # JAX has no exception type for an incompatible export
        return False
    actions = np.array(list(record["lead_in"] + record["actions"]), int)
    rewards = replay_actions(exported, task.settings, (actions + 0.5) / action_count)
    cycle_reward = rewards[len(record["lead_in"]) :].mean(dtype=float)
    is_different = not np.isclose(cycle_reward, record["reward_per_step"], rtol=1e-4)
    save_cached_value(key, is_different)
    return is_different
