"""Summaries of runs and comparisons between them, as frames, text, CSV, JSON or LaTeX."""

import dataclasses
import json
import re

import pandas as pd

from hrljax.analysis.reporting.comparisons import compare_ensembles
from hrljax.analysis.reporting.ensembles import Sources, create_ensembles
from hrljax.analysis.reporting.formatting import TableRow, convert_to_json_records
from hrljax.analysis.reporting.references import find_references
from hrljax.analysis.reporting.report_html import format_html
from hrljax.analysis.reporting.report_latex import format_latex
from hrljax.analysis.reporting.report_tables import create_tables
from hrljax.analysis.reporting.report_text import create_truncated_tables, format_text
from hrljax.analysis.reporting.shards import collect_shard_notes
from hrljax.analysis.reporting.summaries import collect_notes, summarise_ensembles
from hrljax.analysis.reporting.sweeps import add_sweep_columns, sort_by_rank
from hrljax.fields import Number
from hrljax.settings.validation import validate_value
from hrljax.text import escape_unprintable


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The result of `report`. Printing it shows its tables, truncated to about one screen.

    A seed that diverged or ended no episode ranks last, and its run has no mean.

    Attributes:
        runs: one row per run, or per sweep point in the sweep's order. A sweep point also has a
            column for each swept setting, its `rank`, and a comparison with the best point.
        comparisons: one row per pair. A pair that cannot be compared has no estimates, and
            `not_compared` holds the reason.
        notes: sentences that explain missing or misleading values.
        settings: the columns of `runs` that hold swept settings.
    """

    runs: pd.DataFrame
    comparisons: pd.DataFrame
    notes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()

    def to_json(self) -> str:
        """Serialize the whole report as JSON.

        Returns:
            An object with the lists `runs`, `comparisons` and `notes`. NaN is `null`.
        """
        return json.dumps(
            {
                "runs": convert_to_json_records(self.runs),
                "comparisons": convert_to_json_records(self.comparisons),
                "notes": self.notes,
            }
        )

    def to_csv(self, comparisons: bool = False) -> str:
        """Serialize one of the frames as CSV.

        Args:
            comparisons: whether to serialize the comparisons instead of the runs.

        Returns:
            Every row, with each sweep's points from best to worst. Text that a spreadsheet would
                evaluate as a formula gets a leading apostrophe, and control characters are escaped.
        """
        frame = self.comparisons if comparisons else sort_by_rank(self.runs)
        escaped_frame = frame.astype(object).map(_escape_cell).rename(columns=_escape_cell)
        return escaped_frame.to_csv(index=False, lineterminator="\n")

    def to_text(self, all_rows: bool = False) -> str:
        """Format the report as tables for a terminal.

        Args:
            all_rows: whether to show every row. By default a long report is truncated.

        Returns:
            The tables and the notes.
        """
        return format_text(*self._create_tables(all_rows))

    def to_latex(self) -> str:
        """Format every row of the report as LaTeX that requires no package.

        Returns:
            One `tabular` per table. Titles, values common to all rows, and notes are comments.
        """
        tables, footnotes = create_tables(self.runs, self.comparisons, self.settings, self.runs)
        return format_latex(tables, [*footnotes, *self.notes])

    def print(self, all_rows: bool = False) -> None:
        """Print the tables.

        Args:
            all_rows: as for `to_text`.
        """
        print(self.to_text(all_rows))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return format_html(*self._create_tables(all_rows=False))

    def _create_tables(self, all_rows: bool) -> tuple[dict[str, list[TableRow]], list[str]]:
        return create_truncated_tables(
            self.runs, self.comparisons, self.notes, self.settings, all_rows
        )


def _escape_cell(value: object) -> object:
    """Escape a formula, also after a semicolon, which is the separator in some locales."""
    if not isinstance(value, str):
        return value
    return re.sub(r"(^|;)( *[=+\-@])", r"\1'\2", escape_unprintable(value))


def report(
    *runs: Sources, threshold: float | None = None, search: bool = True, import_code: bool = False
) -> Report:
    """Summarise runs over their seeds, and compare those whose environments are the same task.

    The metric is the return of the final episodes in an episodic environment, and the final reward
    per step in a continuing one.

    Args:
        *runs: runs, run directories, lists of either, or mappings from names to either.
        threshold: the final reward per step below which a seed has failed. By default it is 5% of
            the best known reward, if the environment has one.
        search: whether to solve a small environment, or search a survival layout, whose best score
            is not cached.
        import_code: whether to import a saved run's user-defined environment, to solve it.

    Returns:
        The summaries and the comparisons.
    """
    threshold = validate_value("threshold", Number | None, threshold)
    ensembles = create_ensembles(*runs)
    ensemble_by_env = {ensemble.env: ensemble for ensemble in ensembles}
    references = {
        env: find_references(ensemble, search, import_code)
        for env, ensemble in ensemble_by_env.items()
    }
    summaries = summarise_ensembles(ensembles, references, threshold, search)
    notes = collect_shard_notes(ensembles) + collect_notes(ensembles, summaries)
    notes += tuple(dict.fromkeys(note for _, note in references.values() if note))
    summaries, setting_columns = add_sweep_columns(summaries, ensembles)
    return Report(summaries, compare_ensembles(ensembles), notes, setting_columns)
