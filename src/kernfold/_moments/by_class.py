"""The moments of one block of labelled rows, each taken about a point of its class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import (
    Array,
    Block,
    dense,
    floats,
    is_tensor,
    scaled,
    spans,
    squared_norms,
    to_device,
    to_host,
)
from .._backends.fallback import with_fallback
from .._backends.llvm import loops as _jit
from .sums import ClassMoments, Detail, block_moments, outer_products, outer_sum, shifted_powers

_MOST_LOSS = 64
"""Squares are summed about 0 only if that is at most this many times their sum about the means."""

_MOST_FEATURES = 320
"""On wider rows BLAS's symmetric product is quicker by more than a second reading of them costs."""

_MOST_INDICATORS = 2**21
"""The entries of a classes × rows matrix on a device: 16 MB, which keeps a GPU busy."""


def _is_compiled(block: Any) -> bool:
    """Tell whether the compiled loop can sum a block, and the block is long enough to repay it."""
    plain = isinstance(block, np.ndarray) and block.flags.aligned and block.dtype == np.float64
    return plain and block.size >= 2**16 and block.shape[1] <= _MOST_FEATURES and _jit.available()


def picked(block: Block, index: Array) -> Block:
    """Return a copy of the rows at `index`."""
    if isinstance(block, np.ndarray) and block.flags.c_contiguous:
        return block.take(index, axis=0)  # twice as fast as indexing
    return block[to_device(index, like=block)]


