"""Which of the first rows of a sheet or text file are titles, the header, units and data.

A title or a row of units may be passed over, and the report says so. A row of data never is.
"""

import enum
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import UsageError
from ..options.job import Reading
from ..words import shown
from .cells import is_number, is_word, plain_numbers
from .names import are_in_order
from .records import Records

Record = tuple[int, list[str]]
"""The line that a row starts on, and its cells."""

_FEWEST_STEPS = 7
"""Eight numbers in a random order run one way in about 1 row of 20,000."""


@dataclass(frozen=True)
class Layout:
    """The top of a table.

    Attributes
    ----------
    titles, units : list of Record
        The rows above the header, and those of units or descriptions below it.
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
    return [text for text in map(str.strip, cells) if text]


def extent(cells: list[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j].strip()), 0)


def numbers_and_words(cells: list[str], columns: list[int]) -> tuple[int, int]:
    """Count the numbers and the words that a row has in `columns`."""
    chosen = [cells[j] for j in columns if j < len(cells)]
    return sum(map(is_number, chosen)), sum(map(is_word, chosen))


@dataclass(frozen=True)
class _UsualRow:
    """What the rows of data look like.

    Attributes
    ----------
    length, filled : int
        The cells of such a row, and how many of them are not blank.
    numeric : list of int
        The columns that hold mostly numbers.
    all_one_length : bool
        Whether every row that has a number has that length.
    """

    length: int
    filled: int
    numeric: list[int]
    all_one_length: bool

    @classmethod
    def of(cls, rows: list[list[str]]) -> "_UsualRow":
        with_numbers = [cells for cells in rows if any(map(is_number, cells))] or rows
        # Weighing by length keeps many short lines of settings from outvoting a few rows of data.
        lengths = Counter(map(len, with_numbers))
        shared = {n for n, count in Counter(map(len, rows)).items() if count > 1}
        length = max(lengths, key=lambda n: (n in shared, lengths[n] * min(n, 8)))
        body = [cells for cells in with_numbers if len(cells) == length]
        numeric = [
            j
            for j, column in enumerate(zip(*body, strict=True))
            if sum(map(is_number, column)) > sum(map(is_word, column))
        ]
        usually_filled = int(np.median([len(filled(cells)) for cells in body]))
        return cls(length, usually_filled, numeric, len(lengths) == 1)

    def is_data(self, cells: list[str]) -> bool:
        numbers, words = numbers_and_words(cells, self.numeric)
        return numbers > 0 and numbers >= words and 2 * len(filled(cells)) > self.filled

    def is_full_row_of_data(self, cells: list[str]) -> bool:
        is_full = len(cells) == self.length and len(filled(cells)) >= self.filled
        return is_full and self.is_data(cells)

    def is_header(self, cells: list[str]) -> bool:
        wide = 2 * len(filled(cells)) > self.filled or (len(cells), self.length) == (1, 2)
        if len(cells) == self.length - 1:  # R writes no name above the names of the rows.
            cells = ["", *cells]
        _, words = numbers_and_words(cells, self.numeric)
        return wide and words > 0


def find_layout(
    head: list[Record], records: Records, reading: Reading, expected: frozenset[str]
) -> Layout:
    """Work out the layout from the first rows that are not empty."""
    rows = [cells for _, cells in head]
    usual = _UsualRow.of(rows[1:] if records.header and len(rows) > 1 else rows)
    first_data = _first_row_of_data(rows, usual)
    if records.header is None:
        top, is_header = _top_row(head, first_data, usual, reading, expected)
    else:
        top = 0
        is_header = records.header
    if is_header:
        return _layout_under_header(head, top, first_data, usual, reading)
    width = max((extent(cells) for cells in rows[top:] if len(cells) == usual.length), default=0)
    return Layout(head[:top], None, [], top, width or usual.length, usual.length, usual.numeric)


def _first_row_of_data(rows: list[list[str]], usual: _UsualRow) -> int:
    first = next((i for i, cells in enumerate(rows) if usual.is_data(cells)), len(rows))
    first_full = next((i for i, cells in enumerate(rows) if usual.is_full_row_of_data(cells)), 0)
    # A title may hold numbers too. It is known by its gaps, and by the header below it.
    for cells in rows[first:first_full]:
        numbers, _ = numbers_and_words(cells, usual.numeric)
        if usual.is_header(cells) and not numbers:
            return first_full
    return first


def _top_row(
    head: list[Record],
    first_data: int,
    usual: _UsualRow,
    reading: Reading,
    expected: frozenset[str],
) -> tuple[int, bool]:
    """Return the position of the first row that is no title, and whether it is a header."""
    if reading.skip_rows is not None and reading.header is not None:
        return 0, reading.header
    rows = [cells for _, cells in head]
    headers = [i for i in range(first_data) if usual.is_header(rows[i])]
    if headers and reading.header is not False:
        return max(headers, key=lambda i: _fit_as_header(rows[i], usual.length, expected)), True
    if reading.may_be_words and not usual.numeric:
        for i, cells in enumerate(rows):
            is_wide = len(cells) + 1 >= usual.length
            if is_wide and expected & {cell.casefold() for cell in filled(cells)}:
                return i, True
    top = 0
    while top < first_data and _is_title(head, top, usual.length, usual.numeric):
        top += 1
    if top == len(rows):  # Not every row can be a title.
        top = 0
    if reading.header is not None:
        return top, reading.header
    if usual.numeric:
        return top, _is_numeric_header(head[top:], usual.numeric, reading, expected)
    return top, not _recurs(rows[top], rows[top + 1 :])


def _header_names(cells: list[str], length: int) -> list[str]:
    names = [" ".join(cell.split()) for cell in cells]
    # NumPy writes its header as a comment.
    if names[0] == "#" and len(names) > length:
        names = names[1:]
    names[0] = names[0].removeprefix("# ")
    return names


def _layout_under_header(
    head: list[Record], top: int, first_data: int, usual: _UsualRow, reading: Reading
) -> Layout:
    line, header_cells = head[top]
    header = _header_names(header_cells, usual.length)
    below = [cells for _, cells in head[top + 1 :] if len(cells) == usual.length]
    width = max(map(extent, below), default=0)

    first_column = [cells[0].strip() for cells in below]
    all_differ = len(set(first_column)) == len(first_column)
    # With no number to tell them apart, the header itself has counted as a row of another length.
    is_regular = usual.all_one_length or (reading.may_be_words and not usual.numeric)
    one_name_short = len(header) + 1 == width and all_differ and is_regular
    if one_name_short:
        header = ["", *header]
    has_index = header[0] in ("", "Unnamed: 0") and all(header[1:2]) and all_differ
    width = max(extent(header), min(width, len(header)))

    between = head[top + 1 : first_data]
    units = list(itertools.takewhile(lambda row: _is_units(row[1], usual.numeric), between))
    start = top + 1 + len(units)
    doubts = _doubts(head[top:start], head[start:], usual.numeric, bool(reading.transpose))
    like_names = all(cell.isdecimal() or is_word(cell) for cell in first_column)
    if one_name_short and not (like_names or reading.distances):
        doubts.append((line, "is one name short, so the first column is taken for row names."))
    return Layout(
        titles=head[:top],
        header=header[:width],
        units=units,
        start=start,
        width=width,
        length=usual.length,
        numeric=usual.numeric,
        row_names=has_index,
        doubts=doubts,
    )


def _recurs(top: list[str], rest: list[list[str]]) -> bool:
    """Tell whether nearly every cell of a first row of words comes again in its column."""
    again = [any(cells[j : j + 1] == [cell] for cells in rest) for j, cell in enumerate(top)]
    return sum(again) > 0.8 * len(top)


def _doubts(
    headers: list[Record], data: list[Record], numeric: list[int], transposed: bool
) -> list[tuple[int, str]]:
    """Find a row of classes that was taken for a header, and a header that was taken for data."""
    found = []
    for line, cells in headers:
        words = Counter(cells[j].strip() for j in numeric if j < len(cells))
        if not transposed and cells[0].strip() and len(words) > 1 and min(words.values()) > 2:
            found.append((line, "may hold classes. If samples are in columns, give --transpose."))
    enough = len(data) > 3 and len(numeric) > 3
    is_scale = enough and _trend(data[0][1], numeric) == _Trend.EQUAL_STEPS
    if is_scale and not any(_trend(cells, numeric) for _, cells in data[1:]):
        doubt = "runs in equal steps, but is used as data. If it is a second header, delete it."
        found.append((data[0][0], doubt))
    return found


def _fit_as_header(cells: list[str], length: int, expected: frozenset[str]) -> tuple[int, ...]:
    """Rank a row as the header: by its length, its distinct names, and the expected ones."""
    names = {cell.casefold() for cell in filled(cells)}
    count = len(names)
    if not cells[0].strip():  # A column of row names needs no name.
        count += 1
    return abs(len(cells) - length) <= 1, count, len(names & expected)


def _is_title(head: list[Record], i: int, length: int, numeric: list[int]) -> bool:
    """Tell a title from a row of data that has lost its numbers, where no header separates them."""
    line, cells = head[i]
    if len(cells) != length:
        recurs = any(other[0] == cells[0] for _, other in head if len(other) == length)
        return is_word(filled(cells)[0]) and not recurs
    set_apart = i + 1 < len(head) and head[i + 1][0] > line + 1
    return len(filled(cells)) == 1 < length and (
        set_apart or numbers_and_words(cells, numeric)[1] > 0
    )


def _is_units(cells: list[str], numeric: list[int]) -> bool:
    numbers, words = numbers_and_words(cells, numeric)
    # A quantity or a date marks a row of data. A numbered question has more words.
    has_digits = any(re.match(r"\s*[-+]?\d", cell) and len(cell.split()) < 3 for cell in cells)
    # A row of data would have something to say in its other columns.
    bare = words > 0 and not filled([cell for j, cell in enumerate(cells) if j not in numeric])
    return numbers == 0 and (bare or words >= max(2, len(numeric) / 2)) and not has_digits


class _Trend(enum.IntEnum):
    """How regularly a row's numbers run, as years or wavelengths in a header do."""

    NONE = 0
    MONOTONIC = 1
    EQUAL_STEPS = 2


