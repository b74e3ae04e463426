"""Arguments, labels, saving, and scikit-learn's protocol."""

import pickle

import numpy as np
import pandas as pd
import pytest
from naive_gaussians import assert_near, groups
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import check_estimator

import kernfold
from kernfold import LDA, QDA
from kernfold._solvers.least_squares import lsqr

both = pytest.mark.parametrize("kind", [LDA, QDA])
X, Y, NEW = groups()


@both
def test_check_estimator(kind):
    assert {r["status"] for r in check_estimator(kind(), on_skip=None)} <= {"passed", "skipped"}


@both
@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("d", [4, 150])
def test_a_loaded_model_gives_the_same_bits(kind, compact, layout, d, tmp_path):
    X, y, new = groups(d=d)
    model = kind(shrinkage="cv").fit(layout(X), np.array(["é", "b", "a"])[y])
    model.save(tmp_path / "model", compact=compact)
    loaded = kernfold.load(tmp_path / "model")
    for method in ("predict", "predict_log_proba", "discriminant_scores", "transform"):
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(new), getattr(model, method)(new))
    assert_array_equal(loaded.cv_scores_, model.cv_scores_)


@both
@pytest.mark.parametrize(
    "names",
    [
        np.array([-5, 3, 2**40]),
        np.array([0.5, 1.5, 2.25]),
        np.array([3, 7, 200], np.uint8),
        np.array(["a", "b", "c"], object),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_of_any_type(kind, names):
    X, y, new = groups((400, 500, 300))
    assert_array_equal(kind().fit(X, names[y]).predict(new), names[kind().fit(X, y).predict(new)])


def test_frames_keep_their_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = LDA().set_output(transform="pandas").fit(frame, pd.Categorical.from_codes(Y, [*"xyz"]))
    assert list(model.transform(frame)) == list(model.get_feature_names_out())
    assert list(model.summary().features) == list("abcd")
    assert set(model.predict(frame)) == set("xyz")


@both
@pytest.mark.parametrize(
    ("rows", "y", "error", "words"),
    [
        (X, 0 * Y, kernfold.InvalidInputError, "1 class"),
        (X[:3], [0, 1, 2], kernfold.InvalidInputError, "more rows than classes"),
        (X, [*Y[1:], 9], kernfold.InvalidInputError, "Class 9 has only 1"),
        (X, X[:, 0], kernfold.InvalidInputError, "continuous"),
        (X, [*Y[1:], np.nan], kernfold.NonFiniteError, "row 109"),
        (X, [*"ab" * 54, "a", None], kernfold.NonFiniteError, "row 109"),
        (X, [*"ab" * 54, np.nan, np.nan], kernfold.NonFiniteError, "row 108"),
        (X, np.array([*"ab" * 54, 1, 1], object), kernfold.InvalidInputError, "cannot be sorted"),
        (X, Y[1:], kernfold.DimensionMismatchError, "109 labels"),
        (np.where(np.isin(X, X[7, 2]), np.inf, X), Y, kernfold.NonFiniteError, "row 7, column 2"),
    ],
)
def test_bad_data_leaves_the_model_as_it_was(kind, rows, y, error, words):
    model = kind().fit(X[:, :2], Y)
    before = pickle.dumps(model)
    with pytest.raises(error, match=words):
        model.fit(rows, y)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (LDA, "solver", "qr"),
        (LDA, "n_components", 1.5),
        (LDA, "shrinkage", True),
        (LDA, "priors", [0, 0, 0]),
        (LDA, "priors", "even"),
        (LDA, "centered", 1),
        (QDA, "centered", 1),
        (LDA, "min_class_size", 0),
        (QDA, "priors", [1, 1]),
        (QDA, "shrinkage_target", None),
        (QDA, "ridge", -1),
        (QDA, "pooling", 2),
    ],
)
def test_a_bad_argument_is_named(kind, name, value):
    with pytest.raises(kernfold.InvalidParameterError, match=name) as caught:
        kind(**{name: value}).fit(X, Y)
    assert caught.value.name == name


@both
def test_float32_is_summed_in_float64(kind):
    rows = (X + 1000).astype(np.float32)
    got = kind().fit(rows, Y).predict_log_proba(rows)
    assert got.dtype == np.float32
    assert_near(got, kind().fit(rows.astype(float), Y).predict_log_proba(rows.astype(float)), 1e-6)


@pytest.mark.parametrize("values", [np.logspace(0, -7, 60), np.r_[np.ones(30), np.zeros(30)]])
def test_lsqr_on_a_chosen_spectrum(values):
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(60, 60))).Q
    targets = rng.normal(size=(3, 60))
    got, shortfall = lsqr(lambda rows: rows @ turn * values @ turn.T, targets, norm=1.0)
    assert shortfall == 0
    assert_near(got, targets @ turn / np.where(values > 0, values, np.inf) @ turn.T, 1e-7)


@both
@pytest.mark.parametrize("labels", [Y / 2, Y.astype(object)], ids=["fractions", "objects"])
def test_score_takes_the_labels_that_fit_takes(kind, labels):
    model = kind().fit(X, labels)
    wrong = np.roll(labels, 1)
    assert model.score(X, wrong) == pytest.approx(np.mean(model.predict(X) == wrong))
