"""Rows laid out as the compiled loops read them, and the choice of the loop for a pair of them."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense
from ...kernels._evaluator import KernelEvaluator, Prepared, cancels
from ..base import MOST_FILLED
from ..operands import Operand
from . import loops

FEW_FEATURES = 6
"""Up to this many features, differences cost little more than a dot product with its row terms."""

MOST_BITS = 2**14
"""The features up to which sparse rows of 0 and 1 are packed as bits."""

_MOST_PARTS = 100
"""A loop takes nine arguments for each part of a composite kernel, and ctypes allows 1,024."""

_RAW = "raw"
_COORDS = "coords"
_LISTED_BITS = "listed bits"
"""A side is laid out in one of these forms, or else as integers of some number of bits."""


def _is_binary(block: Block) -> bool:
    values = block.data if sparse.issparse(block) else block
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


def can_pack(operand: Operand) -> bool:
    """Tell whether the compiled loops can take these rows under their kernel."""
    evaluator = operand.evaluator
    if evaluator.parts:
        return len(evaluator.parts) <= _MOST_PARTS and all(map(can_pack, operand.parts))
    if evaluator.reduction is None:
        return False
    if not sparse.issparse(operand.block):
        return isinstance(operand.block, np.ndarray)
    if evaluator.takes_bytes:
        return operand.n_features <= MOST_BITS and packed(operand).cell_bits() == 1
    # SciPy's own product of sparse rows is the quicker, but it has none for their differences.
    is_product = (evaluator.expansion or evaluator.reduction).is_product
    return operand.n_features <= MOST_FILLED and not is_product


def _words(block: Block, bits: int) -> Array:
    """Return rows of cells of so many bits as 64-bit words, which the loops carry as float64."""
    if bits == 1:
        cells = np.packbits(dense(block != 0), axis=1)
    else:
        cells = dense(block.astype(f"u{bits // 8}"))
    spare = -cells.shape[1] % (8 // cells.itemsize)
    return np.ascontiguousarray(np.pad(cells, [(0, 0), (0, spare)])).view(np.float64)


class Packed:
    """The rows of an elementary kernel, with each layout that the loops need of them made once."""

    def __init__(self, evaluator: KernelEvaluator, rows: Prepared, dtype: Any) -> None:
        self.evaluator = evaluator
        self.rows = rows
        self.dtype = dtype
        self._sides: dict[tuple[bool, str | int], loops.sides.Side] = {}
        self._cell_bits: int | None = None

    def side(self, right: bool, form: str | int) -> "loops.sides.Side":
        """Return the rows as the right-hand side of a block, or as its left-hand side."""
        if (right, form) not in self._sides:
            self._sides[right, form] = self._laid_out(right, form)
        return self._sides[right, form]

    def _laid_out(self, right: bool, form: str | int) -> "loops.sides.Side":
        rows = self.rows
        if form == _LISTED_BITS:
            return loops.sides.Side.of_listed_bits(rows.coords, rows.row_terms, right)
        if form == _RAW:
            return loops.sides.Side.of(dense(rows.raw), None, right, self.dtype)
        numbers = _words(rows.coords, form) if isinstance(form, int) else dense(rows.coords)
        return loops.sides.Side.of(numbers, rows.row_terms, right, self.dtype)

    def cell_bits(self) -> int:
        """Return the bits of the integers as which the kernel can take these rows, or else 0."""
        if self._cell_bits is None:
            self._cell_bits = self._narrowest_cells()
        return self._cell_bits

    def _narrowest_cells(self) -> int:
        coords = self.rows.coords
        if self.evaluator.takes_bytes:
            return int(_is_binary(coords))
        if self.evaluator.reduction.kind != "abundances":
            return 0
        # The cells of a word are summed side by side, so a row's sum must fit one of them.
        largest_sum = np.asarray(self.rows.row_terms).max()
        cells = coords.data if sparse.issparse(coords) else coords
        if largest_sum >= 2**32 or not (cells == cells.round()).all():
            return 0
        return 16 if largest_sum < 2**16 else 32

    def has_few_bits(self) -> bool:
        """Tell whether the rows are bits, with so few set that the loops had best list those."""
        if self.cell_bits() != 1:
            return False
        return loops.sparse_bits.suits(np.asarray(self.rows.row_terms), self.rows.coords.shape[1])


def _takes_differences(operand: Operand) -> bool:
    """Tell whether the loops work from the raw rows' differences, however near the centre."""
    return bool(operand.evaluator.expansion) and operand.n_features <= FEW_FEATURES


def packed(operand: Operand, dtype: Any = np.float64) -> Packed:
    """Return an operand's rows for the loops, which round them to `dtype` as they are."""
    key = ("packed", dtype)
    if key not in operand.layouts:
        raw = operand.block
        rows = Prepared(raw, raw) if _takes_differences(operand) else operand.prepared
        operand.layouts[key] = Packed(operand.evaluator, rows, dtype)
    return operand.layouts[key]


def centred_in_single(operand: Operand) -> Packed:
    """Return the rows of a stationary kernel, moved to their centre and then rounded to float32."""
    key = "centred in single"
    if key not in operand.layouts:
        evaluator = operand.evaluator
        block = operand.block if evaluator.expansion else dense(operand.prepared.coords)
        coords, squares = loops.sides.centred(block, evaluator.centre)
        rows = Prepared(coords, coords)
        if evaluator.expansion and not _takes_differences(operand):
            row_terms = evaluator.constants[0] * squares
            rows = Prepared(coords, coords, row_terms, float(abs(row_terms).max()))
        operand.layouts[key] = Packed(operand.evaluator, rows, np.float32)
    return operand.layouts[key]


def paired(left: Packed, right: Packed, trimmed: bool = False) -> "loops.tiles.PackedBlock":
    """Return the block of an elementary kernel, in the quickest form that keeps its digits.

    If it is `trimmed`, its columns are padded to whole micro-panels, and not to whole tiles.
    """
    d = left.rows.raw.shape[1]
    if d != right.rows.raw.shape[1]:
        raise ValueError("The two sides of a block differ in their features.")
    evaluator = left.evaluator
    reduction = evaluator.expansion or evaluator.reduction
    form: str | int = _COORDS
    if evaluator.expansion and (d <= FEW_FEATURES or cancels(left.rows, right.rows)):
        form = _RAW
        reduction = evaluator.reduction
    elif left.has_few_bits() and right.cell_bits():
        form = _LISTED_BITS
    elif left.cell_bits() and right.cell_bits():
        form = max(left.cell_bits(), right.cell_bits())

    right_side = right.side(True, form)
    return loops.tiles.PackedBlock.of(
        left.side(False, form),
        right_side.trimmed(right.rows.size) if trimmed else right_side,
        np.array(evaluator.constants, left.dtype),
        evaluator.formula(reduction),
        cell_bits=form if isinstance(form, int) else 0,
        lists_bits=form == _LISTED_BITS,
    )


def block_of(
    left: Operand, right: Operand, dtype: Any = np.float64, trimmed: bool = False
) -> "loops.tiles.PackedBlock":
    """Return the block K(left, right) of any kernel for which `can_pack` holds."""
    evaluator = left.evaluator
    if not evaluator.parts:
        return paired(packed(left, dtype), packed(right, dtype), trimmed)
    parts = [block_of(a, b) for a, b in zip(left.parts, right.parts, strict=True)]
    constants = np.array(evaluator.constants, np.float64)
    return loops.tiles.PackedBlock.of_parts(parts, constants, evaluator.combination)
