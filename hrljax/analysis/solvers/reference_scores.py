"""The exact scores of an optimal and of a random policy, which normalise a learner's score."""

import contextlib
import dataclasses
from typing import Literal, NamedTuple

import jax
import numpy as np

from hrljax.analysis.solvers.average_reward import relative_value_iteration
from hrljax.analysis.solvers.dependence import trace_dependence
from hrljax.analysis.solvers.enumeration import MAX_STATES, MAX_TRANSITIONS, Model, model_of
from hrljax.analysis.solvers.planning import MAX_ITERATIONS, compute_optimal_return
from hrljax.envs import Binned, Env, OneHot
from hrljax.errors import InputError

# The limits with `quick`, each of which takes a few seconds to reach.
QUICK_MAX_STATES, QUICK_MAX_TRANSITIONS = 100_000, 12_000_000
_QUICK_MAX_ELEMENTS = 5_000_000  # summed over all states and their observations
_QUICK_MAX_OPERATIONS = 5_000_000_000  # iterations × operations per iteration
_OPERATIONS_PER_PAIR = 10  # the cost of a state-action pair, relative to that of a transition


class ReferenceScores(NamedTuple):
    """The two scores that a normalised score maps to 100 and 0.

    Attributes:
        metric: the curve that they are values of: "episode_return", or "reward" (per step).
        optimal: the score of the best policy.
        random: the score of uniformly random actions; NaN if it did not converge.
    """

    metric: Literal["reward", "episode_return"]
    optimal: float
    random: float

    def normalise_score[T: (float, np.ndarray)](self, score: T) -> T:
        """Scale a value of `metric`, so that `random` is 0 and `optimal` is 100.

        Args:
            score: a number or an array.

        Returns:
            The normalised score. It is NaN if random actions are optimal.
        """
        is_degenerate = np.isclose(self.optimal, self.random, rtol=1e-6, atol=0)
        score_range = np.nan if is_degenerate else self.optimal - self.random
        return 100 * (score - self.random) / score_range


def compute_reference_scores(env: Env, *, quick: bool = False) -> ReferenceScores:
    """Solve a small environment for the exact scores of an optimal and of a random policy.

    The optimal policy observes the whole state, including the time that remains in an episode.

    Args:
        env: an environment that `model_of` can enumerate.
        quick: whether to raise `InputError` after a few seconds' work, as reports do. The limits
            are then 100,000 states and 12 million transitions.

    Returns:
        The undiscounted returns within the time limit or, without episodes, the rewards per step.
    """
    while type(env) is Binned or type(env) is OneHot:
        env = env.world
    model = model_of(env, *_select_size_limits(env, quick))
    operation_count = model.transitions.nnz + _OPERATIONS_PER_PAIR * model.rewards.size
    max_iterations = MAX_ITERATIONS
    if quick:
        max_iterations = min(max_iterations, _QUICK_MAX_OPERATIONS // operation_count)

    def compute_score(model: Model) -> float:
        if env.spec.episodic:
            return compute_optimal_return(model, max_iterations)
        continuing_model = dataclasses.replace(model, time_limit=None)
        return relative_value_iteration(continuing_model, max_iterations=max_iterations).start_gain

    optimal_score, random_score = compute_score(model), np.nan
    with contextlib.suppress(InputError):
        random_score = compute_score(_create_random_policy_model(model))
    metric: Literal["reward", "episode_return"] = (
        "episode_return" if env.spec.episodic else "reward"
    )
    return ReferenceScores(metric, optimal_score, random_score)


def _select_size_limits(env: Env, quick: bool) -> tuple[int, int]:
    """Return `max_states` and `max_transitions`, or raise `InputError` if `env` has no optimum."""
    dependence = trace_dependence(env)
    if env.spec.episodic and dependence.restart_uses_state:
        raise InputError(
            f"{type(env).__name__}.restart carries state between episodes, so they have no single "
            "optimal return"
        )
    if not quick:
        return MAX_STATES, MAX_TRANSITIONS
    state_size = sum(leaf.size for leaf in jax.tree.leaves(dependence.state_shape))
    max_states = _QUICK_MAX_ELEMENTS // (state_size + env.spec.observation_size)
    return int(np.clip(max_states, 1, QUICK_MAX_STATES)), QUICK_MAX_TRANSITIONS


def _create_random_policy_model(model: Model) -> Model:
    """Create the model whose only action is a uniformly random action of `model`."""
    from scipy import sparse

    state_count, action_count = model.rewards.shape
    policy = sparse.kron(
        sparse.eye_array(state_count), np.full((1, action_count), 1 / action_count), "csr"
    )
    return dataclasses.replace(
        model, transitions=policy @ model.transitions, rewards=model.rewards.mean(1, keepdims=True)
    )
