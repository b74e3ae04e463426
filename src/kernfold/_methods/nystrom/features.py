"""The Nyström features of a set of landmarks.

The kernel is anchored at landmark 0, as k(x, y) − k(x, x₀) − k(x₀, y) + k(x₀, x₀). That is positive
semi-definite, centres to the same matrix, and has no large constant part to swamp the digits. So an
approximation of rank r has r + 1 landmarks.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._arrays import Array, Block, is_tensor, namespace, to_host
from ..._backends.base import BLOCK_MULTIPLE, Backend, Features
from ..._backends.operands import Operand, TriangularMap
from ..._engines import Rows
from ..._moments.sums import Moments
from ...kernels._base import Kernel
from ...kernels._evaluator import KernelEvaluator
from .. import rounding
from ..kernel_matrix import KernelMatrix
from ..projection import Projection, fields_of

_LEAST_PIVOT = 1000
"""Each landmark's squared distance from the span of those before it must be so many times its
rounding error. Otherwise L⁻¹ would magnify the noise in every row's features."""

_LEAST_KEPT = 1 / 8
"""When pivots are reordered, only those below this share of that error are dropped. The allowance
is generous, and whatever is dropped adds to the residual trace."""


class Mapped(NamedTuple):
    """What the features tell of each row of a block."""

    anchor_values: Block
    """The kernel's value with the anchor."""
    squared_lengths: Block
    """The squared distance of its image from the anchor's, which is the anchored diagonal."""
    residual_diagonal: Block
    """The diagonal of E: what the features lack of that length. Rounding can make it negative."""
    features: Block
    """They may be None if they were not asked for."""


@dataclass(frozen=True)
class NystromFeatures:
    """Coordinates of a row's image, less the anchor's, in an orthonormal basis of the landmarks'.

    They are ``mix @ k(landmarks, x) - origin``.

    Attributes
    ----------
    kernel, centre
        As a `KernelEvaluator` takes them.
    landmarks : block of shape (r + 1, d)
        The anchor comes first.
    mix : ndarray of shape (r, r + 1)
        L⁻¹, after a column for the anchor that makes each row sum to 0.
    origin : ndarray of shape (r,)
    """

    kernel: Kernel
    centre: Array
    landmarks: Block
    mix: Array
    origin: Array

    __getstate__ = fields_of

    @functools.cached_property
    def operand(self) -> Operand:
        """The landmarks, as a backend takes them."""
        return Operand(KernelEvaluator(self.kernel, self.centre), self.landmarks)

    @functools.cached_property
    def _mapping(self) -> TriangularMap:
        return TriangularMap(self.operand, self.mix, self.origin)

    @functools.cached_property
    def anchor_diagonal(self) -> float:
        """k(x₀, x₀)."""
        return float(Operand(self.operand.evaluator, self.landmarks[:1]).diagonal()[0])

    @property
    def rank(self) -> int:
        """The number of features."""
        return len(self.mix)

    def mix_beside(self, like: Block) -> Block:
        """Return `mix` on any device that holds `like`."""
        return self._mapping.to_device(like).mix

    def first(self, rank: int) -> "NystromFeatures":
        """Return at most the first `rank` features, which are those of the first landmarks."""
        landmarks = self.landmarks[: rank + 1]
        mix = self.mix[:rank, : rank + 1]
        return NystromFeatures(self.kernel, self.centre, landmarks, mix, self.origin[:rank])

    def __call__(self, block: Block, backend: Backend) -> Block:
        """Return the (m, r) features of a block."""
        return self.mapped(block, backend, keep=True).features

    def mapped(self, block: Block, backend: Backend, keep: bool = False) -> Mapped:
        """Return what the features miss of each row, and with `keep` the features too."""
        rows = Operand(self.operand.evaluator, block)
        return self._with_residuals(rows, backend.features(rows, self._mapping, keep))

    def moments(
        self, block: Block, backend: Backend, weights: Block | None, leading: int
    ) -> tuple[Mapped, Moments]:
        """Return what they miss of each row, and their `Backend.feature_moments`."""
        rows = Operand(self.operand.evaluator, block)
        found, moments = backend.feature_moments(rows, self._mapping, weights, leading)
        return self._with_residuals(rows, found), moments

    def _with_residuals(self, rows: Operand, found: Features) -> Mapped:
        lengths = rows.diagonal() - 2 * found.first_values + self.anchor_diagonal
        return Mapped(found.first_values, lengths, lengths - found.squared_norms, found.features)

    def step(self, backend: Backend, n: int, memory_limit: int) -> int:
        """Return the rows of a block, for a pass over `n` rows that keeps each block's features."""
        return backend.block_rows("features", self.operand, n, memory_limit)

    def summing_step(self, backend: Backend, n: int, memory_limit: int) -> int:
        """Return the same for a pass that wants only their norms or their moments."""
        return backend.block_rows("feature_moments", self.operand, n, memory_limit)

    def within(self, rows: Rows, backend: Backend, memory_limit: int) -> Rows:
        """Return the rows with no more tasks at once than have room for such a pass."""
        # A task holds a block's values, its features, and three copies of its moments.
        step = self.step(backend, rows.shape[0], memory_limit)
        task_bytes = 8 * (self.rank + 1) * (2 * step + 3 * self.rank)
        if rows.device is not None:  # There the values are padded, and the rows packed and squared.
            task_bytes += 8 * step * (BLOCK_MULTIPLE + self.rank + 8 * rows.shape[1])
        return rows.within(memory_limit, task_bytes)

    def projection(self, axes: Array, mean: Array) -> Projection:
        """Write axes and a mean, given in the features, as combinations of the landmarks."""
        weights = self.mix.T @ axes
        offset = (self.origin + mean) @ axes
        mean_combination = mean @ self.mix
        mean_combination[0] += 1  # The features are taken from the anchor's image.
        mean_norm = float(self.anchor_diagonal + mean @ (2 * self.origin + mean))
        return Projection(
            self.kernel, self.centre, self.landmarks, weights, offset, mean_combination, mean_norm
        )


