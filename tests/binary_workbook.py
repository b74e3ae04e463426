"""The least .xlsb file that holds a sheet. The records are those of the format [MS-XLSB]."""

import struct
import zipfile

ROW, NUMBER, TEXT = 0, 5, 6
BEGIN_SHEET, END_SHEET, BEGIN_BOOK, END_BOOK = 129, 130, 131, 132
BEGIN_SHEETS, END_SHEETS, BEGIN_CELLS, END_CELLS = 143, 144, 145, 146
EXTENT, SHEET = 148, 156

RELATIONSHIPS = """<Relationships
xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="rId1"
Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/>
</Relationships>"""


def record(kind, body=b""):
    """The kind and the length come first, in seven bits to a byte."""
    head = [[n] if n < 128 else [n % 128 + 128, n // 128] for n in (kind, len(body))]
    return bytes(head[0] + head[1]) + body


def text(value):
    return struct.pack("<I", len(value)) + value.encode("utf-16-le")


def cell(column, value):
    place = struct.pack("<II", column, 0)
    if isinstance(value, str):
        return record(TEXT, place + text(value))
    return record(NUMBER, place + struct.pack("<d", value))


def write_xlsb(path, rows):
    book = [record(BEGIN_BOOK), record(BEGIN_SHEETS)]
    book.append(record(SHEET, struct.pack("<II", 0, 1) + text("rId1") + text("data")))
    book += [record(END_SHEETS), record(END_BOOK)]
    extent = struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)
    sheet = [record(BEGIN_SHEET), record(EXTENT, extent), record(BEGIN_CELLS)]
    for i, row in enumerate(rows):
        if row:
            sheet.append(record(ROW, struct.pack("<I13x", i)))
            sheet += [cell(j, value) for j, value in enumerate(row)]
    sheet += [record(END_CELLS), record(END_SHEET)]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", RELATIONSHIPS.format("officeDocument", "xl/workbook.bin"))
        links = RELATIONSHIPS.format("worksheet", "worksheets/sheet1.bin")
        archive.writestr("xl/_rels/workbook.bin.rels", links)
        archive.writestr("xl/workbook.bin", b"".join(book))
        archive.writestr("xl/worksheets/sheet1.bin", b"".join(sheet))
