"""Numbers, settings and tables as text."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from hrljax.config.sweep import format_sweep_label
from hrljax.text import escape_unprintable

MAX_UNTRUNCATED_ROWS = 16  # a printed table with more rows is truncated by default
LEFT_ALIGNED_HEADINGS = ("run", "learner", "against", "environment", "note")

type TableRow = dict[str, str]  # the formatted cells, by heading


def select_number_format(*values: float) -> str:
    """Select a format specification that shows three significant digits of the largest value."""
    largest = max((abs(value) for value in values if value and math.isfinite(value)), default=100)
    return f".{min(max(2 - math.floor(math.log10(largest)), 0), 8)}f"


def format_number(value: float, number_format: str) -> str:
    """Format a number. NaN becomes the empty string."""
    return "" if math.isnan(value) else format(value, number_format)


def format_setting(value: object) -> str:
    """Format a setting's value for a table or a label."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return escape_unprintable(str(format_sweep_label(value)))


def list_filled_headings(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """List the headings of the columns that are not empty in every row."""
    return [heading for heading in rows[0] if any(row[heading] for row in rows)]


def format_table(title: str, rows: Sequence[Mapping[str, str]]) -> str:
    """Format a Markdown table, omitting the columns that are empty in every row."""
    columns = []
    for heading in list_filled_headings(rows):
        cells = [escape_unprintable(row[heading]) for row in rows]
        width = max(map(len, [heading, *cells]))
        pad = str.ljust if heading in LEFT_ALIGNED_HEADINGS else str.rjust
        columns.append([pad(cell, width) for cell in [heading, "-" * width, *cells]])
    headings, separator, *body = zip(*columns, strict=True)
    lines = [title, " | ".join(headings), "-|-".join(separator), *map(" | ".join, body)]
    return "\n".join(line.rstrip() for line in lines)


def convert_to_json_records(frame: pd.DataFrame) -> list[dict[str, object]]:
    """Convert a frame to one dictionary per row, with None for NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
