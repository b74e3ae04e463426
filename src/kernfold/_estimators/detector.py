"""The `KernelPCADetector` estimator."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from .. import _checks
from .._arrays import Array, is_dask, to_host
from .._methods.analysis import monitor, novelty
from .._methods.folds import consecutive_runs, dealt_in_turn, first_of_each, splits_of
from .._methods.kernel import fit as method
from .._methods.projection import Projection
from .._runtime.progress import part, progress_bar
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidInputError, InvalidParameterError, NotFittedError
from .base import SavableEstimator, exported_from
from .kernel_pca import KernelPCA
from .validation import folds, inputs, kernel_arguments

_FEWEST_ROWS = 4
"""With two runs, so many rows leave each fit the two that kernel PCA needs."""


def _runs(count: int, n: int) -> Iterator[tuple[Array, Array]]:
    """Return the splits that leave out each of `count` runs of consecutive rows."""
    fewest = max(count, _FEWEST_ROWS)
    if n < fewest:
        raise InvalidInputError(
            f"Leaving out cv={count} runs of rows takes at least {fewest} rows; got {n} "
            "sample(s). Give more rows."
        )
    return splits_of(consecutive_runs(n, count), count)


def _folds_of_groups(count: int, groups: Array) -> list[tuple[Array, Array]]:
    """Deal the groups to `count` folds, in the order in which they first occur."""
    originals = first_of_each(folds.numbered(groups))
    numbers = dealt_in_turn(np.arange(len(groups)), originals, count)
    return list(splits_of(numbers, int(numbers.max()) + 1))


def _given_splits(
    cv: Any, n: int, X: Any, y: Any, groups: Array | None, cover: bool
) -> list[tuple[Array, Array]]:
    """Return the caller's splits. With `cover`, they must test every row."""
    splits = list(folds.splits(cv, n, X, to_host(y), groups))
    for train, test in splits:
        has_one_row = train.min() == train.max()
        if has_one_row or np.isin(test, train).any():
            raise InvalidParameterError(
                "The limit comes from rows left out of a fit, so each split of cv must fit at "
                "least 2 rows and test others. Use one such as KFold(5).",
                "cv",
            )
    if not cover:
        return splits
    tested = np.unique(np.concatenate([test for _, test in splits]))
    if len(tested) < n:
        raise InvalidParameterError(
            "fit_predict judges each row by a fit that left it out, but cv never tests "
            f"{n - len(tested):,} of the {n:,} rows. Use splits that cover them, such as KFold(5), "
            "or fit and predict.",
            "cv",
        )
    return splits


def _signs(is_alarm: Any) -> Any:
    """Return −1 for an alarm and +1 for any other row, in an array of the same kind."""
    return 1 - 2 * is_alarm


