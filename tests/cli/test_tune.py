import json
from unittest import mock

import pytest

import hrljax
from hrljax.tuning import successive_halving


def test_tune_matches_train_and_resumes(cli, tmp_path):
    command = ["tune", "q-learning", "--sweep", "alpha=0.001,0.01,0.9", "--set", "omega=2000"]
    command += ["--steps", 8000, "--seeds", 4, "--fresh-seeds", 2, "--workers", 1, "--json"]
    result = json.loads(cli(*command, "--out", tmp_path)[1])
    defaults = hrljax.load(tmp_path / "defaults")
    assert defaults.config["set"]["alpha"] == 0.5
    assert defaults.config["seeds"] == result["fresh_seeds"]
    assert result["best"] == {"alpha": 0.9}

    agent = defaults.creature()
    run = hrljax.train(agent.env, agent.learner.replace(alpha=0.9), 4, 8000, workers=1)
    expected = run.curves["final_episode_return"].mean().item()
    assert result["cells"][0]["mean_figure"] == pytest.approx(expected)

    (tmp_path / "defaults/curves.nc").unlink()  # simulates an interrupted run
    assert json.loads(cli(*command, "--out", tmp_path)[1]) == result
    _, _, stderr = cli(*command, "--out", defaults.folder)
    assert "neither empty nor the output directory of tune" in stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs a sweep"),
        ("--sweep alpah=0.1,0.2", "did you mean 'alpha'"),
        ("--sweep env.size=6,8", "the easiest environment would win"),
        ("--sweep alpha=0.1,0.2 --measure final_success", "unknown measure"),
        ("--sweep alpha=0.1,0.2 --fresh-seeds -1", "fresh_seeds should be"),
        (
            "--sweep alpha=0.1,0.2 --fresh-seeds 100000 --steps 1e8 --window 10",
            "cannot test the winner on 100,000 fresh seeds: the curves would need",
        ),
        ("--sweep alpha=0.1,0.2 --first-round 0", "first_round should be"),
    ],
)
def test_invalid_input_prints_one_error_line_before_training(cli, flags, message):
    with mock.patch.object(successive_halving, "train") as train:
        status, _, stderr = cli("tune", "flat", *flags.split())
    assert status == 2 and message in stderr and stderr.count("\n") == 1
    train.assert_not_called()


def test_invalid_defaults_are_rejected_before_the_search(cli, tmp_path):
    command = ["tune", "svc", "--env", "homeostasis", "--set", "env.needs=1", "--sweep", "k=1,2"]
    with mock.patch.object(successive_halving, "train") as train:
        status, _, stderr = cli(*command, "--set", "k=4", "--out", tmp_path)
    assert status == 2 and "cannot test the defaults on 32 fresh seeds: k should be" in stderr
    assert not train.called and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda curves: curves["rewrad"], "cannot read the run's curves.*rewrad"),
        (lambda curves: curves["reward"], "one number for each seed"),
    ],
)
def test_invalid_measure_is_rejected_before_the_search(measure, message):
    env, learner = hrljax.envs.Taxi(), hrljax.learners.QLearning()
    with (
        mock.patch.object(successive_halving, "train", side_effect=AssertionError),
        pytest.raises(hrljax.InputError, match=message),
    ):
        hrljax.tune(env, learner, sweep={"alpha": [0.1, 0.2]}, measure=measure, fresh_seeds=0)
