"""Run-time checks for errors that compiled code ignores: indices out of range, and divergence."""

from collections.abc import Sequence
from typing import NamedTuple, SupportsInt

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from hrljax.core.contracts import PARTS_RECORD
from hrljax.core.loop import Loop, State
from hrljax.core.records import Record
from hrljax.envs import Outcome
from hrljax.parts.needs import get_objectives, get_weights
from hrljax.parts.traces import find_traced_tables, is_traced_tables


class Bound(NamedTuple):
    """A requirement that some integers be from 0 to `size - 1`."""

    description: str  # the start of the error message, which the value follows
    size: int
    is_flag: bool = False  # if so, `description` is the whole message, and 1 signals the error

    def format_error(self, value: SupportsInt) -> str:
        """Format the error message for an entry of `compute_max_indices`."""
        if self.is_flag:
            return self.description
        signed_value = (int(value) + 2**31) % 2**32 - 2**31
        return f"{self.description} {signed_value}, outside the range 0 to {self.size - 1}"


def get_bounds(loop: Loop, state: State, records: Sequence[Record] = ()) -> list[Bound]:
    """Return the bound on each entry of `compute_max_indices`."""
    env_name, learner_name = type(loop.env).__name__, type(loop.learner).__name__
    bounds = []
    if _uses_reward_parts(loop, records):
        error = f"{env_name}.step returned parts that do not add up to its reward: change both"
        bounds.append(Bound(error, 1, is_flag=True))
    if loop.learner.reads_objectives:
        error = f"{learner_name} needs a weighted sum of objectives, and {env_name}'s reward is not"
        bounds.append(Bound(error, 1, is_flag=True))
    bounds += [Bound(f"{env_name} observed {name} =", size) for name, size in loop.spec.variables]
    if loop.spec.continuous:
        error = f"{learner_name} chose an action with an entry outside the range -1 to 1"
        bounds.append(Bound(error, 1, is_flag=True))
    else:
        bounds.append(Bound(f"{learner_name} chose the action", len(loop.spec.actions)))
    for description, _, size in loop.resolved_learner.bounded_indices(state.mind):
        bounds.append(Bound(f"in {learner_name}, {description} was", size))
    return bounds


def compute_max_indices(
    loop: Loop,
    learner_state: object,
    action: Array,
    *observations: Array,
    outcome: Outcome | None = None,
    records: Sequence[Record] = (),
) -> list[Array]:
    """Compute the largest value for each of `get_bounds`, given one or two `observations`.

    The values are cast to `uint32`, so that a negative one exceeds every bound.
    """
    maxima = []
    if _uses_reward_parts(loop, records):
        maxima.append(_max_unsigned(_has_inconsistent_parts(outcome)))
    if loop.learner.reads_objectives:
        maxima.append(_max_unsigned(_has_inconsistent_objectives(loop, outcome)))
    for i in range(len(loop.spec.variables)):
        values = [_max_unsigned(observation[i]) for observation in observations]
        maxima.append(values[0] if len(values) == 1 else jnp.maximum(*values))
    # A NaN action passes this check, and is reported as divergence.
    maxima.append(_max_unsigned(abs(action) > 1 if loop.spec.continuous else action))
    for _, indices, _ in loop.resolved_learner.bounded_indices(learner_state):
        maxima.append(_max_unsigned(indices))
    return maxima


def _max_unsigned(values: ArrayLike) -> Array:
    return lax.bitcast_convert_type(jnp.int32(values), jnp.uint32).max()


def _uses_reward_parts(loop: Loop, records: Sequence[Record]) -> bool:
    # Unused parts go unchecked, because a subclass may change the reward and ignore its parts.
    return loop.learner.reads_parts or PARTS_RECORD in records


def _has_inconsistent_parts(outcome: Outcome | None) -> Array | bool:
    if outcome is None:
        return False
    return _differs_from_sum(outcome.reward, [jnp.float32(part) for part in outcome.parts.values()])


def _has_inconsistent_objectives(loop: Loop, outcome: Outcome | None) -> Array | bool:
    if outcome is None:
        return False
    terms = zip(get_weights(loop.env, loop.spec), get_objectives(loop.spec, outcome), strict=True)
    return _differs_from_sum(outcome.reward, [weight * value for weight, value in terms])


def _differs_from_sum(reward: Array, terms: Sequence[Array]) -> Array:
    return abs(reward - sum(terms)) > 1e-4 * sum(map(abs, terms))


def find_infinities(state: State) -> Array:
    """Return whether each float array contains +inf. In an initial state, that is intentional."""
    return jnp.asarray([(leaf == jnp.inf).any() for leaf in _get_float_leaves(state)], bool)


def has_diverged(state: State, initial_infinities: Array) -> Array:
    """Return whether `state` contains NaN, or +inf in a new array. -inf is allowed, as a mask."""
    flags = [
        (find_infinities(state) & ~initial_infinities).any(),
        *(jnp.isnan(leaf).any() for leaf in _get_float_leaves(state)),
        *(~tables.is_finite() for tables in find_traced_tables(state)),
    ]
    return jnp.stack(flags).any()


def _get_float_leaves(state: State) -> list[Array]:
    """Return the float arrays of `state` that are outside any `TracedTables`."""
    nodes = jax.tree.leaves(state, is_leaf=is_traced_tables)
    arrays = (node for node in nodes if not is_traced_tables(node))
    return [array for array in arrays if jnp.issubdtype(array.dtype, jnp.floating)]
