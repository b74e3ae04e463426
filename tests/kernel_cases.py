"""Tables that suit each family of kernels, and the kernels' formulas from other sources."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel

from kernfold import kernels

_random = np.random.default_rng(0)
_LATENT = _random.standard_normal((800, 3)) * [1.3, 0.9, 0.5]
REAL = np.c_[_LATENT, 0.2 * _random.standard_normal((800, 5))] + 3
COUNTS = 1.0 * _random.poisson(np.exp(_LATENT @ _random.standard_normal((3, 12)) / 2))
BITS = 1.0 * (_LATENT @ _random.standard_normal((3, 70)) + _random.standard_normal((800, 70)) > 1)
COUNTS[[7, 9, -1]] = BITS[[7, 9, -1]] = 0


def matern(nu):
    return Matern((2 * 0.2) ** -0.5, nu=nu)


def tanimoto(A, B):
    shared = A @ B.T
    either = (A * A).sum(1)[:, None] + (B * B).sum(1) - shared
    return shared / np.where(either > 0, either, 1)


def half_square(metric, cast=float):
    """Return −½ d², where the 0 / 0 of two empty rows is 0."""
    return lambda A, B: np.nan_to_num(cdist(A.astype(cast), B.astype(cast), metric)) ** 2 / -2


def hellinger(A, B):
    roots = (np.sqrt(M / M.sum(axis=1, keepdims=True).clip(1)) for M in (A, B))
    return half_square("euclidean")(*roots)


def blocks(A, B):
    return 0.5 * rbf_kernel(A[:, :8], B[:, :8], 0.2) + tanimoto(A[:, 8:], B[:, 8:])


DEFINITE = {
    "matern-1/2": (REAL, kernels.Matern(0.2, 0.5), matern(0.5)),
    "matern-3/2": (REAL, kernels.Matern(0.2), matern(1.5)),
    "matern-5/2": (REAL, kernels.Matern(0.2, 2.5), matern(2.5)),
    "tanimoto": (BITS, kernels.Tanimoto(), tanimoto),
    "tanimoto-counts": (COUNTS, kernels.Tanimoto(), tanimoto),
    "chi2": (COUNTS, kernels.ChiSquared(0.05), lambda A, B: chi2_kernel(A, B, 0.05)),
    "euclidean": (REAL, kernels.Distance("euclidean"), half_square("euclidean")),
    "hellinger": (COUNTS, kernels.Distance("hellinger"), hellinger),
    "product": (
        REAL,
        kernels.RBF(0.2) * kernels.Linear(),
        lambda A, B: rbf_kernel(A, B, 0.2) * (A @ B.T),
    ),
    "blocks": (
        np.c_[REAL, BITS],
        0.5 * kernels.RBF(0.2).on(range(8)) + kernels.Tanimoto().on(range(8, 78)),
        blocks,
    ),
}
CASES = DEFINITE | {
    "braycurtis": (COUNTS, kernels.Distance("braycurtis"), half_square("braycurtis")),
    "jaccard": (COUNTS, kernels.Distance("jaccard"), half_square("jaccard", bool)),
    "cityblock": (REAL, kernels.Distance("cityblock"), half_square("cityblock")),
    "canberra": (COUNTS, kernels.Distance("canberra"), half_square("canberra")),
}
"""Some rows, a kernel that suits them, and its formula."""


def centred(K):
    K = K - K.mean(axis=0)
    return K - K.mean(axis=1, keepdims=True)


def principal(formula, X, new, count=3):
    """Return the leading eigenvalues, their shares of the trace, and the scores of new rows."""
    K = formula(X, X)
    values, vectors = np.linalg.eigh(centred(K))
    top, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return top, top / values.sum(), (formula(new, X) - K.mean(axis=0)) @ vectors / np.sqrt(top)


def assert_same_axes(got, want, tolerance=1e-7):
    signs = np.sign((got * want).sum(axis=0))
    np.testing.assert_allclose(got * signs, want, rtol=0, atol=tolerance * np.abs(want).max())
