"""Columns of numbers that are row numbers, IDs or dates.

As a feature, a row number gives away the class in any table that is sorted by it. So a column that
is plainly one is carried through, and one that could as well be a measurement draws a warning.
"""

import re
from collections.abc import Iterator

import numpy as np

from ..._arrays import Array
from ..prepare.columns import Roles
from ..prepare.features import FeatureReader
from ..report.report import Report
from ..tables import Table
from ..tables.names import ID_NAME
from ..words import listed, shown, typed

_DOUBTFUL_NAME = re.compile(
    r"(.*[\W_])?(idx|index|key)|id[\W_].*|(row|case|record|sample|obs)[\W_]*|#|no\.?|nr\.?",
    re.IGNORECASE,
)
"""These name measurements too: a UV index, a musical key, nitric oxide, an inner diameter."""

_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?", re.IGNORECASE)

_TIME_NAME = re.compile(
    r"(.*[\W_])?(t|time|zeit|date|datum|datetime|timestamp|epoch|(second|minute|hour|day)s?)([\W_].*)?",
    re.IGNORECASE,
)

_FEWEST_TO_JUDGE = 5
"""A column with fewer values is never suspected."""

_FEWEST_FOR_A_PATTERN = 20
"""Among fewer rows, measurements may count up by 1, or all differ, by chance."""

_MOST_WARNINGS = 5


def _whole_columns(table: Table, columns: list[int]) -> Iterator[tuple[int, Array]]:
    """Yield the columns that hold only whole numbers in the first batch, with those numbers."""
    if not columns:
        return
    block = table.numbers(table.spans[0], columns)
    head = block[:50]  # It rules out most columns at once.
    for at in np.flatnonzero((np.isnan(head) | (head % 1 == 0)).all(axis=0)).tolist():
        values = block[:, at][~np.isnan(block[:, at])]
        if len(values) >= _FEWEST_TO_JUDGE and not (values % 1).any():
            yield columns[at], values


def _all_differ(values: Array) -> bool:
    return len(values) >= _FEWEST_FOR_A_PATTERN and len(np.unique(values)) == len(values)


def _counts_up(values: Array) -> bool:
    return bool((np.diff(values) == 1).all())


def _is_plainly_an_id(name: str, values: Array) -> bool:
    is_row_number = values[0] in (0, 1) and _counts_up(values)
    return _all_differ(values) and bool(is_row_number or ID_NAME.fullmatch(name))


def _names_the_rows(table: Table) -> bool:
    """Tell whether the first column is headed as an ID and has no value twice, whole or not."""
    if not ID_NAME.fullmatch(table.names[0]):
        return False
    cells = table.texts(table.spans[0], [0])
    return len(set(cells.flat)) == len(cells) >= _FEWEST_TO_JUDGE


def _may_be_an_id(table: Table, column: int, values: Array) -> bool:
    name = table.names[column]
    if ID_NAME.fullmatch(name) or _DOUBTFUL_NAME.fullmatch(name) or _counts_up(values):
        return True
    if not _all_differ(values):
        return False
    # Measurements seldom all differ unless their range is far wider than their number.
    is_dense = np.ptp(values) < 2 * len(values)
    if is_dense or (np.diff(values) > 0).all():
        return True
    if column > 0 or values.min() < 1000:
        return False
    # Under a name of its own, such a first column is a measurement unless its width is fixed.
    return not table.named or bool(np.ptp(np.floor(np.log10(values))) == 0)


def as_typed(table: Table, column: int) -> str:
    """Spell a column by its name if it has one, since a number may be another column's name."""
    return typed(table.names[column]) if table.named else str(column + 1)


def _without(
    table: Table, features: list[int], found: list[int], reason: str, report: Report
) -> list[int]:
    """Return the features less those `found`, and warn of that, unless it would leave none."""
    if not found or len(found) == len(features):
        return features
    names = listed((shown(table.names[j]) for j in found), _MOST_WARNINGS)
    report.warn(
        f"{names} {reason}. Such a column is carried through, and is no feature unless --columns "
        f"names it. To confirm that, give --ignore {as_typed(table, found[0])}."
    )
    return sorted(set(features) - set(found))


def without_identifiers(
    table: Table, features: list[int], textual: list[int], report: Report
) -> list[int]:
    """Return the features less those that are plainly IDs, unless that would leave none."""
    numeric = sorted(set(features) - set(textual))
    found = [j for j, v in _whole_columns(table, numeric) if _is_plainly_an_id(table.names[j], v)]
    if 0 in numeric and 0 not in found and _names_the_rows(table):
        found.insert(0, 0)
    verb = "looks" if len(found) == 1 else "look"
    return _without(table, features, found, f"{verb} like a row number or an ID", report)


def _is_a_clock(name: str, values: Array) -> bool:
    """Tell whether a column moves only one way: by even steps, or else under the name of a time."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) < _FEWEST_TO_JUDGE or not steps.any():
        return False
    steps *= np.sign(steps.sum())  # The newest row may come first.
    if _TIME_NAME.fullmatch(name) and (steps >= 0).all():
        return True
    return bool((steps > 0).all() and np.isclose(steps, np.median(steps), 0.05, 0).mean() > 0.8)


def without_clocks(table: Table, roles: Roles, report: Report) -> list[int]:
    """Return the features less any that tell the time, by which every later row would be novel."""
    numeric = sorted(set(roles.features) - set(roles.textual))
    if not numeric:
        return roles.features
    columns = table.numbers(table.spans[0], numeric).T
    found = [j for j, v in zip(numeric, columns, strict=True) if _is_a_clock(table.names[j], v)]
    verb = "runs" if len(found) == 1 else "run"
    reason = f"{verb} one way, as a time or a counter does"
    return _without(table, roles.features, found, reason, report)


def warn_of_identifiers(features: FeatureReader, report: Report) -> None:
    """Name the features that may be IDs or dates, by their names and by the first batch."""
    table = features.table
    suspects = {
        column: "a row number or an ID"
        for column, values in _whole_columns(table, features.numeric)
        if _may_be_an_id(table, column, values)
    }
    suspects |= {j: "a date" for j in features.numeric if _DATE_NAME.fullmatch(table.names[j])}
    for column, what in list(suspects.items())[:_MOST_WARNINGS]:
        report.warn(
            f"Column {shown(table.names[column])} looks like {what}, but is used as a feature. "
            f"Leave it out with --ignore {as_typed(table, column)}."
        )
