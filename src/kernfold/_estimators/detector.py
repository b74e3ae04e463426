"""The `KernelPCADetector` estimator."""

import dataclasses
from typing import Any, ClassVar, Self

from sklearn.base import OutlierMixin

from .. import _checks
from .._arrays import Array
from .._engines import Rows
from .._messages import Argument, Message
from .._methods.analysis import novelty
from .._methods.detector import fit as method
from .._methods.detector.lags import lagged
from .._methods.detector.request import STATISTICS, DetectorRequest
from .._methods.detector.splits import FEWEST_ROWS
from .._methods.kernel.problem import Request
from .._runtime.progress import progress_bar
from .._runtime.threads import one_blas_thread
from .._store import schema
from ..errors import InvalidInputError, InvalidParameterError
from .base import SavableEstimator, exported_from
from .fitted_detector import FittedDetector, attributes_of, signs
from .kernel_pca import KernelPCA
from .validation import folds, inputs

_MOST_LAGS = 1000
"""Each lag adds a copy of the table. Monitors of processes use a few, and seldom over a hundred."""


def _check_enough_rows(n: int, count: int, lags: int) -> None:
    fewest = max(count, FEWEST_ROWS) + lags
    if n < fewest:
        message = Message(
            "Placing a limit with {folds} and {lags} takes at least {fewest} rows; got {n} "
            "sample(s).",
            "Give more rows.",
            folds=Argument.of("cv", count),
            lags=Argument.of("lags", lags),
            fewest=fewest,
            n=n,
        )
        raise InvalidInputError(message)


def _picks_columns(kernel: Any) -> bool:
    """Tell whether a kernel object, or any part of it, sees only some of the columns."""
    return hasattr(kernel, "columns") or any(map(_picks_columns, kernel._parts))


