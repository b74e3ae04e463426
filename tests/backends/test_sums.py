"""The compiled loops that sum moments, against the plain formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_kernels import rows
from scipy.spatial.distance import cdist

from kernfold import kernels
from kernfold._backends.llvm.backend import LlvmBackend
from kernfold._backends.llvm.loops import scatter
from kernfold._methods.nystrom.features import NystromFeatures

LAYOUTS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "some columns": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
}


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-13 * np.abs(want).max(initial=1))


@pytest.mark.parametrize("layout", LAYOUTS)
@given(n=st.integers(1, 300), d=st.integers(1, 70), weighted=st.booleans(), norms=st.booleans())
def test_class_sums_and_squares(layout, n, d, weighted, norms):
    random = np.random.default_rng(n)
    X, origins = random.standard_normal((n + 5, d)), random.standard_normal((3, d))
    members, labels = random.permutation(n + 5)[:n], random.integers(3, size=n)
    weights = 3 * random.random(n) if weighted else None
    sums, squares = scatter.sums_and_squares(
        LAYOUTS[layout](X), members, labels, weights, origins, norms
    )
    Z, counts = X[members] - origins[labels], np.ones(n) if weights is None else weights
    assert_close(sums, (np.eye(3)[labels].T * counts) @ Z)
    Z = np.c_[Z, (Z**2).sum(axis=1)] if norms else Z
    assert_close(squares, (Z.T * counts) @ Z)


@given(
    m=st.integers(1, 300),
    rank=st.integers(0, 70),
    d=st.sampled_from([2, 9, 140]),
    weighted=st.booleans(),
)
def test_triangular_features_and_their_moments(m, rank, d, weighted):
    random, X, landmarks = np.random.default_rng(m), rows(m, d), rows(rank + 1, d, seed=1)
    mix, origin = np.tril(random.standard_normal((rank, rank + 1)), 1), random.random(rank)
    nystrom = NystromFeatures(kernels.RBF(0.2), np.zeros(d), landmarks, mix, origin)
    values = np.expm1(-0.2 * cdist(X, landmarks, "sqeuclidean"))
    features = values @ mix.T - origin
    mapped = nystrom.mapped(X, LlvmBackend(), keep=True)
    assert_close(mapped.features, features)
    assert_close(mapped.squared_lengths, -2 * values[:, 0])
    assert_close(mapped.residual_diagonal, -2 * values[:, 0] - (features**2).sum(axis=1))

    weights = random.random(m) if weighted else None
    counts = np.ones(m) if weights is None else weights
    _, moments = nystrom.moments(X, LlvmBackend(), weights, nystrom.rank)
    assert moments.count == pytest.approx(counts.sum(), rel=1e-14)
    assert_close(moments.sums, counts @ features)
    assert_close(np.triu(moments.squares), np.triu((features.T * counts) @ features))
