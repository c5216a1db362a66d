"""Define the benchmark suite's tasks, and the scores that map to 0 and 100 in each."""

import json
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from common import RESULTS_DIRECTORY

import hrljax
from hrljax import envs
from hrljax.analysis import ReferenceScores, compute_reference_scores, optimum
from hrljax.learners import Choice, Learner

# Delete an entry to recompute it, after a change to its environment.
REFERENCES_PATH = RESULTS_DIRECTORY / "suite_references.json"
EXACT, SEARCH = "exact optimum", "beam search"
THRESHOLD, MAXIMUM = "Gymnasium's threshold", "maximum return"


class Task(NamedTuple):
    create_env: Callable[[], envs.Env]
    source: str  # of the score that maps to 100
    target: float | None = None  # that score, if no solver computes it
    minimises_steps: bool = False  # whether the score is minus the episode length


TASKS = {
    "survival": Task(envs.Survival, SEARCH),
    "survival-rich": Task(lambda: envs.Survival(observe="rich"), SEARCH),
    "survival-10": Task(lambda: envs.Survival(size=10), SEARCH),
    "survival-10-rich": Task(lambda: envs.Survival(size=10, observe="rich"), SEARCH),
    "homeostasis": Task(envs.Homeostasis, SEARCH),
    "sysadmin": Task(envs.SysAdmin, EXACT),
    "door-key": Task(envs.DoorKey, EXACT),
    "deep-sea-treasure": Task(envs.DeepSeaTreasure, EXACT),
    "taxi": Task(envs.Taxi, EXACT),
    "frozen-lake-8x8": Task(lambda: envs.Gym("FrozenLake8x8-v1"), EXACT),
    "four-rooms": Task(envs.FourRooms, EXACT),
    "fruit": Task(envs.Fruit, EXACT, minimises_steps=True),  # any good policy returns 5
    "mountain-car": Task(lambda: envs.Gymnax("MountainCar-v0"), THRESHOLD, -110),
    "acrobot": Task(lambda: envs.Gymnax("Acrobot-v1"), THRESHOLD, -100),
    "cart-pole": Task(lambda: envs.Gymnax("CartPole-v1"), MAXIMUM, 500),
    "catch": Task(lambda: envs.Gymnax("Catch-bsuite"), MAXIMUM, 1),
}


class RandomPolicy(Learner):
    """Take uniformly random actions."""

    def init(self, spec, key):
        return jnp.zeros(())

    def draw(self, spec, key, t):
        return jax.random.randint(key, t.shape, 0, len(spec.actions))

    def start(self, state, observation, draw):
        return state, Choice(draw)

    def step(self, state, outcome, draw):
        return state, Choice(draw)


def add_step_cost(env):
    """Return a copy of `env` whose reward is -1 for every step."""

    class StepCost(type(env)):
        def step(self, state, action, draw):
            state, outcome = super().step(state, action, draw)
            return state, outcome._replace(reward=-1.0)

    return StepCost(**env.values())


def compute_references(task):
    """Solve a task. Without an exact solution, the random score is a mean of 32 seeds."""
    env = task.create_env()
    if task.source == EXACT:
        return compute_reference_scores(add_step_cost(env) if task.minimises_steps else env)
    curves = hrljax.train(env, RandomPolicy(), 32, 200_000, keep=0, workers=1).curves
    metric = "episode_return" if env.spec.episodic else "reward"
    target = optimum(env).reward_per_step if task.source == SEARCH else task.target
    return ReferenceScores(metric, target, curves[f"final_{metric}"].mean().item())


def load_references(task_name):
    """Read a task's reference scores from `REFERENCES_PATH`, computing them if they are missing."""
    records = json.loads(REFERENCES_PATH.read_bytes()) if REFERENCES_PATH.exists() else {}
    if task_name not in records:
        records[task_name] = compute_references(TASKS[task_name])._asdict()
        REFERENCES_PATH.write_text(json.dumps(records, indent=1) + "\n")
    return ReferenceScores(**records[task_name])
