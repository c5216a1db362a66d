"""A report's tables as LaTeX that requires no package."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from hrljax.analysis.reporting.formatting import LEFT_ALIGNED_HEADINGS, TableRow
from hrljax.analysis.reporting.report_tables import QUANTILES_HEADING, WINDOW_CHANGE_HEADING
from hrljax.text import escape_unprintable

_OMITTED_HEADINGS = (WINDOW_CHANGE_HEADING, QUANTILES_HEADING)  # so that a table fits the page
# Each of these columns moves into the title if it has the same value in every row.
_COLLAPSIBLE_HEADINGS = ("run", "environment", "steps", "measure")
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"${character}$" for character in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "×": r"$\times$",
    "–": "--",
    '"': r"\texttt{\char34}",
}
_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def format_latex(tables: Mapping[str, list[TableRow]], notes: Sequence[str]) -> str:
    """Format each table as a `tabular`. The titles and `notes` become comments."""
    blocks = [_format_tabular(title, rows) for title, rows in tables.items()]
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(_format_comment, notes))]))


def _format_tabular(title: str, rows: list[TableRow]) -> str:
    headings = [
        heading
        for heading in rows[0]
        if heading not in _OMITTED_HEADINGS and any(row[heading] for row in rows)
    ]
    for heading in _COLLAPSIBLE_HEADINGS:
        if heading in headings and len(rows) > 1 and len({row[heading] for row in rows}) == 1:
            title += f"; {heading}: {rows[0][heading]}"
            headings.remove(heading)
    header, *body = (
        " & ".join(map(_escape_text, cells)) + r" \\"
        for cells in [headings, *([row[heading] for heading in headings] for row in rows)]
    )
    alignment = "".join("l" if heading in LEFT_ALIGNED_HEADINGS else "r" for heading in headings)
    begin, rule, end = rf"\begin{{tabular}}{{{alignment}}}", r"\hline", r"\end{tabular}"
    return "\n".join([_format_comment(title), begin, rule, header, rule, *body, rule, end])


def _format_comment(text: str) -> str:
    return "% " + escape_unprintable(" ".join(text.split()))


def _escape_text(text: str) -> str:
    """Convert text to ASCII that LaTeX typesets literally. Unsupported characters become `?`."""
    text = re.sub(r"(?<![\w.}-])-(?=\d)", "$-$", "".join(map(_escape_character, text)))
    # The previous row's `\\` would parse a leading `[` or `*` as its argument.
    return "{}" + text if text.lstrip().startswith(("[", "*")) else text


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character in _GREEK_LETTERS:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA").lower()
        return f"$\\{name.title() if character.isupper() else name}$"
    if character.isascii():
        return character if character.isprintable() else " "
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    return "?"
