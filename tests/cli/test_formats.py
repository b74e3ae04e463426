"""Workbooks, Parquet, the files of statistics programs, and tables that lie on their side."""

import datetime
import decimal
import gzip
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from binary_workbook import write_xlsb
from open_document import write_ods

from kernfold.cli.options.job import Reading
from kernfold.cli.tables import open_table
from kernfold.cli.tables.arrays import ArrayTable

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


def test_a_stray_cell_counts_only_on_the_sheet_that_is_read(cli, frame):
    book, sheet = sheet_of(frame)
    book.active["A1"] = book.active["XFD1048576"] = "x"
    sheet["B5000"] = "Checked by the lab"
    sheet["XFD1048576"].number_format = "0.00"
    book.save("t.xlsx")
    assert cli.report("kpca t.xlsx")["rows"] == 60
    assert "Delete the stray cell" in cli.error("kpca t.xlsx --sheet 1")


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


def save_with_macros(book, path):
    """Save a workbook with the content type of an .xlsm file, and a stand-in for its macros."""
    with zipfile.ZipFile(io.BytesIO(), "w") as book.vba_archive:
        book.vba_archive.writestr("xl/vbaProject.bin", b"never read")
        book.vba_archive.writestr("[Content_Types].xml", "<Types/>")
        book.vba_archive.writestr("_rels/.rels", "<Relationships/>")
        book.save(path)
    with zipfile.ZipFile(path) as archive:
        assert b"macroEnabled" in archive.read("[Content_Types].xml")
        assert "xl/vbaProject.bin" in archive.namelist()


def test_a_workbook_with_macros_is_read_and_checked_like_any_other(cli, frame, same):
    book, sheet = sheet_of(frame)
    save_with_macros(book, "t.xlsm")
    same("lda t.xlsm --label y --sheet data")
    sheet["B7"] = "=A7*2"
    save_with_macros(book, "t.xlsm")
    assert "1 formula with no stored value" in cli.warnings("lda t.xlsm --label y")
    sheet["M1048576"] = "x"
    save_with_macros(book, "t.xlsm")
    assert "Delete the stray cell" in cli.error("lda t.xlsm --label y")


def test_a_binary_workbook_is_read_unless_it_has_a_stray_cell(cli, frame, same):
    rows = [list(frame), *frame.to_numpy().tolist()]
    write_xlsb("t.xlsb", rows)
    same("lda t.xlsb --label y")
    write_xlsb("t.xlsb", [*rows, *[()] * (999_999 - len(rows)), ["x"] * 13])
    assert "reaches to row 1,000,000 and column 13" in cli.error("lda t.xlsb --label y")


def test_an_open_document_spreadsheet_is_read(frame, same):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        return f'<table:table-cell office:value-type="float" office:value="{value!r}">'

    def row(values):
        cells = "".join(cell(value) + "</table:table-cell>" for value in values)
        return f"<table:table-row>{cells}</table:table-row>"

    rows = "".join(map(row, [frame.columns, *frame.to_numpy(object).tolist()]))
    write_ods("t.ods", rows)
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
    assert cli.report("kpca t.arff --columns a,legs")["features"] == ["a", "legs=0", "legs=4"]


ROWS_THAT_WEKA_READS = r"""
1.5, 2 ,3e1,cat,'Zoë, the 1st',2024-01-02,4 % a comment
  % another
?	-2.25	0	"dog"	'it\'s 5\% C:\data'	?	0,
{1 7.5, 3 eel, 4 "a {b}", 6 4}, {2.5}
{}
4,,6,?,x,2024-01-03,0
"""


