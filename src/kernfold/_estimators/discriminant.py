"""What the discriminant classifiers share: their arguments, and fitting."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks
from .._arrays import Array, to_host
from .._engines import Rows
from .._methods.discriminant import cross_validation
from .._methods.discriminant.classes import Classes, Settings, describe
from .._methods.discriminant.leave_one_out import leave_one_out
from .._methods.discriminant.ledoit_wolf import pooled_intensity
from .._methods.discriminant.shrinkage_path import GRID
from .._methods.discriminant.statistics import (
    ClassStatistics,
    Labelled,
    statistics_of,
    without_rows,
)
from .._methods.discriminant.units import intensity_for_mixed_units
from .._moments.sums import ClassMoments, Detail
from .._runtime.threads import lapack_threads, one_blas_thread
from ..errors import InvalidInputError, InvalidParameterError
from .base import SavableEstimator
from .scoring import ScoringClassifier
from .validation import class_sizes, folds, inputs, labels, priors

_SMALL_MOMENTS = 2**21
"""Up to this many entries of per-class scatter, Ledoit–Wolf's sums come from the one pass."""

LEFT_OUT = (
    "statistics that save(compact=True) left out, or that were not stored because they would give "
    "away wide sparse rows"
)
"""What a loaded model may lack, and why."""


def _shrinkage(value: Any) -> float | str:
    if value is None:
        return 0.0
    if isinstance(value, str) and value in ("auto", "cv"):
        return value
    if not _checks.is_number(value) or not 0 <= value <= 1:
        wanted = _checks.none_or("a number from 0 to 1, 'auto' or 'cv'", ", ")
        raise _checks.refuse("shrinkage", value, wanted)
    return float(value)


def detail_for(settings: Settings) -> Detail:
    """Return the moments from which a fit with these settings needs nothing more."""
    if settings.shrinkage == "auto":
        return "squares" if settings.target == "diagonal" else "norms"
    return "pooled" if settings.pooling is None else "classes"


