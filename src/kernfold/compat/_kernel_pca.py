"""scikit-learn's `KernelPCA`."""

import copy
import functools
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _checks, kernels
from .._arrays import Array, Block, to_device, to_host
from .._engines import Rows, rows_of
from .._estimators.base import Estimator, exported_from
from .._estimators.validation import inputs, kernel_arguments
from .._methods.kernel import fit as method
from .._methods.kernel.eigenvectors import made
from .._methods.kernel.problem import Request
from .._methods.pairwise import on_matrices, pairwise_values
from .._methods.projection import Projection, project
from .._runtime.machine import default_memory_limit
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidInputError, InvalidParameterError, NotFittedError
from ._ridge import dual_coefficients

_KERNELS = ("linear", "poly", "rbf", "sigmoid", "cosine", "precomputed")


class _Thresholds(NamedTuple):
    """scikit-learn's limits on eigenvalues."""

    zero_share: float
    """An eigenvalue under this share of the largest is 0."""
    negative_share: float
    """A negative one is an error if it passes both this share of the largest and the next limit."""
    negative_size: float


_THRESHOLDS = {
    "float64": _Thresholds(1e-12, 1e-5, 1e-10),
    "float32": _Thresholds(2e-7, 5e-3, 1e-6),
}

_BLOCK_ENTRIES = 2**22
"""The kernel values in one block of `inverse_transform`: 32 MB."""


def _are_nonzero(values: Array, lowest: float, dtype: np.dtype[Any]) -> Array:
    """Tell which descending eigenvalues count. Refuse a matrix whose `lowest` is far below 0."""
    limits = _THRESHOLDS[dtype.name]
    top = values[0]
    if lowest < -max(limits.negative_share * top, limits.negative_size):
        raise InvalidInputError(
            f"There are significant negative eigenvalues (down to {lowest:g}, where the largest "
            f"is {top:g}): the kernel is not positive semi-definite. Ask for fewer components, or "
            "use kernfold.KernelPCA, which gives zeros for these."
        )
    return (values > 0) & (values >= limits.zero_share * top)


def _regressed(values: Any, landmarks: Array, coefficients: Array, block: Block) -> Block:
    return to_device(values(block, landmarks) @ coefficients, like=block)


