"""`OneVsRestClassifier` and `OneVsOneClassifier` of kernfold's discriminants.

For one against the rest, skl2onnx takes the label from the members' probabilities. Those of a
discriminant soon round to 0 or 1, and then tie. So this converter takes the label from the log
odds, as scikit-learn does. For one against one, skl2onnx gives a class's position in place of its
label.
"""

import itertools
from typing import Any

import numpy as np

from .._estimators.base import Estimator
from . import _faults, _options, _outputs, _writing


def has_log_odds(model: Any) -> bool:
    """Tell whether a row has one label, and each member's decision function is its log odds."""
    ours = all(isinstance(_options.final(member), Estimator) for member in model.estimators_)
    return ours and not model.multilabel_


def one_against_the_rest(scope: Any, operator: Any, container: Any) -> None:
    """Write `predict`, and `predict_proba` or, with "raw_scores", `decision_function`."""
    model = operator.raw_operator
    options = scope.get_options(model)
    graph = _writing.start(scope, operator, container)
    pairs = [
        _writing.responses(scope, operator, graph, member, raw=True) for member in model.estimators_
    ]
    _options.share(scope, container)
    # With two classes there is one member, whose −s and s are the log odds of both.
    columns = pairs if len(model.classes_) == 2 else [pair[:, 1:] for pair in pairs]
    log_odds = graph.node("Concat", *columns, axis=1)
    labels = _outputs.most_likely(model, log_odds, options)
    # A member's probability is 1 / (1 + e⁻ˢ), whose logarithm is min(s, 0) − log(1 + exp(−|s|)).
    # The softmax of those logarithms scales the probabilities to sum to 1, and none underflows.
    log_proba = log_odds.clip(None, 0) - graph.node("Log", 1 + np.exp(-abs(log_odds)))
    second = log_odds if options.get("raw_scores") else graph.node("Softmax", log_proba, axis=1)
    _writing.finish(scope, operator, container, [labels, second])


def one_against_one(scope: Any, operator: Any, container: Any) -> None:
    """Write `predict`, and each class's votes with the scores that break their ties."""
    model = operator.raw_operator
    if model.pairwise_indices_ is not None:
        raise _faults.refusal(model, "each pair of classes takes its own part of the matrix")
    for member in model.estimators_:
        _faults.check_raw_scores(model, member)
    graph = _writing.start(scope, operator, container)
    columns = [
        _writing.responses(scope, operator, graph, member, raw=True)[:, -1:]
        for member in model.estimators_
    ]
    _options.share(scope, container)
    scores = graph.node("Concat", *columns, axis=1)
    # Row p of `first` and of `second` is the indicator of that class of pair p. Each pair's vote
    # goes to its first class, and moves to the second if the pair's score is positive.
    pairs = np.array(list(itertools.combinations(range(len(model.classes_)), 2)))
    first, second = np.eye(len(model.classes_))[pairs.T]
    votes = (scores > 0) @ (second - first) + first.sum(axis=0)
    confidences = scores @ (second - first)
    # This is scikit-learn's map into (−1/3, 1/3), which cannot overturn a vote.
    totals = votes + confidences / (3 * (abs(confidences) + 1))
    labels = _outputs.most_likely(model, totals, scope.get_options(model))
    _writing.finish(scope, operator, container, [labels, totals])
