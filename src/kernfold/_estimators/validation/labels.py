"""Class labels of any type, to and from the numbers 0 to C − 1."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array, is_dask, is_tensor, to_device, to_host
from ...errors import DimensionMismatchError, InvalidInputError, NonFiniteError


class Tally(NamedTuple):
    """The checked labels and weights of n rows.

    Attributes
    ----------
    names : ndarray of shape (C,)
        The sorted labels of the rows with a positive weight.
    codes : array of shape (n,)
        Each row's place in `names`, or 0 if it has none. It may be the caller's memory.
    weights : array of shape (n,), or None
    counts, sizes : ndarray of shape (C,)
        The sum of the weights of each class, and the number of its rows that have any.
    """

    names: Array
    codes: Any
    weights: Any
    counts: Array
    sizes: Array


def _column(y: Any, name: str) -> Array:
    if y is None:
        raise InvalidInputError(
            "A classifier requires y to be passed, but the target y is None. Give each row a label."
        )
    try:
        labels = np.asarray(
            y.tolist() if isinstance(y, np.ma.MaskedArray) and y.mask.any() else to_host(y)
        )
        if labels.dtype.kind == "U" and isinstance(y, list | tuple):
            # NumPy would turn a NaN among words into the word "nan".
            labels = labels if all(isinstance(v, str) for v in y) else np.array(y, object)
        return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    except ValueError as error:
        raise InvalidInputError(f"{name} must be one column of labels: {error}") from error


def _is_missing(label: Any) -> bool:
    # pandas' NA answers a comparison with NA.
    return label is None or ((label == label) is not True and (label == label) is not np.True_)


def _refuse_missing(labels: Array, name: str, first: int) -> None:
    if labels.dtype.kind in "fmM":
        missing = ~np.isfinite(labels)
    elif labels.dtype.kind in "OT":
        missing = np.fromiter(map(_is_missing, labels), bool, len(labels))
    else:
        return
    if missing.any():
        raise NonFiniteError(
            f"{name} contains NaN, infinity or a missing label ({labels[missing.argmax()]}) at row "
            f"{first + missing.argmax()} (counting from 0). Drop that row, or label it."
        )


def _numbered(labels: Array) -> tuple[Array, Array]:
    """Return the sorted distinct labels and each row's place among them, without sorting rows."""
    if labels.dtype.kind in "iu" and len(labels) > 1000:
        low, high = int(labels.min()), int(labels.max())
        if high - low < len(labels) and high < 2**62:
            steps = labels.astype(np.intp, copy=False)
            steps = steps - low if low else steps
            present = np.bincount(steps) > 0
            codes = steps if present.all() else (present.cumsum() - 1)[steps]
            return (np.flatnonzero(present) + low).astype(labels.dtype), codes
    if labels.dtype.kind == "T":  # NumPy would sort its missing strings in with the others
        classes, codes = _numbered(labels.astype(object))
        return classes.astype(labels.dtype), codes
    if labels.dtype.kind == "O":
        classes = np.fromiter(sorted(set(labels)), object)
        places = {label: place for place, label in enumerate(classes)}
        return classes, np.fromiter(map(places.get, labels), np.intp, len(labels))
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def _distinct(labels: Array, name: str, first: int = 0) -> tuple[Array, Array]:
    try:
        classes, codes = _numbered(labels)
    except TypeError as error:
        _refuse_missing(labels, name, first)
        raise InvalidInputError(
            f"The labels in {name} cannot be sorted: {error}. Make them all numbers or all text."
        ) from error
    if (classes.dtype.kind in "fmMOT" and any(map(_is_missing, classes))) or _has_infinity(classes):
        _refuse_missing(labels, name, first)
    return classes, codes


def _has_infinity(classes: Array) -> bool:
    return classes.dtype.kind == "f" and bool(np.isinf(classes).any())


