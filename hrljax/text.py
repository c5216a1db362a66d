"""Users' text, made safe to print and to save."""

import html
from collections.abc import Iterable


def escape_unprintable(text: str) -> str:
    r"""Replace each unprintable character by its Python escape, such as `\r` or `\x1b`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def escape_lines(text: str) -> str:
    """Apply `escape_unprintable` to each line of `text`."""
    return "\n".join(map(escape_unprintable, text.split("\n")))


def format_html_element(tag: str, text: str) -> str:
    """Format an element that displays `text` literally."""
    return f"<{tag}>{html.escape(escape_unprintable(text))}</{tag}>"


def format_html_table(caption: str, headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Format a table whose caption, headings and cells are displayed literally."""

    def format_row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(format_html_element(tag, cell) for cell in cells)}</tr>"

    head, body = format_row("th", headings), "".join(format_row("td", row) for row in rows)
    title = format_html_element("caption", caption)
    return f"<table>{title}<thead>{head}</thead><tbody>{body}</tbody></table>"


def format_html_block(elements: Iterable[str]) -> str:
    """Join elements into a block in which a notebook does not typeset `$...$` as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(elements)}</div>'
