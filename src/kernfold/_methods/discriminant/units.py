"""Automatic shrinkage towards the identity, where the features do not share a unit.

Ledoit and Wolf minimise the squared error of the covariance's entries, so the features with the
largest numbers alone decide their α. The variance that it adds to every feature can then be
thousands of times that of the features which separate the classes, and erase them.
"""

import numpy as np
from scipy import special

from .classes import Classes
from .manova import feature_tests

_LEVEL = 0.01
"""The chance, over all the features, of taking noise for a difference or for a small variance."""

_SHARE = 0.25
"""The swamped features must hold this share of the separation. Less is a few odd features."""

_MOST_ADDED = 3
"""A variance is swamped by adding this many times itself. Pixels, genes and speech got at most 0.6
times theirs, and the wine, penguin, shuttle and breast cancer tables over 100."""


def intensity_for_mixed_units(classes: Classes, intensity: float) -> float:
    """Return `intensity`, or less if it would swamp the features that separate the classes.

    It then adds that share of their variance, and not of the mean variance.
    """
    width = int(classes.varying.sum())
    if not width or classes.freedom <= 0:
        return intensity
    mean_variance = classes.within.sum() / width
    added = intensity * mean_variance
    variances = classes.floored_variances
    if added <= _MOST_ADDED * variances[classes.varying].min():
        return intensity

    level = _LEVEL / width
    _, p_values = feature_tests(classes)
    separating = np.flatnonzero(p_values < level)
    if not len(separating):
        return intensity
    separating = separating[np.argsort(variances[separating])]
    # A feature's separation is the share of its sum of squares that lies between the classes.
    total_squares = classes.total[separating] * (classes.counts.sum() - 1)
    separations = np.cumsum(1 - classes.pooled_squares[separating] / total_squares)
    # Going up from the smallest variance, this is the one at which `_SHARE` of it is reached.
    place = np.searchsorted(separations, _SHARE * separations[-1])
    variance = variances[separating[place]]

    # Among many features of few rows some variances are tiny by chance, so take an upper bound.
    lowest_chi2 = special.chdtri(classes.freedom, 1 - level)
    if added * lowest_chi2 <= _MOST_ADDED * variance * classes.freedom:
        return intensity
    return float(intensity * variance / mean_variance)
