import jax
import pytest

import hrljax
from hrljax.envs import Rooms
from hrljax.learners import SMDPQ, IntraOption

MAP = "...#...#...\n...D...G...\n...#...#...\n"


def create_state(learner, **settings):
    return jax.eval_shape(lambda: hrljax.init(Rooms(map=MAP, **settings), learner, 0))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"goal": (5, 1), "start": (0, 0)},  # on the path between the hallways
        {"goal": (5, 0), "slip": 0.1},
    ],
)
def test_goal_that_options_reach_is_accepted(settings):
    assert create_state(SMDPQ(primitives=False), **settings).action.shape == ()


@pytest.mark.parametrize(
    "settings", [{"goal": (5, 0)}, {"goal": (5, 0), "start": (0, 0)}, {"next_goals": [(5, 0)]}]
)
def test_goal_that_needs_primitive_actions_is_rejected(settings):
    with pytest.raises(hrljax.InputError, match=r"from \[0, 0\] to the goal at \[5, 0\]"):
        create_state(IntraOption(primitives=False), **settings)
    assert create_state(IntraOption(), **settings).action.shape == ()


def test_saved_agent_can_be_restored_although_its_goal_is_unreachable():
    spec, learner = Rooms(map=MAP, goal=(5, 0)).spec, IntraOption(primitives=False)
    assert jax.eval_shape(lambda: learner.init(spec, jax.random.key(0))).action.shape == ()
