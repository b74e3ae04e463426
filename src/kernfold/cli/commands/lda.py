"""`kernfold lda`: fit a discriminant to a table, and measure its accuracy."""

import functools
import sys
from typing import Any

import numpy as np

import kernfold

from ..._estimators.catalogue import method_of
from ..._estimators.kernel_lda import SearchedKernel
from ..._runtime.progress import part, progress_bar, title
from ..errors import UsageError
from ..guards.reach import measure_reach
from ..guards.separation import may_overfit, warn_of_constants, warn_of_overfit
from ..options.job import Job
from ..prepare.classes import classes_to_fit
from ..prepare.columns import Roles
from ..prepare.kernel import chosen_kernel, resolved_for_discriminant, standardizes
from ..prepare.labels import MOST_CLASSES, Labels, read_classes
from ..prepare.training import Training, gather
from ..report.describe import describe
from ..report.findings import loadings
from ..report.reliability import report_reliability
from ..report.report import Report
from ..validation.accuracy import HeldOutPredictions, report_accuracy
from ..validation.groups import find_linked_rows, report_linked_rows
from ..validation.refit import LabelledRows, fitted, predictions
from ..validation.validate import choose_scheme, validate, with_held_out
from ..words import shown
from ..workspace import Workspace, open_workspace, results_of

_MOST_ROWS_TO_RESCORE = 2000
"""Enough to measure the accuracy on the fitted rows within about a point."""

_EXPLAINING = 0.3
"""For the progress bar, explaining a model counts as this share of a fit."""


def run(
    job: Job,
    arguments: dict[str, Any],
    quadratic: bool,
    standardize: bool | None,
    cv: int | str | None,
    report: Report,
) -> None:
    """Fit a discriminant to a table, test it on rows left out, and deliver the results."""
    kernel = chosen_kernel(arguments)
    standardize = standardizes(standardize, kernel)
    with open_workspace(job, report) as work:
        roles = work.roles(kernel)
        labels = _read_labels(work, roles)
        training = gather(work, roles, labels, kernel, standardize=standardize, supervised=True)
        features = training.features
        classes, counts, y = classes_to_fit(
            training, labels, arguments.get("min_class_size"), report
        )
        warn_of_constants(training.X, y, features, report)
        linked = find_linked_rows(work, training)
        sample = LabelledRows(training.X, y, training.rows, linked.groups, linked.copies.originals)
        scheme = choose_scheme(work, cv, training, sample, counts)
        job.outputs.plot_options.check_axes(
            len(classes) - 1, "There is one fewer than the classes."
        )

        is_explained = kernel is not None or (not quadratic and job.outputs.explained)
        with progress_bar("Fitting", sys.stderr.isatty()):
            unfitted = _estimator(arguments, quadratic, training, len(classes))
            with part(1 / (len(scheme.folds) + 1 + is_explained * _EXPLAINING)):
                model = fitted(unfitted, work.send, classes, sample)
            with part(len(scheme.folds) / (len(scheme.folds) + is_explained * _EXPLAINING or 1)):
                tested = validate(work, model, training, sample, counts, scheme)
            title("Explaining")
            found = kernfold.explain(model, work.send(sample.X)) if is_explained else None
        # A model file cannot hold a SearchedKernel, so put the fitted kernel in its place. This
        # must wait until after validation, in which each fold has to search for its own gamma.
        if isinstance(getattr(model, "kernel", None), SearchedKernel):
            model.kernel = model._axes_.kernel
        caption = "" if tested is None else _check_overfit(work, model, sample, tested)
        # The centre of a class of one row is that row, which the notes must not hold.
        if job.outputs.model and counts.min() > 1:
            reach = measure_reach(sample.X, y, counts, training.two_valued)
            training.source.notes["reach"] = vars(reach)
        training.annotate(model)

        describe(model, report, sample, counts)
        if found is not None and kernel is not None:
            loadings(model, found, features.names, report)
        if tested is not None:
            report_accuracy(tested.matrix, tested.scheme, classes, report, tested.independent_rows)
            report_linked_rows(linked, report)
            if kernel is not None:
                report_reliability(tested.reliability, model.priors is not None, report)
        batches = work.scored(model, features, functools.partial(results_of, model, work.send))
        if cv is not None or linked.groups is not None:
            batches = with_held_out(batches, tested, classes)
        work.deliver(model, roles, features, labels, batches, found, caption)


def _read_labels(work: Workspace, roles: Roles) -> Labels:
    assert roles.label is not None
    if work.group() == roles.label:
        raise UsageError(
            "--group and --label name the same column. --group is for subjects or batches "
            "that have several rows each."
        )
    labels = read_classes(work.table, roles.label, work.job.choice.merge_labels, work.report)
    if labels is None:
        raise UsageError(
            f"--label {shown(work.table.names[roles.label])} has over {MOST_CLASSES:,} "
            "different values. Name a column of classes."
        )
    return labels


def _estimator(
    arguments: dict[str, Any], quadratic: bool, training: Training, n_classes: int
) -> Any:
    """Return the unfitted model."""
    if arguments.get("priors") == ["equal"]:
        arguments = arguments | {"priors": [1] * n_classes}
    if "kernel" in arguments:
        arguments = resolved_for_discriminant(arguments, training)
        return kernfold.KernelDiscriminantAnalysis(**arguments)
    if quadratic:
        return kernfold.QDA(**arguments)
    return kernfold.LDA(**arguments)


def _check_overfit(
    work: Workspace, model: Any, sample: LabelledRows, tested: HeldOutPredictions
) -> str:
    """Warn if the fit is much more accurate on its own rows, and return a caption for the plot."""
    n, d = sample.X.shape
    has_kernel = method_of(model).has_kernel
    is_quadratic = isinstance(model, kernfold.QDA)
    covariances = len(model.classes_) if is_quadratic else 1
    if not may_overfit((n, d), covariances, has_kernel):
        return ""
    some = sample.only(slice(None, None, n // _MOST_ROWS_TO_RESCORE + 1))
    seen = np.mean(predictions(model, work.send, some.X).classes == some.y)
    shrunk = bool(model.shrinkage)
    plotted = work.job.outputs.drawn
    caption = warn_of_overfit(
        seen, tested.accuracy, (n, d), has_kernel, shrunk, plotted, work.report
    )
    is_plain_lda = not (shrunk or has_kernel or is_quadratic)
    if not caption and is_plain_lda and d >= n:
        return "With more features than rows, any classes shrink to points. Try --shrinkage auto"
    return caption
