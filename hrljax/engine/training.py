"""`hrljax.train`, in three stages: prepare, execute and save."""

import contextlib
import dataclasses
import functools
import importlib
import platform
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import flax
import jax
import numpy as np

import hrljax
from hrljax.config.experiment import Experiment
from hrljax.config.options import Options
from hrljax.config.run_config import RunConfig
from hrljax.config.saved_bins import parse_bins, reuse_point_bins
from hrljax.config.sweep import SweepArgument, count_points
from hrljax.engine.backends import cores
from hrljax.engine.backends.base import Backend
from hrljax.engine.batch_queue import BatchQueue
from hrljax.engine.checkpointer import Checkpointer
from hrljax.engine.dispatch import Dispatcher
from hrljax.engine.identity import IdentityRecorder
from hrljax.engine.kernel_selection import create_verified_plan
from hrljax.engine.monitor import Callback, Monitor
from hrljax.engine.origin import resolve_origin
from hrljax.engine.placement import select_backend, select_in_process_backend
from hrljax.engine.plan import Plan
from hrljax.engine.progress import format_summary, show_progress
from hrljax.envs import Env
from hrljax.errors import DivergenceWarning, InputError
from hrljax.learners import Learner
from hrljax.results.curves import collect_results
from hrljax.storage.checkpoint import Checkpoint
from hrljax.storage.directory import Results, RunDirectory
from hrljax.storage.manifest import Manifest
from hrljax.storage.resume import find_finished_results, merge_manifests, replace_manifest

# This imports xarray, which `execute_run` loads while the workers compile.
if TYPE_CHECKING:
    from hrljax.results.run import Run


class PreparedRun(NamedTuple):
    """A run that is ready to execute. Its directory, if it has one, is locked."""

    checkpointer: Checkpointer  # with the plan, and any progress that was saved earlier
    backend: Backend
    worker_count: int
    manifest: Manifest
    recorder: IdentityRecorder | None  # None if older code trained all of the run


class _PlannedRun(NamedTuple):
    plan: Plan
    backend: Backend
    worker_count: int
    manifest: Manifest
    directory: RunDirectory | None
    saved: Manifest | None  # of the run that `directory` already contains
    recorder: IdentityRecorder


def train(
    env: Env,
    learner: Learner,
    seeds: int | Sequence[int] | None = None,
    steps: int | None = None,
    *,
    sweep: SweepArgument | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
    devices: Sequence[jax.Device] | None = None,
    **options: Any,
) -> "Run":
    """Train one agent for each seed at each point of a sweep, on all cores or GPUs.

    Args:
        env: the environment.
        learner: the learner.
        seeds: a list of seeds, or a count of consecutive seeds from `first_seed`. Default 8.
        steps: training steps per agent. Default the learner's choice, usually Ω + 250,000.
        sweep: settings to cross, as in `{"alpha": [0.1, 0.2], "env.size": [6, 8]}`, or a list
            of points, as in `[{"alpha": 0.1}, {"gamma": 0.5}]`. The keys `learner` and `env` take
            objects or names, which replace the arguments `learner` and `env`.
        progress: whether to print a summary and show a progress bar. Default: only in a terminal
            or a notebook.
        callback: called in this thread with each new part of the curves: a `Dataset` of some seeds
            and windows at one sweep point. If it raises, training warns and continues without it.
        devices: JAX devices to train on in this process, instead of in worker processes.
        **options: `first_seed`, `window`, `record`, `keep`, `evaluate_every`, `evaluate_steps`,
            `episode_edges`, `start_from`, `start_step`, `device`, `width`, `kernel`, `out`,
            `workers` and `scheduler`; see `hrljax train --help`.

    Returns:
        The finished run.

    Raises:
        HrljaxError: if a setting, the environment, the learner or `out` cannot be used.
    """
    validated = Options.create({"seeds": seeds, "steps": steps, **options})
    if not (callback is None or callable(callback)):
        raise InputError(f"callback should be a function of the curves, not {callback!r:.60}")
    experiment = Experiment.create(env, learner, sweep, validated)
    return run_experiment(experiment, progress, devices, callback)


def run_experiment(
    experiment: Experiment,
    progress: bool | None = None,
    devices: Sequence[jax.Device] | None = None,
    callback: Callback | None = None,
) -> "Run":
    """Run `train` on arguments that are already validated."""
    with contextlib.ExitStack() as resources:
        prepared = prepare_run(experiment, devices, resources)
        if not isinstance(prepared, PreparedRun):
            return prepared
        results = execute_run(prepared, progress, callback)
        run = save_run(prepared, results)
    _warn_of_divergence(prepared.checkpointer.checkpoint)
    return run


def validate_run(experiment: Experiment, devices: Sequence[jax.Device] | None = None) -> Plan:
    """Raise any error that `run_experiment` would raise before training. Write nothing."""
    with contextlib.ExitStack() as resources:
        planned = _plan_run(experiment, devices, resources)
        if planned.directory:
            _validate_directory(planned.directory, planned)
    return planned.plan


def prepare_run(
    experiment: Experiment, devices: Sequence[jax.Device] | None, resources: contextlib.ExitStack
) -> "PreparedRun | Run":
    """Plan a run, and claim its backend and its directory. `resources` releases both.

    Returns:
        The prepared run, or the saved one if it is the result and must not be written to.
    """
    planned = _plan_run(experiment, devices, resources)
    plan, backend, worker_count, manifest, directory, saved, recorder = planned
    if directory and _validate_directory(directory, planned):
        resources.enter_context(directory.hold_lock())
    # Check again, because another run may have finished before the lock was acquired.
    if directory and (results := find_finished_results(directory, manifest, recorder.compare)):
        from hrljax.results.run import create_run

        return create_run(results, directory)
    checkpointer = Checkpointer(plan, directory)
    if directory:
        if saved and checkpointer.checkpoint.completed_steps:
            is_finished = bool(checkpointer.checkpoint.finished.all())
            manifest = merge_manifests(saved, manifest, is_finished)
        replace_manifest(directory, manifest)
    is_current = manifest.program_hash == planned.manifest.program_hash
    return PreparedRun(
        checkpointer, backend, worker_count, manifest, recorder if is_current else None
    )


