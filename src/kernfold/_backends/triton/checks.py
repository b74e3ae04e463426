"""The comparison of each compiled program with PyTorch's own float64, on the user's rows.

Neither Triton's interpreter nor its compiler shows how a device rounds, or whether the code that it
was given is right. So a program is tried on a corner of the first matrix that it is asked for.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..._arrays import Block, cast, floats, shifted, to_device
from ...kernels._evaluator import LARGEST_ROW_TERM
from .. import fallback
from ..operands import Operand
from .launches import PackedMatrix
from .layout import LEAST_DEPTH
from .packing import PackedVectors
from .tiling import vectors_at_once

_CORNER = 200
"""The rows and the columns that are compared: several tiles each way, and the last one ragged."""

_WRONG = {np.float32: 2e-5, np.float64: 1e-10}
"""An error of this share of the terms is no rounding. It is several times below what a product in
the next lower precision would have."""

_LEAST_IN_SINGLE = 2.0**-18
"""Values below this lose digits in float16, which is no fault of a program."""

passed: set[tuple[Any, ...]] = set()
"""The programs that this process has found right, each with its variant and its device."""


def _first_rows(operand: Operand, is_rounded: bool) -> Operand:
    """Return the first rows. With `is_rounded`, they are as exact as float32 about the centre."""
    rows = floats(operand.block[:_CORNER])
    if is_rounded:
        centre = operand.evaluator.centre
        rows = shifted(floats(cast(shifted(rows, centre), np.float32)), -centre)
    return Operand(operand.evaluator, rows)


class Corner:
    """The first rows and columns of a matrix, both packed and as PyTorch computes them.

    Each of its errors is the largest that any one value can have had.
    """

    def __init__(self, matrix: PackedMatrix) -> None:
        left = _first_rows(matrix.left, matrix.is_centred)
        right = _first_rows(matrix.right, matrix.is_centred)
        self._packed = PackedMatrix(left, right, matrix.variant, matrix.is_centred)
        self._plain = left.evaluator.tile(left.prepared, right.prepared)
        self.largest_value = float(abs(self._plain).max())

    def size_of_terms(self) -> float:
        """Return the magnitude of the numbers that a value is made from, and may cancel in it."""
        left = self._packed.left
        sizes = [self.largest_value, float(left.evaluator.has_constant)]
        for side in (left, self._packed.right):
            sizes.append(min(float(side.prepared.largest_row_term), LARGEST_ROW_TERM))
        lengths = (float(abs(side.diagonal()).max()) for side in (left, self._packed.right))
        sizes.append(math.prod(map(math.sqrt, lengths)))
        return max(*sizes, _LEAST_IN_SINGLE if self._packed.variant.is_single else 0)

    def error_of_values(self) -> float:
        """Return that of the program `values`."""
        return float(abs(self._packed.values() - self._plain).max())

    def error_of_product(self, count: int = LEAST_DEPTH) -> float:
        """Return that of the program `product`, for so many vectors at once."""
        # Unit vectors show the error of single values, positive ones any bias of the long sums, and
        # those of either sign any value that lies in a wrong place.
        random = np.random.default_rng(0)
        vectors = random.random((self._packed.right.size, count))
        vectors[:, 1::4] -= 0.5
        vectors[:, ::2] *= vectors[:, ::2] == vectors[:, ::2].max(axis=0)
        vectors = to_device(vectors / np.abs(vectors).sum(axis=0), like=self._plain)
        found = self._packed.times(self._packed.packed(vectors))
        return float(abs(found - self._plain @ vectors).max())

    def error_of_nearest(self, terms: Block) -> float:
        """Return that of the program `nearest`, in the least gap or in the gap at its place."""
        terms = terms[:_CORNER]
        gaps = terms - 2 * self._plain
        least, cells = self._packed.nearest(terms)
        at_cells = gaps.gather(1, cells.long().clip(0, len(terms) - 1)[:, None])[:, 0]
        errors = torch.stack([least, at_cells]) - gaps.amin(1)
        return float(abs(errors).max()) / 2


class CheckedMatrix(PackedMatrix):
    """A matrix whose programs are each checked at their first use. Only then does the host wait."""

    def _check_once(self, program: str, error_of: Callable[[Corner], float]) -> None:
        key = (program, self.variant, self.left.block.device)
        if key in passed:
            return
        corner = Corner(self)
        size = corner.size_of_terms()
        if not 0 < size < math.inf:  # These rows can show nothing, so the next ones are tried.
            return
        error = error_of(corner) / size
        with fallback.TRITON.given_up_on_failure():
            if not error <= _WRONG[self.variant.dtype]:
                raise ArithmeticError(f"its {program} has a relative error of {error:.1e}")
        passed.add(key)

    def values(self) -> Block:
        """Return the matrix."""
        self._check_once("tile", Corner.error_of_values)
        return super().values()

    def times(self, vectors: PackedVectors) -> Block:
        """Return the matrix times some vectors, in float64."""
        count = vectors_at_once(vectors.columns)
        self._check_once(f"product with {count} vectors", lambda c: c.error_of_product(count))
        return super().times(vectors)

    def nearest(self, terms: Block) -> tuple[Block, Block]:
        """Return each left row's least ``terms[j] − 2 k(row, j)``, and its place j."""
        self._check_once("search for the nearest", lambda corner: corner.error_of_nearest(terms))
        return super().nearest(terms)
