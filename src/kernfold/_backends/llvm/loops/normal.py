"""K W, and Kᵀ times that, for a block of rows and a few landmarks. Each value is computed once.

The landmarks are the right-hand side, and so lie along the registers' lanes. A strip of rows is
multiplied by the weights as it is computed, and by its own scores while it is still in cache.
"""

from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array
from ..layout import ROWS, WIDTH, aligned, lines, pitch, rounded_up
from .blocks import PANEL, SUMS, Lines, across, down, shares
from .code import Code, Function, lanes_of, on_demand
from .tiles import Formula, PackedBlock, fill
from .values import Value

_STRIP_BYTES = 3 * 2**17
"""So many values stay in the second cache, beside the landmarks and the sums."""

_TALLEST = 256
"""Longer strips no longer save on the additions to the sums."""


class _Sides(NamedTuple):
    """What goes into the products and comes out of them."""

    weights: Lines
    scores: Lines
    masses: Any
    loads: Lines
    image: Lines
    own: Any
    numbers: Any
    least: Any
    where: Any

    @classmethod
    def kinds(cls, real: Any) -> "_Sides":
        narrow, wide = Lines(real, int), Lines(np.float64, int)
        return cls(narrow, wide, np.float64, narrow, wide, real, real, real, real)


@on_demand
def _nearest(dtype: Any) -> Function:
    """Return the function that writes each row's least ``own - 2 * value``, and its column."""
    code = Code(Lines(dtype, int), int, int, dtype, dtype, dtype, dtype)
    strip, rows, columns, own, numbers, least, where = code.arguments
    lanes = PANEL * lanes_of(dtype)

    def lesser(first: list[Value], second: list[Value]) -> list[Value]:
        """Choose in each lane between two pairs of a value and its column."""
        is_less = second[0] < first[0]
        return [first[0].least(second[0]), first[1].unless(is_less, second[1])]

    with code.loop(0, rows) as i:
        best = [code.zeros(dtype, PANEL) + np.inf, code.zeros(dtype, PANEL)]
        with code.loop(0, columns, lanes, best) as j:
            gaps = (own + j).load(lanes) - strip.at(i, j).start.load(lanes) * 2
            best[:] = lesser(best, [gaps, (numbers + j).load(lanes)])
        while half := best[0].lanes // 2:
            lower = [part.pick(range(half)) for part in best]
            upper = [part.pick(range(half, 2 * half)) for part in best]
            best = lesser(lower, upper)
        (least + i).store(best[0])
        (where + i).store(best[1])
    return code.finish()


@on_demand
def _multiply(real: Any, inward: int, outward: int, nearest: bool) -> Function:
    """Return the function that multiplies the strip of a block from row `top` on, on both sides."""
    code = Code(Lines(real, int), int, int, int, _Sides.kinds(real))
    tile, top, rows, columns, sides = code.arguments
    weights, scores, masses, loads, image, own, numbers, least, where = sides
    with code.loop(0, rows, ROWS) as i:
        for part in shares(inward, 3):
            with code.loop(*part) as c:
                ends = weights.at(c), scores.at(c, top + i)
                code.call(across(real, part[2]), tile.at(i), ROWS, columns, *ends)
        if nearest:
            results = least + top + i, where + top + i
            code.call(_nearest(real), tile.at(i), ROWS, columns, own, numbers, *results)
        with code.loop(0, min(inward, outward)) as c:
            load = scores.at(c, top + i).start.load(ROWS) * (masses + top + i).load(ROWS)
            loads.at(c, top + i).start.store(load.cast(real))
    for part in shares(outward, SUMS // PANEL):
        with code.loop(*part) as c:
            ends = loads.at(c, top), image.at(c)
            code.call(down(real, part[2]), tile, rows, columns, *ends, tile.start)
    return code.finish()


@on_demand
def _of_values(real: Any, multiply: Function) -> Function:
    code = Code(Lines(real, int), int, int, int, _Sides.kinds(real))
    values, size, columns, height, sides = code.arguments
    with code.loop(0, size, height) as top:
        code.call(multiply, values.at(top), top, (size - top).at_most(height), columns, sides)
    return code.finish()


@on_demand
def _of_rows(formula: Formula, multiply: Function) -> Function:
    code = Code(formula.kinds, Lines(formula.dtype, int), int, _Sides.kinds(formula.dtype))
    block, tile, height, sides = code.arguments
    with code.loop(0, block.left.size, height) as top:
        rows, columns = (block.left.size - top).at_most(height), block.right.size
        code.call(fill(formula), tile, block.part(top, rows, 0, columns))
        code.call(multiply, tile, top, rows, columns, sides)
    return code.finish()


def products(
    block: PackedBlock | Array,
    weights: Array,
    offset: Array,
    masses: Array | None,
    extra: Array,
    own: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """Return S = K W − offset, Kᵀ [masses S, extra], each row's least own − 2 K, and its column.

    Without `masses`, S is not multiplied back. Without `own`, the last two results mean nothing.
    The `block` may be K itself, in contiguous lines that any finite numbers pad to whole tiles.
    """
    (m, more), (count, inward) = extra.shape, weights.shape
    if isinstance(block, PackedBlock):
        real, size, columns = block.formula.dtype, *(side.size for side in block.operands[:2])
    else:
        real, size, columns = (
            block.dtype.type,
            len(block) // ROWS * ROWS,
            block.shape[1] // WIDTH * WIDTH,
        )
    if m > size or count > columns or (masses is None and inward and more):
        raise ValueError("The operands do not match the block.")
    back = 0 if masses is None else inward
    scores, loads = aligned(inward + 1, pitch(size)), aligned(back + more, pitch(size), dtype=real)
    scores[:-1], loads[back:, :m], loads[back:, m:] = -offset[:, None], extra.T, 0
    scores[-1, :m], scores[-1, m:] = 0 if masses is None else masses, 0
    image, least = aligned(back + more, pitch(columns), zeroed=True), aligned(size, dtype=real)
    far = np.full(columns, np.inf, real)
    far[:count] = np.inf if own is None else own
    ends = Lines.of(scores), scores[-1], Lines.of(loads), Lines.of(image)
    where = aligned(size, dtype=real)
    numbers = np.arange(columns, dtype=real)
    sides = _Sides(Lines.of(lines(weights, real)), *ends, far, numbers, least, where)
    multiply = _multiply(real, inward, back + more, own is not None)
    height = rounded_up(max(_STRIP_BYTES // (columns * least.itemsize), 2 * ROWS), ROWS)
    if isinstance(block, PackedBlock):
        height = min(_TALLEST if block.formula.deep else height, _TALLEST, size)
        strip = Lines.of(aligned(height, pitch(columns), dtype=real))
        _of_rows(block.formula, multiply)(block.operands, strip, height, sides)
    else:
        _of_values(real, multiply)(Lines.of(block), size, columns, min(height, _TALLEST), sides)
    return scores[:-1, :m].T, image[:, :count].T, least[:m], where[:m]
