"""The ridge leverage of a row, under a kernel whose images all have length 1.

With k for the row's values with the landmarks, and K for theirs with each other, the landmarks
explain the share kᵀ(K + λI)⁻¹k of its image. The rest is its ridge leverage score (Alaoui and
Mahoney, "Fast randomized kernel ridge regression with statistical guarantees", NeurIPS 2015), or
the variance of a Gaussian process there. It counts each component of kernel PCA by how little
variance that has, and so joins T² and the reconstruction error.

The statistic is minus the logarithm of the explained share. Near the landmarks that is the score
itself. Further out the score rounds to 1, while the statistic still grows with the distance.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..._arrays import (
    Array,
    Block,
    dense,
    floats,
    is_empty,
    namespace,
    spans,
    squared_norms,
    to_device,
    to_host,
)
from ..._backends import backend_for
from ..._backends.base import Backend
from ..._backends.operands import Operand, TriangularMap
from ..._engines import Rows
from ...kernels import RBF, ChiSquared, Laplacian, Tanimoto
from ...kernels._base import Kernel, with_argument
from ...kernels._evaluator import KernelEvaluator
from ..kernel_matrix import KernelMatrix, check_finite
from ..nystrom import kmeans
from ..nystrom.features import triangular_inverse
from ..projection import fields_of, in_range
from ..sampling import UNUSUAL_SEED, sampled_positions

RIDGE = 0.01
"""λ. A larger one blurs thin curved shapes, and in many dimensions it makes no difference."""

MOST_LANDMARKS = 2000
"""So many means of a large table rank new rows about as well as the nearest of all its rows do, on
postal digits and curved shapes. Their factor takes 32 MB."""

_ROWS_PER_LANDMARK = 8
"""The landmarks of a large table are the means of a sample, which has so many rows for each."""

_FLOOR = 1e-16
"""A backend's values are raised to this. Below it, their exponentials stop at different places."""

_SQUARINGS = 3
"""An exponential kernel is worked out at an eighth of its gamma, and squared three times. It then
tells apart rows that are eight times as far out, and still no product of two values underflows."""

_NEIGHBOUR = 5
_NARROWING = 4.0
"""`narrowing` goes by this neighbour of a row, and multiplies gamma by this constant. A narrower
kernel ranks digits a little better, and Gaussian rows worse."""

_NARROWING_OF_MEANS = 2.0
"""Means lie nearer to a new row than other rows do, and rank best under a narrower kernel."""

_LEAST_EXPONENT = 1e-6
"""Rows whose neighbours are nearer than this narrow the kernel no further."""

_STRIP = 256
"""A product with the factor takes so many of its rows at once, and leaves out their zeros."""

_MOST_BLOCK_ROWS = 512
"""With so many rows, that product runs at the full rate of BLAS."""


def suits(kernel: Kernel) -> bool:
    """Tell whether the kernel's images have length 1, and are unrelated when rows are far apart."""
    return kernel._traits.stationary or isinstance(kernel, Tanimoto)


