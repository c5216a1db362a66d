import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from hrljax import InputError
from hrljax.parts.optimisers import TrainState, apply_gradient_step


def minimise_square(optimiser, step_count, dtype=np.float32):
    """Minimise w² from w = 2, and return the final state."""

    def take_step(state, _):
        return state.minimise_loss(lambda v: (jnp.float32(v["params"]) ** 2, {}), optimiser), None

    state = TrainState.create({"params": np.array(2, dtype)}, optimiser)
    return jax.lax.scan(take_step, state, length=step_count)[0]


PLATEAU = optax.chain(optax.sgd(1.0), optax.contrib.reduce_on_plateau(factor=0.5, patience=1))


@pytest.mark.parametrize(
    ("optimiser", "step_count", "expected"),
    [
        (optax.polyak_sgd(), 1, 1),  # the step size is loss / gradient² = 1/4
        (PLATEAU, 2, 0),  # the first step reaches -2, with the same loss, so the rate is halved
        (optax.chain(optax.sgd(1.0), optax.scale_by_backtracking_linesearch(9, 1e-4, 0.5)), 1, 0),
    ],
    ids=["polyak", "plateau", "line search"],
)
def test_optimiser_receives_loss(optimiser, step_count, expected):
    assert minimise_square(optimiser, step_count).params == pytest.approx(expected, abs=1e-5)


def test_gradient_step_passes_loss_of_unmasked_steps():
    """Polyak's step halves the error of a quadratic loss."""
    optimiser = optax.polyak_sgd()

    @jax.jit
    def take_step(network):
        actions, targets, rates = jnp.array([1, 0]), jnp.array([4.0, 9.0]), jnp.array([0.1, 0])
        return apply_gradient_step(
            lambda w: jnp.stack([w, w], 1), network, actions, lambda _: targets, rates, optimiser
        )

    network = take_step(TrainState.create({"params": np.zeros(2, np.float32)}, optimiser))
    np.testing.assert_allclose(network.params, [0, 2])


def test_bfloat16_parameters_accumulate_updates_below_their_resolution():
    params = minimise_square(optax.sgd(5e-4), 500, jnp.bfloat16).params
    assert params.dtype == jnp.bfloat16
    assert float(params) == pytest.approx(2 * 0.999**500, rel=0.01)


def test_unsupported_optimisers_are_rejected():
    with pytest.raises(InputError, match=r"cannot be optax\.lookahead"):
        minimise_square(optax.lookahead(optax.sgd(0.1), 5, 0.5), 1)
    optimiser = optax.GradientTransformationExtraArgs(
        lambda params: (), lambda updates, state, params, *, hessian, **_: (updates, state)
    )
    with pytest.raises(InputError, match=r"optimiser failed .* 'hessian'"):
        minimise_square(optimiser, 1)
