import contextlib
import threading

import numpy as np
import pytest
import xarray as xr

from hrljax import InputError
from hrljax.engine import dispatch, training
from hrljax.engine.worker import batch_runner
from hrljax.engine.worker.segments import plan_segments
from tests.helpers import assert_runs_identical
from tests.storage.fixtures import train_flat, train_until_interrupted


@pytest.fixture(scope="module")
def expected_run():
    return train_flat(steps=5400, window=700)


@pytest.fixture
def short_jobs(monkeypatch):
    """Make each job two segments long, with a checkpoint after most."""
    monkeypatch.setattr(dispatch, "JOB_SECONDS", 0)
    monkeypatch.setattr(dispatch, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(
        batch_runner,
        "plan_segments",
        lambda timeline, step, _, limit: plan_segments(timeline, step, 2, limit),
    )


def concatenate_rewards(parts):
    """Return the rewards by (seed, step), in the order of their arrival."""
    return [item for part in parts for item in part["reward"].to_series().items()]


def test_callback_receives_each_window_once_and_in_order(expected_run, short_jobs, tmp_path):
    parts, threads = [], set()

    def record(curves):
        parts.append(curves)
        threads.add(threading.current_thread())

    run = train_flat(tmp_path, steps=5400, window=700, callback=record)
    by_seed = sorted(concatenate_rewards(parts), key=lambda item: item[0][0])
    assert by_seed == list(expected_run.curves["reward"].to_series().items())
    assert max(part.sizes["step"] for part in parts) < run.curves.sizes["step"]
    assert threads == {threading.current_thread()}
    assert_runs_identical(run, expected_run)


def test_callback_receives_swept_settings_as_coordinates():
    parts = []
    run = train_flat(seeds=[7, 3], sweep={"alpha": [0.1, 0.2]}, callback=parts.append)
    assert sum(part["reward"].size for part in parts) == run.curves["reward"].size
    for part in parts:
        xr.testing.assert_identical(part["reward"], run.curves["reward"].sel(part.coords))


def test_resumed_run_passes_only_new_windows(tmp_path):
    train_until_interrupted(tmp_path, 2, seeds=1, keep=1)
    parts = []
    run = train_flat(tmp_path, seeds=1, keep=1, callback=parts.append)
    actual, expected = concatenate_rewards(parts), list(run.curves["reward"].to_series().items())
    assert 0 < len(actual) < len(expected)
    assert actual == expected[-len(actual) :]


def test_exception_in_callback_loses_no_result(expected_run, short_jobs):
    with pytest.warns(RuntimeWarning, match="callback raised KeyError.*typo") as warnings:
        run = train_flat(steps=5400, window=700, callback=lambda curves: {}["typo"])
    assert len(warnings) == 1
    assert_runs_identical(run, expected_run)


def test_train_rejects_callback_that_is_not_callable():
    with pytest.raises(InputError, match="callback should be a function"):
        train_flat(callback="tensorboard")


def test_progress_bar_shows_mean_of_latest_rewards(monkeypatch):
    updates = []
    bar = contextlib.nullcontext(lambda *update: updates.append(update))
    monkeypatch.setattr(training, "show_progress", lambda *_: bar)
    rewards = train_flat().curves["reward"]
    assert updates[-1] == (15_000, f"reward {np.mean(rewards.values[:, -1]):.4g}")
