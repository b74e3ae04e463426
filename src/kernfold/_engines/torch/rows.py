"""The engine for PyTorch tensors, on whatever device they live."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from ..._arrays import Array, Block, is_tensor, spans, to_device, to_host
from ..._backends.base import Backend
from ..._backends.gram import Gram, GramOptions
from ..._runtime.devices import block_scale, free_memory
from ..._runtime.progress import start_pass
from ...errors import InvalidInputError
from ...kernels._evaluator import KernelEvaluator
from ..base import Rows, T, non_finite, rescale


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

    @property
    def speed(self) -> float:
        """A guess: a GPU is worth many cores, and PyTorch's threads less than ours."""
        return torch.get_num_threads() / 4 if self.data.device.type == "cpu" else 32

    @property
    def tile_room(self) -> float:
        """Half of the device's free memory."""
        return free_memory(self.data.device) / 2

    def _read(self, where: slice | Array) -> Block:
        if self._index is not None:
            where = self._index[where]
        block = self.data[where if isinstance(where, slice) else to_device(where, like=self.data)]
        block = block.to(torch.float64)
        finite = block.isfinite()
        if not finite.all():
            row, column = (~finite).nonzero()[0].tolist()
            position = where.start + row if isinstance(where, slice) else where[row]
            raise non_finite(float(block[row, column]), position, column)
        return rescale(block, self._rescaling)

    def _results(
        self, work: Callable[..., T], columns: tuple[Any, ...], step: int
    ) -> Iterator[tuple[slice, T]]:
        cuts = spans(self.shape[0], step * block_scale(self.data.device))
        columns = tuple(column if is_tensor(column) else to_host(column) for column in columns)
        advance = start_pass(len(cuts))
        for span in cuts:
            yield span, work(self._read(span), *(None if c is None else c[span] for c in columns))
            advance()

    def take(self, index: Array) -> Block:
        """Return a copy of the rows at `index`, on the host."""
        return to_host(self._read(np.asarray(index)))

    def reduce(
        self, work: Callable[..., T], merge: Callable[[T, T], T], *columns: Any, step: int
    ) -> T:
        """Merge the blocks' results in order."""
        return functools.reduce(merge, (part for _, part in self._results(work, columns, step)))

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
        for span, part in self._results(work, columns, step):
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
