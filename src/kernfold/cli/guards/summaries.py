"""Rows that sum up other rows, such as means and minima: known by their numbers or their names."""

import re
from collections import Counter

import numpy as np

from ..._arrays import Array
from ..prepare.features import Features
from ..report.report import Report

_MOST_ROWS, _MOST_COLUMNS, _MOST_TEXT_COLUMNS, _MOST_GROUPS = 20_000, 12, 3, 100
"""People add such rows to small tables. A total of more rows lies far from them all."""

_CHANCE = 1e-3
"""The most that the chance of a false match in a table may be, were its columns independent."""

_MOST_IN_A_BLOCK = 8
"""Summaries that stand together, such as a mean, a median, a deviation and a count."""

_NAMES = {
    *("mean", "means", "average", "averages", "avg", "median", "minimum", "maximum", "stdev"),
    *("total", "totals", "subtotal", "sum", "mittelwert", "summe", "gesamt", "moyenne", "promedio"),
}
_SHORT_NAMES = {"min", "max", "sd", "std", "dev", "deviation", "se", "sem", "range", "variance"}
"""These could be a person or a state, so they count only beside another summary."""

_FILLERS = {"of", "for", "all", "grand", "overall", "group", "class", "standard", "st", "sub"}


def warn_of_summaries(
    features: Features, carried: list[int], fitted: Array, report: Report
) -> set[int]:
    """Warn of the `fitted` rows of the table that sum up others, and return them."""
    table = features.table
    columns = features.numeric
    if table.n_rows > _MOST_ROWS or not columns:
        return set()
    columns = columns[:: len(columns) // _MOST_COLUMNS + 1]
    X = np.vstack([table.numbers(span, columns) for span in table.spans])
    texts = []
    if carried:
        chosen = carried[:_MOST_TEXT_COLUMNS]
        texts = list(np.vstack([table.texts(span, chosen) for span in table.spans]).T)
    groupings = [cells for cells in texts if len(set(cells)) <= min(_MOST_GROUPS, len(X) / 2)]
    everything = np.arange(len(X))
    groups = [everything[cells == name] for cells in groupings for name in sorted(set(cells))]
    found: set[int] = set()
    # The last round sees the table without its groups' summaries, as a grand mean does.
    for rows in (everything, *groups, everything):
        rows = np.setdiff1d(rows, list(found))
        found.update(rows[_by_numbers(X[rows], _CHANCE / len(X))].tolist())
        places = 2 * _MOST_IN_A_BLOCK * (1 if len(rows) > len(X) / 2 else len(groups) + 1)
        for ordered in (rows, rows[::-1]):
            found.update(ordered[_at_the_end(X[ordered], _CHANCE / places)].tolist())
    values = {word for cells in groupings for cell in set(cells) for word in _words(cell)}
    for cells in texts:
        found |= _by_name(cells, values, found)
    if rows_fitted := np.intersect1d(list(found), fitted).astype(int).tolist():
        looks = "looks like a summary" if len(rows_fitted) == 1 else "look like summaries"
        report.warn(
            f"Among the rows fitted as samples, {table.place(*rows_fitted)} {looks} of other "
            "rows, such as a mean, a total or a minimum. Delete any such row."
        )
    return found


def _words(cell: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", cell.casefold()))


def _by_name(cells: Array, values: set[str], found: set[int]) -> set[int]:
    """Find the cells such as "Mean" or "fen total", where `values` has the groups' own words."""
    counts = Counter(cells)
    allowed = _NAMES | _SHORT_NAMES | _FILLERS | values
    # In a column of categories, "average" is a grade.
    names_rows = 2 * len(counts) > len(cells)
    plain = {c: w for c in counts if (w := _words(c)) <= allowed and (names_rows or counts[c] == 1)}
    named = {row for row, cell in enumerate(cells) if plain.get(cell, set()) & _NAMES}
    short = {row for row, cell in enumerate(cells) if plain.get(cell, set()) & _SHORT_NAMES}
    company = named | short | found
    for row in short:
        beside = {row - 1, row + 1} & company
        if any(plain[cells[row]] & _SHORT_NAMES - _words(cells[other]) for other in beside):
            named.add(row)
    return named if 2 * len(named) < len(cells) else set()


def _last_place(X: Array) -> Array:
    """Return the unit of each number's last decimal, from 1 down to its tenth digit."""
    units = np.abs(X) * 1e-9
    for decimals in reversed(range(9)):
        fits = np.abs(np.round(X, decimals) - X) <= np.abs(X) * 1e-14
        units = np.where(fits, np.maximum(units, 10.0**-decimals), units)
    return units


def _running(X: Array) -> tuple[Array, Array]:
    """Return the mean, sum, minimum, maximum and deviation up to each row, and the last alone."""
    present = ~np.isnan(X)
    origin = np.nan_to_num(X[present.argmax(axis=0), np.arange(X.shape[1])])
    counts = present.cumsum(axis=0)
    shifted = np.where(present, X - origin, 0)
    sums = shifted.cumsum(axis=0)
    squares = (shifted**2).cumsum(axis=0)
    deviations = np.sqrt(np.maximum(squares - sums**2 / counts, 0) / (counts - 1))
    ends = np.fmin.accumulate(X), np.fmax.accumulate(X)
    # The ends of a few rows are often met again.
    for end in ends:
        end[:4] = np.inf
    statistics = [origin + sums / counts, origin * counts + sums, *ends, deviations]
    return np.array(statistics), deviations


def _agree(X: Array, units: Array, statistics: Array) -> Array:
    """Tell which rows round one of `statistics` in every column."""
    return ((np.abs(X - statistics) <= 0.51 * units) | np.isnan(X)).all(axis=2).any(axis=0)


def _matches(X: Array, units: Array, statistics: Array, deviations: Array, chance: float) -> Array:
    """Tell which rows agree with one of `statistics` too closely for chance."""
    agree = _agree(X, units, statistics)
    # Zeros are too common to show anything.
    chances = np.where(X == 0, 1, np.fmin(units / deviations, 1))
    return agree & (chances.prod(axis=1) < chance) & ((chances < 1).sum(axis=1) > 1)


def _repeats(run: Array, row: int) -> bool:
    return bool(((run[:row] == run[row]) | np.isnan(run[row])).all(axis=1).any())


@np.errstate(all="ignore")
def _by_numbers(X: Array, chance: float) -> list[int]:
    """Find the rows that sum up the run of rows above them. A run starts after the last summary."""
    found: list[int] = []
    start = 0
    units = _last_place(X)
    while len(X) - start > 2 and len(found) < 5 * _MOST_GROUPS:
        run = X[start:]
        run_units = units[start:]
        statistics, deviations = _running(run)
        hits = _matches(run[2:], run_units[2:], statistics[:, 1:-1], deviations[1:-1], chance)
        # A row that repeats the least or the greatest row is no summary.
        ends = (i + 2 for i in np.flatnonzero(hits).tolist())
        end = next((i for i in ends if not _repeats(run, i)), None)
        if end is None:
            break
        below = slice(end, end + _MOST_IN_A_BLOCK)
        last = slice(end - 1, end)
        hits = _matches(
            run[below], run_units[below], statistics[:, last], deviations[last], 100 * chance
        )
        found += (start + end + np.flatnonzero(hits)).tolist()
        start = found[-1] + 1
    return found


def _quartiles(X: Array) -> Array:
    """Return what `np.nanquantile` does, which takes a call for each column."""
    ordered = np.sort(X, axis=0)
    last = np.maximum((~np.isnan(X)).sum(axis=0) - 1, 0)
    at = np.outer([0.25, 0.5, 0.75], last)
    columns = np.arange(X.shape[1])
    low, high = (ordered[side(at).astype(int), columns] for side in (np.floor, np.ceil))
    return low + (high - low) * (at % 1)


def _beyond_chance(row: Array, units: Array, body: Array, spreads: Array, chance: float) -> bool:
    """Tell whether a true row of `body` would hardly have the values of `row`."""
    same = np.abs(body - row) <= 0.51 * units
    # One row has the median or the minimum by definition. More show that the value is common.
    shares = (same.sum(axis=0) - 1) / (~np.isnan(body)).sum(axis=0)
    # Zeros and gaps show nothing.
    chances = np.where(np.abs(row) > 0, np.fmin(np.maximum(units / spreads, shares), 1), 1)
    evidence = -np.log(chances)
    # Columns that go together are one piece of evidence: then some other row has most of it too.
    unshared = evidence.sum() - (same @ evidence).max()
    return bool(
        chances.prod() < chance and (chances < 1).sum() > 1 and unshared > evidence.sum() / 3
    )


@np.errstate(all="ignore")
def _at_the_end(X: Array, chance: float) -> list[int]:
    """Find the last few rows if they sum up all the others, where a median counts too."""
    ends = range(max(len(X) - _MOST_IN_A_BLOCK, 5), len(X))
    if not ends:
        return []
    statistics, deviations = _running(X)
    # Among rows written to tenths, 3 may stand for 3.0.
    usual = _quartiles(_last_place(X[-100:]))[1]
    written = _last_place(X[ends.start :])
    for end in ends:
        body = X[:end]
        block = X[end:]
        units = written[end - ends.start :]
        low, medians, high = _quartiles(body)
        known = np.vstack([statistics[:, end - 1], medians])[:, None]
        finer = np.fmin(units, usual)
        units = np.where(_agree(block, finer, known)[:, None], finer, units)
        agree = _agree(block, units, known)
        # Far values widen a deviation, but make the middle no harder to hit.
        spreads = np.minimum(deviations[end - 1], high - low)
        if agree[0] and _beyond_chance(block[0], units[0], body, spreads, chance):
            return [
                end + i
                for i in np.flatnonzero(agree).tolist()
                if _beyond_chance(block[i], units[i], body, spreads, 100 * chance)
            ]
    return []
