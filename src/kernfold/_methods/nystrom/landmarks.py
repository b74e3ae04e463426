"""The chooser of landmarks that serve all the rows alike. `strata.py` has those that do not.

Landmarks start as the pivots of a randomly pivoted Cholesky factorisation, which are rows of the
table. Pivots are the best landmarks where little of the trace is left, since the error then lies in
a table's tails. Where much is left, k-means refines them into means of rows, which serve its bulk.

| a caller that needs | asks for |
|---|---|
| a residual trace | `rounds_to_trace`, and then `cholesky.features()` |
| one rank | `of_rank`, or `grow_to_rank` for pivots alone |
| the least rank that is good enough | `for_trial` at each rank, then `extended` if need be |
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block
from ..._runtime import progress
from .. import rounding
from ..kernel_matrix import KernelMatrix
from ..sampling import sampled_positions
from . import kmeans
from .cholesky import PivotedCholesky
from .error_estimate import ImportanceSample
from .features import NystromFeatures, features_of
from .memory import most_landmarks
from .pool import Pool
from .subsample import Subsample
from .trend import PivotTrend

FEWEST_ROWS_PER_MEAN = 8
"""Means of fewer of the table's rows give the leading directions a larger error than rows do."""

_MARGINS = (3, 6, 32, 256)
"""How far below its target the pool aims, in each round. Rows outside it are served less well."""

_FIRST_SCREEN = 4096
"""The rows that are screened at first. All are, if those turn up much that the pool lacks."""

_SCREENING_LEAD = 1e4
"""The table is screened while the residual trace is still so many times its aim, since a pass with
few pivots is cheap. But the trace must by then be as many times below `TraceTarget.scale`."""

_ROWS_PER_PIVOT = 5
"""A pool with so many rows for each pivot predicts the table's residual trace."""

_FEWEST_ROWS_PER_PIVOT = 3
"""So many are enough to choose pivots from, if their residual trace need not be predicted."""

_SMALLEST_POOL = 1000
"""A pool of fewer rows would save no time that anyone notices."""

_ROWS_PER_SEED = 6
"""The rows from which k-means++ draws each of its seeds."""


class TraceTarget(NamedTuple):
    """What a caller wants of the residual trace, which is that of K less its approximation."""

    aim: float
    """Pivots are added until the trace is this small."""
    acceptable: float
    """If they must stop sooner, the largest trace that is still of use."""
    scale: float
    """The size of what the trace is small beside."""


