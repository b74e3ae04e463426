"""What each kind of estimator's graph gives, in the shapes that skl2onnx gives its peers'."""

from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from sklearn.base import ClassifierMixin

from .. import compat
from .._arrays import Array
from .._methods.discriminant.scores import difference
from ..errors import InvalidInputError, InvalidParameterError
from . import _models
from ._graph import Symbol


def labels_of(model: Any) -> Array:
    """Return the classes as int64 or text, which are the labels that ONNX has."""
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


def _features(model: Any, x: Symbol) -> Symbol:
    """Return what the model works on: standardised as at the command line, or on kernel axes."""
    if (source := getattr(model, "_source_", None)) is not None and source.shift is not None:
        x = (x - source.shift) / source.scale
    return _models.scores(model._axes_, x) if hasattr(model, "_axes_") else x


def _marked(values: Symbol, x: Symbol) -> Symbol:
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
    return [_marked(scores, x)]


def classified(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `predict`, and `predict_proba` or, with "raw_scores", `decision_function`."""
    graph, rows, scorer = x.graph, _features(model, x), _models.classifier(model._model_)
    scores = _marked(scorer.scores(rows), x)
    names = graph.node("Constant", value=numpy_helper.from_array(labels_of(model)))
    labels = graph.node("Gather", names, graph.node("ArgMax", scores, axis=1, keepdims=0))
    if not options.get("raw_scores"):
        return [labels, graph.node("Softmax", scores, axis=1)]
    if len(model.classes_) == 2:
        return [labels, difference(scores)[:, None] * np.array([-1.0, 1.0])]
    centered = hasattr(model, "_settings_") and model._settings_.centered
    return [labels, scores if centered else _marked(scorer.full_scores(rows), x)]


def judged(model: Any, x: Symbol, options: dict[str, Any]) -> list[Symbol]:
    """Return `predict`, `decision_function` and `score_samples`, each as a column."""
    monitor, which = model._monitor(model._watched())
    scores = _marked(-_models.statistic(monitor, which, _features(model, x))[:, None], x)
    margins = scores - model.offset_
    normal = (margins < np.inf) * (1 - (margins < 0))  # which NaN is not
    return [(2 * normal - 1).cast(TensorProto.INT64), margins, scores]
