"""Tables of every format behind one interface, read in batches."""

from pathlib import Path

from .._options import Reading, UsageError
from .base import Table
from .binary import NpyTable, ParquetTable
from .records import sheet_records, text_records
from .text import TextTable

_BINARY = {".parquet": ParquetTable, ".parq": ParquetTable, ".pq": ParquetTable, ".npy": NpyTable}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_table(reading: Reading, scratch: Path, expected: frozenset[str] = frozenset()) -> Table:
    """Open a table by its extension. A first row with a name in `expected` is a header."""
    path, suffix = reading.path, reading.path.suffix.lower()
    if not path.exists() or path.is_dir():
        fault = "is a folder" if path.is_dir() else "does not exist"
        raise UsageError(f"{path} {fault}. Give the path of a CSV, .xlsx, Parquet or .npy file.")
    if path.is_file() and path.stat().st_size == 0:
        raise UsageError(f"{path} is empty. Save or export the table again.")
    if reading.sheet is not None and suffix not in _WORKBOOKS:
        raise UsageError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    if suffix in _BINARY:
        if reading.skip_rows or reading.header is not None:
            raise UsageError(
                f"A {suffix} file holds only rows of data. Leave out --skip-rows, --header and "
                "--no-header."
            )
        table: Table = _BINARY[suffix](path, scratch)
    else:
        with (sheet_records if suffix in _WORKBOOKS else text_records)(reading) as records:
            table = TextTable(records, reading, scratch, expected)
    if table.n_rows == 0:
        raise UsageError(f"{path} has no rows of data. Save or export the table again.")
    return table
