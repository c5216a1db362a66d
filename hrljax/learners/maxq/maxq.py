"""MAXQ-Q learning (Dietterich 2000)."""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, NamedTuple, Self, override

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from pydantic import Field, PlainValidator

from hrljax.envs import Outcome, Spec
from hrljax.fields import Count, Fraction, Number, override_default, setting
from hrljax.learners.base import Choice
from hrljax.learners.maxq.decomposition import COLUMNS, Decomposition
from hrljax.learners.maxq.evaluation import compute_completion_target, select_call
from hrljax.learners.maxq.task_graph import TaskGraph, resolve_task_graph
from hrljax.learners.maxq.visit_history import VisitHistory
from hrljax.learners.tabular import Draw, Tabular
from hrljax.ops.barriers import insert_gpu_barrier
from hrljax.ops.indexing import update_toward_target
from hrljax.ops.random import split_key
from hrljax.ops.trees import tree_where
from hrljax.parts import Rate, Table
from hrljax.parts.schedules import Steps

DEFAULT_POLLING_INTERVAL = 500  # Dietterich's initial L

GraphSetting = Annotated[
    TaskGraph | str | Sequence[Mapping[str, object]], PlainValidator(resolve_task_graph)
]


class Frame(NamedTuple):
    """One entry of the call stack. Frames below a primitive action are padding that repeats it."""

    callee: Array  # the node index of the running task or primitive action
    call_index: Array  # the index of the call's table of completion values
    history: VisitHistory  # the rows of that table that the call has visited


class PollingClock(NamedTuple):
    episode_count: Array  # episodes that have ended
    step_count: Array  # steps since the root last selected a child


class MaxQState(struct.PyTreeNode):
    decomposition: Decomposition = struct.field(pytree_node=False)
    values: Array  # all tables V and C
    stack: tuple[Frame, ...]  # one frame for each depth; empty before the first episode
    action_row: Array  # the row of V for the latest action
    clock: PollingClock | None = None  # None without polling


