"""The `KernelPCADetector` estimator."""

import math
from typing import Any, Self

from sklearn.base import OutlierMixin

from .. import _checks
from .._engines.progress import progress_bar
from .._engines.threads import one_blas_thread
from .._methods.kernel import fit as method
from .._methods.kernel import novelty, preimage
from .._methods.kernel.projection import Projection
from ..errors import InvalidInputError
from . import kernel_arguments
from .base import SavableEstimator
from .kernel_pca import KernelPCA


class KernelPCADetector(OutlierMixin, SavableEstimator):
    """Flags rows that lie far, in feature space, from the components of normal rows.

    A training row lies closer to the components than a new row does, since it helped to shape
    them. So the limit comes from rows left out of the fit. They are left out in runs of consecutive
    rows, because a neighbour in time would stand in for a single one.

    Parameters
    ----------
    n_components : int or float, default=0.9
        A number of components, or the share of the variance in feature space that they explain.
    kernel : str, kernel object or callable, default="rbf"
        As for `KernelPCA`, but not "precomputed".
    gamma : float, "scale" or "auto", default="scale"
    false_alarm_rate : float, default=0.01
        The share of normal rows to flag, above 0 and below 1. It takes at least
        1 / `false_alarm_rate` rows to tell where that limit lies.
    cv : int, default=5
        The number of runs, each of which costs one more fit.
    degree : int, default=3
    coef0 : float, default=1.0
    tol : float, optional
    rank : int, optional
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        These are as for `KernelPCA`.

    Attributes
    ----------
    offset_ : float
        Minus the limit on the reconstruction error.
    gamma_ : float or None
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        If the columns had names.
    solve_report_ : record
        Of the fit to all the rows. See `KernelPCA`.

    References
    ----------
    H. Hoffmann, "Kernel PCA for novelty detection", Pattern Recognition 40 (2007).

    Examples
    --------
    >>> import numpy as np
    >>> from kernfold import KernelPCADetector
    >>> angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    >>> ring = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> KernelPCADetector().fit(ring).predict([[0.0, 1.0], [0.0, 0.0], [0.0, 2.0]])
    array([ 1, -1, -1])
    """

    _records = KernelPCA._records

    _model_: Projection
    _spread_: float
    offset_: float
    gamma_: float | None
    n_components_: int
    n_samples_: int
    solve_report_: method.SolveReport

    def __init__(
        self,
        n_components: int | float = 0.9,
        *,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        false_alarm_rate: float = 0.01,
        cv: int = 5,
        degree: int = 3,
        coef0: float = 1.0,
        tol: float | None = None,
        rank: int | None = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.false_alarm_rate = false_alarm_rate
        self.cv = cv
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.rank = rank
        self.memory_limit = memory_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of normal rows, and the limit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
            Normal rows only: in time order if they have one, and otherwise shuffled.
        y : ignored

        Returns
        -------
        self
        """
        arguments = {name: getattr(self, name) for name in KernelPCADetector._get_param_names()}
        rate, folds = (
            arguments.pop("false_alarm_rate"),
            _checks.integer("cv", arguments.pop("cv"), 2),
        )
        if not _checks.is_number(rate) or not 0 < rate < 1:
            raise _checks.refuse("false_alarm_rate", rate, "a number above 0 and below 1")
        with one_blas_thread(), progress_bar("Novelty detector", bool(self.verbose)):
            rows, columns = self._training_rows(X)
            if (n := rows.shape[0]) < max(folds, 4):
                raise InvalidInputError(
                    f"Leaving out cv={folds} runs of rows takes at least {max(folds, 4)} rows; got "
                    f"{n} sample(s). Give more rows."
                )
            request = KernelPCA(**arguments)._request(rows, None, n)
            novelty.check_kernel(request.kernel)
            found = method.fit(rows, None, request)
            projection, report = found.projection, found.report
            spread = math.sqrt(found.values.sum() / (n - 1))
            del found  # its scores are as long as the table
            novelty.warn_if_blind(projection)
            limit = novelty.limit(novelty.held_out_errors(rows, request, folds), rate)
        learned = {
            "_model_": projection,
            "_spread_": spread,
            "offset_": -limit,
            "gamma_": getattr(request.kernel, "gamma", None),
            "n_components_": len(projection.offset),
            "n_samples_": n,
            "solve_report_": report,
        }
        self._adopt(columns | learned)
        return self

    @one_blas_thread()
    def score_samples(self, X: Any) -> Any:
        """Return minus each row's reconstruction error: the lower, the more novel.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m,)
        """
        rows, limit = self._new_rows(X), kernel_arguments.memory_limit(self.memory_limit)
        return -novelty.errors(self._model_, rows, limit)

    def decision_function(self, X: Any) -> Any:
        """Return the limit less each row's reconstruction error, which is negative for an alarm.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Any:
        """Return +1 for each row that looks normal, and −1 for an alarm.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m,)
        """
        return 1 - 2 * (self.decision_function(X) < 0)

    @one_blas_thread()
    def contributions(self, X: Any) -> Any:
        """Share each row's reconstruction error among its features, to show which are to blame.

        A feature's share is that of its squared gap from the denoised row, the pre-image of the
        row's scores. For "linear" these are the squared residuals of PCA. For "laplacian" and a
        callable, the training row whose image lies nearest stands in for the pre-image.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m, d)
            Dense. Each row sums to ``-score_samples(X)``.
        """
        rows, limit = self._new_rows(X), kernel_arguments.memory_limit(self.memory_limit)
        return preimage.contributions(self._model_, self._spread_, rows, limit)
