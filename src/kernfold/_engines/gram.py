"""The symmetric pass: K(X, X) V from one triangle of tiles, recomputed in cache or kept."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import Array, Block, spans
from . import panels
from .native.tiles import DEEP, DIAGONAL, OFF_DIAGONAL, WIDTH
from .threads import in_order
from .tiles import Tiler

Pair = tuple[slice, slice]


class GramOptions(NamedTuple):
    """What the planner chose for the symmetric pass."""

    keep: bool
    """Keep the tiles of the first pass for the later ones."""
    single: bool
    """Work in float32, which the planner has found accurate enough."""
    memory_limit: int
    factored: bool = False
    """Multiply by the explicit features and their transpose. Only `CpuRows` is asked to."""
    split: int = 0
    """If not 0, a multiple of 128: use only the values between rows before it and the others."""


class Gram(Protocol):
    """The kernel matrix of a table, as an operator on this machine's arrays."""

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


def tile_side(memory_limit: int) -> int:
    """Return the side of a tile for the NumPy formula, whose temporaries must fit too."""
    return max(16, min(256, math.isqrt(memory_limit // 32)))


class HostGram:
    """`Gram` on this machine's threads.

    Each task is one block of the triangle. Its two small results are added in a fixed order, so
    there is no limit to the threads that can share a pass, and they change no bit.
    """

    def __init__(self, tiler: Tiler, rows: Block, options: GramOptions, n_jobs: int | None) -> None:
        self.landmarks, self.entries = rows, 0
        self._n, self._n_jobs, self._keep = rows.shape[0], n_jobs, options.keep
        fast = panels.is_large(self._n) and panels.suits(tiler, rows)
        self._blocks: CompiledBlocks | FormulaBlocks = (
            CompiledBlocks(tiler, rows, options, n_jobs)
            if fast
            else FormulaBlocks(tiler, rows, options)
        )
        self._passes = 0

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        blocks, out = self._blocks, np.zeros(vectors.shape, order=self._blocks.order)
        compute, operand = not (self._keep and self._passes), blocks.operand(vectors)

        def collect(pair: Pair, sums: tuple[Array, Array]) -> None:
            for span, part in zip(pair, sums, strict=True):
                out[span] += part[: span.stop - span.start]

        in_order(
            lambda pair: blocks.run(pair, operand, compute), blocks.pairs, self._n_jobs, collect
        )
        self._passes += 1
        self.entries += blocks.entries if compute else 0
        return out


class FormulaBlocks:
    """Blocks of one tile each, from the kernel's NumPy formula."""

    order: Any = "C"

    def __init__(self, tiler: Tiler, rows: Block, options: GramOptions) -> None:
        side, self._tiler = tile_side(options.memory_limit), tiler
        self.pairs = triangle(rows.shape[0], side, options.split)
        self.entries = sum((i.stop - i.start) * (j.stop - j.start) for i, j in self.pairs)
        self._lifted = {cut.start: tiler.lift(rows[cut]) for cut in _cuts(self.pairs)}
        self._kept: dict[tuple[int, int], Array] | None = {} if options.keep else None

    def operand(self, vectors: Array) -> Array:
        """Return the vectors as `run` takes them."""
        return np.ascontiguousarray(vectors)

    def run(self, pair: Pair, vectors: Array, compute: bool) -> tuple[Array, Any]:
        """Return what the block and its mirror image add to the rows of each span."""
        i, j = pair
        if compute or self._kept is None:
            tile = self._tiler.tile(self._lifted[i.start], self._lifted[j.start])
            if self._kept is not None:
                self._kept[i.start, j.start] = tile
        else:
            tile = self._kept[i.start, j.start]
        mirrored = np.zeros((1, 1)) if i == j else (vectors[i].T @ tile).T
        return tile @ vectors[j], mirrored


class CompiledBlocks:
    """Blocks of many tiles each, from the compiled loop."""

    order: Any = "F"

    def __init__(self, tiler: Tiler, rows: Array, options: GramOptions, n_jobs: int | None) -> None:
        n, d = rows.shape
        self.dtype = np.float32 if options.single else np.float64
        longest = WIDTH * max(6, min(n // (10 * WIDTH), 8 if d > DEEP else 16))
        side = panels.rounded_up(-(-n // -(-n // longest)), WIDTH)
        # The largest go first, so that the threads end together.
        self.pairs = sorted(
            triangle(n, side, options.split), key=lambda p: -panels.tile_entries(*p)
        )
        packed = {}

        def pack(cut: slice) -> None:
            packed[cut.start] = part = panels.Packed.of(tiler, rows[cut], self.dtype)
            panels.Pairing.of(part, part)  # which lays both sides out

        in_order(pack, _cuts(self.pairs), n_jobs if rows.size > 2**17 else 1, shown=False)
        self._pairings = {
            (i.start, j.start): panels.Pairing.of(packed[i.start], packed[j.start])
            for i, j in self.pairs
        }
        ends = np.cumsum([panels.tile_entries(*pair) for pair in self.pairs])
        self.entries, self._kept = int(ends[-1]), {}
        if options.keep:
            tiles = np.split(panels.aligned(self.entries, dtype=self.dtype), ends[:-1])
            self._kept = dict(zip(self._pairings, tiles, strict=True))

    def operand(self, vectors: Array) -> Array:
        """Return the vectors as `run` takes them."""
        return panels.lines(vectors, self.dtype)

    def run(self, pair: Pair, lines: Array, compute: bool) -> tuple[Array, Any]:
        """Return what the block and its mirror image add to the rows of each span."""
        i, j = pair[0].start, pair[1].start
        kind, kept = DIAGONAL if i == j else OFF_DIAGONAL, self._kept.get((i, j))
        left, right = self._pairings[i, j].sweep((lines[:, i:], lines[:, j:]), kind, kept, compute)
        return left.T, right.T
