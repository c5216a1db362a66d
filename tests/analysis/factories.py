"""Factories of synthetic runs, whose every metric is known without training."""

import numpy as np
import xarray as xr

import hrljax
from hrljax import envs
from hrljax.config.sweep import create_sweep_coords
from hrljax.settings.registry import get_qualified_name
from hrljax.settings.serialization import serialize_value
from hrljax.storage.store import MemoryStore

WINDOW_COUNT = 10
WINDOW_LENGTH = 1000
STEP_COUNT = WINDOW_COUNT * WINDOW_LENGTH

GRID_SWEEP = {"alpha": [0.1, 0.2, 0.3], "gamma": [0.5, 0.9]}
GRID_REWARDS = np.array([[30, 10], [60, 20], [50, 40]]) + np.array([-1, -1, 2])[:, None, None]


def create_run(env, finals, sweep=None, **curves):
    """Create a run of 10,000 steps from final metrics of shape `[seed, *swept]`.

    A curve that is not in `curves` is constant at its final value.
    """
    sweep, seed_count = sweep or {}, len(finals["reward"])
    variables = {"diverged": np.zeros(np.shape(finals["reward"]), bool)}
    for name, values in ({"epsilon": 0 * np.array(finals["reward"])} | finals).items():
        variables[f"final_{name}"] = np.array(values, float)
        variables[name] = np.repeat(variables[f"final_{name}"][:, None], WINDOW_COUNT, 1)
    variables |= {"exploring": variables["final_epsilon"] > 0} | curves
    del variables["epsilon"]
    steps = WINDOW_LENGTH * np.arange(1, WINDOW_COUNT + 1)
    dataset = xr.Dataset(
        {
            name: (["seed", *["step"] * (np.ndim(values) > 1 + len(sweep)), *sweep], values)
            for name, values in variables.items()
        },
        {"seed": np.arange(seed_count), "step": steps, **create_sweep_coords(sweep)},
        {"has_goal": 1} if env.spec.has_goal else {},
    )
    config = {
        "learner": "flat",
        "env": get_qualified_name(type(env), envs.BY_NAME),
        "seeds": seed_count,
        "first_seed": 0,
        "steps": STEP_COUNT,
        "window": WINDOW_LENGTH,
        "evaluate_steps": 10_000,
        "record": [],
        "keep": 0,
        "device": "cpu",
        "width": 1,
        "unset": [],
        "set": {"env": serialize_value(env.values())},
        "sweep": sweep,
    }
    return hrljax.Run(dataset, config, {}, 1.0, 1.0, MemoryStore())


def create_continuing_run(rewards, env=None, sweep=None, **finals):
    """Create a run in a continuing environment, by default `Survival`."""
    return create_run(env or envs.Survival(), {"reward": rewards, **finals}, sweep)


def create_episodic_run(lengths, returns=None, success=None, env=None, sweep=None, **curves):
    """Create a run in an episodic environment, by default a maze with a reward of -1 per step.

    A length of NaN denotes a seed that ended no episode.
    """
    lengths = np.array(lengths, float)
    returns = -lengths if returns is None else np.array(returns)
    finals = {
        "reward": np.nan_to_num(returns / lengths, nan=-1),
        "episode_steps": lengths,
        "episode_return": returns,
        "success": lengths / lengths if success is None else success,
    }
    episodes = np.repeat(np.nan_to_num(1 / lengths)[:, None], WINDOW_COUNT, 1)
    return create_run(env or envs.Maze(), finals, sweep, **{"episodes": episodes} | curves)


def create_format_1_run(episode_counts):
    """Create a maze run as format 1 stored it, from episode counts of shape `[seed, window]`."""
    episode_counts = np.array(episode_counts)
    finals = {
        "reward": -np.ones(len(episode_counts)),
        "episode_steps": 2 * WINDOW_LENGTH / np.maximum(episode_counts[:, -2:].sum(1), 1),
    }
    return create_run(
        envs.Maze(),
        finals,
        episodes=episode_counts / WINDOW_LENGTH,
        episode_steps=WINDOW_LENGTH / np.maximum(episode_counts, 1),
    )


def create_partial_run(run, steps_done, planned_seed_count):
    """Create the run that `load` returns when the seeds of `run` have made only `steps_done`."""
    curves, progress = run.curves.copy(), xr.DataArray(steps_done, dims="seed")
    for name, values in run.curves.items():
        if values.dtype != bool:
            required_steps = curves["step"] if values.ndim > 1 else STEP_COUNT
            curves[name] = values.where(progress >= required_steps)
    curves = curves.assign(steps_done=progress).sel(step=slice(max(steps_done)))
    return hrljax.Run(
        curves, run.config | {"seeds": planned_seed_count}, {}, 1.0, 1.0, MemoryStore()
    )
