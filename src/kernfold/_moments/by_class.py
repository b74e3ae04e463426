"""The moments of one block of labelled rows, each taken about a point of its class."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import (
    Array,
    Block,
    cast,
    dense,
    is_tensor,
    namespace,
    numbered,
    picked,
    row_weights,
    scaled,
    spans,
    squared_norms,
    to_device,
    to_host,
    zeros,
)
from .sums import ClassMoments, Detail, block_moments, outer_products, outer_sum, shifted_powers

FusedSums = Callable[..., tuple[Array, Array]]
"""A backend's ``(block, members, labels, weights, origins, norms)``, which reads some rows once.
With z = row − the origin of its class, it returns the sums of z by class and the sum of z zᵀ. If
`norms`, z has the further entry ‖z‖² in that product."""

_MOST_LOSS = 64
"""Squares are summed about 0 only if that is at most this many times their sum about the means."""

_MOST_INDICATORS = 2**21
"""The entries of a classes × rows matrix on a device: 16 MB, which keeps a GPU busy."""

_DENSE_INDICATORS = 2**19
"""Up to so many operations, a dense product with the classes' indicators beats a sparse one."""


def _device_sums(block: Block, labels: Block, weights: Block, n_classes: int) -> Block:
    """Multiply by the classes' indicators: a scattered sum on a GPU adds in no fixed order."""
    classes = numbered(n_classes, like=block)[:, None]
    codes = to_device(labels, like=block)
    total = 0
    for run in spans(len(labels), max(_MOST_INDICATORS // n_classes, 1)):
        total += ((classes == codes[run]) * weights[run]) @ block[run]
    return total


def class_sums(block: Block, labels: Block, weights: Block | None, n_classes: int) -> Block:
    """Return the weighted sum of the rows of each class, as a (C, d) array where the block lies."""
    n = len(labels)
    values = row_weights(block, weights)
    if is_tensor(block):
        return _device_sums(block, labels, values, n_classes)
    indicators: Any
    if n_classes * block.size <= _DENSE_INDICATORS and not sparse.issparse(block):
        indicators = np.zeros((n, n_classes))
        indicators[np.arange(n), labels] = values
    else:
        indicators = sparse.csr_array((values, labels, np.arange(n + 1)), shape=(n, n_classes))
    return dense(indicators.T @ block)


def class_origins(block: Block, labels: Array, weights: Array | None, n_classes: int) -> Array:
    """Return a (C, d) array of points, whose every entry is a value that its class takes.

    It is a heaviest row. For a sparse block it is 0 wherever the class has a 0, so that
    subtracting it fills nothing in.
    """
    order = np.arange(len(labels)) if weights is None else np.argsort(weights, kind="stable")
    chosen = np.full(n_classes, -1)
    chosen[labels[order]] = order
    is_present = chosen >= 0
    origins = dense(picked(block, chosen.clip(0))) * is_present[:, None]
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


class _Labelled(NamedTuple):
    """A block whose rows all have some weight, and any backend's function that can sum it."""

    block: Block
    labels: Array
    weights: Array | None
    fused: FusedSums | None

    def weights_of(self, where: slice | Array) -> Array | None:
        return None if self.weights is None else self.weights[where]


def _pooled_sums(rows: _Labelled, origins: Array) -> tuple[Array, Array]:
    """Return the (C, d) sums of the rows about their origins, and the sum of their squares."""
    block, labels, weights, fused = rows
    n, d = block.shape
    if fused:
        return fused(block, np.arange(n), labels, weights, origins)
    if is_tensor(block):
        gaps = less_by_class(block, origins, labels)
        return class_sums(gaps, labels, weights, len(origins)), outer_sum(gaps, weights)

    # NumPy copies the rows to shift or weight them, and in runs that takes little memory.
    is_copied = isinstance(block, np.ndarray) and (
        weights is not None or bool(origins.any()) or not block.flags.c_contiguous
    )
    sums = np.zeros(origins.shape)
    squares = None
    for run in spans(n, max(2**20 // d, 4096) if is_copied else n):
        gaps = block[run] if is_copied else block
        if origins.any():
            gaps = less_by_class(gaps, origins, labels[run])
        sums += class_sums(gaps, labels[run], rows.weights_of(run), len(origins))
        products = outer_sum(gaps, rows.weights_of(run))
        squares = products if squares is None else squares + products
    assert squares is not None
    return sums, squares


def _sums_of_one_class(
    rows: _Labelled, members: Array, origin: Array, detail: Detail
) -> Iterator[list[Array]]:
    """Yield the sums and the squares, with any third and fourth moments, of runs of one class."""
    block = rows.block
    d = len(origin)
    if rows.fused and detail != "squares":
        labels = np.zeros_like(members)
        weights = rows.weights_of(members)
        sums, squares = rows.fused(block, members, labels, weights, origin[None], detail == "norms")
        yield [sums[0], squares[:d, :d], squares[d:, :d], squares[d:, d:]]
        return
    # On a CPU a run of rows stays in cache from the subtraction to the last product.
    for run in spans(len(members), len(members) if is_tensor(block) else max(2**17 // d, 1024)):
        gaps = dense(picked(block, members[run]))
        gaps -= to_device(origin, like=gaps)
        weights = rows.weights_of(members[run])
        moments = block_moments(gaps, weights)
        if detail == "classes":
            yield [moments.sums, moments.squares]
            continue
        powers = squared_norms(gaps)[:, None] if detail == "norms" else gaps * gaps
        weighted = powers if weights is None else scaled(powers, to_device(weights, like=gaps))
        yield [moments.sums, moments.squares, weighted.T @ gaps, weighted.T @ powers]


def _separate_sums(rows: _Labelled, origins: Array, detail: Detail) -> list[Array]:
    """Return each class's sums and squares about its origin, and the third and fourth moments."""
    n_classes, d = origins.shape
    n_powers = {"norms": 1, "squares": d}.get(detail, 0)
    sums = zeros((n_classes, d), np.float64, like=origins)
    squares = zeros((n_classes, d, d), np.float64, like=origins)
    third = zeros((n_classes, n_powers, d), np.float64, like=origins)
    fourth = zeros((n_powers, n_powers), np.float64, like=origins)
    # Short integers sort in linear time.
    order = np.argsort(rows.labels.astype(np.min_scalar_type(n_classes)), kind="stable")
    for label, members in enumerate(np.split(order, np.bincount(rows.labels).cumsum()[:-1])):
        if not len(members):
            continue
        totals = (sums[label], squares[label], third[label], fourth)
        for parts in _sums_of_one_class(rows, members, origins[label], detail):
            for total, part in zip(totals, parts, strict=False):
                total += part
    return [sums, squares, third, fourth]


def _moments_about(rows: _Labelled, origins: Array, counts: Array, detail: Detail) -> ClassMoments:
    """Sum the rows about the origins, and move the sums to the classes' means."""
    xp = namespace(origins)
    third = fourth = None
    if detail == "pooled":
        sums, squares = _pooled_sums(rows, origins)
        squares = squares[None]
    else:
        sums, squares, third, fourth = _separate_sums(rows, origins, detail)
    offsets = sums / xp.where(counts > 0, counts, 1)[:, None]
    if detail in ("norms", "squares"):
        about_origins = ClassMoments(counts, origins, offsets, squares, third, fourth)
        third, fourth = shifted_powers(about_origins, -offsets, sums)
    else:
        third = fourth = None
    squares -= outer_products(offsets * xp.sqrt(counts)[:, None], len(squares))
    return ClassMoments(counts, origins, offsets, squares, third, fourth)


def _seems_near_zero(rows: _Labelled, origins: Array) -> bool:
    """Guess from 64 rows of a long block whether it can be multiplied as it lies, with no shift."""
    block = rows.block
    if not isinstance(block, np.ndarray) or len(block) < 2048 or rows.fused:
        return False
    few = slice(None, None, len(block) // 64)
    gaps = less_by_class(block[few], origins, rows.labels[few])  # with twice the classes' variance
    return bool((squared_norms(block[few].T) <= _MOST_LOSS / 4 * squared_norms(gaps.T)).all())


def _no_moments(n_classes: int, d: int, detail: Detail) -> ClassMoments:
    """Return the moments of no rows, which are those of one row of zeros but for its count."""
    origins = np.zeros((n_classes, d))
    one_row = _Labelled(np.zeros((1, d)), np.zeros(1, np.intp), None, None)
    return _moments_about(one_row, origins, np.zeros(n_classes), detail)


def _moments_on_device(
    block: Block, labels: Block, weights: Block | None, n_classes: int, detail: Detail
) -> ClassMoments:
    """Do as `moments_by_class` does, with no array whose shape the host would have to wait for."""
    xp = namespace(block)
    codes = cast(to_device(labels, like=block), np.int64)
    amounts = row_weights(block, weights)
    counts = class_sums(amounts[:, None], codes, None, n_classes)[:, 0]

    # As in `class_origins`, each class's origin is the last of its heaviest rows.
    order = amounts.argsort(stable=True)
    lasts = zeros((n_classes,), np.int64, like=block)
    lasts.scatter_reduce_(0, codes[order], numbered(len(order), like=block), "amax")
    origins = xp.where(counts[:, None] > 0, block[order[lasts]], 0)
    if weights is not None:  # A row without a weight must add nothing, even if it would overflow.
        block = xp.where(amounts[:, None] > 0, block, origins[codes])

    # Only the host can cut the rows into their classes.
    if detail == "pooled":
        rows = _Labelled(block, codes, None if weights is None else amounts, None)
    else:
        rows = _Labelled(block, np.asarray(to_host(labels), np.intp), to_host(weights), None)
    return _moments_about(rows, origins, counts, detail)


def moments_by_class(
    block: Block,
    labels: Block,
    weights: Block | None,
    n_classes: int,
    detail: Detail,
    fused: FusedSums | None,
) -> ClassMoments:
    """Return the moments of a block, whose `labels` number the classes from 0."""
    if is_tensor(block):
        return _moments_on_device(block, labels, weights, n_classes, detail)
    labels = np.asarray(to_host(labels), np.intp)
    weights = to_host(weights)
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        block = picked(block, kept)
        labels = labels[kept]
        weights = weights[kept]
    if not len(labels):
        return _no_moments(n_classes, block.shape[1], detail)

    rows = _Labelled(block, labels, weights, fused)
    counts = np.bincount(labels, weights, n_classes).astype(np.float64)
    origins = class_origins(block, labels, weights, n_classes)
    if detail == "pooled" and _seems_near_zero(rows, origins):
        unshifted = _moments_about(rows, np.zeros_like(origins), counts, detail)
        if (counts @ unshifted.offsets**2 <= _MOST_LOSS * unshifted.scatter[0].diagonal()).all():
            return unshifted
    return _moments_about(rows, origins, counts, detail)


def rows_per_moments_block(width: int, n_classes: int, detail: Detail, is_sparse: bool) -> int:
    """Return enough rows for a block to outweigh the merging of its d × d results."""
    if detail == "pooled" and is_sparse:
        return max(16384, 4 * width)
    about_8_megabytes = min(max(2**20 // width, 4096), 16384)
    if detail == "pooled":
        return about_8_megabytes
    # Each class has a result of its own, and should have about 1,024 rows, within 64 MB in all.
    return max(about_8_megabytes, min(1024 * n_classes, 2**23 // width))
