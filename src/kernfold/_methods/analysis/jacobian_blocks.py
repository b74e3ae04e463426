"""How many rows and landmarks `Jacobian` takes at a time, so that it keeps to `memory_limit`.

The tasks of all threads share half of the limit, and prepared landmarks may keep a quarter.
Where that leaves a block very few rows, one task runs alone and takes three quarters.
Sizes are counted in float64 entries, and do not depend on the number of threads.
"""

import math
from typing import NamedTuple

from ..._backends.base import BLOCK_MULTIPLE, Backend
from ..._engines import Rows
from ...kernels._evaluator import KernelEvaluator
from ..projection import Projection

_MOST_ENTRIES = 2**24
"""What one task may hold under any limit. Products of wide rows gain nothing from more."""

_TILE_ENTRIES = 2**17
"""The kernel values of a tile, so that the few sweeps over them stay in cache."""

_MOST_ROWS = 4096
"""So many rows hide Python's share of a block."""

_FEW_ROWS = 64
"""Below so many rows, a block spends most of its time on the landmarks, and not on its own rows."""

_COPIES = 3
"""Prepared rows are held as selected columns, about the centre, and as a backend lays them out."""

_TEMPORARIES = 6
"""The arrays of one size that a formula, such as Matérn's or the monomials', holds on its way."""

_SUMS = 8
"""The (k, d) arrays that a task holds while it makes a block's sums and merges them."""


class BlockSizes(NamedTuple):
    """How a pass is cut up."""

    block: int
    """The rows of a block."""
    strip: int
    """The landmarks of a tile."""
    kept: int
    """The landmarks for which there is room to prepare them once, for all blocks."""
    task_bytes: int

    @property
    def has_whole_tiles(self) -> bool:
        """Whether both sides are long enough for a backend to pad them within the memory limit."""
        return min(self.block, self.strip) >= BLOCK_MULTIPLE


def _prepared_entries(evaluator: KernelEvaluator, d: int, stored: int) -> int:
    """Return the entries of one prepared row of `d` features, of which it stores so many."""
    if evaluator.parts:
        return sum(_prepared_entries(part, d, stored) for part in evaluator.parts)
    if evaluator.columns is None:
        return _COPIES * min(d, stored) + 1
    return (_COPIES + 1) * min(len(evaluator.columns), stored) + 1


def _fitting(room: int, each: int, most: int) -> int:
    """Return how many items of `each` entries to take, in whole tiles if they fit."""
    count = max(min(room // each, most), 1)
    return count if count < BLOCK_MULTIPLE else count // BLOCK_MULTIPLE * BLOCK_MULTIPLE


def _sizes_within(
    projection: Projection, rows: Rows, backend: Backend, memory_limit: int, quarters: int
) -> BlockSizes:
    """Return the sizes at which a task holds so many `quarters` of the limit."""
    evaluator = projection.evaluator
    basis, k = projection.weights.shape
    d = rows.shape[1]
    stored = backend.row_entries(evaluator, rows.data) if rows.sparse else d
    quarter = memory_limit // (4 * 8)
    sums = _SUMS * (k + 1) * d
    # No smaller block shrinks the sums. Where they crowd a task, there are fewer threads.
    room = min(max(quarters * quarter - sums, quarter // 2), _MOST_ENTRIES)
    task_bytes = 8 * (room + sums)

    if projection.landmarks is None:
        width = stored if evaluator.traits.linear else basis + d
        longest = min(projection.step(rows, memory_limit), _MOST_ROWS)
        return BlockSizes(_fitting(room, _TEMPORARIES * (width + k), longest), basis, 0, task_bytes)

    # A row's derivatives are held as their total and a strip's share. A part may select from them.
    copies = 3 if evaluator.parts else 2
    derivatives = 0 if evaluator.traits.no_gradient else copies * k * d
    per_row = derivatives + _prepared_entries(evaluator, d, stored) + 3 * (stored + k)
    landmark = backend.row_entries(evaluator, projection.landmarks)
    prepared = _prepared_entries(evaluator, d, landmark)
    per_landmark = prepared + 2 * landmark
    # Each part holds its values and two coefficients, and one of those is weighted by each axis.
    per_pair = 3 * max(len(evaluator.parts), 1) + _TEMPORARIES + k

    # Tiles are square if there are enough landmarks. The strip has the room that the rows leave.
    pairs = min(room // 2 // per_pair, _TILE_ENTRIES)
    longest = min(max(math.isqrt(pairs), pairs // basis), _MOST_ROWS)
    block = _fitting(room // 2, per_row, longest)
    left = room - block * per_row
    strip = _fitting(max(left, room // 2), per_landmark + block * per_pair, _TILE_ENTRIES // block)
    return BlockSizes(block, strip, min(quarter // prepared, basis), task_bytes)


def block_sizes(
    projection: Projection, rows: Rows, backend: Backend, memory_limit: int
) -> BlockSizes:
    """Return the sizes for a pass over `rows`."""
    shared = _sizes_within(projection, rows, backend, memory_limit, quarters=1)
    if shared.block >= _FEW_ROWS:
        return shared
    return _sizes_within(projection, rows, backend, memory_limit, quarters=3)
