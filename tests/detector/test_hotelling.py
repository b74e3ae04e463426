"""Hotelling's T², and the detector that watches it."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit

import kernfold as kf
from kernfold import kernels

X, NEW = rows(120), 1.5 * rows(40, seed=1)


def fitted(train):
    return decomposition.KernelPCA(4, kernel="rbf", gamma=0.2, eigen_solver="dense").fit(train)


def by_scikit_learn(train, new):
    """Return the RBF kernel's errors for gamma 0.2, and T² by the variances of all of X."""
    scores, kernel = fitted(train).transform(new), kernels.RBF(0.2)
    lengths = 1 - 2 * kernel(new, train).mean(1) + kernel(train).mean()
    return lengths - (scores**2).sum(1), (scores**2 * 119 / fitted(X).eigenvalues_).sum(1)


def detector(**arguments):
    return kf.KernelPCADetector(
        4, **{"gamma": 0.2, "false_alarm_rate": 0.1, "cv": KFold(3), **arguments}
    )


def test_t2_is_the_sum_of_squared_standard_scores_and_skips_empty_components():
    assert_allclose(kf.KernelPCA(4, gamma=0.2).fit(X).hotelling_t2(NEW), by_scikit_learn(X, NEW)[1])
    gaps = NEW - X.mean(0)
    mahalanobis = np.vecdot(gaps @ np.linalg.inv(np.cov(X.T)), gaps)
    model = kf.KernelPCA(6, kernel="linear").fit(X)
    assert_allclose(model.hotelling_t2(NEW), mahalanobis)
    assert model.hotelling_t2(NEW.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=0),
        list(GroupKFold(3).split(X, groups=np.arange(120) % 7)),
    ],
    ids=["splitter", "groups"],
)
def test_limits_come_from_the_rows_left_out(cv):
    held_out = np.empty((2, 120))
    for train, test in cv if isinstance(cv, list) else cv.split(X):
        held_out[:, test] = by_scikit_learn(X[train], X[test])
    ranked, new = np.sort(held_out), np.array(by_scikit_learn(X, NEW))
    for statistic, watched in [("error", [0]), ("t2", [1]), ("both", [0, 1])]:
        # Of a new row's 121 places, 12 are under 10%.
        reached = [(held_out[watched] >= ranked[watched, -j, None]).any(0).sum() for j in range(13)]
        depth = max(j for j in range(1, 13) if reached[j] <= 12)
        model, limits = detector(statistic=statistic, cv=cv).fit(X), ranked[watched, -depth, None]
        found = [limit for limit in (model.error_limit_, model.t2_limit_) if limit is not None]
        assert_allclose(found, limits[:, 0])
        assert_array_equal(model.predict(NEW) < 0, (new[watched] > limits).any(0))
    assert_allclose(-model.score_samples(NEW), (new / limits).max(0))
    assert_allclose([model.reconstruction_error(NEW), model.hotelling_t2(NEW)], new)


def test_splits_that_repeat_rows_or_leave_some_untested():
    train, test = np.r_[0:60, 0:20], np.arange(60, 120)
    model = detector(statistic="t2", cv=[(train, test)]).fit(X)
    assert model.t2_limit_ == pytest.approx(np.sort(by_scikit_learn(X[train], X[test])[1])[-6])
    with pytest.raises(kf.InvalidParameterError, match="never tests 30 of the 120"):
        detector(cv=TimeSeriesSplit(3)).fit_predict(X)
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    assert detector(cv=cv).fit_predict(np.r_[X, [[9, 9, 9]]])[-1] == -1


def test_a_fraction_of_the_variance_gives_every_fold_the_same_components_for_t2():
    data = np.random.default_rng(0).normal(size=(90, 8))
    model = kf.KernelPCADetector(0.9, statistic="t2", false_alarm_rate=0.1, cv=3).fit(data)
    limit = model.t2_limit_
    assert model.set_params(n_components=model.n_components_).fit(data).t2_limit_ == limit


def test_where_every_error_is_zero_t2_takes_the_whole_rate():
    both, t2 = (detector(kernel="linear", statistic=s).fit(X) for s in ("both", "t2"))
    assert both.t2_limit_ == t2.t2_limit_
    assert_array_equal(both.predict(NEW), t2.predict(NEW))
    assert set(both.predict(NEW)) == {-1, 1}


def test_linear_contributions_are_the_complete_decomposition():
    pca = decomposition.PCA(2, whiten=True).fit(X)
    model = kf.KernelPCADetector(2, kernel="linear", false_alarm_rate=0.1).fit(X)
    wanted = (pca.transform(NEW) @ pca.components_) ** 2
    assert_allclose(model.contributions(NEW, statistic="t2"), wanted)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel", ["rbf", "cosine", "poly", kernels.Matern().on([0, 1]) + kernels.Tanimoto()]
)
def test_kernel_contributions_follow_the_slopes(kernel, form):
    model = kf.KernelPCA(2, kernel=kernel, degree=2 if kernel == "poly" else 3).fit(form(X))
    whitened = model.transform(NEW) / np.sqrt(model.explained_variance_)
    steps = [model.transform(NEW + h) - model.transform(NEW - h) for h in 1e-5 * np.eye(3)]
    shares = np.vecdot(steps, whitened).T ** 2
    wanted = shares / shares.sum(1, keepdims=True) * model.hotelling_t2(NEW)[:, None]
    arguments = {name: getattr(model, name) for name in ("kernel", "gamma", "degree")}
    found = kf.KernelPCADetector(2, statistic="t2", cv=KFold(2), **arguments).fit(form(X))
    assert_allclose(found.contributions(form(NEW)), wanted, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "sigmoid"])
def test_both_shares_out_the_worse_statistic_and_is_saved(kernel, tmp_path):
    detector(kernel=kernel, statistic="both", cv=3).fit(X).save(tmp_path / "model", compact=True)
    model = kf.load(tmp_path / "model")
    assert_allclose(model.contributions(NEW).sum(1), -model.score_samples(NEW))
    alarms = model.reconstruction_error(NEW) > model.error_limit_
    assert_array_equal(model.predict(NEW) < 0, alarms | (model.hotelling_t2(NEW) > model.t2_limit_))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_released_detector_says_what_it_lacks():
    path = Path(__file__).parents[1] / "saved/v1/detector.kernfold"
    for model in (kf.load(path), pickle.loads(path.with_suffix(".pickle").read_bytes())):
        assert (model.error_limit_, model.t2_limit_) == (-model.offset_, None)
        with pytest.raises(kf.NotFittedError, match="no variances"):
            model.hotelling_t2(X)
        with pytest.raises(kf.NotFittedError, match="lacks that for 'both'"):
            model.set_params(statistic="both").predict(X)
        assert model.fit(X.repeat(2, axis=0)).t2_limit_ > 0
