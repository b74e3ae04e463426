"""A text file as a stream of numbered rows of cells."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import UsageError
from ..options.job import Reading
from ..words import shown
from .cells import is_number

CELL_END = "\x1f"

JoinedRow = tuple[int, str]
"""The line that a row starts on, and its cells joined by `CELL_END`: one object, not one a cell."""

SAMPLE_LINES = 300
"""The first lines, from which the delimiter or the sheet is chosen."""

_LETTERS_JUDGED = 20_000
_CELLS_JUDGED = 50
"""The start of a long line shows its delimiter as well as the whole would."""

_MOST_TITLES = 30
"""Lines without the delimiter that do not count against it."""

_WEIGHT_OF_COMMAS = 0.4
"""Decimal commas cut a number into two pieces that look like numbers, so this is under a half."""

_MARGIN_FOR_SPACES = 20
"""Spaces are common inside cells, so they must give this many times the numbers of any other."""

_LONGEST_LINE = 2**25
_MOST_CELLS = 2**20
"""The largest arrays of probes have under a million, and a number takes at most 25 letters."""

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Records:
    """The rows of a file, empty ones included.

    Attributes
    ----------
    unit : str
        What the rows' numbers count: lines, rows or columns.
    first_column : int
        The number in the file of the rows' first cell.
    titles : int
        How many rows above the table have been dropped already.
    header : bool or None
        Whether the first row is the header, if that is known.
    row_names : bool
        Whether the first cell of each row is known to be its name.
    no_samples : list of str
        The headings of the columns that were left out as the table was transposed.
    """

    rows: Iterator[JoinedRow]
    unit: str
    delimiter: str | None = None
    sheet: str | None = None
    warnings: list[str] = field(default_factory=list)
    first_column: int = 1
    titles: int = 0
    header: bool | None = None
    row_names: bool = False
    no_samples: list[str] = field(default_factory=list)


def known_encoding(name: str) -> str:
    """Return the name that --encoding gave, if it is that of an encoding of text."""
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding {shown(name)} is not a known encoding. Try utf-8, cp1252 or utf-16."
        ) from None
    return name


@contextlib.contextmanager
def text_lines(reading: Reading) -> Iterator[Iterator[str]]:
    """Open a text file, which may be gzipped, and explain the faults of reading it."""
    path = reading.path
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as binary:
            encoding = known_encoding(reading.encoding or json.detect_encoding(binary.peek(4)))
            yield _lines(io.TextIOWrapper(binary, encoding, newline=""), reading)
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Name its encoding, "
            "such as --encoding cp1252 for a CSV from Excel on Windows. A workbook or Parquet "
            "file needs its own extension."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is not a whole gzip file: {error}. Copy it again.") from error


def _lines(file: io.TextIOWrapper, reading: Reading) -> Iterator[str]:
    number = 0
    while line := file.readline(_LONGEST_LINE + 1):
        number += 1
        if len(line) > _MOST_CELLS:
            _check_length(line, number, reading)
        yield line


def _check_length(line: str, number: int, reading: Reading) -> None:
    """Refuse a line that is too long, or that any likely delimiter cuts into too many cells."""
    delimiters = {*",;\t|", reading.delimiter or ","}
    cells = max(len(line.split(maxsplit=_MOST_CELLS)), 1 + max(map(line.count, delimiters)))
    if len(line) > _LONGEST_LINE or cells > _MOST_CELLS:
        raise UsageError(
            f"{reading.path}, line {number} is too long: a line may have {_MOST_CELLS:,} cells "
            f"and {_LONGEST_LINE:,} letters. Check that the file is a table and has its line "
            "ends. Save a wider table as .npy."
        )


def _sample(lines: Iterator[str]) -> list[str]:
    """Take the first lines: fewer of them if they are long."""
    sample = []
    letters = 0
    for line in itertools.islice(lines, SAMPLE_LINES):
        sample.append(line)
        letters += len(line)
        if letters > _LONGEST_LINE:
            break
    return sample or [""]


@contextlib.contextmanager
def text_records(reading: Reading) -> Iterator[Records]:
    """Open a delimited text file."""
    skipped = reading.skip_rows or 0
    csv.field_size_limit(_LONGEST_LINE)
    with text_lines(reading) as file:
        sample = _sample(itertools.islice(file, skipped, None))
        if "\0" in sample[0]:
            raise UnicodeError("it holds NUL bytes")
        sample[0] = sample[0].removeprefix("\ufeff")
        if declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE):
            sample[0] = ""
        delimiter = reading.delimiter or (declared[1] if declared else _delimiter(sample, reading))
        delimiter = _SPELLED_OUT.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise UsageError(
                f"--delimiter must be one character, 'tab' or 'space'; got {shown(delimiter)}."
            )
        lines = itertools.chain(sample, file)
        yield Records(_split(lines, delimiter, skipped, reading), "line", delimiter)


def _of_one_row(lines: Iterator[str], delimiter: str) -> Iterator[str]:
    """Hold the lines that quotes join into one row to the limits of one line."""
    letters = 0
    cells = 0
    for text in lines:
        letters += len(text)
        cells += text.count(delimiter) or 1  # Each line is held meanwhile, however short it is.
        if len(text) < letters and (letters > _LONGEST_LINE or cells > _MOST_CELLS):
            raise csv.Error("the row does not end")
        yield text


def _split(
    lines: Iterator[str], delimiter: str, line: int, reading: Reading
) -> Iterator[JoinedRow]:
    for text in lines:
        line += 1
        if '"' not in text:
            # The same cells as the csv module gives, several times faster.
            if delimiter == " ":
                yield line, CELL_END.join(text.split())
            else:
                yield line, text.rstrip("\r\n").replace(delimiter, CELL_END)
            continue
        if delimiter == " ":
            text = text.replace("\t", " ")
        source, again = itertools.tee(_of_one_row(itertools.chain([text], lines), delimiter))
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
            if reader.line_num > 1:
                # A stray quote swallows the rows below it, which only a strict reader notices.
                next(csv.reader(again, reader.dialect, strict=True))
        except csv.Error as error:
            raise UsageError(
                f"{reading.path}, line {line}: a quote is opened and not properly closed in "
                f"{shown(text.strip())}. Close it, or remove it."
            ) from error
        yield line, CELL_END.join(cells)
        line += reader.line_num - 1


def _delimiter(sample: list[str], reading: Reading) -> str:
    """Pick the delimiter that best cuts these lines into a header and numbers."""
    sample = [line for line in sample if not line.startswith("# ")] or sample

    scores = {delimiter: _score(sample, delimiter) for delimiter in ",;\t|"}
    best = max(scores, key=scores.__getitem__)
    if not scores[best].numbers:
        # With no numbers to go by, it is the one that most lines hold equally often.
        counts = {d: Counter(line.count(d) for line in sample if d in line) for d in scores}
        best = max(counts, key=lambda d: max(counts[d].values(), default=0))
        if reading.may_be_words and 2 * counts[best].total() > len(sample):
            return best  # Spaces would find a number in a word such as "Plot 1".
    if _score(sample, " ").numbers > _MARGIN_FOR_SPACES * scores[best].numbers:
        return " "
    return best


class _Score(NamedTuple):
    """How well a delimiter cuts some lines. A header counts before any amount of numbers."""

    has_header: bool
    numbers: float


def _score(sample: list[str], delimiter: str) -> _Score:
    lines = (line[:_LETTERS_JUDGED].strip(" ") for line in sample if line.strip())
    rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    widths = Counter(len(row) for row in rows if any(map(is_number, row[:_CELLS_JUDGED])))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    rows_cut = sum(len(row) > 1 for row in rows)
    if width < 2 or 2 * rows_cut < len(rows) - _MOST_TITLES:
        return _Score(False, 0)
    numbers = [sum(map(is_number, row[:_CELLS_JUDGED])) for row in rows if len(row) == width]
    weight = _WEIGHT_OF_COMMAS if delimiter == "," else 1
    return _Score(numbers[0] == 0, sum(numbers) * weight)
