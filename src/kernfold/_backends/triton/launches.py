"""A kernel matrix between packed rows, and the launches of the programs on it.

The programs check no bounds. Only this module calls them, with operands that it has padded.
"""

import math
from typing import Any

import torch

from ..._arrays import Block, rounded_up
from .. import fallback
from ..operands import Operand
from . import programs
from .layout import PADDING, Variant
from .packing import PackedVectors, constants_of, packed_rows, packed_vectors
from .source import values_function
from .tiling import Tiling, capability_of, tiling_of, vectors_at_once

_ENOUGH_PROGRAMS = 2048
"""So many programs keep every multiprocessor of a large GPU busy until near the end. A product with
fewer tiles of rows is also cut along its columns. The number is fixed, so that the bits repeat."""

_SHORTEST_SPAN = 512
"""With fewer columns, a program would spend much of its time on writing its result."""


def run(program: Any, grid: tuple[int, ...], arguments: tuple[Any, ...], **options: Any) -> None:
    """Queue a program on the device that holds its first argument, and compile it if it is new."""
    with torch.cuda.device_of(arguments[0]):
        program[grid](*arguments, **options)


class PackedMatrix:
    """K(left, right), for rows on one device. Nothing here makes the host wait.

    Parameters
    ----------
    left, right : Operand
    variant : Variant
    is_centred : bool
        As for `packed_rows`.
    """

    def __init__(self, left: Operand, right: Operand, variant: Variant, is_centred: bool) -> None:
        self.left = left
        self.right = right
        self.variant = variant
        self.is_centred = is_centred
        self._a = packed_rows(left, variant, is_centred)
        self._b = packed_rows(right, variant, is_centred)
        self._m = self._a.shape[1]
        self._n = self._b.shape[1]
        self._constants = constants_of(left.evaluator, variant.dtype, like=self._a)

    def _tiling(self, vectors: int = 0) -> Tiling:
        with fallback.TRITON.given_up_on_failure():
            return tiling_of(self.variant, vectors, capability_of(self._a.device))

    def _launch(self, program: Any, grid: tuple[int, ...], *arguments: Any, **sizes: int) -> None:
        tiling = self._tiling(sizes.get("VECTORS", 0))
        with fallback.TRITON.given_up_on_failure():
            run(
                program,
                grid,
                (self._a, self._m, self._b, self._n, self._constants, *arguments),
                VALUES=values_function(self.variant),
                ROWS=tiling.rows,
                COLUMNS=tiling.columns,
                num_warps=tiling.warps,
                num_stages=tiling.stages,
                enable_fp_fusion=True,  # Triton 3.9 warns that this default will change.
                **sizes,
            )

    def values(self) -> Block:
        """Return the matrix."""
        tiling = self._tiling()
        out = self._a.new_empty((self._m, self._n))
        self._launch(programs.values, (out.numel() // (tiling.rows * tiling.columns),), out)
        return out[: self.left.size, : self.right.size]

    def packed(self, vectors: Block) -> PackedVectors:
        """Lay out vectors with an entry for each of the right rows."""
        if len(vectors) != self.right.size:
            raise ValueError("The vectors do not have an entry for each column of the matrix.")
        return packed_vectors(vectors, self.variant, vectors_at_once(vectors.shape[1]))

    def times(self, vectors: PackedVectors) -> Block:
        """Return the matrix times some vectors, in float64."""
        width = vectors.numbers.shape[2]
        at_once = vectors_at_once(vectors.columns)
        row_tiles = self._m // self._tiling(at_once).rows
        groups = width // at_once
        wanted_spans = math.ceil(_ENOUGH_PROGRAMS / (row_tiles * groups))
        span = max(rounded_up(math.ceil(self._n / wanted_spans), PADDING), _SHORTEST_SPAN)
        spans = math.ceil(self._n / span)

        out = self._a.new_empty((spans, self._m, width), dtype=torch.float64)
        grid = (row_tiles, spans, groups)
        self._launch(programs.product, grid, vectors.numbers, width, span, out, VECTORS=at_once)
        sums = out[:, : self.left.size, : vectors.columns].sum(0)
        return sums if vectors.scales is None else sums.mul_(vectors.scales)

    def nearest(self, terms: Block) -> tuple[Block, Block]:
        """Return each left row's least ``terms[j] − 2 k(row, j)``, and its place j."""
        padded = self._b.new_full((self._n,), math.inf)
        padded[: self.right.size] = terms
        least = self._a.new_empty(self._m)
        cells = self._a.new_empty(self._m, dtype=torch.int32)
        self._launch(programs.nearest, (self._m // self._tiling().rows,), padded, least, cells)
        return least[: self.left.size], cells[: self.left.size]
