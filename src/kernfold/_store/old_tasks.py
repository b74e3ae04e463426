"""The functions that the Dask arrays in existing pickles call when they are computed.

Such an array is a graph of tasks, which holds each function by name and its arguments by position.
So these signatures never change. `old_names.py` has the names.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import Array, Block, dense, floats, spans
from .._engines import rows_of
from .._methods.projection import Projection, project
from . import old_names


class Unused:
    """Stands in for an argument that a task carries and none of these functions reads."""

    def __new__(cls, *_fields: Any) -> "Unused":
        """Take any fields, since a named tuple is rebuilt from them."""
        return super().__new__(cls)


def run(pickled: bytes, needs: list[str], float_errors: Any, *arguments: Any) -> Any:
    """Call a pickled function. The first `arguments` are the Dask arrays that it `needs`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return arguments[needs.index(name)]

        def find_class(self, module: str, attribute: str) -> Any:
            # The table comes first, since the module may have given the name to something else.
            if old_names.is_old(module, attribute):
                return old_names.resolved(module, attribute)
            return super().find_class(module, attribute)

    function = Unpickler(io.BytesIO(pickled)).load()
    with np.errstate(**float_errors):
        return function(*arguments[len(needs) :])


def map_blocks(
    rescaling: tuple[Array, Array] | None,
    _method: str,
    functions: tuple[Callable[..., Block]],
    options: dict[str, Any],
    chunk: Any,
    _positions: Any,
    *columns: Any,
) -> Array:
    """Stack a function's results for the blocks of a chunk. Each of `columns` is cut to match."""
    (work,) = functions
    if sparse.issparse(chunk):
        chunk = sparse.csr_array(chunk)
    n = chunk.shape[0]
    shape = (n,) if options["width"] is None else (n, options["width"])
    result = np.empty(shape, options["dtype"])
    for cut in spans(n, options["step"]):
        block = floats(chunk[cut])
        if rescaling is not None:
            shift, scale = rescaling
            block = (dense(block) - shift) / scale
        result[cut] = work(block, *(column[cut] for column in columns))
    return result


def picked(chunk: Any, places: Array) -> Any:
    """Return some rows of a chunk."""
    return chunk[places]


def converted(convert: Callable[[Any, str], Any], name: str, chunk: Any) -> Any:
    """Return a chunk of objects as float64."""
    return convert(chunk, name).astype(np.float64)


def scores(
    projection: Projection, _backend: Any, memory_limit: int, _dtype: Any, block: Block
) -> Array:
    """Return the scores of a block."""
    return project(projection, rows_of(block, 1), memory_limit)


def on_features(
    work: Callable[..., Block], feature_map: Callable[[Block], Block], block: Block, *columns: Any
) -> Block:
    """Apply `work` to the features of a block."""
    return work(feature_map(block), *columns)


def eigenvectors(roots: Array, block: Array, positions: Any) -> Array:
    """Divide a block of scores by the roots of the eigenvalues that are not 0.

    The other columns get noise that depends only on the rows' positions, and which `affine` then
    turns into null vectors.
    """
    rank = len(roots)
    n_null = block.shape[1] - rank
    vectors = np.empty_like(block)
    vectors[:, :rank] = block[:, :rank] * (1 / roots)
    if n_null:
        bits = np.random.PCG64(0).advance(int(positions[0]) * n_null)
        vectors[:, rank:] = np.random.Generator(bits).random((len(block), n_null)) - 0.5
    return vectors


def affine(matrix: Array, origin: Array, block: Array) -> Array:
    """Return ``block @ matrix - origin``."""
    return block @ matrix - origin
