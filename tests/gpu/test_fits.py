"""A fit by each route, with Triton's programs doing its products."""

from unittest import mock

import numpy as np
import on_gpu
import pytest
import tables
from discriminant_routes import spirals, taking
from engine_inputs import to_numpy
from forcing import approximating, forced, measuring
from kernel_cases import CASES, assert_same_axes, principal
from naive_kernels import Reference, rows
from sklearn import clone
from sklearn.model_selection import KFold

import kernfold
from kernfold import KernelPCA, dispersion_test, permanova
from kernfold._methods.kernel.routes import iterative
from kernfold._methods.nystrom import rank_search
from kernfold._methods.nystrom.error_estimate import ImportanceSample

X = rows(300, 6)
NEW = rows(7, 6, seed=1)


@pytest.fixture
def launched():
    with on_gpu.fused() as counts, on_gpu.watch():
        yield counts


def true_residual(model, reference):
    vectors = to_numpy(model.eigenvectors_).astype(float)
    defects = reference.matrix @ vectors - vectors * model.eigenvalues_
    return np.linalg.norm(defects, axis=0).max() / reference.values[0]


def assert_solves(model, X, gamma, tol):
    """Fit, and hold the answer and its reported error to the formula in extended precision."""
    reference = Reference(X, NEW[:, : X.shape[1]], gamma=gamma)
    scores = to_numpy(model.fit_transform(on_gpu.tensor(X)))
    top = reference.values[0]
    assert true_residual(model, reference) <= model.solve_report_.estimate <= tol
    assert np.abs(model.eigenvalues_ - reference.values[: model.n_components_]).max() <= tol * top
    axes = to_numpy(model.eigenvectors_) / np.sqrt(model.eigenvalues_)
    close = 100 * tol * np.abs(scores).max()
    assert np.abs(scores - reference.matrix @ axes).max() <= close
    found = to_numpy(model.transform(on_gpu.tensor(reference.new)))
    assert np.abs(found - reference.new_rows @ axes).max() <= close


@pytest.mark.parametrize(
    ("route", "programs"),
    [
        ("kept", {("values", 64), ("product", 64)}),
        ("recomputed", {("product", 64)}),
        ("mixed", {("values", 64), ("product", 32), ("product", 64)}),
        ("low rank", {("values", 64), ("product", 64)}),
    ],
)
def test_an_exact_route(launched, route, programs):
    gamma = 0.01 if route == "low rank" else 0.2
    with forced(route), mock.patch("kernfold._methods.projection._FEWEST_ROWS", 1):
        assert_solves(
            KernelPCA(3, gamma=gamma), X[:, :2] if route == "low rank" else X, gamma, 1e-10
        )
    assert set(launched) == programs


def test_the_rows_that_measure_a_composite_are_drawn_by_their_error(launched):
    table = X[:, :4] * [70, 1, 1, 1]
    kernel = kernfold.kernels.Linear().on([0]) + kernfold.kernels.RBF(0.1).on([1, 2, 3])
    drawing = mock.patch.object(
        ImportanceSample, "drawn_again", autospec=True, side_effect=ImportanceSample.drawn_again
    )
    with (
        drawing as drawn_again,
        mock.patch.object(rank_search, "FEWEST_TRIAL_ROWS", 320),
        mock.patch("kernfold._methods.kernel.routes.trial.FEWEST_TRIAL_ROWS", 320),
    ):
        model = KernelPCA(3, kernel=kernel, rank=20).fit(on_gpu.tensor(table))
    assert drawn_again.called
    assert launched["product", 64]
    vectors, values = to_numpy(model.eigenvectors_), model.eigenvalues_
    true = tables.residual_norms(table, vectors, values, 0.1, "sum").max() / values[0]
    assert true <= model.solve_report_.estimate <= 3 * true


def test_rows_in_single_precision_get_single_products(launched):
    with (
        forced("recomputed", expected="Lanczos, tiles recomputed, single"),
        mock.patch.object(iterative, "_FEWEST_ROWS_IN_SINGLE", 0),
    ):
        assert_solves(KernelPCA(2, gamma=0.05), X.astype(np.float32), 0.05, 1e-5)
    assert launched["product", 32]


