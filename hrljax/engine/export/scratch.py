"""An estimate of the temporary memory that a program needs besides its state."""

import math

from jax.extend.core import Jaxpr, Literal, jaxprs_in_params

# XLA fuses other operations, but stores the operands and results of these in full.
_UNFUSED_PRIMITIVES = ("dot_general", "conv_general_dilated")


def estimate_scratch_bytes(jaxpr: Jaxpr) -> int:
    """Estimate the peak size of the live activations and gradients of any networks."""
    # XLA keeps a layer's output both before and after its nonlinearity.
    return 2 * _compute_peak_bytes(jaxpr)


def _compute_peak_bytes(jaxpr: Jaxpr) -> int:
    """Compute the peak size of the live operands and results of unfused operations."""
    stored_variables = {
        variable
        for equation in jaxpr.eqns
        if equation.primitive.name in _UNFUSED_PRIMITIVES
        for variable in (*equation.invars, *equation.outvars)
        if not isinstance(variable, Literal)
    } - {*jaxpr.invars, *jaxpr.constvars}
    live_variables, live_bytes, peak_bytes = set[object](), 0, 0
    for equation in reversed(jaxpr.eqns):
        sizes = {
            variable: math.prod(variable.aval.shape) * variable.aval.dtype.itemsize  # type: ignore[attr-defined]
            for variable in (*equation.invars, *equation.outvars)
            if not isinstance(variable, Literal) and variable in stored_variables
        }
        live_bytes += sum(sizes[variable] for variable in sizes.keys() - live_variables)
        nested_bytes = map(_compute_peak_bytes, jaxprs_in_params(equation.params))
        peak_bytes = max(peak_bytes, live_bytes + max(nested_bytes, default=0))
        live_bytes -= sum(sizes.get(variable, 0) for variable in equation.outvars)
        live_variables |= sizes.keys()
    return peak_bytes
