"""A block K of a kernel matrix times a few vectors, from either side or from both.

The block is never held whole. The sweep goes down one column of tiles after another, and computes
a *strip* of `WIDTH` columns and a few dozen rows at a time. The strip is multiplied while it is
still in the L1 cache. In a symmetric matrix it also stands for its mirror image above the diagonal,
so it is multiplied from both sides, and each value is computed once::

    for each column of tiles J:
        for each strip of rows I:
            strip = K[I, J]
            right_sums[:, J] += left_vectors[:, I] @ strip
            left_sums[:, I] += right_vectors[:, J] @ strip.T    (if it has a mirror image)

"Left" goes with the block's rows and "right" with its columns. Each vector is a line.
"""

import math
from typing import Any

import numpy as np

from ...._arrays import Array, rounded_up
from ..layout import CACHE_LINE, WIDTH, aligned, pitch
from .blocks import MOST_ACROSS, MOST_DOWN, Lines, across, down, shares
from .code import Code, Function, on_demand
from .tiles import PackedBlock, Variant, fill

ONE_SIDED = 0
"""The kind of a block that has no mirror image."""

OFF_DIAGONAL = 1
"""The kind of a block below the diagonal of a symmetric matrix. All of it has a mirror image."""

DIAGONAL = 2
"""The kind of a block on the diagonal. Only the lower triangle of its tiles is computed."""

_STRIP_BYTES = 2**15
"""The size of a strip, which must stay in the L1 cache from one product to the other."""

_DEEP_HEIGHT = 256
"""The rows that are computed at a time if they are deep, and then multiplied strip by strip.

The tile's right-hand rows then outgrow the L1 cache, so each reading must serve many left ones.
"""


def _strip_height(dtype: Any) -> int:
    return _STRIP_BYTES // (WIDTH * np.dtype(dtype).itemsize)


def _fill_height(variant: Variant) -> int:
    """Return the number of rows whose values are computed at a time."""
    return _DEEP_HEIGHT if variant.deep else _strip_height(variant.dtype)


