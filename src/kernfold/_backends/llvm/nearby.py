"""An order of the rows under which most blocks of a narrow kernel's matrix are negligible.

The rows are ordered as the leaves of a k-d tree, after Bentley, Comm. ACM 18 (1975). Each node of
the tree is then a run of consecutive rows with a bounding box. The kernel falls with distance, so
its value across the gap between two boxes bounds every value in the block of those two nodes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, spans
from ...kernels._evaluator import KernelEvaluator
from .layout import WIDTH

LEAF = 2 * WIDTH
"""The rows of a leaf, which is the side of the smallest block."""

_BLOCK_ENTRIES = 200_000
"""Python's overhead for one block, as the number of kernel values that take as long."""

_MOST_FEATURES = 32
"""With more features than this, nearly all the boxes touch."""

_SAMPLED_ROWS = 128
"""About so many rows of a node suffice to tell along which feature it spreads most."""

_MOST_COST = 0.85
"""Blocks are skipped only if that brings the cost below this share of the whole triangle's."""


class Nearby(NamedTuple):
    """The blocks of the lower triangle that matter, once the rows are put in `order`."""

    order: Array
    pairs: list[tuple[slice, slice]]
    """The rows and the columns of each block."""


class _Boxes(NamedTuple):
    """The bounding boxes of consecutive runs of rows: the least and greatest of each feature."""

    low: Array
    high: Array

    def merged(self, count: int) -> "_Boxes":
        """Return the box around each `count` consecutive boxes."""
        starts = np.arange(0, len(self.low), count)
        return _Boxes(np.minimum.reduceat(self.low, starts), np.maximum.reduceat(self.high, starts))

    def gaps(self, i: Array, j: Array) -> Array:
        """Return the gap in each feature between boxes `i` and `j`. It is 0 where they overlap."""
        gaps = np.maximum(self.low[i] - self.high[j], self.low[j] - self.high[i])
        return np.maximum(gaps, 0)


def has_gaps(evaluator: KernelEvaluator, rows: Block) -> bool:
    """Tell whether gaps between bounding boxes can bound this kernel's values on these rows.

    The kernel must fall as the difference in any feature grows, and the rows must be dense and
    have few features.
    """
    reduction = evaluator.reduction
    if not (evaluator.traits.stationary and reduction and reduction.power):
        return False
    return not sparse.issparse(rows) and rows.shape[1] <= _MOST_FEATURES


def _root_size(n: int) -> int:
    """Return the least number of rows, in a power of 2 of leaves, that is at least `n`."""
    depth = ((n - 1) // LEAF).bit_length()
    return LEAF * 2**depth


def _leaves(rows: Array, index: Array) -> list[Array]:
    """Return the positions of the rows in each leaf of the k-d tree of ``rows[index]``.

    A node's first child gets a power of 2 of leaves, and not half of the rows. So every run of 2ʲ
    leaves that starts at a multiple of 2ʲ is a node.
    """
    if len(index) <= LEAF:
        return [index]
    sample = index[:: len(index) // _SAMPLED_ROWS]
    widest = rows[sample].std(axis=0).argmax()
    cut = _root_size(len(index)) // 2
    index = index[np.argpartition(rows[index, widest], cut)]
    return _leaves(rows, index[:cut]) + _leaves(rows, index[cut:])


def _children(i: Array, j: Array, count: int) -> tuple[Array, Array]:
    """Return the quarters of blocks (i, j) that lie in the lower triangle of `count` nodes."""
    i = (2 * i[:, None] + [0, 0, 1, 1]).ravel()
    j = (2 * j[:, None] + [0, 1, 0, 1]).ravel()
    inside = (j <= i) & (i < count)
    return i[inside], j[inside]


def _values_across(evaluator: KernelEvaluator, gaps: Array) -> Array:
    """Return the kernel's value, with its constant, between points that are `gaps` apart."""
    about_zero = KernelEvaluator(evaluator.kernel, np.zeros(gaps.shape[1]), True)
    origin = 0 * gaps[:1]
    return about_zero.tile(about_zero.prepare(gaps), about_zero.prepare(origin))[:, 0]


def nearby(
    evaluator: KernelEvaluator, rows: Array, negligible: float, longest: int
) -> Nearby | None:
    """Return the blocks that hold every value above `negligible`, or None if that saves little.

    The tree is walked down a level at a time, and only the quarters of blocks that matter are
    looked at. Smaller blocks skip more values and cost more overhead, so the level that is chosen
    is the cheapest of those whose blocks have a side of at most `longest`.
    """
    n = len(rows)
    order = np.concatenate(_leaves(rows, np.arange(n)))
    ordered = rows[order]
    leaf_boxes = _Boxes(ordered, ordered).merged(LEAF)

    best = None
    least_cost = _MOST_COST * n * n / 2
    # Block (i, j) pairs two nodes of `side` rows. The walk starts with the root and itself.
    side = _root_size(n)
    i = np.zeros(1, int)
    j = np.zeros(1, int)
    # Blocks grow in number from level to level, so stop once their overhead alone is too much.
    while side > LEAF and len(i) * _BLOCK_ENTRIES < least_cost:
        side //= 2
        boxes = leaf_boxes.merged(side // LEAF)
        nodes = len(boxes.low)
        i, j = _children(i, j, nodes)
        skipped = _values_across(evaluator, boxes.gaps(i, j)) <= negligible
        i = i[~skipped]
        j = j[~skipped]
        values = (len(i) - nodes / 2) * side**2  # a block on the diagonal counts half
        cost = values + len(i) * _BLOCK_ENTRIES
        if side <= longest and cost < least_cost:
            best = side, i, j
            least_cost = cost
    if best is None:
        return None
    side, i, j = best
    cuts = spans(n, side)
    return Nearby(order, [(cuts[row], cuts[column]) for row, column in zip(i, j, strict=True)])
