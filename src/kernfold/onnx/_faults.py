"""Checks that refuse a meta-estimator whose graph from skl2onnx would give other answers."""

from collections.abc import Iterable
from typing import Any

from skl2onnx.common.data_types import DoubleTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC

from .._estimators.base import Estimator
from ..errors import InvalidParameterError
from ._options import final

LINEAR_CLASSIFIERS = (
    LinearDiscriminantAnalysis,
    LinearSVC,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
"""The classifiers of scikit-learn whose "raw_scores" the tests hold to `decision_function`."""

_WITHOUT_POSITIONS = (
    AdaBoostClassifier,
    BaggingClassifier,
    CalibratedClassifierCV,
    OneVsRestClassifier,
    StackingClassifier,
    VotingClassifier,
)
"""Those whose converter in skl2onnx ignores "nocl", or raises an error that names no remedy."""


def refusal(model: Any, cause: str, remedy: str = "Deploy it by pickle.") -> InvalidParameterError:
    """Return the error for a meta-estimator that cannot be exported."""
    message = f"This {type(model).__name__} cannot be exported to ONNX: {cause}. {remedy}"
    return InvalidParameterError(message, "model")


def has_known_scores(member: Any) -> bool:
    """Tell whether a member's graph is known to give its `decision_function`."""
    last = final(member)
    return isinstance(last, Estimator) or type(last) in LINEAR_CLASSIFIERS


def check_raw_scores(model: Any, member: Any) -> None:
    """Refuse a model that needs a member's `decision_function`, unless its graph gives that."""
    if not has_known_scores(member):
        last = final(member)
        known = ", ".join(kind.__name__ for kind in LINEAR_CLASSIFIERS)
        raise refusal(
            model,
            f"it needs the decision_function of a {type(last).__name__}, and a graph is only known "
            f"to give that of kernfold's classifiers and of {known}",
            "Use one of those, or deploy it by pickle.",
        )


def check_classes(model: Any, members: Iterable[Any]) -> None:
    """Refuse a model if the columns of a member's probabilities are not those of its own."""
    if any(len(member.classes_) != len(model.classes_) for member in members):
        raise refusal(
            model,
            "one of its members was fitted to rows that lack a class",
            "Give every member all the classes, or deploy it by pickle.",
        )


def _gives_positions(model: Any) -> bool:
    """Tell whether skl2onnx honours "nocl", which asks for positions in place of labels."""
    if isinstance(model, MultiOutputClassifier):
        # If its classes are text, skl2onnx declares the output as text even for positions.
        return all(member.classes_.dtype.kind not in "OSU" for member in model.estimators_)
    return not isinstance(model, _WITHOUT_POSITIONS)


def check_request(scope: Any, operator: Any) -> None:
    """Refuse an option or a type of input that skl2onnx's own converter would get wrong."""
    model = operator.raw_operator
    if scope.get_options(model).get("nocl") and not _gives_positions(model):
        raise refusal(
            model,
            'skl2onnx cannot give the positions of its classes, for which "nocl" asks',
            "Leave out that option, or fit it to the positions in place of the labels.",
        )
    is_double = any(isinstance(each.type, DoubleTensorType) for each in operator.inputs)
    if is_double and isinstance(model, AdaBoostClassifier):
        raise refusal(
            model,
            "for float64 rows skl2onnx writes a graph that cannot be loaded",
            "Export it with a float32 example row, as in X[:1].astype(np.float32).",
        )


def _check_probabilities(model: Any, members: Iterable[Any]) -> None:
    for member in members:
        if not hasattr(member, "predict_proba"):
            name = type(final(member)).__name__
            cause = f"skl2onnx takes its labels from probabilities, and this {name} has none"
            raise refusal(model, cause, "Use a member with predict_proba, or deploy it by pickle.")


def _check_members(model: Any) -> None:
    _check_probabilities(model, model.estimators_)


def _check_threshold(model: Any) -> None:
    raise refusal(
        model,
        "skl2onnx leaves out the threshold",
        "Export its estimator_, and compare that graph's output with best_threshold_.",
    )


def _check_bagging(model: Any) -> None:
    _check_members(model)
    check_classes(model, model.estimators_)


def _check_voting(model: Any) -> None:
    _check_members(model)
    if model.weights is not None and len(model.weights) != len(model.estimators_):
        raise refusal(
            model,
            "skl2onnx counts the weight of a member that was dropped",
            "Leave out that member and its weight.",
        )


def _check_stacking(model: Any) -> None:
    _check_probabilities(model, [model.final_estimator_])
    for method in model.stack_method_:
        if method == "predict" or (method == "decision_function" and len(model.classes_) == 2):
            raise refusal(
                model,
                f"skl2onnx gives the final estimator other columns than those of {method}",
                'Fit it with stack_method="predict_proba".',
            )


def _check_multi_output(model: Any) -> None:
    if isinstance(model.estimators_[0], Pipeline):
        remedy = "Put the earlier steps before it, or export each of its estimators_."
        raise refusal(model, "skl2onnx takes no pipeline as its member", remedy)


CHECKS = {
    TunedThresholdClassifierCV: _check_threshold,
    AdaBoostClassifier: _check_members,
    OneVsRestClassifier: _check_members,
    BaggingClassifier: _check_bagging,
    VotingClassifier: _check_voting,
    StackingClassifier: _check_stacking,
    MultiOutputClassifier: _check_multi_output,
}
"""The check for each kind of meta-estimator, which runs before skl2onnx converts it."""
