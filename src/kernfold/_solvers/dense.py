"""The leading eigenpairs of a symmetric matrix that is held whole."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._arrays import Array, Block, is_tensor, namespace
from .._runtime.threads import lapack_threads

_ONE_CALL = 1500
"""Up to this size LAPACK takes about a second at most, which Ctrl-C can wait for."""

_FEW_PAIRS = 6
"""LAPACK's subset driver is used for up to one pair in so many. Beyond, the full one is quicker."""

_PANEL = 64
"""The columns that are reduced between two updates of the trailing matrix."""

_ORTHOGONALISED = 256
"""The eigenvectors that are orthogonalised in one step."""

_RANGE_BY_INDEX = 2
"""How SciPy's dstemr is told to choose eigenvalues by their rank, and not by their value."""


def leading(matrix: Array, count: int | None, n_jobs: int | None = 1) -> tuple[Array, Array]:
    """Return the `count` largest eigenvalues (None for all), descending, and their vectors."""
    n = len(matrix)
    count = n if count is None else min(count, n)
    values: Array = np.empty(0)
    with lapack_threads(n, n_jobs):
        if n > _ONE_CALL:
            values, vectors = _in_steps(matrix, count)
        elif 0 < count <= n // _FEW_PAIRS:
            values, vectors = _by_subset_driver(matrix, count)
        # The full driver serves if neither was tried, or if one dropped pairs from a cluster.
        if len(values) < max(count, 1):
            values, vectors = np.linalg.eigh(matrix)
    values = values[::-1][:count]
    vectors = vectors[:, ::-1][:, :count]
    return values.copy(), np.ascontiguousarray(vectors)


def largest_eigenvalue(matrix: Block) -> float:
    """Return the largest eigenvalue of a symmetric matrix, which is worked out where it lies."""
    if is_tensor(matrix):
        return float(namespace(matrix).linalg.eigvalsh(matrix)[-1])
    return float(leading(matrix, 1)[0][0])


def _by_subset_driver(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the `count` largest eigenpairs, ascending. There are fewer values if LAPACK fails."""
    n = len(matrix)
    values, vectors, found, _, failed = lapack.dsyevr(
        matrix, range="I", lower=1, il=n - count + 1, iu=n, lwork=64 * n, liwork=10 * n
    )
    if failed:
        found = 0
    return values[:found], vectors


class _Panel(NamedTuple):
    """Consecutive Householder reflectors I − τ v vᵀ, as LAPACK's dormqr takes them."""

    first_row: int
    """The first row of the matrix that they act on."""
    reflectors: Array
    taus: Array


class _Tridiagonal(NamedTuple):
    """T = Qᵀ A Q, where Q is the product of the panels' reflectors."""

    diagonal: Array
    subdiagonal: Array
    """It has one spare entry at its end, which dstemr needs."""
    panels: list[_Panel]


def _in_steps(matrix: Array, count: int) -> tuple[Array, Array]:
    """Do as `_by_subset_driver` does, in calls that are short enough for Ctrl-C to come between."""
    scale = float(max(matrix.max(), -matrix.min())) or 1.0
    reduced = _tridiagonal(matrix, scale)
    values, vectors = _tridiagonal_eigenpairs(reduced, count)
    if vectors.size:
        # An eigenvector y of T gives the eigenvector Q y of A.
        workspace = 128 * (count + 64)
        for first_row, reflectors, taus in reversed(reduced.panels):
            rows = vectors[first_row:]
            vectors[first_row:] = lapack.dormqr("L", "N", reflectors, taus, rows, workspace)[0]
    return scale * values, vectors


def _tridiagonal(matrix: Array, scale: float) -> _Tridiagonal:
    """Reduce ``matrix / scale`` to tridiagonal form, as LAPACK's dsytrd does.

    The method is that of Dongarra, Sorensen and Hammarling, "Block reduction of matrices to
    condensed forms for eigenvalue computations", J. Comput. Appl. Math. 27 (1989). The reflectors
    of a panel change the matrix to A − V Wᵀ − W Vᵀ. That update is put off until the panel ends,
    and is then one matrix product. Meanwhile, each column or product is corrected from V and W.
    """
    n = len(matrix)
    trailing = np.divide(matrix, scale, order="F")
    diagonal = np.empty(n)
    subdiagonal = np.zeros(n)
    panels = []
    for first in range(0, n - 1, _PANEL):
        width = min(_PANEL, len(trailing) - 1)
        V = np.zeros((len(trailing), width), order="F")
        W = np.zeros((len(trailing), width), order="F")
        taus = np.empty(width)
        for j in range(width):
            # Column j of A − V Wᵀ − W Vᵀ.
            column = blas.dgemv(-1.0, V, W[j], 1.0, trailing[:, j])
            column = blas.dgemv(-1.0, W, V[j], 1.0, column)
            beta, tail, tau = _reflector(column[j + 1 :])
            diagonal[first + j] = column[j]
            subdiagonal[first + j] = beta
            taus[j] = tau
            V[j + 1, j] = 1
            V[j + 2 :, j] = tail
            W[:, j] = _update_vector(trailing, V, W, j, tau)
        trailing = blas.dsyr2k(-1.0, V[width:], W[width:], 1.0, trailing[width:, width:], lower=1)
        panels.append(_Panel(first + 1, V[1:], taus))
    diagonal[-1] = trailing[0, 0]
    return _Tridiagonal(diagonal, subdiagonal, panels)


def _reflector(column: Array) -> tuple[float, Array, float]:
    """Return β, v[1:] and τ of the Householder matrix I − τ v vᵀ that maps `column` to β e₁."""
    if len(column) == 1:  # nothing is left to annihilate, and SciPy refuses an empty array
        return column[0], column[1:], 0.0
    return lapack.dlarfg(len(column), column[0], column[1:])


def _update_vector(trailing: Array, V: Array, W: Array, j: int, tau: float) -> Array:
    """Return the w for which reflector j turns the current matrix B into B − v wᵀ − w vᵀ.

    It is w = p − (τ / 2) (pᵀ v) v, where p = τ B v and B = A − V Wᵀ − W Vᵀ.
    """
    v = V[:, j]
    p = blas.dsymv(tau, trailing, v, lower=1)
    p = blas.dgemv(-tau, V, blas.dgemv(1.0, W, v, trans=1), 1.0, p)
    p = blas.dgemv(-tau, W, blas.dgemv(1.0, V, v, trans=1), 1.0, p)
    p[: j + 1] = 0  # these rows are already reduced
    return p - tau / 2 * blas.ddot(p, v) * v


def _tridiagonal_eigenpairs(matrix: _Tridiagonal, count: int) -> tuple[Array, Array]:
    """Return the `count` largest eigenpairs of T, ascending, or fewer if LAPACK fails."""
    n = len(matrix.diagonal)
    found, values, vectors, failed = lapack.dstemr(
        matrix.diagonal, matrix.subdiagonal, _RANGE_BY_INDEX, 0, 0, n - count + 1, n
    )
    if failed:
        found = 0
    vectors = vectors[:, :found].copy(order="F")
    # The vectors of dstemr are orthogonal only to about 1e-12. One round of Gram-Schmidt removes
    # from each vector its components along all earlier ones.
    for first in range(0, found, _ORTHOGONALISED):
        so_far = vectors[:, : first + _ORTHOGONALISED]
        latest = so_far[:, first:]
        overlaps_with_earlier = np.triu(so_far.T @ latest, 1 - first)
        latest -= so_far @ overlaps_with_earlier
    return values[:found], vectors
