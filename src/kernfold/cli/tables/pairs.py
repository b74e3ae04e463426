"""Distances that are listed in pairs, two names and a number a row, as a square table."""

from pathlib import Path

import numpy as np

from ..._arrays import Array
from ..errors import UsageError
from ..options.job import Reading
from ..scratch import mapped
from ..words import shown
from .arrays import ArrayTable
from .base import Table
from .cells import is_word, numbered

_WIDTHS = range(3, 9)
"""Programs put a few statistics beside each pair. A wider table is a matrix."""


class _PairsTable(ArrayTable):
    """A matrix whose rows lie nowhere in the file, and so go by their names."""

    def position(self, row: int) -> int | str:
        """Give the row's name."""
        return shown(self._columns[0][row])


def _names_and_pairs(table: Table, columns: list[int]) -> tuple[list[str], Array]:
    """Return the names in two columns as they first come, and each cell's place among them."""
    cells = (cell.strip() for span in table.spans for cell in table.texts(span, columns).flat)
    names, codes = numbered(cells)
    return names, codes.reshape(-1, 2)


def _name_columns(table: Table, fitted: set[str]) -> list[int]:
    """Return the two columns that would hold the names of pairs, or none if this is a matrix."""
    columns = [j for j in range(len(table.names)) if j not in table.not_offered]
    if len(columns) not in _WIDTHS:
        return []
    first_row = table.texts(slice(0, 1), columns)[0]
    worded = [j for j, cell in zip(columns, first_row, strict=True) if is_word(cell)]
    if len(worded) >= 2:
        return worded[:2]
    is_square = table.n_rows in (len(columns), len(columns) - 1)
    return [] if is_square or fitted & set(table.names) else columns[:2]


def from_pairs(table: Table, reading: Reading, scratch: Path) -> Table | None:
    """Return the matrix of a table that lists pairs, or None if it does not.

    Its columns are the names that the model was fitted to, or for a fit all the names.
    """
    fitted = set(reading.fitted_names)
    named = _name_columns(table, fitted)
    if not named:
        return None
    names, pairs = _names_and_pairs(table, named)
    is_column = np.array([name in fitted or not fitted for name in names])
    repeats = len(pairs) - len(np.unique(pairs @ [len(names), 1]))
    names_recur = is_column.any() if fitted else len(np.intersect1d(*pairs.T))
    # Numbers that only look like names, as counts do, repeat their pairs.
    if not names_recur or repeats > (len(pairs) / 2 if any(map(is_word, names)) else 0):
        return None
    others = [*range(named[1] + 1, len(table.names)), *range(named[1])]
    numbers = table.numeric([j for j in others if j not in named])
    if not numbers:
        return None
    table.require_numbers(numbers[:1])
    values = table.all_numbers(numbers[:1])[:, 0]
    if len(numbers) > 1:
        table.warnings.append(
            f"The pairs' distances are taken from column {shown(table.names[numbers[0]])}, the "
            "first of numbers after their names. If another is meant, delete the others."
        )
    return _matrix(table, reading, scratch, np.array(names, object), is_column, pairs, values)


def _matrix(
    table: Table,
    reading: Reading,
    scratch: Path,
    names: Array,
    is_column: Array,
    pairs: Array,
    values: Array,
) -> Table:
    """Fill a matrix from the pairs. One that is given in one direction only holds for both."""
    known = np.flatnonzero(~np.isnan(values))
    # The pairs as they are listed come last, and so replace their mirror images.
    lines = np.r_[known, known]
    of_row, of_column = np.vstack([pairs[known, ::-1], pairs[known]]).T
    wanted = is_column[of_column]
    lines = lines[wanted]
    of_row = of_row[wanted]
    of_column = of_column[wanted]
    rows = np.unique(of_row) if reading.fitted_names else np.arange(len(names))
    columns = np.flatnonzero(is_column)
    cells = columns.searchsorted(of_column) * len(rows) + rows.searchsorted(of_row)
    _, in_rows, in_columns = np.intersect1d(rows, columns, return_indices=True)
    diagonal = in_columns * len(rows) + in_rows

    present = np.union1d(cells, diagonal)
    if len(present) < len(rows) * len(columns):
        gap = int(np.argmax(np.r_[present, -1] != np.arange(len(present) + 1)))
        j, i = divmod(gap, len(rows))
        raise UsageError(
            f"{table.path} lists pairs, but has no distance between {shown(names[rows[i]])} and "
            f"{shown(names[columns[j]])}. Give every pair, with no cutoff."
        )
    D = mapped((len(columns), len(rows)))
    D.flat[cells] = values[lines]
    listed_so = np.arange(len(wanted))[wanted] >= len(known)
    if len(clashes := lines[listed_so & (D.flat[cells] != values[lines])]):
        one, other = map(shown, names[pairs[clashes[0]]])
        raise UsageError(
            f"{table.path}, {table.place(int(clashes[0]))}: the pair {one} and {other} is listed "
            "again with another distance. Keep one of them."
        )
    square = _PairsTable(reading, scratch, ["name", *names[columns]], [names[rows], *D])
    square.facts = table.facts | {"pairs": len(pairs)}
    square.warnings += table.warnings
    return square
