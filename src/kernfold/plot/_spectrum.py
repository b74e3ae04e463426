"""The eigenvalues of kernel PCA."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from .. import _checks
from .._arrays import Array
from .._estimators.kernel_pca import KernelPCA
from .._estimators.pipelines import last_input
from .._estimators.validation import inputs, kernel_arguments
from .._methods.ordination.negative import (
    NegativeEigenvalues,
    has_negative_eigenvalues,
    negative_eigenvalues,
)
from . import _canvas, _inputs, _models
from ._marks import BLUE, RED

_MOST_BARS = 60
"""More bars would be too thin to tell apart, so they are drawn as one filled outline."""

_SCREE = 10
"""So many eigenvalues show where they level off."""

_SCREE_TOL = 1e-4
"""A smaller error in a bar cannot be seen."""


class Spectrum(NamedTuple):
    """Some leading eigenvalues, and their shares of the variance."""

    eigenvalues: Array
    shares: Array | None


def leading_spectrum(model: Any, X: Any) -> Spectrum:
    """Return a model's eigenvalues, and given its training rows those that follow, up to ten."""
    kept = Spectrum(model.eigenvalues_, getattr(model, "explained_variance_ratio_", None))
    if X is None or not isinstance(model, KernelPCA):
        return kept
    rank: Any = model.rank
    count = min(_SCREE, int(model.n_samples_), rank if _checks.is_integer(rank) else _SCREE)
    if count <= model.n_components_ or not model.eigenvalues_[-1] > 0:
        return kept
    wider = clone(model).set_params(
        n_components=count, tol=_SCREE_TOL, eigen_solver="auto", max_iter=None
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The model's own fit has given them.
        wider.fit(X)
    further = slice(model.n_components_, np.count_nonzero(wider.eigenvalues_))
    return Spectrum(
        np.r_[model.eigenvalues_, wider.eigenvalues_[further]],
        np.r_[model.explained_variance_ratio_, wider.explained_variance_ratio_[further]],
    )


class SpectrumDisplay:
    """The eigenvalues as bars, under the share of the variance that they explain together.

    Parameters
    ----------
    eigenvalues : array-like of shape (k,)
    shares : array-like of shape (k,), default=None
        Each component's share of the variance. Without them, or with NaN, there is no line.
    title : str, default="Spectrum"
    kept : int, default=None
        The bars after so many are pale. None is all of them.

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

    remark = ""
    """A line for the note under the figure."""

    def __init__(
        self,
        eigenvalues: Any,
        shares: Any = None,
        *,
        title: str = "Spectrum",
        kept: int | None = None,
    ) -> None:
        self.eigenvalues = _inputs.vector(eigenvalues, "eigenvalues")
        count = len(self.eigenvalues)
        self.shares = None if shares is None else _inputs.vector(shares, "shares", count)
        self.title = title
        self.kept = count if kept is None else _checks.integer("kept", kept)

    @classmethod
    def _of(
        cls, model: Any, values: Spectrum, negative: NegativeEigenvalues | None, title: str
    ) -> Self:
        display = cls(*values, title=title, kept=len(model.eigenvalues_))
        if negative and negative.number:
            display.remark = negative.in_words().capitalize()
        return display

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any = None, *, ax: Any = None) -> Self:
        """Draw the eigenvalues of a model.

        Parameters
        ----------
        estimator : fitted KernelPCA or KernelRDA, or a pipeline that ends in one
        X : array-like of shape (n, d), default=None
            The training rows, if they had no weights. A second fit then extends a kernel PCA's
            values to ten, and a note gives the size of a distance's negative eigenvalues.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        SpectrumDisplay
        """
        model = _models.fitted(estimator, "eigenvalues_", "a KernelPCA")
        negative = None
        if X is not None:
            X = _models.standardised(model, last_input(estimator, X)[0])
            if has_negative_eigenvalues(getattr(model, "kernel", None)):
                limit = kernel_arguments.memory_limit(getattr(model, "memory_limit", None))
                negative = negative_eigenvalues(inputs.table(X), model.kernel, limit)
        title = f"Spectrum: {_models.title(model)}"
        return cls._of(model, leading_spectrum(model, X), negative, title).plot(ax)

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
            for bar in self.bars_[self.kept :]:
                bar.set_alpha(0.4)
        else:
            edges = np.arange(count + 1) + 0.5
            self.bars_ = self.ax_.stairs(self.eigenvalues, edges, fill=True, color=BLUE)
        self.ax_.set_xlim(0.4, count + 0.6)
        self.ax_.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _canvas.label(self.ax_, self.title, "Component", "Eigenvalue (bars)")
        self.line_ = None
        remark = self.remark
        if self.shares is not None and np.isfinite(self.shares).all():
            right = self.ax_.twinx()
            (self.line_,) = right.plot(places, self.shares.cumsum(), ".-" if few else "-", c=RED)
            top = max(float(self.shares.cumsum().max()), 1)
            if round(top, 3) > 1:
                right.axhline(1, color=RED, linestyle=":", linewidth=0.8)
                remark = remark or _canvas.OVER_100
            right.set(ylim=(0, 1.03 * top), ylabel="Cumulative share of variance (line)")
            right.yaxis.set_major_formatter(PercentFormatter(1))
        _canvas.note(self.ax_, remark)
        return self
