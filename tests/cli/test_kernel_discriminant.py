"""`kernfold lda --kernel`: what it chose, how sure its accuracy is, and its reliability."""

import numpy as np
import pandas as pd
import pytest
from discriminant_routes import spirals
from scipy import stats

import kernfold
from kernfold.cli.report.reliability import Reliability, wilson_interval
from kernfold.cli.validation import validate


@pytest.fixture
def arms():
    X, y = spirals(150, noise=0.1)
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv("t.csv", index=False)
    return X, y


@pytest.mark.usefixtures("figures")
def test_it_tunes_as_the_library_does_and_says_so(cli, arms):
    X, y = arms
    text = cli.text("lda t.csv --label y --kernel rbf --save m --report r.html")
    model = kernfold.KernelDiscriminantAnalysis().fit((X - X.mean(0)) / X.std(0), y)
    assert kernfold.load("m").gamma_ == pytest.approx(model.gamma_)
    assert f"gamma {model.gamma_:.6g} (search)" in text
    for report in (text, cli.text("info m")):
        assert "gamma, shrinkage, on rows left out of the fit" in report
    assert "95% interval" in text and "Reliability" in text
    with open("r.html", encoding="utf-8") as file:
        page = file.read()
    for words in ("lie on the diagonal", "were calibrated", "tuned anew", "by Wilson"):
        assert words in page


def test_what_is_given_is_not_said_to_be_chosen(cli, arms):
    report = cli.report("lda t.csv --label y --kernel rbf --gamma 2")
    assert (report["gamma"], report["chosen"]) == (2, ["shrinkage"])
    assert "chosen" not in cli.report("lda t.csv --label y --kernel linear --shrinkage 0.1")


def test_the_reliability_table_holds_every_tested_row(cli, arms):
    report = cli.report("lda t.csv --label y --kernel rbf --gamma 2")
    rows, stated, right = map(np.array, report["reliability"].values())
    assert rows.sum() == 150 and rows @ right / 150 == pytest.approx(report["accuracy"])
    assert rows @ stated / 150 == pytest.approx(report["accuracy"], abs=0.07)


def test_rows_fall_in_the_bin_of_their_probability():
    reliability = Reliability()
    reliability.add(np.array([0.55, 0.57, 1.0]), np.array([True, False, True]))
    reliability.add(np.array([0.995]), np.array([True]))
    used = reliability.sums[:, reliability.sums[0] > 0]
    np.testing.assert_allclose(used, [[2, 2], [1.12, 1.995], [1, 2]])


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (45, 60), (300, 300)])
def test_the_interval_is_wilsons(right, rows):
    wanted = stats.binomtest(right, rows).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(right / rows, rows), wanted, atol=1e-12)


def test_replicates_tell_no_more_than_their_subjects(cli):
    subject = np.arange(200) // 5
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 6))[subject] + 0.01 * random.normal(size=(200, 6))
    table = pd.DataFrame(X).add_prefix("x").assign(y=subject % 2, s=subject)
    table.to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --group s --kernel rbf --gamma 0.2 --save m")
    assert report["accuracy"] < 0.75 and kernfold.load("m").held_out_score_ < 0.75
    wanted = wilson_interval(report["accuracy"], 40)
    np.testing.assert_allclose(report["accuracy_interval"], wanted, atol=0.02)


def test_groups_that_are_the_classes_still_give_a_model(cli, arms):
    pd.read_csv("t.csv").assign(site=lambda table: table.y).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --group site --kernel rbf --gamma 2")
    assert report["accuracy"] == 0


def test_leaving_one_out_tunes_anew_unless_the_rows_are_many(cli, arms, monkeypatch):
    pd.read_csv("t.csv")[:18].to_csv("t.csv", index=False)
    words = "lda t.csv --label y --kernel rbf --gamma 2 --cv loo"
    assert not cli.report(words)["closed_form"]
    assert cli.report(f"{words} --shrinkage 0.1")["closed_form"]
    monkeypatch.setattr(validate, "_MOST_TUNED_REFITS", 10)
    assert cli.report(words)["closed_form"]
