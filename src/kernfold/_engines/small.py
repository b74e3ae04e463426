"""The symmetric pass for a few thousand rows, where Python's share of a task would show."""

import math
from collections.abc import Callable

import numpy as np

from .._arrays import Array
from . import panels
from .gram import GramOptions
from .machine import thread_count
from .native.tiles import DEEP, DIAGONAL, WIDTH
from .team import team
from .threads import one_blas_thread
from .tiles import Tiler

_TASK_ENTRIES = 1_500_000


class SmallGram:
    """`Gram` from a few trapezoids of equal area, whose calls are prepared once.

    Each has sums of its own for all the rows, so the threads change no bit.
    """

    @staticmethod
    def suits(n: int, d: int, options: GramOptions) -> bool:
        """Tell whether the pass is short enough, and whole, with room for each task's copies."""
        return n <= 3000 and d <= DEEP and not options.split and options.memory_limit >= 2**24

    def __init__(self, tiler: Tiler, rows: Array, options: GramOptions, n_jobs: int | None) -> None:
        self.landmarks, self.entries, self._n_jobs = rows, 0, n_jobs
        self.dtype, self._keep = np.float32 if options.single else np.float64, options.keep
        n, lifted = len(rows), panels.Packed.of(tiler, rows).rows
        count = 2 * math.ceil(n * n / (4 * _TASK_ENTRIES))
        # Rounding up gives more to the first task, whose thread is awake already.
        tops = (math.ceil(n * (1 - math.sqrt(1 - t / count))) for t in range(count))
        cuts = sorted({start for top in tops if (start := panels.rounded_up(top, WIDTH)) < n})
        self._parts, self._size = [], 0
        for start, stop in zip(cuts, [*cuts[1:], n], strict=True):
            block = slice(start, n), slice(start, stop)
            sides = [panels.Packed(tiler, lifted.cut(cut), self.dtype) for cut in block]
            size = panels.tile_entries(*block)
            kept = panels.aligned(size, dtype=self.dtype) if options.keep else None
            self._parts.append((start, panels.Pairing.of(*sides), kept))
            self._size += size
        self._prepared = 0, False

    def _prepare(self, vectors: Array, compute: bool) -> None:
        self._lines = panels.lines(vectors, self.dtype)
        self._sums = panels.aligned(len(self._parts), *self._lines.shape)
        self._calls: list[Callable[[], None]] = []
        for (start, pairing, kept), sums in zip(self._parts, self._sums, strict=True):
            onward, own = self._lines[:, start:], sums[:, start:]
            self._calls.append(
                pairing.sweeper((onward, onward), (own, own), DIAGONAL, kept, compute)
            )
        self._prepared = vectors.shape[1], compute

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        (n, width), compute = vectors.shape, not (self._keep and self.entries)
        if self._prepared != (width, compute):
            self._prepare(vectors, compute)
        self._lines[:, :n] = vectors.T
        self._sums.fill(0)
        calls = iter(self._calls)

        def drain() -> None:
            for call in calls:
                call()

        with one_blas_thread():
            team.share(drain, min(len(self._calls), thread_count(self._n_jobs)))
        self.entries += self._size * compute
        return self._sums.sum(axis=0)[:, :n].T
