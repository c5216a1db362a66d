import pytest

import hrljax
from hrljax.envs import Binned, Gymnax

pytestmark = pytest.mark.usefixtures("optimized_compilation")


def test_stable_svc_learns_cartpole_through_automatic_binning(cli, tmp_path):
    command = "train", "stable-svc", "--env", "gymnax:CartPole-v1", "--seeds", 2, "--out", tmp_path
    flags = "--set", "env.params.max_steps_in_episode=400", "--workers", 1
    status, stdout, stderr = cli(*command, *flags)
    assert status == 0 and "binned:gymnax:CartPole-v1" in stdout, stderr
    run = hrljax.load(tmp_path)
    assert 200 < run.curves["final_episode_steps"].mean() <= 400
    assert run.creature().env == Binned(Gymnax(params={"max_steps_in_episode": 400}))
