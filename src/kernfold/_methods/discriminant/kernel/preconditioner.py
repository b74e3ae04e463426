"""The landmarks' own kernel matrix, and its factor, which stands in for the whole table.

Each landmark is given the weight of the rows nearest to it. With these weights W, the normal
equations of the regression are about K W K + λ K, where K is the landmarks' matrix. Falkon (Rudi,
Carratino and Rosasco, arXiv:1705.10958) factors that with two Cholesky factorisations. Here it is
replaced by (K + λ W⁻¹) W (K + λ W⁻¹), which takes one. The two differ only in directions that the
ridge suppresses anyway.
"""

import math
from typing import Any

import numpy as np

from ...._arrays import Array, spans, to_host, zeros
from ...._backends.operands import Operand
from ...._runtime.threads import in_order
from ....errors import ComputationError
from ...kernel_matrix import KernelMatrix
from . import cholesky

LEAST_SHIFT: dict[Any, float] = {np.float32: 1e-4, np.float64: 1e-9}
"""The diagonal gains at least this share of the largest variance. Both solves magnify the noise of
a product along nearly dependent landmarks, by up to the inverse of its square."""

_STRIP_ENTRIES = 2**20
"""The matrix is computed in strips of about 8 MB, or less if the memory limit is low."""

_MOST_TRIES = 4
"""A factorisation that fails is tried again with a least shift that is 30 times larger."""


def room_for_factor(memory_limit: int) -> int:
    """Return how many landmarks have a matrix within half of the limit."""
    return math.isqrt(memory_limit // 16)


class Preconditioner:
    """The kernel matrix of some landmarks about their weighted mean, factored after a shift.

    Coefficients of the landmarks sum to 0 in each column, and so do the results of `solve`.

    Attributes
    ----------
    shares : ndarray of shape (L,)
        The weights over their sum.
    with_mean : ndarray of shape (L,)
        Each landmark's value with the mean.
    """

    def __init__(
        self, matrix: KernelMatrix, landmarks: Operand, weights: Array, ridge: float, dtype: type
    ) -> None:
        self._weights = weights
        self.shares = weights / weights.sum()
        self._held = cholesky.room_for(matrix.rows, landmarks.size, dtype)
        least_shift = LEAST_SHIFT[dtype]
        for _ in range(_MOST_TRIES):
            self.with_mean = self._fill(matrix, landmarks)
            largest = float(self._held.matrix.diagonal().max())
            if self._held.factor(np.maximum(ridge / weights, least_shift * largest)):
                return
            least_shift *= 30
        matrix.check_declaration(-math.inf)
        raise ComputationError(
            "The kernel's matrix of the landmarks is not positive semi-definite. Check that the "
            "kernel is definite, and that its values keep six digits or more."
        )

    def _fill(self, matrix: KernelMatrix, landmarks: Operand) -> Array:
        """Write the centred matrix, and return each landmark's value with the mean."""
        out = self._held.matrix
        landmarks = landmarks.to_device(out)
        shares = matrix.on_device(self.shares)
        with_mean = zeros((landmarks.size,), np.float64, like=out)
        backend = matrix.backend_for(landmarks.size**2)
        entries = min(_STRIP_ENTRIES, matrix.memory_limit // 256)
        strips = spans(landmarks.size, max(entries // landmarks.size // 64 * 64, 16))
        n_jobs = matrix.rows.n_jobs if matrix.rows.device is None else 1

        def compute(strip: slice) -> None:
            values = backend.tile(landmarks.cut(strip), landmarks)
            with_mean[strip] = values @ shares
            out[strip] = values

        def centre(strip: slice) -> None:
            out[strip] -= with_mean[strip, None] + from_mean

        in_order(compute, strips, n_jobs, shown=False)
        from_mean = with_mean - with_mean @ shares
        in_order(centre, strips, n_jobs, shown=False)
        matrix.entries += landmarks.size**2
        return to_host(with_mean)

    def solve(self, columns: Array) -> Array:
        """Return (K + λ W⁻¹)⁻¹ times the columns, less their weighted means."""
        solved = self._held.solve(columns - self.shares @ columns)
        return solved - np.outer(self.shares, solved.sum(axis=0))

    def __call__(self, gradients: Array) -> Array:
        """Return about the inverse of the normal equations' matrix, times the gradients."""
        return self.solve(self.solve(gradients) / self._weights[:, None])

    def kernel_times(self, coefficients: Array) -> Array:
        """Return K times the coefficients."""
        return self._held.times(coefficients)
