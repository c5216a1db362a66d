import jax
import jax.numpy as jnp
import pytest

import hrljax
from hrljax import InputError, testing
from hrljax.learners import QLearning
from tests.helpers import Corridor, unroll_from_seed


class SizedCorridor(Corridor):
    scale: float = hrljax.setting(1.0, "a setting that may be traced")
    width: int = hrljax.setting(3, "a setting that should be static")

    def step(self, state, action, draw):
        state, outcome = super().step(state, action, draw)
        return state, outcome._replace(reward=self.scale * jnp.zeros(self.width).sum())


class BranchingLearner(QLearning):
    is_optimistic: bool = hrljax.setting(True, "a setting that should be static")

    def first_value(self, spec):
        return 1.0 if self.is_optimistic else 0.0


@pytest.mark.parametrize(
    ("call", "error_type", "key"),
    [
        (lambda: testing.check_env(SizedCorridor()), testing.ConformanceError, "env.width"),
        (
            lambda: jax.jit(unroll_from_seed)(SizedCorridor(), QLearning(), 0),
            InputError,
            "env.width",
        ),
        (lambda: hrljax.train(SizedCorridor(), QLearning(), workers=1), InputError, "env.width"),
        (lambda: hrljax.init(Corridor(), BranchingLearner(), 0), InputError, "is_optimistic"),
    ],
)
def test_error_names_the_setting_that_should_be_static(call, error_type, key):
    with pytest.raises(error_type, match=f"the setting {key} is traced.*static=True"):
        call()
