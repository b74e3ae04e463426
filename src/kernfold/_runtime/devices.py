"""What a PyTorch device has room for, and how exactly it multiplies."""

import math

import psutil
import torch

_BLOCK_BYTES = 2**28
"""The most that the work on a block of a CPU's size takes, with room to spare."""

_GOLDEN_STEP = 5_184_445
"""The odd number nearest to 2²³ over the golden ratio, whose multiples spread most evenly."""


def free_memory(device: torch.device) -> int:
    """Return the free bytes of a device, rounded down to a power of 2 so that they seldom vary.

    They include what PyTorch has cached and no tensor holds, which the driver counts as used.
    """
    module = torch.get_device_module(device)
    if hasattr(module, "mem_get_info"):
        cached = module.memory_reserved(device) - module.memory_allocated(device)
        free = module.mem_get_info(device)[0] + cached
    else:
        free = psutil.virtual_memory().available
    return 1 << max(free.bit_length() - 1, 0)


def block_scale(device: torch.device) -> int:
    """Return how many times a CPU's block of rows it takes to keep the device's cores busy."""
    return min(max(free_memory(device) // _BLOCK_BYTES, 1), 2 if device.type == "cpu" else 64)


def device_tile_side(device: torch.device, memory_limit: int) -> int:
    """Return the side of a tile whose temporaries fit too: within the cache, on a CPU."""
    room = min(free_memory(device) // 2, memory_limit)
    return max(16, min(512 if device.type == "cpu" else 8192, math.isqrt(room // 32)))


def multiplies_in_full(device: torch.device) -> bool:
    """Tell whether float32 products keep every bit, as they do not under TF32 or autocast.

    The settings are the caller's and belong to the whole process, so they are tried, not changed.
    The precision "high" may take each number as the sum of two short ones, which holds any number
    with a long run of equal bits. So the probe has 65,536 mantissas, spread over their whole range.
    """
    mantissas = torch.arange(256 * 256, device=device).reshape(256, 256) * _GOLDEN_STEP % 2**23
    probe = (mantissas + 2**23).to(torch.float32) * 2.0**-23
    identity = torch.eye(256, dtype=torch.float32, device=device)
    return bool(((probe @ identity == probe) & (identity @ probe == probe)).all())
