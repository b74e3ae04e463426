"""The products that Triton's programs fuse. What they cannot take goes to the inherited ones."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch

from ..._arrays import Array, Block, floats, is_tensor, to_device
from ...kernels._evaluator import KernelEvaluator
from .. import costs, fallback
from ..base import (
    Backend,
    NormalProduct,
    Product,
    landmark_terms,
    nearest_landmarks,
    transposed_operand,
    whole_blocks,
)
from ..gram import Gram, GramOptions, TiledGram
from ..operands import Operand
from .checks import CORNER, CheckedMatrix
from .gram import FusedGram
from .layout import LEAST_DEPTH, VALUES_PER_LAUNCH
from .packing import FEW_FEATURES, can_pack, variant_of

_SPLIT_ROUNDING = 4
"""A dot product from three in TF32 errs by up to about so many times as much as one in float32."""

_LANDMARK_MULTIPLE = 256
"""A trial costs a GPU more, beside its passes, than it costs a CPU. So ranks rise in long steps."""

_BLOCKS_TO_A_LAUNCH = 64
"""A GPU's engine joins up to so many blocks into one."""

_LONGEST_BLOCK = 2**16
"""So many times that many rows keep a GPU busy for far longer than Python takes to queue them."""

_COMBINING = 0.2
"""What each part of a composite kernel adds to the cost of a value, beyond its own."""


def _compiles(operand: Operand) -> bool:
    """Tell whether the programs can take rows like these."""
    return not fallback.TRITON.is_given_up and can_pack(operand)


def _fuses(rows: Operand) -> bool:
    """Tell whether they take these very rows. The few that lie on the host stay there."""
    return is_tensor(rows.block) and _compiles(rows)


def _matrix(left: Operand, right: Operand, dtype: Any) -> CheckedMatrix:
    """Return K(left, right), for rows on one device. Only a stationary kernel comes in float32."""
    variant = variant_of(left, right, dtype)
    return CheckedMatrix(left, right, variant, is_centred=variant.is_single)


def _product(left: Operand, right: Operand, vectors: Block, dtype: Any) -> Block:
    """Return K(left, right) @ vectors."""
    if not vectors.shape[1]:
        return vectors.new_zeros((left.size, 0))
    matrix = _matrix(left, right, dtype)
    return matrix.times(matrix.packed(vectors))


