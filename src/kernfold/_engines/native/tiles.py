"""A kernel's values, and their products with vectors while they are still in cache.

The left-hand rows are contiguous. The right-hand ones come transposed, in slats of `slat_width`
rows, so that a slat stays in the first cache while left-hand rows pass over it.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ...kernels import _CITYBLOCK, _DOT, _EXP, _EXPM1, _LOGISTIC, _POLYNOMIAL, _SQUARES
from .blocks import HEIGHT, SLAT, SUMS, Term, across, down, outer_sums, shares
from .code import Code, Function, lanes_of, on_demand
from .values import Value

WIDTH = 128
"""The side of a tile."""

DEEP = 128
"""Longer rows are paired this many features at a time, over `_TALL` rows."""

_TALL = 256
_STRIP_BYTES = 2**15
"""So much of a tile stays in the first cache from one product to the other."""


class Shape(NamedTuple):
    """What a loop is written for: a kernel's form, and the rows' type and length."""

    dtype: Any
    pairing: int
    curve: int
    terms: int
    """The number of the curve's coefficients."""
    deep: bool
    """Whether there are over `DEEP` features."""

    @property
    def strip(self) -> int:
        """The rows of a tile that are multiplied at a time."""
        return _STRIP_BYTES // (WIDTH * np.dtype(self.dtype).itemsize)

    @property
    def height(self) -> int:
        """The rows of a tile that are computed at a time."""
        return _TALL if self.deep else self.strip


def slat_width(dtype: Any) -> int:
    """Return the right-hand rows that lie side by side."""
    return SLAT * lanes_of(dtype)


@functools.cache
def _economised(terms: int) -> list[float]:
    """Return the coefficients of a near-best polynomial for (eˣ - 1) / x, for |x| ≤ ln 2 / 2."""
    reach = math.log(2) / 2
    taylor = Polynomial([reach**j / math.factorial(j + 1) for j in range(20)])
    cut = taylor.convert(kind=Chebyshev).truncate(terms).convert(kind=Polynomial)
    return [float(c) / reach**j for j, c in enumerate(cut.coef)]


def _exp(x: Value, less_one: bool) -> Value:
    """Return exp(x) or exp(x) - 1 without a branch, for x below the overflow threshold."""
    mantissa, bias, terms = (52, 1023, 11) if x.bits == 64 else (23, 127, 6)
    x = x.at_least(-50.0)
    # Adding `magic` rounds to a whole number n, and leaves the exponent of 2ⁿ in the low bits.
    magic = 1.5 * 2**mantissa + bias
    rounded = x * (1 / math.log(2)) + magic
    rest = x - (rounded - magic) * math.log(2)
    *lower, highest = _economised(terms)
    series = rest * highest
    for coefficient in reversed(lower):
        series = (series + coefficient) * rest
    power = rounded.on_bits("shl", mantissa)
    return power * series + (power - 1.0 if less_one else power)


def _square(a: Value, b: Value) -> Value:
    difference = a - b
    return difference * difference


_TERMS: dict[int, Term] = {
    _DOT: Value.__mul__,
    _CITYBLOCK: lambda a, b: abs(a - b),
    _SQUARES: _square,
}


def _curve(code: Code, shape: Shape, pair: Value, bias: Value | None, constants: Value) -> Value:
    """Return the form's curve. `constants` points to its scale, then its coefficients."""
    lanes = pair.lanes
    scaled = pair * constants.spread(lanes)
    value = scaled if bias is None else scaled + bias
    if shape.curve in (_EXP, _EXPM1):
        return _exp(value, less_one=shape.curve == _EXPM1)
    if shape.curve == _LOGISTIC:
        m = _exp(value.at_most(700.0), less_one=True)
        return m * (constants + 1).spread(lanes) / (m * (constants + 2).spread(lanes) + 1.0)
    if shape.curve != _POLYNOMIAL:
        return value
    linear = scaled * (constants + 1).spread(lanes)
    if shape.terms == 1:
        return linear
    series = [value * (constants + shape.terms).spread(lanes)]
    with code.loop(1, shape.terms - 1, carried=series) as done:
        series[0] = (series[0] + (constants + shape.terms + done * -1).spread(lanes)) * value
    return series[0] * value + linear


