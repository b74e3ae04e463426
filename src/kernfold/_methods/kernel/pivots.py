"""Randomly pivoted Cholesky: a few rows whose images span nearly all of feature space.

The kernel is anchored at one row x₀, as k(x, y) − k(x, x₀) − k(x₀, y) + k(x₀, x₀). That is positive
semi-definite, centres to the same matrix, and has no large constant part to swamp the digits.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ... import kernels
from ..._arrays import Array, Block, stacked
from ..._engines import panels, tall
from ..._engines.tiles import Tiler
from ..._engines.triangular import TriangularMap
from .problem import UNIT, Problem, check_finite


@dataclass(frozen=True)
class PivotFeatures:
    """Coordinates of a row's image, less the anchor's, in an orthonormal basis of the pivots'.

    They are ``mix @ k(landmarks, x) - origin``.

    Attributes
    ----------
    kernel, centre
        As a `Tiler` takes them.
    landmarks : block of shape (r + 1, d)
        The anchor, then the pivots.
    mix : ndarray of shape (r, r + 1)
        Row j is 0 beyond column j + 1, and sums to 0.
    origin : ndarray of shape (r,)
    """

    kernel: kernels._Kernel
    centre: Array
    landmarks: Block
    mix: Array
    origin: Array

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @functools.cached_property
    def map(self) -> TriangularMap:
        """The function that works the features out."""
        return TriangularMap(Tiler(self.kernel, self.centre), self.landmarks, self.mix, self.origin)

    @property
    def rank(self) -> int:
        """The number of features."""
        return len(self.mix)

    def first(self, rank: int) -> "PivotFeatures":
        """Return the map of at most the first `rank` pivots."""
        parts = self.landmarks[: rank + 1], self.mix[:rank, : rank + 1], self.origin[:rank]
        return PivotFeatures(self.kernel, self.centre, *parts)

    def step(self, memory_limit: int) -> int:
        """Return enough rows for a block to outweigh the merging of its r × r moments."""
        # An odd number of panels: rows of a power of 2 in length would share lines of the cache.
        fitting = memory_limit // (64 * (self.rank + 1) * panels.WIDTH)
        return panels.WIDTH * min(max(fitting - 1, 0) | 1, 7 if self.rank < 400 else 15)

    def summing_step(self, problem: Problem, n: int) -> int:
        """Return the rows of a block, for a pass over `n` rows that keeps no features."""
        if not self.map.is_fused(problem.compiled, problem.sample):
            return self.step(problem.request.memory_limit)
        # The features then take no room, and only the copies of the rows limit a block.
        entries = min(2**19, problem.request.memory_limit // 32)
        most = min(8192, entries // problem.rows.shape[1], 2**30 // (self.rank + 1) ** 2)
        return panels.rounded_up(max(min(max(-(-n // 8), 2048), most), 1), panels.WIDTH)

    def __call__(self, block: Block, compiled: bool = True) -> Block:
        """Return the (m, r) features."""
        return self.map(block, compiled, features=True).features


def _inverse(lower: Array) -> Array:
    """Return the inverse of a matrix's lower triangle."""
    return lapack.dtrtri(lower, lower=1)[0] * np.tri(len(lower), dtype=bool)


