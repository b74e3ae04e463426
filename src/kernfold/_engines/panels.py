"""Rows laid out for the compiled loops over a kernel's tiles, and the calls into those."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from .._arrays import Array
from .native import tiles as native
from .native.blocks import ROWS
from .native.tiles import WIDTH
from .tiles import FAR, Lifted, Tiler, cancels

COMPILE_FROM = 200_000
"""The number of kernel values below which NumPy is about as quick, with nothing to compile."""

_FEW_FEATURES = 6
"""Up to this many features, differences cost little more than a dot product with its biases."""


def is_large(n: int) -> bool:
    """Tell whether a fit of `n` rows is worth compiling the loops for."""
    return n * n >= 2 * COMPILE_FROM


def suits(tiler: Tiler, *blocks: Any) -> bool:
    """Tell whether the compiled loops can work on these blocks."""
    named = not isinstance(tiler.kernel, kernels._Function)
    return named and all(isinstance(block, np.ndarray) for block in blocks)


def lost_to_bias(tiler: Tiler, block: Any, reach: float, compiled: bool) -> float:
    """Return the most that cancelling biases can cost a value, in units of the last place."""
    exact = compiled and suits(tiler, block) and block.shape[1] <= _FEW_FEATURES
    return 0.0 if exact else min(reach, FAR)


def rounded_up(size: int, multiple: int) -> int:
    """Return the least multiple that holds `size`."""
    return -(-size // multiple) * multiple


def aligned(*shape: int, dtype: Any = np.float64, zeroed: bool = False) -> Array:
    """Return a contiguous array that starts on a line of the cache."""
    size = math.prod(shape)
    spare = (np.zeros if zeroed else np.empty)(size + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size].reshape(shape)


def padded(rows: Array, multiple: int, dtype: Any) -> Array:
    """Return a copy of `rows` with zero rows added, up to a multiple."""
    out = np.empty((rounded_up(len(rows), multiple), *rows.shape[1:]), dtype)
    out[: len(rows)], out[len(rows) :] = rows, 0
    return out


def pitch(size: int) -> int:
    """Return the stride of lines of `size` entries: whole tiles, and never a power of 2."""
    return rounded_up(size, WIDTH) + 16


def lines(vectors: Array, dtype: Any = np.float64) -> Array:
    """Return the columns of `vectors` as rows, with zeros added up to their `pitch`."""
    n, count = vectors.shape
    out = aligned(count, pitch(n), dtype=dtype)
    out[:, :n], out[:, n:] = vectors.T, 0
    return out


class Packed:
    """Lifted rows, with each layout that the loops need of them made once."""

    def __init__(self, tiler: Tiler, rows: Lifted, dtype: Any = np.float64) -> None:
        self.tiler, self.rows, self.dtype = tiler, rows, dtype
        self._sides: dict[tuple[bool, bool], tuple[Array, Array, int]] = {}

    @classmethod
    def of(cls, tiler: Tiler, block: Array, dtype: Any = np.float64) -> "Packed":
        """Return rows that only the loops will read, not lifted if those work from differences."""
        raw = tiler.form.by_differences is not None and block.shape[1] <= _FEW_FEATURES
        return cls(tiler, Lifted(block, block, None, 0.0) if raw else tiler.lift(block), dtype)

    def side(self, right: bool, differences: bool) -> tuple[Array, Array, int]:
        """Return the values, the biases and the number of rows, all with their padding."""
        if (right, differences) not in self._sides:
            rows, multiple = self.rows, WIDTH if right else ROWS
            values = rows.raw if differences else rows.coords
            values = self._slats(values) if right else padded(values, multiple, self.dtype)
            bias = np.zeros(rounded_up(rows.size, multiple), self.dtype)
            if not differences and rows.bias is not None:
                bias[: rows.size] = rows.bias
            self._sides[right, differences] = values, bias, len(bias)
        return self._sides[right, differences]

    def _slats(self, values: Array) -> Array:
        (n, d), width = values.shape, native.slat_width(self.dtype)
        out = aligned(rounded_up(n, WIDTH) // width, d, width, dtype=self.dtype)
        whole, left_over = divmod(n, width)
        out[:whole] = values[: whole * width].reshape(whole, width, d).transpose(0, 2, 1)
        out[whole:] = 0
        out[whole : whole + 1, :, :left_over] = values[whole * width :].T
        return out


class Pairing(NamedTuple):
    """The block K(a, b), as every compiled loop takes it."""

    shape: native.Shape
    operands: tuple[Any, ...]
    rows: int
    columns: int

    @classmethod
    def of(cls, a: Packed, b: Packed) -> "Pairing":
        """Lay out both sides, for the form from differences where that is quick or needed."""
        form, d = a.tiler.form, a.rows.raw.shape[1]
        careful = form.by_differences if d <= _FEW_FEATURES or cancels(a.rows, b.rows) else None
        form = careful or form
        left, right = a.side(False, careful is not None), b.side(True, careful is not None)
        if not left[0].shape[1] == right[0].shape[1] == d:
            raise ValueError("The two sides of a block differ in their features.")
        constants = np.array([form.scale, *form.coefficients], a.dtype)
        shape = native.Shape(a.dtype, form.pairing, form.curve, len(constants) - 1, d > native.DEEP)
        return cls(shape, (*left, *right, d, constants), left[2], right[2])

    def sweeper(
        self,
        vectors: tuple[Array, Array],
        sums: tuple[Array, Array],
        kind: int,
        kept: Array | None,
        compute: bool,
    ) -> Callable[[], None]:
        """Return the call of `native.tiles.sweep`. Each pair is cut from one array of lines."""
        if vectors[0].shape[1] < self.rows:
            raise ValueError("The vectors are shorter than the block.")
        strides = [pair[1].strides[0] // pair[1].itemsize for pair in (vectors, sums)]
        tiles = aligned(self.shape.height, WIDTH, dtype=self.shape.dtype) if kept is None else kept
        return native.sweep(self.shape, len(sums[1]), compute).bound(
            *self.operands, *vectors, strides[0], *sums, strides[1], tiles, kept is not None, kind
        )

    def sweep(
        self,
        vectors: tuple[Array, Array],
        kind: int,
        kept: Array | None = None,
        compute: bool = True,
    ) -> tuple[Array, Array]:
        """Return K times the right-hand vectors and Kᵀ times the left-hand, as padded lines."""
        middle = 0 if kind == native.ONE_SIDED else rounded_up(self.rows, WIDTH)
        both = aligned(len(vectors[0]), pitch(middle + self.columns), zeroed=True)
        sums = both[:, :middle], both[:, middle:]
        self.sweeper(vectors, sums, kind, kept, compute)()
        return sums


def tile_entries(rows: slice, columns: slice) -> int:
    """Return the values that a sweep computes for a block on or below the diagonal."""
    bottom = rounded_up(rows.stop, ROWS)
    tops = range(columns.start, columns.stop, WIDTH)
    return WIDTH * sum(bottom - max(top, rows.start) for top in tops)


def tile(a: Packed, b: Packed, compiled: bool) -> Any:
    """Return the block K(a, b), from the compiled loop if that is wanted and possible."""
    if not (compiled and suits(a.tiler, a.rows.raw, b.rows.raw)):
        return a.tiler.tile(a.rows, b.rows)
    pairing = Pairing.of(a, b)
    out = aligned(pairing.rows, pitch(pairing.columns))
    native.fill(pairing.shape)(out, out.shape[1], *pairing.operands)
    return out[: a.rows.size, : b.rows.size]