@exported_from("kernfold")
class KernelPCADetector(OutlierMixin, FittedDetector, SavableEstimator):
    """Flags rows that are unlike the normal rows that it was fitted to.

    By default it watches two statistics. The first comes from the kernel, and rises when a row
    leaves a curved shape or a cluster. The second is the Mahalanobis distance, which rises when a
    row breaks a linear relation between the columns. The limit on each is set from its values on
    rows that were left out of the fit.

    Parameters
    ----------
    n_components : int, float or "auto", default="auto"
        The number of components, or the share of the variance in feature space that they must
        explain. "auto" keeps none if the detector watches the ridge leverage, which needs none.
        Otherwise it keeps enough for 90% of the variance, but at most 100 components, and at most
        one for every ten rows.
    kernel : str, kernel object or callable, default="rbf"
        As for `KernelPCA`, but neither "precomputed" nor ``Distance("precomputed")``.
    gamma : float, "scale" or "auto", optional
        As for `KernelPCA`. The default comes from the spread of the rows, and for the ridge
        leverage also from the distance between neighbours.
    false_alarm_rate : float, default=0.01
        The share of normal rows to flag, above 0 and below 1. It holds for all the statistics
        together. Setting the limits takes at least 1 / `false_alarm_rate` rows for each statistic.
    statistic : {"auto", "error", "t2", "both"}, default="auto"
        "error" is the reconstruction error, a row's squared distance from the span of the
        components. "t2" is Hotelling's T², its squared distance along them. "auto" watches the
        ridge leverage score, which combines the two, if the kernel is "rbf", "laplacian", "matern",
        "chi2" or "tanimoto". With any other kernel, or if `n_components` is given, it watches the
        error. "auto" adds the Mahalanobis distance if the columns are measurements, and not bits,
        counts or directions. Where it cannot, it adds T² to the error.
    lags : int, default=0
        For a process in time, the number of preceding rows to append to each row. The first rows
        of a call have too few, and repeat the earliest row in their place.
    cv : int, splitter or list of splits, default=5
        The number of folds, each of which costs one more fit. A small table of independent rows
        or groups gets at least 20. As in scikit-learn, a splitter or a list of splits gives the
        rows to fit and to leave out.
    degree : int, default=3
    coef0 : float, default=1.0
    tol : float, optional
        These are as for `KernelPCA`.
    rank : int or "auto", optional
        For the components, it is as for `KernelPCA`. For the ridge leverage, a number is the most
        landmarks, which is otherwise 2,000.
    memory_limit : int or str, optional
    n_jobs : int, optional
    verbose : bool, default=False
        These are as for `KernelPCA`.

    Attributes
    ----------
    offset_ : float
        Minus the limit on the statistic, or −1 for "auto" and "both". As in scikit-learn,
        `decision_function` is `score_samples` less this.
    leverage_limit_, mahalanobis_limit_, error_limit_, t2_limit_ : float or None
        The limit on each statistic, or None for one that is not watched.
    run_length_ : int
        How many consecutive rows were left out together, because each row depends on those before
        it. It is 1 if the order of the rows played no part.
    gamma_ : float or None
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        It is set if the columns had names.
    solve_report_ : record or None
        How the components were computed, as for `KernelPCA`, or None if there are none.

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

    def __init__(
        self,
        n_components: int | float | str = "auto",
        *,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        false_alarm_rate: float = 0.01,
        statistic: str = "auto",
        lags: int = 0,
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
        self.lags = lags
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

    def _kernel_pca_request(self, rows: Rows, names: Any) -> Request:
        """Check the arguments that `KernelPCA` has too. For "auto", the request has no count."""
        kernel = self._kernel(rows, None, names)
        novelty.check_kernel(kernel)
        shared = self._defaults().keys() & KernelPCA._defaults().keys()
        model = KernelPCA(**{name: getattr(self, name) for name in shared})
        if not isinstance(self.n_components, str):
            return model._request(rows, kernel, rows.shape[0])
        if self.n_components != "auto":
            wanted = '"auto", a number of components, or a fraction in (0, 1)'
            raise _checks.refuse("n_components", self.n_components, wanted)
        request = model.set_params(n_components=1)._request(rows, kernel, rows.shape[0])
        return dataclasses.replace(request, count=None)

    def _checked_lags(self) -> int:
        lags = _checks.integer("lags", self.lags, 0)
        if lags > _MOST_LAGS:
            raise _checks.refuse("lags", lags, f"at most {_MOST_LAGS:,}")
        if lags and hasattr(self.kernel, "_parts") and _picks_columns(self.kernel):
            raise InvalidParameterError(
                "A kernel on some of the columns would not see their lags. Append the lagged "
                "columns yourself, and name them in the kernel.",
                "lags",
            )
        return lags

    def _fit(
        self, X: Any, y: Any, groups: Any, judge: bool = False, kept: Array | None = None
    ) -> Any:
        """Fit. With `judge`, return each row's margin by the fits that left it out.

        If `kept` is given, only the rows at those positions are fitted. The others still serve as
        their lags.
        """
        cv = folds.checked(self.cv)
        statistic = _checks.choice("statistic", self.statistic, STATISTICS)
        lags = self._checked_lags()
        rate = self.false_alarm_rate
        if not _checks.is_number(rate) or not 0 < rate < 1:
            raise _checks.refuse("false_alarm_rate", rate, "a number above 0 and below 1")
        with one_blas_thread(), progress_bar("Novelty detector", bool(self.verbose)):
            rows, columns = self._training_rows(X)
            n = rows.shape[0]
            groups = folds.checked_groups(groups, n)
            if kept is not None:
                n = len(kept)
                groups = None if groups is None else groups[kept]
            given_splits = None
            if not isinstance(cv, int):
                table = folds.table_to_split(X, rows)
                given_splits = folds.detector_splits(cv, n, table, y, groups, cover=judge)
                groups = None
                cv = max(len(given_splits), 2)
            elif groups is None:
                _check_enough_rows(n, cv, lags)
            rows = lagged(rows, lags)
            rows = rows if kept is None else rows.subset(kept)
            names = None if lags else columns.get("feature_names_in_")
            kernel_pca = self._kernel_pca_request(rows, names)
            has_gamma = isinstance(self.kernel, str) and hasattr(kernel_pca.kernel, "gamma")
            request = DetectorRequest(
                kernel_pca=kernel_pca,
                statistic=statistic,
                rate=rate,
                folds=cv,
                groups=folds.numbered(groups),
                given_splits=given_splits,
                lags=lags,
                chooses_gamma=has_gamma and self.gamma is None,
                judges_rows=judge,
            )
            found = method.fit(rows, request)
        self._adopt(columns | attributes_of(found, statistic) | {"n_samples_": n, "_lags_": lags})
        return rows.placed(found.margins) if judge else None

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn what normal rows are like, and place the limits.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
            Normal rows only, in time order if they have one.
        y : array-like of shape (n,), optional
            Only passed to a splitter.
        groups : array-like of shape (n,), optional
            The batch or subject of each row. Each is left out as a whole, and a splitter receives
            them.

        Returns
        -------
        self
        """
        # This fixes the order of a shuffled Dask table. It cannot serve the caller's own splits,
        # which refer to the order in which the caller saw the rows.
        if _checks.is_integer(self.cv):
            X, groups = inputs.in_step(X, groups)
        self._fit(X, y, groups)
        return self

    def fit_predict(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        """Fit, and judge each row by the fit that left it out: +1 if normal, and −1 for an alarm.

        ``fit(X).predict(X)`` misses outliers, since they shape the fit. Rows that look suspect are
        also left out all at once, so that they cannot hide behind each other. The share that is
        flagged is `false_alarm_rate`, rounded down to whole rows, or else one row.

        Parameters
        ----------
        X : array-like or sparse array of shape (n, d)
        y, groups : array-like of shape (n,), optional
            As for `fit`.

        Returns
        -------
        array of shape (n,)
        """
        return signs(self._fit(X, y, groups, judge=True) < 0)
