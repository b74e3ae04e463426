"""The moments of the Nyström features, summed over every row at a cost of n r²."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Block, mirrored, number, to_device
from ..._backends.base import Backend
from ..._moments.sums import Moments
from ..._runtime import progress
from ..kernel_matrix import KernelMatrix
from .features import NystromFeatures


class FeatureMoments(NamedTuple):
    """What one pass tells of the features."""

    moments: Moments
    """Its `scatter` is 0 between any two late features, which are those after the leading ones."""
    residual_trace: float = 0.0
    """The exact trace of E."""
    late_trace: float = 0.0
    """The trace of the block that the scatter lacks."""


class _Sums(NamedTuple):
    moments: Moments
    residual_trace: float
    squared_norms: float

    def merge(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.moments.merge(other.moments),
            self.residual_trace + other.residual_trace,
            self.squared_norms + other.squared_norms,
        )


def _weighted_sum(values: Block, weights: Block | None) -> Any:
    return number(values.sum() if weights is None else values @ to_device(weights, like=values))


def _block_sums(
    features: NystromFeatures, backend: Backend, leading: int, block: Block, weights: Block | None
) -> _Sums:
    mapped, moments = features.moments(block, backend, weights, leading)
    residual_trace = _weighted_sum(abs(mapped.residual_diagonal), weights)
    squared_norms = _weighted_sum(mapped.squared_lengths - mapped.residual_diagonal, weights)
    return _Sums(moments, residual_trace, squared_norms)


def feature_moments(
    matrix: KernelMatrix, features: NystromFeatures, leading: int
) -> FeatureMoments:
    """Sum the products of the first `leading` features with all the features."""
    progress.describe(f"summing at rank {features.rank}")
    backend = matrix.backend
    rows = features.within(matrix.rows, backend, matrix.memory_limit)
    step = features.summing_step(backend, matrix.n, matrix.memory_limit)
    work = functools.partial(_block_sums, features, backend, leading)
    total = rows.reduce(work, _Sums.merge, matrix.weights, step=step)
    matrix.entries += matrix.n * (features.rank + 2)

    upper = total.moments
    moments = Moments(upper.count, upper.sums, mirrored(upper.squares.T))
    if leading >= features.rank:
        return FeatureMoments(moments, total.residual_trace)
    late = slice(leading, None)
    # Centring takes just this much from the squares, and so leaves the late block 0.
    moments.squares[late, late] = np.outer(moments.sums[late], moments.mean[late])
    late_trace = max(total.squared_norms - float(moments.squares.trace()), 0.0)
    return FeatureMoments(moments, total.residual_trace, late_trace)
