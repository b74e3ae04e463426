"""A detector's verdict on each row of a table, and the report on its alarms."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, to_host
from .compute import Send
from .models import without_feature_names
from .report.report import Report
from .report.table import Column, ReportTable
from .tables import Table
from .words import counted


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
        Those of the features.
    send : callable
    margins : ndarray, optional
        One for each complete row, if the rows are already judged. The model then gives only blame.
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
        self._margins = np.full(table.n_rows, np.nan)
        has_panels = model.statistic == "both" and margins is None
        self._errors_and_t2 = np.full((2, table.n_rows), np.nan) if has_panels else None
        self._share_sums = np.zeros(len(names))
        self._times_blamed = np.zeros(len(names), np.int64)

    def judge(self, block: Array, rows: Array) -> dict[str, Array]:
        """Return the result's columns for the next complete rows, which lie at `rows`."""
        margins = np.zeros(0)
        contributions = np.zeros((0, len(self.names)))
        if len(block):
            margins, contributions = self._margins_and_contributions(block, rows)
        self._margins[rows] = margins
        blamed = abs(contributions).argmax(axis=1)
        is_alarm = margins < 0
        sizes = abs(contributions[is_alarm])
        self._share_sums += (sizes / sizes.sum(axis=1, keepdims=True).clip(1e-300)).sum(axis=0)
        self._times_blamed += np.bincount(blamed[is_alarm], minlength=len(self.names))
        blame = np.array(self.names, object)[blamed]
        return {"margin": margins, "predicted": np.where(is_alarm, -1, 1), "blame": blame}

    def _margins_and_contributions(self, block: Array, rows: Array) -> tuple[Array, Array]:
        model = self._model
        new = slice(len(self._earlier), None)
        with_lags = np.concatenate([self._earlier, block])
        self._earlier = with_lags[max(len(with_lags) - model._lags_, 0) :]
        sent = self._send(with_lags)
        if self._errors_and_t2 is not None:
            self._errors_and_t2[0, rows] = to_host(model.reconstruction_error(sent))[new]
            self._errors_and_t2[1, rows] = to_host(model.hotelling_t2(sent))[new]
        if self._given_margins is None:
            margins = to_host(model.decision_function(sent))[new]
        else:
            margins = self._given_margins[self._judged : self._judged + len(block)]
        self._judged += len(block)
        return margins, to_host(model.contributions(sent))[new]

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
        report.record(alarms=self.count)
        if not self._judged:
            return
        text = f"{self.count:,} of {counted(self._judged, 'row')} ({self.count / self._judged:.1%})"
        if self._given_margins is None:
            text += f", where normal rows would give about {100 * self._model.false_alarm_rate:g}%"
        report.say("alarms", text)
        if not self.count:
            return
        first_rows = np.flatnonzero(self._margins < 0)[:5].tolist()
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
