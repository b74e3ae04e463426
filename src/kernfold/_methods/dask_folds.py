"""The folds of `folds.dealt_by_class` for Dask labels, which stay on the workers."""

import functools
import operator
from typing import Any

import numpy as np

from .._arrays import Array
from .._engines.dask.chunks import Chunks
from .folds import class_order, dealt_in_turn


def _class_sizes(n_classes: int, codes: Array, positions: range) -> dict[int, Array]:
    return {positions.start: np.bincount(codes, minlength=n_classes)}


def _chunk_folds(count: int, shifts: dict[int, Array], codes: Array, positions: range) -> Array:
    if not len(codes):
        return np.empty(0, np.uint8)
    alone = dealt_in_turn(class_order(codes), None, count)
    return (alone + shifts[positions.start][codes]) % count


def dealt_by_class(codes: Any, count: int) -> Any:
    """Return the lazy folds that the rows would get if they were one chunk.

    Each chunk is dealt alone. Its rows of a class then move on by as many folds as their turn in
    the whole table comes later than their turn in the chunk.
    """
    chunks = Chunks(codes)
    chunks.survey()
    n_classes = int(codes.max().compute()) + 1
    sizes_by_start = chunks.reduce(functools.partial(_class_sizes, n_classes), operator.or_)
    sizes = np.array(list(sizes_by_start.values()))  # a row for each chunk
    totals = sizes.sum(axis=0)

    in_earlier_classes = totals.cumsum() - totals
    in_earlier_chunks = sizes.cumsum(axis=0) - sizes
    turns_in_table = in_earlier_classes + in_earlier_chunks
    turns_in_chunk = sizes.cumsum(axis=1) - sizes
    dtype = np.min_scalar_type(2 * count)  # which holds a fold plus a shift
    shifts = ((turns_in_table - turns_in_chunk) % count).astype(dtype)

    shifts_by_start = dict(zip(sizes_by_start, shifts, strict=True))
    work = functools.partial(_chunk_folds, count, shifts_by_start)
    return chunks.map(work, meta=np.empty(0, dtype))
