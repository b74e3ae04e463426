"""Workbooks, Parquet, the files of statistics programs, and tables that lie on their side."""

import datetime
import decimal
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FEATURES = ["a", "b", "c"]


@pytest.fixture
def same(cli, frame):
    """Check that a command gives the scores and predictions of t.csv, with no warning."""

    def check(words):
        assert not cli.warnings(f"{words} -o got.csv")
        columns = ["y", "ld1", "ld2", "predicted"]
        expected = cli.result("lda t.csv --label y")[columns]
        pd.testing.assert_frame_equal(pd.read_csv("got.csv")[columns], expected)

    return check


def sheet_of(frame, book=None, name="data"):
    book = book or openpyxl.Workbook()
    sheet = book.create_sheet(name)
    for row in [list(frame), *frame.to_numpy().tolist()]:
        sheet.append(row)
    return book, sheet


def test_other_sheets_of_numbers_are_named_and_the_choice_is_remembered(cli, frame):
    book, _ = sheet_of(frame[["a", "b"]][:6], name="Notes")
    sheet_of(frame, book, "All rows")[0].save("t.xlsx")
    assert '--sheet "All rows"' in cli.warnings("kpca t.xlsx")
    assert "All rows" in cli.error("lda t.xlsx --label y")
    assert not cli.warnings("lda", "t.xlsx", "--label", "y", "--sheet", "All rows", "--save", "m")
    assert cli.report("apply m t.xlsx")["rows_scored"] == 60


def test_a_merged_label_holds_for_each_of_its_rows(cli, frame, same):
    frame = frame.sort_values("y")
    frame.to_csv("t.csv", index=False)
    book, sheet = sheet_of(frame)
    sheet.insert_rows(1, 2)
    sheet.insert_cols(1)
    sheet["B2"] = "A title"
    for cells in ("B2:E2", "E4:E23", "E24:E43", "E44:E63"):
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    same("lda t.xlsx --label y")
    frame.assign(y=frame.y.mask(frame.y.duplicated())).to_csv("t.csv", index=False)
    assert "copy it into them" in cli.error("lda t.csv --label y")


def test_an_open_document_spreadsheet_is_read(frame, same):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        return f'<table:table-cell office:value-type="float" office:value="{value!r}">'

    def row(values):
        cells = "".join(cell(value) + "</table:table-cell>" for value in values)
        return f"<table:table-row>{cells}</table:table-row>"

    rows = "".join(map(row, [frame.columns, *frame.to_numpy(object).tolist()]))
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    same("lda t.ods --label y")


@pytest.mark.parametrize("rows", [range(2, 62), [7, 9]])
def test_formulas_with_no_stored_value_are_named(cli, frame, rows):
    book, sheet = sheet_of(frame)
    for row in rows:
        sheet[f"B{row}"] = f'=IF(A{row}<0,"",A{row}*2)'
    book.save("t.xlsx")
    warning = cli.warnings("lda t.xlsx --label y")
    assert f"{len(rows)} formulas with no stored value" in warning and f"B{rows[0]}" in warning


def test_a_duration_that_is_too_long_is_the_cause(cli, frame):
    book, sheet = sheet_of(frame)
    sheet["A9"] = 1e10
    sheet["A9"].number_format = "[h]:mm:ss"
    book.save("t.xlsx")
    assert "duration" in cli.error("kpca t.xlsx")


def test_a_short_sheet_that_is_passed_over_is_named(cli, frame):
    book, _ = sheet_of(frame[:3], name="Pilot")
    sheet_of(frame, book)[0].save("t.xlsx")
    report = cli.report("kpca t.xlsx")
    assert report["rows"] == 60 and "--sheet Pilot" in report["warnings"][0]


def test_a_row_of_classes_below_the_numbers_suggests_turning(cli, frame):
    frame.rename(index="s{}".format).T.to_csv("t.csv")
    assert "--transpose" in cli.error("kpca t.csv")


