"""Study 6: compare a scalar reward with a designed decomposition, before and after a change."""

import jax.numpy as jnp
import numpy as np
from common import publish_table, save_figure, train_or_resume, tune_or_resume

from hrljax.analysis import COLOURS, estimate, new_figure
from hrljax.envs import Homeostasis, Survival
from hrljax.learners import GMQ, HRA, SVC, Flat, GMSarsa, StableSVC, WLearning

OMEGA, STEP_COUNT, STEP_COUNT_AFTER, SEED_COUNT = 500_000, 650_000, 300_000, 8
NEED_COUNTS = (4, 12)
MODULAR = {"GM-Sarsa": GMSarsa, "GM-Q": GMQ, "HRA": HRA, "W-learning": WLearning}
LEARNERS = {"flat": Flat, "SVC": SVC, "stable SVC": StableSVC, **MODULAR}


class EmptyHanded(Survival):
    """The case of §6.1: eating is rewarded only without wood, which its module cannot observe."""

    def step(self, state, action, draw=None):
        state, outcome = super().step(state, action)
        reward_parts = outcome.parts | {"eat": jnp.where(state.wood == 1, 0, outcome.parts["eat"])}
        return state, outcome._replace(reward=sum(reward_parts.values()), parts=reward_parts)


def rotate_sources(env):
    """Move each need's source to the cell of the next need's source."""
    cells = np.roll(list(env.cells.values()), -1, axis=0).tolist()
    return Homeostasis(
        [{"name": name, "source": cell} for name, cell in zip(env.names, cells, strict=True)]
    )


def tune_learner(name, env, learner):
    """Select the best of six sweep points, on two seeds that the results do not use."""
    sweep = {"alpha": [0.1, 0.35], "gamma": [0.8, 0.9, 0.97]}
    return tune_or_resume(name, env, learner, 2, STEP_COUNT, first_seed=1000, sweep=sweep).learner


swapped = Survival(food=(5, 0), drink=(0, 0))
scenarios = {"survival": (Survival(), {"swapped": swapped, "empty-handed": EmptyHanded()})}
for need_count in NEED_COUNTS:
    env = Homeostasis(need_count)
    scenarios[f"{need_count} needs"] = env, {"moved": rotate_sources(env)}
final_rewards, random_rewards = {}, {}  # by scenario and phase; final_rewards then by learner
for scenario, (env, changes) in scenarios.items():
    for phase, phase_env in {"before": env, **changes}.items():
        run_name = f"needs-{scenario}-{phase}-random".replace(" ", "-")
        random_run = train_or_resume(run_name, phase_env, GMSarsa(epsilon=1), 4, 200_000)
        random_rewards[scenario, phase] = random_run.final_reward.mean().item()
        final_rewards[scenario, phase] = {}
    for name, learner_class in LEARNERS.items():
        if learner_class in (Flat, SVC) and len(env.spec.needs) > 4:
            continue  # flat's table would exceed the size limit, and SVC would have hundreds
        run_name, learner = f"needs-{scenario}-{name}".replace(" ", "-"), learner_class(omega=OMEGA)
        if learner_class is SVC and scenario != "survival":
            learner = learner.changed({"k": 3})
        if learner_class is not StableSVC:
            learner = tune_learner(run_name, env, learner)
        before = train_or_resume(run_name, env, learner, SEED_COUNT, STEP_COUNT, keep="all")
        final_rewards[scenario, "before"][name] = before.final_reward.values
        for phase, changed_env in changes.items():
            after = train_or_resume(
                f"{run_name}-{phase}",
                changed_env,
                learner,
                SEED_COUNT,
                STEP_COUNT_AFTER,
                start_from=before,
            )
            final_rewards[scenario, phase][name] = after.final_reward.values

rows = []
for (scenario, phase), results in final_rewards.items():
    format_spec = ".0f" if scenario == "survival" else ".1f"
    random_reward = random_rewards[scenario, phase]
    best_modular = max(results[name].mean() for name in MODULAR)
    relative_gain = (results["stable SVC"] - random_reward) / (best_modular - random_reward)
    rows.append(
        [
            scenario if phase == "before" else f"… {phase}",
            format(random_reward, format_spec),
            *(
                format(estimate(results[name]), format_spec) if name in results else ""
                for name in LEARNERS
            ),
            f"{estimate(relative_gain):.0%}",
        ]
    )
publish_table("needs", ["environment", "random", *LEARNERS, "stable SVC's gain"], rows)

figure, axes = new_figure(1, 2, size=(10, 4), sharey=True)
titles = {"before": "after 650k steps", "moved": "300k steps after the sources move"}
for ax, (phase, title) in zip(axes, titles.items(), strict=True):
    for name, colour, marker in zip(LEARNERS, COLOURS, "o^sDvPX", strict=True):
        need_counts = [n for n in NEED_COUNTS if name in final_rewards[f"{n} needs", phase]]
        drives = [-final_rewards[f"{n} needs", phase][name] for n in need_counts]
        mean, low, high = np.transpose(list(map(estimate, drives)))
        ax.errorbar(
            need_counts, mean, [mean - low, high - mean], color=colour, marker=marker, label=name
        )
    ax.plot(
        NEED_COUNTS,
        [-random_rewards[f"{need_count} needs", phase] for need_count in NEED_COUNTS],
        ":",
        color="grey",
        label="random",
    )
    ax.set(title=title, xlabel="needs", xticks=NEED_COUNTS, yscale="log")
axes[0].set_ylabel("mean drive, lower is better (95% interval)")
figure.legend(*axes[0].get_legend_handles_labels(), frameon=False, loc="outside right center")
save_figure(figure, "study-needs")
