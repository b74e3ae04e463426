"""The columns that --test, --constrain and --strata name, as factors and covariates."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..._estimators.validation.designs import terms_of
from ..._methods.ordination.design import Variable
from ..errors import UsageError
from ..options.job import items
from ..options.ordination import DesignOptions
from ..report.report import Report
from ..tables import Table
from ..words import counted, listed, shown, typed
from .columns import Finder
from .labels import MOST_CLASSES, Labels, read_classes

_FEW_VALUES = 10
"""Whole numbers with up to so many values, each in several rows, may be the codes of groups."""


class Sample(NamedTuple):
    """The fitted rows that have every column of a design."""

    kept: Array
    """Whether each fitted row does."""
    variables: dict[str, Variable]

    def column(self, name: str) -> Array:
        """Return a column as the library takes it, which is as text for a factor."""
        values, levels = self.variables[name]
        return values if levels is None else levels.astype(str)[values]

    def columns(self) -> dict[str, Array]:
        """Return them all in that form."""
        return {name: self.column(name) for name in self.variables}


@dataclass(frozen=True)
class TableDesign:
    """The terms of a command, by the names of the table's columns.

    Attributes
    ----------
    test, constrain : dict
        The names of each term's columns.
    variables : dict
        Each of those columns and the strata, for every row. A gap is NaN, or the level -1.
    """

    table: Table
    test: dict[str, list[str]]
    constrain: dict[str, list[str]]
    strata: str | None
    variables: dict[str, Variable]

    def first_factor(self) -> Labels | None:
        """Return the first factor of the terms, if they have any, to colour the figure by."""
        for name in itertools.chain(*self.test.values(), *self.constrain.values()):
            if self.variables[name].levels is not None:
                return Labels(name, *self.variables[name])
        return None

    def sample(self, names: Iterable[str], rows: Array, flag: str, report: Report) -> Sample:
        """Take some columns of those of the table's `rows` that have them all."""
        chosen = {name: self.variables[name] for name in names}
        kept = np.ones(len(rows), bool)
        for name, (values, levels) in chosen.items():
            gaps = np.isnan(values[rows]) if levels is None else values[rows] < 0
            if gaps.all():
                raise UsageError(f"No sample to fit has a value of {shown(name)}. Leave it out.")
            if lost := np.asarray(rows)[gaps & kept].tolist():
                report.warn(
                    f"{flag} leaves out {counted(len(lost), 'sample')} with no value of "
                    f"{shown(name)}, in {self.table.place(*lost)} of {self.table.path}."
                )
            kept &= ~gaps
        if not kept.any():
            raise UsageError(f"No sample has a value in every column of {flag}. Name fewer.")
        return Sample(kept, {name: _of_rows(each, rows[kept]) for name, each in chosen.items()})


def _of_rows(variable: Variable, rows: Array) -> Variable:
    if variable.levels is None:
        return Variable(variable.values[rows])
    present, codes = np.unique(variable.values[rows], return_inverse=True)
    return Variable(codes, variable.levels[present])


def _terms(texts: Iterable[str], flag: str, finder: Finder, report: Report) -> dict[str, list[str]]:
    """Read lists of terms. As in R's formulas, "+" may stand for the comma."""
    names = finder.table.names

    def split(text: str, parts: Iterable[str]) -> list[str]:
        """Return the parts of a text, unless it is the name of a column as it stands."""
        return [text] if finder.by_name(text.strip()) is not None else [*filter(None, parts)]

    def spelled(term: str) -> Iterator[str]:
        for part in split(term, re.split("([:*])", term)):
            yield part if part in (":", "*") else names[finder.one(part.strip(), flag, report)]

    listed_terms = (item for text in texts for item in split(text, items([text])))
    terms = ["".join(spelled(t)) for item in listed_terms for t in split(item, item.split("+"))]
    if texts and not terms:
        raise UsageError(f"{flag} names no column. Give some, as in {flag} treatment,depth.")
    found = terms_of(terms, names) if terms else {}
    for name in itertools.chain(*found.values()):
        if name not in names:
            raise UsageError(
                f"In {flag}, {shown(name)} is no column. Write an interaction as A:B, and rename "
                "any of its columns that has a colon or a star in its own name."
            )
    return found


def _factor(table: Table, column: int, merge: bool, report: Report) -> Variable:
    labels = read_classes(table, column, merge, report, flag="column")
    if labels is None:
        raise UsageError(
            f"Column {shown(table.names[column])} has over {MOST_CLASSES:,} different values, "
            "which is too many for a factor. Name a column of groups."
        )
    assert labels.classes is not None
    codes = np.asarray(labels.values)
    lone = labels.classes[np.bincount(codes[codes >= 0], minlength=len(labels.classes)) == 1]
    if len(lone):
        report.warn(
            f"In column {shown(labels.name)}, only one sample has {listed(map(shown, lone), 5)}. "
            "Each counts as a level of its own: correct any typing error."
        )
    return Variable(codes, labels.classes)


def _check_amounts(name: str, values: Array, report: Report) -> None:
    """Refuse 1, 2, 3, which are codes as often as amounts, and warn of other few whole numbers."""
    distinct = np.unique(values)
    if (distinct % 1).any() or len(distinct) < 3 or 2 * len(distinct) > len(values):
        return
    start = f"Column {shown(name)} holds only the numbers {listed(f'{v:.0f}' for v in distinct)}"
    if distinct[0] in (0, 1) and (np.diff(distinct) == 1).all():
        raise UsageError(
            f"{start}, which could be groups or amounts. Say which with --factors {typed(name)} "
            f"or --covariates {typed(name)}."
        )
    if len(distinct) <= _FEW_VALUES:
        report.warn(
            f"{start}, and is taken for a covariate. If they are the codes of groups, give "
            f"--factors {typed(name)}. If not, say so with --covariates {typed(name)}."
        )


def read_design(table: Table, options: DesignOptions, merge: bool, report: Report) -> TableDesign:
    """Find and read the columns of a command's terms and strata."""
    finder = Finder(table)
    test = _terms(options.test, "--test", finder, report)
    constrain = _terms(options.constrain, "--constrain", finder, report)
    factors = set(finder.many(options.factors, "--factors", report))
    covariates = set(finder.many(options.covariates, "--covariates", report))
    names = list(itertools.chain(*test.values(), *constrain.values()))
    strata = None
    if options.strata is not None:
        factors.add(column := finder.one(options.strata, "--strata", report))
        names.append(strata := table.names[column])
    if both := factors & covariates:
        raise UsageError(
            f"--covariates names {shown(table.names[min(both)])}, which --factors or --strata "
            "takes for groups. Leave it out of one."
        )

    variables = {}
    for name in dict.fromkeys(names):
        j = table.names.index(name)
        if j not in covariates and (j in factors or table.textual([j])):
            variables[name] = _factor(table, j, merge, report)
            continue
        table.require_numbers([j])
        values = table.all_numbers([j])[:, 0]
        variables[name] = Variable(values)
        known = values[~np.isnan(values)]
        if j in covariates:
            continue
        _check_amounts(name, known, report)
        if len(levels := np.unique(known)) == 2:  # Either reading gives the same test.
            codes = np.where(np.isnan(values), -1, values == levels[1])
            variables[name] = Variable(codes, np.array([f"{level:.15g}" for level in levels]))
    report.warn(*table.warnings)
    return TableDesign(table, test, constrain, strata, variables)
