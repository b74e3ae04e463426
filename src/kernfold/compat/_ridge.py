"""Kernel ridge regression, with no n × n matrix where the kernel's rank is low."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from .._arrays import Array
from .._backends.fallback import with_fallback
from .._engines import Rows
from .._methods.kernel.problem import Problem, Request
from .._methods.kernel.solve import solve
from .._methods.projection import project
from .._runtime.threads import lapack_threads
from ..kernels._base import Kernel

_LARGEST_CONDITION = 1e7
"""Components are dropped at 1e-12 of the largest, so past this the penalty would notice."""

_FEW_ROWS = 1000
"""Up to so many rows, LAPACK solves the whole system before a low rank could be found."""


@with_fallback
def dual_coefficients(
    rows: Rows,
    kernel: Kernel,
    values: Callable[[Array, Array], Array],
    targets: Array,
    penalty: float,
    memory_limit: int,
) -> Array:
    """Return (K + penalty I)⁻¹ targets for dense rows on the host.

    `values` gives blocks of K as it is, with the terms that `kernel` leaves out.
    """
    n = rows.shape[0]
    data = np.asarray(rows.data, np.float64)
    found = None
    if n > _FEW_ROWS:
        request = Request(kernel, None, 1e-10, memory_limit)
        found = solve(Problem(rows, None, request), allow_dense=False)
    if found is None or not 0 < found.values[0] < _LARGEST_CONDITION * penalty:
        matrix = values(data, data)
        matrix.flat[:: n + 1] += penalty
        with lapack_threads(n, rows.n_jobs):
            return linalg.solve(matrix, targets, assume_a="pos", overwrite_a=True)
    # K is Z Zᵀ + a 1ᵀ + 1 aᵀ, or U J Uᵀ where J swaps the last two columns of U = [Z a 1].
    scores = project(found.projection, rows, memory_limit)
    rest = values(data, data[:1])[:, 0] - scores @ scores[0]
    factor = np.column_stack([scores, rest - rest[0] / 2, np.ones(n)])
    swap = np.eye(factor.shape[1])
    swap[-2:] = swap[-2:][::-1].copy()
    inner = np.linalg.solve(penalty * swap + factor.T @ factor, factor.T @ targets)
    return (targets - factor @ inner) / penalty
