"""The regions in which a classifier predicts each class."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .. import _checks
from .._arrays import Array
from .._estimators import pipelines
from .._estimators.lda import LinearClassifier, LinearDiscriminantAnalysis
from .._estimators.validation import labels
from .._methods.discriminant.scores import log_of
from ..errors import DimensionMismatchError, InvalidInputError
from . import _canvas, _inputs, _models
from ._embedding import EmbeddingDisplay
from ._marks import Marks, marks_of

_CELLS = 400
"""The cells along each axis of the grid on which the classifier is evaluated."""

_Rule = Callable[[Array], Array]
"""Takes points of the picture, and returns the place of each one's class in `classes_`."""


def _class_marks(y: Any, n: int, classes: Array) -> Marks:
    if y is None:
        raise _checks.refuse("y", y, "the class of each row")
    return marks_of(y, n, kind="class", known=classes)


def _rule_of(classifier: Any, like: Any) -> _Rule:
    """Return the rule of a classifier that takes the picture's axes as a table such as `like`."""

    def rule(points: Array) -> Array:
        if hasattr(like, "columns"):
            points = type(like)(dict(zip(like.columns, points.T, strict=True)))
        found, codes = np.unique(classifier.predict(points), return_inverse=True)
        return labels.places(found, classifier.classes_)[codes]

    return rule


