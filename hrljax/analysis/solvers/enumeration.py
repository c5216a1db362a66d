"""Exact models of small environments, over primitive actions or over options."""

import collections
import dataclasses
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from hrljax.analysis.solvers.dependence import Dependence, trace_dependence
from hrljax.envs import Env, Finite
from hrljax.errors import InputError, create_unknown_name_error
from hrljax.fields import INT32_MAX, Count, Fraction
from hrljax.ops.random import wrap_key
from hrljax.parts.needs import get_objectives
from hrljax.parts.options import UNAVAILABLE, Options
from hrljax.settings.validation import validate_value

if TYPE_CHECKING:
    from scipy import sparse

MAX_STATES = 1_000_000
MAX_TRANSITIONS = 100_000_000
_MAX_CHUNK_STATES, _CHUNK_TRANSITIONS = 512, 2**18  # expanded by one compiled call
_MAX_DOUBLINGS = 17  # an option's model sums over at most 2¹⁷ steps


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A finite Markov decision process.

    Attributes:
        transitions: sparse probabilities, `[states × actions, states]`. A row sums to 1 minus the
            probability that the episode terminates.
        rewards: expected rewards, `[states, actions]`; -inf where an action is unavailable.
        starts: the initial state distribution, `[states]`.
        observations: the observation of each state.
        time_limit: the number of steps after which an episode is truncated, or None.
    """

    transitions: "sparse.csr_array"
    rewards: np.ndarray
    starts: np.ndarray
    observations: np.ndarray
    time_limit: int | None = None

    def __repr__(self) -> str:
        return "<Model: {:,} states, {} actions>".format(*self.rewards.shape)


class _StateIndex:
    """The flattened states discovered so far, indexed in order of discovery."""

    def __init__(self) -> None:
        self.states: list[np.ndarray] = []
        self.observations: list[np.ndarray] = []
        self._indices = collections.defaultdict[bytes, int](itertools.count().__next__)

    def add_states(
        self, states: np.ndarray, observations: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Return the index of each of `states[rows]`, appending those that are new."""
        keys = np.ascontiguousarray(states).view(f"V{states[0].nbytes}")[rows, 0].tolist()
        indices = np.fromiter(map(self._indices.__getitem__, keys), np.int32, len(keys))
        running_maximum = np.maximum.accumulate(np.append([len(self.states) - 1], indices))
        new_rows = rows[np.diff(running_maximum) > 0]
        self.states += list(states[new_rows])
        self.observations += list(observations[new_rows])
        return indices


