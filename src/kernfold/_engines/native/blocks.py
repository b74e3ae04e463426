"""Matrix products, a block of sums at a time, held in registers while the operands are read.

BLAS copies both operands before it multiplies. For a few vectors that takes longer than the
product, and here they already lie as they should.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .code import REGISTERS, Code, Function, lanes_of, on_demand
from .values import Value

SUMS = REGISTERS * 3 // 4
"""The registers that a block may fill with sums. The others hold the operands."""

HEIGHT, SLAT = 4, REGISTERS // 8
"""The rows and registers of a block whose two operands both change from one block to the next."""

ROWS = 8
"""Rows come in multiples of this."""

Term = Callable[[Value, Value], Value]


def outer_sums(
    code: Code,
    sums: list[Value],
    steps: tuple[Value | int, Value | int, int],
    operands: Callable[[Value], tuple[Sequence[Value], Sequence[Value]]],
    read: Callable[[Value, int], Value] = Value.spread,
    term: Term = Value.__mul__,
) -> list[Value]:
    """Return `sums` plus, over a range of steps, the term of each left and each right operand.

    `operands` gives the pointers of a step. `read` makes a vector of a left one, and the right ones
    are loaded. The sums go by left operand first.
    """
    sums, lanes = list(sums), sums[0].lanes
    with code.loop(*steps, carried=sums) as step:
        lefts, rights = operands(step)
        vectors = [right.load(lanes) for right in rights]
        for i, left in enumerate(lefts):
            factor = read(left, lanes)
            for at, vector in enumerate(vectors, i * len(vectors)):
                sums[at] += term(factor, vector)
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
    parts = -(-count // most)
    size, longer = divmod(count, parts)
    cut = longer * (size + 1)
    return [part for part in ((0, cut, size + 1), (cut, count, size)) if part[0] < part[1]]


@on_demand
def down(dtype: Any, count: int, width: int, fetched: int) -> Function:
    """Return the function that adds ``vectors @ strip`` to `sums`, for `count` vectors.

    Its arguments are a contiguous (rows, `width`) strip, rows, the (count, rows) vectors and their
    stride, the (count, `width`) sums and their stride, and an address. From there on it prefetches
    `fetched` lines for each row of the strip.
    """
    code, lanes = Code(dtype, int, dtype, int, np.float64, int, dtype), lanes_of(dtype)
    strip, rows, vectors, stride, sums, sums_stride, ahead = code.arguments
    registers = min(2 ** int(np.log2(SUMS // count)), 8, width // lanes)
    rounds, line = width // (registers * lanes), 64 // np.dtype(dtype).itemsize
    each = -(-fetched // rounds)
    with code.loop(0, rounds) as turn:
        first = turn * (registers * lanes)

        def operands(i: Value) -> tuple[list[Value], list[Value]]:
            for extra in range(each):
                (ahead + ((turn * rows + i) * each + extra) * line).prefetch()
            row = strip + first + i * width
            weights = [vectors + stride * c + i for c in range(count)]
            return weights, [row + r * lanes for r in range(registers)]

        zeros = [code.zeros(dtype)] * (count * registers)
        for at, total in enumerate(outer_sums(code, zeros, (0, rows, 1), operands)):
            (sums + sums_stride * (at // registers) + first + at % registers * lanes).gain(total)
    return code.finish()


@on_demand
def across(dtype: Any, count: int, width: int, pitch: int) -> Function:
    """Return the function that adds ``vectors @ strip.T`` to `sums`, for up to 3 vectors.

    Its arguments are a (rows, `width`) strip whose rows lie `pitch` apart, rows, the
    (count, `width`) vectors and their stride, and the (count, rows) sums and their stride.
    """
    code, lanes, height = Code(dtype, int, dtype, int, np.float64, int), lanes_of(dtype), SUMS // 3
    strip, rows, vectors, stride, sums, sums_stride = code.arguments
    with code.loop(0, rows, height) as top:
        first = strip + top * pitch

        def operands(j: Value) -> tuple[list[Value], list[Value]]:
            own = [first + j + i * pitch for i in range(height)]
            return own, [vectors + stride * c + j for c in range(count)]

        zeros = [code.zeros(dtype)] * (height * count)
        found = outer_sums(code, zeros, (0, width, lanes), operands, Value.load)
        for c in range(count):
            (sums + sums_stride * c + top).gain(totals(found[c::count]))
    return code.finish()
