"""The messages between the dispatcher and a worker."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import jax
import numpy as np

from hrljax.storage.timeline import Timeline

type Arrays = list[np.ndarray]  # a pytree's leaves

REFERENCE_WIDTH = 8  # of the XLA program that a fused kernel is compared with


@dataclasses.dataclass(frozen=True)
class Program:
    """The functions that train one batch. Running them imports none of the user's code.

    Attributes:
        digest: a hash of what the functions compute.
        functions: by name, each a serialized `jax.export.Exported` or, if that failed, a `Lowered`.
        max_segments: the maximum number of segments in one call of `advance`.
        column_count: the number of metrics that `advance` sums.
        index_limits: the exclusive upper bound of each index that is checked.
        restart_step_limit: a run that ends before this step may call `restart` instead of `start`.
        token: distinguishes programs with Python callbacks, which `digest` does not cover.
    """

    digest: str
    functions: Mapping[str, bytes | jax.stages.Lowered] = dataclasses.field(compare=False)
    max_segments: int
    column_count: int
    index_limits: tuple[int, ...]
    restart_step_limit: int
    token: object = None

    @property
    def is_portable(self) -> bool:
        """Whether another process can run the program."""
        return self.token is None


def get_donated_arguments(function_name: str) -> tuple[int, ...]:
    """Return the positions of the arguments that a program's function overwrites."""
    return (1,) if function_name in ("advance", "restart") else ()


class Batch(NamedTuple):
    """Agents that step together. All arrays but `kept` are padded to the program's width."""

    program: Program
    settings: Arrays
    seeds: np.ndarray
    kept: np.ndarray  # for each agent, whether to return its tables
    step: int
    state: Arrays | None = None  # None at the start of the run
    initial_tables: Sequence[np.ndarray] = ()  # from `start_from`


class Summary(NamedTuple):
    """The output of the program's `summarise`. `Checkpoint` has attributes of the same names."""

    diverged: np.ndarray
    final_epsilon: np.ndarray
    exploring: np.ndarray
    episode_sums: np.ndarray


class Report(NamedTuple):
    """A batch's results since its previous report. Arrays have a leading axis over its agents."""

    step: int
    sums: np.ndarray  # [agents, intervals, columns], from the previous report's interval
    evaluation_sums: dict[int, np.ndarray]  # by evaluation index
    summary: Summary
    tables: dict[int, Arrays]  # of the kept agents, by batch index
    state: Arrays  # of every agent or, at the end of the run, of the kept agents


class Preview(NamedTuple):
    """The windows that an unfinished batch completed in one job."""

    windows: range
    sums: np.ndarray  # [agents, their intervals, columns], without what was already reported


class Job(NamedTuple):
    """A request to a worker, which retains an unfinished batch from one job to the next."""

    session_id: str  # identifies that batch
    action: Literal["train", "report", "release", "verify"]
    batches: list[Batch]  # to start; for "verify", a fused batch and its reference
    timeline: Timeline
    duration_seconds: float  # how long to train before replying
    include_state: bool
    device: jax.Device | None = None
    include_preview: bool = False


class Reply(NamedTuple):
    """A worker's response to a job."""

    reports: list[Report]  # one for each finished batch, in the order of the job's
    has_unfinished_batch: bool = False  # whether the batch after those has been started
    agent_steps: int = 0
    elapsed_seconds: float = 0.0
    compile_seconds: float = 0.0  # included in `elapsed_seconds`
    kernel_fault: str | None = None  # the result of "verify"
    preview: Preview | None = None  # of the unfinished batch


class IndexOutOfRangeError(Exception):
    """An index reached `Program.index_limits[bound_index]`. The caller formats the message."""

    def __init__(self, digest: str, bound_index: int, value: int, seed: int, step: int) -> None:
        super().__init__(digest, bound_index, value, seed, step)  # which pickle passes back
        self.program_digest, self.bound_index = digest, bound_index
        self.value, self.seed, self.step = value, seed, step
