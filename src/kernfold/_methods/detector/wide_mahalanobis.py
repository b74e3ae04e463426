"""The Mahalanobis distance of a table whose columns are too many for a whole covariance.

The covariance of some of the rows gets a ridge, about as large as their noise. The distance is then
mostly the part of a row that those rows do not span, as in the SIMCA of chemometrics: see Wold,
"Pattern recognition by means of disjoint principal components models" (1976).
"""

import dataclasses
from typing import Any

import numpy as np
from scipy import linalg

from ..._arrays import Array, Block, dense, squared_norms, to_device
from ..._engines import Rows
from ..kernel_matrix import check_finite
from ..projection import in_range
from ..sampling import sampled_positions
from .mahalanobis import RIDGE, column_scales

_MOST_ROWS = 500
"""So many rows span the signal of a spectrum or an expression profile, and keep a fit quick."""

_MOST_ROWS_PER_COLUMN = 0.7
"""With more, the rows would come near to spanning the noise too."""

FEWEST_ROWS = 15
"""Fewer rows tell too little of each column's scale."""


def rows_to_fit(fitted_rows: int, d: int, memory_limit: int) -> int:
    """Return the rows that the whole fit and each fold's take. It is one number for all of them."""
    with_room = memory_limit // (64 * d)
    return min(fitted_rows, _MOST_ROWS, int(_MOST_ROWS_PER_COLUMN * d), with_room)


@dataclasses.dataclass(frozen=True)
class WideMahalanobis:
    """‖z‖² − ‖z @ axes‖², where z is ``(x - mean) / scales``.

    Attributes
    ----------
    mean, scales : ndarray of shape (d,)
    axes : ndarray of shape (d, m)
        The fitted rows' principal axes, each shorter than 1 by the ridge's share of its variance.
    """

    mean: Array
    scales: Array
    axes: Array

    def _scaled(self, block: Block) -> Block:
        centred = dense(block) - to_device(self.mean, like=block)
        return centred / to_device(self.scales, like=block)

    def values(self, dtype: Any, block: Block) -> Block:
        """Return the statistic of a block."""
        scaled = self._scaled(block)
        along = scaled @ to_device(self.axes, like=block)
        return in_range(squared_norms(scaled) - squared_norms(along), dtype).clip(0.0, None)

    def gaps(self, block: Block) -> Block:
        """Return what the fitted rows leave unexplained of each cell."""
        scaled = self._scaled(block)
        axes = to_device(self.axes, like=block)
        return scaled - scaled @ axes @ axes.T


def wide_mahalanobis_of(rows: Rows, count: int) -> WideMahalanobis:
    """Return the distance from `count` of the rows."""
    sample = dense(rows.take(sampled_positions(rows.shape[0], None, count, seed=0)))
    mean = sample[0] + (sample - sample[0]).mean(axis=0)
    scales = column_scales(sample.std(axis=0), mean)
    scaled = (sample - mean) / scales
    products = scaled @ scaled.T
    check_finite(products)

    # The small eigenvalues are noise. Principal axes also do not give away the rows themselves.
    values, vectors = linalg.eigh(products)
    ridge = max(float(np.quantile(values, 0.25)), RIDGE * max(products.trace(), 1))
    return WideMahalanobis(mean, scales, scaled.T @ (vectors / np.sqrt(values.clip(0) + ridge)))