@exported_from("kernfold.compat")
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Kernel PCA with the signature, attributes and results of scikit-learn 1.9's.

    Parameters
    ----------
    n_components : int, optional
        Clipped to the number of rows. By default every component that is not zero, which takes an
        n × n matrix unless the kernel's rank is low.
    kernel : {"linear", "poly", "rbf", "sigmoid", "cosine", "precomputed"} or callable
        By default "linear". A callable takes two rows, and `kernel_params`.
    gamma : float, optional
        By default 1 / d.
    degree : float, default=3
    coef0 : float, default=1
    kernel_params : dict, optional
    alpha : float, default=1.0
        The penalty of the ridge regression that `inverse_transform` is.
    fit_inverse_transform : bool, default=False
        Fit that regression. It takes an n × n matrix unless its kernel's rank is low.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        Accepted and checked. Each gets the exact answer by the fastest route.
    tol, max_iter, iterated_power, random_state
        Accepted and checked, with no effect.
    remove_zero_eig : bool, default=False
        Leave out the components whose eigenvalue is zero.
    copy_X : bool, default=True
        Whether `X_fit_` is a copy. The model itself never follows later changes to X.
    n_jobs : int, optional
        The number of threads. By default one for each core, or one for a callable kernel.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (k,)
    eigenvectors_ : ndarray of shape (n, k)
    dual_coef_ : ndarray of shape (n, d)
        With `fit_inverse_transform`.
    X_transformed_fit_ : ndarray of shape (n, k)
        With `fit_inverse_transform`.
    X_fit_ : array of shape (n, d)
    gamma_ : float
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold.compat import KernelPCA
    >>> KernelPCA().fit_transform(load_iris().data).shape
    (150, 4)
    """

    _schema = schema.COMPAT_KERNEL_PCA

    _model_: Projection
    eigenvalues_: Array
    dual_coef_: Array
    X_transformed_fit_: Array
    gamma_: float

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        return kernel_arguments.transformer_tags(super().__sklearn_tags__(), self.kernel)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _check_arguments(self) -> None:
        for name in ("n_components", "max_iter"):
            if getattr(self, name) is not None:
                _checks.integer(name, getattr(self, name))
        for name in ("degree", "alpha", "tol"):
            _checks.number(name, getattr(self, name), 0)
        if self.gamma is not None:
            _checks.number("gamma", self.gamma, 0)
        for name in ("fit_inverse_transform", "remove_zero_eig", "copy_X"):
            _checks.flag(name, getattr(self, name))
        _checks.number("coef0", self.coef0)
        _checks.choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        if not callable(self.kernel):
            _checks.choice("kernel", self.kernel, _KERNELS)
        if not isinstance(self.kernel_params, dict | None):
            raise _checks.refuse("kernel_params", self.kernel_params, "None or a dict")
        if self.iterated_power != "auto":
            _checks.integer("iterated_power", self.iterated_power, 0)
        if not isinstance(self.random_state, np.random.RandomState | None):
            _checks.integer("random_state", self.random_state, 0)
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise InvalidParameterError(
                "Cannot fit_inverse_transform with a precomputed kernel. Name the kernel instead.",
                "fit_inverse_transform",
            )

    def _pairwise(self, gamma: float) -> Any:
        """Return the function of two blocks that scikit-learn takes the arguments to mean."""
        named = {"gamma": gamma, "degree": self.degree, "coef0": self.coef0}
        arguments = dict(self.kernel_params or {}) if callable(self.kernel) else named
        return functools.partial(pairwise_values, self.kernel, arguments)

    def _kernel(self, gamma: float, rows: Rows, is_matrix: bool) -> kernels._Kernel:
        is_power = self.kernel == "poly"
        if callable(self.kernel) and is_matrix:
            return kernels.Function(functools.partial(on_matrices, self._pairwise(gamma)))
        is_fractional = is_power and self.degree % 1 != 0
        if callable(self.kernel) or is_fractional:
            return kernels.Function(self._pairwise(gamma))
        has_no_gamma = self.kernel in ("rbf", "poly") and gamma == 0
        if has_no_gamma or (is_power and self.degree == 0):
            # These are constant, which their own classes do not allow. Any constant will do.
            return kernels.Sigmoid(gamma=0.0)
        degree = int(self.degree)
        return kernel_arguments.kernel_of(self.kernel, gamma, degree, self.coef0, rows, None)

    def _threaded(self, rows: Rows) -> Rows:
        if callable(self.kernel) and self.n_jobs is None:
            rows.n_jobs = 1  # a function of two rows runs in Python, and may not expect threads
        return rows

    @one_blas_thread()
    def _fit(self, X: Any) -> Any:
        self._check_arguments()
        rows, learned = self._training_rows(X)
        if self.fit_inverse_transform and rows.sparse:
            raise NotImplementedError("Inverse transform not implemented for sparse matrices!")
        gamma = 1 / rows.shape[1] if self.gamma is None else self.gamma
        count = None if self.n_components is None else min(int(self.n_components), rows.shape[0])
        is_matrix = isinstance(X, sparse.spmatrix)
        kernel = self._kernel(gamma, rows, is_matrix)
        tol = kernel_arguments.tolerance(None, rows)
        request = Request(kernel, count, tol, default_memory_limit(), symmetric=False)
        found = method.fit(self._threaded(rows), None, request, advise=False)

        nonzero = _are_nonzero(found.values, found.lowest, rows.dtype)
        drops_zeros = self.remove_zero_eig or count is None
        kept = slice(int(nonzero.sum())) if drops_zeros else slice(None)
        # A product zeroes the other columns in a tensor or a lazy array too.
        mask = to_device(nonzero.astype(rows.dtype), like=found.scores)
        scores = (found.scores * mask)[:, kept]
        table = sparse.csr_matrix(rows.data) if is_matrix else rows.data
        learned |= {
            "_model_": found.projection.masked(nonzero),
            "eigenvalues_": np.where(nonzero, found.values, 0)[kept].astype(rows.dtype),
            "eigenvectors_": made(found.vectors)[:, kept],
            "X_fit_": copy.deepcopy(table) if self.copy_X else table,
            "gamma_": gamma,
        }
        if self.fit_inverse_transform:
            learned |= self._fit_inverse(rows, scores, kernel, gamma)
        self._adopt(learned)
        return scores

    def _fit_inverse(
        self, rows: Rows, scores: Any, kernel: kernels._Kernel, gamma: float
    ) -> dict[str, Any]:
        """Return the attributes of the kernel ridge regression of the rows on their scores."""
        landmarks = np.array(to_host(scores))
        table = self._threaded(rows_of(landmarks.astype(np.float64), self.n_jobs))
        targets = rows.take(np.arange(rows.shape[0]))
        limit = default_memory_limit()
        solved = dual_coefficients(table, kernel, self._pairwise(gamma), targets, self.alpha, limit)
        return {"X_transformed_fit_": landmarks, "dual_coef_": solved.astype(rows.dtype)}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of the (n, d) rows `X`. `y` is ignored."""
        self._fit(*inputs.in_step(X))
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Find the components of the (n, d) rows `X`, and return their (n, k) scores."""
        return self._fit(X, **params)

    @one_blas_thread()
    def transform(self, X: Any) -> Any:
        """Return the (m, k) scores of the (m, d) rows `X`."""
        rows = self._threaded(self._new_rows(X))
        rows.dtype = np.result_type(rows.dtype, self.eigenvalues_.dtype)
        return project(self._model_, rows, default_memory_limit())[:, : len(self.eigenvalues_)]

    def inverse_transform(self, X: Any) -> Any:
        """Return the (m, d) rows that the ridge regression gives for the (m, k) scores `X`."""
        if not (self.fit_inverse_transform and hasattr(self, "dual_coef_")):
            raise NotFittedError(
                "The fit_inverse_transform parameter was not set to True when the model was "
                "fitted, so there is no inverse transform. Set it, and fit."
            )
        inputs.check_score_names(X, self)
        rows = self._threaded(inputs.table(X, self.n_jobs))
        landmarks = self.X_transformed_fit_
        work = functools.partial(
            _regressed, self._pairwise(self.gamma_), landmarks, self.dual_coef_
        )
        step = max(_BLOCK_ENTRIES // len(landmarks), 16)
        dtype = np.result_type(rows.dtype, self.dual_coef_.dtype)
        return rows.map(work, step=step, width=self.dual_coef_.shape[1], dtype=dtype)
