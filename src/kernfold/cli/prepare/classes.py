"""The classes that have rows to fit, and the refusal of labels that no classifier could use."""

import numpy as np

from ..._arrays import Array, spans
from ..errors import UsageError
from ..report.report import Report
from ..validation.refit import ROWS_AT_ONCE
from ..words import counted, listed, shown
from .labels import Labels
from .training import KEEP_ROWS, Training


def classes_to_fit(
    training: Training, labels: Labels, min_class_size: int | None, report: Report
) -> tuple[Array, Array, Array]:
    """Return the classes that have rows to fit, their counts, and each row's place among them."""
    y = training.y
    classes = labels.classes
    assert y is not None and classes is not None
    parts = spans(len(y), ROWS_AT_ONCE)
    counts = np.sum([np.bincount(y[part], minlength=len(classes)) for part in parts], axis=0)
    present = counts > 0
    if not present.all():
        report.warn(
            f"Every row of {listed(map(shown, classes[~present]))} in --label {shown(labels.name)} "
            f"misses a feature, so it is no class. {KEEP_ROWS}"
        )
    if present.sum() < 2:
        raise UsageError(
            f"--label {shown(labels.name)} has only 1 class, {shown(classes[present][0])}, and at "
            "least 2 are needed. Name another column, or add rows of another class."
            + _rows_lost_to_gaps(training, labels)
        )
    if min_class_size != 1 and (counts == 1).any():
        raise _classes_of_one_row(training, labels, counts)
    if not present.all():
        renumbered = present.cumsum() - 1
        for part in parts:
            y[part] = renumbered[y[part]]
    return classes[present], counts[present], y


def _labelled_rows(training: Training, labels: Labels) -> int:
    """Count the rows of the table that have a label, whether or not they are fitted."""
    return sum(int((labels.values[span] >= 0).sum()) for span in training.features.table.spans)


def _rows_lost_to_gaps(training: Training, labels: Labels) -> str:
    """Return the end of a message, if some labelled rows are not fitted."""
    lost = _labelled_rows(training, labels) - len(training.rows)
    if not lost:
        return ""
    return f" {counted(lost, 'row')} with a missing feature did not count. {KEEP_ROWS}"


def _classes_of_one_row(training: Training, labels: Labels, counts: Array) -> UsageError:
    """Return the error for classes of one row, with its likeliest cause."""
    y = training.y
    classes = labels.classes
    assert y is not None and classes is not None
    table = training.features.table
    name = shown(labels.name)
    lone = np.flatnonzero(counts == 1)
    n_classes = np.count_nonzero(counts)
    mostly_distinct = n_classes > 10 and 2 * len(lone) > n_classes
    if mostly_distinct and 2 * len(y) > table.n_rows:
        return UsageError(
            f"--label {name} has {n_classes:,} different values in {len(y):,} rows, so it "
            "looks like a measurement or an ID. Name a column of classes."
        )
    if len(lone) == n_classes and _labelled_rows(training, labels) < table.n_rows:
        advice = "If a label stands for the empty cells below it too, copy it into them."
    else:
        advice = (
            "Correct the label, or empty it to have the row predicted. --merge-labels joins labels "
            "that differ only by case or spaces. To fit such a class, give --min-class-size 1."
        )
    found = (f"{shown(classes[c])} ({table.place(training.rows[(y == c).argmax()])})" for c in lone)
    return UsageError(
        f"In --label {name}, {counted(len(lone), 'class')} with only one row to fit: "
        f"{listed(found, 5, len(lone))}. A class needs two. {advice}"
        + _rows_lost_to_gaps(training, labels)
    )
