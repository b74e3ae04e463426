"""A block of a kernel matrix times a few vectors, a strip at a time while it is in cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...._arrays import Array
from ..layout import WIDTH, aligned, pitch, rounded_up
from .blocks import PANEL, SUMS, Lines, across, down, shares
from .code import Code, Function, on_demand
from .tiles import Formula, PackedBlock, fill

ONE_SIDED, OFF_DIAGONAL, DIAGONAL = range(3)
"""The kinds of block. Of a diagonal one, only the lower triangle of tiles is used."""

_STRIP_BYTES = 2**15
"""So much of a tile stays in the first cache from one product to the other."""

_TALL = 256
"""The rows that are computed at a time if they are deep, so that a micro-panel is used enough."""


def _strip(dtype: Any) -> int:
    return _STRIP_BYTES // (WIDTH * np.dtype(dtype).itemsize)


@on_demand
def _multiply(dtype: Any, count: int, stored: bool) -> Function:
    """Return the function that multiplies a strip of a tile by `count` vectors, on both sides."""
    code = Code(dtype, int, *[Lines(dtype, int)] * 2, *[Lines(np.float64, int)] * 2, int)
    strip, rows, left, right, left_sums, right_sums, mirrored = code.arguments
    parts = shares(count, SUMS // PANEL)
    # Stored tiles come from memory. Each part asks for its share of the next strip meanwhile.
    itemsize, calls = np.dtype(dtype).itemsize, sum(len(range(*part)) for part in parts)
    fetched = -(-WIDTH * itemsize // (64 * calls)) if stored else 0
    cursor = [strip + rows * WIDTH]
    for part in parts:
        with code.loop(*part, carried=cursor) as c:
            function = down(dtype, part[2], WIDTH, fetched)
            code.call(
                function, Lines(strip, WIDTH), rows, WIDTH, left.at(c), right_sums.at(c), cursor[0]
            )
            cursor[0] += rows * (fetched * 64 // itemsize)
    with code.when(mirrored.compare("!=", 0)):
        for part in shares(count, 3):
            with code.loop(*part) as c:
                function = across(dtype, part[2], WIDTH, WIDTH)
                code.call(function, Lines(strip, WIDTH), rows, WIDTH, right.at(c), left_sums.at(c))
    return code.finish()


@on_demand
def _sweep(formula: Formula, count: int, compute: bool) -> Function:
    real, strip = formula.dtype, _strip(formula.dtype)
    code = Code(
        formula.kinds, *[Lines(real, int)] * 2, *[Lines(np.float64, int)] * 2, real, int, int
    )
    block, left, right, left_sums, right_sums, tiles, keep, kind = code.arguments
    height, cursor, rows = _TALL if compute and formula.deep else strip, [tiles], block.left.size
    with code.loop(0, block.right.size, WIDTH, cursor) as j:
        first = j.unless(kind.compare("!=", DIAGONAL), 0)
        mirrored_from = (j + WIDTH).unless(kind.compare("==", OFF_DIAGONAL), 0)
        with code.loop(first, rows, height, cursor) as top:
            tile, bottom = cursor[0], (top + height).at_most(rows)
            if compute:
                code.call(
                    fill(formula), Lines(tile, WIDTH), block.part(top, bottom - top, j, WIDTH)
                )
            with code.loop(top, bottom, strip) as i:
                code.call(
                    _multiply(real, count, not compute),
                    tile + (i - top) * WIDTH, (bottom - i).at_most(strip),
                    left.at(0, i), right.at(0, j), left_sums.at(0, i), right_sums.at(0, j),
                    kind.unless(i.compare("<", mirrored_from), ONE_SIDED),
                )  # fmt: skip
            cursor[0] = tile + (bottom - top) * keep * WIDTH
    return code.finish()


def prepared(
    block: PackedBlock,
    vectors: tuple[Array, Array],
    sums: tuple[Array, Array],
    kind: int,
    kept: Array | None,
    compute: bool,
) -> Callable[[], None]:
    """Return the call that multiplies a block by the `vectors` of each side, given as lines.

    The right-hand `sums` gain ``left_vectors @ K``. Unless the block is one-sided, the left-hand
    ones gain ``right_vectors @ K.T``. Tiles that are `kept` lie one after another, and without
    `compute` they are there already.
    """
    formula, operands = block
    if vectors[0].shape[1] < operands.left.size or sums[1].shape[1] < operands.right.size:
        raise ValueError("The vectors are shorter than the block.")
    height = _TALL if formula.deep else _strip(formula.dtype)
    tiles = aligned(height, WIDTH, dtype=formula.dtype) if kept is None else kept
    return _sweep(formula, len(sums[1]), compute).bound(
        operands, *map(Lines.of, (*vectors, *sums)), tiles, kept is not None, kind
    )


def products(
    block: PackedBlock,
    vectors: tuple[Array, Array],
    kind: int,
    kept: Array | None = None,
    compute: bool = True,
) -> tuple[Array, Array]:
    """Run `prepared` with sums of its own, and return those as padded lines."""
    middle = 0 if kind == ONE_SIDED else rounded_up(block.operands.left.size, WIDTH)
    both = aligned(len(vectors[0]), pitch(middle + block.operands.right.size), zeroed=True)
    sums = both[:, :middle], both[:, middle:]
    prepared(block, vectors, sums, kind, kept, compute)()
    return sums
