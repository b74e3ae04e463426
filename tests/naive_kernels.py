"""Kernel PCA by the book, in extended precision. It imports nothing from kernfold."""

import math

import numpy as np


def normal(n, d=3, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def rows(n, d=3, seed=0):
    """Gaussian rows whose columns shrink, so that the leading eigenvalues stand apart."""
    return np.random.default_rng(seed).standard_normal((n, d)) * (1.4 * 0.65 ** np.arange(d))


def kernel_values(A, B, kernel="rbf", gamma=0.1, degree=3, coef0=1.0, dtype=np.longdouble):
    """k(A, B), less a constant, or for "linear" about the first row of B."""
    A, B = np.asarray(A, dtype), np.asarray(B, dtype)
    if kernel in ("rbf", "laplacian"):
        values = np.zeros((len(A), len(B)), dtype)
        mirrored = len(B) if np.array_equal(A[: len(B)], B) else 0
        for row, a in enumerate(A):
            known = row if row < mirrored else 0
            gaps = B[known:] - a
            distances = np.vecdot(gaps, gaps) if kernel == "rbf" else np.abs(gaps).sum(axis=1)
            values[row, known:] = np.expm1(-gamma * distances)
            if known:
                values[row, :known] = values[:known, row]
        return values
    if kernel == "cosine":
        A, B = (M / np.maximum(np.sqrt((M**2).sum(1)), 1e-300)[:, None] for M in (A, B))
    if kernel in ("linear", "cosine"):
        return (A - B[0]) @ (B - B[0]).T
    dots = gamma * A @ B.T
    if kernel == "sigmoid":
        return np.sinh(dots) / np.cosh(dots + coef0) / math.cosh(coef0)  # less tanh(coef0)
    total = 0
    for j in range(degree, 0, -1):  # the binomial sum without its constant, by Horner's rule
        total = (total + math.comb(degree, j) * coef0 ** (degree - j)) * dots
    return total


class Reference:
    """The centred kernel matrix of `X`, its spectrum, and the centred rows of `new`."""

    def __init__(self, X, new, **kernel):
        self.X, self.new = X, new
        stacked = kernel_values(np.vstack([X, new]), X, **kernel)
        stacked -= stacked[: len(X)].mean(axis=0)
        stacked -= stacked.mean(axis=1)[:, None]
        self.matrix, self.new_rows = np.split(stacked.astype(float), [len(X)])
        self.values = np.linalg.eigvalsh(self.matrix)[::-1]

    def residual(self, model):
        live = model.eigenvalues_ > 0
        vectors = np.asarray(model.eigenvectors_, float)[:, live]
        defects = (self.matrix @ vectors - vectors * model.eigenvalues_[live]) / self.values[0]
        return np.linalg.norm(defects, axis=0).max(initial=0)

    def hold(self, model, X=None, new=None):
        """Fit the model, and assert all that the manual promises of it."""
        X, new = (self.X, self.new) if X is None else (X, new)
        single = X.dtype == np.float32
        tol, close = (1e-5, 1e-4) if single else (1e-10, 1e-7)
        scores, top = model.fit_transform(X), self.values[0]
        wanted = self.values[: model.n_components_]
        live, vectors = model.eigenvalues_ > 0, model.eigenvectors_.astype(float)
        assert scores.dtype == model.eigenvectors_.dtype == (np.float32 if single else np.float64)
        assert live[wanted > 2e-12 * top].all()
        assert not live[wanted < 5e-13 * top].any()
        assert np.abs(model.eigenvalues_ - np.maximum(wanted, 0)).max() <= 10 * tol * top
        assert np.abs(vectors.T @ vectors - np.eye(len(live))).max() <= close
        peaks = vectors[np.abs(vectors).argmax(axis=0), range(len(live))]
        assert (peaks > 0).all()
        assert self.residual(model) - 1e-15 <= model.solve_report_.residual <= tol
        axes = vectors * live / np.sqrt(np.where(live, model.eigenvalues_, 1))
        again, size = model.transform(X), np.abs(scores).max()
        assert np.abs(again - self.matrix @ axes).max() <= close * size
        formula = self.new_rows @ axes
        assert np.abs(model.transform(new) - formula).max() <= close * max(size, abs(formula).max())
        assert np.abs(again - scores).max() <= (close if single else tol) * size
        assert np.abs(scores.astype(float).mean(axis=0)).max() <= 10 * tol * size
        assert not scores[:, ~live].any()
        return model
