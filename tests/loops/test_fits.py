"""One fit by each route through the compiled loops, small enough for an emulated processor."""

from unittest import mock

import numpy as np
import pytest
import tables
from forcing import approximating, forced
from naive_gaussians import assert_near, groups, log_posteriors
from naive_kernels import Reference, rows
from scipy.sparse.linalg import eigsh

from kernfold import LDA, QDA, KernelPCA
from kernfold._backends.llvm.loops.code import Function


@pytest.fixture
def calls():
    """Count the calls of compiled loops."""
    with mock.patch.object(
        Function, "__call__", autospec=True, side_effect=Function.__call__
    ) as spy:
        yield spy


@pytest.mark.parametrize(
    ("route", "words", "dtype"),
    [
        ("dense", "dense", np.float64),
        ("low rank", "low rank", np.float64),
        ("kept", "kept", np.float64),
        ("recomputed", "recomputed", np.float64),
        ("recomputed", "recomputed", np.float32),
        ("mixed", "recomputed", np.float64),
    ],
)
def test_kernel_pca(route, words, dtype, calls):
    X, new = (rows(n, 2, seed).astype(dtype) for n, seed in ((300, 0), (40, 1)))
    with forced(route):
        model = KernelPCA(3, gamma=0.1).fit(X)
        assert calls.called
        Reference(X, new).hold(model)
    assert words in model.solve_report_.route


def test_explicit_features():
    with forced("explicit"):
        model = Reference(rows(300), rows(40, seed=1), kernel="poly").hold(
            KernelPCA(3, kernel="poly", gamma=0.1)
        )
    assert "explicit" in model.solve_report_.route


def test_auto_rank(calls):
    X = rows(2600)
    with approximating():
        model = KernelPCA(3, gamma=0.1, rank="auto").fit(X)
    (matrix, roots), report = tables.centred_matrix(X, 0.1), model.solve_report_
    assert calls.called
    assert report.route == "low rank"
    assert tables.true_residual(model, matrix, roots) <= report.estimate <= 1e-4
    assert_near(model.eigenvalues_, eigsh(matrix, 3, v0=X[:, 0], tol=1e-8)[0][::-1], 1e-4)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_discriminants(kind, calls):
    X, y, new = groups((2000, 2500, 1500), 13)
    found = kind().fit(X + 100, y).predict_log_proba(new + 100)
    assert calls.called
    assert_near(found, log_posteriors(X, y, new, pooling=float(kind is LDA)))
