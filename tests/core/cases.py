"""Built-in learners on their default environments, with settings that compile quickly."""

from hrljax import envs, learners

TABULAR_LEARNERS = ["flat", "svc", "stable-svc", "feudal", "q-learning", "maxq", "feudal-maze"]

# Three levels, with each kind of condition and state abstraction that the Taxi graph has.
# Both subtasks terminate within a few steps, so that a short run updates every level.
MAXQ_GRAPH = [
    {"name": "root", "children": [{"task": "top", "sees": ["row", "column"]}, "south"]},
    {
        "name": "top",
        "until": {"row": 0},
        "goal": {"column": [0, 1]},
        "failure": -100,
        "children": ["north", {"task": "middle", "sees": ["column"], "when": {"row": [3, 4]}}],
    },
    {"name": "middle", "until": {"row": 2}, "sees": ["row"], "children": ["north", "pickup"]},
]
# Few tables compile faster. These overlap, and one is large.
SVC_COMBINATIONS = [
    ["x", "y", "nourishment", "hydration", "health", "shelter"],
    ["x", "y", "shelter", "wood"],
    ["x", "y", "nourishment", "health"],
]
SETTINGS = {
    "svc": {"combinations": SVC_COMBINATIONS},
    "stable-svc": {"combinations": SVC_COMBINATIONS},
    "maxq": {"graph": MAXQ_GRAPH},
}


def create_env_and_learner(name):
    """The exploration of a tabular learner ends at step 2,000, which is within a test."""
    learner = learners.BY_NAME[name]().changed(SETTINGS.get(name, {}))
    env = envs.BY_NAME[{"feudal": "simple-survival"}.get(name, learner.home)]()
    uses_omega = name in TABULAR_LEARNERS and "omega" not in learner.find_ignored_settings()
    return env, learner.changed({"omega": 2000}) if uses_omega else learner
