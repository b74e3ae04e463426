"""A fitted detector's attributes, and its methods that score new rows."""

from typing import Any

from .. import _checks
from .._arrays import Array, to_host
from .._engines import Rows
from .._messages import Argument, Message
from .._methods.detector import fit as method
from .._methods.detector.components import Components
from .._methods.detector.lags import lagged, summed_over_lags
from .._methods.detector.leverage import Leverage
from .._methods.detector.limits import Limits
from .._methods.detector.mahalanobis import Mahalanobis
from .._methods.detector.monitor import Monitor, Watched
from .._methods.detector.wide_mahalanobis import WideMahalanobis
from .._methods.kernel.fit import SolveReport
from .._methods.projection import Projection
from .._runtime.threads import one_blas_thread
from ..errors import NotFittedError, _warn
from .validation import kernel_arguments

_NAMES = ("leverage", "error", "t2", "mahalanobis")
"""The statistics that a detector can watch. Each has an attribute for its limit."""


def signs(is_alarm: Any) -> Any:
    """Return −1 for an alarm and +1 for any other row, in an array of the same kind."""
    return 1 - 2 * is_alarm


def attributes_of(found: method.Detector, statistic: str) -> dict[str, Any]:
    """Return the fitted attributes that hold a detector's statistics and their limits."""
    limits = found.limits.limits
    learned: dict[str, Any] = {f"{name}_limit_": limits.get(name) for name in _NAMES}
    learned["offset_"] = -limits.get(statistic, 1.0)
    learned["solve_report_"] = found.report
    learned["run_length_"] = found.run_length
    if statistic == "auto":
        learned["_powers_"] = found.limits.powers
    if found.monitor.mahalanobis is not None:
        learned["_mahalanobis_"] = found.monitor.mahalanobis
    model = found.monitor.kernel_model
    if isinstance(model, Leverage):
        kernel = model.kernel
        learned["_leverage_"] = model
        learned["n_components_"] = 0
        learned["_empty_is_novel_"] = False
    else:
        kernel = model.projection.kernel
        learned["_model_"] = model.projection
        learned["_spread_"] = model.spread
        learned["_variances_"] = model.variances
        learned["n_components_"] = len(model.projection.offset)
        learned["_empty_is_novel_"] = model.empty_is_novel
    learned["gamma_"] = getattr(kernel, "gamma", None)
    return learned


