"""Tracing and export of a program's functions, vectorised over a batch."""

import functools
import hashlib
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array, ShapeDtypeStruct

from hrljax.core import monitors, records
from hrljax.core.loop import Loop, State
from hrljax.core.traced_settings import explain_traced_settings
from hrljax.engine.export.program import UNDO_LOG_SIZE, AgentFunctions
from hrljax.engine.export.request import ProgramRequest
from hrljax.engine.export.scratch import estimate_scratch_bytes
from hrljax.engine.export.tables import TableReader, TableRestorer
from hrljax.engine.worker.protocol import Program, get_donated_arguments
from hrljax.ops.export import anonymize_functions, export_or_lower

_MAX_SEGMENT_ROWS = 2**16  # in the outputs of one call of `advance`, summed over agents


class TracedProgram(NamedTuple):
    """A program, and what the caller needs to prepare its inputs and interpret its outputs."""

    program: Program
    quantities: list[records.Quantity]
    bounds: list[monitors.Bound]
    state_bytes: int  # of one agent
    scratch_bytes: int  # of one batch, while it trains
    table_reader: TableReader
    table_restorer: TableRestorer | None  # None unless the request has `initial_tables`
    cache_key: str | None = None  # None if it runs a user's code


def trace_program(request: ProgramRequest) -> TracedProgram:
    """Export a request's functions. One that calls back into Python is only lowered."""
    agent, width = AgentFunctions(request), request.width
    max_segments = min(max(_MAX_SEGMENT_ROWS // width, 16), 1024)
    settings, carry = agent.settings_shapes, agent.carry_shapes
    seed, index = ShapeDtypeStruct((), np.uint32), ShapeDtypeStruct((), np.int32)
    # For each function: the arguments of one agent, and the arguments that the batch shares.
    signatures: dict[str, tuple[list[object], list[ShapeDtypeStruct]]] = {
        "start": ([settings, seed, agent.initial_table_shapes], [ShapeDtypeStruct((2,), np.int32)]),
        "advance": ([settings, carry], [ShapeDtypeStruct((max_segments + 1, 4), np.int32)]),
        "summarise": ([settings, carry], [ShapeDtypeStruct((2,), np.float32)]),
        "read_tables": ([settings, carry], [index]),
    }
    if request.evaluate_steps:
        signatures["evaluate"] = [settings, carry], [index]
    if agent.can_restart:
        signatures["restart"] = [settings, carry, seed], []

    functions, digest = {}, hashlib.sha256()
    for name, (agent_shapes, shared_shapes) in signatures.items():
        function = getattr(agent, name)
        if name != "read_tables":
            function = _vectorize(function, len(agent_shapes), width)
        jitted = jax.jit(function, donate_argnums=get_donated_arguments(name), keep_unused=True)
        batch_shapes = jax.tree.map(lambda s: s.update(shape=(width, *s.shape)), agent_shapes)
        shapes = [*batch_shapes, *shared_shapes]
        if name == "advance":  # JAX caches the trace
            scratch_bytes = estimate_scratch_bytes(jitted.trace(*shapes).jaxpr.jaxpr)
        functions[name], module_text = export_or_lower(jitted, shapes, request.platform)
        digest.update(anonymize_functions(module_text).encode())

    is_portable = all(isinstance(function, bytes) for function in functions.values())
    program = Program(
        digest=digest.hexdigest(),
        functions=functions,
        max_segments=max_segments,
        column_count=agent.column_count,
        index_limits=tuple(bound.size for bound in agent.bounds),
        restart_step_limit=UNDO_LOG_SIZE if agent.can_restart else 0,
        token=None if is_portable else object(),
    )
    return TracedProgram(
        program,
        agent.quantities,
        agent.bounds,
        _count_bytes(carry),
        scratch_bytes,
        agent.table_reader,
        agent.table_restorer,
    )


def compute_state_bytes(loop: Loop) -> int:
    """Compute the size of one agent's state without allocating it."""

    def create_state(loop: Loop, key: Array) -> State:
        return loop.create_state(key, loop.create_learner_state(key))[0]

    with explain_traced_settings(loop):
        return _count_bytes(jax.eval_shape(create_state, loop, np.zeros(2, np.uint32)))


def _vectorize[ResultT](
    function: Callable[..., ResultT], batched_count: int, width: int
) -> Callable[..., ResultT]:
    """Map `function` over the leading axis of its first `batched_count` arguments."""

    @functools.wraps(function)
    def vectorized(*arguments: object) -> ResultT:
        batched, shared = arguments[:batched_count], arguments[batched_count:]
        if width > 1:
            return jax.vmap(lambda *agent_arguments: function(*agent_arguments, *shared))(*batched)
        # Even a `vmap` of size 1 would turn branches into selects, and slices into gathers.
        result = function(*jax.tree.map(lambda leaf: leaf[0], batched), *shared)
        return jax.tree.map(lambda leaf: leaf[None], result)

    return vectorized


def _count_bytes(tree: object) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
