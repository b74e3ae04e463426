"""The fitted models, as functions of a `Symbol`.

Their own formulas run on it. Only what they do tile by tile, or with sparse rows, is restated.
"""

import dataclasses
import functools
from typing import Any

import numpy as np
from onnx import TensorProto

from .._arrays import Array, Block, shifted, squared_norms, to_host
from .._backends.arrays import ArrayBackend
from .._methods.detector.leverage import Leverage, completed
from .._methods.detector.monitor import Monitor, Watched
from .._methods.discriminant.covariance import SpanRoot
from .._methods.discriminant.quadratic import QuadraticModel, Whitener
from .._methods.projection import Projection, block_scores
from ..errors import InvalidParameterError
from ..kernels import Distance, Function, _maths
from ..kernels._base import Kernel
from ..kernels._evaluator import LARGEST_ROW_TERM, KernelEvaluator, Prepared
from ._graph import Symbol


def _check_kernel(kernel: Kernel) -> None:
    for leaf in kernel._leaves():
        if isinstance(leaf, Function):
            raise InvalidParameterError(
                "This model's kernel is a Python function (a callable, or a degree that is not "
                "whole), which an ONNX graph cannot hold. Fit with a named kernel or one built "
                "from kernfold.kernels, or deploy the model by pickle.",
                "kernel",
            )
        if isinstance(leaf, Distance) and not (leaf._reduction or leaf._traits.precomputed):
            raise InvalidParameterError(
                f"SciPy computes the {leaf.metric} distance, so an ONNX graph cannot. Use "
                '"euclidean", "sqeuclidean", "cityblock", "braycurtis", "jaccard", "hellinger", '
                '"aitchison" or "precomputed", or deploy the file that save writes.',
                "kernel",
            )


def _tile(evaluator: KernelEvaluator, x: Symbol, landmarks: Prepared) -> Symbol:
    """Write a kernel's formula as nodes. The landmarks decide whether an expansion would cancel."""
    if evaluator.parts:

        def of_part(number: int) -> Symbol:
            part = evaluator.parts[number]
            return _tile(part, part.selected(x), landmarks.parts[number])

        return evaluator.combine(of_part)

    reduction = evaluator.reduction
    others = landmarks.coords
    if not evaluator.expansion:
        coords, row_terms = evaluator.kernel._prepare(x, evaluator.centre)
    elif landmarks.largest_row_term <= LARGEST_ROW_TERM:
        reduction = evaluator.expansion
        coords = shifted(x, evaluator.centre)
        row_terms = evaluator.constants[0] * squared_norms(coords)
    else:
        coords = x
        row_terms = None
        others = landmarks.raw
    formula = evaluator.formula(reduction)

    def sums_of(row: Symbol) -> Symbol:
        return formula.term.evaluate(_maths, row, row.graph.floats(others)).sum(1)

    totals = coords @ others.T if reduction.is_product else x.graph.each_row(sums_of, coords)
    column = None if row_terms is None else row_terms[:, None]
    return formula.profile.evaluate(
        _maths, totals, column, landmarks.row_terms, evaluator.constants
    )


def _diagonal(evaluator: KernelEvaluator, x: Symbol) -> Symbol | float:
    """Write each row's value with itself as nodes."""
    if evaluator.parts:
        parts = evaluator.parts
        return evaluator.combine(lambda i: _diagonal(parts[i], parts[i].selected(x)))
    if evaluator.has_zero_diagonal:
        return 0.0
    coords, row_terms = evaluator.kernel._prepare(x, evaluator.centre)
    profile = evaluator.formula(evaluator.reduction).profile
    return profile.evaluate(
        _maths, squared_norms(coords), row_terms, row_terms, evaluator.constants
    )


class _Projection(Projection):
    """A projection that takes a `Symbol` for its block, and needs no backend."""

    @classmethod
    def of(cls, projection: Projection) -> "_Projection":
        _check_kernel(projection.kernel)
        return cls(**projection.__getstate__())

    @functools.cached_property
    def _tiles(self) -> dict[str, Symbol]:
        """The values with the landmarks, by the block's name. Two statistics share them."""
        return {}

    def diagonal(self, block: Block) -> Block:
        return _diagonal(self.evaluator, block)

    def combine(self, block: Block, weights: Array, *_: Any) -> Block:
        if self.landmarks is None:
            return self.kernel._features(block, self.centre) @ weights
        if block.name not in self._tiles:
            block.graph.reserve(int(np.prod(self.landmarks.shape)))  # before they are fetched
            landmarks = self.evaluator.prepare(to_host(self.landmarks))
            self._tiles[block.name] = _tile(self.evaluator, block, landmarks)
        return self._tiles[block.name] @ weights


def scores(projection: Projection, x: Symbol) -> Symbol:
    """Return the rows' scores on the axes of a projection."""
    return block_scores(_Projection.of(projection), ArrayBackend(), 0, np.float64, x)


class _Leverage(Leverage):
    """A ridge leverage that takes a `Symbol` for its block, and needs no backend."""

    def kernel_values(self, backend: Any, block: Block) -> Block:
        values = _tile(self.operand.evaluator, block, self.operand.prepared)
        return completed(self.kernel, values, block, self.empty_landmarks)


def statistic(monitor: Monitor, watched: Watched, x: Symbol) -> Symbol:
    """Return `Monitor.values`."""
    model = monitor.kernel_model
    if isinstance(model, Leverage):
        model = _Leverage(**model.__getstate__())
    else:
        model = dataclasses.replace(model, projection=_Projection.of(model.projection))
    monitor = dataclasses.replace(monitor, kernel_model=model)
    return monitor.block_values(watched, ArrayBackend(), np.float64, x)


def lagged(x: Symbol, lags: int) -> Symbol:
    """Return each row with its predecessors, as `_methods.detector.lags` appends them."""
    if not lags:
        return x
    graph = x.graph
    count = graph.node("Gather", graph.node("Shape", x), graph.whole(0))
    positions = graph.node("Range", graph.whole(0), count, graph.whole(1))
    parts = [x]
    for lag in range(1, lags + 1):
        earlier = (positions.cast(TensorProto.DOUBLE) - lag).clip(0, None)
        parts.append(graph.node("Gather", x, earlier.cast(TensorProto.INT64)))
    return graph.node("Concat", *parts, axis=1)


class _Whitener(Whitener):
    """A whitener that takes a `Symbol`, and forms no d × d matrix for wide data."""

    def __call__(self, number: int, block: Block) -> Block:
        root = self.roots[number]
        if not isinstance(root, SpanRoot) or self.span is None:
            return block @ root
        block.graph.reserve(8 * len(root.gains) * len(root.scale))
        axes = block.graph.floats(self.span.combine(root.vectors.T) * root.scale)
        rows = block * root.scale
        inner = block.graph.node("Gemm", rows, axes, transB=1) * root.gains
        return root.outside * rows + block.graph.node("Gemm", inner, axes)


def classifier(model: Any) -> Any:
    """Return a linear or quadratic model whose `scores` and `full_scores` take a `Symbol`."""
    if isinstance(model, QuadraticModel):
        return dataclasses.replace(model, whitener=_Whitener(**vars(model.whitener)))
    return model
