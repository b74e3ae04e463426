"""`kernfold monitor`: fit a novelty detector to normal rows, and flag the unusual ones."""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._arrays import Array, to_host
from ..._estimators.detector import KernelPCADetector
from ..._runtime.progress import progress_bar
from ..alarms import Alarms, have_their_lags
from ..guards.identifiers import without_clocks
from ..options.job import ColumnChoice, Job
from ..prepare.columns import Roles, checked_roles
from ..prepare.kernel import chosen_kernel, resolved_for_detector, standardizes
from ..prepare.training import Training, gather
from ..report.describe import describe
from ..report.report import Report
from ..validation.groups import find_linked_rows
from ..workspace import Workspace, open_workspace
from .apply import apply


def run(
    job: Job,
    new: Path | None,
    new_sheet: str | None,
    arguments: dict[str, Any],
    standardize: bool | None,
    report: Report,
) -> None:
    """Fit a detector to a table. Judge the rows of the table `new`, or else its own."""
    if new == job.reading.path and new_sheet is None:
        report.warn(
            "The rows to judge are those of the fit, which will pass. For another sheet of the "
            "workbook, give --new-sheet. For the table's own outliers, name it only once."
        )
    kernel = chosen_kernel(arguments)
    standardize = standardizes(standardize, kernel)
    with open_workspace(job, report, *filter(None, [new])) as work:
        roles = _roles(work, kernel)
        if new is None:
            training = gather(work, roles, None, kernel, standardize=standardize, supervised=False)
            _judge_own_rows(work, roles, training, arguments)
            return
        with report.part("normal"):
            training = gather(work, roles, None, kernel, standardize=standardize, supervised=False)
        model, _ = _fit(work, training, arguments, judge=False)
    # The model finds its columns in the new table by name, and remembers the sheet.
    reading = replace(job.reading, path=new, sheet=new_sheet)
    job_of_new = replace(job, reading=reading, choice=ColumnChoice())
    apply(job_of_new, model, job.reading.path, f"Judged the rows of {new}", report)


def _roles(work: Workspace, kernel: Any) -> Roles:
    """Choose the columns as for any fit, but take no time or counter unless --columns names it."""
    roles = work.roles(kernel)
    if work.job.choice.columns:
        return roles
    features = without_clocks(work.table, roles, work.report)
    return checked_roles(work.table, features, roles.textual, roles.label, work.report)


def _rows_with_their_lags(model: KernelPCADetector, training: Training) -> Array | None:
    """Return the positions of the training rows whose lags cross no gap, or None for all rows."""
    is_kept = have_their_lags(np.asarray(training.rows), model._checked_lags())
    return None if is_kept.all() else np.flatnonzero(is_kept)


def _fit(
    work: Workspace, training: Training, arguments: dict[str, Any], judge: bool
) -> tuple[KernelPCADetector, Any]:
    """Return the detector, and with `judge` each row's margin by the fits that left it out."""
    model = KernelPCADetector(**resolved_for_detector(arguments, training))
    groups = None if work.group() is None else find_linked_rows(work, training).groups
    with progress_bar("Fitting", sys.stderr.isatty()):
        margins = model._fit(
            work.send(training.X), None, groups, judge, _rows_with_their_lags(model, training)
        )
    training.annotate(model)
    describe(model, work.report)
    if groups is not None:
        work.report.say("groups", f"{groups.max() + 1:,}, each left out as a whole for the limit")
    return model, to_host(margins)


def _without_outliers(work: Workspace, model: Any, training: Training, margins: Array) -> Any:
    """Fit a detector to the rows that passed, to find the features to blame in the others.

    A detector that was fitted to the outliers too would find nothing unusual in them.
    """
    clean = clone(model)
    kept = _rows_with_their_lags(model, training)
    passed = np.flatnonzero(margins >= 0)
    with warnings.catch_warnings(action="ignore"):  # The whole fit has given them.
        clean._fit(work.send(training.X), None, None, kept=passed if kept is None else kept[passed])
    clean._source_ = training.source
    return clean


def _judge_own_rows(
    work: Workspace, roles: Roles, training: Training, arguments: dict[str, Any]
) -> None:
    """Flag the outliers of the fitted table, and deliver the results."""
    report = work.report
    model, margins = _fit(work, training, arguments, judge=True)
    features = training.features
    blamer = _without_outliers(work, model, training, margins)
    alarms = Alarms(blamer, work.table, features.names, work.send, margins)
    batches = [
        (span, *alarms.judge(span, complete, block))
        for span, complete, block in work.complete_rows(model, features)
    ]
    report.heading("Judged each row by fits that left it out")
    report.say("", "with no second table, the most novel rows are flagged, at the false alarm rate")
    report.record(judged_by="left out")
    alarms.report(report)
    work.deliver(model, roles, features, None, iter(batches), alarms=alarms)
