"""What lets one formula run on a NumPy array, a SciPy sparse array or a PyTorch tensor.

A formula keeps to the operators and functions that NumPy and PyTorch spell alike, takes the
functions from `namespace`, and brings its constants to the data with `to_device`.
"""

import dataclasses
import sys
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .errors import InvalidInputError

Array: TypeAlias = np.ndarray[Any, Any]
"""A NumPy array, on the host."""

Block: TypeAlias = Any
"""Some rows where an engine holds them: a NumPy array, a CSR array or a tensor."""

_MOST_PINNED = 2**26
"""An array of up to so many bytes goes to a GPU through pinned memory, which PyTorch then keeps."""


def is_tensor(value: object) -> bool:
    """Tell whether `value` is a PyTorch tensor, without importing PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_dask(value: object) -> bool:
    """Tell whether `value` is a Dask collection, without importing Dask."""
    return type(value).__module__.startswith("dask") and hasattr(value, "__dask_graph__")


def is_series(value: object) -> bool:
    """Tell whether `value` is a pandas series, without importing pandas."""
    return isinstance(value, getattr(sys.modules.get("pandas"), "Series", ()))


def namespace(block: Block) -> Any:
    """Return the module, `numpy` or `torch`, whose functions take `block`."""
    return sys.modules["torch"] if is_tensor(block) else np


def to_device(value: Any, like: Block) -> Block:
    """Return the array `value` on the device that holds `like`."""
    if not is_tensor(like):
        return value
    tensor = value if is_tensor(value) else namespace(like).from_numpy(np.array(dense(value)))
    if tensor.is_cpu and like.is_cuda and tensor.nbytes <= _MOST_PINNED:
        # A copy from any other memory would wait for all the work in the device's queue.
        return tensor.contiguous().pin_memory().to(like.device, non_blocking=True)
    return tensor.to(like.device)


def reachable(collection: Any) -> Any:
    """Return a Dask collection, unless it was kept on a cluster that has since closed."""
    futures = (
        sys.modules["distributed"].futures_of(collection) if "distributed" in sys.modules else ()
    )
    if any(getattr(future.client, "status", None) == "closed" for future in futures):
        raise InvalidInputError(
            "These rows were kept on a Dask cluster whose client has closed. A model from the "
            "iterative route keeps its training rows there: fit it again, and save it before the "
            "client closes."
        )
    return collection


def to_host(block: Block) -> Any:
    """Return `block` on the host: a tensor or a Dask array becomes a NumPy array."""
    if is_tensor(block):
        has_no_twin = block.dtype == namespace(block).bfloat16
        return (block.float() if has_no_twin else block).numpy(force=True)
    return reachable(block).compute() if is_dask(block) else block


def all_to_host(result: Any) -> Any:
    """Return a tuple, list or record with its tensors on the host, as arrays or numbers."""
    if is_tensor(result):
        return to_host(result)[()]
    if isinstance(result, list | tuple):
        items = map(all_to_host, result)
        return getattr(type(result), "_make", type(result))(items)
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        fields = {name: all_to_host(value) for name, value in vars(result).items()}
        return dataclasses.replace(result, **fields)
    return result


def number(value: Any) -> Any:
    """Return the result of a sum or a maximum as a float, unless the host would wait for it."""
    return value if is_tensor(value) else float(value)


def greater(a: Any, b: Any) -> Any:
    """Return the greater of two such numbers."""
    if is_tensor(a):
        return a.clip(b, None)
    return b.clip(a, None) if is_tensor(b) else max(a, b)


def rounding_of(array: Any) -> float:
    """Return the relative error of storing a number in the array's type, or in float64."""
    is_float = array.dtype.is_floating_point if is_tensor(array) else array.dtype.kind == "f"
    own = float(namespace(array).finfo(array.dtype).eps) / 2 if is_float else 0
    return max(own, 2.0**-53)


def cast(block: Block, dtype: Any) -> Block:
    """Return a dense block with its rows contiguous, in a type that NumPy names."""
    if is_tensor(block):
        return block.to(getattr(namespace(block), np.dtype(dtype).name)).contiguous()
    return np.ascontiguousarray(block, dtype)


def zeros(shape: tuple[int, ...], dtype: Any, like: Block) -> Block:
    """Return an array of zeros, on the device that holds `like`."""
    if is_tensor(like):
        return like.new_zeros(shape, dtype=getattr(namespace(like), np.dtype(dtype).name))
    return np.zeros(shape, dtype)


