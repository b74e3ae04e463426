"""Rows on their leading axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import is_classifier

from .. import _checks
from .._arrays import Array
from .._estimators.catalogue import method_of
from ..errors import DimensionMismatchError, NonFiniteError
from . import _canvas, _ellipses, _inputs, _models
from ._marks import MOST_NAMES, Marks, marks_of, sampled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW = 10
"""A class with fewer rows does not set the height of the histograms."""


def _histograms(ax: Axes, scores: Array, marks: Marks) -> list[Any]:
    """Draw each class's histogram, all of one area so that a rare class shows."""
    from matplotlib.colors import to_rgba
    from matplotlib.ticker import PercentFormatter

    low = scores.min()
    high = scores.max()
    margin = 1e-9 * max(abs(low), abs(high))
    if low == high:  # The bins need some width.
        margin = max(margin, 0.5)
    bins = int(np.clip(np.sqrt(len(scores)), 12, 80))
    edges = np.linspace(low - margin, high + margin, bins + 1)
    drawn = []
    peak = 0.0
    for place, group in enumerate(marks.groups):
        counts = np.histogram(scores[marks.values == place], edges)[0]
        style: dict[str, Any] = {"edgecolor": group.color, "linestyle": group.line, "lw": 1.2}
        face = to_rgba(group.color, min(0.35, 1.5 / len(marks.groups)))
        drawn.append(ax.stairs(counts / max(counts.sum(), 1), edges, fill=True, fc=face, **style))
        if counts.sum() >= _FEW:
            peak = max(peak, counts.max() / counts.sum())
    # A class of one row is a bar of 100%, which must not flatten the others.
    ax.set_ylim(0, 1.05 * (peak or 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return drawn


def _chosen(components: Any, k: int) -> list[int]:
    if components is None:
        return list(range(min(k, 2)))
    chosen = list(components) if np.iterable(components) else [components]
    known = all(_checks.is_integer(axis) and 0 <= axis < k for axis in chosen)
    if not (known and 1 <= len(set(chosen)) == len(chosen) <= 2):
        wanted = f"one or two different axes of the {k}, counted from 0"
        raise _checks.refuse("components", components, wanted)
    return [int(axis) for axis in chosen]


def _outermost(points: Array, among: Array) -> Array:
    """Return the rows `among` the points in the order of their distance from the middle."""
    spans = np.ptp(points, axis=0)
    gaps = (points[among] - np.median(points, axis=0)) / np.where(spans > 0, spans, 1)
    return among[np.argsort(-np.linalg.norm(gaps, axis=1), kind="stable")]


class EmbeddingDisplay:
    """Rows on two of their axes, coloured by class or by a number.

    One axis gives a histogram for each class, or a scatter plot against the number. Above 20,000
    rows a fixed random sample is drawn, which keeps some rows of every class in the legend.

    Parameters
    ----------
    scores : array-like of shape (n, k) or (n,)
        Rows with a missing score are left out, and counted on the figure.
    color : array-like of shape (n,), default=None
        A label or a number for each row. Missing ones are grey.
    shares : array-like of shape (k,), default=None
        Each axis's share of the variance. NaN is not shown.
    axis_names : sequence of str, default=None
        None is "Component 1" and so on.
    variance : str, default="variance"
        What `shares` are shares of.
    color_name : str, default=None
        The title of the legend or colour bar. None is the name of `color`, if it is a series.
    color_type : {"auto", "class", "number"}, default="auto"
        "auto" takes fractions, and over 20 different whole numbers, as a number.
    title : str, default="Embedding"
    components : pair of int, default=None
        The horizontal and the vertical axis, counted from 0, or one alone. None is the first two.
    names : array-like of shape (n,), default=None
        Text to write beside each row, or None or "" for none. No name is printed over another:
        the outermost 200 are tried, and the figure counts those that have no room.
    ellipses : bool, default=False
        Draw the ellipse that holds 95% of each class, if that is normal.
    equal_scale : bool, default=False
        Give both axes one scale, so that distances can be read from the figure. `from_estimator`
        does so for principal coordinates and for constrained axes.

    Attributes
    ----------
    scores : ndarray of shape (m, k)
        The rows that are drawn.
    artist_ : PathCollection, or list of StepPatch
        The points, or the histograms.
    key_ : Legend, Colorbar or None
    ellipses_ : list of Ellipse
    labels_ : list of Annotation
        The names. They are placed, or hidden, whenever the figure is drawn.
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import LDA
    >>> from kernfold.plot import EmbeddingDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> EmbeddingDisplay.from_estimator(LDA().fit(X, y), X, y).ax_.get_xlabel()
    'LD1 (99.1% of between-class variance)'
    """

    labels_: list[Any]
    remark = ""
    """A line for the note under the figure."""

    def __init__(
        self,
        scores: Any,
        color: Any = None,
        *,
        shares: Any = None,
        axis_names: Sequence[str] | None = None,
        variance: str = "variance",
        color_name: str | None = None,
        color_type: str = "auto",
        title: str = "Embedding",
        components: Sequence[int] | None = None,
        names: Any = None,
        ellipses: bool = False,
        equal_scale: bool = False,
    ) -> None:
        scores, color, names = _inputs.together(scores=scores, color=color, names=names)
        scores = _inputs.columns(scores, "scores")
        n, k = scores.shape
        marks = marks_of(color, n, color_name, color_type).named(names)
        self.scores, self._marks = marks.thin(scores)
        self.components = _chosen(components, k)
        self.ellipses = _checks.flag("ellipses", ellipses)
        self.equal_scale = _checks.flag("equal_scale", equal_scale)
        self.shares = np.full(k, np.nan) if shares is None else _inputs.vector(shares, "shares")
        if axis_names is None:
            axis_names = [f"Component {axis + 1}" for axis in range(k)]
        if min(len(self.shares), len(axis_names)) <= max(self.components):
            raise DimensionMismatchError(
                f"scores has {k} columns, but there are {len(self.shares)} shares and "
                f"{len(axis_names)} axis_names. Give one for each column."
            )
        self.axis_names = list(axis_names)
        self.variance = variance
        self.title = title

    @classmethod
    def _of(
        cls,
        estimator: Any,
        X: Any,
        marks: Marks,
        title: str | None = None,
        components: Sequence[int] | None = None,
        ellipses: bool = False,
    ) -> Self:
        """Project rows that are sampled already, and do not draw yet."""
        model = _models.fitted(estimator, "transform", "a model with transform")
        scores = _inputs.columns(estimator.transform(X), "scores")
        supervised = is_classifier(model)
        return cls(
            scores,
            marks,
            shares=getattr(model, "explained_variance_ratio_", None),
            axis_names=_models.axis_names(model, scores.shape[1]),
            variance="between-class variance" if supervised else "variance",
            title=_models.title(model) if title is None else title,
            components=components,
            ellipses=ellipses,
            equal_scale=method_of(model).is_ordination,
        )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        color_name: str | None = None,
        color_type: str = "auto",
        components: Sequence[int] | None = None,
        names: Any = None,
        ellipses: bool = False,
        title: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Project rows with a fitted model, and draw them.

        Parameters
        ----------
        estimator : fitted transformer or pipeline
        X : array-like of shape (n, d)
            Only the rows that are drawn are projected.
        y : array-like of shape (n,), default=None
            A label or a number for each row.
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            What `y` stands for and how to read it, as in the constructor.
        components : pair of int, default=None
        names : array-like of shape (n,), default=None
        ellipses : bool, default=False
            As in the constructor.
        title : str, default=None
            None names the method.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        EmbeddingDisplay
        """
        some, marks = sampled(X, y, color_name, color_type, names=names)
        return cls._of(estimator, some, marks, title, components, ellipses).plot(ax)

    def _axis_label(self, axis: int) -> str:
        name = _canvas.tidy(self.axis_names[axis])
        share = self.shares[axis]
        return f"{name} ({share:.1%} of {self.variance})" if np.isfinite(share) else name

    def plot(self, ax: Any = None, *, key: bool = True) -> Self:
        """Draw the embedding.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.
        key : bool, default=True
            Whether to add the legend or colour bar.

        Returns
        -------
        EmbeddingDisplay
            This display.
        """
        return self._draw(ax, key)

    def _tag(self, points: Array, names: Array | None, note: Any) -> None:
        """Write the names of the rows, and keep count in the `note` of any that have no room."""
        from ._tags import Tags

        if points.shape[1] == 1:  # The names point to the base of the histograms.
            points = np.column_stack([points, np.zeros(len(points))])
        self._tags = Tags(self.ax_, points)
        named = np.zeros(0, int)
        if names is not None:
            named = _outermost(points, np.flatnonzero(names != ""))
            tried = named[:MOST_NAMES]
            narrow = _canvas.is_narrow(self.ax_)
            texts = [_canvas.tidy(name, 16 if narrow else 24) for name in names[tried]]
            size = "xx-small" if narrow else "x-small"
            self.labels_ = self._tags.add(texts, points[tried], size=size, color="0.25")
        self._tags.count_in(note, len(named[MOST_NAMES:]))

    def _draw(self, ax: Any, key: bool, remark: str = "", tagged: bool = False) -> Self:
        points = self.scores[:, self.components]
        marks = self._marks
        names = [self._axis_label(axis) for axis in self.components]
        if len(names) == 1 and marks.groups:
            names.append("Share of rows" if marks.plain else "Share of the class's rows")
        elif len(names) == 1:
            names.append(marks.name or "Value")
            points = np.column_stack([points, marks.values])
        kept = np.isfinite(points).all(axis=1)
        if not kept.any():
            raise NonFiniteError("Every row has a missing score, so there is nothing to draw.")
        gaps = "" if kept.all() else f"Rows with a missing value, not drawn: {(~kept).sum():,}"
        self.ax_ = _canvas.panel(ax)
        self.figure_ = self.ax_.figure
        legend_letters = 0
        if key and not _canvas.is_narrow(self.ax_):
            legend_letters = max((len(group.name) for group in marks.groups), default=0)
        _canvas.label(self.ax_, self.title, *names, beside=legend_letters)
        points = points[kept]
        marks = marks.take(kept)
        if points.shape[1] == 1:
            self.artist_: Any = _histograms(self.ax_, points[:, 0], marks)
        else:
            self.artist_ = marks.scatter(self.ax_, points)
        if self.equal_scale and len(self.components) == 2:
            _canvas.equal_scale(self.ax_)
        self.ellipses_: list[Any] = []
        about_ellipses = ""
        if self.ellipses:
            self.ellipses_, about_ellipses = _ellipses.draw(self.ax_, points, marks)
        tagged = tagged or marks.names is not None
        is_over = round(np.nansum(self.shares[self.components]), 3) > 1
        about_shares = self.remark or (_canvas.OVER_100 if is_over else "")
        lines = [remark, about_shares, about_ellipses, marks.caption(), gaps]
        if tagged:
            lines.append(" ")  # This line will count the names that have no room.
        note = _canvas.note(self.ax_, *lines)
        self.labels_ = []
        if tagged:
            self._tag(points, marks.names, note)
        self.key_ = marks.key(self.ax_, self.artist_) if key else None
        return self
