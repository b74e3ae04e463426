"""A kernel matrix that is held whole, for LAPACK."""

import numpy as np

from .._arrays import Array, Block, spans
from .._runtime.threads import in_order
from ..kernels._evaluator import KernelEvaluator
from .llvm.packing import Backend, Packed


def kernel_matrix(
    evaluator: KernelEvaluator, rows: Block, backend: Backend, n_jobs: int | None
) -> tuple[Array, int]:
    """Return the matrix, from one triangle, and the number of values that were computed."""
    n, prepared = rows.shape[0], evaluator.prepare(rows)
    matrix, cuts = np.empty((n, n)), spans(n, 64 if rows.shape[1] < 200 else 128)

    def fill(cut: slice) -> None:
        onward = prepared.cut(slice(cut.start, n))
        strip = onward if cut.stop == n else prepared.cut(cut)
        matrix[cut, cut.start :] = backend.tile(Packed(evaluator, strip), Packed(evaluator, onward))
        matrix[cut.stop :, cut] = matrix[cut, cut.stop :].T

    in_order(fill, cuts, n_jobs if n > 400 else 1)
    return matrix, sum((n - cut.start) * (cut.stop - cut.start) for cut in cuts)
