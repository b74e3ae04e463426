"""A table whose cells are text, from a delimited file or a sheet.

The rows are checked once, and set aside in `TextBatches`. What each column holds, and which decimal
mark it has, is then judged from the forms of all its cells.
"""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..._arrays import Array
from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, shown, typed
from .base import MOST_BATCH_ROWS, Table, progress
from .batches import ROW_END, TextBatches
from .cells import PADDING, Form, is_number, shared_unit
from .footer import footer_length
from .layout import Record, extent, filled, find_layout
from .missing import NO_NUMBER
from .records import CELL_END, JoinedRow, Records
from .sql import as_columns, literal, mapped_cells
from .triangles import HEAD_OF_DISTANCES, triangle_in

_BATCH_CELLS = 2**19
"""A batch of text has fewer cells than one of numbers, since each takes more memory."""

_HEAD_ROWS = 300
"""The first rows, from which the layout is judged."""

_HEAD_CELLS = 50_000
"""Of a wide table, fewer rows are taken: about so many cells."""

_HEADINGS_OF_QIIME = ("#sampleid", "#sample id", "sample-id")

_TAIL_ROWS = 30
"""The last rows, among which totals and notes are looked for."""


class TextTable(Table):
    """The table that some `Records` hold, without its titles, units, totals and notes."""

    def __init__(
        self, records: Records, reading: Reading, scratch: Path, expected: frozenset[str]
    ) -> None:
        super().__init__(reading, scratch)
        self._reading = reading
        self._delimiter = records.delimiter
        self.unit = records.unit
        self.warnings += records.warnings
        self.no_samples = records.no_samples
        self.spans = []
        # CELL_END counts as white space, so this drops rows of bare delimiters too.
        rows = (record for record in records.rows if record[1].strip())
        first = self._without_types(_head(rows))
        self._top = first[:HEAD_OF_DISTANCES]
        head = self._unpacked(first)
        if not head:
            return
        layout = find_layout(head, records, reading, expected)
        self._layout = layout
        self._name_columns(layout.header, layout.width)
        if layout.row_names or records.row_names:
            self.not_offered.add(0)
        self._stored = TextBatches(self.sql, scratch, layout.width)
        self.spans = self._stored.spans
        self._first_rows = [cells for _, cells in head[layout.start :]]
        self._marks: dict[int, str] = {}
        self.facts |= {
            "sheet": records.sheet,
            "delimiter": records.delimiter,
            "title_rows_skipped": len(layout.titles) + records.titles + (reading.skip_rows or 0),
        }
        self.warnings += [f"{self.unit.title()} {line} {doubt}" for line, doubt in layout.doubts]
        self._pass_over(layout.units, "units, or more of the header")
        self._store_all(itertools.chain(first[layout.start :], rows), head[layout.start :])

    def _without_types(self, rows: list[JoinedRow]) -> list[JoinedRow]:
        """Take out QIIME's comments under its header, and its row of the columns' types."""
        kept = []
        is_under_header = False
        for line, row in rows:
            cells = [cell.strip().lower() for cell in row.split(CELL_END)]
            if cells[0] == "#q2:types":
                self.nominal = {j for j, kind in enumerate(cells) if kind == "categorical"}
                self.not_offered |= self.nominal
            elif not (is_under_header and cells[0].startswith("#") and not any(cells[1:])):
                kept.append((line, row))
            is_under_header |= cells[0] in _HEADINGS_OF_QIIME
        return kept

    def _unpacked(self, rows: list[JoinedRow]) -> list[Record]:
        """Split rows for the search of their layout, which knows only the usual missing values."""
        words = self.markers.words - NO_NUMBER
        records = []
        for line, row in rows:
            cells = row.split(CELL_END)
            marked = [cell.strip().lower() in words for cell in cells]
            # One such word in a row with no numbers is the name of a column.
            if sum(marked) > 1 or (any(marked) and any(map(is_number, cells))):
                cells = ["NA" if gap else cell for cell, gap in zip(cells, marked, strict=True)]
            records.append((line, cells))
        return records

    def _pass_over(self, records: list[Record], what: str) -> None:
        self.skipped += [cells[0] for _, cells in records]
        self.warnings += [
            f"Skipped {self.unit} {line} as {what}: {self._row_text(cells)}."
            for line, cells in records
        ]

    def _row_text(self, cells: list[str]) -> str:
        return shown((self._delimiter or ", ").join(c.strip() for c in cells[: extent(cells)]))

    def _store_all(self, rows: Iterator[JoinedRow], head: list[Record]) -> None:
        size = min(MOST_BATCH_ROWS, _BATCH_CELLS // self._layout.width + 1)
        pending = list(itertools.islice(rows, size + _TAIL_ROWS))
        # DuckDB reads the cells of one batch while Python checks the rows of the next.
        with progress("Reading", unit=" rows") as bar, ThreadPoolExecutor(1) as pool:
            last = pool.submit(lambda: None)
            while len(pending) == size + _TAIL_ROWS:
                batch = self._write(pending[:size])
                last.result()
                last = pool.submit(self._stored.parse, *batch, self.markers.words)
                bar.update(size)
                pending = pending[size:]
                pending += itertools.islice(rows, size)
            last.result()
        tail = self._unpacked(pending[-_TAIL_ROWS:])
        kept = len(pending) - footer_length(tail, head, self._layout)
        self._pass_over(self._unpacked(pending[kept:]), "a total or a note")
        self.facts["footer_rows_skipped"] = len(pending) - kept
        if kept:
            self._stored.parse(*self._write(pending[:kept]), self.markers.words)

    def _fitted_to_width(self, line: int, row: str) -> str:
        """Drop the blank cells that end a row, or say that it is ragged."""
        cells = row.split(CELL_END)
        width = self._layout.width
        used = extent(cells)
        if used == width or (used < width <= len(cells) and len(cells) >= self._layout.length):
            return CELL_END.join(cells[:width])
        usual = max(width, self._layout.length) if used < width else width
        advice = (
            "Correct the row, and put quotes around any cell that holds the delimiter. If the "
            "layout was misjudged, give --delimiter or --skip-rows."
        )
        if self._delimiter == "\t" and self._is_aligned(cells):
            advice = (
                "If tabs or spaces were added to line the columns up, give --delimiter space, "
                "which takes any run of them for one. Cells that hold a space then need quotes."
            )
        elif triangle_in(self._top):
            advice = "If this is a triangle of distances, give --distance precomputed to kpca."
        raise UsageError(
            f"{self.path}, {self.unit} {line}: the row has {counted(len(cells), 'cell')} where "
            f"the table has {usual}: {self._row_text(cells)}. {advice}"
        )

    def _is_aligned(self, cells: list[str]) -> bool:
        """Tell whether a ragged row has as many cells as the first, but for runs of white space."""
        first = self._layout.header or self._first_rows[0]
        words = len(" ".join(cells).split())
        return len(filled(first)) in (len(filled(cells)), words) and (
            words >= len(cells) or "" in cells[: extent(cells)] or "" in first
        )

    def _write(self, records: list[JoinedRow]) -> tuple[slice, list[int]]:
        """Write the next batch, and return its span and the lines of its rows."""
        width = self._layout.width
        regular = width - 1 if width >= self._layout.length else None
        rows = [
            r if r.count(CELL_END) == regular else self._fitted_to_width(n, r) for n, r in records
        ]
        if line := next((line for line, row in records if ROW_END in row), None):
            raise UsageError(
                f"{self.path}, {self.unit} {line} holds the control character U+001E. Remove it."
            )
        return self._stored.write(rows), [line for line, _ in records]

    def text_lists(self, span: slice, columns: Sequence[int]) -> str:
        """Give the cells without their padding."""
        bare = f"nullif(trim(cell, {literal(PADDING)}), '')"
        return mapped_cells(self._stored.query(span, columns), bare)

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Give the cells without their padding."""
        return as_columns(self.text_lists(span, columns), columns)

    def texts(self, span: slice, columns: Sequence[int]) -> Array:
        """Give the cells with their padding."""
        query = f"SELECT unnest(cells) AS t FROM ({self._stored.query(span, columns)})"
        return np.reshape(self.sql.execute(query).fetchnumpy()["t"], (-1, len(columns)))

    def position(self, row: int) -> int:
        """Give the line of the file, or the row of the sheet."""
        return int(self._stored.load(slice(row, row + 1), "lines")[0])

    def _first_row(self, column: int, *forms: Form) -> int:
        hits = (
            (span, np.isin(self._stored.load(span, "forms")[:, column], forms))
            for span in self.spans
        )
        return next(span.start + int(found.argmax()) for span, found in hits if found.any())

    def _first_cell(self, column: int, *forms: Form) -> str:
        """Return the place and the text of a column's first cell that has one of `forms`."""
        return self.cell(self._first_row(column, *forms), column)[1]

    def _tally(self, columns: Sequence[int]) -> dict[int, Array]:
        words = self._stored.counts[:, Form.TEXT]
        numbers = self._stored.counts[:, Form.PLAIN :].sum(axis=1)
        return dict(zip(columns, np.column_stack([numbers, words])[list(columns)], strict=True))

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Take a column that is at least half numbers, unless they are codes such as 007."""
        chosen = []
        codes = []
        mixed = []
        units = {}
        for j in columns:
            if j in self.not_offered:
                continue
            counts = self._stored.counts[j]
            numbers = counts[Form.PLAIN :].sum()
            if counts[Form.ZERO_LED] and not counts[Form.POINT :].any():
                codes.append(j)
            elif numbers >= max(counts[Form.TEXT], 1):
                chosen.append(j)
            elif numbers:
                mixed.append(j)
            elif unit := shared_unit([row[j] for row in self._first_rows if j < len(row)]):
                units[j] = unit
        self._warn_of(
            codes,
            lambda j: (
                f"Column {shown(self.names[j])} has leading zeros, like an ID, so it is carried "
                "through as text. Say so with --ignore, or make it a feature with --columns."
            ),
        )
        self._warn_of(
            mixed,
            lambda j: (
                f"Column {shown(self.names[j])} has "
                f"{counted(self._tally([j])[j][0], 'number')} but is mostly text "
                f"({self._first_cell(j, Form.TEXT)}), so it is carried through. Correct it, name "
                "its markers in --missing, or name the column in --ignore or --columns."
            ),
        )
        self._warn_of(
            list(units),
            lambda j: (
                f"Column {shown(self.names[j])} has the unit {shown(units[j])} in its cells, so it "
                "is carried through as text. Move the unit to the header, or name the column in "
                "--ignore."
            ),
        )
        return chosen

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Decide each column's decimal mark, and refuse the first cell that does not fit."""
        overall = _commoner_mark(self._stored.counts[list(columns)].sum(axis=0))
        for j in columns:
            if self._stored.counts[j, Form.TEXT]:
                raise self._word_among_numbers(j, columns)
            mark = self._decimal_mark(j, overall)
            self._marks[j] = mark
            other = Form.COMMA if mark == "." else Form.POINT
            if self._stored.counts[j, other]:
                raise UsageError(
                    f"{self.path}, {self._first_cell(j, other)} is not a number with the "
                    f"column's decimal mark, {mark!r}. Correct the cell, or name the mark with "
                    "--decimal."
                )
        self.facts["decimal"] = "," if "," in self._marks.values() else "."

    def _word_among_numbers(self, column: int, columns: Sequence[int]) -> UsageError:
        row = self._first_row(column, Form.TEXT)
        if self._reading.transpose:
            heading = typed(self.cell(row, 0)[0])
            return self._no_number(row, column, f" If it is no sample, give --ignore {heading}.")
        words = self._stored.load(slice(row, row + 1), "forms")[0, columns] == Form.TEXT
        may_be_a_header = row < 3 or words.sum() > max(2, len(words) / 2)
        if not may_be_a_header:
            return self._no_number(row, column)
        hint = (
            " If that row is a header or a title, give --header or --skip-rows, or "
            "--transpose if the samples are in columns."
        )
        return self._no_number(row, column, hint)

    def _decimal_mark(self, column: int, overall: str | None) -> str:
        """Return the mark that was given, or the column's, or the table's `overall` one."""
        counts = self._stored.counts[column]
        if mark := self._reading.decimal or _commoner_mark(counts) or overall:
            return mark
        ambiguous = [Form.AMBIGUOUS_COMMA]
        if self._delimiter == ";":  # In such a file, a point is as likely to set off thousands.
            ambiguous.append(Form.AMBIGUOUS_POINT)
        if not counts[ambiguous].any():
            return "."
        if self._reading.usual_decimal:
            return self._reading.usual_decimal
        raise UsageError(
            f"{self.path}, {self._first_cell(column, *ambiguous)} is ambiguous: the mark could "
            "set off decimals or thousands. Name the decimal mark with --decimal . or --decimal ,"
        )

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        forms, values = (
            self._stored.load(span, key).take(columns, axis=1) for key in ("forms", "values")
        )
        grouped = [
            Form.AMBIGUOUS_COMMA if self._marks[j] == "." else Form.AMBIGUOUS_POINT for j in columns
        ]
        thousands = forms == np.array(grouped)
        values[thousands] = np.round(values[thousands] * 1000, 2)
        return values


def _commoner_mark(counts: Array) -> str | None:
    if not counts[Form.POINT] and not counts[Form.COMMA]:
        return None
    return "." if counts[Form.POINT] >= counts[Form.COMMA] else ","


def _head(rows: Iterator[JoinedRow]) -> list[JoinedRow]:
    """Take the first rows: fewer of them if they are wide."""
    head = []
    cells = 0
    for line, row in rows:
        head.append((line, row))
        cells += row.count(CELL_END)
        if len(head) == _HEAD_ROWS or (cells > _HEAD_CELLS and len(head) > 12):
            break
    return head
