"""A report as text for a terminal, truncated to about one screen by default."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hrljax.analysis.reporting.formatting import MAX_UNTRUNCATED_ROWS, TableRow, format_table
from hrljax.analysis.reporting.report_tables import create_tables, get_mean_column
from hrljax.analysis.reporting.sweeps import is_single_sweep, sort_by_rank
from hrljax.text import escape_unprintable

TRUNCATED_ROW_COUNT = 8
TRUNCATED_FOOTNOTE_COUNT = 4
_CAVEAT_LABELS = {
    "partial": "partial",
    "exploring": "still exploring",
    "diverged": "with seeds that diverged",
    "no_episode": "with seeds that ended no episode",
    "above_best": "with seeds above the best known",
}


def format_text(tables: Mapping[str, list[TableRow]], notes: Sequence[str]) -> str:
    """Format the tables, and then the notes."""
    blocks = [format_table(title, rows) for title, rows in tables.items()]
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(escape_unprintable, notes))]))


def create_truncated_tables(
    runs: pd.DataFrame,
    comparisons: pd.DataFrame,
    notes: Sequence[str],
    setting_columns: Sequence[str],
    all_rows: bool,
) -> tuple[dict[str, list[TableRow]], list[str]]:
    """Return the tables to display by title, and their footnotes followed by `notes`."""
    shown_runs = runs
    if not all_rows and len(runs) > MAX_UNTRUNCATED_ROWS:
        shown_runs, selection = _select_rows(runs)
        notes = [*notes, _describe_truncation(runs, selection)]
    tables, footnotes = create_tables(runs, comparisons, setting_columns, shown_runs)
    if not all_rows and len(footnotes) > TRUNCATED_FOOTNOTE_COUNT + 1:
        footnotes[TRUNCATED_FOOTNOTE_COUNT:] = ["More pairs are not compared; --all lists them."]
    return tables, [*footnotes, *notes]


def _select_rows(runs: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Select and describe the rows of a truncated report. Only rows of one task are ranked."""
    row_count = TRUNCATED_ROW_COUNT
    if not runs["task"].nunique() == runs["measure"].nunique() == 1:
        return runs.head(row_count), f"the first {row_count}"
    if is_single_sweep(runs):
        return sort_by_rank(runs).head(row_count), f"the best {row_count}"
    metric = runs["measure"].iloc[0]
    scores = runs[get_mean_column(metric)]
    if metric == "episode_steps":  # the reward per step is constant, so this is the return
        scores = scores * runs["mean"]
    if "no_episode" in runs:
        scores = scores.where(runs["no_episode"] == 0)
    best = scores.iloc[1:].sort_values(ascending=False, kind="stable").index[: row_count - 1]
    return runs.loc[[runs.index[0], *best]], f"the first, and the best {row_count - 1} of the rest"


def _describe_truncation(runs: pd.DataFrame, selection: str) -> str:
    """Describe the truncation, counting the caveats of all rows, including the hidden ones."""
    counts = {
        label: (runs[column] > 0).sum()
        for column, label in _CAVEAT_LABELS.items()
        if column in runs
    }
    caveats = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    return (
        f"Of {len(runs):,} rows{f' ({caveats})' if caveats else ''}, these are {selection}. "
        "`hrljax report --all`, or `print(all_rows=True)` on a report, shows all."
    )
