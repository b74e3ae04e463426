"""Probabilities from the values of rows left out of the regression, and how good they are.

A class's score is a sum of four terms, whose weights have the greatest likelihood on those rows.
This is temperature scaling (Guo and others, arXiv:1706.04599) with four temperatures.

| term | serves |
|---|---|
| the fitted indicator | a flexible fit, whose indicators are near 0 or 1 |
| LDA's slope, and its threshold | a stiff fit, in which a class between two others is masked |
| the logarithm of the class's share | a fit that has found little |

No weight may be negative. A fit without a row leans a little away from that row's class, and a
negative weight would turn this into a classifier that seems perfect.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from ...._arrays import Array
from ..linear import Affine
from ..scores import log_of
from .evidence import Evidence, GaussianTerms
from .regression import IndicatorFit

_LEAST_WEIGHTS = np.array([1e-3, 0.0, 0.0, 0.0])
"""The indicators always count a little, so that they decide between classes of equal shares."""

_PRIOR_MEANS = np.array([0.0, 0.0, 0.0, 1.0])
_PRIOR_DEVIATIONS = np.array([20.0, 20.0, 20.0, 1.0])
"""A wide Gaussian prior. It settles any weight that the rows leave open."""

_MOST_NEWTON_STEPS = 50
_NEWTON_TOLERANCE = 1e-11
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


@dataclass(frozen=True)
class Calibration:
    """The weights that turn `Evidence` into log posteriors, under the classes' own shares.

    They also serve a like fit to more rows.

    Attributes
    ----------
    of_values, bias : ndarray of shape (C,)
        The terms of the indicators and of the shares, together.
    of_slopes, of_thresholds : float
    """

    of_values: Array
    bias: Array
    of_slopes: float
    of_thresholds: float

    def scores(self, evidence: Evidence) -> Array:
        """Return the scores, with a row for each of the evidence's."""
        of_lda = self.of_slopes * evidence.slopes + self.of_thresholds * evidence.thresholds
        return self.of_values * evidence.values + self.bias + of_lda

    def of_new_rows(self, fit: IndicatorFit) -> Affine:
        """Return the scores of rows that a fit has not seen, as a function of their values."""
        slopes, thresholds = GaussianTerms(fit).of_whole_fit()
        weights = np.diag(self.of_values) + self.of_slopes * slopes
        return Affine(None, weights, self.bias + self.of_thresholds * thresholds)


class _Rows(NamedTuple):
    """The tested rows whose class is known to the fit."""

    evidence: Evidence
    labels: Array
    weights: Array

    @classmethod
    def of(cls, evidence: Evidence, tests: Tests) -> "_Rows":
        known = tests.is_known
        return cls(evidence.of_rows(known), tests.labels[known], tests.weights[known])

    def scores(self, calibration: Calibration) -> Array:
        """Return the scores, with a row for each class."""
        return np.ascontiguousarray(calibration.scores(self.evidence).T)

    def outcomes(self) -> Array:
        """Return the weight that each row gives to each class, with a row for each class.

        One row's worth in all goes to the runners-up, as in Laplace's rule of succession. So rows
        that were all classified rightly still leave room for a mistake.
        """
        rows = np.arange(len(self.labels))
        of_others = self.evidence.values.copy()
        of_others[rows, self.labels] = -np.inf
        doubt = 1 / (self.weights.sum() + 2)
        outcomes = np.zeros(of_others.shape[::-1])
        outcomes[self.labels, rows] = (1 - doubt) * self.weights
        outcomes[of_others.argmax(axis=1), rows] = doubt * self.weights
        return outcomes


def _stretch(fit: IndicatorFit) -> float:
    """Return the factor that undoes the shrinkage of the fitted rows' indicators."""
    shares = fit.shares
    explained = shares @ fit.means.diagonal() / (1 - shares @ shares)
    return float(1 / explained) if explained > 0 else 1.0


def _log_posteriors(scores: Array) -> Array:
    """Normalise scores that have a row for each class."""
    gaps = scores - scores.max(axis=0)
    return gaps - np.log(np.exp(gaps).sum(axis=0))


def _best_weights(terms: Array, rows: _Rows) -> Array:
    """Return the weights of the (4, C, m) `terms`, by Newton's method within their bounds."""
    # What all the classes of a row share changes nothing, but would cost digits.
    terms = terms - terms.mean(axis=1, keepdims=True)
    outcomes = rows.outcomes()
    observed = np.tensordot(terms, outcomes, 2)
    precisions = _PRIOR_DEVIATIONS**-2
    negligible = _NEWTON_TOLERANCE * rows.weights.sum()

    def objective(mix: Array) -> tuple[float, Array]:
        logs = _log_posteriors(np.tensordot(mix, terms, 1))
        return precisions @ (mix - _PRIOR_MEANS) ** 2 / 2 - np.vdot(logs, outcomes), logs

    mix = np.array([2.0, 0.0, 0.0, 0.5])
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


def calibrated(fit: IndicatorFit, evidence: Evidence, tests: Tests) -> Calibration:
    """Calibrate a fit on the evidence of rows left out."""
    rows = _Rows.of(evidence, tests)
    stretch = _stretch(fit)
    log_shares = np.log(fit.shares)
    terms = np.empty((4, len(log_shares), len(rows.labels)))
    for term, part in zip(terms, rows.evidence, strict=False):
        term[:] = stretch * part.T
    terms[0] += fit.shares[:, None]
    terms[3] = log_shares[:, None]
    of_indicators, of_slopes, of_thresholds, of_shares = _best_weights(terms, rows).tolist()
    return Calibration(
        of_values=np.full(len(log_shares), stretch * of_indicators),
        bias=of_indicators * fit.shares + of_shares * log_shares,
        of_slopes=stretch * of_slopes,
        of_thresholds=stretch * of_thresholds,
    )


def refined_by_class(
    calibration: Calibration, fit: IndicatorFit, evidence: Evidence, tests: Tests
) -> Calibration:
    """Let each class adjust the weight of its own indicator, and its bias, if the rows are enough.

    This is Guo's vector scaling. It gains most for a rare class, whose indicator falls short of 1.
    """
    rows = _Rows.of(evidence, tests)
    n_classes = len(fit.counts)
    if rows.weights.sum() < _ROWS_TO_REFINE * n_classes:
        return calibration
    scores = rows.scores(calibration)
    outcomes = rows.outcomes()
    slope_unit = _SLOPE_DEVIATION * calibration.of_values.min()
    indicators = slope_unit * (rows.evidence.values + fit.shares).T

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
    return replace(
        calibration, of_values=calibration.of_values + of_slopes, bias=calibration.bias + of_bias
    )


def score_of(calibration: Calibration, odds: Array, evidence: Evidence, tests: Tests) -> Score:
    """Score a calibrated fit on the rows left out. `odds` are the priors over the shares."""
    rows = _Rows.of(evidence, tests)
    scores = rows.scores(calibration) + log_of(odds)[:, None]
    accuracy = rows.weights @ (scores.argmax(axis=0) == rows.labels) / tests.weights.sum()
    chances = np.exp(_log_posteriors(scores)[rows.labels, np.arange(len(rows.labels))])
    surprises = -np.log(_LEAST_CHANCE + (1 - _LEAST_CHANCE) * chances)
    emphasis = rows.weights * odds[rows.labels]
    return Score(float(emphasis @ surprises / (emphasis.sum() or 1)), float(accuracy))
