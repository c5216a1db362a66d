"""An environment's needs and their reward components, for learners with one module per need."""

import jax.numpy as jnp
from jax import Array

from hrljax.envs import Env, Need, Outcome, Spec
from hrljax.errors import InputError


def get_needs(spec: Spec) -> tuple[Need, ...]:
    """Return the environment's needs. Raise `InputError` if it declares none."""
    if not spec.needs:
        raise InputError(
            "this learner needs an environment that splits its reward by need, such as survival, "
            "homeostasis or fruit; a custom environment declares them in Spec.needs"
        )
    return spec.needs


def get_need_rewards(spec: Spec, outcome: Outcome) -> Array:
    """Return a step's reward components as `float32[needs]`, in the order of `spec.needs`."""
    names = [need.name for need in get_needs(spec)]
    if set(names) != set(outcome.parts):
        raise InputError(
            f"the environment's Outcome.parts should have the needs of its spec, {names}, "
            f"not {list(outcome.parts)}"
        )
    return jnp.stack([jnp.float32(outcome.parts[name]) for name in names])


def get_objectives(spec: Spec, outcome: Outcome) -> Array:
    """Return a step's unweighted rewards as `float32[needs]`, in the order of `spec.needs`."""
    values = {**outcome.parts, **outcome.objectives}
    names = [need.name for need in get_needs(spec)]
    if missing_names := [name for name in names if name not in values]:
        raise InputError(f"the environment's Outcome.objectives lacks the needs {missing_names}")
    return jnp.stack([jnp.float32(values[name]) for name in names])


def get_weights(env: Env, spec: Spec) -> tuple[float, ...]:
    """Return the weight of each entry of `get_objectives`."""
    weights = env.get_objective_weights()
    return tuple(weights.get(need.name, 1.0) for need in get_needs(spec))
