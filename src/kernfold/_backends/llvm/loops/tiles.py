"""The loop that fills a block with a kernel's values. Every fused product calls it."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from ...._arrays import Array
from ....kernels._formula import Expression, Formula
from ..layout import DEEP, ROWS, WIDTH, aligned, pitch
from . import maths, sparse_bits
from .blocks import HEIGHT, PANEL, Lines, outer_sums
from .code import Code, Function, lanes_of, on_demand
from .sides import Side
from .values import Value

_GROUP = 32
"""Deep rows, and those of a composite kernel, go so many at a time."""

_DEPTH_BYTES = 4096
"""So much of each deep row is summed at a time. A group then fills a quarter of a small second
cache, and its sums are seldom stored and fetched again."""

_UNROLLED = 4
"""The features of deep rows in a round of the loop. With AVX2 its own upkeep shows with fewer."""


class Operands(NamedTuple):
    """What the values of an elementary kernel's block come from."""

    left: Side
    right: Side
    constants: Any

    def part(self, top: Any, rows: Any, first: Any, columns: Any) -> "Operands":
        """Return the operands of some rows and columns, inside a loop."""
        return Operands(self.left.part(top, rows), self.right.part(first, columns), self.constants)


class _Parts(tuple[Operands, ...]):
    """The operands of each part. Like a named tuple, it is built from its entries one by one."""

    def __new__(cls, *parts: Operands) -> Self:
        return super().__new__(cls, parts)


class _Extent(NamedTuple):
    """The padded number of rows on one side of a composite kernel's block."""

    size: Any


class CompositeOperands(NamedTuple):
    """What the values of a composite kernel's block come from."""

    left: _Extent
    right: _Extent
    constants: Any
    scratch: Any
    """Room for `_GROUP` rows of a tile for each part. Only one thread at a time may use it."""
    parts: _Parts

    def part(self, top: Any, rows: Any, first: Any, columns: Any) -> "CompositeOperands":
        """Return the operands of some rows and columns, inside a loop."""
        parts = _Parts(*(part.part(top, rows, first, columns) for part in self.parts))
        return self._replace(left=_Extent(rows), right=_Extent(columns), parts=parts)


class Variant(NamedTuple):
    """All that decides the instructions of a block's loop. Compiled loops are cached by it."""

    dtype: Any
    profile: Expression
    """An elementary kernel's profile, or a composite kernel's combination of its `parts`."""
    n_constants: int
    deep: bool
    """Whether the rows are so long that their sums outweigh all else."""
    term: Expression | None = None
    cell_bits: int = 0
    """If it is not 0, the rows are integers of so many bits, and `maths.tally` gives their sum."""
    lists_bits: bool = False
    """Whether the sides are `of_listed_bits`, whose sum counts the bits that they share."""
    parts: tuple["Variant", ...] = ()

    @property
    def kinds(self) -> Operands | CompositeOperands:
        """The types of the operands."""
        if self.parts:
            parts = _Parts(*(part.kinds for part in self.parts))  # type: ignore[arg-type]
            return CompositeOperands(_Extent(int), _Extent(int), self.dtype, self.dtype, parts)
        side = Side(self.dtype, self.dtype, int, int)
        return Operands(side, side, self.dtype)


class PackedBlock(NamedTuple):
    """The block K(left, right), as every compiled loop takes it."""

    variant: Variant
    operands: Any
    """`Operands`, or `CompositeOperands`."""

    @classmethod
    def of(
        cls,
        left: Side,
        right: Side,
        constants: Array,
        formula: Formula,
        cell_bits: int,
        lists_bits: bool,
    ) -> "PackedBlock":
        """Pair two sides of the same features, under an elementary kernel's formula."""
        deep = left.d > DEEP and not lists_bits
        dtype = constants.dtype.type
        loop = Variant(
            dtype, formula.profile, len(constants), deep, formula.term, cell_bits, lists_bits
        )
        return cls(loop, Operands(left, right, constants))

    @classmethod
    def of_parts(
        cls, parts: list["PackedBlock"], constants: Array, combination: Expression
    ) -> "PackedBlock":
        """Join the float64 blocks of a composite kernel's parts, which are all of one shape."""
        variants = tuple(part.variant for part in parts)
        deep = any(variant.deep for variant in variants)
        loop = Variant(np.float64, combination, len(constants), deep, parts=variants)
        first = parts[0].operands
        operands = CompositeOperands(
            _Extent(first.left.size),
            _Extent(first.right.size),
            constants,
            aligned(len(parts), _GROUP, WIDTH),
            _Parts(*(part.operands for part in parts)),
        )
        return cls(loop, operands)

    def values(self, out: Array | None = None) -> Array:
        """Return the values, with their padding, in the contiguous lines of any `out`."""
        rows = self.operands.left.size
        columns = self.operands.right.size
        if out is None:
            out = aligned(rows, pitch(columns), dtype=self.variant.dtype)
        elif len(out) < rows or out.shape[1] < columns:
            raise ValueError("There is too little room for the block's values.")
        fill(self.variant)(Lines.of(out), self.operands)
        return out


@on_demand
def fill(variant: Variant) -> Function:
    """Return the function that writes a block's values into some lines."""
    code = Code(Lines(variant.dtype, int), variant.kinds)
    out, operands = code.arguments
    if variant.parts:
        _write_composite(code, variant, out, operands)
    elif variant.lists_bits:
        _ElementaryLoop(code, variant, out, operands).write_for_listed_bits()
    elif variant.deep:
        _ElementaryLoop(code, variant, out, operands).write_for_deep_rows()
    else:
        _ElementaryLoop(code, variant, out, operands).write_for_short_rows()
    return code.finish()


