"""What the user asked for, as plain records. Nothing here imports a numerical library."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class UsageError(Exception):
    """A fault in the input or the arguments. The message names the cause and the way out."""


@dataclass(frozen=True)
class Reading:
    """Which table to read, and how. None means that the file decides."""

    path: Path
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Choice:
    """The columns that the user named, as they were typed."""

    label: str | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    merge_labels: bool = False


@dataclass(frozen=True)
class Outputs:
    """The files to write."""

    table: Path | None = None
    plot: Path | None = None
    model: Path | None = None
    json: bool = False
    compact: bool = False

    @property
    def piped(self) -> bool:
        """Whether the result goes to standard output."""
        return self.table == Path("-")


@dataclass(frozen=True)
class Job:
    """What the commands that read a table have in common."""

    reading: Reading
    choice: Choice
    outputs: Outputs
    scheduler: str | None = None
    device: str | None = None


def shown(text: object) -> str:
    """Quote a cell or a name for a message, cut short if it is long."""
    whole = str(text).strip("\f")
    return repr(whole if len(whole) <= 80 else whole[:77] + "...")


def listed(items: Iterable[object], most: int = 12) -> str:
    """Join the first few items with commas, and count the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: 1 row, 2,000 rows."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
