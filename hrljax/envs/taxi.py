"""Dietterich's (2000) taxi task, with the states, actions and rewards of Gymnasium's version."""

import dataclasses
import functools
import itertools

import numpy as np

from hrljax.envs.finite import Finite
from hrljax.envs.spec import Spec, Variable
from hrljax.envs.transitions import Transition, Transitions, tabulate_transitions
from hrljax.fields import Count, Fraction, setting

ACTIONS = ("south", "north", "east", "west", "pickup", "dropoff")
VARIABLES = (
    Variable("row", 5),
    Variable("column", 5),
    Variable("passenger", 5),
    Variable("destination", 4),
)
STANDS = ((0, 0), (0, 4), (4, 0), (4, 3))  # (row, column) of each taxi stand
RIDING = len(STANDS)  # the value of `passenger` while the passenger is in the taxi
WALLS_TO_THE_EAST = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}
_PERPENDICULAR_MOVES = {
    **dict.fromkeys(("south", "north"), ("east", "west")),
    **dict.fromkeys(("east", "west"), ("south", "north")),
}


class Taxi(Finite):
    """Pick up a passenger at one of four stands, and drop them off at another."""

    fickle: bool = setting(False, "whether the passenger may change destination", static=True)
    fickleness: Fraction = setting(
        0.3, "the probability of that change, on the first move after pickup", static=True
    )
    time_limit: Count = setting(200, "steps after which an episode is truncated")
    slip: Fraction = setting(
        0.0, "the probability that a move goes sideways; Dietterich uses 0.2", static=True
    )

    def find_ignored_settings(self) -> dict[str, str]:
        ignored = super().find_ignored_settings()
        if not self.fickle:
            ignored["fickleness"] = "fickle is false"
        return ignored

    @property
    def spec(self) -> Spec:
        return dataclasses.replace(super().spec, has_goal=True)

    @property
    def transitions(self) -> Transitions:
        return _create_transitions(self.fickleness if self.fickle else 0.0, self.slip)


def _apply_action(
    row: int, column: int, passenger: int, destination: int, action: str
) -> tuple[int, int, int, int]:
    """Return the next row, column and passenger, and the reward."""
    stand = STANDS.index((row, column)) if (row, column) in STANDS else None
    if action == "pickup":
        return (row, column, RIDING, -1) if stand == passenger else (row, column, passenger, -10)
    if action == "dropoff":
        if passenger != RIDING or stand is None:
            return row, column, passenger, -10
        return row, column, stand, 20 if stand == destination else -1
    row += (action == "south" and row < 4) - (action == "north" and row > 0)
    column += action == "east" and column < 4 and (row, column) not in WALLS_TO_THE_EAST
    column -= action == "west" and column > 0 and (row, column - 1) not in WALLS_TO_THE_EAST
    return row, column, passenger, -1


@functools.cache
def _create_transitions(fickleness: float, slip: float) -> Transitions:
    """Enumerate the states: a hidden flag, followed by the observed variables.

    The flag is 1 once a fickle passenger's destination is final, in states 500 and up.
    """
    flags = (0, 1) if fickleness else (0,)
    states = list(itertools.product(flags, *(range(variable.size) for variable in VARIABLES)))
    indices = {state: index for index, state in enumerate(states)}

    def list_outcomes(state: tuple[int, ...], action: str) -> list[Transition]:
        is_final, row, column, passenger, destination = state
        *next_values, reward = _apply_action(row, column, passenger, destination, action)
        if not fickleness or is_final or passenger != RIDING or next_values[:2] == [row, column]:
            return [(1, indices[is_final, *next_values, destination], reward, reward > 0)]
        probabilities = (
            1 - fickleness if stand == destination else fickleness / 3
            for stand in range(len(STANDS))
        )
        return [
            (probability, indices[1, *next_values, stand], reward, False)
            for stand, probability in enumerate(probabilities)
        ]

    def list_outcomes_with_slip(state: tuple[int, ...], action: str) -> list[Transition]:
        slips = dict.fromkeys(_PERPENDICULAR_MOVES.get(action, ()), slip / 2)
        action_probabilities = {action: 1 - sum(slips.values())} | slips
        return [
            (action_probability * probability, next_index, reward, terminated)
            for actual_action, action_probability in action_probabilities.items()
            for probability, next_index, reward, terminated in list_outcomes(state, actual_action)
        ]

    lists = {
        index: {action: list_outcomes_with_slip(state, name) for action, name in enumerate(ACTIONS)}
        for state, index in indices.items()
    }
    is_start = np.array(
        [
            not is_final and passenger not in (RIDING, destination)
            for is_final, _, _, passenger, destination in states
        ]
    )
    observations = np.array(states, np.int32)[:, 1:]
    return Transitions(
        ACTIONS, VARIABLES, observations, is_start / is_start.sum(), *tabulate_transitions(lists)
    )
