"""The rows to fit, gathered in a file on disk that the estimators read as a memory map."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array, spans
from .._estimators.base import Source
from ._columns import Roles
from ._labels import Labels
from ._options import UsageError, counted, listed, shown
from ._report import Report
from ._tables import Table

_ID_NAME = re.compile(
    r"(.*[\W_])?(id|idx|index|key)|id[\W_].*|(row|case|record|sample|obs)[\W_]*(no\.?|nr|number|id)?"
    r"|#|no\.?|nr\.?|unnamed: 0|__index_level_0__|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(.*[\W_])?(date|datum|datetime|timestamp)([\W_].*)?", re.IGNORECASE)
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}


class Profile:
    """What is known of each feature from the complete rows seen so far."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.gaps = np.zeros(width, np.int64)
        self.low, self.high = np.full(width, np.inf), np.full(width, -np.inf)
        self.mean, self._squares = np.zeros(width), np.zeros(width)
        self.typical = np.zeros(width)
        """The median size of the values in the first batch."""

    def add(self, block: Array) -> Array:
        """Take in a batch, and return which of its rows are complete."""
        missing = np.isnan(block)
        complete: Any = ~missing.any(axis=1)
        if not complete.all():
            self.gaps += missing.sum(axis=0)
            block = block[complete]
        if len(block):
            if not self.count:
                self.typical = np.median(np.abs(block), axis=0)
            np.minimum(self.low, block.min(axis=0), out=self.low)
            np.maximum(self.high, block.max(axis=0), out=self.high)
            mean = block.mean(axis=0)
            centred, step = block - mean, mean - self.mean
            share = len(block) / (self.count + len(block))
            self._squares += np.einsum("ij,ij->j", centred, centred) + step**2 * self.count * share
            self.mean += step * share
            self.count += len(block)
        return complete

    def standardisation(self) -> tuple[Array, Array]:
        """Return the shift and scale that give mean 0 and variance 1, or 0 for a constant."""
        constant = self.low == self.high
        deviation = np.sqrt(self._squares / self.count)
        return np.where(constant, self.low, self.mean), np.where(constant, 1.0, deviation)


@dataclass(frozen=True)
class Training:
    """The rows that are fitted, in their order in the table.

    Attributes
    ----------
    X : memmap of shape (n, d)
        Standardised if `source` says so.
    y : memmap of shape (n,), or None
        The rows' entries of `Labels.values`.
    source : Source
        What a saved model keeps of the table.
    names : list of str, or None
        The features' names, if the table has a header.
    """

    X: Array
    y: Array | None
    source: Source
    names: list[str] | None

    def mark(self, model: Any) -> None:
        """Make a model that was fitted to these rows take the table's own columns instead."""
        model._source_ = self.source
        if self.names is not None:
            model.feature_names_in_ = np.array(self.names, dtype=object)


