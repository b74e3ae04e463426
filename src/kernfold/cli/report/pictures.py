"""The figures of `--plot` and `--report`: choosing the rows for `kernfold.plot` to draw."""

import contextlib
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..._arrays import Array
from ..._estimators.catalogue import method_of
from ..._estimators.functions.explanation import Explanation, explain
from ..._estimators.lda import LDA
from ..._estimators.validation.kernel_arguments import is_precomputed
from ...errors import KernfoldError
from ...plot import (
    BiplotDisplay,
    ControlChartDisplay,
    EmbeddingDisplay,
    ImportanceDisplay,
    SpectrumDisplay,
    _models,
)
from ...plot._canvas import tidy
from ...plot._marks import MOST_POINTS, Marks, marks_of
from ...plot._spectrum import Spectrum, leading_spectrum
from ..alarms import Alarms
from ..errors import UsageError
from ..models import without_feature_names
from ..options.job import PlotOptions
from ..prepare.features import FeatureReader
from ..prepare.labels import Labels, class_name
from .ordination import negative_of
from .paths import file_name
from .reliability import draw_reliability

_MOST_CANDIDATES = 500_000
"""The rows whose labels are looked at to choose a sample in which rare classes show."""

_MOST_CELLS = 2**24
"""The features of the drawn rows, which are held in memory: 128 MB."""

_MOST_CONSTRAINTS = 20
"""The arrows of a constrained ordination. The names of more would hide the samples."""

_LARGE = (7.5, 5.2)
"""The inches of a figure that fills the page's width."""

_SMALL = (4.8, 3.8)
"""The inches of a figure that stands beside another."""


class _NothingToDrawError(UsageError):
    """Stops --plot. The page goes without the figure."""


@contextlib.contextmanager
def figure(draft: Path | io.BytesIO, wanted: Path, size: tuple[float, float]) -> Iterator[Figure]:
    """Yield a figure that needs no screen, and write it to `draft` in the format of `wanted`."""
    made = Figure(figsize=size, layout="constrained")
    yield made
    made.savefig(draft, format=wanted.suffix[1:].lower(), dpi=130)


@dataclass(frozen=True)
class Picture:
    """A figure that is yet to be drawn. A `warning` goes on it, and the `caption` on the page."""

    caption: str
    size: tuple[float, float]
    draw: Callable[[Any], object]
    warning: str = ""

    def save(self, draft: Path | io.BytesIO, wanted: Path) -> None:
        """Write it to `draft` in the format of `wanted`."""
        with figure(draft, wanted, self.size) as made:
            self.draw(made.add_subplot())
            if self.warning:
                made.supxlabel(self.warning, size="medium")

    def svg(self) -> bytes:
        """Return it as SVG."""
        file = io.BytesIO()
        self.save(file, Path("figure.svg"))
        return file.getvalue()


def _marks(labels: Labels | None, rows: Array) -> Marks:
    """Colour some rows of the table by their labels."""
    if labels is None:
        return marks_of(None, len(rows))
    if labels.classes is None:
        return marks_of(labels.values[rows], len(rows), labels.name, "number")
    names = np.array([*labels.classes, None], object)  # The code -1 stands for no label.
    return marks_of(names[labels.values[rows]], len(rows), labels.name, "class")


