"""`--metadata`: a second table, whose rows are matched to the samples by their names."""

import contextlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..errors import UsageError
from ..options.job import Job, Reading
from ..report.report import Report
from ..tables import Table, open_table
from ..tables.joined import JoinedTable
from ..tables.names import ID_NAME, are_words
from ..words import counted, listed, loosely, shown
from .labels import class_name, likeness

_LEADING_COLUMNS = 5
"""The names of the samples are looked for in so many columns, in the last, and under an ID."""

_MOST_SEARCHED = 100
"""So many columns are searched for a second numbering of the samples."""

_ROWS_JUDGED = 200
"""So many cells show whether a column holds words."""


class _Names(NamedTuple):
    """A column that may hold the names of the samples. An empty cell is ""."""

    table: Table
    column: int
    names: list[str]
    are_words: bool

    @property
    def keys(self) -> set[str]:
        return set(map(_loose_key, self.names)) - {""}

    @property
    def heading(self) -> str:
        """Its heading, or "" for the index that pandas or R writes under none."""
        heading = self.table.names[self.column]
        return "" if heading in ("column1", "Unnamed: 0") else loosely(heading)

    @property
    def counts_the_rows(self) -> bool:
        """Whether it runs from 0 or 1 in the order of the file, so that it may be a mere index."""
        first = int(self.names[:1] != ["0"])
        return self.names == list(map(str, range(first, first + len(self.names))))


def _key(name: str) -> str:
    """Return a name without its letter case and spaces, or the zeros that a spreadsheet drops."""
    return (name.lstrip("0") or "0") if name.isdecimal() else likeness(name)


def _loose_key(name: str) -> str:
    """Do as `_key` does, and also undo what R makes of a heading: X1 of 1, and S.1 of S-1."""
    name = re.sub(r"^X(?=\d)", "", name)
    name = re.sub(r"[\W_]+", ".", name)
    return _key(re.sub(r"(?<!\d)\.|\.(?!\d)", "", name) or name)


def _candidates(table: Table, other: Table) -> list[_Names]:
    """Return the columns that could name the rows. Digits need the first place, or a heading."""
    width = len(table.names)
    shared = set(map(loosely, other.names))
    headed = [j for j, h in enumerate(table.names) if ID_NAME.fullmatch(h) or loosely(h) in shared]
    columns = sorted({*range(min(width, _LEADING_COLUMNS)), width - 1, *headed[:_LEADING_COLUMNS]})
    found = []
    for j, cells in zip(columns, table.all_texts(columns).T, strict=True):
        has_words = are_words(cells[:_ROWS_JUDGED].tolist())
        if has_words or j == 0 or j in headed or j in table.not_offered:
            found.append(_Names(table, j, [class_name(cell) for cell in cells], has_words))
    return found


def _merit(own: _Names, other: _Names, count: int) -> tuple[int, ...]:
    """Rank two columns that share so many names. Both files may number their rows too."""
    matches_most = 2 * count > min(len(own.names), len(other.names))
    indexes = sum(side.counts_the_rows and not side.heading for side in (own, other))
    return (
        matches_most and own.are_words and other.are_words,
        matches_most and not (own.counts_the_rows and other.counts_the_rows),
        matches_most and own.heading == other.heading != "",
        -indexes if matches_most else -3,
        count,
    )


def _name_columns(table: Table, metadata: Table) -> tuple[_Names, _Names]:
    """Return the column of each table that names the samples."""
    sides = [_candidates(table, metadata), _candidates(metadata, table)]
    pairs = itertools.product(*([(side, side.keys) for side in each] for each in sides))
    ranked = []
    for (own, own_keys), (other, other_keys) in pairs:
        count = len(own_keys & other_keys)
        # Groups, as both files may have, repeat themselves.
        if count and 2 * len(own_keys) > table.n_rows and 2 * len(other_keys) > metadata.n_rows:
            ranked.append((_merit(own, other, count), own, other))
    if not ranked:
        raise _no_match(*sides)
    _, own, other = max(ranked, key=lambda entry: entry[0])
    if own.counts_the_rows and other.counts_the_rows:
        # That would match the rows by their places, which will not do if they have names too.
        named = [[s for s in each if s.are_words and len(s.keys) == len(s.names)] for each in sides]
        for first, second in itertools.product(*named):
            if first.heading == second.heading or not (own.heading and other.heading):
                raise _no_match([first], [second])
        if not other.heading:
            _refuse_other_numbering(own, metadata)
    return own, other


def _refuse_other_numbering(own: _Names, metadata: Table) -> None:
    """Refuse metadata that has the samples' numbers in another order than that of its index."""
    columns = range(1, min(len(metadata.names), _MOST_SEARCHED))
    for j, cells in zip(columns, metadata.all_texts(columns).T, strict=True):
        names = [class_name(cell) for cell in cells]
        if names != own.names and len(set(names)) == len(names) and set(names) <= set(own.names):
            raise UsageError(
                f"--metadata {metadata.path} could number the samples by its first column or by "
                f"{shown(metadata.names[j])}. Head the right one ID."
            )


