"""The values K(rows, landmarks) of a table's first rows, kept from one pass to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._arrays import Array, rounded_up
from .layout import ROWS, aligned, pitch


class ValueStore:
    """Room for the padded values of as many of `n` rows as fit in `most_bytes`.

    Every block but the last must have a multiple of `ROWS` rows, so that no block's padding falls
    on the next.
    """

    def __init__(self, n: int, n_landmarks: int, dtype: Any, most_bytes: int) -> None:
        row_bytes = pitch(n_landmarks) * dtype().itemsize
        height = min(n + ROWS, most_bytes // row_bytes)
        self.room = aligned(
            height, pitch(n_landmarks), dtype=dtype
        )  # One piece can take huge pages.
        self.filled: set[tuple[int, int]] = set()

    def at(self, first_row: int) -> "StoredBlock":
        """Return the place of the block that starts at this row."""
        return StoredBlock(self, first_row)


class StoredBlock(NamedTuple):
    """One block's place in a store."""

    store: ValueStore
    first_row: int

    def fits(self, m: int) -> bool:
        """Tell whether there is room for a block of `m` rows."""
        return self.first_row + m + ROWS <= len(self.store.room)

    def values(self, m: int, n_landmarks: int, compute: Callable[[Array], object]) -> Array:
        """Return the padded values, which ``compute(out)`` writes the first time."""
        values = self.store.room[self.first_row : self.first_row + rounded_up(m, ROWS)]
        if (self.first_row, m) not in self.store.filled:
            compute(values)
            values[:m, n_landmarks:] = 0
            values[m:] = 0
            self.store.filled.add((self.first_row, m))
        return values
