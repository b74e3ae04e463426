"""A table gives the same numbers however it was saved, or a message that names the cause."""

import gzip
import re
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernfold.cli.options.job import Reading
from kernfold.cli.tables import open_table, parquet, text, typed


def read(path, **options):
    """Return the names of the columns of numbers, and their values."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_table(Reading(Path(path), **options), Path(scratch)) as table,
    ):
        columns = table.numeric(range(len(table.names)))
        table.require_numbers(columns)
        values = np.vstack([table.numbers(span, columns) for span in table.spans])
        return [table.names[j] for j in columns], values


def rewrite(change):
    new = change(Path("t.csv").read_text())
    Path("t.csv").write_bytes(new if isinstance(new, bytes) else new.encode())


def with_line(number, line):
    rewrite(lambda s: "\n".join([*s.split("\n")[: number - 1], line, *s.split("\n")[number - 1 :]]))


FORMS = {
    "semicolons": lambda s: s.replace(",", ";"),
    "decimal commas": lambda s: s.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda s: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', s),
    "tabs": lambda s: s.replace(",", "\t"),
    "aligned": lambda s: s.replace(",", "    "),
    "byte-order mark": lambda s: "\ufeff" + s,
    "UTF-16": lambda s: s.encode("utf-16"),
    "UTF-16, big-endian": lambda s: ("\ufeff" + s).encode("utf-16-be"),
    "CRLF": lambda s: s.replace("\n", "\r\n"),
    "CR": lambda s: s.replace("\n", "\r"),
    "padding": lambda s: s.replace(",", " , "),
    "quotes": lambda s: re.sub(r"[^,\n]+", r'"\g<0>"', s),
    "empty rows": lambda s: "\n" + s.replace("dog\n", "dog\n\n,,,\n"),
    "closing delimiter": lambda s: s.replace("\n", ",\n"),
    "title": lambda s: "Animals, by size\n\n" + s,
    "title with numbers": lambda s: "Run,12,2024,\n" + s,
    "many comments": lambda s: "# setting 1\n" * 150 + s.replace(",", ";"),
    "sep line": lambda s: "sep=;\n" + s.replace(",", ";"),
    "units": lambda s: s.replace("y\n", "y\n$,-,-,\n", 1),
    "total": lambda s: s + "Total,1,2,\n",
    "note": lambda s: s + "\nSource: the zoo\n",
    "minus sign": lambda s: s.replace("-", "−"),
    "brackets": lambda s: re.sub(r"-([\d.]+)", r"(\1)", s),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(frame, form):
    rewrite(FORMS[form])
    names, values = read("t.csv")
    assert names == ["a", "b", "c"]
    np.testing.assert_array_equal(values, frame[names])


WRITERS = {
    "t.tsv.gz": lambda f, p: Path(p).write_bytes(
        gzip.compress(f.to_csv(sep="\t", index=False).encode())
    ),
    "T.XLSX": lambda f, p: (
        f.to_excel("x.xlsx", index=False, startrow=2) or Path("x.xlsx").rename(p)
    ),
    "t.parquet": lambda f, p: f.to_parquet(p, row_group_size=7),
    "records.npy": lambda f, p: np.save(p, f.to_records(index=False, column_dtypes={"y": "U3"})),
    "matrix.npy": lambda f, p: np.save(p, np.asfortranarray(f[["a", "b", "c"]], ">f8")),
    "headless.csv": lambda f, p: f.to_csv(p, index=False, header=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(frame, name):
    WRITERS[name](frame, name)
    np.testing.assert_array_equal(read(name)[1], frame[["a", "b", "c"]])


@settings(max_examples=10)
@given(
    st.lists(st.tuples(*[st.floats(-1e100, 1e100)] * 2), min_size=1, max_size=12),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
)
def test_numbers_are_read_to_the_last_bit(rows, marks):
    delimiter, decimal = marks
    pd.DataFrame(rows, columns=["a", "b"]).to_csv("h.csv", sep=delimiter, decimal=decimal)
    np.testing.assert_array_equal(read("h.csv", decimal=decimal)[1], rows)


@pytest.mark.parametrize("line", [2, 30, 62])
@pytest.mark.parametrize("row", ["1.5,2.5", "1.5,2.5,3.5,cat,9"])
def test_a_ragged_row_is_reported_with_its_line_and_text(cli, frame, line, row):
    with_line(line, row)
    assert re.search(f"line {line}: .*'{row}'", cli.error("lda t.csv --label y"))


@pytest.mark.parametrize(
    ("line", "cell"), [(2, "2O1.5"), (62, "1..5"), (9, '"1,5"'), (9, "15-"), (9, "inf"), (9, "1_0")]
)
def test_a_typing_error_never_makes_a_column_text(cli, frame, line, cell):
    with_line(line, f"1.5,{cell},3.5,cat")
    message = cli.error("lda t.csv --label y")
    assert f"""line {line}: '{cell.strip('"')}' in column 'b'""" in message


