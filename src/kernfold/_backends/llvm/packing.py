"""What computes the tiles: the compiled loops where they can and repay it, and arrays otherwise."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense
from ...kernels._evaluator import MOST_BIAS, KernelEvaluator, Prepared, cancels
from . import loops as _jit

COMPILE_FROM = 200_000
"""The number of kernel values below which NumPy is about as quick, with nothing to compile."""

_FEW_FEATURES = 6
"""Up to this many features, differences cost little more than a dot product with its biases."""


_MOST_FILLED, _MOST_BITS = 1024, 2**14
"""The features up to which sparse rows go to the loops: filled in for a distance, or as bits."""


def _is_binary(block: Block) -> bool:
    values = block.data if sparse.issparse(block) else block
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


def _can_pack(evaluator: KernelEvaluator, block: Block) -> bool:
    if not sparse.issparse(block):
        return isinstance(block, np.ndarray)
    if evaluator.counts:
        return block.shape[1] <= _MOST_BITS and _is_binary(evaluator.prepare(block).coords)
    return (
        block.shape[1] <= _MOST_FILLED
        and not (evaluator.expansion or evaluator.reduction).is_product
    )


def _words(block: Block, bits: int) -> Array:
    """Return rows of cells of so many bits as 64-bit words, which the loops carry as float64."""
    if bits == 1:
        cells = np.packbits(dense(block != 0), axis=1)
    else:
        cells = dense(block.astype(f"u{bits // 8}"))
    spare = -cells.shape[1] % (8 // cells.itemsize)
    return np.ascontiguousarray(np.pad(cells, [(0, 0), (0, spare)])).view(np.float64)


class Backend(NamedTuple):
    """Whether to use the compiled loops, and in which type they may work."""

    compiled: bool = False
    dtype: Any = np.float64

    @classmethod
    def of(cls, entries: float, compiles: bool = True) -> "Backend":
        """Return the backend for so many kernel values, on an engine that `compiles` or not."""
        return cls(compiles and entries >= COMPILE_FROM and _jit.available())

    def compiles(self, evaluator: KernelEvaluator, *blocks: Block) -> bool:
        """Tell whether the compiled loops will work on these blocks, in this process."""
        if not self.compiled or evaluator.reduction is None:
            return False
        return all(_can_pack(evaluator, block) for block in blocks) and _jit.available()

    def lost_to_bias(self, evaluator: KernelEvaluator, block: Block, max_bias: float) -> float:
        """Return the most that cancelling biases can cost a value, in units of the last place."""
        exact = self.compiles(evaluator, block) and block.shape[1] <= _FEW_FEATURES
        return 0.0 if exact else min(max_bias, MOST_BIAS)

    def tile(self, a: "Packed", b: "Packed") -> Block:
        """Return the block K(a, b)."""
        if a.evaluator.parts:
            return a.evaluator.combine([*map(self.tile, a.parts, b.parts)])
        if not self.compiles(a.evaluator, a.rows.raw, b.rows.raw):
            return a.evaluator.tile(a.rows, b.rows)
        return a.times(b).values()[: a.rows.size, : b.rows.size]


ARRAYS = Backend()


class Packed:
    """Prepared rows, with each layout that the loops need of them made once."""

    def __init__(self, evaluator: KernelEvaluator, rows: Prepared, dtype: Any = np.float64) -> None:
        self.evaluator, self.rows, self.dtype = evaluator, rows, dtype
        self._sides: dict[tuple[bool, str | int], _jit.tiles.Side] = {}
        self.parts = [*map(Packed, evaluator.parts, rows.parts)]
        self._bits: int | None = None

    @classmethod
    def of(cls, evaluator: KernelEvaluator, block: Array, dtype: Any = np.float64) -> "Packed":
        """Return rows that only the loops will read, left raw if those work from differences."""
        raw = evaluator.expansion and block.shape[1] <= _FEW_FEATURES
        return cls(evaluator, Prepared(block, block) if raw else evaluator.prepare(block), dtype)

    @classmethod
    def centred(cls, evaluator: KernelEvaluator, block: Block, backend: Backend) -> "Packed":
        """Do as `of` does, but move the rows to their centre before they are rounded to float32."""
        if backend.dtype != np.float32 or not backend.compiles(evaluator, block):
            return (
                cls.of(evaluator, block)
                if backend.compiles(evaluator, block)
                else cls(evaluator, evaluator.prepare(block))
            )
        block = block if evaluator.expansion else dense(evaluator.prepare(block).coords)
        coords, squares = _jit.tiles.centred(block, evaluator.centre)
        rows = Prepared(coords, coords)
        if evaluator.expansion and block.shape[1] > _FEW_FEATURES:
            bias = evaluator.constants[0] * squares
            rows = Prepared(coords, coords, bias, float(abs(bias).max()))
        return cls(evaluator, rows, np.float32)

    def _side(self, right: bool, form: str | int) -> "_jit.tiles.Side":
        if (right, form) not in self._sides and form == "sparse bits":
            bits, bias = self.rows.coords, self.rows.bias
            self._sides[right, form] = _jit.tiles.Side.of_sparse_bits(bits, bias, right)
        elif (right, form) not in self._sides:
            rows = self.rows
            coords, bias = (rows.raw, None) if form == "raw" else (rows.coords, rows.bias)
            values = _words(coords, form) if isinstance(form, int) else dense(coords)
            side = self._sides[right, form] = _jit.tiles.Side.of(values, bias, right, self.dtype)
            if not right and values is coords is not rows.raw and coords.dtype == side.coords.dtype:
                self.rows = rows._replace(coords=side.coords[: rows.size])  # one copy serves both
        return self._sides[right, form]

    def cell_bits(self) -> int:
        """Return the bits of the integers as which the kernel can take these rows, or 0."""
        if self._bits is None:
            coords, sums = self.rows.coords, np.asarray(self.rows.bias)
            bits = int(self.evaluator.counts and _is_binary(coords))
            if self.evaluator.reduction.kind == "abundances" and (most := sums.max()) < 2**32:
                cells = coords.data if sparse.issparse(coords) else coords
                bits = (16 if most < 2**16 else 32) * bool((cells == cells.round()).all())
            self._bits = bits
        return self._bits

    def has_sparse_bits(self) -> bool:
        """Tell whether the rows are bits, with so few set that the loops had best list those."""
        counts, d = np.asarray(self.rows.bias), self.rows.coords.shape[1]
        return self.cell_bits() == 1 and _jit.sparse_bits.suits(counts, d)

    def times(self, other: "Packed", narrow: bool = False) -> "_jit.tiles.PackedBlock":
        """Lay out the block K(self, other): from integers, or from differences if quick or needed.

        If `narrow`, its columns are whole micro-panels, and need not be whole tiles.
        """
        if self.rows.raw.shape[1] != other.rows.raw.shape[1]:
            raise ValueError("The two sides of a block differ in their features.")
        evaluator, few = self.evaluator, self.rows.raw.shape[1] <= _FEW_FEATURES
        form: str | int
        form, (term, finish, *_) = "coords", evaluator.expansion or evaluator.reduction
        if evaluator.expansion and (few or cancels(self.rows, other.rows)):
            form, (term, finish, *_) = "raw", evaluator.reduction
        elif self.has_sparse_bits() and other.cell_bits():
            form, term = "sparse bits", None
        elif self.cell_bits() and other.cell_bits():
            term, finish = _jit.maths.tally(form := max(self.cell_bits(), other.cell_bits()))
        right, constants = other._side(True, form), np.array(evaluator.constants, self.dtype)
        sides = self._side(False, form), right.trimmed(other.rows.size) if narrow else right
        return _jit.tiles.PackedBlock.of(*sides, constants, term, finish, evaluator.profile)
