"""Which rows of a sheet or text file are titles, the header, data and notes.

A title or a note may be passed over, and the report says so. A row of data never is.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UsageError
from ..options.job import Reading
from ..words import shown
from .cells import is_number, is_word

Record = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|sum|summe|gesamt|mean|average|avg|median|minimum|maximum"
    r"|std?\.? ?dev|standard deviation|sd)\.?( *\(.*\))?:?",
    re.IGNORECASE,
)
_SHORT_TOTAL = re.compile(r"(min|max|std|s\.d|sem?|n|count|range|variance)\.?:?", re.IGNORECASE)
_NOTE = re.compile(r"[#*(`©]|(notes?|sources?|end|generated|exported)\b|[^:]*\w: ", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The top of a table.

    Attributes
    ----------
    titles, units : list of Record
        The rows above the header, and a row of units below it.
    header : list of str, or None
    start : int
        The position of the first row of data among the rows that were looked at.
    width, length : int
        The columns, and the cells of a usual row, which has more if it ends in a delimiter.
    numeric : list of int
        The columns whose first rows are mostly numbers.
    row_names : bool
        Whether the first column is an index with no name, as R and pandas write it.
    doubts : list of (int, str)
        Lines that may have been misjudged, with the rest of a sentence about each.
    """

    titles: list[Record]
    header: list[str] | None
    units: list[Record]
    start: int
    width: int
    length: int
    numeric: list[int]
    row_names: bool = False
    doubts: Sequence[tuple[int, str]] = ()


def filled(cells: list[str]) -> list[str]:
    """Return the cells that are not blank, without their padding."""
    return [text for cell in cells if (text := cell.strip())]


def extent(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j].strip()), 0)


def _tally(cells: list[str], columns: list[int]) -> tuple[int, int]:
    """Count the numbers and the words that a row has in `columns`."""
    chosen = [cells[j] for j in columns if j < len(cells)]
    return sum(map(is_number, chosen)), sum(map(is_word, chosen))


def find_layout(head: list[Record], reading: Reading, expected: frozenset[str]) -> Layout:
    """Work out the layout from the first rows that are not empty."""
    rows = [cells for _, cells in head]
    with_numbers = [cells for cells in rows if any(map(is_number, cells))] or rows
    # Weighing by length keeps many short lines of settings from outvoting a few rows of data.
    lengths = Counter(map(len, with_numbers))
    length = max(lengths, key=lambda n: lengths[n] * min(n, 8))
    body = [cells for cells in with_numbers if len(cells) == length]
    numeric = [
        j
        for j, column in enumerate(zip(*body, strict=True))
        if sum(map(is_number, column)) > sum(map(is_word, column))
    ]
    usual = int(np.median([len(filled(cells)) for cells in body]))

    def is_data(cells: list[str]) -> bool:
        numbers, words = _tally(cells, numeric)
        return numbers > 0 and numbers >= words and 2 * len(filled(cells)) > usual

    def is_whole(cells: list[str]) -> bool:
        return len(cells) == length and len(filled(cells)) >= usual

    def is_header(cells: list[str]) -> bool:
        wide = 2 * len(filled(cells)) > usual or (len(cells), length) == (1, 2)
        return wide and _tally([""] * (len(cells) == length - 1) + cells, numeric)[1] > 0

    first = next((i for i, cells in enumerate(rows) if is_data(cells)), len(rows))
    whole = next((i for i, cells in enumerate(rows) if is_data(cells) and is_whole(cells)), 0)
    # A title may hold numbers too. It is known by its gaps, and by the header below it.
    if any(is_header(cells) and not _tally(cells, numeric)[0] for cells in rows[first:whole]):
        first = whole
    above = [i for i in range(first) if is_header(rows[i])]
    if reading.skip_rows is not None and reading.header is not None:
        top = 0
        named = reading.header
    elif above and reading.header is not False:
        top = max(above, key=lambda i: _fit_as_header(rows[i], length, expected))
        named = True
    else:
        top = next((i for i in range(first) if not _is_title(head, i, length, numeric)), first)
        top = top % len(rows)
        named = bool(reading.header)
        if reading.header is None:
            named = (
                _is_numeric_header(head[top:], numeric, reading, expected)
                if numeric
                else not _recurs(rows[top], rows[top + 1 :])
            )

    below = [cells for cells in rows[top + named :] if len(cells) == length]
    width = max(map(extent, below), default=0)
    if not named:
        return Layout(head[:top], None, [], top, width or length, length, numeric)
    header = [" ".join(cell.split()) for cell in rows[top]]
    # NumPy writes its header as a comment.
    header = header[1:] if header[0] == "#" and len(header) > length else header
    header[0] = header[0].removeprefix("# ")
    firsts = [cells[0].strip() for cells in below]
    distinct = len(set(firsts)) == len(firsts)
    short = len(header) + 1 == width and distinct and len(body) == len(with_numbers)
    header = [""] * short + header
    unnamed = header[0] in ("", "Unnamed: 0") and all(header[1:2])
    index = unnamed and distinct and all(cell.isdecimal() or is_word(cell) for cell in firsts)
    width = max(extent(header), min(width, len(header)))
    units = [r for r in head[top + 1 : top + 2] if _is_units(r[1], numeric) and top + 1 < first]
    start = top + 1 + len(units)
    doubts = _doubts(head[top:start], head[start:], numeric, bool(reading.transpose))
    if short and not index:
        doubt = "is one name short, so the first column is taken for row names."
        doubts.append((head[top][0], doubt))
    names = header[:width]
    return Layout(head[:top], names, units, start, width, length, numeric, short or index, doubts)


