"""Features that are a triangular mix of a kernel's values, and their moments, a tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array
from ..layout import ROWS, WIDTH, aligned, pitch
from .blocks import HEIGHT, PANEL, Lines, across, outer_sums, totals
from .code import Code, Function, lanes_of, on_demand
from .tiles import Formula, PackedBlock, fill
from .values import Value

PITCH = WIDTH + 8
"""The stride of a tile's rows. At a power of 2, a column would crowd a few sets of the cache."""


class _Sums(NamedTuple):
    heights: Any
    """For each `ROWS` columns of the squares, how many of their rows to sum."""
    squares: Any
    diagonal: Any


_SUMS = _Sums(np.int64, np.float64, np.float64)


@on_demand
def _mix() -> Function:
    """Return the function that writes ``mix @ values - origin`` for one tile, and its norms."""
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(Lines(real, int), real, real, int, real, real)
    out, mix, origin, size, values, norms = code.arguments
    with code.loop(0, WIDTH, PANEL * lanes) as j, code.loop(0, size, HEIGHT) as top:
        rows = [mix + (top + i) * size for i in range(HEIGHT)]

        def operands(f: Value) -> tuple[list[Value], list[Value]]:
            first = values + j + f * PITCH
            return [row + f for row in rows], [first + r * lanes for r in range(PANEL)]

        zeros = [code.zeros(real)] * (HEIGHT * PANEL)
        sums = outer_sums(code, zeros, (0, top + HEIGHT, 1), operands)
        for r in range(PANEL):
            column, squares = j + r * lanes, zeros[0]
            for i in range(HEIGHT):
                feature = sums[i * PANEL + r] - (origin + top + i).spread(lanes)
                out.at(top + i, column).start.store(feature)
                squares += feature * feature
            (norms + column).gain(squares)
    return code.finish()


@on_demand
def _add_squares(weighted: bool) -> Function:
    """Return the function that adds the products of one tile's features to their sums.

    The roots of the weights take the place of feature 0, so row 0 holds the count and plain sums.
    """
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(real, int, real, _SUMS)
    features, size, roots, (heights, squares, diagonal) = code.arguments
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
            sides = Lines(features, PITCH).at(top), Lines(squares, size).at(top, left)
            code.call(across(real, 3, WIDTH, PITCH), Lines(own, PITCH), ROWS, WIDTH, *sides)
        for first in range(0, ROWS, lanes):
            sums = [code.zeros(real)] * lanes
            with code.loop(0, WIDTH, lanes, sums) as j:
                parts = [(own + j + (first + row) * PITCH).load(lanes) for row in range(lanes)]
                sums[:] = [total + part * part for total, part in zip(sums, parts, strict=True)]
            (diagonal + left + first).gain(totals(sums))
        cursor[0] += 1
    return code.finish()


@on_demand
def _features(formula: Formula, summed: bool) -> Function:
    real, lanes = np.float64, lanes_of(np.float64)
    code = Code(
        formula.kinds, real, real, real, Lines(real, int), int, real, real, real, int, _SUMS
    )
    block, mix, origin, values, out, keep, firsts, norms, roots, unweighted, sums = code.arguments
    size = block.left.size
    with code.loop(0, block.right.size, WIDTH) as j:
        code.call(fill(formula), Lines(values, PITCH), block.part(0, size, j, WIDTH))
        with code.loop(0, WIDTH, lanes) as i:
            (firsts + j + i).store((values + i).load(lanes))
        code.call(_mix(), out.at(0, j * keep), mix, origin, size, values, norms + j)
        for weighted, how in ((False, "<="), (True, ">")) if summed else ():
            with code.when((j + WIDTH).compare(how, unweighted)):
                code.call(_add_squares(weighted), out.start, size, roots + j, sums)
    return code.finish()


def mapped(
    block: PackedBlock,
    m: int,
    mix: Array,
    origin: Array,
    keep: bool,
    heights: Array | None,
    weights: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """Work out ``mix @ K - origin`` for `m` columns, from a lower triangle whose row 0 is 0.

    Return row 0 of K, the features' squared norms, the features if they are kept, and otherwise,
    with `heights`, their weighted products: in column j the diagonal and ``1 + heights[j - 1]``.
    """
    size, summed = block.operands.left.size, heights is not None and not keep
    if mix.shape != (size, size):
        raise ValueError("The mix does not match the block.")
    out = aligned(size + 2, pitch(m) if keep else PITCH)
    out[size:] = 0
    firsts, norms, roots = aligned(3, block.operands.right.size, zeroed=True)
    roots[:m] = 1 if weights is None else np.sqrt(weights)
    squares, tops = aligned(size + 3, size if summed else 1, zeroed=True), np.ones(size, np.int64)
    if heights is not None:
        tops[1 : len(heights) + 1] += heights
    _features(block.formula, summed)(
        block.operands, mix, origin, aligned(size, PITCH), Lines.of(out), keep,
        firsts, norms, roots, m if weights is None else 0,
        _Sums(tops.reshape(-1, ROWS).max(axis=1), squares, squares[-1]),
    )  # fmt: skip
    np.fill_diagonal(squares[:size], squares[-1])
    return firsts[:m], norms[:m], out[:, :m], squares
