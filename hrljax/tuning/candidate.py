"""A sweep point and its results during successive halving."""

import dataclasses

import numpy as np
import xarray as xr

from hrljax.analysis.reporting import statistics
from hrljax.config.sweep import SweepPoint
from hrljax.tuning.measures import Measure


@dataclasses.dataclass(eq=False)
class Candidate:
    index: int  # in the sweep, whose last key varies fastest
    changes: dict[str, object]  # the swept values, as passed to `tune`
    point: SweepPoint
    measure: Measure
    round_curves: list[xr.Dataset] = dataclasses.field(default_factory=list)
    values: np.ndarray = dataclasses.field(default_factory=lambda: np.empty(0))  # one per seed

    def add_round(self, curves: xr.Dataset) -> None:
        self.round_curves.append(curves)
        self.values = np.append(self.values, self.measure.compute_values(curves))

    def compute_rank_key(self) -> tuple[float, ...]:
        """Compute a sort key that is greater for a better candidate.

        It orders by seed count, then by the seeds that have a value, then by their mean.
        """
        return len(self.values), *statistics.compute_rank_key(self.measure.sign * self.values)
