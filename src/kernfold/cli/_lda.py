"""`kernfold lda`."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

import kernfold

from .._arrays import Array, host, spans
from .._engines.progress import progress_bar
from ._accuracy import confusion, held_out_confusion, report_accuracy
from ._describe import describe
from ._labels import MOST_CLASSES, Labels, read_classes
from ._options import Job, UsageError, counted, listed, shown
from ._places import Send, here
from ._report import Report
from ._search import searched_gamma
from ._session import results_of, session
from ._training import Training, gather

_ROWS_AT_ONCE = 2**22


def run(
    job: Job, arguments: dict[str, Any], quadratic: bool, standardize: bool, report: Report
) -> None:
    """Fit a discriminant to a table, test it on rows left out, and deliver the results."""
    with session(job, report) as work:
        roles = work.roles()
        assert roles.label is not None
        labels = read_classes(work.table, roles.label, job.choice.merge_labels, report)
        if labels is None:
            raise UsageError(
                f"--label {shown(work.table.names[roles.label])} has over {MOST_CLASSES:,} "
                "different values. Name a column of classes."
            )
        training = gather(
            work.table, roles, labels, report, standardize=standardize, supervised=True
        )
        classes, counts, y = _classes_in(training, labels, work.table.place, report)
        if arguments.get("priors") == ["equal"]:
            arguments["priors"] = [1] * len(classes)
        with progress_bar("Fitting", sys.stderr.isatty()):
            if arguments.get("gamma") == "search":
                # Classes that only a kernel can part seldom lie along the first few components.
                count = min(4 * len(classes), 40, len(y) // 4 + 1)
                arguments["gamma"] = searched_gamma(training, arguments["kernel"], count, report)
            blank = _estimator(arguments, quadratic)
            model = _fitted(blank, work.send, classes, training.X, y)
            if "n_components" in arguments:
                blank.n_components = None

            def test(X: Array, y: Array, X_test: Array, y_test: Array) -> Array:
                trial = _fitted(blank, work.send, classes, X, y)
                chances = host(trial.predict_proba(work.send(X_test)))
                return confusion(y_test, chances.argmax(axis=1), len(classes))

            tested = held_out_confusion(training.X, y, counts, test, report)
        training.mark(model)
        describe(model, report, counts)
        if tested is not None:
            report_accuracy(*tested, classes, report)
        batches = work.scored(roles, functools.partial(results_of, model, work.send))
        work.deliver(model, roles, labels, batches)


def _estimator(arguments: dict[str, Any], quadratic: bool) -> Any:
    if "kernel" in arguments:
        return kernfold.KernelDiscriminantAnalysis(**arguments)
    return (kernfold.QDA if quadratic else kernfold.LDA)(**arguments)


def _classes_in(
    training: Training, labels: Labels, place: Callable[[int], str], report: Report
) -> tuple[Array, Array, Array]:
    """Return the classes that have rows to fit, their counts, and each row's place among them."""
    y, classes, name = training.y, labels.classes, shown(labels.name)
    assert y is not None and classes is not None
    parts = spans(len(y), _ROWS_AT_ONCE)
    counts = np.sum([np.bincount(y[part], minlength=len(classes)) for part in parts], axis=0)
    present = counts > 0
    if not present.all():
        lost = listed(map(shown, classes[~present]))
        report.warn(f"Every row of {lost} in --label {name} misses a feature, so it is no class.")
    if present.sum() < 2:
        raise UsageError(
            f"--label {name} has only 1 class, {shown(classes[present][0])}, and at least 2 are "
            "needed. Name another column, or add rows of another class."
        )
    if len(lone := np.flatnonzero(counts == 1)):
        if 2 * len(lone) > present.sum() > 10:
            raise UsageError(
                f"--label {name} has {present.sum():,} different values in {len(y):,} rows, so it "
                "looks like a measurement or an ID. Name a column of classes."
            )
        found = (f"{shown(classes[c])} ({place(int((labels.values == c).argmax()))})" for c in lone)
        raise UsageError(
            f"In --label {name}, {counted(len(lone), 'class')} with only one row to fit: "
            f"{listed(found, 5)}. A class needs two. Correct the label, or empty it to have the "
            "row predicted. --merge-labels joins labels that differ only by case or spaces."
        )
    for part in parts if not present.all() else ():
        y[part] = (present.cumsum() - 1)[y[part]]
    return classes[present], counts[present], y


def _fitted(blank: Any, send: Send, classes: Array, X: Array, y: Array) -> Any:
    """Fit a copy of `blank`. `y` holds places in `classes`."""
    model = clone(blank)
    if len(y) <= _ROWS_AT_ONCE // 16:
        return model.fit(send(X), classes[y])
    # Many labels go as numbers, and very many in parts, since a fit holds its labels in memory.
    in_parts = send is here and hasattr(model, "partial_fit") and model.shrinkage != "cv"
    if in_parts and len(y) > _ROWS_AT_ONCE:
        for part in spans(len(y), _ROWS_AT_ONCE):
            model.partial_fit(X[part], y[part])
    else:
        model.fit(send(X), y)
    model.classes_ = classes
    return model
