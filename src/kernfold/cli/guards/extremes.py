"""Rows and values that lie far from all the rest, and codes for a missing value among them.

Real measurements have long tails, so a limit in standard deviations would give many false alarms.
The measure here is a form of Dixon's ratio: the gap between a column's last few values and the
rest, over the range of the rest. Few of R's public data sets exceed the limits: see the manual.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array, spans
from ..prepare.features import FeatureReader
from ..report.report import Report
from ..tables.base import MOST_PLACES
from ..words import counted, listed, shown

_MOST_APART = 3
"""The distinct values at one end of a column that may lie apart together."""

_KEPT = _MOST_APART + 5
"""The distinct values that are looked at. With fewer, a column has no range to judge by."""

_FAR_ROW = 5
"""The gap, in ranges, beyond which half of a row's cells must lie for the row to be far."""

_FAR_CELL = 100
"""The gap, in ranges, beyond which a single cell is far."""

_FAR_REPEAT = 5
"""The gap, in ranges, beyond which a value that recurs may be a code."""

_FAR_ZERO = 0.5
"""The gap, in ranges, beyond which 0 may be a code. Normal values then lie 5 deviations from it."""

_FEWEST_TAILS = 3
"""With so many columns that end in a far value of no note, it is no surprise if one ends in 9."""

_MOST_FAR_CELLS = 5
"""More far cells than this, in different rows, show a long tail and not a mistake."""

_CODE = re.compile(r"9+(\.9+)?|9+[78]|([678])\2{2,}|.*e\+([3-9]\d|\d{3})")
"""The usual codes for a missing value: 999, 99.9, 98, 777, and huge numbers such as 1e+36."""

_LONG_CODE = re.compile(r"-?9{3,}|.*e\+([3-9]\d|\d{3})")
"""Those that a count or a measurement is seldom by chance, and hardly ever three times."""

_MOST_SUSPECTS = 12
"""Each takes a pass over the rows. The usual codes, 0 and negative values come first."""

_CELLS_AT_ONCE = 2**18


def _is_a_usual_code(size: float) -> bool:
    return size >= 9 and _CODE.fullmatch(f"{size:.7g}") is not None


