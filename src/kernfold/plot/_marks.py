"""Which rows are drawn, and in which colours."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks
from .._arrays import Array, to_host
from .._estimators.validation import labels
from ..errors import DimensionMismatchError
from . import _canvas, _inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with the common kinds of colour blindness tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
BLUE = PALETTE[0]
RED = PALETTE[5]

MOST_POINTS = 20_000
"""More points would only hide one another."""

MOST_NAMES = 200
"""No figure has room for more names beside its points."""

_GREY = "#A6A6A6"
_SHAPES = (("o", "-"), ("^", "--"), ("s", ":"), ("P", "-."))
"""A marker and a line style for each round of the palette."""

_MOST_CLASSES = 30
"""The classes that the legend names. The colours and the shapes give 32 combinations."""

_MOST_NUMBERED_CLASSES = 20
"""More distinct whole numbers than this are taken for a measurement."""

_RARE = 50
"""The rows of each class that a sample keeps, however rare the class."""


@dataclass(frozen=True)
class LegendEntry:
    """An entry of the legend: a class, the classes too small to name, or the unlabelled rows."""

    name: str
    color: str = _GREY
    marker: str = "o"
    line: str = "-"


@dataclass(frozen=True)
class Marks:
    """How some rows are coloured.

    Attributes
    ----------
    values : ndarray of shape (m,)
        Each row's place in `groups`, or its number if there are no groups.
    groups : tuple of LegendEntry
    name : str
        What the colour stands for.
    total : int
        The number of rows before any sampling.
    known : tuple of int
        The place in `groups` of each class that `marks_of` was told about.
    names : ndarray of shape (m,), or None
        What to write beside each row, which is "" for nothing.
    """

    values: Array
    groups: tuple[LegendEntry, ...]
    name: str
    total: int
    known: tuple[int, ...] = ()
    names: Array | None = None

    @property
    def plain(self) -> bool:
        """Whether the caller gave no colours."""
        return self.groups == (LegendEntry("", BLUE),)

    def take(self, rows: Array) -> Marks:
        """Return the marks of some of the rows."""
        names = None if self.names is None else self.names[rows]
        return replace(self, values=self.values[rows], names=names)

    def named(self, names: Any) -> Marks:
        """Return the marks with a caller's name for each row, if any are given."""
        if names is None:
            return self
        given = _column(names, len(self.values), "names")
        texts = ["" if labels._is_missing(name) else _text(name).strip() for name in given]
        return replace(self, names=np.array(texts, object))

    def sample(self, most: int = MOST_POINTS) -> Array:
        """Return at most `most` rows, ascending: a fixed random draw that keeps rare classes.

        If few rows have names, it keeps those too.
        """
        if len(self.values) <= most:
            return np.arange(len(self.values))
        order = np.random.default_rng(0).permutation(len(self.values))
        first = np.zeros(len(order), bool)
        shuffled = self.values[order]
        for place in range(len(self.groups)):
            least = min(_RARE, most // (4 * len(self.groups)))
            first[np.flatnonzero(shuffled == place)[:least]] = True
        if self.names is not None:
            named = self.names[order] != ""
            if named.sum() <= MOST_NAMES:
                first |= named
        return np.sort(np.concatenate([order[first], order[~first]])[:most])

    def thin(self, X: Any, most: int = MOST_POINTS) -> tuple[Any, Marks]:
        """Return the `sample` of the rows of `X` on the host, and their marks."""
        rows = self.sample(most)
        return _inputs.take(X, rows), self.take(rows)

    def caption(self) -> str:
        """Return what a figure must say if these rows are a sample."""
        count = len(self.values)
        return f"A sample of {count:,} of {self.total:,} rows" if count < self.total else ""

    def scatter(self, ax: Axes, points: Array) -> Any:
        """Draw a mark at each row of `points`, in two or three dimensions."""
        from matplotlib import colormaps
        from matplotlib.colors import to_rgba_array
        from matplotlib.markers import MarkerStyle

        # Rows often come sorted by class, and in that order the last class would hide the others.
        order = np.random.default_rng(0).permutation(len(points))
        values = self.values[order]
        area = np.clip(700 / np.sqrt(len(points)), 4, 30)
        if _canvas.is_narrow(ax):
            area /= 2.5
        style: dict[str, Any] = {
            "s": area,
            "linewidths": 0,
            "rasterized": len(points) > 5000,
        }
        if points.shape[1] == 3:
            style["depthshade"] = False
        if self.groups:
            style["c"] = to_rgba_array([group.color for group in self.groups], 0.85)[values]
        else:
            scale = colormaps["viridis"].with_extremes(bad=_GREY)
            style.update(c=values, cmap=scale, plotnonfinite=True)
        drawn = ax.scatter(*points[order].T, **style)
        # In three dimensions Matplotlib sorts the colours by depth, but not the shapes.
        if len(self.groups) > len(PALETTE) and points.shape[1] == 2:
            markers = [MarkerStyle(group.marker) for group in self.groups]
            shapes = [marker.get_path().transformed(marker.get_transform()) for marker in markers]
            drawn.set_paths([shapes[place] for place in values])
            self._name_classes(ax, points)
        return drawn

    def _name_classes(self, ax: Axes, points: Array) -> None:
        """Write each name at the median of its class: small marks hide their shape."""
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.8}
        style = {"ha": "center", "va": "center", "size": "x-small", "bbox": box, **_canvas.PLAIN}
        for place in np.unique(self.values):
            group = self.groups[place]
            if group.color in PALETTE:
                x, y = np.median(points[self.values == place], axis=0)
                ax.text(x, y, _canvas.tidy(group.name, 14), in_layout=False, **style)

    def key(self, ax: Axes, drawn: Any) -> Any:
        """Add and return the legend or the colour bar of what was `drawn`, if it needs one."""
        from matplotlib.lines import Line2D

        if self.plain:
            return None
        if not self.groups:
            bar = ax.figure.colorbar(drawn, ax=ax)
            gaps = "(grey: missing)" if np.isnan(self.values).any() else ""
            bar.set_label(f"{self.name} {gaps}".strip(), **_canvas.PLAIN)
            if _canvas.is_narrow(ax):
                bar.ax.tick_params(labelsize="x-small")
                bar.ax.yaxis.label.set_fontsize("small")
            return bar
        dots = [Line2D([], [], color=g.color, marker=g.marker, linestyle="") for g in self.groups]
        handles = drawn if isinstance(drawn, list) else dots
        return _canvas.legend(ax, handles, [group.name for group in self.groups], self.name)


