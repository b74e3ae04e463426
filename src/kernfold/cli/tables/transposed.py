"""--transpose: the rows of a file whose samples are in columns, turned into columns."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, listed, loosely, shown, typed
from .cells import is_number, is_word
from .layout import extent, filled
from .missing import Markers
from .names import ID_NAME, are_words, declares_names, holds_names, is_like_most, stem
from .records import CELL_END, JoinedRow, Records
from .typed import TypedTable

_CELLS_AT_ONCE = 2**18

_FEWEST_JUDGED = 12
_MOST_JUDGED = 300
"""The rows, spread over the table, that show what each column holds. Of wide ones, the fewer."""

_NEIGHBOURS = 10
"""The rows or columns with which the first is compared."""

_OF_A_GENE = re.compile(r"chr(om(osome)?)?|length", re.IGNORECASE)
"""Headings of numbers that describe a gene, and can be of any size that its counts are."""

_POSITION = re.compile(r"start|end|stop|pos(ition)?", re.IGNORECASE)
"""Headings of where a gene lies. Samples have them too: a trial's start, or a positive control."""


def records_of(table: TypedTable) -> Records:
    """Give a typed table's rows as text, with any index in front."""
    columns = sorted(range(len(table.names)), key=lambda j: j not in table.not_offered)
    cells = (row for span in table.spans for row in table.texts(span, columns))
    header = [table.names[j] for j in columns]
    return Records(enumerate(map(CELL_END.join, itertools.chain([header], cells))), "row")


def _is_title_or_note(row: str, length: int) -> bool:
    """Tell whether a row at either end is a title or a note: a few words, and no more."""
    cells = row.split(CELL_END)
    has_data = len(cells) == length and any(map(is_number, cells[1:]))
    return not has_data and 2 * len(filled(cells)) < min(length, 6)


def _annotation(rows: list[list[str]], markers: Markers) -> list[int]:
    """Return the columns that describe the features: by their words, or by a heading of its own."""
    headings = [cell.strip() for cell in rows[0]]
    stems = Counter(map(stem, headings))
    is_series = 2 * sum(map(bool, map(ID_NAME.fullmatch, headings[1:]))) > len(headings)
    # A row of words, such as the samples' classes, says nothing of any one column.
    data = [cells for cells in rows[1:] if any(map(is_number, cells[1:]))]
    found = []
    columns = list(zip(headings, *data, strict=True))
    neighbours = [cells for _, *cells in columns[-_NEIGHBOURS:]]
    for j, (heading, *cells) in enumerate(columns):
        has_words = any(is_word(cell) and not markers.added(cell) for cell in cells)
        may_be_named_so = _POSITION.fullmatch(heading) or (
            ID_NAME.fullmatch(heading) and not is_series
        )
        is_named_so = _OF_A_GENE.fullmatch(heading) or (
            may_be_named_so and not is_like_most(cells, [c for c in neighbours if c != cells])
        )
        if (has_words and not any(map(is_number, cells))) or (
            is_named_so and stems[stem(heading)] == 1
        ):
            found.append(j)
    return found


def _is_doubtful(line: Sequence[str]) -> bool:
    """Tell whether names are numbers, under no heading that says what they are."""
    return not (declares_names(line[0]) or are_words(line[1:]))


def _samples_and_names(
    rows: list[list[str]], reading: Reading, warnings: list[str]
) -> tuple[list[int], int | None]:
    """Return the columns that are samples, and the one that names the features if any does."""
    columns = list(zip(*rows, strict=True))
    annotation = _annotation(rows, Markers(reading.missing))
    if reading.header is False:
        names = None
    elif reading.header or holds_names(columns[0], columns[1 : 1 + _NEIGHBOURS]):
        names = 0
    else:
        names = next(iter(annotation), None)
    if names == 0 and reading.header is None and _is_doubtful(columns[0]):
        warnings.append(
            f"The first column, {shown(rows[0][0])}, is taken for the names of the features. "
            "Say so with --header, or give --no-header if it is a sample."
        )
    ignored = set(map(loosely, reading.no_samples))
    left_out = {j for j, heading in enumerate(rows[0]) if loosely(heading) in ignored}
    if unasked := [rows[0][j].strip() for j in annotation if j != names and j not in left_out]:
        warnings.append(
            f"Skipped {listed(map(shown, unasked), 5)} as annotation, and not a sample. To confirm "
            f"that, give --ignore {typed(','.join(unasked[:5]))}."
        )
    left_out.update(annotation)
    return [j for j in range(len(columns)) if j != names and j not in left_out], names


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

    step = _CELLS_AT_ONCE // length + 1
    count = min(max(step, _FEWEST_JUDGED), _MOST_JUDGED)
    judged = list(itertools.starmap(cells_of, body[:: len(body) // count + 1]))
    notes = [f"Skipped {records.unit} {line} as a note." for line, _ in rows[start + len(body) :]]
    warnings = records.warnings + notes
    samples, names = _samples_and_names(judged, reading, warnings)
    kept = samples if names is None else [names, *samples]
    lines = [[cells[j] for j in kept] for cells in judged[: 1 + _NEIGHBOURS]]
    samples_are_named = bool(kept) and holds_names(lines[0], lines[1:])
    if samples_are_named and _is_doubtful(lines[0]):
        warnings.append(
            f"The first row, {shown(lines[0][0])}, is taken for the names of the samples. If it "
            "is a feature, name it in --columns."
        )

    def turned() -> Iterator[JoinedRow]:
        pieces = []
        for first in range(0, len(body), step):
            block = itertools.starmap(cells_of, body[first : first + step])
            pieces.append([CELL_END.join(column) for column in zip(*block, strict=True)])
        for j in kept:
            yield j + records.first_column, CELL_END.join(piece[j] for piece in pieces)

    return replace(
        records,
        rows=turned(),
        unit="column",
        warnings=warnings,
        titles=start,
        header=names is not None,
        row_names=samples_are_named,
        no_samples=[judged[0][j].strip() for j in sorted(set(range(length)) - set(kept))],
    )
