"""A sample that stands in for the table while the pivots are chosen and judged.

The error of a set of pivots barely depends on the number of rows, so it can be foreseen here, at a
cost that does not grow with the table.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._arrays import Array, Block, stacked
from ..._backends.llvm.packing import Backend
from ..._backends.two_sided import TwoSided
from ..._engines import Rows, rows_of
from ..._solvers.davidson import Preconditioner, start_width
from ..._solvers.dense import leading
from ..kernel.problem import Problem
from . import kmeans as lloyd
from . import rank_search as ladder
from .cholesky import PivotedCholesky
from .covariance import Span
from .error_estimate import Witnesses, exact_images
from .features import NystromFeatures
from .importance_sampling import Screening

_TRIAL_WITNESSES, _TRIAL_EXACT_ROWS = 768, 256

_TAIL, _MOST_STEERING = 0.08, 200
"""A step leaves at least the share of the last value wanted at which the preconditioner's own end.
It is lengthened until that is so small, or until it would cost as much as the passes that it saves.
"""

_UNSEEN = 20
"""A sample is sure to show any group that should have so many rows in it."""

_MOST_ROUNDING = 4e-6
"""So much lets `transform`, which is in float64, repeat the training scores to about 1e-5."""

_LEAST_IN_SINGLE = 1e-4
"""Below this share of λ_max, float32 leaves a component too few digits."""


@dataclass(frozen=True)
class Trial:
    """What the sample says of some pivots."""

    pivots: NystromFeatures
    backend: Backend
    """In float32, if that is accurate enough."""
    known: Preconditioner
    """An approximation of the scatter of the features."""
    mean: Array
    count: int
    """The components that seem to be wanted."""
    error: float
    """The largest residual to expect, over its `Request.error_scales`. It is infinite if the pivots
    are too few for the components."""
    rounding: float
    """What the backend's rounding adds to a residual, over λ_max."""
    distance: float
    """The mean squared distance, in feature space, from the nearest landmark."""