def numbered(n: int, like: Block) -> Block:
    """Return the integers from 0 to n − 1, on the device that holds `like`."""
    return namespace(like).arange(n, device=like.device) if is_tensor(like) else np.arange(n)


def row_weights(block: Block, weights: Block | None) -> Block:
    """Return the weights of a block's rows, which are 1 by default, on its device."""
    if weights is None:
        return zeros((block.shape[0],), np.float64, like=block) + 1
    return to_device(weights, like=block)


def floats(block: Block) -> Block:
    """Return `block` as float64, without a copy if it is that."""
    if is_tensor(block):
        return block.double()
    if sparse.issparse(block):
        return block.astype(np.float64, copy=False)
    return np.asarray(block, np.float64)


def dense(block: Block) -> Block:
    """Return `block` with its zeros written out, if it is sparse."""
    return block.toarray() if sparse.issparse(block) else block


def shifted(block: Block, origin: Array) -> Block:
    """Return ``block - origin``. A sparse block fills only the columns where `origin` is not 0."""
    if not sparse.issparse(block):
        return block - to_device(origin, like=block)
    ones = sparse.csr_array(np.ones((block.shape[0], 1)))
    return block - ones @ sparse.csr_array(origin[None])


def scaled(block: Block, factors: Block) -> Block:
    """Return `block` with each row multiplied by its own factor."""
    if sparse.issparse(block):
        return sparse.csr_array(block.multiply(factors[:, None]))
    return block * factors[:, None]


def stacked(*blocks: Block) -> Block:
    """Return the rows of blocks of one kind, one block after another."""
    if sparse.issparse(blocks[0]):
        return sparse.vstack(blocks, "csr")
    return namespace(blocks[0]).concatenate(blocks)


def picked(block: Block, index: Block) -> Block:
    """Return a copy of the rows at `index`."""
    if isinstance(block, np.ndarray) and block.flags.c_contiguous:
        return block.take(index, axis=0)  # twice as fast as indexing
    return block[to_device(index, like=block)]


def least_places(values: Block, most: int, below: float = np.inf) -> Block:
    """Return the ascending places of the least values that are below a limit, up to `most`.

    On a device there are as many as `most` allows, so some may not be below the limit. The host
    would have to wait for a result whose length depended on the values.
    """
    if is_tensor(values):
        return values.topk(min(most, len(values)), largest=False, sorted=False)[1].sort()[0]
    places = np.flatnonzero(values < below)
    if len(places) <= most:
        return places
    return np.sort(places[np.argpartition(values[places], most - 1)[:most]])


def squared_norms(block: Block) -> Block:
    """Return the sum of squares of each row."""
    if isinstance(block, np.ndarray) and block.dtype.kind != "f":  # never widened as a whole
        return np.einsum("ij,ij->i", block, block, dtype=np.float64)
    if is_tensor(block):  # einsum would make a tiny matrix product of each row.
        block = block if block.is_floating_point() else floats(block)
        return (block * block).sum(1)
    if sparse.issparse(block):
        return floats(block).multiply(block).sum(axis=1)
    return np.einsum("ij,ij->i", block, block)


def is_empty(block: Block) -> Block:
    """Tell which rows hold only zeros."""
    return (block != 0).sum(1) < 1


def mirrored(lower: Array) -> Array:
    """Return the symmetric matrix that has this lower triangle."""
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def directions(block: Block) -> Block:
    """Return each row over its length, or 0 for a row of zeros."""
    # Dividing by the sum of magnitudes first keeps the squares within range.
    block = _divided(block, abs(block).sum(1))
    return _divided(block, squared_norms(block) ** 0.5)


def shares(block: Block) -> Block:
    """Return each row over its total, or 0 for a row of zeros."""
    return _divided(block, block.sum(1))


def _divided(block: Block, lengths: Block) -> Block:
    """Return each row over its length. A row whose length is 0 stays as it is."""
    return scaled(block, 1 / namespace(block).where(lengths > 1e-300, lengths, 1.0))


def rounded_up(size: int, multiple: int) -> int:
    """Return the least multiple of `multiple` that is at least `size`."""
    return -(-size // multiple) * multiple


def spans(n: int, step: int) -> list[slice]:
    """Cut ``range(n)`` into slices of `step`, the last one shorter."""
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


def leading_signs(columns: Array) -> Array:
    """Return the ±1 that makes each column's first entry of largest magnitude positive."""
    peaks = columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])]
    return np.where(peaks < 0, -1.0, 1.0)
