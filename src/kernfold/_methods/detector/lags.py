"""Rows with their predecessors appended, so that a detector sees how a process moves.

See Ku, Storer and Georgakis, "Disturbance detection and isolation by dynamic principal component
analysis", Chemometrics and Intelligent Laboratory Systems 30 (1995).
"""

from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import is_dask, namespace, stacked
from ..._engines import Rows, rows_of


def _delayed(data: Any, lag: int) -> Any:
    """Return the table with each row replaced by the one `lag` before, or else by the first."""
    n = data.shape[0]
    repeats = min(lag, n)
    return stacked(data[[0] * repeats], data[: n - repeats])


def lagged(rows: Rows, lags: int) -> Rows:
    """Return the table whose row t holds the rows t, t − 1, … and t − `lags`, side by side."""
    if not lags:
        return rows
    rows.shape[0]  # This counts the rows of a lazy table, which cannot be shifted otherwise.
    data = rows.data
    parts = [data, *(_delayed(data, lag) for lag in range(1, lags + 1))]
    if sparse.issparse(data):
        wide = sparse.hstack(parts, "csr")
    else:
        wide = namespace(data).concatenate(parts, axis=1)
    if is_dask(wide):
        wide = wide.rechunk({0: data.chunks[0], 1: -1})
    table = rows_of(wide, rows.n_jobs)
    if rows.rescaling is None:
        return table
    shift, scale = rows.rescaling
    return table.rescaled(np.tile(shift, lags + 1), np.tile(scale, lags + 1))


def summed_over_lags(contributions: Any, lags: int) -> Any:
    """Return each feature's contribution together with those of its earlier values."""
    d = contributions.shape[1] // (lags + 1)
    total = contributions[:, :d]
    for lag in range(1, lags + 1):
        total = total + contributions[:, lag * d : (lag + 1) * d]
    return total