@dataclass(frozen=True)
class TritonBackend(Backend):
    """Programs that are written from a kernel's formula, and compiled for a GPU.

    Attributes
    ----------
    device : torch.device
        Where `rounding` measures. The products run where their rows lie.
    """

    device: torch.device = field(kw_only=True)

    def tile(self, a: Operand, b: Operand) -> Block:
        """Return the block K(a, b)."""
        if _fuses(a):
            return _matrix(a, b, np.float64).values()
        if a.evaluator.parts:  # Some parts may still compile, each by itself.
            return a.evaluator.combine(lambda i: self.tile(a.parts[i], b.parts[i]))
        return a.evaluator.tile(a.prepared, b.prepared)

    def matvec(
        self, rows: Operand, landmarks: Operand, coefficients: Array, memory_limit: int
    ) -> Block:
        """Return K(rows, landmarks) @ coefficients. No value reaches memory."""
        if not _fuses(rows):
            return super().matvec(rows, landmarks, coefficients, memory_limit)
        vectors = to_device(coefficients, like=rows.block)
        return _product(rows, landmarks.to_device(rows.block), vectors, np.float64)

    def symmetric_matvec(
        self, evaluator: KernelEvaluator, rows: Block, options: GramOptions, n_jobs: int | None
    ) -> Gram:
        """Return the operator V ↦ K(rows, rows) V."""
        is_whole = options.storage == "tiles recomputed" and not options.split
        if is_whole and _fuses(Operand(evaluator, rows)):
            return FusedGram(evaluator, rows, self.dtype)
        return TiledGram(self.tile, evaluator, rows, options, np.float64, n_jobs)

    def normal_matvec(
        self,
        rows: Operand,
        landmarks: Operand,
        coefficients: Block | None = None,
        offset: Block | None = None,
        *,
        row_weights: Block | None = None,
        extra: Block | None = None,
        find_nearest: bool = False,
        store: Any = None,
    ) -> NormalProduct:
        """Return both products. Each computes the values anew, which is quicker than memory."""
        block = rows.block
        if not _fuses(rows):
            return super().normal_matvec(
                rows,
                landmarks,
                coefficients,
                offset,
                row_weights=row_weights,
                extra=extra,
                find_nearest=find_nearest,
            )
        landmarks = landmarks.to_device(block)

        scores = block.new_zeros((rows.size, 0), dtype=torch.float64)
        if coefficients is not None and offset is not None:
            scores = _product(rows, landmarks, to_device(coefficients, like=block), self.dtype)
            scores -= to_device(offset, like=block)
        columns = transposed_operand(scores, row_weights, extra)
        product = _product(landmarks, rows, columns, self.dtype)

        if not find_nearest:
            return NormalProduct(scores, product, None)
        least, cells = _matrix(rows, landmarks, self.dtype).nearest(landmark_terms(landmarks))
        return NormalProduct(scores, product, nearest_landmarks(rows, floats(least), cells))

    def block_rows(self, product: Product, landmarks: Operand, n: Any, memory_limit: int) -> int:
        """Return longer blocks for the fused products, which hold no block of values."""
        if product not in ("matvec", "normal_matvec") or not _compiles(landmarks):
            return super().block_rows(product, landmarks, n, memory_limit)
        brief = VALUES_PER_LAUNCH // (_BLOCKS_TO_A_LAUNCH * landmarks.size)
        fitting = memory_limit // (8 * self.bytes_per_row(landmarks, LEAST_DEPTH))
        return whole_blocks(min(brief, fitting, _LONGEST_BLOCK))

    def bytes_per_row(self, landmarks: Operand, vectors: int) -> int:
        """Return the memory of a product, in which each part of the kernel packs the row."""
        if not _compiles(landmarks):
            return super().bytes_per_row(landmarks, vectors)
        parts = len(landmarks.evaluator.parts) or 1
        of_rows = 32 * parts * (landmarks.n_features + LEAST_DEPTH)
        return of_rows + 64 * (vectors + LEAST_DEPTH)

    def rounding(self, sample: Operand, largest_row_term: float) -> float:
        """Return the error of a value, with what the device is measured to add on this sample."""
        cancellation = super().rounding(sample, largest_row_term)
        if not _compiles(sample):
            return cancellation
        if not sample.evaluator.parts and sample.n_features <= FEW_FEATURES:
            cancellation = 0.0  # Such rows are subtracted.
        elif self.dtype == np.float32:
            cancellation *= _SPLIT_ROUNDING
        return cancellation + self._measured_rounding(sample)

    def _measured_rounding(self, sample: Operand) -> float:
        key = ("measured rounding", self)
        if key not in sample.layouts:
            rows = sample.cut(slice(CORNER // 2)).to_device(torch.empty(0, device=self.device))
            sample.layouts[key] = _matrix(rows, rows, self.dtype).measured_rounding()
        return sample.layouts[key]

    def costs(self, sample: Operand) -> costs.Costs:
        """Return what the planner may know of the programs, for rows like these."""
        if not _compiles(sample):
            return costs.Costs(value=costs.on_arrays(sample))
        parts = sample.parts or [sample]
        value = sum(costs.DENSE[costs.kind_of(part)].of(part.n_features) for part in parts)
        return costs.Costs(
            value=value + _COMBINING * len(sample.parts),
            fuses=True,
            gains_in_single=sample.evaluator.suits_single,
            triangles=2,
            landmark_multiple=_LANDMARK_MULTIPLE,
        )

    def in_single(self, sample: Operand) -> Self:
        """Return the backend in float32, if the programs take the rows and the kernel suits it."""
        if sample.evaluator.suits_single and _compiles(sample):
            return self.with_dtype(np.float32)
        return self
