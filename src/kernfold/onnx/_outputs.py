"""The outputs of each kind of estimator, in the shapes that skl2onnx uses for scikit-learn's."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx.common import data_types
from sklearn.base import ClassifierMixin

from .. import compat
from .._arrays import Array, shares
from .._methods.discriminant.quadratic import QuadraticModel
from .._methods.discriminant.scores import difference
from ..errors import InvalidInputError, InvalidParameterError
from . import _models
from ._graph import Symbol


def _fits_int64(label: Any) -> bool:
    return isinstance(label, int | float) and abs(label) < 2**63 and label == int(label)


def labels_of(model: Any, options: dict[str, Any]) -> Array:
    """Return the classes as int64 or text, which ONNX has, or with "nocl" their positions."""
    if options.get("nocl"):
        return np.arange(len(model.classes_), dtype=np.int64)
    names = model.classes_.tolist()
    if all(isinstance(name, str) for name in names):
        return np.array(names, object)
    are_times = model.classes_.dtype.kind in "mM"  # which `tolist` may turn into integers
    if not are_times and all(map(_fits_int64, names)):
        return np.array(names, np.int64)
    raise InvalidInputError(
        f"The labels of an ONNX model are text or 64-bit whole numbers, and the classes are such "
        f"as {model.classes_[-1]!r}. Fit to y.astype(str), or to the numbers of a LabelEncoder."
    )


def label_type(model: Any, options: dict[str, Any]) -> Any:
    """Return skl2onnx's type for those labels."""
    is_text = labels_of(model, options).dtype == object
    return data_types.StringTensorType if is_text else data_types.Int64TensorType


def _no_class(labels: Array) -> Any:
    """Return "" for text and −1 for numbers, or the nearest such label that no class has."""
    candidates: Iterator[Any]
    if labels.dtype == object:
        candidates = ("?" * length for length in itertools.count())
    else:
        candidates = itertools.count(-1, -1)
    return next(label for label in candidates if label not in labels)


def most_likely(model: Any, scores: Symbol, options: dict[str, Any]) -> Symbol:
    """Return the label of each row's largest score, and that of no class where they are NaN."""
    graph = scores.graph
    labels = labels_of(model, options)
    names = np.array([_no_class(labels), *labels], labels.dtype)
    first = scores[:, :1].reshape(-1)
    is_number = np.maximum(first > -1, first < 1)  # only NaN fails both comparisons
    best = graph.node("ArgMax", scores, axis=1, keepdims=0).cast(TensorProto.DOUBLE)
    # Place 0 of `names` is the label of no class, and class c has place c + 1.
    places = ((best + 1) * is_number).cast(TensorProto.INT64)
    table = graph.node("Constant", value=numpy_helper.from_array(names))
    return graph.node("Gather", table, places)


def _features(model: Any, x: Symbol) -> Symbol:
    """Return what the model works on: standardised as at the command line, or on kernel axes."""
    source = getattr(model, "_source_", None)
    if source is not None and source.relative:
        x = shares(x)
    if source is not None and source.shift is not None:
        x = (x - source.shift) / source.scale
    return _models.scores(model._axes_, x) if hasattr(model, "_axes_") else x


def marked(values: Symbol, x: Symbol) -> Symbol:
    """Return the values, with NaN for each row of `x` that the estimator would refuse."""
    for block in (x, *x.graph.checked):
        # A finite number times 0 is 0, and any other gives NaN.
        zero_or_nan = x.graph.node("Flatten", block * 0).sum(1)
        values = values + zero_or_nan[:, None]
    return values


def transformed(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `transform`."""
    rows = _features(model, x)
    if isinstance(model, compat.LinearDiscriminantAnalysis):
        if not hasattr(model, "_projection_"):
            raise InvalidParameterError(
                "solver='lsqr' has no transform. Fit with solver='svd' or 'eigen'.", "solver"
            )
        scores = model._projection_(rows)
    elif isinstance(model, ClassifierMixin):
        scores = model._model_.projection(model.n_components_)(rows)
    else:
        scores = _models.scores(model._model_, rows)[:, : model._n_features_out]
    return [marked(scores, x)]


def classified(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `predict`, and `predict_proba` or, with "raw_scores", `decision_function`."""
    graph = x.graph
    rows = _features(model, x)
    scorer = _models.classifier(model._model_)
    scores = marked(scorer.scores(rows), x)
    labels = most_likely(model, scores, options)
    if not options.get("raw_scores"):
        return [labels, graph.node("Softmax", scores, axis=1)]
    if len(model.classes_) == 2:
        return [labels, difference(scores)[:, None] * np.array([-1.0, 1.0])]
    centered = hasattr(model, "_settings_") and model._settings_.centered
    if not centered:
        return [labels, marked(scorer.full_scores(rows), x)]
    if isinstance(model._model_, QuadraticModel):
        return [labels, graph.node("LogSoftmax", scores, axis=1)]
    return [labels, scores]


def detected(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `predict`, `decision_function` and `score_samples`, each as a column."""
    watched = model._watched()
    rows = _models.lagged(_features(model, x), model._lags_)
    statistic = _models.statistic(model._monitor(watched), watched, rows)
    scores = marked(-statistic[:, None], rows)
    margins = scores - model.offset_
    # A row is normal if its margin is neither NaN nor negative. Truth values are 0.0 and 1.0.
    is_number = margins < np.inf
    is_normal = is_number * (1 - (margins < 0))
    labels = (2 * is_normal - 1).cast(TensorProto.INT64)
    return [labels, margins, scores]
