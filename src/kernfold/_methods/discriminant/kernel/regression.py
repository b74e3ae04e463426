"""A ridge regression of the class indicators: what either solver offers, and what it finds.

The *values* of a row are its fitted indicators less the classes' shares, so they sum to 0. The
regression has a free intercept, and its penalty is the squared length in feature space.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...._arrays import Array, Block, floats, namespace, numbered, to_device
from ...kernel_matrix import KernelMatrix
from ...nystrom.strata import Landmarks
from ...projection import Projection
from .table import Table

_LEAST_SPREAD = 1e-10
"""Along a direction with less of the values' variance than this, there is only their rounding."""

_MOST_SHRINKAGE = 1 - 1e-9
"""A shrinkage of 1 would be an infinite ridge. This one gives the same axes to nine digits."""


@dataclass(frozen=True)
class IndicatorFit:
    """The regression under one ridge."""

    ridge: float
    coefficients: Array
    """A column for each class, in the basis of the solver that found them."""
    counts: Array
    """The weight of each class."""
    means: Array
    """A row for each class: the mean of its rows' values."""
    scatter: Array
    """The scatter of the values within the classes, plus the penalty's matrix."""
    tested_values: Array
    """The values of the rows that the solver was asked to test."""

    @property
    def shares(self) -> Array:
        """Each class's share of the weight."""
        return self.counts / self.counts.sum()

    @functools.cached_property
    def canonical_axes(self) -> Array:
        """The directions among the values that best separate the classes, as columns.

        They are in falling order. Along them, `scatter` over the total weight is the identity.
        """
        # The total is whitened first. Unlike `scatter`, it is small only where nothing varies.
        total = self.scatter + self.means.T @ (self.counts[:, None] * self.means)
        scale = np.sqrt(total.diagonal())
        scale[scale == 0] = 1
        variances, directions = np.linalg.eigh(total / scale / scale[:, None])
        varies = variances > _LEAST_SPREAD
        whitening = directions[:, varies] / np.sqrt(variances[varies]) / scale[:, None]

        within, turn = np.linalg.eigh(whitening.T @ self.scatter @ whitening)
        axes = whitening @ turn / np.sqrt(within.clip(np.finfo(float).eps))
        return axes[:, : len(self.counts) - 1] * np.sqrt(self.counts.sum())


class Regression(ABC):
    """The regression on one set of landmarks under one kernel, ready for any ridge.

    Attributes
    ----------
    matrix : KernelMatrix
    data : Table
        The matrix's rows. A row held out has the weight 0.
    landmarks : Landmarks
    rank : int
        The number of landmarks that count, less one.
    mean_scatter : float
        The mean eigenvalue of the scatter within the classes, in the span of the landmarks.
    """

    matrix: KernelMatrix
    data: Table
    landmarks: Landmarks
    rank: int
    mean_scatter: float

    @abstractmethod
    def fit(self, ridge: float) -> IndicatorFit:
        """Solve the regression."""

    @abstractmethod
    def projection(self, fit: IndicatorFit, axes: Array) -> Projection:
        """Return the map from rows to their values times `axes`."""

    @abstractmethod
    def squared_errors(self, fit: IndicatorFit) -> Array:
        """Return each row's squared distance from its fitted indicators."""

    @abstractmethod
    def missed_share(self, probe: KernelMatrix) -> float:
        """Return the share of some rows' variance in feature space that the landmarks miss."""

    def release(self) -> None:  # noqa: B027
        """Let go of any large arrays, which are worked out again if they are needed."""

    def shrinkage_of(self, ridge: float) -> float:
        """Return the shrinkage that a ridge amounts to. See `ridge_of`."""
        return ridge / (ridge + self.mean_scatter)


def ridge_of(shrinkage: float, mean_scatter: float) -> float:
    """Return the ridge λ for which S + λ I is a multiple of (1 − α) S + α `mean_scatter` I."""
    shrinkage = min(shrinkage, _MOST_SHRINKAGE)
    return shrinkage / (1 - shrinkage) * mean_scatter


def indicators_of(labels: Block, n_classes: int, like: Block) -> Block:
    """Return a row for each label, which is 1 in its class's column and 0 in the others."""
    return floats(to_device(labels, like)[:, None] == numbered(n_classes, like))


def squared_errors_of(shares: Array, values: Block, labels: Block) -> Block:
    """Return the squared distance of some rows' fitted indicators from the true ones."""
    misses = values + to_device(shares, like=values) - indicators_of(labels, len(shares), values)
    return namespace(misses).linalg.vecdot(misses, misses)
