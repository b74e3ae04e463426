"""Features that are a triangular mix of a kernel's values, and their moments, a tile at a time."""

import numpy as np

from .blocks import HEIGHT, ROWS, SLAT, across, outer_sums, totals
from .code import Code, Function, lanes_of, on_demand
from .tiles import WIDTH, Shape, fill
from .values import Value

PITCH = WIDTH + 8
"""The stride of a tile's rows. At a power of 2, a column would crowd a few sets of the cache."""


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
    """Return the function that adds the products of one tile's features to their sums.

    Its arguments are the features and their number, then the last four of `features` but for the
    count of plain rows. The roots take the place of feature 0, so row 0 of the squares holds the
    count and the plain sums.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(real, int, real, np.int64, real, real)
    features, size, roots, heights, squares, diagonal = code.arguments
    with code.loop(0, WIDTH, lanes) as j:
        root = (roots + j).load(lanes)
        (features + j).store(root)
        with code.loop(1, size if weighted else 1) as i:
            place = features + j + i * PITCH
            place.store(place.load(lanes) * root)
    cursor = [heights]
    with code.loop(0, size, ROWS, cursor) as left:
        own = features + left * PITCH
        with code.loop(0, cursor[0].entry().at_most(left + ROWS), 3) as top:
            sides = own, ROWS, features + top * PITCH, PITCH
            code.call(across(real, 3, WIDTH, PITCH), *sides, squares + top * size + left, size)
        for first in range(0, ROWS, lanes):
            sums = [code.zeros(real)] * lanes
            with code.loop(0, WIDTH, lanes, sums) as j:
                parts = [(own + j + (first + row) * PITCH).load(lanes) for row in range(lanes)]
                sums[:] = [total + part * part for total, part in zip(sums, parts, strict=True)]
            (diagonal + left + first).gain(totals(sums))
        cursor[0] += 1
    return code.finish()


@on_demand
def features(shape: Shape, summed: bool) -> Function:
    """Return the function that works out the features of the right-hand rows.

    It takes the operands of `fill`, from the left-hand values on. Then come:

    - the square mix, the origin, and room for a tile of values;
    - the features, their stride, and whether each tile of them has a place of its own;
    - for each row, its first value and the squared norm of its features;
    - the roots of the weights, and the number of leading rows for which those are 1;
    - for each `ROWS` columns of the squares, how many of their rows to sum; the squares; and,
      apart, their diagonal.

    It adds to the last two if `summed`. The tiles must then share a place, and that and the squares
    must have two rows to spare.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(
        real, real, int, real, real, int, int, real,
        real, real, real, real, int, int, real, real, real, int, np.int64, real, real,
    )  # fmt: skip
    left, left_bias, size, right, right_bias, columns, d, constants, *rest = code.arguments
    mix, origin, values, out, stride, keep, firsts, norms, roots, plain, *sums = rest
    with code.loop(0, columns, WIDTH) as j:
        sides = left, left_bias, size, right + j * d, right_bias + j
        code.call(fill(shape), values, PITCH, *sides, WIDTH, d, constants)
        with code.loop(0, WIDTH, lanes) as i:
            (firsts + j + i).store((values + i).load(lanes))
        code.call(_mix(), out + j * keep, stride, mix, origin, size, values, norms + j)
        for weighted, how in ((False, "<="), (True, ">")) if summed else ():
            with code.when((j + WIDTH).compare(how, plain)):
                code.call(_add_squares(weighted), out, size, roots + j, *sums)
    return code.finish()
