"""The rows of a table of text, set aside on disk in batches.

A batch is one file of text, with control characters between cells and between rows, and one file of
what its cells mean. DuckDB reads the cells of a batch as one long column, so a table of 50,000
columns costs no more than a tall one of the same size.
"""

import bisect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ..._arrays import Array
from .cells import Form, reading_query
from .records import CELL_END
from .sql import file_literal, literal

ROW_END = "\x1e"


class TextBatches:
    """Batches of rows that all have `width` cells. A span of rows must lie within one batch.

    Attributes
    ----------
    spans : list of slice
        The rows of each batch.
    counts : ndarray of shape (width, len(Form))
        How many of each column's cells have each form, in the batches that have been parsed.
    """

    def __init__(self, sql: duckdb.DuckDBPyConnection, folder: Path, width: int) -> None:
        self._sql = sql
        self._folder = folder
        self.spans: list[slice] = []
        self.counts = np.zeros((width, len(Form)), np.int64)

    def _file(self, batch: slice, suffix: str) -> Path:
        return self._folder / f"batch{batch.start}{suffix}"

    def write(self, rows: list[str]) -> slice:
        """Add a batch, and return its span."""
        start = self.spans[-1].stop if self.spans else 0
        batch = slice(start, start + len(rows))
        self.spans.append(batch)
        self._file(batch, ".txt").write_bytes(ROW_END.join(rows).encode())
        return batch

    def _read_cells(self, batch: slice, missing: frozenset[str]) -> dict[str, Any]:
        cells = f"SELECT unnest(cells) AS cell FROM ({self._rows_query(batch)})"
        return self._sql.execute(reading_query(cells, missing)).fetchnumpy()

    def parse(self, batch: slice, lines: list[int], missing: frozenset[str]) -> None:
        """Find the form and the value of each cell of a batch, and store them with its lines."""
        found = self._read_cells(batch, missing)
        forms, values = (np.reshape(found[key], (len(lines), -1)) for key in ("form", "value"))
        np.savez(self._file(batch, ".npz"), forms=forms, values=values, lines=lines)
        for form in Form:
            self.counts[:, form] += (forms == form).sum(axis=0)

    def _batch_of(self, row: int) -> slice:
        return self.spans[bisect.bisect_right(self.spans, row, key=lambda span: span.stop)]

    def load(self, span: slice, key: str) -> Array:
        """Return the "forms", the "values" or the "lines" that `parse` stored for some rows."""
        batch = self._batch_of(span.start)
        with np.load(self._file(batch, ".npz")) as arrays:
            return arrays[key][span.start - batch.start : span.stop - batch.start]

    def _rows_query(self, span: slice) -> str:
        batch = self._batch_of(span.start)
        part = ""
        if span != batch:
            part = f"[{span.start - batch.start + 1}:{span.stop - batch.start}]"
        file = file_literal(self._file(batch, ".txt"))
        return (
            f"SELECT string_split(unnest(string_split(content, {literal(ROW_END)}){part}), "
            f"{literal(CELL_END)}) AS cells FROM read_text({file})"
        )

    def query(self, span: slice, columns: Sequence[int]) -> str:
        """Return a query for the text of some columns, in a list called `cells` for each row."""
        places = literal([j + 1 for j in columns])
        return (
            f"SELECT list_select(cells, {places}::INT[]) AS cells FROM ({self._rows_query(span)})"
        )
