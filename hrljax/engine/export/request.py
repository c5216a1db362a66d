"""The input of `trace_program`."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from hrljax.core.loop import Loop
from hrljax.core.records import Record


class ProgramRequest(NamedTuple):
    """Everything that a program depends on. Of arrays, only the shapes and dtypes matter."""

    loop: Loop  # of any one of the sweep points that share the program
    platform: str  # as `jax.export` names it
    width: int
    records: tuple[Record, ...] = ()
    evaluate_steps: int = 0  # 0 omits the function `evaluate`
    initial_tables: Mapping[str, np.ndarray] | None = None  # of any one agent of `start_from`
    check_bounds: bool = False
    kernel: Literal["fused", "xla"] = "xla"
    episode_edges: tuple[int, ...] = ()  # in addition to the default edges
