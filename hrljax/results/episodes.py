"""Episode metrics indexed by episode number instead of by step."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from hrljax.core.episode_bins import DEFAULT_BIN_WIDTHS, EDGE_MULTIPLE_COUNT
from hrljax.core.records import EPISODE_METRICS
from hrljax.errors import InputError


def bin_by_episode(curves: xr.Dataset, edges: Sequence[int] | None = None) -> xr.Dataset:
    """Average the episode metrics in bins of episode numbers. See `Run.by_episode`."""
    if "first_episode_steps" not in curves:
        has_episodes = "episodes" in curves
        cause = "its format did not record them" if has_episodes else "its task has no episodes"
        raise InputError(f"this run has no metrics by episode: {cause}")
    start_step = curves.attrs.get("start_step", 0)
    agent_dims = [str(dim) for dim in curves["episodes"].dims if dim != "step"]

    def get_agent_rows(name: str, dim: str) -> np.ndarray:
        return curves[name].transpose(*agent_dims, dim).values.reshape(-1, curves.sizes[dim])

    def compute_totals(name: str) -> np.ndarray:
        """Compute each agent's cumulative sum at `recorded_edges`."""
        sums = [np.zeros((len(episode_counts), 1)), get_agent_rows(f"first_{name}", "episode")]
        if "episode_edge" in curves:
            sums.append(get_agent_rows(f"{name}_sum", "episode_edge"))
        return np.concatenate(sums, axis=1).cumsum(1)

    window_lengths = np.diff(curves["step"].values, prepend=start_step)
    window_counts = np.nan_to_num(get_agent_rows("episodes", "step")) * window_lengths
    episode_counts = np.rint(window_counts).sum(1).astype(int)
    later_edges = curves.indexes.get("episode_edge", ())
    recorded_edges = np.array([0, *curves.indexes["episode"], *later_edges])
    # An agent has no sum at an edge that it passed before its run's format recorded that edge.
    is_lost = np.isnan(compute_totals("episode_steps")) & (
        recorded_edges <= episode_counts[:, None]
    )
    exact_edges = recorded_edges[~is_lost.any(0)]
    if edges is None:
        bin_edges = _compute_default_edges(min(episode_counts.max(), exact_edges[-1]))
    else:
        bin_edges = _validate_edges(edges, exact_edges, episode_counts.max())
    columns = np.searchsorted(recorded_edges, bin_edges).clip(max=len(recorded_edges) - 1)
    is_recorded = recorded_edges[columns] == bin_edges
    totals: dict[str, np.ndarray] = {}
    for name in EPISODE_METRICS:
        if f"first_{name}" in curves:
            edge_totals = compute_totals(name)[:, columns]
            totals[name] = np.where(is_recorded, edge_totals, np.nan)
    metrics = {name: np.diff(total) / np.diff(bin_edges) for name, total in totals.items()}
    metrics["step"] = start_step + totals["episode_steps"][:, 1:]

    agent_shape = [curves.sizes[dim] for dim in agent_dims]
    variables = {
        name: ([*agent_dims, "episode"], values.reshape(*agent_shape, -1))
        for name, values in metrics.items()
    }
    coords = {**curves["diverged"].coords, "episode": bin_edges[1:]}  # with any swept settings
    return xr.Dataset(variables, coords).transpose("seed", "episode", ..., missing_dims="ignore")


def _compute_default_edges(episode_count: int) -> np.ndarray:
    """Return the edges of the narrowest equal bins that are recorded up to `episode_count`."""
    widths = (w for w in DEFAULT_BIN_WIDTHS if episode_count // w <= EDGE_MULTIPLE_COUNT)
    width = next(widths, DEFAULT_BIN_WIDTHS[-1])
    return width * np.arange(np.clip(episode_count // width, 1, EDGE_MULTIPLE_COUNT) + 1)


def _validate_edges(
    edges: Sequence[int], exact_edges: np.ndarray, episode_count: int
) -> np.ndarray:
    """Raise `InputError` unless each edge is in `exact_edges`, or is beyond `episode_count`."""
    array = np.asarray(edges)
    is_integer_vector = array.ndim == 1 and len(array) > 1 and array.dtype.kind in "iu"
    if not (is_integer_vector and array[0] >= 0 and (array[1:] > array[:-1]).all()):
        raise InputError(
            f"edges should be two or more increasing episode counts, not {edges!r:.60}"
        )
    if len(missing := np.setdiff1d(array[array <= episode_count], exact_edges)):
        index = np.searchsorted(exact_edges, missing[0])
        neighbours = " or ".join(map(str, exact_edges[index - 1 : index + 1]))
        raise InputError(
            f"this run recorded no edge at episode {missing[0]}: use {neighbours}, or train into "
            "another directory with these edges as episode_edges"
        )
    return array