@contextlib.contextmanager
def fitting(rows: Rows, size: int) -> Iterator[None]:
    """Set the threads for matrices of `size` rows, and leave overflow for `describe` to report."""
    with (
        one_blas_thread(),
        lapack_threads(size, rows.n_jobs),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        yield


class Classifier(ScoringClassifier, SavableEstimator):
    """A classifier with a Gaussian model of each class. A subclass supplies `_solve`, or `fit`."""

    __metadata_request__fit: ClassVar = {"groups": True}
    """Under scikit-learn's metadata routing, any groups reach `fit` without being asked for."""

    _one_unit: ClassVar[bool] = False
    """Whether the features that are classified share a unit, and so their rounding error."""

    _least_detail: ClassVar[Detail] = "pooled"
    """The moments that every fit needs, whatever its arguments."""

    shrinkage: Any
    shrinkage_target: str
    priors: Any
    ridge: float
    cv: Any
    priors_: Array
    means_: Array
    _statistics_: ClassStatistics
    _class_rows_: Array
    _settings_: Settings

    def _settings(self) -> Settings:
        """Check the arguments."""
        shrinkage = _shrinkage(self.shrinkage)
        target, ridge = self._target_and_ridge()
        folds.checked(self.cv)
        priors.check(self.priors)
        return Settings(shrinkage, target, ridge)

    def _min_class_size(self) -> int | None:
        """Return the checked `min_class_size`, or None for a class without that argument."""
        return None

    def _target_and_ridge(self) -> tuple[str, float]:
        target = _checks.choice("shrinkage_target", self.shrinkage_target, ("identity", "diagonal"))
        return target, _checks.number("ridge", self.ridge, 0)

    def _for_classes(self, settings: Settings, names: Array, width: int) -> Settings:
        """Add the priors. Refuse arguments that do not suit these classes and so many features."""
        given = priors.of_classes(self.priors, names)
        return settings if given is None else replace(settings, priors=given)

    def _tally(self, y: Any, n: int, weights: Any) -> labels.Tally:
        """Check the labels of a whole fit."""
        tally = class_sizes.as_counts(labels.tally_in_place(y, n, weights))
        class_sizes.refuse_continuous(tally)
        class_sizes.check(tally.names, tally.counts, tally.sizes, self._min_class_size())
        return tally

    def _solve(self, classes: Classes, names: Array, settings: Settings) -> dict[str, Any]:
        """Return `_model_`, and the fitted attributes that come from it."""
        raise NotImplementedError

    def _limited_for_units(self, classes: Classes, settings: Settings, intensity: float) -> float:
        """Return a shrinkage, lowered if it would swamp the features in small units."""
        if settings.target == "identity":
            return intensity_for_mixed_units(classes, intensity)
        return intensity

    def _solved(
        self, classes: Classes, names: Array, settings: Settings, data: Labelled | None = None
    ) -> dict[str, Any]:
        """Return the fitted attributes, except the statistics and the counts of the rows."""
        if settings.shrinkage == "auto":
            intensity = pooled_intensity(classes, settings.target, data)
            settings = replace(
                settings, shrinkage=self._limited_for_units(classes, settings, intensity)
            )
        return {
            **self._solve(classes, names, settings),
            "priors_": classes.priors(settings).copy(),
            "means_": classes.plain_means,
            "shrinkage_": settings.shrinkage,
            "_settings_": settings,
        }

    def _cross_validated(
        self, X: Any, data: Labelled, groups: Array | None, settings: Settings, detail: Detail
    ) -> tuple[ClassStatistics, Array]:
        """Return the statistics, and the held-out accuracy of each shrinkage."""
        cv = folds.checked(self.cv)
        n = data.rows.shape[0]
        if isinstance(cv, int):
            numbers = folds.numbered(groups)
            return cross_validation.on_folds(data, numbers, min(cv, n), settings, detail)
        table = folds.table_to_split(X, data.rows)
        splits = folds.splits(cv, n, table, to_host(data.labels), groups)
        return cross_validation.on_splits(data, splits, settings, detail)

    def _best_shrinkage(self, accuracies: Array, classes: Classes, settings: Settings) -> float:
        """Return the shrinkage that cross-validation chooses."""
        best = cross_validation.best_shrinkage(accuracies)
        # If even the least on the grid swamps the features in small units, no trial has seen them.
        least = float(GRID[0])
        if self._limited_for_units(classes, settings, least) < least:
            return self._limited_for_units(classes, settings, best)
        return best

    def _learn(
        self, X: Any, rows: Rows, tally: labels.Tally, groups: Array | None, settings: Settings
    ) -> dict[str, Any]:
        """Fit to `rows`, the checked form of `X`, and return the fitted attributes."""
        n, width = rows.shape
        names = tally.names
        settings = self._for_classes(settings, names, width)
        data = Labelled(rows, tally.codes, tally.weights, len(names))
        detail = detail_for(settings)
        if settings.shrinkage == "auto" and len(names) * width**2 > _SMALL_MOMENTS:
            detail = detail_for(replace(settings, shrinkage=0.0))
        learned: dict[str, Any] = {"classes_": names, "_class_rows_": tally.sizes}
        with fitting(rows, min(n, width)):
            if settings.shrinkage == "cv":
                statistics, accuracies = self._cross_validated(X, data, groups, settings, detail)
                classes = describe(statistics)
                learned.update(cv_shrinkages_=GRID.copy(), cv_scores_=accuracies)
                best = self._best_shrinkage(accuracies, classes, settings)
                settings = replace(settings, shrinkage=best)
            else:
                statistics = statistics_of(data, detail)
                classes = describe(statistics)
            solved = self._solved(classes, names, settings, data)
        return {**learned, **solved, "_statistics_": statistics}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            Labels of any type that can be sorted: at least two classes, of two rows or more.
        sample_weight : array-like of shape (n,), default=None
            A weight counts copies: 2 is the same as giving the row twice, and 0 leaves it out.
            Weights that sum to 1 are taken for shares, and the positive ones are scaled to a mean
            of 1.
        groups : array-like of shape (n,), default=None
            The subject or batch of each row. The folds of ``shrinkage="cv"`` keep each whole, and
            a splitter receives them.

        Returns
        -------
        self
        """
        settings = self._settings()
        X, y, sample_weight, groups = inputs.in_step(X, y, sample_weight, groups)
        rows, columns = self._training_rows(X)
        weights = inputs.weights(sample_weight, rows.shape[0], y)
        tally = self._tally(y, rows.shape[0], weights)
        groups = folds.checked_groups(groups, rows.shape[0]) if settings.shrinkage == "cv" else None
        self._adopt({**columns, **self._learn(X, rows, tally, groups, settings)})
        return self

    def discriminant_scores(self, X: Any) -> Any:
        """Return each class's score: its log posterior, plus a term that all classes share.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, C)
        """
        return self._full_scores(X)

    def _detail_to_store(self) -> Detail:
        """Return the moments that later batches need, in place of kept rows."""
        try:
            return detail_for(self._settings())
        except InvalidParameterError:  # one set since the fit, which must not stop a pickle
            return self._least_detail

    def _to_store(self, learned: dict[str, Any]) -> dict[str, Any]:
        if "_statistics_" not in learned:
            return learned
        stored = dict(learned)
        with one_blas_thread():
            statistics = without_rows(stored.pop("_statistics_"), self._detail_to_store())
        return stored if statistics is None else stored | {"_statistics_": statistics}

    def _kept_statistics(self, use: str) -> ClassStatistics:
        if not hasattr(self, "_statistics_"):
            raise InvalidInputError(f"{use} needs {LEFT_OUT}. Fit the model again.")
        if isinstance(self._statistics_, ClassMoments):
            # A file stores them in this form, so a loaded model then gives the same bits.
            return self._statistics_.about_means()
        return self._statistics_

    def leave_one_out_proba(self, X: Any, y: Any) -> Any:
        """Return each training row's posteriors from a fit without that row, in closed form.

        The means and covariances lose the row. The priors, `shrinkage_`, the shrinkage target and
        the ridge stay as they were in the whole fit. Leaving out the only row of a class leaves
        out the class too.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            The training rows and their labels, in any order. After a fit with `sample_weight`,
            each row as many times as its weight.

        Returns
        -------
        ndarray of shape (n, C)

        Raises
        ------
        InvalidInputError
            If these are not the training rows.
        ComputationError
            If leaving a row out makes a covariance singular, which takes a ridge near 0.
        """
        rows = self._new_rows(X)
        statistics = self._kept_statistics("leave_one_out_proba")
        tally = labels.tally(y, rows.shape[0])
        codes = labels.look_up(labels.places(tally.names, self.classes_), tally.codes)
        with fitting(rows, min(rows.shape)):
            data = Labelled(rows, codes, None, len(self.classes_))
            return leave_one_out(data, describe(statistics), self._settings_, self._one_unit)
