"""Names beside points, placed so that none is printed over another.

The size of the axes is known only once the figure is laid out, so the names are placed each time
that it is drawn. This module imports Matplotlib: import it only to draw.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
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
"""With more names than this, a row's name is hidden rather than cover a mark."""

_MOST_MARKS = 2000
"""The marks that names avoid. So many are enough to show where the figure is crowded."""

_NEAR_ANOTHER_TIP = 40
"""The cost, in typographic points of distance, of standing by the tip of another arrow."""

_CROSSING = 100
"""The cost of a line that crosses other text. It is more than any distance."""

_AHEAD = 6
"""The reward for standing straight ahead of an arrow: about one step of `_GAPS`."""

_CANDIDATE_GAPS = np.repeat(_GAPS, len(_ANGLES))
_CANDIDATE_HEADINGS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
"""A name may stand at any gap, in any direction. These are unit vectors."""


def _overlap(boxes: Array, others: Array) -> Array:
    """Tell which of the (x0, y0, x1, y1) `boxes` meet each of the `others`."""
    low = boxes[:, None, :2] < others[:, 2:]
    high = boxes[:, None, 2:] > others[:, :2]
    return np.asarray(low[..., 0] & low[..., 1] & high[..., 0] & high[..., 1])


def _around(points: Array, radius: Any) -> Array:
    """Return the (x0, y0, x1, y1) box around each point."""
    return np.hstack([points - radius, points + radius])


def _along(starts: Array, ends: Array, count: int) -> Array:
    """Return `count` points on each line, from just after its start to its end."""
    steps = np.arange(1, count + 1)[:, None, None] / count
    return np.asarray(starts + steps * (ends - starts)).reshape(-1, 2)


@dataclass
class _Placer:
    """Finds room for one name after another. All positions are in pixels.

    Attributes
    ----------
    unit : float
        The pixels in a typographic point.
    frame : ndarray of shape (4,)
        The box of the axes.
    texts, marks : ndarray of shape (m, 4)
        The boxes that a name must not cover, and those that it had better not.
    tips : ndarray of shape (m, 2)
        The tips of the arrows.
    crowded : bool
        Whether a row's name is hidden rather than cover a mark.
    lines : list
        The ends of each line from a point to its name.
    """

    unit: float
    frame: Array
    texts: Array
    marks: Array
    tips: Array
    crowded: bool
    lines: list[list[Array]] = field(default_factory=list)

    def place(self, point: Array, size: Array, tail: Array | None) -> Array | None:
        """Take the best free place for the name of a point, and return its centre if there is one.

        A point that is the tip of an arrow has a `tail`.
        """
        half = size / 2 + 0.6 * self.unit
        line_ends = point + _CANDIDATE_HEADINGS * _CANDIDATE_GAPS[:, None] * self.unit
        centres = line_ends + half * (2 * _CANDIDATE_HEADINGS).clip(-1, 1)
        boxes = _around(centres, half)

        free = (boxes[:, :2] >= self.frame[:2]).all(1) & (boxes[:, 2:] <= self.frame[2:]).all(1)
        free &= ~_overlap(boxes, self.texts).any(axis=1)
        covered = _overlap(boxes, self.marks).sum(axis=1)
        costs = _CANDIDATE_GAPS + _COVERING * np.sqrt(covered)
        crosses = self._crosses_text(point, line_ends)
        if tail is None:
            free &= ~crosses
            if self.crowded:
                free &= covered == 0
        else:  # An arrow is useless without its name, so its line may cross other text.
            costs += _NEAR_ANOTHER_TIP * self._other_tips_near(boxes, point)
            ahead = point - tail
            cosines = _CANDIDATE_HEADINGS @ ahead / (np.linalg.norm(ahead) or 1)
            costs += np.where(crosses, _CROSSING, 0) - _AHEAD * cosines
        if not free.any():
            return None

        best = np.where(free, costs, np.inf).argmin()
        self.texts = np.vstack([self.texts, boxes[best]])
        if _CANDIDATE_GAPS[best] > _GAPS[0]:
            self.lines.append([point, line_ends[best]])
            on_line = _along(point, line_ends[best], 12)
            self.marks = np.vstack([self.marks, _around(on_line, self.unit)])
        return centres[best]

    def _crosses_text(self, point: Array, line_ends: Array) -> Array:
        """Tell whether each line from the point passes through text, at any of eight steps."""
        steps = _around(_along(point, line_ends, 8), 0)
        return np.asarray(_overlap(steps, self.texts).any(axis=1).reshape(8, -1).any(axis=0))

    def _other_tips_near(self, boxes: Array, point: Array) -> Array:
        others = self.tips[~np.isclose(self.tips, point).all(axis=1)]
        return _overlap(boxes, _around(others, _CLEAR * self.unit)).sum(axis=1)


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
        self._marks = marks[:: math.ceil(len(marks) / _MOST_MARKS)]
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

    def _placer(self, renderer: Any) -> _Placer:
        """Return a placer that knows what the axes hold besides the names."""
        ax = self._ax
        unit = renderer.points_to_pixels(1)
        own = {text for text, _ in self._tags}
        others = [t for t in (*ax.texts, ax.get_legend()) if t is not None and t not in own]
        tips = np.reshape([text.xy for text, tail in self._tags if tail is not None], (-1, 2))
        return _Placer(
            unit=unit,
            frame=np.asarray(ax.bbox.extents),
            texts=np.reshape([t.get_window_extent(renderer).extents for t in others], (-1, 4)),
            marks=_around(ax.transData.transform(self._marks), 2 * unit),
            tips=ax.transData.transform(tips),
            crowded=len(own) > _MANY,
        )

    def draw(self, renderer: Any) -> None:
        """Move the names, and draw the lines that join the far ones to their points."""
        ax = self._ax
        placer = self._placer(renderer)
        for text, tail in self._tags:
            point = ax.transData.transform(text.xy)
            centre = None
            if ax.bbox.contains(*point):
                text.set_visible(True)  # Hidden text has no size.
                size = np.asarray(text.get_window_extent(renderer).size)
                start = None if tail is None else ax.transData.transform(tail)
                centre = placer.place(point, size, start)
            text.set_visible(centre is not None)
            if centre is not None:
                text.xyann = tuple((centre - point) / placer.unit)
        style: dict[str, Any] = {"colors": "0.45", "linewidths": 0.4, "figure": ax.figure}
        LineCollection(placer.lines, transform=IdentityTransform(), **style).draw(renderer)
        self._update_note()

    def _update_note(self) -> None:
        if self._note is None:
            return
        note, before, untried = self._note
        count = untried + sum(not text.get_visible() for text, _ in self._tags)
        last = f"There is no room for {count:,} of the names" if count else " "
        note.set_text(f"{before}\n{last}" if before else last)