def _device_sums(block: Block, labels: Array, weights: Array, n_classes: int) -> Array:
    """Multiply by the classes' indicators: a scattered sum on a GPU adds in no fixed order."""
    classes, total = to_device(np.arange(n_classes), like=block)[:, None], 0
    codes, amounts = (
        to_device(np.asarray(labels, np.intp), like=block),
        floats(to_device(weights, like=block)),
    )
    for run in spans(len(labels), max(_MOST_INDICATORS // n_classes, 1)):
        total += ((classes == codes[run]) * amounts[run]) @ block[run]
    return to_host(total)


def class_sums(block: Block, labels: Array, weights: Array | None, n_classes: int) -> Array:
    """Return the weighted sum of the rows of each class, as a (C, d) array on the host."""
    n = len(labels)
    values = np.ones(n) if weights is None else weights
    if is_tensor(block):
        return _device_sums(block, labels, values, n_classes)
    members: Any
    if n_classes * block.size <= 2**19 and not sparse.issparse(block):
        members = np.zeros((n, n_classes))
        members[np.arange(n), labels] = values
    else:
        members = sparse.csr_array((values, labels, np.arange(n + 1)), shape=(n, n_classes))
    return dense(members.T @ block)


def class_origins(block: Block, labels: Array, weights: Array | None, n_classes: int) -> Array:
    """Return a (C, d) array of points, whose every entry is a value that its class takes.

    It is a heaviest row. For a sparse block it is 0 wherever the class has a 0, so that
    subtracting it fills nothing in.
    """
    order = np.arange(len(labels)) if weights is None else np.argsort(weights, kind="stable")
    chosen = np.full(n_classes, -1)
    chosen[labels[order]] = order
    origins = dense(to_host(picked(block, chosen.clip(0)))) * (chosen >= 0)[:, None]
    if sparse.issparse(block):
        sizes = np.bincount(labels, minlength=n_classes)
        origins *= class_sums(block != 0, labels, None, n_classes) == sizes[:, None]
    return origins


def less_by_class(block: Block, points: Array, labels: Array) -> Block:
    """Return each row less the point of its class."""
    if sparse.issparse(block):
        return block - sparse.csr_array(points)[labels]
    if is_tensor(block):
        return block - to_device(points, like=block)[to_device(labels, like=block)]
    rows = points.take(labels, axis=0)
    return np.subtract(block, rows, out=rows)


def _pooled_sums(
    block: Block, labels: Array, weights: Array | None, origins: Array, _detail: Detail
) -> list[Any]:
    if _is_compiled(block):
        everyone = np.arange(len(labels))
        sums, squares = _jit.scatter.sums_and_squares(block, everyone, labels, weights, origins)
        return [sums, squares[None]]
    copied = isinstance(block, np.ndarray)
    copied = copied and (weights is not None or bool(origins.any()) or not block.flags.c_contiguous)
    totals: list[Any] = []
    for run in spans(len(labels), max(2**20 // block.shape[1], 4096) if copied else len(labels)):
        rows, own = block[run] if copied else block, None if weights is None else weights[run]
        rows = less_by_class(rows, origins, labels[run]) if origins.any() else rows
        parts = [class_sums(rows, labels[run], own, len(origins)), outer_sum(rows, own)[None]]
        totals = [*map(np.add, totals, parts)] or parts
    return totals


def _own_sums(
    block: Block, members: Array, weights: Array | None, origin: Array, detail: Detail
) -> Iterator[list[Array]]:
    """Yield the sums and the squares, with any third and fourth moments, of runs of one class."""
    d = len(origin)
    if _is_compiled(block) and detail != "squares":
        own = np.zeros_like(members), None if weights is None else weights[members], origin[None]
        sums, squares = _jit.scatter.sums_and_squares(block, members, *own, detail == "norms")
        yield [sums[0], squares[:d, :d], squares[d:, :d], squares[d:, d:]]
        return
    # On a CPU a run of rows stays in cache from the subtraction to the last product.
    for span in spans(len(members), len(members) if is_tensor(block) else max(2**17 // d, 1024)):
        rows = dense(picked(block, members[span]))
        rows -= to_device(origin, like=rows)
        counts = None if weights is None else weights[members[span]]
        moments, higher = block_moments(rows, counts), []
        if detail != "classes":
            powers = squared_norms(rows)[:, None] if detail == "norms" else rows * rows
            loaded = powers if counts is None else scaled(powers, to_device(counts, like=rows))
            higher = [to_host(loaded.T @ rows), to_host(loaded.T @ powers)]
        yield [moments.sums, moments.squares, *higher]


def _separate_sums(
    block: Block, labels: Array, weights: Array | None, origins: Array, detail: Detail
) -> list[Any]:
    n_classes, width = origins.shape
    sums, squares = np.zeros((n_classes, width)), np.zeros((n_classes, width, width))
    size = {"norms": 1, "squares": width}.get(detail, 0)
    third, fourth = np.zeros((n_classes, size, width)), np.zeros((size, size))
    order = np.argsort(labels.astype(np.min_scalar_type(n_classes)), kind="stable")
    for label, members in enumerate(np.split(order, np.bincount(labels).cumsum()[:-1])):
        if not len(members):
            continue
        totals = sums[label], squares[label], third[label], fourth
        for parts in _own_sums(block, members, weights, origins[label], detail):
            for total, part in zip(totals, parts, strict=False):
                total += part
    return [sums, squares, third, fourth] if size else [sums, squares]


def _moments_about(
    origins: Array, counts: Array, block: Block, labels: Array, weights: Any, detail: Detail
) -> ClassMoments:
    summer = _pooled_sums if detail == "pooled" else _separate_sums
    sums, squares, *higher = summer(block, labels, weights, origins, detail)
    offsets = sums / np.where(counts > 0, counts, 1)[:, None]
    if higher:
        higher = [
            *shifted_powers(
                ClassMoments(counts, origins, offsets, squares, *higher), -offsets, sums
            )
        ]
    squares -= outer_products(offsets * np.sqrt(counts)[:, None], len(squares))
    return ClassMoments(counts, origins, offsets, squares, *higher)


def _seems_near_zero(block: Block, labels: Array, origins: Array) -> bool:
    """Guess from a few rows of a large block whether it can be multiplied without a shift."""
    if not isinstance(block, np.ndarray) or len(block) < 2048 or _is_compiled(block):
        return False
    few = slice(None, None, len(block) // 64)
    gaps = less_by_class(block[few], origins, labels[few])  # with twice the classes' variance
    return bool((squared_norms(block[few].T) <= _MOST_LOSS / 4 * squared_norms(gaps.T)).all())


@with_fallback
def class_moments(
    block: Block, labels: Block, weights: Block | None, n_classes: int, detail: Detail
) -> ClassMoments:
    """Return the moments of a block, whose `labels` number the classes from 0."""
    labels, weights = np.asarray(to_host(labels), np.intp), to_host(weights)
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        block, labels, weights = picked(block, kept), labels[kept], weights[kept]
    counts = np.bincount(labels, weights, n_classes).astype(np.float64)
    if not len(labels):
        zeros = np.zeros((n_classes, block.shape[1]))
        nothing = class_moments(zeros[:1], np.zeros(1), None, n_classes, detail)
        return ClassMoments(counts, zeros, zeros, nothing.scatter, nothing.third, nothing.fourth)
    origins = class_origins(block, labels, weights, n_classes)
    if detail == "pooled" and _seems_near_zero(block, labels, origins):
        plain = _moments_about(np.zeros_like(origins), counts, block, labels, weights, detail)
        if (counts @ plain.offsets**2 <= _MOST_LOSS * plain.scatter[0].diagonal()).all():
            return plain
    return _moments_about(origins, counts, block, labels, weights, detail)


def rows_per_moments_block(width: int, n_classes: int, detail: Detail, is_sparse: bool) -> int:
    """Return enough rows for a block to outweigh the merging of its d × d results."""
    if detail == "pooled":
        return max(16384, 4 * width) if is_sparse else min(max(2**20 // width, 4096), 16384)
    return max(min(max(2**20 // width, 4096), 16384), min(1024 * n_classes, 2**23 // width))
