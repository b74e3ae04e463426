"""The eigenvalues of kernel PCA."""

from typing import Any, Self

import numpy as np

from . import _canvas, _inputs, _models
from ._marks import BLUE, RED

_MOST_BARS = 60
"""More bars would be too thin to tell apart, so they are drawn as one filled outline."""


class SpectrumDisplay:
    """The eigenvalues as bars, under the share of the variance that they explain together.

    Parameters
    ----------
    eigenvalues : array-like of shape (k,)
    shares : array-like of shape (k,), default=None
        Each component's share of the variance. Without them, or with NaN, there is no line.
    title : str, default="Spectrum"

    Attributes
    ----------
    bars_ : BarContainer, or StepPatch for over 60 components
    line_ : Line2D or None
        The cumulative share, on an axis of its own at the right.
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import SpectrumDisplay
    >>> SpectrumDisplay([8, 4, 2], [0.5, 0.25, 0.125]).plot().line_.get_ydata()
    array([0.5  , 0.75 , 0.875])
    """

    def __init__(self, eigenvalues: Any, shares: Any = None, *, title: str = "Spectrum") -> None:
        self.eigenvalues = _inputs.vector(eigenvalues, "eigenvalues")
        count = len(self.eigenvalues)
        self.shares = None if shares is None else _inputs.vector(shares, "shares", count)
        self.title = title

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the eigenvalues that a model kept.

        Parameters
        ----------
        estimator : fitted KernelPCA, or a pipeline that ends in one
            Fit it with more components to see more of the spectrum.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        SpectrumDisplay
        """
        model = _models.fitted(estimator, "eigenvalues_", "a KernelPCA")
        shares = getattr(model, "explained_variance_ratio_", None)
        return cls(model.eigenvalues_, shares, title=f"Spectrum: {_models.title(model)}").plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the spectrum.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        SpectrumDisplay
            This display.
        """
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        self.ax_ = _canvas.panel(ax)
        self.figure_ = self.ax_.figure
        count = len(self.eigenvalues)
        places = np.arange(1, count + 1)
        few = count <= _MOST_BARS
        if few:
            self.bars_: Any = self.ax_.bar(places, self.eigenvalues, color=BLUE)
        else:
            edges = np.arange(count + 1) + 0.5
            self.bars_ = self.ax_.stairs(self.eigenvalues, edges, fill=True, color=BLUE)
        self.ax_.set_xlim(0.4, count + 0.6)
        self.ax_.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _canvas.label(self.ax_, self.title, "Component", "Eigenvalue (bars)")
        self.line_ = None
        if self.shares is not None and np.isfinite(self.shares).all():
            right = self.ax_.twinx()
            (self.line_,) = right.plot(places, self.shares.cumsum(), ".-" if few else "-", c=RED)
            right.set(ylim=(0, 1.03), ylabel="Cumulative share of variance (line)")
            right.yaxis.set_major_formatter(PercentFormatter(1))
        return self
