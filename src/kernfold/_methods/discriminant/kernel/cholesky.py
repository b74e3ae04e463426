"""A large symmetric matrix together with the Cholesky factor of it plus a diagonal."""

import contextlib
from typing import Any

import numpy as np
from scipy import linalg

from ...._arrays import Array, Block, namespace, to_device, to_host, zeros
from ...._engines import Rows
from ...._runtime.threads import lapack_threads


class OnHost:
    """The factor takes the lower triangle of one array, and the matrix stays in the upper one.

    Attributes
    ----------
    matrix : ndarray of shape (L, L)
        For the caller to fill before each `factor`.
    """

    def __init__(self, size: int, dtype: Any, n_jobs: int | None) -> None:
        self._both = np.empty((size, size), dtype, order="F")
        self._n_jobs = n_jobs
        self._diagonal = np.empty(size)
        self.matrix = self._both.T

    def _threads(self) -> contextlib.AbstractContextManager[None]:
        return lapack_threads(len(self._both), self._n_jobs)

    def factor(self, shifts: Array) -> bool:
        """Factor the matrix with its diagonal shifted. Return False if that is not definite."""
        self._diagonal[:] = self._both.diagonal()
        np.fill_diagonal(self._both, self._diagonal + shifts)
        (potrf,) = linalg.get_lapack_funcs(["potrf"], [self._both])
        with self._threads():
            _, failed = potrf(self._both, lower=True, overwrite_a=True, clean=False)
        return not failed

    def solve(self, columns: Array) -> Array:
        """Return the inverse of the shifted matrix, times the columns."""
        rounded = columns.astype(self._both.dtype)
        with self._threads():
            return linalg.cho_solve((self._both, True), rounded, check_finite=False).astype(float)

    def times(self, columns: Array) -> Array:
        """Return the matrix times the columns."""
        (symm,) = linalg.get_blas_funcs(["symm"], [self._both])
        with self._threads():
            with_wrong_diagonal = symm(1.0, self._both, columns.astype(self._both.dtype))
        correction = self._diagonal - self._both.diagonal()
        return with_wrong_diagonal + correction[:, None] * columns


class OnDevice:
    """The same for a PyTorch device. It works in float64, which no setting of TF32 coarsens.

    PyTorch has no product with one triangle. So the factor L takes the matrix's place, and the
    matrix is had from L Lᵀ less the shifts.
    """

    def __init__(self, size: int, like: Block) -> None:
        self.matrix = zeros((size, size), np.float64, like=like)
        self._shifts = np.zeros(size)

    def factor(self, shifts: Array) -> bool:
        """Factor the matrix with its diagonal shifted. Return False if that is not definite."""
        self._shifts = shifts
        self.matrix.diagonal().add_(to_device(shifts, like=self.matrix))
        self.matrix, failed = namespace(self.matrix).linalg.cholesky_ex(self.matrix)
        return not failed

    def solve(self, columns: Array) -> Array:
        """Return the inverse of the shifted matrix, times the columns."""
        lower = self.matrix
        solve_triangular = namespace(lower).linalg.solve_triangular
        half = solve_triangular(lower, to_device(columns, like=lower), upper=False)
        return to_host(solve_triangular(lower.T, half, upper=True))

    def times(self, columns: Array) -> Array:
        """Return the matrix times the columns."""
        lower = self.matrix
        shifted = lower @ (lower.T @ to_device(columns, like=lower))
        return to_host(shifted) - self._shifts[:, None] * columns


def room_for(rows: Rows, size: int, dtype: Any) -> OnHost | OnDevice:
    """Return room for a matrix of this size, on the rows' device or else the host."""
    if rows.device is None:
        return OnHost(size, dtype, rows.n_jobs)
    return OnDevice(size, like=rows.data)
