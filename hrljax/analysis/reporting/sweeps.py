"""The report columns of sweep points: their settings, rank and comparison with the best point."""

import collections

import numpy as np
import pandas as pd

from hrljax.analysis.reporting.comparisons import ESTIMATE_COLUMNS, compare_pair
from hrljax.analysis.reporting.ensembles import Ensemble, select_metric
from hrljax.analysis.reporting.statistics import compute_rank_key
from hrljax.config.blueprint import is_saved_object
from hrljax.config.keys import OWNERS
from hrljax.config.sweep import format_sweep_label, get_point_changes


def add_sweep_columns(
    summaries: pd.DataFrame, ensembles: list[Ensemble]
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return `summaries` with the sweep columns added, and the names of the setting columns."""
    if not any(ensemble.config.sweep for ensemble in ensembles):
        return summaries, ()
    ranks = _rank_sweep_points(ensembles)
    settings = pd.DataFrame(
        [
            {key: format_sweep_label(value) for key, value in ensemble.swept_settings.items()}
            for ensemble in ensembles
        ]
    )
    for owner in OWNERS:  # a swept one's label extends its name, so one column holds both
        first_points = (get_point_changes(ensemble.config.sweep, 0) for ensemble in ensembles)
        if any(is_saved_object(changes.get(owner)) for changes in first_points):
            settings[owner] = settings[owner].fillna(summaries[owner])
            summaries = summaries.drop(columns=owner)
    settings.columns = [
        f"set.{key}" if key in summaries or key in ranks else key for key in settings
    ]
    frames = [summaries[["run"]], settings, summaries.drop(columns="run"), ranks]
    return pd.concat(frames, axis=1), tuple(settings.columns)


def sort_by_rank(runs: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows by run, then by task, then from the best sweep point to the worst."""
    if "rank" not in runs:
        return runs
    keys = runs[["task", "rank"]].assign(run=runs["sweep"].fillna(runs["run"]).factorize()[0])
    return runs.loc[keys.sort_values(["run", "task", "rank"]).index]


def is_single_sweep(runs: pd.DataFrame) -> bool:
    """Return whether all rows are points of the same sweep."""
    return "sweep" in runs and runs["sweep"].notna().all() and runs["sweep"].nunique() == 1


def _rank_sweep_points(ensembles: list[Ensemble]) -> pd.DataFrame:
    """Rank the sweep points within each run and task. Other ensembles get an empty row."""
    groups = collections.defaultdict(list)
    for ensemble in ensembles:
        if ensemble.config.sweep:
            groups[ensemble.run_name, ensemble.env.task_key].append(ensemble)
    rows: dict[Ensemble, dict[str, object]] = {}
    for group in groups.values():
        metric = select_metric(group)
        group.sort(key=lambda point: compute_rank_key(point.compute_scores(metric)), reverse=True)
        for rank, point in enumerate(group, 1):
            comparison = compare_pair(point, group[0]) if rank > 1 else {}
            rows[point] = {"sweep": point.run_name, "rank": rank} | {
                f"vs_best_{name}": comparison.get(name, np.nan) for name in ESTIMATE_COLUMNS
            }
    frame = pd.DataFrame([rows.get(ensemble, {}) for ensemble in ensembles])
    return frame.astype({"rank": "Int64"})
