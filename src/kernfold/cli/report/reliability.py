"""Whether predictions are right as often as their probabilities say."""

from statistics import NormalDist
from typing import Any

import numpy as np

from ..._arrays import Array
from .report import Report
from .table import Column, ReportTable

_EDGES = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1])
"""The bins of the predicted class's probability. A good model has most of its rows in the last."""


def wilson_interval(share: Any, size: Any) -> tuple[Any, Any]:
    """Return the 95% interval of a share of so many rows (Wilson, JASA 22, 1927)."""
    z = NormalDist().inv_cdf(0.975)
    middle = (share * size + z**2 / 2) / (size + z**2)
    half_width = z * np.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    return np.maximum(middle - half_width, 0), np.minimum(middle + half_width, 1)


class Reliability:
    """The rows in each bin, the sum of their probabilities, and how many of them were right."""

    def __init__(self) -> None:
        self.sums = np.zeros((3, len(_EDGES) - 1))

    def add(self, confidences: Array, is_right: Array) -> None:
        """Count some rows, given the probability of the class that each was assigned."""
        bins = np.digitize(confidences, _EDGES[1:-1])
        for total, values in zip(self.sums, (None, confidences, is_right), strict=True):
            total += np.bincount(bins, values, len(total))


def report_reliability(reliability: Reliability, has_priors: bool, report: Report) -> None:
    """Add the table of the bins that have rows. The page draws it too."""
    used = np.flatnonzero(reliability.sums[0])
    rows = reliability.sums[0, used]
    stated = reliability.sums[1, used]
    right = reliability.sums[2, used]
    facts = {"rows": rows.astype(int), "probability": stated / rows, "accuracy": right / rows}
    report.record(reliability=facts)
    names = [f"{_EDGES[at]:.0%} to {_EDGES[at + 1]:.0%}" for at in used]
    columns = [Column("rows", facts["rows"], ",")]
    columns += [Column("mean", facts["probability"], ".1%")]
    columns += [Column("right", facts["accuracy"], ".1%")]
    note = "the predicted class's probability can be believed if the last two columns agree"
    if has_priors:
        note = "the last two columns can agree only if the classes occur as often as --priors says"
    report.table(ReportTable("Reliability", note, "probability", names, columns, whole=True))


def draw_reliability(facts: dict[str, Array], ax: Any) -> None:
    """Draw the reliability diagram of what `report_reliability` recorded."""
    from ...plot import _canvas
    from ...plot._marks import BLUE

    stated = facts["probability"]
    right = facts["accuracy"]
    low, high = wilson_interval(right, facts["rows"])
    ax.plot([0, 1], [0, 1], color="0.6", linestyle="--", linewidth=1)
    ax.vlines(stated, low, high, color=BLUE, linewidth=1)
    areas = 15 + 120 * np.sqrt(facts["rows"] / facts["rows"].sum())
    ax.scatter(stated, right, areas, color=BLUE, zorder=3, clip_on=False)
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02), aspect="equal")
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda share, _: f"{share:.0%}")
    _canvas.label(ax, "Reliability", "Probability of the predicted class", "Share that was right")
