"""A report as HTML, for notebooks."""

from collections.abc import Mapping, Sequence

from hrljax.analysis.reporting.formatting import TableRow, list_filled_headings
from hrljax.text import format_html_block, format_html_element, format_html_table


def format_html(tables: Mapping[str, list[TableRow]], notes: Sequence[str]) -> str:
    """Format the tables, without their empty columns, and then the notes."""
    elements = []
    for title, rows in tables.items():
        headings = list_filled_headings(rows)
        cells = [[row[heading] for heading in headings] for row in rows]
        elements.append(format_html_table(title, headings, cells))
    return format_html_block([*elements, *(format_html_element("p", note) for note in notes)])
