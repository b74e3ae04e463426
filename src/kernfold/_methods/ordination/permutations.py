"""Other ways to deal the cells of a design to the rows: at random, or every one in turn."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from ..._arrays import Array, spans
from .design import combinations


class Permutations:
    """The observed arrangement of some cells, and then others, each within the same strata.

    The same cells and strata always give the same arrangements, however they are batched.

    Attributes
    ----------
    count : int
        The others: as many as were wanted, or fewer if that is all.
    are_all : bool
        Whether they are all the distinct ones, which makes a p-value exact.
    """

    def __init__(self, cells: Array, strata: Array | None, wanted: int) -> None:
        self._cells = cells
        self._strata = np.zeros(len(cells), np.intp) if strata is None else strata
        self._order = np.argsort(self._strata, kind="stable")
        # A stratum has a multinomial number of arrangements.
        alike = np.bincount(combinations([self._strata, cells], len(cells)))
        log_distinct = gammaln(np.bincount(self._strata) + 1).sum() - gammaln(alike + 1).sum()
        self.are_all = bool(log_distinct < math.log(wanted + 1.5))
        self.count = round(math.exp(log_distinct)) - 1 if self.are_all else wanted

    def _at_random(self) -> Iterator[Array]:
        random = np.random.default_rng(0)
        cells = self._cells[self._order]
        strata = self._strata[self._order]
        if not strata.any():
            while True:
                yield random.permutation(cells)
        while True:
            yield cells[np.argsort(strata + random.random(len(cells)) / 2)]

    def _in_turn(self) -> Iterator[Array]:
        cells = self._cells[self._order]
        parts = np.split(cells, np.bincount(self._strata).cumsum()[:-1])
        parts = [part for part in parts if (part != part[:1]).any()]
        while True:
            # As in an odometer, a stratum that has come round moves the next one on.
            for part in parts:
                if _advance(part):
                    break
            yield cells

    def batches(self, size: int) -> Iterator[Array]:
        """Yield arrays with a row for each row, and a column for each of so many arrangements."""
        others = self._in_turn() if self.are_all else self._at_random()
        arrangements = itertools.chain([self._cells[self._order]], others)
        for span in spans(self.count + 1, size):
            batch = np.empty((span.stop - span.start, len(self._cells)), self._cells.dtype)
            for line, cells in zip(batch, arrangements, strict=False):
                line[self._order] = cells
            yield batch.T


def is_fixed_within(strata: Array, columns: list[Array]) -> bool:
    """Tell whether some columns are the same throughout each stratum, whose numbers start at 0."""
    return bool(combinations([strata, *columns], len(strata)).max() == strata.max())


def _advance(cells: Array) -> bool:
    """Step to the next arrangement in lexicographic order. After the last, start again and say so.

    This is Algorithm L of Knuth, "The Art of Computer Programming", volume 4A, section 7.2.1.2.
    """
    rises = np.flatnonzero(cells[:-1] < cells[1:])
    if not len(rises):
        cells.sort()
        return False
    pivot = rises[-1]
    successor = np.flatnonzero(cells > cells[pivot])[-1]
    cells[[pivot, successor]] = cells[[successor, pivot]]
    cells[pivot + 1 :].sort()
    return True


def f_ratios(explained: Array, residual: Array, rounding: float) -> tuple[Array, Array]:
    """Return the observed ratio of each term's sum of squares to the residual one, and its p.

    `explained` has shape (arrangements, terms), with the observed arrangement first. Another is at
    least as extreme if it could be so within the `rounding` of its sums, as a tie is.
    """
    explained = np.where(abs(explained) > rounding, explained, 0)
    residual = np.where(abs(residual) > rounding, residual, 0)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = explained[0] / residual[0]
        highest = (explained[1:] + rounding) / np.where(residual[1:], residual[1:] - rounding, 0)
    p = (1 + (highest >= observed).sum(axis=0)) / len(explained)
    return observed, np.where(np.isnan(observed), np.nan, p)
