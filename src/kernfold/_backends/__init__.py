"""What computes a kernel's values and their products, and the one function that picks it.

`base.Backend` is the protocol. The methods hold a backend, and never ask which one it is.
"""

from typing import Any

from .._arrays import Block, is_tensor
from .._moments.sums import ClassMoments, Detail
from . import fallback
from .arrays import ArrayBackend
from .base import Backend
from .fallback import with_fallback
from .llvm.backend import LlvmBackend

COMPILE_FROM = 200_000
"""The number of kernel values below which NumPy is about as quick, with nothing to compile."""

COMPILE_ON_GPU_FROM = 2**24
"""The same for PyTorch's own operations on a GPU, where compiling takes seconds."""

TRITON_DEVICES = {"cuda"}
"""The types of device that Triton compiles for."""

_VALUES_PER_CELL = 3
"""For the choice of a backend, a cell of a moments pass counts as so many kernel values."""


def backend_for(values: float, device: Any = None) -> Backend:
    """Return the backend for about so many kernel values, of rows on a PyTorch device or the host.

    Compilation can fail at any later point, so whatever uses it must run under `with_fallback`.
    """
    if device is None and values >= COMPILE_FROM and LlvmBackend.is_available():
        return LlvmBackend()
    if device is not None and device.type in TRITON_DEVICES and values >= COMPILE_ON_GPU_FROM:
        return _on_gpu(device)
    return ArrayBackend()


def _on_gpu(device: Any) -> Backend:
    if fallback.TRITON.is_given_up:
        return ArrayBackend()
    try:
        from .triton.backend import TritonBackend
    except Exception as error:
        fallback.TRITON.give_up(error)
        return ArrayBackend()
    return TritonBackend(device=device)


@with_fallback
def class_moments(
    block: Block, labels: Block, weights: Block | None, n_classes: int, detail: Detail
) -> ClassMoments:
    """Return `Backend.class_moments` of a block, from the backend that suits it."""
    n, d = block.shape
    # A device's own matrix product is as quick at this as compiled code could be.
    backend = ArrayBackend() if is_tensor(block) else backend_for(_VALUES_PER_CELL * n * d)
    return backend.class_moments(block, labels, weights, n_classes, detail)
