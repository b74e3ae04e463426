"""The outliers among the training rows, even those that hide behind each other.

Outliers that resemble each other pass when they are left out one by one, since the others stay in
the fit. So all the suspects are left out at once for a second look, as in a concentration step of
Rousseeuw and Van Driessen, "A fast algorithm for the minimum covariance determinant estimator",
Technometrics 41 (1999).
"""

import functools
import math

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense, namespace, squared_norms, to_device, to_host
from ..._engines import Rows
from ..sampling import sampled_positions
from .limits import HeldOut, Limits

_MOST_COMPARED = 1000
"""A row's remoteness is measured against a sample of so many rows."""

_MOST_SUSPECTS = 0.125
"""The greatest share of the rows that each of the four kinds of suspect may take."""


def severities(held_out: HeldOut, limits: Limits, n: int) -> Array:
    """Return each row's worst statistic on the common scale, averaged over its tests."""
    tests = np.bincount(held_out.positions, minlength=n).clip(1)
    sums = [
        np.bincount(held_out.positions, limits.scaled(name, values), n)
        for name, values in held_out.values.items()
    ]
    return np.max(sums, axis=0) / tests


def _block_remoteness(centre: Array | None, sample: Block, shares: Array, block: Block) -> Block:
    if centre is not None:
        block = block - to_device(centre, like=block)
    sample = to_device(sample, like=block)
    distances = squared_norms(block)[:, None] + squared_norms(sample) - 2 * dense(block @ sample.T)
    return namespace(distances).quantile(distances, to_device(shares, like=block), 1).T


def _remoteness(rows: Rows, shares: Array, memory_limit: int) -> Array:
    """Return the squared radius about each row that holds each of some shares of the table.

    No smaller set of rows can make itself look central by that measure.
    """
    sample = rows.take(sampled_positions(rows.shape[0], None, _MOST_COMPARED, seed=0))
    centre = None
    if not sparse.issparse(sample):
        centre = np.median(sample, axis=0)
        sample = sample - centre
    work = functools.partial(_block_remoteness, centre, sample, shares)
    row_bytes = 32 * sample.shape[0]
    step = int(np.clip(memory_limit // (2 * row_bytes), 1, 256))
    rows = rows.within(memory_limit, step * row_bytes)
    return to_host(rows.map(work, step=step, width=len(shares), dtype=np.float64))


def _largest(values: Array, count: int) -> Array:
    return np.argsort(-values, kind="stable")[:count]


@np.errstate(over="ignore", invalid="ignore")
def suspects(rows: Rows, severity: Array, rate: float, memory_limit: int) -> Array:
    """Return the ascending positions of the rows that are most severe, or most remote."""
    count = math.ceil(min(rate, _MOST_SUSPECTS) * len(severity))
    # A small radius finds a set within a curve, and a large one a set that is only a little off.
    shares = np.minimum([rate / 2, 1.5 * rate, 0.5], 0.5)
    measures = [severity, *_remoteness(rows, shares, memory_limit).T]
    return np.unique([_largest(measure, count) for measure in measures])


def margins(severity: Array, rate: float) -> Array:
    """Return each row's margin, which is negative for the most severe share `rate` of them."""
    flagged = int(np.clip(rate * len(severity) + 1e-9, 1, len(severity) - 1))
    limit = np.sort(severity)[-flagged - 1]
    return 1 - severity / limit if limit > 0 else limit - severity