class Miniature:
    """Rows drawn by their weight, with replacement, so that any run of them is a sample too."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._random = problem, np.random.default_rng(0)
        self._rows, self._offered = problem.sample[:0], 0
        self._size = ladder.trial_rows(problem.n)
        room = problem.request.memory_limit / (64 * max(problem.width, 1))
        self._room = int(max(min(room, 8 * problem.n), 256))
        self._size = min(self._size, self._room * 2 // 3)

    def rows(self, size: int) -> Block:
        """Return the first `size` rows, or as many as there is room for."""
        problem, held = self._problem, self._rows.shape[0]
        if held < min(size, self._room):
            lacking = min(max(size - held, self._size), self._room - held)
            shares = None if problem.weights is None else problem.weights / problem.total
            drawn = problem.rows.take(self._random.choice(problem.n, lacking, p=shares))
            self._rows = stacked(self._rows, drawn) if held else drawn
        return self._rows[:size]

    def release(self) -> None:
        """Let go of the rows, to make room for the passes over the table."""
        self._rows, self._offered = self._problem.sample[:0], 0

    def _table(self, size: int) -> Rows:
        return rows_of(self.rows(size), self._problem.rows.n_jobs).unchecked()

    def grown(
        self, pivots: NystromFeatures | None, rank: int, witnesses: Witnesses | None = None
    ) -> NystromFeatures:
        """Add pivots up to `rank`, drawn from any `witnesses`, or else from the sample."""
        problem, cholesky = self._problem, PivotedCholesky(self._problem, pivots)
        if witnesses is None:
            # The trials' rows are left out, lest they flatter the pivots that they judge.
            size = max(3 * (rank - cholesky.rank), 1000)
            self._offered += size
            rows = self.rows(self._size + self._offered)[-size:]
            cholesky.add(rows, np.full(rows.shape[0], problem.total / rows.shape[0]))
        else:
            offered = witnesses.thinned(max(4 * (rank - cholesky.rank), 1000))
            cholesky.add(offered.rows, offered.masses)
        while cholesky.rank < rank and cholesky.grow(cholesky.batch(rank), 0.0, False):
            pass
        return cholesky.features()

    def _cell_rows(self, rank: int) -> Block:
        size = min(lloyd.ROWS_A_MEAN * (rank + 1), 2 * self._problem.n)
        return self.rows(self._size + size)[-size:]

    def settled(self, pivots: NystromFeatures, fewest: int = lloyd.FEWEST) -> NystromFeatures:
        """Move the pivots to better places, where the kernel allows."""
        if not (pivots.rank and lloyd.suits(self._problem)):
            return pivots
        rows = self._cell_rows(pivots.rank)
        return lloyd.settled(self._problem, pivots.landmarks, rows, fewest) or pivots

    def spread(self, seeds: NystromFeatures, rank: int) -> NystromFeatures | None:
        """Return `rank` settled pivots, from some `seeds` and rows far from them, if that works."""
        if not (lloyd.suits(self._problem) and 0 < 2 * seeds.rank <= rank):
            return None
        rows = self._cell_rows(rank)
        landmarks = lloyd.spread(self._problem, seeds.landmarks, rows[: 6 * rank], rank)
        return None if landmarks is None else lloyd.settled(self._problem, landmarks, rows)

    def steered(self, trial: Trial, size: int) -> Trial:
        """Return the trial with a better preconditioner: long enough, and from `size` rows."""
        known, rank = trial.known, trial.pivots.rank
        span = Span(self._problem, trial.pivots, trial.backend, self._table(ladder.trial_rows(0)))
        span.mean, width = trial.mean, len(known.values)
        least = known.values[: trial.count][-1]
        while known.values[-1] > _TAIL * least and width < min(rank, _MOST_STEERING):
            axes = np.eye(rank, width := min(2 * width, rank))
            known = _approximation(axes, span.multiply(axes))
        wanted = max(int((known.values > _TAIL / 4 * least).sum()), start_width(trial.count) + 8)
        table, axes = self._table(max(size, self._size)), known.leading(wanted, 1)
        span = Span(self._problem, trial.pivots, trial.backend, table, None, trial.mean)
        return replace(trial, known=_approximation(axes, span.multiply(axes)), mean=span.mean)

    def trial(self, pivots: NystromFeatures, count: int, single: bool = True) -> Trial:
        """Solve the sample's problem in the span of some pivots, and measure its residual."""
        problem, table = self._problem, self._table(self._size)
        backend, few = Backend.of(problem.n * pivots.rank), table.data[:_TRIAL_EXACT_ROWS]
        mean, passing = pivots(few[:64], backend).mean(axis=0), backend
        furthest = problem.single_rounding(pivots.landmarks)
        if single and furthest < 1 and backend.compiles(problem.evaluator, few):
            passing = backend._replace(dtype=np.float32)
        product = TwoSided(problem.evaluator, pivots.landmarks, passing, problem.is_narrow)
        distance = float(product(few, screened=True).nearest.mean())
        even = max(distance / 4, 1e-300)
        rate = _TRIAL_WITNESSES / (table.shape[0] * (distance + even))
        screening = Screening(rate, even, per_cell=0, seed=0)
        span = Span(problem, pivots, passing, table, None, mean, screening)
        known, count, enough = self._leading(span.keeping(), pivots.rank, count)
        axes, values = known.leading(count, 1), known.values[:count]
        assert span.screened is not None
        distance = span.screened.distances / table.shape[0]
        draw = span.screened.drawn()
        draw = draw._replace(weights=draw.weights * (problem.total / table.shape[0]))
        witnesses = Witnesses.of(problem, pivots, table, draw).thinned(_TRIAL_EXACT_ROWS)
        features, backend = witnesses.features(problem, pivots), passing
        scores = product(witnesses.rows, pivots.mix.T @ axes, pivots.origin @ axes).scores
        rounding = (witnesses.length(scores - features @ axes)[1] * np.sqrt(values)).max() / values[
            0
        ]
        if backend.dtype == np.float32:  # the pivots may serve a group that the sample lacks
            rounding += furthest * min(_UNSEEN * problem.total / table.shape[0] / values[0], 1)
        scales = problem.request.error_scales(values)
        holds = rounding <= min(problem.request.tol / 8 * scales[-1] / values[0], _MOST_ROUNDING)
        holds = holds and values[-1] > _LEAST_IN_SINGLE * values[0]
        if backend.dtype == np.float32 and not holds:
            return self.trial(pivots, count, single=False)
        # The axes of each half have noise of their own, which the product of their residuals lacks.
        vectors, loads = span.scores(axes / np.sqrt(values)), np.zeros((table.shape[0], 2, count))
        for side, half in enumerate((vectors[0::2], vectors[1::2])):
            loads[side::2, side] = (half - half.mean(axis=0)) * (problem.total / len(half))
        both_sides = loads.reshape(-1, 2 * count)
        images = exact_images(problem, backend, witnesses.rows, table, both_sides, None)[0]
        misfits = images - features @ span.image(both_sides)
        first, second = np.hsplit(misfits / 2, 2)
        both, noise = (witnesses.length(first + sign * second)[0] ** 2 for sign in (1, -1))
        error = (np.sqrt(np.maximum(both - noise, both / 10)) / scales).max()
        measured = float(error) if enough else math.inf, float(rounding), distance
        return Trial(pivots, backend, known, span.mean, count, *measured)

    def _leading(self, span: Span, rank: int, count: int) -> tuple[Preconditioner, int, bool]:
        """Return the leading axes, how many are wanted, and whether there are that many."""
        problem, request = self._problem, self._problem.request
        while True:
            # The features come in order of falling variance, so the first hold the leading axes.
            axes = np.eye(rank, min(2 * start_width(count) + 24, rank))
            known = _approximation(axes, span.multiply(axes))
            wanted = problem.count_in(known.values, span.trace)
            if request.number:
                return known, wanted, wanted == request.number
            if wanted <= count or axes.shape[1] == rank:
                return known, wanted, wanted < len(known.values)
            count = wanted


def _approximation(axes: Array, images: Array) -> Preconditioner:
    """Return the Nyström approximation of a semi-definite matrix, from its product with `axes`."""
    sizes, mix = leading((axes.T @ images + images.T @ axes) / 2, None)
    kept = max(int((sizes > 1e-7 * sizes[0]).sum()), 1)  # the rest may be float32's rounding
    factor = images @ (mix[:, :kept] / np.sqrt(np.maximum(sizes[:kept], 1e-300)))
    values, mix = leading(factor.T @ factor, None)
    return Preconditioner(factor, np.maximum(values, 1e-300), mix)
