"""How well a classifier does on rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ...errors import KernfoldError
from ..errors import in_flags
from ..report.report import Report
from ..report.table import MOST_ROWS, Column, ReportTable, columns_of
from ..scratch import mapped
from ..tables.base import progress
from ..words import counted, listed, shown
from .folds import Scheme
from .refit import Refitter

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
    """

    scheme: str
    matrix: Array
    guesses: Array

    @property
    def accuracy(self) -> float:
        """The share of the tested rows that were right."""
        return float(np.trace(self.matrix) / self.matrix.sum())


def held_out(
    refitter: Refitter, scheme: Scheme, by_formula: Array | None, classes: Array, report: Report
) -> HeldOutPredictions | None:
    """Refit without each fold. `by_formula` has a prediction for the rows that are in none."""
    sample = refitter.sample
    count = len(classes)
    matrix = np.zeros((count, count), np.int64)
    guesses = mapped(int(sample.rows[-1]) + 1, np.int16)
    lacking: set[int] = set()
    if by_formula is not None:
        lacking.update(np.flatnonzero(refitter.counts == 1).tolist())
        rest = np.ones(len(sample.y), bool)
        for fold in scheme.folds:
            rest[fold] = False
        np.add.at(matrix, (sample.y[rest], by_formula[rest]), 1)
        guesses[sample.rows[rest]] = by_formula[rest] + 1
    try:
        for fold in progress("Testing", scheme.folds, "fold"):
            rows, actual, predicted, absent = refitter.without(fold)
            np.add.at(matrix, (actual, predicted), 1)
            guesses[rows] = predicted + 1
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
    return HeldOutPredictions(f"held out of the fit ({scheme.name})", matrix, guesses)


def report_accuracy(matrix: Array, scheme: str, classes: Array, report: Report) -> None:
    """Report a confusion matrix and the accuracy that it gives."""
    right = int(np.trace(matrix))
    total = int(matrix.sum())
    report.record(accuracy=right / total, rows_tested=total, validation=scheme, confusion=matrix)
    report.heading(f"Accuracy on rows {scheme}", "Accuracy")
    report.say("accuracy", f"{right / total:.1%} ({right:,} of {counted(total, 'row')})")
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
