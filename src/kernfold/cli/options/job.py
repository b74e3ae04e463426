"""What the user asked for, as plain records. Nothing here imports a numerical library."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..report.paths import Command


@dataclass(frozen=True)
class Reading:
    """Which table to read, and how. None means that the file decides.

    The `usual` fields are a saved model's, and count only where the file leaves a choice.

    Attributes
    ----------
    no_samples : tuple of str
        Under --transpose, the headings of columns to leave out.
    distances : bool
        Whether the table is one of distances.
    fitted_names : tuple of str
        If so, the rows that a model was fitted to, which are the columns that it needs.
    may_be_words : bool
        Whether the table may well have no numbers, as metadata may.
    """

    path: Path
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    transpose: bool | None = None
    usual_sheet: str | None = None
    usual_decimal: str | None = None
    no_samples: tuple[str, ...] = ()
    distances: bool = False
    fitted_names: tuple[str, ...] = ()
    may_be_words: bool = False


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the user named, as they were typed."""

    label: str | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    merge_labels: bool = False
    impute: str | None = None
    group: str | None = None
    metadata: Path | None = None
    metadata_sheet: str | None = None
    relative: bool = False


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
        without_prefixes = re.sub(r"(?i)kpc|pcoa|pc|ld|(?:db)?rda", "", self.axes)
        words = re.findall(r"[^\s,]+", without_prefixes)
        axes = [int(word) - 1 if re.fullmatch(r"\d{1,6}", word) else -1 for word in words]
        if len(axes) not in (1, 2) or len(set(axes)) < len(axes) or min(axes) < 0:
            raise UsageError(
                "--axes must be one or two different numbers from 1, as in --axes 1,3; got "
                f"{self.axes!r}."
            )
        return axes

    @property
    def axes_needed(self) -> int:
        """The fewest axes that a model must have for these to be drawn."""
        return max(self.components or [0]) + 1

    def check_for_control_chart(self) -> None:
        """Refuse the options of a scatter plot, which apply takes before it knows the model."""
        for name, value in vars(self).items():
            if value and name != "title":
                raise UsageError(f"--{name} does not go with a detector's control chart.")

    def check_axes(self, count: int, advice: str) -> None:
        """Refuse to draw an axis beyond the `count` that there are."""
        if self.axes_needed > count:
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
    plot_options: PlotOptions = PlotOptions()

    @property
    def drawn(self) -> bool:
        """Whether the rows are drawn."""
        return bool(self.plot or self.page)

    @property
    def explained(self) -> bool:
        """Whether a figure shows the features."""
        return bool(self.page or self.plot_options.biplot)

    @property
    def piped(self) -> bool:
        """Whether the result goes to standard output."""
        return self.table == Path("-")


@dataclass(frozen=True)
class Compute:
    """Where the arithmetic is done. With neither a scheduler nor a device, that is the host."""

    jobs: int | None = None
    scheduler: str | None = None
    device: str | None = None


@dataclass(frozen=True)
class Job:
    """What the commands that read a table have in common."""

    reading: Reading
    choice: ColumnChoice
    outputs: Outputs
    compute: Compute
    command: Command


@dataclass(frozen=True)
class KernelOptions:
    """The options that describe a kernel, as they were typed. None means not given."""

    kernel: str | None = None
    gamma: str | None = None
    degree: int | None = None
    coef0: float | None = None
    nu: float | None = None
    standardize: bool | None = None
    rank: str | None = None


def items(texts: Iterable[str] | None) -> tuple[str, ...]:
    """Split lists such as A,B. An item that holds a comma is in double quotes."""
    rows = csv.reader(line for text in texts or () for line in text.splitlines())
    return tuple(item.strip() for row in rows for item in row)
