"""Diagnosis of user code that needs the value of a setting that is not declared static."""

import contextlib
from collections.abc import Iterator

import jax
import numpy as np
from jax import Array

from hrljax.core.loop import Loop, create_key, get_step_draws
from hrljax.errors import InputError
from hrljax.settings.base import Settings, has_user_code, is_traced
from hrljax.settings.validation import get_setting_fields, get_setting_key


@contextlib.contextmanager
def explain_traced_settings(loop: Loop) -> Iterator[None]:
    """Convert an error that tracing one of `loop`'s settings causes to one that names it."""
    try:
        yield
    except Exception as error:
        if not has_user_code((loop.env, loop.learner)) or not (key := _find_untraceable_key(loop)):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"the setting {key} is traced, but the code needs its value: declare it with "
            f"setting(..., static=True) if it sizes an array or selects a branch ({cause:.160})"
        ) from error


def _find_untraceable_key(loop: Loop) -> str | None:
    """Find a setting that makes a step fail if it alone is traced."""
    leaves, structure = jax.tree.flatten(loop)
    # The caller's own transform may have traced some leaves, whose values are then arbitrary.
    leaves = [np.ones(x.shape, x.dtype).tolist() if is_traced(x) else x for x in leaves]

    def can_trace(indices: list[int]) -> bool:
        def take_step(key: Array, traced_leaves: dict[int, Array]) -> None:
            merged = [traced_leaves.get(index, leaf) for index, leaf in enumerate(leaves)]
            _take_step_without_jit(jax.tree.unflatten(structure, merged), key)

        try:
            jax.eval_shape(take_step, create_key(0), {index: leaves[index] for index in indices})
        except Exception:
            return False
        return True

    indices = list(range(len(leaves)))
    if can_trace(indices) or not can_trace([]):
        return None
    while len(indices) > 1:  # bisection
        first_half, second_half = indices[: len(indices) // 2], indices[len(indices) // 2 :]
        indices = second_half if can_trace(first_half) else first_half
    keys = [*_list_leaf_keys(loop.env, loop.env.key_prefix), *_list_leaf_keys(loop.learner, "")]
    return None if can_trace(indices) else keys[indices[0]]


def _take_step_without_jit(loop: Loop, key: Array) -> None:
    """Call each method that training calls. `Loop.step` would trace every setting."""
    state, _ = loop.create_state(key, loop.create_learner_state(key))
    draws = get_step_draws(loop.generate_draws(key, state.block), 0)
    env_state, outcome = loop.env.step(state.world, state.action, draws.env)
    loop.resolved_learner.step(state.mind, outcome, draws.learner)
    if loop.spec.episodic:
        loop.env.restart(env_state, draws.reset)


def _list_leaf_keys(settings: Settings, prefix: str) -> Iterator[str]:
    """Yield the dotted key of the setting that each leaf of `settings` belongs to."""
    for field in get_setting_fields(type(settings)):
        if field.metadata.get("pytree_node", True):
            key, value = prefix + get_setting_key(field), getattr(settings, field.name)
            if isinstance(value, Settings):
                yield from _list_leaf_keys(value, key + ".")
            else:
                yield from [key] * len(jax.tree.leaves(value))
