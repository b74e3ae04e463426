"""From a vector of classes, or a mapping or frame of columns, to the terms of a design."""

import itertools
from collections.abc import Iterator, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ... import _checks
from ..._arrays import Array, is_dask, is_series, to_host
from ..._methods.ordination.design import Design, Variable
from ...errors import DimensionMismatchError, InvalidInputError, InvalidParameterError, _warn
from . import inputs, labels

_MOST_LEVELS = 1000
"""A factor with more is taken for the names of the rows, whose indicators would be n × n."""

_MOST_CROSSED = 6
"""So many columns in "a*b*…" make 63 terms."""


def _is_numeric(column: Any, values: Array) -> bool:
    """Tell whether a column holds numbers, and has not been declared to hold categories."""
    kind = str(getattr(column, "dtype", getattr(column, "type", "")))
    if kind.startswith(("category", "dictionary")):  # in pandas, and in Arrow
        return False
    if values.dtype.kind != "O":
        return values.dtype.kind in "iuf"
    return all(isinstance(v, Real | Decimal) and not isinstance(v, bool) for v in values)


def variable(column: Any, name: str, n: int, is_factor: bool = False) -> Variable:
    """Check one column of `n` values. Numbers are a covariate, unless it `is_factor`."""
    if column is None:
        raise InvalidInputError(f"{name} is None. Give each row a value.")
    values = labels.column(column, name)
    if len(values) != n:
        raise DimensionMismatchError(
            f"X has {n} rows, but {name} has {len(values)} values. Give one for each row."
        )
    levels, codes = labels.distinct(values, name)
    if is_factor or not _is_numeric(column, levels):
        return Variable(codes, levels)
    numbers = values.astype(np.float64)
    labels.distinct(numbers, name)  # It refuses an infinity, which may hide among objects.
    return Variable(numbers)


def check_order(X: Any, other: Any, name: str) -> None:
    """Refuse a frame or a series that has the name of one row of X in another's place."""
    if isinstance(other, Mapping):
        for key, column in other.items():
            check_order(X, column, f"{name}[{key!r}]")
    if not (hasattr(X, "iat") and hasattr(other, "iat")) or len(X) != len(other):
        return
    own, theirs = (list(map(str, each.index)) for each in (X, other))
    remedy = f"Put them in one order, as {name}.loc[X.index] does"
    if list(map(str, range(len(X)))) in (own, theirs):  # These may be mere places.
        if inputs.is_reordered(own, theirs):
            _warn(
                f"The index of {name} is that of X in another order, and the rows are matched by "
                f"their places. {remedy}, or if they do match, reset the index."
            )
        return
    shared = set(own) & set(theirs)
    if any(mine != other and mine in shared for mine, other in zip(own, theirs, strict=True)):
        raise InvalidInputError(
            f"The rows of {name} have the names of those of X, but in another order. {remedy}."
        )


