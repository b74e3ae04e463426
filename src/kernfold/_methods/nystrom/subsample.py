"""A subsample that stands in for the table while landmarks are placed and tried.

The error of a set of landmarks barely depends on the number of rows. So it can be predicted here,
at a cost that does not grow with the table.
"""

import numpy as np

from ..._arrays import Block, stacked
from ..._engines import Rows
from ..kernel_matrix import KernelMatrix
from .rank_search import trial_rows


class Subsample:
    """Rows drawn by their weight, with replacement, so that any run of them is a sample too.

    They lie on the table's device, if it has one.

    Attributes
    ----------
    trial_size : int
        The first so many rows are kept for the trials.
    """

    def __init__(self, matrix: KernelMatrix) -> None:
        self._matrix = matrix
        self._random = np.random.default_rng(0)
        self._rows = matrix.sample[:0]
        self._handed_out = 0
        fitting = matrix.memory_limit / (64 * max(matrix.width, 1))  # an eighth of the limit
        self._most = int(max(min(fitting, 8 * matrix.n), 256))
        self.trial_size = min(trial_rows(matrix.n, rank=matrix.n), self._most * 2 // 3)

    def _first(self, size: int) -> Block:
        """Return the first `size` rows, or as many as there is room for."""
        matrix = self._matrix
        held = self._rows.shape[0]
        if held < min(size, self._most):
            # Rows are fetched in large lots, since on a cluster each fetch is a pass.
            count = min(max(size - held, self.trial_size), self._most - held)
            shares = None if matrix.weights is None else matrix.weights / matrix.total_weight
            drawn = matrix.rows.sampled(self._random.choice(matrix.n, count, p=shares))
            self._rows = stacked(self._rows, drawn) if held else drawn
        return self._rows[:size]

    def table(self, size: int) -> Rows:
        """Return the first `size` rows as a table."""
        return self._matrix.table_of(self._first(size))

    def for_trial(self, rank: int) -> Rows:
        """Return the rows on which to try landmarks of this rank."""
        return self.table(min(trial_rows(self._matrix.n, rank), self.trial_size))

    def beyond_the_trials(self, size: int) -> Block:
        """Return `size` rows that no trial uses.

        Landmarks look better than they are on the rows that they were made from.
        """
        return self._first(self.trial_size + size)[-size:]

    def fresh_rows(self, size: int) -> Block:
        """Return such rows that this method has not returned before, as far as there is room."""
        self._handed_out += size
        return self.beyond_the_trials(self._handed_out)[-size:]

    def release(self) -> None:
        """Let go of the rows. Any that are asked for later are drawn afresh."""
        self._handed_out = 0
        self._rows = self._matrix.sample[:0]
