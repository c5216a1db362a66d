import flax.linen as nn
import optax
import pytest

from hrljax import InputError
from hrljax.config.expansion import expand_sweep
from hrljax.config.sweep import format_sweep_label
from hrljax.envs import Taxi
from hrljax.learners import DQN


@pytest.mark.parametrize(
    ("key", "values", "name"),
    [
        ("optimiser", [optax.adam(0.1), optax.sgd(0.1)], "GradientTransformationExtraArgs"),
        ("network", [nn.Dense(6), nn.Dense(6, use_bias=False)], "Dense"),
        ("alpha", [lambda t: 0.1, lambda t: 0.2], "lambda"),
    ],
)
def test_objects_that_share_a_name_are_numbered(key, values, name):
    points, sweep = expand_sweep(Taxi(), DQN(), {key: values})
    assert points[0].learner != points[1].learner
    assert list(map(format_sweep_label, sweep[key])) == [f"{name}#1", f"{name}#2"]
    with pytest.raises(InputError, match="each value once"):
        expand_sweep(Taxi(), DQN(), {key: [*values, values[0]]})
