"""The choice of gamma, and class separability."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition, discriminant_analysis
from sklearn.datasets import make_circles
from sklearn.metrics import calinski_harabasz_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline

import kernfold as kf
from kernfold._estimators.functions import selection

X, Y = make_circles(100, factor=0.2, noise=0.05, random_state=0)
GAMMAS = [0.05, 4.0, 500.0]


def test_labelled_scores_are_those_of_a_pipeline_on_rows_left_out():
    data, y = make_circles(100, factor=0.5, noise=0.2, random_state=0)
    folds = np.empty(100, int)
    folds[selection._by_class(y, np.bincount(y))] = np.arange(100) % 5
    wanted = [
        cross_val_score(
            make_pipeline(
                decomposition.KernelPCA(4, kernel="rbf", gamma=gamma),
                discriminant_analysis.LinearDiscriminantAnalysis(),
            ),
            data,
            y,
            cv=PredefinedSplit(folds),
        ).mean()
        for gamma in (0.01, 2, 30)
    ]
    assert_allclose(kf.select_gamma(data, y, n_components=4, gammas=[30, 2, 0.01]).scores, wanted)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unlabelled_scores_are_the_leading_variance(form):
    choice = kf.select_gamma(form(X), n_components=3)
    assert_allclose(choice.gammas[[0, 8, -1]], np.array([0.01, 1, 1000]) / (2 * X.var()))
    peer = decomposition.KernelPCA(3, kernel="rbf", gamma=choice.gamma).fit(X)
    assert choice.scores.max() == pytest.approx(peer.eigenvalues_.sum() / 99)


@pytest.mark.parametrize(("kernel", "power"), [("rbf", 2), ("laplacian", 1)])
def test_the_choice_follows_the_unit_and_ignores_an_offset(kernel, power):
    plain = kf.select_gamma(X, kernel=kernel).gamma
    moved = kf.select_gamma(1e4 * X + [1.7e9, 0], kernel=kernel).gamma
    assert abs(np.log10(moved * 1e4**power / plain)) <= 0.25


def test_of_perfect_scores_the_widest_gap_wins():
    gammas = [0.05, 2.5, 4, 6, 500]
    choice = kf.select_gamma(X, np.where(Y, "in", "out"), gammas=gammas)
    perfect = choice.gammas[choice.scores == 1]
    apart = [kf.class_separability(kf.KernelPCA(gamma=g).fit_transform(X), Y) for g in perfect]
    assert len(perfect) > 1 and choice.gamma == perfect[np.argmax(apart)]


@pytest.mark.parametrize(("gammas", "way"), [([1e-4, 1e-3], "larger"), ([300, 3000], "smaller")])
def test_a_best_value_at_an_end_is_a_warning(gammas, way):
    with pytest.warns(kf.BandwidthWarning, match=f"end of the grid, so a {way}") as caught:
        kf.select_gamma(X, gammas=gammas)
    assert caught[0].filename == __file__


def test_a_sample_of_a_long_table_keeps_the_rare_classes(monkeypatch):
    monkeypatch.setattr(selection, "_MOST_ROWS", 100)
    data, y = make_circles(20_000, factor=0.2, noise=0.05, shuffle=False, random_state=0)
    y[:2], y[2] = 2, 3
    assert np.bincount(y[selection._by_class(y, np.bincount(y))]).tolist() == [50, 50, 2, 1]
    assert kf.select_gamma(data, y, gammas=GAMMAS).gamma == 4
    assert kf.select_gamma(data, gammas=GAMMAS).gamma == 4


def test_a_kernel_object_gives_its_other_arguments():
    def best(degree):
        kernel = kf.kernels.Polynomial(degree=degree)
        return kf.select_gamma(X, Y, n_components=5, kernel=kernel, gammas=[1.0]).scores[0]

    assert best(1) < 0.8 and best(2) == 1


def test_the_record_is_frozen():
    choice = kf.select_gamma(X, gammas=GAMMAS)
    with pytest.raises(dataclasses.FrozenInstanceError):
        choice.gamma = 1
    with pytest.raises(ValueError, match="read-only"):
        choice.scores[0] = 1


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(("gammas", grid) for grid in ([], [0, 1], [np.nan], "scale", 0.5, [[1, 2]])),
        *(("kernel", kernel) for kernel in ("linear", "poly", "precomputed", "gauss", np.dot)),
        *(("n_components", count) for count in (0, 0.5, 101)),
    ],
)
def test_a_bad_argument_is_named(argument, value):
    with pytest.raises(kf.InvalidParameterError) as caught:
        kf.select_gamma(X, **{argument: value})
    assert caught.value.name == argument


@pytest.mark.parametrize("function", [kf.select_gamma, kf.class_separability])
def test_bad_data(function):
    for data, y, cause in [
        (X, np.zeros(100), "1 class"),
        (X, X[:, 0], "continuous"),
        (X, Y[1:], "99 labels"),
        (np.ones((100, 2)), Y, "no variance"),
        (np.where(X > 1, np.nan, X), Y, "NaN at row"),
    ]:
        with pytest.raises(kf.InvalidInputError, match=cause):
            function(data, y)


@given(st.integers(0, 99), st.integers(2, 5), st.sampled_from([0, 1.7e9]), st.booleans())
def test_separability_is_the_variance_ratio_without_its_degrees_of_freedom(seed, C, offset, thin):
    y = np.arange(40) % C
    Z = np.random.default_rng(seed).integers(-3, 4, (40, 3)) + y[:, None]
    wanted = calinski_harabasz_score(Z, y) * (C - 1) / (40 - C)
    given_rows = sparse.csr_array(Z + offset) if thin else Z + offset
    assert kf.class_separability(given_rows, y) == pytest.approx(wanted, rel=1e-12)


def test_classes_that_are_points_are_infinitely_separable():
    assert kf.class_separability([[0], [0], [1], [1]], list("aabb")) == np.inf
