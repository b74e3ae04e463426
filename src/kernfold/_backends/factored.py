"""The kernel matrix of the linear and cosine kernels, as F Fᵀ with no tiles."""

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, spans
from .._runtime.threads import in_order
from ..kernels._evaluator import KernelEvaluator


class FactoredGram:
    """`Gram` as F (Fᵀ V), for a kernel whose features take no more room than its rows."""

    def __init__(self, evaluator: KernelEvaluator, rows: Block, n_jobs: int | None) -> None:
        self.landmarks, self.entries, self._n_jobs = rows, 0, n_jobs
        features = evaluator.kernel._features(rows, evaluator.centre)
        # Each side is cut along its result, so no task's result has to be added to another's.
        self._sides = [
            [(cut, side[cut]) for cut in spans(side.shape[0], max(side.shape[0] // 16, 256))]
            for side in (features.T.tocsr() if sparse.issparse(features) else features.T, features)
        ]

    def _product(self, side: list[tuple[slice, Block]], vectors: Array) -> Array:
        out = np.empty((side[-1][0].stop, vectors.shape[1]))

        def run(part: tuple[slice, Block]) -> None:
            out[part[0]] = part[1] @ vectors

        in_order(run, side, self._n_jobs)
        return out

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        first, second = self._sides
        return self._product(second, self._product(first, np.ascontiguousarray(vectors)))
