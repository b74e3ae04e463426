"""How the operands of the compiled loops lie in memory.

The loops handle only whole tiles and whole groups of rows, so their operands are padded. A matrix
is given to them as *lines*: contiguous rows, whose starts are a fixed number of entries apart.
"""

import math
from typing import Any

import numpy as np

from ..._arrays import Array, rounded_up

WIDTH = 128
"""The number of columns of a tile. The right-hand side of a block is padded to a multiple."""

ROWS = 8
"""The left-hand side of a block is padded to a multiple of this many rows."""

DEEP = 128
"""Rows with more features are *deep*: the sum over them outweighs all else in a kernel's value."""

CACHE_LINE = 64
"""The bytes of a cache line."""

_SPARE_ENTRIES = CACHE_LINE // 4
"""A cache line of float32 entries, which is the narrowest type that the loops work in."""


def aligned(*shape: int, dtype: Any = np.float64, zeroed: bool = False) -> Array:
    """Return a contiguous array that starts at the start of a cache line."""
    size = math.prod(shape)
    allocate = np.zeros if zeroed else np.empty
    buffer = allocate(size + _SPARE_ENTRIES, dtype)
    bytes_to_next_line = -buffer.ctypes.data % CACHE_LINE
    start = bytes_to_next_line // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def padded(rows: Array, multiple: int, dtype: Any) -> Array:
    """Return a copy of `rows`, with rows of zeros added until their number is a multiple."""
    n = len(rows)
    out = np.empty((rounded_up(n, multiple), *rows.shape[1:]), dtype)
    out[:n] = rows
    out[n:] = 0
    return out


def pitch(size: int) -> int:
    """Return the stride, in entries, for lines that hold `size` entries.

    It has room for whole tiles, and a little more so that it is never a power of 2. At such a
    stride the entries of one column would compete for a few sets of the cache.
    """
    return rounded_up(size, WIDTH) + _SPARE_ENTRIES


def lines(vectors: Array, dtype: Any = np.float64) -> Array:
    """Return the columns of `vectors` as lines, padded with zeros up to their `pitch`."""
    n, count = vectors.shape
    out = aligned(count, pitch(n), dtype=dtype)
    out[:, :n] = vectors.T
    out[:, n:] = 0
    return out


def tile_entries(rows: slice, columns: slice) -> int:
    """Return how many values a sweep computes for a block on or below the diagonal.

    The count includes the padding. Each column of tiles starts at the diagonal, or at the block's
    first row if that is lower.
    """
    bottom = rounded_up(rows.stop, ROWS)
    first_columns = range(columns.start, columns.stop, WIDTH)
    return WIDTH * sum(bottom - max(column, rows.start) for column in first_columns)
