"""The engine for Dask arrays: each worker runs the CPU engine on the chunks that it is given."""

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, Self

import dask.array as da
import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, stacked
from ..._backends.base import Backend
from ..._backends.gram import Gram, GramOptions
from ...kernels._evaluator import KernelEvaluator
from ..base import Rows, T, finite_floats, rescale
from ..cpu import CpuRows
from .chunks import Chunks
from .gram import DaskGram


class _Shape(Sequence[int]):
    """A shape whose rows are counted only if they are asked for, since that takes a pass."""

    def __init__(self, chunks: Chunks, width: int) -> None:
        self._chunks = chunks
        self._width = width

    def __len__(self) -> int:
        return 2

    def __getitem__(self, axis: Any) -> Any:
        return self._width if axis in (1, -1) else (self._chunks.count(), self._width)[axis]

    def __repr__(self) -> str:
        return repr((self._chunks.array.shape[0], self._width))


class _Shifted:
    """Some of a chunk's positions, from `start` on."""

    def __init__(self, positions: Any, start: int) -> None:
        self._positions = positions
        self._start = start

    def __getitem__(self, row: int) -> Any:
        return self._positions[self._start + row]


class _ChunkRows(CpuRows):
    """One chunk, on one of a worker's threads. Errors name a row by its place in the table."""

    def __init__(self, rescaling: Any, chunk: Any, positions: Any) -> None:
        if np.ma.isMaskedArray(chunk):
            chunk = np.ma.filled(chunk.astype(np.float64), np.nan)
        super().__init__(sparse.csr_array(chunk) if sparse.issparse(chunk) else chunk, n_jobs=1)
        self._rescaling = rescaling
        self._positions = positions

    def _read(self, where: Any) -> Block:
        positions: Any = _Shifted(self._positions, where.start)
        return rescale(finite_floats(self.data[where], positions), self._rescaling)


def _in_chunk(
    rescaling: Any,
    method: str,
    leading: Any,
    options: Any,
    chunk: Any,
    positions: Any,
    *columns: Any,
) -> Any:
    return getattr(_ChunkRows(rescaling, chunk, positions), method)(*leading, *columns, **options)


def _floats(rescaling: Any, chunk: Any, positions: Any) -> Block:
    return _ChunkRows(rescaling, chunk, positions)._read(slice(0, None)).copy()


class DaskRows(Rows):
    """A Dask array, whose chunks may be uneven, empty or of unknown length."""

    in_process = False

    def __init__(self, data: Any, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs
        self.dtype = np.dtype(np.float32 if data.dtype == np.float32 else np.float64)
        self._hold(Chunks(data))

    def _hold(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self.shape = self.shape_with(int(self.data.shape[1]))

    @property
    def data(self) -> Any:
        """The array, with the lengths of its chunks once they have been counted."""
        return self._chunks.array

    def shape_with(self, width: int) -> Any:
        """Return the shape of a table with these rows, without counting them."""
        chunks = self._chunks
        return (chunks.count(), width) if chunks.is_counted else _Shape(chunks, width)

    @property
    def most_rows(self) -> float:
        """The number of rows, or infinity while they have not been counted."""
        return self.shape[0] if self._chunks.is_counted else math.inf

    @property
    def tile_room(self) -> float:
        """No bytes at all: kept tiles would tie each task to one worker."""
        return 0

    @property
    def sparse(self) -> bool:
        """Whether blocks are CSR arrays."""
        return sparse.issparse(self.data._meta) and self._rescaling is None

    @property
    def speed(self) -> float:
        """The threads of the cluster, or of the host if there is none."""
        with contextlib.suppress(KeyError, ValueError):  # `distributed` is unused, or has no client
            return max(sum(sys.modules["distributed"].get_client().nthreads().values()), 1)
        return super().speed

    def take(self, index: Array) -> Block:
        """Fetch the rows at `index`, and no others."""
        distinct, places = np.unique(index, return_inverse=True)
        work = functools.partial(_floats, self._rescaling)
        return self._chunks.only(distinct).reduce(work, stacked)[places]

    def subset(self, index: Array) -> Self:
        """Return the lazy table of the rows at `index`."""
        twin = copy.copy(self)
        twin._hold(self._chunks.only(index))
        return twin

    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge within each chunk, then merge the chunks in a tree."""
        each = functools.partial(
            _in_chunk, self._rescaling, "reduce", (work, merge), {"step": step}
        )
        return self._chunks.reduce(each, merge, *columns)

    def map(
        self,
        work: Callable[..., Block],
        *columns: Any,
        step: int,
        width: int | None,
        dtype: Any = None,
    ) -> Any:
        """Return a lazy Dask array with the same row chunks."""
        dtype = self.dtype if dtype is None else dtype
        options = {"step": step, "width": width, "dtype": dtype}
        each = functools.partial(_in_chunk, self._rescaling, "map", (work,), options)
        meta = np.empty(0 if width is None else (0, width), dtype)
        return self._chunks.map(each, *columns, meta=meta)

    def gram(self, backend: Backend, evaluator: KernelEvaluator, options: GramOptions) -> Gram:
        """Return the kernel matrix of a copy of the rows, which stays on the workers."""
        rows = self.as_bytes() if evaluator.takes_bytes else None
        if rows is None:
            shape = (0, self.shape[1])
            meta = sparse.csr_array(shape) if self.sparse else np.empty(shape)
            rows = self._chunks.map(functools.partial(_floats, self._rescaling), meta=meta)
        return DaskGram(backend, evaluator, rows, options)

    def placed(self, values: Array) -> Any:
        """Return `values` as a Dask array with the same row chunks."""
        self._chunks.count()
        return da.from_array(values, (self.data.chunks[0], *values.shape[1:]), name=False)
