"""Each solver and closed form, against the formulas on the whole kernel matrix."""

from dataclasses import replace

import numpy as np
import pytest
from discriminant_routes import taking
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_kernels import rows
from numpy.testing import assert_allclose
from scipy import linalg, sparse, special
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_kernels
from sklearn.metrics.pairwise import rbf_kernel

import kernfold as kf
from kernfold import kernels
from kernfold._engines import rows_of
from kernfold._methods.discriminant.kernel import evidence, iterative, solvers
from kernfold._methods.discriminant.kernel.direct import DirectRegression
from kernfold._methods.discriminant.kernel.grouping import Grouping, Split
from kernfold._methods.discriminant.kernel.left_out import omissions_of
from kernfold._methods.discriminant.kernel.table import Table
from kernfold._methods.kernel_matrix import KernelMatrix
from kernfold._methods.nystrom.strata import Landmarks
from kernfold._methods.projection import project

KDA = kf.KernelDiscriminantAnalysis
X, NEW = rows(60, 5), rows(9, 5, seed=1)
Y = np.digitize(np.linalg.norm(X, axis=1), [1.1, 1.8])


def coordinates(kernel):
    """Return those of `X` and `NEW`, in the span of the centred training images."""
    centring = np.eye(len(X)) - 1 / len(X)
    values, vectors = np.linalg.eigh(centring @ kernel(X, X) @ centring)
    basis = centring @ vectors[:, 1:] / np.sqrt(values[1:])
    return kernel(X, X) @ basis, kernel(NEW, X) @ basis


def fishers_axes(kernel, shrinkage, priors):
    """Return the places of `NEW` on the axes, and the axes' shares."""
    old, new = coordinates(kernel)
    means = np.array([old[label == Y].mean(axis=0) for label in range(3)])
    within = (old - means[Y]).T @ (old - means[Y]) / (len(X) - 3)
    within = (1 - shrinkage) * within + shrinkage * within.diagonal().mean() * np.eye(len(within))
    gaps = means - priors @ means
    variances, axes = linalg.eigh(gaps.T * priors @ gaps, within)
    axes = axes[:, :-3:-1]
    axes *= -np.sign(gaps[0] @ axes)
    return (new - priors @ means) @ axes, variances[:-3:-1] / variances[-2:].sum()


def ridge_values(K, labels, weights, ridge, new, landmarks=slice(None)):
    """Return the fitted indicators less the shares, at the rows whose kernel values are `new`."""
    shares = np.bincount(labels, weights, 3) / weights.sum()
    basis = linalg.null_space(np.ones((1, K[:, landmarks].shape[1])))
    mean = weights @ K[:, landmarks] / weights.sum()
    design = (K[:, landmarks] - mean) @ basis
    penalty = basis.T @ K[landmarks][:, landmarks] @ basis
    normal = design.T * weights @ design + ridge * penalty
    solved = np.linalg.solve(normal, design.T * weights @ (np.eye(3)[labels] - shares))
    return (new[:, landmarks] - mean) @ basis @ solved


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "callable"])
@pytest.mark.parametrize("route", ["small", "direct"])
def test_with_every_row_a_landmark_the_axes_are_fishers(route, name, form):
    def kernel(A, B):
        return pairwise_kernels(A, B, name.replace("callable", "rbf"), gamma=0.5)

    arguments = {"kernel": kernel} if name == "callable" else {"kernel": name, "gamma": 0.5}
    priors = np.array([0.2, 0.3, 0.5])
    with taking(route):
        model = KDA(shrinkage=0.1, priors=priors, rank=59, **arguments).fit(form(X), Y)
    places, shares = fishers_axes(kernel, 0.1, priors)
    assert (model.solve_report_.rank, model.shrinkage_) == (59, 0.1)
    assert_allclose(model.transform(form(NEW)), places, atol=1e-8)
    assert_allclose(model.explained_variance_ratio_, shares)


def test_the_iterative_solver_gives_them_too():
    with taking("iterative"):
        model = KDA(gamma=0.5, shrinkage=0.1, rank=59).fit(X, Y)
    # It estimates the mean variance, towards which it shrinks, from the rows that it tunes on.
    old, _ = coordinates(lambda A, B: rbf_kernel(A, B, gamma=0.5))
    scatter = sum(np.var(old[label == Y], axis=0).mean() * np.sum(label == Y) for label in range(3))
    ridge = model._recipe_.ridge
    assert ridge == pytest.approx(scatter / 9, rel=0.1)
    shrinkage = ridge / (ridge + scatter)
    places, shares = fishers_axes(
        lambda A, B: rbf_kernel(A, B, gamma=0.5), shrinkage, model.priors_
    )
    assert_allclose(model.transform(NEW), places * np.sqrt((1 - shrinkage) / 0.9), atol=1e-6)
    assert_allclose(model.explained_variance_ratio_, shares, atol=1e-7)


