"""Names beside points, placed so that none is printed over another.

The size of the axes is known only once the figure is laid out, so the names are placed each time
that it is drawn. This module imports Matplotlib: import it only to draw.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform

from .._arrays import Array
from . import _canvas

_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 290, 250])
_GAPS = np.array([4, 9, 16, 25, 36, 50])
"""From a point to its name, in typographic points. Beyond the first, a line joins the two."""

_COVERING = 12
"""A name moves this many typographic points further off, rather than cover one mark."""

_CLEAR = 4
"""Within so many typographic points of another arrow's tip, a name would seem to be that one's."""

_MANY = 20
"""With more names than this, a row's is hidden rather than cover a mark."""

_MOST_MARKS = 2000
"""So many of the marks show where it is crowded."""


def _overlap(boxes: Array, others: Array) -> Array:
    """Tell which of the (x0, y0, x1, y1) `boxes` meet each of the `others`."""
    low = boxes[:, None, :2] < others[:, 2:]
    high = boxes[:, None, 2:] > others[:, :2]
    return np.asarray(low[..., 0] & low[..., 1] & high[..., 0] & high[..., 1])


def _around(points: Array, radius: Any) -> Array:
    return np.hstack([points - radius, points + radius])


def _along(starts: Array, ends: Array, count: int) -> Array:
    """Return `count` points on each line, from just after its start to its end."""
    steps = np.arange(1, count + 1)[:, None, None] / count
    return np.asarray(starts + steps * (ends - starts)).reshape(-1, 2)


class Tags(Artist):
    """Places the names in the order in which they were added, and hides those that have no room.

    Parameters
    ----------
    ax : Axes
    marks : ndarray of shape (m, 2)
        The points that a name should not cover, if it can help it.
    """

    zorder = 2.9  # drawn just before the text that it moves

    def __init__(self, ax: Axes, marks: Array) -> None:
        super().__init__()
        self._ax = ax
        self._marks = marks[:: -(-len(marks) // _MOST_MARKS)]
        self._tags: list[tuple[Annotation, Array | None]] = []
        self._note: tuple[Annotation, str, int] | None = None
        self.set_in_layout(False)
        ax.add_artist(self)

    def add(
        self, names: Sequence[str], points: Array, tails: Array | None = None, **style: Any
    ) -> list[Annotation]:
        """Add a name for each point. Names of arrows, which have `tails`, come first."""
        style |= {"ha": "center", "va": "center", "in_layout": False, **_canvas.PLAIN}
        texts = [
            self._ax.annotate(name, tuple(point), (0, 0), textcoords="offset points", **style)
            for name, point in zip(names, points, strict=True)
        ]
        if tails is None:
            self._tags += [(text, None) for text in texts]
        else:
            self._tags[:0] = zip(texts, tails, strict=True)
            self._marks = np.vstack([self._marks, _along(tails, points, 12)])
        return texts

    def count_in(self, note: Annotation, untried: int) -> None:
        """Keep the last line of a note for the number of names that are not shown."""
        self._note = note, note.get_text().rpartition("\n")[0], untried

    def draw(self, renderer: Any) -> None:
        """Move the names, and draw the lines that join the far ones to their points."""
        ax = self._ax
        unit = renderer.points_to_pixels(1)
        own = {text for text, _ in self._tags}
        others = [t for t in (*ax.texts, ax.get_legend()) if t is not None and t not in own]
        taken = np.reshape([t.get_window_extent(renderer).extents for t in others], (-1, 4))
        marks = _around(ax.transData.transform(self._marks), 2 * unit)
        frame = ax.bbox.extents
        gaps, angles = (grid.ravel() for grid in np.meshgrid(_GAPS, _ANGLES, indexing="ij"))
        headings = np.column_stack([np.cos(angles), np.sin(angles)])
        lines = []
        tips = np.reshape([text.xy for text, tail in self._tags if tail is not None], (-1, 2))
        tips = ax.transData.transform(tips)
        for text, tail in self._tags:
            text.set_visible(True)
            point = ax.transData.transform(text.xy)
            half = np.divide(text.get_window_extent(renderer).size, 2) + 0.6 * unit
            ends = point + headings * gaps[:, None] * unit
            centres = ends + half * (2 * headings).clip(-1, 1)
            boxes = _around(centres, half)
            joins = _along(point, ends, 8)
            free = (boxes[:, :2] >= frame[:2]).all(1) & (boxes[:, 2:] <= frame[2:]).all(1)
            free &= ~_overlap(boxes, taken).any(axis=1)
            covered = _overlap(boxes, marks).sum(axis=1)
            costs = gaps + _COVERING * np.sqrt(covered)
            crosses = _overlap(_around(joins, 0), taken).any(axis=1).reshape(8, -1).any(axis=0)
            if tail is None:
                free &= ~crosses & ((covered == 0) | (len(own) <= _MANY))
            else:  # an arrow's name is best straight ahead of it, and is needed wherever it is
                ahead = point - ax.transData.transform(tail)
                rivals = _around(tips[~np.isclose(tips, point).all(axis=1)], _CLEAR * unit)
                costs += 40 * _overlap(boxes, rivals).sum(axis=1)
                costs += 100 * crosses - 6 * headings @ ahead / (np.linalg.norm(ahead) or 1)
            text.set_visible(bool(free.any() and ax.bbox.contains(*point)))
            if text.get_visible():
                best = np.where(free, costs, np.inf).argmin()
                text.xyann = tuple((centres[best] - point) / unit)
                taken = np.vstack([taken, boxes[best]])
                if gaps[best] > _GAPS[0]:
                    lines.append([point, ends[best]])
                    marks = np.vstack([marks, _around(_along(point, ends[best], 12), unit)])
        style: dict[str, Any] = {"colors": "0.45", "linewidths": 0.4, "figure": ax.figure}
        LineCollection(lines, transform=IdentityTransform(), **style).draw(renderer)
        if self._note:
            note, before, untried = self._note
            count = untried + sum(not text.get_visible() for text, _ in self._tags)
            last = f"Names with no room: {count:,}" if count else " "
            note.set_text(f"{before}\n{last}" if before else last)