def _no_match(own: list[_Names], other: list[_Names]) -> UsageError:
    table = own[0].table
    headings = set(map(_loose_key, table.names))
    their_headings = set(map(_loose_key, other[0].table.names))
    advice = "Give each file a column that names every sample once, spelled alike in both."
    if any(2 * len(side.keys & headings) > len(side.names) for side in other):
        advice = "Its names head the table's columns: if the samples are in columns, give "
        advice += "--no-transpose." if table.facts.get("transposed") else "--transpose."
    elif any(2 * len(side.keys & their_headings) > len(side.names) for side in own):
        advice = "It has a column for each sample. Save it with a row for each."
    starts = [listed(map(shown, side[0].names[:3])) for side in (own, other)]
    return UsageError(
        f"--metadata {other[0].table.path} does not name the samples of {table.path}. The table "
        f"starts with {starts[0]}, and the metadata with {starts[1]}. {advice}"
    )


def _rows_by_name(names: list[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        if name:
            rows[name].append(row)
    return rows


def _repeated(side: _Names, rows: list[int]) -> UsageError:
    return UsageError(
        f"{side.table.path} has the sample {shown(side.names[rows[0]])} more than once, in "
        f"{side.table.place(*rows)}, so --metadata cannot be matched by name. Rename or delete "
        "all but one."
    )


def _matches(own: _Names, other: _Names) -> Array:
    """Return each sample's row of the metadata, or -1: by its name, or else by a looser key."""
    matches = np.full(len(own.names), -1)
    cells = None
    for spelled in (str, _key, _loose_key):
        taken = {other.names[row] for row in matches[matches >= 0]}
        free = _rows_by_name(["" if name in taken else spelled(name) for name in other.names])
        waiting = [spelled(n) if row < 0 else "" for n, row in zip(own.names, matches, strict=True)]
        for name, rows in _rows_by_name(waiting).items():
            found = free.get(name, [])
            if found and len(rows) > 1:
                raise _repeated(own, rows)
            if len(found) > 1:  # A row that was pasted twice leaves no doubt.
                if cells is None:
                    cells = other.table.all_texts(range(len(other.table.names)))
                if (cells[found] != cells[found[0]]).any():
                    raise _repeated(other, found)
            matches[rows] = found[0] if found else -1
    return matches


def _report_matches(own: _Names, other: _Names, matches: Array, report: Report) -> None:
    taken = {other.names[row] for row in matches[matches >= 0]}
    only_here = [own.names[row] for row in np.flatnonzero(matches < 0)]
    only_there = [name for name in dict.fromkeys(other.names) if name and name not in taken]
    for names, side, lacking in ((only_here, own, other), (only_there, other, own)):
        if names:
            report.warn(
                f"{side.table.path} has {counted(len(names), 'sample')} that {lacking.table.path} "
                f"lacks: {listed(map(shown, names), len(names))}."
            )
    own.table.facts["metadata"] = {
        "table": str(other.table.path),
        "matched_by": [side.table.names[side.column] for side in (own, other)],
        "matched": len(matches) - len(only_here),
        "only_in_table": only_here,
        "only_in_metadata": only_there,
    }


@contextlib.contextmanager
def with_metadata(
    table: Table, job: Job, expected: frozenset[str], report: Report
) -> Iterator[Table]:
    """Yield the table, with the columns of any --metadata after its own."""
    path = job.choice.metadata
    if path is None:
        if job.choice.metadata_sheet is not None:
            raise UsageError("--metadata-sheet needs --metadata.")
        yield table
        return
    given = job.reading
    reading = Reading(
        path,
        decimal=given.decimal,
        encoding=given.encoding,
        sheet=job.choice.metadata_sheet,
        missing=given.missing,
        not_missing=given.not_missing,
        may_be_words=True,
    )
    scratch = Path(table.scratch, "metadata")
    scratch.mkdir()
    with contextlib.ExitStack() as stack:
        try:
            metadata = stack.enter_context(open_table(reading, scratch, expected))
        except UsageError as error:
            raise UsageError(_about_metadata(str(error))) from None
        report.warn(*(_about_metadata(warning) for warning in metadata.warnings))
        own, other = _name_columns(table, metadata)
        matches = _matches(own, other)
        _report_matches(own, other, matches, report)
        if not own.are_words:
            table.not_offered.add(own.column)
        columns = [j for j in range(len(metadata.names)) if j != other.column]
        if not columns:
            raise UsageError(f"--metadata {path} has only the samples' names. Add other columns.")
        joined = JoinedTable(table, metadata, columns, matches)
        for j, name in zip(columns, joined.names[len(table.names) :], strict=True):
            if name != metadata.names[j]:
                report.warn(
                    f"Both tables have a column {shown(metadata.names[j])}. That of --metadata is "
                    f"called {shown(name)}."
                )
        yield joined


def _about_metadata(message: str) -> str:
    """Reword a message of the readers, whose options of layout are not for this file."""
    message = message.replace("--sheet", "--metadata-sheet")
    if any(flag in message for flag in ("--delimiter", "--skip-rows", "--header", "--transpose")):
        message += " Those options apply only to the main table, so change this file itself."
    return f"In --metadata: {message}"
