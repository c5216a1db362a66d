"""Stored run directories, and helpers that train a small run in this process."""

import itertools
import threading
import time
from concurrent.futures import wait
from pathlib import Path
from unittest import mock

import jax
import pytest

import hrljax
from hrljax.cli.flags import load_config
from hrljax.config.experiment import Experiment
from hrljax.engine import dispatch
from hrljax.engine.backends import cores
from hrljax.engine.training import run_experiment
from hrljax.engine.worker import batch_runner
from hrljax.engine.worker.segments import plan_segments
from hrljax.envs import Survival
from hrljax.learners import Flat

DATA_DIRECTORY = Path(__file__).parents[1] / "data"
FORMAT_2_DIRECTORY = DATA_DIRECTORY / "format2"


def train_in_process(*arguments, **options):
    """Call `hrljax.train` without starting worker processes."""
    return hrljax.train(*arguments, devices=jax.devices("cpu")[:1], **options)


def train_config_file(path, **flags):
    """Do what `hrljax train --config` does, without starting worker processes."""
    with mock.patch.object(cores, "start_workers"):
        experiment = Experiment.from_config(load_config(path, flags))
    return run_experiment(experiment, devices=jax.devices("cpu")[:1])


def train_flat(out=None, seeds=3, steps=5000, omega=4000, keep=2, **options):
    """Train the run that the storage tests share."""
    learner = Flat(omega=omega)
    return train_in_process(Survival(), learner, seeds, steps, out=out, keep=keep, **options)


def train_until_interrupted(out, job_count, **options):
    """Call `train_flat` with jobs of two segments, and interrupt it after `job_count` of them.

    The dispatcher's `wait` raises `KeyboardInterrupt`. A real SIGINT could be handled inside a
    garbage collection callback, where Python ignores exceptions.
    """
    record_reply, reply_numbers = dispatch.Dispatcher._record_reply, itertools.count(1)
    interrupt_request = threading.Event()

    def wait_or_interrupt(*arguments):
        if interrupt_request.is_set():
            interrupt_request.clear()
            raise KeyboardInterrupt
        return wait(*arguments)

    def record_and_interrupt(dispatcher, name, reply):
        record_reply(dispatcher, name, reply)
        if next(reply_numbers) == job_count:
            interrupt_request.set()
            while not dispatcher._is_stopping:
                time.sleep(0.001)

    def plan_two_segments(timeline, step, count, max_segments):
        return plan_segments(timeline, step, 2, max_segments)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dispatch, "JOB_SECONDS", 0)
        patch.setattr(dispatch, "wait", wait_or_interrupt)
        patch.setattr(batch_runner, "plan_segments", plan_two_segments)
        patch.setattr(dispatch.Dispatcher, "_record_reply", record_and_interrupt)
        train_flat(out, **options)


def spy_on_trained_steps(monkeypatch):
    """Return a list that collects the agent-steps of each reply from a worker."""
    step_counts, record_reply = [], dispatch.Dispatcher._record_reply

    def record_and_count(dispatcher, name, reply):
        step_counts.append(reply.agent_steps)
        record_reply(dispatcher, name, reply)

    monkeypatch.setattr(dispatch.Dispatcher, "_record_reply", record_and_count)
    return step_counts


def read_files(directory):
    """Return the bytes of every file under `directory`."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
