"""New rows that lie beyond what a model was fitted to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, special

from ..._arrays import Array, spans, squared_norms
from ..._moments.by_class import class_sums
from ..prepare.profile import Profile
from ..report.report import Report
from ..tables.base import MOST_PLACES, Table
from ..words import shown

_MOST_CORRELATED = 100
"""With more features, their correlations cost too much to use."""

_ROWS_PER_FEATURE = 5
"""With fewer rows for each feature, the correlations are too uncertain to use."""

_SHRINKAGE = 0.01
"""Keeps features that are nearly collinear from magnifying their rounding."""

_RARE = 1e-4
"""The share of Gaussian rows that would lie beyond the limit, before the margin is added."""

_MARGIN = 3
"""The standard deviations by which the limit exceeds that quantile, and every fitted row."""

_SAMPLE_ROWS = 20_000
"""Enough to estimate the variances within about a percent."""

_SAMPLE_CELLS = 2**22
"""The sample of a wide table has fewer rows, so that it takes about 32 MB."""

_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Reach:
    """How far a row may lie from its nearest class, in standard deviations within the classes.

    Attributes
    ----------
    centres : ndarray of shape (C, d)
    whitening : ndarray of shape (d, k) or (d,)
        The matrix, or its diagonal, after which a Mahalanobis distance is a plain one.
    """

    centres: Array
    whitening: Array
    limit: float

    def _whitened(self, rows: Array) -> Array:
        return rows @ self.whitening if self.whitening.ndim == 2 else rows * self.whitening

    def distances(self, rows: Array) -> Array:
        """Return the distance of each row from the nearest centre."""
        rows, centres = (self._whitened(part - self.centres[0]) for part in (rows, self.centres))
        nearest = (squared_norms(centres) - 2 * rows @ centres.T).min(axis=1)
        return np.sqrt(np.maximum(squared_norms(rows) + nearest, 0))


def measure_reach(X: Array, y: Array, counts: Array, coded: Array) -> Reach:
    """Measure the training rows. Constants and `coded` features do not count."""
    n, d = X.shape
    parts = spans(n, _CELLS_AT_ONCE // d + 1)
    sums = sum(class_sums(X[part] - X[0], np.array(y[part]), None, len(counts)) for part in parts)
    centres = X[0] + sums / counts[:, None]

    freedom = n - len(counts)
    sample_rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // d + 100)
    sample = slice(0, n, n // sample_rows + 1)
    residuals = X[sample] - centres[y[sample]]
    # As in the fit, a feature that is constant within the classes keeps a little of its variance.
    floor = np.var(X[sample] - X[0], axis=0) / 1000
    within = np.maximum((residuals**2).mean(axis=0) * n / freedom, floor)
    used = (within > 0) & (np.ptp(X[sample], axis=0) > 0) & ~coded
    k = max(int(used.sum()), 1)
    whitening = np.zeros(d)
    whitening[used] = 1 / np.sqrt(within[used])

    # A new row's squared distance is about Hotelling's T², which is k ν / m times an F(k, m)
    # variable. Here ν is `freedom`, and m is ν, or ν − k + 1 if the correlations are estimated too.
    m = freedom
    if d <= _MOST_CORRELATED and freedom >= _ROWS_PER_FEATURE * k:
        scaled = residuals * whitening
        correlations = (1 - _SHRINKAGE) * scaled.T @ scaled / len(scaled) * n / freedom
        np.fill_diagonal(correlations, 1)
        whitening = whitening[:, None] * linalg.inv(linalg.cholesky(correlations))
        m = freedom - k + 1
    quantile = k * freedom / m * special.fdtri(k, m, 1 - _RARE)

    reach = Reach(centres, whitening, limit=0)
    farthest = max(squared_norms(reach._whitened(X[p] - centres[y[p]])).max() for p in parts)
    return replace(reach, limit=float(np.sqrt(max(farthest, quantile)) + _MARGIN))


def _reach_of(model: Any, notes: dict[str, Any]) -> Reach | None:
    """Return what was measured when a model was saved, or else judge along LDA's own axes."""
    if "reach" in notes:
        return Reach(**notes["reach"])
    if not hasattr(model, "scalings_"):
        return None
    # With no fitted row to go by, the limit must allow for long tails.
    limit = np.sqrt(special.chdtri(model.n_components_, _RARE)) + 2 * _MARGIN
    return Reach(model.means_, model.scalings_, limit)


def warn_of_ranges(
    names: list[str], profile: Profile, notes: dict[str, Any], report: Report
) -> bool:
    """Name the columns whose range is far from the training data's, and tell if there are any."""
    low = notes["low"]
    high = notes["high"]
    usual = notes["typical"]
    extent = high - low

    def beyond(values: Array, margin: float) -> Array:
        """Mark the values outside the training range by more than `margin` times its extent."""
        return (values < low - margin * extent) | (values > high + margin * extent)

    mean_is_outside = beyond(profile.mean, 0.25)
    end_is_far_outside = beyond(profile.low, 5) | beyond(profile.high, 5)
    # Values in a larger unit can fall inside a range that reaches down to zero. They are small.
    typically_tiny = (profile.typical > 0) & (profile.typical < usual / 30)
    all_small = np.maximum(-profile.low, profile.high) < usual
    shrunk = typically_tiny & all_small & (profile.count >= 3)
    suspects = np.flatnonzero((mean_is_outside | end_is_far_outside | shrunk) & (extent > 0))
    for j in suspects[:10]:
        report.warn(
            f"Column {shown(names[j])} has the range {profile.low[j]:.6g} to "
            f"{profile.high[j]:.6g}, far from the training data's, about {low[j]:.6g} to "
            f"{high[j]:.6g}. Check its units."
        )
    return len(suspects) > 0


class FarRows:
    """Gathers the new rows that are beyond a classifier's reach."""

    def __init__(self, model: Any, notes: dict[str, Any]) -> None:
        self._reach = _reach_of(model, notes)
        self._source = getattr(model, "_source_", None)
        self._first: list[int] = []
        self._farthest = 0.0
        self.count = 0

    def add(self, block: Array, rows: Array) -> None:
        """Take in complete rows, and their positions in the table."""
        if self._reach is None:
            return
        if self._source is not None and self._source.shift is not None:
            block = (block - self._source.shift) / self._source.scale
        distances = self._reach.distances(block)
        far = rows[distances > self._reach.limit]
        self._first += far[: MOST_PLACES - len(self._first)].tolist()
        self._farthest = max(self._farthest, distances.max(initial=0))
        self.count += len(far)

    def warn(self, table: Table, report: Report) -> None:
        """Warn of the far rows, if there were any."""
        if self.count:
            up_to = "up to " if self.count > 1 else ""
            report.warn(
                f"Far from every class: {table.place(*self._first, total=self.count)}, by "
                f"{up_to}{self._farthest:,.0f} standard deviations. "
                "Probabilities only compare the classes, so such a row can get a high one and "
                "belong to none. Check its values."
            )
