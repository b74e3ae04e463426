"""The passes over the rows, for each kind of data. The type of the input picks the engine."""

from typing import Any

from .base import Rows
from .cpu import CpuRows


def rows_of(data: Any, n_jobs: int | None = None) -> Rows:
    """Return the engine for a two-dimensional numeric array."""
    return CpuRows(data, n_jobs)
