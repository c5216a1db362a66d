"""Train the HASSLE slides' experiments as ensembles of 30 million steps, and summarise them."""

import re

import numpy as np
from claims import format_finite
from common import fill_worst, train_or_resume

from hrljax.analysis import MANY_COLOURS, estimate
from hrljax.analysis.scenes import draw_map
from hrljax.envs import Office
from hrljax.learners import FlatLinear, FlatLinearHigh, FlatMLP, FlatMLPHigh, Hassle, SturdyHassle
from hrljax.parts import ARAVQ

SOLVED_STEPS = 600  # a seed with fewer steps per episode has solved the task
COLUMNS = ["seeds", "median steps per episode", "range", f"under {SOLVED_STEPS}"]

BASELINES = {
    "flat linear": FlatLinear(),
    "flat MLP": FlatMLP(),
    "flat linear + high level": FlatLinearHigh(),
    "flat MLP + high level": FlatMLPHigh(),
}
NOISES = {  # the environment, and the learner's settings
    "sensor noise": (Office(observation_noise=0.02), {}),
    "high-level noise": (Office(), {"high_noise": 0.001}),
    "action noise": (Office(action_noise=0.05), {}),
}
COARSE_CLUSTERING = ARAVQ(novelty=1.1)
VARIANTS = {
    **{name: (office, Hassle(**settings)) for name, (office, settings) in NOISES.items()},
    "2 subpolicies": (Office(), Hassle(subpolicies=2)),
    "16 subpolicies": (Office(), Hassle(subpolicies=16)),
    "3 levels": (Office(), Hassle(levels=3)),
    "Q-learning": (Office(), Hassle(rule="q-learning")),
    "expected Sarsa": (Office(), Hassle(rule="expected-sarsa")),
    "aliased office": (Office(map="aliased-office"), Hassle()),
    "aliased office, memory": (Office(map="aliased-office"), Hassle(memory=1)),
    "coarse clusters": (Office(), Hassle(clustering=COARSE_CLUSTERING)),
    "coarse clusters, memory": (Office(), Hassle(clustering=COARSE_CLUSTERING, memory=1)),
    "coarse clusters, 3 levels": (Office(), Hassle(clustering=COARSE_CLUSTERING, levels=3)),
    "raw ranges": (Office(cluster_on="ranges"), Hassle()),
    "no lowering of missed subgoals": (Office(), Hassle(miss_rate=0)),
}


def format_run_name(name):
    return "office-" + re.sub(r"[ +,]+", "-", name)


def train_ensemble(name, office, learner, seed_count=8):
    return train_or_resume(
        format_run_name(name), office, learner, seed_count, keep="all", window=100_000
    )


def train_hassle():
    return train_ensemble("hassle", Office(), Hassle(), 32)


def train_baseline(name):
    return train_ensemble(name, Office(), BASELINES[name])


def train_variant(name):
    return train_ensemble(name, *VARIANTS[name], 4 if name.startswith("coarse clusters,") else 8)


def train_sturdy(noise=None):
    if noise is None:
        return train_ensemble("sturdy", Office(), SturdyHassle(), 16)
    office, settings = NOISES[noise]
    return train_ensemble(f"sturdy {noise}", office, SturdyHassle(**settings), 10)


def get_episode_steps(run):
    """Return each seed's steps per episode over the last 20% of training."""
    return fill_worst(run.curves["final_episode_steps"]).values


def summarise_run(run):
    """Return the table entries for `COLUMNS`."""
    values = get_episode_steps(run)
    median, low, high = map(format_finite, estimate(values, statistic=np.median))
    return [
        len(values),
        median if low == "none" else f"{median} [{low}, {high}]",
        f"{format_finite(values.min())} to {format_finite(values.max())}",
        f"{np.mean(values < SOLVED_STEPS):.0%}",
    ]


def load_median_agent(run):
    ranking = np.argsort(get_episode_steps(run))
    return run.creature(int(run.curves["seed"][ranking[len(ranking) // 2]]))


def compute_clusters(agent):
    """Compute the high-level observation of each cell of the agent's office."""
    office, tables = agent.env, agent.arrays()
    merged_clusters = tables.get("clusters.merger.cluster")
    prefix = "clusters." if merged_clusters is None else "clusters.quantiser."
    models = tables[prefix + "models"][:, : tables[prefix + "count"]]
    readings = office.observations()[::4, office.spec.features :]
    nearest = np.linalg.norm(readings[:, :, None] - models, axis=1).argmin(1)
    return nearest if merged_clusters is None else merged_clusters[nearest]


def draw_clusters(ax, agent, colours=MANY_COLOURS, size=46):
    office, clusters = agent.env, compute_clusters(agent)
    draw_map(ax, office.map)
    for cluster in np.unique(clusters):
        cells, colour = office.floor.cells[clusters == cluster], colours[cluster % len(colours)]
        ax.scatter(*cells.T, s=size, marker="s", color=colour, linewidths=0, label=cluster)
