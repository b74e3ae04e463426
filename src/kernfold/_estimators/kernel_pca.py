"""The `KernelPCA` estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks, kernels
from .._arrays import Array
from .._engines import Rows
from .._messages import Message
from .._methods.detector.components import Components
from .._methods.detector.monitor import Monitor
from .._methods.kernel import fit as method
from .._methods.kernel.problem import Request
from .._methods.projection import Projection, centred_kernel, project
from .._runtime.progress import progress_bar
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidInputError
from .base import SavableEstimator, exported_from
from .eigenvectors import EigenvectorsMixin
from .inverse import InverseMixin
from .validation import inputs, kernel_arguments


@exported_from("kernfold")
class KernelPCA(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    InverseMixin,
    EigenvectorsMixin,
    SavableEstimator,
):
    """Exact principal components in a kernel's feature space, without the n × n matrix.

    The components are the leading eigenpairs of the centred kernel matrix HKH. The fit picks the
    fastest way to compute them to within `tol`, and reports a bound on its error.

    Parameters
    ----------
    n_components : int or float, default=2
        The number of components, from 1 to the number of rows. A fraction in (0, 1) asks for the
        fewest components that explain that share of the variance in feature space, which an
        indefinite kernel does not define.
    kernel : str, kernel object or callable, default="rbf"
        A name is one of "linear", "poly", "rbf", "sigmoid", "cosine", "laplacian", "matern",
        "tanimoto", "chi2" and "precomputed". An object from `kernfold.kernels`, such as a
        `Distance` or a sum of kernels, carries its own `gamma`, `degree` and `coef0`, and a grid
        search sets them as ``kernel__gamma`` and so on. A callable ``kernel(A, B)`` must be
        symmetric, and return the ``len(A)`` × ``len(B)`` matrix of values. It is called from
        several threads unless ``n_jobs=1``.
    gamma : float, "scale" or "auto", optional
        The coefficient of "rbf", "laplacian", "matern", "chi2", "poly" and "sigmoid". By default it
        is 1 over the mean distance of a row from the mean row, in the kernel's own distance. For
        "poly" and "sigmoid" the default is 1 over the mean of ‖x‖². "scale" is
        1 / (d × the variance of all entries of X), and "auto" is 1 / d.
    degree : int, default=3
        The degree of "poly".
    coef0 : float, default=1.0
        The constant term of "poly" and "sigmoid".
    eigen_solver : {"auto", "dense", "lanczos", "power"}, default="auto"
        The choice changes the cost of the fit, and not its answer.
    tol : float, optional
        The largest relative residual ‖HKHv − λv‖ / λ_max that any eigenpair may have. The default
        is 1e-10, or 1e-5 for float32 input. With ``rank="auto"`` the default is 1e-4, and it
        applies to the measured error, ``solve_report_.estimate``.
    max_iter : int, optional
        The most products with the kernel matrix. The default is 2,000, or with "power" 20,000 for
        each component.
    rank : int or "auto", optional
        Replace the kernel matrix with a Nyström approximation of at most this rank, which takes
        ``rank + 1`` landmarks and time linear in n. The kernel must be positive semi-definite, and
        `eigen_solver` then has no effect. "auto" meets `tol` in the least time, either with as few
        landmarks as that takes or with an exact fit. `solve_report_` gives the error.
    memory_limit : int or str, optional
        The size, in bytes or as text such as "2GB", that no matrix of the fit exceeds, apart from
        a copy of X and a few arrays of n × `n_components`. The default is half of the memory that
        the process may use. On a GPU it is at most half of the device's free memory, and with
        `rank` at most 4 GB.
    n_jobs : int, optional
        The number of threads, by default one for each core. The results are the same to the last
        bit with any number.
    verbose : bool, default=False
        Show a progress bar on standard error.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (k,)
        The eigenvalues of HKH, in descending order. One that is negative, or only rounding noise,
        is given as 0, and the scores of its component are 0.
    eigenvectors_ : array of shape (n, k)
        The unit eigenvectors, as columns. In each, the first entry of largest magnitude is
        positive. With weights, they have unit length once each row is repeated by its weight. A
        model that was saved with ``compact=True`` lacks them. After a large fit to a tensor, they
        are computed from the scores when they are first read.
    explained_variance_ : ndarray of shape (k,)
        The variance of each component's scores, λ / (n − 1).
    explained_variance_ratio_ : ndarray of shape (k,)
        Each component's share of the variance, λ / trace(HKH). It is NaN for an indefinite kernel
        that is not a `Distance`.
    gamma_ : float or None
        The gamma that was used, or None for a kernel that has none.
    n_components_ : int
    n_samples_ : int or float
        The number of rows, or the sum of their weights.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        It is set only by a fit to a data frame whose column names are all text.
    n_iter_ : int
        The number of products with the kernel matrix, or 1 if the fit did not iterate.
    solve_report_ : record
        How the fit was computed. `route` names the method. `residual` is a proved bound on the
        error, and `estimate` is the error as it was measured, with a margin. `passes` is the number
        of kernel values that were computed, over n². `rank` is that of the Nyström approximation
        on the low-rank route, and otherwise None.

    References
    ----------
    B. Schölkopf, A. Smola and K.-R. Müller, "Nonlinear component analysis as a kernel eigenvalue
    problem", Neural Computation 10 (1998).

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from kernfold import KernelPCA
    >>> model = KernelPCA(3)
    >>> model.fit_transform(load_digits().data[:500]).shape
    (500, 3)
    >>> model.solve_report_.residual <= 1e-10
    True
    """

    _schema = schema.KERNEL_PCA

    _model_: Projection
    eigenvalues_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array
    gamma_: float | None
    n_components_: int
    n_samples_: float
    n_iter_: int
    solve_report_: method.SolveReport

    def __init__(
        self,
        n_components: int | float = 2,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        eigen_solver: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        rank: int | str | None = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.rank = rank
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        return kernel_arguments.transformer_tags(super().__sklearn_tags__(), self.kernel)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _checked_n_components(self, most: float) -> int | float:
        count = self.n_components
        if _checks.is_integer(count) and 1 <= count <= most:
            return int(count)
        if _checks.is_number(count) and 0 < count < 1:
            return float(count)
        wanted = f"an integer from 1 to the number of rows ({most:g}), or a fraction in (0, 1)"
        raise _checks.refuse("n_components", count, wanted)

    def _request(self, rows: Rows, kernel: kernels._Kernel, total: float) -> Request:
        """Check the arguments against rows whose weights sum to `total`, and gather them."""
        count = self._checked_n_components(max(rows.shape[0], total))
        solver = _checks.choice(
            "eigen_solver", self.eigen_solver, ("auto", "dense", "lanczos", "power")
        )
        max_iter = None if self.max_iter is None else _checks.integer("max_iter", self.max_iter)
        rank = kernel_arguments.rank_of(self.rank, kernel)
        limit = kernel_arguments.memory_limit_of_fit(self.memory_limit, rows, rank is not None)
        tol = kernel_arguments.tolerance(self.tol, rows, rank)
        if isinstance(rank, int) and rank < count:
            wanted = Message("at least {n_components} ({count})", count=count)
            raise _checks.refuse("rank", rank, wanted)
        return Request(kernel, count, tol, limit, solver, max_iter, rank)

    def _fit(self, X: Any, sample_weight: Any) -> Any:
        """Fit the model, and return the scores of the training rows."""
        with one_blas_thread(), progress_bar("Kernel PCA", bool(self.verbose)):
            rows, columns = self._training_rows(X)
            weights = inputs.weights(sample_weight, rows.shape[0])
            total = _total_weight(rows, weights)
            kernel = self._kernel(rows, weights, columns.get("feature_names_in_"))
            request = self._request(rows, kernel, total)
            found = method.fit(rows, weights, request)
        # If every eigenvalue is 0, so is every share, unless the kernel has no shares at all.
        is_flat = not np.isnan(found.trace) and not found.values[0] > 0
        trace = 1 if is_flat else found.trace
        learned = {
            "_model_": found.projection,
            "eigenvalues_": found.values,
            "eigenvectors_": found.vectors,
            "explained_variance_": found.values / (total - 1),
            "explained_variance_ratio_": found.values / trace,
            "gamma_": getattr(request.kernel, "gamma", None),
            "n_components_": len(found.values),
            "n_samples_": total,
            "n_iter_": found.iterations,
            "solve_report_": found.report,
        }
        self._adopt(columns | learned)
        return found.scores

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array-like of shape (n, d)
            A data frame, an array (dense, sparse or memory-mapped), a tensor or a Dask array. For
            "precomputed", it is the n × n kernel matrix.
        y : ignored
        sample_weight : array-like of shape (n,), optional
            A weight counts copies: 2 is the same as giving the row twice, and 0 leaves it out.

        Returns
        -------
        self
        """
        self._fit(*inputs.in_step(X, sample_weight))
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Find the components, and return the scores of the training rows.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            As for `fit`.

        Returns
        -------
        array of shape (n, k)
        """
        return self._fit(X, sample_weight)

    def transform(self, X: Any) -> Any:
        """Return the scores of rows, centred with the training rows' means.

        Parameters
        ----------
        X : array-like of shape (m, d)
            For "precomputed", the m × n kernel values with the training rows.

        Returns
        -------
        array of shape (m, k)
            float32 for float32 input, and otherwise float64.
        """
        with one_blas_thread(), progress_bar("Projecting", bool(self.verbose)):
            rows = self._new_rows(X)
            return project(self._model_, rows, self._memory_limit())

    @one_blas_thread()
    def hotelling_t2(self, X: Any) -> Any:
        """Return Hotelling's T²: each row's squared scores over `explained_variance_`, summed.

        It measures how far a row lies along the components. `reconstruction_error` measures how far
        it lies from them.

        Parameters
        ----------
        X : array-like of shape (m, d)

        Returns
        -------
        array of shape (m,)
            A component whose eigenvalue is 0 adds nothing.
        """
        rows = self._new_rows(X)
        components = Components(self._model_, self.explained_variance_)
        return Monitor(components, None, self._memory_limit()).values("t2", rows)

    @one_blas_thread()
    def _centred_kernel(self, X: Any) -> Array:
        """Return the kernel matrix of a few rows, centred with the training rows' means."""
        self._refuse_if_narrowed("The kernel matrix of new rows")
        rows = self._new_rows(X)
        if self._model_.kernel._traits.precomputed:
            raise InvalidInputError(
                "Rows of a precomputed matrix do not give their values with one another. Fit with "
                "a named or callable kernel, or draw the matrix itself."
            )
        return centred_kernel(self._model_, rows.take(np.arange(rows.shape[0])))


def _total_weight(rows: Rows, weights: Array | None) -> float:
    """Return the number of rows, or the sum of their weights, which must be over 1."""
    if rows.shape[0] == 1:
        raise InvalidInputError("Kernel PCA needs at least 2 rows; got 1 sample. Give it more.")
    if weights is None:
        return rows.shape[0]
    total = float(weights.sum())
    if total <= 1 + 1e-9:  # shares that sum to 1 may round above it
        amount = f"{total:g}" if total else "0: every weight is zero"
        raise InvalidInputError(
            f"sample_weight sums to {amount}. A weight is a count, and kernel PCA needs over 1 "
            "sample. Rescale them to a mean of 1."
        )
    return total