def _sample(
    features: FeatureReader, labels: Labels | None, named_by: int | None
) -> tuple[Array, Marks]:
    """Return the features and the marks of the rows to draw, which are all of a small table's."""
    n = features.table.n_rows
    width = len(features.names)
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_CANDIDATES), replace=False))
    marks = _marks(labels, rows)
    drawn = marks.sample(min(MOST_POINTS, max(_MOST_CELLS // width, 500)))
    table = features.table
    rows = rows[drawn]
    blocks = []
    texts = []
    for span in table.batches("Drawing", width):
        inside = rows[(span.start <= rows) & (rows < span.stop)] - span.start
        blocks.append(features.read(span)[inside])
        if named_by is not None:
            texts += table.texts(span, [named_by])[inside, 0].tolist()
    X = np.concatenate(blocks)
    complete = ~np.isnan(X).any(axis=1)
    if not complete.any():
        raise _NothingToDrawError(
            "Every row misses a feature, so --plot has nothing to draw. Leave it out."
        )
    marks = marks.take(drawn)
    if named_by is not None:
        marks = marks.named(
            ["" if table.markers.is_missing(text) else class_name(text) for text in texts]
        )
    total = n if len(rows) < n else int(complete.sum())
    return X[complete], replace(marks.take(complete), total=total)


@dataclass(frozen=True)
class Pictures:
    """The figures of a model and a table.

    Attributes
    ----------
    named_by : int or None
        The position of --names.
    found : Explanation or None
        Of the fitted rows. Without it, the drawn rows are explained.
    warning : str
        What a figure of the rows must say.
    alarms : Alarms or None
        What a detector made of the rows.
    terms : dict or None
        The `names` and the `correlations` of the variables that constrain the axes.
    """

    model: Any
    features: FeatureReader
    labels: Labels | None
    named_by: int | None
    found: Explanation | None
    options: PlotOptions
    warning: str
    terms: dict[str, Array] | None
    alarms: Alarms | None

    @cached_property
    def _drawn(self) -> tuple[Any, Array, Marks]:
        """The model that has the axes, and the rows to draw."""
        model = without_feature_names(self.model)
        X, marks = _sample(self.features, self.labels, self.named_by)
        if self.labels is None and method_of(model).classifies:
            predicted = marks_of(model.predict(X), len(X), "predicted", "class", model.classes_)
            marks = replace(predicted, total=marks.total, names=marks.names)
        if not method_of(model).has_axes:
            model = _lda_for_axes(X, marks)
        return model, X, marks

    @cached_property
    def _explanation(self) -> Explanation | None:
        model, X, _ = self._drawn
        if self.found or len(X) < 3 or is_precomputed(self.features.kernel):
            return self.found
        return explain(model, X)

    def of_rows(self) -> Picture:
        """Return a detector's control chart, or else the rows on the model's axes."""
        if method_of(self.model).detects_novelty:
            return self._control_chart()
        model = self._drawn[0]
        options = self.options
        options.check_axes(model.n_components_, "Choose others, or fit with a larger -k.")
        title = f"{_models.title(model)} of {tidy(file_name(self.features.table.path), 30)}"
        if not method_of(self.model).has_axes:
            title = "The rows on LDA's axes, since QDA has none"
        return self._embedding(options.title or title, options.biplot)

    def _embedding(self, title: str, biplot: bool) -> Picture:
        model, X, marks = self._drawn
        options = self.options
        display: Any = EmbeddingDisplay._of(
            model, X, marks, title, options.components, options.ellipses
        )
        if negative := negative_of(self.model):
            display.remark = negative.in_words().capitalize()
        caption = "The rows' scores."
        if marks.name:
            caption = f"The rows' scores, coloured by {marks.name}."
        if biplot:
            found = self._explanation
            if found is None:
                raise UsageError("--biplot needs features, and at least 3 rows. Leave it out.")
            display = BiplotDisplay(display, found.correlations, self.features.names)
            caption += " An arrow gives a feature's correlations with them."
        elif self.terms:
            correlations = self.terms["correlations"]
            names = list(self.terms["names"])
            display = BiplotDisplay(display, correlations, names, max_features=_MOST_CONSTRAINTS)
            caption += " An arrow gives the correlations of a covariate, or of a factor's level."
        return Picture(caption, _LARGE, display.plot, self.warning)

    def _control_chart(self) -> Picture:
        self.options.check_for_control_chart()
        assert self.alarms is not None
        (statistic, values, limit), *second = self.alarms.panels()
        panel: Any = {"t2": second[0].values, "t2_limit": second[0].limit} if second else {}
        display = ControlChartDisplay(values, limit, statistic=statistic, **panel)
        display.title = self.options.title or display.title
        return Picture("Each row in turn, against the detector's limit.", _LARGE, display.plot)

    def for_page(self, facts: dict[str, Any]) -> list[Picture]:
        """Return the rows, what moves their scores, and any spectrum or reliability diagram."""
        try:
            pictures = [self.of_rows()]
        except _NothingToDrawError:
            return []
        if self.alarms is not None and self.alarms.count:
            pictures.append(_of_blame(self.alarms))
        if not method_of(self.model).has_axes:
            return pictures
        found = self._explanation
        if found is not None and found.importances is not None:
            bars = ImportanceDisplay(found.importances, self.features.names)
            has_neighbour = hasattr(self.model, "eigenvalues_") or "reliability" in facts
            size = _SMALL if has_neighbour else _size_for_bars(len(found.importances))
            caption = "Each feature's share of what moves the scores."
            pictures.append(Picture(caption, size, bars.plot))
        if hasattr(self.model, "eigenvalues_"):
            pictures.append(_scree(self.model, facts))
        if "reliability" in facts:
            pictures.append(_of_reliability(facts["reliability"]))
        return pictures


def _size_for_bars(count: int) -> tuple[float, float]:
    """Return the inches of a bar chart that fills the page's width."""
    return _LARGE[0], min(1.4 + 0.25 * count, _SMALL[1])


def _of_blame(alarms: Alarms) -> Picture:
    """Return the bars of the features that are to blame for a detector's alarms."""
    bars = ImportanceDisplay(alarms.mean_shares, alarms.names, title="The features to blame")

    def draw(ax: Any) -> None:
        bars.plot(ax).ax_.set_xlabel("Mean share of an alarm")

    caption = "Each feature's share of the statistic, over the rows with an alarm."
    return Picture(caption, _size_for_bars(len(alarms.names)), draw)


def _scree(model: Any, facts: dict[str, Any]) -> Picture:
    """Return the leading eigenvalues of a fit, or those that a saved model kept."""
    values = Spectrum(**facts["spectrum"]) if "spectrum" in facts else leading_spectrum(model, None)
    display = SpectrumDisplay._of(model, values, negative_of(model), title="Spectrum")
    caption = "The components that were kept."
    if len(values.eigenvalues) > model.n_components_:
        caption = "The leading eigenvalues. Those of the components that were kept are dark."
    return Picture(caption, _SMALL, display.plot)


def _of_reliability(facts: dict[str, Array]) -> Picture:
    """Return the reliability diagram of the rows held out."""
    caption = (
        "The rows held out, grouped by the probability of their predicted class. The "
        "probabilities can be believed if the dots lie on the diagonal. A larger dot has more "
        "rows, and its line is a 95% interval."
    )
    return Picture(caption, _SMALL, partial(draw_reliability, facts))


def _lda_for_axes(X: Array, marks: Marks) -> LDA:
    """Fit LDA to the drawn classes of at least two rows, for a model that has no axes."""
    shared = np.bincount(marks.values)[marks.values] > 1
    try:
        return LDA().fit(X[shared], marks.values[shared])
    except KernfoldError as error:
        raise _NothingToDrawError(
            "QDA has no axes, so --plot draws those of LDA, which needs a few rows in each of two "
            "classes. Give more rows, or leave out --plot."
        ) from error
