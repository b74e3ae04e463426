"""The parsers, shape calculators and converters that skl2onnx asks for."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from onnx import TensorProto, helper
from skl2onnx import _parse, update_registered_converter, update_registered_parser
from skl2onnx.common import _registration, data_types
from sklearn.base import ClassifierMixin, OutlierMixin, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from .. import compat
from .._estimators.detector import KernelPCADetector
from .._estimators.kernel_lda import KernelDiscriminantAnalysis
from .._estimators.kernel_pca import KernelPCA
from .._estimators.lda import LDA
from .._estimators.qda import QDA
from ..errors import DimensionMismatchError, InvalidInputError, InvalidParameterError
from . import _outputs
from ._graph import Graph, Symbol

_ESTIMATORS = (
    KernelPCA,
    LDA,
    QDA,
    KernelDiscriminantAnalysis,
    KernelPCADetector,
    compat.KernelPCA,
    compat.LinearDiscriminantAnalysis,
    compat.QuadraticDiscriminantAnalysis,
)

_OPTIONS: dict[type, dict[str, list[Any]]] = {
    ClassifierMixin: {
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [True, False],
        "raw_scores": [True, False],
    },
    OutlierMixin: {"score_samples": [True, False]},
    TransformerMixin: {"transform": [True, False]},
}

_LEAST_OPSET = 11
"""The first whose Gemm needs no third operand."""


def _marks(scope: Any) -> set[int]:
    """Return the ids of the steps that feed others. As options they would outlast the call."""
    return vars(scope).setdefault("_kernfold_transformers", set())


def _parsed(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Declare the operator, and return its outputs."""
    model._check_fitted()
    options = scope.get_options(model)
    transforms = options.get("transform") or id(model) in _marks(scope)
    if isinstance(model, ClassifierMixin) and not transforms:
        _outputs.labels_of(model)
        outputs = _parse._parse_sklearn_classifier(scope, model, inputs)
        if isinstance(outputs[1].type, data_types.SequenceType):  # ZipMap takes only float32
            outputs[1]._parent.inputs[1].set_type(data_types.FloatTensorType())
        return outputs
    names = ["variable"]
    if isinstance(model, OutlierMixin):
        names = ["label", "scores", *["score_samples"] * bool(options.get("score_samples"))]
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    for name in names:
        floats = data_types.guess_tensor_type(inputs[0].type)
        kind = data_types.Int64TensorType() if name == "label" else floats
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return list(operator.outputs)


def _check_inputs(model: Any, inputs: list[Any]) -> None:
    name, shapes = type(model).__name__, [variable.type.shape for variable in inputs]
    if any(isinstance(variable.type, data_types.StringTensorType) for variable in inputs):
        raise InvalidInputError(
            f"{name} takes numbers, but its graph is given text. Leave those columns out of the "
            "example, or encode them in an earlier step."
        )
    widths: list[Any] = [shape[1] if len(shape) == 2 else None for shape in shapes]
    known = all(isinstance(width, int) for width in widths)
    if any(len(shape) == 1 for shape in shapes) or (known and sum(widths) != model.n_features_in_):
        raise DimensionMismatchError(
            f"{name} takes rows of {model.n_features_in_} features, but its graph is given the "
            f"shape(s) {shapes}. Give to_onnx an example such as X[:1]."
        )
    given, fitted = [v.raw_name for v in inputs], list(getattr(model, "feature_names_in_", []))
    if given != fitted and sorted(given) == sorted(fitted):
        raise InvalidInputError(
            f"The example has the columns of the fit in another order. Give them as {fitted}."
        )


def _shape(operator: Any) -> None:
    model, outputs = operator.raw_operator, operator.outputs
    _check_inputs(model, operator.inputs)
    m = operator.inputs[0].get_first_dimension()
    if len(outputs) == 1:
        outputs[0].type.shape = [m, model._n_features_out]
    elif isinstance(model, OutlierMixin):
        for output in outputs:
            output.type.shape = [m, 1]
    else:
        is_text = _outputs.labels_of(model).dtype == object
        kind = data_types.StringTensorType if is_text else data_types.Int64TensorType
        outputs[0].set_type(kind([m]))
        outputs[1].type.shape = [m, len(model.classes_)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, outputs, opset = operator.raw_operator, operator.outputs, container.target_opset
    if opset < _LEAST_OPSET:
        raise InvalidParameterError(
            f"kernfold's graphs need target_opset={_LEAST_OPSET} or more; got {opset}.",
            "target_opset",
        )
    graph = Graph(scope.get_unique_variable_name(operator.onnx_name), opset)
    parts = [Symbol(graph, given.full_name).cast(TensorProto.DOUBLE) for given in operator.inputs]
    write = _outputs.judged if isinstance(model, OutlierMixin) else _outputs.classified
    write = _outputs.transformed if len(outputs) == 1 else write
    results = write(model, graph.node("Concat", *parts, axis=1), container.get_options(model))
    for result, output in zip(results, outputs, strict=False):
        if not isinstance(output.type, data_types.StringTensorType):
            result = result.cast(data_types.guess_proto_type(output.type))
        graph.nodes.append(helper.make_node("Identity", [result.name], [output.full_name]))
    for tensor in graph.constants:
        container.add_initializer(tensor.name, tensor.data_type, tensor.dims, tensor)
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        ends = list(node.input), list(node.output)
        container.add_node(node.op_type, *ends, op_version=opset, name=node.name, **attributes)


def _transformers(holder: Any) -> Iterator[Any]:
    """Yield the steps whose `transform` a pipeline or a union calls."""
    if isinstance(holder, Pipeline):
        steps = holder.steps[:-1]
    elif isinstance(holder, FeatureUnion):
        steps = holder.transformer_list
    else:
        steps = holder.transformers_
    for _, step, *_ in steps:
        while isinstance(step, Pipeline):
            step = step.steps[-1][1]
        yield step


def _marking(visit: Callable[..., Any], scope: Any, holder: Any, *rest: Any, **named: Any) -> Any:
    """Parse a holder of steps, or convert its operator, once its transformers are marked as such.

    Unaided, skl2onnx takes a discriminant for a classifier wherever it stands.
    """
    _marks(scope).update(map(id, _transformers(getattr(holder, "raw_operator", holder))))
    return visit(scope, holder, *rest, **named)


def _alias(kind: type) -> str:
    return "Kernfold" + "Compat" * (".compat" in kind.__module__) + kind.__name__


def register() -> None:
    """Make every estimator known to skl2onnx."""
    for kind in _ESTIMATORS:
        offered = [options for base, options in _OPTIONS.items() if issubclass(kind, base)]
        options = {name: values for some in offered for name, values in some.items()}
        update_registered_converter(
            kind, _alias(kind), _shape, _convert, parser=_parsed, options=options
        )
    for holder in (Pipeline, FeatureUnion, ColumnTransformer):
        marking = functools.partial(_marking, _parse.sklearn_parsers_map[holder])
        update_registered_parser(holder, marking)
    inner = _registration.get_converter("SklearnPipeline")  # one in an ensemble is not parsed
    inner._fct = functools.partial(_marking, inner._fct)
