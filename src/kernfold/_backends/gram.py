"""The symmetric product K(X, X) V, from one triangle of blocks that are recomputed or kept."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .._arrays import Block, cast, is_tensor, spans, zeros
from .._runtime.threads import in_order
from ..kernels._evaluator import KernelEvaluator
from .operands import Operand

Storage = Literal["tiles kept", "tiles recomputed", "factored"]
"""Where a product's values come from. "factored" is F (Fᵀ V), for rows that are in memory."""

Pair = tuple[slice, slice]
"""The rows and the columns of a block."""

_HOST_TILE = 256
"""The side of a tile that stays in a core's second cache."""

BYTES_PER_VALUE = 32
"""On arrays, a value of a tile and its temporaries take about so much."""


class GramOptions(NamedTuple):
    """What the planner chose for the symmetric product."""

    storage: Storage
    memory_limit: int
    negligible: float = 0.0
    """The values of a narrow kernel that may be taken as 0."""
    split: int = 0
    """If it is not 0, only the values between the rows before it and the others are used. It is a
    multiple of `base.BLOCK_MULTIPLE`."""


class Gram(Protocol):
    """The kernel matrix of a table, as an operator."""

    rows: Any
    """A copy of the table's rows, for the model to keep."""

    entries: int
    """The kernel values that have been computed so far."""

    def multiply(self, vectors: Block) -> Block:
        """Return K V for an (n, b) array. Both are on the rows' device, or else on the host."""
        ...


def triangle(n: int, side: int, split: int = 0) -> list[Pair]:
    """Return the blocks of the lower triangle of an n × n matrix.

    With `split`, return only the blocks of the rows from there on and the columns before it.
    """
    if split:
        later = [slice(split + cut.start, split + cut.stop) for cut in spans(n - split, side)]
        return [(rows, columns) for rows in later for columns in spans(split, side)]
    cuts = spans(n, side)
    return [(rows, columns) for i, rows in enumerate(cuts) for columns in cuts[: i + 1]]


def distinct_spans(pairs: Sequence[Pair]) -> list[slice]:
    """Return each span that is the rows or the columns of some block, once."""
    return list({span.start: span for pair in pairs for span in pair}.values())


def tile_side(block: Block, memory_limit: int) -> int:
    """Return the side of a tile of arrays like `block`, whose temporaries must fit too."""
    if is_tensor(block):
        from .._runtime.devices import device_tile_side

        return device_tile_side(block.device, memory_limit)
    return max(16, min(_HOST_TILE, math.isqrt(memory_limit // BYTES_PER_VALUE)))


class BlockGram(ABC):
    """A `Gram` whose tasks are the blocks of one triangle.

    Each task's two small results are added in a fixed order. So any number of threads can share a
    product, and they change no bit of it.
    """

    def __init__(
        self, rows: Block, pairs: list[Pair], size: int, options: GramOptions, n_jobs: int | None
    ) -> None:
        self.rows = rows
        self.entries = 0
        self._pairs = pairs
        self._size = size
        self._keeps_tiles = options.storage == "tiles kept"
        self._n_jobs = n_jobs

    @abstractmethod
    def _block_products(self, pair: Pair, operand: Block, compute: bool) -> Sequence[Block]:
        """Return what a block adds to its rows, and what any mirror image adds to its columns.

        Without `compute`, the block's values have been kept from an earlier product.
        """

    def _add_products(self, operand: Block, out: Block) -> None:
        """Add every block's products with the vectors in `operand` to `out`."""
        compute = not (self._keeps_tiles and self.entries)

        def work(pair: Pair) -> Sequence[Block]:
            return self._block_products(pair, operand, compute)

        def collect(pair: Pair, products: Sequence[Block]) -> None:
            for span, product in zip(pair, products, strict=False):
                out[span] += product[: span.stop - span.start]

        in_order(work, self._pairs, self._n_jobs, collect)
        if compute:
            self.entries += self._size


class TiledGram(BlockGram):
    """Blocks of one tile each, from any backend's `tile`, on the host's threads or on a device."""

    def __init__(
        self,
        tile: Callable[[Operand, Operand], Block],
        evaluator: KernelEvaluator,
        rows: Block,
        options: GramOptions,
        dtype: Any,
        n_jobs: int | None,
    ) -> None:
        n = rows.shape[0]
        side = tile_side(rows, options.memory_limit)
        if options.storage == "tiles kept":
            # Tiles on the diagonal are kept whole, so large ones would take far over half of K.
            side = min(side, max(n // 8, _HOST_TILE))
        pairs = triangle(n, side, options.split)
        size = sum((i.stop - i.start) * (j.stop - j.start) for i, j in pairs)
        # A device queues the tiles of one thread, and the host never waits between them.
        super().__init__(rows, pairs, size, options, 1 if is_tensor(rows) else n_jobs)

        self._tile = tile
        self._dtype = dtype if dtype == np.float32 and _gains_in_single(rows) else np.float64
        self._kept: dict[tuple[int, int], Block] = {}
        self._operands: dict[int, Operand] = {}
        for span in distinct_spans(pairs):
            prepared = evaluator.prepare(rows[span]).settled()
            if self._dtype == np.float32:
                prepared = prepared.changed(lambda array: cast(array, np.float32))
            self._operands[span.start] = Operand.of_prepared(evaluator, prepared)

    def _block_products(self, pair: Pair, operand: Block, compute: bool) -> list[Block]:
        i, j = pair
        if compute:
            tile = self._tile(self._operands[i.start], self._operands[j.start])
        else:
            tile = self._kept[i.start, j.start]
        if self._keeps_tiles:
            self._kept[i.start, j.start] = tile
        if i == j:
            return [tile @ operand[j]]
        return [tile @ operand[j], (operand[i].T @ tile).T]

    def multiply(self, vectors: Block) -> Block:
        """Return K V for an (n, b) array."""
        out = zeros(vectors.shape, np.float64, like=vectors)
        self._add_products(cast(vectors, self._dtype), out)
        return out


def _gains_in_single(rows: Block) -> bool:
    """Tell whether the rows are on a device whose float32 products keep every bit."""
    if not is_tensor(rows):
        return False
    from .._runtime.devices import multiplies_in_full

    return multiplies_in_full(rows.device)
