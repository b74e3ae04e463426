"""The classes' means and spreads, and the covariances that the settings make of them."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ..._moments.sums import ClassMoments
from ...errors import ComputationError
from .centred_rows import CentredRows
from .covariance import Covariance, DenseCovariance, SpanCovariance
from .statistics import ClassStatistics

_FAR = 16
"""A feature whose mean lies this many standard deviations from 0 is shifted before any product."""


@dataclass(frozen=True)
class Settings:
    """The checked arguments of a fit. `pooling` is None for LDA, and `priors` sum to 1."""

    shrinkage: Any = 0.0
    target: str = "identity"
    ridge: float = 0.0
    priors: Array | None = None
    pooling: float | None = None
    solver: str = "svd"
    n_components: int | None = None
    centered: bool = False


class ScatterCoefficients(NamedTuple):
    """A covariance, as a multiple of the pooled scatter plus multiples of some classes' own."""

    pooled: float
    own: Mapping[int, float] = {}

    def times(self, factor: float) -> "ScatterCoefficients":
        """Return the loads of that multiple of the covariance."""
        return ScatterCoefficients(
            factor * self.pooled, {label: factor * v for label, v in self.own.items()}
        )

    def of(self, label: int) -> float:
        """Return the whole multiple of one class's scatter."""
        return self.pooled + self.own.get(label, 0.0)

    def mix(self, pooled: Array, by_class: Array) -> Array:
        """Return the sum of these multiples of the scatters, or of their diagonals."""
        total = self.pooled * pooled
        for label, coefficient in self.own.items():
            total += coefficient * by_class[label]
        return total


@dataclass(frozen=True)
class Classes:
    """A sample, with what every step reads from it.

    Attributes
    ----------
    sample : ClassMoments, KeptRows or FactoredMoments
    spread : ClassMoments or CentredRows
    squares : ndarray of shape (1, d) or (C, d)
        The diagonal of the scatter, of all classes or of each.
    pooled_squares : ndarray of shape (d,)
        Their sum.
    origin : ndarray of shape (d,)
        About the mean for a feature far from 0, and otherwise 0, which keeps sparse rows sparse.
    means : ndarray of shape (C, d)
        Relative to `origin`. A class with no rows lies at the mean of all.
    within, total : ndarray of shape (d,)
        Each feature's pooled within-class variance, and its variance over all rows.
    freedom : float
        The degrees of freedom within the classes, n − C.
    """

    statistics: ClassStatistics
    spread: ClassMoments | CentredRows
    squares: Array
    pooled_squares: Array
    origin: Array
    means: Array
    within: Array
    total: Array
    freedom: float

    @property
    def counts(self) -> Array:
        """The sum of the weights of each class."""
        return self.spread.counts

    @property
    def plain_means(self) -> Array:
        """The class means, relative to 0. NaN for a class with no rows."""
        means = self.spread.origins + self.spread.offsets
        means[self.counts == 0] = np.nan
        return means

    @property
    def varying(self) -> Array:
        """Which features are not constant."""
        return self.total > 0

    @property
    def floored_variances(self) -> Array:
        """`within`, but no less than a thousandth of `total`: 0 only for a constant feature."""
        return np.maximum(self.within, self.total / 1000)

    @functools.cached_property
    def pooled_scatter(self) -> Array:
        """The sum of the classes' scatters, for a sample that is moments."""
        assert isinstance(self.spread, ClassMoments)
        scatter = self.spread.scatter
        return scatter[0] if len(scatter) == 1 else scatter.sum(axis=0)

    def priors(self, settings: Settings) -> Array:
        """Return the given priors, or the class frequencies."""
        return self.counts / self.counts.sum() if settings.priors is None else settings.priors

    def poolings(self, settings: Settings) -> list[float | None]:
        """Return each class's `pooling`. One whose prior is 0 needs no scatter of its own."""
        return [settings.pooling if prior else None for prior in self.priors(settings)]

    def centre(self, weights: Array) -> Array:
        """Return the weighted mean of `means`."""
        return weights @ self.means / weights.sum()

    def coefficients(
        self, pooling: float | None = None, label: int = 0, less: int | None = None
    ) -> ScatterCoefficients:
        """Return the unshrunk covariance of class `label`, or without `pooling` that of all.

        With `less`, the divisors are those of a sample with one row fewer in that class.
        """
        freedom = _divisor(self.freedom - (less is not None))
        if pooling is None:
            return ScatterCoefficients(1 / freedom)
        # Rows that together weigh no more than one have no degree of freedom to lose.
        count = self.counts[label] - (less == label)
        own = (1 - pooling) / _divisor(count - 1 if count > 1 + 1e-9 else count)
        return ScatterCoefficients(pooling / freedom, {label: own})

    def target(self, coefficients: ScatterCoefficients, settings: Settings) -> Array:
        """Return the diagonal matrix that a covariance with these `coefficients` is shrunk towards."""
        variances = coefficients.mix(self.pooled_squares, self.squares)
        if settings.target == "diagonal":
            return variances
        return self.varying * (variances.sum() / max(self.varying.sum(), 1))

    def ridge(self, settings: Settings) -> Array:
        """Return what the ridge adds to each feature's variance."""
        return settings.ridge * self.floored_variances

    def added(self, coefficients: ScatterCoefficients, settings: Settings) -> Array:
        """Return what shrinkage by a number and the ridge add to the diagonal."""
        if not settings.shrinkage:
            return self.ridge(settings)
        return settings.shrinkage * self.target(coefficients, settings) + self.ridge(settings)

    def covariance(self, coefficients: ScatterCoefficients, added: Array) -> Covariance:
        """Return the covariance with these `coefficients`, plus a diagonal."""
        if isinstance(self.spread, ClassMoments):
            return DenseCovariance(
                coefficients.mix(self.pooled_scatter, self.spread.scatter), added
            )
        by_class = np.full(len(self.counts), coefficients.pooled)
        by_class[list(coefficients.own)] += list(coefficients.own.values())
        by_row = by_class[self.spread.labels] * self.spread.weights
        diagonal = coefficients.mix(self.pooled_squares, self.squares)
        return SpanCovariance(self.spread, by_row, diagonal, added)

    def regularized(self, coefficients: ScatterCoefficients, settings: Settings) -> Covariance:
        """Return the covariance with these `coefficients`, shrunk by a number and ridged."""
        return self.covariance(
            coefficients.times(1 - settings.shrinkage), self.added(coefficients, settings)
        )


