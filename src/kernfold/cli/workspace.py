"""The steps that the commands share: opening the table, and delivering the results."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Array, to_host
from .._estimators.catalogue import method_of
from .._estimators.functions.explanation import Explanation
from .._estimators.privacy import rows_held
from .._estimators.validation.kernel_arguments import description_of, is_precomputed
from .alarms import Alarms
from .compute import Send, connect
from .guards.identifiers import without_identifiers
from .guards.strays import refuse_bit_strings, without_strays
from .models import without_feature_names
from .options.job import Job, items
from .outputs import check_outputs, drafts
from .prepare.columns import Finder, Roles, checked_roles, chosen_features, names_among, typed_names
from .prepare.distances import square_roles
from .prepare.features import FeatureReader, logical
from .prepare.labels import Labels
from .prepare.metadata import with_metadata
from .report.describe import report_rows_held
from .report.report import Report
from .tables import Table, open_table
from .tables.writer import ResultWriter

Results = dict[str, Array]
"""The columns of the result, by name, for some complete rows."""

Batch = tuple[slice, Array, Results]
"""The span of a batch, which of its rows are complete, and the results of those."""


@dataclass(frozen=True)
class Workspace:
    """An open table, and the means to compute with it."""

    job: Job
    table: Table
    send: Send
    report: Report

    def label(self) -> int | None:
        """Return the position of --label."""
        return self._column(self.job.choice.label, "--label")

    def group(self) -> int | None:
        """Return the position of --group."""
        return self._column(self.job.choice.group, "--group")

    def names(self) -> int | None:
        """Return the position of --names."""
        return self._column(self.job.outputs.plot_options.names, "--names")

    def _column(self, text: str | None, flag: str) -> int | None:
        return None if text is None else Finder(self.table).one(text, flag, self.report)

    def roles(self, kernel: Any) -> Roles:
        """Choose the features of a fit, and the columns that are only carried to the result."""
        table = self.table
        report = self.report
        label = self.label()
        choice = self.job.choice
        names = self.names()
        reserved = {label, self.group()}
        if is_precomputed(kernel):
            return square_roles(table, choice, label, report)
        if not choice.columns:
            reserved.add(names)
        features = chosen_features(table, choice, reserved, report)
        textual = table.textual(features) if choice.columns else []
        if description_of(kernel).for_bits:
            taken = {*reserved, *features, *Finder(table).many(choice.ignore, "--ignore", report)}
            taken.update(table.joined)
            others = [j for j in range(len(table.names)) if j not in taken and not choice.columns]
            refuse_bit_strings(table, features + others, kernel)
            if truths := logical(table, others):
                textual = truths
                features = sorted(features + truths)
        # The searches for identifiers and strays read numbers, so the columns are checked first.
        checked_roles(table, features, textual, label, report)
        if not choice.columns:
            features = without_identifiers(table, features, textual, report)
        features = without_strays(table, features, textual, kernel, choice, report)
        return checked_roles(table, features, textual, label, report)

    def complete_rows(
        self, model: Any, features: FeatureReader
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Yield each batch's span, which of its rows are complete, and the features of those."""
        for span in self.table.batches("Scoring", result_width(model)):
            block = features.read(span)
            complete: Any = ~np.isnan(block).any(axis=1)
            yield span, complete, block if complete.all() else block[complete]

    def scored(
        self, model: Any, features: FeatureReader, score: Callable[[Array], Results]
    ) -> Iterator[Batch]:
        """Pass over the table, and `score` the complete rows of each batch, which may be none."""
        for span, complete, block in self.complete_rows(model, features):
            yield span, complete, score(block)
        features.warn_of_unseen(self.report)

    def _pictures(
        self,
        model: Any,
        features: FeatureReader,
        labels: Labels | None,
        found: Explanation | None,
        caption: str,
        alarms: Alarms | None,
    ) -> Any:
        from .report.pictures import Pictures  # Matplotlib takes a while to import.

        options = self.job.outputs.plot_options
        if options.title:
            options = replace(options, title=self.job.command.without_folders(options.title))
        terms = self.report.facts.get("constraints")
        return Pictures(
            model, features, labels, self.names(), found, options, caption, terms, alarms
        )

    def deliver(
        self,
        model: Any,
        roles: Roles,
        features: FeatureReader,
        labels: Labels | None,
        batches: Iterator[Batch],
        found: Explanation | None = None,
        caption: str = "",
        alarms: Alarms | None = None,
    ) -> None:
        """Write the result, the plot, the page and the model: all of those asked for, or none.

        `batches` is read only if the result is wanted. `found`, `caption` and `alarms` are for the
        figures: the explanation of the axes, a warning to print on the plot, and a detector's
        verdicts.
        """
        wanted = self.job.outputs
        writer = None
        if wanted.table:
            writer = ResultWriter(self.table, roles.carried, wanted.table, self.report)
            for batch in batches:
                writer.add(*batch)
        with drafts(wanted, self.report) as draft:
            if draft.model:
                model.save(draft.model, compact=wanted.compact)
            if wanted.drawn:
                pictures = self._pictures(model, features, labels, found, caption, alarms)
            if draft.plot and wanted.plot:
                pictures.of_rows().save(draft.plot, wanted.plot)
            if draft.page:
                from .report.page import write_page

                figures = pictures.for_page(self.report.facts)
                write_page(draft.page, self.job, model, figures, self.report)
            if writer and draft.table:
                writer.finish(draft.table)
        if wanted.model:
            report_rows_held(model, rows_held(model, compact=wanted.compact), self.report)


