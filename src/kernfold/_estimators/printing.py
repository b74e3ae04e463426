"""The text in which results print: tables and p-values."""

from collections.abc import Iterable
from typing import Any

MOST_FEATURES = 30
"""The features that a printed table lists, so that it fits on a screen."""


def p_text(p: float) -> str:
    """Return a p-value as a report gives it, which is never as 0."""
    return f"{p:.3g}" if p else "< 1e-300"


def p_is(p: float) -> str:
    """Write a p-value for a sentence: "p = 0.03", or an inequality if it underflows to 0."""
    return f"p = {p_text(p)}" if p else f"p {p_text(p)}"


def cell_text(value: Any) -> str:
    """Return text as it is, and a number to six digits."""
    return value if isinstance(value, str) else f"{value:.6g}"


def printable(text: str) -> str:
    """Keep line breaks and terminal codes in a label, which is the user's text, from acting."""
    return text if text.isprintable() else repr(text)


def table_text(
    title: str, columns: Iterable[Any], rows: Iterable[Any], values: Iterable[Any]
) -> str:
    """Lay out a table, with the names of the `rows` to the left and the rest to the right."""
    cells = [[title, *map(str, columns)]]
    for name, numbers in zip(rows, values, strict=True):
        cells.append([str(name), *map(cell_text, numbers)])
    cells = [list(map(printable, line)) for line in cells]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = []
    for name, *rest in cells:
        lines.append("  ".join([name.ljust(name_width), *map(str.rjust, rest, widths)]))
    return "\n".join(lines)
