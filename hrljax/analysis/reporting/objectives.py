"""The final value of each objective, in a run that recorded `objectives`."""

import numpy as np

from hrljax.analysis.reporting.ensembles import Ensemble
from hrljax.analysis.reporting.statistics import create_estimate_columns, estimate
from hrljax.core.contracts import OBJECTIVES_RECORD
from hrljax.core.records import OBJECTIVE_RETURNS

OBJECTIVE_PREFIX = "objective."  # of a frame's columns


def get_final_objectives(ensemble: Ensemble) -> dict[str, np.ndarray]:
    """Return every seed's return or, without episodes, its reward per step, by objective.

    A value is NaN if its seed is unfinished, diverged or ended no episode.
    """
    name = f"final_{OBJECTIVE_RETURNS if ensemble.is_episodic else OBJECTIVES_RECORD}"
    if name not in ensemble.curves or "need" not in ensemble.curves[name].dims:
        return {}
    values = ensemble.curves[name].transpose("need", "seed")
    return dict(zip(values["need"].values.tolist(), values.values, strict=True))


def summarise_objectives(ensemble: Ensemble) -> dict[str, float]:
    """Return the columns `objective.NAME`, each a mean over seeds with its interval."""
    columns: dict[str, float] = {}
    for name, values in get_final_objectives(ensemble).items():
        mean = estimate(values[ensemble.scored_mask])
        columns |= create_estimate_columns(OBJECTIVE_PREFIX + name, mean)
    return columns


def list_objective_columns(row: dict[str, object]) -> list[str]:
    """List the columns that `summarise_objectives` added to `row`, without their bounds."""
    return [key for key in row if key.startswith(OBJECTIVE_PREFIX) and f"{key}_low" in row]
