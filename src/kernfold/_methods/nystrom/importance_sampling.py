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

On a device, a block offers a fixed number of rows, among which are all that can still be drawn. The
host sorts them out at the end, and so never waits to learn how many a block has.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, is_tensor, least_places, namespace, numbered
from ..._backends.base import NearestLandmarks
from ..sampling import uniform_variates

_EVEN_SHARE = 0.25
"""Every row counts as further from its landmark by this share of the mean distance. The draw then
also shows errors that lie on all rows alike."""

_LEAST_DISTANCE = 1e-6
"""Within a cell, a distance counts as at least this share of that floor. A row on its landmark, or
within rounding of it, can then be drawn too."""

_SPARE_ROOM = 8
"""The draw from the whole table may take so many times the rows that are expected. A table that is
served so much worse than its subsample gives a priority sample of that size instead."""


class SamplingDesign(NamedTuple):
    """How to draw. In the whole table, a probability is ``rate × weight × (distance + floor)``."""

    rate: float
    floor: float
    per_cell: int
    """The rows that each cell gives."""
    seed: int
    n_cells: int
    expected: float
    """The rows that the whole table should give."""

    @property
    def most(self) -> int:
        """The most rows that it may give."""
        return int(_SPARE_ROOM * self.expected) + 1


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
    """The probability of being drawn. Until the draw is finished, it may exceed 1."""
    sizes: Array
    """The weight times the squared distance, in units of the design's floor, and never 0."""
    variates: Array
    """Uniform between 0 and 1."""

    @property
    def table_keys(self) -> Array:
        """The variate over the probability. The whole table gives the rows whose key is below 1."""
        return self.variates / self.probabilities

    @property
    def cell_keys(self) -> Array:
        """The variate over the size, which is one over the priority. A cell gives its least."""
        return self.variates / self.sizes

    def only(self, which: Array) -> "Draw":
        """Return the rows that a mask or an index picks."""
        return Draw._make(field[which] for field in self)


def _joined(*draws: Draw) -> Draw:
    return Draw._make(map(namespace(draws[0].cells).concatenate, zip(*draws, strict=True)))


def _by_cell_and_key(draw: Draw, n_cells: int) -> tuple[Block, Block]:
    """Return the rows' order by cell and key, and in that order each one's place in its cell."""
    xp = namespace(draw.cells)
    order = draw.cell_keys.argsort()
    cells = draw.cells[order]
    if not is_tensor(cells):
        cells = cells.astype(np.min_scalar_type(n_cells))  # Short integers sort in linear time.
    order = order[xp.argsort(cells, stable=True)]
    cells = draw.cells[order]
    starts = xp.searchsorted(cells, numbered(n_cells, like=cells))
    return order, numbered(len(cells), like=cells) - starts[cells]


def _least_of_cells(design: SamplingDesign, draw: Draw) -> Draw:
    """Return the rows of each cell with the least keys: those that it gives, and the next."""
    count = design.per_cell + 1
    order, places = _by_cell_and_key(draw, design.n_cells)
    return draw.only(order[least_places(places, count * design.n_cells, below=count)])


def _least_of_table(design: SamplingDesign, draw: Draw) -> Draw:
    """Return the rows that the whole table gives, and if they are too many the next."""
    return draw.only(least_places(draw.table_keys, design.most + 1, below=1))


class PartialDraw(NamedTuple):
    """What the rows that have been seen so far gave. Two results merge into one."""

    design: SamplingDesign
    from_table: Draw
    from_cells: Draw
    total_squared_distance: float
    """The weighted sum of all the rows' squared distances, which bounds the residual trace."""

    def merge(self, other: "PartialDraw") -> "PartialDraw":
        """Return the result for both sets of rows."""
        return PartialDraw(
            self.design,
            _least_of_table(self.design, _joined(self.from_table, other.from_table)),
            _least_of_cells(self.design, _joined(self.from_cells, other.from_cells)),
            self.total_squared_distance + other.total_squared_distance,
        )

    def finished(self) -> Draw:
        """Return the rows of both draws in the table's order, with their probabilities."""
        design = self.design
        # In either draw, a row is selected if its key is below a threshold: that of the next row.
        keys = self.from_table.table_keys
        table_threshold = min(keys.max(), 1) if len(keys) > design.most else 1
        from_table = self.from_table.only(keys < table_threshold)

        order, places = _by_cell_and_key(self.from_cells, design.n_cells)
        from_cells = self.from_cells.only(order[places < design.per_cell])
        next_rows = self.from_cells.only(order[places == design.per_cell])
        cell_thresholds = np.full(design.n_cells, np.inf)
        cell_thresholds[next_rows.cells] = next_rows.cell_keys

        within_cell = from_cells.sizes * cell_thresholds[from_cells.cells]
        in_either = np.maximum(table_threshold * from_cells.probabilities, within_cell)
        probabilities = np.r_[in_either, table_threshold * from_table.probabilities].clip(None, 1)
        both = _joined(from_cells, from_table)._replace(probabilities=probabilities)
        # Of a row that is in both draws, this keeps the cell's entry.
        return both.only(np.unique(both.positions, return_index=True)[1])


def draw_from_block(
    design: SamplingDesign, positions: Any, weights: Block, nearest: NearestLandmarks
) -> PartialDraw:
    """Draw from a block of consecutive rows."""
    distances, cells = nearest
    rows = Draw(
        positions=int(positions[0]) + numbered(len(weights), like=weights),
        weights=weights,
        cells=cells,
        probabilities=design.rate * weights * (distances + design.floor),
        sizes=weights * (distances / design.floor + _LEAST_DISTANCE),
        variates=uniform_variates(design.seed, positions, like=weights),
    )
    return PartialDraw(
        design, _least_of_table(design, rows), _least_of_cells(design, rows), weights @ distances
    )
