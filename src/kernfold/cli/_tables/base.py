"""What a table offers, whatever its format."""

import glob
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from tqdm import tqdm

from ..._arrays import Array
from .._options import UsageError, shown

MOST_BATCH_ROWS = 2**17
_LARGEST = 1e140  # Squares of larger numbers, summed, would overflow.


def literal(text: object) -> str:
    """Write text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """Write a path as an SQL string that DuckDB takes for neither a pattern nor an address."""
    return literal(glob.escape(os.path.abspath(path)))


def distinct_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Add _2, _3, ... to each name that comes earlier or is `taken`."""
    seen, reserved, result = set(taken), {*names, *taken}, []
    counts: dict[str, int] = {}
    for name in names:
        fresh = name
        while fresh in seen or (fresh != name and fresh in reserved):
            counts[name] = counts.get(name, 1) + 1
            fresh = f"{name}_{counts[name]}"
        seen.add(fresh)
        result.append(fresh)
    return result


def progress(title: str, items: Any = None, unit: str = "batch") -> Any:
    """Wrap `items` in a bar that appears on a terminal once the work has taken a second."""
    return tqdm(items, title, unit=unit, leave=False, delay=1, disable=not sys.stderr.isatty())


class Table(ABC):
    """Rows of cells. Columns go by position, so that their names never enter a query.

    Attributes
    ----------
    names : list of str
        One for each column, all different.
    named : bool
        Whether the names come from the file.
    spans : list of slice
        The rows of each batch.
    facts : dict
        How the file was read, for the report.
    warnings : list of str
    """

    names: list[str]
    named: bool
    spans: list[slice]

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch = path, scratch
        self.facts: dict[str, Any] = {}
        self.warnings: list[str] = []
        self.sql = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": str(scratch / "spill"),
                # Each thread has buffers of its own, and a batch has work for few of them.
                "threads": min(os.cpu_count() or 1, 4),
            }
        )
        # Caching and reading ahead would hold whole files and row groups in memory.
        self.sql.execute(
            "SET enable_progress_bar = false; SET enable_external_file_cache = false; "
            "SET disable_parquet_prefetching = true"
        )

    @property
    def n_rows(self) -> int:
        """The number of rows of data."""
        return self.spans[-1].stop if self.spans else 0

    def batches(self, title: str) -> Iterator[slice]:
        """Yield the span of each batch, with a progress bar."""
        yield from progress(title, self.spans)

    def _name_columns(self, header: Sequence[str] | None, width: int) -> None:
        self.named = header is not None
        given = [name or f"column{j + 1}" for j, name in enumerate(header or [""] * width)]
        self.names = distinct_names(given)
        self.warnings += [
            f"More than one column is named {shown(old)}. Column {j + 1} is called {shown(new)}."
            for j, (old, new) in enumerate(zip(given, self.names, strict=True))
            if old != new
        ]

    @abstractmethod
    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Return those of `columns` that hold numbers, or are plainly meant to."""

    @abstractmethod
    def require_numbers(self, columns: Sequence[int]) -> None:
        """Refuse a cell of `columns` that is neither a number nor missing. Precedes `numbers`."""

    @abstractmethod
    def _numbers(self, span: slice, columns: Sequence[int]) -> Array: ...

    @abstractmethod
    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Return a query for a batch's cells as they are. Column j is called cj."""

    def place(self, row: int) -> str:
        """Say where a row of data is, in the words of the file's format."""
        return f"row {row + 1}"

    def numbers(self, span: slice, columns: Sequence[int]) -> Array:
        """Return a batch as a new float64 array, with NaN for what is missing."""
        block = self._numbers(span, columns)
        if (huge := np.abs(block) > _LARGEST).any():
            row, at = np.argwhere(huge)[0]
            text = self.texts(span, columns[at])[row]
            raise UsageError(
                f"{self.path}, {self.place(span.start + row)}: {shown(text)} in column "
                f"{shown(self.names[columns[at]])} is infinite or beyond ±{_LARGEST:g}. Correct "
                "the cell, empty it, or leave the column out with --ignore."
            )
        return block

    def texts(self, span: slice, column: int) -> list[str]:
        """Return one column of a batch as text, with "" for an empty cell."""
        query = f"SELECT coalesce(c{column}::VARCHAR, '') AS t FROM ({self.select(span, [column])})"
        return list(self.sql.execute(query).fetchnumpy()["t"])
