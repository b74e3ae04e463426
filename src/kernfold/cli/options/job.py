"""What the user asked for, as plain records. Nothing here imports a numerical library."""

import csv
import importlib
import itertools
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..report.paths import Command


class UsageError(Exception):
    """A fault in the input or the arguments. The message names the cause and the way out."""


@dataclass(frozen=True)
class Reading:
    """Which table to read, and how. None means that the file decides.

    The `usual` fields are a saved model's, and count only where the file leaves a choice.
    """

    path: Path
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    transpose: bool | None = None
    usual_sheet: str | None = None
    usual_decimal: str | None = None


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named, as they were typed."""

    label: str | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    merge_labels: bool = False
    impute: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class PlotOptions:
    """How the rows are drawn. `axes` is as it was typed."""

    biplot: bool = False
    ellipses: bool = False
    axes: str | None = None
    names: str | None = None
    title: str | None = None

    @property
    def components(self) -> list[int] | None:
        """The axes to draw, counted from 0."""
        if self.axes is None:
            return None
        words = re.findall(r"[^\s,]+", re.sub(r"(?i)kpc|pc|ld", "", self.axes))
        axes = [int(word) - 1 if re.fullmatch(r"\d{1,6}", word) else -1 for word in words]
        if not 1 <= len(set(axes)) == len(axes) <= 2 or min(axes) < 0:
            raise UsageError(
                "--axes must be one or two different numbers from 1, as in --axes 1,3; got "
                f"{self.axes!r}."
            )
        return axes

    def check_axes(self, count: int, advice: str) -> None:
        """Refuse to draw an axis beyond the `count` that there are."""
        if max(self.components or [0]) >= count:
            raise UsageError(f"--axes {self.axes}: the model has only {count}. {advice}")


@dataclass(frozen=True)
class Outputs:
    """The files to write."""

    table: Path | None = None
    plot: Path | None = None
    model: Path | None = None
    json: bool = False
    compact: bool = False
    page: Path | None = None
    look: PlotOptions = PlotOptions()

    @property
    def drawn(self) -> bool:
        """Whether the rows are drawn."""
        return bool(self.plot or self.page)

    @property
    def explained(self) -> bool:
        """Whether a figure shows the features."""
        return bool(self.page or self.look.biplot)

    @property
    def piped(self) -> bool:
        """Whether the result goes to standard output."""
        return self.table == Path("-")


@dataclass(frozen=True)
class Job:
    """What the commands that read a table have in common."""

    reading: Reading
    choice: ColumnChoice
    outputs: Outputs
    scheduler: str | None
    device: str | None
    command: "Command"


def items(texts: Iterable[str] | None) -> tuple[str, ...]:
    """Split lists such as A,B. An item that holds a comma is in double quotes."""
    rows = csv.reader(line for text in texts or () for line in text.splitlines())
    return tuple(item.strip() for row in rows for item in row)


def extra(module: str, name: str, user: str) -> Any:
    """Import a package that comes with an extra, or say who needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{user} needs the package {module}, which is not installed. Install it with "
            f"pip install '.[{name}]' in kernfold's folder."
        ) from error


def typed(text: str) -> str:
    """Write a value as it must be typed in a shell, in the quotes that Windows knows if they do."""
    if re.fullmatch(r"[\w.+/:=-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def shown(text: object) -> str:
    """Quote a cell or a name for a message, cut short if it is long."""
    whole = str(text).strip("\f")
    return repr(whole if len(whole) <= 80 else whole[:77] + "...")


def listed(items: Iterable[object], most: int = 12, total: int | None = None) -> str:
    """Join the first few items with commas, and count the rest, which `total` saves making."""
    texts = [str(item) for item in itertools.islice(items, None if total is None else most)]
    left = (total or len(texts)) - most
    return ", ".join(texts[:most]) + (f" and {left:,} more" if left > 0 else "")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun: 1 row, 2,000 rows."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
