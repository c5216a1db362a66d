"""Which arguments an environment's methods use, found by tracing them without running them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.ops.random import wrap_key


class Dependence(NamedTuple):
    """The result of `trace_dependence`. A flag that is False is certain; True is conservative."""

    state_shape: Any  # the state, as a pytree of `jax.ShapeDtypeStruct`
    reset_uses_draw: bool
    step_uses_draw: bool
    restart_uses_state: bool


def trace_dependence(env: Env) -> Dependence:
    """Trace `reset`, `step` and `restart` of an environment with discrete actions."""
    if not isinstance(env, Env):
        raise InputError(f"env must be an environment such as Taxi(), not {env!r:.60}")
    if env.spec.continuous:
        raise InputError(f"{type(env).__name__} has continuous actions, so it has no model")

    def sample_draw() -> object:
        return jax.tree.map(lambda leaf: leaf[0], env.draw(wrap_key(np.zeros(2, np.uint32)), 1))

    def take_step(draw: object, state: object, action: jax.Array) -> object:
        next_state, outcome = env.step(state, action, draw)
        return next_state, outcome[:4]

    draw = jax.eval_shape(sample_draw)
    state = jax.eval_shape(env.reset, draw)[0]
    return Dependence(
        state,
        reset_uses_draw=_uses_first_argument(env.reset, draw),
        step_uses_draw=_uses_first_argument(take_step, draw, state, np.int32(0)),
        restart_uses_state=_uses_first_argument(env.restart, state, draw),
    )


def _uses_first_argument(function: Callable[..., object], first: object, *others: object) -> bool:
    if not (leaf_count := len(jax.tree.leaves(first))):
        return False
    jaxpr = jax.make_jaxpr(function)(first, *others).jaxpr
    operands = [*jaxpr.outvars, *(variable for eqn in jaxpr.eqns for variable in eqn.invars)]
    return not set(map(id, jaxpr.invars[:leaf_count])).isdisjoint(map(id, operands))
