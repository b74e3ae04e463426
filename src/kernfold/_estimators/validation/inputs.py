"""Checks of the data that callers bring. NaN is found later, by the pass that reads each row."""

from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ... import _checks
from ..._arrays import Array, is_dask, is_tensor, to_host
from ..._engines import Rows, rows_of
from ...errors import (
    DimensionMismatchError,
    EmptyInputError,
    InvalidInputError,
    NonFiniteError,
    _NotNumericError,
)
from ...kernels._domain import BIT_STRING

_WIDEST = 2**28
"""A fit keeps a few numbers for each column, and one for each of so many takes 2 GiB."""


def refuse_repeated_names(X: Any, name: str) -> None:
    """Refuse a frame with two columns of one name, which is why scikit-learn may have failed."""
    names = (column for column in getattr(X, "columns", ()) if isinstance(column, str | int))
    for column, count in Counter(names).items():
        if count > 1:
            raise InvalidInputError(
                f"{name} has {count} columns named {column!r}. Rename them, or drop the duplicates "
                f"with {name}.loc[:, ~{name}.columns.duplicated()]."
            )


def check_score_names(Z: Any, transformer: Any) -> None:
    """Refuse a frame that has the name of one of the transformer's outputs in another's place."""
    columns = list(getattr(Z, "columns", ()))
    if not columns:
        return
    places = {name: place for place, name in enumerate(transformer.get_feature_names_out())}
    for place, column in enumerate(columns):
        # A ColumnTransformer or FeatureUnion puts its step's name first.
        _, _, output_name = str(column).rpartition("__")
        own = places.get(output_name, place)
        if own != place:
            raise InvalidInputError(
                f"The scores have {column!r} as column {place}, but it is component {own} "
                "(counting from 0). Put the columns in the order of get_feature_names_out()."
            )


def numbered_columns(X: Any) -> Array | None:
    """Return a frame's labels of columns if they are numbers, which scikit-learn overlooks."""
    labels = getattr(X, "columns", ())
    if len(labels) and all(map(_checks.is_number, labels)):
        numbers = np.array(list(labels))
        return numbers if numbers.dtype.kind in "iuf" else None
    return None


def is_reordered(labels: Any, others: Any) -> bool:
    """Tell whether two sequences have the same labels, but not in the same order."""
    return not np.array_equal(labels, others) and np.array_equal(np.sort(labels), np.sort(others))


def check_width(width: int) -> None:
    """Refuse a table that is too wide to fit."""
    if width > _WIDEST:
        raise InvalidInputError(
            f"X has {width:,} columns, and this fit takes at most {_WIDEST:,}. Drop those that are "
            'empty, or for unfolded fingerprints use kernel="tanimoto", which takes any number.'
        )


def _is_bit_string(cell: Any) -> bool:
    """Tell whether a cell is a string of bits, or the long integer that pandas reads one as."""
    if isinstance(cell, int) and cell > 2**64:
        cell = str(Decimal(cell))  # `str` refuses an integer of thousands of digits.
    return isinstance(cell, str) and BIT_STRING.fullmatch(cell) is not None


def _refuse_bit_strings(X: Any, name: str) -> None:
    """Refuse text of 0 and 1 in the first row, which NumPy would read as one huge number."""
    try:
        first_row = np.asarray(X[:1], object).ravel()
    except (TypeError, ValueError, LookupError):
        return  # It is no table, which the conversion will say.
    if any(map(_is_bit_string, first_row)):
        raise _NotNumericError(
            f"{name} holds strings of bits. Give a column for each bit, as "
            "np.array([list(text) for text in strings], np.uint8) does."
        )


