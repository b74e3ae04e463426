"""A score against the setting that it chooses: the shrinkage, or gamma."""

from typing import Any, ClassVar, Self

import numpy as np

from .. import _checks
from . import _canvas, _inputs, _models
from ._marks import BLUE, RED


class _Curve:
    """Scores on a logarithmic grid, with a line at the choice."""

    _title: ClassVar[str]
    _setting: ClassVar[str]
    _symbol: ClassVar[str]

    def __init__(self, name: str, grid: Any, scores: Any, chosen: Any, criterion: str) -> None:
        self._grid = _inputs.vector(grid, name)
        self.scores = _inputs.vector(scores, "scores", len(self._grid))
        self.chosen = None if chosen is None else _checks.number("chosen", chosen)
        self.criterion = criterion

    def plot(self, ax: Any = None) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        Self
            This display.
        """
        self.ax_ = _canvas.panel(ax, (6.4, 4))
        self.figure_ = self.ax_.figure
        order = np.argsort(self._grid)
        (self.line_,) = self.ax_.plot(self._grid[order], self.scores[order], ".-", color=BLUE)
        positive = self._grid[self._grid > 0]
        if len(positive) == len(self._grid):
            self.ax_.set_xscale("log")
        elif len(positive):
            self.ax_.set_xscale("symlog", linthresh=positive.min())
        if self.chosen is not None:
            choice = self.ax_.axvline(self.chosen, color=RED, linestyle="--")
            self.ax_.legend([choice], [f"Chosen: {self._symbol} = {self.chosen:.3g}"], loc="best")
        name = _canvas.tidy(self.criterion)
        across = f"{self._setting} {self._symbol}"
        _canvas.label(self.ax_, self._title, across, name[:1].upper() + name[1:])
        self.ax_.grid(alpha=0.3)
        return self


class ShrinkageCurveDisplay(_Curve):
    """Cross-validated accuracy against the shrinkage of LDA or QDA.

    Parameters
    ----------
    shrinkages, scores : array-like of shape (g,)
    chosen : float, default=None
        The shrinkage to mark.

    Attributes
    ----------
    line_ : Line2D
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from kernfold import LDA
    >>> from kernfold.plot import ShrinkageCurveDisplay
    >>> model = LDA(shrinkage="cv").fit(*load_wine(return_X_y=True))
    >>> ShrinkageCurveDisplay.from_estimator(model).chosen == model.shrinkage_
    True
    """

    _title = "Choice of shrinkage"
    _setting = "Shrinkage"
    _symbol = "α"

    def __init__(self, shrinkages: Any, scores: Any, *, chosen: float | None = None) -> None:
        super().__init__("shrinkages", shrinkages, scores, chosen, "accuracy on rows left out")
        self.shrinkages = self._grid

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the curve from which a model chose its shrinkage.

        Parameters
        ----------
        estimator : classifier fitted with ``shrinkage="cv"``, or a pipeline that ends in one
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ShrinkageCurveDisplay
        """
        model = _models.fitted(estimator, "cv_scores_", "a model fitted with shrinkage='cv'")
        return cls(model.cv_shrinkages_, model.cv_scores_, chosen=model.shrinkage_).plot(ax)


class GammaCurveDisplay(_Curve):
    """The score that `kernfold.select_gamma` gave to each gamma.

    Parameters
    ----------
    gammas, scores : array-like of shape (g,)
    chosen : float, default=None
        The gamma to mark.
    criterion : str, default="score"
        What the scores measure.

    Attributes
    ----------
    line_ : Line2D
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import GammaCurveDisplay
    >>> GammaCurveDisplay([0.1, 1, 10], [0.6, 0.9, 0.7], chosen=1).plot().ax_.get_xscale()
    'log'
    """

    _title = "Choice of gamma"
    _setting = "Kernel coefficient"
    _symbol = "γ"

    def __init__(
        self, gammas: Any, scores: Any, *, chosen: float | None = None, criterion: str = "score"
    ) -> None:
        super().__init__("gammas", gammas, scores, chosen, criterion)
        self.gammas = self._grid

    @classmethod
    def from_selection(cls, selection: Any, *, ax: Any = None) -> Self:
        """Draw the curve of a search.

        Parameters
        ----------
        selection : the record that `kernfold.select_gamma` returns
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        GammaCurveDisplay
        """
        if not hasattr(selection, "gammas"):
            raise _checks.refuse("selection", selection, "the result of select_gamma")
        chosen = selection.gamma
        criterion = selection.criterion
        return cls(selection.gammas, selection.scores, chosen=chosen, criterion=criterion).plot(ax)