@on_demand
def fill(shape: Shape) -> Function:
    """Return the function that writes the kernel's values into a (rows, columns) array.

    Its arguments are that array and its stride; the left-hand values, their biases and rows; the
    right-hand values, their biases and columns; the number of features; and the form's constants.
    """
    real, lanes, slat = shape.dtype, lanes_of(shape.dtype), slat_width(shape.dtype)
    code = Code(real, int, real, real, int, real, real, int, int, real)
    out, stride, left, left_bias, rows, right, right_bias, columns, d, constants = code.arguments
    with (
        code.loop(0, d if shape.deep else 1, DEEP) as start,
        code.loop(0, columns, slat) as j,
        code.loop(0, rows, HEIGHT) as top,
    ):
        stop, zeros = (start + DEEP).at_most(d), code.zeros(real)
        lines = [out + (top + i) * stride + j for i in range(HEIGHT)]
        places = [line + r * lanes for line in lines for r in range(SLAT)]
        sums = [zeros] * len(places)
        if shape.deep:
            sums = [place.load(lanes).unless(start.compare("==", 0), zeros) for place in places]
        own, others = [left + (top + i) * d for i in range(HEIGHT)], right + j * d

        def operands(f: Value) -> tuple[list[Value], list[Value]]:
            return [row + f for row in own], [others + f * slat + r * lanes for r in range(SLAT)]

        sums = outer_sums(code, sums, (start, stop, 1), operands, term=_TERMS[shape.pairing])
        for place, total in zip(places, sums, strict=True):
            place.store(total)
    # LLVM splits these long vectors into registers, so the steps of the curve overlap.
    with code.loop(0, rows) as i, code.loop(0, columns, 8 * lanes) as j:
        place, bias = out + i * stride + j, None
        if shape.pairing == _DOT:
            bias = (left_bias + i).spread(8 * lanes) + (right_bias + j).load(8 * lanes)
        place.store(_curve(code, shape, place.load(8 * lanes), bias, constants))
    return code.finish()


@on_demand
def _multiply(dtype: Any, count: int, stored: bool) -> Function:
    """Return the function that multiplies a strip of a tile by `count` vectors, on both sides."""
    code = Code(dtype, int, dtype, dtype, int, np.float64, np.float64, int, int)
    strip, rows, left, right, stride, left_sums, right_sums, apart, mirrored = code.arguments
    parts, ahead = shares(count, SUMS // SLAT), strip + rows * WIDTH
    # Stored tiles come from memory. Each part asks for its share of the next strip meanwhile.
    itemsize, calls = np.dtype(dtype).itemsize, sum(len(range(*part)) for part in parts)
    fetched = -(-WIDTH * itemsize // (64 * calls)) if stored else 0
    cursor = [ahead]
    for part in parts:
        with code.loop(*part, carried=cursor) as c:
            vectors, sums = left + c * stride, right_sums + c * apart
            function = down(dtype, part[2], WIDTH, fetched)
            code.call(function, strip, rows, vectors, stride, sums, apart, cursor[0])
            cursor[0] += rows * (fetched * 64 // itemsize)
    with code.when(mirrored.compare("!=", 0)):
        for part in shares(count, 3):
            with code.loop(*part) as c:
                vectors, sums = right + c * stride, left_sums + c * apart
                function = across(dtype, part[2], WIDTH, WIDTH)
                code.call(function, strip, rows, vectors, stride, sums, apart)
    return code.finish()


ONE_SIDED, OFF_DIAGONAL, DIAGONAL = range(3)
"""What a block is to `sweep`."""


@on_demand
def sweep(shape: Shape, count: int, compute: bool) -> Function:
    """Return the function that multiplies a block K(left, right) into `count` vectors.

    It takes the operands of `fill`, from the left-hand values on. Then come the vectors of each
    side, of shapes (count, rows) and (count, columns), and their one stride; sums of those shapes,
    and their stride; the tiles, whether to keep them, and the kind of block.

    The right-hand sums gain ``left_vectors @ K``. Unless the block is one-sided, the left-hand ones
    gain ``right_vectors @ K.T``. Of a diagonal block only the lower triangle of tiles is used. Kept
    tiles lie one after another, and others share the start. Without `compute` they are there.
    """
    real, double = shape.dtype, np.float64
    code = Code(
        real, real, int, real, real, int, int, real,
        real, real, int, double, double, int, real, int, int,
    )  # fmt: skip
    left, left_bias, rows, right, right_bias, columns, d, constants, *rest = code.arguments
    left_vectors, right_vectors, stride, left_sums, right_sums, apart, tiles, keep, kind = rest
    strip, height, cursor = shape.strip, shape.height if compute else shape.strip, [tiles]
    with code.loop(0, columns, WIDTH, cursor) as j:
        first = j.unless(kind.compare("!=", DIAGONAL), 0)
        mirrored_from = (j + WIDTH).unless(kind.compare("==", OFF_DIAGONAL), 0)
        with code.loop(first, rows, height, cursor) as top:
            tile, bottom = cursor[0], (top + height).at_most(rows)
            if compute:
                sides = left + top * d, left_bias + top, bottom - top, right + j * d, right_bias + j
                code.call(fill(shape), tile, WIDTH, *sides, WIDTH, d, constants)
            with code.loop(top, bottom, strip) as i:
                code.call(
                    _multiply(real, count, not compute),
                    tile + (i - top) * WIDTH, (bottom - i).at_most(strip),
                    left_vectors + i, right_vectors + j, stride,
                    left_sums + i, right_sums + j, apart,
                    kind.unless(i.compare("<", mirrored_from), ONE_SIDED),
                )  # fmt: skip
            cursor[0] = tile + (bottom - top) * keep * WIDTH
    return code.finish()
