"""Where the arithmetic is done: on the host's cores, a Dask cluster or a PyTorch device."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from .._arrays import Array, spans
from .errors import UsageError, import_extra
from .options.job import Compute
from .words import shown

Send = Callable[[Array], Any]
"""Turns rows into the kind of array that makes an estimator compute in the chosen place."""

_CHUNK_CELLS = 2**22
"""The values in one chunk of a Dask array: 32 MB."""

_CONNECT_SECONDS = 10
"""The wait for a scheduler. Its workers, which may still be starting, get six times as long."""


def on_host(rows: Array) -> Array:
    """Leave the rows where they are."""
    return rows


def _on_device(name: str) -> Send:
    torch = import_extra("torch", "torch", "--device")
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise UsageError(
            f"--device {name}: PyTorch finds no CUDA device. Install a CUDA build of PyTorch on a "
            "machine with a GPU, or leave out --device."
        )
    try:
        torch.zeros(1, dtype=torch.float64, device=name).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise UsageError(
            f"--device {shown(name)} cannot be used: {str(error).splitlines()[0][:200]}. Give "
            "cuda, cuda:N or cpu, or leave out --device."
        ) from error

    def send(rows: Array) -> Any:
        try:
            return torch.as_tensor(rows, device=name)
        except torch.OutOfMemoryError as error:
            raise UsageError(
                f"The features take {rows.nbytes / 1e9:.1f} GB, and do not fit on --device {name}. "
                "Leave out --device to read them from disk."
            ) from error

    return send


@contextlib.contextmanager
def _on_cluster(address: str) -> Iterator[Send]:
    distributed = import_extra("distributed", "dask", "--scheduler")
    import dask.array as da

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at --scheduler {shown(address)}: {error}. Check the "
            "address, which has the form tcp://HOST:PORT."
        ) from error

    def send(rows: Array) -> Any:
        # Workers may be on other machines, so they are sent the rows and not a file's name.
        threads = sum(client.nthreads().values()) or 1
        step = min(_CHUNK_CELLS // rows.shape[1], max(len(rows) // threads, 1024)) + 1
        chunks = (np.array(rows[span]) for span in spans(len(rows), step))
        return da.concatenate(
            [da.from_delayed(client.scatter(c, hash=False), c.shape, c.dtype) for c in chunks]
        )

    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise UsageError(
                f"The cluster at --scheduler {address} has no workers. Start some with "
                f"dask worker {address}."
            ) from error
        try:
            client.run(lambda: importlib.import_module("kernfold").__version__)
        except ImportError as error:
            raise UsageError(
                f"A worker of --scheduler {address} lacks kernfold ({error}). Install "
                "it, with its dask extra, on every worker."
            ) from error
        try:
            yield send
        except (distributed.KilledWorker, CancelledError) as error:
            raise UsageError(
                f"The cluster at --scheduler {address} lost a worker and the rows that it held. "
                "Check that the workers have memory for the features, and run the command again."
            ) from error


def connect(compute: Compute) -> contextlib.AbstractContextManager[Send]:
    """Connect to the cluster or the device, if one was named."""
    if compute.scheduler and compute.device:
        raise UsageError("--scheduler and --device name two places to compute. Give only one.")
    if compute.scheduler:
        return _on_cluster(compute.scheduler)
    if compute.device:
        return contextlib.nullcontext(_on_device(compute.device.lower()))
    return contextlib.nullcontext(on_host)
