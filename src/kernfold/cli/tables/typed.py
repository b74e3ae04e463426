"""What the formats whose columns have types share."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._arrays import Array, spans
from ..options.job import Reading
from ..words import shown
from .base import BATCH_CELLS, MOST_BATCH_ROWS, Table
from .cells import is_number
from .sql import literals

_COLUMNS_AT_ONCE = 64


class TypedTable(Table):
    """Columns of numbers, and of other things. Text is read as numbers only if --columns asks.

    Attributes
    ----------
    of_numbers : set of int
        The columns whose type converts to numbers, which a subclass fills in.
    """

    def __init__(self, reading: Reading, scratch: Path) -> None:
        super().__init__(reading, scratch)
        self.of_numbers: set[int] = set()
        self._tallies: dict[int, Array] = {}

    def _cut_into_batches(self, rows: int) -> None:
        self.spans = spans(rows, min(MOST_BATCH_ROWS, BATCH_CELLS // max(len(self.names), 1) + 1))

    def _few_at_a_time(self, columns: Sequence[int]) -> list[slice]:
        """Divide `columns` among queries, since DuckDB holds a few pages of each that one reads."""
        return spans(len(columns), max(_COLUMNS_AT_ONCE, min(BATCH_CELLS // self.n_rows, 2000)))

    def numeric(self, columns: Sequence[int]) -> list[int]:
        """Go by the columns' types, and point out numbers that are stored as text."""
        words = [j for j in columns if j not in self.of_numbers and j not in self.nominal]
        head = slice(0, min(self.n_rows, 100))
        numbers_as_text = []
        for part in self._few_at_a_time(words):
            for j, cells in zip(words[part], self.texts(head, words[part]).T, strict=True):
                # Digits alone may be a code, such as a postcode.
                numbers = sum(is_number(cell) and not cell.isdecimal() for cell in cells)
                if 2 * numbers > len(cells):
                    numbers_as_text.append(j)
        self._warn_of(
            numbers_as_text,
            lambda j: (
                f"Column {shown(self.names[j])} holds numbers as text, so it is carried through. "
                "Say so with --ignore, or make it a feature with --columns."
            ),
        )
        return [j for j in columns if j in self.of_numbers and j not in self.not_offered]

    def _parsed(self, span: slice, columns: Sequence[int]) -> tuple[Array, Array]:
        """Read text as numbers. Also return which cells are neither numbers nor missing."""
        parts = [
            self.sql.execute(
                "SELECT coalesce(try_cast(cell AS DOUBLE), 'NaN') AS value, isnan(value) AND "
                f"lower(trim(coalesce(cell, ''))) NOT IN {literals(self.markers.words)} AS word "
                f"FROM (SELECT unnest(cells) AS cell FROM ({self.text_lists(span, columns[part])}))"
            ).fetchnumpy()
            for part in self._few_at_a_time(columns)
        ]
        values, words = (
            np.hstack([part[key].reshape(span.stop - span.start, -1) for part in parts])
            for key in ("value", "word")
        )
        return values, words

    def _tally(self, columns: Sequence[int]) -> dict[int, Array]:
        """Read the columns whose type is not for numbers, each only once."""
        others = [j for j in columns if j not in self.of_numbers]
        if new := [j for j in others if j not in self._tallies]:
            counts = np.zeros((len(new), 2), np.int64)
            for span in self.spans:
                values, words = self._parsed(span, new)
                counts += np.column_stack([(~np.isnan(values)).sum(axis=0), words.sum(axis=0)])
            self._tallies.update(zip(new, counts, strict=True))
        return {j: self._tallies[j] for j in others}

    def require_numbers(self, columns: Sequence[int]) -> None:
        """Let a column of another type pass if every value converts."""
        for j, (_, words) in self._tally(columns).items():
            if not words:
                continue
            for span in self.spans:
                _, is_word = self._parsed(span, [j])
                if is_word.any():
                    raise self._no_number(span.start + int(is_word.argmax()), j)

    @abstractmethod
    def _stored(self, span: slice, columns: Sequence[int]) -> Array:
        """Return a batch of columns whose types convert to numbers."""

    def _numbers(self, span: slice, columns: Sequence[int]) -> Array:
        stored = np.array([j in self.of_numbers for j in columns])
        if stored.all():
            return self._stored(span, columns)
        block = np.empty((span.stop - span.start, len(columns)))
        block[:, ~stored] = self._parsed(span, np.compress(~stored, columns).tolist())[0]
        if stored.any():
            block[:, stored] = self._stored(span, np.compress(stored, columns).tolist())
        return block
