"""The rows that are held out together, as copies or by --group, and the report on them."""

import itertools
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._engines import rows_of
from ..._methods.copies import Copies, find_copies
from ..errors import UsageError
from ..prepare.labels import class_name
from ..prepare.training import Training
from ..report.report import Report
from ..tables import Table
from ..tables.cells import numbered
from ..words import counted, shown
from ..workspace import Workspace
from .folds import joined_by_copies

_LEADING_ZEROS = re.compile(r"(?<!\d)(?<!\d[.,])0+(?=\d)")
_SEPARATOR = re.compile(r"[\s_]+")
_SEPARATOR_NOT_BETWEEN_DIGITS = re.compile(r"(?<!\d)_|_(?!\d)")
_HYPHEN_BETWEEN_LETTER_AND_DIGIT = re.compile(r"(?<=[^\W\d])-(?=\d)|(?<=\d)-(?=[^\W\d])")


@dataclass(frozen=True)
class LinkedRows:
    """What ties some training rows to others.

    Attributes
    ----------
    groups : ndarray of shape (n,), or None
        Each row's group, numbered from 0, if --group was given.
    respelled : int
        The names of groups that differ from another only in spelling, as S1 does from s_01.
    joined : int
        The groups that were joined to another, since the two share copies of a row.
    """

    copies: Copies
    groups: Array | None = None
    respelled: int = 0
    joined: int = 0


def _plain_spelling(name: str) -> str:
    """Spell S1, s_1, S-1 and S001 in one way. What separates two numbers stays, as in 1-12."""
    name = unicodedata.normalize("NFKC", name).casefold()
    name = _LEADING_ZEROS.sub("", name)
    name = _SEPARATOR.sub("_", name)
    name = _SEPARATOR_NOT_BETWEEN_DIGITS.sub("", name)
    return _HYPHEN_BETWEEN_LETTER_AND_DIGIT.sub("", name)


def _read_names(table: Table, column: int, rows: Array) -> tuple[Array, Array]:
    """Return a column's distinct values, sorted, and the place among them of each of some rows."""
    batches = (table.texts(span, [column]).flat for span in table.batches("Reading groups"))
    texts, codes = numbered(itertools.chain.from_iterable(batches))
    names, places = np.unique([class_name(text) for text in texts], return_inverse=True)
    return names, places[codes[rows]]


def _read_groups(table: Table, column: int, rows: Array, report: Report) -> tuple[Array, int]:
    """Return the groups of some rows, numbered from 0 by name, and how many names were joined.

    Names with the same `_plain_spelling` are one group. Joining two subjects by mistake does not
    bias the accuracy, whereas splitting one subject inflates it.
    """
    names, name_of_row = _read_names(table, column, rows)
    first_spelling: dict[str, int] = {}
    same = [first_spelling.setdefault(_plain_spelling(name), at) for at, name in enumerate(names)]
    groups = np.array(same)[name_of_row]
    missing = np.array([table.markers.is_missing(name) for name in names])[name_of_row]
    respelled = len(np.unique(name_of_row[~missing])) - len(np.unique(groups[~missing]))
    option = f"--group {shown(table.names[column])}"
    if missing.any():
        report.warn(
            f"{option} is missing in {counted(int(missing.sum()), 'row')}, the first in "
            f"{table.place(rows[missing.argmax()])}. Each counts as a group of its own."
        )
        groups[missing] = len(names) + np.arange(missing.sum())
    found, groups = np.unique(groups, return_inverse=True)
    if len(found) < 2:
        raise UsageError(
            f"{option} has only one value, so no rows can be held out. Name a column of "
            "subjects, sites or batches."
        )
    return groups, respelled


def find_linked_rows(work: Workspace, training: Training) -> LinkedRows:
    """Find the copies among the training rows, and read their groups."""
    copies = find_copies(rows_of(training.X, work.job.compute.jobs).unchecked())
    column = work.group()
    if column is None:
        return LinkedRows(copies)
    named, respelled = _read_groups(work.table, column, training.rows, work.report)
    groups = named if copies.originals is None else joined_by_copies(named, copies.originals)
    return LinkedRows(copies, groups, respelled, int(named.max() - groups.max()))


def report_linked_rows(linked: LinkedRows, report: Report) -> None:
    """Say what was kept together, in the section on the accuracy."""
    copies = linked.copies
    report.record(copies=copies.count, chance_repeats=copies.chance_repeats)
    if copies.count:
        rows = counted(copies.count, "row")
        report.say("copies", f"{rows} with an earlier row's features, always held out with it")
    if copies.chance_repeats:
        rows = counted(copies.chance_repeats, "row")
        report.say("chance repeats", f"{rows}, held out apart, since new rows would repeat too")
    if linked.groups is None:
        return
    count = int(linked.groups.max()) + 1
    report.record(
        groups=count,
        groups_joined_by_name=linked.respelled,
        groups_joined_by_copies=linked.joined,
    )
    parts = [f"{count:,}"]
    if linked.respelled:
        parts.append(f"{linked.respelled:,} more differed only in spelling")
    if linked.joined:
        parts.append(f"{linked.joined:,} more were joined to one that has copies of their rows")
    report.say("groups", "; ".join(parts))