def test_auto_is_ledoit_and_wolfs_shrinkage_of_the_coordinates():
    old, _ = coordinates(lambda A, B: rbf_kernel(A, B, gamma=0.5))
    centred = old - np.array([old[label == Y].mean(axis=0) for label in range(3)])[Y]
    wanted = ledoit_wolf_shrinkage(centred, assume_centered=True)
    assert KDA(gamma=0.5, shrinkage="auto").fit(X, Y).shrinkage_ == pytest.approx(wanted)


@pytest.mark.parametrize("shrinkage", [None, 0.1, 1])
@pytest.mark.parametrize("route", ["small", "direct"])
def test_the_linear_kernel_gives_the_axes_of_lda(route, shrinkage):
    data, y = load_iris(return_X_y=True)
    with taking(route):
        ours = KDA(kernel="linear", shrinkage=shrinkage).fit(data, y)
    plain = kf.LDA(shrinkage=shrinkage, ridge=0)
    scores = plain.fit(data, y).transform(data)
    assert ours.solve_report_.rank == 4
    assert_allclose(ours.transform(data), scores * -np.sign(scores[y == 0].mean(axis=0)), atol=1e-6)
    assert_allclose(ours.explained_variance_ratio_, plain.explained_variance_ratio_, atol=1e-8)
    assert np.mean(ours.predict(data, rank=1) == plain.predict(data, rank=1)) == 1


def regression_of(table, kind, landmarks, ridge):
    matrix = KernelMatrix(table.rows, None, kernels.RBF(0.5), 2**30)
    every = np.arange(matrix.n)
    if kind == "direct":
        return DirectRegression(matrix, table, solvers.features_at(matrix, landmarks, 0), 0, every)
    return iterative.IterativeRegression(matrix, table, Landmarks(landmarks, 0), every, 1, ridge)


@pytest.mark.parametrize(
    ("kind", "n", "is_single", "slack"),
    [("direct", 200, None, 1e-9), ("iterative", 200, False, 1e-6), ("iterative", 700, True, 2e-4)],
)
def test_a_solver_gives_the_weighted_regression_on_some_landmarks(
    kind, n, is_single, slack, monkeypatch
):
    monkeypatch.setattr(iterative, "_NEGLIGIBLE_GAIN", 1e-16)
    monkeypatch.setattr(iterative, "MOST_STEPS", 80)
    data = rows(n, 5)
    labels = np.digitize(np.linalg.norm(data, axis=1), [1.1, 1.8])
    weights = np.arange(n) % 4 / 2
    regression = regression_of(Table.of(rows_of(data), labels, weights, 3), kind, data[:40], 0.3)
    assert kind == "direct" or regression._products.is_single == is_single
    K = rbf_kernel(data, gamma=0.5)
    for ridge in (0.3, 2.0):
        fit = regression.fit(ridge)
        wanted = ridge_values(K, labels, weights, ridge, K, slice(40))
        assert_allclose(fit.tested_values, wanted, atol=slack)
        projection = regression.projection(fit, np.eye(3))
        assert_allclose(project(projection, rows_of(data), 2**30), wanted, atol=slack)
        errors = ((wanted + fit.shares - np.eye(3)[labels]) ** 2).sum(axis=1)
        assert_allclose(regression.squared_errors(fit), errors, atol=3 * slack)


def test_the_iteration_ends_near_the_least_error_in_a_few_passes():
    data = rows(1500, 5)
    labels = np.digitize(np.linalg.norm(data, axis=1), [1.1, 1.8])
    table = Table.of(rows_of(data), labels, np.ones(1500), 3)
    errors = {}
    for kind in ("direct", "iterative"):
        regression = regression_of(table, kind, data[:300], 0.3)
        fit = regression.fit(0.3)
        passes = regression.matrix.entries / (1500 * 300)
        errors[kind] = regression.squared_errors(fit).mean()
    assert passes < 15
    assert errors["iterative"] == pytest.approx(errors["direct"], rel=0.02)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["rows", "groups", "splits"]), st.floats(1e-4, 10))
