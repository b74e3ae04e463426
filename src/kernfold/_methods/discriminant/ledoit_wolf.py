"""The shrinkage intensity of Ledoit and Wolf (2004)."""

import numpy as np

from ..._arrays import Array
from .classes import Classes, out_of_range
from .covariance import inverse_roots
from .sample import Labelled, fourth_powers
from .span import Span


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


def pooled_intensity(classes: Classes, target: str, data: Labelled | None) -> float:
    """Return the intensity for the pooled class-centred rows.

    Moments that lack the fourth powers take them from a second pass over `data`.
    """
    spread, scale = classes.spread, _scale(classes, target)
    if isinstance(spread, Span):
        gram = spread.gram(scale)
        fourth = spread.weights @ gram.diagonal() ** 2
        squares = spread.weights @ np.square(gram, out=gram) @ spread.weights
    else:
        squares = np.square(spread.scatter.sum(axis=0) * scale * scale[:, None]).sum()
        if spread.fourth is None:
            assert data is not None
            fourth = fourth_powers(data, spread, scale[None]).sum()
        else:
            if (extreme := (scale > 1e70) | ((scale > 0) & (scale < 1e-70))).any():
                column = int((classes.within * extreme).argmax())
                raise out_of_range(column, "small" if scale[column] > 1 else "large")
            factors = scale**2 if len(spread.fourth) > 1 else scale.max(keepdims=True) ** 2
            fourth = factors @ spread.fourth @ factors
    trace = classes.squares.sum(axis=0) @ scale**2
    return intensity(classes.counts.sum(), int(np.count_nonzero(scale)), trace, squares, fourth)
