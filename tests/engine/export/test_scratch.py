import jax
import jax.numpy as jnp
import pytest

from hrljax.engine.export.scratch import estimate_scratch_bytes


@pytest.mark.parametrize("depth", [2, 5])
def test_estimate_is_close_to_that_of_the_compiler(depth):
    def compute_loss(weights, inputs):
        for matrix in weights:
            inputs = jax.nn.relu(inputs @ matrix)
        return (inputs**2).sum()

    matrix, inputs = (jax.ShapeDtypeStruct((rows, 64), jnp.float32) for rows in (64, 100_000))
    traced = jax.jit(jax.grad(compute_loss)).trace([matrix] * depth, inputs)
    expected_bytes = traced.lower().compile().memory_analysis().temp_size_in_bytes
    assert estimate_scratch_bytes(traced.jaxpr.jaxpr) == pytest.approx(expected_bytes, rel=0.4)
