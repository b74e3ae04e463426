"""The rows of a large table on which the search fits, and those that it holds out."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...._arrays import Array
from ...copies import find_copies
from ...nystrom import memory
from ...sampling import UNUSUAL_SEED, members_of
from .calibration import Tests
from .grouping import Grouping, Split, independent_rows
from .request import Request
from .solvers import MOST_DIRECT
from .table import Table

MOST_TUNING_ROWS = 100_000
"""The search uses at most so many rows, so that its time does not grow with the table."""

_ROWS_PER_LANDMARK = 8
"""It uses more if a rank was given, and that would leave fewer rows than this for each landmark."""

_FEWEST_OF_A_CLASS = 50
"""A rare class has about so many of those rows, or all of its own."""

_MOST_TESTED = 10_000
"""So many rows measure an accuracy of 90% within 0.3 points."""

_MOST_TESTED_VALUES = 2**21
"""Calibration takes a few dozen passes over the tested rows' values, one for each class."""

_SPLITS_COMPARED = 10
"""Of so many of the user's splits, the one that fits the most rows is taken."""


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
    """

    data: Table
    tested: Array
    tests: Tests
    weights: Array
    groups: Array | None


def _tuning_rows(table: Table, rank: int | None, most_fetched: int) -> tuple[Table, Array]:
    size = max(MOST_TUNING_ROWS, _ROWS_PER_LANDMARK * (rank or 0))
    if not table.rows.in_process:
        size = min(size, most_fetched)
    return table.drawn(max(size, 2 * _FEWEST_OF_A_CLASS * table.n_classes), _FEWEST_OF_A_CLASS)


def _one_of(splits: Iterable[Split], n: int, wanted: int) -> Split:
    """Return one of the user's splits, joined with others if it tests under `wanted` rows."""
    remaining = iter(splits)
    first = sorted(itertools.islice(remaining, _SPLITS_COMPARED), key=lambda s: len(s.omitted))
    omitted = tested = np.empty(0, int)
    for split in itertools.chain(first, remaining):
        joined = np.union1d(omitted, split.omitted)
        if len(tested) >= wanted or (len(tested) and len(joined) > n / 2):
            break
        omitted = joined
        tested = np.union1d(tested, split.tested)
    return Split(omitted, tested)


def _one_fold(labels: Array, units: Array, share: float) -> Split:
    """Hold out a share of the units of each class, and of those that have several classes."""
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    strata = labels[firsts].astype(int)
    strata[units[labels != strata[units]]] = labels.max() + 1
    random = np.random.default_rng(UNUSUAL_SEED)
    is_held = np.zeros(len(firsts), bool)
    for members in members_of(strata):
        if len(members) > 1:
            count = max(round(share * len(members)), 1)
            is_held[random.choice(members, count, replace=False)] = True
    if not is_held.any():  # Then take the first unit with a class that another unit has too.
        of_class = np.zeros(len(np.bincount(labels)), int)
        of_class[labels] = units
        is_held[units[units != of_class[labels]][:1]] = True
    held = np.flatnonzero(is_held[units])
    return Split(held, held)


def _balanced(labels: Array, weights: Array, wanted: Array) -> Array:
    """Scale the weights of each class, so that they sum to what is wanted."""
    return weights * wanted[labels] / np.bincount(labels, weights)[labels]


def held_out_of(table: Table, grouping: Grouping, request: Request, width: float) -> HeldOut:
    """Divide a table, whose rows each store about `width` numbers."""
    room = request.memory_limit / 4
    data, positions = _tuning_rows(table, request.rank, int(room / 8 / max(width, 1)))
    n = len(positions)
    labels = data.labels
    weights = data.weights
    grouping = grouping.among(positions)

    most_tested = min(_MOST_TESTED, _MOST_TESTED_VALUES // table.n_classes)
    most_landmarks = min(
        MOST_DIRECT + table.n_classes, memory.most_landmarks(request.memory_limit, width)
    )
    with_room = int(room / 16 / most_landmarks)  # The direct solver holds their features twice.
    most_tested = max(min(most_tested, with_room), 2 * table.n_classes)
    if grouping.splits is not None:
        split = _one_of(grouping.splits, n, wanted=min(most_tested, n // 10))
    else:
        units = find_copies(data.rows).originals if grouping.groups is None else grouping.groups
        share = min(1 / grouping.folds, most_tested / n)
        split = _one_fold(labels, np.arange(n) if units is None else units, share)
        if not len(split.tested) and not grouping.is_given:  # The rows of each class are alike.
            split = _one_fold(labels, np.arange(n), share)

    # A class that would lose all its rows keeps them, and is not tested.
    is_fitted = np.ones(n, bool)
    is_fitted[split.omitted] = False
    is_fitted |= np.bincount(labels, is_fitted)[labels] == 0
    tested = split.tested[~is_fitted[split.tested]]
    if not len(tested):
        raise grouping.refusal()
    if len(tested) > 2 * most_tested:
        tested = np.sort(
            np.random.default_rng(UNUSUAL_SEED).choice(tested, most_tested, replace=False)
        )

    shares = table.counts / table.total_weight
    fitted = _balanced(labels, weights * is_fitted, shares * weights[is_fitted].sum())
    of_tests = _balanced(labels[tested], weights[tested], shares)
    of_tests *= independent_rows(of_tests) / of_tests.sum()
    tests = Tests(labels[tested], of_tests, np.ones(len(tested), bool))
    return HeldOut(
        Table.of(data.rows, labels, fitted, table.n_classes),
        tested,
        tests,
        weights,
        grouping.groups,
    )
