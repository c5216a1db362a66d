"""The storage of MAXQ's value function decomposition in one flat array."""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.learners.maxq import built_in_graphs
from hrljax.learners.maxq.conditions import evaluate_condition
from hrljax.learners.maxq.task_graph import Call, Task, TaskGraph
from hrljax.ops.indexing import gather
from hrljax.ops.sharding import switch
from hrljax.parts.layout import Layout, Table

COLUMNS = ("real", "pseudo")  # a row holds the value without pseudo-rewards, and with them


@dataclasses.dataclass(frozen=True)
class Decomposition:
    """The layout of a table V for each primitive action and a table C for each call.

    A table has one row for each abstract state, and a row is addressed by the index of its first
    column in the flat array. The last row is padding, which absorbs updates that have no target.

    Node indices count the primitive actions and then the tasks. Call indices count the tables: the
    first ones, those of V, stand for padding calls that repeat a primitive action.
    """

    graph: TaskGraph
    spec: Spec

    @classmethod
    def create(cls, graph: TaskGraph | None, spec: Spec) -> Self:
        """Validate `graph` against `spec`. If it is None, use the first valid built-in graph."""
        if graph is not None:
            graph.validate(spec)
            return cls(graph, spec.hashable())
        for tasks in built_in_graphs.BY_NAME.values():
            with contextlib.suppress(InputError):
                return cls.create(TaskGraph(tasks), spec)
        raise InputError("no built-in task graph fits this environment: set graph")

    @functools.cached_property
    def levels(self) -> list[list[Task]]:
        """The composite tasks that can run at each depth of the call stack."""
        return list(self.graph.iterate_levels())

    @functools.cached_property
    def node_indices(self) -> dict[str, int]:
        names = dict.fromkeys([*self.spec.actions, *self.graph.tasks])
        return {name: index for index, name in enumerate(names)}

    @functools.cached_property
    def table_variables(self) -> dict[str, tuple[str, ...]]:
        """The variables of each table, by its name in stored runs."""

        def resolve_variables(*entries: Call | Task | None) -> tuple[str, ...]:
            overrides = (entry.sees for entry in entries if entry and entry.sees is not None)
            return tuple(next(overrides, self.spec.names))

        tasks = self.graph.tasks
        tables = {f"v[{name}]": resolve_variables(tasks.get(name)) for name in self.spec.actions}
        for task in tasks.values():
            for call in task.children:
                if (name := _format_table_name(task, call)) in tables:
                    raise InputError(f"graph: {task.name!r} calls {call.task!r} twice")
                tables[name] = resolve_variables(call, task)
        return tables

    @functools.cached_property
    def layout(self) -> Layout:
        row_spec = dataclasses.replace(self.spec, actions=COLUMNS)
        return Layout(row_spec, tuple(self.table_variables.values()))

    @property
    def root_index(self) -> int:
        return self.node_indices[self.graph.root]

    @property
    def padding_row(self) -> int:
        return self.layout.size

    @property
    def size(self) -> int:
        return self.padding_row + len(COLUMNS)

    def get_call_index(self, task: Task, call: Call) -> int:
        return list(self.table_variables).index(_format_table_name(task, call))

    def get_callee(self, call_index: Array) -> Array:
        """Return the node index of the task or primitive action that a call runs."""
        children = (call.task for task in self.graph.tasks.values() for call in task.children)
        callees = [self.node_indices[name] for name in (*self.spec.actions, *children)]
        return gather(np.array(callees, np.int32), call_index)

    def compute_action_row(self, action: Array, observation: Array) -> Array:
        """Compute the row of V(action, s)."""
        rows = (self.layout.row(index, observation) for index in range(len(self.spec.actions)))
        return lax.select_n(action, *rows)

    def compute_call_row(self, call_index: Array, observation: Array) -> Array:
        """Compute the row of C(task, s, child), or the padding row for a padding call."""
        # A row is affine in the observation, so the origin and the unit vectors determine it.
        points = np.eye(1 + len(self.spec.names), dtype=np.int32)[:, 1:]
        rows: np.ndarray = np.array(
            [[self.layout.row(i, point) for point in points] for i in range(len(self.layout))]  # type: ignore[arg-type, misc]
        )
        rows[: len(self.spec.actions)] = self.padding_row
        origin_rows, unit_rows = rows[:, 0], rows[:, 1:].T
        strides_by_variable = unit_rows - origin_rows
        row = gather(origin_rows, call_index)
        for variable, strides in enumerate(strides_by_variable):
            row += gather(strides, call_index) * observation[variable]
        return row

    def count_visitable_rows(self, depth: int) -> int:
        """Count the rows of C that one call from `depth` can visit; 0 if all call primitives."""
        shapes = (
            self.layout.shapes[self.get_call_index(task, call)]
            for task in self.levels[depth]
            for call in task.children
            if call.task not in self.spec.actions
        )
        return max((math.prod(shape[:-1]) for shape in shapes), default=0)

    def has_terminated(self, node_index: Array, observation: Array) -> Array:
        """Return whether a node has terminated. A primitive action does so after one step."""
        terminated = node_index < len(self.spec.actions)
        for task in itertools.chain(*self.levels[1:]):
            is_task = node_index == self.node_indices[task.name]
            terminated |= is_task & evaluate_condition(task.until, self.spec, observation)
        return terminated

    def dispatch_to_task(
        self,
        depth: int,
        node_index: Array | int,
        condition: Array,
        function: Callable[[str], Array],
        default: ArrayLike,
    ) -> Array:
        """Return `function(task_name)` for one node, without evaluating it for the other tasks.

        Return `default` if `condition` is false or the node is not a composite task at `depth`.
        """
        tasks, branch_index = self.levels[depth], jnp.int32(0)
        for i, task in enumerate(tasks, 1):
            branch_index += i * jnp.int32(condition & (node_index == self.node_indices[task.name]))
        branches = [functools.partial(function, task.name) for task in tasks]
        return switch(branch_index, lambda: jnp.asarray(default), *branches)

    def split_tables(self, values: Array) -> dict[str, Table]:
        """Convert the flat array to named tables."""
        tables = zip(self.table_variables.items(), self.layout.pieces(values), strict=True)
        return {name: ((*variables, "reward"), table) for (name, variables), table in tables}

    def join_tables(self, tables: Mapping[str, Array]) -> Array:
        """Convert named tables to the flat array."""
        padding = np.zeros(len(COLUMNS), np.float32)
        return jnp.concatenate([*(tables[name].ravel() for name in self.table_variables), padding])


def _format_table_name(task: Task, call: Call) -> str:
    return f"c[{task.name},{call.task}]"
