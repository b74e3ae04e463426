"""Tables of every format behind one interface, read in batches."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import UsageError
from ..options.job import Reading
from .arff import arff_table
from .arrays import npy_table
from .base import Table
from .pairs import from_pairs
from .parquet import ParquetTable, damage_reported
from .records import text_records
from .sheets import sheet_records
from .statistical import READERS, statistical_table
from .text import TextTable
from .transposed import records_of, transposed
from .triangles import squared
from .typed import TypedTable

_TYPED: dict[str, Callable[[Reading, Path], TypedTable]] = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], ParquetTable),
    **dict.fromkeys(READERS, statistical_table),
    ".npy": npy_table,
    ".arff": arff_table,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FOREIGN = (
    ".rds", ".rda", ".rdata", ".mat", ".npz", ".h5", ".hdf5", ".feather", ".pkl", ".json",
    ".jsonl", ".numbers", ".zip", ".bz2", ".xz",
)  # fmt: skip


def _check(reading: Reading, suffix: str) -> None:
    path = reading.path
    if not path.exists() or path.is_dir():
        fault = "is a folder" if path.is_dir() else "does not exist"
        raise UsageError(f"{path} {fault}. Give the path of a table, such as a CSV or .xlsx file.")
    if path.is_file() and path.stat().st_size == 0:
        raise UsageError(f"{path} is empty. Save or export the table again.")
    if suffix in _FOREIGN:
        raise UsageError(
            f"{path}: kernfold reads no {suffix} files. Unpack or export the table as CSV, .xlsx "
            "or Parquet."
        )
    if reading.sheet is not None and suffix not in _WORKBOOKS:
        raise UsageError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if suffix in _TYPED and (reading.skip_rows or reading.header is not None):
        raise UsageError(
            f"A {suffix} file holds only rows of data. Leave out --skip-rows, --header and "
            "--no-header."
        )


@contextlib.contextmanager
def open_table(
    reading: Reading, scratch: Path, expected: frozenset[str] = frozenset()
) -> Iterator[Table]:
    """Open a table by its extension. A first row with a name in `expected` is a header."""
    suffix = reading.path.suffix.lower()
    if reading.path.name.lower().endswith(".arff.gz"):
        suffix = ".arff"
    _check(reading, suffix)
    table: Table
    with contextlib.ExitStack() as stack:
        if suffix in _TYPED:
            if _TYPED[suffix] is ParquetTable:
                stack.enter_context(damage_reported(reading.path))
            table = stack.enter_context(contextlib.closing(_TYPED[suffix](reading, scratch)))
            # A bare matrix, which has no names, was transposed as it was opened.
            records = None
            if reading.transpose and table.named and table.n_rows:
                records = records_of(table)
        else:
            read = sheet_records if suffix in _WORKBOOKS else text_records
            records = stack.enter_context(read(reading))
        if records is not None:
            if reading.transpose:
                records = transposed(records, reading)
            elif reading.distances:
                records = squared(records, reading)
            table = TextTable(records, reading, scratch, expected)
            stack.callback(table.close)
        if table.n_rows == 0:
            raise UsageError(f"{reading.path} has no rows of data. Save or export the table again.")
        if reading.distances and (square := from_pairs(table, reading, scratch)):
            table = stack.enter_context(contextlib.closing(square))
        yield table