def _recurs(top: list[str], rest: list[list[str]]) -> bool:
    """Tell whether nearly every cell of a first row of words comes again in its column."""
    again = [any(cells[j : j + 1] == [cell] for cells in rest) for j, cell in enumerate(top)]
    return sum(again) > 0.8 * len(top)


def _doubts(
    headers: list[Record], data: list[Record], numeric: list[int], turned: bool
) -> list[tuple[int, str]]:
    """Find a row of classes that was taken for a header, and a header that was taken for data."""
    found = []
    for line, cells in [] if turned else headers:
        words = Counter(cells[j].strip() for j in numeric if j < len(cells))
        if cells[0].strip() and len(words) > 1 and min(words.values()) > 2:
            found.append((line, "may hold classes. If samples are in columns, give --transpose."))
    scale = len(data) > 3 and len(numeric) > 3 and _steps(data[0][1], numeric) == 2
    if scale and not any(_steps(cells, numeric) for _, cells in data[1:]):
        doubt = "runs in equal steps, but is used as data. If it is a second header, delete it."
        found.append((data[0][0], doubt))
    return found


def _fit_as_header(cells: list[str], length: int, expected: frozenset[str]) -> tuple[int, ...]:
    names = {cell.casefold() for cell in filled(cells)}
    return abs(len(cells) - length) <= 1, len(names) + (not cells[0].strip()), len(names & expected)


def _is_title(head: list[Record], i: int, length: int, numeric: list[int]) -> bool:
    """Tell a title from a row of data that has lost its numbers, where no header parts them."""
    line, cells = head[i]
    if len(cells) != length:
        recurs = any(other[0] == cells[0] for _, other in head if len(other) == length)
        return is_word(filled(cells)[0]) and not recurs
    set_apart = i + 1 < len(head) and head[i + 1][0] > line + 1
    return len(filled(cells)) == 1 < length and (set_apart or _tally(cells, numeric)[1] > 0)


def _is_units(cells: list[str], numeric: list[int]) -> bool:
    numbers, words = _tally(cells, numeric)
    has_digits = any(re.match(r"\s*[-+]?\d", cell) for cell in cells)
    # A row of data would have something to say in its other columns.
    bare = words > 0 and not filled([cell for j, cell in enumerate(cells) if j not in numeric])
    return numbers == 0 and (bare or words >= max(2, len(numeric) / 2)) and not has_digits


def _steps(cells: list[str], numeric: list[int]) -> int:
    """Return 2 if a row's numbers go in equal steps, 1 if many run one way, and otherwise 0."""
    texts = [cells[j].strip().replace(",", ".") for j in numeric if j < len(cells)]
    steps = np.diff([float(text) for text in texts if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text)])
    if len(steps) < 2 or not (np.all(steps > 0) or np.all(steps < 0)):
        return 0
    return 2 if np.allclose(steps, steps[0]) else int(len(steps) >= 7)


def _is_numeric_header(
    head: list[Record], numeric: list[int], reading: Reading, expected: frozenset[str]
) -> bool:
    """Tell whether a first row with numbers in it names the columns, as years or wavelengths do."""
    (line, top) = head[0]
    rest = [cells for _, cells in head[1:] if len(cells) == len(head[0][1])]
    words = {j: cell.strip() for j, cell in enumerate(top) if is_word(cell)}
    columns = {j: Counter(cells[j].strip() for cells in rest) for j in words}
    lone = [j for j, word in words.items() if word not in columns[j]]
    if any(words[j].casefold() in expected for j in lone) or (
        len(expected) > 1 and expected <= {cell.strip().casefold() for cell in top}
    ):
        return True
    # A word that stands once above classes that all recur reads like the name of their column.
    over_classes = len(rest) >= 10 and any(min(columns[j].values()) >= 5 for j in lone)
    series = _steps(top, numeric)
    if series and (len(rest) < 2 or any(_steps(cells, numeric) >= series for cells in rest)):
        series = 0
    if series and (over_classes or set(lone) & set(numeric) or (series == 2 and len(numeric) > 3)):
        return True
    if series or over_classes:
        raise UsageError(
            f"{reading.path}, line {line}: {shown(', '.join(filled(top)))} could be the header or "
            "a row of data. Say which with --header or --no-header."
        )
    return False


def footer_length(tail: list[Record], head: list[Record], layout: Layout) -> int:
    """Count the last rows of `tail` that are totals or notes."""
    firsts = Counter(filled(cells)[0].casefold() for cells in dict([*head, *tail]).values())

    def is_wordy(cells: list[str]) -> bool:
        texts = filled(cells)
        short = len(texts) == 1 or 2 * len(texts) <= layout.width
        return short and is_word(texts[0]) and _tally(cells, layout.numeric)[0] <= (len(texts) == 2)

    count = 0
    for i in reversed(range(1, len(tail))):
        line, cells = tail[i]
        first = filled(cells)[0]
        once = firsts[first.casefold()] == 1
        if once and _TOTAL.fullmatch(first):
            count = len(tail) - i
        elif once and _SHORT_TOTAL.fullmatch(first):
            # Max is also a name, so it goes only with a total above it, or with its like below.
            if any(_SHORT_TOTAL.fullmatch(filled(row)[0]) for _, row in tail[i + 1 : i + 2]):
                count = len(tail) - i
        elif not is_wordy(cells):
            break
        elif once:
            # Such a row could also be data with cells missing, so it must look the part.
            out_of_place = len(cells) < layout.width or _tally(cells, layout.numeric)[1] > 0
            prose = out_of_place and len(first.split()) > 2
            if line > tail[i - 1][0] + 1 or _NOTE.match(first) or prose:
                count = len(tail) - i
    return count
