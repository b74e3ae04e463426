"""How well a classifier does on rows that it was not fitted to."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from .._arrays import Array
from ..errors import KernfoldError
from ._options import counted
from ._report import Report, in_flags

_FOLDS = 5
_MOST_ROWS_TO_FOLD = 50_000
_MOST_HELD_ROWS, _MOST_HELD_CELLS = 100_000, 2**23
_MOST_CLASSES_SHOWN = 30


def confusion(actual: Array, predicted: Array, n_classes: int) -> Array:
    """Count the rows of each actual class (down) and predicted class (across)."""
    cells = actual.astype(np.intp) * n_classes + predicted
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def _folds(y: Array, counts: Array, width: int) -> tuple[list[Array], str]:
    """Return the rows to leave out in each round, such that every class keeps two to fit."""
    n, random = len(y), np.random.default_rng(0)
    if n <= _MOST_ROWS_TO_FOLD:
        order = random.permutation(n)
        order = order[np.argsort(y[order], kind="stable")]
        order = order[counts[y[order]] > 2]
        folds = [order[i::_FOLDS] for i in range(min(_FOLDS, len(order)))]
        return folds, f"{_FOLDS}-fold cross-validation"
    size = min(n // _FOLDS, _MOST_HELD_ROWS, max(_MOST_HELD_CELLS // max(width, len(counts)), 1000))
    held = np.sort(random.choice(n, size, replace=False))
    spare = counts - np.bincount(y[held], minlength=len(counts)) >= 2
    return [held[spare[y[held]]]], "one random split"


@contextlib.contextmanager
def _moved_to_end(rows: Array, *arrays: Array) -> Iterator[int]:
    """Swap `rows` to the end of each array for a while, so that the rest is a view, not a copy."""
    cut = len(arrays[0]) - len(rows)
    early, late = rows[rows < cut], np.setdiff1d(np.arange(cut, len(arrays[0])), rows)

    def swap() -> None:
        for array in arrays:
            array[early], array[late] = array[late], array[early]

    swap()
    try:
        yield cut
    finally:
        swap()


def held_out_confusion(
    X: Array, y: Array, counts: Array, test: Callable[..., Array], report: Report
) -> tuple[Array, str] | None:
    """Sum ``test(X, y, X_test, y_test)`` over the folds, and name the scheme."""
    folds, scheme = _folds(y, counts, X.shape[1])
    if (counts <= 2).any():
        report.warn(
            f"The accuracy leaves out {counted(int((counts <= 2).sum()), 'class')} of only two "
            "rows, since none can be spared from the fit."
        )
    parts = []
    try:
        for rows in folds:
            with _moved_to_end(rows, X, y) as cut:
                parts.append(test(X[:cut], y[:cut], X[cut:], y[cut:]))
    except KernfoldError as error:
        report.warn(
            f"There is no accuracy: a fit to part of the rows failed. {in_flags(str(error))}"
        )
        return None
    return (np.sum(parts, axis=0), f"held out of the fit ({scheme})") if parts else None


def report_accuracy(matrix: Array, scheme: str, classes: Array, report: Report) -> None:
    """Report a confusion matrix and the accuracy that it gives."""
    right, total = int(np.trace(matrix)), int(matrix.sum())
    report.record(accuracy=right / total, rows_tested=total, validation=scheme, confusion=matrix)
    report.heading(f"Accuracy on rows {scheme}")
    report.say("accuracy", f"{right / total:.1%} ({right:,} of {counted(total, 'row')})")
    report.say("commonest class", f"{matrix.sum(axis=1).max() / total:.1%}, the score of a guess")
    if len(classes) > _MOST_CLASSES_SHOWN:
        report.say("confusion matrix", "too large to print: --json has it")
        return
    report.say("confusion matrix", "actual class down, predicted class across")
    rows = [[name, *(f"{n:,}" for n in row)] for name, row in zip(classes, matrix, strict=True)]
    report.table([["", *classes], *rows])
