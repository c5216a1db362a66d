import errno
import json
import os
import shutil
import sys

import filelock
import numpy as np
import pytest
import xarray as xr

import hrljax
from hrljax import FolderError
from tests.helpers import assert_runs_identical
from tests.storage.fixtures import (
    DATA_DIRECTORY,
    read_files,
    train_config_file,
    train_flat,
)


def test_directory_loads_as_the_run_that_wrote_it(tmp_path):
    sweep = {"alpha": [0.1, 0.3], "env.food": [[0, 1], [1, 1]]}
    run = train_flat(tmp_path / "a", sweep=sweep, record="events", evaluate_every=2000)
    assert_runs_identical(hrljax.load(tmp_path / "a"), run)
    assert xr.load_dataset(tmp_path / "a/curves.nc")["reward"].equals(run.curves["reward"])
    train_config_file(tmp_path / "a/config.toml", out=tmp_path / "b")
    assert_runs_identical(hrljax.load(tmp_path / "b"), run)


def test_keys_on_disk_are_those_of_format_3(reference_run):
    def read_keys(directory, step):
        with (
            np.load(directory / "checkpoint.npz") as checkpoint,
            np.load(directory / f"tables/cell0-seed0-step{step}.npz") as tables,
        ):
            config = json.loads((directory / "run.json").read_text())["config"]
            return {*checkpoint, *json.loads(str(tables["about.json"])), *config}

    assert read_keys(reference_run.folder, 5000) == read_keys(DATA_DIRECTORY / "run-v3", 2000)


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "config.toml"])
def test_train_rejects_nonempty_output_directory(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for function in (train_flat, hrljax.load):
        with pytest.raises(FolderError, match="not an hrljax run directory"):
            function(tmp_path)
    assert read_files(tmp_path) == {tmp_path / name: b"{}"}


def test_second_writer_is_rejected(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(FolderError, match="another run"):
        train_flat(tmp_path)


def test_newer_format_is_rejected(tmp_path):
    (tmp_path / "run.json").write_text('{"hrljax_format": 99}')
    with pytest.raises(FolderError, match="upgrade hrljax"):
        hrljax.load(tmp_path)


def test_file_system_without_flock_uses_a_lock_file(reference_run, tmp_path, monkeypatch):
    def fail_to_lock(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr("fcntl.flock", fail_to_lock)
    assert_runs_identical(train_flat(tmp_path), reference_run)
    with (
        filelock.SoftFileLock(tmp_path / ".soft-lock"),
        pytest.raises(FolderError, match="another run"),
    ):
        train_flat(tmp_path, seeds=4)


def test_load_imports_no_user_code(run_directory, tmp_path, monkeypatch):
    (tmp_path / "custom.py").write_text("import hrljax\nclass Custom(hrljax.learners.Flat): pass")
    monkeypatch.syspath_prepend(tmp_path)
    manifest_path, curves_path = run_directory / "run.json", run_directory / "curves.nc"
    manifest_path.write_text(manifest_path.read_text().replace('"flat"', '"custom:Custom"'))
    curves = xr.load_dataset(curves_path)
    curves.attrs["config"] = curves.attrs["config"].replace('"flat"', '"custom:Custom"')
    curves.to_netcdf(curves_path, engine="h5netcdf")

    run = hrljax.load(run_directory)
    assert run.config["learner"] == "custom:Custom" and run.creature().table().size == 225_000
    assert "custom" not in sys.modules
    assert type(run.creature().learner) is sys.modules.pop("custom").Custom


@pytest.mark.parametrize("corruption", ["truncate", "flip"])
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run.json", hrljax.load),
        ("curves.nc", hrljax.load),
        ("tables/cell0-seed0-step5000.npz", lambda path: hrljax.load(path).creature(0)),
    ],
)
def test_error_names_the_corrupt_file(reference_run, run_directory, name, read, corruption):
    data = bytearray((run_directory / name).read_bytes())
    if corruption == "truncate":
        del data[len(data) // 2 :]
    elif name.endswith(".npz"):
        data[data.index(b"PK\x03\x04", 1) - 1] ^= 0xFF  # the last byte of the first array
    else:
        data[max(data.find(reference_run.curves["reward"].values[0].tobytes()), 0)] ^= 0xFF
    (run_directory / name).write_bytes(data)
    with pytest.raises(FolderError, match=f"{name} is corrupt"):
        read(run_directory)


@pytest.mark.parametrize("successful_write_count", [0, 1, 3, 6, 7])
def test_run_resumes_after_a_full_disk(reference_run, tmp_path, successful_write_count):
    successful_writes = iter(range(successful_write_count))

    def fsync(_):
        if next(successful_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(FolderError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        train_flat(tmp_path)
    assert not list(tmp_path.rglob("*.partial"))
    assert_runs_identical(train_flat(tmp_path), reference_run)


def test_train_rejects_a_run_larger_than_the_free_disk_space(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(FolderError, match=r"needs up to .* MB .* 1.0 kB is free"):
        train_flat(tmp_path / "out")
