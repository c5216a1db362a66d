"""Build a `Tuning` from the candidates' results and the test runs."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from hrljax.analysis.reporting.statistics import compare_samples, difference, estimate, improvement
from hrljax.config.blueprint import is_saved_object
from hrljax.config.sweep import format_sweep_label, get_point_changes, list_swept_keys
from hrljax.errors import format_count
from hrljax.results.run import Run
from hrljax.tuning.candidate import Candidate
from hrljax.tuning.measures import Measure
from hrljax.tuning.result import Tuning


def summarise_search(ranking: Sequence[Candidate], first_round: Run) -> Tuning:
    """Summarise successive halving. `ranking` holds every candidate, best first."""
    winner = ranking[0]
    sweep = first_round.config["sweep"]
    labels = [get_point_changes(sweep, candidate.index) for candidate in ranking]
    keys = list_swept_keys(sweep)
    rows = [
        {
            **{key: format_sweep_label(point[key]) if key in point else None for key in keys},
            "seeds_raced": len(candidate.values),
            "mean_figure": _average_finite(candidate.values),
            "no_figure": int(np.isnan(candidate.values).sum()),
        }
        for candidate, point in zip(ranking, labels, strict=True)
    ]
    rounds = [curves.reset_coords(drop=True) for curves in winner.round_curves]
    return Tuning(
        best={
            key: value["label"] if is_saved_object(value) else winner.changes.get(key)
            for key, value in labels[0].items()
        },
        env=winner.point.env,
        learner=winner.point.learner,
        measure=winner.measure.name,
        cells=pd.DataFrame(rows),
        curves=xr.concat(rounds, "seed", join="outer"),
        first_round=first_round,
        notes=tuple(_describe_search(ranking)),
    )


def add_test_results(tuning: Tuning, measure: Measure, winner: Run, defaults: Run) -> Tuning:
    """Return `tuning` with the comparison of two runs on the fresh seeds."""
    tuned, untuned = (measure.compute_values(run.curves) for run in (winner, defaults))
    notes = list(tuning.notes)
    if winner is defaults:
        notes.append("The winner is the defaults.")
    elif (order := compare_samples(measure.sign * tuned, measure.sign * untuned)) is not None:
        relation = {1: "better than", -1: "worse than", 0: "not distinguishable from"}[order]
        notes.append(f"The winner is {relation} the defaults.")
    for name, run, values in (("winner", winner, tuned), ("defaults", defaults, untuned)):
        if missing_count := int(np.isnan(values).sum()):
            seeds = format_count(missing_count, "seed")
            notes.append(f"{seeds} of the {name} had no value, so its mean is undefined.")
        if run.curves["exploring"].any():
            notes.append(f"The run of the {name} was still exploring at the end.")
    return dataclasses.replace(
        tuning,
        notes=tuple(notes),
        winner=winner,
        defaults=defaults,
        tuned=estimate(tuned),
        untuned=estimate(untuned),
        difference=difference(tuned, untuned),
        improvement=improvement(measure.sign * tuned, measure.sign * untuned),
    )


def add_selection_bias_note(tuning: Tuning) -> Tuning:
    note = "There was no test on fresh seeds, so the winner's mean has selection bias."
    return dataclasses.replace(tuning, notes=(*tuning.notes, note))


def _average_finite(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return finite.mean() if len(finite) else np.nan


def _describe_search(ranking: Sequence[Candidate]) -> list[str]:
    notes = []
    exploring_count = sum(
        bool(candidate.round_curves[0]["exploring"].any()) for candidate in ranking
    )
    if exploring_count:
        notes.append(
            f"{exploring_count:,} of the sweep points were still exploring at the end, so their "
            "values understate what they learned. Train for more steps."
        )
    winner, runner_up = ranking[:2]
    if np.isnan(winner.values).all():
        notes.append("No seed of any sweep point had a value, so the winner is arbitrary.")
    elif runner_up.compute_rank_key() == winner.compute_rank_key():
        notes.append("Other sweep points tied with the winner, which is the first in the sweep.")
    return notes
