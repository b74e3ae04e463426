"""How far some distances are from Euclidean ones, by the negative eigenvalues of G."""

import math
from typing import NamedTuple

import numpy as np

from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._runtime.threads import one_blas_thread
from ...kernels._base import Kernel
from ..kernel_matrix import KernelMatrix
from ..sampling import sampled_positions
from .matrix import ROUNDING

_MOST_ROWS = 2000
"""Their sum takes every eigenvalue, and for so many rows LAPACK finds those within a second."""

_BYTES_PER_VALUE = 32
"""The matrix and its temporaries."""


class NegativeEigenvalues(NamedTuple):
    """The negative eigenvalues of so many `rows`, which may be a random sample."""

    rows: int
    sampled: bool
    number: int
    share: float
    """The size of their sum, over the sum of all the eigenvalues."""
    largest: float
    """The size of the lowest, over the same."""

    def in_words(self) -> str:
        """Say how large they are."""
        where = f"in a sample of {self.rows:,} rows, " if self.sampled else ""
        if self.number == 1:
            return f"{where}1 negative eigenvalue is {-self.share:.1%} of the total"
        return (
            f"{where}{self.number:,} negative eigenvalues sum to {-self.share:.1%} of the total, "
            f"and the lowest is {-self.largest:.1%}"
        )


def has_negative_eigenvalues(kernel: object) -> bool:
    """Tell whether the `kernel` of a model has shares of variance, and yet may be indefinite."""
    return isinstance(kernel, Kernel) and kernel._traits.distances and not kernel._traits.definite


@with_fallback
@one_blas_thread()
def negative_eigenvalues(rows: Rows, kernel: Kernel, memory_limit: int) -> NegativeEigenvalues:
    """Measure them on as many rows as is quick, and as there is room for."""
    matrix = KernelMatrix(rows, None, kernel, memory_limit)
    size = min(matrix.n, _MOST_ROWS, max(math.isqrt(memory_limit // _BYTES_PER_VALUE), 3))
    chosen = sampled_positions(matrix.n, None, size, seed=0)
    if kernel._traits.precomputed:
        parts = np.array_split(chosen, math.ceil(matrix.n / size))
        given = np.vstack([rows.take(part)[:, chosen] for part in parts])
        values = kernel._features(given, given[0])
    else:
        sample = matrix.operand(rows.take(chosen))
        values = matrix.backend_for(size**2).tile(sample, sample)
    values = values - values.mean(axis=0)
    spectrum = np.linalg.eigvalsh(values - values.mean(axis=1, keepdims=True))
    total = spectrum.sum()
    noise = max(ROUNDING * abs(spectrum).max(), size * matrix.input_error)
    sizes = -spectrum[spectrum < -noise] / total
    largest = float(sizes.max(initial=0))
    return NegativeEigenvalues(size, size < matrix.n, len(sizes), float(sizes.sum()), largest)
