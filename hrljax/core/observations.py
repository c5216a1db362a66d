"""Validation of observations that a user passes to an agent."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.settings.base import has_traced_leaves


def validate_observations(spec: Spec, observations: ArrayLike) -> Array | np.ndarray:
    """Return `observations` with the spec's dtype. Traced values are checked only by dtype."""
    is_concrete = not has_traced_leaves(observations)
    array = np.asarray(observations) if is_concrete else jnp.asarray(observations)
    if array.shape[-1:] != (spec.observation_size,) or not math.prod(array.shape):
        raise InputError(
            f"observations should have shape [..., {spec.observation_size}], not {array.shape}"
        )
    if not is_concrete:
        if spec.variables and jnp.issubdtype(array.dtype, jnp.inexact):
            raise InputError(f"observations should be integers, not {array.dtype}")
    elif spec.variables:
        for (name, size), values in zip(spec.variables, np.asarray(array).T, strict=True):
            validate_variable_values(name, size, np.asarray(values))
    elif array.dtype.kind not in "biuf" or not np.isfinite(np.asarray(array)).all():
        raise InputError("observations should contain only finite numbers")
    return array.astype(np.int32 if spec.variables else np.float32)


def validate_variable_values(name: str, size: int, values: np.ndarray) -> None:
    """Check that `values` are whole numbers from 0 to `size - 1`."""
    is_numeric = values.dtype.kind in "biuf"
    invalid = values[~np.isin(values, np.arange(size))] if is_numeric else values.ravel()
    if invalid.size:
        raise InputError(f"{name} should be an integer from 0 to {size - 1}, not {invalid[0]}")
