"""Features of rows that are a triangular mix of their kernel values with some landmarks."""

import functools
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Block, beside, host, namespace, spans, squared_norms
from . import panels
from .moments import Moments, block_moments
from .native import features as native
from .native.tiles import WIDTH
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
    features: Block | None
    moments: Moments | None
    """Of their `squares`, only the upper triangle counts."""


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

    def __call__(
        self,
        block: Block,
        compiled: bool,
        features: bool = False,
        moments: bool = False,
        weights: Block | None = None,
    ) -> Mapped:
        """Map a block. Its (m, r) `features`, or their weighted `moments`, come only if asked for."""
        rows = self._tiler.lift(block)
        if self.is_fused(compiled, block):
            firsts, norms, found, sums = self._fused(rows, features, moments, weights)
        else:
            firsts, found = self._in_strips(rows, compiled)
            norms, sums = squared_norms(found), block_moments(found, weights) if moments else None
        lengths = self._tiler.diagonal(rows) - 2 * firsts + self._at_first
        return Mapped(firsts, lengths, lengths - norms, found if features else None, sums)

    def _in_strips(self, rows: Lifted, compiled: bool) -> tuple[Block, Block]:
        """Multiply a strip of the mix at a time, which leaves out most of the triangle's zeros."""
        block, rank = rows.raw, len(self._mix)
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
        return values[0], features.T

    @functools.cached_property
    def _square(self) -> tuple[Array, Array]:
        """The mix and the origin for the compiled loop, whose feature 0 is 0."""
        count, size = len(self._mix) + 1, panels.rounded_up(len(self._mix) + 1, panels.ROWS)
        mix, origin = np.zeros((size, size)), np.zeros(size)
        mix[1:count, :count], origin[1:count] = self._mix, self._origin
        return mix, origin

    def _fused(
        self, rows: Lifted, features: bool, moments: bool, weights: Block | None
    ) -> tuple[Array, Array, Array, Moments | None]:
        assert not (features and moments)
        pairing = panels.Pairing.of(self._landmarks, panels.Packed(self._tiler, rows))
        m, count, size = rows.size, len(self._mix) + 1, pairing.rows
        out = panels.aligned(size + 2, panels.pitch(m) if features else native.PITCH)
        out[size:] = 0
        firsts, norms, roots = panels.aligned(3, pairing.columns, zeroed=True)
        roots[:m] = 1 if weights is None else np.sqrt(host(weights))
        squares = panels.aligned(size + 2, size if moments else 1, zeroed=True)
        native.features(pairing.shape, moments)(
            *pairing.operands, *self._square, panels.aligned(size, native.PITCH),
            out, out.shape[1], features, firsts, norms,
            roots, m // WIDTH * WIDTH if weights is None else 0, squares,
        )  # fmt: skip
        sums = None
        if moments:
            sums = Moments(float(squares[0, 0]), squares[0, 1:count], squares[1:count, 1:count])
        return firsts[:m], norms[:m], out[1:count, :m].T, sums
