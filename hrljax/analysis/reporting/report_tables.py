"""A report's frames as tables of formatted cells, which the text and LaTeX outputs share."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hrljax.analysis.reporting.formatting import (
    TableRow,
    format_number,
    format_setting,
    select_number_format,
)
from hrljax.analysis.reporting.objectives import OBJECTIVE_PREFIX, list_objective_columns
from hrljax.analysis.reporting.statistics import ESTIMATE_SUFFIXES, Estimate
from hrljax.analysis.reporting.sweeps import is_single_sweep, sort_by_rank
from hrljax.text import escape_unprintable

QUANTILES_HEADING = "5% / median / 95%"
WINDOW_CHANGE_HEADING = "window change"
_QUANTILE_NAMES = ("q05", "median", "q95")
_METRIC_LABELS = {
    "reward": "reward per step",
    "episode_return": "return",
    "episode_steps": "episode steps",
}

type FrameRow = dict[str, Any]  # one row of `Report.runs` or `Report.comparisons`, by column


def create_tables(
    runs: pd.DataFrame,
    comparisons: pd.DataFrame,
    setting_columns: Sequence[str],
    shown_runs: pd.DataFrame,
) -> tuple[dict[str, list[TableRow]], list[str]]:
    """Create the tables for `shown_runs`, a subset of the rows of `runs`.

    Returns:
        The non-empty tables by title, and footnotes on what is and is not compared.
    """
    # A single sweep's table already compares each point with the best one.
    is_sweep = is_single_sweep(runs)
    is_shown = comparisons["run"].isin(shown_runs["run"])
    pairs = [] if is_sweep else comparisons[is_shown].to_dict("records")
    group_sizes = collections.Counter(zip(runs.get("sweep", ()), runs["task"], strict=False))
    continuing_rows, episodic_rows, objective_rows, has_ranked_rows = [], [], [], False
    for row in sort_by_rank(shown_runs).to_dict("records"):
        is_ranked = not pd.isna(row.get("sweep")) and group_sizes[row["sweep"], row["task"]] > 1
        has_ranked_rows |= is_ranked
        leading, trailing = _format_identity(row, setting_columns), _format_status(row, is_ranked)
        if math.isnan(row.get("no_episode", math.nan)):
            continuing_rows.append(leading | _format_reward_metrics(row) | trailing)
        else:
            episodic_rows.append(leading | _format_episode_metrics(row) | trailing)
        if any((objectives := _format_objectives(row)).values()):
            objective_rows.append(
                leading | {"measure": _METRIC_LABELS[row["measure"]]} | objectives
            )
    tables = {
        "Final reward per step": continuing_rows,
        "Final episodes": episodic_rows,
        "Final objectives, unweighted": objective_rows,
        "Comparisons": [_format_comparison(pair) for pair in pairs if not pair["not_compared"]],
    }
    footnotes = [
        f"{pair['run']} and {pair['against']} are not compared: {pair['not_compared']}."
        for pair in pairs
        if pair["not_compared"]
    ]
    if is_sweep and len(group_sizes) > 1:
        footnotes.append("Sweep points whose environments differ are not compared.")
    if has_ranked_rows:
        footnotes.append(
            "Selection biases the best sweep point upward: `hrljax tune` tests it on new seeds."
        )
    return {title: rows for title, rows in tables.items() if rows}, footnotes


def get_mean_column(metric: str) -> str:
    """Return the column of `Report.runs` that holds the mean of `metric`."""
    return "mean" if metric == "reward" else metric


def _format_identity(row: FrameRow, setting_columns: Sequence[str]) -> TableRow:
    """Format the cells that precede a run's metrics."""
    progress = f"{row['steps_done']:,} of " if _is_unfinished(row) else ""
    settings = {
        key: "" if pd.isna(row[key]) else format_setting(row[key]) for key in setting_columns
    }
    # The label of a swept environment adds to its name any settings that distinguish it.
    env_label = max(row["world"], settings.pop("env", ""), key=len)
    return {
        "run": row["run"] if pd.isna(row.get("sweep")) else row["sweep"],
        **settings,
        "environment": env_label,
        "steps": f"{progress}{row['steps']:,}",
        "seeds": f"{row['seeds']:,}",
        "diverged": f"{row['diverged']:,}" if row["diverged"] else "",
    }


