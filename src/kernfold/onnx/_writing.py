"""A graph's place in skl2onnx's model: its inputs, its outputs, and the size of the whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from onnx import TensorProto, helper
from skl2onnx import get_model_alias
from skl2onnx.common import data_types

from ..errors import InvalidParameterError
from . import _options, _outputs
from ._graph import Graph, Symbol, check_size

SIZE_CHECK = "KernfoldSizeCheck"
"""The name of an operator that writes nothing, and runs after all the others."""

_LEAST_OPSET = 11
"""The first opset in which Gemm needs no third operand."""


@dataclass
class _Tally:
    """How many of the model's constants and nodes have been counted, and their size in bytes."""

    constants: int = 0
    nodes: int = 0
    size: int = 0
    converted: int = -1
    """The number of operators that had been converted at the last check."""


def _count(scope: Any, container: Any) -> None:
    """Refuse the model if it has outgrown ONNX, and see that it is counted again at the end."""
    if not hasattr(scope, "kernfold_tally"):
        scope.kernfold_tally = _Tally()
        scope.declare_local_operator(SIZE_CHECK)
    tally = scope.kernfold_tally
    added = container.initializers[tally.constants :] + container.nodes[tally.nodes :]
    tally.size += sum(part.ByteSize() for part in added)
    tally.constants = len(container.initializers)
    tally.nodes = len(container.nodes)
    check_size(tally.size)


def check_whole(scope: Any, operator: Any, container: Any) -> None:
    """Check the size of the whole model, with the steps that skl2onnx has converted itself.

    If some operators are still to be converted, and the conversion is making progress, this
    declares another check to run after them.
    """
    _count(scope, container)
    others = [each for each in scope.operators.values() if each.type != SIZE_CHECK]
    converted = sum(bool(each.is_evaluated) for each in others)
    if scope.kernfold_tally.converted < converted < len(others):
        scope.declare_local_operator(SIZE_CHECK)
    scope.kernfold_tally.converted = converted


def start(scope: Any, operator: Any, container: Any) -> Graph:
    """Return an empty graph for an operator."""
    if container.target_opset < _LEAST_OPSET:
        raise InvalidParameterError(
            f"kernfold's graphs need target_opset={_LEAST_OPSET} or more; got "
            f"{container.target_opset}.",
            "target_opset",
        )
    return Graph(scope.get_unique_variable_name(operator.onnx_name), container.target_opset)


def read(graph: Graph, variable: Any) -> Symbol:
    """Return one of skl2onnx's variables as float64."""
    return Symbol(graph, variable.full_name).cast(TensorProto.DOUBLE)


def responses(scope: Any, operator: Any, graph: Graph, member: Any, raw: bool) -> Symbol:
    """Declare a meta-estimator's member, and return its probabilities or its `raw` scores."""
    if raw:
        _options.give(scope, _options.final(member), {"raw_scores": True})
    inner = scope.declare_local_operator(get_model_alias(type(member)), member)
    inner.inputs = operator.inputs
    label_type = _outputs.label_type(member, scope.get_options(member))
    floats = data_types.guess_tensor_type(operator.inputs[0].type)
    inner.outputs.append(scope.declare_local_variable("member_label", label_type()))
    inner.outputs.append(scope.declare_local_variable("member_responses", floats))
    return read(graph, inner.outputs[1])


def finish(scope: Any, operator: Any, container: Any, results: Sequence[Symbol]) -> None:
    """Make the results the operator's outputs, and copy their graph into the model."""
    graph = results[0].graph
    for result, output in zip(results, operator.outputs, strict=False):
        if not isinstance(output.type, data_types.StringTensorType):
            result = result.cast(data_types.guess_proto_type(output.type))
        graph.nodes.append(helper.make_node("Identity", [result.name], [output.full_name]))
    for tensor in graph.constants:
        container.add_initializer(tensor.name, tensor.data_type, tensor.dims, tensor)
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        inputs = list(node.input)
        outputs = list(node.output)
        container.add_node(
            node.op_type, inputs, outputs, op_version=graph.opset, name=node.name, **attributes
        )
    _count(scope, container)
