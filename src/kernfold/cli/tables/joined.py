"""A table with the columns of another beside its own, for `--metadata`."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._arrays import Array
from .base import Table, distinct_names


class JoinedTable(Table):
    """The rows of a table, each with its row of the metadata or else with empty cells.

    The columns that are `joined` are no features unless --columns names them.

    Parameters
    ----------
    table, metadata : Table
    columns : list of int
        Those of the metadata to add.
    matches : ndarray
        For each row of the table, its row of the metadata, or -1.
    """

    def __init__(self, table: Table, metadata: Table, columns: list[int], matches: Array) -> None:
        # The connection, the batches, the facts and the warnings stay those of the table.
        vars(self).update(vars(table))
        self.unit = table.unit
        self._table = table
        self._metadata = metadata
        self._matches = matches
        added = distinct_names([metadata.names[j] for j in columns], taken=table.names)
        self.names = [*table.names, *added]
        self.joined = range(len(table.names), len(self.names))
        self._sources = dict(zip(self.joined, columns, strict=True))
        self._cells = np.vstack([metadata.all_texts(columns), np.full(len(columns), "", object)])

    def _split(self, columns: Sequence[int]) -> tuple[list[int], list[int]]:
        """Return the table's own among some columns, and the places of the rest in the metadata."""
        own = [j for j in columns if j not in self.joined]
        return own, [self._sources[j] for j in columns if j in self.joined]

    def _side_by_side(
        self, columns: Sequence[int], own: Callable[[list[int]], Array], added: Callable[[], Array]
    ) -> Array:
        is_added = np.array([j in self.joined for j in columns])
        if not is_added.any():
            return own(list(columns))
        cells = added()
        block = np.empty((len(cells), len(columns)), cells.dtype)
        block[:, is_added] = cells
        if not is_added.all():
            block[:, ~is_added] = own(self._split(columns)[0])
        return block

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Offer only the table's own columns."""
        return self._table.numeric(self._split(columns)[0])

    def _tally(self, columns: Sequence[int]) -> dict[int, Array]:
        return self._table._tally(self._split(columns)[0])

    def textual(self, columns: Sequence[int]) -> list[int]:
        """Ask the table that each column comes from."""
        own, added = self._split(columns)
        of_table = set(self._table.textual(own))
        known = len(self._metadata.warnings)
        of_metadata = set(self._metadata.textual(added))
        self.warnings += self._metadata.warnings[known:]
        return [j for j in columns if j in of_table or self._sources.get(j) in of_metadata]

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Ask the table that each column comes from."""
        own, added = self._split(columns)
        self._table.require_numbers(own)
        self._metadata.require_numbers(added)

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        def added() -> Array:
            places = self._split(columns)[1]
            numbers = self._metadata.all_numbers(places)
            return np.vstack([numbers, np.full(len(places), np.nan)])[self._matches[span]]

        return self._side_by_side(columns, lambda own: self._table._numbers(span, own), added)

    def texts(self, span: slice, columns: Sequence[int]) -> Array:
        """Give each cell as its own table does."""

        def added() -> Array:
            places = np.array([j - self.joined.start for j in columns if j in self.joined])
            return self._cells[np.ix_(self._matches[span], places)]

        return self._side_by_side(columns, lambda own: self._table.texts(span, own), added)

    def select(self, span: slice, columns: Sequence[int]) -> str:
        """Give the metadata's cells as text, without their padding."""
        own, _ = self._split(columns)
        added = [j for j in columns if j in self.joined]
        if not added:
            return self._table.select(span, own)
        arrays = zip(added, self.texts(span, added).T, strict=True)
        self.sql.register("metadata", {f"m{j}": cells.copy() for j, cells in arrays})
        cells = (f"nullif(trim(m{j}), '') AS c{j}" if j in added else f"c{j}" for j in columns)
        rows = f"({self._table.select(span, own)}) POSITIONAL JOIN metadata" if own else "metadata"
        return f"SELECT {', '.join(cells)} FROM {rows}"

    def check_carried(self, columns: Sequence[int]) -> None:
        """Pass the table's own columns on."""
        self._table.check_carried(self._split(columns)[0])

    def position(self, row: int) -> int | str:
        """Give the row's place in the table's file."""
        return self._table.position(row)
