"""`kernfold lda`."""

import functools
import sys
from typing import Any

import numpy as np

import kernfold

from ..._arrays import Array, spans
from ..._runtime.progress import progress_bar
from ..guards.reach import measure_reach
from ..guards.separation import may_overfit, warn_of_constants, warn_of_overfit
from ..options.job import Job, UsageError, counted, listed, shown
from ..prepare.kernel import chosen_kernel, settled
from ..prepare.labels import MOST_CLASSES, Labels, read_classes
from ..prepare.training import KEEP_ROWS, Training, gather
from ..report.describe import describe
from ..report.findings import loadings
from ..report.report import Report
from ..validation.accuracy import HeldOutPredictions, report_accuracy
from ..validation.groups import find_linked_rows, report_linked_rows
from ..validation.refit import ROWS_AT_ONCE, LabelledRows, best_classes, fitted
from ..validation.validate import choose_scheme, validate, with_held_out
from ..workspace import Workspace, open_workspace, results_of

_MOST_ROWS_TO_RESCORE = 2000


def run(
    job: Job,
    arguments: dict[str, Any],
    quadratic: bool,
    standardize: bool,
    cv: int | str | None,
    report: Report,
) -> None:
    """Fit a discriminant to a table, test it on rows left out, and deliver the results."""
    with open_workspace(job, report) as work:
        kernel = chosen_kernel(arguments)
        roles = work.roles(kernel)
        group = work.group()
        assert roles.label is not None
        if group == roles.label:
            raise UsageError(
                "--group and --label name the same column. --group is for subjects or batches "
                "that have several rows each."
            )
        labels = read_classes(work.table, roles.label, job.choice.merge_labels, report)
        if labels is None:
            raise UsageError(
                f"--label {shown(work.table.names[roles.label])} has over {MOST_CLASSES:,} "
                "different values. Name a column of classes."
            )
        training = gather(work, roles, labels, kernel, standardize=standardize, supervised=True)
        features = training.features
        classes, counts, y = _classes_in(training, labels, arguments.get("min_class_size"), report)
        warn_of_constants(training.X, y, features, report)
        together = find_linked_rows(work, training, arguments.get("n_jobs"))
        groups = together.groups
        sample = LabelledRows(training.X, y, training.rows, groups, together.copies.originals)
        scheme = choose_scheme(work, cv, training, sample, counts)
        job.outputs.look.check_axes(len(classes) - 1, "There is one fewer than the classes.")
        if arguments.get("priors") == ["equal"]:
            arguments["priors"] = [1] * len(classes)
        with progress_bar("Fitting", sys.stderr.isatty()):
            # Classes that only a kernel can part seldom lie along the first few components.
            count = min(4 * len(classes), 40, len(y) // 4 + 1)
            arguments = settled(arguments, training, count, report, groups)
            model = fitted(_estimator(arguments, quadratic), work.send, classes, sample)
            tested = validate(work, model, training, sample, counts, scheme)
        caption = "" if tested is None else _overfit(work, model, sample, tested, quadratic)
        # The centre of a class of one row is that row, which the notes must not hold.
        if job.outputs.model and counts.min() > 1:
            training.source.notes["reach"] = vars(
                measure_reach(sample.X, y, counts, training.two_valued)
            )
        found = None
        if kernel is not None or (not quadratic and job.outputs.explained):
            found = kernfold.explain(model, work.send(sample.X))
        training.mark(model)
        describe(model, report, sample, counts)
        if found is not None and kernel is not None:
            loadings(model, found, features.names, report)
        if tested is not None:
            report_accuracy(tested.matrix, tested.scheme, classes, report)
            report_linked_rows(together, report)
        batches = work.scored(model, features, functools.partial(results_of, model, work.send))
        if cv is not None or groups is not None:
            batches = with_held_out(batches, tested, classes)
        work.deliver(model, roles, features, labels, batches, found, caption)


def _overfit(
    work: Workspace, model: Any, sample: LabelledRows, tested: HeldOutPredictions, quadratic: bool
) -> str:
    """Warn if the fit knows its own rows much better than others, and return a plot's caption."""
    if not may_overfit(sample.X.shape, len(model.classes_) ** quadratic, hasattr(model, "kernel")):
        return ""
    some = sample.only(slice(None, None, len(sample.y) // _MOST_ROWS_TO_RESCORE + 1))
    seen = np.mean(best_classes(model, work.send, some.X) == some.y)
    shrunk = bool(model.shrinkage)
    plotted = work.job.outputs.drawn
    (n, d) = sample.X.shape
    kernel = hasattr(model, "kernel")
    caption = warn_of_overfit(seen, tested.accuracy, (n, d), kernel, shrunk, plotted, work.report)
    if not (caption or shrunk or kernel or quadratic) and d >= n:
        return "With more features than rows, any classes shrink to points. Try --shrinkage auto"
    return caption


def _estimator(arguments: dict[str, Any], quadratic: bool) -> Any:
    if "kernel" in arguments:
        return kernfold.KernelDiscriminantAnalysis(**arguments)
    return (kernfold.QDA if quadratic else kernfold.LDA)(**arguments)


def _classes_in(
    training: Training, labels: Labels, fewest: int | None, report: Report
) -> tuple[Array, Array, Array]:
    """Return the classes that have rows to fit, their counts, and each row's place among them."""
    y = training.y
    classes = labels.classes
    name = shown(labels.name)
    assert y is not None and classes is not None
    table = training.features.table
    parts = spans(len(y), ROWS_AT_ONCE)
    labelled = sum(int((labels.values[span] >= 0).sum()) for span in table.spans)
    gaps = f" {counted(labelled - len(y), 'row')} with a missing feature did not count. {KEEP_ROWS}"
    gaps *= labelled > len(y)
    counts = np.sum([np.bincount(y[part], minlength=len(classes)) for part in parts], axis=0)
    present = counts > 0
    if not present.all():
        lost = listed(map(shown, classes[~present]))
        report.warn(
            f"Every row of {lost} in --label {name} misses a feature, so it is no class. "
            + KEEP_ROWS
        )
    if present.sum() < 2:
        raise UsageError(
            f"--label {name} has only 1 class, {shown(classes[present][0])}, and at least 2 are "
            f"needed. Name another column, or add rows of another class.{gaps}"
        )
    if fewest != 1 and len(lone := np.flatnonzero(counts == 1)):
        if 2 * len(lone) > present.sum() > 10 and 2 * len(y) > table.n_rows:
            raise UsageError(
                f"--label {name} has {present.sum():,} different values in {len(y):,} rows, so it "
                "looks like a measurement or an ID. Name a column of classes."
            )
        found = (
            f"{shown(classes[c])} ({table.place(training.rows[(y == c).argmax()])})" for c in lone
        )
        advice = (
            "Correct the label, or empty it to have the row predicted. --merge-labels joins labels "
            "that differ only by case or spaces. To fit such a class, give --min-class-size 1."
        )
        if len(lone) == present.sum() and labelled < table.n_rows:
            advice = "If a label stands for the empty cells below it too, copy it into them."
        raise UsageError(
            f"In --label {name}, {counted(len(lone), 'class')} with only one row to fit: "
            f"{listed(found, 5, len(lone))}. A class needs two. {advice}{gaps}"
        )
    for part in parts if not present.all() else ():
        y[part] = (present.cumsum() - 1)[y[part]]
    return classes[present], counts[present], y
