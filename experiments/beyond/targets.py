"""Evaluate stable SVC's defaults on layouts that were held out from their tuning."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from common import publish_table, save_figure, train_or_resume
from layouts import HELD_OUT, HELD_OUT_SMALL

from hrljax.analysis import COLOURS, estimate, new_figure
from hrljax.analysis.solvers.optima import find_best_known_reward
from hrljax.envs import Survival
from hrljax.learners import Flat, StableSVC
from hrljax.parts import AgeMemory

SEED_COUNT, HASH_BITS = 4, 23
SMALL_LAYOUTS = HELD_OUT_SMALL[:6]


class HashedMemory(Survival):
    """Observe a hash of the variables and their ages, whose full table would not fit in memory."""

    @property
    def spec(self):
        variables = (("hash", 2**HASH_BITS),)
        return dataclasses.replace(super().spec, variables=variables, anchors=(), needs=())

    def reset(self, draw=None):
        state, observation = super().reset()
        memory = AgeMemory.create(super().spec).reset(observation)
        return (state, memory), hash_observation(memory.observation)

    def step(self, state, action, draw=None):
        env_state, outcome = super().step(state[0], action)
        memory = state[1].update(outcome.observation)
        outcome = outcome._replace(observation=hash_observation(memory.observation), parts={})
        return (env_state, memory), outcome


def hash_observation(observation):
    """Compute a multiply-shift hash with fixed random multipliers."""
    multipliers = np.random.RandomState(0).randint(2**32, size=len(observation), dtype=np.uint32)
    total = jnp.sum(jnp.uint32(observation) * multipliers, keepdims=True, dtype=jnp.uint32)
    return jnp.int32(total >> (32 - HASH_BITS))


def create_rich(**layout):
    return Survival(observe="rich", **layout)


TRIALS = [  # name, environment, learner, layouts, step count
    ("stable SVC", Survival, StableSVC(), HELD_OUT, None),
    ("stable SVC, rich", create_rich, StableSVC(), HELD_OUT, None),
    ("flat, Ω = 2M", Survival, Flat(omega=2e6), HELD_OUT, None),
    ("stable SVC", Survival, StableSVC(), SMALL_LAYOUTS, None),
    ("stable SVC without memory", Survival, StableSVC(memory=False), SMALL_LAYOUTS, None),
    ("stable SVC, Ω = 20k, 30k steps", Survival, StableSVC(omega=2e4), SMALL_LAYOUTS, 30_000),
    ("flat, Ω = 2M", Survival, Flat(omega=2e6), SMALL_LAYOUTS, None),
    ("flat with memory, Ω = 2M", HashedMemory, Flat(omega=2e6), SMALL_LAYOUTS, None),
]
figure, ax = new_figure()
rows = []
for trial_index, (name, create_env, learner, layouts, step_count) in enumerate(TRIALS):
    runs = [
        train_or_resume(
            f"fresh{index}-trial{trial_index}",
            create_env(**layout),
            learner,
            SEED_COUNT,
            step_count,
        )
        for index, layout in enumerate(layouts)
    ]
    best_rewards = [[find_best_known_reward(Survival(**layout))] for layout in layouts]
    fractions = np.array([run.final_reward for run in runs]) / best_rewards
    sizes = np.array([layout["size"] for layout in layouts])
    rows.append(
        [
            name,
            " to ".join(map(str, sorted({sizes.min(), sizes.max()}))),
            f"{len(layouts)} × {SEED_COUNT}",
            f"{estimate(fractions.mean(1)):.1%}",
            f"{fractions.mean(1).min():.0%}",
            f"{fractions.min():.0%}",
        ]
    )
    if layouts is HELD_OUT:
        marker, colour = "o^s"[trial_index], COLOURS[trial_index]
        ax.plot(sizes, 100 * fractions.mean(1), marker, color=colour, label=name)
ax.set(xlabel="cells along a side", ylabel="% of the best known (a layout's mean)")
ax.set(ylim=(0, 110), xticks=sorted({layout["size"] for layout in HELD_OUT}))
figure.legend(frameon=False, loc="outside lower center", ncols=3)
save_figure(figure, "stable-svc", "Stable SVC on fresh layouts")
columns = ["learner", "sizes", "layouts × seeds", "of the best known", "worst layout", "worst seed"]
publish_table("targets", columns, rows)
