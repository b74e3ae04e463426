"""Classes with few rows, little weight or none yet, and priors by label."""

import functools

import numpy as np
import pandas as pd
import pytest
from naive_gaussians import assert_near, class_means, groups, log_posteriors
from numpy.testing import assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.base import clone

import kernfold
from kernfold import LDA, QDA, InvalidInputError, InvalidParameterError, compat
from kernfold import KernelDiscriminantAnalysis as KDA

X, Y, NEW = groups()
WORDS = np.array(["oak", "ash", "elm"])


def plain_lda(X, y, new, priors):
    means = class_means(X, y)
    gaps = X - means[np.unique(y, return_inverse=True)[1]]
    sigma = gaps.T @ gaps / (len(X) - len(means))
    logs = [multivariate_normal(mean, sigma).logpdf(new) for mean in means]
    return softmax(np.transpose(logs) + np.log(priors), axis=-1)


@pytest.mark.parametrize(
    "model",
    [LDA(ridge=0), LDA(ridge=0, solver="lsqr")],
    ids=str,
)
def test_a_class_of_one_row(model):
    X, y, new = groups((9, 1, 8))
    with pytest.raises(InvalidInputError, match="min_class_size=1") as caught:
        model.set_params(min_class_size=2).fit(X, y, np.ones(18))
    assert "weight" not in str(caught.value)
    model.set_params(min_class_size=1).fit(X, y)
    assert_near(model.predict_proba(new), plain_lda(X, y, new, [9, 1, 8]), 1e-8)
    want = np.zeros((18, 3))
    for row in range(18):
        left = np.unique(np.delete(y, row))
        others = np.delete(X, row, 0), np.delete(y, row)
        want[row, left] = plain_lda(*others, X[row], np.bincount(y)[left])
    assert_near(model.leave_one_out_proba(X, y), want, 1e-8)


def test_a_larger_least_size_counts_rows_or_weight():
    with pytest.raises(InvalidInputError, match=r"Class 0 has only 30 sample.*needs 31"):
        LDA(min_class_size=31).fit(X, Y)
    assert_near(LDA(min_class_size=31).fit(X, Y, 2).means_, class_means(X, Y))


@pytest.mark.parametrize("kind", [LDA, QDA, functools.partial(KDA, gamma=None)])
def test_weights_that_sum_to_one_are_shares(kind):
    weights = np.arange(110) % 4
    shares = (weights / weights.sum()).astype(np.float32)
    want = kind().fit(X, Y, weights / weights[weights > 0].mean()).predict_proba(NEW)
    assert_near(kind().fit(X, Y, shares).predict_proba(NEW), want, 1e-5)
    with pytest.raises(InvalidInputError, match="rescale"):
        kind().fit(X, Y, shares / 2)


def test_a_light_class_of_many_rows_keeps_its_covariance():
    weights = np.where(Y == 0, 0.01, 1)
    model = QDA(ridge=0).fit(X, Y, weights)
    density = multivariate_normal(X[Y == 0].mean(axis=0), np.cov(X[Y == 0].T, bias=True))
    want = density.logpdf(NEW) + 2 * np.log(2 * np.pi) + np.log(0.3 / 80.3)
    assert_near(model.discriminant_scores(NEW)[:, 0], want)
    batches = QDA(ridge=0)
    for rows in np.array_split(np.arange(110), 30):
        batches.partial_fit(X[rows], Y[rows], sample_weight=weights[rows])
    assert_near(batches.predict_log_proba(NEW), model.predict_log_proba(NEW))


@pytest.mark.parametrize("model", [LDA(2), QDA(), LDA(shrinkage=0.2, priors=[5, 1, 3])], ids=str)
@pytest.mark.parametrize("d", [4, 90])
@pytest.mark.parametrize("early_rows", [0, 1])
def test_batches_predict_before_every_class_has_come(model, d, early_rows, tmp_path):
    X, y, new = groups(d=d)
    X = X + 1e6
    new = new + 1e6
    seen = y > 0
    model = clone(model)
    model.set_params(ridge=0 if d == 4 else 1e-6)
    options = {
        k: v for k, v in model.get_params().items() if k in ("shrinkage", "ridge", "pooling")
    }
    priors = None if model.priors is None else model.priors[1:]
    want = log_posteriors(X[seen] - 1e6, y[seen], new - 1e6, priors, **options)
    seen[np.flatnonzero(y == 0)[:early_rows]] = True
    model.partial_fit(X[seen], y[seen], classes=[0, 1, 2]).save(tmp_path / "model")
    model = kernfold.load(tmp_path / "model")
    assert_array_equal(model.predict_proba(new)[:, 0], 0)
    assert_near(model.predict_log_proba(new)[:, 1:], want, 1e-6)
    assert np.isnan(model.means_[0]).all() == (early_rows == 0)
    assert_array_equal(model.leave_one_out_proba(X[seen], y[seen])[:, 0], 0)
    got = model.partial_fit(X[~seen], y[~seen]).predict_log_proba(new)
    assert_near(got, model.fit(X, y).predict_log_proba(new), 1e-6)


@pytest.mark.parametrize("kind", [LDA, QDA, KDA])
@pytest.mark.parametrize(
    ("priors", "want"),
    [
        ({"oak": 1, "elm": 3, "ash": 4, "yew": 9}, [4, 3, 1]),
        (pd.Series(WORDS[Y]).value_counts(), [45, 35, 30]),
        (pd.Series({"oak": 1.0, "ash": 2.0, "elm": 5.0}), [2, 5, 1]),
        (pd.Series([1, 2, 5]), [1, 2, 5]),
        ("equal", [1, 1, 1]),
    ],
    ids=["mapping", "counts", "series", "unlabelled", "equal"],
)
def test_priors_by_label_outlast_a_save(kind, priors, want, tmp_path):
    kind(priors=priors).fit(X, WORDS[Y]).save(tmp_path / "model")
    model = kernfold.load(tmp_path / "model")
    assert_near(model.priors_, np.divide(want, sum(want)))
    assert_near(model.fit(X, WORDS[Y]).priors_, np.divide(want, sum(want)))


def test_priors_by_number_and_by_date(tmp_path):
    priors = pd.Series([1, 2, 5], index=[2, 0, 1])
    assert_near(LDA(priors=priors).fit(X, Y).priors_, [2 / 8, 5 / 8, 1 / 8])
    with pytest.warns(UserWarning, match="by position"):
        compat.QuadraticDiscriminantAnalysis(priors=priors).fit(X, Y)
    days = np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[D]")
    by_day = priors.set_axis(pd.to_datetime(days[[2, 0, 1]]))
    LDA(priors=by_day).fit(X, days[Y]).save(tmp_path / "model")
    assert_near(kernfold.load(tmp_path / "model").fit(X, days[Y]).priors_, [2 / 8, 5 / 8, 1 / 8])


@pytest.mark.parametrize(
    "priors",
    [{"oak": 1, "elm": 1}, pd.Series(1, ["oak", "elm", "Ash"]), pd.Series(1, [*WORDS, "ash"])],
)
def test_priors_that_do_not_label_each_class_once(priors):
    with pytest.raises(InvalidParameterError, match="once with each class"):
        LDA(priors=priors).fit(X, WORDS[Y])
