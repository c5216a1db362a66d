"""Optimal values of a finite model, by value iteration."""

import itertools
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from hrljax.analysis.solvers.enumeration import Model, ensure_model
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.fields import Fraction, Number
from hrljax.settings.validation import validate_value

MAX_ITERATIONS = 100_000
Tolerance = Annotated[Number, Field(ge=0)]


class Solution(NamedTuple):
    """The optimal values of a model.

    Attributes:
        q: action values without a time limit, `[states, actions]`.
        values: state values without a time limit, `[states]`.
        start_value: the expected return from the initial state distribution, without a time limit.
        start_value_within_limit: the expected return when episodes are truncated at the time
            limit, as in training. It may require a policy that observes the remaining time.
    """

    q: np.ndarray
    values: np.ndarray
    start_value: float
    start_value_within_limit: float


def value_iteration(world: Env | Model, gamma: float = 1.0, tolerance: float = 1e-10) -> Solution:
    """Solve a small environment exactly, by iterating V(s) ← maxₐ r(s, a) + γ E[V(s')].

    Args:
        world: an environment that `model_of` can enumerate, or a model.
        gamma: the discount.
        tolerance: iteration stops when no value changes by more than this.

    Returns:
        The optimal values, and the optimal expected return with and without the time limit.
    """
    gamma = validate_value("gamma", Fraction, gamma)
    tolerance = validate_value("tolerance", Tolerance, tolerance)
    model = ensure_model(world)
    backups = itertools.islice(iterate_backups(model, gamma), MAX_ITERATIONS)
    for iteration, (q, values, change) in enumerate(backups):
        if iteration < (model.time_limit or MAX_ITERATIONS):
            finite_horizon_values = values
        if change <= tolerance:
            return Solution(
                q, values, float(model.starts @ values), float(model.starts @ finite_horizon_values)
            )
    raise InputError(
        f"value iteration did not converge in {MAX_ITERATIONS:,} iterations: "
        f"use a gamma below {gamma:g}"
    )


def compute_optimal_return(model: Model, max_iterations: int, tolerance: float = 1e-10) -> float:
    """Compute the optimal undiscounted return within the time limit. Without one it may diverge."""
    backups = itertools.islice(iterate_backups(model, gamma=1), max_iterations)
    for step_count, (_, values, change) in enumerate(backups, 1):
        if step_count == model.time_limit or change <= tolerance:
            return float(model.starts @ values)
    raise InputError(
        f"the return did not converge in max_iterations={max_iterations:,}: "
        "give the environment a time_limit of at most that"
    )


def iterate_backups(model: Model, gamma: float) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield the optimal n-step action values and state values, and the latter's largest change."""
    values = np.zeros(len(model.starts))
    while True:
        q = model.rewards + gamma * compute_expectations(model, values)
        previous_values, values = values, maximise_over_actions(q)
        yield q, values, np.abs(values - previous_values).max()


def compute_expectations(model: Model, values: np.ndarray) -> np.ndarray:
    """Compute the expected value of the next state, as `[states, actions]`."""
    return (model.transitions @ values).reshape(model.rewards.shape)


def maximise_over_actions(q: np.ndarray) -> np.ndarray:
    """Compute `q.max(1)`, which NumPy is several times slower at for a short last axis."""
    return np.ascontiguousarray(q.T).max(0)