def _divisor(count: float) -> float:
    """Stand in for the degrees of freedom of a fold too small to have any."""
    return count if count > 0 else 1.0


def out_of_range(column: int, size: str) -> ComputationError:
    """Return the error for a feature whose powers leave the range of float64."""
    return ComputationError(
        f"The values in column {column} (counting from 0) are so {size} that their powers leave "
        "the range of floating point. Rescale that column."
    )


def describe(statistics: ClassStatistics) -> Classes:
    """Work out the means and variances of a sample that has some rows."""
    spread: ClassMoments | CentredRows
    if isinstance(statistics, ClassMoments):
        spread, squares = statistics, statistics.scatter.diagonal(axis1=1, axis2=2)
    else:
        spread = statistics.span()
        squares = spread.squares()
    counts, n = spread.counts, spread.counts.sum()
    anchor = spread.origins[counts.argmax()]
    gaps = ((spread.origins - anchor) + spread.offsets) * (counts > 0)[:, None]
    centre, pooled = counts @ gaps / n, squares.sum(axis=0)
    total = (pooled + counts @ (gaps - centre) ** 2) / _divisor(n - 1)
    if not (fine := total < 1e300).all():
        raise out_of_range(fine.argmin(), "large")
    if (lost := (total < 1e-290) & gaps.any(axis=0)).any():
        raise out_of_range(lost.argmax(), "small")
    mean = anchor + centre
    origin = np.where((total > 0) & (np.abs(mean) > _FAR * np.sqrt(total)), mean, 0)
    means = (spread.origins - origin) + spread.offsets
    if (present := np.count_nonzero(counts)) < len(counts):
        means[counts == 0] = mean - origin
    freedom = float(n - present)
    within = pooled / _divisor(freedom)
    return Classes(statistics, spread, squares, pooled, origin, means, within, total, freedom)
