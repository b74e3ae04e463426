"""Whether rows depend on those before them, as in a process, and for how long.

In a process, a row is nearer to the next row than to the one after that. A table that was sorted,
by a column or by group, also keeps similar rows together. But there the next two rows are about
equally near, and each is an independent sample. Only along a thin curve do the two look alike. A
process then comes back to where it has been, and a sorted table does not.
"""

import math

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances

from ..._arrays import Array, Block, dense, squared_norms
from ..._engines import Rows
from ..sampling import sampled_positions

_MOST_COMPARISONS = 2000
"""So many rows tell a share to within about a point."""

_MOST_CELLS = 2**19
"""A wide table has fewer rows compared, so that each sample takes about 4 MB."""

_FEWEST_COMPARISONS = 200

_MOST_KEYS = 200
"""Of a sparse table, so many columns are tried as keys by which it was sorted."""

_STANDARD_ERRORS = 3
_LEAST_EXCESS = 0.04
"""The nearer row in time must be the nearer one in so many standard errors more than half of the
comparisons, and in this share more. Groups of over a dozen sorted rows stay below that."""

_LAG_STEP = 4
"""The reach of the dependence is found to within this factor."""

_RUN_PER_REACH = 8
"""A run is so many times that reach, so that few of its rows have a neighbour in the fit."""

_SHARE_OF_A_PATH = 0.85
"""Rows never come back if so many are further away after a quarter of the table than after a
sixteenth. For a process that covers its range a few times, that share is about 0.5 to 0.7."""

_FAR_STEPS = 7
"""Stretches lie apart if a row's nearest in another stretch is so many of its steps away."""


class Order:
    """The rows of a table at some ascending positions, as a sequence."""

    def __init__(self, rows: Rows, positions: Array, memory_limit: int) -> None:
        self._rows = rows
        self._positions = positions
        cells = min(_MOST_CELLS, memory_limit // 64)
        fitting = min(cells // rows.shape[1], math.isqrt(memory_limit // 32))
        self._size = int(np.clip(fitting, _FEWEST_COMPARISONS, _MOST_COMPARISONS))
        # Each column counts by its spread over the table, so that the units do not matter.
        sample = self._at(self._starts(0))
        shuffled = sample[np.random.default_rng(0).permutation(sample.shape[0])]
        spreads = abs(sample - shuffled).sum(axis=0)
        self._weights = 1 / np.where(spreads > 0, spreads, 1)

    def _starts(self, lag: int) -> Array:
        """Return a sample of the places that have a row `lag` after them."""
        return sampled_positions(len(self._positions) - lag, None, self._size, seed=0)

    def _at(self, places: Array) -> Block:
        return self._rows.take(self._positions[places])

    def _share_nearer(self, soon: int, late: int) -> tuple[float, float]:
        """Return how often a row is nearer to the one `soon` after it than to the one `late` after.

        The share's standard error comes with it.
        """
        starts = self._starts(late)
        now = self._at(starts)
        to_soon = squared_norms((self._at(starts + soon) - now) * self._weights)
        to_late = squared_norms((self._at(starts + late) - now) * self._weights)
        return (1 + float(np.sign(to_late - to_soon).mean())) / 2, 0.5 / math.sqrt(len(starts))

    def _depends(self, soon: int, late: int) -> bool:
        share, standard_error = self._share_nearer(soon, late)
        return share - 0.5 > max(_STANDARD_ERRORS * standard_error, _LEAST_EXCESS)

    def _is_sorted(self) -> bool:
        """Tell whether some columns, taken in turn as keys, account for most of the order."""
        starts = self._starts(1)
        steps = self._at(starts + 1) - self._at(starts)
        if sparse.issparse(steps):
            steps = steps[:, np.unique(steps.indices)[:_MOST_KEYS]]
        signs = np.sign(dense(steps))
        signs = signs[signs.any(axis=1)]
        few = len(signs) / 2
        while len(signs) > few:
            # A key moves only one way, among the pairs of rows that tie on the keys before it.
            changes = abs(signs).sum(axis=0)
            decided = np.where(abs(signs.sum(axis=0)) == changes, changes, 0)
            if not decided.any():
                return False
            signs = signs[signs[:, decided.argmax()] == 0]
        return True

    def run_length(self, longest: int) -> int:
        """Return how many consecutive rows must be left out together: 1 if they are independent."""
        if longest < 2 or not self._depends(1, 2) or self._is_sorted():
            return 1
        reach = _LAG_STEP
        while _RUN_PER_REACH * reach < longest and self._depends(reach, _LAG_STEP * reach):
            reach *= _LAG_STEP
        return min(_RUN_PER_REACH * reach, longest)

    def never_comes_back(self) -> bool:
        """Tell whether the rows follow one path from end to end, as a sorted curve does."""
        sixteenth = len(self._positions) // 16
        return sixteenth > 1 and self._share_nearer(sixteenth, 4 * sixteenth)[0] > _SHARE_OF_A_PATH

    def has_stretches_apart(self, count: int) -> bool:
        """Tell whether each of `count` stretches of the sequence lies far from all the others."""
        starts = self._starts(1)
        now = self._at(starts)
        steps = squared_norms((self._at(starts + 1) - now) * self._weights)
        centred = now if sparse.issparse(now) else now - now[0]
        distances = euclidean_distances(centred * self._weights, squared=True)
        stretches = starts * count // len(self._positions)
        distances[stretches[:, None] == stretches] = np.inf
        return bool(np.median(distances.min(axis=1)) > _FAR_STEPS**2 * np.median(steps))
