"""Running Triton's programs: on a CUDA device if there is one, or else under its interpreter."""

import collections
import contextlib
import os
import traceback
import weakref
from unittest import mock

import numpy as np
import pytest

from kernfold import _backends

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def device():
    """Return the device on which the programs run, or skip the test."""
    torch = pytest.importorskip("torch")
    if not (IS_INTERPRETED or torch.cuda.is_available()):
        pytest.skip("no CUDA device, and TRITON_INTERPRET is not 1")
    return torch.device("cpu" if IS_INTERPRETED else "cuda")


def tensor(values):
    return pytest.importorskip("torch").as_tensor(values, device=device())


def backend(dtype=np.float64):
    place = device()
    from kernfold._backends.triton.backend import TritonBackend

    return TritonBackend(dtype, device=place)


def callers():
    """Return the names of the functions that have led to this call."""
    return {frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None)}


@contextlib.contextmanager
def fused():
    """Give Triton all work on the device, however small. Yield the count of its launches.

    Those of the checks are left out. A key is the program's name and the bits of its values.
    """
    place = device()
    import torch

    from kernfold._backends.triton import launches

    launched = collections.Counter()
    run = launches.run

    def counted(program, grid, arguments, **options):
        if not any(name.startswith("Corner.") for name in callers()):
            launched[program.__name__, 8 * arguments[0].element_size()] += 1
        with torch._C.DisableTorchFunction():  # What the interpreter does is none of ours.
            run(program, grid, arguments, **options)

    with (
        mock.patch.multiple(_backends, TRITON_DEVICES={place.type}, COMPILE_ON_GPU_FROM=1),
        mock.patch.object(launches, "run", counted),
    ):
        yield launched


_FETCHES = {"numpy", "tolist", "item", "cpu", "__bool__", "__float__", "__int__", "__index__"}
_OF_UNKNOWN_SHAPE = {"nonzero", "unique", "bincount", "masked_select", "repeat_interleave"}
_FACTORIES = {"empty", "zeros", "ones", "full", "arange", "eye", "tensor", "as_tensor"}


def watch():
    """Return a mode that holds PyTorch's CPU to what a GPU allows, and records what it would cost.

    Its `waits` are the sizes of the tensors for which the host would wait, and its `peak` is the
    most bytes of new tensors that were alive at once.
    """
    import torch

    class Watch(torch.overrides.TorchFunctionMode):
        def __init__(self):
            super().__init__()
            self.waits = []
            self.peak = 0
            self._alive = {}

        def __torch_function__(self, function, types, args=(), kwargs=None):
            name = getattr(function, "__name__", "")
            kwargs = kwargs or {}
            assert name != "__array__", "NumPy was handed a tensor"
            assert name not in _FACTORIES or "device" in kwargs, f"{name} was given no device"
            operands = args
            if name in ("__getitem__", "__setitem__"):
                self._note_index(args[1])
                operands = args[2:]
            if name == "as_tensor":
                operands = ()
            assert not any(isinstance(x, np.ndarray) for x in operands), f"{name} got an array"
            if name in _FETCHES:
                self.waits.append(args[0].numel())
            if name in _OF_UNKNOWN_SHAPE:
                self.waits.append(1)
            result = function(*args, **kwargs)
            self._note_memory(name, args, result)
            return result

        def _note_index(self, index):
            for part in index if isinstance(index, tuple) else (index,):
                is_mask = torch.is_tensor(part) and part.dtype == torch.bool
                if is_mask or isinstance(part, list | np.ndarray):
                    self.waits.append(1)

        def _note_memory(self, name, args, result):
            # A view of a tensor that was made before is nothing new. An array that has only been
            # sent to the device is, although on a CPU it is not copied.
            given = {x.untyped_storage().data_ptr() for x in args if torch.is_tensor(x)}
            for made in result if isinstance(result, tuple) else (result,):
                if not torch.is_tensor(made):
                    continue
                storage = made.untyped_storage()
                address = storage.data_ptr()
                is_new = address not in given or (name == "to" and args[1] == made.device)
                if is_new and address not in self._alive:
                    self._alive[address] = storage.nbytes()
                    weakref.finalize(storage, self._alive.pop, address)
            self.peak = max(self.peak, sum(self._alive.values()))

    return Watch()
