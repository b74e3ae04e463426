"""Growing the pivots until they are good enough for every row, or plainly will not be."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, to_host
from ..._backends.llvm.packing import Backend
from ..._runtime.progress import describe, part
from ..._solvers.eigen import accuracy_needed
from ..kernel import bounds
from ..kernel.planning.costs import Probe, rank_for
from ..kernel.planning.plan import POOL_ROWS
from ..kernel.problem import Problem, check_finite, sampled_positions, variates
from .cholesky import PivotedCholesky
from .features import NystromFeatures

_FIRST_POOL = 700
"""Enough rows for the trend of the first pivots to show."""

_FIRST_SCREEN = 4096
"""The rows screened at first. All are, if that turns up much that the pool lacks."""


class _Draw(NamedTuple):
    """The rows of highest priority: a row's weighted residual over an exponential variate."""

    residual_trace: float
    positions: Array
    left: Array
    priorities: Array


def _highest(size: int, draw: _Draw) -> _Draw:
    if len(draw.positions) <= size:
        return draw
    top = np.sort(np.argpartition(draw.priorities, -size)[-size:])
    return _Draw(draw.residual_trace, *(part[top] for part in draw[1:]))


def _merge_draws(size: int, a: _Draw, b: _Draw) -> _Draw:
    parts = (np.concatenate(pair) for pair in zip(a[1:], b[1:], strict=True))
    return _highest(size, _Draw(a.residual_trace + b.residual_trace, *parts))


def _draw_block(
    pivots: NystromFeatures, backend: Backend, block: Block, positions: Any, weights: Block | None
) -> _Draw:
    left = np.abs(to_host(pivots.map(block, backend).residual_diagonal))
    left *= 1.0 if weights is None else to_host(weights)
    exponential = -np.log1p(-variates(pivots.rank, positions))
    return _Draw(float(left.sum()), positions[0] + np.arange(len(left)), left, left / exponential)


