"""Study 3: compare the five sub-agents that §6.3 names with all 35."""

from common import publish_table, save_figure, train_or_resume

from hrljax.analysis import difference, estimate, plot_finals
from hrljax.envs import Survival
from hrljax.learners import SVC, StableSVC

DESIGNED_COMBINATIONS = [
    ["x", "y", *variables]
    for variables in (
        ["nourishment"],
        ["hydration"],
        ["wood", "shelter"],
        ["shelter", "health"],
        [],
    )
]
LEARNERS = {  # the class, its settings, and those that select all 35 tables
    "SVC": (SVC, {}, {}),
    "SVC weighted": (SVC, {"arbitration": "weighted"}, {}),
    "stable SVC": (StableSVC, {}, {"k": 4, "anchored": False, "memory": False}),
}
runs, rows = {}, []
for name, (learner_class, settings, all_tables) in LEARNERS.items():
    for sub_agent_count, tables in {
        35: all_tables,
        5: {"combinations": DESIGNED_COMBINATIONS},
    }.items():
        run_name = f"designer-{name.replace(' ', '-')}-{sub_agent_count}"
        runs[f"{name}, {sub_agent_count} sub-agents"] = train_or_resume(
            run_name, Survival(), learner_class(**settings, **tables), 24
        )
    exhaustive, designed = (run.final_reward for run in list(runs.values())[-2:])
    rows.append(
        [
            name,
            f"{estimate(exhaustive):.0f}",
            f"{estimate(designed):.0f}",
            f"{difference(designed, exhaustive):+.0f}",
        ]
    )
save_figure(plot_finals(runs), "study-designer", "All combinations against the designer's")
publish_table("designer", ["learner", "all 35", "the designer's 5", "the designer's gain"], rows)
