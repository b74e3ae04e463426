"""The leading eigenpairs of a matrix that is held whole."""

import numpy as np
from scipy.linalg import blas, lapack

from .._arrays import Array
from .._runtime.threads import lapack_threads

_ONE_CALL = 1500
"""Up to this size LAPACK takes about a second at most, which Ctrl-C can wait for."""

_PANEL = 64
"""The columns that are reduced between two updates of the rest."""


def leading(matrix: Array, count: int | None, n_jobs: int | None = 1) -> tuple[Array, Array]:
    """Return the `count` largest eigenvalues (None for all), descending, and their vectors."""
    n = len(matrix)
    count = n if count is None else min(count, n)
    values: Array = np.empty(0)
    with lapack_threads(n, n_jobs):
        if n > _ONE_CALL:
            values, vectors = _in_steps(matrix, count)
        elif 0 < count <= n // 6:
            room = {"lwork": 64 * n, "liwork": 10 * n}
            values, vectors, found, _, failed = lapack.dsyevr(
                matrix, range="I", lower=1, il=n - count + 1, iu=n, **room
            )
            values = values[: 0 if failed else found]
        if len(values) < max(count, 1):  # the subset driver can drop pairs from a cluster
            values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :count])


def _reflector(column: Array) -> tuple[float, Array, float]:
    """Return β, v[1:] and τ of the Householder matrix I − τ v vᵀ that maps `column` to β e₁."""
    if len(column) == 1:  # nothing is left to annihilate, and SciPy refuses an empty array
        return column[0], column[1:], 0.0
    return lapack.dlarfg(len(column), column[0], column[1:])


def _in_steps(matrix: Array, count: int) -> tuple[Array, Array]:
    """Do as LAPACK's driver does, in calls that are short enough for Ctrl-C to come between.

    The reduction to tridiagonal form is that of Dongarra, Sorensen and Hammarling, "Block reduction
    of matrices to condensed forms for eigenvalue computations", J. Comput. Appl. Math. 27 (1989).
    """
    n, size = len(matrix), float(max(matrix.max(), -matrix.min())) or 1.0
    rest, diagonal, below, panels = np.divide(matrix, size, order="F"), np.empty(n), np.zeros(n), []
    for first in range(0, n - 1, _PANEL):
        width = min(_PANEL, len(rest) - 1)
        v, w = (np.zeros((len(rest), width), order="F") for _ in range(2))
        taus = np.empty(width)
        for j in range(width):
            column = blas.dgemv(-1.0, w, v[j], 1.0, blas.dgemv(-1.0, v, w[j], 1.0, rest[:, j]))[j:]
            diagonal[first + j], v[j + 1, j] = column[0], 1
            below[first + j], v[j + 2 :, j], taus[j] = _reflector(column[1:])
            image = blas.dsymv(taus[j], rest, v[:, j], lower=1)
            for left, right in ((v, w), (w, v)):
                overlaps = blas.dgemv(1.0, right, v[:, j], trans=1)
                image = blas.dgemv(-taus[j], left, overlaps, 1.0, image)
            image[: j + 1] = 0
            w[:, j] = image - taus[j] / 2 * blas.ddot(image, v[:, j]) * v[:, j]
        rest = blas.dsyr2k(-1.0, v[width:], w[width:], 1.0, rest[width:, width:], lower=1)
        panels.append((first + 1, v[1:], taus))
    diagonal[-1] = rest[0, 0]
    found, values, vectors, failed = lapack.dstemr(diagonal, below, 2, 0, 0, n - count + 1, n)
    vectors = vectors[:, : 0 if failed else found].copy(order="F")
    # That routine's vectors can lean on their neighbours by 1e-12, which Gram-Schmidt takes out.
    for first in range(0, vectors.shape[1], 4 * _PANEL):
        earlier = vectors[:, : first + 4 * _PANEL]
        earlier[:, first:] -= earlier @ np.triu(earlier.T @ earlier[:, first:], 1 - first)
    for first, v, taus in reversed(panels if vectors.size else []):
        vectors[first:] = lapack.dormqr("L", "N", v, taus, vectors[first:], 128 * (count + 64))[0]
    return size * values[: vectors.shape[1]], vectors
