"""Quadratic discriminant analysis."""

from dataclasses import replace
from typing import Any

from .. import _checks
from .._arrays import Array
from .._messages import Message
from .._methods.discriminant.classes import Classes, Settings
from .._methods.discriminant.quadratic import (
    SingularClassError,
    fit_quadratic,
)
from .._store import schema
from ..errors import ComputationError
from .base import exported_from
from .incremental import IncrementalClassifier
from .validation import labels


@exported_from("kernfold")
class QuadraticDiscriminantAnalysis(IncrementalClassifier):
    """A Gaussian classifier in which each class has a covariance of its own.

    A class's scatter is divided by its count − 1, blended with the pooled covariance, then shrunk
    and ridged as in `LinearDiscriminantAnalysis`.

    Parameters
    ----------
    shrinkage : None, float in [0, 1], "auto" or "cv", default=None
        Each covariance Σ becomes (1 − α) Σ + α T. "auto" takes one α for all classes, as
        `LinearDiscriminantAnalysis` does, and "cv" takes it from cross-validation.
    shrinkage_target : {"identity", "diagonal"}, default="identity"
        T is Σ's mean variance times the identity, or its diagonal, which ignores units.
    pooling : float in [0, 1], default=0.0
        The weight of the pooled covariance in each class's. 1 gives LDA's posteriors.
    priors : array-like of shape (C,), mapping, Series or "equal", default=None
        The prior probabilities, in the order of the sorted labels or keyed by label. They are
        scaled to sum to 1, and None takes the class frequencies.
    ridge : float, default=1e-6
        Each feature's variance gains this share of its pooled variance, or of a thousandth of its
        total variance if that is more. 0 gives the results of R's MASS.
    centered : bool, default=True
        For over two classes, let `decision_function` be the log posteriors, which can be compared
        between rows. False gives `discriminant_scores`, which carry a term that all classes share
        and that grows with a row's distance from them. Predictions are the same.
    cv : int, splitter or list of (train, test), default=5
        The folds of ``shrinkage="cv"``. A number gives that many stratified folds, to which each
        class's rows are dealt in turn. Duplicate rows stay in one fold, unless the features are so
        coarse that rows repeat by chance.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    means_ : ndarray of shape (C, d)
    shrinkage_ : float
        The α that was used.
    cv_shrinkages_, cv_scores_ : ndarray of shape (32,)
        With ``shrinkage="cv"``: each α that was tried, and its mean held-out accuracy.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        It is set if the columns had names.

    References
    ----------
    Friedman, Regularized Discriminant Analysis, JASA 84 (1989).

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from kernfold import QDA
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = QDA().fit(X, y)
    >>> model.predict(X[[0, 19]])
    array([0, 1])
    """

    _schema = schema.QDA
    _least_detail = "classes"

    def __init__(
        self,
        *,
        shrinkage: float | str | None = None,
        shrinkage_target: str = "identity",
        pooling: float = 0.0,
        priors: Any = None,
        ridge: float = 1e-6,
        centered: bool = True,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.shrinkage_target = shrinkage_target
        self.pooling = pooling
        self.priors = priors
        self.ridge = ridge
        self.centered = centered
        self.cv = cv
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        pooling = _checks.number("pooling", self.pooling, 0, 1)
        centered = _checks.flag("centered", self.centered)
        return replace(super()._settings(), pooling=pooling, centered=centered)

    def _decision_scores(self, X: Any) -> Any:
        if self._settings_.centered:
            return self.predict_log_proba(X)
        return super()._decision_scores(X)

    def _to_store(self, learned: dict[str, Any]) -> dict[str, Any]:
        # Wide sparse rows stay, since the model needs them to predict.
        stored = learned | super()._to_store(learned)
        if "_model_" in stored:
            stored["_model_"] = stored["_model_"].without_rows()
        return stored

    def _solve(self, classes: Classes, names: Array, settings: Settings) -> dict[str, Any]:
        try:
            return {"_model_": fit_quadratic(classes, settings)}
        except SingularClassError as error:
            raise ComputationError(
                Message(
                    "The covariance of class {name} is singular with ridge={ridge:g}: it has too "
                    "few rows, or a feature that is constant in it.",
                    "Use a larger ridge, {pooling} or {shrinkage}.",
                    name=labels.name_of(names[error.args[0]]),
                    ridge=settings.ridge,
                )
            ) from None


QDA = QuadraticDiscriminantAnalysis
