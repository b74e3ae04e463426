"""Rows on two axes, under arrows for the features that go with those axes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _checks
from .._arrays import Array
from .._estimators.functions.explanation import Explanation, explain
from ..errors import DimensionMismatchError, NonFiniteError
from . import _canvas, _inputs
from ._embedding import EmbeddingDisplay
from ._marks import sampled

_INK = "#222222"

_MOST_LINES = 2.5
"""Names that would fill more lines across the figure hide its rows, so the arrows get numbers."""

_ABOUT_TWO_AXES = (
    "Arrows show how variables correlate with the axes\nThe dotted circle marks a correlation of 1"
)
_ABOUT_ONE_AXIS = (
    "Arrows show how variables correlate with the axis\n"
    "The dotted lines mark correlations of −1 and 1"
)


def _key(names: list[str], width: int) -> str:
    """Return the numbered names, as many on a line as fit."""
    lines: list[str] = []
    for entry in (f"{number} {name}" for number, name in enumerate(names, 1)):
        if lines and len(lines[-1]) + len(entry) <= width + 4:
            lines[-1] += f";  {entry}"
        else:
            lines.append(entry)
    return "\n".join(lines)


class BiplotDisplay:
    """An embedding with an arrow for each leading feature: its correlations with the two scores.

    Both axes have one scale. An arrow that reaches the dotted circle stands for a feature that the
    two axes account for in full. With one axis, the arrows lie in rows above the histograms. Where
    long names would hide the rows, the arrows are numbered, and named under the figure.

    Parameters
    ----------
    embedding : EmbeddingDisplay
        The rows, which need not have been drawn. Its `components` choose the axes.
    correlations : array-like of shape (d, k)
        Of each feature with each column of the embedding's scores.
    feature_names : sequence of str, default=None
        None is "Feature 1" and so on.
    max_features : int, default=8
        The number of arrows. The longest are drawn.

    Attributes
    ----------
    shown_ : ndarray of int
        The features that have an arrow, the longest first.
    arrows_ : list of FancyArrowPatch
    labels_ : list of Annotation
    ax_ : Axes
    figure_ : Figure

    References
    ----------
    K. Gabriel, "The biplot graphic display of matrices with application to principal component
    analysis", Biometrika 58 (1971).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import LDA
    >>> from kernfold.plot import BiplotDisplay
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> display = BiplotDisplay.from_estimator(LDA().fit(X, y), X, y, max_features=2)
    >>> [label.get_text() for label in display.labels_]
    ['petal width (cm)', 'petal length (cm)']
    """

    ax_: Any
    figure_: Any
    shown_: Array

    def __init__(
        self,
        embedding: EmbeddingDisplay,
        correlations: Any,
        feature_names: Sequence[str] | None = None,
        *,
        max_features: int = 8,
    ) -> None:
        if not isinstance(embedding, EmbeddingDisplay):
            raise _checks.refuse("embedding", embedding, "an EmbeddingDisplay of the scores")
        self.embedding = embedding
        self.correlations = _inputs.columns(correlations, "correlations")
        (d, k) = self.correlations.shape
        width = embedding.scores.shape[1]
        if k != width:
            raise DimensionMismatchError(
                f"correlations has {k} columns and the scores have {width}. Give a row for each "
                "feature, and a column for each component."
            )
        if not np.isfinite(self.correlations).all():
            raise NonFiniteError("correlations holds NaN or infinity. Give 0 for a constant.")
        self.feature_names = _inputs.feature_names(feature_names, d)
        self.max_features = _checks.integer("max_features", max_features)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        max_features: int = 8,
        explanation: Explanation | None = None,
        components: Sequence[int] | None = None,
        names: Any = None,
        ellipses: bool = False,
        title: str | None = None,
        color_name: str | None = None,
        color_type: str = "auto",
        ax: Any = None,
    ) -> Self:
        """Project and explain rows with a fitted model, and draw them.

        Parameters
        ----------
        estimator : fitted transformer of kernfold's, or a pipeline that ends in one
        X : array-like of shape (n, d)
        y : array-like of shape (n,), default=None
            A label or a number for each row.
        max_features : int, default=8
        explanation : record, default=None
            What `kernfold.explain` returned for this model. None explains it on `X`.
        components : pair of int, default=None
        names : array-like of shape (n,), default=None
        ellipses : bool, default=False
        title : str, default=None
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            As in `EmbeddingDisplay`.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        BiplotDisplay
        """
        X, y, names = _inputs.together(X=X, y=y, names=names)
        some, marks = sampled(X, y, color_name, color_type, names=names)
        embedding = EmbeddingDisplay._of(estimator, some, marks, title, components, ellipses)
        found = explain(estimator, X) if explanation is None else explanation
        features = list(found.features)
        return cls(embedding, found.correlations, features, max_features=max_features).plot(ax)

    def _arrows(self, tails: Array, tips: Array) -> list[Any]:
        from matplotlib.patches import FancyArrowPatch

        style: dict[str, Any] = {"color": _INK, "lw": 0.8, "shrinkA": 0, "shrinkB": 0, "zorder": 2}
        return [
            self.ax_.add_patch(FancyArrowPatch(*ends, arrowstyle="-|>", mutation_scale=7, **style))
            for ends in zip(tails, tips, strict=True)
        ]

    def _on_two_axes(self, centre: Array, radius: float, names: list[str], **style: Any) -> None:
        from matplotlib.patches import Circle

        ring = Circle(tuple(centre), radius, fill=False, ec="0.5", ls=":", lw=0.8, zorder=0.8)
        self.ax_.add_patch(ring)
        self.ax_.margins(0.1)
        _canvas.equal_scale(self.ax_)
        tips = centre + self.correlations[self.shown_][:, self.embedding.components] * radius
        tails = np.tile(centre, (len(tips), 1))
        box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.4}
        self.arrows_ = self._arrows(tails, tips)
        self.labels_ = self.embedding._tags.add(names, tips, tails, bbox=box, **style)

    def _on_one_axis(self, centre: float, radius: float, names: list[str], **style: Any) -> None:
        """Give each arrow a row of its own, with its name above it."""
        from matplotlib.ticker import MaxNLocator

        (low, high) = self.ax_.get_ylim()
        count = len(names)
        ticks = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(low, high)
        step = 0.15 * (high - low)
        heights = high + step * np.arange(count, 0, -1)
        top = high + step * (count + 1)
        self.ax_.vlines([centre - radius, centre + radius], high, top, "0.5", ":", linewidths=0.8)
        self.ax_.set(yticks=[tick for tick in ticks if low <= tick <= high], ylim=(low, top))
        tails = np.column_stack([np.full(count, centre), heights])
        arrows = self.correlations[self.shown_][:, self.embedding.components]
        self.arrows_ = self._arrows(tails, tails + arrows * [radius, 0])
        style |= {"textcoords": "offset points", "va": "bottom", "in_layout": False}
        sides = [(3, "left") if arrow > 0 else (-3, "right") for arrow in arrows[:, 0]]
        self.labels_ = [
            self.ax_.annotate(name, tuple(tail), (gap, 1), ha=side, **style, **_canvas.PLAIN)
            for name, tail, (gap, side) in zip(names, tails, sides, strict=True)
        ]

    def _names_and_remark(self, narrow: bool, flat: bool) -> tuple[list[str], str]:
        """Return the text beside each arrow, and the note under the figure."""
        inches = self.figure_.figure.get_figwidth()
        line = _canvas.letters(7, 0.75 * inches) if narrow else _canvas.letters(8.5, 0.6 * inches)
        names = [_canvas.tidy(self.feature_names[at], line // 2 - 1) for at in self.shown_]
        remark = _ABOUT_ONE_AXIS if flat else _ABOUT_TWO_AXES
        total = len(self.correlations)
        if len(names) < total:
            remark += f"\nOnly the longest arrows are drawn: {len(names)} of {total:,}"
        if flat or sum(map(len, names)) <= _MOST_LINES * line:
            return names, remark
        numbers = [str(i + 1) for i in range(len(names))]
        return numbers, f"{remark}\n{_key(names, line)}"

    def plot(self, ax: Any = None, *, key: bool = True) -> Self:
        """Draw the biplot.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.
        key : bool, default=True
            Whether to add the legend or colour bar.

        Returns
        -------
        BiplotDisplay
            This display.
        """
        embedding = self.embedding
        lengths = np.linalg.norm(self.correlations[:, embedding.components], axis=1)
        longest = np.argsort(-lengths, kind="stable")[: self.max_features]
        self.shown_ = longest[lengths[longest] > 0]
        self.ax_ = _canvas.panel(ax, (6.4, 5.2))
        self.figure_ = self.ax_.figure
        narrow = _canvas.is_narrow(self.ax_)
        flat = len(embedding.components) == 1
        names, remark = self._names_and_remark(narrow, flat)
        embedding._draw(self.ax_, key, remark, tagged=not flat)
        points = embedding.scores[:, embedding.components]
        points = points[np.isfinite(points).all(axis=1)]
        centre = points.mean(axis=0)
        radius = float(abs(points - centre).max()) or 1.0
        style = {"color": _INK, "size": "x-small" if narrow else "small"}
        if flat:
            self._on_one_axis(centre[0], radius, names, **style)
        else:
            self._on_two_axes(centre, radius, names, **style)
        return self
