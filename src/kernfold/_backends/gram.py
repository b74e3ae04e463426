"""The symmetric pass: K(X, X) V from one triangle of tiles, recomputed in cache or kept."""

import math
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .._arrays import Array, Block, is_tensor, spans
from .._runtime.threads import in_order
from ..kernels._evaluator import KernelEvaluator
from .llvm import loops as _jit
from .llvm.layout import DEEP, WIDTH, aligned, lines, rounded_up, tile_entries
from .llvm.nearby import nearby
from .llvm.packing import Backend, Packed

Storage = Literal["tiles kept", "tiles recomputed", "factored"]
"""Where a product's values come from. "factored" is F (Fᵀ V), which only `CpuRows` is asked for."""

Pair = tuple[slice, slice]


class GramOptions(NamedTuple):
    """What the planner chose for the symmetric pass."""

    backend: Backend
    storage: Storage
    memory_limit: int
    split: int = 0
    """If not 0, a multiple of 128: use only the values between rows before it and the others."""
    negligible: float = 0.0
    """The values of a narrow kernel that may be taken as 0."""


class Gram(Protocol):
    """The kernel matrix of a table, as an operator on the host's arrays."""

    landmarks: Any
    """The rows as float64, for the model to keep: not the caller's memory."""

    entries: int
    """The kernel values computed so far."""

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        ...


def triangle(n: int, side: int, split: int = 0) -> list[Pair]:
    """Return the blocks of the lower triangle of an n × n matrix, as (rows, columns).

    With `split`, return only the blocks of the rows from there on and the columns before it.
    """
    if split:
        later = [slice(split + cut.start, split + cut.stop) for cut in spans(n - split, side)]
        return [(rows, columns) for rows in later for columns in spans(split, side)]
    cuts = spans(n, side)
    return [(rows, columns) for i, rows in enumerate(cuts) for columns in cuts[: i + 1]]


def _cuts(pairs: list[Pair]) -> list[slice]:
    return list({span.start: span for pair in pairs for span in pair}.values())


def tile_side(block: Block, memory_limit: int) -> int:
    """Return the side of a tile of arrays like `block`, whose temporaries must fit too."""
    if is_tensor(block):
        from .._runtime.devices import device_tile_side

        return device_tile_side(block.device, memory_limit)
    return max(16, min(256, math.isqrt(memory_limit // 32)))


class HostGram:
    """`Gram` on the host's threads.

    Each task is one block of the triangle. Its two small results are added in a fixed order, so
    there is no limit to the threads that can share a pass, and they change no bit.
    """

    def __init__(
        self, evaluator: KernelEvaluator, rows: Block, options: GramOptions, n_jobs: int | None
    ) -> None:
        self.landmarks, self.entries, self._n_jobs = rows, 0, n_jobs
        self._blocks: CompiledBlocks | FormulaBlocks
        self._order: Array | None = None
        if not options.backend.compiles(evaluator, rows):
            self._blocks = FormulaBlocks(evaluator, rows, options)
            return
        n, d = rows.shape
        longest = WIDTH * max(6, min(n // (10 * WIDTH), 8 if d > DEEP else 16))
        skips = options.negligible and not options.split
        if skips and (near := nearby(evaluator, rows, options.negligible, longest)):
            self._order, pairs, rows = near.order, near.pairs, rows[near.order]
        else:
            pairs = triangle(n, rounded_up(-(-n // -(-n // longest)), WIDTH), options.split)
        self._blocks = CompiledBlocks(evaluator, rows, pairs, options, n_jobs)

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        blocks, out = self._blocks, np.zeros(vectors.shape, order=self._blocks.order)
        compute = not (blocks.keeps and self.entries)
        operand = blocks.operand(vectors if self._order is None else vectors[self._order])

        def collect(pair: Pair, sums: list[Array]) -> None:
            for span, part in zip(pair, sums, strict=False):
                out[span] += part[: span.stop - span.start]

        in_order(
            lambda pair: blocks.run(pair, operand, compute), blocks.pairs, self._n_jobs, collect
        )
        self.entries += blocks.entries * compute
        if self._order is not None:
            out[self._order] = out.copy()
        return out


class FormulaBlocks:
    """Blocks of one tile each, which any backend can compute. `cast` may retype the rows."""

    order: Any = "C"
    operand = staticmethod(np.ascontiguousarray)

    def __init__(
        self, evaluator: KernelEvaluator, rows: Block, options: GramOptions, cast: Any = None
    ) -> None:
        n, side, self._backend = (
            rows.shape[0],
            tile_side(rows, options.memory_limit),
            options.backend,
        )
        self.keeps, self._kept = options.storage == "tiles kept", dict[tuple[int, int], Block]()
        # Tiles on the diagonal are kept whole, so large ones would take far more than a triangle.
        self.pairs = triangle(n, min(side, max(n // 8, 256)) if self.keeps else side, options.split)
        self.entries = sum((i.stop - i.start) * (j.stop - j.start) for i, j in self.pairs)
        prepared = ((cut.start, evaluator.prepare(rows[cut])) for cut in _cuts(self.pairs))
        self._rows = {at: Packed(evaluator, p.changed(cast) if cast else p) for at, p in prepared}

    def run(self, pair: Pair, vectors: Block, compute: bool) -> list[Block]:
        """Return what the block, and any mirror image, add to the rows of each span."""
        i, j = pair
        if compute:
            tile = self._backend.tile(self._rows[i.start], self._rows[j.start])
        else:
            tile = self._kept[i.start, j.start]
        if self.keeps:
            self._kept[i.start, j.start] = tile
        return [tile @ vectors[j]] + ([] if i == j else [(vectors[i].T @ tile).T])


class CompiledBlocks:
    """Blocks of many tiles each, from the compiled loop."""

    order: Any = "F"

    def __init__(
        self,
        evaluator: KernelEvaluator,
        rows: Array,
        pairs: list[Pair],
        options: GramOptions,
        n_jobs: int | None,
    ) -> None:
        (n, d), self.dtype = rows.shape, options.backend.dtype
        # The largest go first, so that the threads end together.
        self.pairs = sorted(pairs, key=lambda p: -tile_entries(*p))
        packed = {}

        def pack(cut: slice) -> None:
            packed[cut.start] = part = Packed.of(evaluator, rows[cut], self.dtype)
            part.times(part)  # which lays both sides out

        in_order(pack, _cuts(self.pairs), n_jobs if n * d > 2**17 else 1, shown=False)
        starts = [(i.start, j.start) for i, j in self.pairs]
        self._blocks = {(i, j): packed[i].times(packed[j]) for i, j in starts}
        ends = np.cumsum([tile_entries(*pair) for pair in self.pairs])
        self.entries, self.keeps, self._kept = int(ends[-1]), options.storage == "tiles kept", {}
        if self.keeps:
            tiles = np.split(aligned(self.entries, dtype=self.dtype), ends[:-1])
            self._kept = dict(zip(starts, tiles, strict=True))

    def operand(self, vectors: Array) -> Array:
        """Return the vectors as `run` takes them."""
        return lines(vectors, self.dtype)

    def run(self, pair: Pair, vectors: Array, compute: bool) -> list[Array]:
        """Return what the block and its mirror image add to the rows of each span."""
        i, j, sweep = pair[0].start, pair[1].start, _jit.sweep
        kind, sides = (
            sweep.DIAGONAL if i == j else sweep.OFF_DIAGONAL,
            (vectors[:, i:], vectors[:, j:]),
        )
        sums = sweep.products(self._blocks[i, j], sides, kind, self._kept.get((i, j)), compute)
        return [part.T for part in sums]