def _numeric(X: Any, name: str) -> Any:
    """Return `X` as a numeric array, without a copy if it is one."""
    if is_dask(X):
        from . import dask_inputs

        return dask_inputs.numeric(X, name, _numeric)
    if is_tensor(X):
        if X.is_complex():
            raise _NotNumericError(f"{name} must hold real numbers; got {X.dtype}.")
        return X
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf":
        return X
    # NumPy would take an AnnData for a sequence, and slice it for minutes.
    if hasattr(type(X), "X") and hasattr(type(X), "obs"):
        raise _NotNumericError(
            f"{name} is an {type(X).__name__}, which holds several tables. Pass its matrix .X, or "
            "one from its .layers or .obsm."
        )
    if not sparse.issparse(X):
        _refuse_bit_strings(X, name)
    try:
        array = check_array(
            X,
            accept_sparse="csr",
            ensure_all_finite=False,
            ensure_2d=False,
            allow_nd=True,
            ensure_min_samples=0,
            ensure_min_features=0,
        )
        if array.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        if array.dtype.kind not in "biuf":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        refuse_repeated_names(X, name)
        raise _NotNumericError(
            f"{name} must hold real numbers, the same count in each row: "
            f"{str(error).splitlines()[0].rstrip('.')}. Encode or drop what is not a number."
        ) from error
    return sparse.csr_array(array) if sparse.issparse(array) else array


def in_step(X: Any, *columns: Any) -> list[Any]:
    """Return `X` with its labels or weights, such that every pass meets the same rows in each.

    It is for a call whose result has no row for each row of `X`. See `dask_order`.
    """
    values = [X, *columns]
    if not is_dask(X):
        return values
    from . import dask_order

    with_rows = {
        place: value
        for place, value in enumerate(values)
        if value is not None and not _checks.is_number(value)
    }
    aligned = dask_order.in_step(list(with_rows.values()))
    for place, value in zip(with_rows, aligned, strict=True):
        values[place] = value
    return values


def table(X: Any, n_jobs: Any = None, name: str = "X", lazy: bool = False) -> Rows:
    """Check that `X` is a table of numbers with something in it, and return its engine.

    With `lazy`, make no pass to count the rows of a table whose length is not known.
    """
    if n_jobs is not None and (not _checks.is_integer(n_jobs) or n_jobs == 0):
        raise _checks.refuse("n_jobs", n_jobs, _checks.none_or("an integer other than 0"))
    data = _numeric(X, name)
    if data.ndim != 2 and data.shape != (0,):
        raise InvalidInputError(
            f"{name} must be a 2D table; got shape {tuple(data.shape)}. Reshape your data with "
            "reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one sample."
        )
    rows = rows_of(data.reshape(0, 0) if data.ndim == 1 else data, n_jobs)
    if getattr(data.dtype, "char", "") == "f":
        rows.dtype = np.dtype(np.float32)  # whichever its byte order
    n = rows.most_rows if lazy else rows.shape[0]
    for size, what in ((n, "sample(s)"), (rows.shape[1], "feature(s)")):
        if size == 0:
            raise EmptyInputError(
                f"{name} has 0 {what} (shape={rows.shape}) while a minimum of 1 is required. "
                "Check the steps that selected its rows and columns."
            )
    return rows


def weights(sample_weight: Any, n: int, labels: Any = None) -> Array | None:
    """Check `sample_weight` for `n` rows, and return it as float64 on the host.

    Dask weights that go with Dask `labels` stay lazy, and are checked as they are read.
    """
    if sample_weight is None:
        return None
    if _checks.is_number(sample_weight):
        sample_weight = np.full(n, sample_weight)
    if is_dask(sample_weight):
        from . import dask_inputs

        lazy = dask_inputs.checked(
            dask_inputs.column(sample_weight, "sample_weight"), _checked_weights
        )
        return _one_for_each_row(lazy if is_dask(labels) else to_host(lazy), n)
    values = _numeric(to_host(sample_weight), "sample_weight")
    return _checked_weights(_one_for_each_row(values, n), first=0)


def _one_for_each_row(counts: Any, n: int) -> Any:
    if counts.shape != (n,):
        raise DimensionMismatchError(
            f"sample_weight has shape {counts.shape}, but X has {n} rows. Give one weight a row."
        )
    return counts


def _checked_weights(values: Any, first: int) -> Array:
    """Check the weights of the rows from number `first` on."""
    counts = np.asarray(_numeric(values, "sample_weight"), dtype=np.float64)
    bad = ~(np.isfinite(counts) & (counts >= 0))
    if bad.any():
        row = bad.argmax()
        kind = InvalidInputError if np.isfinite(counts[row]) else NonFiniteError
        raise kind(
            f"sample_weight is {counts[row]} at row {first + row}. A weight is a count: make it "
            "finite and not negative."
        )
    return counts
