"""Probabilities from the values of rows left out of the regression, and how good they are.

A class's score is a sum of three terms, whose weights have the greatest likelihood on those rows.
This is temperature scaling (Guo and others, arXiv:1706.04599) with three temperatures.

| term | serves |
|---|---|
| the fitted indicator | a flexible fit, whose indicators are near 0 or 1 |
| LDA's score on the canonical axes | a stiff fit, in which a class between two others is masked |
| the logarithm of the class's share | a fit that has found little |

No weight may be negative. A fit without a row leans a little away from that row's class, and a
negative weight would turn this into a classifier that seems perfect.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from ...._arrays import Array
from ..linear import Affine
from ..scores import log_of
from .regression import IndicatorFit

_LEAST_WEIGHTS = np.array([1e-3, 0.0, 0.0])
"""The indicators always count a little, so that they decide between classes of equal shares."""

_PRIOR_MEANS = np.array([0.0, 0.0, 1.0])
_PRIOR_DEVIATIONS = np.array([20.0, 2.0, 1.0])
"""A wide Gaussian prior. It settles any weight that the rows leave open."""

_MOST_NEWTON_STEPS = 50
_NEGLIGIBLE_GAIN = 1e-11
"""Newton's method ends when it gains less than this for each row, usually within ten steps."""

_LEAST_CHANCE = 0.01
"""In the loss, no probability counts as less. A few stray rows would otherwise steer the search."""

_ROWS_TO_REFINE = 100
"""With so many rows for each class, two more weights for each add at most 0.01 to the loss."""

_SLOPE_DEVIATION = 0.4
_BIAS_DEVIATION = 2.0
"""The priors of those two: a share of the indicators' common weight, and a shift of the score."""


class Tests(NamedTuple):
    """The rows left out on which a fit is judged."""

    labels: Array
    weights: Array
    """They sum to about the number of independent rows."""
    is_known: Array
    """Whether the fit without the row has any other row of its class. If not, the row is a miss."""


class Score(NamedTuple):
    """How a calibrated fit did on the rows left out, under the priors."""

    loss: float
    """The mean of −ln p of the true class, with the classes weighted by the priors."""
    accuracy: float


class Calibration(NamedTuple):
    """The numbers that turn a fit's values into log posteriors under the classes' own shares.

    They also serve a like fit to more rows. That has other axes, so LDA's term is not kept as a
    matrix, but as what each axis in turn does to rows left out.

    Attributes
    ----------
    indicator_weights, bias : ndarray of shape (C,)
        The terms of the indicators and of the shares, together.
    gaussian_weight : float
    reach, variances : ndarray of shape (axes,)
        The spread of those rows' classes along the axis, and their variance within the classes.
    """

    indicator_weights: Array
    bias: Array
    gaussian_weight: float
    reach: Array
    variances: Array

    def of(self, fit: IndicatorFit) -> Affine:
        """Return the scores as a function of a fit's values."""
        gaussian = _gaussian_term(fit, self.reach, self.variances)
        slopes = np.diag(self.indicator_weights) + self.gaussian_weight * gaussian.weights
        return Affine(None, slopes, self.bias + self.gaussian_weight * gaussian.bias)


class _Rows(NamedTuple):
    """The tested rows whose class is known to the fit."""

    values: Array
    labels: Array
    weights: Array

    @classmethod
    def of(cls, values: Array, tests: Tests) -> "_Rows":
        known = tests.is_known
        return cls(values[known], tests.labels[known], tests.weights[known])

    def scores(self, scorer: Affine) -> Array:
        """Return the scores, with a row for each class."""
        return scorer.weights.T @ self.values.T + scorer.bias[:, None]

    def outcomes(self) -> Array:
        """Return the weight that each row gives to each class, with a row for each class.

        One row's worth in all goes to the runners-up, as in Laplace's rule of succession. So rows
        that were all classified rightly still leave room for a mistake.
        """
        rows = np.arange(len(self.labels))
        of_others = self.values.copy()
        of_others[rows, self.labels] = -np.inf
        doubt = 1 / (self.weights.sum() + 2)
        outcomes = np.zeros(self.values.shape[::-1])
        outcomes[self.labels, rows] = (1 - doubt) * self.weights
        outcomes[of_others.argmax(axis=1), rows] = doubt * self.weights
        return outcomes


