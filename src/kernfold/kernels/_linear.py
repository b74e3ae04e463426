"""The kernels whose coordinates are their features."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Block, dense, directions, namespace, shifted, squared_norms
from . import _maths
from ._base import GradientCoefficients, Kernel, Traits
from ._description import Description


@dataclass(frozen=True)
class Linear(Kernel):
    """The kernel x·y, which makes kernel PCA ordinary PCA."""

    _traits = Traits(linear=True)
    _description = Description("linear, x·y")

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, None]:
        return self._features(block, centre), None

    def _plain_centre(self, sample: Block) -> Array:
        return np.zeros(sample.shape[1])

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        return GradientCoefficients(namespace(values).ones_like(values), None, 1)

    def _feature_count(self, d: int) -> float:
        return d

    def _preimages(self, features: Block, block: Block | None) -> Block:
        """Return the inputs nearest to these features, and most like any `block` of rows."""
        return features


@dataclass(frozen=True)
class Cosine(Linear):
    """The kernel x·y / (‖x‖ ‖y‖), which is 0 for a row of zeros."""

    _traits = Traits(linear=True, input_error=2.0**-52)
    _description = Description(
        "the cosine of the angle between two rows", ignores_empty_columns=True
    )

    def _centre(self, sample: Block) -> Array:
        return super()._centre(directions(sample))

    def _features(self, block: Block, centre: Array) -> Block:
        return shifted(directions(block), centre)

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        squares = squared_norms(x)[:, None]
        lengths = (squares * squared_norms(rows)) ** 0.5
        of_row = _maths.safe_divide(namespace(values).sign(lengths), lengths)
        return GradientCoefficients(of_row, _maths.safe_divide(of_row * dense(x @ rows.T), squares))

    def _preimages(self, features: Block, block: Block | None) -> Block:
        lengths = 1 if block is None else (directions(block) * block).sum(1)[:, None]
        return directions(features) * lengths
