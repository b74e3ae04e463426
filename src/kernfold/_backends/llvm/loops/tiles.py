"""A block of a kernel's values.

The left-hand rows are contiguous. The right-hand ones come transposed, in micro-panels that stay in
cache while left-hand rows pass over them, as in Goto and van de Geijn, "Anatomy of
high-performance matrix multiplication", ACM Trans. Math. Software 34 (2008).
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, Block
from ..layout import DEEP, ROWS, WIDTH, aligned, padded, pitch, rounded_up
from . import maths, sparse_bits
from .blocks import HEIGHT, PANEL, Lines, outer_sums, totals
from .code import Code, Function, lanes_of, on_demand
from .values import Value

_GROUP, _DEPTH_BYTES = 32, 4096
"""Deep rows go so many at a time, and so much of each. That fills a quarter of a small second
cache, and their sums are seldom stored and fetched again."""

_UNROLLED = 4
"""The features of deep rows in a round of the loop. With AVX2 its own upkeep shows with fewer."""


class Side(NamedTuple):
    """The rows of one side of a block, with their padding."""

    coords: Any
    bias: Any
    size: Any
    d: Any
    """The numbers that each row takes."""

    @classmethod
    def _with_biases(cls, coords: Array, n: int, bias: Array | None, right: bool) -> "Side":
        biases = aligned(rounded_up(n, WIDTH if right else ROWS), dtype=coords.dtype, zeroed=True)
        biases[:n] = 0 if bias is None else bias
        return cls(coords, biases, len(biases), coords.shape[1])

    @classmethod
    def of_sparse_bits(cls, bits: Block, bias: Array | None, right: bool) -> "Side":
        """Lay bits out for a block whose left-hand rows have few."""
        coords = sparse_bits.tiled(bits) if right else padded(sparse_bits.listed(bits), ROWS, float)
        return cls._with_biases(coords, bits.shape[0], bias, right)

    @classmethod
    def of(cls, coords: Array, bias: Array | None, right: bool, dtype: Any) -> "Side":
        """Lay rows out for the right-hand side, or for the left."""
        (n, d), width = coords.shape, PANEL * lanes_of(dtype)
        if not right:
            fits = n % ROWS == 0 and coords.dtype == dtype and coords.flags.c_contiguous
            return cls._with_biases(coords if fits else padded(coords, ROWS, dtype), n, bias, right)
        out = aligned(rounded_up(n, WIDTH) // width, d, width, dtype=dtype)
        whole, left_over = divmod(n, width)
        out[:whole] = coords[: whole * width].reshape(whole, width, d).transpose(0, 2, 1)
        out[whole:] = 0
        out[whole : whole + 1, :, :left_over] = coords[whole * width :].T
        return cls._with_biases(out, n, bias, right)

    def trimmed(self, n: int) -> "Side":
        """Return a right-hand side of `n` rows with no more padding than a micro-panel needs."""
        return self._replace(size=rounded_up(n, self.coords.shape[2]))


@on_demand
def _centre() -> Function:
    """Return the function that moves rows to a centre, rounds them, and sums their squares."""
    code = Code(np.float64, int, int, int, np.float64, np.float32, np.float32)
    (rows, m, d, whole, centre, coords, squares), lanes = code.arguments, lanes_of(np.float64)
    with code.loop(0, m) as i:
        total = code.zeros(np.float32).pick([0])
        for first, last, width in (0, whole, lanes), (whole, d, 1):
            sums = [code.zeros(np.float32).pick(range(width))]
            with code.loop(first, last, width, sums) as f:
                gap = (rows + i * d + f).load(width) - (centre + f).load(width)
                (coords + i * d + f).store(gap := gap.cast(np.float32))
                sums[0] += gap * gap
            total += totals(sums)
        (squares + i).store(total)
    return code.finish()


def centred(rows: Array, centre: Array) -> tuple[Array, Array]:
    """Return ``rows - centre`` as float32, and the sum of squares of each row of that."""
    (m, d), rows = rows.shape, np.ascontiguousarray(rows, np.float64)
    if centre.shape != (d,):
        raise ValueError("The centre does not match the rows.")
    coords, squares = np.empty((m, d), np.float32), np.empty(m, np.float32)
    whole = d - d % lanes_of(np.float64)
    _centre()(rows, m, d, whole, np.ascontiguousarray(centre), coords, squares)
    return coords, squares


class Operands(NamedTuple):
    """What the values of a block come from."""

    left: Side
    right: Side
    constants: Any

    def part(self, top: Any, rows: Any, first: Any, columns: Any) -> "Operands":
        """Return the operands of some rows and columns, inside a loop."""
        cuts = (self.left, top, rows), (self.right, first, columns)
        left, right = (Side(s.coords + s.d * at, s.bias + at, size, s.d) for s, at, size in cuts)
        return self._replace(left=left, right=right)


class Formula(NamedTuple):
    """What a loop is written for: a kernel's functions, and the rows' type and length."""

    dtype: Any
    term: Callable[..., Value] | None
    """None for sides that are `of_sparse_bits`, whose sum is the count of the bits they share."""
    finish: Callable[..., Value]
    profile: Callable[..., Value]
    constants: int
    deep: bool

    @property
    def kinds(self) -> Operands:
        """The types of the operands."""
        side = Side(self.dtype, self.dtype, int, int)
        return Operands(side, side, self.dtype)


class PackedBlock(NamedTuple):
    """The block K(left, right), as every compiled loop takes it."""

    formula: Formula
    operands: Operands

    @classmethod
    def of(cls, left: Side, right: Side, constants: Array, *functions: Any) -> "PackedBlock":
        """Pair two sides of the same features, under a kernel's term, finish and profile."""
        term, finish, profile = functions
        deep = term is not None and left.d > DEEP
        formula = Formula(constants.dtype.type, term, finish, profile, len(constants), deep)
        return cls(formula, Operands(left, right, constants))

    def values(self, out: Array | None = None) -> Array:
        """Return the values, with their padding, in the contiguous lines of any `out`."""
        left, right, *_ = self.operands
        if out is None:
            out = aligned(left.size, pitch(right.size), dtype=self.formula.dtype)
        elif len(out) < left.size or out.shape[1] < right.size:
            raise ValueError("There is too little room for the block's values.")
        fill(self.formula)(Lines.of(out), self.operands)
        return out


