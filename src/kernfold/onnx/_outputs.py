"""What each kind of estimator's graph gives, in the shapes that skl2onnx gives its peers'."""

import itertools
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from skl2onnx.common import data_types
from sklearn.base import ClassifierMixin

from .. import compat
from .._arrays import Array
from .._methods.discriminant.quadratic import QuadraticModel
from .._methods.discriminant.scores import difference
from ..errors import InvalidInputError, InvalidParameterError
from . import _models
from ._graph import Symbol


def labels_of(model: Any, options: dict[str, Any]) -> Array:
    """Return the classes as int64 or text, which ONNX has, or with "nocl" their positions."""
    if options.get("nocl"):
        return np.arange(len(model.classes_), dtype=np.int64)
    names = model.classes_.tolist()
    if all(isinstance(name, str) for name in names):
        return np.array(names, object)
    numbers = all(isinstance(name, int | float) for name in names)
    numbers = numbers and model.classes_.dtype.kind not in "mM"  # a time may list as an integer
    if numbers and all(abs(name) < 2**63 and name == int(name) for name in names):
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
    is_text = labels.dtype == object
    candidates = ("?" * step if is_text else -1 - step for step in itertools.count())
    return next(label for label in candidates if label not in labels)


def most_likely(model: Any, scores: Symbol, options: dict[str, Any]) -> Symbol:
    """Return the label of each row's largest score, and that of no class where they are NaN."""
    graph = scores.graph
    labels = labels_of(model, options)
    names = np.array([_no_class(labels), *labels], labels.dtype)
    first = scores[:, :1].reshape(-1)
    is_number = np.maximum(first > -1, first < 1)
    best = graph.node("ArgMax", scores, axis=1, keepdims=0).cast(TensorProto.DOUBLE)
    places = ((best + 1) * is_number).cast(TensorProto.INT64)
    return graph.node(
        "Gather", graph.node("Constant", value=numpy_helper.from_array(names)), places
    )


def _features(model: Any, x: Symbol) -> Symbol:
    """Return what the model works on: standardised as at the command line, or on kernel axes."""
    if (source := getattr(model, "_source_", None)) is not None and source.shift is not None:
        x = (x - source.shift) / source.scale
    return _models.scores(model._axes_, x) if hasattr(model, "_axes_") else x


def marked(values: Symbol, x: Symbol) -> Symbol:
    """Return the values, with NaN for each row of `x` that the estimator would refuse."""
    for block in (x, *x.graph.checked):
        values = values + x.graph.node("Flatten", block * 0).sum(1)[:, None]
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
    graph, rows, scorer = x.graph, _features(model, x), _models.classifier(model._model_)
    scores = marked(scorer.scores(rows), x)
    labels = most_likely(model, scores, options)
    if not options.get("raw_scores"):
        return [labels, graph.node("Softmax", scores, axis=1)]
    if len(model.classes_) == 2:
        return [labels, difference(scores)[:, None] * np.array([-1.0, 1.0])]
    centered = hasattr(model, "_settings_") and model._settings_.centered
    if centered and isinstance(model._model_, QuadraticModel):
        return [labels, graph.node("LogSoftmax", scores, axis=1)]
    return [labels, scores if centered else marked(scorer.full_scores(rows), x)]


def judged(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `predict`, `decision_function` and `score_samples`, each as a column."""
    monitor, which = model._monitor(model._watched())
    scores = marked(-_models.statistic(monitor, which, _features(model, x))[:, None], x)
    margins = scores - model.offset_
    normal = (margins < np.inf) * (1 - (margins < 0))  # which NaN is not
    return [(2 * normal - 1).cast(TensorProto.INT64), margins, scores]
