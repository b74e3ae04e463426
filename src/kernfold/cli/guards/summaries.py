"""Rows whose names say that they summarise other rows, such as "Mean" or "fen total"."""

import re
from collections import Counter

import numpy as np

from ..._arrays import Array
from ..prepare.features import FeatureReader
from ..report.report import Report

_MOST_ROWS = 20_000
"""People add such rows to small tables. A total of more rows is found as a far row."""

_MOST_TEXT_COLUMNS = 3
"""The leading carried columns, in which the names of the rows are looked for."""

_MOST_GROUPS = 100
"""A column with more values is not one by which a summary would be grouped."""

_NAMES = {
    *("mean", "means", "average", "averages", "avg", "median", "minimum", "maximum", "stdev"),
    *("total", "totals", "subtotal", "sum", "mittelwert", "summe", "gesamt", "moyenne", "promedio"),
}
_SHORT_NAMES = {"min", "max", "sd", "std", "dev", "deviation", "se", "sem", "range", "variance"}
"""These could be a person or a state, so they count only beside another summary."""

_FILLERS = {"of", "for", "all", "grand", "overall", "group", "class", "standard", "st", "sub"}


def warn_of_summaries(
    features: FeatureReader, carried: list[int], fitted: Array, report: Report
) -> set[int]:
    """Warn of the `fitted` rows of the table that sum up others, and return them."""
    table = features.table
    if table.n_rows > _MOST_ROWS or not features.numeric or not carried:
        return set()
    chosen = carried[:_MOST_TEXT_COLUMNS]
    columns = table.all_texts(chosen).T
    group_words = set()
    for cells in columns:
        values = set(cells)
        if len(values) <= min(_MOST_GROUPS, table.n_rows / 2):
            group_words |= {word for value in values for word in _words(value)}
    found: set[int] = set()
    for cells in columns:
        found |= _named_as_summaries(cells, group_words, found)
    if rows_fitted := np.intersect1d(list(found), fitted).astype(int).tolist():
        looks = "looks like a summary" if len(rows_fitted) == 1 else "look like summaries"
        report.warn(
            f"Among the rows fitted as samples, {table.place(*rows_fitted)} {looks} of other "
            "rows, such as a mean, a total or a minimum. Delete any such row."
        )
    return found


def _words(cell: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", cell.casefold()))


def _named_as_summaries(cells: Array, group_words: set[str], found: set[int]) -> set[int]:
    """Return the rows that one column names as summaries. Other columns have `found` some."""
    counts = Counter(cells)
    allowed = _NAMES | _SHORT_NAMES | _FILLERS | group_words
    # In a column of categories, an "average" that recurs is a grade.
    is_column_of_names = 2 * len(counts) > len(cells)
    candidates = {}
    for row, cell in enumerate(cells):
        words = _words(cell)
        if words <= allowed and (is_column_of_names or counts[cell] == 1):
            candidates[row] = words
    named = {row for row, words in candidates.items() if words & _NAMES}
    short = {row for row, words in candidates.items() if words & _SHORT_NAMES}
    possible = named | short | found
    for row in short:
        neighbours = {row - 1, row + 1} & possible
        # Two people called Max, one after the other, are no summaries.
        if any((candidates[row] & _SHORT_NAMES) - _words(cells[other]) for other in neighbours):
            named.add(row)
    return named if 2 * len(named) < len(cells) else set()
