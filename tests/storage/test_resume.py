"""A resumed or extended run equals an uninterrupted one, and any other run is rejected."""

import os

import numpy as np
import pytest

import hrljax
from hrljax import FolderError
from hrljax.identity import probes
from hrljax.learners import QLearning
from tests.helpers import Noisy, assert_runs_identical
from tests.storage.fixtures import (
    read_files,
    spy_on_trained_steps,
    train_flat,
    train_in_process,
    train_until_interrupted,
)

ENV_SOURCE = """
import jax
from tests.helpers import Corridor

class Scaled(Corridor):
    def step(self, *arguments):  {comment}
        @jax.jit
        def {helper_name}(reward):
            return {expression}

        state, outcome = super().step(*arguments)
        return state, outcome._replace(reward={helper_name}(outcome.reward))
"""


def test_more_seeds_extend_a_run(tmp_path, monkeypatch):
    trained_steps, sweep = spy_on_trained_steps(monkeypatch), {"alpha": [0.1, 0.3]}
    train_flat(tmp_path, sweep=sweep)
    extended = train_flat(tmp_path, seeds=5, sweep=sweep)
    train_flat(tmp_path, seeds=5, sweep=sweep)
    assert sum(trained_steps) == 2 * 5 * 5000
    assert_runs_identical(extended, train_flat(seeds=5, sweep=sweep))


@pytest.mark.parametrize(
    ("initial_steps", "final_steps", "retrained_count"),
    [(5000, 10_000, 1), (4321, 9999, 1), (9000, 10_000, 1), (5000, 5300, 3)],
)
def test_more_steps_extend_a_run(
    tmp_path, monkeypatch, initial_steps, final_steps, retrained_count
):
    trained_steps, options = spy_on_trained_steps(monkeypatch), {"evaluate_every": 2000}
    train_flat(tmp_path, steps=initial_steps, **options)
    train_flat(tmp_path, steps=final_steps, **options)
    assert sum(trained_steps) == 3 * final_steps + retrained_count * initial_steps
    assert_runs_identical(hrljax.load(tmp_path), train_flat(steps=final_steps, **options))
    assert len(list((tmp_path / "states").iterdir())) == 2


def test_fractional_rewards_extend_bit_for_bit(tmp_path):
    def train(steps, out=None):
        return train_in_process(Noisy(), QLearning(), 2, steps, keep=1, window=1500, out=out)

    train(12_345, tmp_path)
    assert_runs_identical(train(50_000, tmp_path), train(50_000))


def test_retraining_an_agent_preserves_the_other_states_of_its_batch(tmp_path):
    train_flat(tmp_path, width=2)
    (tmp_path / "tables/cell0-seed0-step5000.npz").unlink()
    train_flat(tmp_path, keep=3)
    extended = train_flat(tmp_path, steps=10_000, keep=3)
    assert_runs_identical(extended, train_flat(steps=10_000, keep=3, width=2))


def test_extension_keeps_the_saved_width(tmp_path):
    train_flat(tmp_path, width=2)
    extended = train_flat(tmp_path, seeds=4, steps=10_000)
    assert extended.config["width"] == 2
    assert_runs_identical(extended, train_flat(seeds=4, steps=10_000, width=2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"omega": 9}, "omega is 4000.0 in run.json, but 9.0 was requested"),
        ({"window": 500}, "window is 1000 in run.json"),
        ({"steps": 4000}, "has 5,000 steps"),
        ({"seeds": 2}, "has seed 2"),
        ({"keep": 1}, "keeps the tables of seed 1"),
        ({"sweep": {"gamma": [0.9]}}, "sweep.gamma is unset in run.json"),
    ],
)
def test_different_run_is_rejected(run_directory, change, message):
    original_files = read_files(run_directory)
    with pytest.raises(FolderError, match=message):
        train_flat(run_directory, **change)
    assert read_files(run_directory) == original_files


def test_edited_code_is_rejected_but_equivalent_code_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "ENV_STEP_COUNT", 256)
    monkeypatch.setattr(probes, "AGENT_STEP_COUNT", 512)

    def train(seeds, **edits):
        exec(ENV_SOURCE.format(**edits), module := {"__name__": "custom"})
        return train_in_process(module["Scaled"](), QLearning(), seeds, 1000, out=tmp_path)

    train(1, expression="2 * reward", helper_name="scale_reward", comment="")
    run = train(2, expression="reward + reward", helper_name="renamed", comment="\n\n# a comment")
    with pytest.raises(FolderError, match="its environment has changed"):
        train(3, expression="reward - reward", helper_name="renamed", comment="")
    assert_runs_identical(hrljax.load(tmp_path), run)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("checkpoint.npz", 5000),
        ("tables/cell0-seed1-step5000.npz", 5000),
        ("states/cell0-seed0-step5000.npz", 10_000),
    ],
)
def test_agents_of_a_corrupt_file_are_retrained(run_directory, name, steps):
    os.truncate(run_directory / name, 500)
    with pytest.warns(RuntimeWarning, match=f"{name} is corrupt"):
        train_flat(run_directory, steps=steps)
    assert_runs_identical(hrljax.load(run_directory), train_flat(steps=steps))


def test_interrupted_run_is_readable_and_reading_changes_nothing(tmp_path, cli):
    complete, directory = train_flat(seeds=4), tmp_path / "run"
    # Three jobs finish seed 0, and two more take seed 1 to step 4,000.
    train_until_interrupted(directory, 5, seeds=4)
    original_files, gif = read_files(directory), tmp_path / "a.gif"
    with pytest.warns(hrljax.PartialRunWarning, match="1 of 4 agents and 45% of the steps"):
        run = hrljax.load(directory)
        assert "partial" in repr(run) and "partial" in cli("report", directory)[1]
        assert cli("watch", directory, "--seed", 1, "--steps", 2, "--out", gif)[0] == 0
    assert run.curves["steps_done"].values.tolist() == [5000, 4000] and run.best_kept() == 0
    assert run.curves["reward"][:, :4].equals(complete.curves["reward"][:2, :4])
    assert np.isnan([run.curves["reward"][1, 4], run.final_reward[1]]).all()
    assert run.get_agent_id(0, 1) == (0, 1, 4000)
    assert run.creature(1).tables.identical(train_flat(steps=4000).creature(1).tables)
    assert train_flat(seeds=None, start_from=run).curves["seed"].values.tolist() == [0]
    with pytest.raises(FolderError, match="another directory, or finish it") as error:
        train_flat(directory, seeds=2)
    assert "delete" not in str(error.value) and read_files(directory) == original_files

    branch = train_flat(tmp_path / "branch", seeds=[1], keep=1, start_from=run)
    assert branch.config["start_step"] == 4000
    assert_runs_identical(train_flat(directory, seeds=4), complete)
    assert not (directory / "running").exists()
    assert train_flat(tmp_path / "branch", seeds=[1], keep=1, steps=10_000, start_from=directory)


def test_wide_batch_resumes_from_its_checkpoint(tmp_path):
    train_until_interrupted(tmp_path, 1, width=2)
    assert_runs_identical(train_flat(tmp_path), train_flat(width=2))


def test_unfinished_extension_preserves_the_finished_run(reference_run, run_directory):
    train_until_interrupted(run_directory, 7, steps=10_000)  # seed 2 was not kept, so restarts
    with pytest.warns(hrljax.PartialRunWarning, match="as it was before"):
        assert_runs_identical(hrljax.load(run_directory), reference_run)
    assert_runs_identical(train_flat(run_directory), reference_run)
    assert_runs_identical(train_flat(run_directory, steps=10_000), train_flat(steps=10_000))
