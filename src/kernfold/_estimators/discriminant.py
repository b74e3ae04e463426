"""What the discriminant classifiers share: their arguments, and fitting."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks
from .._arrays import Array, host
from .._engines import Rows
from .._engines.moments import ClassMoments, Detail
from .._engines.threads import lapack_threads, one_blas_thread
from .._methods.discriminant import cross_validation
from .._methods.discriminant.classes import Classes, Settings, describe
from .._methods.discriminant.leave_one_out import leave_one_out
from .._methods.discriminant.ledoit_wolf import pooled_intensity
from .._methods.discriminant.sample import KeptRows, Labelled, Sample, sample_of
from ..errors import InvalidInputError
from . import inputs, labels
from .base import SavableEstimator
from .scoring import ScoringClassifier

_SMALL_MOMENTS = 2**21
"""Up to this many entries of per-class scatter, Ledoit–Wolf's sums come from the one pass."""


def _shrinkage(value: Any) -> float | str:
    if value is None:
        return 0.0
    if isinstance(value, str) and value in ("auto", "cv"):
        return value
    if not _checks.is_number(value) or not 0 <= value <= 1:
        raise _checks.refuse("shrinkage", value, "None, a number from 0 to 1, 'auto' or 'cv'")
    return float(value)


def _priors(value: Any) -> Array | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        priors = np.array(host(value), dtype=np.float64)
        if priors.ndim == 1 and (priors >= 0).all() and 0 < priors.sum() < np.inf:
            return priors / priors.sum()
    raise _checks.refuse("priors", value, "a non-negative number for each class, not all of them 0")


def check_counts(names: Array, counts: Array, weighted: bool) -> None:
    """Refuse classes that are too few or too small to fit."""
    if weighted and not counts.any():
        raise InvalidInputError("Every sample weight is zero. Give some rows a positive weight.")
    if len(names) < 2:
        raise InvalidInputError(
            f"y has only 1 class, {labels.name_of(names[0])}, with {counts[0]:g} sample(s). "
            "Discriminant analysis needs rows of at least 2 classes."
        )
    hint = " A weight is a count of rows: rescale sample_weight, for instance to average 1."
    rescale = hint if weighted else ""
    if counts.sum() <= len(names):
        raise InvalidInputError(
            f"There are {counts.sum():g} rows for {len(names)} classes, which leaves nothing to "
            f"estimate a covariance from. Give more rows than classes.{rescale}"
        )
    if counts.min() <= 1 + 1e-9:
        raise InvalidInputError(
            f"Class {labels.name_of(names[counts.argmin()])} has only {counts.min():g} sample(s), "
            f"and needs more than 1. Add rows to it, merge it with another, or drop it.{rescale}"
        )


def detail_for(settings: Settings) -> Detail:
    """Return the moments from which a fit with these settings needs nothing more."""
    if settings.shrinkage == "auto":
        return "squares" if settings.target == "diagonal" else "norms"
    return "pooled" if settings.pooling is None else "classes"


@contextlib.contextmanager
def fitting(rows: Rows, size: int) -> Iterator[None]:
    """Hold the threads for a fit whose matrices have `size` rows. `describe` reports overflow."""
    with (
        one_blas_thread(),
        lapack_threads(size, rows.n_jobs),
        np.errstate(over="ignore", invalid="ignore"),
    ):
        yield


