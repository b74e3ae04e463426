"""The features that move a model's scores most."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _checks
from .._estimators.functions.explanation import Explanation, explain
from .._estimators.pipelines import last_step
from ..errors import InvalidParameterError, NonFiniteError
from . import _canvas, _inputs, _models
from ._marks import BLUE


class ImportanceDisplay:
    """A bar for each leading feature, the longest at the top.

    Parameters
    ----------
    importances : array-like of shape (d,)
        Shares, as `kernfold.explain` gives them.
    feature_names : sequence of str, default=None
        None is "Feature 1" and so on.
    max_features : int, default=15
        The figure says what share the others hold.
    title : str, default="Importance of the features"

    Attributes
    ----------
    shown_ : ndarray of int
        The features that have a bar, from the top.
    bars_ : BarContainer
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import ImportanceDisplay
    >>> ImportanceDisplay([0.2, 0.7, 0.1], ["mass", "length", "age"]).plot().shown_
    array([1, 0, 2])
    """

    def __init__(
        self,
        importances: Any,
        feature_names: Sequence[str] | None = None,
        *,
        max_features: int = 15,
        title: str = "Importance of the features",
    ) -> None:
        if importances is None:
            raise InvalidParameterError(
                "There are no importances, since the kernel has no gradient. BiplotDisplay shows "
                'the correlations; or fit with a smooth kernel, such as "rbf" or "matern".',
                "importances",
            )
        self.importances = _inputs.vector(importances, "importances")
        if not np.isfinite(self.importances).all():
            raise NonFiniteError("importances holds NaN or infinity. Give 0 for a constant.")
        self.feature_names = _inputs.feature_names(feature_names, len(self.importances))
        self.max_features = _checks.integer("max_features", max_features)
        self.title = title

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        max_features: int = 15,
        title: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Explain a fitted model on some rows, and draw the importances.

        Parameters
        ----------
        estimator : fitted transformer of kernfold's, or a pipeline that ends in one
        X : array-like of shape (n, d)
        max_features : int, default=15
        title : str, default=None
            None names the method.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ImportanceDisplay
        """
        found = explain(estimator, X)
        title = _models.title(last_step(estimator)) if title is None else title
        return cls.from_explanation(found, max_features=max_features, title=title, ax=ax)

    @classmethod
    def from_explanation(
        cls,
        explanation: Explanation,
        *,
        max_features: int = 15,
        title: str = "Importance of the features",
        ax: Any = None,
    ) -> Self:
        """Draw the importances that `kernfold.explain` found.

        Parameters
        ----------
        explanation : record
        max_features : int, default=15
        title : str, default="Importance of the features"
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ImportanceDisplay
        """
        names = list(explanation.features)
        return cls(explanation.importances, names, max_features=max_features, title=title).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        ImportanceDisplay
            This display.
        """
        from matplotlib.ticker import MaxNLocator

        self.shown_ = np.argsort(-self.importances, kind="stable")[: self.max_features]
        shares = self.importances[self.shown_]
        count = len(self.shown_)
        d = len(self.importances)
        self.ax_ = _canvas.panel(ax, (6.4, min(1.4 + 0.22 * count, 60)))
        self.figure_ = self.ax_.figure
        self.bars_ = self.ax_.barh(np.arange(count), shares, height=0.72, color=BLUE)
        letters = 22 if _canvas.is_narrow(self.ax_) else 40
        names = [_canvas.tidy(self.feature_names[at], letters) for at in self.shown_]
        self.ax_.set_yticks(np.arange(count), names, **_canvas.PLAIN)
        self.ax_.set_ylim(count - 0.4, -0.6)
        self.ax_.tick_params(axis="y", length=0)
        self.ax_.spines[["top", "right"]].set_visible(False)
        self.ax_.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        self.ax_.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        _canvas.label(self.ax_, self.title, "Share of importance", beside=max(map(len, names)) - 5)
        if count < d:
            rest = self.importances.sum() - shares.sum()
            others = "feature has" if d - count == 1 else f"{d - count:,} features add up to"
            _canvas.note(self.ax_, f"The other {others} {rest:z.1%}")
        return self
