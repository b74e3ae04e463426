"""How many rows and landmarks `Jacobian` takes at a time, so that it keeps to `memory_limit`.

The tasks of all threads share half of the limit, and prepared landmarks may keep a quarter.
Where that leaves a block very few rows, one task runs alone and takes three quarters.
Sizes are counted in float64 entries, and do not depend on the number of threads.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._backends.llvm.layout import WIDTH
from ..._backends.llvm.packing import _MOST_BITS, _MOST_FILLED
from ..._engines import Rows
from ...kernels._base import Kernel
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
"""Prepared rows are held as selected columns, about the centre, and laid out for the loops."""

_TEMPORARIES = 6
"""The arrays of one size that a formula, such as Matérn's or the monomials', holds on its way."""

_SUMS = 8
"""The (k, d) arrays that a task holds while it makes a block's sums and merges them."""


class Sizes(NamedTuple):
    """How a pass is cut up."""

    block: int
    """The rows of a block."""
    strip: int
    """The landmarks of a tile."""
    kept: int
    """The landmarks for which there is room to prepare them once, for all blocks."""
    task_bytes: int


def _counts_bits(evaluator: KernelEvaluator) -> bool:
    return bool(evaluator.counts) or any(map(_counts_bits, evaluator.parts))


def _stored_width(table: Any, evaluator: KernelEvaluator) -> int:
    """Return the entries that a row takes, which for a sparse row is less than its features."""
    d = int(table.shape[1])
    if not sparse.issparse(table) or d <= _MOST_FILLED:
        return d
    longest = int(np.diff(sparse.csr_array(table).indptr).max())
    # A cell has an index too, and a shift by another row or by the centre fills in as many again.
    # On their way to the loops, bits are written out as a byte each.
    return max(3 * longest, d // 8 if _counts_bits(evaluator) and d <= _MOST_BITS else 1)


def _prepared_width(kernel: Kernel, d: int, stored: int) -> int:
    """Return the entries of one prepared row, for all parts of a kernel that sees `d` features."""
    if not kernel._parts:
        return _COPIES * min(d, stored) + 1
    seen = kernel._selected(np.empty((0, d))).shape[1]  # type: ignore[attr-defined]
    selected = min(seen, stored) if hasattr(kernel, "columns") else 0
    return selected + sum(_prepared_width(part, seen, stored) for part in kernel._parts)


def _fitting(room: int, each: int, most: int) -> int:
    """Return how many items of `each` entries to take, in whole tiles of the loops if they fit."""
    count = max(min(room // each, most), 1)
    return count if count < WIDTH else count // WIDTH * WIDTH


def _sizes_within(projection: Projection, rows: Rows, quarter: int, quarters: int) -> Sizes:
    """Return the sizes at which a task holds so many `quarters` of the limit."""
    kernel = projection.kernel
    basis, k = projection.weights.shape
    d = rows.shape[1]
    stored = _stored_width(rows.data, projection.evaluator) if rows.sparse else d
    sums = _SUMS * (k + 1) * d
    # No smaller block shrinks the sums. Where they crowd a task, there are fewer threads.
    room = min(max(quarters * quarter - sums, quarter // 2), _MOST_ENTRIES)
    task_bytes = 8 * (room + sums)

    if projection.landmarks is None:
        width = stored if kernel._traits.linear else basis + d
        block = _fitting(room, _TEMPORARIES * (width + k), min(projection.step(rows), _MOST_ROWS))
        return Sizes(block, basis, 0, task_bytes)

    # A row's derivatives are held as their total and a strip's share. A part may select from them.
    copies = 3 if kernel._parts else 2
    derivatives = 0 if kernel._traits.no_gradient else copies * k * d
    per_row = derivatives + _prepared_width(kernel, d, stored) + 3 * (stored + k)
    landmark = _stored_width(projection.landmarks, projection.evaluator)
    prepared = _prepared_width(kernel, d, landmark)
    per_landmark = prepared + 2 * landmark
    # Each part holds its values and two rates, and the pulls are weighted by each axis.
    per_pair = 3 * sum(1 for _ in kernel._leaves()) + _TEMPORARIES + k

    # Tiles are square if there are enough landmarks. The strip has the room that the rows leave.
    pairs = min(room // 2 // per_pair, _TILE_ENTRIES)
    longest = min(max(math.isqrt(pairs), pairs // basis), _MOST_ROWS)
    block = _fitting(room // 2, per_row, longest)
    left = room - block * per_row
    strip = _fitting(max(left, room // 2), per_landmark + block * per_pair, _TILE_ENTRIES // block)
    return Sizes(block, strip, min(quarter // prepared, basis), task_bytes)


def sizes_of(projection: Projection, rows: Rows, memory_limit: int) -> Sizes:
    """Return the sizes for a pass over `rows`."""
    quarter = memory_limit // (4 * 8)
    shared = _sizes_within(projection, rows, quarter, quarters=1)
    if shared.block >= _FEW_ROWS:
        return shared
    return _sizes_within(projection, rows, quarter, quarters=3)
