"""Directories that earlier versions saved."""

import dataclasses
import json
import shutil

import pytest
import xarray as xr

import hrljax
from hrljax import FolderError
from hrljax.config.experiment import Experiment
from hrljax.config.run_config import RunConfig
from hrljax.storage import migrations
from hrljax.storage.directory import RunDirectory
from hrljax.storage.manifest import PROGRAM_HASH_VERSION
from hrljax.storage.resume import find_finished_results
from tests.helpers import assert_runs_identical
from tests.storage.fixtures import (
    DATA_DIRECTORY,
    FORMAT_2_DIRECTORY,
    read_files,
    spy_on_trained_steps,
    train_config_file,
    train_in_process,
)

# The stored runs resume with a warning if this JAX is not the one that saved them.
pytestmark = pytest.mark.filterwarnings("ignore:resuming a run of jax")


@pytest.mark.parametrize("format_version", [1, 2])
def test_sweep_of_each_format_loads_completely(format_version):
    run = hrljax.load(DATA_DIRECTORY / f"run-v{format_version}")
    expected = json.loads((DATA_DIRECTORY / f"run-v{format_version}.json").read_text())
    assert run.config["learner"] == "svc" and run.config["sweep"] == {"alpha": [0.1, 0.3]}
    assert run.curves["reward"].values.tolist() == expected["reward"]
    assert not run.partial and not run.curves["exploring"].any()
    agent = run.creature(0, {"alpha": 0.3})
    assert agent.learner.alpha == 0.3 and agent.rollout(5).sizes["step"] == 5
    if format_version == 1:
        assert agent.table("x", "y").values.tolist() == expected["q"]
        assert agent.table("wood", of="variance").values.tolist() == expected["variance"]
        assert agent.env.size == 3
    else:
        assert agent.table("row", "column").values.tolist() == expected["q"]
        assert run.by_episode([0, 2, 9])["episode_return"].values.tolist() == expected["returns"]


def test_format_1_directory_is_never_modified_and_can_start_another_run(tmp_path, cli):
    directory = shutil.copytree(DATA_DIRECTORY / "run-v1", tmp_path / "old")
    original_files, original = read_files(directory), hrljax.load(directory)
    assert_runs_identical(train_config_file(directory / "config.toml", out=directory), original)
    with pytest.raises(FolderError, match="would not equal an uninterrupted run"):
        train_config_file(directory / "config.toml", out=directory, seeds=3)
    flags = "--start-from", directory / "tables/cell1-seed0-step2000.npz", "--steps", 9
    status, _, stderr = cli("train", *flags, "--out", tmp_path / "new")
    assert status == 0, stderr
    continued = hrljax.load(tmp_path / "new").creature()
    assert continued.step == 2009 and continued.learner.alpha == 0.3
    assert read_files(directory) == original_files
    (directory / "curves.nc").unlink()  # as if it had been interrupted just before the end
    assert hrljax.load(directory).curves["reward"].equals(original.curves["reward"])


def test_format_1_keeps_none_settings_and_derives_exploration():
    """hrljax 0.1.0 trained this with `FeudalMaze(epsilon=None)`."""
    run = hrljax.load(DATA_DIRECTORY / "run-v1-maze")
    assert run.creature().learner.epsilon is None
    assert run.curves["exploring"].all()
    assert run.curves["final_epsilon"].item() == pytest.approx(1 - 1800 / 500_000)
    config = migrations.read_saved_config(DATA_DIRECTORY / "run-v1-maze/config.toml")
    assert Experiment.from_config(config).points[0].learner.epsilon is None


def test_format_1_hassle_tables_are_restored():
    agent = hrljax.load(DATA_DIRECTORY / "run-v1-hassle").creature()
    continued = train_in_process(agent.env, agent.learner.frozen(), steps=1, start_from=agent)
    restored_tables = continued.creature().tables
    for name, table in agent.tables.items():
        assert name == "clusters.recent" or restored_tables[name].equals(table)


