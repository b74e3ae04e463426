"""Which rows are held out together. A fold is an array of positions among the training rows."""

import itertools
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._arrays import Array
from ..._methods.copies import is_original
from ..errors import UsageError
from ..prepare.labels import class_name
from ..report.report import Report
from ..tables import Table
from ..words import counted, shown

FOLDS = 5
_MOST_FITS = 5000
_MOST_ROWS_TO_FOLD = 50_000
_MOST_HELD_ROWS, _MOST_HELD_CELLS = 100_000, 2**23

_LEADING_ZEROS = re.compile(r"(?<!\d)(?<!\d[.,])0+(?=\d)")
_GAP = re.compile(r"[\s_]+")
_IDLE_GAP = re.compile(r"(?<!\d)_|_(?!\d)")
_IDLE_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=\d)|(?<=\d)-(?=[^\W\d])")


@dataclass(frozen=True)
class Scheme:
    """Folds to refit without, and their name. With `closed_form`, a formula tests the rest."""

    name: str
    folds: list[Array]
    closed_form: bool = False


def distinct(y: Array, originals: Array | None) -> Array:
    """Return the classes of the rows that are no copies. Folds are dealt from those rows alone."""
    return y if originals is None else y[is_original(originals)]


def with_copies(scheme: Scheme, originals: Array | None) -> Scheme:
    """Turn folds of the `distinct` rows into folds of all, with each copy beside its row."""
    if originals is None:
        return scheme
    positions = np.flatnonzero(is_original(originals))
    untested = len(scheme.folds)
    fold_of = np.full(len(originals), untested)
    for number, fold in enumerate(scheme.folds):
        fold_of[positions[fold]] = number
    return Scheme(scheme.name, _members(fold_of[originals])[:untested])


def _members(fold_of: Array) -> list[Array]:
    """Return the rows of each fold, from each row's fold."""
    return np.split(np.argsort(fold_of, kind="stable"), np.bincount(fold_of).cumsum()[:-1])


def sets_of_copies(originals: Array, most: int) -> list[Array]:
    """Return a fold for each row that has copies, with them, or at most `most` shared folds."""
    rows = np.flatnonzero(np.bincount(originals)[originals] > 1)
    sets = np.unique(originals[rows], return_inverse=True)[1]
    return [rows[members] for members in _members(sets % most)]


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
        folds = _dealt(y, FOLDS, counts[y] > 2)
        return Scheme(f"{len(folds)}-fold cross-validation", folds)
    size = min(n // FOLDS, _MOST_HELD_ROWS, max(_MOST_HELD_CELLS // max(width, len(counts)), 1000))
    held = np.sort(np.random.default_rng(0).choice(n, size, replace=False))
    spare = counts - np.bincount(y[held], minlength=len(counts)) >= 2
    return Scheme("one random split", [held[spare[y[held]]]])


def _dealt(y: Array, count: int, wanted: Array | None = None) -> list[Array]:
    """Shuffle each class, and deal the classes in turn, so that each fold has its share."""
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    order = order if wanted is None else order[wanted[order]]
    return [order[i::count] for i in range(min(count, len(order)))]


def group_folds(y: Array, groups: Array, count: int) -> list[Array]:
    """Deal whole groups, each by its commonest class. The order of the rows plays no part."""
    pairs, sizes = np.unique(groups.astype(np.int64) << 32 | y, return_counts=True)
    pairs = pairs[np.lexsort((-sizes, pairs >> 32))]
    names, firsts = np.unique(pairs >> 32, return_index=True)
    fold_of = np.empty(len(names), np.intp)
    for fold, members in enumerate(_dealt(pairs[firsts] & (2**32 - 1), count)):
        fold_of[members] = fold
    return _members(fold_of[names.searchsorted(groups)])


def chosen_scheme(cv: int | str, y: Array, groups: Array | None, column: str) -> Scheme:
    """Return the folds of --cv, which keep the `groups` of `column` whole if there are any."""
    units = len(y) if groups is None else int(groups.max()) + 1
    count = units if isinstance(cv, str) else min(cv, units)
    check_fits(count, f"--cv {cv}")
    if groups is None:
        return Scheme(f"{count}-fold cross-validation", _dealt(y, count))
    name = "one group at a time" if count == units else f"{count}-fold cross-validation"
    return Scheme(f"{name}, grouped by {column}", group_folds(y, groups, count))


def check_fits(count: int, cause: str) -> None:
    """Refuse a scheme that would take too many fits."""
    if count > _MOST_FITS:
        raise UsageError(
            f"{cause} would take {count:,} fits here, and the limit is {_MOST_FITS:,}. Give "
            "--cv 10, which is as good a measure with so many rows."
        )


def _plain_spelling(name: str) -> str:
    """Spell S1, s_1, S-1 and S001 in one way. Whatever parts two numbers stays, as in 1-12."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = _LEADING_ZEROS.sub("", name)
    name = _GAP.sub("_", name)
    name = _IDLE_GAP.sub("", name)
    return _IDLE_HYPHEN.sub("", name)


def read_groups(table: Table, column: int, rows: Array, report: Report) -> tuple[Array, int]:
    """Return the groups of some rows, numbered from 0 by name, and how many names were joined.

    Names with the same `_plain_spelling` are one group. Joining two subjects by mistake costs a
    test nothing, and splitting one inflates the accuracy.
    """
    lookup: dict[str, int] = defaultdict(itertools.count().__next__)
    batches = (table.texts(span, [column]).flat for span in table.batches("Reading groups"))
    codes = np.fromiter(map(lookup.__getitem__, itertools.chain.from_iterable(batches)), np.intp)[
        rows
    ]
    names, places = np.unique([class_name(text) for text in lookup], return_inverse=True)
    name = shown(table.names[column])
    is_missing = np.array([table.markers.hide(text) for text in names])
    lost = is_missing[places[codes]]
    first_spelling: dict[str, int] = {}
    same = [first_spelling.setdefault(_plain_spelling(text), at) for at, text in enumerate(names)]
    groups = np.array(same)[places[codes]]
    respelled = len(np.unique(places[codes][~lost])) - len(np.unique(groups[~lost]))
    if lost.any():
        report.warn(
            f"--group {name} is missing in {counted(int(lost.sum()), 'row')}, the first in "
            f"{table.place(rows[lost.argmax()])}. Each counts as a group of its own."
        )
        groups[lost] = len(names) + np.arange(lost.sum())
    found, groups = np.unique(groups, return_inverse=True)
    if len(found) < 2:
        raise UsageError(
            f"--group {name} has only one value, so no rows can be held out. Name a column of "
            "subjects, sites or batches."
        )
    return groups, respelled
