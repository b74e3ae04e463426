"""Missing values, their filling, and columns of text, against pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernfold

FEATURES = ["a", "b", "c"]
CHANCES = ["p_cat", "p_dog", "p_eel"]


@pytest.mark.parametrize(
    ("name", "cell", "flag"),
    [
        ("t.csv", "-999.00", "-999"),
        ("t.csv", "<LOD", "a,<lod"),
        ("t.csv", "inf", "inf"),
        ("t.parquet", -99.9, "-99.9"),
        ("t.parquet", "ND", "ND"),
    ],
)
def test_a_marker_is_a_gap_and_the_model_remembers_it(cli, frame, name, cell, flag):
    gaps = frame.index.isin([0, 5, 59])
    frame.assign(b=frame.b.mask(gaps)).to_csv("clean.csv", index=False)
    frame["b"] = frame.b.astype(str if isinstance(cell, str) else "float32").mask(gaps, cell)
    getattr(frame, f"to_{name[2:]}")(name, index=False)
    expected = cli.result("lda clean.csv --label y")
    for words in (
        f"lda {name} --label y --columns 1-3 --missing {flag} --save m",
        f"apply m {name}",
    ):
        pd.testing.assert_frame_equal(cli.result(words), expected, atol=1e-4)
    assert f"--missing={flag}" in cli.text("info m").replace('"', "")


@pytest.mark.parametrize("name", ["null", "NA", "Na", "nan", "N/A"])
def test_a_class_named_like_a_gap_can_be_kept(cli, frame, name):
    frame.loc[4, "a"] = np.nan
    frame.assign(y=frame.y.replace("cat", name)).to_csv("t.csv", index=False, na_rep="NA")
    assert f"--not-missing {name}" in cli.warnings("lda t.csv --label y")
    assert not cli.warnings(f"lda t.csv --label y --missing {name}")
    report = cli.report(f"lda t.csv --label y --not-missing {name} --save m")
    assert name in report["classes"] and (report["rows_fitted"], report["warnings"]) == (59, [])
    assert cli.report("apply m t.csv")["rows_tested"] == 59


def test_a_few_missing_labels_draw_no_warning(cli, frame):
    frame.assign(y=frame.y.mask(frame.index < 4)).to_csv("t.csv", index=False, na_rep="NA")
    assert not cli.warnings("lda t.csv --label y")


def test_zero_can_be_a_gap_and_a_class(cli, frame):
    frame.assign(y=np.arange(60) % 3, b=frame.b.mask(frame.index < 4, 0)).to_csv(
        "t.csv", index=False
    )
    assert "--not-missing 0" in cli.warnings("lda t.csv --label y --missing 0")
    report = cli.report("lda t.csv --label y --missing 0 --not-missing 0")
    assert (report["classes"], report["rows_fitted"]) == ([0, 1, 2], 56)


@pytest.mark.parametrize("rule", ["median", "mean"])
@pytest.mark.usefixtures("figures")
def test_gaps_are_filled_from_the_rows_that_are_fitted(cli, frame, rule):
    frame[FEATURES] = frame[FEATURES].mask(np.random.default_rng(0).random((60, 3)) < 0.3)
    frame.loc[:9, "y"] = None
    frame.to_csv("t.csv", index=False)
    assert "--impute median" in cli.warnings("lda t.csv --label y")
    X = frame[FEATURES].fillna(frame[FEATURES][10:].agg(rule))
    expected = kernfold.LDA().fit(X[10:], frame.y[10:]).predict_proba(X)
    report = cli.report(f"lda t.csv --label y --impute {rule} --save m -o out.csv --plot p.svg")
    assert report["cells_filled"] == frame[FEATURES].isna().sum().sum()
    np.testing.assert_allclose(pd.read_csv("out.csv")[CHANCES], expected)
    frame[:3].to_csv("few.csv", index=False)
    np.testing.assert_allclose(cli.result("apply m few.csv")[CHANCES], expected[:3])


@pytest.mark.parametrize("flag", ["", "--impute mean"])
def test_an_empty_column_is_named(cli, frame, flag):
    frame.assign(b=np.nan).to_csv("t.csv", index=False)
    assert "--ignore b" in cli.error(f"kpca t.csv --columns a,b {flag}")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_text_becomes_a_feature_for_each_value(cli, frame, suffix):
    frame["home"] = np.random.default_rng(0).choice(["sea", "land", "air"], 60)
    frame.loc[3, "home"] = None
    frame.loc[5, ["a", "home"]] = np.nan, "space"
    getattr(frame, f"to_{suffix}")(f"t.{suffix}", index=False)
    X = pd.get_dummies(frame[["home", "a"]].dropna(), prefix_sep="=", dtype=float)
    names = cli.report(f"kpca t.{suffix} --columns home,a --save m -o out.csv")["features"]
    assert names == ["home=air", "home=land", "home=sea", "a"]
    scaled = (X[names] - X[names].mean()) / X[names].std(ddof=0)
    expected = kernfold.KernelPCA(gamma="scale").fit_transform(scaled)[:, 0]
    np.testing.assert_allclose(pd.read_csv("out.csv").kpc1.dropna(), expected, atol=1e-9)
    np.testing.assert_allclose(kernfold.load("m").transform(X[names])[:, 0], expected, atol=1e-9)

    Path("new.csv").write_text(f"a,home\n{frame.a[0]},{frame.home[0]}\n5,moon\n")
    assert "'moon' in column 'home'" in cli.warnings("apply m new.csv -o out.csv")
    assert pd.read_csv("out.csv").kpc1[0] == pytest.approx(expected[0])


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_text_alone(cli, frame, header):
    words = pd.DataFrame({"size": np.where(frame.b > 205, "big", "small"), "y": frame.y})
    words.insert(0, "coat", np.where(frame.a > 6, "fur", "none"))
    words.to_csv("t.csv", index=False, sep=";", header=header)
    assert "name them in --columns" in cli.error("lda t.csv --label 3")
    assert cli.report("lda t.csv --label 3 --columns 1-2 --save m")["rows_fitted"] == 60
    assert cli.report("apply m t.csv")["rows_tested"] == 60


def test_what_is_and_is_not_a_column_of_categories(cli, frame):
    frame["name"] = [f"n{i}" for i in range(60)]
    frame["young"] = ["0", "1", "2", "3+"] * 15
    frame.assign(slip=["1", "2"] * 29 + ["1", "z"]).to_csv("t.csv", index=False)
    assert "60 different values" in cli.error("kpca t.csv --columns a,name")
    assert "line 61: 'z'" in cli.error("kpca t.csv --columns a,slip")
    assert "young=3+" in cli.report("kpca t.csv --columns a,young")["features"]