@pytest.mark.parametrize(("rank", "bits"), [("auto", 32), (100, 64)])
def test_a_rank(launched, rank, bits):
    with (
        approximating() as ran,
        measuring(),
        mock.patch.object(rank_search, "FEWEST_TRIAL_ROWS", 640),
        mock.patch("kernfold._methods.kernel.routes.trial.FEWEST_TRIAL_ROWS", 640),
    ):
        assert_solves(KernelPCA(3, gamma=0.3, rank=rank, tol=2e-2), rows(1100, 6), 0.3, 2e-2)
    assert ran == ["AutoRank" if rank == "auto" else "Nystrom"]
    assert launched["product", bits]
    assert launched["nearest", bits]


@pytest.mark.parametrize("name", ["tanimoto", "chi2", "braycurtis", "hellinger", "blocks"])
def test_other_families(launched, name):
    data, kernel, formula = CASES[name]
    values, _, scores = principal(formula, data[:60], data[120:160], count=2)
    with forced("recomputed"):
        model = KernelPCA(2, kernel=kernel, tol=1e-8).fit(on_gpu.tensor(data[:60]))
    np.testing.assert_allclose(model.eigenvalues_, values, rtol=1e-9)
    assert_same_axes(to_numpy(model.transform(on_gpu.tensor(data[120:160]))), scores, 1e-6)
    assert set(launched) == {("product", 64)}


def test_the_tests_of_an_ordination(launched):
    counts, groups = CASES["braycurtis"][0][10:70], np.arange(60) % 3
    for test in (permanova, dispersion_test):
        there, here = (test(x, groups, permutations=19) for x in (on_gpu.tensor(counts), counts))
        np.testing.assert_allclose([there.f, there.p], [here.f, here.p], rtol=1e-9)
    assert set(launched) == {("values", 64), ("product", 64)}


def test_groups_far_from_the_centre_keep_their_digits(launched):
    far = X[:120] + 1e5 * (np.arange(120) % 3 - 1)[:, None]
    with forced("recomputed"):
        assert_solves(KernelPCA(2, gamma=0.2), far, 0.2, 1e-10)


@pytest.mark.parametrize("route", ["direct", "iterative"])
def test_the_kernel_discriminant(launched, route):
    (train, y), (test, _) = spirals(400), spirals(50, seed=1)
    model = kernfold.KernelDiscriminantAnalysis(gamma=10.0, rank=35)
    with taking(route):
        on_host = clone(model).fit(train, y)
        assert not launched
        model.fit(on_gpu.tensor(train), on_gpu.tensor(y))
    assert launched["values", 64]
    assert (route == "iterative") == bool(launched["nearest", 32] + launched["nearest", 64])
    found = to_numpy(model.predict_proba(on_gpu.tensor(test)))
    np.testing.assert_allclose(found, on_host.predict_proba(test), atol=2e-3)


def test_the_detector(launched):
    arguments = {"statistic": "both", "cv": KFold(2), "false_alarm_rate": 0.1}
    model = kernfold.KernelPCADetector(2, gamma=0.2, **arguments)
    with forced("recomputed"):
        on_host = clone(model).fit(X[:120])
        model.fit(on_gpu.tensor(X[:120]))
    launched.clear()
    found = to_numpy(model.decision_function(on_gpu.tensor(2 * X[120:160])))
    np.testing.assert_allclose(found, on_host.decision_function(2 * X[120:160]), atol=1e-7)
    assert launched["product", 64]


def test_the_ridge_leverage(launched):
    model = kernfold.KernelPCADetector(false_alarm_rate=0.1)
    on_host = clone(model).fit(X[:120])
    found = model.fit(on_gpu.tensor(X[:120])).decision_function(on_gpu.tensor(2 * X[120:160]))
    expected = on_host.decision_function(2 * X[120:160])
    np.testing.assert_allclose(to_numpy(found), expected, atol=1e-7)
    assert launched["values", 64]


def test_the_bits_repeat(launched):
    with forced("mixed"):
        first, second = (KernelPCA(2, gamma=0.2).fit_transform(on_gpu.tensor(X)) for _ in range(2))
    assert (first == second).all()
