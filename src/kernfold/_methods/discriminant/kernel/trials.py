"""One regression, fitted and judged, and the search along one axis for a better one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .calibration import Calibration, Score, Tests, calibrated, refined_by_class, score_of
from .direct import DirectRegression
from .evidence import Evidence, GaussianTerms
from .left_out import Omissions
from .regression import IndicatorFit, Regression, ridge_of
from .request import Request

_LEAST_GAIN = 2e-3
"""A search moves only if that lowers the loss by this share. Less is noise."""

_LEVEL = 0.99
"""A step that leaves more than this share of the loss is near the best, and is the last."""

_MOST_MOVES = 12
"""No search takes more steps from its start than this."""

_RIDGE_STEP = math.sqrt(10)
"""Near its best, the loss changes by about 1% over such a factor of the ridge."""

_MOST_CORRELATED = 2000
"""So many rows are enough to find a ridge to start from. A small table has fewer."""


class Trial(NamedTuple):
    """A fit, and how it did on the rows left out."""

    regression: Regression
    fit: IndicatorFit
    calibration: Calibration
    score: Score
    path: dict[float, Score]
    """The score of each ridge that was tried, by that ridge over the rows' total weight."""

    @property
    def loss(self) -> float:
        """What every search lowers."""
        return self.score.loss


class LineSearch:
    """The search for one positive number, such as gamma or the ridge. It holds only the best trial.

    Attributes
    ----------
    place : float
        The best number so far. Of several that are as good, it is the first that was offered.
    best : Trial
    losses : dict
        The loss at each number that was tried.
    """

    def __init__(self, trial_at: Callable[[float], Trial], first: float) -> None:
        self._trial_at = trial_at
        self.place = first
        self.best = trial_at(first)
        self.losses = {first: self.best.loss}

    def offer(self, place: float) -> bool:
        """Try a number, and tell whether it is the new best."""
        if place in self.losses:
            return False
        trial = self._trial_at(place)
        self.losses[place] = trial.loss
        if not trial.loss < (1 - _LEAST_GAIN) * self.best.loss:
            return False
        self.place = place
        self.best = trial
        return True

    def climb(self, *factors: float) -> None:
        """Step by the first of some factors that gains, until the loss levels off."""
        start = self.place
        for factor in factors:
            for _ in range(_MOST_MOVES):
                before = self.best.loss
                if not self.offer(self.place * factor) or self.best.loss > _LEVEL * before:
                    break
            if self.place != start:
                return

    def largest_within(self, factor: float) -> float:
        """Return the largest number whose loss was within a factor of the best."""
        return max(place for place, loss in self.losses.items() if loss <= factor * self.best.loss)


class Judge(NamedTuple):
    """Judges the fits of regressions, all on the same rows.

    With `omissions` those rows were fitted too, and are left out in closed form.
    """

    request: Request
    tests: Tests
    omissions: Omissions | None = None

    def _evidence(self, regression: Regression, fit: IndicatorFit) -> Evidence:
        if self.omissions is None:
            return GaussianTerms(fit).of_new_rows(fit.tested_values)
        assert isinstance(regression, DirectRegression)
        return self.omissions.evidence(regression, fit)

    def at_ridge(self, regression: Regression, ridge: float) -> Trial:
        """Fit and judge a regression under one ridge."""
        fit = regression.fit(ridge)
        evidence = self._evidence(regression, fit)
        calibration = calibrated(fit, evidence, self.tests)
        score = score_of(calibration, self.request.priors / fit.shares, evidence, self.tests)
        return Trial(regression, fit, calibration, score, {fit.ridge / fit.counts.sum(): score})

    def refined(self, trial: Trial) -> Trial:
        """Return the trial that was chosen, with a calibration for each class."""
        fit = trial.fit
        evidence = self._evidence(trial.regression, fit)
        calibration = refined_by_class(trial.calibration, fit, evidence, self.tests)
        score = score_of(calibration, self.request.priors / fit.shares, evidence, self.tests)
        return trial._replace(calibration=calibration, score=score)

    def best_ridge(self, regression: Regression, start: float, *factors: float) -> Trial:
        """Search from a ridge for the best, in steps by the first of some factors that gains."""
        path: dict[float, Score] = {}

        def trial_at(ridge: float) -> Trial:
            trial = self.at_ridge(regression, ridge)
            path.update(trial.path)
            return trial

        search = LineSearch(trial_at, start)
        search.climb(*factors)
        return search.best._replace(path=path)

    def directly(self, regression: DirectRegression) -> Trial:
        """Judge a regression under the shrinkage that was asked for, or else under the best."""
        shrinkage = self.request.shrinkage
        if shrinkage != "cv":
            given = regression.ledoit_wolf() if isinstance(shrinkage, str) else shrinkage
            return self.at_ridge(regression, ridge_of(given, regression.mean_scatter))
        start = self._promising_ridge(regression)
        return self.best_ridge(regression, start, _RIDGE_STEP, 1 / _RIDGE_STEP)

    def _promising_ridge(self, regression: DirectRegression) -> float:
        """Return the ridge whose values correlate best with the indicators, to a factor of ten.

        That needs no calibration, so the whole range can be tried.
        """
        least, most = regression.ridge_range()
        ridges = most * 0.1 ** np.arange(round(math.log10(most / least) + 0.25) + 1)
        some = slice(None, None, len(regression.tested_features) // _MOST_CORRELATED + 1)
        features = np.ascontiguousarray(regression.tested_features[some])
        labels = self.tests.labels[some]
        weights = (self.tests.weights * self.tests.is_known)[some]
        shares = np.bincount(labels, weights, regression.data.n_classes) / weights.sum()

        correlations = np.empty(len(ridges))
        for number, ridge in enumerate(ridges):
            values = features @ regression.coefficients(ridge)
            if self.omissions is not None:
                values = self.omissions.values(regression, ridge, values)
            covariance = weights @ (values[np.arange(len(labels)), labels] - values @ shares)
            size = math.sqrt(weights @ np.vecdot(values, values))
            correlations[number] = covariance / (size or 1)
        best = correlations.max()
        is_as_good = correlations >= best - _LEAST_GAIN / 10 * abs(best)
        return float(ridges[is_as_good].max())