def execute_run(prepared: PreparedRun, progress: bool | None, callback: Callback | None) -> Results:
    """Train the unfinished agents, and compute the curves."""
    checkpointer, backend, worker_count, manifest, recorder = prepared
    checkpoint = checkpointer.checkpoint
    summary = format_summary(checkpointer.plan, checkpoint, backend, worker_count)

    @functools.cache
    def prepare_results() -> None:
        """Do the caller's one-off work, which can overlap with the workers' compilation."""
        if recorder:
            recorder.save_if_missing(checkpointer.table_store)
        importlib.import_module("hrljax.results.run")

    with show_progress(summary, checkpoint, progress) as update_progress_bar:
        monitor = Monitor(checkpoint, callback) if callback or update_progress_bar else None

        def on_progress(agent_steps: int) -> None:
            prepare_results()
            if monitor:
                monitor.notify_callback()
                if update_progress_bar:
                    update_progress_bar(agent_steps, monitor.format_status())

        queue = BatchQueue(checkpointer)
        dispatcher = Dispatcher(queue, checkpointer, backend, worker_count, monitor)
        dispatcher.run(on_progress)
        on_progress(dispatcher.agent_steps)  # for the last windows, or a run that had finished
    return collect_results(checkpoint, manifest.versions)


def save_run(prepared: PreparedRun, results: Results) -> "Run":
    """Write the results to the run's directory, if it has one, and return the `Run`."""
    from hrljax.results.run import create_run

    checkpointer = prepared.checkpointer
    if checkpointer.directory:
        checkpointer.directory.save_results(results)
    run = create_run(results, checkpointer.table_store)
    run.experiment = checkpointer.plan.experiment  # its classes need not be importable
    return run


def _plan_run(
    experiment: Experiment, devices: Sequence[jax.Device] | None, resources: contextlib.ExitStack
) -> _PlannedRun:
    """Trace a run's programs, and check that they fit in the memory of its backend."""
    options = experiment.options
    if not devices and options.scheduler is None and options.device != "gpu":
        cores.start_workers(1)  # so that a worker imports JAX while this process traces
    directory = RunDirectory(options.out.absolute()) if options.out else None
    saved = directory.read_manifest() if directory else None

    experiment, origin = resolve_origin(experiment, saved.config.start_step if saved else None)
    if directory and saved and directory.checkpoint_path.exists():
        experiment = _reuse_saved_bins(experiment, saved.config)
    device = options.device or (saved.config.device if saved else None)
    backend = resources.enter_context(select_backend(experiment, device, devices))
    plan = create_verified_plan(experiment, origin, backend, saved)
    if not plan.is_portable:
        backend = resources.enter_context(select_in_process_backend(backend))
    worker_count = plan.compute_worker_count(backend)
    manifest = _create_manifest(plan, saved)
    recorder = IdentityRecorder(plan, directory, backend.platform)
    return _PlannedRun(plan, backend, worker_count, manifest, directory, saved, recorder)


def _validate_directory(directory: RunDirectory, planned: _PlannedRun) -> bool:
    """Check that the run can use `directory`, and return whether it will write to it."""
    if find_finished_results(directory, planned.manifest, planned.recorder.compare):
        return False
    directory.check_disk_space(planned.plan.estimate_disk_bytes(planned.worker_count))
    return True


def _reuse_saved_bins(experiment: Experiment, saved: RunConfig) -> Experiment:
    """Keep a resumed run's bins, which other library versions might fit differently."""
    if saved.bins is None or count_points(saved.sweep) != len(experiment.points):
        return experiment
    bins = parse_bins(saved.bins, len(experiment.points))
    return dataclasses.replace(experiment, points=reuse_point_bins(experiment.points, bins))


def _create_manifest(plan: Plan, saved: Manifest | None) -> Manifest:
    modules = {"hrljax": hrljax, "jax": jax, "jaxlib": jax.lib, "flax": flax, "numpy": np}
    versions = {name: module.__version__ for name, module in modules.items()}
    versions |= {"python": platform.python_version(), "backend": plan.config.device}
    versions["kernel"] = plan.kernel
    if plan.fallback_reason:
        versions["fallback_reason"] = plan.fallback_reason
    hashed_seed = (
        saved.origin_hash.seed if saved and saved.origin_hash else plan.experiment.seeds[0]
    )
    origin_hash = plan.origin.compute_hash(hashed_seed) if plan.origin else None
    return Manifest(versions, plan.config, plan.compute_program_hash(), origin_hash)


def _warn_of_divergence(checkpoint: Checkpoint) -> None:
    if len(diverged := np.flatnonzero(checkpoint.diverged)):
        seeds = sorted({checkpoint.get_agent_id(agent).seed for agent in diverged})
        listed = ", ".join(map(str, seeds[:10])) + ", ..." * (len(seeds) > 10)
        message = (
            f"{len(diverged):,} of {len(checkpoint.diverged):,} agents diverged (seeds {listed}): "
            "their values became NaN or infinite, so their results are NaN"
        )
        warnings.warn(message, DivergenceWarning, stacklevel=4)
