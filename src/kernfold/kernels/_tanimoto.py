"""Tanimoto's kernel, for fingerprints."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, Block, squared_norms
from . import _maths
from ._base import GradientCoefficients, Kernel
from ._description import Description
from ._reductions import COUNTS, summed


@dataclass(frozen=True)
class Tanimoto(Kernel):
    """The kernel x·y / (‖x‖² + ‖y‖² − x·y), which is 0 between two rows of zeros.

    For rows of 0 and 1, that is the share of their bits that both have. Such rows are packed as
    bits, whether they come as booleans, bytes, floats or sparse rows.

    References
    ----------
    L. Ralaivola and others, "Graph kernels for chemical informatics", Neural Networks 18 (2005).
    """

    _reduction = COUNTS
    _description = Description(
        "Tanimoto's, x·y / (‖x‖² + ‖y‖² − x·y)",
        for_bits=True,
        for_counts=True,
        ignores_empty_columns=True,
    )

    def _centre(self, sample: Block) -> Array:
        return np.zeros(sample.shape[1])

    def _prepare(self, block: Block, centre: Array) -> tuple[Block, Block]:
        block = summed(block)
        return block, squared_norms(block)

    @staticmethod
    def _profile(xp: Any, s: Any, u: Any, v: Any, c: Any) -> Any:
        return xp.safe_divide(s, u + v - s)

    def _gradient(self, values: Block, x: Block, rows: Block) -> GradientCoefficients:
        over_union = _maths.safe_divide(1 + values, squared_norms(x)[:, None] + squared_norms(rows))
        return GradientCoefficients(over_union * (1 + values), 2 * over_union * values)
