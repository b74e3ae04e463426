"""What a regression says of rows that it was not fitted to, and the same in closed form if it was.

LDA's scores follow from a row's values v and the C × C matrix R of the regression's residuals
(Hastie, Tibshirani and Buja, "Flexible discriminant analysis by optimal scoring", JASA 89, 1994).
With the classes' shares π and weights N, and u = e_c − π, the score of class c is a multiple of

    uᵀ R⁻¹ v  +  (1 / N_c − uᵀ R⁻¹ u) / 2

These are the *slope* and the *threshold* below. Without a set of rows, both v and R change by a
term of low rank. See Cook and Weisberg, Residuals and Influence in Regression (1982), chapter 3.
"""

from typing import NamedTuple

import numpy as np

from ...._arrays import Array
from .regression import IndicatorFit

_BLANK_SHARE = 1e-3
"""R is as if each class had this share more rows, at the mean of all. It then has an inverse even
where the fit is perfect, or has lost all the rows of a class."""


class Evidence(NamedTuple):
    """The values and LDA's two terms, each with a row for each tested row."""

    values: Array
    slopes: Array
    thresholds: Array

    def of_rows(self, which: Array) -> "Evidence":
        """Return that of some of the rows."""
        return Evidence(*(part[which] for part in self))


class LeftOutSets(NamedTuple):
    """Some sets of s fitted rows, each of which is left out by itself.

    Attributes
    ----------
    indicators, values : ndarray of shape (sets, s, C)
        The rows' classes, and their values under the whole fit.
    leverages : ndarray of shape (sets, s, s)
        The regression's hat matrix between the rows of a set, for weights of 1.
    weights : ndarray of shape (sets, s)
        What each row takes with it.
    """

    indicators: Array
    values: Array
    leverages: Array
    weights: Array

    def inverse_weighting(self) -> Array:
        """Return the matrix M for which R loses Eᵀ M⁻¹ E with a set whose misses are E."""
        return np.eye(self.weights.shape[1]) / self.weights[..., None] - self.leverages

    def misses(self, counts: Array) -> Array:
        """Return what the whole fit, whose classes have these `counts`, misses of each row."""
        return self.indicators - counts / counts.sum() - self.values

    def counts_left(self, counts: Array) -> Array:
        """Return the weight of each class without each set."""
        return (counts - np.einsum("gs,gsc->gc", self.weights, self.indicators)).clip(0)

    def values_without(self, counts: Array) -> Array:
        """Return each row's values under the fit without its set. `counts` are the whole fit's."""
        weighted_misses = np.linalg.solve(self.inverse_weighting(), self.misses(counts))
        left = self.counts_left(counts)
        shares_left = left / left.sum(axis=1, keepdims=True)
        return self.indicators - weighted_misses / self.weights[..., None] - shares_left[:, None]


class GaussianTerms:
    """The slopes and the thresholds of one fit.

    They are scaled by the mean share of an indicator that the fit misses. A fit to more rows
    misses more of its own, and its terms then still have the same size.
    """

    def __init__(self, fit: IndicatorFit) -> None:
        self._counts = fit.counts
        n_classes = len(fit.counts)
        mean_misses = np.eye(n_classes) - fit.shares - fit.means
        residuals = fit.scatter + mean_misses.T @ (fit.counts[:, None] * mean_misses)
        residuals += _BLANK_SHARE * (np.diag(fit.counts) - np.outer(fit.counts, fit.shares))
        self._missed = np.sum(residuals.diagonal() / fit.counts) / (n_classes - 1)

        # Values sum to 0, so R is singular. The outer product mends that, and changes no score.
        roots = np.sqrt(fit.counts)
        scaled = residuals / roots / roots[:, None] + np.outer(roots, roots) / fit.counts.sum()
        self._inverse = np.linalg.inv(scaled) / roots / roots[:, None]

    def of_whole_fit(self) -> tuple[Array, Array]:
        """Return the matrix that leads from values to slopes, and the thresholds."""
        counts = (1 + _BLANK_SHARE) * self._counts
        times_shares = self._inverse @ counts / counts.sum()
        thresholds = _thresholds(counts, self._inverse.diagonal(), times_shares)
        scale = self._missed * counts.sum()
        return scale * self._inverse, scale * thresholds

    def of_new_rows(self, values: Array) -> Evidence:
        """Return the evidence of rows that were not fitted."""
        slopes, thresholds = self.of_whole_fit()
        return Evidence(values, values @ slopes, np.broadcast_to(thresholds, values.shape))

    def without(self, sets: LeftOutSets) -> Evidence:
        """Return the evidence of each row under the fit without its set, by Woodbury's identity."""
        values = sets.values_without(self._counts)
        counts = sets.counts_left(self._counts) + _BLANK_SHARE * self._counts
        shares = counts[:, None] / counts.sum(axis=1)[:, None, None]

        # The inverse of the smaller R is the whole fit's, plus the product of these two factors.
        misses = sets.misses(self._counts)
        first = _each_row_times(misses, self._inverse)
        second = np.linalg.solve(sets.inverse_weighting() - first @ misses.mT, first)

        def times_inverse(rows: Array) -> Array:
            return _each_row_times(rows, self._inverse) + rows @ first.mT @ second

        diagonal = self._inverse.diagonal() + np.einsum("gsc,gsc->gc", first, second)
        thresholds = _thresholds(counts, diagonal, times_inverse(shares)[:, 0])
        thresholds = np.broadcast_to(thresholds[:, None], values.shape)
        scales = self._missed * counts.sum(axis=1)[:, None, None]
        parts = (values, scales * times_inverse(values), scales * thresholds)
        return Evidence(*(part.reshape(-1, len(self._counts)) for part in parts))


def _thresholds(counts: Array, diagonal: Array, times_shares: Array) -> Array:
    """Return them from the diagonal of R⁻¹ and from R⁻¹π, less a term that all classes share."""
    return (1 / counts - diagonal + 2 * times_shares) / 2


def _each_row_times(stack: Array, matrix: Array) -> Array:
    """Return ``stack @ matrix`` from one product, and not one for each set."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(stack.shape)
