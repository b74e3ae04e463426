"""Finding columns by the names and numbers that the user types."""

import csv
import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ._options import Choice, UsageError, listed, shown
from ._report import Report
from ._tables import Table


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


class Finder:
    """Looks a name up exactly, and failing that without regard to case, spaces or underscores."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._exact = {name: j for j, name in enumerate(table.names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for j, name in enumerate(self.table.names):
            found.setdefault(_loosely(name), []).append(j)
        return found

    def by_name(self, name: str) -> int | None:
        """Return the position of the one column with this name."""
        if name in self._exact:
            return self._exact[name]
        found = self._loose.get(_loosely(name), [])
        return found[0] if len(found) == 1 else None

    def one(self, text: str, flag: str) -> int:
        """Return the column with this name, or else with this number from 1."""
        names = self.table.names
        if (j := self.by_name(text)) is not None:
            return j
        if re.fullmatch(r"\s*\d{1,9}\s*", text) and 1 <= int(text) <= len(names):
            return int(text) - 1
        if not self.table.named:
            hint = f"It has no header, so give a number from 1 to {len(names)}."
        else:
            close = difflib.get_close_matches(text, names, 1)
            hint = f"Did you mean {shown(close[0])}? " if close else ""
            hint += f"Its columns, numbered 1 to {len(names)}, are {listed(map(shown, names), 30)}."
        raise UsageError(f"{flag} {shown(text)} is not a column of {self.table.path}. {hint}")

    def many(self, texts: Iterable[str], flag: str) -> list[int]:
        """Return the columns in lists of names, numbers and ranges, in order and each once."""
        found: list[int] = []
        for text in texts:
            for item in filter(None, [text] if self.by_name(text) is not None else _items(text)):
                ends = re.fullmatch(r"(\d+)-(\d+)", item)
                if ends and self.by_name(item) is None and int(ends[1]) <= int(ends[2]):
                    found += range(self.one(ends[1], flag), self.one(ends[2], flag) + 1)
                else:
                    found.append(self.one(item, flag))
        return list(dict.fromkeys(found))


def _items(text: str) -> list[str]:
    return [item.strip() for row in csv.reader(text.splitlines()) for item in row]


def typed_names(choice: Choice) -> frozenset[str]:
    """Return the names among the user's choices. A row that holds them is a header."""
    texts = [choice.label or "", *(i for t in choice.columns + choice.ignore for i in _items(t))]
    return frozenset(text.casefold() for text in texts if not re.fullmatch(r"[\d\s-]*", text))


@dataclass(frozen=True)
class Roles:
    """The positions of the features, the label, and every column that is not a feature."""

    features: list[int]
    label: int | None
    carried: list[int]


def chosen_features(table: Table, choice: Choice, label: int | None) -> list[int]:
    """Return what --columns names or else every column of numbers, less --ignore and the label."""
    finder = Finder(table)
    left_out = {label, *finder.many(choice.ignore, "--ignore")}
    if choice.columns:
        return [j for j in finder.many(choice.columns, "--columns") if j not in left_out]
    return table.numeric([j for j in range(len(table.names)) if j not in left_out])


def settle(table: Table, features: list[int], label: int | None, report: Report) -> Roles:
    """Check that the features are numbers, and pass on what reading had to warn of."""
    report.warn(*table.warnings)
    if not features:
        raise UsageError(
            f"{table.path} has no column of numbers to use as a feature. Its columns were read as "
            f"{listed(map(shown, table.names))}. Check --columns and --ignore, or give "
            "--delimiter, --skip-rows or --sheet."
        )
    table.require_numbers(features)
    return Roles(features, label, sorted(set(range(len(table.names))) - set(features)))
