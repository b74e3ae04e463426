"""The classes' means and spreads, and the covariances that the settings make of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._engines.moments import ClassMoments
from ...errors import ComputationError
from .covariance import Covariance, DenseCovariance, SpanCovariance
from .sample import Sample
from .span import Span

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


@dataclass(frozen=True)
class Classes:
    """A sample, with what every step reads from it.

    Attributes
    ----------
    spread : ClassMoments or Span
    squares : ndarray of shape (1, d) or (C, d)
        The diagonal of the scatter, of all classes or of each.
    origin : ndarray of shape (d,)
        About the mean for a feature far from 0, and otherwise 0, which keeps sparse rows sparse.
    means : ndarray of shape (C, d)
        Relative to `origin`.
    within, total : ndarray of shape (d,)
        Each feature's pooled within-class variance, and its variance over all rows.
    """

    spread: ClassMoments | Span
    squares: Array
    origin: Array
    means: Array
    within: Array
    total: Array

    @property
    def counts(self) -> Array:
        """The sum of the weights of each class."""
        return self.spread.counts

    @property
    def plain_means(self) -> Array:
        """The class means, relative to 0."""
        return self.spread.origins + self.spread.offsets

    @property
    def varying(self) -> Array:
        """Which features are not constant."""
        return self.total > 0

    @property
    def freedom(self) -> float:
        """The degrees of freedom within the classes, n − C."""
        return _freedom(self.counts)

    def priors(self, settings: Settings) -> Array:
        """Return the given priors, or the class frequencies."""
        return self.counts / self.counts.sum() if settings.priors is None else settings.priors

    def centre(self, weights: Array) -> Array:
        """Return the weighted mean of `means`."""
        return weights @ self.means / weights.sum()

    def loads(self, pooling: float | None = None, label: int = 0, less: int = -1) -> Array:
        """Return the multiple of each class's scatter in the unshrunk covariance of class `label`.

        With `less`, the divisors are those of a sample with one row fewer in that class.
        """
        counts = self.counts - (np.arange(len(self.counts)) == less)
        share = 1.0 if pooling is None else pooling
        loads = np.full(len(counts), share / _divisor(_freedom(counts)))
        loads[label] += (1 - share) / _divisor(counts[label] - 1)
        return loads

    def target(self, loads: Array, settings: Settings) -> Array:
        """Return the diagonal matrix that a covariance with these `loads` is shrunk towards."""
        variances = loads[: len(self.squares)] @ self.squares
        if settings.target == "diagonal":
            return variances
        return self.varying * (variances.sum() / max(self.varying.sum(), 1))

    def ridge(self, settings: Settings) -> Array:
        """Return what the ridge adds to each feature's variance."""
        return settings.ridge * np.maximum(self.within, self.total / 1000)

    def added(self, loads: Array, settings: Settings) -> Array:
        """Return what shrinkage by a number and the ridge add to the diagonal."""
        return settings.shrinkage * self.target(loads, settings) + self.ridge(settings)

    def covariance(self, loads: Array, added: Array) -> Covariance:
        """Return the sum of the classes' scatters times their `loads`, plus a diagonal."""
        own = loads[: len(self.squares)]
        if isinstance(self.spread, Span):
            by_row = loads[self.spread.labels] * self.spread.weights
            return SpanCovariance(self.spread, by_row, own @ self.squares, added)
        matrix = np.zeros(self.spread.scatter.shape[1:])
        for label in np.flatnonzero(own):
            matrix += own[label] * self.spread.scatter[label]
        return DenseCovariance(matrix, added)

    def regularized(self, loads: Array, settings: Settings) -> Covariance:
        """Return the covariance with these `loads`, shrunk by a number and ridged."""
        return self.covariance((1 - settings.shrinkage) * loads, self.added(loads, settings))


def _freedom(counts: Array) -> float:
    return float(counts.sum() - np.count_nonzero(counts))


def _divisor(count: float) -> float:
    """Stand in for the degrees of freedom of a fold too small to have any."""
    return count if count > 0 else 1.0


def out_of_range(column: int, size: str) -> ComputationError:
    """Return the error for a feature whose powers leave the range of float64."""
    return ComputationError(
        f"The values in column {column} (counting from 0) are so {size} that their powers leave "
        "the range of floating point. Rescale that column."
    )


def describe(sample: Sample) -> Classes:
    """Work out the means and variances of a sample that has some rows."""
    spread: ClassMoments | Span
    if isinstance(sample, ClassMoments):
        spread, squares = sample, sample.scatter.diagonal(axis1=1, axis2=2)
    else:
        spread = Span.of(sample.rows, sample.labels, sample.weights, len(sample.counts))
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
    return Classes(spread, squares, origin, means, pooled / _divisor(_freedom(counts)), total)
