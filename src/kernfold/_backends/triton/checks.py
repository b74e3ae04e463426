"""The comparison of each compiled program with PyTorch's own float64, on the user's rows.

Neither Triton's interpreter nor its compiler shows how a device rounds, or whether the code that it
was given is right. So a program is tried on a corner of the first matrix that it is asked for.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..._arrays import Block, cast, floats, shifted, stacked, to_device
from ...kernels._evaluator import LARGEST_ROW_TERM
from .. import fallback
from ..base import landmark_terms
from ..operands import Operand
from .launches import PackedMatrix
from .layout import LEAST_DEPTH
from .packing import PackedVectors, elementary
from .tiling import vectors_at_once

CORNER = 200
"""The most rows and columns that are compared: several tiles each way, and the last one ragged."""

_CONVINCING = 32
"""A program that was right on fewer rows is tried again at its next use."""

_OF_VALUES = {np.float32: 2e-5, np.float64: 1e-10}
"""An error of this share of the largest value is no rounding. It is several times below what a
product in the next lower precision would have."""

_OF_TERMS = {np.float32: 4e-6, np.float64: 1e-13}
"""A value may also err by this share of the terms that cancel in it."""

_LEAST_IN_SINGLE = 2.0**-18
"""Values below this lose digits in float16, which is no fault of a program."""

passed: set[tuple[Any, ...]] = set()
"""The programs that this process has found right, each with its variant and its device."""


def _rows_to_try(matrix: PackedMatrix) -> Block:
    """Return the first rows of both sides, but for those that no program is meant to get right."""
    evaluator = matrix.left.evaluator
    rows = stacked(*(floats(side.block[: CORNER // 2]) for side in (matrix.left, matrix.right)))
    if matrix.is_centred:  # What the rows lose to float32 has an allowance of its own.
        rows = shifted(floats(cast(shifted(rows, evaluator.centre), np.float32)), -evaluator.centre)

    is_fair = rows.isfinite().all(1)
    each_part = zip(elementary(Operand(evaluator, rows)), matrix.variant.parts, strict=True)
    for (of_part, prepared), part in each_part:
        if of_part.expansion and part.method == "dot":  # A far row would cancel with itself.
            assert prepared.row_terms is not None
            is_fair &= abs(prepared.row_terms) <= LARGEST_ROW_TERM
    return rows[is_fair]


class Corner:
    """A small matrix like a given one, both packed and as PyTorch computes it.

    Its rows come from both sides, since either may have only one. Its columns are the same rows in
    reverse, so that even a narrow kernel has large values in it. Each of its errors is the largest
    that any one value can have had.
    """

    def __init__(self, matrix: PackedMatrix) -> None:
        evaluator = matrix.left.evaluator
        rows = _rows_to_try(matrix)
        self.size = len(rows)
        self.largest_value = 0.0
        if not self.size:
            return
        left = Operand(evaluator, rows)
        right = Operand(evaluator, rows.flip(0))
        self._packed = PackedMatrix(left, right, matrix.variant, matrix.is_centred)
        self._plain = evaluator.tile(left.prepared, right.prepared)
        self.largest_value = float(abs(self._plain).max())

    def allowed_error(self) -> float:
        """Return the most that rounding could explain."""
        rows = self._packed.left
        variant = self._packed.variant
        values = max(self.largest_value, _LEAST_IN_SINGLE if variant.is_single else 0)
        row_terms = min(float(rows.prepared.largest_row_term), LARGEST_ROW_TERM)
        terms = max(row_terms, float(abs(rows.diagonal()).max()))
        # A sum of like terms can lose a unit in its last place with each of them.
        longest_sum = max(part.additions for part in variant.parts)
        of_sums = longest_sum * float(np.finfo(variant.dtype).eps) / 2
        return (_OF_VALUES[variant.dtype] + of_sums) * values + _OF_TERMS[variant.dtype] * terms

    def error_of_values(self) -> float:
        """Return that of the program `values`."""
        return float(abs(self._packed.values() - self._plain).max())

    def error_of_product(self, count: int) -> float:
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

    def error_of_nearest(self) -> float:
        """Return that of the program `nearest`, in the least gap or in the gap at its place."""
        terms = landmark_terms(self._packed.right)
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
        if not 0 < corner.largest_value < math.inf:
            return  # Such rows show nothing, so the next ones are tried.
        error = error_of(corner)
        is_right = error <= corner.allowed_error()
        with fallback.TRITON.given_up_on_failure():
            if not is_right:
                relative = error / corner.largest_value
                raise ArithmeticError(f"its {program} has a relative error of {relative:.1e}")
        if corner.size >= _CONVINCING:
            passed.add(key)

    def _check_product(self, count: int) -> None:
        error_of = functools.partial(Corner.error_of_product, count=count)
        self._check_once(f"product with {count} vectors", error_of)

    def values(self) -> Block:
        """Return the matrix."""
        self._check_once("tile", Corner.error_of_values)
        return super().values()

    def times(self, vectors: PackedVectors) -> Block:
        """Return the matrix times some vectors, in float64."""
        self._check_product(vectors_at_once(vectors.columns))
        return super().times(vectors)

    def measured_rounding(self) -> float:
        """Return the error of a product on the first rows, in last places of the largest value."""
        self._check_product(LEAST_DEPTH)
        corner = Corner(self)
        last_place = corner.largest_value * float(np.finfo(self.variant.dtype).eps) / 2
        return corner.error_of_product(LEAST_DEPTH) / last_place if 0 < last_place < math.inf else 0

    def nearest(self, terms: Block) -> tuple[Block, Block]:
        """Return each left row's least ``terms[j] − 2 k(row, j)``, and its place j."""
        self._check_once("search for the nearest", Corner.error_of_nearest)
        return super().nearest(terms)
