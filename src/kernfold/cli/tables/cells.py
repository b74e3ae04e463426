"""What a cell of text means: a number in one of its spellings, a missing value, or text.

The patterns suit both Python and DuckDB. Python looks only at a table's first and last rows, and
DuckDB at every cell.
"""

import enum
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from ..._arrays import Array
from .missing import NO_NUMBER
from .sql import literal, literals

STORED_NUMBER = "\f"
"""Follows a number that a workbook stores as one, whose point is therefore a decimal point."""

PADDING = " \t\f\u00a0\u202f\u3000"

_PAD = f"[{PADDING}]*"
_DIGIT_SEPARATORS = " '’\u00a0\u2009\u202f"
_MONEY = "$€£¥₹"


def _with_signs(digits: str) -> str:
    """Allow a sign, a currency, a percent sign, and the brackets that accounts put round a loss."""
    before = f"(?:[{_MONEY}]{_PAD})?"
    after = f"(?:{_PAD}[%{_MONEY}])?"
    signed = f"(?:[-+−]?{before}|{before}-)(?:{digits}){after}"
    return rf"{_PAD}(?:{signed}|{before}\({before}(?:{digits}){after}\)){_PAD}"


def _spelling(decimal: str, thousands: str) -> str:
    # One number has one kind of thousands mark, so that 1 208,575 has a decimal comma.
    groups = f"(?:[{thousands}][0-9]{{3}})+|(?:[{_DIGIT_SEPARATORS}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{groups}){lakhs}"
    return _with_signs(
        f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )


_WITH_POINT = _spelling(decimal=".", thousands=",")
_WITH_COMMA = _spelling(decimal=",", thousands=".")
_EITHER_WAY = _with_signs("[1-9][0-9]{0,2}[.,][0-9]{3}")
NUMBER = f"{_WITH_POINT}|{_WITH_COMMA}"
_NUMBER = re.compile(f"{NUMBER}|{_PAD}[-+]?(?i:inf|infinity){_PAD}")

PLAIN_NUMBER = re.compile(r"\s*-?\d{1,30}([.,]\d+)?\s*")
"""A number as a heading or an ID is written: with no exponent, unit or mark of thousands."""


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and cell.strip().lower() not in NO_NUMBER


def floats(cells: Iterable[str]) -> Array:
    """Read cells as numbers, with a point or a comma as the decimal mark, or raise ValueError.

    This serves the search for a table's layout. Its data is read by `reading_query`.
    """
    return np.array([cell.strip().replace(",", ".") for cell in cells], float)


def plain_numbers(cells: Iterable[str]) -> Array:
    """Return the values of the cells that are a `PLAIN_NUMBER`, and pass over the others."""
    return floats(filter(PLAIN_NUMBER.fullmatch, cells))


def numbered(cells: Iterable[str]) -> tuple[list[str], Array]:
    """Return the distinct cells in the order in which they come, and each cell's place in that."""
    places: dict[str, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(places.__getitem__, cells), np.int64)
    return list(places), codes


def shared_unit(cells: list[str]) -> str | None:
    """Return the unit, such as "kg", that follows a number in most of the cells that have text."""
    words = [cell.strip() for cell in cells if is_word(cell)]
    parts = (re.fullmatch(r"(.{0,30}?\d)\s*((?:[^\W\d_]|°)[\w/.]{0,7})", word) for word in words)
    units = Counter(part[2] for part in parts if part and is_number(part[1]))
    return next((unit for unit, count in units.items() if 2 * count > len(words) > 2), None)


class Form(enum.IntEnum):
    """How a cell is written."""

    MISSING = 0
    TEXT = 1
    PLAIN = 2  # 12
    ZERO_LED = 3  # 007
    POINT = 4  # 1.5 or 1,234.5
    COMMA = 5  # 1,5 or 1.234,5
    AMBIGUOUS_POINT = 6  # 1.234, where the mark may set off decimals or thousands
    AMBIGUOUS_COMMA = 7  # 1,234


def reading_query(cells: str, missing: frozenset[str]) -> str:
    """Return a query for the `form` and `value` of each `cell`. An ambiguous mark is decimal."""
    # The patterns are slow, so the cases are ordered for ordinary numbers to meet none of them.
    return f"""
        WITH tried AS (
            SELECT cell, CASE WHEN NOT contains(cell, '_')
                THEN try_cast(replace(cell, ',', '.') AS DOUBLE) END AS quick
            FROM ({cells})
        ), sorted AS (
            SELECT cell, quick, CASE
                WHEN isnan(quick) THEN {Form.MISSING}
                WHEN quick IS NULL AND NOT regexp_full_match(cell, {literal(NUMBER)}) THEN
                    if(lower(trim(cell, {literal(PADDING)})) IN {literals(missing)},
                        {Form.MISSING}, {Form.TEXT})
                WHEN suffix(cell, {literal(STORED_NUMBER)}) THEN {Form.PLAIN}
                WHEN NOT contains(cell, '.') AND NOT contains(cell, ',') THEN
                    if(regexp_matches(cell, '^ *0[0-9]+ *$'), {Form.ZERO_LED}, {Form.PLAIN})
                WHEN abs(quick) < 1 OR abs(quick * 1000 - round(quick * 1000)) > 1e-6 THEN
                    if(contains(cell, '.'), {Form.POINT}, {Form.COMMA})
                WHEN regexp_full_match(cell, {literal(_EITHER_WAY)}) THEN
                    if(contains(cell, '.'), {Form.AMBIGUOUS_POINT}, {Form.AMBIGUOUS_COMMA})
                WHEN quick IS NOT NULL THEN if(contains(cell, '.'), {Form.POINT}, {Form.COMMA})
                WHEN regexp_full_match(cell, {literal(_WITH_POINT)}) THEN {Form.POINT}
                ELSE {Form.COMMA}
            END::UTINYINT AS form
            FROM tried
        )
        SELECT form, coalesce(quick, CASE WHEN form > {Form.TEXT} THEN
            try_cast(translate(
                regexp_replace(
                    CASE form WHEN {Form.POINT} THEN replace(cell, ',', '')
                        WHEN {Form.COMMA} THEN replace(cell, '.', '') ELSE cell END,
                    '[^-+−0-9.,eE]', '', 'g'),
                ',−', '.-') AS DOUBLE) / if(contains(cell, '%'), 100, 1)
                * if(contains(cell, '('), -1, 1)
            END, 'NaN') AS value
        FROM sorted
    """