@exported_from("kernfold")
class KernelPCADetector(OutlierMixin, kernel_arguments.KernelArguments, SavableEstimator):
    """Flags rows that lie far, in feature space, from the components of normal rows, or along them.

    A training row lies closer to the components than a new row does, since it helped to shape
    them. So the limit comes from rows left out of the fit. They are left out in runs of consecutive
    rows, because a neighbour in time would stand in for a single one.

    Parameters
    ----------
    n_components : int or float, default=0.9
        A number of components, or the share of the variance in feature space that they explain.
    kernel : str, kernel object or callable, default="rbf"
        As for `KernelPCA`, but neither "precomputed" nor ``Distance("precomputed")``.
    gamma : float, "scale" or "auto", optional
        As for `KernelPCA`. By default it comes from the spread of the rows.
    false_alarm_rate : float, default=0.01
        The share of normal rows to flag, above 0 and below 1. It takes at least
        1 / `false_alarm_rate` rows to tell where that limit lies.
    statistic : {"error", "t2", "both"}, default="error"
        The reconstruction error sees a move away from the components, and Hotelling's T² a move
        along them. "both" raises an alarm for either, and gives each half of `false_alarm_rate`.
        T² suits "linear" and "poly": under "rbf" it falls for rows far from all the others.
    cv : int, splitter or list of splits, default=5
        The number of runs, each of which costs one more fit. Or, as in scikit-learn, the rows to
        fit and to leave out, so that they can follow batches or subjects.
    degree : int, default=3
    coef0 : float, default=1.0
    tol : float, optional
    rank : int or "auto", optional
        Approximate from at most this many landmarks, or with "auto" from as few as meet `tol`.
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        These are as for `KernelPCA`.

    Attributes
    ----------
    offset_ : float
        Minus the limit on the statistic, or −1 for "both".
    error_limit_, t2_limit_ : float or None
        The limit on each statistic, or None for one that is not watched.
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

    _schema = schema.DETECTOR
    __metadata_request__fit: ClassVar = {"groups": True}
    """Under scikit-learn's metadata routing, any groups reach `fit` without being asked for."""

    _model_: Projection
    _spread_: float
    _variances_: Array
    offset_: float
    error_limit_: float | None
    t2_limit_: float | None
    gamma_: float | None
    n_components_: int
    n_samples_: int
    solve_report_: method.SolveReport

    def __init__(
        self,
        n_components: int | float = 0.9,
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        false_alarm_rate: float = 0.01,
        statistic: str = "error",
        cv: Any = 5,
        degree: int = 3,
        coef0: float = 1.0,
        tol: float | None = None,
        rank: int | str | None = None,
        memory_limit: int | str | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.false_alarm_rate = false_alarm_rate
        self.statistic = statistic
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

    def _kernel_pca(self) -> KernelPCA:
        """Return a `KernelPCA` with the arguments that the two classes share."""
        shared = self._defaults().keys() & KernelPCA._defaults().keys()
        return KernelPCA(**{name: getattr(self, name) for name in shared})

    def _fit(self, X: Any, y: Any, groups: Any, judge: bool = False) -> Any:
        """Fit. With `judge`, return `predict` for each row by the fits that left it out."""
        cv = folds.checked(self.cv)
        statistic = _checks.choice("statistic", self.statistic, monitor.STATISTICS)
        rate = self.false_alarm_rate
        if not _checks.is_number(rate) or not 0 < rate < 1:
            raise _checks.refuse("false_alarm_rate", rate, "a number above 0 and below 1")
        with one_blas_thread(), progress_bar("Novelty detector", bool(self.verbose)):
            rows, columns = self._training_rows(X)
            n = rows.shape[0]
            groups = folds.checked_groups(groups, n)
            if isinstance(cv, int) and groups is not None:
                cv = _folds_of_groups(cv, groups)
            splits: Iterable[tuple[Array, Array]]
            if isinstance(cv, int):
                splits = _runs(cv, n)
                count = cv
            else:
                table = rows.data if is_dask(X) else X  # whose length is known
                splits = _given_splits(cv, n, table, y, groups, cover=judge)
                count = len(splits)
            kernel = self._kernel(rows, None, columns.get("feature_names_in_"))
            request = self._kernel_pca()._request(rows, kernel, n)
            novelty.check_kernel(request.kernel)
            with part(1 / (count + 1)):
                found = method.fit(rows, None, request)
            projection = found.projection
            report = found.report
            values = found.values
            del found  # its scores are as long as the table
            if statistic == "error":
                novelty.warn_if_blind(projection)
            else:  # T² grows with the number of components, so each fit must have the same
                request = dataclasses.replace(request, count=len(values))
            held_out = monitor.held_out(rows, request, splits, count, monitor.STATISTICS[statistic])
            limits = held_out.limits(rate)
        learned = {
            "_model_": projection,
            "_spread_": math.sqrt(values.sum() / (n - 1)),
            "_variances_": values / (n - 1),
            "offset_": -limits.get(statistic, 1.0),
            "error_limit_": limits.get("error"),
            "t2_limit_": limits.get("t2"),
            "gamma_": getattr(request.kernel, "gamma", None),
            "n_components_": len(projection.offset),
            "n_samples_": n,
            "solve_report_": report,
        }
        self._adopt(columns | learned)
        return rows.placed(_signs(held_out.alarms(limits))) if judge else None

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the components of normal rows, and the limit.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
            Normal rows only: in time order if they have one, and otherwise shuffled.
        y : array-like of shape (n,), optional
            Only passed to a splitter.
        groups : array-like of shape (n,), optional
            The batch or subject of each row. Each is left out as a whole, and a splitter receives
            them.

        Returns
        -------
        self
        """
        # The caller's own splits refer to the rows in the order given, which must then not vary.
        if _checks.is_integer(self.cv):
            X, groups = inputs.in_step(X, groups)
        self._fit(X, y, groups)
        return self

    def fit_predict(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        """Fit, and judge each row by the fit that left it out: +1 if normal, and −1 for an alarm.

        ``fit(X).predict(X)`` misses outliers, since they shape the components. The limit comes from
        these same rows, so the share that is flagged is at most about `false_alarm_rate`.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y, groups : array-like of shape (n,), optional
            As for `fit`.

        Returns
        -------
        array of shape (n,)
        """
        return self._fit(X, y, groups, judge=True)

    def _watched(self) -> str:
        """Return `statistic`, if the fit set its limits."""
        self._check_fitted()
        if self.t2_limit_ is None:
            fitted = "error"
        elif self.error_limit_ is None:
            fitted = "t2"
        else:
            fitted = "both"
        if self.statistic != fitted:
            raise NotFittedError(
                f"This detector has the limit for statistic={fitted!r}, and lacks that for "
                f"{self.statistic!r}. Fit it again."
            )
        return fitted

    def _monitor(self, statistic: str) -> tuple[monitor.Monitor, Any]:
        """Return a `Monitor`, and what to ask it for: a statistic, or for "both" their limits."""
        variances = getattr(self, "_variances_", None)
        if variances is None and statistic != "error":
            raise NotFittedError(
                "This detector comes from a version of kernfold that kept no variances of the "
                "components, which T² needs. Fit it again."
            )
        memory = kernel_arguments.memory_limit(self.memory_limit)
        found = monitor.Monitor(self._model_, variances, memory)
        if statistic == "both":
            return found, {"error": self.error_limit_, "t2": self.t2_limit_}
        return found, statistic

    @one_blas_thread()
    def _values(self, X: Any, statistic: str) -> Any:
        rows = self._new_rows(X)
        found, which = self._monitor(statistic)
        return found.values(which, rows)

    def reconstruction_error(self, X: Any) -> Any:
        """Return the (m,) errors of the (m, d) rows `X`, as `KernelPCA` does."""
        return self._values(X, "error")

    def hotelling_t2(self, X: Any) -> Any:
        """Return the (m,) T² of the (m, d) rows `X`, as `KernelPCA` does."""
        return self._values(X, "t2")

    def score_samples(self, X: Any) -> Any:
        """Return minus each row's statistic: the lower, the more novel.

        For "both", the statistic is the greater of error / `error_limit_` and T² / `t2_limit_`.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)

        Returns
        -------
        array of shape (m,)
        """
        return -self._values(X, self._watched())

    def decision_function(self, X: Any) -> Any:
        """Return the limit less each row's statistic, which is negative for an alarm.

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
        return _signs(self.decision_function(X) < 0)

    @one_blas_thread()
    def contributions(self, X: Any, *, statistic: str | None = None) -> Any:
        """Share each row's statistic among its features, to show which are to blame.

        A feature's share of the error is that of its squared gap from the denoised row: for
        "linear", the squared residuals of PCA. Its share of T² is that of its squared slope, for
        the scores summed in proportion to their whitened values. A kernel without a gradient takes
        gaps from a training row: the nearest in feature space, or for T² the most central.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)
        statistic : {"error", "t2"}, optional
            By default the detector's own, which for "both" is the worse one in each row.

        Returns
        -------
        array of shape (m, d)
            Dense. Each row sums to that statistic: by default, to ``-score_samples(X)``.
        """
        rows = self._new_rows(X)
        if statistic is not None:
            _checks.choice("statistic", statistic, ("error", "t2"))
        found, which = self._monitor(statistic or self._watched())
        return found.contributions(which, self._spread_, rows)
