"""The arguments `groups` and `cv`: a number of folds, a splitter, or a list of splits."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ... import _checks
from ..._arrays import Array, is_dask, to_host
from ..._engines import Rows
from ...errors import DimensionMismatchError, InvalidInputError, InvalidParameterError
from . import labels


def checked(cv: Any) -> Any:
    """Return `cv` if it is of one of the three kinds, and as an `int` if it is a number."""
    if _checks.is_integer(cv):
        return _checks.integer("cv", cv, 2)
    gives_splits = hasattr(cv, "split") or isinstance(cv, Iterable)
    if not gives_splits or isinstance(cv, str | bytes | type):
        wanted = "a number of folds, a splitter such as KFold(5), or a list of (train, test) rows"
        raise _checks.refuse("cv", cv, wanted)
    return cv


def checked_groups(groups: Any, n: int) -> Array | None:
    """Return the argument `groups` on the host, if it has one value for each of `n` rows."""
    if groups is None:
        return None
    groups = labels.column(groups, "groups")
    if len(groups) != n:
        raise DimensionMismatchError(
            f"X has {n} rows, but groups has {len(groups)} values. Give one for each row."
        )
    return groups


def numbered(groups: Array | None) -> Array | None:
    """Return the number of each row's group, if there are groups. Refuse a single one."""
    if groups is None:
        return None
    names, numbers = labels.distinct(groups, "groups")
    if len(names) < 2:
        raise InvalidInputError(
            "All the rows are in one group, so none can be left out. Give rows of several groups, "
            "or leave out the groups."
        )
    return numbers


def table_to_split(X: Any, rows: Rows) -> Any:
    """Return what a splitter receives: the caller's `X`, or for Dask an array of known length."""
    return rows.data if is_dask(X) else X


def _positions(rows: Any, every: Array) -> Array:
    """Return the positions that a list of row numbers, or a mask, picks from `every` position."""
    rows = np.asarray(to_host(rows))
    if rows.ndim != 1:
        raise ValueError("each split must be two lists of row numbers")
    return every[rows] if len(rows) else every[:0]


def splits(
    cv: Any, n: int, X: Any, y: Array | None = None, groups: Array | None = None
) -> Iterator[tuple[Array, Array]]:
    """Yield the rows to fit and those to test, for a splitter or splits of the `n` rows of `X`.

    Positions may come in any order and repeat, and the tests need not cover the rows.
    """
    every = np.arange(n)
    tested = False
    try:
        options = {} if groups is None else {"groups": groups}
        given = cv.split(X, y, **options) if hasattr(cv, "split") else cv
        for split in given:
            train, test = (_positions(rows, every) for rows in split)
            if not len(train):
                raise ValueError("a split has no rows to fit")
            if len(test):
                tested = True
                yield train, test
        if not tested:
            raise ValueError("it has no rows to test, as when a generator is used a second time")
    except (IndexError, TypeError, ValueError) as error:
        raise InvalidParameterError(
            f"cv cannot split these {n:,} rows: {str(error).rstrip('.')}. Give splits of the same "
            "rows that fit receives. A splitter for groups needs fit(..., groups=groups).",
            "cv",
        ) from error


def detector_splits(
    cv: Any, n: int, X: Any, y: Any, groups: Array | None, cover: bool
) -> list[tuple[Array, Array]]:
    """Return the caller's splits for a detector. With `cover`, they must test every row."""
    given = list(splits(cv, n, X, to_host(y), groups))
    for train, test in given:
        has_one_row = train.min() == train.max()
        if has_one_row or np.isin(test, train).any():
            raise InvalidParameterError(
                "The limit comes from rows left out of a fit, so each split of cv must fit at "
                "least 2 rows and test others. Use one such as KFold(5).",
                "cv",
            )
    if not cover:
        return given
    tested = np.unique(np.concatenate([test for _, test in given]))
    if len(tested) < n:
        raise InvalidParameterError(
            "fit_predict judges each row by a fit that left it out, but cv never tests "
            f"{n - len(tested):,} of the {n:,} rows. Use splits that cover them, such as KFold(5), "
            "or fit and predict.",
            "cv",
        )
    return given
