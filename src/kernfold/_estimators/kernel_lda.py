"""The `KernelDiscriminantAnalysis` estimator."""

from typing import Any, Self

import numpy as np

from .. import _checks
from .._engines import Rows
from .._methods.discriminant import kernel as method
from .._methods.kernel.fit import SolveReport
from .._methods.nystrom.features import NystromFeatures
from .._methods.projection import Projection
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidParameterError
from .base import exported_from
from .lda import LinearClassifier
from .validation import inputs, kernel_arguments

_OF_PIVOT_FEATURES = ("coef_", "intercept_", "means_", "scalings_", "xbar_")
"""LDA's attributes that say nothing without the basis of the landmarks."""


@exported_from("kernfold")
class KernelDiscriminantAnalysis(kernel_arguments.KernelArguments, LinearClassifier):
    """Linear discriminant analysis in a kernel's feature space, in time linear in the rows.

    Each row gets coordinates in the span of the images of a few landmarks, and LDA is fitted
    to those. Landmarks are added until they meet `tol` or number `rank`.

    Parameters
    ----------
    n_components : int, default=None
        The axes that `transform` returns: at most C − 1. None is all that have not collapsed.
    kernel : str, kernel object or callable, default="rbf"
        As for `KernelPCA`. It must be positive semi-definite, which few distances are, and cannot
        be "precomputed".
    gamma : float, "scale", "auto" or None, default="scale"
        As for `KernelPCA`.
    degree : int, default=3
    coef0 : float, default=1.0
    shrinkage : None, float in [0, 1], "auto" or "cv", default="auto"
        As for `LinearDiscriminantAnalysis`, towards the identity. More gives smoother boundaries.
    priors : array-like of shape (C,), mapping, Series or "equal", default=None
        In the order of the sorted labels, or by label, and scaled to sum to 1. None is the class
        frequencies.
    rank : int, default=None
        The most landmarks. None is 2,000, or as many as `memory_limit` has room for if that is
        fewer.
    tol : float, default=1e-6
        The share of the variance in feature space that the landmarks may miss.
    memory_limit : int or str, default=None
        Bytes, or text such as "2GB", that no matrix of the fit exceeds.
    min_class_size : int, default=2
        The fewest rows that a class may have. 1 suits bags and folds of a table with a rare class.
    cv : int, splitter or list of (train, test), default=5
        The folds of ``shrinkage="cv"``. A number deals each class's rows into so many in turn,
        and keeps the copies of a measured row together.
    n_jobs : int, default=None
        Threads. None is every core.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (C,)
    explained_variance_ratio_ : ndarray of shape (k,)
        Each axis's share of the between-class variance.
    shrinkage_ : float
    cv_shrinkages_, cv_scores_ : ndarray of shape (32,)
        With ``shrinkage="cv"``: each value that was tried, and its held-out accuracy.
    gamma_ : float or None
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        If the columns had names.
    solve_report_ : record
        Its `route` is "low rank, reached tol", "low rank, stopped at rank" or, for a `tol` that
        float64 cannot meet, "low rank, stopped at rounding". `rank` counts the landmarks,
        `residual` is the share that they miss, and `passes` is the kernel values computed over n².

    References
    ----------
    G. Baudat and F. Anouar, "Generalized discriminant analysis using a kernel approach", Neural
    Computation 12 (2000).

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from kernfold import KernelDiscriminantAnalysis
    >>> X, y = make_circles(300, factor=0.4, noise=0.05, random_state=0)
    >>> model = KernelDiscriminantAnalysis().fit(X, y)
    >>> model.predict([[0.0, 1.0], [0.0, 0.4]])
    array([0, 1])
    >>> model.solve_report_.route
    'low rank, reached tol'
    """

    _schema = schema.KERNEL_DISCRIMINANT
    _one_unit = True

    _axes_: Projection
    _pivots_: NystromFeatures
    gamma_: float | None
    solve_report_: SolveReport

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        shrinkage: float | str | None = "auto",
        priors: Any = None,
        rank: int | None = None,
        tol: float = 1e-6,
        memory_limit: int | str | None = None,
        min_class_size: int = 2,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.shrinkage = shrinkage
        self.priors = priors
        self.rank = rank
        self.tol = tol
        self.memory_limit = memory_limit
        self.min_class_size = min_class_size
        self.cv = cv
        self.n_jobs = n_jobs

    def _target_and_ridge(self) -> tuple[str, float]:
        # The ridge depends on the landmarks' basis, so with shrinkage it is made negligible.
        ridge = 1e-6 if self.shrinkage in (None, 0) else 1e-12
        return "identity", ridge

    def _features(
        self, rows: Rows, weights: Any, names: Any
    ) -> tuple[NystromFeatures, SolveReport]:
        if kernel_arguments.is_precomputed(self.kernel):
            raise InvalidParameterError(
                'The landmarks need rows of features, so kernel cannot be "precomputed". Give a '
                'callable, or fit LDA to the scores of KernelPCA(kernel="precomputed").',
                "kernel",
            )
        rank = None if self.rank is None else _checks.integer("rank", self.rank)
        tol = _checks.positive("tol", self.tol)
        limit = self._memory_limit()
        kernel = self._kernel(rows, weights, names)
        return method.nystrom_features(rows, weights, kernel, rank, tol, limit)

    def _memory_limit(self) -> int:
        return kernel_arguments.memory_limit(self.memory_limit)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the landmarks, and fit LDA to the rows' coordinates in their span.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            Labels of any type that can be sorted: at least two classes, of two rows or more.
        sample_weight : array-like of shape (n,), default=None
            Counts: a weight of 2 means the row twice, and 0 no row. Weights that sum to 1 are
            shares, and are scaled to average 1 over the rows that have any.

        Returns
        -------
        self
        """
        settings = self._settings()
        X, y, sample_weight = inputs.in_step(X, y, sample_weight)
        rows, columns = self._training_rows(X)
        # The labels are checked first, since the search for landmarks is slow.
        weights = inputs.weights(sample_weight, rows.shape[0])
        tally = self._tally(y, rows.shape[0], weights)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore", under="ignore"):
            nystrom, report = self._features(rows, tally.weights, columns.get("feature_names_in_"))
        features = method.feature_rows(nystrom, rows, self._memory_limit())
        learned = self._learn(X, features, tally, settings)
        with one_blas_thread():
            axes, model = method.on_axes(
                learned["_model_"], nystrom, learned["xbar_"], learned["priors_"]
            )
        learned = {name: value for name, value in learned.items() if name not in _OF_PIVOT_FEATURES}
        learned.update(_model_=model, _axes_=axes, _pivots_=nystrom, solve_report_=report)
        self._adopt(columns | learned | {"gamma_": getattr(nystrom.kernel, "gamma", None)})
        return self

    def _new_rows(self, X: Any) -> Rows:
        if isinstance(X, Rows):  # the landmark features, from `leave_one_out_proba`
            return X
        rows = super()._new_rows(X)
        return method.axis_rows(self._axes_, rows, self._memory_limit())

    def leave_one_out_proba(self, X: Any, y: Any) -> Any:
        """Return each training row's posteriors from a fit without that row, in closed form.

        The landmarks, `gamma_`, the priors and the shrinkage stay as they were in the whole fit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y : array-like of shape (n,)
            The training rows and their labels, as for `LinearDiscriminantAnalysis`.

        Returns
        -------
        ndarray of shape (n, C)
        """
        rows = super()._new_rows(X)
        self._kept_statistics("leave_one_out_proba")
        features = method.feature_rows(self._pivots_, rows, self._memory_limit())
        return super().leave_one_out_proba(features, y)

    def transform(self, X: Any) -> Any:
        """Project the rows' images on the discriminant axes.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
            The axis that separates best first. The first class lies on the negative side of each.
        """
        return super().transform(X)
