"""The same numbers as the input of each engine, and a real Dask cluster to work on."""

import contextlib
import itertools

import numpy as np
import pytest


@contextlib.contextmanager
def local_cluster(**options):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": None, **options}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def uneven_chunks(values):
    """Cut rows into chunks of many lengths, with empty ones first, last and between."""
    import dask.array as da

    n = len(values)
    ends = [0, 0, 1, n // 3, n // 3, n // 2 + 1, n, n]
    return da.from_array(values, (tuple(np.diff(ends).tolist()), *values.shape[1:]))


def of_unknown_length(array):
    import dask.array as da

    chunks = ((np.nan,) * array.numblocks[0], *array.chunks[1:])
    return da.Array(array.dask, array.name, chunks, meta=array._meta)


def to_numpy(result):
    if hasattr(result, "compute"):
        return result.compute()
    return result.cpu().numpy() if hasattr(result, "cpu") else result


@contextlib.contextmanager
def _array(request, folder):
    yield np.asarray


@contextlib.contextmanager
def _memory_map(request, folder):
    numbers = itertools.count()

    def send(values):
        np.save(path := folder / f"{next(numbers)}.npy", values)
        return np.load(path, mmap_mode="r")

    yield send


@contextlib.contextmanager
def _dask(request, folder):
    request.getfixturevalue("cluster")
    yield lambda values: of_unknown_length(uneven_chunks(values))


@contextlib.contextmanager
def _torch(request, folder):
    torch, device = pytest.importorskip("torch"), request.param.removeprefix("torch-")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")

    class AsOnAnyDevice(torch.overrides.TorchFunctionMode):
        """Refuses what works only because a CPU tensor shares its memory with NumPy."""

        def __torch_function__(self, function, types, args=(), kwargs=None):
            name = getattr(function, "__name__", "")
            assert name != "__array__", "NumPy was handed a tensor"
            operands = {"__getitem__": (), "__setitem__": args[2:], "as_tensor": ()}.get(name, args)
            assert not any(isinstance(x, np.ndarray) for x in operands), f"{name} got an array"
            return function(*args, **(kwargs or {}))

    with AsOnAnyDevice():
        yield lambda values: torch.as_tensor(values.copy(), device=device)


ENGINES = {
    "array": _array,
    "memory-map": _memory_map,
    "dask": _dask,
    "torch-cpu": _torch,
    "torch-cuda": _torch,
}
