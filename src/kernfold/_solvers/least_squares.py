"""Least squares by iteration, for a symmetric matrix A that is known only by its products.

All vectors here are rows.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._arrays import Array

_TOL = 1e-13
"""The relative size below which a residual, a gradient or a direction is taken to be rounding."""

_STILL_NEW = 0.5
"""A unit vector that a second orthogonalisation shrinks below this was rounding error itself."""

_BASIS_ENTRIES = 2**24
"""The entries of a basis at which the iteration restarts. They take 128 MiB."""

_FEWEST_STEPS = 8
"""The steps that a basis has room for, however long its rows are."""

_MOST_RESTARTS = 40
"""After so many restarts, the solutions are returned with their shortfall."""


def _norms(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))


class _SearchSpace:
    """An orthonormal basis V, with the factorisation V A = L U.

    U has orthonormal rows and L is lower triangular. So for a target b, the x in the span of V that
    minimises ‖x A − b‖ is x = c L⁻¹ V, where c = b Uᵀ. Its residual is b − c U.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self.size = 0
        self._V = np.empty((capacity, width))
        self._U = np.empty((capacity, width))
        self._L = np.zeros((capacity, capacity))

    def new_directions(self, rows: Array) -> Array:
        """Return orthonormal rows that span what `rows` adds to the basis, as many as fit."""
        basis = self._V[: self.size]
        rows = rows / _norms(rows)[:, None]
        for least in (_TOL, _STILL_NEW):  # the second round removes the rounding of the first
            if not len(rows):
                break
            outside = rows - (rows @ basis.T) @ basis
            _, singular_values, rows = np.linalg.svd(outside, full_matrices=False)
            rows = rows[singular_values > least]
        return rows[: len(self._V) - self.size]

    def extend(self, directions: Array, products: Array, negligible: float) -> Array:
        """Add `directions` to V, given their `products` with A, and return the new rows of U.

        A direction whose product adds only a `negligible` length to U lies in the null space of A,
        but for rounding. It is left out, since it would swamp the solution.
        """
        old = self.size
        U = self._U[:old]
        overlaps = np.zeros((len(directions), old))
        for _ in range(2):  # Gram-Schmidt, with reorthogonalisation
            overlap = products @ U.T
            products -= overlap @ U
            overlaps += overlap
        # Rotating the directions by the left singular vectors makes their block of L diagonal.
        left, singular_values, right = np.linalg.svd(products, full_matrices=False)
        kept = singular_values > negligible
        rotation = left.T[kept]
        self.size += len(rotation)
        new = slice(old, self.size)
        self._V[new] = rotation @ directions
        self._U[new] = right[kept]
        self._L[new, :old] = rotation @ overlaps
        self._L[new, new] = np.diag(singular_values[kept])
        return self._U[new]

    def solutions(self, coordinates: Array) -> Array:
        """Return c L⁻¹ V for each row c of `coordinates`."""
        L = self._L[: self.size, : self.size]
        coefficients = linalg.solve_triangular(L, coordinates.T, trans="T", lower=True)
        return coefficients.T @ self._V[: self.size]


def _cycle(
    apply: Callable[[Array], Array], residuals: Array, norm: float, capacity: int
) -> tuple[Array, bool]:
    """Minimise the residuals, in place, over one Krylov space of at most `capacity` directions.

    Return what to add to the solutions, and whether no further direction would help.
    """
    count, width = residuals.shape
    space = _SearchSpace(capacity, width)
    coordinates = np.zeros((count, capacity))
    finished = False
    while space.size < capacity and not finished:
        # A target is done if its residual r vanishes, or if the gradient r A does.
        gradients = apply(residuals)
        lengths = _norms(residuals)
        active = (lengths > _TOL) & (_norms(gradients) > _TOL * norm * lengths)
        directions = space.new_directions(gradients[active])
        if not len(directions):
            finished = True
            break
        old_size = space.size
        new_rows = space.extend(directions, apply(directions), _TOL * norm)
        new = slice(old_size, space.size)
        coordinates[:, new] = residuals @ new_rows.T
        residuals -= coordinates[:, new] @ new_rows
        finished = space.size == old_size
    corrections = space.solutions(coordinates[:, : space.size])
    return corrections, finished or space.size == width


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
    count, width = targets.shape
    capacity = min(width, max(_BASIS_ENTRIES // width, _FEWEST_STEPS * count))
    # The targets are scaled to unit length, so that one tolerance suits them all.
    lengths = _norms(targets)[:, None]
    residuals = targets / np.where(lengths > 0, lengths, 1)
    solutions = np.zeros_like(targets)
    for _ in range(_MOST_RESTARTS):
        corrections, finished = _cycle(apply, residuals, norm, capacity)
        solutions += corrections
        if finished:
            return solutions * lengths, 0.0
    return solutions * lengths, float(_norms(residuals).max())
