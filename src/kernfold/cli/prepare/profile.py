"""What is known of the features after a pass over the table, and the report on what was read."""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..report.paths import file_name
from ..report.report import Report
from ..tables.base import MOST_PLACES, Table
from ..words import counted, listed, shown
from .columns import Roles
from .features import FeatureReader, filled

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}


def _leading_unit(sizes: Array) -> Array:
    """Return the power of ten of each size's first digit, and 1 for a size of 0."""
    return 10.0 ** np.floor(np.log10(np.where(sizes > 0, sizes, 1)))


class Profile:
    """What is known of each feature from the complete rows seen so far."""

    def __init__(self, width: int) -> None:
        self.count = 0
        """The complete rows."""
        self.rows_with_gaps = 0
        self.first_incomplete: list[int] = []
        self._rows = 0
        self.gaps = np.zeros(width, np.int64)
        self.low = np.full(width, np.inf)
        self.high = np.full(width, -np.inf)
        self.mean = np.zeros(width)
        self._squares = np.zeros(width)
        self.bits = np.ones(width, bool)
        """Whether every value is 0 or 1."""
        self.typical = np.zeros(width)
        """The median size of the values in the first batch."""

    def add(self, block: Array, fill: Array | None = None) -> tuple[Array, Array]:
        """Take in a batch. Return it with `fill` in its gaps, and which rows are then complete."""
        missing = np.isnan(block)
        complete: Any = ~missing.any(axis=1)
        if not complete.all():
            self.gaps += missing.sum(axis=0)
            self.rows_with_gaps += int((~complete).sum())
            block = filled(block, fill)
            if fill is not None:
                complete[:] = True
            lost = self._rows + np.flatnonzero(~complete)[:MOST_PLACES]
            self.first_incomplete = [*self.first_incomplete, *lost.tolist()][:MOST_PLACES]
        self._rows += len(block)
        if complete.any():
            self._merge(block if complete.all() else block[complete])
        return block, complete

    def _merge(self, block: Array) -> None:
        if not self.count:
            self.typical = np.median(np.abs(block), axis=0)
        if self.bits.any():
            self.bits &= ((block == 0) | (block == 1)).all(axis=0)
        np.minimum(self.low, block.min(axis=0), out=self.low)
        np.maximum(self.high, block.max(axis=0), out=self.high)
        # Chan, Golub and LeVeque's update: for m rows and n more whose means differ by `step`,
        # the sums of squares add, with step² m n / (m + n) besides.
        mean = block.mean(axis=0)
        centred = block - mean
        step = mean - self.mean
        share = len(block) / (self.count + len(block))
        self._squares += np.einsum("ij,ij->j", centred, centred) + step**2 * self.count * share
        self.mean += step * share
        self.count += len(block)

    def standardisation(self) -> tuple[Array, Array]:
        """Return the shift and scale that give mean 0 and variance 1, or 0 for a constant."""
        constant = self.low == self.high
        deviation = np.sqrt(self._squares / self.count)
        return np.where(constant, self.low, self.mean), np.where(constant, 1.0, deviation)

    def rough_range(self) -> tuple[Array, Array]:
        """Return each feature's range, widened to round numbers by at most a tenth at each end."""
        varies = self.high > self.low
        step = _leading_unit(self.high / 10 - self.low / 10)
        low = np.where(varies, np.floor(self.low / step) * step, self.low)
        high = np.where(varies, np.ceil(self.high / step) * step, self.high)
        return low, high

    def rough_typical(self) -> Array:
        """Return `typical` to one digit."""
        step = _leading_unit(self.typical)
        return np.round(self.typical / step) * step

    def gaps_by_column(self, features: FeatureReader) -> dict[str, int]:
        """Count the empty cells of each column that has any, the emptiest first."""
        worst = np.argsort(-self.gaps, kind="stable")[: np.count_nonzero(self.gaps)]
        return {features.column_of(j): int(self.gaps[j]) for j in worst}

    def emptiest(self, features: FeatureReader, most: int = 5) -> str:
        """List the columns that have the most gaps."""
        return listed((f"{name}: {n:,}" for name, n in self.gaps_by_column(features).items()), most)


def _form_of(table: Table) -> list[str]:
    """List what was found out about the layout of the file."""
    facts = table.facts
    form = []
    if sheet := facts.get("sheet"):
        form.append(f"sheet {shown(sheet)}")
    if delimiter := facts.get("delimiter"):
        form.append(f"separated by {_DELIMITERS.get(delimiter, repr(delimiter))}")
    if facts.get("decimal") == ",":
        form.append("decimal comma")
    if not table.named:
        form.append("no header")
    if pairs := facts.get("pairs"):
        form.append(f"a list of {counted(pairs, 'pair')}")
    if facts.get("transposed"):
        form.append("samples in columns")
    for kind in ("title", "footer"):
        if count := facts.get(f"{kind}_rows_skipped"):
            form.append(f"{counted(count, f'{kind} row')} skipped")
    return form


def describe_reading(
    features: FeatureReader, roles: Roles, profile: Profile, impute: str | None, report: Report
) -> None:
    """Report what was read, and how."""
    table = features.table
    facts = table.facts
    incomplete = table.n_rows - profile.count
    carried = [table.names[j] for j in roles.carried]
    label = None if roles.label is None else table.names[roles.label]
    report.record(table=str(table.path), rows=table.n_rows, header=table.named, **facts)
    report.record(features=features.names, carried=carried, label=label, rows_incomplete=incomplete)

    report.heading(f"Read {counted(table.n_rows, 'row')} from {table.path}", "Data")
    if form := _form_of(table):
        report.say("form", ", ".join(form))
    if metadata := facts.get("metadata"):
        columns = " and ".join(map(shown, dict.fromkeys(metadata["matched_by"])))
        matched = counted(metadata["matched"], "sample")
        report.say("metadata", f"{matched} in {file_name(metadata['table'])}, matched by {columns}")
    report.name_all(counted(len(features.names), "feature"), features.names)
    report.name_all("carried through", carried or ["no columns"])
    if len(carried) - 2 > len(features.columns):
        report.say("", "a column of text becomes 0/1 features if --columns names it")
    gaps = [profile.emptiest(features, most) for most in (5, len(features.names))]
    if incomplete:
        text = f"{counted(incomplete, 'row')} with a missing feature"
        report.say("left out", *(f"{text} ({columns})" for columns in gaps))
        report.say("", f"in {table.place(*profile.first_incomplete, total=incomplete)}")
    if impute:
        cells = sum(profile.gaps_by_column(features).values())
        rows = profile.rows_with_gaps
        report.record(impute=impute, cells_filled=cells, rows_filled=rows)
        text = f"{counted(cells, 'cell')} in {counted(rows, 'row')}, with the training {impute}"
        texts = [f"{text} ({columns})" for columns in gaps]
        report.say("filled", *(texts if cells else ["no cells, since none is missing"]))
