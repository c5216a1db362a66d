"""Sums of the episode metrics in bins of episode numbers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from hrljax.core.records import EPISODE_METRICS
from hrljax.ops.indexing import gather, set_row

# The bins' upper edges include the first `EDGE_MULTIPLE_COUNT` multiples of each of these.
DEFAULT_BIN_WIDTHS = (1, 10, 100, 1000, 10_000, 100_000)
EDGE_MULTIPLE_COUNT = 200


def compute_episode_edges(extra_edges: Sequence[int] | None = None) -> np.ndarray:
    """Return the number of each bin's last episode: the default edges, and `extra_edges`."""
    default_edges = np.outer(DEFAULT_BIN_WIDTHS, np.arange(1, EDGE_MULTIPLE_COUNT + 1))
    edges = np.union1d(default_edges, np.array(extra_edges or (), int))
    return edges[edges > 0]


class EpisodeBins(NamedTuple):
    """One agent's sums, as part of a loop's state. The order of the leaves is stored on disk."""

    episode_count: Array  # completed episodes, saturating at the last edge
    sums: Array  # [bins + 1, metrics]; episodes after the last edge go to the last row
    row: Array  # the bin of the last completed episode
    row_sums: Array  # that bin's sums, which are not yet in `sums`
    rounding_errors: Array | None  # of `row_sums`, for Kahan summation

    @classmethod
    def create(cls, edges: np.ndarray) -> Self:
        """Create empty bins. `edges` is empty in a continuing environment."""
        zeros = jnp.zeros(len(EPISODE_METRICS), jnp.float32)
        sums = jnp.zeros((len(edges) + 1, len(zeros)), jnp.float32)
        return cls(jnp.int32(0), sums, jnp.int32(0), zeros, zeros if len(edges) else None)

    def add_step(self, edges: np.ndarray, has_ended: Array, metrics: Array) -> Self:
        """Add an episode's `metrics` if it `has_ended`."""
        assert self.rounding_errors is not None
        row_ends = np.append(edges, [-1]).astype(np.int32)
        starts_bin = has_ended & (self.episode_count == gather(row_ends, self.row))
        previous_sums = jnp.where(starts_bin, 0, self.row_sums)
        addend = metrics - jnp.where(starts_bin, 0, self.rounding_errors)
        row_sums = previous_sums + addend
        return self._replace(
            episode_count=jnp.minimum(self.episode_count + has_ended, int(edges[-1])),
            # Writing each row one step late saves a kernel launch on a GPU.
            sums=set_row(self.sums, self.row, self.row_sums),
            row=self.row + starts_bin,
            row_sums=jnp.where(has_ended, row_sums, self.row_sums),
            rounding_errors=jnp.where(
                has_ended, (row_sums - previous_sums) - addend, self.rounding_errors
            ),
        )

    def compute_sums(self, edges: np.ndarray) -> Array:
        """Return each bin's sums, `[bins, metrics]`, which are NaN until it is complete."""
        is_complete = edges.astype(np.int32)[:, None] <= self.episode_count
        return jnp.where(is_complete, set_row(self.sums, self.row, self.row_sums)[:-1], jnp.nan)
