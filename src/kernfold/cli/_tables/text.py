"""A table whose cells are text, from a delimited file or a sheet.

The rows are checked once and set aside in batches, with control characters between cells and
between rows. DuckDB reads the cells of a batch as one long column, so a table of 50,000 columns
costs no more than a tall one of the same size.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..._arrays import Array
from .._options import Reading, UsageError, counted, shown
from .base import MOST_BATCH_ROWS, Table, file_literal, literal, progress
from .cells import PADDING, Form, reading_query, shared_unit
from .layout import Record, extent, find_layout, footer_length
from .records import CELL_END, Packed, Records

_ROW_END = "\x1e"
_BATCH_CELLS = 2**19
_HEAD_ROWS, _HEAD_CELLS, _TAIL_ROWS = 300, 50_000, 30


class TextTable(Table):
    """Rows of text. What the columns hold is judged from every cell."""

    def __init__(
        self, records: Records, reading: Reading, scratch: Path, expected: frozenset[str]
    ) -> None:
        super().__init__(reading.path, scratch)
        self._reading, self._delimiter = reading, records.delimiter
        self._unit = "line" if records.sheet is None else "row"
        self.spans = []
        # CELL_END counts as white space, so this drops rows of bare delimiters too.
        rows = (record for record in records.rows if record[1].strip())
        first = _head(rows)
        head = _unpacked(first)
        if not head:
            return
        self._layout = layout = find_layout(head, reading, expected)
        self._name_columns(layout.header, layout.width)
        self._counts = np.zeros((layout.width, len(Form)), np.int64)
        self._first_rows = [cells for _, cells in head[layout.start :]]
        self._marks: dict[int, str] = {}
        self.facts = {
            "sheet": records.sheet,
            "delimiter": records.delimiter,
            "title_rows_skipped": len(layout.titles) + (reading.skip_rows or 0),
        }
        if layout.row_names:
            self.warnings.append(
                "The header is one name short, so the first column was taken for row names."
            )
        self._pass_over(layout.units, "a row of units")
        self._store_all(itertools.chain(first[layout.start :], rows), head[layout.start :])

    def _pass_over(self, records: list[Record], what: str) -> None:
        self.warnings += [
            f"Skipped {self._unit} {line} as {what}: {self._row_text(cells)}."
            for line, cells in records
        ]

    def _row_text(self, cells: list[str]) -> str:
        return shown((self._delimiter or ", ").join(c.strip() for c in cells[: extent(cells)]))

    def _store_all(self, rows: Iterator[Packed], head: list[Record]) -> None:
        size = min(MOST_BATCH_ROWS, _BATCH_CELLS // self._layout.width + 1)
        pending = list(itertools.islice(rows, size + _TAIL_ROWS))
        # DuckDB reads the cells of one batch while Python checks the rows of the next.
        with progress("Reading", unit=" rows") as bar, ThreadPoolExecutor(1) as pool:
            last = pool.submit(lambda: None)
            while len(pending) == size + _TAIL_ROWS:
                stored = self._store(pending[:size])
                last.result()
                last = pool.submit(self._read_cells, *stored)
                bar.update(size)
                pending = pending[size:]
                pending += itertools.islice(rows, size)
            last.result()
        kept = len(pending) - footer_length(_unpacked(pending[-_TAIL_ROWS:]), head, self._layout)
        self._pass_over(_unpacked(pending[kept:]), "a total or a note")
        self.facts["footer_rows_skipped"] = len(pending) - kept
        if kept:
            self._read_cells(*self._store(pending[:kept]))

    def _squared(self, line: int, row: str) -> str:
        """Drop the blank cells that end a row, or say that it is ragged."""
        cells = row.split(CELL_END)
        width, used = self._layout.width, extent(cells)
        if used == width or (used < width <= len(cells) and len(cells) >= self._layout.length):
            return CELL_END.join(cells[:width])
        usual = max(width, self._layout.length) if used < width else width
        raise UsageError(
            f"{self.path}, {self._unit} {line}: the row has {counted(len(cells), 'cell')} where "
            f"the table has {usual}: {self._row_text(cells)}. Correct the row, and put quotes "
            "around any cell that holds the delimiter. If the layout was misjudged, give "
            "--delimiter or --skip-rows."
        )

    def _file(self, span: slice, suffix: str) -> Path:
        return self.scratch / f"batch{span.start}{suffix}"

    def _store(self, records: list[Packed]) -> tuple[slice, list[int]]:
        """Write the next batch, and return its span and the lines of its rows."""
        width = self._layout.width
        regular = width - 1 if width >= self._layout.length else None
        rows = [r if r.count(CELL_END) == regular else self._squared(n, r) for n, r in records]
        if line := next((line for line, row in records if _ROW_END in row), None):
            raise UsageError(
                f"{self.path}, {self._unit} {line} holds the control character U+001E. Remove it."
            )
        span = slice(self.n_rows, self.n_rows + len(rows))
        self.spans.append(span)
        self._file(span, ".txt").write_bytes(_ROW_END.join(rows).encode())
        return span, [line for line, _ in records]

    def _read_cells(self, span: slice, lines: list[int]) -> None:
        """Find the form and the value of each cell of a batch, once and for all."""
        cells = f"SELECT unnest(cells) AS cell FROM ({self._rows_query(span)})"
        found = self.sql.execute(reading_query(cells)).fetchnumpy()
        forms, values = (np.reshape(found[key], (len(lines), -1)) for key in ("form", "value"))
        np.savez(self._file(span, ".npz"), forms=forms, values=values, lines=lines)
        for form in Form:
            self._counts[:, form] += (forms == form).sum(axis=0)

    def _load(self, span: slice, key: str) -> Array:
        with np.load(self._file(span, ".npz")) as arrays:
            return arrays[key]

    def _rows_query(self, span: slice) -> str:
        return (
            f"SELECT string_split(unnest(string_split(content, {literal(_ROW_END)})), "
            f"{literal(CELL_END)}) AS cells "
            f"FROM read_text({file_literal(self._file(span, '.txt'))})"
        )

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Give the cells without their padding."""
        cells = ", ".join(
            f"nullif(trim(cells[{j + 1}], {literal(PADDING)}), '') AS c{j}" for j in columns
        )
        return f"SELECT {cells} FROM ({self._rows_query(span)})"

    def texts(self, span: slice, column: int) -> list[str]:
        """Give the cells with their padding."""
        query = f"SELECT cells[{column + 1}] AS t FROM ({self._rows_query(span)})"
        return list(self.sql.execute(query).fetchnumpy()["t"])

    def place(self, row: int) -> str:
        """Give the line of the file, or the row of the sheet."""
        span = self.spans[bisect.bisect_right(self.spans, row, key=lambda s: s.stop)]
        return f"{self._unit} {self._load(span, 'lines')[row - span.start]}"

    def _first(self, column: int, *forms: Form) -> tuple[int, str]:
        """Find the first cell of a column that has one of `forms`: its row, and words for it."""
        hits = ((span, np.isin(self._load(span, "forms")[:, column], forms)) for span in self.spans)
        span, found = next(hit for hit in hits if hit[1].any())
        row = int(found.argmax())
        text = shown(self.texts(span, column)[row].strip())
        place = self.place(span.start + row)
        return span.start + row, f"{place}: {text} in column {shown(self.names[column])}"

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Take a column that is at least half numbers, unless they are codes such as 007."""
        chosen = []
        for j in columns:
            if j == 0 and self._layout.row_names:
                continue
            counts = self._counts[j]
            numbers, name = counts[Form.PLAIN :].sum(), shown(self.names[j])
            if counts[Form.ZERO_LED] and not counts[Form.POINT :].any():
                self.warnings.append(
                    f"Column {name} has leading zeros, like an ID, so it is carried through as "
                    "text. Say so with --ignore, or make it a feature with --columns."
                )
            elif numbers >= max(counts[Form.TEXT], 1):
                chosen.append(j)
            elif numbers:
                self.warnings.append(
                    f"Column {name} has {counted(numbers, 'number')} but is mostly text "
                    f"({self._first(j, Form.TEXT)[1]}), so it is carried through. Correct it, or "
                    "name it in --ignore."
                )
            elif unit := shared_unit([row[j] for row in self._first_rows if j < len(row)]):
                self.warnings.append(
                    f"Column {name} has the unit {shown(unit)} in its cells, so it is carried "
                    "through as text. Move the unit to the header, or name the column in --ignore."
                )
        return chosen

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Settle each column's decimal mark, and refuse the first cell that does not fit."""
        overall = _commoner_mark(self._counts[list(columns)].sum(axis=0))
        for j in columns:
            counts = self._counts[j]
            if counts[Form.TEXT]:
                row, cell = self._first(j, Form.TEXT)
                hint = " If that row is a header or a title, give --header or --skip-rows."
                raise UsageError(
                    f"{self.path}, {cell} is not a number. Correct the cell, empty it, or leave "
                    f"the column out with --ignore.{hint if row < 3 else ''}"
                )
            mark = self._reading.decimal or _commoner_mark(counts) or overall
            # Where semicolons part the cells, a point is as likely to set off thousands.
            doubts = [Form.OPEN_COMMA] + [Form.OPEN_POINT] * (self._delimiter == ";")
            if mark is None and counts[doubts].any():
                raise UsageError(
                    f"{self.path}, {self._first(j, *doubts)[1]} is ambiguous: the mark could set "
                    "off decimals or thousands. Name the decimal mark with --decimal . or "
                    "--decimal ,"
                )
            self._marks[j] = mark = mark or "."
            other = Form.COMMA if mark == "." else Form.POINT
            if counts[other]:
                raise UsageError(
                    f"{self.path}, {self._first(j, other)[1]} is not a number with the column's "
                    f"decimal mark, {mark!r}. Correct the cell, or name the mark with --decimal."
                )
        self.facts["decimal"] = "," if "," in self._marks.values() else "."

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        forms, values = (self._load(span, key).take(columns, axis=1) for key in ("forms", "values"))
        grouped = [Form.OPEN_COMMA if self._marks[j] == "." else Form.OPEN_POINT for j in columns]
        thousands = forms == np.array(grouped)
        values[thousands] = np.round(values[thousands] * 1000, 2)
        return values


def _commoner_mark(counts: Array) -> str | None:
    if not counts[Form.POINT] and not counts[Form.COMMA]:
        return None
    return "." if counts[Form.POINT] >= counts[Form.COMMA] else ","


def _unpacked(rows: list[Packed]) -> list[Record]:
    return [(line, row.split(CELL_END)) for line, row in rows]


def _head(rows: Iterator[Packed]) -> list[Packed]:
    """Take the first rows: fewer of them if they are wide."""
    head, cells = [], 0
    for line, row in rows:
        head.append((line, row))
        cells += row.count(CELL_END)
        if len(head) == _HEAD_ROWS or (cells > _HEAD_CELLS and len(head) > 12):
            break
    return head