def _text(label: Any) -> str:
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return f"{label:.15g}" if whole else str(label)


def _class_group(label: Any, place: int) -> LegendEntry:
    """Return the look of a class. When the colours run out they return with another shape."""
    palette_round, color = divmod(place, len(PALETTE))
    name = _canvas.tidy(_text(label), 32)
    return LegendEntry(name, PALETTE[color], *_SHAPES[palette_round % len(_SHAPES)])


def _distinct(values: Array) -> tuple[Array, Array]:
    """Return the sorted labels, and each row's place among them, which is -1 if it has none."""
    if values.dtype.kind == "O":
        known = {label for label in set(values) if not labels._is_missing(label)}
        known -= {np.inf, -np.inf}
        try:
            ordered = sorted(known)
        except TypeError:
            ordered = sorted(known, key=repr)
        places = {label: place for place, label in enumerate(ordered)}
        codes = np.fromiter((places.get(label, -1) for label in values), np.intp, len(values))
        return np.fromiter(ordered, object), codes
    present = np.isfinite(values) if values.dtype.kind in "fmM" else np.ones(len(values), bool)
    classes = np.unique(values[present])
    codes = np.full(len(values), -1)
    codes[present] = classes.searchsorted(values[present])
    return classes, codes


def _grouped(classes: Array, codes: Array) -> tuple[Array, tuple[LegendEntry, ...]]:
    """Give each of the largest classes a group, with one for the rest and one for no label."""
    counts = np.bincount(codes + 1, minlength=len(classes) + 1)
    named = np.sort(np.argsort(-counts[1:], kind="stable")[:_MOST_CLASSES])
    groups = [_class_group(classes[code], place) for place, code in enumerate(named)]
    places = np.full(len(classes) + 1, len(named))
    places[named] = np.arange(len(named))
    if len(named) < len(classes):
        groups.append(LegendEntry(f"{len(classes) - len(named):,} more", "#D0D0D0"))
    if counts[0]:
        places[-1] = len(groups)
        groups.append(LegendEntry("(missing)"))
    return places[codes], tuple(groups)


def _column(color: Any, n: int, what: str = "labels") -> Array:
    color = to_host(color)
    if np.ma.isMaskedArray(color):
        color = np.where(np.ma.getmaskarray(color), np.array(None), color.data)
    # Left to itself, NumPy would turn the NaN in a list of text into the label "nan".
    values = np.asarray(color, dtype=object if isinstance(color, list | tuple) else None)
    if values.shape not in ((n,), (n, 1)):
        raise DimensionMismatchError(
            f"There are {n} rows, but the {what} have shape {values.shape}. Give one for each row."
        )
    return values.reshape(n)


def marks_of(
    color: Any, n: int, name: str | None = None, kind: str = "auto", known: Any = ()
) -> Marks:
    """Decide how to colour `n` rows.

    Parameters
    ----------
    color : None, array-like of shape (n,), or Marks
        Marks are returned as they are, which is how a sample remembers its `total`.
    n : int
    name : str, optional
        The default is the name of `color`, if it is a named series.
    kind : {"auto", "class", "number"}
    known : array-like
        With ``kind="class"``: classes that get a colour even if no row has them.
    """
    _checks.choice("color_type", kind, ("auto", "class", "number"))
    if isinstance(color, Marks):
        return color
    if color is None:
        return Marks(np.zeros(n, np.intp), (LegendEntry("", BLUE),), "", n)
    # The name of a Dask array is the key of its graph.
    if name is None and not hasattr(color, "chunks"):
        name = getattr(color, "name", None)
    name = "" if name is None else _canvas.tidy(name, 40)
    if kind == "auto" and str(getattr(color, "dtype", "")).lower().startswith(("categ", "enum")):
        kind = "class"
    values = _column(color, n)
    if len(known):
        values = np.concatenate([values, known], dtype=object)
    classes, codes = _distinct(values)
    numeric = classes.dtype.kind in "iuf" or all(map(_checks.is_number, classes))
    if kind == "number" and not numeric:
        raise _checks.refuse("color_type", kind, "'class' for labels that are not numbers")
    measured = numeric and (len(classes) > _MOST_NUMBERED_CLASSES or (classes % 1 != 0).any())
    if len(classes) and (kind == "number" or (kind == "auto" and measured)):
        return Marks(np.append(classes.astype(np.float64), np.nan)[codes], (), name, n)
    places, groups = _grouped(classes, codes)
    return Marks(places[:n], groups, name, n, tuple(places[n:]))


def sampled(
    X: Any, y: Any, name: str | None, kind: str, most: int = MOST_POINTS, names: Any = None
) -> tuple[Any, Marks]:
    """Return the rows of a caller's table that will be drawn, and their marks."""
    X, y, names = _inputs.together(X=X, y=y, names=names)
    X = _inputs.indexable(X)
    return marks_of(y, X.shape[0], name, kind).named(names).thin(X, most)
