"""The symmetric product, from blocks of tiles that one compiled loop computes and multiplies."""

from typing import Any

import numpy as np

from ..._arrays import Array, Block, rounded_up
from ..._runtime.threads import in_order
from ...kernels._evaluator import KernelEvaluator
from ..gram import BlockGram, GramOptions, Pair, distinct_spans, triangle
from ..operands import Operand
from . import loops
from .layout import DEEP, WIDTH, aligned, lines, tile_entries
from .nearby import nearby
from .packing import block_of

_FEWEST_TILES = 8
"""A block is up to so many tiles wide, or more in a long table. It must outweigh Python's share of
a task: with 6, a fit of 1,000 to 2,000 rows takes about a tenth longer."""

_MOST_TILES = 16
"""With more tiles to its side, a block's rows and vectors would leave the second cache."""

_MOST_DEEP_TILES = 8
"""The same, for rows of over `DEEP` features."""

_BLOCKS_TO_A_SIDE = 10
"""About so many blocks to the side of the matrix keep several threads evenly busy."""

_PACKED_ON_THREADS = 2**17
"""From so many cells on, laying the rows out repays the waking of the threads."""


def _longest_side(n: int, d: int) -> int:
    most = _MOST_DEEP_TILES if d > DEEP else _MOST_TILES
    return WIDTH * max(_FEWEST_TILES, min(n // (_BLOCKS_TO_A_SIDE * WIDTH), most))


def _even_triangle(n: int, longest: int, split: int) -> list[Pair]:
    """Return the blocks of the triangle, all of about one side."""
    count = -(-n // longest)
    return triangle(n, rounded_up(-(-n // count), WIDTH), split)


class CompiledGram(BlockGram):
    """`Gram` from the compiled loops. Under a narrow kernel it leaves out negligible blocks."""

    def __init__(
        self,
        evaluator: KernelEvaluator,
        rows: Block,
        options: GramOptions,
        dtype: Any,
        n_jobs: int | None,
    ) -> None:
        n, d = rows.shape
        longest = _longest_side(n, d)
        near = None
        if options.negligible and not options.split:
            near = nearby(evaluator, rows, options.negligible, longest)
        pairs = near.pairs if near else _even_triangle(n, longest, options.split)
        # The largest blocks go first, so that the threads end together.
        pairs = sorted(pairs, key=lambda pair: -tile_entries(*pair))
        ends = np.cumsum([tile_entries(*pair) for pair in pairs])
        super().__init__(rows, pairs, int(ends[-1]), options, n_jobs)

        self._dtype = dtype
        self._order = near.order if near else None
        operands = self._laid_out(evaluator, rows[near.order] if near else rows)
        starts = [(i.start, j.start) for i, j in pairs]
        self._operands: dict[int, Operand] = {}
        self._blocks: dict[tuple[int, int], loops.tiles.PackedBlock] = {}
        if evaluator.parts:  # Such a block has scratch memory, so each task makes its own.
            self._operands = operands
        else:
            self._blocks = {(i, j): block_of(operands[i], operands[j], dtype) for i, j in starts}
        self._kept: dict[tuple[int, int], Array] = {}
        if self._keeps_tiles:
            room = aligned(self._size, dtype=dtype)  # One piece can take huge pages.
            self._kept = dict(zip(starts, np.split(room, ends[:-1]), strict=True))

    def _laid_out(self, evaluator: KernelEvaluator, rows: Block) -> dict[int, Operand]:
        """Return the rows of each span by its start, laid out for both sides of a block."""
        operands = {}

        def lay_out(span: slice) -> None:
            operand = Operand(evaluator, rows[span])
            block_of(operand, operand, self._dtype)
            operands[span.start] = operand

        n, d = rows.shape
        n_jobs = self._n_jobs if n * d > _PACKED_ON_THREADS else 1
        in_order(lay_out, distinct_spans(self._pairs), n_jobs, shown=False)
        return operands

    def _block_products(self, pair: Pair, operand: Array, compute: bool) -> list[Array]:
        i = pair[0].start
        j = pair[1].start
        kind = loops.sweep.DIAGONAL if i == j else loops.sweep.OFF_DIAGONAL
        block = self._blocks.get((i, j)) or block_of(self._operands[i], self._operands[j])
        vectors = (operand[:, i:], operand[:, j:])
        sums = loops.sweep.products(block, vectors, kind, self._kept.get((i, j)), compute)
        return [side.T for side in sums]

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        ordered = vectors if self._order is None else vectors[self._order]
        out = np.zeros(vectors.shape, order="F")
        self._add_products(lines(ordered, self._dtype), out)
        if self._order is not None:
            out[self._order] = out.copy()
        return out
