"""Offline discovery of subgoals such as doorways, and MAXQ subtasks for them (thesis §2.5)."""

from collections.abc import Iterable, Sequence

import numpy as np
import xarray as xr

from hrljax.analysis.solvers.enumeration import model_of
from hrljax.envs import Spec
from hrljax.errors import InputError
from hrljax.fields import Count
from hrljax.results.creature import Creature
from hrljax.settings.validation import validate_value

Subgoal = tuple[int, ...]  # an observation


def diverse_density(
    rollout: xr.Dataset,
    count: int = 1,
    margin: int = 4,
    *,
    variables: Sequence[int] | None = None,
    stretch: int | None = None,
) -> list[Subgoal]:
    """Find states that occur in successful episodes but not in truncated ones.

    This is the diverse density method of McGovern and Barto (2001), in which an episode is a bag.

    Args:
        rollout: the result of `Creature.rollout`. Use some exploration, so that the paths between
            bottlenecks vary.
        count: the maximum number of subgoals.
        margin: states within this Manhattan distance of a frequent start, a goal or a better
            subgoal are excluded.
        variables: the indices of the observed variables that define a subgoal; by default all.
        stretch: for a continuing environment, the length of the segments that replace episodes.
            The quarter with the highest return count as successes, and the lowest as failures.

    Returns:
        Up to `count` subgoals, best first, each a tuple of the values of `variables`.
    """
    if not isinstance(rollout, xr.Dataset):
        raise InputError(f"rollout must be the result of Creature.rollout, not {rollout!r:.60}")
    observations = rollout["observation"].values
    if variables is not None:
        variable_count = observations.shape[1]
        if not variables or not set(variables) <= set(range(variable_count)):
            raise InputError(
                f"variables must be indices from 0 to {variable_count - 1}, not {variables!r}"
            )
        observations = observations[:, list(variables)]
    states, trajectory = np.unique(observations, axis=0, return_inverse=True)
    if stretch is None:
        bags, labels, excluded = _label_episodes(rollout, trajectory)
    else:
        bags, labels, excluded = _label_segments(rollout, trajectory, stretch)
    # This count is an increasing affine function of the logarithm of the diverse density.
    density = np.zeros(len(states))
    for bag, label in zip(bags, labels, strict=False):
        density[np.unique(bag)] += label
    return _select_peaks(states, density, states[excluded], count, margin)


def _label_episodes(
    rollout: xr.Dataset, trajectory: np.ndarray
) -> tuple[Iterable[np.ndarray], np.ndarray, np.ndarray]:
    """Return the episodes, their labels (1 or -1), and the frequent starts and the goals."""
    if "episodes" not in rollout:
        raise InputError(
            "diverse density needs episodes: for a continuing environment, set stretch"
        )
    last_steps = np.flatnonzero(rollout["episodes"].values)
    succeeded = rollout["terminated"].values[last_steps]
    if not succeeded.any():
        raise InputError("diverse density needs episodes that reach the goal: use a longer rollout")
    starts = trajectory[np.append([0], last_steps[:-1] + 1)]
    frequent_starts = np.flatnonzero(np.bincount(starts) > len(starts) / 10)
    goal_steps = last_steps[succeeded]
    goals = trajectory[goal_steps]
    excluded = np.union1d(frequent_starts, goals)
    return np.split(trajectory, last_steps + 1), np.where(succeeded, 1, -1), excluded


def _label_segments(
    rollout: xr.Dataset, trajectory: np.ndarray, stretch: int
) -> tuple[Iterable[np.ndarray], np.ndarray, np.ndarray]:
    """Return segments of `stretch` steps, their labels (1, 0 or -1), and no excluded states."""
    bag_count = len(trajectory) // validate_value("stretch", Count, stretch)
    if bag_count < 4:
        raise InputError(
            f"diverse density needs at least 4 segments of stretch={stretch} steps, "
            f"not {bag_count}: use a longer rollout"
        )
    returns = rollout["reward"].values[: bag_count * stretch].reshape(bag_count, -1).sum(1)
    bags = trajectory[: bag_count * stretch].reshape(bag_count, -1)
    quarter = bag_count // 4
    labels = np.repeat([-1, 0, 1], [quarter, bag_count - 2 * quarter, quarter])
    return bags[np.argsort(returns, kind="stable")], labels, np.zeros(0, int)


