"""Every built-in environment and learner conforms, and each violation has its own message."""

import dataclasses
import random

import jax.numpy as jnp
import numpy as np
import pytest

from hrljax import envs, learners, testing
from hrljax.envs import Outcome
from tests.helpers import Corridor
from tests.learners.hassle.helpers import Chain

# Smaller substitutes for the learners' default environments and settings, which compile faster.
SMALL_ENVS = {
    "survival": envs.SimpleSurvival(size=3),
    "maze": envs.Maze(map="....\n" * 3 + "...G"),
    "office": Chain(),
}
SMALL_SETTINGS = {
    "maxq": {
        "graph": [
            {"name": "root", "children": ["navigate", "pickup"]},
            {"name": "navigate", "until": {"row": 0}, "children": ["north", "south"]},
        ]
    },
    "dqn": {"hidden": [4], "buffer": 100, "warm_up": 50},
    "modular-dqn": {"hidden": [4], "buffer": 100, "warm_up": 50},
}


@pytest.mark.parametrize("name", envs.BY_NAME)
def test_built_in_env_conforms(name):
    testing.check_env(envs.BY_NAME[name]())


@pytest.mark.parametrize("name", learners.BY_NAME)
def test_built_in_learner_conforms(name):
    learner = learners.BY_NAME[name].create(SMALL_SETTINGS.get(name, {}))
    testing.check_learner(learner, SMALL_ENVS.get(learner.home) or envs.BY_NAME[learner.home]())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda s: (s + 1 if s < 2 else s, Outcome(s[None], 0.0)),
            "cannot be compiled: use jnp.where",
        ),
        (lambda s: (s, Outcome(s[None], np.random.default_rng().random())), "is not pure"),
        (lambda s: (s, Outcome(s[None], float(random.random() < 1e-9))), "is not pure"),
        (lambda s: (s, Outcome((s,), 0.0)), "should observe one array"),
        (lambda s: (s, Outcome(s[None], 0.0, s[None] > 0)), "should return a scalar terminated"),
        (lambda s: (s, Outcome(s[None], 9.0)), "reward of 9, but its spec's max_reward is 1"),
        (lambda s: s.misspelt, "Broken.step raised AttributeError"),
        (
            lambda s: (s + 0.5, Outcome(s[None], 0.0)),
            r"changes state from int32\[\] to float32\[\]",
        ),
        (lambda s: (s + 1, Outcome(s[None], 0.0)), "observed cell = 4, outside the range 0 to 3"),
        (lambda s: (s, Outcome(s, 0.0)), r"should observe int32\[1\]"),
        (lambda s: (s, s[None], 0.0), r"should return \(state, Outcome\)"),
    ],
)
def test_check_env_reports_invalid_step(step, message):
    cls = type("Broken", (Corridor,), {"step": lambda self, state, action, draw: step(state)})
    with pytest.raises(testing.ConformanceError, match=message):
        testing.check_env(cls())


def test_check_env_reports_undeclared_episodes():
    class UndeclaredEpisodes(Corridor):
        @property
        def spec(self):
            return dataclasses.replace(super().spec, episodic=False)

    with pytest.raises(testing.ConformanceError, match="set episodic=True"):
        testing.check_env(UndeclaredEpisodes(length=10_000))


def test_check_learner_reports_action_out_of_range():
    class InvalidAction(learners.QLearning):
        def start(self, *args):
            return super().start(*args)[0], learners.Choice(jnp.int32(2))

    with pytest.raises(testing.ConformanceError, match="action 2, outside the range 0 to 1"):
        testing.check_learner(InvalidAction(), Corridor())


def test_check_learner_reports_nan_from_arbitration():
    def arbitrate_without_zero_check(values, variances):
        return (values / variances).sum(0) / (1 / variances).sum(0), 1 / variances

    with pytest.raises(testing.ConformanceError, match="became NaN"):
        testing.check_learner(learners.SVC(arbitration=arbitrate_without_zero_check), Corridor())