@on_demand
def _multiply(dtype: Any, count: int, stored: bool) -> Function:
    """Return the function that multiplies one strip by `count` vectors, a few at a time.

    A strip that was `stored` comes from main memory. The next one lies right after it, and is
    prefetched while this one is multiplied.

    The function's arguments are:

    - values, rows: the strip, which is contiguous, and its height;
    - left_vectors, right_vectors, left_sums, right_sums: from the strip's first row or column on;
    - mirrored: 0 if the left sums are to be left alone.
    """
    vector_lines = Lines(dtype, int)
    sum_lines = Lines(np.float64, int)
    code = Code(dtype, int, vector_lines, vector_lines, sum_lines, sum_lines, int)
    values, rows, left_vectors, right_vectors, left_sums, right_sums, mirrored = code.arguments
    strip = Lines(values, WIDTH)
    itemsize = np.dtype(dtype).itemsize
    groups = shares(count, MOST_DOWN)

    # Each group of vectors prefetches an equal share of the cache lines in a row of the next strip.
    lines_per_row = 0
    if stored:
        calls = sum(len(range(*group)) for group in groups)
        lines_per_row = math.ceil(WIDTH * itemsize / (CACHE_LINE * calls))

    ahead = [values + rows * WIDTH]
    for start, stop, size in groups:
        with code.loop(start, stop, size, ahead) as c:
            product = down(dtype, size, WIDTH, lines_per_row)
            code.call(product, strip, rows, WIDTH, left_vectors.at(c), right_sums.at(c), ahead[0])
            ahead[0] += rows * (lines_per_row * CACHE_LINE // itemsize)
    with code.when(mirrored.compare("!=", 0)):
        for start, stop, size in shares(count, MOST_ACROSS):
            with code.loop(start, stop, size) as c:
                product = across(dtype, size, WIDTH, WIDTH)
                code.call(product, strip, rows, WIDTH, right_vectors.at(c), left_sums.at(c))
    return code.finish()


@on_demand
def _sweep(variant: Variant, count: int, compute: bool) -> Function:
    """Return the function that multiplies a whole block by `count` vectors.

    The function's arguments are:

    - block: the operands from which `fill` computes values;
    - left_vectors, right_vectors, left_sums, right_sums: `count` lines each;
    - tiles: where the values go, or where they already lie if the function does not `compute`;
    - keep: 1 to lay all values one after another, and 0 to use the same memory again and again;
    - kind: `ONE_SIDED`, `OFF_DIAGONAL` or `DIAGONAL`.
    """
    dtype = variant.dtype
    vector_lines = Lines(dtype, int)
    sum_lines = Lines(np.float64, int)
    code = Code(variant.kinds, vector_lines, vector_lines, sum_lines, sum_lines, dtype, int, int)
    block, left_vectors, right_vectors, left_sums, right_sums, tiles, keep, kind = code.arguments
    multiply = _multiply(dtype, count, not compute)
    strip_height = _strip_height(dtype)
    height = _fill_height(variant) if compute else strip_height
    rows = block.left.size

    cursor = [tiles]
    with code.loop(0, block.right.size, WIDTH, cursor) as j:
        # In a diagonal block, a column starts at the diagonal tile, which has no mirror image.
        first_row = j.unless(kind.compare("!=", DIAGONAL), 0)
        first_mirrored = (j + WIDTH).unless(kind.compare("==", OFF_DIAGONAL), 0)
        with code.loop(first_row, rows, height, cursor) as top:
            values = cursor[0]
            bottom = (top + height).at_most(rows)
            if compute:
                part = block.part(top, bottom - top, j, WIDTH)
                code.call(fill(variant), Lines(values, WIDTH), part)
            with code.loop(top, bottom, strip_height) as i:
                strip = values + (i - top) * WIDTH
                strip_rows = (bottom - i).at_most(strip_height)
                vectors = left_vectors.at(0, i), right_vectors.at(0, j)
                sums = left_sums.at(0, i), right_sums.at(0, j)
                mirrored = kind.unless(i.compare("<", first_mirrored), ONE_SIDED)
                code.call(multiply, strip, strip_rows, *vectors, *sums, mirrored)
            cursor[0] = values + (bottom - top) * keep * WIDTH
    return code.finish()


def products(
    block: PackedBlock,
    vectors: tuple[Array, Array],
    kind: int,
    kept: Array | None = None,
    compute: bool = True,
) -> tuple[Array, Array]:
    """Multiply a block K by vectors on its left, and its mirror image by those on its right.

    Parameters
    ----------
    block : PackedBlock
    vectors : pair of ndarray
        The left vectors and the right ones, as `layout.lines` of the block's type. They start at
        the block's first row and at its first column.
    kind : {ONE_SIDED, OFF_DIAGONAL, DIAGONAL}
    kept : ndarray, optional
        Room for the block's `layout.tile_entries` values.
    compute : bool
        If False, the values are read from `kept`, where an earlier call left them.

    Returns
    -------
    left_sums : ndarray
        ``right_vectors @ K.T``, as padded lines of float64. For a one-sided block they are empty.
    right_sums : ndarray
        ``left_vectors @ K``, likewise. For a diagonal block, the product is the sum of the two.
    """
    variant = block.variant
    rows = block.operands.left.size
    columns = block.operands.right.size
    left_vectors, right_vectors = vectors
    count, length = left_vectors.shape
    if length < rows:
        raise ValueError("The vectors are shorter than the block.")

    # One allocation serves both sides, since for a small block its cost shows.
    middle = 0 if kind == ONE_SIDED else rounded_up(rows, WIDTH)
    sums = aligned(count, pitch(middle + columns), zeroed=True)
    left_sums = sums[:, :middle]
    right_sums = sums[:, middle:]

    tiles = kept
    if tiles is None:
        tiles = aligned(_fill_height(variant), WIDTH, dtype=variant.dtype)
    sweep = _sweep(variant, count, compute)
    sweep(
        block.operands,
        Lines.of(left_vectors),
        Lines.of(right_vectors),
        Lines.of(left_sums),
        Lines.of(right_sums),
        tiles,
        kept is not None,
        kind,
    )
    return left_sums, right_sums
