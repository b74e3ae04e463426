"""The fitted models, as functions of a `Symbol`.

Their own formulas run on it. Only what they do tile by tile, or with sparse rows, is restated.
"""

import dataclasses
import functools
from typing import Any

import numpy as np

from .._arrays import Array, Block, shifted, squared_norms, to_host
from .._backends.llvm.packing import ARRAYS
from .._methods.analysis.monitor import Monitor
from .._methods.discriminant.covariance import SpanRoot
from .._methods.discriminant.quadratic import QuadraticModel, Whitener
from .._methods.projection import Projection, block_scores
from ..errors import InvalidParameterError
from ..kernels import Distance, Function, _maths
from ..kernels._base import Kernel
from ..kernels._evaluator import MOST_BIAS, KernelEvaluator, Prepared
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
                '"euclidean", "sqeuclidean", "cityblock", "braycurtis", "jaccard" or '
                '"precomputed", or deploy the file that save writes.',
                "kernel",
            )


def _tile(evaluator: KernelEvaluator, x: Symbol, landmarks: Prepared) -> Symbol:
    """Return `KernelEvaluator.tile`. The landmarks alone decide whether a dot product would cancel."""
    if evaluator.parts:
        selected, parts = (
            evaluator.kernel._selected(x),
            zip(evaluator.parts, landmarks.parts, strict=True),
        )
        return evaluator.combine([_tile(part, selected, own) for part, own in parts])
    if evaluator.expansion and landmarks.max_bias <= MOST_BIAS:
        reduction, coords, others = (
            evaluator.expansion,
            shifted(x, evaluator.centre),
            landmarks.coords,
        )
        bias = evaluator.constants[0] * squared_norms(coords)
    elif evaluator.expansion:
        reduction, coords, others, bias = evaluator.reduction, x, landmarks.raw, None
    else:
        reduction, others = evaluator.reduction, landmarks.coords
        coords, bias = evaluator.kernel._prepare(x, evaluator.centre)
    if reduction.is_product:
        sums = coords @ others.T
    else:
        sums = x.graph.each_row(
            lambda row: reduction.term(_maths, row, row.graph.floats(others)).sum(1), coords
        )
    rest = None if bias is None else bias[:, None], landmarks.bias, evaluator.constants
    return evaluator.profile(_maths, reduction.finish(sums, *rest), *rest)


class _Diagonal(KernelEvaluator):
    """As much of a `KernelEvaluator` as gives each row's value with itself."""

    def prepare(self, block: Block) -> Any:
        return block

    def diagonal(self, a: Any) -> Block:
        if self.parts:
            parts = (_Diagonal(part.kernel, part.centre) for part in self.parts)
            return self.combine([part.diagonal(self.kernel._selected(a)) for part in parts])
        if not self.reduction.is_product:
            return 0.0
        coords, bias = self.kernel._prepare(a, self.centre)
        return self.profile(_maths, squared_norms(coords), bias, bias, self.constants)


class _Projection(Projection):
    """A projection that takes a `Symbol` for its block."""

    @classmethod
    def of(cls, projection: Projection) -> "_Projection":
        _check_kernel(projection.kernel)
        return cls(**projection.__getstate__())

    @functools.cached_property
    def evaluator(self) -> KernelEvaluator:
        return _Diagonal(self.kernel, self.centre)

    @functools.cached_property
    def _tiles(self) -> dict[str, Symbol]:
        """The values with the landmarks, by the block's name. Two statistics share them."""
        return {}

    def combine(self, block: Block, weights: Array, *_: Any) -> Block:
        if self.landmarks is None:
            return self.kernel._features(block, self.centre) @ weights
        if block.name not in self._tiles:
            block.graph.reserve(int(np.prod(self.landmarks.shape)))  # before they are fetched
            evaluator = KernelEvaluator(self.kernel, self.centre)
            self._tiles[block.name] = _tile(
                evaluator, block, evaluator.prepare(to_host(self.landmarks))
            )
        return self._tiles[block.name] @ weights


def scores(projection: Projection, x: Symbol) -> Symbol:
    """Return the rows' scores on the axes of a projection."""
    return block_scores(_Projection.of(projection), ARRAYS, 0, np.float64, x)


def statistic(monitor: Monitor, which: str | dict[str, float], x: Symbol) -> Symbol:
    """Return `Monitor.values`."""
    monitor = dataclasses.replace(monitor, projection=_Projection.of(monitor.projection))
    if isinstance(which, str):
        return monitor.block_values(which, ARRAYS, np.float64, x)
    return monitor._worst(which, ARRAYS, np.float64, x)


class _Whitener(Whitener):
    """A whitener that takes a `Symbol`, and forms no d × d matrix for wide data."""

    def __call__(self, number: int, block: Block) -> Block:
        if not isinstance(root := self.roots[number], SpanRoot) or self.span is None:
            return block @ root
        block.graph.reserve(8 * len(root.gains) * len(root.scale))
        axes, rows = self.span.combine(root.vectors.T) * root.scale, block * root.scale
        axes = block.graph.floats(axes)
        inner = block.graph.node("Gemm", rows, axes, transB=1) * root.gains
        return root.outside * rows + block.graph.node("Gemm", inner, axes)


def classifier(model: Any) -> Any:
    """Return a linear or quadratic model whose `scores` and `full_scores` take a `Symbol`."""
    if isinstance(model, QuadraticModel):
        return dataclasses.replace(model, whitener=_Whitener(**vars(model.whitener)))
    return model
