"""The CPU's tile loops, compiled by Numba. They hold no lock, and call BLAS themselves.

A `recipe` is a kernel's form as ``(pairing, curve, scale, coefficients)``. The right-hand rows come
transposed, in panels whose width is a whole number of vectors.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from .._arrays import Array
from ..kernels import _CITYBLOCK, _DOT, _EXPM1, _LOGISTIC, _POLYNOMIAL
from . import narrow
from .lanes import BYTES, REGISTER, Lanes, lanewise, load, store, zeros

Recipe = tuple[int, int, float, Array]

_FUSED_FEATURES = 24
"""Up to this many features a panel stays in the first cache, and a plain loop matches BLAS."""

IN_REGISTERS = REGISTER < 64
"""Whether to multiply tiles without BLAS. With AVX-512, OpenBLAS itself skips the copying."""

_STRIP = 32
"""The rows of a tile that stay in the first cache from one product to the other."""


def _compiled(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
        compiled.enable_caching()
    return compiled


@lanewise
def _add_product(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return total + a * b


@lanewise
def _add_distance(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return total + abs(a - b)


@lanewise
def _add_square(total: Lanes, a: Lanes, b: Lanes) -> Lanes:
    difference = a - b
    return total + difference * difference


@lanewise
def _plus(a: Lanes, b: Lanes) -> Lanes:
    return a + b


@lanewise
def _times(a: Lanes, b: Lanes) -> Lanes:
    return a * b


@lanewise
def _expm1(s: Lanes) -> Lanes:
    return s.expm1()


@lanewise
def _logistic(s: Lanes, p: Lanes, q: Lanes) -> Lanes:
    m = s.unless(">", 700.0).expm1()
    return m * p / (m * q + 1.0)


@_compiled
def fill(
    out: Array, left: Array, left_bias: Array, right: Array, right_bias: Array, recipe: Recipe
) -> None:
    """Write the kernel's values for the rows of `left` and the columns of `right` into `out`."""
    pairing, curve, scale, coefficients = recipe
    d, width = right.shape
    fused = pairing != _DOT or d <= _FUSED_FEATURES
    if not fused:
        np.dot(left, right, out)
    for i in range(len(left)):
        for j in range(0, width, BYTES // out.itemsize):
            pair = zeros(out)
            if not fused:
                pair = load(out, i * width + j)
            elif pairing == _DOT:
                for f in range(d):
                    pair = _add_product(pair, left[i, f], load(right, f * width + j))
            elif pairing == _CITYBLOCK:
                for f in range(d):
                    pair = _add_distance(pair, left[i, f], load(right, f * width + j))
            else:
                for f in range(d):
                    pair = _add_square(pair, left[i, f], load(right, f * width + j))
            value = _add_product(_plus(load(right_bias, j), left_bias[i]), pair, scale)
            if curve == _EXPM1:
                value = _expm1(value)
            elif curve == _LOGISTIC:
                value = _logistic(value, coefficients[0], coefficients[1])
            elif curve == _POLYNOMIAL:
                series = zeros(out)
                for power in range(len(coefficients) - 1, 0, -1):
                    series = _times(_plus(series, coefficients[power]), value)
                value = _add_product(_times(series, value), pair, scale * coefficients[0])
            store(out, i * width + j, value)


@_compiled
def sweep(
    left: Array,
    left_bias: Array,
    panels: Array,
    panel_bias: Array,
    recipe: Recipe,
    left_vectors: Array,
    right_vectors: Array,
    left_sums: Array,
    right_sums: Array,
    diagonal: bool,
    tiles: Array,
    height: int,
    keep: bool,
    compute: bool,
    in_registers: bool,
) -> None:
    """Multiply the block K(left, right) into vectors, one tile at a time while it is in cache.

    It adds ``left_vectors.T @ K`` to `right_sums`, of shape (panels, b, width). Unless
    `right_vectors` is empty, it also adds ``K @ right_vectors`` to `left_sums`. With `diagonal` the
    two sides are the same rows, and only the lower triangle is used. With `keep` the tiles lie one
    after another in `tiles`, and otherwise share its start. Without `compute` they are there
    already. They are computed in strips of `height` rows, and multiplied by BLAS or `in_registers`.
    """
    count, _, width = panels.shape
    b = left_vectors.shape[1]
    across, down = np.empty((width, b), tiles.dtype), np.zeros((b, width), tiles.dtype)
    at = 0
    for j in range(count):
        columns = right_vectors[j * width : (j + 1) * width]
        transposed = columns.T.copy()
        for top in range(j * width if diagonal else 0, len(left), height):
            bottom = min(top + height, len(left))
            strip = tiles[at : at + (bottom - top) * width].reshape(bottom - top, width)
            at += strip.size if keep else 0
            if compute:
                rows = slice(top, bottom)
                fill(strip, left[rows], left_bias[rows], panels[j], panel_bias[j], recipe)
            for i in range(top, bottom, width):
                stop = min(i + width, bottom)
                tile, sums = strip[i - top : stop - top], left_sums[i:stop]
                mirrored = len(right_vectors) > 0 and not (diagonal and i == j * width)
                if in_registers and len(tile) % 4 == 0:
                    down[:] = 0
                    _multiply(tile, left_vectors[i:stop], transposed, sums, down, mirrored)
                else:
                    np.dot(left_vectors[i:stop].T, tile, down)
                    if mirrored:
                        np.dot(tile, columns, across[: stop - i])
                        _accumulate(sums.ravel(), across.ravel())
                _accumulate(right_sums[j].ravel(), down.ravel())


_across_3, _across_2, _across_1 = (narrow.across(columns) for columns in (3, 2, 1))
_down_6, _down_4, _down_2, _down_1 = (narrow.down(*n) for n in ((6, 2), (4, 2), (2, 4), (1, 8)))


@_compiled
def _multiply(
    tile: Array, left: Array, transposed: Array, across: Array, down: Array, mirrored: bool
) -> None:
    """Add ``left.T @ tile`` to `down`, and if `mirrored` ``tile @ transposed.T`` to `across`."""
    (b, width), lanes = down.shape, REGISTER // tile.itemsize
    for top in range(0, len(tile), _STRIP):
        strip, vectors = tile[top : top + _STRIP], left[top:]
        c, rows = 0, len(strip)
        while mirrored and c < b:
            step = 2 if b - c == 4 else min(b - c, 3)
            for i in range(top, top + rows, 4):
                if step == 3:
                    _across_3(tile, i, transposed, c, b, across)
                elif step == 2:
                    _across_2(tile, i, transposed, c, b, across)
                else:
                    _across_1(tile, i, transposed, c, b, across)
            c += step
        c = 0
        while c < b:
            if b - c >= 6:
                for j in range(0, width, 2 * lanes):
                    _down_6(strip, j, rows, vectors, c, b, down)
                c += 6
            elif b - c >= 4:
                for j in range(0, width, 2 * lanes):
                    _down_4(strip, j, rows, vectors, c, b, down)
                c += 4
            elif b - c >= 2:
                for j in range(0, width, 4 * lanes):
                    _down_2(strip, j, rows, vectors, c, b, down)
                c += 2
            else:
                for j in range(0, width, 8 * lanes):
                    _down_1(strip, j, rows, vectors, c, b, down)
                c += 1


@_compiled
def _accumulate(total: Array, part: Array) -> None:
    for i in range(len(total)):
        total[i] += part[i]
