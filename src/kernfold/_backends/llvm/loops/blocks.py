"""Matrix products, a block of sums at a time, held in registers while the operands are read.

BLAS copies both operands before it multiplies. For a few vectors that takes longer than the
product, and here they already lie as they should.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array
from .code import REGISTERS, Code, Function, lanes_of, on_demand
from .values import Value

SUMS = REGISTERS * 3 // 4
"""The registers that a block may fill with sums. The others hold the operands."""

HEIGHT, PANEL = 4, REGISTERS // 8
"""The rows and registers of a block whose two operands both change from one block to the next."""

Term = Callable[[Value, Value], Value]


class Lines(NamedTuple):
    """A matrix whose rows are contiguous."""

    start: Any
    stride: Any

    @classmethod
    def of(cls, matrix: Array) -> "Lines":
        """Describe an array."""
        return cls(matrix, matrix.strides[0] // matrix.itemsize)

    def at(self, row: Value | int, column: Value | int = 0) -> "Lines":
        """Return the part from an entry on, inside a loop."""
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
    """Return `sums` plus, over a range of steps, the term of each left and each right operand.

    `operands` gives the pointers of a step. `read` makes a vector of a left one, and the right ones
    are loaded. The sums go by left operand first. A round of the loop takes `unrolled` steps.
    """
    sums, lanes, (start, stop, stride) = list(sums), sums[0].lanes, steps

    def add(step: Value) -> None:
        lefts, rights = operands(step)
        vectors = [right.load(lanes) for right in rights]
        for i, left in enumerate(lefts):
            factor = read(left, lanes)
            for at, vector in enumerate(vectors, i * len(vectors)):
                sums[at] += term(factor, vector)

    if unrolled > 1:
        reached, span = [*sums, code.whole(start)], unrolled * stride
        with code.loop(start, code.whole(stop) - (span - stride), span, reached) as step:
            sums[:] = reached[:-1]
            for further in range(0, span, stride):
                add(step + further)
            reached[:] = *sums, step + span
        *sums, start = reached
    with code.loop(start, stop, stride, sums) as step:
        add(step)
    return sums


def totals(vectors: Sequence[Value]) -> Value:
    """Return a vector of the sum of each vector's entries. They are a power of 2 in number."""
    count, lanes, bit = len(vectors), vectors[0].lanes, 1
    while len(vectors) > 1:
        own = [at + lanes - bit if at & bit else at for at in range(lanes)]
        others = [at + bit for at in own]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors, bit = [a.pick(own, b) + a.pick(others, b) for a, b in pairs], 2 * bit
    total = vectors[0]
    while (half := total.lanes // 2) >= count:
        total = total.pick(range(half)) + total.pick(range(half, 2 * half))
    return total


def shares(count: int, most: int) -> list[tuple[int, int, int]]:
    """Cut ``range(count)`` into the fewest even parts of at most `most`, as ranges of starts."""
    parts = max(-(-count // most), 1)
    size, longer = divmod(count, parts)
    cut = longer * (size + 1)
    return [part for part in ((0, cut, size + 1), (cut, count, size)) if part[0] < part[1]]


@on_demand
def down(dtype: Any, count: int, width: int = 0, fetched: int = 0) -> Function:
    """Return the function that adds ``vectors @ strip`` to `sums`, for `count` vectors.

    Its arguments are the strip, its rows and columns, the vectors, the sums, and an address from
    which it prefetches `fetched` lines for each row. A `width` fixes the columns and the stride.
    """
    code = Code(Lines(dtype, int), int, int, Lines(dtype, int), Lines(np.float64, int), dtype)
    (strip, rows, columns, vectors, sums, ahead), lanes = code.arguments, lanes_of(dtype)
    registers = min(2 ** int(np.log2(SUMS // count)), 8, width // lanes or PANEL)
    strip, line = (
        strip._replace(stride=code.whole(width or strip.stride)),
        64 // np.dtype(dtype).itemsize,
    )
    each, cursor = -(-fetched * registers * lanes // (width or 1)), [ahead]
    with code.loop(0, width or columns, registers * lanes, cursor) as first:

        def operands(i: Value) -> tuple[list[Value], list[Value]]:
            for extra in range(each):
                (cursor[0] + (i * each + extra) * line).prefetch()
            weights = [vectors.at(c, i).start for c in range(count)]
            return weights, [strip.at(i, first).start + r * lanes for r in range(registers)]

        zeros = [code.zeros(dtype)] * (count * registers)
        for at, total in enumerate(outer_sums(code, zeros, (0, rows, 1), operands)):
            sums.at(at // registers, first + at % registers * lanes).start.gain(total)
        cursor[0] += rows * (each * line)
    return code.finish()


@on_demand
def across(dtype: Any, count: int, width: int = 0, pitch: int = 0) -> Function:
    """Return the function that adds ``vectors @ strip.T`` to `sums`, for up to 3 vectors.

    Its arguments are the strip, its rows and columns, the vectors and the sums. A `width` fixes the
    columns, and a `pitch` the stride.
    """
    code = Code(Lines(dtype, int), int, int, Lines(dtype, int), Lines(np.float64, int))
    (strip, rows, columns, vectors, sums), lanes, height = (
        code.arguments,
        lanes_of(dtype),
        SUMS // 3,
    )
    with code.loop(0, rows, height) as top:
        stride = code.whole(pitch or strip.stride)
        starts = [strip.start + stride * top + stride * i for i in range(height)]
        others = [vectors.at(c).start for c in range(count)]

        def operands(j: Value) -> tuple[list[Value], list[Value]]:
            return [start + j for start in starts], [start + j for start in others]

        zeros = [code.zeros(dtype)] * (height * count)
        found = outer_sums(code, zeros, (0, width or columns, lanes), operands, Value.load)
        for c in range(count):
            sums.at(c, top).start.gain(totals(found[c::count]))
    return code.finish()
