"""What a PyTorch device has room for, and how exactly it multiplies."""

import math

import psutil
import torch

_WORKING_MEMORY = 4 * 10**9
"""No pass takes over half of this, whatever the limit. Longer blocks would gain nothing."""

_LARGEST_CPU_SCALE = 2
"""On a CPU, a block must stay within the caches."""

_LARGEST_GPU_SCALE = 64
"""A block of so many times the host's size keeps every core of a GPU busy."""

_BYTES_PER_VALUE = 32
"""A value of a tile takes 8 bytes, and so do the three temporaries that its formula may need."""

_SMALLEST_TILE = 16
"""The least side of a tile, however little memory is free."""

_LARGEST_CPU_TILE = 512
"""The side up to which a tile and its temporaries stay within a CPU's caches."""

_LARGEST_GPU_TILE = 8192
"""The side at which a tile and its temporaries take 2 GiB."""

_QUICK_IN_DOUBLE = {(6, 0), (7, 0), (8, 0), (9, 0), (10, 0)}
"""The compute capabilities of the GPUs whose float64 has at least half the rate of float32."""

_CORES_IF_QUICK = 500
_CORES_IF_SLOW = 16
"""What such a GPU is worth in cores of the host, and any other. These are the rates of float64 in
the data sheets of an H100 and an RTX 4090, with half allowed for losses. Neither was timed."""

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


def block_scale(device: torch.device, task_bytes: float, memory_limit: float) -> int:
    """Return how many of a CPU's blocks, which each take so many bytes, make one of the device."""
    largest = _LARGEST_CPU_SCALE if device.type == "cpu" else _LARGEST_GPU_SCALE
    room = min(free_memory(device), memory_limit, _WORKING_MEMORY) / 2
    return max(1, min(largest, int(room / task_bytes)))


def cores_worth(device: torch.device) -> int:
    """Return about how many times quicker than one core of the host a device does long work."""
    if device.type == "cpu":
        return 1
    is_quick = (
        device.type == "cuda" and torch.cuda.get_device_capability(device) in _QUICK_IN_DOUBLE
    )
    return _CORES_IF_QUICK if is_quick else _CORES_IF_SLOW


def device_tile_side(device: torch.device, memory_limit: int) -> int:
    """Return the side of a tile that fits in memory together with its temporaries."""
    room = min(free_memory(device) // 2, memory_limit)
    largest = _LARGEST_CPU_TILE if device.type == "cpu" else _LARGEST_GPU_TILE
    fitting = math.isqrt(room // _BYTES_PER_VALUE)
    return max(_SMALLEST_TILE, min(largest, fitting))


def multiplies_in_full(device: torch.device) -> bool:
    """Tell whether float32 products keep every bit, as they do not under TF32 or autocast.

    The settings are the caller's and belong to the whole process, so they are tested and never
    changed. The test multiplies a matrix by the identity. Under the precision "high", PyTorch may
    split each number into two of fewer bits, which is exact for a number with a long run of equal
    bits. The matrix therefore has 65,536 mantissas that are spread over their whole range.
    """
    mantissas = torch.arange(256 * 256, device=device).reshape(256, 256) * _GOLDEN_STEP % 2**23
    matrix = (mantissas + 2**23).to(torch.float32) * 2.0**-23  # between 1 and 2
    identity = torch.eye(256, dtype=torch.float32, device=device)
    exact_on_the_left = matrix @ identity == matrix
    exact_on_the_right = identity @ matrix == matrix
    return bool((exact_on_the_left & exact_on_the_right).all())
