"""How the loops' operands lie in memory."""

import math
from typing import Any

import numpy as np

from ..._arrays import Array

WIDTH = 128
"""The side of a tile."""

DEEP = 128
"""For longer rows, the sums over the features outweigh all else in a kernel's value."""

ROWS = 8
"""Rows come in multiples of this."""


def rounded_up(size: int, multiple: int) -> int:
    """Return the least multiple that holds `size`."""
    return -(-size // multiple) * multiple


def aligned(*shape: int, dtype: Any = np.float64, zeroed: bool = False) -> Array:
    """Return a contiguous array that starts on a line of the cache."""
    size = math.prod(shape)
    spare = (np.zeros if zeroed else np.empty)(size + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


def padded(rows: Array, multiple: int, dtype: Any) -> Array:
    """Return a copy of `rows` with zero rows added, up to a multiple."""
    out = np.empty((rounded_up(len(rows), multiple), *rows.shape[1:]), dtype)
    out[: len(rows)], out[len(rows) :] = rows, 0
    return out


def pitch(size: int) -> int:
    """Return the stride of lines of `size` entries: whole tiles, and never a power of 2."""
    return rounded_up(size, WIDTH) + 16


def lines(vectors: Array, dtype: Any = np.float64) -> Array:
    """Return the columns of `vectors` as rows, with zeros added up to their `pitch`."""
    n, count = vectors.shape
    out = aligned(count, pitch(n), dtype=dtype)
    out[:, :n], out[:, n:] = vectors.T, 0
    return out


def tile_entries(rows: slice, columns: slice) -> int:
    """Return the values that a sweep computes for a block on or below the diagonal."""
    bottom = rounded_up(rows.stop, ROWS)
    tops = range(columns.start, columns.stop, WIDTH)
    return WIDTH * sum(bottom - max(top, rows.start) for top in tops)
