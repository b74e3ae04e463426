"""Class labels of any type, to and from the numbers 0 to C − 1."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array, is_dask, is_tensor, to_device, to_host
from ...errors import DimensionMismatchError, InvalidInputError, NonFiniteError

_FEWEST_TO_COUNT = 1000
"""Up to so many labels, sorting them is as quick as counting them."""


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


def column(y: Any, name: str) -> Array:
    """Return one column of labels, on the host."""
    if y is None:
        raise InvalidInputError(
            "A classifier requires y to be passed, but the target y is None. Give each row a label."
        )
    try:
        is_masked = isinstance(y, np.ma.MaskedArray) and y.mask.any()
        labels = np.asarray(y.tolist() if is_masked else to_host(y))  # a masked label becomes None
        is_list_of_text = labels.dtype.kind == "U" and isinstance(y, list | tuple)
        if is_list_of_text and not all(isinstance(label, str) for label in y):
            labels = np.array(y, object)  # NumPy has turned a NaN among words into the word "nan"
        return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    except ValueError as error:
        raise InvalidInputError(f"{name} must be one column of labels: {error}") from error


def _is_missing(label: Any) -> bool:
    if label is None:
        return True
    # NaN does not equal itself, and pandas' NA answers a comparison with NA.
    equals_itself = label == label
    return equals_itself is not True and equals_itself is not np.True_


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


def _numbered_by_counting(labels: Array, low: int) -> tuple[Array, Array]:
    """Do as `_numbered` does, for integers from `low` whose range is less than their number."""
    steps = labels.astype(np.intp, copy=False)
    if low:
        steps = steps - low
    present = np.bincount(steps) > 0
    classes = (np.flatnonzero(present) + low).astype(labels.dtype)
    if present.all():
        return classes, steps
    return classes, (present.cumsum() - 1)[steps]


def _numbered(labels: Array) -> tuple[Array, Array]:
    """Return the sorted distinct labels and each row's place among them, without sorting rows."""
    if labels.dtype.kind in "iu" and len(labels) > _FEWEST_TO_COUNT:
        low = int(labels.min())
        high = int(labels.max())
        if high - low < len(labels) and high < 2**62:  # an unsigned label may not fit in `intp`
            return _numbered_by_counting(labels, low)
    if labels.dtype.kind == "T":  # NumPy would sort its missing strings in with the others
        classes, codes = _numbered(labels.astype(object))
        return classes.astype(labels.dtype), codes
    if labels.dtype.kind == "O":
        classes = np.fromiter(sorted(set(labels)), object)
        places = {label: place for place, label in enumerate(classes)}
        return classes, np.fromiter(map(places.get, labels), np.intp, len(labels))
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def distinct(labels: Array, name: str, first: int = 0) -> tuple[Array, Array]:
    """Do as `_numbered` does, and refuse missing labels. The rows count from number `first`."""
    try:
        classes, codes = _numbered(labels)
    except TypeError as error:
        _refuse_missing(labels, name, first)
        raise InvalidInputError(
            f"The labels in {name} cannot be sorted: {error}. Make them all numbers or all text."
        ) from error
    if _any_missing(classes):  # which is quicker to tell from the classes than from the rows
        _refuse_missing(labels, name, first)
    return classes, codes


def _any_missing(classes: Array) -> bool:
    if classes.dtype.kind in "fmM":
        return not np.isfinite(classes).all()
    return classes.dtype.kind in "OT" and any(map(_is_missing, classes))


def declared(classes: Any) -> Array:
    """Return the sorted distinct labels of the argument `classes`."""
    return distinct(column(classes, "classes"), "classes")[0]


def _totals(codes: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the weight of each class, and the number of its rows that have any."""
    counts = np.bincount(codes, weights).astype(np.float64)
    sizes = counts if weights is None else np.bincount(codes, weights > 0)
    return counts, sizes


def tally(y: Any, n: int, weights: Any = None) -> Tally:
    """Check the labels of `n` rows, and count the classes."""
    if is_dask(y):
        return _tally_lazily(y, n, weights)
    labels = column(y, "y")
    _check_length(len(labels), n)
    names, codes = distinct(labels, "y")
    counts, sizes = _totals(codes, weights)
    if counts.all():
        return Tally(names, codes, weights, counts, sizes)
    kept = counts > 0
    new_numbers = np.where(kept, kept.cumsum() - 1, 0)
    codes = new_numbers[codes]
    return Tally(names[kept], codes, weights, counts[kept], sizes[kept])


def tally_in_place(y: Any, n: int, weights: Any = None) -> Tally:
    """Do as `tally` does, and leave a tensor of small integers on its device."""
    is_integer = is_tensor(y) and str(y.dtype).startswith(("torch.int", "torch.uint8"))
    if not (is_integer and y.shape == (n,) and weights is None):
        return tally(y, n, weights)
    low, high = map(int, y.aminmax())
    if low < 0 or high >= n:
        return tally(y, n, weights)
    counts = to_host(y.bincount()).astype(np.float64)
    is_present = counts > 0
    names = np.flatnonzero(is_present).astype(to_host(y[:0]).dtype)
    codes = y if is_present.all() else look_up(is_present.cumsum() - 1, y.long())
    return Tally(names, codes, None, counts[is_present], counts[is_present])


def _check_length(length: int, n: int) -> None:
    if length != n:
        raise DimensionMismatchError(
            f"X has {n} rows, but y has {length} labels. Give one label for each row."
        )


def _count(labels: Array, positions: range, weights: Array | None) -> tuple[Array, ...]:
    classes, codes = distinct(labels, "y", positions.start)
    return classes, *_totals(codes, weights)


def _merge_counts(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
    labels, *totals = map(np.concatenate, zip(a, b, strict=True))
    classes, codes = distinct(labels, "y")
    return classes, *(np.bincount(codes, total) for total in totals)


def _codes(classes: Array, labels: Array, _positions: range) -> Array:
    found, codes = _numbered(labels)
    return places_or(0, found, classes)[codes]


def _tally_lazily(y: Any, n: int, weights: Any) -> Tally:
    """Do as `tally` does, and leave the labels and their codes on the workers."""
    from . import dask_inputs

    chunks = dask_inputs.column(y, "y")
    _check_length(chunks.count(), n)
    names, counts, sizes = chunks.reduce(_count, _merge_counts, weights)
    kept = counts > 0
    names = names[kept]
    codes = chunks.map(functools.partial(_codes, names), meta=np.empty(0, np.intp))
    return Tally(names, codes, weights, counts[kept], sizes[kept])


def union(first: Array, second: Array) -> Array:
    """Return the sorted labels of both arrays."""
    if not len(first) or not len(second):
        return first if len(first) else second
    # Going through objects makes numbers and text an error, where NumPy would make all text.
    joined = distinct(np.concatenate([first, second], dtype=object), "y and earlier batches")[0]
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