class FittedDetector(kernel_arguments.KernelArguments):
    """The methods of `KernelPCADetector` that take new rows."""

    statistic: str
    _model_: Projection
    _spread_: float
    _variances_: Array
    _empty_is_novel_: bool
    _leverage_: Leverage
    _mahalanobis_: Mahalanobis | WideMahalanobis
    _powers_: dict[str, float]
    _lags_: int
    offset_: float
    leverage_limit_: float | None
    mahalanobis_limit_: float | None
    error_limit_: float | None
    t2_limit_: float | None
    run_length_: int
    gamma_: float | None
    n_components_: int
    n_samples_: int
    solve_report_: SolveReport | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "offset_")

    def _limits(self) -> dict[str, float]:
        """Return the limit of each statistic that is watched."""
        self._check_fitted()
        limits = {name: getattr(self, f"{name}_limit_") for name in _NAMES}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def _watched(self) -> Watched:
        """Return what `statistic` watches, and refuse one that was changed after the fit."""
        limits = self._limits()
        if hasattr(self, "_powers_"):
            fitted = "auto"
        else:
            fitted = "both" if len(limits) > 1 else next(iter(limits))
        if self.statistic != fitted:
            raise NotFittedError(
                f"This detector has the limit for statistic={fitted!r}, and lacks that for "
                f"{self.statistic!r}. Fit it again."
            )
        return fitted if fitted in limits else Limits(limits, getattr(self, "_powers_", {}))

    def _check_has(self, statistic: str) -> None:
        """Refuse a statistic that the fit has no means to work out."""
        if statistic == "mahalanobis" and not hasattr(self, "_mahalanobis_"):
            raise NotFittedError(
                'This detector has no Mahalanobis distance. Only statistic="auto" fits one, for '
                "columns of measurements."
            )
        if statistic == "leverage" and not hasattr(self, "_leverage_"):
            raise NotFittedError(
                'This detector has no ridge leverage. Fit with "auto" for statistic and '
                'n_components, and a kernel such as "rbf".'
            )
        if statistic in ("error", "t2") and not hasattr(self, "_model_"):
            raise NotFittedError(
                "This detector watches the ridge leverage, and so keeps no components. Fit it "
                f"with a number for n_components, or with statistic={statistic!r}."
            )
        if statistic == "t2" and not hasattr(self, "_variances_"):
            raise NotFittedError(
                "This detector comes from a version of kernfold that kept no variances of the "
                "components, which T² needs. Fit it again."
            )

    def _monitor(self, watched: Watched) -> Monitor:
        if isinstance(watched, str):
            self._check_has(watched)
        kernel_model: Leverage | Components
        if hasattr(self, "_leverage_"):
            kernel_model = self._leverage_
        else:
            variances = getattr(self, "_variances_", None)
            kernel_model = Components(self._model_, variances, self._spread_, self._empty_is_novel_)
        return Monitor(kernel_model, getattr(self, "_mahalanobis_", None), self._memory_limit())

    def _lagged_rows(self, X: Any) -> Rows:
        rows = self._new_rows(X)
        if self._lags_ and rows.shape[0] <= self._lags_:
            message = Message(
                "With {lags}, none of these {n} row(s) has all its predecessors, so each may raise "
                "a false alarm.",
                "Give the rows before them too, and ignore the results of those.",
                lags=Argument.of("lags", self._lags_),
                n=rows.shape[0],
            )
            _warn(message)
        return lagged(rows, self._lags_)

    @one_blas_thread()
    def _values(self, X: Any, watched: Watched) -> Any:
        rows = self._lagged_rows(X)
        return self._monitor(watched).values(watched, rows)

    def leverage(self, X: Any) -> Any:
        """Return −log(1 − ℓ) for the ridge leverage score ℓ of each of the (m, d) rows `X`."""
        return self._values(X, "leverage")

    def mahalanobis(self, X: Any) -> Any:
        """Return the (m,) squared Mahalanobis distances of the (m, d) rows `X`."""
        return self._values(X, "mahalanobis")

    def reconstruction_error(self, X: Any) -> Any:
        """Return the (m,) errors of the (m, d) rows `X`, as `KernelPCA` does.

        Under "tanimoto" and "cosine" a row of zeros gets 1 more, since it shares nothing with any
        other row, unless such rows were more common in the fit than `false_alarm_rate`.
        """
        return self._values(X, "error")

    def hotelling_t2(self, X: Any) -> Any:
        """Return the (m,) T² of the (m, d) rows `X`, as `KernelPCA` does."""
        return self._values(X, "t2")

    def score_samples(self, X: Any) -> Any:
        """Return minus each row's statistic: the lower, the more novel.

        For "auto" and "both", that is the greatest multiple of its own limit that any statistic
        reaches. Under "auto" a multiple below 1 is raised to a power, so that the statistics of
        normal rows can be compared.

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
        return signs(self.decision_function(X) < 0)

    @one_blas_thread()
    def contributions(self, X: Any, *, statistic: str | None = None) -> Any:
        """Share each row's statistic among its features, to show which are to blame.

        Each feature has a *gap* in each row, and its share is in proportion to the square of that.

        - For the ridge leverage, the gap is from the mean of the training rows nearby.
        - For the Mahalanobis distance, it is from the value that the other features predict.
        - For the reconstruction error, it is from the denoised row. With "linear", the shares are
          then the squared residuals of PCA.
        - For T², it is the derivative, with respect to the feature, of the sum of the scores, each
          weighted by its whitened value.

        The last two need the kernel's gradient. Without one, the gap is from a training row: for
        the error the nearest in feature space, and for T² the most central. With `lags`, a
        feature's share includes those of its earlier values.

        Parameters
        ----------
        X : array-like or sparse array of shape (m, d)
        statistic : {"leverage", "mahalanobis", "error", "t2"}, optional
            The default is the statistic that the detector watches. For "auto" and "both", that is
            whichever stands highest against its limit in each row.

        Returns
        -------
        array of shape (m, d)
            Dense. Each row sums to that statistic: by default, to ``-score_samples(X)``.
        """
        rows = self._lagged_rows(X)
        self._refuse_if_narrowed("A table of contributions")
        if statistic is not None:
            _checks.choice("statistic", statistic, _NAMES)
        watched = statistic or self._watched()
        return summed_over_lags(self._monitor(watched).contributions(watched, rows), self._lags_)

    @one_blas_thread()
    def _margins_and_contributions(self, X: Any) -> tuple[Array, Array]:
        """Return `decision_function` and `contributions` on the host, from one pass."""
        rows = self._lagged_rows(X)
        self._refuse_if_narrowed("A table of contributions")
        watched = self._watched()
        found = to_host(self._monitor(watched).contributions(watched, rows, with_values=True))
        return -found[:, -1] - self.offset_, summed_over_lags(found[:, :-1], self._lags_)
