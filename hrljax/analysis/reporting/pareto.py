"""The Pareto front of a sweep over preferences, with intervals over seeds."""

import dataclasses

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hrljax.analysis.reporting.ensembles import Source, create_ensembles
from hrljax.analysis.reporting.formatting import format_table, select_number_format
from hrljax.analysis.reporting.objectives import (
    OBJECTIVE_PREFIX,
    get_final_objectives,
    summarise_objectives,
)
from hrljax.analysis.reporting.statistics import ESTIMATE_SUFFIXES, Estimate, estimate
from hrljax.analysis.solvers.pareto import compute_hypervolume, find_nondominated
from hrljax.errors import InputError
from hrljax.text import escape_unprintable


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ParetoFront:
    """The result of `compute_pareto_front`. Printing it shows `points`.

    Attributes:
        name: the run's name.
        objectives: the objectives' names.
        is_episodic: whether the values are returns, and not rewards per step.
        values: `[seeds, points, objectives]`, of the seeds that have finished every sweep point.
            They are NaN where a seed diverged or ended no episode.
        points: one row per sweep point: its name `run`, each `objective.NAME` with `_low` and
            `_high`, `on_front`, which is whether no other mean dominates its mean, and a `note`.
    """

    name: str
    objectives: tuple[str, ...]
    is_episodic: bool
    values: np.ndarray
    points: pd.DataFrame

    def compute_hypervolumes(self, reference: ArrayLike) -> np.ndarray:
        """Compute the hypervolume of each seed's own points, for `estimate` or `difference`.

        Args:
            reference: a lower bound for each objective.

        Returns:
            One value per seed. A point where the seed diverged or ended no episode adds nothing.
        """
        return np.array([compute_hypervolume(points, reference) for points in self.values])

    def estimate_hypervolume(self, reference: ArrayLike) -> Estimate:
        """Estimate the mean of `compute_hypervolumes`.

        Args:
            reference: a lower bound for each objective.

        Returns:
            The mean, with its 95% interval over seeds.
        """
        return estimate(self.compute_hypervolumes(reference))

    def get_estimates(self, objective: str) -> np.ndarray:
        """Return one objective's mean and interval at each sweep point.

        Args:
            objective: one of `objectives`.

        Returns:
            `[points, 3]`: the mean, the lower bound and the upper bound.
        """
        return self.points[[OBJECTIVE_PREFIX + objective + s for s in ESTIMATE_SUFFIXES]].to_numpy()

    def __repr__(self) -> str:
        columns = {"run": list(self.points["run"])}
        for objective in self.objectives:
            estimates = self.get_estimates(objective)
            number_format = select_number_format(*estimates[:, 0])
            columns[f"{escape_unprintable(objective)} [95% CI]"] = [
                "none" if np.isnan(row[0]) else format(Estimate(*row), number_format)
                for row in estimates
            ]
        columns["on front"] = ["yes" if flag else "no" for flag in self.points["on_front"]]
        columns["note"] = list(self.points["note"])
        title = "Final return" if self.is_episodic else "Final reward per step"
        return format_table(f"{title} by objective", pd.DataFrame(columns).to_dict("records"))


def compute_pareto_front(run: Source, name: str | None = None) -> ParetoFront:
    """Compare the final objectives of all of a run's sweep points.

    Args:
        run: a run that recorded `objectives`, or its directory.
        name: its label. The default is that of the directory or the learner.

    Returns:
        Every sweep point's objectives, and which points are on the front.
    """
    ensembles = create_ensembles(run if name is None else {name: run})
    name, finals = ensembles[0].run_name, list(map(get_final_objectives, ensembles))
    if not finals[0]:
        raise InputError(f"{name} did not record its objectives: train with --record objectives")
    is_scored = np.all([ensemble.scored_mask for ensemble in ensembles], axis=0)
    if not is_scored.any():
        raise InputError(f"no seed of {name} has finished every sweep point")
    values = np.array([list(final.values()) for final in finals]).transpose(2, 0, 1)[is_scored]
    points = pd.DataFrame([{"run": e.name, **summarise_objectives(e)} for e in ensembles])
    means = points[[OBJECTIVE_PREFIX + objective for objective in finals[0]]].to_numpy()
    points["on_front"] = find_nondominated(means, keeps_duplicates=True)
    points["note"] = ["; ".join(ensemble.list_caveats()) for ensemble in ensembles]
    return ParetoFront(name, tuple(finals[0]), ensembles[0].is_episodic, values, points)