def test_hidden_sheets_are_offered(cli, frame):
    book, sheet = sheet_of(frame)
    sheet.sheet_state = "hidden"
    book.save("x.xlsx")
    with zipfile.ZipFile("x.xlsx") as old, zipfile.ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'state="visible"', b'state="hidden"'))
    assert "hidden. Name one with --sheet: 'Sheet', 'data'" in cli.error("kpca t.xlsx")
    assert cli.report("kpca t.xlsx --sheet data")["rows"] == 60


@pytest.mark.parametrize("name", [None, "depth"])
def test_the_index_of_pandas_is_no_feature(cli, frame, same, name):
    frame.index = pd.Index(np.random.default_rng(0).permutation(600)[:60], name=name)
    frame.to_parquet("t.parquet")
    frame.rename_axis(None).to_csv("indexed.csv")
    same("lda t.parquet --label y")
    same("lda indexed.csv --label y")
    assert len(cli.report("lda t.parquet --label y --columns 1-3,5")["features"]) == 4


@pytest.fixture
def decimals(frame):
    """Save `frame` with a decimal of 50 digits, which is returned as text, and one of 38."""
    long = [None, *(f"{(-1) ** i * (10**46 + i)}.125" for i in range(59))]
    table = pa.Table.from_pandas(frame)
    table = table.append_column("long", pa.array(long).cast(pa.decimal256(50, 3)))
    table = table.append_column("short", pa.array([decimal.Decimal("7" * 38)] * 60))
    pq.write_table(table, "t.parquet", row_group_size=25)
    return long


def test_a_long_decimal_keeps_its_digits(cli, decimals, monkeypatch):
    monkeypatch.setattr("kernfold.cli.tables.typed.MOST_BATCH_ROWS", 16)
    assert not cli.warnings("kpca t.parquet --columns a,b -o out.csv --save m")
    assert not cli.warnings("apply m t.parquet -o out.parquet")
    text = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(text.long) == ["", *decimals[1:]] and set(text.short) == {"7" * 38}
    assert pq.read_table("out.parquet")["long"].to_pylist() == decimals