def _nearest_centroid(model: LinearClassifier, points: Array) -> Array:
    """Classify points on the leading discriminant axes, as ``predict(rank=...)`` does."""
    centroids = model._model_.centroids[:, : points.shape[1]]
    # The posterior's log is log prior − ‖x − c‖² / 2, and ‖x‖² is the same for every class.
    bias = log_of(model.priors_) - np.vecdot(centroids, centroids) / 2
    parts = np.array_split(points, 1 + len(centroids) // 20)
    return np.concatenate([(part @ centroids.T + bias).argmax(axis=1) for part in parts])


def _view(estimator: Any, X: Any, y: Any, marks: Marks) -> tuple[EmbeddingDisplay, _Rule, str]:
    """Choose the axes. Return the rows on them, the rule there, and a remark for the figure."""
    model = pipelines.last_step(estimator)
    some, marks = marks.thin(X)
    inner = pipelines.last_input(estimator, some)[0]
    for classifier, rows in ((estimator, some), (model, inner)):
        if rows.shape[1] <= 2:
            names = _inputs.column_names(rows, 2) if rows is some else None
            return EmbeddingDisplay(rows, marks, axis_names=names), _rule_of(classifier, rows), ""
    if isinstance(model, LinearClassifier):
        shown = min(2, model.n_components_)
        total = len(model._model_.shares)
        remark = ""
        if shown < total:
            remark = f"The regions use only {shown} of the {total} discriminant axes"
        embedding = EmbeddingDisplay._of(model, inner, marks)
        return embedding, lambda points: _nearest_centroid(model, points), remark
    everything = pipelines.last_input(estimator, X)[0]
    axes = LinearDiscriminantAnalysis().fit(everything, y)
    scores = _inputs.columns(axes.transform(everything), "X")[:, :2]
    copy = clone(model).fit(scores, labels.column(y, "y"))
    if not np.array_equal(copy.classes_, model.classes_):
        raise InvalidInputError(
            "To draw this model it is fitted again on two axes, which needs rows of each of its "
            f"classes and of no other: it has {model.classes_}, and y has {copy.classes_}."
        )
    remark = "The regions come from a copy of the model\nthat was fitted to these axes alone"
    return EmbeddingDisplay._of(axes, inner, marks), _rule_of(copy, scores), remark


def _limits(values: Array) -> tuple[float, float]:
    low = values.min()
    high = values.max()
    margin = 0.06 * (high - low) or max(0.5, 1e-6 * abs(low))
    return low - margin, high + margin


def _centres(ends: tuple[float, float], count: int) -> Array:
    """Return the centres of `count` equal cells that fill the space between two ends."""
    return np.linspace(*ends, 2 * count + 1)[1::2]


class DecisionRegionDisplay:
    """Rows coloured by their true class, over the region where each class is predicted.

    Parameters
    ----------
    points : array-like of shape (n, 2) or (n, 1)
        With one axis, the regions are bands behind a histogram of each class.
    y : array-like of shape (n,)
    classes : array-like of shape (C,)
    regions : array-like of int, of shape (rows, columns)
        The place in `classes` of the prediction in each cell of a grid, lowest row first. For one
        axis it has one row.
    limits : array-like of shape (2, 2) or (1, 2)
        Where the grid begins and ends on each axis.
    axis_names : sequence of str, default=None
    title : str, default="Decision regions"

    Attributes
    ----------
    embedding : EmbeddingDisplay
        The rows.
    image_ : AxesImage
        The regions.
    ax_ : Axes
    figure_ : Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kernfold import QDA
    >>> from kernfold.plot import DecisionRegionDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> petals = X[:, 2:]
    >>> DecisionRegionDisplay.from_estimator(QDA().fit(petals, y), petals, y).ax_.get_title()
    'Decision regions of QDA'
    """

    def __init__(
        self,
        points: Any,
        y: Any,
        *,
        classes: Any,
        regions: Any,
        limits: Any,
        axis_names: Sequence[str] | None = None,
        title: str = "Decision regions",
    ) -> None:
        points, y = _inputs.together(points=points, y=y)
        points = _inputs.columns(points, "points")
        self.classes = np.array(classes)
        marks = _class_marks(y, len(points), self.classes)
        self.embedding = EmbeddingDisplay(points, marks, axis_names=axis_names, title=title)
        self.limits = _inputs.numbers(limits, "limits")
        cells = _inputs.numbers(regions, "regions")
        if cells.ndim != 2 or not np.isin(cells, np.arange(len(self.classes))).all():
            raise InvalidInputError("regions must be a 2D grid of places in classes, from 0.")
        if points.shape[1] > 2 or self.limits.shape != (points.shape[1], 2):
            raise DimensionMismatchError(
                f"points has shape {points.shape} and limits {self.limits.shape}. Give one or two "
                "columns, and a start and an end for each."
            )
        self.regions = cells.astype(np.intp)
        self._remark = ""

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: Any, *, ax: Any = None) -> Self:
        """Draw the regions of a fitted classifier.

        With one or two features, or a pipeline that passes one or two to its last step, the regions
        are those of `predict`. With more, the axes are the first two discriminant axes. There LDA
        shows ``predict(rank=2)``, which for up to three classes is `predict`, and any other
        classifier is fitted again to those two axes. The figure says so.

        Parameters
        ----------
        estimator : fitted classifier or pipeline
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        ax : Axes, default=None
            None makes a figure with pyplot.

        Returns
        -------
        DecisionRegionDisplay
        """
        model = _models.fitted(estimator, "classes_", "a classifier")
        X, y = _inputs.together(X=X, y=y)
        X = _inputs.indexable(X)
        marks = _class_marks(y, X.shape[0], model.classes_)
        embedding, rule, remark = _view(estimator, X, y, marks)
        points = embedding.scores[:, :2]
        limits = [_limits(values) for values in points[np.isfinite(points).all(axis=1)].T]
        centres = [_centres(ends, _CELLS) for ends in limits]
        grid = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, len(limits))
        regions = rule(grid).reshape(-1, _CELLS)
        display = cls(
            points, embedding._marks, classes=model.classes_, regions=regions, limits=limits
        )
        embedding.title = f"Decision regions of {_models.title(model)}"
        display.embedding = embedding
        display._remark = remark
        return display.plot(ax)

    def plot(self, ax: Any = None, *, key: bool = True) -> Self:
        """Draw the regions and the rows.

        Parameters
        ----------
        ax : Axes, default=None
            None makes a figure with pyplot.
        key : bool, default=True
            Whether to add the legend.

        Returns
        -------
        DecisionRegionDisplay
            This display.
        """
        from matplotlib.colors import to_rgba_array

        self.ax_ = self.embedding._draw(_canvas.panel(ax), key, self._remark).ax_
        self.figure_ = self.ax_.figure
        marks = self.embedding._marks
        tints = to_rgba_array([marks.groups[place].color for place in marks.known], 0.2)
        extent: Any = (*self.limits.ravel(), *self.ax_.get_ylim())[:4]
        place: dict[str, Any] = {"extent": extent, "origin": "lower", "zorder": 0}
        self.image_ = self.ax_.imshow(tints[self.regions], aspect="auto", **place)
        # Two classes may share a colour, so each region gets an outline.
        cells = self.regions.repeat(2, axis=0) if len(self.regions) == 1 else self.regions
        across = _centres(extent[:2], cells.shape[1])
        up = _centres(extent[2:], len(cells))
        up[[0, -1]] = extent[2:]
        for code in np.unique(cells)[1:]:
            self.ax_.contour(across, up, cells == code, [0.5], colors="0.3", linewidths=0.6)
        self.ax_.set(xlim=extent[:2], ylim=extent[2:])
        return self
