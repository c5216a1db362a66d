"""Runs of the stable SVC of formats 1 and 2, whose tables and settings differ."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import hrljax
from hrljax.config.experiment import Experiment
from hrljax.config.run_config import RunConfig
from hrljax.storage import migrations
from tests.storage.fixtures import FORMAT_2_DIRECTORY, read_files, train_config_file

RUN_DIRECTORY = FORMAT_2_DIRECTORY / "stable-svc"


def upgrade_config(format_version, sweep=None, **changes):
    manifest = json.loads((RUN_DIRECTORY / "run.json").read_text())
    config = manifest["config"] | {"sweep": sweep or {}}
    config["set"] |= changes
    config["unset"] = [key for key in config["unset"] if key not in changes]
    if format_version == 1:
        del config["unset"], config["set"]["bonus"], config["set"]["content_rate"]
    upgraded = migrations.upgrade_config(config, format_version, manifest["versions"])
    return RunConfig.from_dict(upgraded)


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize(
    ("changes", "table_count"),
    [
        ({}, 10),
        ({"k": 3, "gamma": 0.95, "optimism": 0.1, "trace_slots": 20}, 5),
        ({"anchored": False, "lambda": 1.0}, 35),
        ({"combinations": [["x"], ["y", "health"]]}, 2),
    ],
)
def test_saved_config_selects_its_tables(format_version, changes, table_count):
    config = upgrade_config(format_version, **changes).to_dict()
    point = hrljax.Run(xr.Dataset(), config, {}, 0, 0, None).experiment.points[0]
    layout = point.learner.layout(point.env.spec)
    assert len(layout) == table_count and layout.spec.names == point.env.spec.names


def test_swept_content_rate_is_renamed():
    config = upgrade_config(2, {"content_rate": [0.015, 0.5]})
    curves = xr.Dataset({"reward": ("content_rate", [1, 2])}, {"content_rate": [0.015, 0.5]})
    assert migrations.upgrade_curves(curves, config, 2)["reward"].sel(final_alpha_fraction=0.5) == 2
    assert Experiment.from_config(config.to_dict()).points[1].learner.final_alpha_fraction == 0.5


def test_values_are_mean_of_saved_tables():
    agent = hrljax.load(RUN_DIRECTORY).creature()
    observation = [1, 1, 1, 1, 1, 1, 0]
    expected = agent.opinions(observation)["q"].mean("sub_agent")
    np.testing.assert_allclose(agent.values(observation), expected, rtol=1e-5)


def test_saved_run_is_not_extended_with_another_algorithm(tmp_path):
    directory = shutil.copytree(RUN_DIRECTORY, tmp_path / "run")
    files = read_files(directory)
    with pytest.raises(hrljax.FolderError, match="would not equal an uninterrupted run"):
        train_config_file(directory / "config.toml", out=directory, steps=3000)
    assert read_files(directory) == files
