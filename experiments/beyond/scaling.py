"""Study 4: scale to larger grids and finer levels. Periods and horizons grow with the side."""

import functools

import jax
import numpy as np
from common import publish_table, save_figure, train_or_resume

from hrljax import InputError
from hrljax.analysis import COLOURS, estimate, new_figure
from hrljax.envs import Survival
from hrljax.learners import SVC, Flat, StableSVC

# The side of the grid, and the number of levels that share one observed value.
GRIDS = [(6, 5), (12, 5), (6, 1), (36, 1)]
LEARNERS = {
    "flat": Flat(omega=1e6),
    "SVC": SVC(omega=1e6),
    "stable SVC": StableSVC(omega=1e6),
}
figure, axes = new_figure(1, 2, size=(9, 3.8), sharex=True)
rows = []
for colour, marker, (name, learner) in zip(COLOURS, "o^s", LEARNERS.items(), strict=False):
    points = np.full((len(GRIDS), 4), np.nan)
    for index, (size, coarsening) in enumerate(GRIDS):
        periods = {"decay_period": 4 * size // 6, "health_period": 10 * size // 6}
        env = Survival(size, coarsening=coarsening, **periods)
        label = f"{size} × {size}, {20 // coarsening + 1} levels"
        scaled_learner = learner.changed({"gamma": learner.gamma and learner.gamma ** (6 / size)})
        try:
            run = train_or_resume(
                f"scaling-{name.replace(' ', '-')}-{size}-{coarsening}",
                env,
                scaled_learner,
                4,
                window=50_000,
            )
        except InputError:
            rows.append((index, [label, name, "its table does not fit", ""]))
            continue
        state = jax.eval_shape(functools.partial(scaled_learner.init, env.spec), None)
        megabytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state)) / 1e6
        reward = estimate(run.final_reward)
        points[index] = *reward, megabytes
        rows.append((index, [label, name, f"{reward:.0f}", f"{megabytes:.1f}"]))
    axes[0].vlines(range(len(GRIDS)), points[:, 1], points[:, 2], color=colour)
    for ax, values in zip(axes, points.T[[0, 3]], strict=True):
        ax.plot(values, marker=marker, linestyle="", color=colour, label=name)
axes[0].set(ylabel="final reward per step (95% interval)", xticks=range(len(GRIDS)))
axes[0].set_xticklabels([f"{size}²\n{20 // coarsening + 1}" for size, coarsening in GRIDS])
axes[1].set(
    ylabel="MB per agent",
    yscale="log",
    xlabel="cells, and observed levels (flat's last table does not fit)",
)
figure.legend(*axes[1].get_legend_handles_labels(), frameon=False, loc="outside right center")
save_figure(figure, "study-scaling", "Larger environments, 4 seeds, Ω = 1M")
columns = ["environment", "learner", "final reward", "MB per agent"]
publish_table("scaling", columns, [row for _, row in sorted(rows, key=lambda row: row[0])])
