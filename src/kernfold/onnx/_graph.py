"""An array that writes an ONNX node for each NumPy operation, so that no formula is written twice.

It is float64 throughout, as the estimators are. The weights of a low-rank model cancel to several
digits, which float32 does not have to spare.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

from .._arrays import Array, Block, dense
from ..errors import InvalidParameterError

_MOST_BYTES = 2**31 - 2**20
"""An ONNX model is one protocol buffer, which ends at 2 GiB. Names and types take some of that."""

_TO_THE_END = 2**62
"""The end of a slice that has none. ONNX clips it to the length of the axis."""

_AXES_AS_INPUT = 13
"""The first opset in which ReduceSum takes its axes as an input, and not as an attribute."""


def check_size(size: int) -> None:
    """Refuse a model of so many bytes, if ONNX cannot hold it."""
    if size > _MOST_BYTES:
        raise InvalidParameterError(
            f"This model needs at least {size / 2**30:.1f} GiB of constants, and an ONNX model "
            "holds 2. Fit a kernel with a rank, so that it keeps only so many rows, or deploy the "
            "file that save(compact=True) writes.",
            "rank",
        )


class Graph:
    """Nodes and constants, in the order in which they were written."""

    def __init__(self, prefix: str, opset: int) -> None:
        self.prefix = prefix
        self.opset = opset
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.checked: list[Symbol] = []
        """Values that are finite in exactly those rows that pass the formulas' checks of input."""
        self._numbers = itertools.count()
        self._bytes = 0

    def _name(self) -> str:
        return f"{self.prefix}_{next(self._numbers)}"

    def reserve(self, size: int) -> None:
        """Refuse constants of so many more bytes, if a model cannot hold them."""
        check_size(self._bytes + size)

    def constant(self, values: Block) -> "Symbol":
        """Return a constant of the values' own type."""
        size = int(np.prod(values.shape)) * values.dtype.itemsize
        self.reserve(size)
        self._bytes += size
        name = self._name()
        self.constants.append(numpy_helper.from_array(dense(values), name))
        return Symbol(self, name)

    def whole(self, numbers: Any) -> "Symbol":
        """Return a constant of integers."""
        return self.constant(np.asarray(numbers, np.int64))

    def floats(self, value: Any) -> "Symbol":
        """Return a symbol as it is, and a number or a block as a float64 constant."""
        if isinstance(value, Symbol):
            return value
        values = value if np.ndim(value) else np.asarray(value, np.float64)
        constant = self.constant(values)  # rows of bytes stay bytes in the file
        return constant if values.dtype == np.float64 else constant.cast(TensorProto.DOUBLE)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Symbol":
        """Add a node, and return its one output."""
        input_names = [self.floats(value).name for value in inputs]
        name = self._name()
        self.nodes.append(helper.make_node(operator, input_names, [name], name, **attributes))
        return Symbol(self, name)

    def with_a_row(
        self, function: Callable[["Symbol"], list["Symbol"]], block: "Symbol"
    ) -> list["Symbol"]:
        """Return ``function(block)``, also for a block of no rows, on which a Scan would fail.

        An empty block is given a row of zeros, and the results are cut back to its own length.
        """
        count = self.node("Gather", self.node("Shape", block), self.whole([0]))
        missing = self.node("Equal", count, self.whole([0])).cast(TensorProto.INT64)
        # Pad takes the rows and columns to add before the block, and then those to add after it.
        pads = self.node("Concat", self.whole([0, 0]), missing, self.whole([0]), axis=0)
        results = function(self.node("Pad", block, pads))
        return [self.node("Slice", result, self.whole([0]), count) for result in results]

    def each_row(self, function: Callable[["Symbol"], "Symbol"], block: "Symbol") -> "Symbol":
        """Return the block of ``function(row)``, in a loop that holds one row's work at a time."""
        inner = Graph(self._name(), self.opset)
        inner._bytes = self._bytes
        row = Symbol(inner, inner._name())
        result = function(row)
        self._bytes = inner._bytes
        inputs = [helper.make_tensor_value_info(row.name, TensorProto.DOUBLE, [None])]
        outputs = [helper.make_tensor_value_info(result.name, TensorProto.DOUBLE, [None])]
        body = helper.make_graph(inner.nodes, inner.prefix, inputs, outputs, inner.constants)
        return self.node("Scan", block, body=body, num_scan_inputs=1)


