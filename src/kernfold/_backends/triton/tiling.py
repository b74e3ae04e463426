"""The tile that a program takes, by the variant and the kind of device.

Tiles come from this table and are never tuned at run time, which would take seconds and change
the bits. They are about the largest that compile without spills, as `tests/gpu/test_compilation.py`
checks. None has been chosen by timing.
"""

import functools
from typing import NamedTuple

import torch

from .layout import DEPTH, LEAST_DEPTH, Variant

_OLDEST_CAPABILITY = (8, 0)
"""Earlier devices have no TF32."""

_LARGE_CAPABILITIES = {(8, 0), (9, 0)}
"""These give a program 163 KB of shared memory or more, and multiply float64 on tensor cores. Any
other takes the tiles that fit 99 KB. For 10.0, Triton 3.7 cannot compile the larger ones."""


class Tiling(NamedTuple):
    """The shape of a program's tile, and what works on it."""

    rows: int
    columns: int
    warps: int
    stages: int
    """How many tiles' operands are in shared memory at once, so that loads overlap the work."""


def tiling_of(variant: Variant, vectors: int, capability: tuple[int, int]) -> Tiling:
    """Return the tiling for so many vectors at once, on a device of this compute capability."""
    if capability < _OLDEST_CAPABILITY:
        raise RuntimeError(f"the device has compute capability {capability[0]}.{capability[1]}")
    is_large = capability in _LARGE_CAPABILITIES
    if len(variant.parts) > 1:
        return Tiling(16, 16, warps=4, stages=1)
    if not variant.is_single:
        # On the plain cores, a product takes more registers.
        return Tiling(64 if is_large else 32, 32, warps=4, stages=2)
    (part,) = variant.parts
    if part.method == "dot" and part.width > DEPTH:
        return Tiling(128, 64 if is_large else 32, warps=8, stages=3 if is_large else 2)
    return Tiling(128, 64 if vectors <= LEAST_DEPTH else 32, warps=8, stages=3)


def vectors_at_once(count: int) -> int:
    """Return how many vectors one program multiplies. Further ones compute the values again."""
    return LEAST_DEPTH if count <= LEAST_DEPTH else 2 * LEAST_DEPTH


@functools.cache
def capability_of(device: torch.device) -> tuple[int, int]:
    """Return a device's compute capability. The interpreter takes the tiles of an H100."""
    return torch.cuda.get_device_capability(device) if device.type == "cuda" else (9, 0)
