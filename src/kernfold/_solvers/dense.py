"""The leading eigenpairs of a matrix that is held whole."""

import numpy as np
from scipy import linalg

from .._arrays import Array
from .._engines.threads import one_blas_thread


def leading(matrix: Array, count: int | None, n_jobs: int | None = 1) -> tuple[Array, Array]:
    """Return the `count` largest eigenvalues (None for all), descending, and their vectors."""
    n = len(matrix)
    count = n if count is None else min(count, n)
    values: Array = np.empty(0)
    with one_blas_thread.lifted(n, n_jobs):
        if 0 < count <= n // 6:
            subset = (n - count, n - 1)
            values, vectors = linalg.eigh(matrix, subset_by_index=subset, check_finite=False)
        if len(values) < max(count, 1):  # the subset driver can drop pairs from a cluster
            values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :count])