def _trend(cells: list[str], numeric: list[int]) -> _Trend:
    numbers = plain_numbers(cells[j] for j in numeric if j < len(cells))
    steps = np.diff(numbers)
    if len(steps) < 2 or not are_in_order(numbers):
        return _Trend.NONE
    if np.allclose(steps, steps[0]):
        return _Trend.EQUAL_STEPS
    return _Trend.MONOTONIC if len(steps) >= _FEWEST_STEPS else _Trend.NONE


def _is_numeric_header(
    head: list[Record], numeric: list[int], reading: Reading, expected: frozenset[str]
) -> bool:
    """Tell whether a first row with numbers in it names the columns, as years or wavelengths do."""
    line, top = head[0]
    rest = [cells for _, cells in head[1:] if len(cells) == len(head[0][1])]
    words = {j: cell.strip() for j, cell in enumerate(top) if is_word(cell)}
    columns = {j: Counter(cells[j].strip() for cells in rest) for j in words}
    lone = [j for j, word in words.items() if word not in columns[j]]
    # In a list of pairs, the names that a model expects are cells of data.
    if (not reading.distances and any(words[j].casefold() in expected for j in lone)) or (
        len(expected) > 1 and expected <= {cell.strip().casefold() for cell in top}
    ):
        return True
    # A word that stands once above classes that all recur reads like the name of their column.
    over_classes = len(rest) >= 10 and any(min(columns[j].values()) >= 5 for j in lone)
    trend = _trend(top, numeric)
    if trend and (len(rest) < 2 or any(_trend(cells, numeric) >= trend for cells in rest)):
        trend = _Trend.NONE  # It does not set the first row apart from the others.
    word_over_numbers = bool(set(lone) & set(numeric))
    is_scale = trend == _Trend.EQUAL_STEPS and len(numeric) > 3
    if trend and (over_classes or word_over_numbers or is_scale):
        return True
    if trend or over_classes:
        raise UsageError(
            f"{reading.path}, line {line}: {shown(', '.join(filled(top)))} could be the header or "
            "a row of data. Say which with --header or --no-header."
        )
    return False
