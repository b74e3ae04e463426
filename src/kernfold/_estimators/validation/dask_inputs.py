"""Checks of Dask tables, labels and weights, which leave them on the workers."""

import functools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from ..._arrays import Array
from ..._engines.dask.chunks import Chunks
from ...errors import InvalidInputError, _NotNumericError
from .dask_order import refuse_loose


def numeric(X: Any, name: str, convert: Callable[[Any, str], Any]) -> Any:
    """Return a Dask array or frame as a lazy numeric array. `convert` does that to one chunk."""
    refuse_loose(X, name)
    if not isinstance(X, da.Array):
        if not hasattr(X, "to_dask_array"):
            raise InvalidInputError(f"{name} is a Dask {type(X).__name__}. Give an array or frame.")
        types = X.dtypes.items() if X.ndim == 2 else [(X.name, X.dtype)]
        # A categorical column holds whatever its categories are.
        kinds = {column: getattr(dtype, "categories", dtype) for column, dtype in types}
        for column, kind in kinds.items():
            if getattr(kind, "dtype", kind).kind not in "biuf":
                raise _NotNumericError(
                    f"{name} must hold real numbers, but its column {column!r} does not. Encode "
                    "or drop what is not a number."
                )
        is_float32 = all(str(kind).lower() == "float32" for kind in kinds.values())
        return X.astype(np.float32 if is_float32 else np.float64).to_dask_array()
    if X.dtype.kind in "biuf":
        return X
    meta = convert(np.zeros((0,) * X.ndim, X.dtype), name).astype(np.float64)
    return X.map_blocks(functools.partial(_floats, convert, name), meta=meta)


def _floats(convert: Callable[[Any, str], Any], name: str, chunk: Any) -> Any:
    return convert(chunk, name).astype(np.float64)


def column(y: Any, name: str) -> Chunks:
    """Return a Dask series, or an array or frame of one column, as chunks of NumPy arrays."""
    refuse_loose(y, name)
    if not isinstance(y, da.Array) and hasattr(y, "map_partitions"):
        y = y.map_partitions(np.asarray, meta=np.asarray(y._meta))
    shape = getattr(y, "shape", ())
    if len(shape) == 0 or shape[1:] not in ((), (1,)):
        raise InvalidInputError(f"{name} must be one column, in an array or series; got {y!r}.")
    return Chunks(y[:, 0] if len(shape) == 2 else y)


def _checked(check: Callable[[Any, int], Array], chunk: Any, positions: range) -> Array:
    return check(chunk, positions.start)


def checked(values: Chunks, check: Callable[[Any, int], Array]) -> Any:
    """Return the lazy float64 array of ``check(chunk, its first row)``."""
    values.count()
    return values.map(functools.partial(_checked, check), meta=np.empty(0))
