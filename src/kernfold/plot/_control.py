"""Reconstruction errors in time order, against their limit."""

from typing import Any, Self

import numpy as np

from .. import _checks
from . import _canvas, _inputs, _models
from ._marks import BLUE, RED

_MOST_POINTS = 4000


class ControlChartDisplay:
    """Each row's reconstruction error, with the limit above which it raises an alarm.

    Above 4,000 rows, each run of rows is drawn as a band from its least error to its greatest, so
    that no alarm is lost.

    Parameters
    ----------
    errors : array-like of shape (n,)
        In time order. NaN leaves a gap.
    limit : float
    title : str, default="Control chart"

    Attributes
    ----------
    artist_ : Line2D, or PolyCollection for the band
    alarms_ : PathCollection
        A cross on each error above the limit, or on the greatest of a run.
    ax_ : Axes
        Its vertical scale is logarithmic if every error is positive.
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import ControlChartDisplay
    >>> ControlChartDisplay([0.1, 0.2, 0.9, 0.1], limit=0.5).plot().ax_.get_title()
    'Control chart: 1 of 4 rows above the limit'
    """

    def __init__(self, errors: Any, limit: float, *, title: str = "Control chart") -> None:
        self.errors = _inputs.vector(errors, "errors")
        self.limit = _checks.number("limit", limit)
        self.title = title

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Any = None) -> Self:
        """Score every row with a fitted detector, and draw the chart.

        Parameters
        ----------
        estimator : fitted KernelPCADetector, or a pipeline that ends in one
        X : array-like of shape (n, d)
            In time order.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ControlChartDisplay
        """
        model = _models.fitted(estimator, "offset_", "a KernelPCADetector")
        return cls(-_inputs.vector(estimator.score_samples(X), "scores"), -model.offset_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the chart.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ControlChartDisplay
            This display.
        """
        self.ax_ = _canvas.panel(ax, (8, 3.8))
        self.figure_ = self.ax_.figure
        n = len(self.errors)
        run = -(-n // _MOST_POINTS)
        starts = np.arange(0, n, run)
        low, high = np.fmin.reduceat(self.errors, starts), np.fmax.reduceat(self.errors, starts)
        if run == 1:
            self.artist_: Any = self.ax_.plot(starts, high, ".-", c=BLUE, lw=0.7, ms=2)[0]
        else:
            self.artist_ = self.ax_.fill_between(starts, low, high, color=BLUE, linewidth=0.5)
            _canvas.note(self.ax_, f"The range of each {run:,} rows")
        above = high > self.limit
        cross: dict[str, Any] = {"s": 14, "marker": "x", "linewidths": 0.9, "zorder": 3}
        self.alarms_ = self.ax_.scatter(starts[above], high[above], color=RED, **cross)
        line = self.ax_.axhline(self.limit, color="black", linestyle="--", linewidth=1)
        if self.limit > 0 and not (low <= 0).any():
            self.ax_.set_yscale("log")
        self.ax_.locator_params(axis="x", integer=True)
        count = np.count_nonzero(self.errors > self.limit)
        title = f"{self.title}: {count:,} of {n:,} rows above the limit"
        _canvas.label(self.ax_, title, "Row", "Reconstruction error")
        _canvas.legend(self.ax_, [line, self.alarms_], [f"Limit: {self.limit:.3g}", "Alarm"])
        return self
