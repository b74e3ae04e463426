"""The shrinkage intensity of Ledoit and Wolf (2004)."""

import numpy as np

from ..._arrays import Array
from .centred_rows import CentredRows
from .classes import Classes, out_of_range
from .covariance import inverse_roots
from .factors import FactoredMoments
from .statistics import Labelled, fourth_powers

_MOST_SCALE = 1e70
"""Fourth powers of values that take a scale beyond this, or its inverse, leave float64's range."""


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
    # These are the paper's b̄² and d², both times n² d: the sampling error of the covariance, and
    # its squared distance from the target.
    error = fourth - squares / n
    distance = squares - trace**2 / width
    if error > 0 and distance > 0:
        return float(min(error / distance, 1.0))
    return 0.0


def _scale(classes: Classes, target: str) -> Array:
    """Return the scale on which the target is the identity."""
    if target == "diagonal":
        return inverse_roots(classes.within)
    return np.where(classes.varying, inverse_roots(classes.within.max(keepdims=True)), 0)


def _span_sums(span: CentredRows, scale: Array, members: Array | slice) -> tuple[float, float]:
    """Return `squares` and `fourth` for some centred rows, from their inner products."""
    gram = span.gram(scale, members)
    weights = span.weights[members]
    fourth = weights @ gram.diagonal() ** 2
    squares = weights @ np.square(gram, out=gram) @ weights
    return squares, fourth


def _squared_entries(scatter: Array, scale: Array) -> float:
    return np.square(scatter * scale * scale[:, None]).sum()


def _scaled_fourth_powers(classes: Classes, fourth: Array, scale: Array) -> float:
    """Return Σ ‖z · scale‖⁴ from the fourth moments of a `ClassMoments`."""
    is_extreme = (scale > _MOST_SCALE) | ((scale > 0) & (scale < 1 / _MOST_SCALE))
    if is_extreme.any():
        column = int(np.where(is_extreme, classes.within, 0).argmax())
        raise out_of_range(column, "small" if scale[column] > 1 else "large")
    squared_scale = scale**2 if len(fourth) > 1 else scale.max(keepdims=True) ** 2
    return float(squared_scale @ fourth @ squared_scale)


def pooled_intensity(classes: Classes, target: str, data: Labelled | None) -> float:
    """Return the intensity for the pooled class-centred rows.

    Moments that lack the fourth powers take them from a second pass over `data`.
    """
    spread = classes.spread
    scale = _scale(classes, target)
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
            fourth = _scaled_fourth_powers(classes, spread.fourth, scale)
    trace = classes.pooled_squares @ scale**2
    return intensity(classes.counts.sum(), int(np.count_nonzero(scale)), trace, squares, fourth)


def class_intensities(classes: Classes, scales: Array, data: Labelled) -> Array:
    """Return each class's own intensity, for its centred rows times its row of `scales`."""
    spread = classes.spread
    if isinstance(spread, CentredRows):
        sums = [
            _span_sums(spread, scale, np.flatnonzero(spread.labels == label))
            for label, scale in enumerate(scales)
        ]
    else:
        squares = map(_squared_entries, spread.scatter, scales)
        sums = list(zip(squares, fourth_powers(data, spread, scales), strict=True))
    traces = np.vecdot(classes.squares, scales**2)
    width = scales.shape[1]
    intensities = [
        intensity(n, width, trace, squares, fourth)
        for n, trace, (squares, fourth) in zip(classes.counts, traces, sums, strict=True)
    ]
    return np.array(intensities)
