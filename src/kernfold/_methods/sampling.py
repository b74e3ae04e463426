"""Random draws of rows that are the same in every run, however the table is cut into blocks."""

from typing import Any

import numpy as np

from .._arrays import Array, Block, to_device
from .folds import class_order

UNUSUAL_SEED = 0x6B65726E
"""A draw must not share its stream with the user's simulation, which often starts from 0. It would
then take the rows with the least of some value."""


def sampled_positions(n: int, weights: Array | None, size: int, seed: int) -> Array:
    """Return the ascending positions of up to `size` distinct rows that have a weight."""
    random = np.random.default_rng(seed)
    if weights is None or weights.all():
        return np.sort(random.choice(n, min(size, n), replace=False))
    present = np.flatnonzero(weights)
    return np.sort(random.choice(present, min(size, len(present)), replace=False))


def allotted(total: int, demands: Array, sizes: Array, least: int) -> Array:
    """Share `total` places among strata in proportion to their `demands`, up to their `sizes`.

    Each gets `least` first, as far as the places go. The rest go by Sainte-Laguë's rule.
    """
    most = np.minimum(sizes, total)
    strata = np.repeat(np.arange(len(sizes)), most)
    already = np.arange(len(strata)) - np.repeat(most.cumsum() - most, most)
    turns = np.where(already < least, already - least, (already + 0.5) / demands[strata])
    served = strata[np.argsort(turns, kind="stable")[:total]]
    return np.bincount(served, minlength=len(sizes))


def members_of(strata: Array) -> list[Array]:
    """Return the ascending positions of each stratum's rows. The strata are numbered from 0."""
    return np.split(class_order(strata), np.bincount(strata).cumsum()[:-1])


def stratified_positions(strata: Array, size: int, least: int) -> Array:
    """Return the ascending positions of up to `size` rows, shared out as by `allotted`."""
    random = np.random.default_rng(UNUSUAL_SEED)
    sizes = np.bincount(strata)
    quotas = allotted(size, sizes, sizes, least)
    drawn = [
        random.choice(members, quota, replace=False)
        for members, quota in zip(members_of(strata), quotas, strict=True)
    ]
    return np.sort(np.concatenate(drawn))


def uniform_variates(seed: int, positions: Any, like: Block = None) -> Block:
    """Return a variate for each of some consecutive rows, on any device that holds `like`.

    It depends on the row's position alone. The host makes it, so that every engine draws alike.
    """
    stream = np.random.PCG64(seed).advance(int(positions[0]))
    return to_device(np.random.Generator(stream).random(len(positions)), like)
