"""Growing the pivots until they are good enough for every row, or plainly will not be."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, host
from ..._engines.progress import describe
from ..._solvers.eigen import accuracy_needed
from .pivots import PivotFeatures, PivotSearch
from .plan import Probe, predicted_rank
from .problem import UNIT, Problem, check_finite, sampled_positions

_FIRST_SCREEN = 4096
"""The rows screened at first. All are, if that turns up much that the pool lacks."""


class _Draw(NamedTuple):
    """The rows of highest priority, which is a row's weighted miss over an exponential variate."""

    missed_trace: float
    positions: Array
    missed: Array
    priorities: Array


def _highest(size: int, draw: _Draw) -> _Draw:
    if len(draw.positions) <= size:
        return draw
    top = np.sort(np.argpartition(draw.priorities, -size)[-size:])
    return _Draw(draw.missed_trace, *(part[top] for part in draw[1:]))


def _merge_draws(size: int, a: _Draw, b: _Draw) -> _Draw:
    parts = (np.concatenate(pair) for pair in zip(a[1:], b[1:], strict=True))
    return _highest(size, _Draw(a.missed_trace + b.missed_trace, *parts))


def _draw_block(
    pivots: PivotFeatures, compiled: bool, block: Block, positions: Any, weights: Block | None
) -> _Draw:
    missed = np.abs(host(pivots.map(block, compiled).missed))
    missed *= 1.0 if weights is None else host(weights)
    first = int(positions[0])
    # A row's luck goes by its position alone, so that every engine and chunking draws alike.
    source = np.random.Generator(np.random.PCG64(pivots.rank).advance(first))
    luck = -np.log1p(-source.random(len(missed)))
    return _Draw(float(missed.sum()), first + np.arange(len(missed)), missed, missed / luck)


