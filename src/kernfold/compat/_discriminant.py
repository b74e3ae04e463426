"""What scikit-learn's two discriminant classifiers share: arguments, labels and covariances."""

from typing import Any

import numpy as np

from .. import _checks
from .._arrays import Array, dense, is_series, to_host
from .._engines import Rows
from .._estimators.scoring import ScoringClassifier
from .._estimators.validation import inputs, labels
from .._methods.discriminant.classes import Classes
from .._methods.discriminant.covariance import Covariance
from .._methods.discriminant.statistics import Labelled
from ..errors import InvalidInputError, InvalidParameterError, _warn
from . import _likelihood as likelihood


class Discriminant(ScoringClassifier):
    """The base of the two classes. Messages keep the phrases by which callers catch them."""

    solver: str
    shrinkage: Any
    priors: Any
    store_covariance: bool
    tol: float
    covariance_estimator: Any
    _dtype_: np.dtype[Any]

    def _check_arguments(self, solvers: tuple[str, ...], not_with_svd: str) -> None:
        _checks.choice("solver", self.solver, solvers)
        _checks.number("tol", self.tol, 0)
        if isinstance(self.shrinkage, str):
            _checks.choice("shrinkage", self.shrinkage, ("auto",))
        elif self.shrinkage is not None:
            _checks.number("shrinkage", self.shrinkage, 0, 1)
        _checks.flag("store_covariance", self.store_covariance)
        name = "covariance_estimator"
        estimator = self.covariance_estimator
        if isinstance(estimator, type):
            raise _checks.refuse(name, estimator, f"an instance, such as {estimator.__name__}()")
        if estimator is not None and not callable(getattr(estimator, "fit", None)):
            raise _checks.refuse(name, estimator, "None or an object with a fit method")
        if self.solver == "svd" and self.shrinkage is not None:
            raise NotImplementedError(
                "shrinkage not supported with 'svd' solver. Use solver='eigen', or kernfold's own "
                "classes, which shrink with every solver."
            )
        if estimator is not None and self.solver == "svd":
            raise InvalidParameterError(f"{not_with_svd}. Use solver='eigen'.", name)
        if estimator is not None and self.shrinkage:
            raise InvalidParameterError(
                "covariance_estimator and shrinkage parameters are not None. Only one of the two "
                "can be set.",
                name,
            )

    def _labelled(self, X: Any, y: Any) -> tuple[Labelled, Array, dict[str, Any]]:
        """Return the data, each class's count, and the attributes that name columns and classes."""
        X, y = inputs.in_step(X, y)
        rows, learned = self._training_rows(X)
        tally = labels.tally(y, rows.shape[0])
        names = tally.names
        if names.dtype.kind == "f" and (names % 1).any():
            raise InvalidInputError(
                f"Unknown label type: y is continuous, with values such as "
                f"{names[(names % 1).argmax()]}. Give whole numbers or text as labels."
            )
        index = list(self.priors.index) if is_series(self.priors) else []
        if set(index) == set(names) and index != list(names):
            _warn(
                "priors is labelled in another order than the sorted classes, and is taken by "
                "position, as scikit-learn takes it. Give priors.sort_index().",
            )
        data = Labelled(rows, tally.codes, None, len(names))
        return data, tally.counts, {**learned, "classes_": names}

    def _priors(self, counts: Array) -> Array:
        if self.priors is None:
            return counts / counts.sum()
        priors = np.array(to_host(self.priors))
        if priors.shape != counts.shape or priors.dtype.kind not in "biuf":
            wanted = f"one number for each of the {len(counts)} classes"
            raise _checks.refuse("priors", self.priors, wanted)
        if not (np.isfinite(priors).all() and (priors >= 0).all() and priors.any()):
            raise _checks.refuse("priors", self.priors, "non-negative, finite and not all 0")
        return priors

    def _estimated(self, data: Labelled, label: int) -> Array:
        """Return the covariance that `covariance_estimator` finds for one class."""
        estimator = self.covariance_estimator
        members = np.flatnonzero(to_host(data.labels) == label)
        estimator.fit(dense(data.rows.take(members)))
        if not hasattr(estimator, "covariance_"):
            raise InvalidParameterError(
                f"{type(estimator).__name__} does not have a covariance_ attribute after fit. Give "
                "covariance_estimator one of the classes in sklearn.covariance.",
                "covariance_estimator",
            )
        return np.array(estimator.covariance_, np.float64, ndmin=2)

    def _covariances(
        self, data: Labelled, classes: Classes, mixtures: list[dict[int, float]]
    ) -> list[Covariance]:
        """Return, for each of `mixtures`, some classes' covariances summed with its weights."""
        if self.covariance_estimator is None:
            return likelihood.shrunk_averages(data, classes, self.shrinkage or 0.0, mixtures)
        covariances: list[Covariance] = []
        for weights in mixtures:
            terms = (
                weight * self._estimated(data, label) for label, weight in weights.items() if weight
            )
            covariances.append(likelihood.given(np.asarray(sum(terms))))
        return covariances

    def _new_rows(self, X: Any) -> Rows:
        rows = super()._new_rows(X)
        rows.dtype = np.promote_types(rows.dtype, self._dtype_)
        return rows
