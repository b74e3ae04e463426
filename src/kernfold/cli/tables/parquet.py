"""A Parquet file, read in place."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import numpy as np

from ..._arrays import Array, spans
from ..errors import UsageError
from ..options.job import Reading
from ..scratch import mapped
from ..words import shown
from .base import MOST_BATCH_ROWS
from .sql import file_literal
from .typed import TypedTable

_WIDE = 500
"""From so many features on, they are copied to a temporary file once, and read from there."""

_NUMBER_TYPE = re.compile(
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]*\)|BOOLEAN"
)
_MOST_DIGITS = 38  # DuckDB reads a longer decimal as a float64.


@contextlib.contextmanager
def damage_reported(path: Path, *others: type[Exception]) -> Iterator[None]:
    """Report DuckDB's errors and `others` as damage, which shows only when a page is read."""
    kinds: tuple[type[Exception], ...] = (duckdb.Error, UnicodeDecodeError, *others)
    try:
        yield
    except kinds as error:
        # These two come from the scratch space or the outputs as well.
        outside = isinstance(error, duckdb.IOException | duckdb.OutOfMemoryException)
        if outside and path.name not in str(error):
            raise
        raise UsageError(
            f"{path} cannot be read as Parquet: {str(error).splitlines()[0][:200]}. Check that "
            "the file is whole and undamaged, and that its extension matches its format."
        ) from error


class ParquetTable(TypedTable):
    """Read by DuckDB a range of rows at a time."""

    def __init__(self, reading: Reading, scratch: Path) -> None:
        super().__init__(reading, scratch)
        self._path = file_literal(self.path)
        self._file = f"read_parquet({self._path}, hive_partitioning = false)"
        self._copies: dict[tuple[int, ...], Array] = {}
        self.sql.execute("SET parquet_metadata_cache = true")
        kinds = self._values(f"SELECT column_type FROM (DESCRIBE FROM {self._file})")
        fields = self._fields()
        if len(fields) != len(kinds):
            raise duckdb.InvalidInputException("its schema contradicts itself")
        self._name_columns([name.strip() for name, _ in fields], len(fields))
        # A column of this name would hide DuckDB's own.
        hides = "file_row_number" in map(str.lower, self.names)
        self._alias = f"AS t({', '.join(f'c{j}' for j in range(len(self.names)))})" if hides else ""
        self._cut_into_batches(self._values(f"SELECT count(*) FROM {self._file}").pop())
        index = self._pandas_index()
        self._rounded: dict[int, str] = {}
        self._as_text: set[int] = set()
        for j, ((name, digits), kind) in enumerate(zip(fields, kinds, strict=True)):
            if _NUMBER_TYPE.fullmatch(kind):
                self.of_numbers.add(j)
            if kind == "BOOLEAN" or name in index:
                self.not_offered.add(j)
            if kind == "DOUBLE" and digits > _MOST_DIGITS:
                self._rounded[j] = name

    def _values(self, query: str) -> list:
        return [value for (value,) in self.sql.execute(query).fetchall()]

    def _pandas_index(self) -> list[object]:
        """Return the names of the columns in which pandas stored a frame's index."""
        query = f"SELECT value FROM parquet_kv_metadata({self._path}) WHERE key = 'pandas'"
        with contextlib.suppress(ValueError, LookupError, TypeError):
            return list(json.loads(self._values(query)[0])["index_columns"])
        return []

    def _fields(self) -> list[tuple[str, int]]:
        """Return each column's name, and its digits if it is a decimal.

        A query's own names will not do: DuckDB renames those that differ only by letter case.
        """
        query = f"SELECT name, precision, num_children FROM parquet_schema({self._path})"
        fields = []
        nested = 0  # The schema is a tree, listed depth first after its root.
        for name, digits, children in self.sql.execute(query).fetchall()[1:]:
            if nested:
                nested -= 1
            else:
                fields.append((name, digits or 0))
            nested += children or 0
        return fields

    def check_carried(self, columns: Sequence[int]) -> None:
        """Have pyarrow read as text the decimals that are too long for DuckDB, or warn of them."""
        long = [j for j in columns if j in self._rounded]
        if not long:
            return
        try:
            import pyarrow as pa
            from pyarrow.parquet import ParquetFile
        except ImportError:
            self._warn_of(
                long,
                lambda j: (
                    f"Column {shown(self.names[j])} is a decimal of over {_MOST_DIGITS} digits, "
                    "and keeps only about 16 of them here. To keep them all: pip install pyarrow"
                ),
            )
            return
        with damage_reported(self.path, pa.ArrowException, OSError), ParquetFile(self.path) as file:
            stored = file.read([self._rounded[j] for j in long])
        texts = {f"text{j}": stored[self._rounded[j]].cast(pa.large_string()) for j in long}
        self.sql.register("digits", pa.table({"row": np.arange(self.n_rows), **texts}))
        self._as_text = set(long)

    def _read(self, span: slice, columns: Sequence[int], out: Array) -> Array:
        """Fill `out`, which has a row for each column."""
        for part in self._few_at_a_time(columns):
            casts = ", ".join(f"coalesce(c{j}::DOUBLE, 'NaN') AS x{j}" for j in columns[part])
            query = f"SELECT {casts} FROM ({self.select(span, columns[part])})"
            np.stack(list(self.sql.execute(query).fetchnumpy().values()), out=out[part])
        return out

    def _stored(self, span: slice, columns: Sequence[int]) -> Array:
        if len(columns) < _WIDE:
            return self._read(span, columns, np.empty((len(columns), span.stop - span.start))).T
        # A wide batch has far fewer rows than a page, so each page would be decoded many times.
        key = tuple(columns)
        if key not in self._copies:
            copy = mapped((len(key), self.n_rows))
            self._copies[key] = copy
            for rows in spans(self.n_rows, MOST_BATCH_ROWS):
                self._read(rows, columns, copy[:, rows])
        return np.array(self._copies[key][:, span]).T

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Filter on the row number, which lets DuckDB pass over the other row groups."""
        cells = ", ".join(f"#{j + 1} AS c{j}" for j in columns)
        query = (
            f"SELECT {cells} FROM {self._file} {self._alias} "
            f"WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"
        )
        if self._as_text.isdisjoint(columns):
            return query
        cells = ", ".join(f"text{j} AS c{j}" if j in self._as_text else f"c{j}" for j in columns)
        texts = f"FROM digits WHERE row >= {span.start} AND row < {span.stop}"
        return f"SELECT {cells} FROM ({query}) POSITIONAL JOIN ({texts})"