def test_a_fault_in_a_late_batch_has_its_own_line(cli, frame, monkeypatch):
    monkeypatch.setattr(text, "_BATCH_CELLS", 40)
    rewrite(lambda s: s.replace("cat\n", 'cat\n\n1,2,3,"two\nlines"\n', 1) + "1,x,3,cat\n")
    assert "line 65: 'x'" in cli.error("kpca t.csv")


def test_a_stray_quote_does_not_swallow_rows(cli, frame):
    with_line(9, '1,2,3,"cat')
    assert "line 9: a quote" in cli.error("lda t.csv --label y")


@pytest.mark.parametrize("cell", ["", "NA", "#N/A", "nan", "?"])
def test_a_row_that_starts_with_a_missing_value_is_kept(frame, cell):
    with_line(2, f"{cell},2.5,3.5,cat")
    np.testing.assert_array_equal(read("t.csv")[1][0], [np.nan, 2.5, 3.5])


def test_a_fraction_late_in_a_column_of_integers_is_not_rounded():
    Path("t.csv").write_text("a,b\n" + "1,2\n" * 30_000 + "1.6,2\n")
    assert read("t.csv")[1][-1, 0] == 1.6


@pytest.mark.parametrize("gap", [" ", "\u00a0", "\u202f", "'"])
@pytest.mark.parametrize("mark", [",", "."])
def test_a_gap_for_thousands_settles_the_decimal_mark(gap, mark):
    cells = ["1_208.575", "973.090", "12_001_300.250", "2_000"]
    rows = (f"{cell.replace('.', mark).replace('_', gap)};1\n" for cell in cells)
    Path("t.csv").write_text("a;b\n" + "".join(rows), "utf-8")
    assert list(read("t.csv")[1][:, 0]) == list(map(float, cells))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("lines", [[8], [1], range(1, 60), range(0, 60, 2)], ids=str)
def test_doubled_tabs_get_advice_that_works(cli, frame, header, lines):
    rows = frame.to_csv(sep="\t", index=False, header=header).splitlines()
    for line in lines:
        rows[line] = rows[line].replace("\t", "\t\t", 1)
    Path("t.txt").write_text("\n".join(rows))
    assert "--delimiter space" in cli.error("kpca t.txt")
    np.testing.assert_array_equal(read("t.txt", delimiter="space")[1], frame[["a", "b", "c"]])


def test_an_ambiguous_mark_asks_for_the_flag(cli):
    Path("t.csv").write_text("a;b\n1,234;1\n2,500;5\n")
    assert re.search("line 2: '1,234'.*--decimal", cli.error("kpca t.csv"))
    assert read("t.csv", decimal=",")[1][0, 0] == 1.234
    assert read("t.csv", decimal=".")[1][0, 0] == 1234


def test_another_encoding_asks_for_the_flag(cli, frame):
    rewrite(lambda s: s.replace("eel", "éel").encode("cp1252"))
    assert "not a known encoding" in cli.error("kpca t.csv --encoding base64")
    assert "--encoding" in cli.error("lda t.csv --label y")
    assert "éel" in cli.report("lda t.csv --label y --encoding cp1252")["classes"]


