"""Which training rows can be worked out from the statistics of their classes."""

import numpy as np

from ..._arrays import Array
from ..._moments.sums import Detail
from .classes import Classes, ScatterCoefficients
from .covariance import inverse_roots

_SAME = 1e-9
"""Sums that agree to this share are taken to differ by rounding alone."""


def determined_classes(sizes: Array, width: int, detail: Detail | None) -> Array:
    """Tell which classes have so few rows that their means and these moments determine them.

    One row is its class's mean, and two lie either side of it along the scatter's one axis. For n
    rows, the scatter leaves a rotation unknown, with (n − 1)(n − 2) / 2 angles. The third moments
    give n − 1 equations for those under "norms", and d (n − 1) under "squares".
    """
    if detail == "pooled" and np.count_nonzero(sizes > 1) == 1:
        detail = "classes"  # the pooled scatter is that class's own
    most = {None: 1, "pooled": 1, "classes": 2, "norms": 4, "squares": 2 * width + 2}
    return sizes <= most[detail]


def classes_of_one_point(classes: Classes, pooled: bool) -> Array:
    """Tell which classes are seen to have no scatter, so that each of their rows is their mean."""
    if pooled:
        return np.full(len(classes.counts), not classes.pooled_squares.any())
    return classes.squares.sum(axis=1) == 0


def rows_with_a_feature_of_their_own(
    classes: Classes, label: int, zero: Array, pooled: bool
) -> int:
    """Count a class's rows that are the only one in their scatter to have some feature.

    If feature j is `zero` but for the value v in row x, column j of the scatter is v (x − μ). Such
    a feature shows in its sum of squares, which is n (n − 1) times its squared mean.
    """
    count = classes.counts[label]
    means = classes.means[label] + (classes.origin - zero)
    squares = classes.pooled_squares if pooled else classes.squares[label]
    squares_if_lone = count * (count - 1) * means**2
    is_lone = (squares > 0) & (np.abs(squares - squares_if_lone) <= _SAME * squares)
    if not is_lone.any():
        return 0
    # Two such features belong to one row if their x − μ have the same product with any direction.
    direction = np.cos(np.arange(len(means))) * inverse_roots(classes.within)
    coefficients = ScatterCoefficients(1.0) if pooled else ScatterCoefficients(0.0, {label: 1.0})
    products = classes.covariance(coefficients, np.zeros_like(means)).times(direction[None])[0]
    projections = np.sort(products[is_lone] / (count * means[is_lone]))
    is_new_row = np.diff(projections) > _SAME * np.abs(projections).max()
    return 1 + int(np.count_nonzero(is_new_row))
