"""scikit-learn's pipelines and meta-estimators, where they hold one of kernfold's estimators.

Each is registered anew with skl2onnx. A model with none of ours goes to what was there before.
"""

from collections.abc import Callable
from typing import Any

from skl2onnx import _parse, get_model_alias, update_registered_parser
from skl2onnx.common import _registration, data_types
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, Pipeline

from .._estimators.base import Estimator
from . import _calibration, _converters, _faults, _multiclass, _options

_OF_PIPELINES = {"transform": [True, False], "score_samples": [True, False]}
"""The options of our estimators that skl2onnx's pipelines do not take."""


def _holds_ours(value: Any) -> bool:
    if isinstance(value, Estimator):
        return True
    if isinstance(value, BaseEstimator):
        return any(map(_holds_ours, vars(value).values()))
    return isinstance(value, list | tuple) and any(map(_holds_ours, value))


def _graph_has_ours(scope: Any) -> bool:
    return any(isinstance(each.raw_operator, Estimator) for each in scope.operators.values())


def _concerns_us(scope: Any, model: Any) -> bool:
    """Tell whether a model holds one of ours, or has a fault that would spoil a graph with one."""
    if _holds_ours(model):
        return True
    if isinstance(model, CalibratedClassifierCV):
        # skl2onnx is right for a sigmoid of a bare estimator, and knows more of those than we do.
        bare = not isinstance(model.estimator, Pipeline | GridSearchCV)
        known = _faults.has_known_scores(_calibration.member_of(model.calibrated_classifiers_[0]))
        if bare and model.method == "sigmoid" and not known:
            return False
    elif not isinstance(model, GridSearchCV | OneVsOneClassifier):
        return False
    return _graph_has_ours(scope)


def _register_parser(kind: type, ours: Callable[..., Any]) -> None:
    """Parse with `ours`, which is given skl2onnx's parser first."""
    theirs = _parse.sklearn_parsers_map[kind]

    def parser(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        if _concerns_us(scope, model):
            return ours(theirs, scope, model, inputs, custom_parsers)
        return theirs(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(kind, parser)


def _register_converter(kind: type, ours: Callable[..., None], **more_options: Any) -> None:
    """Convert with `ours`, which is given skl2onnx's converter first."""
    alias = get_model_alias(kind)
    theirs = _registration.get_converter(alias)

    def converter(scope: Any, operator: Any, container: Any) -> None:
        if _concerns_us(scope, operator.raw_operator):
            _options.share(scope, container)
            ours(theirs, scope, operator, container)
            return
        if _graph_has_ours(scope):
            _faults.check_request(scope, operator)
        theirs(scope, operator, container)

    options = theirs.get_allowed_options()
    options = options | more_options if more_options else options
    _registration.register_converter(alias, converter, overwrite=True, options=options)


def _register_shapes(kind: type) -> None:
    """Let a classifier take an input for each column of a frame, where skl2onnx allows one."""
    alias = get_model_alias(kind)
    theirs = _registration.get_shape_calculator(alias)

    def calculator(operator: Any) -> None:
        ours = _concerns_us(operator.scope_inst, operator.raw_operator)
        (_converters.classifier_shapes if ours else theirs)(operator)

    _registration.register_shape_calculator(alias, calculator, overwrite=True)


def _parse_steps(theirs: Any, scope: Any, model: Any, inputs: Any, custom_parsers: Any) -> Any:
    _options.hand_down(scope, model)
    return theirs(scope, model, inputs, custom_parsers=custom_parsers)


def _parse_search(_: Any, scope: Any, model: Any, inputs: Any, custom_parsers: Any) -> Any:
    """Parse the best estimator alone: skl2onnx's parser would make its results the model's."""
    _options.inherit(scope, model.best_estimator_, scope.get_options(model))
    return _parse._parse_sklearn(scope, model.best_estimator_, inputs, custom_parsers)


def _parse_calibrated(_: Any, scope: Any, model: Any, inputs: Any, custom_parsers: Any) -> Any:
    return _converters.parsed_classifier(scope, model, inputs)


def _convert_pipeline(_: Any, scope: Any, operator: Any, container: Any) -> None:
    """Parse a pipeline that a meta-estimator has declared as one operator."""
    model = operator.raw_operator
    if container.has_options(last := _options.final(model), "zipmap"):
        _options.give(scope, last, {"zipmap": False})
    results = _parse._parse_sklearn(scope, model, operator.inputs)
    _options.share(scope, container)
    for result, output in zip(results, operator.outputs, strict=True):
        name = scope.get_unique_operator_name(operator.onnx_name)
        if isinstance(output.type, data_types.FloatTensorType | data_types.DoubleTensorType):
            kind = data_types.guess_proto_type(output.type)
            container.add_node("Cast", result.full_name, output.full_name, name=name, to=kind)
        else:  # labels, which meta-estimators declare as numbers even where they are text
            container.add_node("Identity", result.full_name, output.full_name, name=name)


def _convert_checked(theirs: Any, scope: Any, operator: Any, container: Any) -> None:
    _faults.CHECKS[type(operator.raw_operator)](operator.raw_operator)
    _faults.check_request(scope, operator)
    theirs(scope, operator, container)


def _convert_against_the_rest(theirs: Any, scope: Any, operator: Any, container: Any) -> None:
    if _multiclass.has_log_odds(operator.raw_operator):
        _multiclass.one_against_the_rest(scope, operator, container)
    else:
        _convert_checked(theirs, scope, operator, container)


def _convert_stack(theirs: Any, scope: Any, operator: Any, container: Any) -> None:
    """Ask the members for the decision function, which skl2onnx never asks of a search."""
    model = operator.raw_operator
    _convert_checked(theirs, scope, operator, container)
    for member, method in zip(model.estimators_, model.stack_method_, strict=True):
        if method == "decision_function":
            _faults.check_raw_scores(model, member)
            _options.give(scope, _options.final(member), {"raw_scores": True})
    _options.share(scope, container)


_CONVERTERS: dict[type, Callable[..., None]] = dict.fromkeys(_faults.CHECKS, _convert_checked) | {
    CalibratedClassifierCV: lambda _, *rest: _calibration.convert(*rest),
    OneVsOneClassifier: lambda _, *rest: _multiclass.one_against_one(*rest),
    OneVsRestClassifier: _convert_against_the_rest,
    StackingClassifier: _convert_stack,
}


def register() -> None:
    """Put these parsers and converters in front of skl2onnx's."""
    for kind in (Pipeline, FeatureUnion, ColumnTransformer):
        _register_parser(kind, _parse_steps)
    _register_parser(GridSearchCV, _parse_search)
    _register_parser(CalibratedClassifierCV, _parse_calibrated)
    _register_converter(Pipeline, _convert_pipeline, **_OF_PIPELINES)
    for kind, converter in _CONVERTERS.items():
        _register_converter(kind, converter)
    _register_shapes(CalibratedClassifierCV)
