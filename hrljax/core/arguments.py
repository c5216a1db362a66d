"""Checks that the arguments of a pure function fit one another. They add no compiled code.

A state fits an environment and a learner if `init` would create one of the same type for them.
"""

import contextlib
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.core.loop import State, get_step_draws
from hrljax.envs import Env, Spec
from hrljax.errors import InputError
from hrljax.learners import Learner, Sarsa
from hrljax.ops.random import wrap_key
from hrljax.parts.traces import is_traced_tables
from hrljax.settings.base import Settings, has_traced_leaves, is_traced
from hrljax.settings.validation import get_setting_fields, get_setting_key, validate_fields


def validate_settings(settings: Settings, prefix: str = "") -> None:
    """Check the concrete, non-static settings, which `replace` and `jax.tree.map` can change."""
    values = {
        get_setting_key(field): getattr(settings, field.name)
        for field in get_setting_fields(type(settings))
        if field.metadata.get("pytree_node", True)
    }
    nested = {key: value for key, value in values.items() if isinstance(value, Settings)}
    for key, value in nested.items():
        validate_settings(value, f"{prefix}{key}.")
    concrete = {k: v for k, v in values.items() if k not in nested and not has_traced_leaves(v)}
    validate_fields(type(settings), concrete, prefix)


def validate_state(state: object) -> None:
    """Check that `state` is one agent's `State`."""
    if not isinstance(state, State):
        raise InputError(f"state should come from hrljax.init, not be {state!r:.60}")
    if batch_shape := np.shape(state.block):
        raise InputError(
            f"state must be unbatched, but has batch shape {batch_shape}. "
            "Wrap the call in jax.vmap or jax.lax.map."
        )


def validate_learner_state(learner: Learner, state: State) -> None:
    """Check that `state.mind` has the type that `learner` creates."""
    if not isinstance(learner, Learner):
        raise InputError(f"learner should be an instance of Learner, not {learner!r:.60}")
    validate_settings(learner)
    # `jit` caches the trace, so that each combination of types is compared only once.
    _compare_learner_state.trace(learner.unify_shapes([learner], headroom=True)[0], state)


def validate_env_state(env: Env, state: State) -> None:
    """Check that `state` has the spec and the type that `env` creates, and a valid action."""
    validate_settings(env, env.key_prefix)
    # `spec` may need a setting that was concrete in `init`, and is traced here.
    tolerated_errors = (InputError, jax.errors.JAXTypeError) if has_traced_leaves(env) else ()
    spec = state.spec
    with contextlib.suppress(*tolerated_errors):
        spec = env.spec
    if name := _find_different_field(spec, state.spec):
        raise InputError(
            f"state was created for another environment: its spec and that of "
            f"{type(env).__name__} differ in {name}. Create a state with hrljax.init."
        )
    _compare_env_state.trace(env, state)
    _validate_action(state.spec, state.action)


@jax.jit
def _compare_learner_state(learner: Learner, state: State) -> None:
    spec, key = state.spec, wrap_key(state.key)
    resolved = learner.for_world(spec)
    draw = get_step_draws(resolved.draw(spec, key, jnp.zeros(1, np.float32)), 0)
    observation = jnp.zeros(spec.observation_size, np.int32 if spec.variables else np.float32)
    expected, _ = resolved.start(resolved.init(spec, key), observation, draw)
    _compare_types(learner, "mind", expected, state.mind)


@jax.jit
def _compare_env_state(env: Env, state: State) -> None:
    expected, _ = env.reset(get_step_draws(env.draw(wrap_key(state.key), 1), 0))
    _compare_types(env, "world", expected, state.world)


def _compare_types(owner: Env | Learner, field: str, expected: object, actual: object) -> None:
    """Raise `InputError` unless two states have equal structures, static fields and array types."""
    kind = "learner" if isinstance(owner, Learner) else "environment"

    def create_error(difference: str) -> InputError:
        return InputError(
            f"state was created for another {kind}, or for other static settings of "
            f"{type(owner).__name__}: state.{field}{difference}. Create a state with hrljax.init."
        )

    if type(expected).__name__ != type(actual).__name__:
        raise create_error(f" has type {type(actual).__name__}, not {type(expected).__name__}")
    # The ring buffer's size is not compared: it depends on γλ, which may change between calls.
    remove_traces = functools.partial(
        jax.tree.map,
        lambda node: node.cells[: node.size] if is_traced_tables(node) else node,
        is_leaf=is_traced_tables,
    )
    expected, actual = remove_traces(expected), remove_traces(actual)
    has_same_structure = jax.tree.structure(expected) == jax.tree.structure(actual)  # type: ignore[operator]
    expected_leaves = dict(jax.tree.leaves_with_path(expected))
    for path, leaf in jax.tree.leaves_with_path(actual):
        if path not in expected_leaves:
            continue
        actual_type, expected_type = jax.typeof(leaf), jax.typeof(expected_leaves[path])
        shape, min_shape = actual_type.shape, expected_type.shape
        is_larger = len(shape) == len(min_shape) and np.all(np.greater_equal(shape, min_shape))
        has_valid_shape = shape == min_shape or (
            is_larger
            and has_same_structure
            and isinstance(owner, Learner)
            and _accepts_larger_array(owner, min_shape)
        )
        if actual_type.dtype != expected_type.dtype or not has_valid_shape:
            raise create_error(
                f"{jax.tree_util.keystr(path)} is {actual_type.dtype}{list(shape)}, "
                f"not {expected_type.dtype}{list(min_shape)}"
            )
    if not has_same_structure:
        raise create_error(" has another structure or other static fields")


def _accepts_larger_array(learner: Learner, shape: tuple[int, ...]) -> bool:
    """Return whether the learner can use a larger array where its `init` would create `shape`.

    A user's `unify_shapes` may have added headroom, and a frozen learner creates a placeholder of
    one entry for an array that it does not read, such as a replay buffer.
    """
    owner = next(cls for cls in type(learner).__mro__ if "unify_shapes" in vars(cls))
    if owner not in (Learner, Sarsa):
        return True
    if shape[0] > 1 or type(learner).frozen is Learner.frozen:
        return False
    return jax.tree.structure(learner.frozen()) == jax.tree.structure(learner)  # type: ignore[operator]


def _find_different_field(spec: Spec, other: Spec) -> str | None:
    """Return the name of a field that differs, except `max_reward`, which settings may change."""
    for field in dataclasses.fields(spec):
        is_compared = field.compare and field.name != "max_reward"
        if is_compared and getattr(spec, field.name) != getattr(other, field.name, None):
            return field.name
    return None


def _validate_action(spec: Spec, action: Array) -> None:
    if np.shape(action) != spec.action_shape:
        raise InputError(
            f"state.action should have shape {spec.action_shape}, not {np.shape(action)}"
        )
    if is_traced(action):
        return
    value = np.asarray(action)
    if spec.continuous and (abs(value) > 1).any():
        raise InputError(f"state.action should have entries from -1 to 1, not {value}")
    if not spec.continuous and value.item() not in range(len(spec.actions)):
        raise InputError(f"state.action should be from 0 to {len(spec.actions) - 1}, not {value}")
