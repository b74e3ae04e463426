"""Random draws of rows that are the same in every run, however the table is cut into blocks."""

from typing import Any

import numpy as np

from .._arrays import Array


def sampled_positions(n: int, weights: Array | None, size: int, seed: int) -> Array:
    """Return the ascending positions of up to `size` distinct rows that have a weight."""
    random = np.random.default_rng(seed)
    if weights is None or weights.all():
        return np.sort(random.choice(n, min(size, n), replace=False))
    present = np.flatnonzero(weights)
    return np.sort(random.choice(present, min(size, len(present)), replace=False))


def uniform_variates(seed: int, positions: Any) -> Array:
    """Return a variate for each of some consecutive rows, which depends on its position alone."""
    stream = np.random.PCG64(seed).advance(int(positions[0]))
    return np.random.Generator(stream).random(len(positions))
