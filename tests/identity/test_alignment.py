import numpy as np
import pytest

from hrljax import InputError
from hrljax.core.loop import Loop
from hrljax.envs import Homeostasis
from hrljax.identity.alignment import TableAligner
from hrljax.identity.record import SpecNames
from hrljax.learners import DQN, SVC, QLearning

ENV = Homeostasis(needs=["water", "food"], max_level=8)
NAMES = SpecNames.from_spec(ENV.spec)
SAVED_VARIABLES = ("x", "y", "food", "water")


def create_aligner(learner, **saved_names):
    return TableAligner(NAMES._replace(**saved_names), Loop.create(ENV.spec, ENV, learner))


def create_table(*dims):
    sizes = dict(ENV.spec.variables) | {"action": len(NAMES.actions), "fuel": 9}
    return dims, np.random.default_rng(0).random([sizes[dim] for dim in dims])


def test_variables_and_actions_are_matched_by_name():
    table = create_table(*SAVED_VARIABLES, "action")
    actions = (*NAMES.actions[1:], NAMES.actions[0])
    aligner = create_aligner(QLearning(), variables=SAVED_VARIABLES, actions=actions)
    expected = np.roll(table[1].swapaxes(2, 3), 1, axis=-1)
    np.testing.assert_array_equal(aligner.align_tables({"q": table})["q"], expected)


def test_unshared_names_are_matched_by_position():
    table = create_table("x", "y", "fuel", "water", "action")
    aligner = create_aligner(QLearning(), variables=table[0][:-1])
    np.testing.assert_array_equal(aligner.align_tables({"q": table})["q"], table[1].swapaxes(2, 3))
    assert not create_aligner(QLearning(), variables=("x", "y", "water", "fuel")).is_reordering


def test_table_that_is_named_after_its_variables_is_renamed():
    table = create_table("food", "water", "action")
    aligner = create_aligner(SVC(k=2), variables=SAVED_VARIABLES)
    aligned = aligner.align_tables({"q[food,water]": table})
    np.testing.assert_array_equal(aligned["q[water,food]"], table[1].swapaxes(0, 1))


def test_network_cannot_be_reordered():
    with pytest.raises(InputError, match="have the needs food, water, but this environment has"):
        create_aligner(DQN(hidden=[2]), needs=("food", "water"))
