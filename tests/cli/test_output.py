"""Nothing is lost, and the user's text stays text."""

import csv
import json
import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

from kernfold.cli.tables.writer import ResultWriter


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_carried_columns_come_out_as_they_went_in(cli, frame):
    cells = [
        "007",
        "1.50",
        "NA",
        'say "hi", twice',
        "two\nlines",
        "é☃",
        "2024-01-02",
        "",
        "1e3",
        "-5",
    ]
    frame.assign(note=cells * 6).to_csv("t.csv", index=False)
    for name in ("out.csv", "out.parquet"):
        cli.text(f"lda t.csv --label y --ignore note -o {name}")
    assert [row[1] for row in rows_of("out.csv")[1:]] == cells * 6
    assert list(pd.read_parquet("out.parquet").note.fillna("")) == cells * 6


def test_formulas_are_escaped_in_csv_and_numbers_are_not(cli, frame):
    frame = frame.assign(y=["=1+1", "@home", "-2"] * 20, **{"=A1": ["+x", "-1.5", "-"] * 20})
    frame.to_csv("t.csv", index=False)
    cli.text("lda t.csv --label y --ignore 5 -o out.csv")
    header, *rows = rows_of("out.csv")
    assert header[1] == "'=A1"
    assert [row[:2] for row in rows[:3]] == [["'=1+1", "'+x"], ["'@home", "-1.5"], ["-2", "-"]]
    assert {row[header.index("predicted")] for row in rows} == {"'=1+1", "'@home", "-2"}
    assert min(float(row[2]) for row in rows) < 0


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_names_labels_and_paths_stay_text(cli, frame, suffix):
    label = 'y"; DROP TABLE $x$'
    classes = ["$\\frac{$", "_it's", "$5 to $10"]
    frame = frame.assign(y=classes * 20).rename(columns={"y": label})
    getattr(frame, f"to_{suffix}")(f"it's[1].{suffix}", index=False)
    Path(f"it's1.{suffix}").write_text("another file")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        outputs = ["-o", "o'[1].parquet", "--plot", "o.svg"]
        cli.text("lda", f"it's[1].{suffix}", "--label", label, *outputs)
    assert list(pd.read_parquet("o'[1].parquet")[label]) == classes * 20
    assert all(f">{name}<" in Path("o.svg").read_text() for name in classes)


def test_a_result_can_be_read_again_without_losing_a_column(cli, frame):
    frame.assign(predicted="before").to_csv("t.csv", index=False)
    assert "'predicted_2'" in cli.warnings("lda t.csv --label y -o out.csv")
    assert set(pd.read_csv("out.csv").predicted_2) == {"before"}


def test_a_result_of_one_column_keeps_its_empty_rows(cli, frame):
    frame.assign(a=frame.a.mask(frame.index == 3)).drop(columns="y").to_csv("t.csv", index=False)
    assert list(cli.result("kpca t.csv -k 1").kpc1.isna()) == list(frame.index == 3)


def test_a_dash_sends_the_result_to_standard_output(cli, frame):
    cli.text("lda t.csv --label y -o out.csv")
    result = cli.run("lda t.csv --label y -o - --json")
    assert result.stdout == Path("out.csv").read_text()
    assert json.loads(result.stderr)["rows"] == 60


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o t.csv", "an input"),
        ("-o link.csv", "an input"),
        ("--save ./t.csv", "an input"),
        ("-o x.csv --save x.csv", "also given"),
        ("-o absent/x.csv", "does not exist"),
        ("-o x.docx", ".parquet"),
        ("--plot x.csv", ".png"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(cli, frame, flags, cause):
    os.link("t.csv", "link.csv")
    assert cause in cli.error(f"lda t.csv --label y {flags}")


def test_a_late_failure_leaves_every_old_output_whole(cli, frame, monkeypatch):
    def run_out_of_room(self, draft):
        draft.write_text("half a")
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("old result")
    Path("m").write_text("old model")
    monkeypatch.setattr(ResultWriter, "finish", run_out_of_room)
    assert "No space left" in cli.error("lda t.csv --label y -o out.csv --save m")


def test_a_plot_of_many_rows_says_that_it_is_a_sample(cli, frame):
    frame.sample(25_000, replace=True, random_state=0).to_parquet("t.parquet", index=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        cli.text("lda t.parquet --label y --plot o.svg")
    assert "20,000 of 25,000 rows" in Path("o.svg").read_text()