@on_demand
def fill(formula: Formula) -> Function:
    """Return the function that writes a block's values into some lines."""
    code, width = Code(Lines(formula.dtype, int), formula.kinds), PANEL * lanes_of(formula.dtype)
    out, (left, right, constants) = code.arguments

    def finish(i: Value, j: Value, total: Value) -> None:
        c = [(constants + at).spread(width) for at in range(formula.constants)]
        rest = (left.bias + i).spread(width), (right.bias + j).load(width), c
        out.at(i, j).start.store(formula.profile(maths, formula.finish(total, *rest), *rest))

    def finish_rows(top: Value, bottom: Value, first: Value | int, last: Value) -> None:
        with code.loop(top, bottom) as i, code.loop(first, last, width) as j:
            finish(i, j, out.at(i, j).start.load(width))

    def summed(top: Value, j: Value, sums: list[Value], start: Any, stop: Value) -> list[Value]:
        own = [left.coords + (top + i) * left.d for i in range(HEIGHT)]
        others = right.coords + j * right.d

        def operands(f: Value) -> tuple[list[Value], list[Value]]:
            return [row + f for row in own], [others + f * width]

        assert formula.term is not None
        term, unrolled = functools.partial(formula.term, maths), _UNROLLED if formula.deep else 1
        return outer_sums(code, sums, (start, stop, 1), operands, term=term, unrolled=unrolled)

    zero, depth = code.zeros(formula.dtype, PANEL), _DEPTH_BYTES // np.dtype(formula.dtype).itemsize
    if formula.term is None:
        with code.loop(0, right.size, WIDTH) as j, code.loop(0, left.size) as row:
            sides = left.coords + row * left.d, right.coords + j * right.d
            sparse_bits.count(code, *sides, out.at(row, j).start)
            finish_rows(row, row + 1, j, j + WIDTH)
    elif formula.deep:
        with code.loop(0, left.size, _GROUP) as first:
            last = (first + _GROUP).at_most(left.size)
            with (
                code.loop(0, left.d, depth) as start,
                code.loop(0, right.size, width) as j,
                code.loop(first, last, HEIGHT) as top,
            ):
                places = [out.at(top + i, j).start for i in range(HEIGHT)]
                sums = [place.load(width).unless(start.compare("==", 0), zero) for place in places]
                sums = summed(top, j, sums, start, (start + depth).at_most(left.d))
                for place, total in zip(places, sums, strict=True):
                    place.store(total)
            finish_rows(first, last, 0, right.size)
    else:
        with code.loop(0, right.size, width) as j, code.loop(0, left.size, HEIGHT) as top:
            for i, total in enumerate(summed(top, j, [zero] * HEIGHT, 0, left.d)):
                finish(top + i, j, total)
    return code.finish()
