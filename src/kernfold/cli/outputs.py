"""Writing the result in batches, and every output whole or not at all."""

import contextlib
import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .._arrays import Array
from .._store.atomic import replacing
from .errors import UsageError
from .options.job import Outputs
from .report.report import Report
from .tables import Table
from .tables.base import distinct_names
from .tables.cells import NUMBER
from .tables.sql import as_columns, file_literal, literal, mapped_cells
from .words import listed, shown

_TABLE_FORMATS = (".csv", ".tsv", ".parquet")
_PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp")
_FORMATS = {"-o": _TABLE_FORMATS, "--plot": _PLOT_FORMATS, "--report": (".html", ".htm")}
_FORMULA = r"(?s)^(?:[\t\r]|\s*[-+=@].)"
_HARMLESS = f"{NUMBER}|-inf"


def _files(outputs: Outputs) -> dict[str, Path]:
    table = None if outputs.piped else outputs.table
    paths = {"-o": table, "--plot": outputs.plot, "--save": outputs.model, "--report": outputs.page}
    return {flag: path for flag, path in paths.items() if path is not None}


def _same(a: Path, b: Path) -> bool:
    return (
        a.samefile(b) if a.exists() and b.exists() else os.path.realpath(a) == os.path.realpath(b)
    )


def check_outputs(outputs: Outputs, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    for name, value in vars(outputs.plot_options).items():
        if value and not outputs.drawn:
            raise UsageError(f"--{name} needs a picture. Add --plot FILE or --report FILE.html.")
    taken = dict.fromkeys(inputs, "an input, and would be overwritten")
    for flag, path in _files(outputs).items():
        folder = Path(os.path.realpath(path)).parent
        formats = _FORMATS.get(flag)
        if clash := next((other for other in taken if _same(path, other)), None):
            fault = f"is {taken[clash]}. Choose another file"
        elif path == Path("-") or (path.exists() and not path.is_file()):
            fault = "is not a file. Give the name of a file"
        elif formats and path.suffix.lower() not in formats:
            fault = f"has no known format. End the name in one of {listed(formats)}"
        elif not folder.is_dir():
            fault = "is in a folder that does not exist. Create the folder first"
        elif not all(os.access(p, os.W_OK) for p in (folder, path) if p.exists()):
            fault = "cannot be written: permission is denied. Choose another file"
        else:
            taken[path] = f"also given to {flag}"
            continue
        raise UsageError(f"{flag} {path} {fault}.")


@contextlib.contextmanager
def drafts(outputs: Outputs, report: Report) -> Iterator[Outputs]:
    """Yield stand-ins for the output files. They take their places once all are whole."""
    files = _files(outputs)
    with contextlib.ExitStack() as stack:
        made = {flag: stack.enter_context(replacing(path)) for flag, path in files.items()}
        table = made.get("-o", outputs.table)
        page = made.get("--report")
        yield Outputs(table, made.get("--plot"), made.get("--save"), page=page)
    report.record(written=[str(path) for path in files.values()])
    if files:
        report.heading(f"Wrote {listed(files.values())}")
    elif not outputs.piped:
        report.heading(
            "Nothing was written. Add -o FILE for the result, --plot FILE or --report FILE.html."
        )


def _inert(text: str) -> str:
    """Keep a spreadsheet from running a column's name as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text) else text


def _inert_sql(cell: str) -> str:
    """Do what `_inert` does, to a column."""
    text = f"{cell}::VARCHAR"
    return (
        f"if(regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, "
        f"{literal(_HARMLESS)}), '''' || {text}, {text})"
    )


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
        if changed := [
            f"{shown(a)} as {shown(b)}" for a, b in zip(before, after, strict=True) if a != b
        ]:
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
        return as_columns(mapped_cells(lists, _inert_sql("cell")), self._carried)

    def add(self, span: slice, complete: Array, results: dict[str, Array]) -> None:
        """Write the `results` of the `complete` rows. Other rows, and masked cells, are empty."""
        if not self._names:
            self._name_columns(list(results))
            self._batch_rows = len(complete)
        parquet = self._format == ".parquet"
        cells = [f"c{j}" for j in self._carried]
        arrays = {}
        for i, values in enumerate(results.values()):
            kind = values.dtype.kind
            if kind == "f":
                # DuckDB takes NumPy's NaN for an empty cell.
                arrays[f"r{i}"] = np.full(len(complete), np.nan, values.dtype)
                arrays[f"r{i}"][complete] = values
                cells.append(f"r{i}")
                continue
            is_text = kind not in "biu"
            empty = (
                np.full(len(complete), "", object)
                if is_text
                else np.zeros(len(complete), values.dtype)
            )
            arrays[f"r{i}"] = empty
            arrays[f"has{i}"] = complete.copy()
            arrays[f"r{i}"][complete] = np.asarray(values, str if is_text else None)
            arrays[f"has{i}"][complete] = ~np.ma.getmaskarray(values)
            cell = f"CASE WHEN has{i} THEN r{i} END"
            cells.append(_inert_sql(cell) if is_text and not parquet else cell)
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
        writer.writerow(map(_inert, self._names))
        file.write(header.getvalue().encode())
        for part in self._parts:
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)
            part.unlink()
        file.flush()
