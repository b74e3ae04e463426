"""Writing the result in batches, as CSV, TSV or Parquet."""

import csv
import io
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..._arrays import Array
from ..report.report import Report
from ..words import listed, shown
from .base import Table, distinct_names
from .cells import NUMBER
from .sql import as_columns, file_literal, literal, mapped_cells

_FORMULA = r"(?s)^(?:[\t\r]|\s*[-+=@].)"
"""Text that a spreadsheet would run as a formula."""

_HARMLESS = f"{NUMBER}|-inf"
"""Numbers, which may start with a sign as a formula does."""


def _escaped(text: str) -> str:
    """Put a quote before text that a spreadsheet would run as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text) else text


def _escaped_sql(cell: str) -> str:
    """Return an SQL expression that does to a cell what `_escaped` does."""
    text = f"{cell}::VARCHAR"
    return (
        f"if(regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, "
        f"{literal(_HARMLESS)}), '''' || {text}, {text})"
    )


def _for_every_row(i: int, values: Array, complete: Array) -> tuple[dict[str, Array], str]:
    """Spread column `i` of the results over a batch, leaving other rows than the `complete` empty.

    Return the arrays for DuckDB to read, and the SQL expression for the column.
    """
    if values.dtype.kind == "f":
        column = np.full(len(complete), np.nan, values.dtype)  # DuckDB takes NaN for an empty cell.
        column[complete] = values
        return {f"r{i}": column}, f"r{i}"
    if _is_text(values):
        column = np.full(len(complete), "", object)
        column[complete] = np.asarray(values, str)
    else:
        column = np.zeros(len(complete), values.dtype)
        column[complete] = np.asarray(values)
    present = complete.copy()
    present[complete] = ~np.ma.getmaskarray(values)
    return {f"r{i}": column, f"has{i}": present}, f"CASE WHEN has{i} THEN r{i} END"


def _is_text(values: Array) -> bool:
    return values.dtype.kind not in "biuf"


class ResultWriter:
    """Joins each batch of results to the columns that are carried through."""

    def __init__(self, table: Table, carried: list[int], target: Path, report: Report) -> None:
        self._table = table
        self._carried = carried
        self._report = report
        self._format = target.suffix.lower()
        self._delimiter = "\t" if self._format == ".tsv" else ","
        self._names: list[str] = []
        self._parts: list[Path] = []
        self._batch_rows = 0

    def _name_columns(self, results: Sequence[str]) -> None:
        before = [self._table.names[j] for j in self._carried]
        after = distinct_names(before, taken=results)
        pairs = zip(before, after, strict=True)
        changed = [f"{shown(old)} as {shown(new)}" for old, new in pairs if old != new]
        if changed:
            self._report.warn(
                f"The result has columns of the same name, so it carries {listed(changed, 5)}."
            )
        self._names = [*after, *results]
        if self._format == ".parquet" and len(set(map(str.lower, self._names))) < len(self._names):
            self._report.warn(
                "Some columns of the result differ only by letter case, and in Parquet the later "
                "ones end in _1, _2, ... Write a .csv file to keep their names."
            )

    def _carried_query(self, span: slice) -> str:
        if self._format == ".parquet":
            return self._table.select(span, self._carried)
        lists = self._table.text_lists(span, self._carried)
        return as_columns(mapped_cells(lists, _escaped_sql("cell")), self._carried)

    def add(self, span: slice, complete: Array, results: dict[str, Array]) -> None:
        """Write the `results` of the `complete` rows. Other rows, and masked cells, are empty."""
        if not self._names:
            self._name_columns(list(results))
            self._batch_rows = len(complete)
        parquet = self._format == ".parquet"
        cells = [f"c{j}" for j in self._carried]
        arrays: dict[str, Array] = {}
        for i, values in enumerate(results.values()):
            column, cell = _for_every_row(i, values, complete)
            arrays |= column
            cells.append(_escaped_sql(cell) if _is_text(values) and not parquet else cell)
        self._table.sql.register("results", arrays)
        rows = "results"
        if self._carried:
            rows = f"({self._carried_query(span)}) POSITIONAL JOIN results"
        options = "FORMAT parquet, COMPRESSION uncompressed"
        if not parquet:
            options = f"FORMAT csv, HEADER false, DELIMITER {literal(self._delimiter)}"
            # A lone empty cell would be a blank line, which readers skip. Empty text gets quotes.
            cells = [f"coalesce({cells[0]}::VARCHAR, '')"] if len(cells) == 1 else cells
        self._parts.append(self._table.scratch / f"result{span.start}")
        columns = ", ".join(f"{cell} AS o{i}" for i, cell in enumerate(cells))
        query = f"SELECT {columns} FROM {rows}"
        self._table.sql.execute(f"COPY ({query}) TO {literal(self._parts[-1])} ({options})")

    def finish(self, draft: Path) -> None:
        """Join the batches in the file `draft`, or on standard output if that is "-"."""
        if draft == Path("-"):
            self._copy_text(sys.stdout.buffer)
        elif self._format != ".parquet":
            with draft.open("wb") as file:
                self._copy_text(file)
        else:
            quoted = ['"' + name.replace('"', '""') + '"' for name in self._names]
            columns = ", ".join(f"o{i} AS {name}" for i, name in enumerate(quoted))
            parts = ", ".join(map(file_literal, self._parts))
            # With more threads, those that run ahead hold their rows in memory.
            self._table.sql.execute(
                f"SET threads = 1; COPY (SELECT {columns} FROM read_parquet([{parts}], "
                f"hive_partitioning = false)) TO {literal(draft)} "
                f"(FORMAT parquet, ROW_GROUP_SIZE {max(self._batch_rows, 2048)})"
            )

    def _copy_text(self, file: BinaryIO) -> None:
        header = io.StringIO()
        writer = csv.writer(header, delimiter=self._delimiter, lineterminator="\n")
        writer.writerow(map(_escaped, self._names))
        file.write(header.getvalue().encode())
        for part in self._parts:
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)
            part.unlink()
        file.flush()
