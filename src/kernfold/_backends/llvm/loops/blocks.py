"""Matrix products, computed a small block of the result at a time.

This is the micro-kernel of Goto and van de Geijn, "Anatomy of high-performance matrix
multiplication", ACM Trans. Math. Software 34 (2008). A block of a × b registers of sums stays in
the registers while the loop runs over the inner dimension. Each step loads a + b operands and does
a b multiply-adds, so that the arithmetic sets the pace and the loads do not.

BLAS copies both operands into its own layout before it multiplies. For a few vectors that takes
longer than the product, and here the operands already lie as the loops need them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array
from ..layout import CACHE_LINE
from .code import REGISTERS, Code, Function, lanes_of, on_demand
from .values import Value

SUMS = REGISTERS * 3 // 4
"""The registers that a block may fill with sums. The others hold the operands."""

HEIGHT = 4
"""The rows of a block of sums, in a product of two large matrices."""

PANEL = REGISTERS // 8
"""The registers in each row of that block, which thus takes half of all the registers."""

MOST_DOWN = SUMS // PANEL
"""The most vectors that `down` takes at once, so that each has `PANEL` registers of sums."""

MOST_ACROSS = 3
"""The most vectors that `across` takes at once. Its block then has 4 or 8 rows, as `ROWS` needs."""

_WIDEST = 8
"""The most registers of sums for one vector. So many independent sums keep a processor busy."""

Term = Callable[[Value, Value], Value]


class Lines(NamedTuple):
    """A matrix whose rows are contiguous, as an argument of a loop.

    It holds an array and an integer in a call, two kinds in a signature, and two values in a loop.
    """

    start: Any
    stride: Any
    """The number of entries from the start of one row to that of the next."""

    @classmethod
    def of(cls, matrix: Array) -> "Lines":
        """Describe an array."""
        return cls(matrix, matrix.strides[0] // matrix.itemsize)

    def at(self, row: Value | int, column: Value | int = 0) -> "Lines":
        """Return the submatrix that starts at an entry, inside a loop."""
        return Lines(self.start + self.stride * row + column, self.stride)


def outer_sums(
    code: Code,
    sums: list[Value],
    steps: tuple[Value | int, Value | int, int],
    operands: Callable[[Value], tuple[Sequence[Value], Sequence[Value]]],
    read: Callable[[Value, int], Value] = Value.spread,
    term: Term = Value.__mul__,
    unrolled: int = 1,
) -> list[Value]:
    """Emit the loop that adds an outer product to a block of sums at each step.

    Parameters
    ----------
    code : Code
    sums : list of a × b vectors
        The initial sums. Entry ``i * b + j`` belongs to left operand i and right operand j.
    steps : tuple
        The start, stop and stride of the inner dimension.
    operands : callable
        Maps a step to the pointers of its a left operands and of its b right operands.
    read : callable
        Makes a vector of a left pointer. The default broadcasts one number. A right operand is
        always a vector of consecutive numbers.
    term : callable
        What a left and a right vector add to their sum. The default is their product.
    unrolled : int
        The steps in one iteration of the loop. A second loop takes those that are left over.

    Returns
    -------
    list of a × b vectors
        The final sums.
    """
    start, stop, stride = steps
    lanes = sums[0].lanes

    def after_step(step: Value, before: Sequence[Value]) -> list[Value]:
        lefts, rights = operands(step)
        right_vectors = [right.load(lanes) for right in rights]
        after = list(before)
        for i, left in enumerate(lefts):
            left_vector = read(left, lanes)
            for j, right_vector in enumerate(right_vectors):
                after[i * len(rights) + j] += term(left_vector, right_vector)
        return after

    if unrolled > 1:
        span = unrolled * stride
        unrolled_stop = code.whole(stop) - (span - stride)
        # Beside the sums, this loop carries the first step that it has not taken.
        carried = [*sums, code.whole(start)]
        with code.loop(start, unrolled_stop, span, carried) as step:
            sums = carried[:-1]
            for offset in range(0, span, stride):
                sums = after_step(step + offset, sums)
            carried[:] = [*sums, step + span]
        *sums, start = carried
    sums = list(sums)
    with code.loop(start, stop, stride, sums) as step:
        sums[:] = after_step(step, sums)
    return sums


def _merged(first: Value, second: Value, distance: int) -> Value:
    """Add the lanes that are `distance` apart, in two vectors at once.

    The result has `distance` sums of the first vector, then as many of the second, and so on.
    """
    lanes = first.lanes
    # `pick` numbers the lanes of the second vector from `lanes` on.
    near = [lanes + lane - distance if lane & distance else lane for lane in range(lanes)]
    far = [lane + distance for lane in near]
    return first.pick(near, second) + first.pick(far, second)


def totals(vectors: Sequence[Value]) -> Value:
    """Return a vector whose lane i is the sum of all lanes of ``vectors[i]``.

    Their number must be a power of 2, and no more than their lanes. Merging them in pairs takes
    fewer instructions than summing each alone.
    """
    count = len(vectors)
    distance = 1
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [_merged(first, second, distance) for first, second in pairs]
        distance *= 2
    # Lane i now holds a part of the sum of vector i % count.
    total = vectors[0]
    while total.lanes > count:
        total = total.lower_half() + total.upper_half()
    return total


def shares(count: int, most: int) -> list[tuple[int, int, int]]:
    """Cut ``range(count)`` into the fewest groups of at most `most`, of nearly equal size.

    The groups have at most two sizes. For each size, return (start, stop, size), so that
    ``range(start, stop, size)`` gives the first member of each such group.
    """
    groups = max(math.ceil(count / most), 1)
    size, larger_groups = divmod(count, groups)
    cut = larger_groups * (size + 1)
    ranges = [(0, cut, size + 1), (cut, count, size)]
    return [(start, stop, step) for start, stop, step in ranges if start < stop]


@on_demand
def down(dtype: Any, count: int, width: int = 0, fetched: int = 0) -> Function:
    """Return the function that adds ``vectors @ strip`` to `sums`, summing down the columns.

    A block of sums is a few registers of columns for each of the `count` vectors. For each row of
    the strip, those columns are loaded once and multiplied by that row's entry of every vector.

    A `width` other than 0 fixes both the number of the strip's columns and its stride. With a
    `width`, the function can also prefetch `fetched` cache lines for each row.

    The function's arguments are:

    - strip, rows, columns: a matrix of type `dtype`, and its shape;
    - vectors: `count` lines of `rows` entries, of type `dtype`;
    - sums: `count` lines of `columns` entries, in float64;
    - ahead: the address from which to prefetch.
    """
    code = Code(Lines(dtype, int), int, int, Lines(dtype, int), Lines(np.float64, int), dtype)
    strip, rows, columns, vectors, sums, ahead = code.arguments
    lanes = lanes_of(dtype)
    # A block's registers for one vector are a power of 2 in number, so that blocks divide a tile.
    registers = min(2 ** int(math.log2(SUMS // count)), _WIDEST)
    if width:
        strip = Lines(strip.start, code.whole(width))
        columns = width
        registers = min(registers, width // lanes)
        # The blocks of columns share the prefetching between them.
        lines_per_step = math.ceil(fetched * registers * lanes / width)
    else:
        registers = min(registers, PANEL)
        lines_per_step = 0
    line = CACHE_LINE // np.dtype(dtype).itemsize

    cursor = [ahead]
    with code.loop(0, columns, registers * lanes, cursor) as first:

        def operands(i: Value) -> tuple[list[Value], list[Value]]:
            for number in range(lines_per_step):
                (cursor[0] + (i * lines_per_step + number) * line).prefetch()
            factors = [vectors.at(c, i).start for c in range(count)]
            row = [strip.at(i, first).start + r * lanes for r in range(registers)]
            return factors, row

        zeros = [code.zeros(dtype)] * (count * registers)
        block = outer_sums(code, zeros, (0, rows, 1), operands)
        for c in range(count):
            for r in range(registers):
                sums.at(c, first + r * lanes).start.gain(block[c * registers + r])
        cursor[0] += rows * (lines_per_step * line)
    return code.finish()


@on_demand
def across(dtype: Any, count: int, width: int = 0, pitch: int = 0) -> Function:
    """Return the function that adds ``vectors @ strip.T`` to `sums`, summing across the rows.

    Each result is the dot product of a row of the strip with one of the `count` vectors, of which
    there are at most `MOST_ACROSS`. A block of sums has one register for each of a few rows and
    each vector. Its lanes hold partial sums, which are added up at the end of the rows.

    A `width` other than 0 fixes the number of the strip's columns, and a `pitch` its stride.

    The function's arguments are:

    - strip, rows, columns: a matrix of type `dtype`, and its shape;
    - vectors: `count` lines of `columns` entries, of type `dtype`;
    - sums: `count` lines of `rows` entries, in float64.
    """
    code = Code(Lines(dtype, int), int, int, Lines(dtype, int), Lines(np.float64, int))
    strip, rows, columns, vectors, sums = code.arguments
    height = SUMS // MOST_ACROSS
    stride = code.whole(pitch) if pitch else strip.stride
    if width:
        columns = width

    with code.loop(0, rows, height) as top:
        row_starts = [strip.start + stride * top + stride * i for i in range(height)]
        vector_starts = [vectors.at(c).start for c in range(count)]

        def operands(j: Value) -> tuple[list[Value], list[Value]]:
            return [start + j for start in row_starts], [start + j for start in vector_starts]

        zeros = [code.zeros(dtype)] * (height * count)
        block = outer_sums(code, zeros, (0, columns, lanes_of(dtype)), operands, read=Value.load)
        for c in range(count):
            sums.at(c, top).start.gain(totals(block[c::count]))
    return code.finish()
