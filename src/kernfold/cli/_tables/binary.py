"""Parquet and .npy files, whose columns have types. Both are read where they lie."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ..._arrays import Array, spans
from .._options import UsageError, shown
from .base import MOST_BATCH_ROWS, Table, file_literal
from .cells import is_number

_BATCH_CELLS = 2**22
_COLUMNS_AT_ONCE = 64
_WIDE = 500
_NUMBER_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]*\)")


def _batches(rows: int, width: int) -> list[slice]:
    return spans(rows, min(MOST_BATCH_ROWS, _BATCH_CELLS // max(width, 1) + 1))


class ParquetTable(Table):
    """A Parquet file, read by DuckDB a range of rows at a time."""

    def __init__(self, path: Path, scratch: Path) -> None:
        super().__init__(path, scratch)
        self._file = f"{file_literal(path)}, hive_partitioning = false"
        self._copies: dict[tuple[int, ...], Array] = {}
        self.sql.execute("SET parquet_metadata_cache = true")
        schema = self._run(f"DESCRIBE FROM read_parquet({self._file})")
        self._types = list(schema["column_type"])
        self._name_columns([name.strip() for name in schema["column_name"]], len(self._types))
        # A column of this name would hide DuckDB's own.
        hides = "file_row_number" in map(str.lower, self.names)
        self._alias = f"AS t({', '.join(f'c{j}' for j in range(len(self.names)))})" if hides else ""
        rows = self._run(f"SELECT count(*) AS n FROM read_parquet({self._file})")["n"][0]
        self.spans = _batches(int(rows), len(self._types))

    def _run(self, query: str) -> dict[str, Any]:
        try:
            return self.sql.execute(query).fetchnumpy()
        except duckdb.Error as error:
            raise UsageError(
                f"{self.path} cannot be read as Parquet: {str(error).splitlines()[0]}. Check that "
                "the file is whole, and that its extension matches its format."
            ) from error

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Go by the columns' types, and point out numbers that are stored as text."""
        for j in (j for j in columns if self._types[j] == "VARCHAR"):
            cells = self.texts(slice(0, min(self.n_rows, 100)), j)
            if 2 * sum(is_number(cell) and not cell.isdecimal() for cell in cells) > len(cells):
                self.warnings.append(
                    f"Column {shown(self.names[j])} holds numbers as text, so it is carried "
                    "through. Say so with --ignore, or make it a feature with --columns."
                )
        return [j for j in columns if _NUMBER_TYPE.fullmatch(self._types[j])]

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Let a column of another type pass if every value converts."""
        for j in (j for j in columns if not _NUMBER_TYPE.fullmatch(self._types[j])):
            wrong = self._run(
                f"SELECT c{j}::VARCHAR AS t FROM ({self.select(slice(0, self.n_rows), [j])}) "
                f"WHERE c{j} IS NOT NULL AND try_cast(c{j} AS DOUBLE) IS NULL LIMIT 1"
            )["t"]
            if len(wrong):
                raise UsageError(
                    f"{self.path}: {shown(wrong[0])} in column {shown(self.names[j])} is not a "
                    "number. Choose columns of numbers with --columns."
                )

    def _read(self, span: slice, columns: Sequence[int], out: Array) -> Array:
        """Fill `out`, which has a row for each column."""
        # DuckDB holds a few pages of each column that a query reads.
        step = max(_COLUMNS_AT_ONCE, min(_BATCH_CELLS // self.n_rows, 2000))
        for part in spans(len(columns), step):
            casts = ", ".join(f"coalesce(c{j}::DOUBLE, 'NaN') AS x{j}" for j in columns[part])
            query = f"SELECT {casts} FROM ({self.select(span, columns[part])})"
            np.stack(list(self._run(query).values()), out=out[part])
        return out

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        if len(columns) < _WIDE:
            return self._read(span, columns, np.empty((len(columns), span.stop - span.start))).T
        # A wide batch has far fewer rows than a page, so each page would be decoded many times.
        if (key := tuple(columns)) not in self._copies:
            path = self.scratch / f"columns{len(self._copies)}"
            copy = self._copies[key] = np.memmap(path, np.float64, "w+", 0, (len(key), self.n_rows))
            for rows in spans(self.n_rows, MOST_BATCH_ROWS):
                self._read(rows, columns, copy[:, rows])
        return np.array(self._copies[key][:, span]).T

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Filter on the row number, which lets DuckDB pass over the other row groups."""
        cells = ", ".join(f"#{j + 1} AS c{j}" for j in columns)
        return (
            f"SELECT {cells} FROM read_parquet({self._file}) {self._alias} "
            f"WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"
        )


class NpyTable(Table):
    """A memory-mapped .npy file: a matrix of numbers, or an array of records with named fields."""

    def __init__(self, path: Path, scratch: Path) -> None:
        super().__init__(path, scratch)
        try:
            array: Array = np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            raise UsageError(
                f"{path} cannot be read as .npy: {error}. Save an array of numbers with numpy.save."
            ) from error
        fields = array.dtype.names
        if array.ndim == 1 and not fields:
            array = array[:, None]
        self._array = array
        if fields and array.ndim == 1:
            self._columns = [array[name] for name in fields]
        else:
            self._columns = list(array.T) if array.ndim == 2 else [array]
        kinds = "biufUSM" if fields else "biuf"
        if any(column.ndim != 1 or column.dtype.kind not in kinds for column in self._columns):
            raise UsageError(
                f"{path} holds an array of {array.dtype} with shape {array.shape}. Save a "
                "two-dimensional array of real numbers, with a row for each sample."
            )
        self._name_columns(fields, len(self._columns))
        self.spans = _batches(len(array), len(self._columns))

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Go by the columns' types."""
        return [j for j in columns if self._columns[j].dtype.kind in "biuf"]

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Refuse a field of text or dates."""
        for j in set(columns) - set(self.numeric(columns)):
            raise UsageError(
                f"{self.path}: column {shown(self.names[j])} holds {self._columns[j].dtype}, not "
                "numbers. Choose columns of numbers with --columns."
            )

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        if self.named:
            return np.array([self._columns[j][span] for j in columns], np.float64).T
        return np.asarray(self._array[span].take(columns, axis=1), np.float64)

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Lend DuckDB a copy of the batch's columns, in types that it knows."""
        self.sql.register("batch", {f"c{j}": _plain(self._columns[j][span]) for j in columns})
        return "FROM batch"


def _plain(column: Array) -> Array:
    if column.dtype.kind in "USM":
        return column.astype(str).astype(object)
    if column.dtype.kind == "f" and column.itemsize not in (4, 8):
        return np.array(column, np.float64)
    return np.array(column, column.dtype.newbyteorder("="))
