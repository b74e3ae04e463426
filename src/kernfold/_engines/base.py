"""What an engine offers. The passes are written once, on `map` and `reduce`."""

import copy
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, dense, floats, shares, to_device
from .._backends.base import Backend
from .._backends.gram import Gram, GramOptions
from .._runtime.machine import thread_count
from ..errors import NonFiniteError
from ..kernels._evaluator import KernelEvaluator

T = TypeVar("T")

CACHE_ENTRIES = 2**16
"""The float64 entries that stay in one core's cache, with room for a result of the same size."""


SPARSE_BLOCK = 4096
"""The rows of a sparse block. Each may have a result as wide as the table, so they are long."""


def rows_per_block(width: int, least: int = 64, most: int = 4096) -> int:
    """Return how many rows of `width` entries make a block that stays in cache."""
    return max(least, min(most, CACHE_ENTRIES // max(width, 1)))


class Rows(ABC):
    """A table of numbers, and the means to pass over it where it lives.

    The `work` of a pass is called as ``work(block, *columns)``. `block` holds some consecutive
    rows (never none) as finite float64, and must not be changed: it may be the caller's memory.
    It is a NumPy array, a CSR array or a tensor, so `work` is written with `kernfold._arrays`.
    Each of `columns` is None or has one entry for each row of the table, and arrives cut to match
    the block. `work` may run on several threads at once, or be pickled to another machine.

    Attributes
    ----------
    data : array
        The table, as the caller holds it.
    shape : tuple of int
        Reading ``shape[0]`` counts the rows of a lazy table, which a lazy result should not do.
    dtype : numpy.dtype
        The type of results: float32 for float32 data, and otherwise float64.
    n_jobs : int or None
    device : torch.device or None
        Where the blocks lie, if they are tensors.
    in_process : bool
        Whether the passes run in this process, so that their work can keep things between them.
    """

    device: Any = None
    in_process = True

    data: Any
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    n_jobs: int | None
    _index: Array | None = None
    _rescaling: tuple[Array, Array] | None = None

    @property
    def sparse(self) -> bool:
        """Whether blocks are CSR arrays."""
        return sparse.issparse(self.data) and self._rescaling is None

    @property
    def rescaling(self) -> tuple[Array, Array] | None:
        """The shift and the scale that `rescaled` was given, if it was called."""
        return self._rescaling

    @property
    def in_place(self) -> bool:
        """Whether blocks are NumPy views that take no memory, however long they are."""
        return False

    @property
    def speed(self) -> float:
        """About how many of the host's cores the engine is worth."""
        return thread_count(self.n_jobs)

    @property
    def lead_over_host(self) -> float:
        """How many times quicker a device does long work than one core does what is left to it."""
        return 1.0

    @property
    def tile_room(self) -> float:
        """The bytes that kept tiles may take where the rows live, apart from `memory_limit`."""
        return math.inf

    @property
    def most_rows(self) -> float:
        """The number of rows, or infinity if that would take a pass to find."""
        return self.shape[0]

    @property
    def reading_step(self) -> int:
        """The rows of a block, for a pass that does little more than read them."""
        return SPARSE_BLOCK if self.sparse else rows_per_block(self.shape[1])

    def shape_with(self, width: int) -> tuple[int, int]:
        """Return the shape of a table with these rows and another width."""
        return self.shape[0], width

    @abstractmethod
    def take(self, index: Array) -> Block:
        """Return a float64 copy of a few rows on the host, as a NumPy or CSR array."""

    def sampled(self, index: Array) -> Block:
        """Do as `take` does, but leave the rows on any device, where samples are worked on."""
        return self.take(index)

    def subset(self, index: Array) -> Self:
        """Return the table of the rows with these ascending positions, left where they are.

        An engine either reads its data through `_index`, or overrides this.
        """
        twin = copy.copy(self)
        twin._index = index if self._index is None else self._index[index]
        twin.shape = (len(index), self.shape[1])
        return twin

    @abstractmethod
    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge what `work` gives for each block, in an order that depends on the sizes alone.

        `work` returns small results: arrays and numbers, or tuples and records of them. It should
        leave them on the block's device, since the host would otherwise wait for each block. The
        total comes to the host. `merge` takes the earlier rows' result first, and changes neither.
        `step` is the number of rows that suits a block on a CPU.
        """

    @abstractmethod
    def map(
        self,
        work: Callable[..., Block],
        *columns: Any,
        step: int,
        width: int | None,
        dtype: Any = None,
    ) -> Any:
        """Stack what `work` gives for each block, in an array of this engine's kind.

        The result has shape (n, width), or (n,) if `width` is None. `dtype` defaults to
        `self.dtype`. It may be lazy.
        """

    @abstractmethod
    def gram(self, backend: Backend, evaluator: KernelEvaluator, options: GramOptions) -> Gram:
        """Return the kernel matrix of a copy of these rows, as an operator."""

    def as_bytes(self) -> Any:
        """Return a copy of dense rows as bytes, of the engine's kind, or None if that loses any."""
        step = self.reading_step
        if self.sparse or not self.reduce(_fits_bytes, operator.and_, step=step):
            return None
        return self.map(floats, step=step, width=self.shape[1], dtype=np.uint8)

    def as_shares(self) -> Any:
        """Return a copy of the rows, each over its total, of the engine's kind."""
        if self.sparse and self.in_process:
            return shares(self.take(np.arange(self.shape[0])))
        return self.map(_dense_shares, step=self.reading_step, width=self.shape[1])

    def placed(self, values: Block) -> Any:
        """Return an array with an entry for each row, as this engine's kind."""
        return values

    def adapted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the user's function of this engine's blocks, fit to be given what `take` gives."""
        return function

    def positions(self) -> Any:
        """Return the row numbers, for use as one of the `columns` of a pass."""
        return range(self.shape[0])

    def unchecked(self) -> Self:
        """Return the table for a pass whose result shows any NaN, so that none is looked for."""
        return self

    def within(self, memory_limit: int, task_bytes: float = 0) -> Self:
        """Return the table with so few threads that their tasks take at most half of the limit.

        A task is the work on `step` rows. Its bytes may be left out if it holds only a few copies
        of its block and its result.
        """
        if not task_bytes:
            return self
        twin = copy.copy(self)
        twin.n_jobs = max(min(thread_count(self.n_jobs), int(memory_limit / 2 / task_bytes)), 1)
        return twin

    def rescaled(self, shift: Array, scale: Array) -> Self:
        """Return the table ``(rows - shift) / scale``, worked out block by block."""
        twin = copy.copy(self)
        twin._rescaling = (shift, scale)
        return twin


def _dense_shares(block: Block) -> Block:
    return dense(shares(block))


def _fits_bytes(block: Block) -> Any:
    return (block == block.clip(0, 255).round()).all()


def rescale(block: Block, rescaling: tuple[Array, Array] | None) -> Block:
    """Apply what `Rows.rescaled` asked for to one block."""
    if rescaling is None:
        return block
    shift, scale = rescaling
    return (dense(block) - to_device(shift, like=block)) / to_device(scale, like=block)


def finite_floats(raw: Any, positions: range | Array) -> Block:
    """Return a NumPy or CSR block as float64, or say where it holds NaN or infinity."""
    block = floats(raw)
    if raw.dtype.kind != "f" or np.isfinite(block.data if sparse.issparse(raw) else block).all():
        return block
    cells = sparse.coo_array(block)
    at = np.flatnonzero(~np.isfinite(cells.data))[0]
    raise non_finite(cells.data[at], positions[cells.row[at]], cells.col[at])


def non_finite(value: float, row: int, column: int) -> NonFiniteError:
    """Return the error for a cell that is NaN or infinite."""
    return NonFiniteError(
        f"X contains {'NaN' if np.isnan(value) else 'infinity'} at row {row}, column {column} "
        "(counting from 0). Drop that row, or fill the cell in, for instance with "
        "sklearn.impute.SimpleImputer."
    )
