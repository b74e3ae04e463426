"""Which rows a detector leaves out together, where the user has given no splits.

A limit holds for new rows if each row that is left out is as new to the fit as they will be. So it
must take with it its copies, its replicates and its neighbours in time, and as little else as can
be: without the rest of its cluster, it would seem novel and the limit would be too high.
"""

from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..._engines import Rows
from ..._messages import Message, Wording
from ...errors import _warn
from ..copies import find_copies, fingerprints, is_original
from ..folds import consecutive_runs, dealt_in_turn, first_of_each, splits_of
from ..sampling import UNUSUAL_SEED
from .order import run_length
from .replicates import find_replicates

FEWEST_ROWS = 4
"""With two folds, so many rows leave each fit the two that kernel PCA needs."""

FINE_FOLDS = 20
"""A small table of independent rows has so many folds. A fit without a fifth of few rows is unlike
the whole fit: under a uniform square of 500 rows, it gives 0.3% of false alarms for 1%."""

REPLICATES = "Many rows come in tight sets, like replicates"
"""The start of the warning that names them."""


class Splits(NamedTuple):
    """The fits from which the limits come."""

    pairs: list[tuple[Array, Array]]
    """For each fit, the positions of the rows that it takes, and of those that test it."""
    distinct: Array
    """The positions of the rows that repeat no earlier one, as far as that was looked into."""
    run_length: int = 1
    """The consecutive rows that were left out together, for the sake of their order."""
    wanders: bool = False
    """Whether the rows depend on each other for as long as the longest runs that there can be."""


def _of_folds(folds: Array, distinct: Array, run: int = 1, wanders: bool = False) -> Splits:
    return Splits(list(splits_of(folds, int(folds.max()) + 1)), distinct, run, wanders)


def of_groups(groups: Array, count: int) -> Splits:
    """Deal the groups to `count` folds, in the order in which they first occur."""
    every = np.arange(len(groups))
    return _of_folds(dealt_in_turn(every, first_of_each(groups), count), every)


def _warn_of_replicates(originals: Array) -> None:
    message = Message(
        REPLICATES + ": {n:,} rows make {sets:,} sets. Each set was left out as a whole, so that "
        "the rate of false alarms holds for new samples.",
        "To say which rows belong together, give {groups}{alone}.",
        n=len(originals),
        sets=int(is_original(originals).sum()),
        alone=Wording(", or groups=range(len(X)) if none do"),
    )
    _warn(message)


def _originals(rows: Rows, memory_limit: int, fewest: int) -> Array:
    """Return for each row the first of its copies and replicates, if `fewest` rows are first."""
    every = np.arange(rows.shape[0])
    copies = find_copies(rows)
    originals = every if copies.originals is None else copies.originals
    has_repeats = copies.count or copies.chance_repeats
    first_equals = first_of_each(fingerprints(rows)) if has_repeats else every
    replicates = find_replicates(rows, every[is_original(first_equals)], memory_limit)
    if replicates is not None:
        originals = replicates[first_equals]
    if is_original(originals).sum() < fewest:
        return every
    if replicates is not None:
        _warn_of_replicates(originals)
    return originals


def of_rows(rows: Rows, count: int, fine_count: int, is_process: bool, memory_limit: int) -> Splits:
    """Deal the rows to folds: in runs to `count` if their order matters, or else to `fine_count`.

    With `is_process`, the user has said that it matters.
    """
    originals = _originals(rows, memory_limit, max(count, FEWEST_ROWS))
    distinct = np.flatnonzero(is_original(originals))
    longest = len(distinct) // count
    run = longest if is_process else run_length(rows, distinct, longest)
    folds = np.zeros(len(originals), int)
    if run == 1:  # In turn, each fold could get all the rows of one step of a cycle.
        shuffled = np.random.default_rng(UNUSUAL_SEED).permutation(distinct)
        folds[shuffled] = np.arange(len(distinct)) % fine_count
    else:
        runs = len(distinct) // run // count * count
        folds[distinct] = consecutive_runs(len(distinct), runs) % count
    return _of_folds(folds[originals], distinct, run, wanders=run == longest > 1)
