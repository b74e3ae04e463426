"""The rows of a large table on which the search fits, and those that it holds out."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...._arrays import Array
from ...copies import find_copies
from ...nystrom import memory
from ...sampling import UNUSUAL_SEED, members_of, stratified_positions
from .calibration import Tests
from .grouping import MOST_OMITTED, Grouping, Split, balanced, discounted, lack_tests, tempered
from .request import Request
from .solvers import MOST_DIRECT
from .table import NO_ROWS, Table

MOST_TUNING_ROWS = 100_000
"""The search uses at most so many rows, so that its time does not grow with the table."""

_ROWS_PER_LANDMARK = 8
"""It uses more if a rank was given, and that would leave fewer rows than this for each landmark."""

_TUNING_ROWS_OF_A_CLASS = 50
"""A rare class has about so many of those rows, or all of its own."""

_MOST_TESTED = 10_000
"""So many rows measure an accuracy of 90% within 0.3 points."""

_MOST_TESTED_VALUES = 2**21
"""Calibration takes a few dozen passes over the tested rows' values, one for each class."""

_SPLITS_COMPARED = 10
"""Of so many of the user's splits, the one that tests most classes and fits most rows is taken."""


@dataclass(frozen=True)
class HeldOut:
    """The table on which the search works.

    Attributes
    ----------
    data : Table
        A row held out has the weight 0. The others give each class its share of the whole table.
    tested : ndarray of shape (m,)
        Ascending positions in `data`.
    weights : ndarray
        Those that its rows have in the whole table.
    groups : ndarray or None
        Those of its rows.
    against_grouping : ndarray of shape (C,)
        Which classes the user's grouping could not test, so that their rows are held out singly.
    """

    data: Table
    tested: Array
    tests: Tests
    weights: Array
    groups: Array | None
    against_grouping: Array

    def thinned(self, size: int) -> Table:
        """Return `data` with about so many rows fitted, which stand for all the others."""
        data = self.data
        fitted = np.flatnonzero(data.weights)
        if len(fitted) <= size:
            return data
        kept = fitted[stratified_positions(data.labels[fitted], size, _TUNING_ROWS_OF_A_CLASS)]
        weights = np.zeros(len(data.weights))
        weights[kept] = balanced(data.labels[kept], data.weights[kept], data.counts)
        return Table.of(data.rows, data.labels, weights, data.n_classes)


def _tuning_rows(table: Table, rank: int | None, most_fetched: int) -> tuple[Table, Array]:
    size = max(MOST_TUNING_ROWS, _ROWS_PER_LANDMARK * (rank or 0))
    if not table.rows.in_process:
        size = min(size, most_fetched)
    return table.drawn(
        max(size, 2 * _TUNING_ROWS_OF_A_CLASS * table.n_classes), _TUNING_ROWS_OF_A_CLASS
    )


def _one_of(splits: Iterable[Split], labels: Array, units: Array, wanted: int) -> Split:
    """Return the best of the user's first splits, joined with others if it tests too few rows."""

    def faults(split: Split) -> tuple[int, int]:
        return lack_tests(labels[split.tested], np.bincount(labels)).sum(), len(split.omitted)

    most_omitted = MOST_OMITTED * len(labels)
    remaining = (split.with_copies(units) for split in splits)
    first = sorted(itertools.islice(remaining, _SPLITS_COMPARED), key=faults)
    omitted = tested = NO_ROWS
    for split in itertools.chain(first, remaining):
        joined = np.union1d(omitted, split.omitted)
        if len(joined) <= most_omitted:
            omitted = joined
            tested = np.union1d(tested, split.tested)
        if len(tested) >= wanted:
            break
    return Split(omitted, tested)


