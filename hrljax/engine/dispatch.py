"""The scheduling of batches on workers, with periodic checkpoints.

Each worker has its own thread in the caller, so that none waits while another's results are saved.
"""

import collections
import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from hrljax.engine.backends.base import Backend, Worker, WorkerLostError
from hrljax.engine.batch_queue import BatchQueue
from hrljax.engine.checkpointer import Checkpointer
from hrljax.engine.monitor import Monitor
from hrljax.engine.worker.protocol import IndexOutOfRangeError, Job, Reply
from hrljax.errors import HrljaxError, InputError
from hrljax.storage.checkpoint import Timing

JOB_SECONDS = 0.5
CHECKPOINT_SECONDS = 30.0  # the minimum period
MAX_CHECKPOINT_OVERHEAD = 0.05  # as a fraction of the run's time
STOP_TIMEOUT_SECONDS = 10.0  # how long an interrupted run waits for the current jobs
MAX_WORKER_LOSSES = 5  # for one batch


class _Activity(NamedTuple):
    """When a worker's first job started and its latest job ended, and its time spent compiling."""

    start_time: float
    end_time: float
    compile_seconds: float


@contextlib.contextmanager
def translate_memory_errors(backend: Backend, width: int) -> Iterator[None]:
    """Replace XLA's out-of-memory status, which has no exception type, by an `HrljaxError`."""
    try:
        yield
    except Exception as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise HrljaxError(
            f"a {backend.worker_label} ran out of memory at width {width:,}: stop any other "
            "program that is using it, or reduce width"
        ) from error