class LandmarkChooser:
    """Chooses the landmarks of one kernel matrix. What one call has found, later ones build on.

    Parameters
    ----------
    matrix : KernelMatrix
    greedy : bool
        Whether `rounds_to_trace` should favour the rows that are served worst, as suits a trace
        that is to fall by many digits.

    Attributes
    ----------
    room : int
        The highest rank that the memory limit allows.
    subsample : Subsample
        The rows that k-means works on, and that a caller may try the landmarks on.
    """

    def __init__(self, matrix: KernelMatrix, greedy: bool) -> None:
        self._matrix = matrix
        self._greedy = greedy
        self._started_pool: Pool | None = None
        self._trial_pivots: NystromFeatures | None = None
        self.room = most_landmarks(matrix.memory_limit, matrix.width)
        self.subsample = Subsample(matrix)

    @property
    def _pool(self) -> Pool:
        if self._started_pool is None:
            self._started_pool = Pool(self._matrix)
        return self._started_pool

    @property
    def cholesky(self) -> PivotedCholesky:
        """The factorisation of the pool, which starts when it is first asked for."""
        return self._pool.cholesky

    @property
    def trend(self) -> PivotTrend:
        """How the residual trace has fallen so far."""
        return PivotTrend(tuple(self._pool.history))

    @property
    def trace_rounding(self) -> float:
        """The residual trace that rounding alone can give."""
        return rounding.of_squared_length(self.trend.first_trace / 2, self.cholesky.cancellation)

    def release_pivots(self) -> None:
        """Let go of the pool, which may take most of the memory limit. A later call starts anew."""
        self._started_pool = None

    def _add_pivots(self, most_rank: int, target: float, predicts_trace: bool) -> bool:
        """Add a batch of pivots. Return False if only rounding noise is left to pivot on."""
        self._pool.keep_rows_per_pivot(
            _ROWS_PER_PIVOT if predicts_trace else _FEWEST_ROWS_PER_PIVOT
        )
        cholesky = self.cholesky
        progress.describe(f"rank {cholesky.rank}")
        has_grown = cholesky.add_batch(most_rank, target, self._greedy and predicts_trace)
        self._pool.history.append((cholesky.rank, cholesky.residual_trace))
        return has_grown

    def grow_to_rank(self, rank: int) -> None:
        """Add pivots up to `rank`, or until there is nothing left to gain."""
        while self.cholesky.rank < rank and self._add_pivots(rank, 0.0, predicts_trace=False):
            pass

    def grow_to_trace(self, trace: float, most_rank: int) -> None:
        """Add pivots up to `most_rank`, until the pool's own residual trace is down to `trace`."""
        while self.cholesky.rank < most_rank and self.cholesky.residual_trace > trace:
            if not self._add_pivots(most_rank, trace, predicts_trace=True):
                break

    def rounds_to_trace(
        self, target: Callable[[], TraceTarget], most_rank: int, free_rank: int
    ) -> Iterator[bool]:
        """Add pivots until the whole table's residual trace should meet a target, in rounds.

        After each round, yield whether the pool promises an acceptable trace. The caller checks
        that on the table. If it asks for another round, the rows that were served worst join the
        pool, and the pool aims lower.

        Parameters
        ----------
        target : callable
            It is asked before each batch, since it may depend on what the pivots have shown.
        most_rank : int
        free_rank : int
            From this rank on, give up as soon as the trend says that `most_rank` will not do.
        """
        for number, margin in enumerate(_MARGINS):
            if number:
                self._pool.screen(self._matrix.n)
            yield self.grow_to_target(target, most_rank, free_rank, margin)

    def grow_to_target(
        self, target: Callable[[], TraceTarget], most_rank: int, free_rank: int, margin: float
    ) -> bool:
        """Do one round of `rounds_to_trace`, in which the pool aims `margin` times too low."""
        cholesky = self.cholesky
        while True:
            wanted = target()
            aim = max(wanted.aim / margin, self.trace_rounding / 4)
            acceptable = max(wanted.acceptable / margin, self.trace_rounding)

            next_stop = aim
            if not self._pool.has_screened and self._pool.even_share < 1:
                next_stop = max(aim, min(_SCREENING_LEAD * aim, wanted.scale / _SCREENING_LEAD))
                if cholesky.residual_trace <= next_stop:
                    self._screen_once()
                    continue

            is_doubtful = free_rank < most_rank and self._cost_to_reach(acceptable) > most_rank
            is_hopeless = is_doubtful and cholesky.rank >= free_rank
            is_finished = (
                cholesky.residual_trace <= aim or cholesky.rank >= most_rank or is_hopeless
            )
            if is_finished or not self._add_pivots(most_rank, next_stop, not is_doubtful):
                return cholesky.residual_trace <= acceptable * math.sqrt(margin)

    def _cost_to_reach(self, trace: float) -> float:
        """Return the cost of reaching a trace, as the rank that would cost as much from nothing."""
        # The trend understates the pivots that are lacking, and those in hand are partly paid for.
        lacking = 1.3 * (self.trend.rank_for(trace) - self.cholesky.rank)
        return lacking + 0.6 * self.cholesky.rank

    def _screen_once(self) -> None:
        """Screen some rows of the table, and then all if those fared far worse than the pool."""
        n = self._matrix.n
        surprise = self._pool.screen(_FIRST_SCREEN)
        # The less of the table that those rows cover, the more a surprise in them implies.
        if surprise > max(2.5, 48 * _FIRST_SCREEN / n) and n > 2 * _FIRST_SCREEN:
            self._pool.screen(n)

    def of_rank(self, rank: int) -> NystromFeatures:
        """Return landmarks of a rank that will leave much of the trace, from the pool's pivots.

        Their rank is lower only if the pool has nothing but rounding noise left.
        """
        means = self._means_from_few(self.cholesky.features(), rank)
        if means is not None:
            return means
        self.grow_to_rank(rank)
        pivots = self.cholesky.features()
        self.release_pivots()
        return self.refined(pivots)

    def for_trial(self, rank: int) -> NystromFeatures:
        """Do as `of_rank` does for one rising rank after another, from the subsample alone.

        Each call starts from the pivots, and not from the last call's means: beside means, a new
        landmark would win no rows of its own.
        """
        pivots = self._trial_pivots
        means = None if pivots is None else self._means_from_few(pivots, rank)
        if means is not None:
            return means
        lacking = rank - (0 if pivots is None else pivots.rank)
        rows = self.subsample.fresh_rows(max(_FEWEST_ROWS_PER_PIVOT * lacking, _SMALLEST_POOL))
        weights = np.full(rows.shape[0], self._matrix.total_weight / rows.shape[0])
        self._trial_pivots = self._with_more_pivots(pivots, rank, rows, weights)
        return self.refined(self._trial_pivots)

    def extended(
        self, features: NystromFeatures, rank: int, sample: ImportanceSample
    ) -> NystromFeatures:
        """Add pivots to landmarks that proved too few, from rows drawn from the whole table.

        These are not refined, lest a small group that the subsample lacks lose its landmark.
        """
        offered = sample.thinned(max(4 * (rank - features.rank), _SMALLEST_POOL))
        return self._with_more_pivots(features, rank, offered.rows, offered.weights)

    def _with_more_pivots(
        self, features: NystromFeatures | None, rank: int, rows: Block, weights: Array
    ) -> NystromFeatures:
        """Add pivots to any landmarks, up to `rank`, from a pool of these weighted rows."""
        cholesky = PivotedCholesky(self._matrix, features)
        cholesky.add_rows(rows, weights)
        while cholesky.rank < rank and cholesky.add_batch(rank, 0.0, greedy=False):
            pass
        return cholesky.features()

    def refined(
        self,
        pivots: NystromFeatures,
        fewest_rows: int = FEWEST_ROWS_PER_MEAN,
        from_subsample: bool = True,
    ) -> NystromFeatures:
        """Move pivots to the means of their rows, if the kernel suits and each has `fewest_rows`.

        Without `from_subsample`, only the rows that k-means needs are fetched.
        """
        matrix = self._matrix
        has_rows = matrix.n >= fewest_rows * (pivots.rank + 1)
        if not (pivots.rank and has_rows and kmeans.suits(matrix)):
            return pivots
        if from_subsample:
            rows = self._rows_for_means(pivots.rank)
        else:
            size = kmeans.ROWS_PER_MEAN * pivots.rank
            rows = matrix.rows.sampled(sampled_positions(matrix.n, matrix.weights, size, seed=0))
        return features_of(matrix, self._moved_to_means(pivots.landmarks, rows)) or pivots

    def _means_from_few(self, pivots: NystromFeatures, rank: int) -> NystromFeatures | None:
        """Run k-means from some pivots and further seeds, if the pivots are at most half of all."""
        matrix = self._matrix
        if not (kmeans.suits(matrix) and 0 < 2 * pivots.rank <= rank):
            return None
        rows = self._rows_for_means(rank)
        seeds = kmeans.seeded(matrix, pivots.landmarks, rows[: _ROWS_PER_SEED * rank], rank + 1)
        if seeds is None:
            return None
        has_rows = matrix.n >= FEWEST_ROWS_PER_MEAN * len(seeds)
        return features_of(matrix, self._moved_to_means(seeds, rows) if has_rows else seeds)

    def _moved_to_means(self, landmarks: Array, rows: Block) -> Array:
        """Return the landmarks after k-means, or as they are if the kernel is too narrow for it."""
        means = kmeans.lloyd(self._matrix, landmarks, rows)
        return means if kmeans.are_better_than_rows(self._matrix, means, rows) else landmarks

    def _rows_for_means(self, rank: int) -> Block:
        size = min(kmeans.ROWS_PER_MEAN * (rank + 1), 2 * self._matrix.n)
        return self.subsample.beyond_the_trials(size)
