"""The rows that are held out together, as copies or by --group, and the report on them."""

from dataclasses import dataclass

from ..._arrays import Array
from ..._engines import rows_of
from ..._methods.copies import Copies, find_copies
from ..prepare.training import Training
from ..report.report import Report
from ..words import counted
from ..workspace import Workspace
from .folds import joined_by_copies, read_groups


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


def find_linked_rows(work: Workspace, training: Training) -> LinkedRows:
    """Find the copies among the training rows, and read their groups."""
    copies = find_copies(rows_of(training.X, work.job.compute.jobs).unchecked())
    column = work.group()
    if column is None:
        return LinkedRows(copies)
    named, respelled = read_groups(work.table, column, training.rows, work.report)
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