class Classifier(ScoringClassifier, SavableEstimator):
    """A classifier with a Gaussian model of each class.

    A subclass supplies `_solve`. To classify features of the rows, it gives `_learn` a `MappedRows`
    in its own `fit`, and returns one from `_new_rows`.
    """

    _records: ClassVar[tuple[type, ...]] = (ClassMoments, KeptRows, Settings)
    _bulky = ("_sample_",)
    _one_unit: ClassVar[bool] = False
    """Whether the features that are classified share a unit, and so their rounding error."""

    shrinkage: Any
    shrinkage_target: str
    priors: Any
    ridge: float
    priors_: Array
    means_: Array
    _sample_: Sample
    _settings_: Settings

    def _settings(self) -> Settings:
        """Check the arguments."""
        shrinkage, (target, ridge) = _shrinkage(self.shrinkage), self._target_and_ridge()
        return Settings(shrinkage, target, ridge, _priors(self.priors))

    def _target_and_ridge(self) -> tuple[str, float]:
        target = _checks.choice("shrinkage_target", self.shrinkage_target, ("identity", "diagonal"))
        return target, _checks.number("ridge", self.ridge, 0)

    def _check_class_count(self, settings: Settings, n_classes: int, width: int) -> None:
        """Refuse arguments that do not suit so many classes and features."""
        if settings.priors is not None and len(settings.priors) != n_classes:
            wanted = f"one number for each of the {n_classes} classes"
            raise _checks.refuse("priors", self.priors, wanted)

    def _solve(self, classes: Classes, names: Array, settings: Settings) -> dict[str, Any]:
        """Return `_model_`, and the fitted attributes that come from it."""
        raise NotImplementedError

    def _solved(
        self, classes: Classes, names: Array, settings: Settings, data: Labelled | None = None
    ) -> dict[str, Any]:
        """Return the fitted attributes, but for those that describe the sample."""
        if settings.shrinkage == "auto":
            settings = replace(settings, shrinkage=pooled_intensity(classes, settings.target, data))
        return {
            **self._solve(classes, names, settings),
            "priors_": classes.priors(settings).copy(),
            "means_": classes.plain_means,
            "shrinkage_": settings.shrinkage,
            "_settings_": settings,
        }

    def _learn(self, rows: Rows, y: Any, sample_weight: Any, settings: Settings) -> dict[str, Any]:
        """Fit to all the rows, and return what to `_adopt`."""
        n, width = rows.shape
        weights = inputs.weights(sample_weight, n, y)
        names, codes, counts = labels.encode(y, n, weights)
        labels.refuse_continuous(names, counts)
        check_counts(names, counts, weights is not None)
        self._check_class_count(settings, len(names), width)
        data, detail = Labelled(rows, codes, weights, len(names)), detail_for(settings)
        if settings.shrinkage == "auto" and len(names) * width**2 > _SMALL_MOMENTS:
            detail = detail_for(replace(settings, shrinkage=0.0))
        learned: dict[str, Any] = {"classes_": names}
        with fitting(rows, min(n, width)):
            if settings.shrinkage == "cv":
                folds = labels.folds(codes, weights, cross_validation.FOLDS)
                sample, curve = cross_validation.cross_validate(data, folds, settings, detail)
                learned.update(cv_shrinkages_=cross_validation.GRID.copy(), cv_scores_=curve)
                settings = replace(settings, shrinkage=cross_validation.best_shrinkage(curve))
            else:
                sample = sample_of(data, detail)
            solved = self._solved(describe(sample), names, settings, data)
        return {**learned, **solved, "_sample_": sample}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            Labels of any type that can be sorted: at least two classes, of two rows or more.
        sample_weight : array-like of shape (n,), default=None
            Counts: a weight of 2 means the row twice, and 0 no row.

        Returns
        -------
        self
        """
        settings = self._settings()
        rows, columns = self._training_rows(X)
        self._adopt({**columns, **self._learn(rows, y, sample_weight, settings)})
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

    def _kept_sample(self, use: str) -> Sample:
        if not hasattr(self, "_sample_"):
            raise InvalidInputError(
                f"{use} needs the training statistics, which save(compact=True) left out of this "
                "model. Fit it again, or save it without compact."
            )
        return self._sample_

    def leave_one_out_proba(self, X: Any, y: Any) -> Any:
        """Return each training row's posteriors from a fit without that row, in closed form.

        The means and covariances lose the row. The priors, `shrinkage_`, the shrinkage target and
        the ridge stay as they were in the whole fit.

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
        sample = self._kept_sample("leave_one_out_proba")
        names, codes, _ = labels.encode(y, rows.shape[0])
        codes = labels.look_up(labels.places(names, self.classes_), codes)
        with fitting(rows, min(rows.shape)):
            data = Labelled(rows, codes, None, len(self.classes_))
            return leave_one_out(data, describe(sample), self._settings_, self._one_unit)