@pytest.mark.parametrize("name", ["t.arff", "t.arff.gz"])
def test_arff_is_read_as_weka_reads_it(name, tmp_path):
    header = ARFF.replace("a real", "a integer [0,10] % cm").replace(
        "@attribute y", "\t@attribute\ty"
    )
    content = (header.replace("eel}", "eel} % kinds") + ROWS_THAT_WEKA_READS).encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    with open_table(Reading(Path(name)), tmp_path) as table:
        numbers = table.numbers(slice(0, 5), table.numeric(range(7)))
        texts = table.texts(slice(0, 5), [3, 4, 6]).T.tolist()
    wanted = [[1.5, 2, 30], [np.nan, -2.25, 0], [0, 7.5, 0], [0, 0, 0], [4, np.nan, 6]]
    np.testing.assert_array_equal(numbers, wanted)
    assert texts[0] == ["cat", "dog", "eel", "cat", ""] and texts[2] == [*"40400"]
    assert texts[1] == ["Zoë, the 1st", "it's 5% C:\\data", "a {b}", "", "x"]
    assert table.names[4] == "full name" and "weights" in table.warnings[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ARFF + "1,2", "line 11, cannot be read as ARFF: the row has 2 values for 7"),
        (ARFF + "1,2,3,cow,a,b,0", "'cow' is not among the values of 'y'"),
        (ARFF + "1,x,3,cat,a,b,0", "'x' in 'b' is not a number"),
        (ARFF + "{7 1}", "an index below 7"),
        (ARFF.replace("string", "relational"), "line 7, cannot be read as ARFF: 'full name'"),
        (ARFF.replace("@data", ""), "ends before @data"),
    ],
)
def test_a_fault_in_arff_is_named(cli, text, words):
    Path("t.arff").write_text(text)
    assert words in cli.error("kpca t.arff")


def test_parquet_names_may_differ_by_case_alone(cli, frame):
    table = frame.rename(columns={"a": "t", "b": "T", "c": "T_1"})
    table.to_csv("t.csv", index=False)
    table.assign(more=[{"t": 1, "u": [2]}] * 60).iloc[:, ::-1].to_parquet("t.parquet")
    fitted = cli.result("lda t.csv --label y --save m")
    assert list(cli.result("apply m t.parquet").ld1) == list(fitted.ld1)
    table.drop(columns="t").to_parquet("t.parquet")
    assert "lacks 1 column that the model needs: 't'" in cli.error("apply m t.parquet")


def test_text_that_is_nearly_all_empty_stays_text(tmp_path):
    notes = np.full(9000, "", object)
    notes[4321] = "see me"
    table = ArrayTable(Reading(Path("t.sav")), tmp_path, ["note"], [notes])
    for span, wanted in ((slice(0, 9000), [("see me",)]), (slice(0, 9), [])):
        cells = table.sql.sql(table.select(span, [0]))
        assert cells.types == ["VARCHAR"] and cells.filter("c0 IS NOT NULL").fetchall() == wanted
    table.close()


@pytest.mark.parametrize(
    ("suffix", "dates"),
    [
        (
            "sav",
            {
                "MOYR8": (13_797_216_000, "2020-01-01"),
                "QYR8": (13_797_216_000, "2020-01-01"),
                "DATETIME22.1": (13_797_216_061.5, "2020-01-01 00:01:01.500000"),
                "TIME8": (90_000, "25:00:00"),
                "DTIME14.2": (-90_000.25, "-25:00:00.25"),
                "WKDAY3": (3, "3"),
            },
        ),
        (
            "dta",
            {
                "%tdDD/NN/CCYY": (21_915, "2020-01-01"),
                "%-td": (-1, "1959-12-31"),
                "%tcCCYY-NN-DD_HH:MM": (86_460_000, "1960-01-02 00:01:00"),
                "%tcHH:MM": (3_600_000, "01:00:00"),
                "%tq": (241, "2020-04"),
                "%ty": (2020, "2020"),
            },
        ),
        (
            "xpt",
            {
                "MONYY7.": (21_915, "2020-01-01"),
                "YYMMDDN8.": (21_915, "2020-01-01"),
                "E8601DZ20.": (86_460, "1960-01-02 00:01:00"),
                "MMSS8.": (61, "00:01:01"),
            },
        ),
    ],
)
def test_dates_and_durations_are_carried_as_they_show(cli, frame, suffix, dates):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix.replace('xpt', 'xport')}")
    forms = {f"t{j}": form for j, form in enumerate(dates)}
    columns = {name: float(dates[form][0]) for name, form in forms.items()}
    write(frame.assign(**columns), f"t.{suffix}", variable_format=forms)
    assert cli.report(f"kpca t.{suffix} -o out.csv")["features"] == FEATURES
    shown = pd.read_csv("out.csv", dtype=str).loc[0, list(forms)].str.removeprefix("'")
    assert list(shown) == [text for _, text in dates.values()]


def test_an_old_statistics_file_takes_pythons_name_for_its_encoding(cli, frame):
    pytest.importorskip("pyreadstat").write_xport(frame, "t.xpt")
    Path("t.xpt").write_bytes(Path("t.xpt").read_bytes().replace(b"eel", "éel".encode("mac_roman")))
    assert "éel" in cli.report("lda t.xpt --label y --encoding mac_roman")["classes"]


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
