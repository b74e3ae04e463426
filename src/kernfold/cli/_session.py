"""The steps that kpca, lda and apply share: opening the table, and delivering the results."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array, host
from ._columns import Finder, Roles, chosen_features, settle, typed_names
from ._describe import nameless
from ._labels import Labels
from ._options import Job
from ._output import ResultWriter, check_outputs, drafts
from ._places import Send, place
from ._report import Report
from ._tables import Table, open_table

Results = dict[str, Array]
"""The columns of the result, by name, for some complete rows."""

Batch = tuple[slice, Array, Results]
"""The span of a batch, which of its rows are complete, and the results of those."""


@dataclass(frozen=True)
class Session:
    """An open table, and the means to compute with it."""

    job: Job
    table: Table
    send: Send
    report: Report

    def label(self) -> int | None:
        """Return the position of --label."""
        text = self.job.choice.label
        return None if text is None else Finder(self.table).one(text, "--label")

    def roles(self) -> Roles:
        """Choose the columns for a fit."""
        label = self.label()
        features = chosen_features(self.table, self.job.choice, label)
        return settle(self.table, features, label, self.report)

    def scored(self, roles: Roles, score: Callable[[Array], Results]) -> Iterator[Batch]:
        """Pass over the table, and `score` the complete rows of each batch, which may be none."""
        for span in self.table.batches("Scoring"):
            block = self.table.numbers(span, roles.features)
            complete: Any = ~np.isnan(block).any(axis=1)
            yield span, complete, score(block if complete.all() else block[complete])

    def deliver(
        self, model: Any, roles: Roles, labels: Labels | None, batches: Iterator[Batch]
    ) -> None:
        """Write the result, the plot and the model: all of those asked for, or none."""
        wanted, writer = self.job.outputs, None
        if wanted.table:
            writer = ResultWriter(self.table, roles.carried, wanted.table, self.report)
            for batch in batches:
                writer.add(*batch)
        with drafts(wanted, self.report) as draft:
            if draft.model:
                model.save(draft.model, compact=wanted.compact)
            if draft.plot and wanted.plot:
                from ._picture import draw, figure  # Matplotlib takes a while to import.

                with figure(draft.plot, wanted.plot, (7.5, 5.2)) as page:
                    draw(model, self.table, roles.features, labels, page.add_subplot())
            if writer and draft.table:
                writer.finish(draft.table)


@contextlib.contextmanager
def session(
    job: Job, report: Report, *other_inputs: Path, expected: frozenset[str] = frozenset()
) -> Iterator[Session]:
    """Check what is quick to check, then open the table. Scratch files go when the block ends."""
    check_outputs(job.outputs, job.reading.path, *other_inputs)
    with (
        tempfile.TemporaryDirectory(prefix="kernfold-", ignore_cleanup_errors=True) as scratch,
        place(job) as send,
    ):
        table = open_table(job.reading, Path(scratch), expected | typed_names(job.choice))
        with table.sql:
            yield Session(job, table, send, report)


def numbered(prefix: str, scores: Array) -> Results:
    """Name the columns of `scores` with `prefix` and a number from 1."""
    return {f"{prefix}{j + 1}": column for j, column in enumerate(scores.T)}


def results_of(model: Any, send: Send, block: Array) -> Results:
    """Return all that a fitted model of any class has to say of some rows."""
    model = nameless(model)
    # A model refuses to work on no rows, but the columns must still have names and types.
    rows = send(block if len(block) else np.zeros((1, block.shape[1])))
    results: Results = {}
    if hasattr(model, "false_alarm_rate"):
        margins = host(model.decision_function(rows))
        results = {"margin": margins, "predicted": np.where(margins < 0, -1, 1)}
    elif not hasattr(model, "classes_"):
        results = numbered("kpc", host(model.transform(rows)))
    else:
        if hasattr(model, "transform"):
            results = numbered("ld", host(model.transform(rows)))
        chances = host(model.predict_proba(rows))
        results["predicted"] = model.classes_[chances.argmax(axis=1)]
        results |= {f"p_{name}": p for name, p in zip(model.classes_, chances.T, strict=True)}
    return {name: column[: len(block)] for name, column in results.items()}
