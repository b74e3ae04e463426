"""The ellipse that holds 95% of a class."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Array
from ._marks import PALETTE, Marks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.patches import Ellipse

_RADIUS = np.sqrt(-2 * np.log(0.05))
"""The Mahalanobis distance within which 95% of a normal distribution in the plane lies."""

_FEWEST = 3
"""Fewer points in the plane have a singular covariance."""


def draw(ax: Axes, points: Array, marks: Marks) -> tuple[list[Ellipse], str]:
    """Draw an ellipse for each class in the legend. Also return what the figure must say."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Ellipse

    if points.shape[1] == 1 or not marks.groups:
        return [], "Ellipses need two axes and classes, so none is drawn"
    drawn = []
    classes = [(at, group) for at, group in enumerate(marks.groups) if group.color in PALETTE]
    for place, group in classes:
        own = points[marks.values == place]
        if len(own) >= _FEWEST:
            variances, axes = np.linalg.eigh(np.cov(own.T))
            sizes = 2 * _RADIUS * np.sqrt(variances.clip(0))
            angle = np.degrees(np.arctan2(axes[1, 0], axes[0, 0]))
            ellipse = Ellipse(own.mean(axis=0), sizes[0], sizes[1], angle=angle, zorder=0.9)
            tint = to_rgba(group.color, min(0.08, 0.4 / len(classes)))
            ellipse.set(ec=group.color, fc=tint, linestyle=group.line, linewidth=0.9)
            ax.add_patch(ellipse)
            drawn.append(ellipse)
    ax.autoscale_view()
    held = "normally distributed rows" if marks.plain else "a normally distributed class"
    remark = f"An ellipse holds 95% of {held}"
    if len(drawn) < len(classes):
        remark += f"\nA class with fewer than {_FEWEST} rows has no ellipse"
    return drawn, remark
