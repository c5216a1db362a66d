"""Worker processes, one for each core, which are reused by later runs and exit with their parent.

This module does not import JAX, so that a worker and the caller can import it concurrently.
"""

import atexit
import functools
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from multiprocessing import util
from typing import TYPE_CHECKING, override

import loky
import psutil

from hrljax.engine.backends.base import Backend, Worker
from hrljax.engine.memory import get_system_memory
from hrljax.engine.worker import startup
from hrljax.errors import HrljaxError

if TYPE_CHECKING:
    from hrljax.engine.worker.protocol import Job, Reply

IDLE_TIMEOUT_SECONDS = 300
_WORKER_VARIABLES = {
    "JAX_PLATFORMS": "cpu",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or loky mistakes large tables for a leak, and restarts
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # huge pages double the speed of `Feudal`
}

_pools: dict[int, list[loky.ProcessPoolExecutor]] = {}  # by process ID, since a fork needs its own
_active_backends: set["CoreBackend"] = set()  # runs in different threads share the pool


class CoreBackend(Backend):
    """One single-threaded process for each core of this machine."""

    worker_label = "core"
    shares_host_memory = True

    def __init__(self) -> None:
        self.worker_count, self.memory_bytes = loky.cpu_count(), get_system_memory()
        self._workers: dict[str, Worker] = {}

    @override
    def get_workers(self, planned_count: int) -> Mapping[str, Worker]:
        if not self._workers:
            _active_backends.add(self)
            self._workers = {
                f"core {i}": functools.partial(_run_in_process, executor)
                for i, executor in enumerate(start_workers(planned_count))
            }
        return self._workers

    @override
    def limit_workers(self, count: int) -> None:
        self.worker_count = count  # which may exceed the number of cores

    @override
    def close(self, failed: bool) -> None:
        _active_backends.discard(self)
        if failed and self._workers and not _active_backends:
            stop_workers()


def start_workers(count: int) -> list[loky.ProcessPoolExecutor]:
    """Return one executor per worker, so that a job can go to the worker that has its batch."""
    if multiprocessing.current_process().daemon or _is_forked_after_jax_start():
        raise HrljaxError(
            "train cannot start its workers from a multiprocessing.Pool or a forked process. It "
            "already uses every core: call it from the main process, with sweep for many settings"
        )
    if os.getpid() not in _pools and multiprocessing.parent_process():
        # Without this, a child process would wait for its workers at exit.
        util.Finalize(None, stop_workers, exitpriority=100)
    pool = _pools.setdefault(os.getpid(), [])
    pool += [_create_executor() for _ in range(count - len(pool))]
    for i, executor in enumerate(pool[:count]):
        try:
            executor.submit(int)  # a no-op that starts the process, unless it is running
        except BrokenExecutor:  # the process died while idle
            pool[i] = _create_executor()
    return pool[:count]


def stop_workers() -> None:
    """Kill the workers, even if they are running jobs."""
    for executor in _pools.pop(os.getpid(), []):
        executor.shutdown(kill_workers=True)


def stop_workers_at_exit() -> None:
    """Also join loky's daemon threads, which warn of a leak if the interpreter's exit ends them."""
    stop_workers()
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(1)


def _run_in_process(executor: loky.ProcessPoolExecutor, job: "Job") -> "Reply":
    from hrljax.engine.worker.jobs import run_job

    try:
        return executor.submit(run_job, job).result()
    except BrokenExecutor as error:
        raise HrljaxError(
            "a worker process died. If it printed no cause above, it may have run out of memory: "
            "reduce workers"
        ) from error


def _is_forked_after_jax_start() -> bool:
    """JAX's threads do not survive a fork, so any call that needs them would block forever."""
    return startup.is_jax_initialized() and psutil.Process().num_threads() == 1


def _create_executor() -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(
        max_workers=1,
        timeout=IDLE_TIMEOUT_SECONDS,
        env=_WORKER_VARIABLES | startup.get_single_thread_variables(),
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )


def _initialize_worker(parent_pid: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    # The parent handles Ctrl-C, and a batch scheduler's termination notice.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    gc.set_threshold(100_000)  # at the default, collection takes a sixth of the import time
    startup.initialize_jax()
    atexit.register(os._exit, 0)  # skip JAX's teardown, which the parent would wait for