def model_of[StateT](
    env: Env[StateT, Any],
    max_states: int = MAX_STATES,
    max_transitions: int = MAX_TRANSITIONS,
    objective: str | None = None,
) -> Model:
    """Enumerate the reachable states of an environment by breadth-first search.

    Args:
        env: the environment. If `reset` uses its draw, it must define `possible_starts`; if `step`
            does, `possible_steps` or `enumerate_step_draws`. If it has the setting `time_limit`,
            it should define `timeless`.
        max_states: the number of states above which `InputError` is raised.
        max_transitions: the same, for states × actions × the draws of a step.
        objective: a need, whose unweighted reward replaces the environment's.

    Returns:
        The exact model, whose states exclude a step counter that `timeless` resets.
    """
    from scipy import sparse

    dependence = trace_dependence(env)
    need_names = [need.name for need in env.spec.needs]
    if objective is not None and objective not in need_names:
        raise create_unknown_name_error("objective", objective, need_names)
    max_states = validate_value("max_states", Count, max_states)
    max_transitions = validate_value("max_transitions", Count, max_transitions)
    action_count, time_limit = len(env.spec.actions), _get_time_limit(env)
    reset_draws, reset_probabilities = (
        env.possible_starts() if dependence.reset_uses_draw else _create_unused_draw(env)
    )
    # The extra leaf keeps a flat state non-empty for an environment that has no state.
    unflatten_state = ravel_pytree((_create_zeros(dependence.state_shape), np.False_))[1]
    enumerate_draws, draw_count, fixed_probabilities = _select_step_draws(env, dependence)

    def flatten_state(state: StateT) -> Array:
        return ravel_pytree((env.timeless(state), np.False_))[0]

    def reset(draw: object) -> tuple[Array, Array]:
        state, observation = env.reset(draw)
        return flatten_state(state), observation

    def take_step(state: StateT, action: Array, draw: object) -> tuple[Array, ...]:
        next_state, outcome = env.step(state, action, draw)
        # If `timeless` resets the step counter, only a `time_limit` of 1 truncates here.
        is_done = jnp.logical_or(outcome.terminated, (time_limit != 1) & outcome.truncated)
        reward = outcome.reward
        if objective is not None:
            reward = get_objectives(env.spec, outcome)[need_names.index(objective)]
        return flatten_state(next_state), outcome.observation, reward, is_done

    def expand_pair(flat_state: Array, action: Array) -> tuple[Array, ...]:
        state, _ = unflatten_state(flat_state)
        draws, probabilities = enumerate_draws(state, action)
        over_draws = jax.vmap(take_step, (None, None, 0), axis_size=draw_count)
        return *over_draws(state, action, draws), probabilities

    @jax.jit
    def expand_states(flat_states: Array) -> tuple[Array, ...]:
        over_actions = jax.vmap(expand_pair, (None, 0))
        results = jax.vmap(over_actions, (0, None))(flat_states, jnp.arange(action_count))
        return jax.tree.map(lambda array: jax.lax.collapse(array, 0, 3), results)

    index, start_count = _StateIndex(), len(reset_probabilities)
    reset_all = jax.jit(jax.vmap(reset, axis_size=start_count))
    initial_states, initial_observations = jax.device_get(reset_all(reset_draws))
    initial_indices = index.add_states(initial_states, initial_observations, np.arange(start_count))
    fan_out = action_count * draw_count
    chunk_size = int(np.clip(_CHUNK_TRANSITIONS // fan_out, 1, _MAX_CHUNK_STATES))
    expected_rewards, blocks, state_count = [], [], 0  # state_count: the states expanded so far
    while chunk := index.states[state_count : state_count + chunk_size]:
        _validate_size("states", len(index.states), max_states)
        _validate_size("transitions", len(index.states) * fan_out, max_transitions)
        padded_chunk = np.resize(chunk, (chunk_size, len(chunk[0])))
        next_states, observations, rewards, is_done, weights = (
            np.asarray(array)[: len(chunk) * fan_out] for array in expand_states(padded_chunk)
        )
        pair_count = len(chunk) * action_count
        if fixed_probabilities is not None:
            probabilities = np.broadcast_to(fixed_probabilities, (pair_count, draw_count))
        else:
            probabilities = _normalise_probabilities(weights.reshape(pair_count, draw_count))
        continues = (probabilities > 0) & ~is_done.reshape(probabilities.shape)
        columns = index.add_states(next_states, observations, np.flatnonzero(continues))
        row_starts = np.append([0], continues.sum(1).cumsum()).astype(np.int32)
        shape = pair_count, len(index.states)
        blocks.append(sparse.csr_array((probabilities[continues], columns, row_starts), shape))
        expected_rewards.append(np.vecdot(rewards.reshape(probabilities.shape), probabilities))
        state_count += len(chunk)
    for block in blocks:
        block.resize(block.shape[0], state_count)
        block.sum_duplicates()
    return Model(
        transitions=sparse.vstack(blocks, "csr"),
        rewards=np.concatenate(expected_rewards).reshape(state_count, action_count),
        starts=np.bincount(initial_indices, reset_probabilities, state_count),
        observations=np.array(index.observations),
        time_limit=time_limit,
    )


def ensure_model(env_or_model: Env | Model) -> Model:
    """Return a model unchanged, or enumerate an environment."""
    return env_or_model if isinstance(env_or_model, Model) else model_of(env_or_model)


def option_model(env: Env, options: Options, gamma: float = 1.0) -> Model:
    """Build the multi-time model of options (Sutton, Precup and Singh 1999, §3).

    Each action of the result runs one option until it terminates.

    Args:
        env: an environment that `model_of` can enumerate.
        options: for example `hallway_options(env.spec)`. In every state, at least one option must
            be available.
        gamma: the discount per environment step.

    Returns:
        A model with the states of `model_of(env)` and no time limit. Its rewards and transitions
            are already discounted, so solve it with `gamma=1`.
    """
    from scipy import sparse

    model, gamma = model_of(env), validate_value("gamma", Fraction, gamma)
    if not isinstance(options, Options):
        raise InputError(f"options must be hrljax.parts.Options, not {options!r:.60}")
    actions, stops = (table[tuple(model.observations.T)] for table in options.checked(env.spec))
    if uncovered := model.observations[(actions == UNAVAILABLE).all(1)].tolist():
        raise InputError(
            f"no option can start at observation {uncovered[0]}: "
            "add the primitive actions with options.after_primitives(env.spec)"
        )
    state_count, option_count = actions.shape
    transitions, rewards = [], []
    for option, (policy, terminates) in enumerate(zip(actions.T, stops.T, strict=True)):
        is_available = policy != UNAVAILABLE
        pairs = np.arange(state_count) * model.rewards.shape[1] + np.maximum(policy, 0)
        one_step = sparse.diags_array(gamma * is_available) @ model.transitions[pairs]
        running = one_step @ sparse.diags_array(1.0 * ~terminates)
        terminated = one_step @ sparse.diags_array(1.0 * terminates)
        reward = model.rewards.ravel()[pairs] * is_available
        for _ in range(_MAX_DOUBLINGS):  # each iteration doubles the number of steps summed
            reward = reward + running @ reward
            terminated = terminated + running @ terminated
            running = running @ running
            if running.sum() < 1e-14:
                break
        else:
            raise InputError(f"option {option} may never terminate: use a gamma below {gamma:g}")
        transitions.append(terminated)
        rewards.append(np.where(is_available, reward, -np.inf))
    state_major_order = np.arange(actions.size).reshape(option_count, state_count).T.ravel()
    stacked = sparse.vstack(transitions, "csr")[state_major_order]
    return Model(stacked, np.stack(rewards, 1), model.starts, model.observations)


def _get_time_limit(env: Env) -> int | None:
    limit = env.last_step if isinstance(env, Finite) else getattr(env, "time_limit", None)
    return None if limit is None or limit == INT32_MAX else int(limit)


def _select_step_draws[StateT, DrawT](
    env: Env[StateT, DrawT], dependence: Dependence
) -> tuple[Callable[[StateT, Array], Any], int, np.ndarray | None]:
    """Select the source of a step's draws.

    Returns:
        A function from a state and an action to draws and probabilities; the number of draws; and
            the probabilities in float64, if they do not depend on the state or the action.
    """
    if shapes := jax.eval_shape(env.enumerate_step_draws, dependence.state_shape, np.int32(0)):
        return env.enumerate_step_draws, len(shapes[1]), None
    draws, probabilities = (
        env.possible_steps() if dependence.step_uses_draw else _create_unused_draw(env)
    )
    probabilities = np.asarray(probabilities, float)
    return lambda state, action: (draws, probabilities), len(probabilities), probabilities


def _create_unused_draw[DrawT](env: Env[Any, DrawT]) -> tuple[DrawT, np.ndarray]:
    """Create a batch of one draw, with probability 1, for a method that ignores its draw."""
    return jax.jit(lambda: env.draw(wrap_key(np.zeros(2, np.uint32)), 1))(), np.ones(1)


def _create_zeros(shapes: object) -> object:
    if any(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) for leaf in jax.tree.leaves(shapes)):
        raise InputError(
            "a state that holds a random key cannot be enumerated: use the draw instead"
        )
    return jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes)


def _normalise_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Convert float32 rows that sum to about 1 to float64 rows that sum to 1."""
    totals = probabilities.sum(1, float, keepdims=True)
    if not (np.allclose(totals, 1, rtol=0, atol=1e-4) and probabilities.min() >= 0):
        raise InputError("enumerate_step_draws should return probabilities that sum to 1")
    return probabilities / totals


def _validate_size(noun: str, count: int, maximum: int) -> None:
    if count > maximum:
        raise InputError(
            f"the environment is too large to enumerate: it has more than max_{noun}={maximum:,} "
            f"{noun}. If its state counts steps for a time limit, define timeless to reset that "
            "counter"
        )
