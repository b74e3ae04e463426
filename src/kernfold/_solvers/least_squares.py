"""Least squares by iteration, for a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._arrays import Array

_TOL = 1e-13
_BASIS_ENTRIES = 2**24
_MOST_RESTARTS = 40


def _norms(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))


def _new_directions(rows: Array, basis: Array) -> Array:
    """Return orthonormal rows that span what `rows` adds to the orthonormal `basis`."""
    rows = rows / _norms(rows)[:, None]
    for least in (_TOL, 0.5):  # the second round removes what rounding left of the basis
        if len(rows):
            _, sizes, rows = np.linalg.svd(rows - (rows @ basis.T) @ basis, full_matrices=False)
            rows = rows[sizes > least]
    return rows


def _cycle(
    apply: Callable[[Array], Array], residuals: Array, norm: float, most: int
) -> tuple[Array, bool]:
    """Minimise the residuals over one Krylov space of at most `most` directions.

    Update `residuals`. Return the solutions, and whether no further direction would help.
    """
    count, width = residuals.shape
    # apply(basis) = triangle @ images, and both sets of rows are orthonormal.
    basis, images = np.empty((2, most, width))
    triangle, shares = np.zeros((most, most)), np.zeros((count, most))
    size, finished = 0, False
    while size < most and not finished:
        slopes, left = apply(residuals), _norms(residuals)
        active = (left > _TOL) & (_norms(slopes) > _TOL * norm * left)
        fresh = _new_directions(slopes[active], basis[:size])[: most - size]
        if finished := not len(fresh):
            break
        new, image = slice(size, size + len(fresh)), apply(fresh)
        for _ in range(2):
            overlap = image @ images[:size].T
            image -= overlap @ images[:size]
            triangle[new, :size] += overlap
        turn, sizes, image = np.linalg.svd(image, full_matrices=False)
        # A direction that the matrix sends to nothing is rounding, and would swamp the solution.
        kept = sizes > _TOL * norm
        overlap, new = turn.T[kept] @ triangle[new, :size], slice(size, size + int(kept.sum()))
        triangle[size : size + len(fresh)] = 0
        basis[new], images[new] = turn.T[kept] @ fresh, image[kept]
        triangle[new, :size], triangle[new, new] = overlap, np.diag(sizes[kept])
        shares[:, new] = residuals @ images[new].T
        residuals -= shares[:, new] @ images[new]
        size, finished = new.stop, not kept.any()
    steps = linalg.solve_triangular(triangle[:size, :size], shares[:, :size].T, "T", lower=True)
    return steps.T @ basis[:size], finished or size == width


def lsqr(apply: Callable[[Array], Array], targets: Array, norm: float) -> tuple[Array, float]:
    """Return, for each row b of `targets`, the shortest x that minimises ‖Ax − b‖.

    This is block LSQR: each step adds the gradients of the residuals to a Krylov space that all
    the rows share. Full reorthogonalisation makes it end within d directions, however
    ill-conditioned A is. A space that would outgrow its memory is restarted.

    Parameters
    ----------
    apply : callable
        Maps a (k, d) block of rows V to a new array V A, for a symmetric A that may be singular.
    targets : ndarray of shape (k, d)
    norm : float
        About the largest eigenvalue of A. One below 1e-13 of it counts as zero.

    Returns
    -------
    solutions : ndarray of shape (k, d)
    shortfall : float
        0 if the iteration converged, and otherwise the largest relative residual.
    """
    lengths = _norms(targets)[:, None]
    residuals = targets / np.where(lengths > 0, lengths, 1)
    width = targets.shape[1]
    most = min(width, max(_BASIS_ENTRIES // width, 8 * len(targets)))
    solutions = np.zeros_like(targets)
    for _ in range(_MOST_RESTARTS):
        step, finished = _cycle(apply, residuals, norm, most)
        solutions += step
        if finished:
            return solutions * lengths, 0.0
    return solutions * lengths, float(_norms(residuals).max())
