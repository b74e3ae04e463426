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
    ("route", "dtype"),
    [
        ("dense", np.float64),
        ("low rank", np.float64),
        ("kept", np.float64),
        ("recomputed", np.float64),
        ("recomputed", np.float32),
        ("mixed", np.float64),
    ],
)
def test_kernel_pca(route, dtype, calls):
    is_single = dtype == np.float32
    X = rows(700 if is_single else 300, 2).astype(dtype)
    new = rows(40, 2, seed=1).astype(dtype)
    with forced(route, expected="Lanczos, tiles recomputed, single" if is_single else None):
        Reference(X, new).hold(KernelPCA(3, gamma=0.1))
    assert calls.called


def test_explicit_features():
    with forced("explicit"):
        model = Reference(rows(300), rows(40, seed=1), kernel="poly").hold(
            KernelPCA(3, kernel="poly", gamma=0.1)
        )
    assert "explicit" in model.solve_report_.route


def test_auto_rank(calls):
    X = rows(2600)
    with approximating() as ran:
        model = KernelPCA(3, gamma=0.1, rank="auto").fit(X)
    (matrix, roots), report = tables.centred_matrix(X, 0.1), model.solve_report_
    assert calls.called
    assert ran == ["AutoRank"]
    assert tables.true_residual(model, matrix, roots) <= report.estimate <= 1e-4
    assert_near(model.eigenvalues_, eigsh(matrix, 3, v0=X[:, 0], tol=1e-8)[0][::-1], 1e-4)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_discriminants(kind, calls):
    X, y, new = groups((2000, 2500, 1500), 13)
    found = kind().fit(X + 100, y).predict_log_proba(new + 100)
    assert calls.called
    assert_near(found, log_posteriors(X, y, new, pooling=float(kind is LDA)))
