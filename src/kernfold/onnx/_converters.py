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
from .._estimators.rda import KernelRDA
from ..errors import DimensionMismatchError, InvalidInputError
from . import _options, _outputs, _writing

_ESTIMATORS = (
    KernelPCA,
    KernelRDA,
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
"""The options that each kind of estimator takes, with the values that they allow."""


def parsed_classifier(scope: Any, model: Any, inputs: list[Any]) -> list[Any]:
    """Declare a classifier's operator, and return the outputs that its options ask for."""
    options = scope.get_options(model)
    label_type = _outputs.label_type(model, options)
    outputs = _parse._parse_sklearn_classifier(scope, model, inputs)
    probabilities = outputs[1]
    if isinstance(probabilities.type, data_types.SequenceType):
        zip_map = probabilities._parent
        zip_map.inputs[1].set_type(data_types.FloatTensorType())  # ZipMap takes only float32
    if options.get("output_class_labels"):
        # skl2onnx would take these from `classes_`, whose type ONNX may not have.
        class_labels = outputs[2]
        class_labels._parent.classes = _outputs.labels_of(model, options)
        class_labels.set_type(label_type([len(model.classes_)]))
    return outputs


def _parsed(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    """Declare the operator, and return its outputs."""
    model._check_fitted()
    options = scope.get_options(model)
    if isinstance(model, ClassifierMixin) and not options.get("transform"):
        return parsed_classifier(scope, model, inputs)
    names = ["variable"]
    if isinstance(model, OutlierMixin):
        names = ["label", "scores"]
        if options.get("score_samples"):
            names.append("score_samples")
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    for name in names:
        floats = data_types.guess_tensor_type(inputs[0].type)
        kind = data_types.Int64TensorType() if name == "label" else floats
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return list(operator.outputs)


def _check_inputs(model: Any, inputs: list[Any]) -> None:
    """Refuse inputs that are text, or whose width or order differs from that of the fit."""
    name = type(model).__name__
    model._refuse_if_narrowed("An ONNX graph")
    if any(isinstance(variable.type, data_types.StringTensorType) for variable in inputs):
        raise InvalidInputError(
            f"{name} takes numbers, but its graph is given text. Leave those columns out of the "
            "example, or encode them in an earlier step."
        )
    shapes = [variable.type.shape for variable in inputs]
    has_vector = any(len(shape) == 1 for shape in shapes)
    width_is_known = all(len(shape) == 2 and isinstance(shape[1], int) for shape in shapes)
    width_differs = width_is_known and sum(shape[1] for shape in shapes) != model.n_features_in_
    if has_vector or width_differs:
        raise DimensionMismatchError(
            f"{name} takes rows of {model.n_features_in_} features, but its graph is given the "
            f"shape(s) {shapes}. Give to_onnx an example such as X[:1]."
        )
    given = [variable.raw_name for variable in inputs]
    fitted = list(getattr(model, "feature_names_in_", []))
    if given != fitted and sorted(given) == sorted(fitted):
        raise InvalidInputError(
            f"The example has the columns of the fit in another order. Give them as {fitted}."
        )


def classifier_shapes(operator: Any) -> None:
    """Set the types and shapes of a classifier's labels and probabilities."""
    model = operator.raw_operator
    m = operator.inputs[0].get_first_dimension()
    label_type = _outputs.label_type(model, operator.scope_inst.get_options(model))
    operator.outputs[0].set_type(label_type([m]))
    operator.outputs[1].type.shape = [m, len(model.classes_)]


def _shape(operator: Any) -> None:
    """Check an estimator's inputs, and set the shapes of its outputs."""
    model = operator.raw_operator
    outputs = operator.outputs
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
    """Write the graph of an estimator."""
    model = operator.raw_operator
    _options.share(scope, container)  # also for the steps of scikit-learn that follow this one
    options = scope.get_options(model)
    if len(operator.outputs) == 1:
        write = _outputs.transformed
    elif isinstance(model, OutlierMixin):
        write = _outputs.detected
    else:
        write = _outputs.classified
    graph = _writing.start(scope, operator, container)
    columns = [_writing.read(graph, variable) for variable in operator.inputs]
    rows = graph.node("Concat", *columns, axis=1)
    results = graph.with_a_row(lambda x: write(model, x, options), rows)
    _writing.finish(scope, operator, container, results)


def _alias(kind: type) -> str:
    """Return the name under which skl2onnx knows an estimator."""
    prefix = "KernfoldCompat" if ".compat" in kind.__module__ else "Kernfold"
    return prefix + kind.__name__


def register() -> None:
    """Make every estimator known to skl2onnx."""
    for kind in _ESTIMATORS:
        options: dict[str, list[Any]] = {}
        for base, offered in _OPTIONS.items():
            if issubclass(kind, base):
                options |= offered
        update_registered_converter(
            kind, _alias(kind), _shape, _convert, parser=_parsed, options=options
        )
    _registration.register_shape_calculator(
        _writing.SIZE_CHECK, lambda operator: None, overwrite=True
    )
    _registration.register_converter(_writing.SIZE_CHECK, _writing.check_whole, overwrite=True)