class Dispatcher:
    """Runs the batches of `queue` on `backend`, and passes their reports to `checkpointer`."""

    def __init__(
        self,
        queue: BatchQueue,
        checkpointer: Checkpointer,
        backend: Backend,
        worker_count: int,
        monitor: Monitor | None,
    ) -> None:
        self.queue, self.checkpointer, self.monitor = queue, checkpointer, monitor
        self.backend, self.worker_count = backend, worker_count
        self.agent_steps = 0
        self._sessions: dict[str, Future[None]] = {}  # by worker name
        self._awaited_workers: set[str] = set()  # which must report before the next checkpoint
        self._is_stopping = False
        self._report_lock = threading.Lock()  # an unfinished batch's report can be gigabytes
        self._timing_lock = threading.Lock()
        self._activities: dict[str, _Activity] = {}
        self._initial_timing = checkpointer.checkpoint.timing
        self._loss_counts = collections.Counter[int]()  # by the first agent of a batch

    def run(self, on_progress: Callable[[int], None]) -> None:
        """Train every batch. On any exception, save the completed work before re-raising."""
        executor = ThreadPoolExecutor(100_000)  # threads are created on demand
        try:
            self._supervise_sessions(executor, on_progress)
        except BaseException:
            self._is_stopping = True
            if self.checkpointer.directory and self.agent_steps:
                with contextlib.suppress(HrljaxError):  # the previous checkpoint remains valid
                    self._wait_for_final_reports()
                    self._save_checkpoint()
            raise
        finally:
            self.checkpointer.close()
            executor.shutdown(wait=False)

    def _supervise_sessions(
        self, executor: ThreadPoolExecutor, on_progress: Callable[[int], None]
    ) -> None:
        due_time, request_time = time.monotonic() + CHECKPOINT_SECONDS, None
        while self.queue or self._sessions:
            if self.queue:
                for name, worker in self.backend.get_workers(self.worker_count).items():
                    if name not in self._sessions:
                        self._sessions[name] = executor.submit(self._run_session, name, worker)
            on_progress(self.agent_steps)
            if not self._sessions:
                time.sleep(0.1)
            wait(self._sessions.values(), 0.1, FIRST_EXCEPTION)
            for name in [name for name, session in self._sessions.items() if session.done()]:
                self._sessions.pop(name).result()

            if not request_time and self.checkpointer.directory and time.monotonic() > due_time:
                request_time, self._awaited_workers = time.monotonic(), set(self._sessions)
            if request_time and not self._awaited_workers & self._sessions.keys():
                self._save_checkpoint()
                cost_seconds = max(time.monotonic() - request_time - 2 * JOB_SECONDS, 0)
                period = max(CHECKPOINT_SECONDS, cost_seconds / MAX_CHECKPOINT_OVERHEAD)
                due_time, request_time = request_time + period, None
        self._save_checkpoint()

    def _wait_for_final_reports(self) -> None:
        """Wait for the sessions to end. The timeout is renewed while a report is being saved."""
        while wait(self._sessions.values(), STOP_TIMEOUT_SECONDS).not_done:
            if not self._report_lock.locked():
                return

    def _run_session(self, name: str, worker: Worker) -> None:
        """Send jobs to one worker until the queue is empty or the run stops."""
        queue, checkpointer, monitor = self.queue, self.checkpointer, self.monitor
        timeline, is_saved = checkpointer.checkpoint.timeline, bool(checkpointer.directory)
        job = Job(uuid.uuid4().hex, "train", [], timeline, JOB_SECONDS, include_state=is_saved)
        job = job._replace(include_preview=bool(monitor))
        run_job = translate_memory_errors(self.backend, checkpointer.plan.config.width)(worker)
        assigned, batches_per_job = list[np.ndarray](), 1
        try:
            while not self._is_stopping:
                # Take fewer batches near the end, so that all workers finish together.
                max_count = min(batches_per_job, max(len(queue) // (2 * self.worker_count), 1))
                new_batches = [] if assigned else queue.take(max_count)
                if not (assigned := assigned or new_batches):
                    break
                reply = run_job(job._replace(batches=list(map(queue.load_batch, new_batches))))
                self._record_reply(name, reply)
                for report in reply.reports:
                    checkpointer.add_report(agents := assigned.pop(0), report)
                    if monitor:
                        monitor.add_windows(agents)
                if monitor and reply.preview:
                    monitor.add_windows(assigned[0], reply.preview)
                started_count = int(reply.has_unfinished_batch)
                queue.requeue(assigned[started_count:])
                assigned, batches_per_job = assigned[:started_count], max(2 * len(reply.reports), 1)
                if assigned and is_saved and (name in self._awaited_workers or self._is_stopping):
                    with self._report_lock:
                        report_job = job._replace(action="report")
                        checkpointer.add_report(assigned[0], run_job(report_job).reports[0])
                self._awaited_workers.discard(name)
        except WorkerLostError:
            self._requeue_lost_batches(assigned)
        except IndexOutOfRangeError as error:
            raise self._describe_index_error(error) from None
        finally:
            with contextlib.suppress(Exception):
                worker(job._replace(action="release"))

    def _requeue_lost_batches(self, batches: list[np.ndarray]) -> None:
        first_agent = int(batches[0][0])
        self._loss_counts[first_agent] += 1
        if self._loss_counts[first_agent] >= MAX_WORKER_LOSSES:
            seed = self.checkpointer.checkpoint.get_agent_id(first_agent).seed
            raise HrljaxError(
                f"{MAX_WORKER_LOSSES} workers died while training seed {seed}: "
                "increase their memory limit, or reduce width"
            )
        self.queue.requeue(batches)

    def _describe_index_error(self, error: IndexOutOfRangeError) -> InputError:
        programs = (group.traced for group in self.checkpointer.plan.groups)
        bounds = next(p.bounds for p in programs if p.program.digest == error.program_digest)
        has_stepped = error.step > self.checkpointer.checkpoint.timeline.start
        when = f"by step {error.step:,}" if has_stepped else "at the start"
        message = bounds[error.bound_index].format_error(error.value)
        return InputError(f"{message} (seed {error.seed}, {when})")

    def _record_reply(self, name: str, reply: Reply) -> None:
        with self._timing_lock:
            now = time.perf_counter()
            previous = self._activities.get(name, _Activity(now - reply.elapsed_seconds, now, 0.0))
            compile_seconds = previous.compile_seconds + reply.compile_seconds
            self._activities[name] = _Activity(previous.start_time, now, compile_seconds)
            self.agent_steps += reply.agent_steps

    def _save_checkpoint(self) -> None:
        """Update the timing, and save the checkpoint.

        Training time counts from when the average worker had started and compiled. It is capped at
        the longest activity of any worker, so that the wait for a late worker does not count.
        """
        if self._activities:
            start_times, end_times, compile_seconds = np.transpose(list(self._activities.values()))
            ready_times = start_times + compile_seconds
            seconds = min(np.mean(end_times.max() - ready_times), np.max(end_times - ready_times))
            setup_seconds = compile_seconds.max() + self.checkpointer.plan.trace_seconds
            totals = np.add(self._initial_timing, (self.agent_steps, seconds, setup_seconds))
            self.checkpointer.checkpoint.timing = Timing(*totals.tolist())
        self.checkpointer.save()
