"""The data beside its embedding."""

from typing import Any, Self

import numpy as np

from ..errors import DimensionMismatchError
from . import _canvas, _inputs
from ._embedding import EmbeddingDisplay
from ._marks import marks_of, sampled


class DataEmbeddingDisplay:
    """The data in three dimensions, on the left, and its embedding.

    Data with fewer than three columns is drawn flat. Of more, the first three are drawn.

    Parameters
    ----------
    data : array-like of shape (n, d)
        The column names of a data frame go on the axes.
    scores : array-like of shape (n, k)
    color : array-like of shape (n,), default=None
        A label or a number for each row.
    shares : array-like of shape (k,), default=None
    color_name : str, default=None
    color_type : {"auto", "class", "number"}, default="auto"
    title : str, default="Embedding"
        As in `EmbeddingDisplay`.

    Attributes
    ----------
    data : ndarray of shape (m, min(d, 3))
        The rows that are drawn.
    embedding : EmbeddingDisplay
        The right panel.
    ax_ : ndarray of Axes, of shape (2,)
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import make_swiss_roll
    >>> from kernfold import KernelPCA
    >>> from kernfold.plot import DataEmbeddingDisplay
    >>> X, position = make_swiss_roll(200, random_state=0)
    >>> display = DataEmbeddingDisplay.from_estimator(KernelPCA(gamma=0.01).fit(X), X, position)
    >>> display.ax_[0].view_init(elev=10, azim=-80)
    """

    def __init__(
        self,
        data: Any,
        scores: Any,
        color: Any = None,
        *,
        shares: Any = None,
        color_name: str | None = None,
        color_type: str = "auto",
        title: str = "Embedding",
    ) -> None:
        data, scores, color = _inputs.together(data=data, scores=scores, color=color)
        data = _inputs.indexable(data)
        scores = _inputs.columns(scores, "scores")
        n, self._width = data.shape
        if n != len(scores):
            raise DimensionMismatchError(
                f"data has {n} rows and scores has {len(scores)}. Give the scores of those rows."
            )
        marks = marks_of(color, n, color_name, color_type)
        self.embedding = EmbeddingDisplay(scores, marks, shares=shares, title=title)
        some, self._marks = marks.thin(data)
        self._names = _inputs.column_names(data, 3)
        self.data = _inputs.columns(getattr(some, "iloc", some)[:, :3], "data")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        color_name: str | None = None,
        color_type: str = "auto",
        ax: Any = None,
    ) -> Self:
        """Draw rows beside their projection by a fitted model.

        Parameters
        ----------
        estimator : fitted transformer or pipeline
        X : array-like of shape (n, d)
        y : array-like of shape (n,), default=None
            A label or a number for each row.
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            What `y` stands for and how to read it, as in `EmbeddingDisplay`.
        ax : Axes or two Axes, default=None
            As in `plot`.

        Returns
        -------
        DataEmbeddingDisplay
        """
        some, marks = sampled(X, y, color_name, color_type)
        embedding = EmbeddingDisplay._of(estimator, some, marks)
        display = cls(some, embedding.scores, marks)
        display.embedding = embedding
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the two panels.

        Parameters
        ----------
        ax : Axes or two Axes, default=None
            One Axes gives its place to the two panels. Of two, the first needs
            ``projection="3d"`` for three columns. None makes a figure with pyplot.

        Returns
        -------
        DataEmbeddingDisplay
            This display.
        """
        solid = self._width >= 3
        self.ax_ = _canvas.panels(ax, (10.5, 4.4), (1, 2), "3d" if solid else None)[0]
        left = self.ax_[0]
        marks = self._marks
        if solid:
            kept = np.flatnonzero(np.isfinite(self.data).all(axis=1))
            marks.take(kept).scatter(left, self.data[kept])
            title = "Data" if self._width == 3 else f"Data: the first 3 of {self._width:,} columns"
            _canvas.label(left, title, *(_canvas.tidy(name, 30) for name in self._names))
            left.locator_params(nbins=4)
            left.set_box_aspect((1, 1, 1))
        else:
            flat = EmbeddingDisplay(self.data, marks, axis_names=self._names, title="Data")
            flat.plot(left, key=False)
        self.figure_ = self.embedding.plot(self.ax_[1]).figure_
        return self
