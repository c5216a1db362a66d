"""The plan of a run: its programs, its resolved defaults, and the resources that it needs."""

import collections
import dataclasses
import functools
import hashlib
import math
import time
from typing import Literal, NamedTuple

import jax
import numpy as np
from jax.tree_util import KeyPath

from hrljax.config.experiment import Experiment
from hrljax.config.run_config import RunConfig, references_user_code
from hrljax.config.sweep import list_swept_keys
from hrljax.core.loop import MAX_STEPS, Loop
from hrljax.core.records import Quantity
from hrljax.core.traced_settings import explain_traced_settings
from hrljax.engine.backends.base import Backend
from hrljax.engine.export.cache import load_or_trace_program
from hrljax.engine.export.request import ProgramRequest
from hrljax.engine.export.tracing import TracedProgram
from hrljax.engine.memory import get_available_memory
from hrljax.engine.origin import Origin
from hrljax.engine.placement import compute_fused_width, compute_gpu_width
from hrljax.engine.worker.protocol import REFERENCE_WIDTH, Program
from hrljax.errors import InputError, format_bytes
from hrljax.ops.random import BLOCK_SIZE
from hrljax.results.curves import validate_record_names
from hrljax.storage.checkpoint import estimate_checkpoint_bytes

MAX_DEFAULT_CURVE_POINTS = 10_000
MAX_DEFAULT_KEPT_BYTES = 250_000_000  # by default, fewer than 4 seeds are kept to stay under this
STATE_COPIES = 4  # on a CPU: a worker's state, the copy that it sends, the caller's, and a spare
CURVE_COPIES = 3  # the sums, the curves, and the file's bytes
WORKER_PROCESS_BYTES = 400_000_000  # with JAX imported and a program compiled
_METADATA_BYTES = 200_000  # the config and the files' headers


