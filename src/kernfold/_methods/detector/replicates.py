"""Finding replicates: a few rows that lie far closer to each other than to any other row.

Among rows that are drawn independently in D dimensions, the logarithm of the ratio between the
distances of a row's neighbours j + 1 and j is exponential, with mean 1 / (j D): see Levina and
Bickel, "Maximum likelihood estimation of intrinsic dimension" (NeurIPS 2004). A row's replicates
are the neighbours before a ratio that is far too large for that.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import euclidean_distances

from ..._arrays import Array, Block, spans, to_device, to_host
from ..._engines import Rows
from ..folds import first_of_each
from ..sampling import UNUSUAL_SEED

_LARGEST_SET = 50
_FEWEST_SETS = 10
"""Sets of more rows than the first number, or fewer sets than the second, are plainly clusters."""

_LEAST_RATIO = 1.25
_SURPRISE = 4
"""A gap is a ratio of at least the first number, whose logarithm is so many times its mean."""

_MOST_MERGED = 3
"""A set may have so many times the rows that one of its members counts as near. The near rows of a
grid, or of a smooth path, form a far longer chain."""

_LEAST_SHARE = 0.5
"""A table has replicates if this share of its outer rows do. Those rows set a detector's limit, so
a smaller share would less than double its false alarms."""

_MOST_SLAB_ROWS = 2000
"""Replicates are looked for among so many rows at a time, so that the cost is linear."""


class Replicates(NamedTuple):
    """Sets of rows."""

    firsts: Array
    """For each row, the position of the first in its set, which may be its own."""
    share: float
    """The share of the outer rows that are in a set of several, less its standard error."""
    size: int
    """The usual size of those sets."""


def _neighbours(block: Block, count: int) -> tuple[Array, Array]:
    """Return the places of each row's nearest others, and the logarithms of their distances."""
    if not sparse.issparse(block):
        block = block - np.median(block, axis=0)
    largest = abs(block).max()
    squares = euclidean_distances(block / largest if largest else block, squared=True)
    np.fill_diagonal(squares, np.inf)
    nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
    squares = np.take_along_axis(squares, nearest, axis=1)
    nearest = np.take_along_axis(nearest, squares.argsort(axis=1), axis=1)
    return nearest, np.log(np.sort(squares, axis=1).clip(1e-14)) / 2


def _near_counts(logarithms: Array) -> Array:
    """Return how many of each row's neighbours come before a gap, or 0 if there is none."""
    gaps = np.diff(logarithms, axis=1)  # Column j - 1 is the gap after neighbour j.
    counts = gaps.argmax(axis=1) + 1
    widest = gaps.max(axis=1)
    # The other gaps, each times its j, have the mean 1 / D.
    others = gaps @ np.arange(1, gaps.shape[1] + 1) - widest * counts
    inverse_dimension = others.mean() / (gaps.shape[1] - 1)
    is_gap = (widest > np.log(_LEAST_RATIO)) & (widest * counts > _SURPRISE * inverse_dimension)
    return np.where(is_gap, counts, 0)


def _replicates_in(block: Block) -> Replicates:
    n = block.shape[0]
    largest = min(_LARGEST_SET, n // _FEWEST_SETS)
    if largest < 3:
        return Replicates(np.arange(n), 0.0, 1)
    nearest, logarithms = _neighbours(block, largest)
    counts = _near_counts(logarithms)

    # The rows that have a gap are joined to the neighbours before it.
    rows, ranks = np.nonzero(np.arange(largest) < counts[:, None])
    links = sparse.coo_array((np.ones(len(rows)), (rows, nearest[rows, ranks])), (n, n))
    sets = connected_components(links, directed=False)[1]
    sizes = np.bincount(sets)[sets]
    is_member = (counts > 0) & (sizes <= _MOST_MERGED * (counts + 1))
    firsts = np.where(np.isin(sets, sets[is_member]), first_of_each(sets), np.arange(n))

    is_outer = logarithms[:, -1] >= np.quantile(logarithms[:, -1], 0.75)
    size = int(np.median(counts[is_member])) + 1 if is_member.any() else 1
    standard_error = 0.5 / np.sqrt(is_outer.sum())
    return Replicates(firsts, float(is_member[is_outer].mean() - standard_error), size)


def _shadows(direction: Array, block: Block) -> Block:
    return block @ to_device(direction, like=block)


def _slabs(rows: Rows, positions: Array, size: int) -> list[Array]:
    """Cut the rows at `positions` into slabs of up to `size`, with the middle slab first.

    The slabs follow each other along a random direction, on which replicates stay close.
    """
    if len(positions) <= size:
        return [positions]
    direction = np.random.default_rng(UNUSUAL_SEED).standard_normal(rows.shape[1])
    work = functools.partial(_shadows, direction)
    shadows = to_host(rows.map(work, step=rows.reading_step, width=None, dtype=np.float64))
    in_order = positions[np.argsort(shadows[positions], kind="stable")]
    slabs = [np.sort(in_order[cut]) for cut in spans(len(positions), size)]
    middle = (len(slabs) - 1) // 2
    return [slabs[middle], *slabs[:middle], *slabs[middle + 1 :]]


def find_replicates(rows: Rows, positions: Array, memory_limit: int) -> Replicates | None:
    """Return the sets among the distinct rows at `positions`, or None if few rows are in one."""
    by_rows = np.inf if rows.sparse else memory_limit / (32 * rows.shape[1])
    size = int(np.clip(min(np.sqrt(memory_limit / 32), by_rows), 100, _MOST_SLAB_ROWS))
    middle, *others = _slabs(rows, positions, size)
    found = _replicates_in(rows.take(middle))
    if found.share < _LEAST_SHARE:
        return None
    firsts = np.arange(rows.shape[0])
    firsts[middle] = middle[found.firsts]
    for slab in others:
        firsts[slab] = slab[_replicates_in(rows.take(slab)).firsts]
    return found._replace(firsts=firsts)