def _stretch(fit: IndicatorFit) -> float:
    """Return the factor that undoes the shrinkage of the fitted rows' indicators."""
    shares = fit.shares
    explained = shares @ fit.means.diagonal() / (1 - shares @ shares)
    return float(1 / explained) if explained > 0 else 1.0


def _unit_columns(columns: Array, shares: Array) -> Array:
    """Scale each column, which has an entry for each class, to a variance of 1 among the rows."""
    deviations = np.sqrt(shares @ (columns - shares @ columns) ** 2)
    return columns / np.where(deviations > 0, deviations, np.inf)


def _axes_and_centroids(fit: IndicatorFit) -> tuple[Array, Array]:
    """Return both on scales that do not depend on how closely the fit follows its own rows."""
    axes = _unit_columns(fit.canonical_axes, fit.shares)
    return axes, _unit_columns(fit.means @ axes, fit.shares)


def _reach_and_variances(fit: IndicatorFit, rows: _Rows) -> tuple[Array, Array]:
    """Regress the places of the rows left out on their classes' centroids, axis by axis."""
    axes, centroids = _axes_and_centroids(fit)
    places = rows.values @ axes
    expected = centroids[rows.labels]
    shares = rows.weights / rows.weights.sum()
    one_row = 1 / rows.weights.sum()
    reach = (shares @ (places * expected) / np.maximum(shares @ expected**2, one_row)).clip(0)
    # Each variance also has what one more row would add if it lay at the middle.
    variances = shares @ (places - reach * expected) ** 2 + reach**2 * one_row
    variances[variances == 0] = 1
    return reach, variances


def _gaussian_term(fit: IndicatorFit, reach: Array, variances: Array) -> Affine:
    """Return LDA's scores, with each axis scaled as it is for the rows left out."""
    axes, centroids = _axes_and_centroids(fit)
    count = min(axes.shape[1], len(reach))
    centroids = centroids[:, :count] * reach[:count]
    slopes = centroids / variances[:count]
    return Affine(None, axes[:, :count] @ slopes.T, -np.vecdot(centroids, slopes) / 2)


def _log_posteriors(scores: Array) -> Array:
    """Normalise scores that have a row for each class."""
    gaps = scores - scores.max(axis=0)
    return gaps - np.log(np.exp(gaps).sum(axis=0))


def _best_weights(terms: Array, rows: _Rows) -> Array:
    """Return the weights of the (3, C, m) `terms`, by Newton's method within their bounds."""
    outcomes = rows.outcomes()
    observed = np.tensordot(terms, outcomes, 2)
    precisions = _PRIOR_DEVIATIONS**-2
    negligible = _NEGLIGIBLE_GAIN * rows.weights.sum()

    def objective(mix: Array) -> tuple[float, Array]:
        logs = _log_posteriors(np.tensordot(mix, terms, 1))
        return precisions @ (mix - _PRIOR_MEANS) ** 2 / 2 - np.vdot(logs, outcomes), logs

    mix = np.array([2.0, 0.1, 0.5])
    value, logs = objective(mix)
    for _ in range(_MOST_NEWTON_STEPS):
        chances = np.exp(logs)
        expected = np.einsum("tcm,cm->tm", terms, chances)
        gradient = expected @ rows.weights - observed + precisions * (mix - _PRIOR_MEANS)
        spread = (terms - expected[:, None]) * np.sqrt(chances * rows.weights)
        spread = spread.reshape(len(terms), -1)
        # The diagonal is raised a little, since two terms can be multiples of one another.
        hessian = spread @ spread.T * (1 + 1e-10 * np.eye(len(terms))) + np.diag(precisions)

        # The least of the quadratic model within the bounds is a non-negative least squares.
        root = np.linalg.cholesky(hessian).T
        pull = linalg.solve_triangular(root, gradient, trans="T", check_finite=False)
        above_least = optimize.nnls(root, root @ (mix - _LEAST_WEIGHTS) - pull)[0]
        step = _LEAST_WEIGHTS + above_least - mix

        while -gradient @ step > negligible:
            new_value, logs = objective(mix + step)
            if new_value < value:
                break
            step /= 2
        else:
            return mix + step
        mix = mix + step
        value = new_value
    return mix


