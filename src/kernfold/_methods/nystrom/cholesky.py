"""Randomly pivoted Cholesky: a few rows whose images span nearly all of feature space.

See Chen, Epperly, Tropp and Webber, "Randomly pivoted Cholesky" (arXiv:2207.06503). Here the pivots
are drawn in batches, from a weighted pool of rows that stands for the table. On a device the
pool and its features stay there, and the host has a few numbers for each of its rows.
"""

import math

import numpy as np
from scipy.linalg import lapack

from ..._arrays import Array, Block, all_to_host, namespace, picked, stacked, to_host
from ..._backends.operands import Operand
from ..._solvers.vectors import vectors_for
from .. import rounding
from ..kernel_matrix import KernelMatrix, check_finite
from .features import NystromFeatures, in_greedy_order, triangular_inverse
from .memory import most_landmarks

_DRAWN_IF_GREEDY = 3.0
"""The rows that are drawn for each pivot, of which the best are taken. So much choice reaches a
table's tails sooner, which an exact fit needs."""

_DRAWN = 1.3
"""The same where most of the trace will be left. More choice would spend pivots on stray rows, and
about double the error at a given rank."""

_WEAKEST = 1e-3
"""The least share of the best row on offer that a pivot may gain. It magnifies rounding so much."""


def _anchor_alone(matrix: KernelMatrix) -> NystromFeatures:
    """Return the features of rank 0, anchored at the sample's row nearest to its mean image."""
    values = matrix.sample_values
    medoid = int((values.diagonal() - 2 * values.mean(axis=0)).argmin())
    evaluator = matrix.evaluator
    anchor = matrix.sample[[medoid]]
    return NystromFeatures(
        evaluator.kernel, evaluator.centre, anchor, np.empty((0, 1)), np.empty(0)
    )


