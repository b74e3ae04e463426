"""The sets of a small table's rows that are left out, each in turn and in closed form."""

from dataclasses import dataclass

import numpy as np

from ...._arrays import Array
from ...copies import repeats_among_counts
from ...folds import dealt_by_class, first_of_each
from ...sampling import members_of
from .calibration import Tests
from .direct import DirectRegression
from .evidence import Evidence, GaussianTerms, LeftOutSets
from .grouping import MOST_OMITTED, Grouping, Split, balanced, discounted, lack_tests, tempered
from .regression import IndicatorFit
from .table import NO_ROWS, Table

_NOTHING_LEFT = 1e-9
"""A class has lost all its rows if less than this share of its weight is left."""

_LARGE_SET = 0.05
"""Without more than this share of the rows, a fit's values shrink by enough to be corrected."""


@dataclass(frozen=True)
class Omissions:
    """Sets of rows, each of which is left out of a fit of its own.

    Attributes
    ----------
    batches : list of ndarray of shape (sets, size)
        The positions of the rows of all the sets that have one size.
    removed : ndarray of shape (n,)
        The weight that a row takes with it.
    is_tested : ndarray of bool
        For each entry of the batches in turn, whether that row is tested.
    against_grouping : ndarray of shape (C,)
        Which classes the user's grouping could not test, so that their rows are left out singly.
    """

    batches: list[Array]
    removed: Array
    is_tested: Array
    tests: Tests
    against_grouping: Array

    def _sets(self, regression: DirectRegression, ridge: float, values: Array) -> list[LeftOutSets]:
        data = regression.data
        indicators = np.eye(data.n_classes)[data.labels]
        gains = regression.gains(ridge)
        found = []
        for rows in self.batches:
            features = regression.turned_features[rows]
            leverages = (features * gains) @ features.mT + 1 / data.total_weight
            found.append(LeftOutSets(indicators[rows], values[rows], leverages, self.removed[rows]))
        return found

    def values(self, regression: DirectRegression, ridge: float, values: Array) -> Array:
        """Return the tested rows' values without them, given the `values` of the whole fit."""
        counts = regression.data.counts
        found = (sets.values_without(counts) for sets in self._sets(regression, ridge, values))
        return np.vstack([part.reshape(-1, len(counts)) for part in found])[self.is_tested]

    def evidence(self, regression: DirectRegression, fit: IndicatorFit) -> Evidence:
        """Return that of the tested rows, each under the fit without its set."""
        terms = GaussianTerms(fit)
        found = []
        for sets in self._sets(regression, fit.ridge, fit.tested_values):
            evidence = terms.without(sets)
            stretches = _stretches(sets, fit).repeat(sets.weights.shape[1])[:, None]
            found.append([stretches * part for part in evidence])
        return Evidence(*map(np.vstack, zip(*found, strict=True))).of_rows(self.is_tested)


def _stretches(sets: LeftOutSets, fit: IndicatorFit) -> Array:
    """Return how many times larger the whole fit's values are than those without each set.

    Fewer rows are shrunk more by the same ridge. A calibration on them would make up for that, and
    so make the whole fit too sure.
    """
    is_large = sets.weights.sum(axis=1) > _LARGE_SET * fit.counts.sum()
    if not is_large.any():
        return np.ones(len(is_large))
    misses = sets.misses(fit.counts)
    unexplained = np.einsum("gsc,gsc->g", misses, np.linalg.solve(sets.inverse_weighting(), misses))
    left = sets.counts_left(fit.counts)
    scatter = fit.counts @ (1 - fit.shares)
    scatter_left = left.sum(axis=1) - np.vecdot(left, left) / left.sum(axis=1)
    explained = fit.counts @ fit.means.diagonal()
    explained_left = explained + unexplained - (scatter - scatter_left)
    can_tell = is_large & (explained_left > 0)
    ratios = explained / scatter * scatter_left / np.where(can_tell, explained_left, 1)
    return np.where(can_tell, ratios.clip(1, 1 / (1 - MOST_OMITTED)), 1)


