"""Rows laid out for the compiled loops, and the calls into them. Numba is imported on first use."""

from typing import Any, NamedTuple

import numpy as np

from .. import kernels
from .._arrays import Array
from .tiles import FAR, Lifted, Tiler, cancels

WIDTH = 128
"""The side of a tile, which fits the second cache."""

COMPILE_FROM = 1_000_000
"""The number of kernel values below which NumPy is done sooner than Numba is imported."""

_FEW_FEATURES = 6
"""Up to this many features, differences cost no more than a dot product with its biases."""


def is_large(n: int) -> bool:
    """Tell whether a fit of `n` rows is worth loading the compiled loops."""
    return n * n >= 2 * COMPILE_FROM


def suits(tiler: Tiler, *blocks: Any) -> bool:
    """Tell whether the compiled loops can work on these blocks."""
    named = not isinstance(tiler.kernel, kernels._Function)
    return named and all(isinstance(block, np.ndarray) for block in blocks)


def aligned(size: int, dtype: Any) -> Array:
    """Return an empty flat array that starts on a cache line."""
    spare = np.empty(size + 16, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size]


def padded(rows: Array, dtype: Any) -> Array:
    """Return a copy of `rows` with zero rows added, up to a multiple of `WIDTH`."""
    shape = (-(-len(rows) // WIDTH) * WIDTH, *rows.shape[1:])
    out = aligned(int(np.prod(shape)), dtype).reshape(shape)
    out[: len(rows)], out[len(rows) :] = rows, 0
    return out


class Side(NamedTuple):
    """One operand of the compiled loops."""

    values: Array
    bias: Array


def uses_differences(tiler: Tiler, a: Lifted, b: Lifted) -> bool:
    """Tell whether the compiled loops should take the form that works from differences."""
    few = a.raw.shape[1] <= _FEW_FEATURES
    return tiler.form.by_differences is not None and (few or cancels(a, b))


def lost_to_bias(tiler: Tiler, block: Any, reach: float, compiled: bool) -> float:
    """Return the most that cancelling biases can cost a value, in units of the last place."""
    exact = compiled and suits(tiler, block) and block.shape[1] <= _FEW_FEATURES
    return 0.0 if exact else min(reach, FAR)


def recipe(tiler: Tiler, differences: bool) -> tuple[int, int, float, Array]:
    """Return the kernel's form as the compiled loops take it."""
    form = (differences and tiler.form.by_differences) or tiler.form
    return form.pairing, form.curve, form.scale, np.array(form.coefficients, dtype=np.float64)


def _operand(rows: Lifted, differences: bool) -> Side:
    bias = np.zeros(rows.size) if differences or rows.bias is None else rows.bias
    return Side(rows.raw if differences else rows.coords, bias)


def left_side(rows: Lifted, differences: bool, dtype: Any) -> Side:
    """Return rows as a left operand."""
    return Side(*(np.require(part, dtype, ["C", "W"]) for part in _operand(rows, differences)))


def right_side(rows: Lifted, differences: bool, dtype: Any, width: int = WIDTH) -> Side:
    """Return rows as a right operand: transposed, in panels of `width` rows."""
    values, bias = _operand(rows, differences)
    (n, d), count = values.shape, -(-len(values) // width)
    out, whole = aligned(count * d * width, dtype).reshape(count, d, width), n // width
    out[:whole] = values[: whole * width].reshape(whole, width, d).transpose(0, 2, 1)
    if whole < count:
        out[whole, :, : n % width], out[whole, :, n % width :] = values[whole * width :].T, 0
    return Side(out, padded(bias, dtype).reshape(count, width))


def tile(tiler: Tiler, a: Lifted, b: Lifted, compiled: bool) -> Any:
    """Return `tiler.tile(a, b)`, from the compiled loop if that is wanted and possible."""
    if not (compiled and suits(tiler, a.raw, b.raw)):
        return tiler.tile(a, b)
    from .compiled import fill

    differences, width = uses_differences(tiler, a, b), -(-b.size // WIDTH) * WIDTH
    left, right = left_side(a, differences, float), right_side(b, differences, float, width)
    out = aligned(a.size * width, float).reshape(a.size, width)
    fill(out, *left, right.values[0], right.bias[0], recipe(tiler, differences))
    return out[:, : b.size]


def sweep(
    form: tuple[int, int, float, Array],
    left: Side,
    right: Side,
    left_vectors: Array,
    right_vectors: Array | None = None,
    diagonal: bool = False,
    kept: Array | None = None,
    compute: bool = True,
) -> tuple[Array, Array]:
    """Return ``K @ right_vectors`` and ``K.T @ left_vectors`` for the block K(left, right).

    See `compiled.sweep`. `right_vectors` and the second result include the panels' padding.
    """
    from . import compiled

    (count, d, _), b, dtype = right.values.shape, left_vectors.shape[1], left_vectors.dtype
    right_vectors = left_vectors[:0] if right_vectors is None else right_vectors
    left_sums = np.zeros((len(left.values) if len(right_vectors) else 0, b))
    right_sums = np.zeros((count, b, WIDTH))
    height = WIDTH if d < 60 else 8 * WIDTH  # BLAS repacks long rows: let it do so seldom
    tiles = aligned(height * WIDTH, dtype) if kept is None else kept
    compiled.sweep(
        *left, *right, form, left_vectors, right_vectors, left_sums, right_sums,
        diagonal, tiles, height, kept is not None, compute, compiled.IN_REGISTERS,
    )  # fmt: skip
    return left_sums, right_sums.transpose(0, 2, 1).reshape(-1, b)
