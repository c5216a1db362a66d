"""State aggregation by ε-reduction, over actions or over options (Asadi and Huber 2004)."""

from typing import TYPE_CHECKING

import numpy as np

from hrljax.analysis.solvers.enumeration import Model, ensure_model
from hrljax.analysis.solvers.planning import Tolerance
from hrljax.envs import Env
from hrljax.errors import InputError
from hrljax.settings.validation import validate_value

if TYPE_CHECKING:
    from scipy import sparse


def epsilon_reduction(
    world: Env | Model,
    tolerance: float = 0.0,
    *,
    rewards: bool = True,
    within: np.ndarray | None = None,
) -> tuple[Model, np.ndarray]:
    """Partition the states into blocks with similar rewards and transitions.

    Applied to an environment, this is the base method. Applied to an `option_model`, it is Asadi
    and Huber's (2004) extension to options. Their first phase is a call with `rewards=False`, and
    their second phase is a call with `within` set to the resulting partition.

    Args:
        world: an environment that `model_of` can enumerate, or a model.
        tolerance: the largest difference, within a block and for each action, between rewards and
            between probabilities of entering any block. At 0 the optimal values are preserved.
        rewards: if false, compare only the probabilities, as when the task is not yet known.
        within: each state's block index in an earlier reduction, which is then only refined.

    Returns:
        The model whose states are the blocks, and the block index of each original state.
    """
    from scipy import sparse

    tolerance = validate_value("tolerance", Tolerance, tolerance) + 1e-12
    model = ensure_model(world)
    state_count, action_count = model.rewards.shape
    if within is not None and np.shape(within) != (state_count,):
        raise InputError(
            f"within must have shape ({state_count},), with a block index for each state, "
            f"not {np.shape(within)}"
        )
    is_available = np.isfinite(model.rewards)
    blocks = _group_equal_rows(
        np.column_stack([np.zeros(state_count) if within is None else within, is_available])
    )
    compared_rewards = sparse.csr_array(np.where(is_available & rewards, model.rewards, 0))
    while True:
        block_indices = np.empty(state_count, int)
        for index, block in enumerate(blocks):
            block_indices[block] = index
        membership = sparse.csr_array(
            (np.ones(state_count), (np.arange(state_count), block_indices))
        )
        block_probabilities = (model.transitions @ membership).reshape((state_count, -1))
        signatures = sparse.hstack([compared_rewards, block_probabilities], "csr")
        refined = [part for block in blocks for part in _split_block(block, signatures, tolerance)]
        if len(refined) == len(blocks):
            break
        blocks = refined
    averaging = (membership / membership.sum(0)).T.tocsr()
    transitions = (averaging @ block_probabilities).reshape((len(blocks) * action_count, -1))
    first_states: list[int] = [block[0] for block in blocks]
    reduced_model = Model(
        transitions=transitions.tocsr(),
        rewards=averaging @ model.rewards,
        starts=membership.T @ model.starts,
        observations=model.observations[first_states],
        time_limit=model.time_limit,
    )
    return reduced_model, block_indices


def _group_equal_rows(rows: np.ndarray) -> list[np.ndarray]:
    """Return the row indices of each group of equal rows."""
    labels = np.unique(rows, axis=0, return_inverse=True)[1]
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def _split_block(
    block: np.ndarray, signatures: "sparse.csr_array", tolerance: float
) -> list[np.ndarray]:
    """Split a block until, in each part, every column of `signatures` spans at most `tolerance`."""
    if len(block) == 1:
        return [block]
    rows, parts = signatures[block], [np.arange(len(block))]
    columns = rows[:, np.unique(rows.indices)].tocsc()
    for column in range(columns.shape[1]):
        values, refined = np.zeros(len(block)), []
        nonzero = slice(*columns.indptr[column : column + 2])
        values[columns.indices[nonzero]] = columns.data[nonzero]
        for part in parts:
            while len(part):
                is_near_min = values[part] <= values[part].min() + tolerance
                refined.append(part[is_near_min])
                part = part[~is_near_min]
        parts = refined
    return [block[part] for part in parts]
