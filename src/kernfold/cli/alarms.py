"""A detector's verdict on each row of a table, and the report on its alarms."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, to_host
from .compute import Send
from .models import without_feature_names
from .report.report import Report
from .report.table import Column, ReportTable
from .tables import Table
from .tables.base import MOST_PLACES
from .words import counted


def have_their_lags(rows: Array, lags: int) -> Array:
    """Tell which of the complete rows, at ascending positions, follow no gap within `lags`."""
    earlier = (np.arange(len(rows)) - lags).clip(0)
    return rows - rows[earlier] == np.arange(len(rows)) - earlier


class Panel(NamedTuple):
    """One panel of a control chart. A row that misses a feature has NaN."""

    statistic: str
    values: Array
    limit: float


class Alarms:
    """Judges the rows of a table batch by batch, and keeps what the report and the chart need.

    Parameters
    ----------
    model : KernelPCADetector
    table : Table
    names : list of str
        The names of the features.
    send : callable
    margins : ndarray, optional
        The margin of each row that has its features and its lags, if the fit has found those by
        leaving rows out. The model then gives only the blame.
    """

    def __init__(
        self, model: Any, table: Table, names: list[str], send: Send, margins: Array | None = None
    ) -> None:
        self._model = without_feature_names(model)
        self._table = table
        self.names = names
        self._send = send
        self._given_margins = margins
        self._judged = 0
        self._earlier = np.empty((0, len(names)))
        """The last rows of the batch before, which are the lags of this one."""
        self._earlier_rows = np.empty(0, np.intp)
        self._after_gaps = 0
        self._margins = np.full(table.n_rows, np.nan)
        has_panels = model.statistic == "both" and margins is None
        self._errors_and_t2 = np.full((2, table.n_rows), np.nan) if has_panels else None
        self._share_sums = np.zeros(len(names))
        self._times_blamed = np.zeros(len(names), np.int64)

    def judge(self, span: slice, complete: Array, block: Array) -> tuple[Array, dict[str, Array]]:
        """Judge the `complete` rows of the next batch, which are in `block`.

        Return which rows of the batch have a result, and the columns of that.
        """
        rows = span.start + np.flatnonzero(complete)
        with_lags = np.concatenate([self._earlier, block])
        positions = np.concatenate([self._earlier_rows, rows])
        is_judged = have_their_lags(positions, self._model._lags_) & (positions >= span.start)
        last = slice(max(len(positions) - self._model._lags_, 0), None)
        self._earlier = with_lags[last]
        self._earlier_rows = positions[last]
        self._after_gaps += len(rows) - int(is_judged.sum())

        rows = positions[is_judged]
        contributions = np.zeros((0, len(self.names)))
        if len(rows):
            contributions = self._score(with_lags, is_judged, rows)
        margins = self._margins[rows]
        blamed = abs(contributions).argmax(axis=1)
        is_alarm = margins < 0
        sizes = abs(contributions[is_alarm])
        self._share_sums += (sizes / sizes.sum(axis=1, keepdims=True).clip(1e-300)).sum(axis=0)
        self._times_blamed += np.bincount(blamed[is_alarm], minlength=len(self.names))
        blame = np.array(self.names, object)[blamed]
        results = {"margin": margins, "predicted": np.where(is_alarm, -1, 1), "blame": blame}
        return np.isin(np.arange(span.start, span.stop), rows), results

    def _score(self, block: Array, is_judged: Array, rows: Array) -> Array:
        """Note the margins of the judged rows of a block, and return their contributions."""
        model = self._model
        sent = self._send(block)
        if self._errors_and_t2 is not None:
            self._errors_and_t2[0, rows] = to_host(model.reconstruction_error(sent))[is_judged]
            self._errors_and_t2[1, rows] = to_host(model.hotelling_t2(sent))[is_judged]
        margins, contributions = model._margins_and_contributions(sent)
        if self._given_margins is None:
            self._margins[rows] = margins[is_judged]
        else:
            self._margins[rows] = self._given_margins[self._judged : self._judged + len(rows)]
        self._judged += len(rows)
        return contributions[is_judged]

    @property
    def count(self) -> int:
        """The alarms so far."""
        return int(self._times_blamed.sum())

    @property
    def mean_shares(self) -> Array:
        """Each feature's share of the statistic, averaged over the alarms."""
        return self._share_sums / max(self.count, 1)

    def panels(self) -> list[Panel]:
        """Return what the control chart shows."""
        model = self._model
        if self._errors_and_t2 is not None:
            errors, t2 = self._errors_and_t2
            return [Panel("error", errors, model.error_limit_), Panel("t2", t2, model.t2_limit_)]
        if self._given_margins is not None:
            return [Panel("auto", 1 - self._margins, 1.0)]
        return [Panel(model.statistic, -model.offset_ - self._margins, -model.offset_)]

    def _longest_run(self) -> tuple[int, int]:
        """Return the first row and the length of the longest run of alarms among complete rows."""
        rows = np.flatnonzero(~np.isnan(self._margins))
        edges = np.flatnonzero(np.diff(self._margins[rows] < 0, prepend=False, append=False))
        starts = edges[::2]
        lengths = edges[1::2] - starts
        return int(rows[starts[lengths.argmax()]]), int(lengths.max())

    def report(self, report: Report) -> None:
        """Add the alarms and the features to blame to the report's last section."""
        report.record(alarms=self.count, rows_after_gaps=self._after_gaps)
        if self._after_gaps:
            rows = counted(self._after_gaps, "row")
            report.say("not judged", f"{rows}, since a row among their lags misses a feature")
        if not self._judged:
            return
        text = f"{self.count:,} of {counted(self._judged, 'row')} ({self.count / self._judged:.1%})"
        if self._given_margins is None:
            text += f", where normal rows would give about {100 * self._model.false_alarm_rate:g}%"
        report.say("alarms", text)
        if not self.count:
            return
        first_rows = np.flatnonzero(self._margins < 0)[:MOST_PLACES].tolist()
        report.say("", f"in {self._table.place(*first_rows, total=self.count)}")
        start, length = self._longest_run()
        if length > 1:
            report.say("longest run", f"{length:,} alarms, from {self._table.place(start)}")
        report.record(longest_run=length, times_blamed=self._times_blamed, blame=self.mean_shares)
        columns = [
            Column("most to blame", self._times_blamed, ","),
            Column("mean share", self.mean_shares, ".1%"),
        ]
        note = "the alarms in which each feature contributes most, and its share of an alarm"
        ranking = np.argsort(-self.mean_shares, kind="stable")
        report.table(ReportTable("Blame", note, "feature", self.names, columns, ranking))
