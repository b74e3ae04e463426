"""scikit-learn's pipelines and meta-estimators, where they hold one of kernfold's estimators.

Each gets a new parser or converter in skl2onnx. For a model that involves none of kernfold's
estimators, that only calls the one which skl2onnx had. Below, "ours" means kernfold's, and "theirs"
is skl2onnx's own parser or converter.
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
    """Tell whether a value is one of our estimators, or holds one at any depth."""
    if isinstance(value, Estimator):
        return True
    if isinstance(value, BaseEstimator):
        return any(map(_holds_ours, vars(value).values()))
    return isinstance(value, list | tuple) and any(map(_holds_ours, value))


def _graph_has_ours(scope: Any) -> bool:
    """Tell whether one of our estimators has been parsed in this conversion."""
    return any(isinstance(each.raw_operator, Estimator) for each in scope.operators.values())


def _concerns_us(scope: Any, model: Any) -> bool:
    """Tell whether a model needs our parser and converter.

    It does if it holds one of our estimators. It also does if it shares a graph with one, and
    skl2onnx would convert it wrongly.
    """
    if _holds_ours(model):
        return True
    if isinstance(model, CalibratedClassifierCV):
        return not _only_skl2onnx_converts(model) and _graph_has_ours(scope)
    return isinstance(model, GridSearchCV | OneVsOneClassifier) and _graph_has_ours(scope)


def _only_skl2onnx_converts(model: CalibratedClassifierCV) -> bool:
    """Tell whether skl2onnx converts a calibration correctly, while our converter might refuse it.

    skl2onnx is right for a sigmoid of a bare estimator, and supports more estimators than we do.
    """
    is_bare = not isinstance(model.estimator, Pipeline | GridSearchCV)
    member = _calibration.member_of(model.calibrated_classifiers_[0])
    return is_bare and model.method == "sigmoid" and not _faults.has_known_scores(member)


def _register_parser(kind: type, ours: Callable[..., Any]) -> None:
    """Register `ours` as a parser. Its first argument is the parser that it replaces."""
    theirs = _parse.sklearn_parsers_map[kind]

    def parser(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
        if _concerns_us(scope, model):
            return ours(theirs, scope, model, inputs, custom_parsers)
        return theirs(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(kind, parser)


def _register_converter(kind: type, ours: Callable[..., None], **more_options: Any) -> None:
    """Register `ours` as a converter. Its first argument is the converter that it replaces."""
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
    if more_options:
        options = options | more_options
    _registration.register_converter(alias, converter, overwrite=True, options=options)


def _register_shapes(kind: type) -> None:
    """Let a classifier take an input for each column of a frame, where skl2onnx allows one."""
    alias = get_model_alias(kind)
    theirs = _registration.get_shape_calculator(alias)

    def calculator(operator: Any) -> None:
        if _concerns_us(operator.scope_inst, operator.raw_operator):
            _converters.classifier_shapes(operator)
        else:
            theirs(operator)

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
    last = _options.final(model)
    if container.has_options(last, "zipmap"):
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
    """Let skl2onnx convert a model, unless it would do so wrongly."""
    model = operator.raw_operator
    check = _faults.CHECKS[type(model)]
    check(model)
    _faults.check_request(scope, operator)
    theirs(scope, operator, container)


def _convert_against_the_rest(theirs: Any, scope: Any, operator: Any, container: Any) -> None:
    if _multiclass.has_log_odds(operator.raw_operator):
        _multiclass.one_against_the_rest(scope, operator, container)
    else:
        _convert_checked(theirs, scope, operator, container)


def _convert_stack(theirs: Any, scope: Any, operator: Any, container: Any) -> None:
    """Convert a stack, and ask its members for raw scores, which skl2onnx omits for a search."""
    model = operator.raw_operator
    _convert_checked(theirs, scope, operator, container)
    for member, method in zip(model.estimators_, model.stack_method_, strict=True):
        if method == "decision_function":
            _faults.check_raw_scores(model, member)
            _options.give(scope, _options.final(member), {"raw_scores": True})
    _options.share(scope, container)


def _convert_calibrated(_: Any, scope: Any, operator: Any, container: Any) -> None:
    _calibration.convert(scope, operator, container)


def _convert_one_against_one(_: Any, scope: Any, operator: Any, container: Any) -> None:
    _multiclass.one_against_one(scope, operator, container)


_CONVERTERS: dict[type, Callable[..., None]] = {
    **dict.fromkeys(_faults.CHECKS, _convert_checked),
    CalibratedClassifierCV: _convert_calibrated,
    OneVsOneClassifier: _convert_one_against_one,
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
