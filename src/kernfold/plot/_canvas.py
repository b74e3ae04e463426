"""Axes to draw on, and the text that goes on them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks
from .._arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend
    from matplotlib.text import Annotation

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties that keep Matplotlib from reading a user's text as a formula."""

OVER_100 = "Negative eigenvalues let the shares sum to over 100%"
"""The note of a figure that knows no more of those."""

_LEGEND_ROWS = 16
"""The entries that fit beside axes of the default height. More start another column."""

_NARROW = 4.5
"""The inches below which a figure is taken for one column of a journal, and gets smaller type."""

_LETTERS = 125
"""About how many letters of 1-point type fit in an inch."""


def tidy(name: object, most: int = 60) -> str:
    """Return `name` as one printable line, with its middle cut out if it is too long."""
    text = str(name)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def panels(
    ax: Any, size: tuple[float, float], shape: tuple[int, int], first: str | None = None
) -> Array:
    """Return a grid of axes: on a new figure, in the place of one Axes, or those given.

    Parameters
    ----------
    ax : None, Axes or array-like of Axes
    size : (float, float)
        The width and height of a new figure, in inches.
    shape : (int, int)
    first : str, optional
        The projection of the first panel.
    """
    from matplotlib.axes import Axes

    count = shape[0] * shape[1]
    place = ax.get_subplotspec() if isinstance(ax, Axes) else None
    if ax is None:
        from matplotlib import pyplot

        figure: Any = pyplot.figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(*shape)
    elif count > 1 and place:
        figure = ax.figure
        grid = place.subgridspec(*shape)
        ax.remove()
    else:
        given = np.array(ax, dtype=object).ravel()
        if given.size != count or not all(isinstance(each, Axes) for each in given):
            wanted = f", or {shape[0]} × {shape[1]} of them" if count > 1 else ""
            raise _checks.refuse("ax", ax, f"None or a Matplotlib Axes{wanted}")
        if first and given[0].name != first:
            raise _checks.refuse("ax", ax, f"axes whose first has projection={first!r}")
        return given.reshape(shape)
    made = [figure.add_subplot(grid[i], projection=None if i else first) for i in range(count)]
    return np.array(made, dtype=object).reshape(shape)


def panel(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    return panels(ax, size, (1, 1))[0, 0]


def equal_scale(ax: Axes) -> None:
    """Give both axes one scale. The panel keeps its size, unless it shares its limits."""
    groups = (ax.get_shared_x_axes(), ax.get_shared_y_axes())
    is_shared = all(len(group.get_siblings(ax)) > 1 for group in groups)
    ax.set_aspect("equal", adjustable="box" if is_shared else "datalim")


def is_narrow(ax: Axes) -> bool:
    """Tell whether the figure is about as wide as a journal's column."""
    return bool(ax.figure.figure.get_figwidth() < _NARROW)


def letters(text_size: float, inches: float) -> int:
    """Return about how many letters of a size, in points, fit on a line."""
    return max(int(inches * _LETTERS / text_size), 12)


def _wrap(text: Any, inches: float) -> None:
    """Break the lines that are too long. Matplotlib's own wrapping would read "$" as a formula."""
    most = letters(text.get_fontsize(), inches)
    lines = (tidy(line, 400) for line in text.get_text().split("\n"))
    text.set_text("\n".join(textwrap.fill(s, most) if len(s) > most else s for s in lines))


def label(ax: Any, title: str, *names: str, beside: int = 0) -> None:
    """Give `ax` its title, and a name for each axis. `beside` counts letters next to it."""
    narrow = is_narrow(ax)
    (width, height) = ax.figure.figure.get_size_inches()
    room = 0.85 * width - beside * (7 if narrow else 8) / _LETTERS
    _wrap(ax.set_title(title, **PLAIN, **({"size": "medium"} if narrow else {})), room)
    for letter, name in zip("xyz", names, strict=False):
        text = getattr(ax, f"set_{letter}label")(name, **PLAIN)
        if narrow:
            text.set_size("small")
            _wrap(text, room if letter == "x" else 0.65 * height)
    if narrow:
        ax.tick_params(labelsize="x-small")


def _makes_room(ax: Axes) -> bool:
    """Tell whether the figure will shrink `ax` to show what is drawn outside it."""
    return ax.figure.figure.get_layout_engine() is not None


def note(ax: Axes, *lines: str) -> Annotation | None:
    """Say how to read the picture: under `ax`, or else in its corner.

    A line of up to 53 letters fits a journal's column without being broken.
    """
    text = "\n".join(filter(None, lines))
    if not text:
        return None
    style: dict[str, Any] = {"color": "0.3", "textcoords": "offset points"}
    style["size"] = "x-small" if is_narrow(ax) else "small"
    if _makes_room(ax):
        style.update(xy=(0.5, 0), xycoords=ax.xaxis.label, xytext=(0, -3), ha="center", va="top")
    else:
        style.update(xy=(1, 0), xycoords=ax.transAxes, xytext=(-3, 3), ha="right", va="bottom")
        style["bbox"] = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1.5}
    drawn = ax.annotate(text, **style, **PLAIN)
    _wrap(drawn, 0.85 * ax.figure.figure.get_figwidth())
    extra_lines = drawn.get_text().count("\n") - 2
    if extra_lines > 0 and is_narrow(ax) and _makes_room(ax):
        # A long note shortens the axes, and so the room for the name of the vertical one.
        _wrap(ax.yaxis.label, 0.65 * ax.figure.figure.get_figheight() - 0.12 * extra_lines)
    return drawn


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str = "") -> Legend:
    """Add a legend: beside `ax`, or under a narrow figure, if it will make room, or else inside."""
    owner: Any = ax
    place: dict[str, Any] = {"loc": "best", "ncols": math.ceil(len(names) / _LEGEND_ROWS)}
    place.update(fontsize="small", alignment="left")
    if is_narrow(ax) and len(ax.figure.axes) == 1 and ax.figure.get_constrained_layout():
        owner = ax.figure
        line = letters(7, ax.figure.figure.get_figwidth())
        across = min(max(line // (max(map(len, names)) + 4), 1), len(names))
        place = {"loc": "outside lower center", "ncols": across, "frameon": False, "borderpad": 0}
        place.update(fontsize="x-small", title_fontsize="x-small", labelspacing=0.25)
        place.update(columnspacing=1, handletextpad=0.3, handlelength=1.5)
    elif _makes_room(ax):
        place.update(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        if is_narrow(ax):
            place.update(fontsize="x-small", handlelength=1.2)
    # Matplotlib drops an entry whose name starts with "_", so the names go in afterwards.
    drawn = owner.legend(handles, ["name"] * len(names), title=title or None, **place)
    drawn.get_title().set(**PLAIN)
    for text, name in zip(drawn.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
    return drawn