class Symbol(NDArrayOperatorsMixin):
    """A block or a vector in a graph. NumPy raises `TypeError` for an operation that it lacks."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__" or ufunc not in _OPERATIONS:
            return NotImplemented
        result = _OPERATIONS[ufunc](self.graph, *inputs)
        if out is None:
            return result
        out[0].name = result.name  # an operation in place makes the symbol stand for the result
        return out[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in _OPERATIONS:
            return NotImplemented
        return _OPERATIONS[function](self.graph, *arguments, **options)

    def __bool__(self) -> bool:
        raise TypeError("A graph's values are not known until it runs.")

    def __getitem__(self, where: tuple[slice, Any]) -> "Symbol":
        """Select columns of all the rows. With None for the columns, make a vector a column."""
        graph = self.graph
        rows, columns = where
        assert rows == slice(None)
        if columns is None:
            return self.reshape(-1, 1)
        if isinstance(columns, slice):
            start = graph.whole([columns.start or 0])
            stop = graph.whole([_TO_THE_END if columns.stop is None else columns.stop])
            axis = graph.whole([1])
            step = graph.whole([columns.step or 1])
            return graph.node("Slice", self, start, stop, axis, step)
        return graph.node("Gather", self, graph.whole(columns), axis=1)

    @property
    def T(self) -> "Symbol":
        """The transpose."""
        return self.graph.node("Transpose", self, perm=[1, 0])

    def cast(self, kind: int) -> "Symbol":
        """Return the values as another of ONNX's types."""
        return self.graph.node("Cast", self, to=kind)

    def reshape(self, *shape: int) -> "Symbol":
        """Return the values in another shape."""
        return self.graph.node("Reshape", self, self.graph.whole(shape))

    def clip(self, low: float | None, high: float | None) -> "Symbol":
        """Return the values within the limits."""
        raised = self if low is None else self.graph.node("Max", self, low)
        return raised if high is None else self.graph.node("Min", raised, high)

    def sum(self, axis: int) -> "Symbol":
        """Return the sums along an axis."""
        if self.graph.opset < _AXES_AS_INPUT:
            return self.graph.node("ReduceSum", self, axes=[axis], keepdims=0)
        return self.graph.node("ReduceSum", self, self.graph.whole([axis]), keepdims=0)

    # No row's result depends on another row, so a formula asks for the extremes of a whole block
    # only to check it. A graph cannot raise an error. So these two methods let the check pass, and
    # record values that are not finite in the bad rows, whose results `marked` then makes NaN.
    def max(self) -> float:
        """Stand in for the greatest entry, in a check for overflow."""
        self.graph.checked.append(self)
        return 0.0

    def min(self) -> float:
        """Stand in for the least entry, in a check for negative cells, whose roots are NaN."""
        self.graph.checked.append(self.graph.node("Sqrt", self))
        return 0.0


def _plain(operator: str) -> Callable[..., Symbol]:
    return lambda graph, *inputs: graph.node(operator, *inputs)


def _comparison(operator: str) -> Callable[..., Symbol]:
    """Return an operation whose truth values are 0.0 and 1.0, so that arithmetic can use them."""
    return lambda graph, a, b: graph.node(operator, a, b).cast(TensorProto.DOUBLE)


def _where(graph: Graph, condition: Symbol, chosen: Any, other: Any) -> Symbol:
    return graph.node("Where", condition.cast(TensorProto.BOOL), chosen, other)


def _product(graph: Graph, block: Symbol, other: Array) -> Symbol:
    # Not MatMul: ONNX Runtime folds a factor beside one of those into it, rounded to float32.
    if other.ndim == 1:
        return graph.node("Gemm", block, other[:, None]).reshape(-1)
    return graph.node("Gemm", block, other)


def _row_products(graph: Graph, subscripts: str, a: Symbol, b: Any) -> Symbol:
    assert subscripts == "ij,ij->i"
    return (a * b).sum(1)


def _stack(graph: Graph, vectors: Sequence[Symbol], axis: int = 0) -> Symbol:
    shape = (-1, 1) if axis else (1, -1)
    return graph.node("Concat", *(vector.reshape(*shape) for vector in vectors), axis=axis)


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    np.add: _plain("Add"),
    np.subtract: _plain("Sub"),
    np.multiply: _plain("Mul"),
    np.divide: _plain("Div"),
    np.power: _plain("Pow"),
    np.negative: _plain("Neg"),
    np.absolute: _plain("Abs"),
    np.sqrt: _plain("Sqrt"),
    np.exp: _plain("Exp"),
    np.log: _plain("Log"),
    np.maximum: _plain("Max"),
    np.less: _comparison("Less"),
    np.greater: _comparison("Greater"),
    np.not_equal: lambda graph, a, b: abs(a - b) > 0,
    # ONNX has no expm1. The identity eˣ − 1 = tanh(x / 2) (eˣ + 1) cancels nowhere.
    np.expm1: lambda graph, x: graph.node("Tanh", x * 0.5) * (np.exp(x) + 1),
    np.matmul: _product,
    np.where: _where,
    np.einsum: _row_products,
    np.stack: _stack,
    np.concatenate: lambda graph, parts, axis: graph.node("Concat", *parts, axis=axis),
}
