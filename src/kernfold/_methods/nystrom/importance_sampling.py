"""The draw, in one pass over the table, of the rows on which the approximation's error is measured.

The ideal draw goes by the variance that the landmarks miss of each row, but that costs r² a row.
Its upper bound, the squared distance from the nearest landmark in feature space, comes with the
pass, and is called the row's distance below. The bound is loose where landmarks are dense, and
tight for a small group that has one to itself. Such a group would thus hardly ever be drawn from
the table as a whole. So there are two draws, from the same variates:

- Each row is drawn with a probability in proportion to its distance.
- Each cell, the rows nearest to one landmark, gives a priority sample of a few rows, as in
  Duffield, Lund and Thorup, "Priority sampling for estimation of arbitrary subset sums", J. ACM 54
  (2007). A cell with no more rows than that gives them all.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ..._backends.base import NearestLandmarks
from ..sampling import uniform_variates

_EVEN_SHARE = 0.25
"""Every row counts as further from its landmark by this share of the mean distance. The draw then
also shows errors that lie on all rows alike."""

_LEAST_DISTANCE = 1e-6
"""Within a cell, a distance counts as at least this share of that floor. A row on its landmark, or
within rounding of it, can then be drawn too."""


class SamplingDesign(NamedTuple):
    """How to draw. In the whole table, a probability is ``rate × weight × (distance + floor)``."""

    rate: float
    floor: float
    per_cell: int
    """The rows that each cell gives."""
    seed: int


def distance_floor(mean_squared_distance: float) -> float:
    """Return a design's `floor`, for rows at this mean squared distance from their landmarks."""
    return max(mean_squared_distance * _EVEN_SHARE, 1e-300)


class Draw(NamedTuple):
    """Some rows of a table. Every field has an entry for each."""

    positions: Array
    weights: Array
    cells: Array
    """The number of the nearest landmark."""
    probabilities: Array
    """The probability of being drawn."""
    sizes: Array
    """The weight times the squared distance."""
    keys: Array
    """A uniform variate over the size, which is one over the priority. Least keys are selected."""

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


def _least_keys(draw: Draw, count: int) -> Draw:
    """Return the `count` rows of each cell with the least keys, sorted by cell and by key."""
    order = np.argsort(draw.keys)
    order = order[np.argsort(draw.cells[order], kind="stable")]
    return draw.only(order[_places_in_cells(draw.cells[order]) < count])


class PartialDraw(NamedTuple):
    """What the rows that have been seen so far gave. Two results merge into one."""

    per_cell: int
    from_table: tuple[Draw, ...]
    """The rows that were drawn by their distance alone, block by block."""
    from_cells: Draw
    """The rows of each cell with the least keys: those that are selected, and the next."""
    total_squared_distance: float
    """The weighted sum of all the rows' squared distances, which bounds the residual trace."""

    def merge(self, other: "PartialDraw") -> "PartialDraw":
        """Return the result for both sets of rows."""
        return PartialDraw(
            self.per_cell,
            self.from_table + other.from_table,
            _least_keys(_joined(self.from_cells, other.from_cells), self.per_cell + 1),
            self.total_squared_distance + other.total_squared_distance,
        )

    def finished(self) -> Draw:
        """Return the rows of both draws in the table's order, with their probabilities."""
        least = self.from_cells
        is_next = _places_in_cells(least.cells) == self.per_cell
        # A row is selected if its key is below the next row's, which is the cell's threshold. Its
        # probability is its size times that threshold.
        thresholds = np.full(int(least.cells.max()) + 1, np.inf)
        thresholds[least.cells[is_next]] = least.keys[is_next]
        selected = least.only(~is_next)
        within_cell = selected.sizes * thresholds[selected.cells]
        probabilities = np.maximum(selected.probabilities, within_cell).clip(None, 1)
        both = _joined(selected._replace(probabilities=probabilities), *self.from_table)
        # Of a row that is in both draws, this keeps the cell's entry.
        return both.only(np.unique(both.positions, return_index=True)[1])


def draw_from_block(
    design: SamplingDesign, positions: Any, weights: Array, nearest: NearestLandmarks
) -> PartialDraw:
    """Draw from a block of consecutive rows."""
    distances, cells = nearest
    uniform = uniform_variates(design.seed, positions)
    probabilities = design.rate * weights * (distances + design.floor)
    sizes = weights * (distances / design.floor + _LEAST_DISTANCE)
    rows = Draw(
        int(positions[0]) + np.arange(len(weights)),
        weights,
        cells.astype(np.min_scalar_type(cells.max())),  # Short integers sort in linear time.
        probabilities.clip(None, 1),
        sizes,
        uniform / sizes,
    )
    return PartialDraw(
        design.per_cell,
        (rows.only(np.flatnonzero(uniform < probabilities)),),
        _least_keys(rows, design.per_cell + 1),
        float(weights @ distances),
    )
