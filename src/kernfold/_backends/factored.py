"""The kernel matrix of the linear and cosine kernels, as F Fᵀ with no tiles."""

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, spans
from .._runtime.threads import in_order
from ..kernels._evaluator import KernelEvaluator

_TASKS = 16
"""A product is cut into so many tasks, if that leaves each of them `_FEWEST_ROWS`."""

_FEWEST_ROWS = 256

Strips = list[tuple[slice, Block]]


def _strips(matrix: Block) -> Strips:
    """Cut a matrix by its rows, so that no task's product has to be added to another's."""
    n = matrix.shape[0]
    return [(cut, matrix[cut]) for cut in spans(n, max(n // _TASKS, _FEWEST_ROWS))]


class FactoredGram:
    """`Gram` as F (Fᵀ V), for a kernel whose features take no more room than its rows."""

    def __init__(self, evaluator: KernelEvaluator, rows: Block, n_jobs: int | None) -> None:
        self.rows = rows
        self.entries = 0
        self._n_jobs = n_jobs
        features = evaluator.kernel._features(rows, evaluator.centre)
        self._transposed = _strips(features.T.tocsr() if sparse.issparse(features) else features.T)
        self._features = _strips(features)

    def _product(self, strips: Strips, vectors: Array) -> Array:
        last_rows, _ = strips[-1]
        out = np.empty((last_rows.stop, vectors.shape[1]))

        def multiply_strip(strip: tuple[slice, Block]) -> None:
            rows, matrix = strip
            out[rows] = matrix @ vectors

        in_order(multiply_strip, strips, self._n_jobs)
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        coordinates = self._product(self._transposed, np.ascontiguousarray(vectors))
        return self._product(self._features, coordinates)
