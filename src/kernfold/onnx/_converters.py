"""The parser, shape calculator and converter that skl2onnx asks for, for each estimator."""

from typing import Any

from skl2onnx import _parse, update_registered_converter
from skl2onnx.common import _registration, data_types
from sklearn.base import ClassifierMixin, OutlierMixin, TransformerMixin

from .. import compat
from .._estimators.detector import KernelPCADetector
from .._estimators.kernel_lda import KernelDiscriminantAnalysis
from .._estimators.kernel_pca import KernelPCA
from .._estimators.lda import LDA
from .._estimators.qda import QDA
from ..errors import DimensionMismatchError, InvalidInputError
from . import _options, _outputs, _writing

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


def parsed_classifier(scope: Any, model: Any, inputs: list[Any]) -> list[Any]:
    """Declare a classifier's operator, and return the outputs that its options ask for."""
    options = scope.get_options(model)
    label = _outputs.label_type(model, options)
    outputs = _parse._parse_sklearn_classifier(scope, model, inputs)
    if isinstance(outputs[1].type, data_types.SequenceType):  # ZipMap takes only float32
        outputs[1]._parent.inputs[1].set_type(data_types.FloatTensorType())
    if options.get("output_class_labels"):  # skl2onnx takes their type from `classes_`
        outputs[2]._parent.classes = _outputs.labels_of(model, options)
        outputs[2].set_type(label([len(model.classes_)]))
    return outputs


def _parsed(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Declare the operator, and return its outputs."""
    model._check_fitted()
    options = scope.get_options(model)
    if isinstance(model, ClassifierMixin) and not options.get("transform"):
        return parsed_classifier(scope, model, inputs)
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


def classifier_shapes(operator: Any) -> None:
    """Set the types and shapes of a classifier's labels and probabilities."""
    model = operator.raw_operator
    m = operator.inputs[0].get_first_dimension()
    label = _outputs.label_type(model, operator.scope_inst.get_options(model))
    operator.outputs[0].set_type(label([m]))
    operator.outputs[1].type.shape = [m, len(model.classes_)]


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
        classifier_shapes(operator)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model = operator.raw_operator
    _options.share(scope, container)  # also for the steps of scikit-learn that follow this one
    options = scope.get_options(model)
    if len(operator.outputs) == 1:
        write = _outputs.transformed
    else:
        write = _outputs.judged if isinstance(model, OutlierMixin) else _outputs.classified
    graph = _writing.start(scope, operator, container)
    rows = graph.node("Concat", *(_writing.read(graph, each) for each in operator.inputs), axis=1)
    results = graph.with_a_row(lambda x: write(model, x, options), rows)
    _writing.finish(scope, operator, container, results)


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
    _registration.register_shape_calculator(_writing.SIZE_CHECK, lambda operator: None, True)
    _registration.register_converter(_writing.SIZE_CHECK, _writing.check_whole, overwrite=True)
