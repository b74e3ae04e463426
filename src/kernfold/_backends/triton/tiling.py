"""The tile that a program takes, by the variant and the device's shared memory.

Tiles come from this table and are never tuned at run time, which would take seconds and change
the bits. They are about the largest that compile without spills, as `tests/gpu/test_compilation.py`
checks. None has been chosen by timing.
"""

import functools
from typing import NamedTuple

import torch

from .layout import DEPTH, LEAST_DEPTH, Variant

OLDEST_CAPABILITY = (8, 0)
"""Earlier devices have no TF32."""

_AMPLE_SHARED_MEMORY = 160 * 1024
"""A100 and H100 give a program more than this, and the consumer cards 99 KB."""


class Tiling(NamedTuple):
    """The shape of a program's tile, and what works on it."""

    rows: int
    columns: int
    warps: int
    stages: int
    """How many tiles' operands are in shared memory at once, so that loads overlap the work."""


def tiling_of(variant: Variant, vectors: int, shared_memory: int) -> Tiling:
    """Return the tiling for so many vectors at once, and so many bytes of shared memory."""
    is_ample = shared_memory >= _AMPLE_SHARED_MEMORY
    if len(variant.parts) > 1:
        return Tiling(16, 16, warps=4, stages=1)
    if not variant.is_single:
        # The other devices multiply float64 on their plain cores, which takes more registers.
        return Tiling(64 if is_ample else 32, 32, warps=4, stages=2)
    (part,) = variant.parts
    if part.method == "dot" and part.width > DEPTH:
        return Tiling(128, 64 if is_ample else 32, warps=8, stages=3 if is_ample else 2)
    return Tiling(128, 64 if vectors <= LEAST_DEPTH else 32, warps=8, stages=3)


def vectors_at_once(count: int) -> int:
    """Return how many vectors one program multiplies. Further ones compute the values again."""
    return LEAST_DEPTH if count <= LEAST_DEPTH else 2 * LEAST_DEPTH


@functools.cache
def shared_memory_of(device: torch.device) -> int:
    """Return the bytes of shared memory that a program may have, which the interpreter ignores."""
    if device.type != "cuda":
        return _AMPLE_SHARED_MEMORY
    capability = torch.cuda.get_device_capability(device)
    if capability < OLDEST_CAPABILITY:
        raise RuntimeError(f"the device has compute capability {capability}, and 8.0 is needed")
    return int(torch.cuda.get_device_properties(device).shared_memory_per_block_optin)
