import numpy as np

from hrljax.analysis.inspection.grid_map import GridMap
from hrljax.analysis.scenes import create_scene
from hrljax.envs import Rooms
from hrljax.learners import QLearning
from tests.storage.fixtures import train_in_process


def test_rollout_and_scene_use_the_goal_with_which_training_ended():
    env = Rooms(map="G...\n", start=(1, 0), next_goals=[(3, 0)], move_after=20)
    agent = train_in_process(env, QLearning(omega=500), 1, 1000).creature(0)
    rollout = agent.rollout(20)
    np.testing.assert_array_equal(rollout["observation"][:, 0], 10 * [2, 3])
    assert rollout["terminated"].sum() == 10
    scene = create_scene(env)
    scene.show(rollout.isel(step=0).assign(mean_reward=0))
    assert scene.goals.get_xydata().tolist() == [[3, 0]]
    assert GridMap(env, rollout.isel(step=-1)).landmarks == [("goal", (3, 0))]