def triangular_inverse(lower: Block) -> Block:
    """Return the inverse of a matrix's lower triangle, where the matrix lies."""
    if is_tensor(lower):
        identity = lower.new_ones(len(lower)).diag()
        return namespace(lower).linalg.solve_triangular(lower, identity, upper=False)
    if not len(lower):  # LAPACK would print a complaint.
        return lower
    return lapack.dtrtri(lower, lower=1)[0] * np.tri(len(lower), dtype=bool)


def _cholesky(matrix: Block) -> Block | None:
    """Return the lower factor of a matrix, which may be overwritten, or None if it has none."""
    if is_tensor(matrix):
        lower, failed = namespace(matrix).linalg.cholesky_ex(matrix)
    else:
        lower, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    return None if failed else lower


class _AnchoredMatrix(NamedTuple):
    """The anchored kernel between the landmarks after the anchor."""

    values: Block
    from_anchor: Array
    """k(x₀, p) − k(x₀, x₀), for each of those landmarks p."""
    largest_row_term: float

    def noise(self, cancellation: float) -> float:
        """Return the rounding error of a squared distance between the landmarks' images."""
        return float(rounding.of_squared_length(self.values.diagonal().max(), cancellation))


def _anchored_matrix(matrix: KernelMatrix, landmarks: Block) -> _AnchoredMatrix:
    operand = matrix.operand(landmarks)
    values = matrix.values_among(operand)
    from_anchor = values[0, 1:] - values[0, 0]
    anchored = values[1:, 1:] - values[0, 1:]
    anchored -= from_anchor[:, None]
    return _AnchoredMatrix(anchored, to_host(from_anchor), operand.prepared.largest_row_term)


def _from_factor(
    matrix: KernelMatrix, landmarks: Block, lower: Array, from_anchor: Array
) -> NystromFeatures:
    """Return the features of landmarks, from the Cholesky factor of their anchored matrix."""
    inverse = to_host(triangular_inverse(matrix.on_device(lower)))
    mix = np.column_stack([-inverse.sum(axis=1), inverse])
    evaluator = matrix.evaluator
    origin = inverse @ from_anchor
    return NystromFeatures(evaluator.kernel, evaluator.centre, landmarks, mix, origin)


def features_of(matrix: KernelMatrix, landmarks: Array) -> NystromFeatures | None:
    """Return the features of any landmarks, or None if their images are all but dependent."""
    anchored = _anchored_matrix(matrix, landmarks)
    noise = anchored.noise(anchored.largest_row_term)
    lower = _cholesky(anchored.values)
    if lower is None or not lower.diagonal().min() ** 2 > _LEAST_PIVOT * noise:
        return None
    return _from_factor(matrix, landmarks, lower, anchored.from_anchor)


def in_greedy_order(
    matrix: KernelMatrix, landmarks: Block, cancellation: float, negligible: float = 0.0
) -> NystromFeatures:
    """Return the features of landmarks, each taken as the furthest from the span of those before.

    That is Cholesky's complete pivoting, which keeps L⁻¹ about as small as it can be. Landmarks
    that add only rounding noise, or a squared distance that is `negligible`, are left out.
    """
    anchored = _anchored_matrix(matrix, landmarks)
    least_pivot = max(_LEAST_KEPT * anchored.noise(cancellation), negligible)
    # PyTorch has no factorisation with pivoting.
    lower, order, rank, _ = lapack.dpstrf(to_host(anchored.values).T, tol=least_pivot, lower=1)
    order = order[:rank] - 1  # LAPACK counts from 1.
    ordered = landmarks[np.r_[0, order + 1]]
    return _from_factor(matrix, ordered, lower[:rank, :rank], anchored.from_anchor[order])
