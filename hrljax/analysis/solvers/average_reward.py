"""The optimal average reward of a finite model, by relative value iteration."""

from typing import NamedTuple

import numpy as np

from hrljax.analysis.solvers.enumeration import Model, ensure_model
from hrljax.analysis.solvers.planning import (
    MAX_ITERATIONS,
    Tolerance,
    compute_expectations,
    maximise_over_actions,
)
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.fields import Count
from hrljax.settings.validation import validate_value

# A step size below 1 is Schweitzer's (1971) aperiodicity transformation, which preserves the gain.
_STEP_SIZE = 0.7
_RELATIVE_ROUNDING_ERROR = 1e-14
_MIN_GAIN_GAP = 1000  # in thresholds: a smaller difference between gains may be only a residual


class AverageRewardSolution(NamedTuple):
    """The optimal average reward of a continuing model.

    Attributes:
        q: relative action values, `[states, actions]`. A policy that is greedy in them is optimal.
        gains: the optimal reward per step from each state, `[states]`. They differ only if some
            states cannot reach others.
        start_gain: the optimal reward per step from the initial state distribution.
    """

    q: np.ndarray
    gains: np.ndarray
    start_gain: float


def relative_value_iteration(
    env: Env | Model, tolerance: float = 1e-8, max_iterations: int = MAX_ITERATIONS
) -> AverageRewardSolution:
    """Solve a small continuing environment for its reward per step, even if periodic or multichain.

    Args:
        env: an environment that `model_of` can enumerate, or a model, without episodes.
        tolerance: the residual of the optimality equations at which iteration stops, as a fraction
            of the largest absolute gain.
        max_iterations: the number of iterations after which `InputError` is raised. A cycle of n
            steps takes about 5n² iterations.

    Returns:
        The optimal gain of each state, and relative action values.
    """
    tolerance = validate_value("tolerance", Tolerance, tolerance)
    max_iterations = validate_value("max_iterations", Count, max_iterations)
    model = ensure_model(env)
    is_available = np.isfinite(model.rewards)
    row_sums = model.transitions.sum(1)[is_available.ravel()]
    if model.time_limit or not np.allclose(row_sums, 1, rtol=0, atol=1e-9):
        raise InputError("env has episodes or a discount, so solve it with value_iteration")
    max_reward = np.abs(model.rewards[is_available]).max()
    values = gains = np.zeros(len(model.starts))
    skipped_iterations = 1.0
    for _ in range(max_iterations):
        q = model.rewards + compute_expectations(model, values)
        previous_gains, gains = gains, maximise_over_actions(q) - values
        rounding_error = _RELATIVE_ROUNDING_ERROR * (max_reward + np.abs(values).max())
        threshold, step_size = tolerance * np.abs(gains).max() + rounding_error, _STEP_SIZE
        if np.abs(gains - previous_gains).max() <= threshold:
            # Constant `gains` are not enough in a multichain model. They are a lower bound if the
            # greedy policy preserves them, and an upper bound if no action raises them.
            drifts = compute_expectations(model, gains) - gains[:, None]
            greedy_drifts = np.take_along_axis(drifts, q.argmax(1)[:, None], 1)
            if np.abs(greedy_drifts).max() <= threshold:
                if (max_drift := drifts[is_available].max()) <= threshold:
                    return AverageRewardSolution(q, gains, float(model.starts @ gains))
                if max_drift > _MIN_GAIN_GAP * threshold:
                    # Until a higher gain has repaid its one-time cost, the values grow linearly.
                    step_size = skipped_iterations = 2 * skipped_iterations
        values = values + step_size * (gains - gains.max())
    raise InputError(
        f"relative value iteration did not converge in max_iterations={max_iterations:,}"
    )
