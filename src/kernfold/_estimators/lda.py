"""Linear discriminant analysis."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks
from .._arrays import Array
from .._engines.threads import one_blas_thread
from .._methods.discriminant import scores
from .._methods.discriminant.classes import Classes, Settings, describe
from .._methods.discriminant.linear import Affine, LinearModel, check_components, fit_linear
from .._methods.discriminant.manova import WilksTest, wilks_test
from . import labels
from .discriminant import Classifier
from .incremental import IncrementalClassifier
from .summary import Summary


class LinearClassifier(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """A classifier whose classes share one covariance, with the projection that this gives."""

    _records: ClassVar[tuple[type, ...]] = (*Classifier._records, Affine, LinearModel)

    n_components: int | None
    n_components_: int
    scalings_: Array
    explained_variance_ratio_: Array
    _model_: LinearModel

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _settings(self) -> Settings:
        count = self.n_components
        count = None if count is None else _checks.integer("n_components", count)
        return replace(super()._settings(), n_components=count)

    def _check_class_count(self, settings: Settings, n_classes: int, width: int) -> None:
        super()._check_class_count(settings, n_classes, width)
        check_components(settings.n_components, n_classes, width)

    def _solve(self, classes: Classes, names: Array, settings: Settings) -> dict[str, Any]:
        model = fit_linear(classes, settings)
        count = settings.n_components or len(model.shares)
        coef, intercept = model.coefficients()
        return {
            "_model_": model,
            "coef_": coef,
            "intercept_": intercept,
            "xbar_": classes.origin + classes.centre(classes.priors(settings)),
            "scalings_": model.axes.weights[:, :count].copy(),
            "explained_variance_ratio_": model.shares[:count].copy(),
            "n_components_": count,
        }

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns of `transform`: the class's name and a number.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        ndarray of shape (k,)
        """
        self._check_fitted()
        return super().get_feature_names_out(input_features)

    def transform(self, X: Any) -> Any:
        """Project rows on the discriminant axes: ``(X - xbar_) @ scalings_``.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
            With unit within-class covariance, and the axis that separates best first.
        """
        rows = self._new_rows(X)
        return scores.apply(rows, self._model_.projection(self.n_components_), self.n_components_)

    def predict(self, X: Any, rank: int | None = None) -> Any:
        """Return each row's most probable class.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)
        rank : int, default=None
            Classify on this many leading axes alone. It may exceed `n_components`.

        Returns
        -------
        ndarray of shape (m,)
        """
        if rank is None:
            return super().predict(X)
        rows = self._new_rows(X)
        if _checks.integer("rank", rank) > (most := len(self._model_.shares)):
            raise _checks.refuse("rank", rank, f"at most {most}, the number of discriminant axes")
        with one_blas_thread():
            scorer = self._model_.reduced_scores(rank, self.priors_)
        codes = scores.apply(rows, scorer, len(self.classes_), scores.best)
        return labels.look_up(self.classes_, codes)


class LinearDiscriminantAnalysis(LinearClassifier, IncrementalClassifier):
    """A Gaussian classifier with one covariance Σ, and the projection that best parts the classes.

    Tall data takes one pass over the rows. With more features than rows, the work is done in the
    span of the rows, and no d × d matrix is formed.

    Parameters
    ----------
    n_components : int, default=None
        The axes that `transform` returns: at most min(C − 1, d). None is all that have not
        collapsed. It does not affect classification.
    solver : {"svd", "eigen", "lsqr"}, default="svd"
        How Σ⁻¹μ is found: by the pseudo-inverse from singular values (Cholesky's factor gives the
        same at full rank, and is used there), by that from eigenvalues, or by iteration.
    shrinkage : None, float in [0, 1], "auto" or "cv", default=None
        Σ becomes (1 − α) Σ + α T. "auto" takes α from Ledoit and Wolf's formula, and "cv" from
        five-fold cross-validation.
    shrinkage_target : {"identity", "diagonal"}, default="identity"
        T is the mean variance times the identity, or the diagonal of Σ, which ignores units.
    priors : array-like of shape (C,), default=None
        In the order of the sorted labels, and scaled to sum to 1. None is the class frequencies.
    ridge : float, default=1e-6
        Each feature's variance gains this share of itself, or of a thousandth of its total
        variance if that is more. 0 gives the results of R's MASS.
    n_jobs : int, default=None
        Threads. None is every core.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    means_ : ndarray of shape (C, d)
    xbar_ : ndarray of shape (d,)
        The prior-weighted mean of `means_`.
    scalings_ : ndarray of shape (d, k)
        The axes. In each, the first entry of largest magnitude is positive.
    explained_variance_ratio_ : ndarray of shape (k,)
        Each axis's share of the between-class variance.
    coef_, intercept_ : ndarray of shape (C, d) and (C,)
        Of `discriminant_scores`, for two classes too.
    shrinkage_ : float
        The α that was used.
    cv_shrinkages_, cv_scores_ : ndarray of shape (32,)
        With ``shrinkage="cv"``: each α that was tried, and its mean held-out accuracy.
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        If the columns had names.

    References
    ----------
    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 2nd edition, section 4.3.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import LDA
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LDA().fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    >>> model.transform(X).shape
    (150, 2)
    >>> round(model.summary().wilks, 4)
    0.0234
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        shrinkage_target: str = "identity",
        priors: Any = None,
        ridge: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.shrinkage = shrinkage
        self.shrinkage_target = shrinkage_target
        self.priors = priors
        self.ridge = ridge
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        solver = _checks.choice("solver", self.solver, ("svd", "eigen", "lsqr"))
        return replace(super()._settings(), solver=solver)

    @one_blas_thread()
    def summary(self) -> Summary:
        """Return the priors, means, standardized coefficients and Wilks' test.

        Returns
        -------
        Summary
            A frozen record that prints as tables, with `priors`, `means`,
            `standardized_coefficients`, `canonical_correlations`, `wilks`, `f`, `df1`, `df2` and
            `p`. The last six are None where the test is not valid, and `note` then says why.
        """
        self._check_fitted()
        if hasattr(self, "_sample_"):
            test = wilks_test(describe(self._sample_))
        else:
            test = WilksTest(note="Wilks' test needs statistics that save(compact=True) left out.")
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return Summary(
            classes=self.classes_.copy(),
            features=np.array(getattr(self, "feature_names_in_", numbered), dtype=object),
            priors=self.priors_.copy(),
            means=self.means_.copy(),
            standardized_coefficients=self.scalings_ * self._model_.deviations[:, None],
            explained_variance_ratio=self.explained_variance_ratio_.copy(),
            **vars(test),
        )


LDA = LinearDiscriminantAnalysis
