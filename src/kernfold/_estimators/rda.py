"""The `KernelRDA` estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks, kernels
from .._arrays import Array
from .._engines import Rows
from .._methods.ordination.constrained import constrained_axes
from .._methods.projection import Projection, project
from .._runtime.progress import progress_bar
from .._runtime.threads import one_blas_thread
from .._store import schema
from .base import SavableEstimator, exported_from
from .validation import designs, domains, kernel_arguments
from .validation.kernel_arguments import KernelArguments

BRAY_CURTIS = kernels.Distance("braycurtis")


@exported_from("kernfold")
class KernelRDA(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelArguments, SavableEstimator
):
    """The axes of a kernel's feature space that a design explains best.

    Under a `Distance` this is distance-based redundancy analysis, as in vegan's ``dbrda``. With the
    centred kernel matrix G and an orthonormal basis Q of the centred design, the axes come from the
    eigenpairs of QᵀGQ. The fit is exact, and takes one product with the kernel matrix.

    Parameters
    ----------
    n_components : int, optional
        At most the design's degrees of freedom. By default, every axis with a positive eigenvalue.
    kernel : str, kernel object or callable, default=Distance("braycurtis")
        As for `KernelPCA`. A name has its default arguments.
    terms : sequence of str, optional
        The columns of the design to use, with "a:b" for an interaction, and "a*b" for "a", "b" and
        "a:b". By default, every column.
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        As for `KernelPCA`.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (k,)
        Descending. 0 for an axis that is only rounding noise, or negative: its scores are 0.
    explained_variance_ : ndarray of shape (k,)
        λ / (n − 1).
    explained_variance_ratio_ : ndarray of shape (k,)
        λ / trace(G).
    r2_ : float
        trace(QᵀGQ) / trace(G): the share that the design explains, on all its axes.
    terms_ : ndarray of str
        The terms that were fitted.
    gamma_ : float or None
        The gamma that was used. None for a kernel that has none.
    n_components_ : int
    n_samples_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only after a fit to a frame whose column names are all text.

    References
    ----------
    B. McArdle and M. Anderson, "Fitting multivariate models to community data: a comment on
    distance-based redundancy analysis", Ecology 82 (2001).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import KernelRDA
    >>> X, species = load_iris(return_X_y=True)
    >>> model = KernelRDA(kernel="linear").fit(X, species)
    >>> model.explained_variance_ratio_.round(3)
    array([0.861, 0.007])
    >>> model.transform(X[:5]).shape
    (5, 2)
    """

    _schema = schema.KERNEL_RDA

    _model_: Projection
    eigenvalues_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array
    r2_: float
    terms_: Array
    gamma_: float | None
    n_components_: int
    n_samples_: int

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = BRAY_CURTIS,
        terms: Any = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.terms = terms
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = kernel_arguments.transformer_tags(super().__sklearn_tags__(), self.kernel)
        tags.target_tags.required = True
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _checked_inputs(self, X: Any) -> tuple[Rows, dict[str, Any], kernels._Kernel, int]:
        """Return the rows, the attributes of their columns, the kernel and the memory limit.

        `permanova` and `dispersion_test` take the same arguments, and check theirs here too.
        """
        rows, columns = self._training_rows(X)
        names = columns.get("feature_names_in_")
        kernel = kernel_arguments.kernel_of(
            self.kernel, gamma=None, degree=3, coef0=1.0, rows=rows, weights=None, names=names
        )
        domains.check_training_rows(kernel, rows, names)
        return rows, columns, kernel, kernel_arguments.memory_limit_of_fit(self.memory_limit, rows)

    def _fit(self, X: Any, design: Any) -> Any:
        count = self.n_components
        if count is not None:
            count = _checks.integer("n_components", count)
        with one_blas_thread(), progress_bar("Constrained axes", bool(self.verbose)):
            rows, columns, kernel, limit = self._checked_inputs(X)
            n = rows.shape[0]
            checked = designs.design_of(X, design, self.terms, n)
            found = constrained_axes(rows, kernel, checked, count, limit)
        learned = {
            "_model_": found.projection,
            "eigenvalues_": found.values,
            "explained_variance_": found.values / (n - 1),
            "explained_variance_ratio_": found.values / found.total,
            "r2_": found.explained / found.total,
            "terms_": np.array(list(checked.terms), object),
            "gamma_": getattr(kernel, "gamma", None),
            "n_components_": len(found.values),
            "n_samples_": n,
        }
        self._adopt(columns | learned)
        return rows.placed(found.scores)

    def fit(self, X: Any, design: Any) -> Self:
        """Find the axes.

        Parameters
        ----------
        X : array-like of shape (n, d)
            As for `KernelPCA`.
        design : array-like of shape (n,), mapping or frame
            A class for each row, or named columns. Columns of numbers are covariates, and any
            others are factors.

        Returns
        -------
        self
        """
        self._fit(X, design)
        return self

    def fit_transform(self, X: Any, design: Any) -> Any:
        """Find the axes, and return the scores of the training rows.

        Parameters
        ----------
        X : array-like of shape (n, d)
        design : array-like of shape (n,), mapping or frame
            As for `fit`.

        Returns
        -------
        array of shape (n, k)
        """
        return self._fit(X, design)

    def transform(self, X: Any) -> Any:
        """Return the rows' own places on the axes, for which they need no design.

        These are vegan's weighted-average scores, in the units of the distance.

        Parameters
        ----------
        X : array-like of shape (m, d)
            For a precomputed kernel, the m × n values with the training rows.

        Returns
        -------
        array of shape (m, k)
            float32 for float32 input, and otherwise float64.
        """
        with one_blas_thread(), progress_bar("Projecting", bool(self.verbose)):
            rows = self._new_rows(X)
            return project(self._model_, rows, self._memory_limit())