def declared(classes: Any) -> Array:
    """Return the sorted distinct labels of the argument `classes`."""
    return _distinct(_column(classes, "classes"), "classes")[0]


def _totals(codes: Array, weights: Array | None) -> tuple[Array, Array]:
    counts = np.bincount(codes, weights).astype(np.float64)
    return counts, counts if weights is None else np.bincount(codes, weights > 0)


def tally(y: Any, n: int, weights: Any = None) -> Tally:
    """Check the labels of `n` rows, and count the classes."""
    if is_dask(y):
        return _tally_lazily(y, n, weights)
    labels = _column(y, "y")
    _check_length(len(labels), n)
    names, codes = _distinct(labels, "y")
    counts, sizes = _totals(codes, weights)
    if counts.all():
        return Tally(names, codes, weights, counts, sizes)
    kept = counts > 0
    codes = (kept * (kept.cumsum() - 1))[codes]
    return Tally(names[kept], codes, weights, counts[kept], sizes[kept])


def _check_length(length: int, n: int) -> None:
    if length != n:
        raise DimensionMismatchError(
            f"X has {n} rows, but y has {length} labels. Give one label for each row."
        )


def _count(labels: Array, positions: range, weights: Array | None) -> tuple[Array, ...]:
    classes, codes = _distinct(labels, "y", positions.start)
    return classes, *_totals(codes, weights)


def _merge_counts(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
    labels, *totals = map(np.concatenate, zip(a, b, strict=True))
    classes, codes = _distinct(labels, "y")
    return classes, *(np.bincount(codes, total) for total in totals)


def _codes(classes: Array, labels: Array, _positions: range) -> Array:
    found, codes = _numbered(labels)
    return places_or(0, found, classes)[codes]


def _tally_lazily(y: Any, n: int, weights: Any) -> Tally:
    """Do as `tally` does, and leave the labels and their codes on the workers."""
    from . import dask_inputs

    chunks = dask_inputs.column(y, "y")
    _check_length(chunks.count(), n)
    found = chunks.reduce(_count, _merge_counts, weights)
    names, counts, sizes = (part[found[1] > 0] for part in found)
    codes = chunks.map(functools.partial(_codes, names), meta=np.empty(0, np.intp))
    return Tally(names, codes, weights, counts, sizes)


def union(first: Array, second: Array) -> Array:
    """Return the sorted labels of both arrays."""
    if not len(first) or not len(second):
        return first if len(first) else second
    # Going through objects makes numbers and text an error, where NumPy would make all text.
    joined = _distinct(np.concatenate([first, second], dtype=object), "y and earlier batches")[0]
    return joined.astype(np.result_type(first, second))


def places_or(default: int, labels: Array, classes: Iterable[Any]) -> Array:
    """Return where each of some distinct `labels` stands in `classes`, or else `default`."""
    table = {label: place for place, label in enumerate(classes)}
    return np.array([table.get(label, default) for label in labels], np.intp)


def places(labels: Array, classes: Array) -> Array:
    """Return where each of some distinct `labels` stands in `classes`."""
    found = places_or(-1, labels, classes)
    if (found < 0).any():
        raise InvalidInputError(
            f"The label {name_of(labels[found.argmin()])} is not among the classes "
            f"{np.array2string(classes, separator=', ', threshold=20)}. Correct the label, or "
            "start again with every class."
        )
    return found


def name_of(label: Any) -> str:
    """Return a label as a message shows it."""
    return repr(str(label)) if isinstance(label, str) else str(label)


def look_up(table: Array, codes: Any) -> Any:
    """Return ``table[codes]``: the labels of class numbers, or new numbers for old.

    The result is of the kind of `codes`, except that a tensor cannot hold labels such as text.
    """
    if is_dask(codes):
        return codes.map_blocks(functools.partial(np.take, table.copy()), meta=table[:0])
    if is_tensor(codes) and table.dtype.kind in "biuf":
        return to_device(table, like=codes)[codes]
    return table[to_host(codes)]