class MaxQ(Tabular[MaxQState, list[Draw]]):
    """MAXQ-Q, which decomposes Q(task, s, child) into V(child, s) + C(task, s, child).

    V(child, s) is the child's own return: the expected reward of a primitive action, or the Q of a
    subtask's greedy child. The completion value C is the return from the child's termination to
    the task's. When a child returns in s' after k steps, C(task, s, child) moves toward
    γᵏ V(task, s'). A second copy of C includes pseudo-rewards, and determines the task's policy.
    """

    home: ClassVar[str] = "taxi"

    graph: GraphSetting | None = setting(
        None,
        "taxi, survival, module:NAME or a list of tasks; by default the built-in graph that fits",
        static=True,
    )
    omega: Steps = override_default(Tabular, "omega", 50_000.0)
    alpha: Rate = override_default(Tabular, "alpha", 0.25)
    gamma: Fraction | None = setting(  # type: ignore[assignment]
        None, "γ: the discount; by default 1 in an episodic environment, and 0.9 otherwise"
    )
    initial_value: Number = setting(0.0, "the initial V and C")
    all_states: bool = setting(
        True, "whether C is updated in every state that a call has visited", static=True
    )
    trail: Annotated[Count, Field(le=4096)] = setting(
        32, "the number of visited states that a call stores: its first and its latest", static=True
    )
    polling: bool | Count = setting(
        False,
        f"L: the steps after which the root selects again; true means {DEFAULT_POLLING_INTERVAL}",
        static=True,
    )
    polling_fall: Annotated[Number, Field(ge=0)] = setting(
        10.0, "the decrease of L per episode, down to 1"
    )

    @override
    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if not self.all_states:
            ignored["trail"] = "all_states is false"
        if not self.polling:
            ignored["polling_fall"] = "polling is false"
        return ignored

    @override
    def init(self, spec: Spec, key: Array) -> MaxQState:
        decomposition = self._create_decomposition(spec)
        values = jnp.full(decomposition.size, self.initial_value, jnp.float32)
        return MaxQState(decomposition, values, stack=(), action_row=jnp.int32(0))

    def _create_decomposition(self, spec: Spec) -> Decomposition:
        graph = None if self.graph is None else resolve_task_graph(self.graph)
        return Decomposition.create(graph, spec)

    @override
    def draw(self, spec: Spec, key: Array, t: Array) -> list[Draw]:
        level_keys = split_key(key, len(self._create_decomposition(spec).levels))
        return [self.create_draw(level_key, t) for level_key in level_keys]

    @override
    def start(
        self, state: MaxQState, observation: Array, draw: list[Draw]
    ) -> tuple[MaxQState, Choice]:
        if self.polling:
            episode_count = jnp.float32(0) if state.clock is None else state.clock.episode_count + 1
            state = state.replace(clock=PollingClock(episode_count, jnp.int32(0)))
        is_running = [jnp.bool_(False)] * len(draw)
        return self._fill_stack(state.replace(stack=()), observation, is_running, draw)

    @override
    def step(
        self, state: MaxQState, outcome: Outcome, draw: list[Draw]
    ) -> tuple[MaxQState, Choice]:
        decomposition, alpha, observation = state.decomposition, draw[0].alpha, outcome.observation
        gamma = (1.0 if decomposition.spec.episodic else 0.9) if self.gamma is None else self.gamma
        values = update_toward_target(state.values, state.action_row, outcome.reward, alpha)
        stack = tuple(
            frame._replace(history=frame.history.apply_discount(gamma)) for frame in state.stack
        )
        has_returned = [
            decomposition.has_terminated(frame.callee, observation) | outcome.terminated
            for frame in stack
        ]

        # From the bottom up, update the C of each call whose callee or caller has terminated.
        for depth in reversed(range(len(stack))):
            caller = stack[depth - 1].callee if depth else decomposition.root_index
            is_due = has_returned[depth] | has_returned[max(depth - 1, 0)]
            compute_target = functools.partial(
                compute_completion_target, decomposition, values, observation, outcome.terminated
            )
            target = decomposition.dispatch_to_task(
                depth, caller, is_due, compute_target, np.zeros(len(COLUMNS), np.float32)
            )
            # On a GPU, each index that several gathers shared would need its own kernel.
            observation = insert_gpu_barrier(observation)
            values = stack[depth].history.apply_updates(values, target, alpha, is_due)

        # A call continues only if no call at or above its depth has returned or been interrupted.
        is_finished, is_running = jnp.bool_(False), []
        if self.polling:
            state, is_finished = self._advance_clock(state, has_returned[0])
        for frame_returned in has_returned:
            is_finished |= frame_returned
            is_running.append(~is_finished)
        state = state.replace(values=values, stack=stack)
        return self._fill_stack(state, observation, is_running, draw)

    def _advance_clock(self, state: MaxQState, child_returned: Array) -> tuple[MaxQState, Array]:
        """Count one step, and return whether the root's child is interrupted after L steps."""
        assert state.clock is not None
        episode_count, step_count = state.clock.episode_count, state.clock.step_count + 1
        initial_interval = DEFAULT_POLLING_INTERVAL if self.polling is True else self.polling
        is_interrupted = step_count >= initial_interval - self.polling_fall * episode_count
        step_count = jnp.where(is_interrupted | child_returned, 0, step_count)
        return state.replace(clock=PollingClock(episode_count, step_count)), is_interrupted

    def _fill_stack(
        self, state: MaxQState, observation: Array, is_running: list[Array], draw: list[Draw]
    ) -> tuple[MaxQState, Choice]:
        """Make a new call at each depth where none is running, down to a primitive action."""
        decomposition, stack = state.decomposition, []
        node = jnp.int32(decomposition.root_index)
        for depth, (continues, level_draw) in enumerate(zip(is_running, draw, strict=True)):
            frame = state.stack[depth] if state.stack else None
            select_child = functools.partial(
                select_call, decomposition, state.values, observation, level_draw
            )
            # A primitive action's node index is also the index of its padding call.
            call_index = decomposition.dispatch_to_task(depth, node, ~continues, select_child, node)
            if frame is not None:
                call_index = jnp.where(continues, frame.call_index, call_index)
            row = decomposition.compute_call_row(call_index, observation)
            node = decomposition.get_callee(call_index)
            max_capacity = self.trail if self.all_states else 0
            capacity = min(max_capacity, decomposition.count_visitable_rows(depth))
            history = VisitHistory.create(row, capacity)
            if frame is not None:
                extended = (
                    frame.history.add_visit(row, level_draw.alpha) if capacity else frame.history
                )
                history = tree_where(continues, extended, history)
            stack.append(Frame(node, call_index, history))
        action_row = decomposition.compute_action_row(node, observation)
        return state.replace(stack=tuple(stack), action_row=action_row), Choice(node)

    @override
    def frozen(self) -> Self:
        """Turn off learning and exploration. With `polling`, the root selects on every step."""
        return super().frozen().replace(polling=self.polling and 1)

    @override
    def tables(self, state: MaxQState) -> dict[str, Table]:
        return state.decomposition.split_tables(state.values)

    @override
    def restore(self, state: MaxQState, tables: Mapping[str, Array]) -> MaxQState:
        return state.replace(values=state.decomposition.join_tables(tables))
