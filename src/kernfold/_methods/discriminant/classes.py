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

_LARGEST_VARIANCE = 1e300
"""Sums of larger variances would overflow float64."""

_SMALLEST_VARIANCE = 1e-290
"""Smaller variances lose digits to underflow."""

_VARIANCE_FLOOR = 1000
"""A feature's within-class variance counts as at least its total variance over this."""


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
        """Return the coefficients of that multiple of the covariance."""
        own = {label: factor * coefficient for label, coefficient in self.own.items()}
        return ScatterCoefficients(factor * self.pooled, own)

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
    """The statistics of the classes, with the means and variances that every step needs.

    Attributes
    ----------
    statistics : ClassMoments, KeptRows or FactoredMoments
    spread : ClassMoments or CentredRows
        The scatter about the class means: as matrices, or as the rows whose products it is.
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
        return np.maximum(self.within, self.total / _VARIANCE_FLOOR)

    @functools.cached_property
    def pooled_scatter(self) -> Array:
        """The sum of the classes' scatters, if `spread` holds them as matrices."""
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

    def gaps(self, weights: Array) -> Array:
        """Return `means` less their weighted mean, with exactly 0 for a constant feature."""
        return np.where(self.varying, self.means - self.centre(weights), 0)

    def coefficients(
        self, pooling: float | None = None, label: int = 0, less: int | None = None
    ) -> ScatterCoefficients:
        """Return the unshrunk covariance of class `label`, or without `pooling` that of all.

        With `less`, the divisors are those of a table with one row fewer in that class.
        """
        freedom = _divisor(self.freedom if less is None else self.freedom - 1)
        if pooling is None:
            return ScatterCoefficients(1 / freedom)
        count = self.counts[label]
        if less == label:
            count = count - 1
        # Rows that together weigh no more than one have no degree of freedom to lose.
        own_freedom = count - 1 if count > 1 + 1e-9 else count
        own = (1 - pooling) / _divisor(own_freedom)
        return ScatterCoefficients(pooling / freedom, {label: own})

    def target(self, coefficients: ScatterCoefficients, settings: Settings) -> Array:
        """Return the diagonal towards which a covariance with these `coefficients` is shrunk."""
        variances = coefficients.mix(self.pooled_squares, self.squares)
        if settings.target == "diagonal":
            return variances
        mean_variance = variances.sum() / max(self.varying.sum(), 1)
        return np.where(self.varying, mean_variance, 0)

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
    """Return the degrees of freedom, or 1 for a fold too small to have any."""
    return count if count > 0 else 1.0


def out_of_range(column: int, size: str) -> ComputationError:
    """Return the error for a feature whose powers leave the range of float64."""
    return ComputationError(
        f"The values in column {column} (counting from 0) are so {size} that their powers leave "
        "the range of floating point. Rescale that column."
    )


def _check_range(variances: Array, means_differ: Array) -> None:
    is_finite = variances < _LARGEST_VARIANCE
    if not is_finite.all():
        raise out_of_range(int(is_finite.argmin()), "large")
    has_underflowed = means_differ & (variances < _SMALLEST_VARIANCE)
    if has_underflowed.any():
        raise out_of_range(int(has_underflowed.argmax()), "small")


def describe(statistics: ClassStatistics) -> Classes:
    """Work out the means and variances from the statistics of at least one row."""
    spread: ClassMoments | CentredRows
    if isinstance(statistics, ClassMoments):
        spread = statistics
        squares = statistics.scatter.diagonal(axis1=1, axis2=2)
    else:
        spread = statistics.centred_rows()
        squares = spread.squares()
    counts = spread.counts
    n = counts.sum()
    is_empty = counts == 0
    pooled = squares.sum(axis=0)

    # The means are compared from a point of the largest class, so a large offset costs no digits.
    anchor = spread.origins[counts.argmax()]
    gaps = (spread.origins - anchor) + spread.offsets
    gaps[is_empty] = 0
    centre = counts @ gaps / n
    between = counts @ (gaps - centre) ** 2
    total = (pooled + between) / _divisor(n - 1)
    _check_range(total, means_differ=gaps.any(axis=0))

    mean = anchor + centre
    is_far = (total > 0) & (np.abs(mean) > _FAR * np.sqrt(total))
    origin = np.where(is_far, mean, 0)
    means = (spread.origins - origin) + spread.offsets
    means[is_empty] = mean - origin
    freedom = float(n - np.count_nonzero(counts))
    within = pooled / _divisor(freedom)
    return Classes(statistics, spread, squares, pooled, origin, means, within, total, freedom)
