"""A worker's entry point."""

import time
from collections.abc import Sequence

import jax

from hrljax.engine.worker.batch_runner import BatchRunner, read_clock
from hrljax.engine.worker.compilation import get_compile_seconds
from hrljax.engine.worker.protocol import Batch, Job, Reply
from hrljax.engine.worker.verification import find_kernel_fault

MAX_REPLY_BYTES = 64_000_000  # a job starts no further batch once its reports exceed this

_runners: dict[str, BatchRunner] = {}  # the latest batch of each session


def run_job(job: Job) -> Reply:
    """Execute one job on `job.device`, or on the process's default device."""
    if job.action == "release":
        _runners.pop(job.session_id, None)
        return Reply([])
    device = job.device or jax.local_devices()[0]
    # With x64 enabled, JAX keeps every dtype as it was exported.
    with jax.default_device(device), jax.enable_x64(True):
        if job.action == "verify":
            batch, reference = job.batches
            fault = find_kernel_fault(batch, reference, job.timeline.end, device)
            return Reply([], kernel_fault=fault)
        if job.action == "report":
            return Reply([_runners[job.session_id].take_report(job.include_state)], True)
        return _train(job, device)


def _train(job: Job, device: jax.Device) -> Reply:
    start_time, initial_compile_seconds = time.perf_counter(), get_compile_seconds()
    deadline = read_clock() + job.duration_seconds
    reports, agent_steps, reply_bytes, preview = [], 0, 0, None
    batches: Sequence[Batch | None] = job.batches
    for batch in batches or [None]:  # None continues the session's unfinished batch
        if batch is not None:
            previous = _runners.pop(job.session_id, None)
            _runners[job.session_id] = BatchRunner(batch, job.timeline, device, previous)
        runner = _runners[job.session_id]
        initial_step = runner.step
        agent_steps += runner.train_until(read_clock() + job.duration_seconds)
        if not runner.is_finished:
            preview = runner.create_preview(initial_step) if job.include_preview else None
            break
        reports.append(report := runner.take_report(job.include_state))
        reply_bytes += sum(leaf.nbytes for leaf in jax.tree.leaves(report[1:]))
        if read_clock() > deadline or reply_bytes > MAX_REPLY_BYTES:
            break
    return Reply(
        reports,
        has_unfinished_batch=not runner.is_finished,
        agent_steps=agent_steps,
        elapsed_seconds=time.perf_counter() - start_time,
        compile_seconds=get_compile_seconds() - initial_compile_seconds,
        preview=preview,
    )