@pytest.mark.parametrize("name", ["flat", "feudal-maze"])
def test_run_of_version_0_2_resumes_and_extends(name, tmp_path, monkeypatch):
    directory = shutil.copytree(FORMAT_2_DIRECTORY / name, tmp_path / "run")
    config_path, trained_steps = directory / "config.toml", spy_on_trained_steps(monkeypatch)
    unchanged = train_config_file(config_path, out=directory)
    assert_runs_identical(unchanged, hrljax.load(FORMAT_2_DIRECTORY / name))
    assert unchanged.versions["hrljax"] == "0.2.0" and not trained_steps

    extended = train_config_file(config_path, out=directory, seeds=2, steps=5000)
    resumed_steps = 5000 if "episodes" in extended.curves else 3000
    assert sum(trained_steps) == resumed_steps + 5000
    assert_runs_identical(
        extended, train_config_file(FORMAT_2_DIRECTORY / name / "config.toml", seeds=2, steps=5000)
    )
    assert RunDirectory(directory).read_manifest().program_hash_version == PROGRAM_HASH_VERSION


def test_curves_keep_their_format_while_the_run_is_extended(tmp_path, reference_run):
    directory = RunDirectory(shutil.copytree(FORMAT_2_DIRECTORY / "feudal-maze", tmp_path / "run"))
    manifest = dataclasses.replace(directory.read_manifest(), format_version=3)
    directory.write_manifest(manifest)
    assert directory.load_results(manifest).config == manifest.config
    assert xr.load_dataset(reference_run.folder / "curves.nc").attrs["hrljax_format"] == "3"


def test_earlier_program_hash_of_user_code_is_not_trusted(tmp_path):
    directory = RunDirectory(shutil.copytree(FORMAT_2_DIRECTORY / "flat", tmp_path / "run"))
    saved = directory.read_manifest()
    saved = dataclasses.replace(saved, config=dataclasses.replace(saved.config, env="custom:Env"))
    requested = dataclasses.replace(
        saved, program_hash="new", program_hash_version=PROGRAM_HASH_VERSION
    )
    directory.write_manifest(saved)
    with pytest.raises(FolderError, match=r'may have changed.*remove "program" from run.json'):
        find_finished_results(directory, requested, None)
    directory.write_manifest(dataclasses.replace(saved, program_hash=None))
    assert find_finished_results(directory, requested, None) is None


def test_feudal_maze_timeout_is_renamed_in_settings_sweeps_and_subclasses():
    run = hrljax.load(FORMAT_2_DIRECTORY / "feudal-maze")
    assert run.creature().learner.timeout_per_cell == 7 and "patience" not in run.config["set"]

    saved = json.loads((run.folder / "run.json").read_text())["config"]
    saved |= {"learner": "custom:Subclass", "sweep": {"patience": [7, 8], "alpha": [0.5]}}
    config = RunConfig.from_dict(migrations.upgrade_config(saved, 2, run.versions))
    assert list(config.sweep) == ["timeout_per_cell", "alpha"]
    curves = xr.Dataset({"exploring": ("patience", [False, True])}, {"patience": [7, 8]})
    assert migrations.upgrade_curves(curves, config, 2)["exploring"].sel(timeout_per_cell=8)

    unrelated = {"learner": "custom:Learner", "set": {"patience": 3}}
    assert migrations.upgrade_config(unrelated, 2, run.versions) == unrelated


def test_format_2_modular_dqn_keeps_its_alpha_schedule(tmp_path):
    directory = FORMAT_2_DIRECTORY / "modular-dqn"
    copied_path = shutil.copy(directory / "config.toml", tmp_path / "copy.toml")
    for config in (hrljax.load(directory).config, migrations.read_saved_config(copied_path)):
        learner = Experiment.from_config(config).points[0].learner
        assert (learner.anneal_steps, learner.epsilon_floor) == (None, 0)


@pytest.mark.parametrize("name", ["run-v2-binned", "run-v3", "format2/stable-svc"])
def test_copy_of_a_saved_config_means_what_the_original_does(name, tmp_path):
    original_path = DATA_DIRECTORY / name / "config.toml"
    copied = migrations.read_saved_config(shutil.copy(original_path, tmp_path / "copy.toml"))
    assert copied == migrations.read_saved_config(original_path)
    assert copied["set"] == hrljax.load(original_path.parent).config["set"]
    subject = RunConfig.from_dict(copied).describe_subject()
    assert name != "run-v2-binned" or subject == "q-learning in binned:gymnax:FrozenLake-misc"