def most_landmarks(memory_limit: int, width: float) -> int:
    """Return the landmarks that have room: four square matrices, and two copies of their sample."""
    by_matrices = math.isqrt(memory_limit // 64)
    by_sample = int(memory_limit / (32 * _ROWS_PER_LANDMARK * max(width, 1)))
    return max(min(by_matrices, by_sample), 2)


def _empty_ones(kernel: Kernel, landmarks: Block) -> Array | None:
    """Return 1 for each landmark that is an empty fingerprint, or None if none is."""
    if not isinstance(kernel, Tanimoto) or not is_empty(landmarks).any():
        return None
    return floats(is_empty(landmarks))


def _squarings(kernel: Kernel) -> int:
    return _SQUARINGS if isinstance(kernel, RBF | Laplacian | ChiSquared) else 0


def completed(kernel: Kernel, values: Block, block: Block, empty_landmarks: Array | None) -> Block:
    """Return the kernel's values from a backend's. Two empty fingerprints get the value 1."""
    if empty_landmarks is not None:
        values = values + is_empty(block)[:, None] * to_device(empty_landmarks, like=block)
    values = values.clip(_FLOOR, None)
    for _ in range(_squarings(kernel)):
        values *= values
    return values


def ceiling(kernel: Kernel) -> float:
    """Return the largest statistic. Beyond it the floor would show, so such rows all tie."""
    return -2 * 2 ** _squarings(kernel) * math.log(100 * _FLOOR)


def _of_explained(kernel: Kernel, shares: Block) -> Block:
    return -namespace(shares).log(shares.clip(math.exp(-ceiling(kernel)), 1.0))


@dataclasses.dataclass(frozen=True)
class Leverage:
    """Landmarks, and the inverse of the Cholesky factor of K + λI.

    Attributes
    ----------
    kernel, centre
        As a `KernelEvaluator` takes them.
    landmarks : block of shape (L, d)
    whitener : ndarray of shape (L, L)
        Lower triangular. The explained share is the squared norm of its product with k.
    """

    kernel: Kernel
    centre: Array
    landmarks: Block
    whitener: Array

    __getstate__ = fields_of

    @functools.cached_property
    def operand(self) -> Operand:
        """The landmarks, under the kernel whose values `completed` takes."""
        return _operand(self.kernel, self.centre, self.landmarks)

    @functools.cached_property
    def empty_landmarks(self) -> Array | None:
        """1 for each landmark that is an empty fingerprint, or None if none is."""
        return _empty_ones(self.kernel, self.landmarks)

    @functools.cached_property
    def _mapping(self) -> TriangularMap:
        return TriangularMap(self.operand, self.whitener, np.zeros(0))

    def backend(self, rows: Rows) -> Backend:
        """Return the backend for a pass over `rows`."""
        return backend_for(rows.most_rows * len(self.whitener), rows.device)

    def in_blocks(self, rows: Rows, memory_limit: int, blames: bool) -> tuple[Rows, int]:
        """Return the rows and the length of a block, for a pass that gives values or blame."""
        width = self.landmarks.shape[1] if blames or not rows.sparse else 0
        row_bytes = 48 * (len(self.whitener) + width)  # the values and the row, with temporaries
        step = int(np.clip(memory_limit // (2 * row_bytes), 1, _MOST_BLOCK_ROWS))
        return rows.within(memory_limit, step * row_bytes), step

    def kernel_values(self, backend: Backend, block: Block) -> Block:
        """Return the (m, L) values of a block with the landmarks."""
        values = backend.tile(Operand(self.operand.evaluator, block), self.operand.to_device(block))
        return completed(self.kernel, values, block, self.empty_landmarks)

    def values(
        self, name: str, backend: Backend, memory_limit: int, dtype: Any, block: Block
    ) -> Block:
        """Return the statistic of a block."""
        values = self.kernel_values(backend, block)
        whitener = self._mapping.to_device(block).mix
        explained = 0.0
        for strip in spans(len(whitener), _STRIP):
            coordinates = values[:, : strip.stop] @ whitener[strip, : strip.stop].T
            explained = explained + squared_norms(coordinates)
        return _of_explained(self.kernel, in_range(explained, dtype))

    def gaps_for(self, rows: Rows, memory_limit: int) -> Callable[[str, Block], Block]:
        """Return the function that gives the gaps of each block of a pass."""
        return functools.partial(self._gaps, self.backend(rows))

    def _gaps(self, backend: Backend, name: str, block: Block) -> Block:
        """Return each row less the mean of the landmarks, weighted by its values with them."""
        weights = self.kernel_values(backend, block)
        weights = weights / weights.sum(1)[:, None]
        landmarks = self.operand.to_device(block).block
        return dense(block) - weights @ floats(landmarks)

    def left_out(self, own_values: Array, omitted: Array, tested: Array) -> Array:
        """Return the statistic of some landmarks, as if those `omitted` had not been fitted.

        To omit a landmark is to take its column of the whitener out of the space of coordinates.
        `own_values` is K.
        """
        values = own_values[:, tested]
        values[omitted] = 0  # They would cancel in the projection, but take the digits with them.
        coordinates = self.whitener @ values
        basis = linalg.qr(self.whitener[:, omitted], mode="economic")[0]
        coordinates -= basis @ (basis.T @ coordinates)
        return _of_explained(self.kernel, squared_norms(coordinates.T))


def _operand(kernel: Kernel, centre: Array, block: Block) -> Operand:
    if squarings := _squarings(kernel):
        kernel = with_argument(kernel, "gamma", kernel.get_params()["gamma"] / 2**squarings)
    evaluator = KernelEvaluator(kernel, centre, with_constant=kernel._traits.stationary)
    return Operand(evaluator, block)


def own_values(matrix: KernelMatrix, landmarks: Block) -> Array:
    """Return the kernel matrix of some rows, on the host."""
    kernel = matrix.evaluator.kernel
    operand = _operand(kernel, matrix.evaluator.centre, landmarks)
    placed = operand.to_device(matrix.rows.data)
    values = to_host(matrix.backend_for(operand.size**2).tile(placed, placed))
    check_finite(values)
    return completed(kernel, values, landmarks, _empty_ones(kernel, landmarks))


def leverage_of(matrix: KernelMatrix, landmarks: Block, values: Array) -> Leverage:
    """Return the statistic of some landmarks, whose kernel matrix holds `values`."""
    lower = linalg.cholesky(values + RIDGE * np.eye(len(values)), lower=True, overwrite_a=True)
    whitener = np.ascontiguousarray(triangular_inverse(lower))
    return Leverage(matrix.evaluator.kernel, matrix.evaluator.centre, landmarks, whitener)


def sample_size(fitted_rows: int, count: int) -> int:
    """Return the rows from which `count` landmarks are made, if a fold's fit has `fitted_rows`."""
    return min(fitted_rows, _ROWS_PER_LANDMARK * count)


def landmarks_of(matrix: KernelMatrix, positions: Array, count: int, size: int) -> Block:
    """Return up to `count` landmarks, from a sample of `size` of the rows at some positions.

    They start as rows of the sample, and k-means moves them if the kernel suits that. Pivots would
    favour outliers, which would then seem normal.
    """
    random = np.random.default_rng(UNUSUAL_SEED)
    drawn = random.choice(positions, min(size, len(positions)), replace=False)
    seeds = matrix.rows.take(np.sort(drawn[:count]))
    if len(drawn) <= count or not kmeans.suits(matrix):
        return seeds
    return kmeans.lloyd(matrix, seeds, matrix.rows.sampled(np.sort(drawn[count:])))


def robust_narrowing(matrix: KernelMatrix) -> float:
    """Return the factor on the default gamma that undoes what a few wild rows add to the spread.

    Without them, the exponent of the kernel between two rows is usually about 2.
    """
    gaps = matrix.sample_values[matrix.sample_values < 0]  # These are the values less 1.
    if not len(gaps):
        return 1.0
    return max(-1 / math.log1p(max(float(np.median(gaps)), -0.9)), 1.0)


def narrowing(matrix: KernelMatrix, positions: Array, count: int) -> float:
    """Return the factor by which the statistic wants gamma above its default.

    The default makes the kernel as wide as the table. The factor sets its width about midway, on a
    logarithmic scale, between that and the distance of a row's fifth neighbour. It is about 4 to 8
    in many dimensions, and about 100 along a thin curve. The rows at `positions` should not repeat.
    """
    drawn = positions[sampled_positions(len(positions), None, count, seed=0)]
    sample = matrix.rows.take(drawn)
    if not sparse.issparse(sample):
        sample = np.unique(sample, axis=0)  # Coarse features repeat by chance.
    values = own_values(matrix, sample)
    place = min(_NEIGHBOUR, len(values) - 1)
    neighbours = -np.partition(-values, place, axis=1)[:, place]
    exponent = -math.log(np.median(neighbours))
    factor = _NARROWING / math.sqrt(max(exponent, _LEAST_EXPONENT))
    return factor * _NARROWING_OF_MEANS if matrix.n > count and kmeans.suits(matrix) else factor
