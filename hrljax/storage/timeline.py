"""The division of a run's steps into the intervals over which metrics are summed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MAX_FINAL_PERIOD_STEPS = 100_000


class Timeline(NamedTuple):
    """A run's steps. Its intervals are the windows, split again where a final period starts.

    A checkpoint stores the fields by position.
    """

    start: int
    end: int
    window: int
    evaluate_every: int = 0  # 0 disables evaluation
    episodic: bool = False

    @property
    def final_period_start(self) -> int:
        """The step from which the final reward is averaged."""
        return self.end - min(self._fifth_of_steps, MAX_FINAL_PERIOD_STEPS)

    @property
    def final_episodes_start(self) -> int:
        """The step from which the final episode metrics are averaged."""
        return self.end - self._fifth_of_steps if self.episodic else self.final_period_start

    @property
    def interval_count(self) -> int:
        return int(self.get_interval_index(self.end - 1)) + 1

    @property
    def evaluation_count(self) -> int:
        return (self.end - self.start) // self.evaluate_every if self.evaluate_every else 0

    def compute_window_edges(self) -> np.ndarray:
        """Return the start, and each window's end. Under half a window joins the previous one."""
        start_limit = max(self.end - (self.window - 1) // 2, self.start + 1)
        return np.append(np.arange(self.start, start_limit, self.window), self.end)

    def count_windows(self, steps: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the number of windows that are complete at each of `steps`."""
        return np.searchsorted(self.compute_window_edges()[1:], steps, "right")

    def compute_interval_edges(self) -> np.ndarray:
        """Return the start, and each interval's end."""
        extra_edges = [self.final_episodes_start, self.final_period_start, self.end]
        return np.union1d(np.arange(self.start, self.end, self.window), extra_edges)

    def get_interval_index(self, step: int | np.ndarray) -> np.ndarray:
        """Return the index of the last interval that starts at or before each step."""
        period_starts = {self.final_episodes_start, self.final_period_start}
        splits = [start for start in period_starts if (start - self.start) % self.window]
        window_index = (step - self.start) // self.window
        return np.asarray(window_index + sum(step >= split for split in splits))

    @property
    def _fifth_of_steps(self) -> int:
        return max((self.end - self.start) // 5, 1)