class ProgramGroup(NamedTuple):
    """The sweep points that share one program."""

    traced: TracedProgram
    point_indices: np.ndarray  # in increasing order
    settings: list[np.ndarray]  # the leaves of their loops, stacked in that order
    reference: Program | None  # if the program is fused, XLA's equivalent at a fixed width


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a run will execute."""

    experiment: Experiment  # with every default resolved
    config: RunConfig
    loops: list[Loop]  # of each sweep point
    groups: list[ProgramGroup]
    origin: Origin | None
    trace_seconds: float
    kernel: Literal["fused", "xla"]
    fallback_reason: str | None = None  # what ruled out the fused kernel, if it was tried

    @property
    def is_portable(self) -> bool:
        """Whether other processes can run the programs."""
        return all(group.traced.program.is_portable for group in self.groups)

    @property
    def quantities(self) -> list[Quantity]:
        """The measured quantities, which are the same in every group."""
        return self.groups[0].traced.quantities

    @functools.cached_property
    def group_indices(self) -> np.ndarray:
        """For each sweep point, its index in `groups`."""
        indices = np.zeros(len(self.loops), int)
        for index, group in enumerate(self.groups):
            indices[group.point_indices] = index
        return indices

    def get_group(self, point_index: int) -> ProgramGroup:
        return self.groups[self.group_indices[point_index]]

    def compute_program_hash(self) -> str:
        """Hash the programs and their inputs, except for the seeds."""
        digest = hashlib.sha256()
        for traced, _, settings, reference in self.groups:
            # A fused program's own digest depends on the width and on the CUDA compiler.
            digest.update((reference or traced.program).digest.encode())
            digest.update(b"".join(leaf.tobytes() for leaf in settings))
        return digest.hexdigest()[:32]

    def estimate_disk_bytes(self, worker_count: int) -> int:
        """Estimate the directory's peak size, while a checkpoint is written beside the last one."""
        active_agents = min(self.config.agent_count, worker_count * self.config.width)
        active_bytes = active_agents * self._state_bytes
        # The identity has three step functions, each with the constants of `advance`.
        functions = (group.traced.program.functions["advance"] for group in self.groups)
        fixed_bytes = _METADATA_BYTES + sum(3 * len(f) for f in functions if isinstance(f, bytes))
        return 3 * self._curve_bytes + 2 * self._kept_bytes + 4 * active_bytes + fixed_bytes

    def compute_worker_count(self, backend: Backend) -> int:
        """Return how many workers are useful and fit in memory, or raise if none fits."""
        options, width = self.experiment.options, self.config.width
        free_bytes, curve_bytes = get_available_memory(), CURVE_COPIES * self._curve_bytes
        if curve_bytes > free_bytes:
            raise InputError(
                f"the curves would need {format_bytes(curve_bytes)} of memory, but only "
                f"{format_bytes(free_bytes)} is free: increase window, or reduce record or seeds"
            )

        batch_bytes, limit_bytes = width * self._state_bytes, backend.memory_bytes
        worker_bytes = batch_bytes * (1 if backend.device == "gpu" else STATE_COPIES)
        scratch_bytes = max(group.traced.scratch_bytes for group in self.groups)
        worker_bytes += scratch_bytes
        if backend.shares_host_memory:
            worker_bytes += WORKER_PROCESS_BYTES
            limit_bytes -= curve_bytes
        elif (options.out or options.start_from) and batch_bytes > free_bytes - curve_bytes:
            # One batch at a time passes through the caller.
            worker_bytes, limit_bytes = batch_bytes, free_bytes - curve_bytes
        # Each worker process inherits its own copy of this process's limit on the address space.
        worker_limit = min(limit_bytes, free_bytes) if backend.shares_host_memory else limit_bytes
        if worker_bytes > worker_limit:
            cause = (
                f"the tables are too large for memory: {format_bytes(self._state_bytes)} per agent"
            )
            if scratch_bytes > batch_bytes:
                cause = "the network or its batch is too large for memory: training it"
            raise InputError(
                f"{cause} at width {width:,} needs {format_bytes(worker_bytes)}, but only "
                f"{format_bytes(max(worker_limit, 0))} is free"
            )

        kept_bytes = 0 if options.out else self._kept_bytes
        if curve_bytes + kept_bytes > free_bytes or (
            backend.shares_host_memory and kept_bytes + worker_bytes > limit_bytes
        ):
            raise InputError(
                f"the kept tables would need {format_bytes(kept_bytes)} of memory, but only "
                f"{format_bytes(free_bytes)} is free: reduce keep, or set out to save them to disk"
            )

        seed_count = len(self.experiment.seeds)
        batch_count = sum(math.ceil(len(g.point_indices) * seed_count / width) for g in self.groups)
        worker_count = min(backend.worker_count, batch_count)
        if backend.shares_host_memory:
            return max(1, min(worker_count, (limit_bytes - kept_bytes) // worker_bytes))
        return worker_count

    @property
    def _state_bytes(self) -> int:
        return max(group.traced.state_bytes for group in self.groups)

    @property
    def _curve_bytes(self) -> int:
        return estimate_checkpoint_bytes(self.config, self.quantities)

    @property
    def _kept_bytes(self) -> int:
        seed_bytes = sum(len(g.point_indices) * g.traced.state_bytes for g in self.groups)
        return len(self.config.kept_seeds) * seed_bytes


def create_plan(
    experiment: Experiment,
    origin: Origin | None,
    backend: Backend,
    saved: RunConfig | None,
    kernel: Literal["fused", "xla"],
) -> Plan:
    """Trace the programs and resolve the defaults. A resumed run's come from its `saved` config."""
    start_time, options = time.perf_counter(), experiment.options
    steps = options.steps or max(loop.resolved_learner.default_steps() for loop in experiment.loops)
    if (end := steps + (origin.step if origin else 0)) > MAX_STEPS:
        raise InputError(f"{end:,} steps are too many: the limit is {MAX_STEPS:,}")
    if (period := options.evaluate_every or 0) > steps:
        raise InputError(f"evaluate_every should be at most the {steps:,} steps, not {period:,}")
    if options.episode_edges and not experiment.loops[0].spec.episodic:
        raise InputError("episode_edges has no effect, because the environment has no episodes")
    for loop in experiment.loops:
        loop.resolved_learner.validate_training(loop.spec, origin.step if origin else 0)
    if options.width:
        width = options.width
    elif kernel == "fused":
        width = compute_fused_width(experiment, backend)
    elif saved and saved.device == backend.device:
        width = saved.width
    else:
        width = compute_gpu_width(experiment, backend) if backend.device == "gpu" else 1
    groups = _trace_groups(experiment, origin, backend.platform, width, kernel)

    window = saved.window if saved else _compute_default_window(steps)
    keep = saved.keep if saved else _compute_default_keep(groups, len(experiment.points))
    resolved = experiment.replace_options(
        steps=steps,
        window=options.window or window,
        keep=keep if options.keep is None else options.keep,
        device=backend.device,
        width=width,
    )
    if options.steps is None:
        resolved = dataclasses.replace(resolved, default_steps=steps)
    config = RunConfig.from_dict(resolved.to_config())
    trace_seconds = time.perf_counter() - start_time
    return Plan(resolved, config, experiment.loops, groups, origin, trace_seconds, kernel)


def _compute_default_window(steps: int) -> int:
    return max(1000, 10 ** math.ceil(math.log10(steps / MAX_DEFAULT_CURVE_POINTS)))


def _compute_default_keep(groups: list[ProgramGroup], point_count: int) -> int:
    seed_bytes = point_count * max(group.traced.state_bytes for group in groups)
    min_count = int(point_count == 1 or seed_bytes < 2 * MAX_DEFAULT_KEPT_BYTES)
    return min(4, max(MAX_DEFAULT_KEPT_BYTES // (2 * seed_bytes), min_count))


def _trace_groups(
    experiment: Experiment,
    origin: Origin | None,
    platform: str,
    width: int,
    kernel: Literal["fused", "xla"],
) -> list[ProgramGroup]:
    """Group the sweep points by the structure and shapes of their loops, and trace each group."""
    leaves_by_signature = collections.defaultdict[object, dict[int, list[np.ndarray]]](dict)
    for point_index, loop in enumerate(experiment.loops):
        paths_and_leaves, structure = jax.tree.flatten_with_path(loop)
        leaves = [_convert_setting(path, leaf) for path, leaf in paths_and_leaves]
        signature = structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        leaves_by_signature[signature][point_index] = leaves

    options = experiment.options
    request = ProgramRequest(
        loop=experiment.loops[0],
        platform=platform,
        width=width,
        records=tuple(options.record),
        evaluate_steps=options.evaluate_steps if options.evaluate_every else 0,
        initial_tables=origin.load_tables(experiment.seeds[0]) if origin else None,
        check_bounds=references_user_code(experiment.to_config()),
        kernel=kernel,
        episode_edges=tuple(options.episode_edges or ()),
    )
    if len({loop.spec.episodic for loop in experiment.loops}) > 1:
        raise InputError(
            "the sweep has both episodic and continuing environments, whose metrics differ: "
            "train each kind in a run of its own, and report them together"
        )
    groups = []
    for leaves_by_point in leaves_by_signature.values():
        point_indices = np.array(list(leaves_by_point))
        request = request._replace(loop=experiment.loops[point_indices[0]])
        with explain_traced_settings(request.loop):
            traced = load_or_trace_program(request)
        reference = _trace_reference(request) if kernel == "fused" else None
        settings = [np.array(values) for values in zip(*leaves_by_point.values(), strict=True)]
        groups.append(ProgramGroup(traced, point_indices, settings, reference))
        if traced.quantities != groups[0].traced.quantities:
            differences = set(traced.quantities) ^ set(groups[0].traced.quantities)
            names = " and ".join(sorted({quantity.name for quantity in differences}))
            raise InputError(
                f"the record {names} has different shapes or labels at different points of the "
                "sweep: train those points in separate runs"
            )
    swept_keys = [*experiment.sweep, *list_swept_keys(experiment.sweep)]
    validate_record_names(traced.quantities, request.loop.spec.episodic, swept_keys)
    return groups


def _trace_reference(request: ProgramRequest) -> Program:
    evaluate_steps = min(request.evaluate_steps, BLOCK_SIZE)
    request = request._replace(kernel="xla", width=REFERENCE_WIDTH, evaluate_steps=evaluate_steps)
    return load_or_trace_program(request).program


def _convert_setting(path: KeyPath, leaf: object) -> np.ndarray:
    """Convert a leaf of a loop to an array of JAX's default precision."""
    array = np.asarray(leaf)
    problem = "is not a number: declare it with setting(..., static=True)"
    if array.dtype.kind in "biuf":
        converted = array.astype(jax.dtypes.canonicalize_dtype(array.dtype))
        if array.dtype.kind == "f" or np.all(converted == array):
            return converted
        problem = "does not fit in 32 bits: declare it as a float"
    raise InputError(f"{jax.tree_util.keystr(path[1:], simple=True, separator='.')} {problem}")
