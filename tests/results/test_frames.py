import numpy as np
import pytest

from hrljax import InputError, load
from tests.analysis.factories import GRID_REWARDS, GRID_SWEEP, create_continuing_run
from tests.storage.fixtures import FORMAT_2_DIRECTORY


def test_sweep_has_one_row_per_agent_and_window():
    run = create_continuing_run(GRID_REWARDS, sweep=GRID_SWEEP)
    run.curves["levels"] = run.curves["reward"].expand_dims(level=["food", "rest"], axis=-1).copy()
    run.curves["levels"].values[..., 1] *= -1
    frame = run.to_dataframe()
    assert list(frame) == [
        "alpha",
        "gamma",
        "seed",
        "step",
        "reward",
        "levels[food]",
        "levels[rest]",
    ]
    assert len(frame) == 3 * 2 * 3 * 10
    row = frame.query("alpha == 0.2 and gamma == 0.5 and seed == 2 and step == 3000")
    assert row.values[:, -3:].tolist() == [[62, 62, -62]]
    finals = run.to_dataframe("seed")
    assert finals["final_reward"].tolist() == GRID_REWARDS.transpose(1, 2, 0).ravel().tolist()


def test_episodic_run_does_not_cross_steps_with_episodes():
    run = load(FORMAT_2_DIRECTORY / "q-learning")
    frame = run.to_dataframe()
    assert list(frame)[:3] == ["seed", "step", "reward"]
    np.testing.assert_array_equal(
        frame["episode_steps"], run.curves["episode_steps"].values.ravel()
    )
    expected = run.by_episode()["episode_return"].values.ravel()
    np.testing.assert_array_equal(run.to_dataframe("episode")["episode_return"], expected)


def test_evaluations_have_their_own_table():
    run = create_continuing_run([1, 2])
    with pytest.raises(InputError, match="evaluate_every"):
        run.to_dataframe("evaluation_step")
    with pytest.raises(InputError, match="did you mean 'step'"):
        run.to_dataframe("steps")
    run.curves["greedy_reward"] = run.final_reward.expand_dims(evaluation_step=[5, 10], axis=1)
    assert run.to_dataframe("evaluation_step").to_dict("list") == {
        "seed": [0, 0, 1, 1],
        "evaluation_step": [5, 10, 5, 10],
        "greedy_reward": [1, 1, 2, 2],
    }