class PivotSearch:
    """A pivot search, steered by what the request needs of it."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._rate, self._draws, self._screened = problem, 0.0, 0, False
        self._values, self._values_rank = np.zeros(1), 0
        self._positions, self._pooled = np.empty(0, int), np.empty(0)

    @property
    def cholesky(self) -> PivotedCholesky:
        """The factorisation, which starts when a route first asks for it."""
        if not self._draws:
            self._cholesky, n = PivotedCholesky(self._problem), self._problem.n
            self._widen(n if n <= 1000 else _FIRST_POOL)
            self._history = [(0, self._cholesky.residual_trace)]
        return self._cholesky

    def _widen(self, size: int) -> None:
        """Add about `size` rows to the pool: half drawn evenly, and half by their weight."""
        problem, self._draws = self._problem, self._draws + 1
        rate = min(size / problem.n, 1)
        if problem.weights is None or rate == 1:
            positions = sampled_positions(problem.n, None, size, self._draws)
        else:
            uniform = variates(self._draws, range(problem.n))
            positions = np.flatnonzero(uniform < self._chances(rate, slice(None)))
        self._rate += rate
        pooled = self._chances(rate, self._positions)
        self._admit(positions, self._chances(self._rate, positions), pooled)

    def _admit(self, positions: Array, chances: Array | float, pooled: Array | float) -> None:
        """Add a random draw of rows to the pool, but for those that are in it already.

        `chances` are theirs of being drawn, now or before, and `pooled` the pool's in this draw.
        """
        new, weights = ~np.isin(positions, self._positions, kind="sort"), self._problem.weights
        self._positions = np.append(self._positions, positions[new])
        chances = np.append(self._pooled + pooled, np.broadcast_to(chances, new.shape)[new])
        self._pooled = np.minimum(chances, 1)
        masses = (1.0 if weights is None else weights[self._positions]) / self._pooled
        if new.any():
            self._cholesky.add(self._problem.rows.take(positions[new]), masses)
        self._cholesky.masses = masses

    def _pool_room(self) -> int:
        """Return how many more rows the memory limit allows in the pool."""
        return POOL_ROWS * self._problem.pivot_room - len(self._positions)

    def _chances(self, rate: float, positions: Array | slice) -> Array | float:
        """Return the chance of each of some rows to be in a draw of the share `rate` of all."""
        weights = self._problem.weights
        if weights is None or rate >= 1:
            return rate
        return rate * (1 + weights[positions] * (self._problem.n / self._problem.total)) / 2

    def screen(self, limit: int) -> float:
        """Add rows that the pivots serve badly to the pool, drawn from `limit` rows of the table.

        Return how many times more those rows miss than the pool had suggested.
        """
        problem, cholesky = self._problem, self.cholesky
        pivots, expected = cholesky.features(), cholesky.residual_trace
        rows, weights, chosen, share = pivots.within(problem), problem.weights, None, 1.0
        if 2 * limit < problem.n:
            chosen, share = sampled_positions(problem.n, None, limit, 0), limit / problem.n
            rows, weights = rows.subset(chosen), None if weights is None else weights[chosen]
        size = max(min(max(_FIRST_POOL, 3 * cholesky.rank), self._pool_room() // 2), 16)
        describe(f"screening at rank {cholesky.rank}")
        with part(0.05):
            draw = rows.reduce(
                functools.partial(_draw_block, pivots, problem.backend),
                functools.partial(_merge_draws, size),
                rows.positions(),
                weights,
                step=pivots.summing_step(problem, rows.shape[0]),
            )
        draw = _highest(size, draw)
        check_finite(draw.residual_trace)
        problem.entries += rows.shape[0] * (cholesky.rank + 1)
        cut = max(draw.priorities.min(), 1e-300)
        pooled = cholesky.residual_diagonal * (
            1.0 if problem.weights is None else problem.weights[self._positions]
        )
        positions = draw.positions if chosen is None else chosen[draw.positions]
        self._admit(
            positions,
            self._chances(self._rate, positions) - share * np.expm1(-draw.left / cut),
            -share * np.expm1(-pooled / cut),
        )
        return draw.residual_trace / share / max(expected, 1e-300)

    def values(self) -> Array:
        """Return the pool's estimate, from below, of the eigenvalues that are wanted."""
        problem, cholesky, count = self._problem, self.cholesky, self._problem.request.count
        wanted = 2 * count + 24 if isinstance(count, int) else cholesky.rank
        if min(cholesky.rank, wanted) > 1.3 * self._values_rank:
            features, shares = (
                cholesky.leading_features(wanted),
                cholesky.masses / cholesky.masses.sum(),
            )
            features = (features - (features @ shares)[:, None]) * np.sqrt(problem.total * shares)
            values = np.linalg.eigvalsh(features @ features.T)[::-1]
            values = np.r_[values, 0.0]
            kept = problem.count_in(values, values.sum() + cholesky.residual_trace)
            self._values, self._values_rank = values[:kept], len(features)
        return self._values

    def floor(self) -> float:
        """Return the residual trace that rounding alone can give."""
        return bounds.length_rounding(self._history[0][1] / 2, self.cholesky.bias)

    def _grow(self, most: int, target: float, steering: bool = False) -> bool:
        """Add a batch of pivots. Those that are only for `steering` make do with a smaller pool."""
        cholesky = self.cholesky
        if (3 if steering else 5) * cholesky.rank > len(self._positions) and self._rate < 1:
            size = self._problem.n if self._rate > 0.3 else len(self._positions)
            if (room := self._pool_room() // 2) > cholesky.rank // 2:
                self._widen(min(size, room))
        describe(f"rank {cholesky.rank}")
        greedy = not steering and self._problem.request.rank is None
        grew = cholesky.grow(cholesky.batch(most), target, greedy)
        self._history.append((cholesky.rank, cholesky.residual_trace))
        return grew

    def grow_to(self, rank: int) -> None:
        """Grow to `rank`, or until there is nothing left to gain."""
        while self.cholesky.rank < rank and self._grow(rank, 0.0, steering=True):
            pass

    def finished(self) -> NystromFeatures:
        """Return the pivots, and let go of the pool, which may take most of the memory limit."""
        pivots = self.cholesky.features()
        del self._cholesky
        return pivots

    def probe(self, rank: int) -> Probe:
        """Grow to `rank`, and return what that tells the planner."""
        self.grow_to(rank)
        return Probe(list(self._history), float(self.values()[-1]))

    def count_for(self, share: float, most: int) -> int:
        """Return about how many components explain `share`, from at most `most` pivots."""
        # The anchored trace is up to twice the centred one.
        cholesky, target = self.cholesky, (1 - share) * self._history[0][1] / 5
        while cholesky.rank < most and cholesky.residual_trace > target:
            if not self._grow(most, target):
                break
        self._values_rank = 0
        return len(self.values())

    def refine(self, most: int, free: int, margin: float) -> bool:
        """Grow until the residual trace is `margin` times below tol × the least value kept.

        Stop at `most` pivots, and from `free` on as soon as `most` look too few. Return whether the
        pivots now promise the accuracy that is needed.
        """
        cholesky, problem = self.cholesky, self._problem
        while True:
            values, floor = self.values(), self.floor()
            aim = max(problem.request.tol * values[-1] / margin, floor / 4)
            least = accuracy_needed(values, problem.request.tol, problem.request.own_share)[-1]
            needed = max(least / margin, floor)
            unscreened = not self._screened and self._rate < 1
            stage = max(aim, min(1e4 * aim, 1e-4 * values[0])) if unscreened else aim
            if cholesky.residual_trace <= stage and unscreened:
                self._screened = True
                # The less of the table that the sample covers, the more a surprise in it implies.
                bearable = max(2.5, 48 * _FIRST_SCREEN / problem.n)
                if self.screen(_FIRST_SCREEN) > bearable and problem.n > 2 * _FIRST_SCREEN:
                    self.screen(problem.n)
                continue
            # The trend understates the pivots that are lacking, and those in hand cost less.
            lacking = 1.3 * (rank_for(self._history, needed) - cholesky.rank)
            doubtful = free < most and lacking + 0.6 * cholesky.rank > most
            hopeless = doubtful and cholesky.rank >= free
            finished = cholesky.residual_trace <= aim or cholesky.rank >= most or hopeless
            if finished or not self._grow(most, stage, steering=doubtful):
                return cholesky.residual_trace <= needed * math.sqrt(margin)
