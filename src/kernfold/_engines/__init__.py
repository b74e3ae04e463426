"""Where the rows live, and how to pass over them there. The type of the input picks the engine."""

from typing import Any

from .._arrays import is_dask, is_tensor
from .base import Rows
from .cpu import CpuRows


def rows_of(data: Any, n_jobs: int | None = None) -> Rows:
    """Return the engine for a two-dimensional numeric array."""
    if is_tensor(data):
        from .torch.rows import TorchRows

        return TorchRows(data, n_jobs)
    if is_dask(data):
        from .dask.rows import DaskRows

        return DaskRows(data, n_jobs)
    return CpuRows(data, n_jobs)