class Refinement:
    """A pivot search, steered by what the request needs of it."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.search = problem, PivotSearch(problem)
        self._rate, self._draws, self._screened = 0.0, 0, False
        self._values, self._values_rank = np.zeros(1), 0
        self._widen(problem.n if problem.n <= 1000 else 700)
        self._history = [(0, self.search.missed_trace)]
        self.entries = 0
        """The kernel values computed in screening."""

    @property
    def spent(self) -> int:
        """The kernel values computed so far, in the search and in screening."""
        return self.entries + self.search.entries

    def _widen(self, size: int) -> None:
        """Add rows drawn evenly to the pool."""
        problem, self._draws = self._problem, self._draws + 1
        positions = sampled_positions(problem.n, None, size, self._draws)
        rate = len(positions) / problem.n
        self._rate += rate
        self.search.admit(positions, np.full(len(positions), self._rate), rate)

    def screen(self, limit: int) -> float:
        """Add rows that the pivots serve badly to the pool, drawn from `limit` rows of the table.

        Return how many times more those rows miss than the pool had suggested.
        """
        problem, search = self._problem, self.search
        rows, weights, chosen, share = problem.rows, problem.weights, None, 1.0
        if 2 * limit < problem.n:
            chosen, share = sampled_positions(problem.n, None, limit, 0), limit / problem.n
            rows, weights = rows.subset(chosen), None if weights is None else weights[chosen]
        pivots, size, expected = search.features(), max(700, 3 * search.rank), search.missed_trace
        describe(f"screening at rank {search.rank}")
        draw = rows.reduce(
            functools.partial(_draw_block, pivots, problem.compiled),
            functools.partial(_merge_draws, size),
            rows.positions(),
            weights,
            step=pivots.summing_step(problem, rows.shape[0]),
        )
        draw = _highest(size, draw)
        check_finite(draw.missed_trace)
        self.entries += rows.shape[0] * (search.rank + 1)
        cut = max(draw.priorities.min(), 1e-300)
        pooled = search.missed * (
            1.0 if problem.weights is None else problem.weights[search.positions]
        )
        search.admit(
            draw.positions if chosen is None else chosen[draw.positions],
            self._rate - share * np.expm1(-draw.missed / cut),
            -share * np.expm1(-pooled / cut),
        )
        return draw.missed_trace / share / max(expected, 1e-300)

    def values(self) -> Array:
        """Return the pool's estimate, from below, of the eigenvalues that are wanted."""
        problem, search, count = self._problem, self.search, self._problem.request.count
        wanted = 2 * count + 24 if isinstance(count, int) else search.rank
        if min(search.rank, wanted) > 1.3 * self._values_rank:
            features, shares = search.leading_features(wanted), search.masses / search.masses.sum()
            features = (features - (features @ shares)[:, None]) * np.sqrt(problem.total * shares)
            values = np.linalg.eigvalsh(features @ features.T)[::-1]
            values = np.r_[values, 0.0]
            kept = problem.count_in(values, values.sum() + search.missed_trace)
            self._values, self._values_rank = values[:kept], len(features)
        return self._values

    def floor(self) -> float:
        """Return the missed trace that rounding alone can give."""
        return 16 * UNIT * (1 + self.search.bias / 16) * self._history[0][1]

    def _grow(self, most: int, target: float, steering: bool = False) -> bool:
        """Add a batch of pivots. Those that are only for `steering` make do with a smaller pool."""
        search = self.search
        if (3 if steering else 5) * search.rank > len(search.positions) and self._rate < 1:
            self._widen(self._problem.n if self._rate > 0.3 else len(search.positions))
        describe(f"rank {search.rank}")
        batch = min(most - search.rank, max(48, search.rank // 4) if search.rank else 20)
        grew = search.grow(batch, target)
        self._history.append((search.rank, search.missed_trace))
        return grew

    def reach(self, rank: int) -> None:
        """Grow to `rank`, or until there is nothing left to gain."""
        while self.search.rank < rank and self._grow(rank, 0.0, steering=True):
            pass

    def probe(self, rank: int) -> Probe:
        """Grow to `rank`, and return what that tells the planner."""
        self.reach(rank)
        return Probe(list(self._history), float(self.values()[-1]))

    def count_for(self, share: float, most: int) -> int:
        """Return about how many components explain `share`, from at most `most` pivots."""
        # The anchored trace is up to twice the centred one.
        target = (1 - share) * self._history[0][1] / 5
        while self.search.rank < most and self.search.missed_trace > target:
            if not self._grow(most, target):
                break
        self._values_rank = 0
        return len(self.values())

    def refine(self, most: int, free: int, margin: float) -> bool:
        """Grow until the pool's miss is `margin` times below tol × the least value that is kept.

        Stop at `most` pivots, and from `free` on as soon as `most` look too few. Return whether the
        pivots now promise the accuracy that is needed.
        """
        search, problem = self.search, self._problem
        while True:
            values, floor = self.values(), self.floor()
            aim = max(problem.request.tol * values[-1] / margin, floor / 4)
            needed = max(accuracy_needed(values, problem.request.tol)[-1] / margin, floor)
            unscreened = not self._screened and self._rate < 1
            stage = max(aim, min(1e4 * aim, 1e-4 * values[0])) if unscreened else aim
            if search.missed_trace <= stage and unscreened:
                self._screened = True
                # The less of the table that the sample covers, the more a surprise in it implies.
                bearable = max(2.5, 48 * _FIRST_SCREEN / problem.n)
                if self.screen(_FIRST_SCREEN) > bearable and problem.n > 2 * _FIRST_SCREEN:
                    self.screen(problem.n)
                continue
            # The trend understates the pivots that are lacking, and those in hand cost less.
            lacking = 1.3 * (predicted_rank(self._history, needed) - search.rank)
            doubtful = free < most and lacking + 0.6 * search.rank > most
            hopeless = doubtful and search.rank >= free
            finished = search.missed_trace <= aim or search.rank >= most or hopeless
            if finished or not self._grow(most, stage, steering=doubtful):
                return search.missed_trace <= needed * math.sqrt(margin)
