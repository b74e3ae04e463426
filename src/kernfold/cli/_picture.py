"""`--plot`: choosing the rows to draw, and handing them to `kernfold.plot`."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._arrays import Array
from .._estimators.lda import LDA
from ..errors import KernfoldError
from ..plot import ControlChartDisplay, EmbeddingDisplay
from ..plot._canvas import PLAIN, tidy
from ..plot._marks import MOST_POINTS, Marks, marks_of
from ._describe import nameless
from ._labels import Labels
from ._options import UsageError
from ._tables import Table

_MOST_CANDIDATES = 500_000
_MOST_CELLS = 2**24


@contextlib.contextmanager
def figure(draft: Path, wanted: Path, size: tuple[float, float]) -> Iterator[Figure]:
    """Yield a figure that needs no screen, and write it to `draft` in the format of `wanted`."""
    made = Figure(figsize=size, layout="constrained")
    yield made
    made.savefig(draft, format=wanted.suffix[1:].lower(), dpi=130)


def _sample(table: Table, features: list[int], labels: Labels | None) -> tuple[Array, Marks]:
    """Return the features and the marks of the rows to draw, which are all of a small table's."""
    n = table.n_rows
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_CANDIDATES), replace=False))
    if labels is None:
        marks = marks_of(None, len(rows))
    elif labels.classes is None:
        marks = marks_of(labels.values[rows], len(rows), labels.name, "number")
    else:
        names = np.array([*labels.classes, None], object)
        marks = marks_of(names[labels.values[rows]], len(rows), labels.name, "class")
    drawn = marks.sample(min(MOST_POINTS, max(_MOST_CELLS // len(features), 500)))
    rows, blocks = rows[drawn], []
    for span in table.batches("Drawing"):
        inside = rows[(span.start <= rows) & (rows < span.stop)]
        blocks.append(table.numbers(span, features)[inside - span.start])
    X = np.concatenate(blocks)
    complete = ~np.isnan(X).any(axis=1)
    if not complete.any():
        raise UsageError("Every row misses a feature, so --plot has nothing to draw. Leave it out.")
    total = n if len(rows) < n else int(complete.sum())
    return X[complete], replace(marks.take(drawn[complete]), total=total)


def _errors(detector: Any, table: Table, features: list[int]) -> Array:
    """Return each row's reconstruction error, or NaN if it misses a feature."""
    errors = np.full(table.n_rows, np.nan)
    for span in table.batches("Drawing"):
        block = table.numbers(span, features)
        if (complete := ~np.isnan(block).any(axis=1)).any():
            errors[span][complete] = -detector.score_samples(block[complete])
    return errors


def draw(model: Any, table: Table, features: list[int], labels: Labels | None, ax: Any) -> None:
    """Draw a detector's control chart, or else the rows on the model's first axes."""
    model = nameless(model)
    if hasattr(model, "false_alarm_rate"):
        ControlChartDisplay(_errors(model, table, features), -model.offset_).plot(ax)
        return
    X, marks = _sample(table, features, labels)
    if labels is None and hasattr(model, "classes_"):
        predicted = marks_of(model.predict(X), len(X), "predicted", "class", model.classes_)
        marks = replace(predicted, total=marks.total)
    if hasattr(model, "transform"):
        EmbeddingDisplay.from_estimator(model, X, marks, ax=ax)
        ax.set_title(f"{ax.get_title()} of {tidy(table.path.name, 30)}", **PLAIN)
    else:
        EmbeddingDisplay.from_estimator(_stand_in(X, marks), X, marks, ax=ax)
        ax.set_title("The rows on LDA's axes, since QDA has none")


def _stand_in(X: Array, marks: Marks) -> LDA:
    """Fit LDA to the colours that at least two rows have."""
    shared = np.bincount(marks.values)[marks.values] > 1
    try:
        return LDA().fit(X[shared], marks.values[shared])
    except KernfoldError as error:
        raise UsageError(
            "QDA has no axes, so --plot draws those of LDA, which needs a few rows in each of two "
            "classes. Give more rows, or leave out --plot."
        ) from error
