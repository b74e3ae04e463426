"""A sheet of a workbook as a stream of numbered rows of cells."""

import contextlib
import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..options.job import Reading
from ..words import counted, listed, shown, typed
from .cells import STORED_NUMBER, is_number
from .extents import UNREADABLE, Extent, ods_extents, sheet_xml, xlsb_extent, xlsx_extent
from .records import CELL_END, SAMPLE_LINES, Records

_FEWEST_ROWS = 4
"""With fewer rows of numbers, a sheet is taken for notes if another has more."""

_FORMULA_CELL = re.compile(
    rb"<c( [^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v\s*/>|<v>([^<]*)</v>)?\s*</c>"
)


@contextlib.contextmanager
def sheet_records(reading: Reading) -> Iterator[Records]:
    """Open the sheet that was asked for, or else the first visible one that holds numbers."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with contextlib.suppress(*UNREADABLE):  # The library loads every sheet of .ods at once.
            for name, extent in ods_extents(reading.path):
                _check_extent(extent, name, reading.path)
        with reading.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet, warnings = _chosen(book, reading)
        rows = _rows(sheet, reading.path)
    except BaseException as error:
        if not isinstance(error, CalamineError) and not _is_panic(error):
            raise
        raise UsageError(
            f"{reading.path} cannot be read as a workbook: {error}. Check that the file is whole, "
            "has no password, and has the extension of its format."
        ) from error
    top, left = sheet.start or (0, 0)
    _fill_merged_cells(sheet, rows)
    if cells := _formulas_without_values(reading.path, sheet.name):
        warnings.append(
            f"Sheet {shown(sheet.name)} has {counted(len(cells), 'formula')} with no stored "
            f"value, read as empty or as 0: {listed(cells, 5)}. Have a spreadsheet program "
            "calculate the workbook, and save it again."
        )
    numbered = enumerate(rows, top + 1)
    skipped = reading.skip_rows or 0
    records = ((n, CELL_END.join(map(_cell_text, row))) for n, row in numbered if n > skipped)
    yield Records(records, "row", sheet=sheet.name, warnings=warnings, first_column=left + 1)


def _is_panic(error: BaseException) -> bool:
    """Tell whether the library's Rust code gave up. That has no class that could be imported."""
    return "Panic" in type(error).__name__


def _fill_merged_cells(sheet: Any, rows: list[list[Any]]) -> None:
    """Copy a cell that is merged down a column into each of its rows.

    A cell that is merged across columns is a title or a heading, and stays one cell.
    """
    from python_calamine import MergedCellsNotSupported

    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return
    top, left = sheet.start or (0, 0)
    for (first, column), (last, end) in merged:
        j = column - left
        if column == end and first >= top and rows and 0 <= j < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[j] = rows[first - top][j]


class _StrayCellError(UsageError):
    """A sheet reaches so far beyond its values that it is not loaded."""

    def __init__(self, message: str, filled: int) -> None:
        super().__init__(message)
        self.filled = filled


def _check_extent(extent: Extent, name: str, path: Path) -> None:
    if extent.is_too_empty:
        raise _StrayCellError(
            f"{path}, sheet {shown(name)} reaches to row {extent.rows:,} and column "
            f"{extent.columns:,}, but has only {counted(extent.filled, 'value')}. Delete the stray "
            "cell that lies so far out (Ctrl+End goes near it), and save the workbook again.",
            extent.filled,
        )


def _loaded(book: Any, name: str, path: Path) -> Any:
    """Return a sheet with its merged cells, which the library knows in every format but .ods."""
    from python_calamine import MergedCellsNotSupported

    for extent_of in (xlsx_extent, xlsb_extent):
        with contextlib.suppress(*UNREADABLE):
            _check_extent(extent_of(path, name), name, path)
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _chosen(book: Any, reading: Reading) -> tuple[Any, list[str]]:
    """Return the sheet to read, and a warning if another could have been meant."""
    from python_calamine import SheetVisibleEnum

    path = reading.path
    if reading.sheet is not None:
        return _loaded(book, _sheet_named(reading.sheet, book.sheet_names), path), []
    if reading.usual_sheet is not None and reading.usual_sheet in book.sheet_names:
        return _loaded(book, reading.usual_sheet, path), []
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if not names:
        raise UsageError(
            f"Every sheet of {reading.path} is hidden. Name one with --sheet: "
            f"{listed(map(shown, book.sheet_names))}."
        )
    sheet = None
    rival = None
    for name in names:
        try:
            candidate = _loaded(book, name, path)
        except _StrayCellError as error:
            # It may be the table that is meant, unless it has too few values or a table came first.
            if sheet is None and error.filled >= 2 * _FEWEST_ROWS:
                raise
            continue
        rows = _rows_of_numbers(candidate, reading.path)
        if sheet is None and rows >= _FEWEST_ROWS:
            sheet = candidate
        # Even a short table is a rival if it comes first, since that is where a reader looks.
        elif rows >= (2 if sheet is None else _FEWEST_ROWS):
            rival = rival or candidate
        if sheet and rival:
            break
    if sheet is None or rival is None:
        return sheet or rival or _loaded(book, names[0], path), []
    others = listed((shown(name) for name in names if name != sheet.name), 30)
    return sheet, [
        f"Sheet {shown(sheet.name)} was read, as the first that holds a table of numbers. The "
        f"workbook also has {others}. Say which you want, as in --sheet {typed(rival.name)}."
    ]


def _sheet_named(wanted: str, names: list[str]) -> str:
    choices = {str(i + 1): name for i, name in enumerate(names)}
    choices.update({name.strip().casefold(): name for name in names})
    if wanted.strip().casefold() not in choices:
        raise UsageError(
            f"--sheet {shown(wanted)} is not in the workbook. Its sheets are "
            f"{listed(map(shown, names))}."
        )
    return choices[wanted.strip().casefold()]


def _rows(sheet: Any, path: Path, most: int | None = None) -> list[list[Any]]:
    try:
        return list(sheet.to_python(nrows=most))
    except BaseException as error:
        if not isinstance(error, OverflowError | ValueError) and not _is_panic(error):
            raise
        raise UsageError(
            f"{path}, sheet {shown(sheet.name)}: a cell is formatted as a date or a duration, and "
            "is too large for one. Format it as a number, or name another sheet with --sheet."
        ) from error


def _rows_of_numbers(sheet: Any, path: Path) -> int:
    rows = _rows(sheet, path, SAMPLE_LINES)
    return sum(any(is_number(_cell_text(cell)) for cell in row) for row in rows)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0") + STORED_NUMBER
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


def _formulas_without_values(path: Path, name: str) -> list[str]:
    """Name the cells of an .xlsx sheet whose formulas were written and never calculated.

    The library gives values alone, so such a cell looks empty. A program that cannot calculate
    stores no value, or stores 0 and asks for a calculation on opening.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            book = archive.read("xl/workbook.xml")
        pieces = (piece for piece in sheet_xml(path, name) if b"<f" in piece)
        found = [cell for piece in pieces for cell in _FORMULA_CELL.findall(piece)]
    except UNREADABLE:
        return []  # The other formats always hold values.
    stale = b'fullCalcOnLoad="1"' in book and all(value in (b"", b"0") for _, value in found)
    names = []
    for attributes, value in found:
        has_value = value or b't="str"' in attributes  # Empty text is a value.
        address = re.search(rb' r="(\w+)"', attributes)
        if address and (stale or not has_value):
            names.append(address[1].decode())
    return names
