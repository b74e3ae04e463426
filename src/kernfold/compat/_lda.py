"""scikit-learn's LinearDiscriminantAnalysis."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks
from .._arrays import Array
from .._estimators.base import exported_from
from .._estimators.discriminant import fitting
from .._methods.discriminant import scores
from .._methods.discriminant.classes import Classes, describe
from .._methods.discriminant.covariance import Covariance, DenseCovariance, SpanCovariance
from .._methods.discriminant.linear import Affine
from .._methods.discriminant.statistics import Labelled, moments_of, statistics_of
from .._moments.sums import Detail
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidInputError, _warn
from . import _likelihood as likelihood
from ._discriminant import Discriminant


@exported_from("kernfold.compat")
class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """Linear discriminant analysis with the arguments and conventions of scikit-learn 1.9.

    It reads the rows in one pass, takes sparse input, and loses no digits to a timestamp. The sign
    of an axis may differ from scikit-learn's, which leaves it to LAPACK.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        "svd" divides the pooled scatter by n and cannot shrink. The others average the classes'
        covariances by the priors. "lsqr" has no `transform`, and that of "eigen" is not centred.
    shrinkage : None, float in [0, 1] or "auto", default=None
        Towards the mean variance, or by Ledoit–Wolf for each class on its standardised rows.
    priors : array-like of shape (C,), default=None
        None is the class frequencies. They are rescaled, with a warning, unless they sum to 1.
    n_components : int, default=None
        The columns of `transform`: at most min(C − 1, d), which is the default.
    store_covariance : bool, default=False
        Whether "svd" offers `covariance_`. The other solvers always do.
    tol : float, default=1e-4
        "svd" leaves out directions whose singular value, on standardised features, is this or less.
    covariance_estimator : object, default=None
        In place of `shrinkage`: its ``fit(rows)`` must set `covariance_`.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    means_ : ndarray of shape (C, d)
    coef_, intercept_ : ndarray of shape (C, d) and (C,), or (1, d) and (1,) for two classes
    covariance_ : ndarray of shape (d, d)
        With more features than rows it is formed when it is first read. If the rows were sparse
        too, a pickle has it only if it was read before.
    scalings_ : ndarray of shape (d, rank) for "svd", or (d, d) for "eigen"
    explained_variance_ratio_ : ndarray of shape (k,)
        For "svd" and "eigen".
    xbar_ : ndarray of shape (d,)
        For "svd".
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        If the columns had names.

    References
    ----------
    Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, 2nd edition, section 4.3.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold.compat import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearDiscriminantAnalysis().fit(X, y).score(X, y)
    0.98
    """

    _schema = schema.COMPAT_LDA

    _covariance_: SpanCovariance
    _projection_: Affine
    _n_axes_: int

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def __getattr__(self, name: str) -> Any:
        # Not a property: a notebook reads every one of those to show the model.
        if name != "covariance_" or "_covariance_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with one_blas_thread():
            # From the factors that a pickle holds, so that its copy has the same bits.
            self.covariance_ = (self._covariance_.without_rows() or self._covariance_).full()
        return self.covariance_

    def _to_store(self, learned: dict[str, Any]) -> dict[str, Any]:
        if "_covariance_" not in learned:
            return learned
        stored = dict(learned)
        with one_blas_thread():
            factored = stored.pop("_covariance_").without_rows()
        return stored if factored is None else stored | {"_covariance_": factored}

    @property
    def _n_features_out(self) -> int:
        # There are fewer than `_n_axes_` where one has collapsed. "lsqr" has no projection.
        return len(self._projection_.bias) if hasattr(self, "_projection_") else self._n_axes_

    def _priors(self, counts: Array) -> Array:
        priors = super()._priors(counts).astype(np.float64)
        if abs(priors.sum() - 1) <= 1e-5:
            return priors
        _warn("The priors do not sum to 1, and are rescaled.", UserWarning)
        return priors / priors.sum()

    def _axis_count(self, n: int, width: int, n_classes: int) -> int:
        if n == n_classes:
            raise InvalidInputError(
                f"The number of samples must be more than the number of classes; got {n} sample(s) "
                f"of {n_classes} class(es). Give more rows."
            )
        most = min(width, n_classes - 1)
        if self.n_components is None:
            return most
        if _checks.integer("n_components", self.n_components) > most:
            raise InvalidInputError(
                f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}; got "
                f"{self.n_components}. Ask for fewer, or None."
            )
        return self.n_components

    def _described(self, data: Labelled) -> Classes:
        """Make the cheapest pass that serves the arguments."""
        forms_covariance = self.solver != "svd" or self.store_covariance
        weighs_by_priors = forms_covariance and self.priors is not None
        detail: Detail = "classes" if weighs_by_priors or self.shrinkage == "auto" else "pooled"
        if self.solver == "eigen":  # which forms d × d matrices for wide data too
            return describe(moments_of(data, detail))
        return describe(statistics_of(data, detail))

    def _solve_by_svd(
        self, classes: Classes, priors: Array, count: int, dtype: Any
    ) -> dict[str, Any]:
        model, shares = likelihood.fit_truncated(classes, priors, self.tol)
        return {
            "_model_": model,
            "_projection_": model.projection(min(count, len(model.shares))),
            "xbar_": (classes.origin + classes.centre(priors)).astype(dtype),
            "scalings_": model.axes.weights.astype(dtype),
            "explained_variance_ratio_": shares[:count].astype(dtype),
        }

    def _eigen_axes(
        self, data: Labelled, classes: Classes, within: Covariance, count: int
    ) -> dict[str, Any]:
        (total,) = self._covariances(*likelihood.as_one_class(data, classes), [{0: 1.0}])
        try:
            shares, axes = likelihood.all_axes(within, total)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(
                "The within-class covariance is not positive definite: some features are "
                "constant or collinear. Use shrinkage, or solver='svd'."
            ) from error
        return {
            "_projection_": Affine(None, axes[:, :count].copy(), np.zeros(count)),
            "scalings_": axes,
            "explained_variance_ratio_": shares[:count],
        }

    def _solve(self, data: Labelled, classes: Classes, priors: Array, count: int) -> dict[str, Any]:
        """Return the fitted attributes that depend on the solver."""
        learned: dict[str, Any] = {}
        if self.solver != "svd" or self.store_covariance:
            (within,) = self._covariances(data, classes, [dict(enumerate(priors))])
            learned["_covariance_"] = within
        if self.solver == "svd":
            return learned | self._solve_by_svd(classes, priors, count, data.rows.dtype)
        learned["_model_"] = likelihood.fit_shortest(classes, priors, within)
        if self.solver == "eigen":
            learned |= self._eigen_axes(data, classes, within, count)
        return learned

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model, forgetting any earlier fit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)

        Returns
        -------
        self
        """
        refusal = "covariance estimator is not supported with svd solver"
        self._check_arguments(("svd", "lsqr", "eigen"), refusal)
        data, counts, learned = self._labelled(X, y)
        n, width = data.rows.shape
        count = self._axis_count(n, width, len(counts))
        priors = self._priors(counts)
        forms_square = self.solver == "eigen" or self.covariance_estimator is not None
        with fitting(data.rows, width if forms_square else min(n, width)):
            classes = self._described(data)
            learned.update(self._solve(data, classes, priors, count))
        if isinstance(learned.get("_covariance_"), DenseCovariance):
            learned["covariance_"] = learned.pop("_covariance_").full()
        is_binary = len(counts) == 2
        coef, intercept = learned["_model_"].coefficients(contrast=is_binary)
        # These are the types that scikit-learn's attributes have.
        rows_dtype = data.rows.dtype
        dtype = rows_dtype if self.solver == "svd" or is_binary else np.dtype(np.float64)
        learned.update(
            coef_=coef.astype(dtype),
            intercept_=intercept.astype(dtype),
            priors_=priors.astype(rows_dtype),
            means_=classes.plain_means.astype(rows_dtype),
            _dtype_=dtype,
            _n_axes_=count,
        )
        self._adopt(learned)
        return self

    def transform(self, X: Any) -> Any:
        """Project rows on the discriminant axes.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
        """
        if self.solver == "lsqr":
            raise NotImplementedError(
                "transform not implemented for 'lsqr' solver. Fit with solver='svd' or 'eigen'."
            )
        rows = self._new_rows(X)
        if self.solver == "eigen":
            rows.dtype = np.dtype(np.float64)
        return scores.apply(rows, self._projection_, len(self._projection_.bias))
