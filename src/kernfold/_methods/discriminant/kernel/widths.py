"""The multiples of the default gamma with which a search starts.

The loss can have a valley at either end of their range, as it has for spectra. So a search from
one place is not enough.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from ...kernel_matrix import KernelMatrix
from .request import Request
from .table import Table
from .trials import LineSearch, Trial

LINEAR_LIMIT = 2.0**-16
"""At this multiple, the RBF kernel is linear to five digits."""

_WIDE = (2.0**-8, LINEAR_LIMIT, 2.0**-4, 2.0**-2, 1.0)
"""These are always tried. The limit comes second, and so must be better than the first to be taken:
it can imitate the first, but only with a tiny ridge and few correct digits."""

_NARROWER = 4
"""Beyond them, gamma grows by this factor until the rows are isolated."""

_MOST_NARROWER = 16
"""It grows at most so many times, which is enough where outliers have set the default."""

_ISOLATED = 0.1
"""Rows are isolated when a typical one has less than this value with its nearest neighbour."""

GAMMA_STEP = 2
"""Near its best, the loss changes by a few percent over such a factor of gamma."""

_CURVED = 2.0**-3
"""Below this multiple it changes more slowly, so the steps are twice as long."""

_AS_GOOD = 1.005
"""Losses within this factor of each other are about the same."""

_TOO_NARROW = 1.15
"""Once the loss is rising and is so many times the best, no narrower kernel recovers."""


def _are_isolated(matrix: KernelMatrix) -> bool:
    rows = matrix.operand(matrix.rows.take(np.arange(matrix.n)))
    less_one = matrix.backend.tile(matrix.operand(matrix.sample), rows)
    nearest = np.where(less_one < -1e-9, less_one, -1).max(axis=1)  # Copies are passed over.
    return bool(np.median(nearest) + 1 < _ISOLATED)


def all_widths(sample: Table, request: Request) -> list[float]:
    """Return multiples from the linear limit to where a sample's rows are isolated."""
    if not request.searches_gamma:
        return [1.0]
    multiples = list(_WIDE)
    if not request.kernel._traits.stationary:
        return [*multiples, _NARROWER]
    while multiples[-1] < math.pow(_NARROWER, _MOST_NARROWER):
        if _are_isolated(request.matrix(sample.rows, sample.weights, multiples[-1])):
            break
        multiples.append(multiples[-1] * _NARROWER)
    return multiples


def swept(trial_at: Callable[[float], Trial], multiples: list[float]) -> LineSearch:
    """Try multiples in turn, until one beyond the default is plainly too narrow."""
    search = LineSearch(trial_at, multiples[0])
    for wider, multiple in itertools.pairwise(multiples):
        search.offer(multiple)
        loss = search.losses[multiple]
        if multiple > 1 and loss > max(_TOO_NARROW * search.best.loss, search.losses[wider]):
            break
    return search


def refine(search: LineSearch) -> None:
    """Look for a better multiple near the best so far, first narrower and then wider."""
    start = search.place
    if start == LINEAR_LIMIT:
        return
    step = GAMMA_STEP if start >= _CURVED else GAMMA_STEP**2
    search.climb(step)
    # If the narrower one did about as well, the best lies between the two.
    if search.place == start and search.losses[start * step] > _AS_GOOD * search.best.loss:
        search.climb(1 / step)
