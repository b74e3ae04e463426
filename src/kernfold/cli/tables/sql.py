"""Pieces of SQL. Users' text enters a query only through `literal`."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path


def literal(text: object) -> str:
    """Write text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    """Write texts as the list that follows IN."""
    return f"({', '.join(map(literal, sorted(texts)))})"


def file_literal(path: Path) -> str:
    """Write a path as an SQL string that DuckDB takes for neither a pattern nor an address."""
    return literal(glob.escape(os.path.abspath(path)))


def mapped_cells(lists: str, expression: str) -> str:
    """Apply an SQL expression in `cell` to each cell of a query like that of `Table.text_lists`.

    An expression for each of thousands of columns would take far longer to prepare than to run.
    """
    return f"SELECT list_transform(cells, lambda cell: {expression}) AS cells FROM ({lists})"


def as_columns(lists: str, columns: Sequence[int]) -> str:
    """Turn a query like that of `Table.text_lists` into one like that of `Table.select`."""
    cells = ", ".join(f"cells[{at + 1}] AS c{j}" for at, j in enumerate(columns))
    return f"SELECT {cells} FROM ({lists})"
