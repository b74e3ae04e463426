"""The symmetric pass on a PyTorch device, and the size of the tiles that the device can take."""

import math

import psutil
import torch

from .._arrays import Array, Block, beside, host, spans
from .gram import GramOptions, triangle
from .tiles import Lifted, Tiler


def free_memory(device: torch.device) -> int:
    """Return the free bytes of a device, rounded down to a power of 2 so that they seldom vary."""
    ask = getattr(torch.get_device_module(device), "mem_get_info", None)
    free = psutil.virtual_memory().available if ask is None else ask(device)[0]
    return 1 << max(free.bit_length() - 1, 0)


def device_tile_side(device: torch.device, memory_limit: int) -> int:
    """Return the side of a tile whose temporaries fit too: within the cache, on a CPU."""
    room = min(free_memory(device) // 2, memory_limit)
    return max(16, min(512 if device.type == "cpu" else 8192, math.isqrt(room // 32)))


def multiplies_in_full(device: torch.device) -> bool:
    """Tell whether float32 products keep every bit, as they do not under TF32 or autocast.

    The settings are the caller's and belong to the whole process, so they are tried, not changed.
    """
    probe = torch.full((256, 256), 1 + 2.0**-23, dtype=torch.float32, device=device)
    product = probe @ torch.eye(256, dtype=torch.float32, device=device)
    return bool((product.to(torch.float32) == probe).all())


def _as(dtype: torch.dtype, rows: Lifted) -> Lifted:
    raw, coords, bias = (None if part is None else part.to(dtype) for part in rows[:3])
    return Lifted(raw, coords, bias, rows.reach)


class TorchGram:
    """`Gram` on a device. The host waits once for each product, and never between tiles."""

    def __init__(self, tiler: Tiler, rows: Block, options: GramOptions) -> None:
        n, side = len(rows), device_tile_side(rows.device, options.memory_limit)
        single = options.single and multiplies_in_full(rows.device)
        self.landmarks, self.entries, self._tiler = host(rows), 0, tiler
        self._dtype = torch.float32 if single else torch.float64
        # Tiles on the diagonal are kept whole, so large ones would take far more than a triangle.
        side = min(side, max(n // 8, 256)) if options.keep else side
        self._pairs = triangle(n, side)
        self._lifted = {c.start: _as(self._dtype, tiler.lift(rows[c])) for c in spans(n, side)}
        self._kept: dict[tuple[int, int], Block] | None = {} if options.keep else None

    def _tile(self, i: int, j: int) -> Block:
        if self._kept is not None and (i, j) in self._kept:
            return self._kept[i, j]
        tile = self._tiler.tile(self._lifted[i], self._lifted[j])
        self.entries += tile.numel()
        if self._kept is not None:
            self._kept[i, j] = tile
        return tile

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        operand = beside(self._lifted[0].raw, vectors).to(self._dtype).contiguous()
        out = torch.zeros_like(operand, dtype=torch.float64)
        for i, j in self._pairs:
            tile = self._tile(i.start, j.start)
            out[i] += tile @ operand[j]
            if i != j:
                out[j] += (operand[i].T @ tile).T
        return host(out)
