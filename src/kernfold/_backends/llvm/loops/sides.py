"""The rows of a block's two sides, laid out as the loops read them.

The left-hand rows are contiguous. The right-hand ones come transposed, in micro-panels that stay in
cache while left-hand rows pass over them, as in Goto and van de Geijn, "Anatomy of
high-performance matrix multiplication", ACM Trans. Math. Software 34 (2008).
"""

from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, Block, rounded_up
from ..layout import ROWS, WIDTH, aligned, padded
from . import sparse_bits
from .blocks import PANEL, totals
from .code import Code, Function, lanes_of, on_demand


class Side(NamedTuple):
    """The rows of one side of a block, with their padding."""

    coords: Any
    row_terms: Any
    size: Any
    d: Any
    """The numbers that each row takes."""

    @classmethod
    def of(cls, coords: Array, row_terms: Array | None, right: bool, dtype: Any) -> "Side":
        """Lay rows out for the right-hand side, or for the left."""
        n = len(coords)
        if right:
            coords = _micro_panels(coords, dtype)
        elif n % ROWS or coords.dtype != dtype or not coords.flags.c_contiguous:
            coords = padded(coords, ROWS, dtype)
        return cls._with_row_terms(coords, n, row_terms, right)

    @classmethod
    def of_listed_bits(cls, bits: Block, row_terms: Array | None, right: bool) -> "Side":
        """Lay bits out for a block whose left-hand rows have few."""
        coords = sparse_bits.tiled(bits) if right else padded(sparse_bits.listed(bits), ROWS, float)
        return cls._with_row_terms(coords, bits.shape[0], row_terms, right)

    @classmethod
    def _with_row_terms(cls, coords: Array, n: int, row_terms: Array | None, right: bool) -> "Side":
        size = rounded_up(n, WIDTH if right else ROWS)
        terms = aligned(size, dtype=coords.dtype, zeroed=True)
        if row_terms is not None:
            terms[:n] = row_terms
        return cls(coords, terms, size, coords.shape[1])

    def trimmed(self, n: int) -> "Side":
        """Return a right-hand side of `n` rows with no more padding than a micro-panel needs."""
        return self._replace(size=rounded_up(n, self.coords.shape[2]))

    def part(self, first: Any, size: Any) -> "Side":
        """Return `size` rows from `first` on, inside a loop."""
        return Side(self.coords + self.d * first, self.row_terms + first, size, self.d)


def _micro_panels(coords: Array, dtype: Any) -> Array:
    """Return the rows as transposed groups that each fill a panel of registers, in whole tiles."""
    n, d = coords.shape
    width = PANEL * lanes_of(dtype)
    panels = aligned(rounded_up(n, WIDTH) // width, d, width, dtype=dtype)
    full, left_over = divmod(n, width)
    panels[:full] = coords[: full * width].reshape(full, width, d).transpose(0, 2, 1)
    panels[full:] = 0
    panels[full : full + 1, :, :left_over] = coords[full * width :].T
    return panels


@on_demand
def _centre() -> Function:
    """Return the function that moves rows to a centre, rounds them, and sums their squares."""
    code = Code(np.float64, int, int, int, np.float64, np.float32, np.float32)
    rows, m, d, in_registers, centre, coords, squares = code.arguments
    lanes = lanes_of(np.float64)
    with code.loop(0, m) as i:
        total = code.zeros(np.float32).pick([0])
        # The features go a register at a time, and those that are left over go singly.
        for first, last, width in (0, in_registers, lanes), (in_registers, d, 1):
            sums = [code.zeros(np.float32).pick(range(width))]
            with code.loop(first, last, width, sums) as f:
                gap = (rows + i * d + f).load(width) - (centre + f).load(width)
                gap = gap.cast(np.float32)
                (coords + i * d + f).store(gap)
                sums[0] += gap * gap
            total += totals(sums)
        (squares + i).store(total)
    return code.finish()


def centred(rows: Array, centre: Array) -> tuple[Array, Array]:
    """Return ``rows - centre`` as float32, and the sum of squares of each row of that."""
    m, d = rows.shape
    if centre.shape != (d,):
        raise ValueError("The centre does not match the rows.")
    rows = np.ascontiguousarray(rows, np.float64)
    coords = np.empty((m, d), np.float32)
    squares = np.empty(m, np.float32)
    in_registers = d - d % lanes_of(np.float64)
    _centre()(rows, m, d, in_registers, np.ascontiguousarray(centre), coords, squares)
    return coords, squares
