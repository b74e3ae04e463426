"""Tables whose columns are NumPy arrays, and .npy files."""

import tokenize
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._arrays import Array
from ..errors import UsageError
from ..options.job import Reading
from .typed import TypedTable

_LONGEST_NPY_HEADER = 2**23  # NumPy's own limit has room for only about 500 named fields.


class ArrayTable(TypedTable):
    """An array for each column, in memory or mapped. In one of text, "" is an empty cell.

    Attributes
    ----------
    value_labels : dict
        By position, what a column of numbers shows as a label and in the result.
    """

    def __init__(
        self, reading: Reading, scratch: Path, header: Sequence[str] | None, columns: list[Array]
    ) -> None:
        super().__init__(reading, scratch)
        self._columns = columns
        self.value_labels: dict[int, Array] = {}
        self.of_numbers = {j for j, column in enumerate(columns) if column.dtype.kind in "biuf"}
        self._name_columns(header, len(columns))
        self._cut_into_batches(len(columns[0]) if columns else 0)

    def _stored(self, span: slice, columns: Sequence[int]) -> Array:
        return np.array([self._columns[j][span] for j in columns], np.float64).T

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Give DuckDB a copy of the batch's columns, in types that it knows."""
        batch = {f"c{j}": _plain(self.value_labels.get(j, self._columns[j])[span]) for j in columns}
        self.sql.register("batch", batch)
        cells = (
            f"nullif({name}, '') AS {name}" if column.dtype == object else name
            for name, column in batch.items()
        )
        return f"SELECT {', '.join(cells)} FROM batch"


class _MatrixTable(ArrayTable):
    def __init__(self, reading: Reading, scratch: Path, matrix: Array) -> None:
        super().__init__(reading, scratch, None, list(matrix.T))
        self._matrix = matrix

    def _stored(self, span: slice, columns: Sequence[int]) -> Array:
        return np.asarray(self._matrix[span].take(columns, axis=1), np.float64)


def plain_column(numbers: Array) -> Array:
    """Return float64 numbers as integers if they all are, so that they show with no point."""
    is_whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64) if is_whole else numbers


def _plain(column: Array) -> Array:
    if column.dtype.kind == "S":
        return np.char.decode(column, "utf-8", "replace").astype(object)
    if column.dtype.kind == "U":  # Damage can leave a number that stands for no letter.
        column = column.astype(column.dtype.newbyteorder("<"))
        letters = column.tobytes().decode("utf-32-le", "replace").encode("utf-32-le")
        return np.frombuffer(letters, column.dtype).astype(object)
    if column.dtype.kind == "M":
        return column.astype(str).astype(object)
    if column.dtype.kind == "f" and column.itemsize not in (4, 8):
        return np.array(column, np.float64)
    return np.array(column, column.dtype.newbyteorder("="))


def npy_table(reading: Reading, scratch: Path) -> ArrayTable:
    """Map a matrix of numbers, transposed if `reading` says so, or records with named fields."""
    path = reading.path
    try:
        array = np.lib.format.open_memmap(path, mode="r", max_header_size=_LONGEST_NPY_HEADER)
    except (ValueError, SyntaxError, TypeError, OverflowError, tokenize.TokenError) as error:
        raise UsageError(
            f"{path} cannot be read as .npy: {error}. Save an array of numbers with numpy.save."
        ) from error
    if array.dtype.kind in "biuf" and array.ndim in (1, 2):
        matrix = array if array.ndim == 2 else array[:, None]
        return _MatrixTable(reading, scratch, matrix.T if reading.transpose else matrix)
    fields = array.dtype.names or ()
    columns = [array[name] for name in fields]
    if not columns or any(c.ndim != 1 or c.dtype.kind not in "biufUSM" for c in columns):
        raise UsageError(
            f"{path} holds an array of {array.dtype} with shape {array.shape}. Save a "
            "two-dimensional array of real numbers, with a row for each sample."
        )
    return ArrayTable(reading, scratch, fields, columns)
