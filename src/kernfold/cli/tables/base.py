"""What a table offers, whatever its format."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from tqdm import tqdm

from ..._arrays import Array, spans
from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, listed, shown, typed
from .missing import Markers

MOST_BATCH_ROWS = 2**17
"""About one row group of a Parquet file that DuckDB writes."""

BATCH_CELLS = 2**22
"""The values in a batch: 32 MB as numbers."""

MOST_PLACES = 12
"""The lines that one message names."""

_MOST_WARNINGS_OF_A_KIND = 5

_MOST_MIXED_VALUES = 8
"""A column of numbers and words with more values than this holds measurements and mistakes."""

_LARGEST = 1e140  # Squares of larger numbers, summed, would overflow.


def distinct_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Add _2, _3, ... to each name that comes earlier or is `taken`."""
    seen = set(taken)
    reserved = {*names, *taken}
    result = []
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
    unit : str
        What the file's format calls the place of a row of data.
    facts : dict
        How the file was read, for the report.
    warnings : list of str
    skipped : list of str
        The first cell of each row that was passed over between the header and the data, or below.
    nominal : set of int
        The columns that the file declares to be categories, though they may look like numbers.
    not_offered : set of int
        The columns that are no measurements, such as an index: features only if --columns says so.
    no_samples : list of str
        The headings of the file's columns that --transpose left out.
    joined : range
        The columns that come from --metadata.
    markers : Markers
    """

    names: list[str]
    named: bool
    spans: list[slice]
    unit = "row"
    joined = range(0)

    def __init__(self, reading: Reading, scratch: Path) -> None:
        self.path = reading.path
        self.scratch = scratch
        self.markers = Markers(reading.missing, reading.not_missing)
        self.facts: dict[str, Any] = {"transposed": True} if reading.transpose else {}
        self.skipped: list[str] = []
        self.nominal: set[int] = set()
        self.not_offered: set[int] = set()
        self.no_samples: list[str] = []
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
        # An array of objects is text. DuckDB would guess its type from a few of its cells.
        self.sql.execute("SET pandas_analyze_sample = 0")
        # The search for repeated expressions takes time in the square of the number of columns.
        self.sql.execute("SET disabled_optimizers = 'common_subexpressions'")

    def close(self) -> None:
        """Let go of the files."""
        self.sql.close()

    @property
    def n_rows(self) -> int:
        """The number of rows of data."""
        return self.spans[-1].stop if self.spans else 0

    def batches(self, title: str, width: int = 1) -> Iterator[slice]:
        """Yield spans of rows, with a progress bar, short enough to hold `width` values a row."""
        for batch in progress(title, self.spans):
            for part in spans(batch.stop - batch.start, BATCH_CELLS // width + 1):
                yield slice(batch.start + part.start, batch.start + part.stop)

    def _warn_of(self, columns: Sequence[int], message: Callable[[int], str]) -> None:
        """Give the first few of `columns` a warning each, and list the rest after the last."""
        self.warnings += map(message, columns[:_MOST_WARNINGS_OF_A_KIND])
        if rest := [shown(self.names[j]) for j in columns[_MOST_WARNINGS_OF_A_KIND:]]:
            more = counted(len(rest), "more column")
            self.warnings[-1] += f" The same goes for {more}: {listed(rest, 5)}."

    def _name_columns(self, header: Sequence[str] | None, width: int) -> None:
        self.named = header is not None
        given = [name or f"column{j + 1}" for j, name in enumerate(header or [""] * width)]
        self.names = distinct_names(given)
        self._warn_of(
            [j for j, name in enumerate(given) if name != self.names[j]],
            lambda j: (
                f"More than one column is named {shown(given[j])}. Column {j + 1} is called "
                f"{shown(self.names[j])}."
            ),
        )

    @abstractmethod
    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Return those of `columns` that hold numbers, or are plainly meant to."""

    @abstractmethod
    def _tally(self, columns: Sequence[int]) -> dict[int, Array]:
        """Count the numbers and the words in each of `columns` that could hold any words."""

    def textual(self, columns: Sequence[int]) -> list[int]:
        """Return those of `columns` that hold categories. A few typing errors do not count."""
        tallies = self._tally(columns).items()
        chosen = self.nominal | {j for j, (numbers, words) in tallies if words > numbers}
        # Such as 0, 1, 2, 3+.
        mixed = [j for j, (numbers, words) in tallies if numbers >= words > max(2, numbers / 10)]
        if mixed:
            cells = dict(zip(mixed, self.texts(self.spans[0], mixed).T, strict=True))
            mixed = [j for j in mixed if len(set(cells[j])) <= _MOST_MIXED_VALUES]
            self._warn_of(
                mixed,
                lambda j: (
                    f"Column {shown(self.names[j])} mixes numbers and words, so each of its values "
                    "is a category. If a word marks a missing value, name it in --missing."
                ),
            )
        chosen.update(mixed)
        return [j for j in columns if j in chosen]

    @abstractmethod
    def require_numbers(self, columns: Sequence[int]) -> None:
        """Refuse a cell of `columns` that is neither a number nor missing. Precedes `numbers`."""

    @abstractmethod
    def _numbers(self, span: slice, columns: Sequence[int]) -> Array: ...

    @abstractmethod
    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Return a query for a batch's cells as they are. Column j is called cj."""

    def check_carried(self, columns: Sequence[int]) -> None:  # noqa: B027
        """Get ready to give `columns` back as they are, or add a warning where that cannot be."""

    def text_lists(self, span: slice, columns: Sequence[int]) -> str:
        """Return a query for the same cells as text, in a list called `cells` for each row."""
        cells = ", ".join(f"c{j}::VARCHAR" for j in columns)
        return f"SELECT [{cells}] AS cells FROM ({self.select(span, columns)})"

    def position(self, row: int) -> int | str:
        """Return the number, in `unit`s, by which a user finds a row of data in the file."""
        return row + 1

    def place(self, *rows: int, total: int | None = None) -> str:
        """Say where some rows are, or the first few of `total`: "line 5", or "lines 5, 9"."""
        total = total or len(rows)
        unit = f"{self.unit}s" if total > 1 else self.unit
        return f"{unit} {listed(map(self.position, rows), MOST_PLACES, total)}"

    def cell(self, row: int, column: int) -> tuple[str, str]:
        """Return the text of a cell, and words for a message about it."""
        text = self.texts(slice(row, row + 1), [column])[0, 0].strip()
        return text, f"{self.place(row)}: {shown(text)} in column {shown(self.names[column])}"

    def _no_number(self, row: int, column: int, hint: str = "") -> UsageError:
        text, cell = self.cell(row, column)
        marker = typed(f'"{text[:80]}"' if "," in text else text[:80])
        return UsageError(
            f"{self.path}, {cell} is not a number. Correct the cell, empty it, or leave the column "
            f"out with --ignore. If it marks a missing value, give --missing={marker}.{hint}"
        )

    def numbers(self, span: slice, columns: Sequence[int]) -> Array:
        """Return a batch as a new float64 array, with NaN for what is missing."""
        # Sums round differently in the two memory orders, and every format should give one result.
        block = np.ascontiguousarray(self._numbers(span, columns))
        for code in self.markers.codes:
            block[block == code] = np.nan
        huge = np.abs(block) > _LARGEST
        if huge.any():
            row, at = np.argwhere(huge)[0].tolist()
            raise UsageError(
                f"{self.path}, {self.cell(span.start + row, columns[at])[1]} is infinite or "
                f"beyond ±{_LARGEST:g}. Correct the cell, empty it, name it in --missing, or leave "
                "the column out with --ignore."
            )
        return block

    def texts(self, span: slice, columns: Sequence[int]) -> Array:
        """Return a batch as an array of str objects, with "" for an empty cell."""
        casts = ", ".join(f"coalesce(c{j}::VARCHAR, '') AS t{j}" for j in columns)
        found = self.sql.execute(f"SELECT {casts} FROM ({self.select(span, columns)})").fetchnumpy()
        return np.array(list(found.values()), object).T

    def first_rows(self, most: int) -> slice:
        """Return the span of up to `most` rows at the top, all within the first batch."""
        return slice(0, min(self.spans[0].stop, most))

    def all_texts(self, columns: Sequence[int]) -> Array:
        """Return the `texts` of every row."""
        return np.concatenate([self.texts(span, columns) for span in self.spans])

    def all_numbers(self, columns: Sequence[int]) -> Array:
        """Return the `numbers` of every row."""
        return np.concatenate([self.numbers(span, columns) for span in self.spans])
