"""The squared Mahalanobis distance of the columns, which sees a broken linear relation."""

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from ..._arrays import Array, Block, dense, squared_norms, to_device
from ..._engines import Rows
from ..._moments.sums import Moments, block_moments
from ...kernels import Cosine, Function
from ...kernels._base import Kernel
from ..kernel_matrix import check_finite
from ..nystrom.features import triangular_inverse
from ..projection import in_range
from ..sampling import UNUSUAL_SEED

_MOST_COLUMNS = 2048
"""Beyond so many, the covariance would cost more than the kernel's statistic does."""

_ROWS_PER_COLUMN = 1.1
"""With fewer rows, the covariance is all but singular."""

_ROUNDING = 1e-12
"""A column whose deviation is below this share of its size is constant but for rounding."""

RIDGE = 1e-10
"""This is added to the diagonal of the correlations. It is far above their rounding, and below the
least eigenvalue of real sensors: 4e-8 on the Tennessee Eastman plant."""

_MOST_BLOCK_ROWS = 1024
"""The scatter of a block must outweigh the cost of adding it to the others."""


def has_meaning(kernel: Kernel, sample: Block) -> bool:
    """Tell whether the columns are measurements.

    A kernel for bits, counts or directions says that they are not. A composite kernel or a function
    may have its own reasons to ignore a column.
    """
    description = kernel._description
    ignores_length = (
        isinstance(kernel, Cosine)
        or description.undefined_for_zero_rows
        or description.undefined_for_constant_rows
    )
    is_users_own = bool(kernel._parts) or isinstance(kernel, Function)
    if not description.for_measurements or ignores_length or is_users_own:
        return False
    return not np.isin(sample.data if sparse.issparse(sample) else sample, (0, 1)).all()


def has_room(fitted_rows: int, d: int, memory_limit: int) -> bool:
    """Tell whether a fit to so many rows can have a whole covariance, and ten copies of it."""
    return (
        d <= _MOST_COLUMNS
        and fitted_rows >= _ROWS_PER_COLUMN * (d + 2)
        and 80 * d**2 <= memory_limit
    )


def column_scales(deviations: Array, origin: Array) -> Array:
    """Return each column's deviation, or for a constant one its size, or 1."""
    is_constant = deviations <= _ROUNDING * abs(origin)
    return np.where(is_constant, np.where(origin == 0, 1, abs(origin)), deviations)


@dataclasses.dataclass(frozen=True)
class Mahalanobis:
    """The squared norm of ``(x - mean) @ whitener``.

    Attributes
    ----------
    mean : ndarray of shape (d,)
    whitener : ndarray of shape (d, d)
        Upper triangular.
    dimensions : float
        Those in which the rows vary.
    """

    mean: Array
    whitener: Array
    dimensions: float

    def gaussian_rows(self, count: int, median_distance: float) -> Array:
        """Draw rows of this mean and covariance, shrunk if real ones have a lower median distance.

        Heavy tails inflate a covariance, and most real rows then lie well within it.
        """
        whitened = np.random.default_rng(UNUSUAL_SEED).standard_normal((count, len(self.mean)))
        gaussian_median = special.chdtri(max(self.dimensions, 1), 0.5)
        whitened *= np.sqrt(min(median_distance / gaussian_median, 1))
        return self.mean + linalg.solve_triangular(self.whitener, whitened.T, trans="T").T

    def _whitened(self, block: Block) -> Block:
        centred = dense(block) - to_device(self.mean, like=block)
        return centred @ to_device(self.whitener, like=block)

    def values(self, dtype: Any, block: Block) -> Block:
        """Return the statistic of a block."""
        return in_range(squared_norms(self._whitened(block)), dtype)

    def gaps(self, block: Block) -> Block:
        """Return each cell's gap from what the row's other cells predict, over its usual size.

        Its square is how far the distance would fall if that cell alone were put right: see Alcala
        and Qin, "Reconstruction-based contribution for process monitoring", Automatica 45 (2009).
        """
        unit_rows = self.whitener / np.linalg.norm(self.whitener, axis=1, keepdims=True)
        return self._whitened(block) @ to_device(unit_rows.T, like=block)


def _block_moments(origin: Array, block: Block) -> Moments:
    return block_moments(dense(block) - to_device(origin, like=block))


def mahalanobis_of(rows: Rows, memory_limit: int) -> Mahalanobis:
    """Return the distance from the mean of `rows`, under their covariance.

    A new row's distance is too large by the error of that covariance, and more so in a fold's fit
    than in the whole one. So it is scaled to have the same mean, for Gaussian rows, at any number
    of rows: that of a χ² with a degree of freedom for each dimension.
    """
    n, d = rows.shape
    origin = dense(rows.take(np.zeros(1, int)))[0]  # About it, a constant column is exactly 0.
    step = int(np.clip(memory_limit // (64 * d), 1, _MOST_BLOCK_ROWS))
    rows = rows.within(memory_limit, 24 * d * (step + d))
    moments = rows.reduce(functools.partial(_block_moments, origin), Moments.merge, step=step)
    covariance = moments.scatter / max(n - 1, 1)
    check_finite(covariance)

    # A constant column has only the ridge for a variance, so that any real change in it is far.
    scales = column_scales(np.sqrt(covariance.diagonal().clip(0)), origin)
    correlations = covariance / scales / scales[:, None] + RIDGE * np.eye(d)
    inverse_factor = triangular_inverse(linalg.cholesky(correlations, lower=True))

    dimensions = d - RIDGE * float((inverse_factor**2).sum())
    correction = max(n - dimensions - 2, 1) * n / ((n + 1) * max(n - 1, 1))
    whitener = np.sqrt(correction) * inverse_factor.T / scales[:, None]
    return Mahalanobis(origin + moments.mean, whitener, dimensions)
