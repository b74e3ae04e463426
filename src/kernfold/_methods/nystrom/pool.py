"""The pool of rows that pivots are drawn from, as an importance sample of the table.

Each row's weight in the pool is its own over its inclusion probability, so sums over the pool
estimate sums over the table. An even sample misses the rows in the tails, which decide the residual
trace. So the pool can also screen the table for the rows that the pivots serve worst.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, least_places, namespace, numbered, stacked, to_device
from ..._backends.base import Backend
from ..._runtime import progress
from ..kernel_matrix import KernelMatrix, check_finite
from ..sampling import sampled_positions, uniform_variates
from .cholesky import PivotedCholesky
from .features import NystromFeatures
from .memory import POOL_ROWS, most_landmarks

_FIRST_POOL = 700
"""Enough rows for the trend of the first pivots to show."""

_WHOLE_TABLE = 1000
"""A table of up to so many rows is its own pool."""


class _WorstServed(NamedTuple):
    """The rows of highest priority, which is a row's weighted residual over an exponential variate.

    That is a draw without replacement in proportion to the residuals: Efraimidis and Spirakis,
    "Weighted random sampling with a reservoir", Inform. Process. Lett. 97 (2006).
    """

    residual_trace: float
    """Of all the rows that were looked at."""
    positions: Array
    residuals: Array
    priorities: Array

    def highest(self, size: int) -> "_WorstServed":
        """Return the `size` rows of highest priority, in the table's order."""
        if len(self.positions) <= size:
            return self
        kept = least_places(-self.priorities, size)
        return _WorstServed(self.residual_trace, *(column[kept] for column in self[1:]))


def _merged(size: int, a: _WorstServed, b: _WorstServed) -> _WorstServed:
    columns = (stacked(*pair) for pair in zip(a[1:], b[1:], strict=True))
    return _WorstServed(a.residual_trace + b.residual_trace, *columns).highest(size)


def _screened_block(
    features: NystromFeatures,
    backend: Backend,
    size: int,
    block: Block,
    positions: Any,
    weights: Block | None,
) -> _WorstServed:
    residuals = abs(features.mapped(block, backend).residual_diagonal)
    if weights is not None:
        residuals *= to_device(weights, like=block)
    exponential = -namespace(block).log1p(-uniform_variates(features.rank, positions, like=block))
    places = int(positions[0]) + numbered(len(residuals), like=block)
    return _WorstServed(residuals.sum(), places, residuals, residuals / exponential).highest(size)


