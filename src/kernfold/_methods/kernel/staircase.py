"""The entries of the pivot features' scatter that cannot matter, and a bound on leaving them out.

The features come in order of falling variance σ². Entry (i, j) of their scatter is at most σᵢ σⱼ,
and moves the residual of a pair with eigenvalue λ by about σᵢ² σⱼ² / λ. Between two late features
that is far below the tolerance, which saves about half of the sums.
"""

import numpy as np

from ..._arrays import Array


def reach(variances: Array, least: float, tol: float) -> Array:
    """Return for each feature how many leading ones to sum its products with.

    `variances` and the `least` eigenvalue that is wanted are estimates, which `error` checks.
    """
    if not least > 0:
        return np.full(len(variances), len(variances))
    tails = np.cumsum(variances[::-1])[::-1] / least
    return (np.outer(tails, tails) >= min(tol, 1e-10) / 2000).sum(axis=1)


def summed(reach: Array) -> Array:
    """Return the symmetric mask of the entries within `reach`, and of the diagonal."""
    order = np.arange(len(reach))
    within = order[:, None] < reach
    return (within & within.T) | (order[:, None] == order)


def error(variances: Array, summed: Array, values: Array, axes: Array) -> float:
    """Bound what the entries that are not `summed` add to a residual.

    With features F and those entries Δ, the pair (λ, u) of the scatter without them gives the
    vector F u / √λ the residual F Δ u / √λ. Column i of F has the length σᵢ.
    """
    variances = np.maximum(variances, 0)
    loads = (variances / values.max(initial=1e-300)) @ ~summed * np.sqrt(variances)
    return float((loads @ np.abs(axes) / np.sqrt(values)).max(initial=0) * values.max(initial=0))
