"""Pareto dominance, hypervolume, and the exact Pareto front of a deterministic environment."""

import numpy as np
from numpy.typing import ArrayLike

from hrljax.analysis.solvers.enumeration import model_of
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.parts.needs import get_needs

_MAX_STATES = 10_000
_MAX_CANDIDATES = 2_000_000  # the return vectors compared, summed over all iterations
_TOLERANCE = 2**-15  # relative to an objective's range; float32 sums differ by less


def compute_hypervolume(points: ArrayLike, reference: ArrayLike) -> float:
    """Compute the volume that `points` dominate above `reference`, with moocore.

    Args:
        points: `[points, objectives]`, where higher is better. Rows with a NaN are ignored.
        reference: a lower bound for each objective. A point that does not exceed it adds nothing.

    Returns:
        The hypervolume.
    """
    import moocore

    try:
        array, bounds = np.asarray(points, float), np.asarray(reference, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"points and reference should be arrays of numbers: {error}") from None
    if array.ndim != 2:
        raise InputError(f"points should have the shape [points, objectives], not {array.shape}")
    if bounds.shape != array.shape[1:] or not np.isfinite(bounds).all():
        raise InputError(
            f"reference should have a finite number for each of the {array.shape[1]} objectives, "
            f"not {bounds.tolist()}"
        )
    array = array[(array > bounds).all(1)]
    return float(moocore.hypervolume(array, bounds, maximise=True)) if len(array) else 0.0


def find_nondominated(points: np.ndarray, keeps_duplicates: bool) -> np.ndarray:
    """Return a mask of the rows that no other dominates, ignoring differences of rounding."""
    import moocore

    mask = np.isfinite(points).all(1)
    if mask.any():
        resolution = _TOLERANCE * np.maximum(np.abs(points[mask]).max(0), 1e-30)
        rounded = np.round(points[mask] / resolution)
        mask[mask.copy()] = moocore.is_nondominated(
            rounded, maximise=True, keep_weakly=keeps_duplicates
        )
    return mask


def solve_pareto_front(env: Env) -> np.ndarray:
    """Compute the exact Pareto front of the undiscounted returns, by dynamic programming.

    Args:
        env: a small deterministic environment with needs, one initial state and a time limit.

    Returns:
        The returns, `[points, objectives]`, in the order of the spec's needs, sorted by the first.
    """
    models = [model_of(env, _MAX_STATES, objective=need.name) for need in get_needs(env.spec)]
    model, rewards = models[0], np.stack([model.rewards for model in models], -1)
    transitions, (state_count, action_count) = model.transitions, model.rewards.shape
    is_deterministic = np.allclose(transitions.data, 1) and np.isclose(model.starts.max(), 1)
    if not (is_deterministic and env.spec.episodic and model.time_limit):
        raise InputError(
            "an exact Pareto front needs a deterministic environment with episodes, one initial "
            f"state and a time limit, which {type(env).__name__} is not"
        )
    # A pair that terminates leads to the extra state -1, whose only return is 0.
    next_states = np.full(state_count * action_count, -1)
    next_states[np.diff(transitions.indptr) > 0] = transitions.indices
    next_states = next_states.reshape(state_count, action_count)

    zero = np.zeros((1, len(models)))
    fronts, candidate_count = [zero] * (state_count + 1), 0
    for _ in range(model.time_limit):
        previous_fronts, fronts = fronts, []
        for state in range(state_count):
            pairs = zip(rewards[state], next_states[state], strict=True)
            returns = np.concatenate([reward + previous_fronts[index] for reward, index in pairs])
            fronts.append(returns[find_nondominated(returns, keeps_duplicates=False)])
            candidate_count += len(returns)
            if candidate_count > _MAX_CANDIDATES:
                raise InputError(f"{type(env).__name__}'s Pareto front is too large to compute")
        fronts.append(zero)
        if all(map(np.array_equal, fronts, previous_fronts)):
            break
    return np.unique(fronts[model.starts.argmax()], axis=0)
