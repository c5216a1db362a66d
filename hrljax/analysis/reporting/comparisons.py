"""The rows of `Report.comparisons`, one per pair of ensembles."""

import itertools
from collections.abc import Iterator

import pandas as pd

from hrljax.analysis.reporting.ensembles import Ensemble, select_metric
from hrljax.analysis.reporting.statistics import (
    ESTIMATE_SUFFIXES,
    create_estimate_columns,
    difference,
    improvement,
)

MAX_ENSEMBLES_FOR_ALL_PAIRS = 6
ESTIMATE_COLUMNS = [
    name + suffix for name in ("difference", "improvement") for suffix in ESTIMATE_SUFFIXES
]
_COLUMNS = [
    "run",
    "against",
    *ESTIMATE_COLUMNS,
    "measure",
    *("episode_steps_difference" + suffix for suffix in ESTIMATE_SUFFIXES),
    "not_compared",
    "note",
]


def compare_ensembles(ensembles: list[Ensemble]) -> pd.DataFrame:
    """Compare all pairs of a few ensembles, or each of many with the first of its task."""
    rows = list(itertools.starmap(compare_pair, _generate_pairs(ensembles)))
    return pd.DataFrame(rows, columns=_COLUMNS)


def compare_pair(new: Ensemble, old: Ensemble) -> dict[str, object]:
    """Create the row that compares `new` with `old`. It omits estimates that are undefined."""
    metric = select_metric([new, old])
    reason = _explain_incomparability(new, old, metric)
    row: dict[str, object] = {
        "run": new.name,
        "against": old.name,
        "not_compared": reason,
        "note": _format_caveats(new, old),
    }
    if reason:
        return row
    row["measure"] = metric
    probability = improvement(new.compute_scores(metric), old.compute_scores(metric))
    row |= create_estimate_columns("improvement", probability)
    if new.no_value_mask.any() or old.no_value_mask.any():
        return row
    row |= _create_difference_columns("difference", new, old, metric)
    if metric == "episode_return":
        row |= _create_difference_columns("episode_steps_difference", new, old, "episode_steps")
    return row


def _create_difference_columns(
    name: str, new: Ensemble, old: Ensemble, metric: str
) -> dict[str, float]:
    value = difference(new.get_final_values(metric), old.get_final_values(metric))
    return create_estimate_columns(name, value)


def _generate_pairs(ensembles: list[Ensemble]) -> Iterator[tuple[Ensemble, Ensemble]]:
    """Yield pairs of an ensemble and an earlier one that is its baseline."""
    if len(ensembles) <= MAX_ENSEMBLES_FOR_ALL_PAIRS:
        yield from ((new, old) for old, new in itertools.combinations(ensembles, 2))
        return
    baseline_by_task: dict[str, Ensemble] = {}
    for ensemble in ensembles:
        baseline = baseline_by_task.setdefault(ensemble.env.task_key, ensemble)
        if ensemble is not ensembles[0]:
            yield ensemble, ensembles[0] if baseline is ensemble else baseline


def _explain_incomparability(new: Ensemble, old: Ensemble, metric: str) -> str:
    """Explain why the pair cannot be compared. The result is empty if it can be."""
    if reason := new.env.describe_task_difference(old.env):
        return reason
    if metric == "episode_steps" and new.has_old_lengths != old.has_old_lengths:
        return "only one has old lengths, which are a different metric"
    for ensemble in (new, old):
        if not ensemble.scored_mask.any():
            return f"no seed of {ensemble.name} has finished yet"
    if not (new.finished_mask.any() or old.finished_mask.any()):
        return "no seed of either run finished without diverging"
    if new.no_value_mask.all() and old.no_value_mask.all():
        return "no seed of either run ended an episode in its last fifth"
    return ""


def _format_caveats(new: Ensemble, old: Ensemble) -> str:
    """Format each caveat of the comparison, with the side to which it applies."""
    sides_by_caveat = {
        "partial": (new.is_partial, old.is_partial),
        "still exploring": (new.is_exploring, old.is_exploring),
        "diverged seeds": (new.diverged_mask.any(), old.diverged_mask.any()),
        "seeds with no episode": (new.no_episode_mask.any(), old.no_episode_mask.any()),
        "old lengths": (new.has_old_lengths, old.has_old_lengths),
    }
    return "; ".join(
        f"{caveat} ({'both' if all(sides) else 'run' if sides[0] else 'against'})"
        for caveat, sides in sides_by_caveat.items()
        if any(sides)
    )
