"""What the page and a saved model give away, and whether the page's paragraph of method is true."""

import base64
import html
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernfold
from kernfold.cli.report.paths import command_of

each = pytest.mark.parametrize


def everything_on(path):
    """The page's text, and that of its figures."""
    page = html.unescape(Path(path).read_text(encoding="utf-8"))
    figures = [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)"', page)]
    return re.sub(r'base64,[^"]+', "", page) + "".join(figures)


def method(cli, words):
    cli.text(f"{words} --report r.html")
    return re.search(r'<p class="method">(.*)</p>', everything_on("r.html"))[1]


def test_the_page_has_the_names_of_files_and_no_folder(cli, frame, tmp_path):
    folder = tmp_path / "secret client"
    folder.mkdir()
    frame.to_csv(folder / "t.csv", index=False)
    cli.text(
        *("lda", folder / "t.csv", "--label", "y", "-osecret client/out.csv"),
        *("--title", f"Run of {folder / 't.csv'}", f"--save={folder / 'm'}"),
        *("--report", "./secret client/../fit.html"),
    )
    frame[["a", "b", "c"]].to_csv(folder / "new.csv", index=False, header=False)
    cli.text("apply", folder / "m", "secret client//new.csv", "--report=apply.html")
    fit = everything_on("fit.html")
    applied = everything_on("apply.html")
    for text in (fit, applied, (folder / "m").read_bytes().decode("latin-1")):
        assert "secret" not in text and tmp_path.name not in text
    assert 'lda t.csv --label y -oout.csv --title "Run of t.csv" --save=m --report fit.html' in fit
    assert "new.csv has no header" in applied and "LinearDiscriminantAnalysis in m<" in applied


@pytest.mark.skipif(sys.platform == "win32", reason="There such a name is a real path.")
def test_a_path_in_the_spelling_of_windows_is_cut_too(cli, frame):
    path = r"C:\Users\secret\t.csv"
    frame.to_csv(path, index=False)
    cli.text("kpca", path, "--report", "r.html")
    page = everything_on("r.html")
    assert "secret" not in page and "60 rows from t.csv" in page


def test_values_that_are_no_files_stay_as_typed():
    words = ["--label", "m/s", "--json", "--columns=a/b", "-o", "-", "--", "-x/t.csv"]
    found = command_of("lda", words, {"--label": False, "--columns": False, "-o": True})
    assert found.text == "kernfold lda --label m/s --json --columns=a/b -o - -- t.csv"


@each("flags", ["", "--quadratic --pooling 0.5", "--kernel rbf --cv 2", "--min-class-size 1"])
def test_the_notes_of_a_model_hold_no_cell_of_the_table(cli, frame, flags):
    X = np.random.default_rng(0).normal(5, size=(59, 3))
    X[7] += 4  # It is the greatest in every column.
    y = [*frame.y[:58], "yak" if "--min-class-size" in flags else "cat"]
    pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y).to_parquet("t.parquet")
    cli.text(f"lda t.parquet --label y --save m {flags}")
    notes = kernfold.load("m")._source_.notes
    arrays = [notes["low"], notes["high"], notes["typical"], *notes.get("reach", {}).values()]
    numbers = np.concatenate([np.ravel(array) for array in arrays])
    assert np.abs(numbers[:, None] - X.ravel()).min() > 1e-9
    assert (notes["low"] < X.min(axis=0)).all() and (notes["high"] > X.max(axis=0)).all()
    assert (notes["high"] - notes["low"] <= 1.2 * np.ptp(X, axis=0)).all()


@each("words, rows", [("kpca t.csv", 60), ("lda t.csv --label y", 0)])
def test_save_and_info_count_the_rows_in_the_file(cli, frame, words, rows):
    assert cli.report(f"{words} --save m")["rows_held"] == cli.report("info m")["rows_held"] == rows
    said = f"the model holds    {rows or 'no'} training rows"
    assert said in cli.text(f"{words} --save m") and said in cli.text("info m")


@each("version", ["v1", "v2"])
@each(
    "name, rows, needed",
    [
        ("lda-wide", 9, 0),
        ("qda-wide", 9, 0),
        ("qda", 3, 0),
        ("lda", 3, 0),
        ("qda-wide-sparse", 9, 9),
    ],
)
def test_info_counts_the_rows_in_an_old_file_and_says_how_to_clean_it(
    cli, version, name, rows, needed
):
    path = Path(__file__).parents[1] / "saved" / version / f"{name}.kernfold"
    old = cli.report("info", path)
    assert old["rows_held"] == rows
    assert ("load it and save it again" in " ".join(old["warnings"])) == (rows > needed)
    kernfold.load(path).save("m")
    new = cli.report("info m")
    assert (new["rows_held"], new["warnings"]) == (needed, [])


@each(
    "words, are_rows",
    [
        ("lda t.csv --label y --kernel rbf", True),
        ("lda t.csv --label y --kernel rbf --rank 6", False),
        ("lda t.csv --label y --kernel poly --rank 6", True),
        ("kpca t.csv --rank 6", False),
    ],
)
@pytest.mark.usefixtures("figures")
def test_the_method_tells_rows_from_centres(cli, frame, words, are_rows):
    said = method(cli, f"{words} --no-standardize --gamma 0.01 --save m")
    model = kernfold.load("m")
    rows = frame[["a", "b", "c"]].to_numpy()
    landmarks = (model._axes_ if "lda" in words else model._model_).landmarks
    held = (landmarks[:, None] == rows).all(axis=2).any(axis=1)
    assert held.all() == are_rows
    assert ("Cholesky" in said, "k-means" in said) == (are_rows, not are_rows)
    info = cli.report("info m")
    assert (info["rows_held"], info["means_held"]) == (held.sum(), (~held).sum())
    assert info["landmarks"] == len(landmarks) == info["pivots"] + 1
    assert f" {len(landmarks)} {'training rows' if are_rows else 'landmarks'}" in said
    assert f"{len(landmarks)} landmarks (rank {len(landmarks) - 1})" in cli.text("info m")


@pytest.mark.usefixtures("figures")
def test_unstandardised_features_take_the_librarys_gamma(cli, frame):
    X = frame[["a", "b", "c"]]
    report = cli.report("kpca t.csv --no-standardize")
    assert report["gamma"] == pytest.approx(1 / X.var(ddof=0).sum())
    kernfold.KernelPCA().fit(X).save("m")
    assert f"gamma {report['gamma']:.6g} (from the rows' spread)" in cli.text("info m")
    assert "(one over the sum of the features' variances)" in method(cli, "apply m t.csv")
