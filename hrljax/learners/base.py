"""The protocol that every learner implements."""

import abc
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Self, cast

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from hrljax.envs import Outcome, Spec
from hrljax.errors import InputError
from hrljax.labelled import Labelled
from hrljax.ops.random import split_key
from hrljax.parts import Layout, Table
from hrljax.parts.serialization import convert_tables_to_tree, convert_tree_to_tables
from hrljax.parts.traces import find_traced_tables
from hrljax.settings.base import Settings


class Choice(NamedTuple):
    """A learner's next action.

    Attributes:
        action: an index into `Spec.actions`, or a vector if actions are continuous.
        info: numbers, arrays or `Labelled` vectors that can be recorded by name, and that cost
            nothing unless they are. `step` determines the names; `start` may omit some.
    """

    action: Array
    info: Mapping[str, ArrayLike | Labelled] = {}


class Learner[StateT, DrawT](Settings):
    """A learning algorithm for one agent. Subclass it, and define `init`, `start` and `step`.

    Its methods are pure and its fields are its settings. It knows the environment only through the
    `Spec`. `StateT` is the type of its state, and `DrawT` that of one step's random numbers and
    scheduled values; each may be any pytree of arrays.

    Attributes:
        home: the name of the command line's default environment for this learner.
        creatures_per_core: the number of agents that a GPU must train at once to match one core.
        gpu_width: the number of agents that a GPU trains at once by default, if they fit.
        continuous: whether actions are vectors, for an environment whose spec is `continuous`.
        reads_parts: whether it learns from `Outcome.parts`, which `train` then validates.
        reads_objectives: whether it needs the reward to be a weighted sum of `Outcome.objectives`,
            which `train` then validates. It receives the weights through `bind_weights`.
        optional_tables: the tables that `restore` does not require when starting from another run.
    """

    home: ClassVar[str] = "survival"
    creatures_per_core: ClassVar[int] = 1500
    gpu_width: ClassVar[int] = 32_768
    continuous: ClassVar[bool] = False
    reads_parts: ClassVar[bool] = False
    reads_objectives: ClassVar[bool] = False
    optional_tables: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def init(self, spec: Spec, key: Array) -> StateT:
        """Create the untrained state.

        Args:
            spec: the environment's spec.
            key: this agent's random key.

        Returns:
            The state. `start` may add leaves to it.
        """

    def draw(self, spec: Spec, key: Array, t: Array) -> DrawT:
        """Precompute, for a block of steps, all that depends only on randomness and time.

        Args:
            spec: the environment's spec.
            key: a random key.
            t: the step numbers, `float32[steps]`, for schedules.

        Returns:
            A pytree of arrays with a leading axis over the steps. By default, one key per step.
        """
        return cast(DrawT, split_key(key, len(t)))

    @abc.abstractmethod
    def start(self, state: StateT, observation: Array, draw: DrawT) -> tuple[StateT, Choice]:
        """Choose an episode's first action. Do not modify large tables: each change is a copy.

        Args:
            state: the result of `init`, or of the previous episode's last step.
            observation: the episode's first observation.
            draw: one step's slice of `draw`; after an episode, the slice that its last step had.

        Returns:
            The state and the first action.
        """

    @abc.abstractmethod
    def step(self, state: StateT, outcome: Outcome, draw: DrawT) -> tuple[StateT, Choice]:
        """Learn from the previous action's outcome, and choose the next action.

        Args:
            state: the result of `start` or of the previous step.
            outcome: the outcome of the previous action.
            draw: one step's slice of `draw`.

        Returns:
            The state, with the same shapes and dtypes, and the next action. If the episode has
            ended, that action is discarded.
        """

    def frozen(self) -> Self:
        """Return a copy that neither learns nor explores, for evaluation and rollouts."""
        raise InputError(f"{type(self).__name__} needs a frozen() method to run with learning off")

    def tables(self, state: StateT) -> dict[str, Table]:
        """Return the learned arrays. The method is compiled if possible; NumPy works, more slowly.

        Args:
            state: one agent's learner state.

        Returns:
            Each table's dimension names and array, by name. By default, every array of the state
            under its path. Omit working state, such as a replay buffer.
        """
        return convert_tree_to_tables("", state)

    def restore(self, state: StateT, tables: Mapping[str, Array]) -> StateT:
        """Load saved tables into a state. This is the inverse of `tables`.

        Args:
            state: the result of `init`.
            tables: each table's array, by name.

        Returns:
            The state with those tables.
        """
        return convert_tables_to_tree("", state, tables)

    def bounded_indices(self, state: StateT) -> list[tuple[str, Array, int]]:
        """List the indices that `train` checks after every step, since compiled code clamps them.

        Args:
            state: one agent's learner state.

        Returns:
            For each check, a description, an integer array and its exclusive upper bound. By
            default, the pairs that were passed to `TracedTables.aim`.
        """
        description = "the pair given to TracedTables.aim, which start must call too,"
        return [(description, tables.pairs, tables.size) for tables in find_traced_tables(state)]

    def validate_training(self, spec: Spec, start_step: int) -> None:
        """Raise `InputError` if an agent that trains from `start_step` cannot learn the task.

        `train` calls it, and so does `hrljax.init`, with step 0 and possibly traced settings.
        Unlike an error in `init`, it does not prevent a saved agent from acting.
        """

    def check_state(self, state: StateT) -> None:
        """Raise `InputError` if a concrete setting needs more than `init` allocated in `state`.

        `hrljax.step` and `hrljax.unroll` call it, since settings may change between their calls.
        """

    def compute_action_values(self, spec: Spec, state: StateT, observation: Array) -> Array | None:
        """Compute the values that the greedy action maximises, for `Creature.values`.

        Args:
            spec: the environment's spec.
            state: one agent's learner state.
            observation: one observation.

        Returns:
            `float32[actions]`, or None if the learner does not define them. `Creature.values` then
            reads the table `q`, if it spans the observed variables and the actions.
        """
        return None

    def get_sub_agent_layout(self, spec: Spec) -> Layout | None:
        """Return the layout of the sub-agents' tables for `Creature.opinions`, or None."""
        return None

    def epsilon_at(self, t: Array) -> Array:
        """Return the probability of an exploratory action at the step numbers `t`."""
        return jnp.zeros_like(t)

    def is_exploring(self, t: Array) -> Array:
        """Return whether exploration has yet to reach its final level at the step number `t`."""
        current, final = self.epsilon_at(jnp.stack([jnp.float32(t), jnp.float32(1e13)]))
        return current > final + 1e-3

    def for_world(self, spec: Spec) -> Self:
        """Return a copy with the defaults that depend on the environment filled in.

        The training loop calls every other method on the result. Settings that are not static may
        be traced here.
        """
        return self

    def bind_weights(self, weights: tuple[float, ...]) -> Self:
        """Return a copy for the environment's weight of each need, which may be traced.

        The training loop calls it after `for_world`, if the class sets `reads_objectives`.
        """
        return self

    def default_steps(self) -> int:
        """Return the number of steps that `train` runs if `steps` is not given."""
        return 1_000_000

    @classmethod
    def unify_shapes(cls, learners: Sequence[Self], headroom: bool = False) -> Sequence[Self]:
        """Give learners the smallest static shapes that fit all of them, without changing results.

        A sweep's points then share one compilation.

        Args:
            learners: a sweep's learners, or the one that is passed to `hrljax.init`.
            headroom: whether to round sizes up. `hrljax.init` sets it, because later calls may
                pass other settings with the same state.

        Returns:
            The learners, in the same order.
        """
        return learners