class PivotedCholesky:
    """A growing set of pivots, drawn from a pool of rows that can grow too.

    It goes on from any `earlier` landmarks, or else starts from an anchor in the midst of the rows.

    Attributes
    ----------
    rank : int
        The number of pivots.
    weights : ndarray of shape (m,)
        The weight in the table that each row of the pool stands for.
    residual_diagonal : ndarray of shape (m,)
        The squared distance of each from the pivots' span, or 0 where that is rounding noise.
    """

    def __init__(self, matrix: KernelMatrix, earlier: NystromFeatures | None = None) -> None:
        self._matrix = matrix
        self._start_from(earlier or _anchor_alone(matrix))
        self._random = np.random.default_rng(self.rank)
        self._vectors = vectors_for(matrix.rows.device, matrix.rows.n_jobs)

    def _start_from(self, features: NystromFeatures) -> None:
        """Take on some landmarks, with an empty pool."""
        self._features = features
        self._new_pivots: list[int] = []  # The pool's rows that `_features` does not have yet.
        self.rank = features.rank
        self._pool: Operand
        self._factor: Block = np.empty((self.rank, 0))  # The pool's features, a row for each pivot.
        self._variances = np.zeros(self.rank)  # Its estimate of each one's sum of squares.
        self._anchor_values = np.empty(0)
        self._noise = np.empty(0)
        self.weights = np.empty(0)
        self.residual_diagonal = np.empty(0)

    @property
    def residual_trace(self) -> float:
        """The pool's estimate of the trace of K less its Nyström approximation."""
        return float(self.weights @ self.residual_diagonal)

    @property
    def cancellation(self) -> float:
        """The rounding error of a kernel value, in units of the last place."""
        return self._matrix.backend.rounding(self._pool, self._pool.prepared.largest_row_term)

    def leading_features(self, count: int) -> Array:
        """Return the pool's first `count` features, as a (count, m) array."""
        return to_host(self._factor[: min(count, self.rank)])

    def rank_for(self, trace: float) -> int:
        """Return how many of the pivots it took to bring the residual trace down to `trace`."""
        traces_before = self.residual_trace + np.cumsum(self._variances[::-1])[::-1]
        return int((traces_before > trace).sum())

    def feature_rounding(self) -> float:
        """Return the pool's estimate of what the rounding of the features adds to a residual."""
        matrix = self._matrix
        features = self.features()
        values = matrix.backend.tile(features.operand, matrix.operand(matrix.sample))
        matrix.entries += values.size
        value_norms = np.abs(values).max(axis=1) * math.sqrt(matrix.total_weight)
        return rounding.of_features(features.mix, value_norms, self._variances, self.cancellation)

    def reorder(self) -> None:
        """Put the pivots in the order that magnifies rounding least, and work the pool out again.

        An outlying row may become a pivot after its neighbours in the bulk lie close together. Its
        feature then extrapolates from them, with huge coefficients that cancel.
        """
        features = in_greedy_order(self._matrix, self.features().landmarks, self.cancellation)
        rows = self._pool.block
        weights = self.weights
        self._start_from(features)
        self.add_rows(rows, weights)

    def features(self) -> NystromFeatures:
        """Return the features of the pivots so far."""
        if self._new_pivots:
            self._features = self._with_pivots(self._features, np.array(self._new_pivots))
            self._new_pivots = []
        return self._features

    def _with_pivots(self, old: NystromFeatures, pivots: Array) -> NystromFeatures:
        """Extend the mix by block inversion: the last rows of [A 0; B C]⁻¹ are [−C⁻¹BA⁻¹ C⁻¹]."""
        lower = self._features_of(pivots).T
        inverse = triangular_inverse(lower[:, old.rank :])
        coupling = inverse @ lower[:, : old.rank]
        from_old = to_host(self._vectors.combine(-coupling, old.mix[:, 1:]))
        inverse = to_host(inverse)
        coupling = to_host(coupling)

        mix = np.zeros((self.rank, self.rank + 1))
        mix[: old.rank, : old.rank + 1] = old.mix
        new_rows = mix[old.rank :]
        new_rows[:, old.rank + 1 :] = inverse
        new_rows[:, 1 : old.rank + 1] = from_old
        new_rows[:, 0] = -new_rows.sum(axis=1)

        from_anchor = self._anchor_values[pivots] - old.anchor_diagonal
        origin = np.r_[old.origin, inverse @ from_anchor - coupling @ old.origin]
        landmarks = stacked(old.landmarks, to_host(picked(self._pool.prepared.raw, pivots)))
        return NystromFeatures(old.kernel, old.centre, landmarks, mix, origin)

    def _features_of(self, rows: Array) -> Block:
        """Return the features so far of some rows of the pool, with a column for each."""
        factor = self._factor[: self.rank]
        if isinstance(factor, np.ndarray):
            return factor.take(rows, axis=1)
        return factor[:, self._matrix.on_device(rows)]

    def add_rows(self, block: Block, weights: Array) -> None:
        """Add rows to the pool. The `weights` are those of all its rows."""
        matrix = self._matrix
        features = self.features()
        mapped = features.mapped(block, matrix.backend, keep=True)
        new_features = mapped.features
        mapped = all_to_host(mapped._replace(features=None))
        matrix.entries += (self.rank + 1) * block.shape[0]
        check_finite(mapped.squared_lengths)
        matrix.check_declaration(_WEAKEST * float(mapped.residual_diagonal.min()))

        old_size = len(self.weights)
        self.weights = weights
        self._pool = matrix.operand(stacked(self._pool.block, block) if old_size else block)
        self._make_room(self.rank, old_size)
        self._factor[: self.rank, old_size:] = new_features.T
        self._variances = to_host(self._factor[: self.rank] ** 2 @ matrix.on_device(weights))
        self._anchor_values = np.append(self._anchor_values, mapped.anchor_values)

        diagonal = to_host(self._pool.cut(slice(old_size, None)).diagonal())
        magnitudes = abs(mapped.squared_lengths) + abs(diagonal) + abs(features.anchor_diagonal)
        noise = rounding.of_squared_length(magnitudes, self.cancellation) + 16 * matrix.input_error
        self._noise = np.append(self._noise, noise)
        self.residual_diagonal = np.append(self.residual_diagonal, mapped.residual_diagonal)
        self.residual_diagonal[self.residual_diagonal <= self._noise] = 0

    def _make_room(self, rank: int, filled_columns: int) -> None:
        """Let the factor hold `rank` features of the whole pool, and some more to come."""
        if rank <= len(self._factor) and filled_columns == self._pool.size:
            return
        most = most_landmarks(self._matrix.memory_limit, self._matrix.width)
        with_some_to_come = min(max(rank + rank // 2, 256), most)
        larger = self._vectors.empty(self._pool.size, max(rank, with_some_to_come)).T
        larger[: self.rank, :filled_columns] = self._matrix.on_device(self._factor[: self.rank])
        self._factor = larger

    def _anchored_values(self, rows: Array, with_whole_pool: bool) -> Block:
        """Return the anchored kernel of some rows of the pool, with all of it or themselves."""
        on_device = self._matrix.on_device
        left = self._pool.cut(on_device(rows))
        right = self._pool if with_whole_pool else left
        right_with_anchor = self._anchor_values if with_whole_pool else self._anchor_values[rows]
        self._matrix.entries += left.size * right.size
        values = self._matrix.backend.tile(left, right) - on_device(right_with_anchor)
        values -= on_device(self._anchor_values[rows] - self._features.anchor_diagonal)[:, None]
        return values

    def add_batch(self, most_rank: int, target: float, greedy: bool) -> bool:
        """Add a batch of pivots, up to `most_rank`, and no more than bring the trace to `target`.

        Return False if only rounding noise is left to pivot on.
        """
        # A batch is large enough for BLAS, and small enough for the draws to stay adaptive.
        size = min(most_rank - self.rank, max(48, self.rank // 4) if self.rank else 20)
        drawn = self._drawn(math.ceil((_DRAWN_IF_GREEDY if greedy else _DRAWN) * size))
        if not len(drawn):
            return False
        known = self._features_of(drawn)
        order, lower = self._best_of(drawn, known, size)
        if len(order):
            self._eliminate(drawn[order], known[:, self._matrix.on_device(order)], lower, target)
        else:
            self.residual_diagonal[drawn] = 0
        return True

    def _drawn(self, count: int) -> Array:
        """Return the distinct rows among `count` draws, each by √weight × residual diagonal."""
        cumulative = np.cumsum(np.sqrt(self.weights) * self.residual_diagonal)
        if not cumulative[-1] > 0:
            return np.empty(0, int)
        hits = cumulative.searchsorted(self._random.random(count) * cumulative[-1], "right")
        return np.flatnonzero(np.bincount(hits))

    def _best_of(self, drawn: Array, known: Block, most: int) -> tuple[Array, Array]:
        """Order the drawn rows by greedy pivoting. Return the places of the best, and their factor.

        `known` holds the drawn rows' features so far.
        """
        residual = self._anchored_values(drawn, with_whole_pool=False)
        residual = to_host(residual - known.T @ known)
        typical_noise = np.sort(self._noise[drawn])[len(drawn) // 2]
        floor = max(_WEAKEST * residual.diagonal().max(), typical_noise)
        lower, order, count, _ = lapack.dpstrf(residual.T, tol=floor, lower=1, overwrite_a=1)
        count = min(count, most)
        return order[:count] - 1, lower[:count, :count]

    def _eliminate(self, pivots: Array, known: Block, lower: Array, target: float) -> None:
        """Work out the whole pool's features along new pivots, and keep as many as are needed."""
        residual = self._anchored_values(pivots, with_whole_pool=True)
        residual -= self._vectors.combine(self._factor[: self.rank].T, known).T
        self._make_room(self.rank + len(pivots), self._pool.size)
        features = self._factor[self.rank : self.rank + len(pivots)]
        xp = namespace(features)
        xp.matmul(self._matrix.on_device(triangular_inverse(lower)), residual, out=features)

        squares = xp.square(features, out=residual)
        variances = to_host(squares @ self._matrix.on_device(self.weights))
        falls_short = np.cumsum(variances) < self.residual_trace - target
        pivots = pivots[: int(falls_short.sum()) + 1]
        self._new_pivots += pivots.tolist()
        self.rank += len(pivots)
        self._variances = np.append(self._variances, variances[: len(pivots)])

        self.residual_diagonal -= to_host(squares[: len(pivots)].sum(axis=0))
        self._matrix.check_declaration(_WEAKEST * float(self.residual_diagonal.min()))
        self.residual_diagonal[self.residual_diagonal <= self._noise] = 0
        self.residual_diagonal[pivots] = 0