def _spread_constants(variant: Variant, constants: Value, width: int) -> list[Value]:
    return [(constants + at).spread(width) for at in range(variant.n_constants)]


def _write_composite(code: Code, variant: Variant, out: Lines, block: CompositeOperands) -> None:
    """Have each part fill a small tile of its own, and combine those while they are in cache."""
    width = PANEL * lanes_of(variant.dtype)
    tiles = [
        Lines(block.scratch + number * _GROUP * WIDTH, WIDTH) for number in range(len(block.parts))
    ]
    with (
        code.loop(0, block.right.size, WIDTH) as first,
        code.loop(0, block.left.size, _GROUP) as top,
    ):
        rows = (block.left.size - top).at_most(_GROUP)
        for part, operands, tile in zip(variant.parts, block.parts, tiles, strict=True):
            code.call(fill(part), tile, operands.part(top, rows, first, WIDTH))
        with code.loop(0, rows) as i, code.loop(0, WIDTH, width) as j:
            values = [(tile.start + i * WIDTH + j).load(width) for tile in tiles]
            constants = _spread_constants(variant, block.constants, width)
            combined = variant.profile.evaluate(maths, values, constants)
            out.at(top + i, first + j).start.store(combined)


class _ElementaryLoop:
    """Writes the loop of one elementary kernel. `HEIGHT` rows meet one micro-panel at a time."""

    def __init__(self, code: Code, variant: Variant, out: Lines, operands: Operands) -> None:
        self._code = code
        self._variant = variant
        self._out = out
        self._left, self._right, self._constants = operands
        self._width = PANEL * lanes_of(variant.dtype)
        self._zero = code.zeros(variant.dtype, PANEL)

    def write_for_short_rows(self) -> None:
        """Sum the terms of all the rows with one micro-panel, and then apply the profile."""
        code = self._code
        with code.loop(0, self._right.size, self._width) as j:
            with code.loop(0, self._left.size, HEIGHT) as top:
                sums = self._add_terms(top, j, [self._zero] * HEIGHT, 0, self._left.d)
                for i, total in enumerate(sums):
                    self._out.at(top + i, j).start.store(total)
            self._apply_profile(0, self._left.size, j)

    def write_for_deep_rows(self) -> None:
        """Sum a stretch of the features at a time into the output, and then apply the profile."""
        code = self._code
        depth = _DEPTH_BYTES // np.dtype(self._variant.dtype).itemsize
        with code.loop(0, self._left.size, _GROUP) as first:
            last = (first + _GROUP).at_most(self._left.size)
            with (
                code.loop(0, self._left.d, depth) as start,
                code.loop(0, self._right.size, self._width) as j,
                code.loop(first, last, HEIGHT) as top,
            ):
                places = [self._out.at(top + i, j).start for i in range(HEIGHT)]
                is_first = start.compare("==", 0)
                sums = [place.load(self._width).unless(is_first, self._zero) for place in places]
                sums = self._add_terms(top, j, sums, start, (start + depth).at_most(self._left.d))
                for place, total in zip(places, sums, strict=True):
                    place.store(total)
            with code.loop(0, self._right.size, self._width) as j:
                self._apply_profile(first, last, j)

    def write_for_listed_bits(self) -> None:
        """Count the bits that a few rows share with a whole tile, and then apply the profile."""
        code = self._code
        with (
            code.loop(0, self._right.size, WIDTH) as first,
            code.loop(0, self._left.size, ROWS) as top,
        ):
            tile = self._right.coords + first * self._right.d
            with code.loop(top, top + ROWS) as i:
                row = self._left.coords + i * self._left.d
                sparse_bits.count(code, row, tile, self._out.at(i, first).start)
            with code.loop(first, first + WIDTH, self._width) as j:
                self._apply_profile(top, top + ROWS, j)

    def _add_terms(
        self, top: Value, j: Value, sums: list[Value], start: Value | int, stop: Value
    ) -> list[Value]:
        """Add the terms of the features from `start` to `stop` to the sums of `HEIGHT` rows."""
        rows = [self._left.coords + (top + i) * self._left.d for i in range(HEIGHT)]
        panel = self._right.coords + j * self._right.d

        def operands(feature: Value) -> tuple[list[Value], list[Value]]:
            return [row + feature for row in rows], [panel + feature * self._width]

        assert self._variant.term is not None
        term = self._variant.term.evaluate
        if self._variant.cell_bits:
            term, _ = maths.tally(self._variant.cell_bits)
        return outer_sums(
            self._code,
            sums,
            (start, stop, 1),
            operands,
            term=functools.partial(term, maths),
            unrolled=_UNROLLED if self._variant.deep else 1,
        )

    def _apply_profile(self, top: Value | int, bottom: Value, j: Value) -> None:
        """Turn the sums of some rows with the micro-panel at column j into the kernel's values.

        A profile is a long chain of dependent steps. Two rows go through it as one vector, so that
        the processor can overlap their chains. That makes an exponential a quarter quicker.
        """
        width = self._width
        constants = _spread_constants(self._variant, self._constants, 2 * width)
        column_terms = (self._right.row_terms + j).load(width)
        v = column_terms.followed_by(column_terms)
        with self._code.loop(top, bottom, 2) as i:
            upper = self._out.at(i, j).start
            lower = self._out.at(i + 1, j).start
            total = upper.load(width).followed_by(lower.load(width))
            row_terms = self._left.row_terms + i
            u = row_terms.spread(width).followed_by((row_terms + 1).spread(width))
            if self._variant.cell_bits:
                _, to_float = maths.tally(self._variant.cell_bits)
                total = to_float(total, u, v, constants)
            values = self._variant.profile.evaluate(maths, total, u, v, constants)
            upper.store(values.lower_half())
            lower.store(values.upper_half())
