"""Features of rows that are a triangular mix of their kernel values with some landmarks."""

import functools
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Block, is_tensor, namespace, spans, squared_norms, to_device
from .._moments.sums import Moments, block_moments
from ..kernels._evaluator import KernelEvaluator, Prepared
from .llvm import loops as _jit
from .llvm.layout import ROWS, rounded_up
from .llvm.packing import Backend, Packed

_MOST_FUSED = 640
"""Beyond this many features a tile of them leaves the second cache, and BLAS is the quicker."""


class Mapped(NamedTuple):
    """What the map makes of a block."""

    firsts: Block
    """The kernel's values with landmark 0."""
    lengths: Block
    """The squared distances from it."""
    residual_diagonal: Block
    """What the features lack of each length, which rounding can make negative."""
    features: Block
    """They may be None if they were not asked for."""


class TriangularMap:
    """The map ``mix @ k(landmarks, x) - origin``, where row j of `mix` is 0 beyond column j + 1."""

    def __init__(
        self, evaluator: KernelEvaluator, landmarks: Block, mix: Array, origin: Array
    ) -> None:
        self._evaluator, self._mix, self._origin = evaluator, mix, origin
        self._landmarks = Packed(evaluator, evaluator.prepare(landmarks))
        self.at_first = float(evaluator.diagonal(self._landmarks.rows.cut(slice(1)))[0])

    def is_fused(self, backend: Backend, *blocks: Block) -> bool:
        """Tell whether one compiled loop does all the work, a tile of rows at a time."""
        compiles = backend.compiles(self._evaluator, self._landmarks.rows.raw, *blocks)
        return compiles and len(self._mix) < _MOST_FUSED

    def __call__(self, block: Block, backend: Backend, features: bool = False) -> Mapped:
        """Map a block. Its (m, r) `features` come only if they are asked for."""
        if not self.is_fused(backend, block):
            return self._in_strips(block, backend)
        return self._fused(block, features)[0]

    def moments(
        self, block: Block, backend: Backend, weights: Block | None, column_heights: Array
    ) -> tuple[Mapped, Moments]:
        """Map a block, and sum the weighted moments of its features.

        Of column j of their `squares`, only the diagonal entry and the first ``column_heights[j]``
        above it are sure to be summed.
        """
        if not self.is_fused(backend, block):
            mapped = self._in_strips(block, backend)
            return mapped, block_moments(mapped.features, weights)
        mapped, squares = self._fused(block, False, column_heights, weights)
        return mapped, Moments(float(squares[0, 0]), squares[0, 1:], squares[1:, 1:])

    def _mapped(self, rows: Prepared, firsts: Block, norms: Block, features: Block) -> Mapped:
        lengths = self._evaluator.diagonal(rows) - 2 * firsts + self.at_first
        return Mapped(firsts, lengths, lengths - norms, features)

    def _in_strips(self, block: Block, backend: Backend) -> Mapped:
        """Multiply a strip of the mix at a time, which leaves out most of the triangle's zeros."""
        rows, rank, landmarks = self._evaluator.prepare(block), len(self._mix), self._landmarks
        if is_tensor(block):
            landmarks = Packed(self._evaluator, landmarks.rows.to_device(block))
        values = backend.tile(landmarks, Packed(self._evaluator, rows))
        xp, mix = namespace(block), to_device(self._mix, like=block)
        features = xp.empty_like(values[1:])
        for strip in spans(rank, max(48, rank // 64 * 8)):
            end = strip.stop + 1
            xp.matmul(mix[strip, :end], values[:end], out=features[strip])
            features[strip] -= to_device(self._origin[strip, None], like=block)
        return self._mapped(rows, values[0], squared_norms(features.T), features.T)

    @functools.cached_property
    def _square(self) -> tuple[Array, Array]:
        """The mix and the origin for the compiled loop, whose feature 0 is 0."""
        count, size = len(self._mix) + 1, rounded_up(len(self._mix) + 1, ROWS)
        mix, origin = np.zeros((size, size)), np.zeros(size)
        mix[1:count, :count], origin[1:count] = self._mix, self._origin
        return mix, origin

    def _fused(
        self, block: Array, keep: bool, heights: Array | None = None, weights: Array | None = None
    ) -> tuple[Mapped, Array]:
        packed, count = Packed.of(self._evaluator, block), len(self._mix) + 1
        firsts, norms, features, squares = _jit.features.mapped(
            self._landmarks.times(packed), block.shape[0], *self._square, keep, heights, weights
        )
        mapped = self._mapped(packed.rows, firsts, norms, features[1:count].T if keep else None)
        return mapped, squares[:count, :count]