def _blocks(X: Array) -> Iterator[tuple[int, Array]]:
    for span in spans(len(X), max(_CELLS_AT_ONCE // X.shape[1], 4 * _KEPT)):
        yield span.start, np.asarray(X[span])


def _largest(block: Array) -> Array:
    """Return each column's `_KEPT` largest distinct values, descending, and then −inf."""
    tops = [np.fmax.reduce(block, axis=0, initial=-np.inf)]
    while len(tops) < _KEPT:
        tops.append(np.max(block, axis=0, where=block < tops[-1], initial=-np.inf))
    return np.array(tops)


def _ends(X: Array) -> Array:
    """Return `_largest` of X and of −X. After the first block, few rows need a second look."""
    ends = np.full((2, _KEPT, X.shape[1]), -np.inf)
    for _, block in _blocks(X):
        for tops, values in zip(ends, (block, -block), strict=True):
            fresh = values > tops[-1]
            for known in tops[:-1]:
                fresh &= values != known
            tops[:] = _largest(np.vstack([tops, values[fresh.any(axis=1)]]))
    return ends


@dataclass(frozen=True)
class _Side:
    """One end of every column, turned by `sign` so that it is the upper one.

    Attributes
    ----------
    tops : ndarray of shape (_KEPT, d)
    apart : ndarray of shape (d,)
        How many of `tops` lie above the widest gap.
    edge, gap, extent : ndarray of shape (d,)
        The highest value of the rest, the gap above it, and the range of the rest.
    """

    sign: int
    tops: Array
    apart: Array
    edge: Array
    gap: Array
    extent: Array

    @classmethod
    def of(cls, ends: Array, side: int) -> "_Side":
        tops = ends[side]
        lowest = -ends[1 - side, 0]
        columns = np.arange(ends.shape[2])
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(tops[:_MOST_APART] - tops[1 : _MOST_APART + 1], posinf=0)
            at = gaps.argmax(axis=0)
            edge = tops[at + 1, columns]
            sign = 1 if side == 0 else -1
            return cls(sign, tops, at + 1, edge, gaps[at, columns], edge - lowest)

    def limit(self, ranges: float) -> Array:
        """Return the value above which a cell lies so many ranges from the rest, or else inf."""
        far = np.isfinite(self.tops[-1]) & (self.gap > ranges * self.extent)
        return np.where(far, self.edge, np.inf)

    def lies_apart(self, value: float) -> Array:
        """Tell for each column whether a value lies beyond a gap, and no mere step of a scale."""
        with np.errstate(invalid="ignore"):
            step = self.edge - self.tops[self.apart + 1, np.arange(len(self.edge))]
        is_wide = self.gap > 2 * np.nan_to_num(step, nan=np.inf, posinf=1)
        return (self.sign * value > self.edge) & (
            is_wide | ((value < 0) & (self.sign * self.edge >= 0))
        )

    def has_long_tails(self) -> bool:
        """Tell whether values often lie apart, as counts do, and mostly are none of the codes."""
        apart = (self.gap > 0) & (self.gap >= self.extent) & (self.tops[0] > 1)
        codes = sum(map(_is_a_usual_code, self.tops[0, apart].tolist()))
        return apart.sum() - codes >= max(_FEWEST_TAILS, codes)

    def suspects(self, j: int) -> Iterator[tuple[float, int]]:
        """Yield the values of a column that may be codes, and how often they must then occur."""
        tops = self.tops[:, j]
        edge = self.edge[j]
        gap = self.gap[j]
        extent = self.extent[j]
        alone = self.apart[j] == 1
        varied = np.isfinite(tops[-1])
        for top in tops[: self.apart[j]].tolist():
            value = self.sign * top
            # Such as 999, 98 or 777, and well beyond the values, as the year 99 is not.
            like_a_code = gap > 0.4 * top and _is_a_usual_code(top)
            only_negative = self.sign < 0 and edge <= 0 < top
            stands_apart = only_negative or gap >= extent
            if like_a_code and stands_apart and (extent > 0 or top >= 99):
                yield value, 1 if top >= 99 else 2
            elif alone and only_negative and top % 1 == 0:
                if top >= 9:
                    yield value, 2
                # −1 may be just the next step of the column's scale.
                elif varied and gap > edge - tops[-1]:
                    yield value, 3
            elif alone and varied and gap > (_FAR_REPEAT if value else _FAR_ZERO) * extent:
                yield value, 3 if value else 2


def warn_of_extremes(
    X: Array, rows: Array, features: FeatureReader, known: set[int], report: Report
) -> None:
    """Check the rows to fit, which may have gaps. Rows in `known` have had their warning."""
    ends = _ends(X)
    sides = [_Side.of(ends, side) for side in (0, 1)]
    # Among counts, one far value or another is to be expected, and so is 0.
    are_counts = features.are_counts or (sides[1].tops[0].max() <= 0 and sides[0].has_long_tails())
    explained = _warn_of_codes(X, rows, sides, are_counts, features, report)
    for side in sides:
        side.gap[explained] = 0
    named = _warn_of_far_rows(X, rows, sides, features, known, report)
    if not features.are_counts:
        _warn_of_far_cells(X, rows, sides, features, known | named, report)


def _warn_of_far_rows(
    X: Array,
    rows: Array,
    sides: list[_Side],
    features: FeatureReader,
    known: set[int],
    report: Report,
) -> set[int]:
    """Warn of the rows that are far in half of the columns, and return those that were named."""
    width = len(features.numeric)
    if width < 2:
        return set()
    far, total = _far_rows(X, rows, sides, _FAR_ROW, max(2, width / 2), known)
    if total:
        report.warn(
            f"In most columns, {features.table.place(*rows[far], total=total)} "
            f"{'lies' if total == 1 else 'lie'} far from all other rows. A second header, a "
            "total or a row in other units can decide the whole result: delete or correct it."
        )
    return set(rows[far].tolist())


def _warn_of_far_cells(
    X: Array,
    rows: Array,
    sides: list[_Side],
    features: FeatureReader,
    known: set[int],
    report: Report,
) -> None:
    table = features.table
    far, total = _far_rows(X, rows, sides, _FAR_CELL, 1, known)
    if total > _MOST_FAR_CELLS:
        return
    for row in far:
        side, j = next(
            (side, j)
            for side in sides
            for j in np.flatnonzero(side.sign * X[row] > side.limit(_FAR_CELL)).tolist()
        )
        low, high = sorted([side.sign * side.edge[j], side.sign * (side.edge[j] - side.extent[j])])
        report.warn(
            f"In {table.place(rows[row])}, {X[row, j]:.6g} lies far from the rest of column "
            f"{shown(features.names[j])}, which runs from {low:.6g} to {high:.6g}. Check its "
            "decimal mark and its unit. If it marks a missing value, name it in --missing."
        )


def _far_rows(
    X: Array, rows: Array, sides: list[_Side], ranges: float, cells: float, known: set[int]
) -> tuple[list[int], int]:
    """Return the first few rows that have so many cells so far out, and the number of them all."""
    high, low = (side.sign * side.limit(ranges) for side in sides)
    if (np.isfinite(high) | np.isfinite(low)).sum() < cells:
        return [], 0
    found: list[int] = []
    total = 0
    for start, block in _blocks(X):
        far = start + np.flatnonzero(((block > high) | (block < low)).sum(axis=1) >= cells)
        far = far[~np.isin(rows[far], list(known))]
        found = [*found, *far[:MOST_PLACES].tolist()][:MOST_PLACES]
        total = total + len(far)
    # Many rows that lie apart together are a group, and no accident.
    return (found, total) if total <= max(_MOST_APART, len(X) / 20) else ([], 0)


def _warn_of_codes(
    X: Array,
    rows: Array,
    sides: list[_Side],
    are_counts: bool,
    features: FeatureReader,
    report: Report,
) -> list[int]:
    """Warn of each value that looks like a code, and return the columns that hold one."""
    suspects: dict[float, dict[int, int]] = defaultdict(dict)
    for side in sides:
        for j in np.flatnonzero((side.gap > 0) & ~features.coded).tolist():
            for value, least in side.suspects(j):
                if not are_counts or value < 0:
                    suspects[value][j] = least
                elif _LONG_CODE.fullmatch(f"{value:.7g}"):
                    suspects[value][j] = 3
    explained: list[int] = []
    warned = 0
    likeliest = sorted(suspects, key=lambda value: value > 0 and not _is_a_usual_code(value))
    for value in likeliest[:_MOST_SUSPECTS]:
        counts, firsts = _occurrences(X, value)
        columns = [j for j, least in suspects[value].items() if counts[j] >= least]
        explained += columns
        if columns and warned < _MOST_APART:
            warned += 1
            report.warn(
                f"{_as_typed(value)} lies apart from the other values of "
                f"{listed((shown(features.names[j]) for j in columns), 5)}, in "
                f"{counted(counts[columns].sum(), 'cell')} from "
                f"{features.table.place(rows[firsts[columns].min()])} on, and is fitted as data. "
                + _remedy(value, counts, sides, features)
            )
    return explained


def _occurrences(X: Array, value: float) -> tuple[Array, Array]:
    """Return how often each column has a value, and the first row in which it does."""
    counts = np.zeros(X.shape[1], np.int64)
    firsts = np.full(X.shape[1], len(X))
    for start, block in _blocks(X):
        hits = block == value
        firsts = np.minimum(firsts, np.where(hits.any(axis=0), start + hits.argmax(axis=0), len(X)))
        counts += hits.sum(axis=0)
    return counts, firsts


def _as_typed(value: float) -> str:
    """Show a float32 as it was typed, which is how --missing matches it."""
    return f"{value:z.7g}" if np.float32(f"{value:.7g}") == value else repr(value)


def _remedy(value: float, counts: Array, sides: list[_Side], features: FeatureReader) -> str:
    """Advise --missing, which holds for every column, only if it would take no ordinary value."""
    apart = np.any([side.lies_apart(value) for side in sides], axis=0)
    ordinary = np.flatnonzero((counts > 0) & ~apart & ~features.coded)
    if not len(ordinary) or _LONG_CODE.fullmatch(f"{value:.7g}"):
        return f"If it is a code for a missing value, give --missing={_as_typed(value)}."
    return (
        "If it is a code for a missing value, empty those cells. Elsewhere it is an ordinary "
        f"value, as in {shown(features.names[ordinary[0]])}, so it cannot be named as a marker."
    )
