"""Whether rows depend on those before them, as in a process, and for how long.

In a process, a row is nearer to the next row than to the one after that. A table that was sorted,
by a column or by group, also keeps similar rows together. But there the next two rows are equally
near, and each is an independent sample.
"""

import math

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense, squared_norms
from ..._engines import Rows
from ..sampling import sampled_positions

_MOST_COMPARISONS = 2000
"""So many rows tell a share to within about a point."""

_MOST_CELLS = 2**21
"""A wide table has fewer rows compared, so that each of three samples takes at most 16 MB."""

_FEWEST_COMPARISONS = 200

_STANDARD_ERRORS = 3
_LEAST_EXCESS = 0.04
"""The nearer row in time must be the nearer one in so many standard errors more than half of the
comparisons, and in this share more. Groups of over a dozen sorted rows stay below that."""

_LAG_STEP = 4
"""The reach of the dependence is found to within this factor."""

_RUN_PER_REACH = 8
"""A run is so many times that reach, so that few of its rows have a neighbour in the fit."""


def _triples(rows: Rows, positions: Array, near: int, far: int) -> list[Block]:
    """Return a sample of the rows at `positions`, and those that come `near` and `far` after."""
    fitting = _MOST_CELLS // rows.shape[1]
    size = int(np.clip(fitting, _FEWEST_COMPARISONS, _MOST_COMPARISONS))
    starts = sampled_positions(len(positions) - far, None, size, seed=0)
    return [rows.take(positions[starts + lag]) for lag in (0, near, far)]


def _is_sorted(now: Block, later: Block) -> bool:
    """Tell whether the rows are sorted by one column of measurements, or by all in turn."""
    steps = later - now
    if sparse.issparse(steps):
        steps = steps[:, np.unique(steps.indices)[:_FEWEST_COMPARISONS]]
    signs = np.sign(dense(steps))
    if not signs.any():
        return True
    first_changes = signs[np.arange(len(signs)), abs(signs).argmax(axis=1)]
    signs = np.column_stack([signs, first_changes])
    changes = abs(signs).sum(axis=0)
    is_one_way = abs(signs.sum(axis=0)) == changes
    return bool((is_one_way & (changes > len(signs) / 2)).any())


def _nearer_is_nearer(now: Block, soon: Block, late: Block) -> bool:
    """Tell whether rows lie nearer to those that come `soon` than to those that come `late`."""
    to_soon = soon - now
    to_late = late - now
    # Each column counts by the size of its own steps, so that the units do not matter.
    sizes = abs(to_soon).sum(axis=0) + abs(to_late).sum(axis=0)
    weights = 1 / np.where(sizes > 0, sizes, 1)
    signs = np.sign(squared_norms(to_late * weights) - squared_norms(to_soon * weights))
    standard_error = 0.5 / math.sqrt(len(signs))
    return bool(signs.mean() / 2 > max(_STANDARD_ERRORS * standard_error, _LEAST_EXCESS))


@np.errstate(over="ignore", invalid="ignore", under="ignore")
def run_length(rows: Rows, positions: Array, longest: int) -> int:
    """Return how many consecutive rows must be left out together: 1 if they are independent.

    Only the rows at the ascending `positions` are read, and the result is at most `longest`.
    """
    if longest < 2:
        return 1
    now, soon, late = _triples(rows, positions, 1, 2)
    if _is_sorted(now, soon) or not _nearer_is_nearer(now, soon, late):
        return 1
    reach = _LAG_STEP
    while _RUN_PER_REACH * reach < longest:
        if not _nearer_is_nearer(*_triples(rows, positions, reach, _LAG_STEP * reach)):
            break
        reach *= _LAG_STEP
    return min(_RUN_PER_REACH * reach, longest)