def _format_status(row: FrameRow, is_ranked: bool) -> TableRow:
    """Format the cells that follow a run's metrics."""
    interim_value = row["so_far"] if _is_unfinished(row) else math.nan
    return {
        "vs best [95% CI]": _format_difference_from_best(row) if is_ranked else "",
        "so far": format_number(interim_value, select_number_format(interim_value)),
        "note": row["note"],
    }


def _format_reward_metrics(row: FrameRow) -> TableRow:
    reward_format = select_number_format(row["q05"], row["q95"])
    return {
        "mean [95% CI]": _format_estimate(row, "mean", reward_format) or _format_no_mean(row),
        QUANTILES_HEADING: _format_quantiles(row, "", reward_format),
        **_format_reference_cells(row),
        "failed": _format_failure_rate(row),
        WINDOW_CHANGE_HEADING: format_number(row["window_change"], reward_format),
    }


def _format_episode_metrics(row: FrameRow) -> TableRow:
    """Format the episode metrics. A median replaces a mean that is undefined."""
    return_format = select_number_format(*(row[f"episode_return_{q}"] for q in _QUANTILE_NAMES))
    reward_format = select_number_format(row["q05"], row["q95"])
    if row["old_lengths"]:
        reward = _format_estimate(row, "mean", reward_format)
    else:
        reward = format_number(row["mean"], reward_format)
    length = _format_estimate(row, "episode_steps", ".1f")
    return {
        "no episode": f"{int(row['no_episode']):,}" if row["no_episode"] else "",
        "return [95% CI]": _format_estimate(row, "episode_return", return_format)
        or _format_no_mean(row),
        QUANTILES_HEADING: _format_quantiles(row, "episode_return_", return_format),
        **_format_reference_cells(row),
        "success": format_number(row["success"], ".1%") or _format_median(row, "success", ".1%"),
        "episode steps": length or _format_median(row, "episode_steps", ".1f"),
        "reward per step": reward,
        "failed": _format_failure_rate(row),
    }


def _format_objectives(row: FrameRow) -> TableRow:
    return {
        f"{escape_unprintable(key.removeprefix(OBJECTIVE_PREFIX))} [95% CI]": _format_estimate(
            row, key, select_number_format(row[key])
        )
        for key in list_objective_columns(row)
    }


def _format_reference_cells(row: FrameRow) -> TableRow:
    return {
        "of best": format_number(row["share_of_best"], ".0%"),
        "normalised": format_number(row["normalised_score"], ".1f"),
    }


def _format_comparison(row: FrameRow) -> TableRow:
    difference_format = "+" + select_number_format(*_get_estimate(row, "difference"))
    return {
        "run": row["run"],
        "against": row["against"],
        "measure": _METRIC_LABELS[row["measure"]],
        "difference [95% CI]": _format_estimate(row, "difference", difference_format),
        "P(improvement)": _format_estimate(row, "improvement", ".2f"),
        "episode steps": _format_estimate(row, "episode_steps_difference", "+.1f"),
        "note": row["note"],
    }


def _format_difference_from_best(row: FrameRow) -> str:
    if row["rank"] == 1:
        return "best" if row["seeds"] > row["diverged"] else ""
    mean = row[get_mean_column(row["measure"])]
    number_format = "+" + select_number_format(mean, *_get_estimate(row, "vs_best_difference"))
    return _format_estimate(row, "vs_best_difference", number_format)


def _format_no_mean(row: FrameRow) -> str:
    return "none" if row["diverged"] else ""


def _format_failure_rate(row: FrameRow) -> str:
    return format_number(row["failed"], ".0%" if row["seeds"] <= 100 else ".1%")


def _format_quantiles(row: FrameRow, prefix: str, number_format: str) -> str:
    texts = [format_number(row[prefix + name], number_format) for name in _QUANTILE_NAMES]
    return " / ".join(text or "none" for text in texts) if any(texts) else ""


def _format_median(row: FrameRow, metric: str, number_format: str) -> str:
    text = format_number(row[f"{metric}_median"], number_format)
    return text and f"median {text}"


def _format_estimate(row: FrameRow, name: str, number_format: str) -> str:
    estimate = _get_estimate(row, name)
    return "" if math.isnan(estimate.value) else format(estimate, number_format)


def _get_estimate(row: FrameRow, name: str) -> Estimate:
    return Estimate(*(row[name + suffix] for suffix in ESTIMATE_SUFFIXES))


def _is_unfinished(row: FrameRow) -> bool:
    """Return whether no seed has made all of the planned steps."""
    return row["steps_done"] < row["steps"]