@contextlib.contextmanager
def open_workspace(
    job: Job, report: Report, *other_inputs: Path, expected: frozenset[str] = frozenset()
) -> Iterator[Workspace]:
    """Check what is quick to check, then open the table. Scratch files go when the block ends.

    No output may overwrite the `other_inputs`. `expected` holds names, in lower case, that show
    which row is the header.
    """
    inputs = filter(None, [job.reading.path, job.choice.metadata, *other_inputs])
    check_outputs(job.outputs, *inputs)
    expected |= typed_names(job.choice)
    no_samples = job.reading.no_samples + names_among(items(job.choice.ignore))
    reading = replace(job.reading, no_samples=no_samples)
    with (
        tempfile.TemporaryDirectory(prefix="kernfold-", ignore_cleanup_errors=True) as scratch,
        connect(job.compute) as send,
        open_table(reading, Path(scratch), expected) as own,
        with_metadata(own, job, expected, report) as table,
    ):
        # They may explain an error that comes before the columns are settled.
        report.warn(*table.warnings)
        yield Workspace(job, table, send, report)


def axis_columns(model: Any, scores: Array) -> Results:
    """Give each column of `scores` the name of its axis."""
    return dict(zip(method_of(model).axis_names(scores.shape[1]), scores.T, strict=True))


def result_width(model: Any) -> int:
    """Return about how many values a model takes or gives for a row, whichever are more."""
    given = len(getattr(model, "classes_", ())) + getattr(model, "n_components_", 0)
    return max(given, model.n_features_in_)


def results_of(model: Any, send: Send, block: Array) -> Results:
    """Return the scores and the predictions that a fitted model gives to some rows."""
    model = without_feature_names(model)
    # A model refuses to work on no rows, but the columns must still have names and types.
    rows = send(block if len(block) else np.zeros((1, block.shape[1])))
    method = method_of(model)
    results: Results = {}
    if method.has_axes:
        results |= axis_columns(model, to_host(model.transform(rows)))
    if method.classifies:
        probabilities = to_host(model.predict_proba(rows))
        results["predicted"] = model.classes_[probabilities.argmax(axis=1)]
        for name, column in zip(model.classes_, probabilities.T, strict=True):
            results[f"p_{name}"] = column
    return {name: column[: len(block)] for name, column in results.items()}
