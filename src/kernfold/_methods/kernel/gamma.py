"""The rules for gamma, and the warning that it does not suit the data."""

import functools
import math
import operator

import numpy as np
from scipy import sparse

from ..._arrays import Array, Block, dense, host, shifted, squared_norms
from ..._engines import Rows
from ..._engines.base import rows_per_block
from ...errors import BandwidthWarning, InvalidInputError, _warn
from .problem import Problem, sampled_positions


def _entry_sums(origin: Array, block: Block, weights: Block | None) -> Array:
    block = shifted(block, origin)
    sums = np.array([host(block.sum(1)), host(squared_norms(block))])
    return sums.sum(axis=1) if weights is None else sums @ host(weights)


def scale_rule(rows: Rows, weights: Array | None) -> float:
    """Return 1 / (d × the variance of all entries)."""
    (n, d), sample = rows.shape, rows.take(sampled_positions(rows.shape[0], weights, 33, seed=0))
    level = 0.0
    if not sparse.issparse(sample) or 2 * sample.nnz > math.prod(sample.shape):
        level = np.quantile(dense(sample), 0.5, method="lower")
    work = functools.partial(_entry_sums, np.full(d, level))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sums = rows.reduce(
            work, operator.add, weights, step=4096 if rows.sparse else rows_per_block(d)
        )
        mean, square = sums / (d * (n if weights is None else weights.sum()))
        gamma = 1 / (d * (square - mean * mean))
    if not 0 < gamma < math.inf:
        cause = "has no variance" if square == 0 else "has a variance that float64 cannot hold"
        raise InvalidInputError(
            f'gamma="scale" divides by the variance of X, and X {cause}. Check the data, or give '
            "gamma a number."
        )
    return float(gamma)


def check_bandwidth(problem: Problem, trace: float) -> None:
    """Warn if the kernel matrix is nearly constant, or nearly the identity."""
    n, sample, spread = problem.n, problem.sample, trace / problem.total
    own = 1 / n if problem.weights is None else ((problem.weights / problem.total) ** 2).sum()
    # For a radial kernel, the sum of a row's values with the other rows: from the trace, which a
    # given rank overstates, and from the sample.
    size = sample.shape[0]
    sampled = (problem.sample_values.sum() + size * (size - 1)) / max(size * (size - 1), 1)
    isolated = n * (1 - spread - own) < min(0.5, 0.01 * (n - 1)) and n * sampled < 100
    if sparse.issparse(sample):
        sample = dense(sample[:, np.unique(sample.indices)])
    kernel = problem.tiler.kernel
    if (better := kernel._better_gamma(sample, spread, bool(isolated))) is not None:
        state = "the identity" if problem.tiler.traits.stationary and spread >= 1e-3 else "constant"
        _warn(
            f"With gamma={kernel.gamma:.3g} the kernel matrix is nearly {state}, so it says little "
            f"about the data. The result is still exact. Try gamma={better:.3g}, or select_gamma.",
            BandwidthWarning,
        )