def test_without_pyarrow_a_decimal_that_loses_digits_is_named(cli, decimals, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (warning,) = cli.report("kpca t.parquet --columns a,b -o out.csv")["warnings"]
    assert "'long'" in warning and "pip install pyarrow" in warning


@pytest.mark.parametrize("column", [0, 3, 4, 5], ids=["feature", "label", "carried", "long"])
def test_a_damaged_parquet_column_is_the_cause(cli, frame, column):
    frame.assign(note="x", long=decimal.Decimal("7" * 50)).to_parquet("t.parquet")
    start = pq.read_metadata("t.parquet").row_group(0).column(column).data_page_offset
    content = bytearray(Path("t.parquet").read_bytes())
    content[start : start + 12] = b"\xff" * 12
    Path("t.parquet").write_bytes(content)
    assert "cannot be read as Parquet" in cli.error(
        "lda t.parquet --label y --ignore long -o o.csv"
    )


ARFF = """% A comment
@RELATION 'some animals'
@attribute a real
@ATTRIBUTE b\tNUMERIC
@attribute 'c' numeric
@attribute y {cat, dog, eel}
@attribute 'full name' string
@attribute seen date "yyyy-MM-dd"
@attribute legs {0,4}
@data
"""


def test_arff(cli, frame, same):
    rows = frame.assign(name="'Zoë, the 1st'", seen="2024-01-02", legs=[0, 4] * 30)
    lines = [",".join(map(str, row)) for row in rows.to_numpy()]
    Path("t.arff").write_text(ARFF + "\n".join(lines), "utf-8")
    same("lda t.arff --label y")
    assert pd.read_csv("got.csv")["full name"][0] == "Zoë, the 1st"
    assert cli.report("kpca t.arff --columns a,legs")["features"] == ["a", "legs=0", "legs=4"]
    Path("t.arff").write_text(ARFF + "\n".join([*lines, "?,1,1,cat,?,?,0"]), "utf-8")
    assert cli.report("kpca t.arff")["rows_incomplete"] == 1
    Path("t.arff").write_text(ARFF + "1,2\n")
    assert "line 11" in cli.error("kpca t.arff")


@pytest.fixture
def coded(frame):
    """The animals as 1, 2 and 3, with value labels."""
    labels = {1: "cat", 2: "dog", 3: "eel"}
    return frame.assign(y=frame.y.map({name: code for code, name in labels.items()})), labels


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_name_the_classes(cli, coded, same, suffix):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")
    (table, labels) = coded
    table["seen"] = datetime.date(2024, 1, 2)
    write(table, f"t.{suffix}", variable_value_labels={"y": labels})
    same(f"lda t.{suffix} --label y")
    assert cli.report(f"kpca t.{suffix}")["features"] == FEATURES
    assert pd.read_csv("got.csv").seen[0] == "2024-01-02"


def test_spss_declares_missing_values_and_ratings(cli, coded):
    table, labels = coded
    table.loc[4, "a"] = 99
    table.loc[7, "y"] = 9
    pytest.importorskip("pyreadstat").write_sav(
        table,
        "t.sav",
        missing_ranges={"a": [99], "y": [9]},
        variable_value_labels={"a": {99: "refused"}, "y": labels | {9: "unknown"}},
        variable_measure={"y": "ordinal"},
    )
    report = cli.report("lda t.sav --label y")
    assert (report["rows_incomplete"], report["rows_without_label"]) == (1, 1)
    assert (report["classes"], report["warnings"]) == (["cat", "dog", "eel"], [])
    assert cli.report("kpca t.sav")["features"] == [*FEATURES, "y"]


def test_sas_transport(frame, same):
    pytest.importorskip("pyreadstat").write_xport(frame, "t.xpt")
    same("lda t.xpt --label y")


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat"])
def test_a_statistics_file_that_cannot_be_read_says_why(cli, frame, monkeypatch, suffix):
    pytest.importorskip("pyreadstat")
    Path("t.csv").rename(f"t.{suffix}")
    assert "cannot be read as a file of S" in cli.error(f"kpca t.{suffix}")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert ".[stats]" in cli.error(f"kpca t.{suffix}")


def test_a_format_that_is_not_read_is_not_blamed_on_its_encoding(cli):
    Path("t.rds").write_bytes(b"\x1f\x8b\x08")
    assert "reads no .rds files" in cli.error("kpca t.rds")


TURNED = {
    "plain.csv": lambda f, p: f.to_csv(p, index_label="sample"),
    "bare.csv": lambda f, p: f.to_csv(p, header=False, sep=";"),
    "r.txt": lambda f, p: f.to_csv(p, index_label=False, sep="\t"),
    "title.csv": lambda f, p: Path(p).write_text("Animals, by size\n\n" + f.to_csv()),
    "t.xlsx": lambda f, p: f.to_excel(p, startcol=1),
    "t.parquet": lambda f, p: f.astype(str).to_parquet(p),
}


@pytest.mark.parametrize("name", TURNED)
def test_samples_in_columns(cli, frame, same, name):
    TURNED[name](frame[["y", *FEATURES]].T.add_prefix("s"), name)
    same(f"lda {name} --label y --transpose --save m")
    assert cli.report(f"apply m {name}")["rows_scored"] == 60
    assert "--no-transpose" in cli.error("apply m t.csv")
    assert cli.report("apply m t.csv --no-transpose")["rows_scored"] == 60
    assert "--transpose" in cli.error(f"lda {name} --label y")


def test_a_turned_matrix_and_a_fault_in_a_turned_table(cli, frame):
    np.save("t.npy", frame[FEATURES].T)
    np.testing.assert_allclose(
        cli.result("kpca t.npy --transpose"), cli.result("kpca t.csv").iloc[:, 1:]
    )
    turned = frame.T.add_prefix("s")
    turned.loc["b", "s7"] = "2O1"
    turned.to_csv("t.csv")
    assert "column 9: '2O1'" in cli.error("kpca t.csv --transpose")
