"""The centred kernel matrix as a heat map."""

from typing import Any, Self

import numpy as np

from .._estimators import pipelines
from ..errors import DimensionMismatchError
from . import _canvas, _inputs, _models
from ._marks import Marks, marks_of, sampled

_MOST_ROWS = 1000
"""More rows than the heat map has pixels."""


class KernelMatrixDisplay:
    """A centred kernel matrix, with similar rows next to each other.

    Rows are ordered by label, and within a label by the first component. Above 1,000 rows a fixed
    random sample is drawn.

    Parameters
    ----------
    matrix : array-like of shape (n, n)
    labels : array-like of shape (n,), default=None
        A class or a number for each row.
    scores : array-like of shape (n,) or (n, k), default=None
        The first column orders the rows that `labels` leaves tied.
    color_name : str, default=None
    color_type : {"auto", "class", "number"}, default="auto"
        What `labels` stands for and how to read it, as in `EmbeddingDisplay`.
    title : str, default="Centred kernel matrix"

    Attributes
    ----------
    matrix : ndarray of shape (m, m)
        As it is drawn.
    image_ : AxesImage
    key_ : Colorbar or None
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from kernfold.plot import KernelMatrixDisplay
    >>> matrix = [[1, -2, 1], [-2, 4, -2], [1, -2, 1]]
    >>> KernelMatrixDisplay(matrix, ["a", "b", "a"]).plot().matrix
    array([[ 1.,  1., -2.],
           [ 1.,  1., -2.],
           [-2., -2.,  4.]])
    """

    def __init__(
        self,
        matrix: Any,
        labels: Any = None,
        *,
        scores: Any = None,
        color_name: str | None = None,
        color_type: str = "auto",
        title: str = "Centred kernel matrix",
    ) -> None:
        matrix, labels, scores = _inputs.together(matrix=matrix, labels=labels, scores=scores)
        matrix = _inputs.indexable(matrix)
        n = matrix.shape[0]
        first = np.zeros(n) if scores is None else _inputs.columns(scores, "scores")[:, 0]
        if matrix.shape != (n, n) or len(first) != n:
            raise DimensionMismatchError(
                f"matrix has shape {tuple(matrix.shape)}, for {len(first)} rows. Give a square "
                "matrix, and scores for the same rows or none."
            )
        marks = marks_of(labels, n, color_name, color_type)
        rows = marks.sample(_MOST_ROWS)
        order = np.lexsort((first[rows], marks.values[rows]))
        some = _inputs.columns(_inputs.take(matrix, rows), "matrix")
        self.matrix = some[np.ix_(order, rows[order])]
        self.title = title
        self._marks = marks.take(rows[order])
        if marks.plain:
            self._order = "Rows" if scores is None else "Rows, by component 1"
        else:
            self._order = f"Rows, by {marks.name or ('class' if marks.groups else 'value')}"

    @classmethod
    def _of(cls, model: Any, X: Any, marks: Marks) -> Self:
        """Compute the matrix of rows that are sampled already, and do not draw yet."""
        return cls(model._centred_kernel(X), marks, scores=model.transform(X))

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
        """Draw the kernel values between some rows, centred with the training means.

        Parameters
        ----------
        estimator : fitted KernelPCA, or a pipeline that ends in one
        X : array-like of shape (n, d)
            Only the matrix of the rows that are drawn is computed.
        y : array-like of shape (n,), default=None
            A class or a number to order the rows by. None orders them by the first component.
        color_name : str, default=None
        color_type : {"auto", "class", "number"}, default="auto"
            What `y` stands for and how to read it, as in `EmbeddingDisplay`.
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        KernelMatrixDisplay
        """
        model = _models.fitted(estimator, "_centred_kernel", "a KernelPCA from kernfold")
        some, marks = sampled(X, y, color_name, color_type, _MOST_ROWS)
        return cls._of(model, pipelines.last_input(estimator, some)[0], marks).plot(ax)

    def plot(self, ax: Any = None, *, key: bool = True) -> Self:
        """Draw the heat map, on a scale that is white at zero.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.
        key : bool, default=True
            Whether to add the colour bar.

        Returns
        -------
        KernelMatrixDisplay
            This display.
        """
        self.ax_ = _canvas.panel(ax, (5.8, 4.8))
        self.figure_ = self.ax_.figure
        peak = np.abs(self.matrix).max(where=np.isfinite(self.matrix), initial=0) or 1
        self.image_ = self.ax_.imshow(self.matrix, cmap="RdBu_r", vmin=-peak, vmax=peak)
        self.key_ = None
        if key:
            # An inset follows the square image, where a bar of its own would fill the whole cell.
            strip = self.ax_.inset_axes((1.03, 0, 0.04, 1))
            self.key_ = self.figure_.colorbar(self.image_, strip, label="Centred kernel value")
        _canvas.label(self.ax_, self.title, self._order, self._order)
        _canvas.note(self.ax_, self._marks.caption())
        self._mark_classes()
        return self

    def _mark_classes(self) -> None:
        """Rule a line between the classes, and name each at the middle of its block."""
        marks = self._marks
        self.ax_.set(xticks=[], yticks=[])
        if marks.plain or not marks.groups:
            return
        places, starts, counts = np.unique(marks.values, return_index=True, return_counts=True)
        names = [marks.groups[place].name for place in places]
        middles = starts + (counts - 1) / 2
        style = {"size": "small" if len(names) <= 15 else "xx-small", **_canvas.PLAIN}
        self.ax_.set_yticks(middles, names, **style)
        rotation = 90 if len("".join(names)) > 24 else 0
        self.ax_.set_xticks(middles, names, rotation=rotation, **style)
        for start in starts[1:]:
            self.ax_.axhline(start - 0.5, color="0.2", linewidth=0.5)
            self.ax_.axvline(start - 0.5, color="0.2", linewidth=0.5)
