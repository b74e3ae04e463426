"""Randomly pivoted Cholesky: a few rows whose images span nearly all of feature space.

See Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv:2207.06503).
"""

import math

import numpy as np
from scipy.linalg import lapack

from ..._arrays import Array, Block, stacked
from ..._backends.llvm.packing import Packed
from ..._solvers import vectors as tall
from ..kernel import bounds
from ..kernel.problem import Problem, check_finite
from .features import NystromFeatures

_OFFERED = {True: 3.0, False: 1.3}
"""The rows drawn for each pivot, of which the best are taken, if greedy and if not.

Greed reaches the tails sooner, which an exact fit needs. Where most of the trace will be left, it
spends pivots on stray rows: the error at a given rank was then about twice as large.
"""

_WEAKEST = 1e-3
"""The least share of the best row on offer that a pivot may gain. It magnifies rounding so much."""


def triangular_inverse(lower: Array) -> Array:
    """Return the inverse of a matrix's lower triangle."""
    return lapack.dtrtri(lower, lower=1)[0] * np.tri(len(lower), dtype=bool)


class PivotedCholesky:
    """A growing set of pivots, drawn from a pool of rows that can grow too.

    It goes on from any earlier `pivots`, or else starts from an anchor in the midst of the rows.

    Attributes
    ----------
    rank : int
        The number of pivots.
    masses : ndarray of shape (m,)
        The weight in the table that each row of the pool stands for.
    residual_diagonal : ndarray of shape (m,)
        The squared distance of each from the pivots' span, or 0 where that is rounding noise.
    """

    def __init__(self, problem: Problem, pivots: NystromFeatures | None = None) -> None:
        self._problem, self._evaluator, values = problem, problem.evaluator, problem.sample_values
        medoid = problem.sample[[int((values.diagonal() - 2 * values.mean(axis=0)).argmin())]]
        self._features = pivots or NystromFeatures(
            self._evaluator.kernel, self._evaluator.centre, medoid, np.empty((0, 1)), np.empty(0)
        )
        self.rank, self._at_anchor = self._features.rank, self._features.map.at_first
        self._random, self._factor = np.random.default_rng(self.rank), np.empty((self.rank, 0))
        self._pool: Packed
        self._gains, self._fresh = list[float](), list[int]()
        self.masses = self.residual_diagonal = self._noise = self._anchor = np.empty(0)

    @property
    def residual_trace(self) -> float:
        """The pool's estimate of the trace of K less its Nyström approximation."""
        return float(self.masses @ self.residual_diagonal)

    def features(self) -> NystromFeatures:
        """Return the feature map of the pivots so far."""
        if self._fresh:
            old, fresh, self._fresh = self._features, np.array(self._fresh), []
            lower = self._factor[: self.rank].take(fresh, axis=1).T
            inverse, mix = (
                triangular_inverse(lower[:, old.rank :]),
                np.zeros((self.rank, self.rank + 1)),
            )
            through, new = inverse @ lower[:, : old.rank], mix[old.rank :]
            mix[: old.rank, : old.rank + 1], new[:, old.rank + 1 :] = old.mix, inverse
            new[:, 1 : old.rank + 1] = tall.combine(
                -through, old.mix[:, 1:], self._problem.rows.n_jobs
            )
            new[:, 0] = -new.sum(axis=1)
            origin = inverse @ (self._anchor[fresh] - self._at_anchor) - through @ old.origin
            parts = (
                stacked(old.landmarks, self._pool.rows.raw[fresh]),
                mix,
                np.r_[old.origin, origin],
            )
            self._features = NystromFeatures(old.kernel, old.centre, *parts)
        return self._features

    def variances(self) -> Array:
        """Return the pool's estimate of each feature's sum of squares over the table."""
        return np.array(self._gains)

    def leading_features(self, count: int) -> Array:
        """Return the pool's first `count` features, as a (count, m) array."""
        return self._factor[: min(count, self.rank)]

    def batch(self, most: int) -> int:
        """Return how many pivots to add at once: enough for BLAS, few enough to stay adaptive."""
        return min(most - self.rank, max(48, self.rank // 4) if self.rank else 20)

    def add(self, block: Block, masses: Array) -> None:
        """Add rows to the pool. The `masses` are those of all its rows."""
        evaluator, old, self.masses = self._evaluator, len(self.masses), masses
        mapped = self.features().map(block, self._problem.backend, features=True)
        check_finite(mapped.lengths)
        self._problem.check_declaration(_WEAKEST * float(mapped.residual_diagonal.min()))
        self._pool = Packed(
            evaluator, evaluator.prepare(stacked(self._pool.rows.raw, block) if old else block)
        )
        diagonal = evaluator.diagonal(self._pool.rows.cut(slice(old, None)))
        self._anchor = np.append(self._anchor, mapped.firsts)
        self._make_room(self.rank, old)
        self._factor[: self.rank, old:] = mapped.features.T
        sizes = abs(mapped.lengths) + abs(diagonal) + abs(self._at_anchor)
        self._noise = np.append(
            self._noise, bounds.length_rounding(sizes, self.bias) + 16 * self._problem.input_error
        )
        self.residual_diagonal = np.append(self.residual_diagonal, mapped.residual_diagonal)
        self.residual_diagonal[self.residual_diagonal <= self._noise] = 0
        self._problem.entries += (self.rank + 1) * block.shape[0]

    @property
    def bias(self) -> float:
        """The rounding error of a kernel value, in units of the last place."""
        pool = self._pool.rows
        return self._problem.backend.lost_to_bias(self._evaluator, pool.raw, pool.max_bias)

    def _make_room(self, rank: int, filled: int) -> None:
        if rank > len(self._factor) or filled < self._pool.rows.size:
            ahead = min(max(rank + rank // 2, 256), self._problem.pivot_room)
            larger = np.empty((max(rank, ahead), self._pool.rows.size))
            larger[: self.rank, :filled] = self._factor[: self.rank]
            self._factor = larger

    def _anchored(self, a: Array, whole: bool) -> Array:
        """Return the anchored kernel of some rows of the pool, with all of it or themselves."""
        left, anchor = Packed(self._evaluator, self._pool.rows.cut(a)), self._anchor
        right = self._pool if whole else left
        self._problem.entries += len(a) * right.rows.size
        values = self._problem.backend.tile(left, right) - (anchor if whole else anchor[a])
        values -= (anchor[a] - self._at_anchor)[:, None]
        return values

    def grow(self, most: int, target: float, greedy: bool) -> bool:
        """Add up to `most` pivots, and no more than bring `residual_trace` to `target`.

        Return False if only rounding noise is left to pivot on.
        """
        chances = np.cumsum(np.sqrt(self.masses) * self.residual_diagonal)
        if not chances[-1] > 0:
            return False
        draws = self._random.random(math.ceil(_OFFERED[greedy] * most))
        hits = chances.searchsorted(draws * chances[-1], "right")
        drawn, known = np.flatnonzero(np.bincount(hits)), self._factor[: self.rank]
        own, core = known.take(drawn, axis=1), self._anchored(drawn, whole=False)
        core -= own.T @ own
        floor = max(_WEAKEST * core.diagonal().max(), np.sort(self._noise[drawn])[len(drawn) // 2])
        lower, order, count, _ = lapack.dpstrf(core.T, tol=floor, lower=1, overwrite_a=1)
        order = order[: min(count, most)] - 1
        if not len(taken := drawn[order]):
            self.residual_diagonal[drawn] = 0
            return True
        new = self._anchored(taken, whole=True)
        new -= tall.combine(known.T, own[:, order], self._problem.rows.n_jobs).T
        self._make_room(self.rank + len(new), new.shape[1])
        rows = self._factor[self.rank : self.rank + len(new)]
        np.matmul(triangular_inverse(lower[: len(new), : len(new)]), new, out=rows)
        squares = np.square(rows, out=new)
        gains = squares @ self.masses
        count = int((np.cumsum(gains) < self.residual_trace - target).sum()) + 1
        self._gains += gains[:count].tolist()
        self._fresh += taken[:count].tolist()
        self.rank += len(taken[:count])
        self.residual_diagonal -= squares[:count].sum(axis=0)
        self._problem.check_declaration(_WEAKEST * float(self.residual_diagonal.min()))
        self.residual_diagonal[self.residual_diagonal <= self._noise] = 0
        self.residual_diagonal[taken[:count]] = 0
        return True
