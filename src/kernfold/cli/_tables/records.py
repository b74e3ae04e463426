"""Text files and workbooks as a stream of numbered rows of cells."""

import contextlib
import csv
import datetime
import gzip
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._options import Reading, UsageError, listed, shown
from .cells import STORED_NUMBER, is_number

CELL_END = "\x1f"

Packed = tuple[int, str]
"""The line that a row starts on, and its cells joined by `CELL_END`: one object, not one a cell."""

_SAMPLE_LINES = 300
_LONGEST_CELL = 2**24
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Records:
    """The rows of a file, empty ones included, with its delimiter or the name of its sheet."""

    rows: Iterator[Packed]
    delimiter: str | None = None
    sheet: str | None = None


@contextlib.contextmanager
def text_records(reading: Reading) -> Iterator[Records]:
    """Open a delimited text file, which may be gzipped."""
    path, skipped = reading.path, reading.skip_rows or 0
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        file = opener(path, "rt", encoding=reading.encoding, newline="")
    except LookupError:
        raise UsageError(
            f"--encoding {shown(reading.encoding)} is not a known encoding. Try utf-8, cp1252 or "
            "utf-16."
        ) from None
    csv.field_size_limit(_LONGEST_CELL)
    try:
        with file:
            sample = list(itertools.islice(file, skipped, skipped + _SAMPLE_LINES)) or [""]
            if "\0" in sample[0]:
                raise UnicodeError("it holds NUL bytes")
            sample[0] = sample[0].removeprefix("\ufeff")
            if declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0], re.IGNORECASE):
                sample[0] = ""
            delimiter = reading.delimiter or (declared[1] if declared else _delimiter(sample))
            delimiter = _SPELLED_OUT.get(delimiter.lower(), delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise UsageError(
                    f"--delimiter must be one character, 'tab' or 'space'; got {shown(delimiter)}."
                )
            lines = itertools.chain(sample, file)
            yield Records(_split(lines, delimiter, skipped, reading), delimiter)
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {reading.encoding.removesuffix('-sig')} text ({error}). Name its "
            "encoding, such as --encoding cp1252 for a CSV from Excel on Windows or --encoding "
            "utf-16 for its Unicode text. A workbook or Parquet file needs its own extension."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is not a whole gzip file: {error}. Copy it again.") from error


def _split(lines: Iterator[str], delimiter: str, line: int, reading: Reading) -> Iterator[Packed]:
    for text in lines:
        line += 1
        if '"' not in text:
            # The same cells as the csv module gives, several times sooner.
            yield (
                line,
                (
                    CELL_END.join(text.split())
                    if delimiter == " "
                    else text.rstrip("\r\n").replace(delimiter, CELL_END)
                ),
            )
            continue
        source, again = itertools.tee(itertools.chain([text], lines))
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


def _delimiter(sample: list[str]) -> str:
    """Pick the delimiter that best cuts these lines into a header and numbers."""
    sample = [line for line in sample if not line.startswith("# ")] or sample

    def merit(delimiter: str) -> tuple[bool, float]:
        lines = (line[:20_000].strip(" ") for line in sample if line.strip())
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if any(map(is_number, row[:50])))
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        if width < 2 or 2 * sum(len(row) > 1 for row in rows) < len(rows) - 30:
            return False, 0
        numbers = [sum(map(is_number, row[:50])) for row in rows if len(row) == width]
        # Decimal commas cut a row into pieces that look like numbers, so a comma must win clearly.
        return numbers[0] == 0, sum(numbers) * (0.4 if delimiter == "," else 1)

    merits = {delimiter: merit(delimiter) for delimiter in ",;\t|"}
    best = max(merits, key=merits.__getitem__)
    spaces = merit(" ")
    # Spaces stand inside cells too often to compete on equal terms.
    return " " if spaces[1] > 20 * merits[best][1] else best


@contextlib.contextmanager
def sheet_records(reading: Reading) -> Iterator[Records]:
    """Open the sheet that was asked for, or else the first visible one that holds numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with reading.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if reading.sheet is None:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        else:
            names = [_sheet_named(reading.sheet, book.sheet_names)]
        sheets = (book.get_sheet_by_name(name) for name in names)
        sheet = next(filter(_holds_numbers, sheets), None) or book.get_sheet_by_name(names[0])
        rows = sheet.to_python()
    except CalamineError as error:
        raise UsageError(
            f"{reading.path} cannot be read as a workbook: {error}. Check that the file is whole, "
            "has no password, and has the extension of its format."
        ) from error
    numbered = enumerate(rows, (sheet.start or (0, 0))[0] + 1)
    skipped = reading.skip_rows or 0
    records = ((n, CELL_END.join(map(_cell_text, row))) for n, row in numbered if n > skipped)
    yield Records(records, sheet=sheet.name)


def _sheet_named(wanted: str, names: list[str]) -> str:
    choices = {str(i + 1): name for i, name in enumerate(names)}
    choices.update({name.strip().casefold(): name for name in names})
    if wanted.strip().casefold() not in choices:
        raise UsageError(
            f"--sheet {shown(wanted)} is not in the workbook. Its sheets are "
            f"{listed(map(shown, names))}."
        )
    return choices[wanted.strip().casefold()]


def _holds_numbers(sheet: Any) -> bool:
    rows = sheet.to_python(nrows=_SAMPLE_LINES)
    return sum(any(is_number(_cell_text(cell)) for cell in row) for row in rows) >= 4


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0") + STORED_NUMBER
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
