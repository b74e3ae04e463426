"""Finding replicates: a few rows that lie far closer to each other than to any other row.

Among rows that are drawn independently in D dimensions, the logarithm of the ratio between the
distances of a row's neighbours j + 1 and j is exponential, with mean 1 / (j D): see Levina and
Bickel, "Maximum likelihood estimation of intrinsic dimension" (NeurIPS 2004). A row's replicates
are the neighbours before a ratio that is far too large for that.
"""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances

from ..._arrays import Array, Block, spans, to_device, to_host
from ..._engines import Rows
from ..sampling import UNUSUAL_SEED

MOST_REPLICATES = 10
"""More rows than this are taken for a cluster, from which new rows will come too."""

_LEAST_RATIO = 1.5
_SURPRISE = 6
"""A gap is a ratio of at least the first number, whose logarithm is so many times its mean."""

_LEAST_SHARE = 0.25
"""If fewer of the rows have replicates, they raise the rate of false alarms by under a third."""

_MOST_SLAB_ROWS = 2000
"""Replicates are looked for among so many rows at a time, so that the cost is linear."""


def _squared_distances(block: Block) -> Array:
    if not sparse.issparse(block):
        block = block - np.median(block, axis=0)
    largest = abs(block).max()
    return euclidean_distances(block / largest if largest else block, squared=True)


def _firsts_in(block: Block) -> Array:
    """Return for each row the place of the first among its replicates, which may be its own."""
    own = np.arange(block.shape[0])
    if len(own) <= 2 * MOST_REPLICATES:
        return own
    distances = _squared_distances(block)
    distances[own, own] = -1  # A row is its own neighbour 0.
    nearest = np.argpartition(distances, MOST_REPLICATES, axis=1)[:, : MOST_REPLICATES + 1]
    nearest_distances = np.take_along_axis(distances, nearest, axis=1)
    nearest = np.take_along_axis(nearest, nearest_distances.argsort(axis=1), axis=1)
    logarithms = np.log(np.sort(nearest_distances, axis=1)[:, 1:].clip(1e-14)) / 2

    # Column j - 1 is the gap after neighbour j. Without the largest, the gaps give 1 / D.
    gaps = np.diff(logarithms, axis=1)
    neighbours = np.arange(1, MOST_REPLICATES)
    counts = gaps.argmax(axis=1) + 1
    widest = gaps.max(axis=1)
    inverse_dimension = (gaps @ neighbours - widest * counts).mean() / (len(neighbours) - 1)
    is_gap = (widest > np.log(_LEAST_RATIO)) & (widest * counts > _SURPRISE * inverse_dimension)
    counts = np.where(is_gap, counts, 0)

    # The rows of a set must all name the same set. Along a smooth path they would form a chain.
    is_member = np.arange(MOST_REPLICATES + 1) <= counts[:, None]
    firsts = np.where(is_member, nearest, len(own)).min(axis=1)
    agrees = (firsts[nearest] == firsts[:, None]) & (counts[nearest] == counts[:, None])
    return np.where((agrees | ~is_member).all(axis=1), firsts, own)


def _share_with_replicates(firsts: Array) -> float:
    return float((np.bincount(firsts)[firsts] > 1).mean())


class _Shadow:
    """Each row's place along a random direction, on which replicates stay close."""

    def __init__(self, width: int) -> None:
        self._direction = np.random.default_rng(UNUSUAL_SEED).standard_normal(width)

    def __call__(self, block: Block) -> Block:
        return block @ to_device(self._direction, like=block)


def _slabs(rows: Rows, positions: Array, size: int) -> list[Array]:
    """Cut the rows at `positions` into slabs of up to `size`, with the middle slab first."""
    if len(positions) <= size:
        return [positions]
    work = _Shadow(rows.shape[1])
    shadows = to_host(rows.map(work, step=rows.reading_step, width=None, dtype=np.float64))
    in_order = positions[np.argsort(shadows[positions], kind="stable")]
    slabs = [np.sort(in_order[cut]) for cut in spans(len(positions), size)]
    middle = (len(slabs) - 1) // 2
    return [slabs[middle], *slabs[:middle], *slabs[middle + 1 :]]


@np.errstate(over="ignore", invalid="ignore", under="ignore")
def find_replicates(rows: Rows, positions: Array, memory_limit: int) -> Array | None:
    """Return for each row the position of the first among its replicates, or None if few have any.

    Only the rows at `positions`, which must be distinct, can be replicates.
    """
    fitting = min(np.sqrt(memory_limit / 32), memory_limit / (32 * rows.shape[1]))
    size = int(np.clip(_MOST_SLAB_ROWS if rows.sparse else fitting, 100, _MOST_SLAB_ROWS))
    found = np.arange(rows.shape[0])
    for number, slab in enumerate(_slabs(rows, positions, size)):
        firsts = _firsts_in(rows.take(slab))
        if not number and _share_with_replicates(firsts) < _LEAST_SHARE:
            return None
        found[slab] = slab[firsts]
    return found