def test_a_header_of_numbers_is_found_or_asked_about(cli, frame):
    rewrite(lambda s: s.replace("a,b,c", "400,410,420"))
    assert cli.report("lda t.csv --label y")["features"] == ["400", "410", "420"]
    frame.iloc[:, :3].set_axis([400, 410, 420], axis=1).to_csv("t.csv", index=False)
    assert "--no-header" in cli.error("kpca t.csv")
    assert len(read("t.csv", header=True)[1]) == 60
    assert len(read("t.csv", header=False)[1]) == 61


def test_what_is_skipped_is_reported(cli, frame):
    rewrite(lambda s: f"Animals\nBy size\n{s}Total,1,2,\n")
    result = cli.run("lda t.csv --label y")
    assert "2 title rows skipped, 1 footer row skipped" in result.stdout
    assert "line 64" in result.stderr


def test_a_sheet_is_chosen_by_name_or_for_its_numbers(cli, frame):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, rows in (("All", 60), ("Some", 30)):
        sheet = book.create_sheet(name)
        for row in [list(frame), *frame.to_numpy().tolist()[:rows]]:
            sheet.append(row)
    book.save("t.xlsx")
    assert cli.report("lda t.xlsx --label y")["sheet"] == "All"
    assert cli.report("lda t.xlsx --label y --sheet some")["rows"] == 30
    assert "'All', 'Some'" in cli.error("lda t.xlsx --label y --sheet other")


def test_a_wide_parquet_file_is_read_in_order(monkeypatch):
    monkeypatch.setattr(typed, "BATCH_CELLS", 5000)
    monkeypatch.setattr(parquet, "MOST_BATCH_ROWS", 16)
    X = np.random.default_rng(0).normal(size=(30, 600))
    pd.DataFrame(X).add_prefix("gene").to_parquet("t.parquet", row_group_size=20)
    np.testing.assert_array_equal(read("t.parquet")[1], X)


def test_parquet_columns_may_have_any_name_and_type(cli, frame):
    frame.assign(file_row_number=7, price=frame.a.astype(str), tags=[[1]] * 60).to_parquet("t.pq")
    report = cli.report("lda t.pq --label y -o out.csv")
    assert report["features"] == ["a", "b", "c", "file_row_number"]
    assert "'price' holds numbers as text" in report["warnings"][0]
    assert cli.report("lda t.pq --label y --columns price,b")["features"] == ["price", "b"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b\nx,y\nz,w\n", "no column of numbers"),
        ("t.csv", "a,b\n1,2\n", "1 row"),
        ("t.csv.gz", "a,b\n1,2\n", "gzip"),
        ("t.xlsx", "a,b\n1,2\n", "workbook"),
        ("t.parquet", "a,b\n1,2\n", "as Parquet"),
        ("t.npy", "a,b\n1,2\n", "as .npy"),
    ],
)
def test_a_file_that_is_no_table_is_refused(cli, name, content, cause):
    Path(name).write_text(content)
    assert cause in cli.error("kpca", name)


@pytest.mark.parametrize("unit", [" g", "kg", " °C", " m/s"])
def test_a_column_with_a_unit_in_each_cell_is_pointed_out(cli, frame, unit):
    assert "unit" not in cli.warnings("kpca t.csv")
    frame.assign(b=frame["b"].astype(str) + unit).to_csv("t.csv", index=False)
    assert f"Column 'b' has the unit '{unit.strip()}'" in cli.warnings("kpca t.csv")
    assert "unit" not in cli.warnings("kpca t.csv --ignore b")


def test_the_lines_that_a_quote_joins_count_towards_the_limit(cli, monkeypatch):
    monkeypatch.setattr("kernfold.cli.tables.records._MOST_CELLS", 100)
    Path("t.csv").write_text('a,b,note\n1,2,"' + "x\n" * 200 + '"\n3,5,y\n4,1,z\n7,7,w\n')
    assert "line 2: a quote is opened" in cli.error("kpca t.csv")
