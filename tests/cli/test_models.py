"""`--save`, `kernfold apply` and `kernfold info`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernfold

FEATURES = ["a", "b", "c"]
FITS = {
    "KernelPCA": "kpca t.csv --label y",
    "LinearDiscriminantAnalysis": "lda t.csv --label y",
    "QuadraticDiscriminantAnalysis": "lda t.csv --label y --quadratic",
    "KernelDiscriminantAnalysis": "lda t.csv --label y --kernel rbf --gamma 0.3",
}


@pytest.mark.parametrize(("kind", "compact"), list(zip(FITS, ["--compact", ""] * 2, strict=True)))
def test_a_saved_model_takes_raw_columns_in_any_order(cli, frame, kind, compact):
    cli.text(f"{FITS[kind]} -o fitted.csv --save m {compact}")
    frame[["c", "y", "a", "b"]].rename(columns={"a": " A"}).to_csv("new.csv", index=False)
    assert not cli.warnings("apply m new.csv -o applied.csv")
    fitted = pd.read_csv("fitted.csv")
    pd.testing.assert_frame_equal(pd.read_csv("applied.csv"), fitted, rtol=1e-7, atol=1e-9)

    model = kernfold.load("m")
    method, prefix = ("transform", "kpc") if kind == "KernelPCA" else ("predict_proba", "p_")
    scores = getattr(model, method)(frame[FEATURES])
    np.testing.assert_allclose(scores, fitted.filter(like=prefix), atol=1e-9)
    info = cli.report("info m")
    assert (info["model"], info["features"], info["label"]) == (kind, FEATURES, "y")


@pytest.mark.filterwarnings("ignore:60 rows are too few")
@pytest.mark.parametrize("kind", [*FITS, "KernelPCADetector"])
def test_a_model_from_python_is_applied_and_described(cli, frame, kind):
    X = frame[FEATURES].to_numpy()
    model = getattr(kernfold, kind)().fit(X, frame.y)
    model.save("m")
    cli.text("apply m t.csv -o out.csv --plot out.svg")
    result = pd.read_csv("out.csv")
    if kind == "KernelPCA":
        np.testing.assert_allclose(result[["kpc1", "kpc2"]], model.transform(X), atol=1e-12)
    else:
        assert list(result.predicted) == list(model.predict(X))
    assert "<svg" in Path("out.svg").read_text()
    assert kind in cli.text("info m")


def test_a_model_with_only_the_first_notes_is_applied(cli, frame):
    fitted = cli.result("lda t.csv --label y --save m")
    model = kernfold.load("m")
    notes = model._source_.notes
    for key in notes.keys() - {"label", "positions", "width", "low", "high", "typical"}:
        del notes[key]
    model.save("m")
    pd.testing.assert_frame_equal(cli.result("apply m t.csv"), fitted)
    assert cli.report("info m")["features"] == FEATURES


def test_missing_columns_are_named_and_can_be_mapped(cli, frame):
    cli.text("lda t.csv --label y --save m -o fitted.csv")
    frame.rename(columns={"a": "first", "c": "third"}).to_csv("new.csv", index=False)
    assert "'a', 'c'" in cli.error("apply m new.csv -o out.csv")
    cli.text("apply m new.csv --columns first,b,third -o out.csv")
    assert Path("out.csv").read_text() == Path("fitted.csv").read_text()


def test_a_table_with_no_header_goes_by_position(cli, frame):
    frame.assign(extra=1.5)[["extra", "y", *FEATURES]].to_csv("t.csv", index=False, header=False)
    cli.text("lda t.csv --label 2 --ignore 1 --save m -o fitted.csv")
    cli.text("apply m t.csv -o out.csv")
    assert Path("out.csv").read_text() == Path("fitted.csv").read_text()


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_other_units_get_a_warning(cli, frame, factor):
    cli.text("lda t.csv --label y --save m")
    frame.assign(b=frame.b * factor).to_csv("new.csv", index=False)
    (warning,) = cli.report("apply m new.csv")["warnings"]
    assert "'b'" in warning and "units" in warning


def test_one_new_row_is_classified(cli, frame):
    cli.text("lda t.csv --label y --save m")
    Path("new.csv").write_text("a,b,c\n5,230,0\n")
    assert cli.report("apply m new.csv")["predicted_counts"] == [0, 1, 0]


@pytest.mark.parametrize("words", ["info t.csv", "apply t.csv t.csv", "info absent.model"])
def test_a_file_that_is_no_model_is_refused(cli, frame, words):
    assert f"'{words.split()[1]}'" in cli.error(words)