class PivotSearch:
    """A growing set of pivots, drawn from a pool of rows that can grow too.

    Attributes
    ----------
    positions : ndarray of shape (m,)
        Where the pool's rows lie in the table.
    masses : ndarray of shape (m,)
        The weight in the table that each of them stands for.
    missed : ndarray of shape (m,)
        The squared distance of each from the pivots' span, or 0 where that is rounding noise.
    entries : int
        The kernel values computed so far.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._tiler = problem, problem.tiler
        self._random = np.random.default_rng(0)
        values = problem.sample_values
        medoid = int((values.diagonal() - 2 * values.mean(axis=0)).argmin())
        # The anchor is row 0 of the pool, with no mass.
        self._pool = panels.Packed(self._tiler, self._tiler.lift(problem.sample[[medoid]]))
        self._anchor = self._tiler.diagonal(self._pool.rows)
        self._gains: list[float] = []
        self._features: PivotFeatures | None = None
        self._chosen, self._factor = [0], np.empty((0, 1))
        self.positions, self.masses, self._chances = np.full(1, -1), np.zeros(1), np.ones(1)
        self.missed, self._noise, self.entries = np.zeros(1), np.zeros(1), 0

    @property
    def rank(self) -> int:
        """The number of pivots."""
        return len(self._chosen) - 1

    @property
    def missed_trace(self) -> float:
        """The pool's estimate of what the pivots miss of the table."""
        return float(self.masses @ self.missed)

    def features(self) -> PivotFeatures:
        """Return the feature map of the pivots so far."""
        if self._features is None or self._features.rank != self.rank:
            chosen, mix = np.array(self._chosen), np.zeros((self.rank, self.rank + 1))
            if self.rank:
                mix[:, 1:] = _inverse(self._factor[: self.rank].take(chosen[1:], axis=1).T)
            mix[:, 0] = -mix.sum(axis=1)
            origin = mix[:, 1:] @ (self._anchor[chosen[1:]] - self._anchor[0])
            parts = self._tiler.kernel, self._tiler.centre, self._pool.rows.raw[chosen]
            self._features = PivotFeatures(*parts, mix, origin)
        return self._features

    def variances(self) -> Array:
        """Return the pool's estimate of each feature's sum of squares over the table."""
        return np.array(self._gains)

    def leading_features(self, count: int) -> Array:
        """Return the pool's first `count` features, as a (count, m) array."""
        return self._factor[: min(count, self.rank)]

    def admit(self, positions: Array, chances: Array, pool_chances: Array | float) -> None:
        """Add a random draw of rows to the pool.

        Parameters
        ----------
        positions : ndarray
            Ascending. Those in the pool already are passed over.
        chances : ndarray
            The chance that each had of being drawn, now or before.
        pool_chances : ndarray or float
            The chance that each row of the pool had in this draw.
        """
        known, weights = np.sort(self.positions), self._problem.weights
        new = known.take(known.searchsorted(positions), mode="clip") != positions
        self.positions = np.append(self.positions, positions[new])
        self._chances = np.minimum(np.append(self._chances + pool_chances, chances[new]), 1)
        self.masses = (1.0 if weights is None else weights[self.positions]) / self._chances
        self.masses[0] = 0
        if new.any():
            self._append(self._problem.rows.take(positions[new]))

    def _append(self, block: Block) -> None:
        tiler, old = self._tiler, self._pool.rows.size
        mapped = self.features().map(block, self._problem.compiled, features=True)
        check_finite(mapped.lengths)
        self._pool = panels.Packed(tiler, tiler.lift(stacked(self._pool.rows.raw, block)))
        diagonal = tiler.diagonal(self._pool.rows.cut(slice(old, None)))
        self._anchor = np.append(self._anchor, mapped.firsts)
        self._make_room(self.rank, old)
        self._factor[: self.rank, old:] = mapped.features.T
        sizes = abs(mapped.lengths) + abs(diagonal) + abs(self._anchor[0])
        self._noise = np.append(self._noise, 32 * UNIT * (1 + self.bias / 16) * sizes)
        self.missed = np.append(self.missed, mapped.missed)
        self.missed[self.missed <= self._noise] = 0
        self.entries += (self.rank + 1) * block.shape[0]

    @property
    def bias(self) -> float:
        """The rounding error of a kernel value, in units of the last place."""
        pool = self._pool.rows
        return panels.lost_to_bias(self._tiler, pool.raw, pool.reach, self._problem.compiled)

    def _make_room(self, rank: int, filled: int) -> None:
        if rank > len(self._factor) or filled < self._pool.rows.size:
            larger = np.empty((max(rank + rank // 2, 256), self._pool.rows.size))
            larger[: self.rank, :filled] = self._factor[: self.rank]
            self._factor = larger

    def _anchored(self, a: Array, whole: bool) -> Array:
        """Return the anchored kernel of some rows of the pool, with all of it or themselves."""
        left, anchor = panels.Packed(self._tiler, self._pool.rows.cut(a)), self._anchor
        right = self._pool if whole else left
        self.entries += len(a) * right.rows.size
        values = panels.tile(left, right, self._problem.compiled) - (anchor if whole else anchor[a])
        values -= (anchor[a] - anchor[0])[:, None]
        return values

    def grow(self, most: int, target: float) -> bool:
        """Add up to `most` pivots, and no more than bring `missed_trace` to `target`.

        Return False if only rounding noise is left to pivot on.
        """
        chances = np.cumsum(np.sqrt(self.masses) * self.missed)
        if not chances[-1] > 0:
            return False
        hits = chances.searchsorted(self._random.random(3 * most) * chances[-1], "right")
        drawn, known = np.flatnonzero(np.bincount(hits)), self._factor[: self.rank]
        own, core = known.take(drawn, axis=1), self._anchored(drawn, whole=False)
        core -= own.T @ own
        # A pivot far weaker than another row on offer would magnify that row's rounding error.
        floor = max(1e-3 * core.diagonal().max(), np.sort(self._noise[drawn])[len(drawn) // 2])
        lower, order, count, _ = lapack.dpstrf(core.T, tol=floor, lower=1, overwrite_a=1)
        order = order[: min(count, most)] - 1
        if not len(taken := drawn[order]):
            self.missed[drawn] = 0
            return True
        new = self._anchored(taken, whole=True)
        new -= tall.combine(known.T, own[:, order], self._problem.rows.n_jobs).T
        self._make_room(self.rank + len(new), new.shape[1])
        rows = self._factor[self.rank : self.rank + len(new)]
        np.matmul(_inverse(lower[: len(new), : len(new)]), new, out=rows)
        squares = np.square(rows, out=new)
        gains = squares @ self.masses
        count = int((np.cumsum(gains) < self.missed_trace - target).sum()) + 1
        self._gains += gains[:count].tolist()
        self._chosen += taken[:count].tolist()
        self.missed -= squares[:count].sum(axis=0)
        self.missed[self.missed <= self._noise] = 0
        self.missed[taken[:count]] = 0
        return True
