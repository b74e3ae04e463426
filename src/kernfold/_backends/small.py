"""The symmetric pass for a few thousand rows, where Python's share of a task would show."""

import math
from collections.abc import Callable

from .._arrays import Array
from .._runtime.machine import thread_count
from .._runtime.pool import pool
from .._runtime.threads import one_blas_thread
from ..kernels._evaluator import KernelEvaluator
from .gram import GramOptions
from .llvm import loops as _jit
from .llvm.layout import DEEP, WIDTH, aligned, lines, rounded_up, tile_entries
from .llvm.packing import Packed

_TASK_ENTRIES = 1_500_000


class SmallGram:
    """`Gram` from a few trapezoids of equal area, whose calls are prepared once.

    Each has sums of its own for all the rows, so the threads change no bit.
    """

    @staticmethod
    def suits(n: int, d: int, options: GramOptions) -> bool:
        """Tell whether the pass is short enough, and whole, with room for each task's copies."""
        return n <= 3000 and d <= DEEP and not options.split and options.memory_limit >= 2**24

    def __init__(
        self, evaluator: KernelEvaluator, rows: Array, options: GramOptions, n_jobs: int | None
    ) -> None:
        self.landmarks, self.entries, self._n_jobs = rows, 0, n_jobs
        self.dtype, self._keep = options.backend.dtype, options.storage == "tiles kept"
        n, prepared = rows.shape[0], Packed.of(evaluator, rows).rows
        count = 2 * math.ceil(n * n / (4 * _TASK_ENTRIES))
        # Rounding up gives more to the first task, whose thread is awake already.
        tops = (math.ceil(n * (1 - math.sqrt(1 - t / count))) for t in range(count))
        cuts = sorted({start for top in tops if (start := rounded_up(top, WIDTH)) < n})
        self._parts, self._size = [], 0
        for start, stop in zip(cuts, [*cuts[1:], n], strict=True):
            block = slice(start, n), slice(start, stop)
            sides = [Packed(evaluator, prepared.cut(cut), self.dtype) for cut in block]
            size = tile_entries(*block)
            kept = aligned(size, dtype=self.dtype) if self._keep else None
            self._parts.append((start, sides[0].times(sides[1]), kept))
            self._size += size
        self._prepared = 0, False

    def _prepare(self, vectors: Array, compute: bool) -> None:
        self._lines = lines(vectors, self.dtype)
        self._sums = aligned(len(self._parts), *self._lines.shape)
        self._calls: list[Callable[[], None]] = []
        for (start, block, kept), sums in zip(self._parts, self._sums, strict=True):
            onward, own = self._lines[:, start:], sums[:, start:]
            self._calls.append(
                _jit.sweep.prepared(
                    block, (onward, onward), (own, own), _jit.sweep.DIAGONAL, kept, compute
                )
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
            pool.share(drain, min(len(self._calls), thread_count(self._n_jobs)))
        self.entries += self._size * compute
        return self._sums.sum(axis=0)[:, :n].T
