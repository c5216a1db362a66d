import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hrljax
from hrljax.envs import FourRooms
from hrljax.learners import Flat, QLearning, SturdyHassle
from hrljax.parts import epsilon_greedy
from hrljax.parts.exploration import select_epsilon_greedy_masked

LEARNER = Flat(temperature=8, final_temperature=0.5, omega=1000)


def test_action_frequencies_follow_softmax():
    t = np.full(20_000, 500, np.float32)  # at Ω / 2, the temperature is 2
    values = np.float32([0, 2, -np.inf, 4])
    samples = jax.jit(LEARNER.draw, static_argnums=0)(FourRooms().spec, jax.random.key(0), t).dice
    expected = np.exp(values / 2) / np.exp(values / 2).sum()
    for select_action in (
        lambda sample: epsilon_greedy(lambda: jnp.asarray(values), sample),
        lambda sample: select_epsilon_greedy_masked(list(jnp.asarray(values)), sample),
    ):
        frequencies = np.bincount(jax.jit(jax.vmap(select_action))(samples)) / len(t)
        np.testing.assert_allclose(frequencies, expected, atol=0.01)


def test_temperature_ends_at_final_value_and_is_unset_when_frozen():
    t = jnp.float32(5000)
    assert LEARNER.temperature_at(t) == 0.5
    assert LEARNER.frozen().temperature_at(t) is Flat().temperature_at(t) is None


def test_decaying_temperature_counts_as_exploring():
    assert LEARNER.is_exploring(900) and not LEARNER.is_exploring(1000)
    assert not Flat(temperature=8).is_exploring(0)
    assert SturdyHassle().is_exploring(8e6) and not SturdyHassle().is_exploring(12e6)


def test_final_temperature_requires_temperature():
    with pytest.raises(hrljax.InputError, match="no effect when temperature is not set"):
        hrljax.init(FourRooms(), QLearning(final_temperature=1), 0)
