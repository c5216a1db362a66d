"""The rows of `Report.runs`, one per ensemble, and the notes that explain them."""

import numpy as np
import pandas as pd

from hrljax.analysis.reporting.ensembles import DISPLAYED_EPISODE_METRICS, Ensemble, select_metric
from hrljax.analysis.reporting.objectives import summarise_objectives
from hrljax.analysis.reporting.pooling import compute_interim_values
from hrljax.analysis.reporting.references import References
from hrljax.analysis.reporting.statistics import (
    compute_mean,
    compute_quantiles,
    create_estimate_columns,
    estimate,
)
from hrljax.analysis.reporting.tasks import EnvDescription
from hrljax.analysis.solvers.reference_scores import ReferenceScores
from hrljax.errors import format_count

FAILURE_FRACTION = 0.05  # of the best known reward: the default failure threshold
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def summarise_ensembles(
    ensembles: list[Ensemble],
    references: dict[EnvDescription, References],
    threshold: float | None,
    search: bool,
) -> pd.DataFrame:
    """Create one row per ensemble. Rows of the same task have the same number in `task`."""
    rows = [
        _summarise_ensemble(ensemble, references[ensemble.env].scores, threshold, search)
        for ensemble in ensembles
    ]
    task_keys = pd.Series([ensemble.env.task_key for ensemble in ensembles])
    return pd.DataFrame(rows).assign(task=task_keys.factorize()[0])


def collect_notes(ensembles: list[Ensemble], summaries: pd.DataFrame) -> tuple[str, ...]:
    """Collect the distinct sentences that explain missing or misleading values."""
    descriptions = dict.fromkeys(ensemble.env for ensemble in ensembles)
    notes = [env.explain_missing_best_reward() for env in descriptions]
    if summaries["exploring"].any():
        notes.append(
            "Still exploring: ε or the temperature was still decreasing, so the metrics understate "
            "what was learned. Train for more steps."
        )
    if summaries["above_best"].any():
        notes.append(
            "Above the best known: that reward is from the best cycle that a search has found, and "
            "is not a proven optimum. A short final period can also exceed it at random."
        )
    if summaries["diverged"].any():
        notes.append("Diverged: such a seed ranks below every other seed, and its run has no mean.")
    if any(ensemble.no_episode_mask.any() for ensemble in ensembles):
        notes.append(
            "No episode: such a seed ended no episode in the last fifth of its run. It ranks below "
            "every other seed, and its run has no mean."
        )
    if any(ensemble.has_old_lengths for ensemble in ensembles):
        notes.append(
            "Old lengths: format 1 stored a period's steps divided by its episode count, which is "
            "wrong for long episodes, and no return or success. Train again for exact lengths."
        )
    return tuple(dict.fromkeys(filter(None, notes)))


def _summarise_ensemble(
    ensemble: Ensemble, exact_scores: ReferenceScores | None, threshold: float | None, search: bool
) -> dict[str, object]:
    rewards, metric = ensemble.get_final_values("reward"), select_metric([ensemble])
    best_reward, mean_reward = ensemble.env.get_best_known_reward(search), estimate(rewards)
    threshold = FAILURE_FRACTION * best_reward if threshold is None else threshold
    failed_mask = (rewards < threshold) | ensemble.no_value_mask
    above_best_count = int(np.sum(rewards > best_reward))
    caveats = ensemble.list_caveats()
    if above_best_count:
        caveats.append(f"{format_count(above_best_count, 'seed')} above the best known")
    if ensemble.has_old_lengths:
        caveats.append("old lengths")
    is_partial = ensemble.is_partial
    return {
        "run": ensemble.name,
        "learner": ensemble.config.learner,
        "env": ensemble.config.env,
        "steps": ensemble.config.steps,
        "seeds": ensemble.done_seed_count,
        "diverged": int(ensemble.diverged_mask.sum()),
        **create_estimate_columns("mean", mean_reward),
        "sd": rewards.std(ddof=1) if len(rewards) > 1 else np.nan,
        **_compute_quantile_columns(ensemble, "reward", QUANTILES),
        **_compare_with_references(
            ensemble, exact_scores or ReferenceScores("reward", best_reward, np.nan)
        ),
        "threshold": threshold,
        "failed": np.nan if np.isnan(threshold) else compute_mean(failed_mask),
        "window_change": compute_mean(ensemble.compute_window_changes()),
        **(_summarise_episodes(ensemble) if ensemble.is_episodic else {}),
        **summarise_objectives(ensemble),
        "world": ensemble.env.label,
        "measure": metric,
        "above_best": above_best_count,
        "exploring": ensemble.is_exploring,
        "final_epsilon": ensemble.final_epsilon,
        "partial": is_partial,
        "seeds_planned": ensemble.planned_seed_count,
        "steps_done": int(ensemble.steps_done.max(initial=0)),
        "so_far": compute_mean(compute_interim_values(ensemble, metric)) if is_partial else np.nan,
        "note": "; ".join(caveats),
    }


def _compare_with_references(ensemble: Ensemble, scores: ReferenceScores) -> dict[str, float]:
    """Scale the mean score. A fraction of a best score that is not positive has no meaning."""
    mean_score = compute_mean(ensemble.get_final_values(scores.metric))
    return {
        "best_known": scores.optimal,
        "share_of_best": mean_score / scores.optimal if scores.optimal > 0 else np.nan,
        "random_score": scores.random,
        "normalised_score": scores.normalise_score(mean_score),
    }


def _summarise_episodes(ensemble: Ensemble) -> dict[str, float]:
    """Summarise the episode metrics.

    A seed that diverged or ended no episode makes every mean NaN, and is worst in the quantiles.
    """
    columns: dict[str, float] = {}
    for metric in reversed(DISPLAYED_EPISODE_METRICS):
        columns |= create_estimate_columns(metric, estimate(ensemble.get_final_values(metric)))
        probabilities = QUANTILES if metric == "episode_return" else {"median": 0.5}
        quantiles = _compute_quantile_columns(ensemble, metric, probabilities)
        columns |= {f"{metric}_{name}": value for name, value in quantiles.items()}
    return columns | {
        "no_episode": int(ensemble.no_episode_mask.sum()),
        "old_lengths": ensemble.has_old_lengths,
    }


def _compute_quantile_columns(
    ensemble: Ensemble, metric: str, probabilities: dict[str, float]
) -> dict[str, float]:
    """Compute named quantiles. One that depends on a seed without a value is NaN."""
    values = compute_quantiles(ensemble.compute_imputed_values(metric), probabilities.values())
    return {
        name: value if np.isfinite(value) else np.nan
        for name, value in zip(probabilities, values, strict=True)
    }