def _one_fold(labels: Array, groups: Array, share: float) -> Array:
    """Return the rows of a share of each class's groups, and of the groups with several classes."""
    _, firsts, numbers, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    strata = labels[firsts].astype(int)
    strata[numbers[labels != strata[numbers]]] = labels.max() + 1
    random = np.random.default_rng(UNUSUAL_SEED)
    is_held = np.zeros(len(firsts), bool)
    for members in members_of(strata):
        if len(members) < 2:
            continue
        # In a random order, but with any group that holds most of the stratum at the end.
        members = random.permutation(members)
        members = members[np.argsort(sizes[members] > sizes[members].sum() / 2, kind="stable")]
        taken = sizes[members].cumsum()
        count = np.abs(taken[:-1] - share * taken[-1]).argmin() + 1
        is_held[members[:count]] = True
    return np.flatnonzero(is_held[numbers])


def _split(data: Table, grouping: Grouping, most_tested: int) -> tuple[Split, Array]:
    """Return the rows to hold out, and which classes are tested against the user's grouping."""
    labels = data.labels
    n = len(labels)
    units = find_copies(data.rows).originals
    if units is None or len(np.unique(units * data.n_classes + labels)) == data.n_classes:
        units = np.arange(n)  # If the rows of each class are all alike, only repeats can be tested.
    share = min(1 / grouping.folds, most_tested / n)
    split = Split(NO_ROWS, NO_ROWS)
    if grouping.splits is not None:
        split = _one_of(grouping.splits, labels, units, wanted=min(most_tested, n // 10))
    elif grouping.groups is not None:
        held = _one_fold(labels, grouping.groups, share)
        split = _one_of([Split(held, held)], labels, units, wanted=1)

    # A class that would lose all its rows, or have too few tested, is held out row by row.
    singly = lack_tests(labels[split.tested], data.sizes)
    singly |= np.bincount(labels[split.omitted], minlength=data.n_classes) == data.sizes
    held = _one_fold(labels, units, share)
    held = held[singly[labels[held]]]
    joined = (np.union1d(rows[~singly[labels[rows]]], held) for rows in split)
    return Split(*joined), singly & grouping.is_given


def held_out_of(table: Table, grouping: Grouping, request: Request, width: float) -> HeldOut:
    """Divide a table, whose rows each store about `width` numbers."""
    room = request.memory_limit / 4
    data, positions = _tuning_rows(table, request.rank, int(room / 8 / max(width, 1)))
    labels = data.labels
    weights = data.weights
    grouping = grouping.among(positions)

    most_tested = min(_MOST_TESTED, _MOST_TESTED_VALUES // table.n_classes)
    most_landmarks = min(
        MOST_DIRECT + table.n_classes, memory.most_landmarks(request.memory_limit, width)
    )
    with_room = int(room / 16 / most_landmarks)  # The direct solver holds their features twice.
    most_tested = max(min(most_tested, with_room), 2 * table.n_classes)
    split, against_grouping = _split(data, grouping, most_tested)
    is_fitted = np.ones(len(labels), bool)
    is_fitted[split.omitted] = False
    is_fitted |= np.bincount(labels, is_fitted)[labels] == 0  # Every class must be fitted.
    tested = split.tested[~is_fitted[split.tested]]
    if len(tested) > 2 * most_tested:
        tested = tested[stratified_positions(labels[tested], most_tested, least=1)]

    shares = table.counts / table.total_weight
    fitted = balanced(labels, weights * is_fitted, shares * weights[is_fitted].sum())
    tested_shares = shares * np.bincount(labels, tempered(weights)) / data.counts
    of_tests = balanced(labels[tested], tempered(weights[tested]), tested_shares)
    of_tests *= of_tests.sum() / (of_tests @ of_tests)  # to sum to Kish's effective number of rows
    if grouping.groups is not None and not against_grouping.all():
        of_tests = discounted(of_tests, grouping.groups[tested])
    return HeldOut(
        Table.of(data.rows, labels, fitted, table.n_classes),
        tested,
        Tests(labels[tested], of_tests, np.ones(len(tested), bool)),
        weights,
        grouping.groups,
        against_grouping,
    )
