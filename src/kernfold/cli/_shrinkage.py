"""What a covariance is shrunk towards, where the user leaves that to the table."""

from typing import Any

import numpy as np

from .._arrays import Array

_MIXED_UNITS = 5
"""The ratio of the largest deviation to the median one that marks mixed units. Pixels and spectra
stay below it, and there the identity predicts a little better."""

_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 2**20, 100
"""Enough to tell deviations that differ fivefold."""


def _has_mixed_units(X: Array) -> bool:
    rows = max(_SAMPLE_CELLS // X.shape[1], _FEWEST_SAMPLE_ROWS)
    sample = X[:: len(X) // rows + 1]
    deviations = sample.std(axis=0)[np.ptp(sample, axis=0) > 0]
    if not len(deviations):
        return False
    return bool(deviations.max() > _MIXED_UNITS * np.quantile(deviations, 0.5, method="lower"))


def with_target(arguments: dict[str, Any], X: Array) -> dict[str, Any]:
    """Give --shrinkage auto or cv the diagonal as its target, if the features' units are mixed.

    A multiple of the identity then has the variance of the largest feature, and drowns the others.
    """
    is_left_open = arguments.get("shrinkage") in ("auto", "cv") and "kernel" not in arguments
    if is_left_open and "shrinkage_target" not in arguments and _has_mixed_units(X):
        return arguments | {"shrinkage_target": "diagonal"}
    return arguments
