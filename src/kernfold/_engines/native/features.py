"""Features that are a triangular mix of a kernel's values, and their moments, a tile at a time."""

import numpy as np

from .blocks import HEIGHT, ROWS, SLAT, across, outer_sums
from .code import Code, Function, Value, lanes_of, on_demand
from .tiles import WIDTH, Shape, fill

PITCH = WIDTH + 8
"""The stride of a tile's rows. At a power of 2, a column would crowd into few lines of the cache."""


@on_demand
def _mix() -> Function:
    """Return the function that writes ``mix @ values - origin`` for one tile, and its norms.

    Its arguments are the result and its stride, the lower triangular (size, size) mix, the origin,
    size, the values, and the squared norms of the result's columns, to which it adds.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(real, int, real, real, int, real, real)
    out, stride, mix, origin, size, values, norms = code.arguments
    with code.loop(0, WIDTH, SLAT * lanes) as j, code.loop(0, size, HEIGHT) as top:
        rows = [mix + (top + i) * size for i in range(HEIGHT)]

        def operands(f: Value) -> tuple[list[Value], list[Value]]:
            first = values + j + f * PITCH
            return [row + f for row in rows], [first + r * lanes for r in range(SLAT)]

        zeros = [code.zeros(real)] * (HEIGHT * SLAT)
        sums = outer_sums(code, zeros, (0, top + HEIGHT, 1), operands)
        for r in range(SLAT):
            column, squares = j + r * lanes, zeros[0]
            for i in range(HEIGHT):
                feature = sums[i * SLAT + r] - (origin + top + i).spread(lanes)
                (out + (top + i) * stride + column).store(feature)
                squares += feature * feature
            (norms + column).gain(squares)
    return code.finish()


@on_demand
def _add_squares(weighted: bool) -> Function:
    """Return the function that adds the products of one tile's features to an upper triangle.

    Its arguments are the features, their number, the roots of the weights, and the sums. The roots
    take the place of feature 0, so row 0 of the sums holds the count and the plain sums.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(real, int, real, real)
    features, size, roots, squares = code.arguments
    with code.loop(0, WIDTH, lanes) as j:
        root = (roots + j).load(lanes)
        (features + j).store(root)
        with code.loop(1, size if weighted else 1) as i:
            place = features + j + i * PITCH
            place.store(place.load(lanes) * root)
    with code.loop(0, size, ROWS) as top, code.loop(0, top + ROWS, 3) as c:
        sides = features + top * PITCH, ROWS, features + c * PITCH, PITCH
        code.call(across(real, 3, WIDTH, PITCH), *sides, squares + c * size + top, size)
    return code.finish()


@on_demand
def features(shape: Shape, summed: bool) -> Function:
    """Return the function that works out the features of the right-hand rows.

    It takes the operands of `fill`, from the left-hand values on. Then come the square mix and the
    origin; room for a tile of values; the features, their stride, and whether each tile of them has
    a place of its own; for each row, its first value and its squared norm; the roots of the weights,
    and the number of leading rows for which those are 1; and the sums of squares. It adds to those
    if `summed`, which needs tiles that share a place, and two rows to spare in both.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(
        real, real, int, real, real, int, int, real,
        real, real, real, real, int, int, real, real, real, int, real,
    )  # fmt: skip
    left, left_bias, size, right, right_bias, columns, d, constants, *rest = code.arguments
    mix, origin, values, out, stride, keep, firsts, norms, roots, plain, squares = rest
    with code.loop(0, columns, WIDTH) as j:
        sides = left, left_bias, size, right + j * d, right_bias + j
        code.call(fill(shape), values, PITCH, *sides, WIDTH, d, constants)
        with code.loop(0, WIDTH, lanes) as i:
            (firsts + j + i).store((values + i).load(lanes))
        code.call(_mix(), out + j * keep, stride, mix, origin, size, values, norms + j)
        for weighted, how in ((False, "<="), (True, ">")) if summed else ():
            with code.when((j + WIDTH).compare(how, plain)):
                code.call(_add_squares(weighted), out, size, roots + j, squares)
    return code.finish()
