"""The shrinkage intensity of Ledoit and Wolf (2004)."""

from functools import partial

import numpy as np

from ..._arrays import Array
from .centred_rows import CentredRows
from .classes import Classes, out_of_range
from .covariance import inverse_roots
from .factors import FactoredMoments
from .statistics import Labelled, fourth_powers


def intensity(n: float, width: int, trace: float, squares: float, fourth: float) -> float:
    """Return the weight of the scaled identity that minimises the expected squared error.

    Parameters
    ----------
    n, width : number
        The count of centred rows z, and of their features.
    trace, squares : float
        The trace of the scatter Σ z zᵀ, and the sum of its squared entries.
    fourth : float
        Σ ‖z‖⁴.
    """
    if width < 2:
        return 0.0
    error, distance = fourth - squares / n, squares - trace**2 / width
    return float(min(error / distance, 1.0)) if error > 0 and distance > 0 else 0.0


def _scale(classes: Classes, target: str) -> Array:
    """Return the scale on which the target is the identity."""
    if target == "diagonal":
        return inverse_roots(classes.within)
    return classes.varying * inverse_roots(classes.within.max(keepdims=True))


def _span_sums(span: CentredRows, scale: Array, members: Array | slice) -> tuple[float, float]:
    """Return `squares` and `fourth` for some rows of a span, from their inner products."""
    gram, weights = span.gram(scale, members), span.weights[members]
    fourth = weights @ gram.diagonal() ** 2
    return weights @ np.square(gram, out=gram) @ weights, fourth


def _squared_entries(scatter: Array, scale: Array) -> float:
    return np.square(scatter * scale * scale[:, None]).sum()


def pooled_intensity(classes: Classes, target: str, data: Labelled | None) -> float:
    """Return the intensity for the pooled class-centred rows.

    Moments that lack the fourth powers take them from a second pass over `data`.
    """
    spread, scale = classes.spread, _scale(classes, target)
    if isinstance(spread, CentredRows):
        squares, fourth = _span_sums(spread, scale, slice(None))
        if isinstance(classes.statistics, FactoredMoments):  # whose factors are not the rows
            fourth = classes.statistics.fourth_powers(scale)
    else:
        squares = _squared_entries(classes.pooled_scatter, scale)
        if spread.fourth is None:
            assert data is not None
            fourth = fourth_powers(data, spread, scale[None]).sum()
        else:
            if (extreme := (scale > 1e70) | ((scale > 0) & (scale < 1e-70))).any():
                column = int((classes.within * extreme).argmax())
                raise out_of_range(column, "small" if scale[column] > 1 else "large")
            factors = scale**2 if len(spread.fourth) > 1 else scale.max(keepdims=True) ** 2
            fourth = factors @ spread.fourth @ factors
    trace = classes.pooled_squares @ scale**2
    return intensity(classes.counts.sum(), int(np.count_nonzero(scale)), trace, squares, fourth)


def class_intensities(classes: Classes, scales: Array, data: Labelled) -> Array:
    """Return each class's own intensity, for its centred rows times its row of `scales`."""
    spread = classes.spread
    if isinstance(spread, CentredRows):
        members = [np.flatnonzero(spread.labels == label) for label in range(len(scales))]
        squares, fourths = np.transpose([*map(partial(_span_sums, spread), scales, members)])
    else:
        squares = [*map(_squared_entries, spread.scatter, scales)]
        fourths = fourth_powers(data, spread, scales)
    traces = np.vecdot(classes.squares, scales**2)
    sums = zip(classes.counts, traces, squares, fourths, strict=True)
    return np.array([intensity(n, scales.shape[1], *rest) for n, *rest in sums])
