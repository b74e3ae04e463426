"""Arrays in temporary files.

Windows cannot delete a file while it is mapped, and closing a map that an array still uses would
crash the process. So these files are not deleted by name: the system removes each one when its map
closes, as the last array that uses it goes, or at the latest with the process.
"""

import tempfile
from typing import Any

import numpy as np

from .._arrays import Array, spans

_CELLS_AT_ONCE = 2**18
"""The values that are read from a memory map at a time: 2 MB, which a processor's cache holds."""


def mapped(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Return an array of zeros."""
    with tempfile.TemporaryFile(prefix="kernfold-") as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def row_blocks(X: Array) -> list[slice]:
    """Return the spans in which to pass over the rows of an array that may not fit in memory."""
    return spans(len(X), _CELLS_AT_ONCE // X[:1].size + 1)


class Spool:
    """An array that grows by blocks of rows. Unlike writing to a map, it reports a full disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="kernfold-")  # noqa: SIM115
        self._rows = 0

    def add(self, block: Array) -> None:
        """Append rows, of the same type and width as the others."""
        self._file.write(np.ascontiguousarray(block).data)
        self._rows += len(block)
        self._dtype = block.dtype
        self._width = block.shape[1:]

    def finish(self) -> Array:
        """Return all the rows."""
        shape = (self._rows, *self._width)
        with self._file as file:
            file.flush()
            if not self._rows:  # An empty file cannot be mapped.
                return np.empty(shape)
            return np.memmap(file, self._dtype, "r+", shape=shape)