def _units(data: Table) -> tuple[Array, Array]:
    """Return a number that the copies of a row share, and the weight that each row takes along.

    A measured row goes whole, with its copies. Where the features are so coarse that rows repeat
    by chance, a weight counts separate observations, and only one of them goes.
    """
    kinds, by_chance = repeats_among_counts(data.rows, data.weights)
    # If the rows of each class are all alike, only their repeats can be left out.
    by_chance |= len(np.unique(kinds * data.n_classes + data.labels)) == data.n_classes
    units = np.where(by_chance, len(kinds) + np.arange(len(kinds)), kinds)
    removed = np.where(by_chance, data.weights.clip(None, 1), data.weights)
    return np.unique(units, return_inverse=True)[1], removed


def _is_known(split: Split, data: Table, removed: Array) -> Array:
    """Tell for each tested row whether the fit keeps some of its class."""
    lost = np.bincount(data.labels[split.omitted], removed[split.omitted], data.n_classes)
    return (lost < (1 - _NOTHING_LEFT) * data.counts)[data.labels[split.tested]]


def _given_splits(data: Table, grouping: Grouping, units: Array) -> list[Split]:
    """Return the user's splits, or folds of whole groups, but for any that omit too much."""
    splits = grouping.splits
    if splits is None:
        assert grouping.groups is not None
        folds = dealt_by_class(data.labels, None, grouping.folds, first_of_each(grouping.groups))
        splits = (Split(rows, rows) for rows in members_of(folds))
    splits = [split.with_copies(units) for split in splits if len(split.tested)]
    shares = 1 / np.bincount(units)[units] / (units.max() + 1)  # Copies count as one row.
    return [split for split in splits if shares[split.omitted].sum() <= MOST_OMITTED]


def _sets_to_leave_out(
    data: Table, grouping: Grouping, units: Array, removed: Array
) -> tuple[list[Split], Array]:
    """Also return which classes are tested against the grouping."""
    singly = np.ones(data.n_classes, bool)
    sets = []
    if grouping.is_given:
        sets = _given_splits(data, grouping, units)
        known = [split.tested[_is_known(split, data, removed)] for split in sets]
        distinct = np.unique(units * data.n_classes + data.labels, return_index=True)[1]
        distinct_known = distinct[
            np.isin(units[distinct], units[np.concatenate([NO_ROWS, *known])])
        ]
        singly = lack_tests(data.labels[distinct_known], np.bincount(data.labels[distinct]))
        sets = [Split(omitted, tested[~singly[data.labels[tested]]]) for omitted, tested in sets]
    sets += [Split(rows, rows[singly[data.labels[rows]]]) for rows in members_of(units)]
    return [split for split in sets if len(split.tested)], singly & grouping.is_given


def _test_weights(data: Table, units: Array, removed: Array) -> Array:
    """Return each row's weight as a test. They sum to Kish's effective number of rows."""
    of_units = np.bincount(units, removed)
    lowering = (tempered(of_units) / of_units)[units]
    weights = data.weights * lowering
    return weights * weights.sum() / (weights @ (of_units[units] * lowering))


def omissions_of(data: Table, grouping: Grouping) -> Omissions:
    """Leave out the splits, or else folds of the groups, or else each row with its copies."""
    units, removed = _units(data)
    weights = _test_weights(data, units, removed)
    if grouping.is_given:
        removed = data.weights  # The user's sets take their rows whole.
    sets, against_grouping = _sets_to_leave_out(data, grouping, units, removed)
    sets.sort(key=lambda split: len(split.omitted))
    batches = [
        np.array([split.omitted for split in sets if len(split.omitted) == size])
        for size in sorted({len(split.omitted) for split in sets})
    ]
    is_tested = np.concatenate([split.is_tested() for split in sets])
    tested = np.concatenate([split.tested for split in sets])
    is_known = np.concatenate([_is_known(split, data, removed) for split in sets])

    # Each class keeps its share of the tests, however often the splits test its rows.
    labels = data.labels[tested]
    totals = np.bincount(data.labels, weights)
    of_tests = balanced(labels, weights[tested] / np.bincount(tested)[tested], totals)
    if grouping.groups is not None and not against_grouping.all():
        of_tests = discounted(of_tests, grouping.groups[tested])
    return Omissions(
        batches, removed, is_tested, Tests(labels, of_tests, is_known), against_grouping
    )
