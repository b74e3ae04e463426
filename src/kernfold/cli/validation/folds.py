"""Which rows are held out together. A fold is an array of positions among the training rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._arrays import Array
from ..._methods.copies import is_original
from ..._methods.folds import class_order, dealt_in_turn
from ..._methods.sampling import members_of
from ..errors import UsageError

FOLDS = 5

_MOST_FITS = 5000
"""More folds than this would take too long, and measure the accuracy no better than ten."""

_MOST_ROWS_TO_FOLD = 50_000
"""In a longer table, one split holds out rows enough, and takes one refit in place of five."""

_MOST_HELD_ROWS = 100_000
"""So many rows measure an accuracy with a standard error of under 0.2 points."""

_MOST_HELD_CELLS = 2**23
"""The features or the probabilities of the rows in one split: 64 MB."""


@dataclass(frozen=True)
class Scheme:
    """A way to cross-validate.

    Attributes
    ----------
    name : str
        What the report calls it.
    folds : list of ndarray
        The rows that each refit leaves out.
    closed_form : bool
        Whether the rows in no fold are left out one at a time, by a formula that needs no refit.
    """

    name: str
    folds: list[Array]
    closed_form: bool = False


def distinct_classes(y: Array, originals: Array | None) -> Array:
    """Return the classes of the rows that are no copies. Folds are dealt from those rows alone."""
    return y if originals is None else y[is_original(originals)]


def with_copies(scheme: Scheme, originals: Array | None) -> Scheme:
    """Turn folds of the original rows into folds of all rows: a copy joins its original."""
    if originals is None:
        return scheme
    positions = np.flatnonzero(is_original(originals))
    untested = len(scheme.folds)
    fold_of = np.full(len(originals), untested)
    for number, fold in enumerate(scheme.folds):
        fold_of[positions[fold]] = number
    return Scheme(scheme.name, members_of(fold_of[originals])[:untested])


def sets_of_copies(originals: Array, most: int) -> list[Array]:
    """Return a fold for each row that has copies, with them, or at most `most` shared folds."""
    rows = np.flatnonzero(np.bincount(originals)[originals] > 1)
    sets = np.unique(originals[rows], return_inverse=True)[1]
    return [rows[members] for members in members_of(sets % most)]


def joined_by_copies(groups: Array, originals: Array) -> Array:
    """Make one group of those that share copies of a row, unless it would have most of the rows."""
    count = int(groups.max()) + 1
    links = sparse.coo_array((np.ones(len(groups)), (groups, groups[originals])), (count, count))
    joined = connected_components(links, directed=False)[1][groups]
    return groups if 2 * np.bincount(joined).max() > len(groups) else joined


def copies_outside(fold: Array, originals: Array | None) -> Array:
    """Return the rows that are not in a fold, but equal a row that is. No fit may see them."""
    if originals is None:
        return fold[:0]
    alike = np.isin(originals, originals[fold])
    alike[fold] = False
    return np.flatnonzero(alike)


def usual_scheme(y: Array, counts: Array, width: int) -> Scheme:
    """Return five folds, or one split of a long table, such that every class keeps two rows."""
    n = len(y)
    if n <= _MOST_ROWS_TO_FOLD:
        order = _shuffled_by_class(y)
        can_be_spared = counts[y[order]] > 2
        folds = _dealt(order[can_be_spared], FOLDS)
        return Scheme(f"{len(folds)}-fold cross-validation", folds)
    rows_that_fit = max(_MOST_HELD_CELLS // max(width, len(counts)), 1000)
    size = min(n // FOLDS, _MOST_HELD_ROWS, rows_that_fit)
    held = np.sort(np.random.default_rng(0).choice(n, size, replace=False))
    keeps_two = counts - np.bincount(y[held], minlength=len(counts)) >= 2
    return Scheme("one random split", [held[keeps_two[y[held]]]])


def _shuffled_by_class(y: Array) -> Array:
    """Return the rows class by class, and in a fixed random order within each class."""
    order = np.random.default_rng(0).permutation(len(y))
    return order[class_order(y[order])]


def _dealt(order: Array, count: int) -> list[Array]:
    """Return the rows that `dealt_in_turn` puts in each fold, in the order of dealing."""
    return [order[i::count] for i in range(min(count, len(order)))]


def _commonest_classes(y: Array, groups: Array) -> tuple[Array, Array]:
    """Return the distinct groups, ascending, and the commonest class in each."""
    # One integer for each pair of a group and a class sorts much faster than two columns.
    n_classes = int(y.max()) + 1
    pairs, sizes = np.unique(groups.astype(np.int64) * n_classes + y, return_counts=True)
    group_of_pair, class_of_pair = np.divmod(pairs, n_classes)
    largest_first = np.lexsort((-sizes, group_of_pair))
    distinct_groups, firsts = np.unique(group_of_pair[largest_first], return_index=True)
    return distinct_groups, class_of_pair[largest_first][firsts]


def group_folds(y: Array, groups: Array, count: int) -> list[Array]:
    """Deal whole groups, each by its commonest class. The order of the rows plays no part."""
    distinct_groups, classes = _commonest_classes(y, groups)
    fold_of_group = dealt_in_turn(_shuffled_by_class(classes), None, count)
    return members_of(fold_of_group[distinct_groups.searchsorted(groups)])


def chosen_scheme(cv: int | str, y: Array, groups: Array | None, column: str) -> Scheme:
    """Return the folds of --cv, which keep the `groups` of `column` whole if there are any."""
    units = len(y) if groups is None else int(groups.max()) + 1
    count = units if isinstance(cv, str) else min(cv, units)
    check_fits(count, f"--cv {cv}")
    if groups is None:
        return Scheme(f"{count}-fold cross-validation", _dealt(_shuffled_by_class(y), count))
    name = "one group at a time" if count == units else f"{count}-fold cross-validation"
    return Scheme(f"{name}, grouped by {column}", group_folds(y, groups, count))


def check_fits(count: int, cause: str) -> None:
    """Refuse a scheme that would take too many fits."""
    if count > _MOST_FITS:
        raise UsageError(
            f"{cause} would take {count:,} fits here, and the limit is {_MOST_FITS:,}. Give "
            "--cv 10, which is as good a measure with so many rows."
        )