def named_columns(table: Any, name: str) -> dict[str, Any] | None:
    """Return the columns of a mapping or a frame, or None if it is neither."""
    if is_dask(table):
        table = to_host(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {field: table[field] for field in table.dtype.names}
    if not (isinstance(table, Mapping) or hasattr(table, "columns")):
        return None
    inputs.refuse_repeated_names(table, name)
    keys = table if isinstance(table, Mapping) else getattr(table, "column_names", table.columns)
    if not len(keys):
        raise InvalidInputError(f"{name} has no columns. Give it at least one.")
    return {str(key): table[key] for key in keys}


def _crossed(term: str, columns: Any) -> Iterator[list[str]]:
    """Yield the variables of a term, or of each term that "a*b" stands for."""
    if term in columns:
        yield [term]
        return
    parts = [[name.strip() for name in part.split(":")] for part in term.split("*")]
    if len(parts) > _MOST_CROSSED:
        raise _checks.refuse("terms", term, f"crossed from at most {_MOST_CROSSED} columns")
    for size in range(1, len(parts) + 1):
        for chosen in itertools.combinations(parts, size):
            yield list(dict.fromkeys(itertools.chain(*chosen)))


def terms_of(terms: Any, columns: Any) -> dict[str, list[str]]:
    """Return the names of each term's variables. A term that comes again is dropped, as in R."""
    if isinstance(terms, str):
        terms = [terms]
    if not np.iterable(terms) or not len(terms := list(terms)):
        raise _checks.refuse("terms", terms, _checks.none_or('a list such as ["a", "b", "a:b"]'))
    found: dict[frozenset[str], list[str]] = {}
    for term in terms:
        for names in _crossed(str(term), columns):
            found.setdefault(frozenset(names), names)
    named = {":".join(names): names for names in found.values()}
    if len(named) < len(found):
        raise InvalidParameterError(
            'A column with ":" in its name has the name of an interaction. Rename the column.',
            "terms",
        )
    return named


def _varying(found: Variable, name: str) -> Variable:
    if found.values.min() == found.values.max():
        raise InvalidInputError(
            f"Every row has the same value of {name}, so it can explain nothing. Leave it out."
        )
    return found


def factor(X: Any, groups: Any, name: str, n: int) -> Variable:
    """Check a vector of classes, or a mapping or frame of one column."""
    check_order(X, groups, name)
    columns = named_columns(groups, name)
    if columns is not None and len(columns) > 1:
        raise InvalidInputError(f"{name} must be one column of labels; got {list(columns)}.")
    column = groups if columns is None else next(iter(columns.values()))
    if isinstance(column, str):
        raise _checks.refuse(name, column, f"a label for each row, as in design[{column!r}]")
    return variable(column, name, n, is_factor=True)


def groups_of(X: Any, groups: Any, name: str, n: int) -> Variable:
    """Do as `factor` does, and refuse a single class."""
    return _varying(factor(X, groups, name, n), name)


def design_of(X: Any, design: Any, terms: Any, n: int) -> Design:
    """Check a design for the `n` rows of X. Columns that no term uses may hold anything."""
    check_order(X, design, "design")
    columns = named_columns(design, "design")
    is_vector = columns is None
    if columns is None:
        if len(getattr(design, "shape", ())) == 2 and design.shape[1] > 1:
            raise InvalidInputError(
                'A design of several columns needs their names. Give a frame, or {"a": ..., ...}.'
            )
        is_named = is_series(design) and design.name is not None
        columns = {str(design.name) if is_named else "group": design}
    chosen = terms_of(list(columns) if terms is None else terms, columns)
    variables = {}
    for name in dict.fromkeys(itertools.chain(*chosen.values())):
        if name not in columns:
            raise InvalidParameterError(
                f"terms names {name!r}, which is not among the design's columns, {list(columns)}. "
                'Give a list of them, with "a:b" for an interaction.',
                "terms",
            )
        shown = "design" if is_vector else f"the column {name!r}"
        variables[name] = _varying(variable(columns[name], shown, n, is_vector), shown)
        levels = variables[name].levels
        if is_vector and levels is not None and levels.dtype.kind == "f" and (levels % 1).any():
            _warn(
                f"The design is a vector, so its {len(levels):,} different numbers are classes. "
                'For a covariate, give a named column, as in {"depth": values}.'
            )
    return Design(variables, chosen)


def as_numbers(variables: Mapping[str, Variable]) -> tuple[list[str], Array]:
    """Return names and columns: each covariate as it is, and 0 or 1 for each level of a factor."""
    names = []
    columns = []
    for name, (values, levels) in variables.items():
        if levels is None:
            names.append(name)
            columns.append(values)
        elif len(levels) > _MOST_LEVELS:
            raise InvalidInputError(
                f"{name!r} is a factor of {len(levels):,} levels, and each would need a column. "
                "Leave it out, or if it is a measurement make it numbers."
            )
        else:
            names += [f"{name}={level}" for level in levels]
            columns.append(values[:, None] == np.arange(len(levels)))
    return names, np.column_stack(columns).astype(np.float64)
