import collections
import itertools

import numpy as np
import pytest

from hrljax.analysis import model_of, value_iteration
from hrljax.envs import DoorKey


def list_next_states(cell, direction, key_cell, door_cell, is_open):
    """Apply MiniGrid's rules for each action. Cells and directions are complex numbers."""
    front = cell + direction
    is_free = 0 <= front.real < 6 and 0 <= front.imag < 6 and front != key_cell
    is_free &= front.real != 3 or (front == door_cell and is_open)
    return [
        (cell, direction * -1j, key_cell, door_cell, is_open),
        (cell, direction * 1j, key_cell, door_cell, is_open),
        (front if is_free else cell, direction, key_cell, door_cell, is_open),
        (cell, direction, None if front == key_cell else key_cell, door_cell, is_open),
        (cell, direction, key_cell, door_cell, is_open ^ (front == door_cell and key_cell is None)),
    ]


def decode_observation(x, y, heading, key_x, key_y, door_y, has_key, door_open):
    key_cell = None if has_key else complex(key_x, key_y)
    return complex(x, y), 1j**heading, key_cell, complex(3, door_y), bool(door_open)


@pytest.fixture(scope="module")
def model():
    return model_of(DoorKey())


def test_transitions_match_reference(model):
    states = list(itertools.starmap(decode_observation, model.observations.tolist()))
    expected = [next_state for state in states for next_state in list_next_states(*state)]
    is_goal = np.array([state[0] == 5 + 5j for state in expected])
    assert np.array_equal(model.rewards.ravel(), is_goal)
    assert np.array_equal(model.transitions.sum(1), ~is_goal)
    next_states = [states[index] for index in model.transitions.indices]
    assert next_states == list(itertools.compress(expected, ~is_goal))


def test_every_layout_is_equally_likely_and_solvable(model):
    assert collections.Counter(model.starts[model.starts > 0]) == {1 / 7344: 6 * 18 * 17 * 4}
    assert value_iteration(model).start_value_within_limit == pytest.approx(1)