def policy_subgoals(creature: Creature, count: int = 1, margin: int = 4) -> list[Subgoal]:
    """Find states where the number of predecessors rises sharply and then levels off.

    This is the method of Goel and Huber (2003). Predecessors are counted under the greedy policy
    of the agent's Q table, and tied actions share the count equally.

    Args:
        creature: a trained agent with one Q table, in an environment that `model_of` can enumerate.
        count: the maximum number of subgoals.
        margin: states within this Manhattan distance of the goal or a better subgoal are excluded.

    Returns:
        Up to `count` subgoals, best first, each an observation.
    """
    from scipy import sparse

    if not isinstance(creature, Creature):
        raise InputError(f"creature must be the result of Run.creature, not {creature!r:.60}")
    model, table = model_of(creature.env), creature.table(*creature.env.spec.names)
    q = table.values[tuple(model.observations.T)]
    is_greedy = q >= q.max(1, keepdims=True) - 1e-4 * np.abs(q).max()
    state_count, action_count = q.shape
    probabilities = (is_greedy / is_greedy.sum(1, keepdims=True)).ravel()
    pair_states = np.repeat(np.arange(state_count), action_count)
    policy = sparse.csr_array((probabilities, (pair_states, np.arange(q.size))))
    transitions = policy @ model.transitions
    # A state counts itself and all its predecessors: N = 1 + PᵀN. The factor 0.9999 keeps N finite
    # if the policy has a cycle.
    counts = sparse.linalg.spsolve(
        (sparse.eye_array(state_count) - 0.9999 * transitions.T).tocsc(), np.ones(state_count)
    )
    increase = counts - (transitions * counts[:, None]).max(0).toarray()
    next_increase = np.maximum(transitions @ counts - counts, 1)
    beside_goal = model.observations[transitions.sum(1) < 0.999]
    return _select_peaks(model.observations, increase / next_increase, beside_goal, count, margin)


def subgoal_graph(
    spec: Spec,
    subgoals: Sequence[Subgoal],
    *,
    variables: Sequence[int] | None = None,
    success: float = 0,
) -> list[dict[str, object]]:
    """Build a MAXQ task graph with one subtask for each subgoal.

    Args:
        spec: the environment's spec.
        subgoals: the result of `diverse_density` or `policy_subgoals`.
        variables: as passed to `diverse_density`. A subtask observes only these variables.
        success: the pseudo-reward for reaching a subgoal. It must exceed the environment's rewards
            along the path.

    Returns:
        A graph for `MaxQ(graph=...)`, whose root can call any subtask or primitive action.
    """
    names = [spec.names[i] for i in variables or range(len(spec.names))]
    tasks: list[dict[str, object]] = [
        {
            "name": "go to " + " ".join(map(str, subgoal)),
            "until": dict(zip(names, subgoal, strict=True)),
            **({"sees": names} if variables else {}),
            "success": success,
            "failure": -1000,
            "children": spec.actions,
        }
        for subgoal in subgoals
    ]
    return [
        {"name": "root", "children": [*(task["name"] for task in tasks), *spec.actions]},
        *tasks,
    ]


def _select_peaks(
    states: np.ndarray, scores: np.ndarray, excluded_states: np.ndarray, count: int, margin: int
) -> list[Subgoal]:
    """Select up to `count` states by non-maximum suppression, with radius `margin`."""

    def is_near(state: np.ndarray) -> np.ndarray:
        return np.abs(states - state).sum(1) <= margin

    is_candidate = ~np.any([np.zeros(len(states), bool), *map(is_near, excluded_states)], axis=0)
    peaks = list[Subgoal]()
    while len(peaks) < count and is_candidate.any():
        best = np.flatnonzero(is_candidate)[scores[is_candidate].argmax()]
        is_tied = is_candidate & is_near(states[best]) & (scores == scores[best])
        tied = states[is_tied]
        centre = tied[np.abs(tied - tied.mean(0)).sum(1).argmin()]
        peaks.append(tuple(centre.tolist()))
        is_candidate &= ~is_near(centre)
    return peaks