def gather(
    table: Table,
    roles: Roles,
    labels: Labels | None,
    report: Report,
    *,
    standardize: bool,
    supervised: bool,
) -> Training:
    """Set aside the rows that have every feature, and their label too if `supervised`."""
    profile, unlabelled = Profile(len(roles.features)), 0
    names = [table.names[j] for j in roles.features]
    paths = table.scratch / "features", table.scratch / "targets"
    with paths[0].open("wb") as features, paths[1].open("wb") as targets:
        for span in table.batches("Reading features"):
            block = table.numbers(span, roles.features)
            if span.start == 0:
                _warn_of_identifiers(block, table, roles.features, report)
            wanted = profile.add(block)
            if labels is not None:
                if supervised:
                    unlabelled += int((wanted & (labels.values[span] < 0)).sum())
                    wanted &= labels.values[span] >= 0
                targets.write(labels.values[span][wanted].data)
            features.write(np.ascontiguousarray(block if wanted.all() else block[wanted]).data)
    describe_reading(table, roles, profile, report)
    n = profile.count - unlabelled
    if n < 2:
        raise UsageError(_too_few(table, names, profile, n))
    if unlabelled:
        report.say("no label", f"{counted(unlabelled, 'row')}, left out of the fit and predicted")
    report.record(rows_fitted=n, rows_without_label=unlabelled, standardized=standardize)
    _warn_of_contents(table, names, profile, block, report)

    X = np.memmap(paths[0], np.float64, "r+", shape=(n, len(names)))
    y = None if labels is None else np.memmap(paths[1], labels.values.dtype, "r+", shape=n)
    shift, scale = profile.standardisation() if standardize else (None, None)
    if shift is not None and scale is not None:
        for span in spans(n, 2**18 // len(names) + 1):
            X[span] = (X[span] - shift) / scale
    notes = {
        "label": None if roles.label is None else table.names[roles.label],
        "positions": np.array(roles.features),
        "width": len(table.names),
        "low": profile.low,
        "high": profile.high,
        "typical": profile.typical,
    }
    return Training(X, y, Source(shift, scale, notes), names if table.named else None)


def _gaps(names: list[str], profile: Profile) -> str:
    worst = np.argsort(-profile.gaps, kind="stable")[: np.count_nonzero(profile.gaps)]
    return listed((f"{names[j]}: {profile.gaps[j]:,}" for j in worst), 5)


def _too_few(table: Table, names: list[str], profile: Profile, n: int) -> str:
    start = f"{table.path} has {counted(n, 'row')} to fit, and at least 2 are needed."
    if profile.count > n:
        return f"{start} The others have no label: check --label."
    if profile.gaps.any():
        return (
            f"{start} The others miss a feature ({_gaps(names, profile)}). Leave the emptiest "
            "columns out with --ignore."
        )
    return f"{start} Give a table with more rows."


def describe_reading(table: Table, roles: Roles, profile: Profile, report: Report) -> None:
    """Report what was read, and how."""
    facts, incomplete = table.facts, table.n_rows - profile.count
    features, carried = ([table.names[j] for j in part] for part in (roles.features, roles.carried))
    label = None if roles.label is None else table.names[roles.label]
    report.record(table=str(table.path), rows=table.n_rows, header=table.named, **facts)
    report.record(features=features, carried=carried, label=label, rows_incomplete=incomplete)

    report.heading(f"Read {counted(table.n_rows, 'row')} from {table.path}")
    form = [f"sheet {shown(facts['sheet'])}"] if facts.get("sheet") else []
    if delimiter := facts.get("delimiter"):
        form.append(f"separated by {_DELIMITERS.get(delimiter, repr(delimiter))}")
    form += ["decimal comma"] * (facts.get("decimal") == ",") + ["no header"] * (not table.named)
    for kind in ("title", "footer"):
        if count := facts.get(f"{kind}_rows_skipped"):
            form.append(f"{counted(count, f'{kind} row')} skipped")
    if form:
        report.say("form", ", ".join(form))
    report.say(counted(len(features), "feature"), listed(features))
    report.say("carried through", listed(carried) or "no columns")
    if incomplete:
        text = f"{counted(incomplete, 'row')} with a missing feature ({_gaps(features, profile)})"
        report.say("left out", text)


def _warn_of_identifiers(block: Array, table: Table, columns: list[int], report: Report) -> None:
    names, suspects = [table.names[j] for j in columns], []
    whole = (np.isnan(block[:50]) | (block[:50] % 1 == 0)).all(axis=0)
    for at in np.flatnonzero(whole).tolist():
        values = block[:, at][~np.isnan(block[:, at])]
        n = len(values)
        if n < 5 or (values % 1).any():
            continue
        steps, distinct = np.diff(values), len(np.unique(values))
        counts_up = (steps == 1).all() or (n >= 20 and (steps > 0).all())
        # Measurements seldom all differ unless their range is far wider than their number.
        shuffled = n >= 20 and distinct == n and np.ptp(values) < 2 * n
        leads = n >= 20 and distinct == n and columns[at] == 0 and values.min() >= 1000
        # Under a name of its own, such a first column is a measurement unless its width is fixed.
        leads = leads and (not table.named or np.ptp(np.floor(np.log10(values))) == 0)
        if counts_up or shuffled or leads or _ID_NAME.fullmatch(names[at]):
            suspects.append((at, "a row number or an ID"))
    suspects += [(at, "a date") for at, name in enumerate(names) if _DATE_NAME.fullmatch(name)]
    for at, what in list(dict(suspects).items())[:5]:
        word = names[at] if re.fullmatch(r"\w+", names[at]) else columns[at] + 1
        report.warn(
            f"Column {shown(names[at])} looks like {what}, but is used as a feature. "
            f"Leave it out with --ignore {word}."
        )


def _warn_of_contents(
    table: Table, names: list[str], profile: Profile, last_batch: Array, report: Report
) -> None:
    if 2 * profile.count < table.n_rows:
        report.warn(
            f"Most rows are left out for a missing feature ({_gaps(names, profile)}). To keep "
            "them, leave the emptiest columns out with --ignore."
        )
    # A row of sums is half of the sum of all rows, itself included.
    halves = np.isclose(2 * last_batch[-1], profile.mean * profile.count, rtol=1e-4, atol=0)
    if profile.count > 5 and 2 * (halves & (last_batch[-1] != 0)).sum() > len(names):
        report.warn(
            f"The last row ({table.place(table.n_rows - 1)}) looks like the total of the others, "
            "but is used as data. Remove it, or write Total in its first cell."
        )
