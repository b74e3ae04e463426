"""Features that are row numbers, IDs or dates."""

import re

import numpy as np

from .._features import Features
from .._options import shown, typed
from .._report import Report

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|key)|id[\W_].*|(row|case|record|sample|obs)[\W_]*(no\.?|nr|number|id)?"
    r"|#|no\.?|nr\.?|unnamed: 0|__index_level_0__|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?", re.IGNORECASE)


def warn_of_identifiers(features: Features, report: Report) -> None:
    """Judge the columns of numbers by their names and by the first batch."""
    table, suspects = features.table, []
    if not (columns := features.numeric):
        return
    names, block = [table.names[j] for j in columns], table.numbers(table.spans[0], columns)
    whole = (np.isnan(block[:50]) | (block[:50] % 1 == 0)).all(axis=0)
    for at in np.flatnonzero(whole).tolist():
        values = block[:, at][~np.isnan(block[:, at])]
        n = len(values)
        if n < 5 or (values % 1).any():
            continue
        steps, distinct = np.diff(values), len(np.unique(values))
        counts_up = (steps == 1).all() or (n >= 20 and (steps > 0).all())
        # Measurements seldom all differ unless their range is far wider than their number.
        shuffled = n >= 20 and distinct == n and np.ptp(values) < 2 * n
        leads = n >= 20 and distinct == n and columns[at] == 0 and values.min() >= 1000
        # Under a name of its own, such a first column is a measurement unless its width is fixed.
        leads = leads and (not table.named or np.ptp(np.floor(np.log10(values))) == 0)
        if counts_up or shuffled or leads or _ID_NAME.fullmatch(names[at]):
            suspects.append((at, "a row number or an ID"))
    suspects += [(at, "a date") for at, name in enumerate(names) if _DATE_NAME.fullmatch(name)]
    for at, what in list(dict(suspects).items())[:5]:
        # The name is the advice, since a column that is named 1 would capture the number 1.
        report.warn(
            f"Column {shown(names[at])} looks like {what}, but is used as a feature. Leave it out "
            f"with --ignore {typed(names[at]) if table.named else columns[at] + 1}."
        )
