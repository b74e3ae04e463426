"""Features of rows that are a triangular mix of their kernel values with some landmarks."""

import functools
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Block, beside, host, namespace, spans, squared_norms
from . import panels
from .moments import Moments, block_moments
from .native import features as native
from .tiles import Lifted, Tiler, moved

_MOST_FUSED = 640
"""Beyond this many features a tile of them leaves the second cache, and BLAS is the quicker."""


class Mapped(NamedTuple):
    """What the map makes of a block."""

    firsts: Block
    """The kernel's values with landmark 0."""
    lengths: Block
    """The squared distances from it."""
    missed: Block
    """What the features lack of each length, which rounding can make negative."""
    features: Block
    """They may be None if they were not asked for."""


class TriangularMap:
    """The map ``mix @ k(landmarks, x) - origin``, where row j of `mix` is 0 beyond column j + 1."""

    def __init__(self, tiler: Tiler, landmarks: Block, mix: Array, origin: Array) -> None:
        self._tiler, self._mix, self._origin = tiler, mix, origin
        self._landmarks = panels.Packed(tiler, tiler.lift(landmarks))
        self._at_first = float(tiler.diagonal(self._landmarks.rows)[0])

    def is_fused(self, compiled: bool, *blocks: Block) -> bool:
        """Tell whether one compiled loop does all the work, a tile of rows at a time."""
        suits = panels.suits(self._tiler, self._landmarks.rows.raw, *blocks)
        return compiled and suits and len(self._mix) < _MOST_FUSED

    def __call__(self, block: Block, compiled: bool, features: bool = False) -> Mapped:
        """Map a block. Its (m, r) `features` come only if they are asked for."""
        if not self.is_fused(compiled, block):
            return self._in_strips(block, compiled)
        return self._fused(block, features)[0]

    def moments(
        self, block: Block, compiled: bool, weights: Block | None, reach: Array
    ) -> tuple[Mapped, Moments]:
        """Map a block, and sum the weighted moments of its features.

        Of column j of their `squares`, only the diagonal entry and the first ``reach[j]`` above it
        are sure to be summed.
        """
        if not self.is_fused(compiled, block):
            mapped = self._in_strips(block, compiled)
            return mapped, block_moments(mapped.features, weights)
        mapped, squares = self._fused(block, False, reach, weights)
        return mapped, Moments(float(squares[0, 0]), squares[0, 1:], squares[1:, 1:])

    def _mapped(self, rows: Lifted, firsts: Block, norms: Block, features: Block | None) -> Mapped:
        lengths = self._tiler.diagonal(rows) - 2 * firsts + self._at_first
        return Mapped(firsts, lengths, lengths - norms, features)

    def _in_strips(self, block: Block, compiled: bool) -> Mapped:
        """Multiply a strip of the mix at a time, which leaves out most of the triangle's zeros."""
        rows, rank = self._tiler.lift(block), len(self._mix)
        landmarks = self._landmarks
        if not isinstance(block, np.ndarray):
            landmarks = panels.Packed(self._tiler, moved(landmarks.rows, block))
        values = panels.tile(landmarks, panels.Packed(self._tiler, rows), compiled)
        xp, mix = namespace(block), beside(block, self._mix)
        features = xp.empty_like(values[1:])
        for strip in spans(rank, max(48, rank // 64 * 8)):
            end = strip.stop + 1
            xp.matmul(mix[strip, :end], values[:end], out=features[strip])
            features[strip] -= beside(block, self._origin[strip, None])
        return self._mapped(rows, values[0], squared_norms(features.T), features.T)

    @functools.cached_property
    def _square(self) -> tuple[Array, Array]:
        """The mix and the origin for the compiled loop, whose feature 0 is 0."""
        count, size = len(self._mix) + 1, panels.rounded_up(len(self._mix) + 1, panels.ROWS)
        mix, origin = np.zeros((size, size)), np.zeros(size)
        mix[1:count, :count], origin[1:count] = self._mix, self._origin
        return mix, origin

    def _fused(
        self, block: Array, kept: bool, reach: Array | None = None, weights: Block | None = None
    ) -> tuple[Mapped, Array]:
        """Run the compiled loop, which either keeps the features or, with `reach`, may sum them."""
        packed = panels.Packed.of(self._tiler, block)
        pairing = panels.Pairing.of(self._landmarks, packed)
        m, count, size = len(block), len(self._mix) + 1, pairing.rows
        out = panels.aligned(size + 2, panels.pitch(m) if kept else native.PITCH)
        out[size:] = 0
        firsts, norms, roots = panels.aligned(3, pairing.columns, zeroed=True)
        roots[:m] = 1 if weights is None else np.sqrt(host(weights))
        squares = panels.aligned(size + 3, 1 if reach is None else size, zeroed=True)
        heights = np.ones(size, np.int64)
        heights[1:count] += 0 if reach is None else reach
        native.features(pairing.shape, reach is not None)(
            *pairing.operands, *self._square, panels.aligned(size, native.PITCH),
            out, out.shape[1], kept, firsts, norms, roots, m if weights is None else 0,
            heights.reshape(-1, panels.ROWS).max(axis=1), squares, squares[-1],
        )  # fmt: skip
        np.fill_diagonal(squares[:size], squares[-1])
        features = out[1:count, :m].T if kept else None
        return self._mapped(packed.rows, firsts[:m], norms[:m], features), squares[:count, :count]
