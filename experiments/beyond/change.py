"""Study 5: swap food and drink after training, without telling the learner."""

import numpy as np
from common import publish_table, save_figure, train_or_resume

from hrljax.analysis import estimate, plot_curves
from hrljax.envs import Survival
from hrljax.learners import SVC, Flat, StableSVC

SWAP = {"food": (5, 0), "drink": (0, 0)}
MOVE = {"food": (1, 1)}  # off the tour of the border, which a swap hardly affects
TRIALS = {  # the observation, the learner and the seed count
    "flat": ("default", Flat(), 32),
    "SVC": ("default", SVC(), 16),
    "SVC with a floor": ("default", SVC(epsilon_floor=0.01), 16),
    "stable SVC": ("default", StableSVC(), 32),
    "stable SVC without restarts": ("default", StableSVC(restart_fraction=0), 16),
    "stable SVC, rich": ("rich", StableSVC(), 16),
}


def compare_runs(name, before, after):
    """A seed has recovered after 5,000 steps at 90% of its earlier reward, unless it was stuck."""
    was_rewarded = before.final_reward > 25
    smoothed_reward = after.curves["reward"].rolling(step=5).mean()
    is_recovered = (smoothed_reward >= 0.9 * before.final_reward)[was_rewarded]
    recovery_times = (is_recovered.idxmax("step") - 750_000)[is_recovered.any("step")] / 1000
    return [
        name,
        f"{estimate(before.final_reward):.0f}",
        f"{estimate(after.final_reward):.0f}",
        f"{len(recovery_times)} of {len(is_recovered)}",
        (after.final_reward >= 0.9 * before.final_reward)[was_rewarded].sum().item(),
        f"{estimate(recovery_times, statistic=np.median):.0f}" if len(recovery_times) else "",
    ]


runs, rows = {}, []
for name, (observe, learner, seed_count) in TRIALS.items():
    run_name, env = "change-" + name.replace(" ", "-"), Survival(observe=observe)
    before = train_or_resume(run_name, env, learner, seed_count, 750_000, keep="all")
    arguments = {"learner": learner, "seeds": seed_count, "steps": 400_000, "start_from": before}
    runs[name] = train_or_resume(f"{run_name}-after", env.changed(SWAP), **arguments)
    rows.append(compare_runs(name, before, runs[name]))
    if isinstance(learner, StableSVC) and observe == "default":
        moved = train_or_resume(f"{run_name}-moved", env.changed(MOVE), **arguments)
        rows.append(compare_runs("… food moves instead", before, moved))
save_figure(plot_curves(runs), "study-change", "Food and drink trade places at step 750k")
columns = [
    "learner",
    "before",
    "400,000 steps after",
    "seeds that recover",
    "that end so",
    "median wait, thousand steps",
]
publish_table("change", columns, rows)
