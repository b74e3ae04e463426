"""The folds of shrinkage="cv", against one refit for each split."""

import numpy as np
import pytest
import sklearn
from naive_gaussians import assert_near, groups
from sklearn import model_selection as ms
from sklearn.pipeline import make_pipeline

import kernfold
from kernfold import (
    LDA,
    QDA,
    InvalidInputError,
    InvalidParameterError,
    KernelDiscriminantAnalysis,
    KernelPCADetector,
)

X, Y, _ = groups((14, 17, 15))
BOOTSTRAP = [(np.arange(46) ** 2 % 40, np.arange(46) > 35), (np.arange(20, 46), [3, -40, 3])]


def dealt(y, count):
    folds = np.argsort(np.argsort(y, kind="stable")) % count
    return [(folds != fold, folds == fold) for fold in range(count)]


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("d", [4, 60])
@pytest.mark.parametrize(
    "cv",
    [
        3,
        12,
        ms.TimeSeriesSplit(2, test_size=9),
        ms.StratifiedShuffleSplit(2, random_state=0),
        BOOTSTRAP,
    ],
    ids=["3", "12", "time", "shuffled", "list"],
)
def test_the_curve_is_that_of_refitting(kind, d, cv):
    X, y, _ = groups((14, 17, 15), d)
    w = 1 + np.arange(46) % 3
    model = kind(shrinkage="cv", ridge=0, cv=cv).fit(X, y, w)
    splits = dealt(y, cv) if isinstance(cv, int) else list(ms.check_cv(cv).split(X, y))
    for step in (19, 28):
        refit = kind(shrinkage=model.cv_shrinkages_[step], ridge=0)
        hits = [w[b] @ (refit.fit(X[a], y[a], w[a]).predict(X[b]) == y[b]) for a, b in splits]
        assert model.cv_scores_[step] == pytest.approx(
            sum(hits) / sum(w[b].sum() for _, b in splits)
        )
    assert_near(model.means_, kind().fit(X, y, w).means_)


def test_the_kernel_discriminant_takes_splits_and_saves_them(tmp_path):
    splitter = ms.PredefinedSplit(np.argmax([test for _, test in dealt(Y, 3)], 0))
    by_splitter, by_list = (
        KernelDiscriminantAnalysis(cv=cv).fit(X, Y) for cv in (splitter, dealt(Y, 3))
    )
    assert_near(by_list.cv_scores_, by_splitter.cv_scores_)
    by_list.save(tmp_path / "model")
    np.testing.assert_array_equal(kernfold.load(tmp_path / "model").cv, dealt(Y, 3))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_groups_stay_whole_in_a_number_of_folds(kind):
    subject = np.arange(120) // 4
    random = np.random.default_rng(0)
    data = random.normal(size=(30, 25))[subject] + 0.05 * random.normal(size=(120, 25))
    model = kind(shrinkage="cv")
    assert model.fit(data, subject % 2).cv_scores_.max() > 0.95
    assert model.fit(data, subject % 2, groups=subject).cv_scores_.max() < 0.7


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        LDA(shrinkage="cv"),
        QDA(shrinkage="cv"),
        KernelDiscriminantAnalysis(gamma=0.5),
        KernelPCADetector(2, false_alarm_rate=0.1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_groups_reach_a_splitter(model, routed):
    seen = []

    class Watched(ms.GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(groups)
            return super().split(X, y, groups)

    groups = np.array(list("abcdefgh"))[np.arange(len(Y)) % 8]
    model = sklearn.clone(model).set_params(cv=Watched(3))
    if routed:
        with sklearn.config_context(enable_metadata_routing=True):
            make_pipeline(model).fit(X, Y, groups=groups)
    else:
        model.fit(X, Y, groups=groups)
    np.testing.assert_array_equal(seen, [groups])


def test_a_detector_leaves_whole_groups_out():
    batch = np.arange(200) % 40
    random = np.random.default_rng(0)
    data = random.normal(size=(40, 8))[batch] + 0.01 * random.normal(size=(200, 8))
    new = random.normal(size=(500, 8))
    model = KernelPCADetector(false_alarm_rate=0.1)
    assert np.mean(model.fit(data, groups=range(200)).predict(new) == -1) > 0.5
    assert np.mean(model.fit(data, groups=batch).predict(new) == -1) < 0.2


@pytest.mark.parametrize(
    ("groups", "words"),
    [([1, 2], "groups has 2 values"), ([7] * 46, "in one group"), ([None] + [1] * 45, "missing")],
)
@pytest.mark.parametrize("model", [LDA(shrinkage="cv"), KernelDiscriminantAnalysis()], ids=str)
def test_groups_that_cannot_be_used_are_named(model, groups, words):
    with pytest.raises(InvalidInputError, match=words):
        model.fit(X, Y, groups=groups)


def test_more_folds_than_rows_leave_one_out_each():
    many, each = (LDA(shrinkage="cv", cv=cv).fit(X, Y) for cv in (10**9, ms.LeaveOneOut()))
    assert_near(many.cv_scores_, each.cv_scores_)


@pytest.mark.parametrize(
    ("cv", "words"),
    [
        (1, "at least 2"),
        (2.5, "a number of folds"),
        ("loo", "a number of folds"),
        (ms.KFold, "a number of folds"),
        (ms.GroupKFold(), "for groups"),
        ([], "no rows to test"),
        ([([], [1])], "no rows to fit"),
        ([([0, 46], [1])], "out of bounds"),
        ([([0.0, 1.0], [2])], "integer"),
        ([0, 1, 0], "cannot split"),
    ],
)
def test_folds_that_cannot_be_used_are_named(cv, words):
    with pytest.raises(InvalidParameterError, match=words) as caught:
        LDA(shrinkage="cv", cv=cv).fit(X, Y)
    assert caught.value.name == "cv"
