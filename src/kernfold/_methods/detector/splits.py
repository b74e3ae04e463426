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
from .order import Order
from .replicates import find_replicates

FEWEST_ROWS = 4
"""With two folds, so many rows leave each fit the two that kernel PCA needs."""

FINE_FOLDS = 20
"""A small table of independent rows has so many folds. A fit without a fifth of few rows is unlike
the whole fit: under a uniform square of 500 rows, it gives 0.3% of false alarms for 1%."""

_MOST_REPLICATES = 10
"""Tight sets of more rows than this are taken for clusters, from which new rows will come too."""

_RUN_PER_LAG = 16
"""With lags, a row shares cells with its neighbours. So a run has so many rows for each lag."""

_IF_INDEPENDENT = Wording("pass groups=range(len(X))", "give --group a column of row numbers")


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


def _dealt_at_random(originals: Array, count: int) -> Array:
    """Return each row's fold. In turn, one fold could get all the rows of one step of a cycle."""
    shuffled = np.random.default_rng(UNUSUAL_SEED).permutation(len(originals))
    return dealt_in_turn(shuffled, originals, count)


def of_groups(groups: Array, count: int) -> Splits:
    """Deal the groups to `count` folds."""
    return _of_folds(_dealt_at_random(first_of_each(groups), count), np.arange(len(groups)))


def _warn_of_sets(size: int, are_replicates: bool) -> None:
    cause = "Many rows come in tight sets of about {size}, like replicates."
    if are_replicates:
        remedy = (
            "Each set was left out as a whole, so that the rate of false alarms holds for new "
            "samples. To say which rows belong together, give {groups}; if none do, {alone}."
        )
    else:
        remedy = (
            "They were taken for clusters, so a row of a new set will raise an alarm. If each set "
            "is one sample or batch, name it in {groups}; to confirm clusters, {alone}."
        )
    _warn(Message(cause, remedy, size=size, alone=_IF_INDEPENDENT))


def _originals(rows: Rows, memory_limit: int, fewest: int) -> Array:
    """Return for each row the first of its copies and replicates, if `fewest` rows are first."""
    every = np.arange(rows.shape[0])
    copies = find_copies(rows)
    originals = every if copies.originals is None else copies.originals
    has_repeats = copies.count or copies.chance_repeats
    first_equals = first_of_each(fingerprints(rows)) if has_repeats else every
    sets = find_replicates(rows, every[is_original(first_equals)], memory_limit)
    if sets is not None:
        are_replicates = sets.size <= _MOST_REPLICATES
        _warn_of_sets(sets.size, are_replicates)
        if are_replicates:
            originals = sets.firsts[first_equals]
    return originals if is_original(originals).sum() >= fewest else every


def _run_length(order: Order, longest: int, count: int) -> int:
    """Return `Order.run_length`, and warn where a sorted table cannot be told from a process."""
    run = order.run_length(longest)
    if run < max(longest, 2):
        return run
    if order.never_comes_back():
        message = Message(
            "The rows follow one path and never come back, so they were taken for independent "
            "rows that are sorted. A process that drifts so would soon raise nothing but alarms.",
            "For a process, give a longer run of it, or its stretches as {groups}. To confirm "
            "sorted rows, {alone}.",
            alone=_IF_INDEPENDENT,
        )
        _warn(message)
        return 1
    if order.has_stretches_apart(count):
        message = Message(
            "The rows were taken for a process, and each stretch of it lies far from the others. "
            "So the limit is wide, and small faults will pass.",
            "Give a longer run. If the rows are only sorted, shuffle them or {alone}.",
            alone=_IF_INDEPENDENT,
        )
        _warn(message)
    return run


def of_rows(rows: Rows, count: int, fine_count: int, lags: int, memory_limit: int) -> Splits:
    """Deal the rows to folds: in runs to `count` if they form a process, else to `fine_count`."""
    originals = _originals(rows, memory_limit, max(count, FEWEST_ROWS))
    distinct = np.flatnonzero(is_original(originals))
    longest = len(distinct) // count
    order = Order(rows, distinct, memory_limit)
    run = order.run_length(longest) if lags else _run_length(order, longest, count)
    wanders = run == longest > 1
    if lags:
        run = max(run, min(_RUN_PER_LAG * (lags + 1), longest))
    if run == 1:
        return _of_folds(_dealt_at_random(originals, fine_count), distinct)
    runs = len(distinct) // run // count * count
    folds = np.zeros(len(originals), int)
    folds[distinct] = consecutive_runs(len(distinct), runs) % count
    return _of_folds(folds[originals], distinct, run, wanders)
