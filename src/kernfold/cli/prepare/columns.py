"""Finding columns by the names and numbers that the user types."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..errors import UsageError
from ..options.job import ColumnChoice, items
from ..report.report import Report
from ..tables import Table
from ..words import listed, loosely, shown, typed


class Finder:
    """Looks a name up exactly, and failing that without regard to case, spaces or underscores."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._exact = {name: j for j, name in enumerate(table.names)}
        self._warned: set[str] = set()

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for j, name in enumerate(self.table.names):
            found.setdefault(loosely(name), []).append(j)
        return found

    def by_name(self, name: str) -> int | None:
        """Return the position of the one column with this name."""
        if name in self._exact:
            return self._exact[name]
        found = self._loose.get(loosely(name), [])
        return found[0] if len(found) == 1 else None

    def one(self, text: str, flag: str, report: Report) -> int:
        """Return the column with this name, or else with this number from 1."""
        names = self.table.names
        named = self.by_name(text)
        numbered = None
        if re.fullmatch(r"\s*\d{1,9}\s*", text) and 1 <= int(text) <= len(names):
            numbered = int(text) - 1
        if named is not None:
            if numbered not in (None, named) and flag not in self._warned:
                self._warned.add(flag)
                other = names[int(text) - 1]
                report.warn(
                    f"In {flag}, {text.strip()} is taken as the name of the column in position "
                    f"{named + 1}, since names come before positions. For the column in position "
                    f"{text.strip()}, give its name: {flag} {typed(other)}."
                )
            return named
        if numbered is not None:
            return numbered
        if not self.table.named:
            hint = f"It has no header, so give a number from 1 to {len(names)}."
        else:
            close = difflib.get_close_matches(text, names, 1)
            hint = f"Did you mean {shown(close[0])}? " if close else ""
            hint += f"Its columns, numbered 1 to {len(names)}, are {listed(map(shown, names), 30)}."
        raise UsageError(
            f"{flag} {shown(text)} is not a column of {self.table.path}. {hint}"
            + self.transpose_advice(text)
        )

    def transpose_advice(self, name: str) -> str:
        """Return a sentence for a message, if a missing column is the name of a row."""
        table = self.table
        wanted = loosely(name)
        # In Parquet, pandas puts the names of the rows last.
        ends = sorted({0, len(table.names) - 1})
        head = table.texts(table.first_rows(1000), ends).flat
        skipped = any(loosely(first) == wanted for first in table.skipped)
        if not skipped and wanted not in map(loosely, head):
            return ""
        if table.facts.get("transposed"):
            return " If the samples are in rows here, give --no-transpose."
        return f" A row is named {shown(name)}: if the samples are in columns, give --transpose."

    def many(self, texts: Iterable[str], flag: str, report: Report) -> list[int]:
        """Return the columns in lists of names, numbers and ranges, in order and each once."""
        found: list[int] = []
        # --transpose has left these columns of the file out already.
        gone = set(map(loosely, self.table.no_samples if flag == "--ignore" else ()))
        for text in texts:
            # A name may hold a comma, so the whole text is tried first.
            parts = (text,) if self.by_name(text) is not None else items([text])
            for item in filter(None, parts):
                ends = re.fullmatch(r"(\d+)-(\d+)", item)
                if ends and self.by_name(item) is None and int(ends[1]) <= int(ends[2]):
                    first, last = (self.one(end, flag, report) for end in ends.groups())
                    found += range(first, last + 1)
                elif loosely(item) not in gone or self.by_name(item) is not None:
                    found.append(self.one(item, flag, report))
        return list(dict.fromkeys(found))


def names_among(texts: Iterable[str]) -> tuple[str, ...]:
    """Return those of the user's choices that are neither positions nor ranges."""
    return tuple(text for text in texts if not re.fullmatch(r"[\d\s-]*", text))


def typed_names(choice: ColumnChoice) -> frozenset[str]:
    """Return the names among the user's choices. A row that holds them is a header."""
    texts = [choice.label or "", choice.group or "", *items(choice.columns + choice.ignore)]
    return frozenset(map(str.casefold, names_among(texts)))


@dataclass(frozen=True)
class Roles:
    """Positions of columns: the features, the text among them, the label, and all the others."""

    features: list[int]
    textual: list[int]
    label: int | None
    carried: list[int]


def chosen_features(
    table: Table, choice: ColumnChoice, reserved: set[int | None], report: Report
) -> list[int]:
    """Return what --columns names or else every column of numbers, less --ignore and `reserved`."""
    finder = Finder(table)
    left_out = {*reserved, *finder.many(choice.ignore, "--ignore", report)}
    if choice.columns:
        return [j for j in finder.many(choice.columns, "--columns", report) if j not in left_out]
    return table.numeric([j for j in range(len(table.names)) if j not in left_out])


def checked_roles(
    table: Table, features: list[int], textual: list[int], label: int | None, report: Report
) -> Roles:
    """Check that the features are numbers unless `textual`, and pass on what reading warns of."""
    carried = sorted(set(range(len(table.names))) - set(features))
    table.check_carried(carried)
    report.warn(*table.warnings)
    if not features:
        raise UsageError(
            f"{table.path} has no column of numbers to use as a feature. Its columns were read as "
            f"{listed(map(shown, table.names))}. To use columns of text, name them in --columns. "
            "Otherwise check --ignore, or give --delimiter, --skip-rows or --sheet."
        )
    coded = set(textual)
    table.require_numbers([j for j in features if j not in coded])
    return Roles(features, textual, label, carried)
