"""The work grows no faster than the table: counted in queries and cells, never timed."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from kernfold.cli.report.report import _json
from kernfold.cli.tables import base
from kernfold.cli.tables.writer import ResultWriter


@pytest.fixture
def queries(monkeypatch):
    seen = []
    connect = duckdb.connect

    class Counting:
        def __init__(self, **options):
            self._connection = connect(**options)

        def __getattr__(self, name):
            seen.append(name)
            return getattr(self._connection, name)

    monkeypatch.setattr(duckdb, "connect", Counting)
    return seen


@pytest.mark.parametrize(
    ("suffix", "cells", "flags"),
    [
        ("parquet", ["u", "v"], ""),
        ("parquet", ["1.5", "2.5", "7.5", "0.5"], "--columns 5-{last}"),
        ("csv", ["u", "v", "7"], ""),
    ],
)
def test_more_columns_of_text_take_no_more_queries(cli, frame, queries, suffix, cells, flags):
    counts = []
    for width in (8, 80):
        words = pd.DataFrame({f"t{j}": np.resize(cells, 60) for j in range(width)})
        getattr(frame.join(words), f"to_{suffix}")(f"w.{suffix}", index=False)
        queries.clear()
        report = cli.report(f"kpca w.{suffix} -o out.csv {flags.format(last=4 + width)}")
        counts.append((len(queries), len(report["warnings"])))
    assert counts[0] == counts[1] and counts[0][0] > 0


def test_columns_beyond_the_first_few_share_a_warning(cli, frame):
    frame.assign(**{f"t{j}": ["u", "v", "7"] * 20 for j in range(20)}).to_csv("t.csv", index=False)
    assert "The same goes for 15 more columns: 't5'" in cli.report("kpca t.csv")["warnings"][-1]


def test_many_classes_make_short_batches_of_results(cli, frame, monkeypatch):
    frame.assign(y=np.arange(60) // 3).to_csv("t.csv", index=False)
    sizes = []
    add = ResultWriter.add

    def watched(self, span, complete, results):
        sizes.append(len(complete) * len(results))
        add(self, span, complete, results)

    monkeypatch.setattr(ResultWriter, "add", watched)
    monkeypatch.setattr(base, "BATCH_CELLS", 400)
    cli.text("lda t.csv --label y -o out.csv")
    assert sum(sizes) == 60 * 24 and max(sizes) < 450


def test_records_of_many_fields_are_read(cli):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 900))).add_prefix("gene")
    np.save("t.npy", X.to_records(index=False))
    assert cli.report("kpca t.npy")["features"] == list(X)


def test_json_has_a_line_for_each_row_of_a_matrix_and_no_nan():
    facts = {"m": np.array([[1.5, np.nan], [np.inf, 2]]), "part": {"n": np.int64(3), "l": [np.nan]}}
    text = _json(facts)
    assert json.loads(text) == {"m": [[1.5, None], [None, 2]], "part": {"n": 3, "l": [None]}}
    assert "[1.5, null]," in map(str.strip, text.splitlines())
