"""Differential tests, which run two transitions from the same states on this machine's CPU.

The states come from the reference's own trajectory, so a rounding difference cannot accumulate.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.export import Exported

from hrljax.identity.transitions import Inputs, Leaves, Step

# Returns the name of an output in which a transition, with these settings, differs. Else None.
type Probe = Callable[[Exported, Sequence[np.ndarray]], str | None]

ENV_STEP_COUNT = 2**14  # of the random walk, and again from recombined states
AGENT_STEP_COUNT = 2**13
_MAX_PROBE_BYTES = 2**27  # of the states that a probe holds
_RESET_STEPS = (0, 64, 128, 256, 512, 1024, 2048, 4096, 8192)
_COMPARED_AGENT_STEPS = 8  # from each of the agent's sampled states
_MAX_BLOCK = 10**6
_RELATIVE_TOLERANCE = 1e-4
_SCALED_TOLERANCE = 1e-5  # times an array's mean magnitude, for results of a cancellation


def create_env_probe(reference: Exported, settings: Sequence[np.ndarray]) -> Probe:
    """Create a probe of single steps, from the states of a random walk and from mixtures of them.

    A mixture takes each array from one of two visited states, which reaches combinations that a
    random walk does not.
    """
    rng, (_, state_types, input_types) = np.random.default_rng(0), _get_input_types(reference)
    count = int(np.clip(_MAX_PROBE_BYTES // (8 * _count_bytes(state_types)), 64, ENV_STEP_COUNT))
    # In the second half of each trajectory, actions repeat, which explores further.
    is_new_action = rng.random(2 * count) < np.tile(np.repeat([1, 0.1], 2048), count)[: 2 * count]
    actions = rng.random((2 * count, *input_types["action"].shape), np.float32)
    inputs = {
        "action": actions[np.maximum.accumulate(np.arange(2 * count) * is_new_action)],
        "is_first": np.isin(np.arange(2 * count), _RESET_STEPS),
        "key": rng.integers(2**32, size=(2 * count, 2), dtype=np.uint32),
    }
    run_reference = _compile_env_steps(reference)
    zeros = [np.zeros((2 * count, *leaf.shape), leaf.dtype) for leaf in state_types]
    visited = run_reference(settings, zeros, np.zeros(2 * count, bool), inputs)[0]
    first, second = rng.integers(count, size=(2, count))
    states = []
    for leaf in map(np.asarray, visited):
        mixed = np.where(rng.random(count) < 0.5, first, second)
        parts = leaf[:1], leaf[: count - 1], leaf[mixed]
        states.append(np.concatenate(parts))
    arguments = states, np.ones(2 * count, bool), inputs
    expected = run_reference(settings, *arguments)

    def probe(transition: Exported, settings: Sequence[np.ndarray]) -> str | None:
        return _find_difference(expected, _compile_env_steps(transition)(settings, *arguments))

    return probe


def create_agent_probe(reference: Exported, reference_settings: Sequence[np.ndarray]) -> Probe:
    """Create a probe of a few steps from each of many points in the reference's training."""
    state_types = _get_input_types(reference)[1]
    round_count = int(np.clip(8 * _MAX_PROBE_BYTES // _count_bytes(state_types), 4, 64))
    round_steps = AGENT_STEP_COUNT // round_count
    run_reference = _compile_agent_steps(reference, round_steps)

    def probe(transition: Exported, settings: Sequence[np.ndarray]) -> str | None:
        rng, run = np.random.default_rng(0), _compile_agent_steps(transition, round_steps)
        state = [jnp.zeros(leaf.shape, leaf.dtype) for leaf in state_types]
        for index in range(round_count):
            keys = rng.integers(2**32, size=(round_steps, 2), dtype=np.uint32)
            blocks = (np.exp(rng.uniform(0, np.log(_MAX_BLOCK), round_steps)) - 1).astype(np.int32)
            mode = "start" if index == 0 else "evaluate" if index % 4 == 2 else "train"
            arguments = state, keys, blocks, 1 if index == 0 else _COMPARED_AGENT_STEPS, mode
            expected = run_reference(reference_settings, *arguments)
            if name := _find_difference(expected, run(settings, *arguments)):
                return name
            state = run_reference(
                reference_settings, expected[0], keys, blocks, round_steps, "train"
            )[0]
        return None

    return probe


def replay_actions(
    transition: Exported, settings: Sequence[np.ndarray], actions: np.ndarray
) -> np.ndarray:
    """Return an environment's rewards after a reset. `actions` are scaled to [0, 1)."""
    count, state_types = len(actions), _get_input_types(transition)[1]
    inputs = {
        "action": actions.astype(np.float32),
        "is_first": np.arange(count) == 0,
        "key": np.zeros((count, 2), np.uint32),
    }
    zeros = [np.zeros((count, *leaf.shape), leaf.dtype) for leaf in state_types]
    with jax.default_device(jax.devices("cpu")[0]):
        outputs = _compile_env_steps(transition)(settings, zeros, np.zeros(count, bool), inputs)[1]
    return np.asarray(outputs["reward"])


def describe_signature(transition: Exported) -> list[object]:
    """Return the types of the state and the outputs, which must be equal for a probe to run."""
    outputs = jax.tree.unflatten(transition.out_tree, transition.out_avals)
    types = _get_input_types(transition)[1:], outputs
    return [(path, leaf.shape, leaf.dtype) for path, leaf in jax.tree.leaves_with_path(types)]


def _compile_env_steps(transition: Exported) -> Callable[..., Step]:
    """Compile steps that start from `states[i]` where `is_given[i]`, and otherwise continue."""

    @jax.jit
    def run(settings: Leaves, states: Leaves, is_given: Array, inputs: Inputs) -> Step:
        def take_step(state: Leaves, row: tuple[Leaves, Array, Inputs]) -> tuple[Leaves, Step]:
            given_state, is_given, inputs = row
            state = jax.tree.map(functools.partial(jnp.where, is_given), given_state, state)
            state, outputs = transition.call(settings, state, inputs)
            return state, (state, outputs)

        return lax.scan(take_step, [leaf[0] for leaf in states], (states, is_given, inputs))[1]

    return run


def _compile_agent_steps(transition: Exported, max_steps: int) -> Callable[..., Step]:
    """Compile up to `max_steps` consecutive steps. Each output has a row for each of them."""
    output_types = jax.tree.unflatten(transition.out_tree, transition.out_avals)[1]

    # With a traced mode, XLA would copy the learner's tables through a branch on every step.
    @functools.partial(jax.jit, static_argnames="mode")
    def run(
        settings: Leaves,
        state: Leaves,
        keys: Array,
        blocks: Array,
        step_count: Array,
        mode: Literal["start", "train", "evaluate"],
    ) -> Step:
        def take_step(index: Array, carry: Step) -> Step:
            inputs = {"key": keys[index], "block": blocks[index]}
            inputs |= {
                "is_first": jnp.bool(mode == "start"),
                "is_greedy": jnp.bool(mode == "evaluate"),
            }
            state, outputs = transition.call(settings, carry[0], inputs)
            return state, jax.tree.map(lambda rows, row: rows.at[index].set(row), carry[1], outputs)

        rows = {name: jnp.zeros((max_steps, *t.shape), t.dtype) for name, t in output_types.items()}
        return lax.fori_loop(0, step_count, take_step, (state, rows))

    return run


def _find_difference(expected: Step, actual: Step) -> str | None:
    pairs = [(name, array, actual[1][name]) for name, array in expected[1].items()]
    pairs += [("next state", *arrays) for arrays in zip(expected[0], actual[0], strict=True)]
    return next((name for name, *arrays in pairs if not _are_close(*map(np.asarray, arrays))), None)


def _are_close(expected: np.ndarray, actual: np.ndarray) -> bool:
    if np.array_equal(expected, actual):
        return True
    if not jnp.issubdtype(expected.dtype, jnp.floating):
        return False
    tolerance = max(_RELATIVE_TOLERANCE, 4 * float(jnp.finfo(expected.dtype).eps))
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    scale = abs(expected[np.isfinite(expected)]).sum() / expected.size
    return np.allclose(actual, expected, tolerance, _SCALED_TOLERANCE * scale, equal_nan=True)


def _get_input_types(
    transition: Exported,
) -> tuple[
    list[jax.core.ShapedArray], list[jax.core.ShapedArray], Mapping[str, jax.core.ShapedArray]
]:
    return jax.tree.unflatten(transition.in_tree, transition.in_avals)[0]


def _count_bytes(types: Collection[jax.core.ShapedArray]) -> int:
    return max(sum(leaf.size * leaf.dtype.itemsize for leaf in types), 1)
