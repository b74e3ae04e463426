"""The kernel matrix as an ordination needs it: its tiles, its diagonal and a few products."""

import dataclasses
import functools
import operator
from typing import Any

import numpy as np

from ..._arrays import Array, Block, dense, squared_norms, to_device, to_host
from ..._backends.base import Backend
from ..._backends.operands import Operand
from ..._engines import Rows
from ..._engines.base import rows_per_block
from ..._runtime import progress
from ..._solvers.vectors import HostVectors
from ...errors import InvalidInputError
from ...kernels import Distance, Linear
from ...kernels._base import Kernel
from ...kernels._evaluator import KernelEvaluator
from ..kernel import advice
from ..kernel.precomputed import PrecomputedGram
from ..kernel.problem import Problem, Request
from ..kernel_matrix import check_finite
from ..projection import Projection

ROUNDING = 1e-11
"""Sums of squares differ only by rounding if they are within this share of the sums that they are
differences of. That is far above the error of a long sum, and far below a gap that could move p."""


def given_values(evaluator: KernelEvaluator, block: Block, columns: slice) -> Block:
    """Return some columns of the rows of a precomputed matrix, less its first row and column."""
    places = np.r_[0, columns]
    some = block[:, to_device(places, like=block)]
    return evaluator.kernel._features(some, evaluator.centre[places])[:, 1:]


def _diagonal(evaluator: KernelEvaluator, is_explicit: bool, block: Block, positions: Any) -> Block:
    if is_explicit:
        return squared_norms(evaluator.kernel._features(block, evaluator.centre))
    if not evaluator.traits.precomputed:
        return Operand(evaluator, block).diagonal()
    first = int(positions[0])
    return given_values(evaluator, block, slice(first, first + block.shape[0])).diagonal()


def feature_sums(evaluator: KernelEvaluator, block: Block, vectors: Block) -> Block:
    """Return Fᵀ V, for the explicit features F of a block."""
    features = evaluator.kernel._features(block, evaluator.centre)
    return dense(features.T @ to_device(vectors, like=block))


def _times(projection: Projection, backend: Backend, memory_limit: int, block: Block) -> Block:
    return projection.combine(block, projection.weights, backend, memory_limit)


class OrdinationMatrix(Problem):
    """K, less terms that centring removes. Its vectors lie on the host.

    Attributes
    ----------
    explicit_features : int
        The width of F, if K is had as F Fᵀ. Otherwise 0.
    diagonal : ndarray of shape (n,)
    """

    def __init__(self, rows: Rows, kernel: Kernel, memory_limit: int) -> None:
        if isinstance(kernel, Distance) and kernel._name == "euclidean":
            kernel = Linear()  # It centres to the same matrix, and has explicit features.
        super().__init__(rows, None, Request(kernel, None, 0.0, memory_limit))
        width = kernel._feature_count(rows.shape[1])
        # A product with F costs n × width, and one with a triangle of K half of n².
        self.explicit_features = int(width) if 2 * width <= self.n else 0
        with progress.part(0):
            if kernel._traits.precomputed:
                PrecomputedGram(self, HostVectors(), keep=False)  # It refuses what is no matrix.
            work = functools.partial(_diagonal, self.evaluator, bool(self.explicit_features))
            step = rows_per_block(max(self.explicit_features, rows.shape[1]))
            self.diagonal: Array = to_host(
                self.rows.map(work, self.rows.positions(), step=step, width=None, dtype=np.float64)
            )
        check_finite(self.diagonal)
        advice.check_for_distances(self)

    @functools.cached_property
    def _landmarks(self) -> Block | None:
        if self.explicit_features or self.evaluator.traits.precomputed:
            return None
        as_bytes = self.rows.as_bytes() if self.evaluator.takes_bytes else None
        return self.rows.take(np.arange(self.n)) if as_bytes is None else to_host(as_bytes)

    def onto(self, vectors: Array) -> Projection:
        """Return the map from any row to its kernel values with these rows, times `vectors`."""
        evaluator = self.evaluator
        weights = np.column_stack([vectors, np.full(self.n, 1 / self.n)])
        if self.explicit_features:
            work = functools.partial(feature_sums, evaluator)
            step = rows_per_block(self.explicit_features)
            with progress.part(0.5):
                weights = self.rows.reduce(work, operator.add, weights, step=step)
        offset = np.zeros(vectors.shape[1])
        mean = weights[:, -1].copy()
        return Projection(
            evaluator.kernel, evaluator.centre, self._landmarks, weights[:, :-1], offset, mean, 0.0
        )

    def times(self, projection: Projection) -> Array:
        """Return K V, from what `onto` gave for V."""
        limit = self.memory_limit
        projection = dataclasses.replace(
            projection, weights=np.ascontiguousarray(projection.weights)
        )
        work = functools.partial(_times, projection, projection.backend(self.rows), limit)
        step = projection.step(self.rows, limit)
        rows = projection.within(self.rows, limit)
        products = to_host(rows.map(work, step=step, width=len(projection.offset), dtype=float))
        check_finite(products)
        return products

    def total(self, mean_value: float) -> tuple[float, float]:
        """Return the trace of G, and the rounding of any part of it, from the mean entry of K."""
        total = float(self.diagonal.sum() - self.n * mean_value)
        rounding = ROUNDING * float(abs(self.diagonal).sum() + self.n * abs(mean_value))
        of_coordinates = self.n * self.rows.shape[1] * self.evaluator.traits.input_error**2
        if not total > max(rounding, of_coordinates):
            raise InvalidInputError(
                "Under this kernel the rows have no positive sum of squares to explain. Check that "
                "they differ, and that the kernel or the distance suits them."
            )
        return total, rounding
