"""The leading eigenpairs of a matrix that is held whole."""

import numpy as np
from scipy.linalg import lapack

from .._arrays import Array
from .._engines.threads import lapack_threads


def leading(matrix: Array, count: int | None, n_jobs: int | None = 1) -> tuple[Array, Array]:
    """Return the `count` largest eigenvalues (None for all), descending, and their vectors."""
    n = len(matrix)
    count = n if count is None else min(count, n)
    values: Array = np.empty(0)
    with lapack_threads(n, n_jobs):
        if 0 < count <= n // 6:
            room = {"lwork": 64 * n, "liwork": 10 * n}
            values, vectors, found, _, failed = lapack.dsyevr(
                matrix, range="I", lower=1, il=n - count + 1, iu=n, **room
            )
            values = values[: 0 if failed else found]
        if len(values) < max(count, 1):  # the subset driver can drop pairs from a cluster
            values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :count])
