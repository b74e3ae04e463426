"""The draw, in one pass over the table, of the rows on which the pivots' error is measured.

The ideal draw goes by the variance that the pivots miss of each row, but that costs r² a row. Its
upper bound, the squared distance from the nearest landmark, comes with the pass. The bound is loose
where landmarks are dense, and tight for a small group that has one to itself. Such a group would
thus hardly ever be drawn from the table as a whole. So there are two draws, from the same variates:

- Each row is drawn with a chance in proportion to its distance.
- Each cell, the rows nearest to one landmark, gives a priority sample of a few rows, as in
  Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums", J. ACM 54
  (2007). A cell with no more rows than that gives them all.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ..kernel.problem import variates

_LEAST_DISTANCE = 1e-6
"""Within a cell, a distance counts as at least this share of a typical one. A row on its landmark,
or within rounding of it, can then be drawn too."""


class Screening(NamedTuple):
    """How to draw. In the table as a whole, a chance is ``rate × weight × (distance + even)``."""

    rate: float
    even: float
    per_cell: int
    """The rows that each cell gives."""
    seed: int


class Draw(NamedTuple):
    """Some rows of a table. Every field has an entry for each."""

    positions: Array
    weights: Array
    cells: Array
    """The number of the nearest landmark."""
    chances: Array
    """The probability of being drawn."""
    sizes: Array
    """The weight times the distance."""
    clocks: Array
    """A uniform variate over the size. A cell gives the rows with the earliest clocks."""

    def only(self, which: Array) -> "Draw":
        """Return the rows that a mask or an index picks."""
        return Draw._make(field[which] for field in self)


def _joined(*draws: Draw) -> Draw:
    return Draw._make(map(np.concatenate, zip(*draws, strict=True)))


def _places_in_cells(cells: Array) -> Array:
    """Return each entry's place in its cell, from 0. The cells must be sorted."""
    counts = np.bincount(cells)
    starts = np.cumsum(counts) - counts
    return np.arange(len(cells)) - starts[cells]


def _earliest(draw: Draw, count: int) -> Draw:
    """Return the `count` earliest rows of each cell, sorted by cell and then by clock."""
    order = np.argsort(draw.clocks)
    order = order[np.argsort(draw.cells[order], kind="stable")]
    return draw.only(order[_places_in_cells(draw.cells[order]) < count])


class Screened(NamedTuple):
    """What a look at some rows gave. Two results merge into one."""

    per_cell: int
    from_table: tuple[Draw, ...]
    """The rows that were drawn by their distance alone, block by block."""
    from_cells: Draw
    """The earliest rows of each cell: those that it gives, and the next."""
    diagonal: float
    """The weighted sum of the kernel's diagonal."""
    distances: float
    """The weighted sum of the distances, which bounds the residual trace."""

    def merge(self, other: "Screened") -> "Screened":
        """Return the result for both sets of rows."""
        return Screened(
            self.per_cell,
            self.from_table + other.from_table,
            _earliest(_joined(self.from_cells, other.from_cells), self.per_cell + 1),
            self.diagonal + other.diagonal,
            self.distances + other.distances,
        )

    def drawn(self) -> Draw:
        """Return the rows of both draws in the table's order, with their chances of being there."""
        earliest = self.from_cells
        is_next = _places_in_cells(earliest.cells) == self.per_cell
        # A row is given if its clock is before the next row's, which has the chance size × that.
        deadlines = np.full(int(earliest.cells.max()) + 1, np.inf)
        deadlines[earliest.cells[is_next]] = earliest.clocks[is_next]
        given = earliest.only(~is_next)
        chances = np.maximum(given.chances, given.sizes * deadlines[given.cells])
        both = _joined(given._replace(chances=chances.clip(None, 1)), *self.from_table)
        # Of a row that is in both draws, this keeps the cell's entry.
        return both.only(np.unique(both.positions, return_index=True)[1])


def screened(
    screening: Screening,
    positions: Any,
    weights: Array,
    diagonal: Array,
    distances: Array,
    cells: Array,
) -> Screened:
    """Draw from a block of consecutive rows, given their squared distances from their landmarks."""
    uniform = variates(screening.seed, positions)
    chances = screening.rate * weights * (distances + screening.even)
    sizes = weights * (distances / screening.even + _LEAST_DISTANCE)
    rows = Draw(
        int(positions[0]) + np.arange(len(weights)),
        weights,
        cells.astype(np.min_scalar_type(cells.max())),  # short integers sort in linear time
        chances.clip(None, 1),
        sizes,
        uniform / sizes,
    )
    return Screened(
        screening.per_cell,
        (rows.only(np.flatnonzero(uniform < chances)),),
        _earliest(rows, screening.per_cell + 1),
        float(weights @ diagonal),
        float(weights @ distances),
    )
