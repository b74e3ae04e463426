"""The values of a small table's rows under the fits that leave them out, in closed form.

Let H be the matrix of leverages between the rows of a set, and u their weights. If the whole fit
misses their indicators by e, the fit without them misses by (I − H diag(u))⁻¹ e. See Cook and
Weisberg, Residuals and Influence in Regression (1982), chapter 3.
"""

from dataclasses import dataclass

import numpy as np

from ...._arrays import Array
from ...copies import repeats_among_counts
from ...sampling import members_of
from .calibration import Tests
from .direct import DirectRegression
from .grouping import Grouping, Split
from .table import Table

_SAME_WEIGHT = 1e-9
"""A class has lost all its rows if less than this share of its weight is left."""


@dataclass(frozen=True)
class Omissions:
    """Sets of rows, each of which is left out of a fit of its own.

    Attributes
    ----------
    batches : list of ndarray of shape (sets, size)
        The positions of the rows of all the sets that have one size.
    removed : ndarray of shape (n,)
        The weight that a row takes with it. That is all of it, unless it counts repeats by chance.
    is_tested : ndarray of bool
        For each entry of the batches in turn, whether that row is tested.
    other_shares : ndarray of shape (m, C)
        For each test, the classes' shares of the rows that remain.
    """

    batches: list[Array]
    removed: Array
    is_tested: Array
    other_shares: Array
    tests: Tests

    def values(self, regression: DirectRegression, ridge: float, fitted: Array) -> Array:
        """Return the tested rows' values without them, given all the rows' `fitted` values."""
        data = regression.data
        counts = data.counts
        indicators = np.eye(data.n_classes)[data.labels]
        misses = indicators - counts / counts.sum() - fitted
        gains = regression.gains(ridge)
        found = []
        for sets in self.batches:
            features = regression.turned_features[sets]
            if sets.shape[1] == 1:
                leverages = features**2 @ gains + 1 / counts.sum()
                larger_misses = misses[sets] / (1 - leverages * self.removed[sets])[..., None]
            else:
                leverages = (features * gains) @ features.mT + 1 / counts.sum()
                remaining = np.eye(sets.shape[1]) - leverages * self.removed[sets][:, None, :]
                larger_misses = np.linalg.solve(remaining, misses[sets])
            found.append((indicators[sets] - larger_misses).reshape(-1, data.n_classes))
        return np.concatenate(found)[self.is_tested] - self.other_shares


def _sets_to_leave_out(data: Table, grouping: Grouping) -> tuple[list[Split], Array, float]:
    """Return the sets, the weight that each row takes along, and the number of independent rows."""
    weights = data.weights
    kinds, by_chance = repeats_among_counts(data.rows, weights)
    # If the rows of each class are all alike, only their repeats can be left out.
    by_chance |= len(np.unique(kinds * data.n_classes + data.labels)) == data.n_classes
    removed = np.where(by_chance, weights.clip(None, 1), weights)
    # This is Kish's effective size, with the copies of a row as one row.
    of_copies = np.bincount(kinds, np.where(by_chance, 0, weights))
    squares = of_copies @ of_copies + weights[by_chance] @ removed[by_chance]
    size = weights.sum() ** 2 / squares

    if grouping.splits is not None:
        return [split for split in grouping.splits if len(split.tested)], weights, size
    if grouping.groups is not None:
        units = grouping.groups
        removed = weights
    else:
        units = np.where(by_chance, len(kinds) + np.arange(len(kinds)), kinds)
    sets = members_of(np.unique(units, return_inverse=True)[1])
    return [Split(rows, rows) for rows in sets], removed, size


def omissions_of(data: Table, grouping: Grouping) -> Omissions | None:
    """Leave out each of the splits, or else each group, or else each row with its copies.

    Return None if that leaves no row to test whose class stays in the fit.
    """
    sets, removed, size = _sets_to_leave_out(data, grouping)
    most_removed = (1 - _SAME_WEIGHT) * data.total_weight
    sets = [split for split in sets if removed[split.omitted].sum() < most_removed]
    if not sets:
        return None
    sets.sort(key=lambda split: len(split.omitted))
    sizes = np.array([len(split.omitted) for split in sets])
    rows = np.concatenate([split.omitted for split in sets])
    owners = np.repeat(np.arange(len(sets)), sizes)
    batches = [rows[sizes[owners] == count].reshape(-1, count) for count in np.unique(sizes)]
    is_tested = np.ones(len(rows), bool)
    if grouping.splits is not None:
        is_tested = np.concatenate([np.isin(*split) for split in sets])

    counts = data.counts
    remaining = np.tile(counts, (len(sets), 1))
    np.subtract.at(remaining, (owners, data.labels[rows]), removed[rows])
    remaining = remaining[owners[is_tested]]
    tested = rows[is_tested]
    labels = data.labels[tested]
    is_known = remaining[np.arange(len(tested)), labels] > _SAME_WEIGHT * counts[labels]
    if not is_known.any():
        return None
    # A row that several splits test counts once in all.
    weights = data.weights[tested] / np.bincount(tested)[tested] * (size / counts.sum())
    other_shares = remaining / remaining.sum(axis=1, keepdims=True)
    return Omissions(batches, removed, is_tested, other_shares, Tests(labels, weights, is_known))
