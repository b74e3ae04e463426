"""Callers' data, brought to the plain arrays that are drawn."""

from typing import Any

import numpy as np

from .._arrays import Array, dense, is_dask, is_tensor, to_host
from .._estimators.validation import inputs
from ..errors import DimensionMismatchError, EmptyInputError, InvalidInputError


def together(**given: Any) -> list[Any]:
    """Return a table and its columns, any of them None, such that their rows stay in one order."""
    values = inputs.in_step(*given.values())
    if sum(value is not None for value in values) > 1 and any(map(is_dask, values)):
        from .._estimators.validation.dask_order import refuse_loose

        for name, value in zip(given, values, strict=True):
            refuse_loose(value, name)
    return values


def numbers(values: Any, name: str) -> Array:
    """Return a copy of `values` in float64 on the host, and refuse an empty one."""
    array = np.array(dense(inputs._numeric(to_host(values), name)), dtype=np.float64, ndmin=1)
    if not array.size:
        raise EmptyInputError(f"{name} is empty (shape {array.shape}): there is nothing to draw.")
    return array


def columns(values: Any, name: str) -> Array:
    """Return `values` as a table. A vector is one column."""
    array = numbers(values, name)
    if array.ndim > 2:
        raise InvalidInputError(f"{name} must be a 2D table; got shape {array.shape}.")
    return array.reshape(len(array), -1)


def vector(values: Any, name: str, length: int | None = None) -> Array:
    """Return `values` as a vector, of the given length if there is one."""
    array = numbers(values, name)
    if array.shape != (length or len(array),):
        raise DimensionMismatchError(
            f"{name} must be a vector of {length or 'some'} numbers; got shape {array.shape}."
        )
    return array


def indexable(X: Any) -> Any:
    """Return the table `X` in a form that `take` accepts, leaving it where it lives."""
    if is_dask(X):
        if hasattr(X, "to_dask_array"):
            return X.to_dask_array(lengths=True)
        return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
    table = X if is_tensor(X) or hasattr(X, "columns") else inputs._numeric(X, "X")
    if len(table.shape) != 2:
        raise InvalidInputError(f"X must be a 2D table; got shape {tuple(table.shape)}.")
    if 0 in table.shape:
        raise EmptyInputError(f"X is empty (shape {tuple(table.shape)}): there is nothing to draw.")
    return table


def take(X: Any, rows: Array) -> Any:
    """Return some rows of an `indexable` table on the host. A data frame keeps its names."""
    if len(rows) < X.shape[0]:
        X = X.iloc[rows] if hasattr(X, "iloc") else X[rows]
    return to_host(X)


def column_names(X: Any, count: int) -> list[str]:
    """Return the names of the columns of `X`, or numbers for them if it has none."""
    names = list(getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return names
    return feature_names(None, count)


def feature_names(names: Any, count: int) -> list[str]:
    """Return the caller's names for `count` features, or numbers for them."""
    if names is None:
        return [f"Feature {place + 1}" for place in range(count)]
    if np.shape(names) != (count,):
        raise DimensionMismatchError(
            f"There are {count} features, but feature_names has shape {np.shape(names)}. Give one "
            "name for each."
        )
    return [str(name) for name in names]
