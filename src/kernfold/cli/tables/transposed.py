"""--transpose: the rows of a file whose samples are in columns, turned into columns."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ..errors import UsageError
from ..options.job import Reading
from ..words import counted
from .cells import is_number
from .layout import extent, filled
from .records import CELL_END, JoinedRow, Records
from .typed import TypedTable

_CELLS_AT_ONCE = 2**18


def records_of(table: TypedTable) -> Records:
    """Give a typed table's rows as text, with the column that names them in front."""
    columns = sorted(
        range(len(table.names)), key=lambda j: (j not in table.not_offered, j in table.of_numbers)
    )
    cells = (row for span in table.spans for row in table.texts(span, columns))
    rows = itertools.chain([[table.names[j] for j in columns]], cells)
    return Records(enumerate(map(CELL_END.join, rows)), "row")


def _is_title_or_note(row: str, length: int) -> bool:
    """Tell whether a row at either end is a title or a note: a few words, and no more."""
    cells = row.split(CELL_END)
    has_data = len(cells) == length and any(map(is_number, cells[1:]))
    return not has_data and 2 * len(filled(cells)) < min(length, 6)


def transposed(records: Records, reading: Reading) -> Records:
    """Transpose the rows, which are all held in memory as text meanwhile."""
    rows = [row for row in records.rows if row[1].strip()]
    if not rows:
        return records
    length = rows[len(rows) // 2][1].count(CELL_END) + 1
    start = next((i for i, (_, row) in enumerate(rows) if not _is_title_or_note(row, length)), 0)
    stop = next(
        (i for i in range(len(rows), 0, -1) if not _is_title_or_note(rows[i - 1][1], length)), None
    )
    body = rows[start:stop]
    # R writes no cell in the top left corner.
    if body[0][1].count(CELL_END) + 2 == length:
        body[0] = body[0][0], CELL_END + body[0][1]

    def cells_of(line: int, row: str) -> list[str]:
        cells = row.split(CELL_END)
        if len(cells) != length and not length - 1 <= extent(cells) <= length:
            raise UsageError(
                f"{reading.path}, {records.unit} {line}: the row has {counted(len(cells), 'cell')} "
                f"where the table has {length}. Correct the row, or give --skip-rows."
            )
        return [*cells, ""][:length]

    def turned() -> Iterator[JoinedRow]:
        pieces = []
        step = _CELLS_AT_ONCE // length + 1
        for first in range(0, len(body), step):
            block = itertools.starmap(cells_of, body[first : first + step])
            pieces.append([CELL_END.join(column) for column in zip(*block, strict=True)])
        for at, column in enumerate(zip(*pieces, strict=True)):
            yield at + records.first_column, CELL_END.join(column)

    notes = [f"Skipped {records.unit} {line} as a note." for line, _ in rows[start + len(body) :]]
    warnings = records.warnings + notes
    return replace(records, rows=turned(), unit="column", warnings=warnings, titles=start)
