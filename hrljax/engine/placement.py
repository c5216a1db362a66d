"""The choice between cores and GPUs."""

import collections
import math
from collections.abc import Sequence

import jax

from hrljax.config.experiment import Experiment
from hrljax.engine.backends.base import Backend
from hrljax.engine.backends.cluster import ClusterBackend
from hrljax.engine.backends.cores import CoreBackend
from hrljax.engine.backends.devices import DeviceBackend, find_gpus
from hrljax.engine.export.tracing import compute_state_bytes
from hrljax.engine.worker.protocol import REFERENCE_WIDTH
from hrljax.errors import InputError

_WARP_SIZE = 32
_DRAW_BYTES = 100_000  # an estimate of one agent's random numbers for one block


def select_backend(
    experiment: Experiment, device: str | None, devices: Sequence[jax.Device] | None
) -> Backend:
    """Select the backend.

    If `device` and `devices` are None, use GPUs only when both the agent count and the number of
    agents that they train at once reach `cpu_count * creatures_per_core`, or `kernel` is "fused".
    """
    options = experiment.options
    if devices:
        backend: Backend = DeviceBackend(list(devices)[: options.workers])
        if options.device not in (None, backend.device):
            raise InputError(f"device is {options.device}, but devices contains a {backend.device}")
        return backend

    backend = CoreBackend() if options.scheduler is None else ClusterBackend(options.scheduler)
    agent_count = len(experiment.points) * len(experiment.seeds)
    agents_per_core = max(point.learner.creatures_per_core for point in experiment.points)
    break_even_count = backend.worker_count * agents_per_core
    if options.kernel == "fused":
        break_even_count = 0  # a CPU only emulates the kernel
    if device == "gpu" or (device is None and agent_count >= break_even_count):
        gpus = backend.find_gpus() if isinstance(backend, ClusterBackend) else find_gpus()
        if device and not gpus:
            backend.close(failed=False)
            raise InputError(
                'JAX sees no GPU: install it with pip install ".[cuda]", or use --device cpu'
            )
        if gpus and (device or _count_concurrent_agents(experiment, gpus) >= break_even_count):
            backend = gpus
    if options.workers:
        backend.limit_workers(options.workers)
    return backend


def select_in_process_backend(backend: Backend) -> Backend:
    """Replace `backend` for a program that calls back into Python, as `jax.debug.print` does."""
    if isinstance(backend, ClusterBackend):
        raise InputError("code with Python callbacks, such as jax.debug.print, cannot run on Dask")
    return DeviceBackend(jax.local_devices(backend="cpu" if backend.device == "cpu" else None)[:1])


def compute_gpu_width(experiment: Experiment, gpus: Backend) -> int:
    """Return XLA's width: the largest power of two that fits a GPU, up to `Learner.gpu_width`.

    It does not depend on the number of seeds, because XLA's rounding can depend on the width.
    """
    return 1 << (_count_fitting_agents(experiment, gpus).bit_length() - 1)


def compute_fused_width(experiment: Experiment, backend: Backend) -> int:
    """Return the width that divides the agents into the fewest equal batches on each worker."""
    point_counts = collections.Counter(map(jax.tree.structure, experiment.loops))
    agent_count = max(point_counts.values()) * len(experiment.seeds)
    max_width = _count_fitting_agents(experiment, backend)
    if backend.device == "cpu":
        return min(agent_count, REFERENCE_WIDTH, max_width)
    batch_count = backend.worker_count * math.ceil(agent_count / backend.worker_count / max_width)
    # Padding to a whole warp costs no time, and lets runs of similar sizes share a program.
    return min(_WARP_SIZE * math.ceil(agent_count / batch_count / _WARP_SIZE), max_width)


def _count_fitting_agents(experiment: Experiment, backend: Backend) -> int:
    options = experiment.options
    distinct_loops = {jax.tree.structure(loop): loop for loop in experiment.loops}.values()
    state_copies = 2 if options.evaluate_every or options.start_from else 1
    agent_bytes = state_copies * max(map(compute_state_bytes, distinct_loops)) + _DRAW_BYTES
    agent_count = max(int(0.8 * backend.memory_bytes) // agent_bytes, 1)
    return min(agent_count, *(point.learner.gpu_width for point in experiment.points))


def _count_concurrent_agents(experiment: Experiment, gpus: Backend) -> int:
    return gpus.worker_count * (experiment.options.width or compute_gpu_width(experiment, gpus))
