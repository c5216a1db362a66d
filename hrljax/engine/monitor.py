"""The curves of a run in progress, for the progress bar and for the user's callback."""

import collections
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from hrljax.config.sweep import create_sweep_coords, get_position
from hrljax.core.records import compute_means
from hrljax.engine.worker.protocol import Preview
from hrljax.storage.checkpoint import Checkpoint

if TYPE_CHECKING:
    import xarray as xr

type Callback = Callable[["xr.Dataset"], object]


class Monitor:
    """Collects each window as agents complete it. Sessions' threads may add windows concurrently.

    An agent is identified by its row in `checkpoint`.
    """

    def __init__(self, checkpoint: Checkpoint, callback: Callback | None) -> None:
        self._checkpoint, self._callback = checkpoint, callback
        timeline = checkpoint.timeline
        self._edges = timeline.compute_window_edges()
        self._interval_starts = np.append(
            timeline.get_interval_index(self._edges[:-1]), [timeline.interval_count]
        )
        self._window_counts = timeline.count_windows(checkpoint.current_steps)  # already collected
        self._sweep_coords = create_sweep_coords(checkpoint.config.sweep).items()
        self._metric = "episode_return" if timeline.episodic else "reward"
        self._latest_values = np.full(len(checkpoint.current_steps), np.nan, np.float32)
        # The agents and their sums, by the range of windows that the sums cover.
        self._pending = collections.defaultdict[range, list[tuple[np.ndarray, np.ndarray]]](list)
        self._lock = threading.Lock()

    def add_windows(self, agents: np.ndarray, preview: Preview | None = None) -> None:
        """Collect a batch's new windows: those of `preview`, or else all that remain."""
        stop = preview.windows.stop if preview else len(self._edges) - 1
        # A batch that is repeated after a worker's failure completes some windows again.
        if not (windows := range(self._window_counts[agents[0]], stop)):
            return
        starts = self._interval_starts[windows.start : stop + 1]
        sums = self._checkpoint.sums[agents, starts[0] : starts[-1]]
        if preview:
            sums += preview.sums[:, -sums.shape[1] :]
        sums = np.add.reduceat(sums, starts[:-1] - starts[0], axis=1)
        self._window_counts[agents] = stop

        last_length = int(self._edges[stop] - self._edges[stop - 1])
        values = compute_means(self._checkpoint.quantities, sums[:, -1], last_length)[self._metric]
        is_finite = np.isfinite(values)
        self._latest_values[agents[is_finite]] = values[is_finite]
        if self._callback:
            with self._lock:
                self._pending[windows].append((agents, sums))

    def format_status(self) -> str:
        """Format the mean of each started agent's latest reward or, if episodic, its return."""
        values = self._latest_values[~np.isnan(self._latest_values)]
        label = self._metric.removeprefix("episode_")
        return f"{label} {values.mean(dtype=float):.4g}" if len(values) else ""

    def notify_callback(self) -> None:
        """Pass the new windows to the callback. If it raises, warn and do not call it again."""
        with self._lock:
            pending, self._pending = self._pending, collections.defaultdict(list)
        for windows in sorted(pending, key=lambda windows: windows.start):
            agents, sums = map(np.concatenate, zip(*pending[windows], strict=True))
            for curves in self._label_curves(windows, agents, sums):
                if not self._callback:
                    return
                try:
                    self._callback(curves)
                except Exception as error:
                    self._callback = None
                    message = f"callback raised {error!r}, so training continues without it"
                    warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _label_curves(
        self, windows: range, agents: np.ndarray, sums: np.ndarray
    ) -> Iterator["xr.Dataset"]:
        """Yield the curves of the agents at each sweep point."""
        import xarray as xr

        checkpoint, edges = self._checkpoint, self._edges[windows.start : windows.stop + 1]
        quantities = checkpoint.quantities
        means = compute_means(quantities, sums, np.diff(edges)[:, None])
        point_indices, seed_indices = np.divmod(agents, len(checkpoint.seeds))
        for point_index in np.unique(point_indices).tolist():
            rows = np.flatnonzero(point_indices == point_index)
            position = get_position(checkpoint.config.sweep, point_index)
            coords = {
                "seed": [checkpoint.seeds[index] for index in seed_indices[rows].tolist()],
                "step": edges[1:].copy(),
                **{key: labels[position[axis]] for key, (axis, labels) in self._sweep_coords},
                **{q.dims[0]: list(q.labels) for q in quantities if q.labels},
            }
            variables = {
                q.name: (("seed", "step", *q.dims), means[q.name][rows]) for q in quantities
            }
            yield xr.Dataset(variables, coords)
