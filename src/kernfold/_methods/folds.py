"""Dividing rows into the folds of a cross-validation.

A division is an array with the number of each row's fold. Rows are dealt like cards: in some order,
the first to fold 0, the second to fold 1, and so round. Dealing them class by class gives every
fold the same mix of classes, with no random numbers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._arrays import Array, is_dask, is_tensor, to_host
from .copies import is_original


def dealt_in_turn(order: Array, originals: Array | None, count: int) -> Array:
    """Deal the rows at the positions in `order` into `count` folds.

    With the `originals` of `copies.find_copies`, only original rows are dealt, and a copy joins the
    fold of its original. `order` may then leave rows out, which get fold 0.
    """
    n = len(order)
    if originals is not None:
        n = len(originals)
        order = order[is_original(originals)[order]]
    folds = np.zeros(n, np.min_scalar_type(count))
    folds[order] = np.arange(len(order)) % count
    return folds if originals is None else folds[originals]


def first_of_each(groups: Array) -> Array:
    """Return the position of the first row of each row's group, for use as its `originals`."""
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[numbers]


def class_order(codes: Array) -> Array:
    """Return the positions of the rows class by class, and within a class in ascending order."""
    # NumPy sorts integers of one or two bytes by radix, in linear time.
    narrow = codes.astype(np.min_scalar_type(codes.max()))
    return np.argsort(narrow, kind="stable")


def dealt_by_class(codes: Any, weights: Any, count: int, originals: Array | None = None) -> Any:
    """Deal the rows class by class. Dask labels give lazy folds, unless there are `originals`."""
    if is_tensor(codes):
        codes = to_host(codes)
    if weights is not None:
        # Rows of weight 0 are dealt last, as one more class, so that they move no other row.
        codes = np.where(weights > 0, codes, codes.max() + 1)
    if is_dask(codes) and originals is None:
        from . import dask_folds

        return dask_folds.dealt_by_class(codes, count)
    return dealt_in_turn(class_order(to_host(codes)), originals, count)


def consecutive_runs(n: int, count: int) -> Array:
    """Cut `n` rows into `count` runs of consecutive rows. The first runs take the odd rows."""
    lengths = np.full(count, n // count)
    lengths[: n % count] += 1
    return np.repeat(np.arange(count, dtype=np.min_scalar_type(count)), lengths)


def splits_of(folds: Array, count: int) -> Iterator[tuple[Array, Array]]:
    """Yield, for each fold, the positions of the rows outside it and of those in it."""
    for fold in range(count):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
