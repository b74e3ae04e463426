"""Heavy tails in one column, where late pivots extrapolate from ones that lie close together."""

import functools
from unittest import mock

import numpy as np
import pytest
from forcing import recorded

from kernfold import KernelPCA
from kernfold._methods.kernel.routes import low_rank
from kernfold._methods.nystrom.cholesky import PivotedCholesky

GAMMA = 0.3
SEEDS = range(1, 6)


@functools.cache
def table(seed):
    """Return the rows, and their centred kernel matrix."""
    X = np.random.default_rng(seed).standard_t(2.5, (2500, 1))
    K = np.exp(-GAMMA * (X - X.T) ** 2)
    K -= K.mean(axis=0)
    return X, K - K.mean(axis=1, keepdims=True)


def fitted(seed, tol):
    """Return the reported bound, and the true residuals of the eigenvectors and of the scores."""
    X, K = table(seed)
    model = KernelPCA(10, gamma=GAMMA, tol=tol)
    with recorded() as ran:
        scores = model.fit_transform(X)
    assert ran == ["LowRank"]
    values = model.eigenvalues_

    def residual(vectors):
        return np.linalg.norm(K @ vectors - vectors * values, axis=0).max() / values[0]

    of_scores = residual(scores / np.sqrt(values))
    return model.solve_report_.residual, residual(model.eigenvectors_), of_scores


@pytest.mark.parametrize("seed", SEEDS)
def test_reordered_pivots_meet_the_default_tolerance(seed):
    reorder = PivotedCholesky.reorder
    with mock.patch.object(PivotedCholesky, "reorder", autospec=True, side_effect=reorder) as spy:
        bound, of_vectors, of_scores = fitted(seed, None)
    assert spy.called
    assert of_vectors <= bound <= 1e-10
    assert of_scores <= 1e-10


@pytest.mark.parametrize("seed", SEEDS)
def test_the_bound_holds_in_the_order_in_which_they_were_drawn(seed, monkeypatch):
    monkeypatch.setattr(low_rank, "_ROUNDING_SHARE", np.inf)
    bound, of_vectors, _ = fitted(seed, 1e-8)
    assert 1e-12 < of_vectors <= bound