class Pool:
    """Some rows of a table, and their pivoted Cholesky factorisation.

    Attributes
    ----------
    cholesky : PivotedCholesky
    even_share : float
        The share of the table that the even draws have taken. From 1 on, the pool is the table.
    has_screened : bool
    history : list
        The rank and the residual trace at the start, to which the caller adds after each batch.
    """

    def __init__(self, matrix: KernelMatrix) -> None:
        self._matrix = matrix
        self._positions = np.empty(0, int)
        self._probabilities = np.empty(0)
        self._draws = 0
        self.even_share = 0.0
        self.cholesky = PivotedCholesky(matrix)
        self._add_evenly(matrix.n if matrix.n <= _WHOLE_TABLE else _FIRST_POOL)
        self.has_screened = False
        self.history = [(0, self.cholesky.residual_trace)]

    def _room(self) -> int:
        """Return how many rows the next draw may add: half of what memory still allows."""
        most = POOL_ROWS * most_landmarks(self._matrix.memory_limit, self._matrix.width)
        return (most - len(self._positions)) // 2

    def keep_rows_per_pivot(self, count: int) -> None:
        """Double the pool if it has fewer than so many rows for each pivot, and there is room."""
        rank = self.cholesky.rank
        if count * rank <= len(self._positions) or self.even_share >= 1:
            return
        size = self._matrix.n if self.even_share > 0.3 else len(self._positions)
        if self._room() > rank // 2:
            self._add_evenly(min(size, self._room()))

    def _add_evenly(self, size: int) -> None:
        """Add about `size` rows: half of them drawn evenly, and half by their weight."""
        matrix = self._matrix
        self._draws += 1
        share = min(size / matrix.n, 1)
        if matrix.weights is None or share == 1:
            positions = sampled_positions(matrix.n, None, size, self._draws)
        else:
            uniform = uniform_variates(self._draws, range(matrix.n))
            positions = np.flatnonzero(uniform < self._even_probabilities(share, slice(None)))
        self.even_share += share
        of_old_rows = self._even_probabilities(share, self._positions)
        self._admit(positions, self._even_probabilities(self.even_share, positions), of_old_rows)

    def _even_probabilities(self, share: float, positions: Array | slice) -> Array | float:
        """Return the probability of each of some rows to be in an even draw of a share of all."""
        matrix = self._matrix
        if matrix.weights is None or share >= 1:
            return share
        return share * (1 + matrix.weights[positions] * (matrix.n / matrix.total_weight)) / 2

    def _admit(
        self, positions: Array, probabilities: Array | float, of_old_rows: Array | float
    ) -> None:
        """Add a random draw of rows to the pool, but for those that are in it already.

        `probabilities` are theirs of being drawn, now or before. `of_old_rows` are those that the
        pool's rows had of being in this draw.
        """
        is_new = ~np.isin(positions, self._positions, kind="sort")
        of_new_rows = np.broadcast_to(probabilities, is_new.shape)[is_new]
        self._probabilities = np.append(self._probabilities + of_old_rows, of_new_rows).clip(
            None, 1
        )
        self._positions = np.append(self._positions, positions[is_new])
        weights = self._own_weights() / self._probabilities
        if is_new.any():
            self.cholesky.add_rows(self._matrix.rows.sampled(positions[is_new]), weights)
        self.cholesky.weights = weights

    def _own_weights(self) -> Array | float:
        weights = self._matrix.weights
        return 1.0 if weights is None else weights[self._positions]

    def screen(self, limit: int) -> float:
        """Add rows that the pivots serve badly, drawn from `limit` rows of the table.

        Return how many times larger the residual trace is on those than the pool had suggested.
        """
        n = self._matrix.n
        self.has_screened = True
        expected = self.cholesky.residual_trace
        looked_at = sampled_positions(n, None, limit, seed=0) if 2 * limit < n else None
        share = 1.0 if looked_at is None else limit / n
        size = max(min(max(_FIRST_POOL, 3 * self.cholesky.rank), self._room()), 16)
        worst = self._worst_served(looked_at, size)

        # A row with the residual r is above the least priority t with probability 1 − exp(−r / t).
        threshold = max(worst.priorities.min(), 1e-300)
        old_residuals = self.cholesky.residual_diagonal * self._own_weights()
        of_old_rows = -share * np.expm1(-old_residuals / threshold)
        positions = worst.positions if looked_at is None else looked_at[worst.positions]
        before = self._even_probabilities(self.even_share, positions)
        self._admit(positions, before - share * np.expm1(-worst.residuals / threshold), of_old_rows)
        return worst.residual_trace / share / max(expected, 1e-300)

    def _worst_served(self, looked_at: Array | None, size: int) -> _WorstServed:
        """Pass over some rows of the table, or with None over all, and draw `size` of them."""
        matrix = self._matrix
        features = self.cholesky.features()
        rows = features.within(matrix.rows, matrix.backend, matrix.memory_limit)
        weights = matrix.weights
        if looked_at is not None:
            rows = rows.subset(looked_at)
            weights = None if weights is None else weights[looked_at]

        progress.describe(f"screening at rank {features.rank}")
        with progress.part(0.05):
            worst = rows.reduce(
                functools.partial(_screened_block, features, matrix.backend, size),
                functools.partial(_merged, size),
                rows.positions(),
                weights,
                step=features.summing_step(matrix.backend, rows.shape[0], matrix.memory_limit),
            )
        matrix.entries += rows.shape[0] * (features.rank + 1)
        check_finite(worst.residual_trace)
        return worst
