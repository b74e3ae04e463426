"""`kernfold kpca` and `kernfold lda`, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import scale

import kernfold
from kernfold.cli.tables import base, text, typed
from kernfold.cli.validation import folds, refit

FEATURES = ["a", "b", "c"]
CHANCES = ["p_cat", "p_dog", "p_eel"]


@pytest.fixture
def rings():
    X, y = make_circles(200, factor=0.3, noise=0.05, random_state=0)
    pd.DataFrame({"u": 1000 * X[:, 0], "v": X[:, 1], "ring": y}).to_csv("rings.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "prepare", "arguments"),
    [
        ("", scale, {"kernel": "rbf", "gamma": 1 / 3}),
        ("--no-standardize --gamma 0.01", np.array, {"kernel": "rbf", "gamma": 0.01}),
        (
            "--kernel poly --degree 2 --gamma 0.5 --coef0 3",
            scale,
            {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 3},
        ),
    ],
)
def test_kpca_gives_the_scores_of_scikit_learn(cli, frame, flags, prepare, arguments):
    report = cli.report(f"kpca t.csv -k 3 -o out.csv {flags}")
    reference = decomposition.KernelPCA(3, **arguments)
    expected = reference.fit_transform(prepare(frame[FEATURES]))
    result = pd.read_csv("out.csv")
    assert list(result) == ["y", "kpc1", "kpc2", "kpc3"]
    np.testing.assert_allclose(result.iloc[:, 1:].abs(), np.abs(expected), atol=1e-8)
    np.testing.assert_allclose(report["eigenvalues"], reference.eigenvalues_)
    assert report["gamma"] == pytest.approx(arguments["gamma"])


def test_the_reports_say_what_was_read_and_found(cli, frame):
    kpca = cli.text("kpca t.csv")
    lda = cli.text("lda t.csv --label y")
    for words in ("60 rows", "3 features", "gamma 0.333333", "route", "error bound", "explained"):
        assert words in kpca
    for words in ("carried through    y", "Wilks", "held out of the fit", "confusion matrix"):
        assert words in lda


def test_lda_gives_the_posteriors_of_scikit_learn(cli, frame):
    cli.text("lda t.csv --label y -o out.csv")
    result = pd.read_csv("out.csv")
    reference = LinearDiscriminantAnalysis().fit(frame[FEATURES], frame.y)
    assert list(result) == ["y", "ld1", "ld2", "predicted", *CHANCES]
    assert list(result.predicted) == list(reference.predict(frame[FEATURES]))
    # Its scatter is divided by n or by n − C, according to its version.
    logs = reference.predict_log_proba(frame[FEATURES])
    ratios = np.log(result.p_cat / result.p_dog) / (logs[:, 0] - logs[:, 1])
    assert any(np.allclose(ratios, factor, rtol=1e-3) for factor in (1, 57 / 60))


def test_options_reach_the_estimator(cli, frame):
    cli.text("lda t.csv --label y --quadratic --pooling .3 --shrinkage .1 --priors 1,2,3 -o o.csv")
    model = kernfold.QDA(pooling=0.3, shrinkage=0.1, priors=[1, 2, 3]).fit(frame[FEATURES], frame.y)
    np.testing.assert_allclose(pd.read_csv("o.csv")[CHANCES], model.predict_proba(frame[FEATURES]))


@pytest.mark.parametrize("most_to_fold", [50_000, 10])
def test_accuracy_comes_from_rows_left_out(cli, monkeypatch, most_to_fold):
    monkeypatch.setattr(folds, "_MOST_ROWS_TO_FOLD", most_to_fold)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 170))).add_prefix("x")
    noise.assign(y=np.arange(200) % 2).to_parquet("noise.parquet")
    report = cli.report("lda noise.parquet --label y -o out.csv")
    result = pd.read_csv("out.csv")
    assert (result.y == result.predicted).mean() > 0.9
    assert report["accuracy"] < 0.7
    assert np.sum(report["confusion"]) == (200 if most_to_fold > 200 else 40)


def test_rows_with_gaps_stay_in_the_result(cli, frame):
    frame.loc[3, "b"] = np.nan
    frame.loc[7, "y"] = None
    frame.to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y -o out.csv")
    counts = [report[f"rows{key}"] for key in ("", "_incomplete", "_without_label", "_fitted")]
    assert counts == [60, 1, 1, 58]
    result = pd.read_csv("out.csv")
    whole = frame.dropna()
    assert result.loc[3, "ld1":].isna().all()
    expected = kernfold.LDA().fit(whole[FEATURES], whole.y).predict_proba(frame[FEATURES].drop(3))
    np.testing.assert_allclose(result[CHANCES].drop(3), expected)

    cli.text("kpca t.csv --label y -o out.csv")
    scores = pd.read_csv("out.csv").kpc1
    expected = kernfold.KernelPCA(gamma="scale").fit_transform(scale(frame[FEATURES].drop(3)))
    assert np.isnan(scores[3])
    np.testing.assert_allclose(scores.drop(3), expected[:, 0], atol=1e-9)


@pytest.mark.parametrize("command", ["lda", "kpca"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_batches_change_nothing(cli, frame, monkeypatch, command, suffix):
    frame.loc[10:25, "a"] = np.nan
    getattr(frame, f"to_{suffix}")(f"t.{suffix}", index=False)
    cli.text(f"{command} t.{suffix} --label y -o whole.csv")
    monkeypatch.setattr(text, "_BATCH_CELLS", 28)
    monkeypatch.setattr(typed, "BATCH_CELLS", 28)
    monkeypatch.setattr(base, "BATCH_CELLS", 12)
    monkeypatch.setattr(refit, "ROWS_AT_ONCE", 16)
    cli.text(f"{command} t.{suffix} --label y -o parts.{suffix}")
    parts = getattr(pd, f"read_{suffix}")(f"parts.{suffix}")
    pd.testing.assert_frame_equal(parts, pd.read_csv("whole.csv"), check_dtype=False, rtol=1e-8)


def test_columns_go_by_name_number_or_range(cli, frame):
    assert cli.report("lda t.csv --label 4 --columns 2-3")["features"] == ["b", "c"]
    assert cli.report("lda t.csv --label Y --ignore a --ignore 3")["features"] == ["b"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(60)),
        ("n", np.arange(60) + 1),
        ("patient_id", np.arange(60) * 7),
    ],
)
def test_a_row_number_does_not_give_away_the_classes_of_a_sorted_table(cli, frame, name, values):
    table = frame.assign(y=sorted(frame.y))
    table.to_csv("plain.csv", index=False)
    table.assign(**{name: values}).to_csv("t.csv", index=False)
    report = cli.report("lda t.csv --label y --save m")
    assert report["confusion"] == cli.report("lda plain.csv --label y")["confusion"]
    assert name in report["carried"] and "--columns" in report["warnings"][0]
    assert list(cli.result("apply m t.csv")[name]) == list(values)
    assert cli.report(f"lda t.csv --label y --columns a,{name}")["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("population", np.arange(60) ** 2, "an ID"),
        ("uv_index", np.arange(60) % 11, "an ID"),
        ("age", np.random.default_rng(0).permutation(100)[:60] + 18, "an ID"),
        ("rank", np.random.default_rng(0).permutation(60) + 1, "an ID"),
        ("year", np.arange(1960, 2020), "an ID"),
        ("NO", np.arange(60) * 37 % 211, "an ID"),
        ("Heat Index", np.arange(60) * 37 % 211, "an ID"),
        ("ID (mm)", np.arange(60) * 37 % 211, "an ID"),
        ("flow_idx", 1 + np.arange(60) % 4, "an ID"),
        ("pipe_ID", 20 + np.arange(60) % 5, "an ID"),
        ("visit date", 45_000 + np.arange(60) % 7, "a date"),
    ],
)
def test_what_could_be_a_measurement_stays_a_feature_with_a_warning(cli, frame, name, values, kind):
    frame.assign(**{name: values}).to_csv("t.csv", index=False)
    warning = cli.warnings("lda t.csv --label y")
    assert f"'{name}'" in warning and kind in warning and "used as a feature" in warning
    assert name in cli.report("lda t.csv --label y")["features"]
    assert not cli.warnings("lda t.csv --label y --ignore 5")


@pytest.mark.parametrize(("rows", "is_feature"), [(6, True), (19, True), (20, False)])
def test_a_short_count_from_zero_may_be_a_dose(cli, frame, rows, is_feature):
    frame[:rows].assign(dose=range(rows)).to_csv("t.csv", index=False)
    report = cli.report("kpca t.csv")
    assert ("dose" in report["features"]) == is_feature
    assert "'dose' looks like a row number" in report["warnings"][0]


def test_whole_measurements_get_no_warning(cli, frame):
    frame.insert(0, "area", np.random.default_rng(0).integers(25_000, 235_000, 60))
    frame.to_csv("t.csv", index=False)
    assert not cli.warnings("lda t.csv --label y")


def test_labels_that_differ_by_case_or_spaces_get_a_warning(cli, frame):
    frame.loc[[0, 3, 6], "y"] = "Cat"
    frame.loc[1, "y"] = "dog "
    frame.to_csv("t.csv", index=False)
    warning = cli.warnings("lda t.csv --label y")
    assert "'cat' and 'Cat'" in warning and "'dog '" in warning and "--merge-labels" in warning
    assert cli.report("lda t.csv --label y --merge-labels")["classes"] == ["cat", "dog", "eel"]


def test_labels_keep_their_spelling(cli, frame):
    frame.assign(y=["yes", "no", "007"] * 20).to_csv("t.csv", index=False)
    assert cli.report("lda t.csv --label y")["classes"] == ["007", "no", "yes"]
    frame.assign(y=["EU", "NA", "APAC"] * 20).to_csv("t.csv", index=False)
    assert "'NA' counts as a missing label" in cli.warnings("lda t.csv --label y")


def test_a_class_of_one_row_is_located(cli, frame):
    frame.loc[8, "y"] = "dgo"
    frame.to_csv("t.csv", index=False)
    assert "'dgo' (line 10)" in cli.error("lda t.csv --label y")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("lda t.csv", "--label"),
        ("lda t.csv --label z", "'a', 'b', 'c', 'y'"),
        ("lda t.csv --label a", "a measurement"),
        ("lda t.csv --label y -k 3", "-k 3"),
        ("lda t.csv --label y --shrinkage 2", "--shrinkage must be a number"),
        ("lda t.csv --label y --gamma 1", "needs --kernel"),
        ("lda t.csv --label y --quadratic --kernel rbf", "--quadratic"),
        ("kpca t.csv --gamma -1", "--gamma"),
        ("kpca t.csv --gamma wide", "scale, auto, search"),
        ("kpca t.csv --kernel gauss", "--kernel"),
        ("kpca t.csv -k 61", "-k"),
        ("lda t.csv --label y --cv 1", "--cv must be"),
        ("lda t.csv --label y --group y", "the same column"),
        ("kpca other.csv", "does not exist"),
    ],
)
def test_a_bad_argument_is_named_as_a_flag(cli, frame, words, cause):
    assert cause in cli.error(words)


def test_a_search_with_no_label_is_that_of_the_standardised_features(cli, frame):
    expected = kernfold.select_gamma(scale(frame[FEATURES]), n_components=3).gamma
    assert cli.report("kpca t.csv -k 3 --gamma search")["gamma"] == pytest.approx(expected)


def test_a_searched_gamma_separates_the_rings(cli, rings):
    report = cli.report("kpca rings.csv --label ring --gamma search -o out.csv")
    result = pd.read_csv("out.csv")
    scores = result[["kpc1", "kpc2"]]
    assert report["gamma"] in report["gamma_search"]["gammas"]
    assert LinearDiscriminantAnalysis().fit(scores, result.ring).score(scores, result.ring) > 0.98


def test_a_kernel_separates_classes_that_no_line_does(cli, rings):
    assert cli.report("lda rings.csv --label ring")["accuracy"] < 0.7
    report = cli.report("lda rings.csv --label ring --kernel rbf --gamma search --cv 2")
    assert report["accuracy"] > 0.98


@pytest.mark.parametrize("kernel", ["", "--kernel rbf --gamma 0.3"])
def test_shrinkage_can_be_turned_off_by_name(cli, frame, kernel):
    assert cli.report(f"lda t.csv --label y --shrinkage None {kernel}")["shrinkage"] == 0


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("kpca t.csv --kernel linear --gamma search", "--kernel linear has no gamma"),
        ("kpca t.csv --kernel poly --gamma search", "unless --label names classes"),
        ("lda t.csv --label y --priors 1,3", "3 classes; got [1, 3]"),
    ],
)
def test_a_refusal_is_in_the_words_that_were_typed(cli, command, words):
    assert words in cli.error(command)


@pytest.mark.parametrize("rule", ["auto", "cv"])
def test_chosen_shrinkage_does_not_let_a_large_unit_drown_the_others(cli, frame, rule):
    words = f"lda t.csv --label y --shrinkage {rule}"
    frame["b"] = np.random.default_rng(1).normal(size=60)  # It says nothing of the classes.
    frame.assign(b=0.0).to_csv("t.csv", index=False)
    without_it = cli.report(words)["accuracy"]
    for unit in (100, 1e7):
        frame.assign(b=unit * frame.b).to_csv("t.csv", index=False)
        assert cli.report(words)["accuracy"] >= without_it - 0.05
    assert cli.report("lda t.csv --label y --shrinkage 1e-8")["accuracy"] < without_it - 0.2
