"""The engine for PyTorch tensors, on whatever device they live.

A GPU works through a queue, and stands idle whenever the host waits for it. So the results of the
blocks are merged on the device, their checks are put off, and the host waits at the end of a pass.
"""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import torch

from ..._arrays import Array, Block, all_to_host, is_tensor, spans, to_device, to_host
from ..._backends.base import Backend
from ..._backends.fallback import with_fallback
from ..._backends.gram import Gram, GramOptions
from ..._runtime import deferred, devices
from ..._runtime.progress import start_pass
from ...errors import InvalidInputError
from ...kernels._evaluator import KernelEvaluator
from ..base import Rows, T, non_finite, rescale

_BYTES_PER_CELL = 48
"""The work on a block holds up to six float64 copies of it, and as many of its result."""


def _on_device(device: torch.device, function: Callable[..., Any], *blocks: Block) -> Any:
    with torch.no_grad():
        return function(*(to_device(block, like=torch.empty(0, device=device)) for block in blocks))


class TorchRows(Rows):
    """A dense tensor. Blocks are float64 on its device, so no product of theirs can be TF32."""

    def __init__(self, data: torch.Tensor, n_jobs: int | None = None) -> None:
        if data.layout != torch.strided or data.device.type in ("meta", "mps"):
            raise InvalidInputError(
                f"A tensor must be dense, and on a device that computes in float64; got "
                f"{data.layout} on {data.device}. Use to_dense() or cpu(), or for sparse rows a "
                "SciPy array."
            )
        self.data = data.detach()
        self.shape = (len(data), data.shape[1])
        self.device = data.device
        self.n_jobs = n_jobs
        self.dtype = np.dtype(np.float32 if data.dtype == torch.float32 else np.float64)
        self._checked = True
        self._memory_limit: float = np.inf
        self._task_bytes = 0.0

    @property
    def speed(self) -> float:
        """A guess: a GPU is worth many cores, and PyTorch's threads less than ours."""
        return torch.get_num_threads() / 4 if self.device.type == "cpu" else self.lead_over_host

    @property
    def lead_over_host(self) -> float:
        """A guess, from the kind of device."""
        return devices.cores_worth(self.device)

    @property
    def tile_room(self) -> float:
        """Half of the device's free memory. The solver's vectors may take the other half."""
        return devices.free_memory(self.device) / 2

    def _raw(self, where: slice | Array) -> Block:
        return self.data[where if isinstance(where, slice) else to_device(where, like=self.data)]

    def _read(self, where: slice | Array) -> Block:
        if self._index is not None:
            where = self._index[where]
        raw = self._raw(where)
        if self._checked and raw.is_floating_point():
            deferred.check(raw.isfinite().all(), functools.partial(self._refuse_unless, where))
        return rescale(raw.to(torch.float64), self._rescaling)

    def _refuse_unless(self, where: slice | Array, is_finite: float) -> None:
        """Name the first cell of some rows that is NaN or infinite, if there is one."""
        if is_finite:
            return
        raw = self._raw(where)
        row, column = (~raw.isfinite()).nonzero()[0].tolist()
        position = where.start + row if isinstance(where, slice) else where[row]
        raise non_finite(float(raw[row, column]), position, column)

    def _results(
        self, work: Callable[..., T], columns: tuple[Any, ...], step: int, width: int = 0
    ) -> Iterator[tuple[slice, T]]:
        task_bytes = max(self._task_bytes, _BYTES_PER_CELL * step * (self.shape[1] + width))
        scale = devices.block_scale(self.device, task_bytes, self._memory_limit)
        cuts = spans(self.shape[0], step * scale)
        columns = tuple(column if is_tensor(column) else to_host(column) for column in columns)
        advance = start_pass(len(cuts))
        for span in cuts:
            yield span, work(self._read(span), *(None if c is None else c[span] for c in columns))
            advance()

    def take(self, index: Array) -> Block:
        """Return a copy of the rows at `index`, on the host."""
        return to_host(self.sampled(index))

    def sampled(self, index: Array) -> Block:
        """Return a copy of the rows at `index`, on the device."""
        return self._read(np.asarray(index))

    def unchecked(self) -> Self:
        """Return the table with blocks that may hold NaN, which saves reading each twice."""
        twin = copy.copy(self)
        twin._checked = False
        return twin

    def within(self, memory_limit: int, task_bytes: float = 0) -> Self:
        """Return the table with blocks of so few tasks that they take at most half of the limit."""
        twin = copy.copy(self)
        twin._memory_limit = memory_limit
        twin._task_bytes = task_bytes
        return twin

    @with_fallback
    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge the blocks' results in order, and then bring the total to the host."""
        with deferred.checked_at_the_end():
            parts = (part for _, part in self._results(work, columns, step))
            return all_to_host(functools.reduce(merge, parts))

    @with_fallback
    def map(
        self,
        work: Callable[..., Block],
        *columns: Any,
        step: int,
        width: int | None,
        dtype: Any = None,
    ) -> torch.Tensor:
        """Fill a new tensor on the device, block by block."""
        n = self.shape[0]
        kind = getattr(torch, np.dtype(dtype or self.dtype).name)
        out = self.data.new_empty((n,) if width is None else (n, width), dtype=kind)
        with deferred.checked_at_the_end():
            for span, part in self._results(work, columns, step, width or 1):
                out[span] = to_device(part, like=out)
        return out

    def gram(self, backend: Backend, evaluator: KernelEvaluator, options: GramOptions) -> Gram:
        """Return the kernel matrix of a copy of the rows, multiplied on the device."""
        rows = self.as_bytes() if evaluator.takes_bytes else None
        if rows is None:
            rows = self._read(np.arange(self.shape[0]))
        return backend.symmetric_matvec(evaluator, rows, options, self.n_jobs)

    def placed(self, values: Block) -> torch.Tensor:
        """Return `values` as a tensor on the device."""
        return to_device(values, like=self.data)

    def adapted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return the user's function of tensors as one that takes the host's arrays too."""
        return functools.partial(_on_device, self.data.device, function)
