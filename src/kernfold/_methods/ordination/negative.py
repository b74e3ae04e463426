"""How far some distances are from Euclidean ones, by the negative eigenvalues of G."""

import math
from typing import NamedTuple

import numpy as np

from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._runtime.threads import one_blas_thread
from ...kernels._base import Kernel
from ..kernel_matrix import KernelMatrix
from .matrix import ROUNDING

_MOST_ROWS = 2000
"""Their sum takes every eigenvalue, and for so many rows LAPACK finds those within a second."""

_BYTES_PER_VALUE = 32
"""The matrix and its temporaries."""


class NegativeEigenvalues(NamedTuple):
    """The negative eigenvalues of all the rows, or of a random sample of so many `rows`."""

    rows: int
    number: int
    share: float
    """The size of their sum, over the sum of all the eigenvalues."""
    largest: float
    """The size of the lowest, over the same."""


@with_fallback
@one_blas_thread()
def negative_eigenvalues(rows: Rows, kernel: Kernel, memory_limit: int) -> NegativeEigenvalues:
    """Measure them on as many rows as is quick, and as there is room for."""
    matrix = KernelMatrix(rows, None, kernel, memory_limit)
    size = min(matrix.n, _MOST_ROWS, max(math.isqrt(memory_limit // _BYTES_PER_VALUE), 3))
    chosen = np.sort(np.random.default_rng(0).choice(matrix.n, size, replace=False))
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
    sizes = -spectrum[spectrum < -max(ROUNDING * total, size * matrix.input_error)] / total
    return NegativeEigenvalues(size, len(sizes), float(sizes.sum()), float(sizes.max(initial=0)))