def test_rows_left_out_in_closed_form_equal_refits(seed, leaving, ridge):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.1, 1.4, 60)
    groups = np.arange(60) if leaving == "rows" else random.integers(12, size=60)
    splits = [Split(*[np.flatnonzero(groups == group)] * 2) for group in np.unique(groups)]
    grouping = Grouping(folds=60, groups=None if leaving == "rows" else groups)
    if leaving == "splits":  # These omit rows that they do not test, and test some rows twice.
        drawn = [random.permutation(60) for _ in range(3)]
        splits = [Split.of_folds(60, order[: 30 + j], order[-20:]) for j, order in enumerate(drawn)]
        grouping = Grouping(splits=splits)
    table = Table.of(rows_of(X), Y, weights, 3)
    regression = regression_of(table, "direct", X, ridge)
    omissions = omissions_of(table, grouping)
    found = omissions.values(regression, ridge, regression.fit(ridge).tested_values)

    K = rbf_kernel(X, gamma=0.5)
    wanted = [
        ridge_values(K, Y, weights * ~np.isin(range(60), omitted), ridge, K[tested])
        for omitted, tested in splits
    ]
    assert_allclose(np.sort(found, axis=0), np.sort(np.vstack(wanted), axis=0), atol=1e-6)


def lda_scores(old, labels, weights, ridge, new):
    """Return Gaussian scores without the priors, for the scatter plus a ridge, about their mean."""
    counts = np.bincount(labels, weights)
    means = np.eye(3)[labels].T * weights @ old / counts[:, None]
    gaps = old - means[labels]
    slopes = np.linalg.solve(gaps.T * weights @ gaps + ridge * np.eye(old.shape[1]), means.T)
    scores = new @ slopes - np.vecdot(means, slopes.T) / 2
    return scores - scores.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("size", [0, 1, 7])
def test_the_slopes_and_thresholds_are_lda_without_a_set_of_rows(size, monkeypatch):
    monkeypatch.setattr(evidence, "_BLANK_SHARE", 0)
    old, _ = coordinates(lambda A, B: rbf_kernel(A, B, gamma=0.5))
    weights = 0.5 + np.arange(60) % 4 / 4
    regression = regression_of(Table.of(rows_of(X), Y, weights, 3), "direct", X, 0.3)
    fit = regression.fit(0.3)
    terms = evidence.GaussianTerms(fit)
    found = terms.of_new_rows(fit.tested_values[:7])
    if size:
        features = regression.turned_features[:size]
        leverages = features * regression.gains(0.3) @ features.T + 1 / weights.sum()
        parts = (np.eye(3)[Y[:size]], fit.tested_values[:size], leverages, weights[:size])
        found = terms.without(evidence.LeftOutSets(*(part[None] for part in parts)))
    scores = (found.slopes + found.thresholds) / terms._missed / weights[size:].sum()
    wanted = lda_scores(old[size:], Y[size:], weights[size:], 0.3, old[: size or 7])
    assert_allclose(scores - scores.mean(axis=1, keepdims=True), wanted, atol=1e-9)


def test_leave_one_out_gives_the_calibrated_scores_of_refits(monkeypatch):
    monkeypatch.setattr(evidence, "_BLANK_SHARE", 0)
    model = KDA(gamma=0.5, shrinkage=0.1, priors="equal").fit(X, Y)
    K = rbf_kernel(X, gamma=0.5)
    old, _ = coordinates(lambda A, B: rbf_kernel(A, B, gamma=0.5))
    ridge = model._recipe_.ridge
    calibration = replace(model._recipe_.calibration, of_slopes=0.3, of_thresholds=0.3)
    is_right = model.leave_one_out_proba(X, Y).argmax(axis=1) == Y
    assert model.held_out_score_ == pytest.approx(is_right.mean())

    model._recipe_ = replace(model._recipe_, calibration=calibration)
    counts = np.bincount(Y)
    misses = np.eye(3)[Y] - counts / 60 - ridge_values(K, Y, np.ones(60), ridge, K)
    missed = np.sum(np.diag(np.eye(3)[Y].T @ misses) / counts) / 2
    wanted = np.empty((60, 3))
    for row, others in enumerate(1 - np.eye(60)):
        wanted[row] = calibration.of_values * ridge_values(K, Y, others, ridge, K[[row]])
        wanted[row] += 0.3 * missed * 59 * lda_scores(old, Y, others, ridge, old[[row]])[0]
    wanted = special.softmax(wanted + calibration.bias - np.log(counts), axis=1)
    assert_allclose(model.leave_one_out_proba(X, Y), wanted, atol=1e-8)
