"""Linear discriminant analysis."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks
from .._arrays import Array
from .._methods.discriminant import manova, scores
from .._methods.discriminant.classes import Classes, Settings, describe
from .._methods.discriminant.linear import LinearModel, check_components, fit_linear
from .._runtime.threads import one_blas_thread
from .._store import schema
from .base import exported_from
from .discriminant import LEFT_OUT, Classifier
from .incremental import IncrementalClassifier
from .summary import Summary
from .validation import labels


class LinearClassifier(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Classifier):
    """A classifier whose classes share one covariance, with the projection that this gives."""

    n_components: int | None
    min_class_size: int
    n_components_: int
    scalings_: Array
    explained_variance_ratio_: Array
    _model_: LinearModel

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _settings(self) -> Settings:
        if self.n_components is None:
            return super()._settings()
        count = _checks.integer("n_components", self.n_components)
        return replace(super()._settings(), n_components=count)

    def _min_class_size(self) -> int:
        return _checks.integer("min_class_size", self.min_class_size)

    def _for_classes(self, settings: Settings, names: Array, width: int) -> Settings:
        check_components(settings.n_components, len(names), width)
        return super()._for_classes(settings, names, width)

    def _solve(self, classes: Classes, names: Array, settings: Settings) -> dict[str, Any]:
        model = fit_linear(classes, settings)
        count = settings.n_components or len(model.shares)
        coef, intercept = model.coefficients(centered=settings.centered)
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
            Classify on only this many of the leading axes. It may exceed `n_components`.

        Returns
        -------
        ndarray of shape (m,)
        """
        if rank is None:
            return super().predict(X)
        rows = self._new_rows(X)
        most = len(self._model_.shares)
        if _checks.integer("rank", rank) > most:
            raise _checks.refuse("rank", rank, f"at most {most}, the number of discriminant axes")
        with one_blas_thread():
            scorer = self._model_.reduced_scores(rank, self.priors_)
        codes = scores.apply(rows, scorer, len(self.classes_), scores.best)
        return labels.look_up(self.classes_, codes)


@exported_from("kernfold")
class LinearDiscriminantAnalysis(LinearClassifier, IncrementalClassifier):
    """A Gaussian classifier with one covariance Σ, and the axes that best separate the classes.

    Tall data takes one pass over the rows. With more features than rows, the work is done in the
    span of the rows, and no d × d matrix is formed.

    Parameters
    ----------
    n_components : int, default=None
        The number of axes that `transform` returns, at most min(C − 1, d) for C classes. None keeps
        every axis along which the class means differ. It does not affect classification.
    solver : {"svd", "eigen", "lsqr"}, default="svd"
        How Σ⁻¹μ is computed. "svd" takes the pseudo-inverse from the singular values, or at full
        rank the Cholesky factor, which gives the same result. "eigen" takes the pseudo-inverse from
        the eigenvalues, and "lsqr" iterates.
    shrinkage : None, float in [0, 1], "auto" or "cv", default=None
        Σ becomes (1 − α) Σ + α T. "auto" takes α from Ledoit and Wolf's formula, but less where
        that would swamp features in small units that separate the classes. "cv" takes it from
        cross-validation.
    shrinkage_target : {"identity", "diagonal"}, default="identity"
        The target T. "identity" is the mean variance times the identity. "diagonal" is the diagonal
        of Σ, with which the result does not depend on the features' units.
    priors : array-like of shape (C,), mapping, Series or "equal", default=None
        The prior probabilities, in the order of the sorted labels or keyed by label. They are
        scaled to sum to 1, and None takes the class frequencies.
    ridge : float, default=1e-6
        Each feature's within-class variance is raised by this share of itself, or of a thousandth
        of its total variance if that is more. 0 gives the results of R's MASS.
    centered : bool, default=True
        Measure `coef_`, `intercept_` and `decision_function` from `xbar_`, so that they can be
        compared between features and between rows wherever the data lies. False gives the
        textbook's classification functions, which carry a term that all classes share and that is
        large far from 0. Predictions are the same.
    min_class_size : int, default=2
        The fewest rows that a class may have. Give 1 for bagging or cross-validation of a table
        with a rare class.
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
    xbar_ : ndarray of shape (d,)
        The prior-weighted mean of `means_`.
    scalings_ : ndarray of shape (d, k)
        The discriminant axes, as columns. In each, the first entry of largest magnitude is
        positive.
    explained_variance_ratio_ : ndarray of shape (k,)
        Each axis's share of the between-class variance.
    coef_, intercept_ : ndarray of shape (C, d) and (C,)
        The slope and the intercept of each class's score, which is
        (x − x̄) Σ⁻¹ (μ − x̄) − ½ (μ − x̄) Σ⁻¹ (μ − x̄) + ln prior, where x̄ is `xbar_`. Two classes
        have two rows, unlike in scikit-learn. With ``centered=False`` they are those of
        `discriminant_scores`.
    shrinkage_ : float
        The α that was used.
    cv_shrinkages_, cv_scores_ : ndarray of shape (32,)
        With ``shrinkage="cv"``: each α that was tried, and its mean held-out accuracy.
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        It is set if the columns had names.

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

    _schema = schema.LDA

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        shrinkage_target: str = "identity",
        priors: Any = None,
        ridge: float = 1e-6,
        centered: bool = True,
        min_class_size: int = 2,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.shrinkage = shrinkage
        self.shrinkage_target = shrinkage_target
        self.priors = priors
        self.ridge = ridge
        self.centered = centered
        self.min_class_size = min_class_size
        self.cv = cv
        self.n_jobs = n_jobs

    def _settings(self) -> Settings:
        solver = _checks.choice("solver", self.solver, ("svd", "eigen", "lsqr"))
        centered = _checks.flag("centered", self.centered)
        return replace(super()._settings(), solver=solver, centered=centered)

    def _decision_scores(self, X: Any) -> Any:
        return self._scored(X) if self._settings_.centered else super()._decision_scores(X)

    @one_blas_thread()
    def summary(self) -> Summary:
        """Return the tables of a report: means, coefficients, the structure matrix and the tests.

        Returns
        -------
        Summary
            A frozen record that prints as tables. It has `priors`, `means`,
            `standardized_coefficients` and `structure`; `canonical_correlations` and Wilks' test
            (`wilks`, `f`, `df1`, `df2`, `p`); Bartlett's test of each axis (`axis_wilks`,
            `axis_chi2`, `axis_df`, `axis_p`); and each feature's `feature_f` and `feature_p`. What
            is not valid or not known is None, and `note` then says why.
        """
        self._check_fitted()
        found: dict[str, Any]
        if hasattr(self, "_statistics_"):
            classes = describe(self._kept_statistics("summary"))
            found = dict(vars(manova.wilks_test(classes)))
            found["structure"] = manova.structure(classes, self.scalings_)
            found["feature_f"], found["feature_p"] = manova.feature_tests(classes)
        else:
            note = (
                "Wilks' test, the tests of the axes and features, and the structure matrix need "
                f"{LEFT_OUT}. Fit the model again to get them."
            )
            found = vars(manova.WilksTest(note=note))
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        return Summary(
            classes=self.classes_.copy(),
            features=np.array(getattr(self, "feature_names_in_", numbered), dtype=object),
            priors=self.priors_.copy(),
            means=self.means_.copy(),
            standardized_coefficients=self.scalings_ * self._model_.deviations[:, None],
            explained_variance_ratio=self.explained_variance_ratio_.copy(),
            **found,
        )


LDA = LinearDiscriminantAnalysis
