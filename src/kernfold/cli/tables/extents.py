"""How far a sheet's cells reach, found before calamine sets 32 bytes aside for each one between."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

_ALWAYS_ROOM = 2**22
"""So many cells take 128 MiB, and are read however few of them are filled."""

_EMPTIEST = 100
"""A larger sheet must have a value in one of so many cells. Tables of rare species have more."""

_BYTES_AT_ONCE = 2**22

_FILLED_CELL = re.compile(rb'[<:]c (?:[^<>]*? )?r="([A-Z]+)([0-9]{1,9})"[^<>]*+(?<!/)>(?!\s*</)')

# The kinds of record in an .xlsb file that calamine reads as a row, a value and a sheet.
_ROW_RECORD = 0
_FILLED_CELL_RECORDS = range(2, 12)
_SHEET_RECORD = 156

UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ElementTree.ParseError, LookupError, ValueError),
)
"""What unpacking and parsing raise on another format, or on damage, which calamine then reports."""


class Extent(NamedTuple):
    """The last row and column that have a value, counted from 1, and the cells that have one."""

    rows: int = 0
    columns: int = 0
    filled: int = 0

    def joined(self, other: "Extent") -> "Extent":
        """Return the extent of the cells of both."""
        rows = max(self.rows, other.rows)
        return Extent(rows, max(self.columns, other.columns), self.filled + other.filled)

    @property
    def is_too_empty(self) -> bool:
        """Whether a stray cell makes the sheet far larger than what it holds."""
        return self.rows * self.columns > max(_ALWAYS_ROOM, _EMPTIEST * self.filled)


def _linked_part(archive: zipfile.ZipFile, workbook: str, link: str) -> str:
    """Return the name in the archive of the sheet that a workbook knows by this link."""
    links = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook}.rels"))
    target = {entry.get("Id"): entry.attrib["Target"] for entry in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def sheet_xml(path: Path, name: str) -> Iterator[bytes]:
    """Yield the XML of an .xlsx sheet in pieces, each of which ends with a row."""
    with zipfile.ZipFile(path) as archive:
        entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        ids = [entry.attrib for entry in entries if entry.get("name") == name]
        link = {key.rpartition("}")[2]: value for each in ids for key, value in each.items()}["id"]
        with archive.open(_linked_part(archive, "workbook.xml", link)) as file:
            rest = b""
            while piece := file.read(_BYTES_AT_ONCE):
                rows, end, rest = (rest[-_BYTES_AT_ONCE:] + piece).rpartition(b"row>")
                yield rows + end


def xlsx_extent(path: Path, name: str) -> Extent:
    """Return the extent of one sheet, from the addresses of its cells."""
    extent = Extent()
    for piece in sheet_xml(path, name):
        if cells := _FILLED_CELL.findall(piece):
            letters, rows = map(set, zip(*cells, strict=True))
            last = max(letters, key=lambda column: (len(column), column))[:4]
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last)))
            extent = extent.joined(Extent(max(map(int, rows)), columns, len(cells)))
    return extent


def _seven_bits_a_byte(file: io.BufferedIOBase) -> int:
    """Read a number of up to four bytes, in which a byte's top bit says that another follows."""
    number = 0
    for shift in range(0, 28, 7):
        byte = file.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            break
    return number


def _binary_records(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[int, bytes]]:
    """Yield the kind and the content of each record in one part of an .xlsb file."""
    with io.BufferedReader(archive.open(part)) as file:  # type: ignore[type-var]
        while file.peek(1):
            kind = _seven_bits_a_byte(file)
            length = _seven_bits_a_byte(file)
            yield kind, file.read(length)


def _name_and_link(sheet_record: bytes) -> tuple[str, str]:
    """Return a sheet's name and link. Each is in UTF-16, after four bytes that give its length."""
    link_end = 12 + 2 * int.from_bytes(sheet_record[8:12], "little")
    link = sheet_record[12:link_end].decode("utf-16-le")
    return sheet_record[link_end + 4 :].decode("utf-16-le"), link


def xlsb_extent(path: Path, name: str) -> Extent:
    """Return the extent of one sheet. The record of a row or a cell starts with its number."""
    row = rows = columns = filled = 0
    with zipfile.ZipFile(path) as archive:
        book = _binary_records(archive, "xl/workbook.bin")
        links = dict(_name_and_link(content) for kind, content in book if kind == _SHEET_RECORD)
        sheet = _linked_part(archive, "workbook.bin", links[name])
        for kind, content in _binary_records(archive, sheet):
            if kind == _ROW_RECORD:
                row = int.from_bytes(content[:4], "little") + 1
            elif kind in _FILLED_CELL_RECORDS:
                rows = max(rows, row)
                columns = max(columns, int.from_bytes(content[:4], "little") + 1)
                filled += 1
    return Extent(rows, columns, filled)


def ods_extents(path: Path) -> Iterator[tuple[str, Extent]]:
    """Yield each sheet's name and extent. A cell or a row may stand for many like it."""
    extent = Extent()
    row = column = 0
    in_row = Extent()
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            facts = {key.rpartition("}")[2]: value for key, value in element.items()}
            if tag in ("table-cell", "covered-table-cell"):
                column += int(facts.get("number-columns-repeated", 1))
                if "value-type" in facts:
                    in_row = Extent(0, column, in_row.filled + 1)
            elif tag == "table-row":
                row += int(facts.get("number-rows-repeated", 1))
                if in_row.filled:
                    extent = extent.joined(in_row._replace(rows=row))
                column = 0
                in_row = Extent()
            elif tag == "table":
                yield facts.get("name", ""), extent
                row = 0
                extent = Extent()
            element.clear()
