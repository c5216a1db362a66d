"""Study 7: test whether stable SVC's tables reveal the designed subproblems, and prune the rest."""

import dataclasses

import numpy as np
import xarray as xr
from common import publish_table, train_or_resume

from hrljax.analysis import estimate
from hrljax.envs import Homeostasis, Survival
from hrljax.learners import StableSVC

SEED_COUNT, STEP_COUNT = 6, 20_000
CASES = {  # the environment, the learner, and the tables that match a subproblem
    "homeostasis, any 3 variables": (
        Homeostasis(4),
        StableSVC(omega=5e5, k=3, anchored=False),
        [need.variables for need in Homeostasis(4).spec.needs],
    ),
    "survival, any 3 variables": (
        Survival(),
        StableSVC(omega=5e5, k=3, anchored=False, memory=False),
        [("x", "y", "nourishment"), ("x", "y", "hydration")],
    ),
    "survival, the default tables": (
        Survival(),
        StableSVC(),
        [
            ("x", "y", "nourishment"),
            ("x", "y", "hydration"),
            ("x", "y", "shelter", "wood"),
            ("x", "y", "health", "shelter"),
        ],
    ),
}


def format_table_name(variables):
    return f"q[{','.join(variables)}]"


def compute_influence(agent, combinations):
    """Compute each table's fraction of the spread of action values, along the agent's rollout."""
    rollout = agent.rollout(STEP_COUNT)
    columns = dict(zip(agent.env.spec.names, rollout["observation"].values.T, strict=True))
    if "ages" in rollout:
        columns |= dict(zip(rollout["age"].values, rollout["ages"].values.T, strict=True))
    rows = (agent.table(*names).values[tuple(map(columns.get, names))] for names in combinations)
    spreads = np.array([values.std(1).mean() for values in rows])
    return spreads / spreads.sum()


def evaluate_pruned(agent, kept_combinations):
    """Return the greedy reward per step with every table outside `kept_combinations` set to 0."""
    tables = {
        name: values * (name in map(format_table_name, kept_combinations))
        for name, values in agent.tables.items()
    }
    pruned = dataclasses.replace(agent, tables=xr.Dataset(tables))
    return pruned.rollout(STEP_COUNT)["reward"].mean().item()


rows = []
for case_index, (name, (env, learner, designed)) in enumerate(CASES.items()):
    run = train_or_resume(f"subproblems-{case_index}", env, learner, SEED_COUNT, keep="all")
    agents = [run.creature(seed) for seed in range(SEED_COUNT)]
    all_combinations = learner.variables(env.spec)
    influences = np.mean([compute_influence(agent, all_combinations) for agent in agents], axis=0)
    ranked = [all_combinations[index] for index in np.argsort(-influences)]
    kept_combinations = ranked[: len(all_combinations) * 2 // 5]
    pruned_learner = StableSVC(omega=learner.omega, combinations=kept_combinations)
    pruned_run = train_or_resume(
        f"subproblems-{case_index}-fewer", env, pruned_learner, SEED_COUNT, first_seed=SEED_COUNT
    )
    ranks = sorted(ranked.index(variables) + 1 for variables in designed)
    pruned_rewards = [evaluate_pruned(agent, kept_combinations) for agent in agents]
    format_spec = ".1f" if isinstance(env, Homeostasis) else ".0f"
    rows.append(
        [
            name,
            f"{', '.join(map(str, ranks))} of {len(all_combinations)}",
            f"{influences.max():.1%} to {influences.min():.1%}",
            format(estimate(run.final_reward), format_spec),
            format(estimate(pruned_rewards), format_spec),
            format(estimate(pruned_run.final_reward), format_spec),
        ]
    )
    print(name, ranked[:6])
columns = ["tables", "ranks of the designer's", "influence, first to last", "reward with all"]
publish_table("subproblems", [*columns, "others set to 0", "trained without"], rows)