def calibrated(fit: IndicatorFit, values: Array, tests: Tests) -> Calibration:
    """Calibrate a fit on the `values` of rows left out."""
    rows = _Rows.of(values, tests)
    stretch = _stretch(fit)
    reach, variances = _reach_and_variances(fit, rows)
    log_shares = np.log(fit.shares)
    terms = np.empty((3, len(log_shares), len(rows.labels)))
    terms[0] = (stretch * rows.values + fit.shares).T
    terms[1] = rows.scores(_gaussian_term(fit, reach, variances))
    terms[2] = log_shares[:, None]
    of_indicators, of_gaussian, of_shares = _best_weights(terms, rows)
    indicator_weights = np.full(len(log_shares), of_indicators * stretch)
    bias = of_indicators * fit.shares + of_shares * log_shares
    return Calibration(indicator_weights, bias, of_gaussian, reach, variances)


def refined_by_class(
    calibration: Calibration, fit: IndicatorFit, values: Array, tests: Tests
) -> Calibration:
    """Let each class adjust the weight of its own indicator, and its bias, if the rows are enough.

    This is Guo's vector scaling. It gains most for a rare class, whose indicator falls short of 1.
    """
    rows = _Rows.of(values, tests)
    n_classes = len(fit.counts)
    if rows.weights.sum() < _ROWS_TO_REFINE * n_classes:
        return calibration
    scores = rows.scores(calibration.of(fit))
    outcomes = rows.outcomes()
    slope_unit = _SLOPE_DEVIATION * calibration.indicator_weights.min()
    indicators = slope_unit * (rows.values + fit.shares).T

    def objective(changes: Array) -> tuple[float, Array]:
        of_slopes, of_bias = changes.reshape(2, n_classes, 1)
        logs = _log_posteriors(scores + of_slopes * indicators + of_bias * _BIAS_DEVIATION)
        excess = np.exp(logs) * rows.weights - outcomes
        gradient = np.r_[np.vecdot(excess, indicators), excess.sum(axis=1) * _BIAS_DEVIATION]
        return changes @ changes / 2 - np.vdot(logs, outcomes), changes + gradient

    # Here too, no indicator may count against its class.
    bounds = [(-1 / _SLOPE_DEVIATION, None)] * n_classes + [(None, None)] * n_classes
    start = np.zeros(2 * n_classes)
    changes = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    of_slopes = slope_unit * changes[:n_classes]
    of_bias = of_slopes * fit.shares + _BIAS_DEVIATION * changes[n_classes:]
    return calibration._replace(
        indicator_weights=calibration.indicator_weights + of_slopes, bias=calibration.bias + of_bias
    )


def score_of(scorer: Affine, odds: Array, values: Array, tests: Tests) -> Score:
    """Score a calibrated fit on the rows left out. `odds` are the priors over the shares."""
    rows = _Rows.of(values, tests)
    scores = rows.scores(scorer) + log_of(odds)[:, None]
    accuracy = rows.weights @ (scores.argmax(axis=0) == rows.labels) / tests.weights.sum()
    chances = np.exp(_log_posteriors(scores)[rows.labels, np.arange(len(rows.labels))])
    surprises = -np.log(_LEAST_CHANCE + (1 - _LEAST_CHANCE) * chances)
    emphasis = rows.weights * odds[rows.labels]
    return Score(float(emphasis @ surprises / (emphasis.sum() or 1)), float(accuracy))
