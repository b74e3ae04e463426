"""A detector's statistics in time order, against their limits."""

import math
from typing import Any, Self

import numpy as np

from .. import _checks
from .._estimators.pipelines import last_input
from . import _canvas, _inputs, _models
from ._marks import BLUE, RED

_MOST_POINTS = 4000
"""Several to each pixel of the chart's width. More would show nothing new."""

_NAMES = {
    "error": "Reconstruction error",
    "t2": "Hotelling's T²",
    "auto": "Novelty, relative to the limit",
}

_WIDEST_LINEAR = 10
"""Up to this multiple of the limit, the chart of "auto" reads better on a linear scale."""

_LEAST_NOVELTY = 0.01
"""The chart of "auto" draws no row below this. Some normal rows lie many powers of ten lower."""


class ControlChartDisplay:
    """Each row's statistic, with the limit above which it is an alarm.

    Above 4,000 rows, each run of rows is drawn as a band from its least error to its greatest, so
    that no alarm is lost.

    Parameters
    ----------
    errors : array-like of shape (n,)
        In time order. NaN leaves a gap.
    limit : float
    title : str, default="Control chart"
    statistic : {"error", "t2", "auto"}, default="error"
        What `errors` holds. For "auto", that is minus the detector's `score_samples`.
    t2 : array-like of shape (n,), default=None
    t2_limit : float, default=None
        For a second panel, under the first.

    Attributes
    ----------
    artist_ : Line2D, or PolyCollection for the band
    alarms_ : PathCollection
        A cross on each error above the limit, or on the greatest of a run.
    t2_panel : ControlChartDisplay or None
        The second panel, which has its own `artist_` and `alarms_`.
    ax_ : Axes, or ndarray of two Axes
        A vertical scale is logarithmic if every value is positive, and for "auto" if any is large.
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import ControlChartDisplay
    >>> ControlChartDisplay([0.1, 0.2, 0.9, 0.1], limit=0.5).plot().ax_.get_title()
    'Control chart: 1 of 4 rows above the limit'
    """

    def __init__(
        self,
        errors: Any,
        limit: float,
        *,
        title: str = "Control chart",
        statistic: str = "error",
        t2: Any = None,
        t2_limit: float | None = None,
    ) -> None:
        self.errors = _inputs.vector(errors, "errors")
        self.limit = _checks.number("limit", limit)
        self.title = title
        self.statistic = _checks.choice("statistic", statistic, (*_NAMES,))
        self.t2_panel: ControlChartDisplay | None = None
        if t2 is not None:
            t2 = _inputs.vector(t2, "t2", len(self.errors))
            limit = _checks.number("t2_limit", t2_limit)
            self.t2_panel = ControlChartDisplay(t2, limit, title="T²", statistic="t2")

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None) -> Self:
        """Score every row with a fitted detector, and draw the chart. "both" has two panels.

        Parameters
        ----------
        estimator : fitted KernelPCADetector, or a pipeline that ends in one
        X : array-like of shape (n, d)
            In time order.
        ax : Axes, or two Axes for two panels, default=None
            One Axes gives its place to both panels. None makes a figure with pyplot.

        Returns
        -------
        ControlChartDisplay
        """
        model = _models.fitted(estimator, "offset_", "a KernelPCADetector")
        statistic = getattr(model, "statistic", "error")
        if statistic != "both":
            values = -_inputs.vector(estimator.score_samples(X), "scores")
            return cls(values, -model.offset_, statistic=statistic).plot(ax)
        model._watched()
        rows = last_input(estimator, X)[0]
        errors = model.reconstruction_error(rows)
        t2 = model.hotelling_t2(rows)
        return cls(errors, model.error_limit_, t2=t2, t2_limit=model.t2_limit_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the chart.

        Parameters
        ----------
        ax : Axes, or two Axes for two panels, default=None
            One Axes gives its place to both panels. None makes a figure with pyplot.

        Returns
        -------
        ControlChartDisplay
            This display.
        """
        if self.t2_panel is None:
            self.ax_: Any = _canvas.panel(ax, (8, 3.8))
            self._draw(self.ax_)
            return self
        self.ax_ = _canvas.panels(ax, (8, 6), (2, 1))[:, 0]
        self._draw(self.ax_[0])
        self.t2_panel.plot(self.ax_[1])
        self.ax_[0].set_xlabel("")
        return self

    def _draw(self, ax: Any) -> None:
        self.figure_ = ax.figure
        n = len(self.errors)
        run = math.ceil(n / _MOST_POINTS)
        starts = np.arange(0, n, run)
        drawn = self.errors.clip(_LEAST_NOVELTY) if self.statistic == "auto" else self.errors
        low = np.fmin.reduceat(drawn, starts)
        high = np.fmax.reduceat(drawn, starts)
        if run == 1:
            self.artist_: Any = ax.plot(starts, high, ".-", c=BLUE, lw=0.7, ms=2)[0]
        else:
            self.artist_ = ax.fill_between(starts, low, high, color=BLUE, linewidth=0.5)
            _canvas.note(ax, f"The band shows the range within each run of {run:,} rows")
        above = high > self.limit
        cross: dict[str, Any] = {"s": 14, "marker": "x", "linewidths": 0.9, "zorder": 3}
        self.alarms_ = ax.scatter(starts[above], high[above], color=RED, **cross)
        line = ax.axhline(self.limit, color="black", linestyle="--", linewidth=1)
        is_narrow = self.statistic == "auto" and not (high > _WIDEST_LINEAR).any()
        if self.limit > 0 and not (low <= 0).any() and not is_narrow:
            ax.set_yscale("log")
        ax.locator_params(axis="x", integer=True)
        count = np.count_nonzero(self.errors > self.limit)
        judged = np.count_nonzero(~np.isnan(self.errors))
        title = f"{self.title}: {count:,} of {judged:,} rows above the limit"
        _canvas.label(ax, title, "Row", _NAMES[self.statistic])
        _canvas.legend(ax, [line, self.alarms_], [f"Limit: {self.limit:.3g}", "Alarm"])
