"""From a table's columns to a model's features: text is coded as 0 and 1, and gaps are filled."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._arrays import Array, shares, spans
from ..._estimators.validation.kernel_arguments import description_of
from ..errors import UsageError
from ..report.report import Report
from ..tables import Table
from ..tables.base import distinct_names
from ..words import listed, shown
from .domains import check_cells, check_rows
from .labels import class_name, classes_of_spellings, likeness

_MOST_LEVELS = 1000
"""A column of text with more values is taken for IDs or dates, and not for categories."""

_CELLS_AT_ONCE = 2**24

_GAP = -1
"""The code of a missing cell in a column of text."""

_UNSEEN = -2
"""The code of a value that no training row had."""

TRUTHS = ("true", "false")
"""The values of a logical column."""

BIT = ["true"]
"""The levels of a logical column under a kernel of bits. A second feature would count it twice."""

Levels = dict[int, list[str]]
"""For each column of text, by its place among the chosen columns, the values that get a feature."""


@dataclass
class FeatureReader:
    """Reads the features of a table's rows.

    Attributes
    ----------
    columns : list of int
        Their positions in the table.
    merge : bool
        Whether values of text match without regard to letter case and spaces.
    fill : ndarray of shape (d,), or None
        What takes the place of a gap.
    kernel : str, kernel object or None
        A cell or a row for which it is not defined is refused.
    matrix : ndarray of shape (n, n), or None
        All the distances, if the table has only a triangle of them.
    relative : bool
        Whether each row becomes shares of its total.
    unseen : dict
        By a column's position in the table, the values met so far that have no feature.
    empty : set of int
        The rows met so far that have no count at all, under a kernel of counts or bits.
    """

    table: Table
    columns: list[int]
    levels: Levels = field(default_factory=dict)
    merge: bool = False
    fill: Array | None = None
    kernel: Any = None
    matrix: Array | None = None
    relative: bool = False
    unseen: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    empty: set[int] = field(default_factory=set)

    @cached_property
    def origins(self) -> Array:
        """For each feature, the place of its column in `columns`."""
        widths = [len(self.levels.get(at, [""])) for at in range(len(self.columns))]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def coded(self) -> Array:
        """For each feature, whether it stands for a value of text."""
        return np.isin(self.origins, list(self.levels))

    @cached_property
    def names(self) -> list[str]:
        """The name of each feature: that of its column, or one such as island=Biscoe."""
        names = []
        for at, j in enumerate(self.columns):
            column = self.table.names[j]
            if at in self.levels:
                names += [f"{column}={level}" for level in self.levels[at]]
            else:
                names.append(column)
        return distinct_names(names)

    @property
    def numeric(self) -> list[int]:
        """The positions in the table of the columns that are features as they stand."""
        return [j for at, j in enumerate(self.columns) if at not in self.levels]

    @property
    def are_counts(self) -> bool:
        """Whether the kernel, or --relative, takes the features for counts or bits."""
        return description_of(self.kernel).for_counts or self.relative

    def column_of(self, feature: int) -> str:
        """Return the name of the column that a feature comes from."""
        return self.table.names[self.columns[self.origins[feature]]]

    def with_gaps(self, span: slice) -> Array:
        """Return a batch with NaN for what is missing. An unseen value is 0 in all its features."""
        if self.matrix is not None:
            return np.array(self.matrix[span])
        block = self._coded(span) if self.levels else self._numbers(span, self.columns)
        check_rows(self.kernel, block, self.table, span)
        if self.are_counts:
            self.empty.update((span.start + np.flatnonzero(~block.any(axis=1))).tolist())
        return shares(block) if self.relative else block

    def _numbers(self, span: slice, columns: list[int]) -> Array:
        block = self.table.numbers(span, columns)
        check_cells(self.kernel, block, self.table, span, columns, self.relative)
        return block

    def _coded(self, span: slice) -> Array:
        block = np.zeros((span.stop - span.start, len(self.origins)))
        if numeric := self.numeric:
            block[:, ~self.coded] = self._numbers(span, numeric)
        texts = self.table.texts(span, [self.columns[at] for at in self.levels])
        for (at, levels), cells in zip(self.levels.items(), texts.T, strict=True):
            codes = self._codes(at, cells)[:, None]
            start = self.origins.searchsorted(at)
            ones = np.where(codes == _GAP, np.nan, codes == np.arange(len(levels)))
            block[:, start : start + len(levels)] = ones
        return block

    def _codes(self, at: int, cells: Array) -> Array:
        """Return each cell's place among its column's values, or `_GAP` or `_UNSEEN`."""
        is_logical = self.levels[at] == BIT
        key = likeness if self.merge or is_logical else str
        values = TRUTHS if is_logical else self.levels[at]
        places = {key(level): place for place, level in enumerate(values)}
        codes = {}
        for cell in set(cells):
            name = class_name(cell)
            if self.table.markers.is_missing(name):
                codes[cell] = _GAP
            elif key(name) in places:
                codes[cell] = places[key(name)]
            else:
                codes[cell] = _UNSEEN
                self.unseen[self.columns[at]].add(name)
        return np.fromiter(map(codes.__getitem__, cells), np.intp)

    def read(self, span: slice) -> Array:
        """Return a batch, with its gaps filled if that was asked for."""
        return filled(self.with_gaps(span), self.fill)

    def warn_of_unseen(self, report: Report) -> None:
        """Name the values that were met and have no feature."""
        found = (
            f"{listed(map(shown, sorted(values)), 5)} in column {shown(self.table.names[j])}"
            for j, values in self.unseen.items()
        )
        if self.unseen:
            report.warn(
                f"The training rows never had {listed(found, 5, len(self.unseen))}. Such a value "
                "is scored as 0 in every feature of its column. Check its spelling."
            )

    def warn_of_empty(self, report: Report) -> None:
        """Name the rows that were met and are all 0."""
        if self.empty:
            report.warn(
                f"Every feature is 0 in {self.table.place(*sorted(self.empty))}. An empty sample "
                "shares nothing with the others, so its place means little, and in a fit it can "
                "take an axis for itself. Delete it."
            )


def filled(block: Array, fill: Array | None) -> Array:
    """Put `fill`, if there is one, in the gaps of `block`."""
    return block if fill is None else np.where(np.isnan(block), fill, block)


def centres(X: Array, rule: str) -> Array:
    """Return each column's median or mean, leaving out its gaps: NaN if it has nothing else."""
    found = np.full(X.shape[1], np.nan)
    centre: Any = np.nanmedian if rule == "median" else np.nanmean
    for part in spans(X.shape[1], _CELLS_AT_ONCE // len(X) + 1):
        block = np.array(X[:, part])
        used = ~np.isnan(block).all(axis=0)
        found[part][used] = centre(block[:, used], axis=0)
    return found


def logical(table: Table, columns: list[int]) -> list[int]:
    """Return those of `columns` that start with nothing but true and false, and gaps."""
    if not columns:
        return []
    head = table.texts(table.first_rows(200), columns).T
    chosen = []
    for j, cells in zip(columns, head, strict=True):
        values = {likeness(cell) for cell in set(cells) if not table.markers.is_missing(cell)}
        if values and values <= set(TRUTHS):
            chosen.append(j)
    return chosen


def learn_levels(
    table: Table,
    columns: list[int],
    textual: list[int],
    fitted: Callable[[slice], Array],
    merge: bool,
    report: Report,
) -> Levels:
    """Find the values that each column of text takes in the rows that are `fitted`."""
    tallies: list[Counter[str]] = [Counter() for _ in textual]
    for span in table.batches("Reading text", len(textual)):
        cells = table.texts(span, textual)[fitted(span)]
        for j, tally, column in zip(textual, tallies, cells.T, strict=True):
            tally.update(column)
            if len(tally) > _MOST_LEVELS:
                raise _too_many(table, j, f"over {_MOST_LEVELS:,}", next(iter(tally)))
    places = dict(zip(columns, itertools.count()))
    levels = {}
    for j, tally in zip(textual, tallies, strict=True):
        sizes: Counter[str] = Counter()
        for cell, size in tally.items():
            sizes[class_name(cell)] += size
        called = f"column {shown(table.names[j])}"
        names = classes_of_spellings(called, sizes, table.markers, merge, report)
        values = sorted(set(names.values()))
        rows_with_a_value = sum(sizes[name] for name in names)
        nearly_all_differ = len(values) > 10 and len(values) > 0.8 * rows_with_a_value
        if nearly_all_differ:
            raise _too_many(table, j, f"{len(values):,}", values[0])
        # With no value at all, one feature that is always missing lets the gaps be reported.
        levels[places[j]] = values or [""]
    return levels


def _too_many(table: Table, column: int, count: str, example: str) -> UsageError:
    return UsageError(
        f"Column {shown(table.names[column])} is text with {count} different values, such as "
        f"{shown(example)}, so it does not hold categories. If it is an ID or a date, leave it "
        "out of --columns. If it is a measurement, write it as plain numbers."
    )
