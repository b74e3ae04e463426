"""The parts of a report, which the text and the page both lay out. No numerical library."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..words import counted, printable

MOST_ROWS = 30
"""A longer table is cut short."""

_LEADING_ROWS = 20
"""The rows that are left of a table that is cut short."""

_MOST_LETTERS = 100
"""A line of a terminal, which is also about what a printed page holds."""

_MOST_DENSE_LETTERS = 135
"""A line of a table that is hard to read if split, such as a confusion matrix of 26 classes."""

_FEWEST_COLUMNS = 4
"""A panel takes this many columns even if they overrun the line."""

Cells = list[list[str]]
"""A header, and then the rows. Each starts with its name."""


def width(text: str) -> int:
    """Return the columns of a terminal that some text fills."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Column(NamedTuple):
    """A column's name, its values, and their format: a specification, or a function."""

    name: object
    values: Any
    form: str | Callable[[Any], str]

    def cell(self, row: int) -> str:
        """Return a value as text."""
        value = self.values[row]
        if value != value:  # NaN
            return "n/a"
        return self.form(value) if callable(self.form) else format(value, self.form)


def columns_of(names: Any, matrix: Any, form: str) -> list[Column]:
    """Return the columns of a matrix."""
    return [Column(name, values, form) for name, values in zip(names, matrix.T, strict=False)]


@dataclass(frozen=True)
class ReportTable:
    """A table, whose cells become text only if they are shown.

    Attributes
    ----------
    title, note : str
        What it is called, and how to read it.
    noun, names
        What a row stands for, and the name of each.
    ranking : sequence of int, or None
        The rows from the most important to the least, if that is not their order.
    whole : bool
        Whether it is never cut short, since a part of it would mean nothing.
    """

    title: str
    note: str
    noun: str
    names: Any
    columns: list[Column]
    ranking: Any = None
    whole: bool = False

    def panels(self, rows: Sequence[int]) -> Iterator[Cells]:
        """Yield some rows in panels, each with as many columns as fit on a line."""
        names = [self.noun, *(printable(self.names[i]) for i in rows)]
        panel = [names]
        margin = max(map(width, names)) + 2
        used = margin
        most = _MOST_DENSE_LETTERS if self.whole else _MOST_LETTERS
        for column in self.columns:
            cells = [printable(column.name), *(printable(column.cell(i)) for i in rows)]
            size = max(map(width, cells)) + 2
            if used + size > most and len(panel) > _FEWEST_COLUMNS:
                yield list(map(list, zip(*panel, strict=True)))
                panel = [names]
                used = margin
            panel.append(cells)
            used += size
        yield list(map(list, zip(*panel, strict=True)))

    def excerpt(self) -> tuple[list[Cells], str]:
        """Return what a reader sees first, and a sentence on it if that is not all."""
        n = len(self.names)
        k = len(self.columns)
        if self.whole:
            return list(self.panels(range(n))), ""
        rows = range(n) if n <= MOST_ROWS or self.ranking is None else self.ranking
        if n > MOST_ROWS:
            rows = rows[:_LEADING_ROWS]
        cells = next(self.panels(rows))
        parts = []
        if n > MOST_ROWS:
            which = "first" if self.ranking is None else "leading"
            parts.append(f"the {which} {_LEADING_ROWS} of {counted(n, self.noun)}")
        if len(cells[0]) <= k:
            parts.append(f"the first {len(cells[0]) - 1} of {k:,} columns")
        return [cells], f"These are {' and '.join(parts)}." if parts else ""


class Line(NamedTuple):
    """A named fact. `whole` is its text with no list cut short, if that differs."""

    name: str
    text: str
    whole: str = ""


@dataclass
class Section:
    """A heading, and what stands under it. The page's menu shows the `topic`."""

    title: str
    topic: str
    parts: list[Line | ReportTable] = field(default_factory=list)
