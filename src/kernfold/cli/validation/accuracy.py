"""How well a classifier does on rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._runtime import progress
from ...errors import KernfoldError
from ..errors import in_flags
from ..report.reliability import Reliability, wilson_interval
from ..report.report import Report
from ..report.table import MOST_ROWS, Column, ReportTable, columns_of
from ..scratch import mapped
from ..words import counted, listed, shown
from .folds import Scheme
from .refit import LabelledRows, Predictions, Refitter

_MOST_CLASSES_SHOWN = 30
"""With more classes, the confusion matrix is shown as a list of its mistakes."""


@dataclass(frozen=True)
class HeldOutPredictions:
    """The predictions for rows left out.

    Attributes
    ----------
    matrix : ndarray of shape (C, C)
        The rows of each actual class (down) and predicted class (across).
    guesses : ndarray of shape (rows of the table,)
        Each row's predicted class, counted from 1, or 0 if it was not tested.
    independent_rows : float
        So many unrelated rows would measure the accuracy as well as these do.
    """

    scheme: str
    matrix: Array
    guesses: Array
    independent_rows: float
    reliability: Reliability

    @property
    def accuracy(self) -> float:
        """The share of the tested rows that were right."""
        return float(np.trace(self.matrix) / self.matrix.sum())


def held_out(
    refitter: Refitter,
    scheme: Scheme,
    by_formula: Predictions | None,
    classes: Array,
    report: Report,
) -> HeldOutPredictions | None:
    """Refit without each fold. `by_formula` has a prediction for the rows that are in none."""
    sample = refitter.sample
    count = len(classes)
    matrix = np.zeros((count, count), np.int64)
    guesses = mapped(int(sample.rows[-1]) + 1, np.int16)
    reliability = Reliability()

    def add(rows: Array, actual: Array, predicted: Predictions) -> None:
        np.add.at(matrix, (actual, predicted.classes), 1)
        guesses[rows] = predicted.classes + 1
        reliability.add(predicted.confidences, predicted.classes == actual)

    lacking: set[int] = set()
    if by_formula is not None:
        lacking.update(np.flatnonzero(refitter.counts == 1).tolist())
        rest = np.ones(len(sample.y), bool)
        for fold in scheme.folds:
            rest[fold] = False
        add(sample.rows[rest], sample.y[rest], Predictions(*(part[rest] for part in by_formula)))
    try:
        for number, fold in enumerate(scheme.folds):
            progress.title(f"Testing fold {number + 1:,} of {len(scheme.folds):,}")
            with progress.part(1 / (len(scheme.folds) - number)):
                rows, actual, predicted, absent = refitter.without(fold)
            add(rows, actual, predicted)
            lacking.update(absent.tolist())
    except KernfoldError as error:
        report.warn(f"There is no accuracy: a fit to part of the rows failed. {in_flags(error)}")
        return None
    if lacking:
        report.warn(
            f"A fold left too few rows of {listed(map(shown, classes[sorted(lacking)]), 5)}, so "
            "its fit lacked that class, and the rows held out count as misses. Each class needs "
            "rows in several groups or folds."
        )
    if not matrix.any():
        return None
    name = f"held out of the fit ({scheme.name})"
    related = sample.originals if sample.groups is None else sample.groups
    size = matrix.sum() if related is None else _independent_rows(sample, guesses, related)
    return HeldOutPredictions(name, matrix, guesses, float(size), reliability)


def _independent_rows(sample: LabelledRows, guesses: Array, groups: Array) -> float:
    """Return the tested rows over the design effect of their groups (Kish, 1965)."""
    guessed = guesses[sample.rows]
    is_tested = guessed > 0
    is_right = (guessed - 1 == sample.y)[is_tested]
    groups = np.unique(groups[is_tested], return_inverse=True)[1]
    sizes = np.bincount(groups)
    misses = is_right - is_right.mean()
    of_groups = np.bincount(groups, misses)
    # The fewest that they can count as is if the rows of a group were all right or all wrong.
    fewest = sizes.sum() ** 2 / (sizes @ sizes)
    if len(sizes) < 2 or not misses.any():
        return float(fewest)
    variance = of_groups @ of_groups * len(sizes) / (len(sizes) - 1)
    return float(
        np.clip(len(groups) * (misses @ misses) / (variance or 1e-300), fewest, len(groups))
    )


def report_accuracy(
    matrix: Array,
    scheme: str,
    classes: Array,
    report: Report,
    independent_rows: float | None = None,
) -> None:
    """Report a confusion matrix and the accuracy that it gives, with an interval if it can."""
    right = int(np.trace(matrix))
    total = int(matrix.sum())
    report.record(accuracy=right / total, rows_tested=total, validation=scheme, confusion=matrix)
    report.heading(f"Accuracy on rows {scheme}", "Accuracy")
    report.say("accuracy", f"{right / total:.1%} ({right:,} of {counted(total, 'row')})")
    if independent_rows is not None:
        low, high = wilson_interval(right / total, independent_rows)
        report.record(accuracy_interval=[low, high])
        report.say("95% interval", f"{low:.1%} to {high:.1%}")
    report.say("commonest class", f"{matrix.sum(axis=1).max() / total:.1%}, the score of a guess")
    _report_each_class(matrix, classes, report)
    _report_confusions(matrix, classes, report)


def _report_each_class(matrix: Array, classes: Array, report: Report) -> None:
    hits = matrix.diagonal()
    rows = matrix.sum(axis=1)
    predictions = matrix.sum(axis=0)
    with np.errstate(invalid="ignore"):
        recall = hits / rows
        precision = hits / predictions
    report.record(class_accuracy=recall, class_precision=precision)
    columns = [Column("rows", rows, ","), Column("right", hits, ",")]
    columns += [Column("accuracy", recall, ".1%"), Column("precision", precision, ".1%")]
    note = "precision is the share of its predictions that are right"
    worst = np.argsort(recall, kind="stable")
    if len(classes) > MOST_ROWS:
        note += ", and the worst classes lead"
    report.table(ReportTable("Each class", note, "class", classes, columns, worst))


def _report_confusions(matrix: Array, classes: Array, report: Report) -> None:
    title = "The confusion matrix"
    if len(classes) <= _MOST_CLASSES_SHOWN:
        note = "actual class down, predicted class across"
        columns = columns_of(classes, matrix, ",")
        report.table(ReportTable(title, note, "", classes, columns, whole=True))
        return
    mistakes = np.argwhere(matrix - np.diag(matrix.diagonal()))
    if len(mistakes):
        note = "its cells off the diagonal, except zeros"
        names = [f"{classes[actual]} as {classes[predicted]}" for actual, predicted in mistakes]
        sizes = matrix[*mistakes.T]
        order = np.argsort(-sizes, kind="stable")
        report.table(
            ReportTable(title, note, "mistake", names, [Column("rows", sizes, ",")], order)
        )
