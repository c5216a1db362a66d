"""An edit to an environment or a learner is detected wherever a run is used."""

import json

import numpy as np
import pytest

import hrljax
import hrljax.analysis
from hrljax import FolderError, InputError
from hrljax.engine import identity
from hrljax.envs import Homeostasis, survival
from hrljax.identity.module import Module
from hrljax.learners import QLearning
from tests.storage.fixtures import DATA_DIRECTORY, read_files, train_flat, train_in_process


def test_changed_constant_is_detected_whatever_the_versions(run_directory, monkeypatch):
    path = run_directory / "run.json"
    manifest = json.loads(path.read_text())
    manifest["versions"] |= {"flax": "0.1", "jaxlib": "0.1"}
    path.write_text(json.dumps(manifest))
    original_files, agent = read_files(run_directory), hrljax.load(run_directory).creature()
    monkeypatch.setattr(survival, "HAZARD_REWARD", -10)
    message = r"environment has changed \(a constant was -1000 and is -10\)"
    with pytest.raises(FolderError, match=message):
        train_flat(run_directory, seeds=4)
    with pytest.raises(InputError, match=message):
        agent.rollout(1)
    assert read_files(run_directory) == original_files

    report = hrljax.analysis.report(
        {"old": run_directory, "new": train_flat(), "copy": run_directory}
    )
    assert report.runs["task"].tolist() == [0, 1, 0]
    reasons = report.comparisons["not_compared"].tolist()
    assert "a constant was -1000 and is -10" in reasons[0] and reasons[1:] == ["", reasons[0]]


def test_repeated_run_exports_no_identity(tmp_path, monkeypatch):
    train_flat(tmp_path / "first")
    monkeypatch.setattr(identity, "export_env", None)
    train_flat(tmp_path / "second")
    saved = [
        hrljax.load(tmp_path / name).table_store.load_identity() for name in ("first", "second")
    ]
    assert saved[0].groups[0].transitions == saved[1].groups[0].transitions


def test_corrupt_identity_is_regenerated(run_directory):
    (path := run_directory / "identity.npz").write_bytes(b"corrupt")
    with pytest.raises(FolderError, match=f"{path.name} is corrupt"):
        hrljax.load(run_directory).creature().rollout(1)
    assert train_flat(run_directory).table_store.load_identity()


def test_tables_of_a_run_that_was_killed_before_its_first_checkpoint_are_deleted(run_directory):
    for name in "checkpoint.npz", "curves.nc":
        (run_directory / name).unlink()
    train_flat(run_directory, steps=6000, omega=9)
    assert not list(run_directory.rglob("*-step5000.npz"))
    with pytest.raises(InputError, match="no tables from step 5,000"):
        train_flat(seeds=None, start_from=run_directory, start_step=5000)


def test_start_from_and_rollout_match_variables_by_name():
    def train(needs, **options):
        env = Homeostasis(needs=needs, max_level=8)
        return train_in_process(
            env, QLearning().frozen() if options else QLearning(), 1, 1000, **options
        ).creature()

    agent = train(["food", "water"])
    continued = train(["water", "food"], start_from=agent)
    assert continued.tables["q"].dims[2:4] == ("water", "food")
    assert continued.tables["q"].transpose(*agent.tables["q"].dims).equals(agent.tables["q"])
    assert not np.array_equal(continued.tables["q"], agent.tables["q"])
    rollouts = [source.rollout(50, env=continued.env) for source in (agent, continued)]
    assert rollouts[0].equals(rollouts[1])


def test_format_3_run_loads_and_its_environment_is_unchanged():
    expected = json.loads((DATA_DIRECTORY / "run-v3.json").read_text())
    run = hrljax.load(DATA_DIRECTORY / "run-v3")
    assert run.curves["reward"].values.tolist() == expected["reward"]
    agent = run.creature(0, {"alpha": 0.3})
    assert agent.tables["q"].sum(dtype=float) == pytest.approx(expected["q_sum"])
    saved_transition = run.table_store.load_identity().groups[0].transitions["agent"]
    assert Module(saved_transition).constants  # this JAX can still read it
    assert agent.rollout(30)["action"].values.tolist() == expected["rollout_action"]
