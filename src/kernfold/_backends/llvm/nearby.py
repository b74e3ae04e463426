"""An order of the rows under which most blocks of a narrow kernel's matrix are negligible.

The rows go as the leaves of a k-d tree, after Bentley, Comm. ACM 18 (1975). No value between two
runs of them exceeds that across the gap between their bounding boxes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, spans
from ...kernels._evaluator import KernelEvaluator
from .layout import WIDTH

LEAF = 2 * WIDTH

_BLOCK_ENTRIES = 200_000
"""Python's share of a block, in kernel values."""

_MOST_FEATURES = 32
"""With more, the boxes nearly all touch."""


class Nearby(NamedTuple):
    """The blocks of the lower triangle that matter, once the rows are put in `order`."""

    order: Array
    pairs: list[tuple[slice, slice]]


def has_gaps(evaluator: KernelEvaluator, rows: Block) -> bool:
    """Tell whether the kernel falls as the gap in any feature grows, and the rows suit boxes."""
    falls = evaluator.traits.stationary and evaluator.reduction and evaluator.reduction.power
    return bool(falls) and not sparse.issparse(rows) and rows.shape[1] <= _MOST_FEATURES


def _ordered(rows: Array, index: Array) -> list[Array]:
    """Split at a power of 2 in leaves, so that every aligned run of 2ʲ leaves is a node."""
    if len(index) <= LEAF:
        return [index]
    cut = LEAF << ((len(index) - 1) // LEAF).bit_length() - 1
    widest = rows[index[:: len(index) // 128]].std(axis=0).argmax()
    index = index[np.argpartition(rows[index, widest], cut)]
    return _ordered(rows, index[:cut]) + _ordered(rows, index[cut:])


def _matter(
    evaluator: KernelEvaluator, ends: tuple[Array, Array], i: Array, j: Array, least: float
) -> Array:
    """Tell for pairs of boxes whether a value between them may exceed `least`."""
    low, high = ends
    gaps = np.maximum(np.maximum(low[i] - high[j], low[j] - high[i]), 0)
    about_zero = KernelEvaluator(evaluator.kernel, np.zeros(low.shape[1]), whole=True)
    values = about_zero.tile(about_zero.prepare(gaps), about_zero.prepare(0 * gaps[:1]))
    return ~(values[:, 0] <= least)


def nearby(
    evaluator: KernelEvaluator, rows: Array, negligible: float, longest: int
) -> Nearby | None:
    """Return the blocks that hold every value above `negligible`, if that saves on taking all.

    Their side is the quickest one up to `longest`. The tree is walked down a level at a time, and
    only the children of pairs that matter are looked at.
    """
    n, order = len(rows), np.concatenate(_ordered(rows, np.arange(len(rows))))
    leaves = [end.reduceat(rows[order], np.arange(0, n, LEAF)) for end in (np.minimum, np.maximum)]
    best, least_cost = None, 0.85 * n * n / 2
    side, i, j = LEAF << ((n - 1) // LEAF).bit_length(), np.zeros(1, int), np.zeros(1, int)
    while (side := side // 2) >= LEAF and len(i) * _BLOCK_ENTRIES < least_cost:
        starts = np.arange(0, len(leaves[0]), side // LEAF)
        ends = np.minimum.reduceat(leaves[0], starts), np.maximum.reduceat(leaves[1], starts)
        i, j = (2 * i[:, None] + [0, 0, 1, 1]).ravel(), (2 * j[:, None] + [0, 1, 0, 1]).ravel()
        i, j = (at[(j <= i) & (i < len(starts))] for at in (i, j))
        kept = _matter(evaluator, ends, i, j, negligible)
        i, j = i[kept], j[kept]
        cost = (len(i) - len(starts) / 2) * side**2 + len(i) * _BLOCK_ENTRIES
        if side <= longest and cost < least_cost:
            best, least_cost = (spans(n, side), i, j), cost
    if best is None:
        return None
    cuts, i, j = best
    return Nearby(order, [(cuts[a], cuts[b]) for a, b in zip(i, j, strict=True)])
