"""The eigenvectors that the training scores are multiples of, on any engine."""

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..._arrays import Array, Block, cast, is_tensor, namespace, rounded_up, to_device
from ..._engines import Rows
from ..._engines.base import rows_per_block
from ..._moments.sums import Moments, block_moments
from ...errors import NotFittedError
from ..copies import table_fingerprint

LONGEST_BLOCK = 32768
"""The most rows of a block of scores. They are so narrow that shorter blocks are mostly Python."""

_MOST_FOLDED = 128
"""NumPy works along short rows several times slower, so up to so many are folded into one."""

_MOST_AT_ONCE = 2**28
"""On a device, eigenvectors of more bytes than this are made only when they are asked for."""


def folded(block: Block) -> Block:
    """Return the block with many of its rows in each row."""
    return block.reshape(-1, math.gcd(len(block), _MOST_FOLDED) * block.shape[1])


def _times(factors: Array, block: Block) -> Block:
    """Return each column times its factor."""
    long_rows = folded(block)
    repeated = to_device(np.resize(factors, long_rows.shape[1]), like=block)
    return (long_rows * repeated).reshape(block.shape)


def affine(mix: Array, origin: Array, block: Block) -> Block:
    """Return ``block @ mix - origin``."""
    return block @ to_device(mix, like=block) - to_device(origin, like=block)


def peaks(block: Block, weights: Block | None = None) -> Block:
    """Return each column's first entry of largest magnitude, among the rows that have a weight."""
    if weights is not None:
        block = block * to_device(weights > 0, like=block)[:, None]
    if is_tensor(block):
        return block.gather(0, abs(block).argmax(0)[None])[0]
    width = block.shape[1]
    most = folded(block).max(axis=0).reshape(-1, width).max(axis=0)
    least = folded(block).min(axis=0).reshape(-1, width).min(axis=0)
    if (most != -least).all():
        return _larger(most, least)
    # The largest and the least tie, so their order decides.
    return block[abs(block).argmax(0), np.arange(width)]


def _larger(a: Block, b: Block) -> Block:
    return namespace(a).where(abs(b) > abs(a), b, a)


class FromScores(NamedTuple):
    """The map from a block of scores to the same rows of the eigenvectors."""

    roots: Array
    """What divides each component's scores. Further columns are 0, and get fixed noise."""
    mix: Array | None = None
    origin: Array | None = None
    """Any affine map that follows."""

    def of_block(self, block: Block, positions: Any) -> Block:
        """Return the rows of the eigenvectors, in float64."""
        nonzero = len(self.roots)
        zero = block.shape[1] - nonzero
        vectors = _times(np.r_[1 / self.roots, np.zeros(zero)], block)
        if zero:
            source = np.random.Generator(np.random.PCG64(0).advance(int(positions[0]) * zero))
            vectors[:, nonzero:] = to_device(source.random((len(block), zero)) - 0.5, like=block)
        if self.mix is None or self.origin is None:
            return vectors
        return affine(self.mix, self.origin, vectors)

    def _moments(self, block: Block, positions: Any, weights: Block | None) -> Moments:
        return block_moments(self.of_block(block, positions), weights)

    def _peaks(self, dtype: Any, block: Block, positions: Any, weights: Block | None) -> Block:
        return peaks(
            cast(self.of_block(block, positions), dtype), weights
        )  # Rounding can make a tie.

    def orthonormal(self, scores: Rows, weights: Array | None) -> "FromScores":
        """Return the map whose columns are centred, and each orthogonal to those before it.

        That takes the rounding of the large components out of the small ones, and makes null
        vectors of the noise. If there is no room for all, the last one is constant.
        """
        n, width = scores.shape
        columns = (scores.positions(), weights)
        moments = scores.reduce(self._moments, Moments.merge, *columns, step=_step(width))
        present = n if weights is None else np.count_nonzero(weights)
        centred = max(min(width, present - 1), len(self.roots))  # n rows have n − 1 directions.
        mix = np.zeros((width, width))
        if centred:
            upper = linalg.cholesky(moments.scatter[:centred, :centred])
            mix[:centred, :centred] = linalg.inv(upper)
        origin = moments.mean @ mix
        origin[centred : centred + 1] = -(moments.count**-0.5)
        return self._replace(mix=mix, origin=origin)

    def peaks(self, scores: Rows, weights: Array | None) -> Array:
        """Return the first entry of largest magnitude in each eigenvector."""
        work = functools.partial(self._peaks, scores.dtype)
        step = _step(scores.shape[1])
        return scores.reduce(work, _larger, scores.positions(), weights, step=step)

    def flipped(self, signs: Array) -> "FromScores":
        """Return the map that multiplies each eigenvector by ±1, for scores that have been."""
        if self.mix is None or self.origin is None:
            return self
        of_scores = np.where(np.arange(len(signs)) < len(self.roots), signs, 1)
        return self._replace(mix=of_scores[:, None] * self.mix * signs, origin=self.origin * signs)

    def of(self, scores: Rows) -> Any:
        """Return the eigenvectors, in an array of the scores' kind."""
        width = scores.shape[1]
        return scores.map(self.of_block, scores.positions(), step=_step(width), width=width)


def _step(width: int) -> int:
    rows = rows_per_block(width, least=512, most=LONGEST_BLOCK)
    return rounded_up(rows, _MOST_FOLDED)


@dataclass(frozen=True)
class OnDemand:
    """Eigenvectors that are not made yet. The scores are the caller's too, who may change them."""

    scores: Rows
    from_scores: FromScores
    fingerprint: int

    def made(self) -> Any:
        """Return the eigenvectors."""
        if table_fingerprint(self.scores) != self.fingerprint:
            raise NotFittedError(
                "The eigenvectors_ of a large fit on a device are made on demand, from the scores "
                "that fit_transform returned, and those have been changed in place. Read them "
                "before that, or divide the result of transform by the roots of eigenvalues_."
            )
        return self.from_scores.of(self.scores)


def eigenvectors_of(scores: Rows, from_scores: FromScores, memory_limit: int) -> Any:
    """Return the eigenvectors, or `OnDemand` if they would take much of a device's memory."""
    size = math.prod(scores.shape) * scores.dtype.itemsize
    if scores.device is None or size <= min(_MOST_AT_ONCE, memory_limit // 4):
        return from_scores.of(scores)
    return OnDemand(scores, from_scores, table_fingerprint(scores))


def made(vectors: Any) -> Any:
    """Return the array of what `eigenvectors_of` gave."""
    return vectors.made() if isinstance(vectors, OnDemand) else vectors
