"""`CalibratedClassifierCV` around kernfold's estimators, or after them in a pipeline.

skl2onnx's own converter has three faults. It gives a pipeline's probabilities to a curve that was
fitted to its decision function. It takes the nearest knot of an isotonic curve, where scikit-learn
interpolates. And it does not support temperature scaling.
"""

from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn.frozen import FrozenEstimator

from .._arrays import dense
from . import _faults, _options, _outputs, _writing
from ._graph import Symbol

_LEAST_PROBABILITY = 1e-12
"""What scikit-learn adds to a probability before temperature scaling takes its logarithm."""


def _sigmoid(calibrator: Any, scores: Symbol) -> Symbol:
    return 1 / (1 + np.exp(scores * float(calibrator.a_) + float(calibrator.b_)))


def _isotonic(calibrator: Any, scores: Symbol) -> Symbol:
    """Interpolate between the knots. A flat stretch keeps its exact height, and so its ties."""
    knots = calibrator.X_thresholds_.astype(np.float64)
    heights = calibrator.y_thresholds_.astype(np.float64)
    if len(knots) == 1:
        return 0 * scores + heights[0]
    knots_below = (scores > knots[:-1]).sum(1)[:, None]
    interval = (knots_below - 1).clip(0, None).cast(TensorProto.INT64)
    slopes = np.diff(heights) / np.diff(knots)
    start = scores.graph.node("Gather", knots, interval)
    height = scores.graph.node("Gather", heights, interval)
    slope = scores.graph.node("Gather", slopes, interval)
    return height + slope * (scores.clip(knots[0], knots[-1]) - start)


_CURVES = {"sigmoid": _sigmoid, "isotonic": _isotonic}


def _two_classes(second: Symbol) -> Symbol:
    """Return the probabilities of both classes, from the column of the second."""
    return second.graph.node("Concat", 1 - second, second, axis=1)


def _tempered(fold: Any, responses: Symbol, raw: bool) -> Symbol:
    """Return one fold's probabilities under temperature scaling, which is softmax(β logits)."""
    graph = responses.graph
    if raw and len(fold.classes) == 2:
        logits = responses[:, -1:] * np.array([-1.0, 1.0])
    elif raw:
        logits = responses
    else:
        proba = _two_classes(responses[:, -1:]) if len(fold.classes) == 2 else responses
        logits = graph.node("Log", proba + _LEAST_PROBABILITY)
    return graph.node("Softmax", logits * float(fold.calibrators[0].beta_), axis=1)


def _calibrated(fold: Any, responses: Symbol, raw: bool) -> Symbol:
    """Return one fold's probabilities, from its decision function if `raw`."""
    if fold.method == "temperature":
        return _tempered(fold, responses, raw)
    curve = _CURVES[fold.method]
    if len(fold.classes) == 2:
        return _two_classes(curve(fold.calibrators[0], responses[:, -1:]))
    columns = [
        curve(calibrator, responses[:, c : c + 1]) for c, calibrator in enumerate(fold.calibrators)
    ]
    proba = responses.graph.node("Concat", *columns, axis=1)
    totals = proba.sum(1)[:, None]
    # Where every curve gives 0, the classes are equally likely.
    return np.where(totals > 0, proba / totals, 1 / len(columns))  # type: ignore[return-value]


def _linear_scores(member: Any, x: Symbol) -> Symbol:
    """Return the decision function. In float64, skl2onnx's own nodes refuse an empty batch."""
    weights = np.atleast_2d(dense(member.coef_)).astype(np.float64)
    return x @ weights.T + np.asarray(member.intercept_, np.float64)


def member_of(fold: Any) -> Any:
    """Return the classifier that a fold calibrates, out of any `FrozenEstimator`."""
    member = fold.estimator
    while isinstance(member, FrozenEstimator):
        member = member.estimator
    return member


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Write `predict` and `predict_proba`, which is the mean of the folds' probabilities."""
    model = operator.raw_operator
    if model.method != "temperature" and model.method not in _CURVES:
        raise _faults.refusal(model, f"its method {model.method!r} has no graph")
    graph = _writing.start(scope, operator, container)
    folds = []
    for fold in model.calibrated_classifiers_:
        member = member_of(fold)
        _faults.check_classes(model, [member])
        raw = hasattr(member, "decision_function")
        if raw:
            _faults.check_raw_scores(model, member)
        if type(member) in _faults.LINEAR_CLASSIFIERS and len(operator.inputs) == 1:
            responses = _linear_scores(member, _writing.read(graph, operator.inputs[0]))
        else:
            responses = _writing.responses(scope, operator, graph, member, raw)
        calibrated = _calibrated(fold, responses, raw)
        folds.append(_outputs.marked(calibrated, responses))
    _options.share(scope, container)
    proba = graph.node("Sum", *folds) / len(folds)
    labels = _outputs.most_likely(model, proba, scope.get_options(model))
    _writing.finish(scope, operator, container, [labels, proba])
