"""The engine for the host's cores: arrays, memory maps and sparse arrays."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, floats, spans, to_host
from .._backends.base import Backend
from .._backends.factored import FactoredGram
from .._backends.fallback import with_fallback
from .._backends.gram import Gram, GramOptions
from .._runtime.threads import even_spans, in_order
from ..kernels._evaluator import KernelEvaluator
from .base import Rows, T, finite_floats, rescale

_MOST_RUNS = 256
"""A long table's blocks are merged in runs, which keeps the ordered, serial merging this short."""

_LONGEST_RUN = 32
"""The most blocks of a run. Ctrl-C waits for the run in hand."""


class CpuRows(Rows):
    """A NumPy array, memory map or CSR array, read block by block and never copied whole."""

    def __init__(self, data: Any, n_jobs: int | None = None) -> None:
        self.data = data
        self.shape = data.shape
        self.n_jobs = n_jobs
        self.dtype = np.dtype(np.float32 if data.dtype == np.float32 else np.float64)
        self._checked = True

    @property
    def in_place(self) -> bool:
        """Whether the rows are consecutive float64, and read as they lie."""
        plain = self._index is None and self._rescaling is None and not sparse.issparse(self.data)
        return plain and self.data.dtype == np.float64

    def _read(self, where: slice | Array) -> Block:
        if self._index is not None:
            where = self._index[where]
        positions = range(where.start, where.stop) if isinstance(where, slice) else where
        raw = self.data[where]
        block = finite_floats(raw, positions) if self._checked else floats(raw)
        return rescale(block, self._rescaling)

    def _call(self, work: Callable[..., T], columns: tuple[Any, ...], span: slice) -> T:
        return work(self._read(span), *(None if c is None else c[span] for c in columns))

    def take(self, index: Array) -> Block:
        """Return a copy of the rows at `index`."""
        return self._read(np.asarray(index))

    def unchecked(self) -> Self:
        """Return the table with blocks that may hold NaN, which saves reading each twice."""
        twin = copy.copy(self)
        twin._checked = False
        return twin

    @with_fallback
    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge within each run of consecutive blocks, then merge the runs in order."""
        columns = tuple(map(to_host, columns))
        blocks = even_spans(self.shape[0], step)
        runs = spans(len(blocks), min(-(-len(blocks) // _MOST_RUNS), _LONGEST_RUN))
        total: list[T] = []

        def merge_run(run: slice) -> T:
            return functools.reduce(merge, (self._call(work, columns, s) for s in blocks[run]))

        def collect(_run: slice, part: T) -> None:
            total[:] = [merge(total[0], part) if total else part]

        in_order(merge_run, runs, self.n_jobs, collect)
        return total[0]

    @with_fallback
    def map(
        self,
        work: Callable[..., Block],
        *columns: Any,
        step: int,
        width: int | None,
        dtype: Any = None,
    ) -> Array:
        """Fill a new NumPy array, block by block."""
        n = self.shape[0]
        columns = tuple(map(to_host, columns))
        out = np.empty(n if width is None else (n, width), self.dtype if dtype is None else dtype)

        def run(span: slice) -> None:
            out[span] = self._call(work, columns, span)

        in_order(run, even_spans(n, step), self.n_jobs)
        return out

    def gram(self, backend: Backend, evaluator: KernelEvaluator, options: GramOptions) -> Gram:
        """Return the kernel matrix of a copy of the rows, multiplied on the host's threads."""
        rows = self.as_bytes() if evaluator.takes_bytes else None
        if rows is None:
            rows = self.take(np.arange(self.shape[0]))
        if options.storage == "factored":
            return FactoredGram(evaluator, rows, self.n_jobs)
        return backend.symmetric_matvec(evaluator, rows, options, self.n_jobs)
