"""The rules that give gamma from the spread of the rows."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import (
    Array,
    Block,
    dense,
    namespace,
    number,
    row_weights,
    shifted,
    squared_norms,
    to_device,
)
from ..._engines import Rows
from ..._messages import Argument, Message, Wording
from ...errors import InvalidInputError
from ...kernels import _maths
from ...kernels._base import Kernel
from ...kernels._reductions import DIFFERENCES, summed
from ..sampling import sampled_positions

_LEVEL_SAMPLE = 33
"""The rows whose median entry the rule "scale" sums about, so that an offset costs no digits."""


def _gap_sums(origin: Array, block: Block, weights: Block | None) -> Array:
    """Return each column's weighted sum of x − origin, and below it that of the magnitudes."""
    gaps = shifted(block, origin)
    weights = row_weights(block, weights)
    return namespace(gaps).stack([weights @ gaps, weights @ abs(gaps)])


def _distance_sum(
    term: Callable[..., Block], point: Array, block: Block, weights: Block | None
) -> Any:
    """Return the weighted sum of the rows' distances from `point`, each the sum of its terms."""
    weights = row_weights(block, weights)
    if not sparse.issparse(block):
        return number(weights @ term(_maths, block, to_device(point, like=block)).sum(1))
    cells = sparse.coo_array(summed(block))
    cell_weights = weights[cells.row]
    stored = cell_weights @ term(_maths, cells.data, point[cells.col])
    # All the zeros of a column have the same term.
    zero_weights = weights.sum() - np.bincount(cells.col, cell_weights, len(point))
    has_zeros = np.bincount(cells.col, minlength=len(point)) < block.shape[0]
    return float(stored + zero_weights[has_zeros] @ term(_maths, 0.0, point[has_zeros]))


def default_gamma(kernel: Kernel, rows: Rows, weights: Array | None) -> float:
    """Return the gamma at which the kernel's argument is about 1 for a typical row.

    For a kernel of a distance, that is 1 over the mean distance of a row from the mean row. For a
    kernel of a dot product, it is 1 over the mean of ‖x‖². If the rows are all alike, it is 1.
    """
    reduction = kernel._reduction
    assert reduction is not None
    total = rows.shape[0] if weights is None else weights.sum()
    # Sums about one of the rows lose no digits to an offset, and are exactly 0 for equal rows.
    first = 0 if weights is None else np.flatnonzero(weights)[0]
    origin = dense(rows.take(np.array([first])))[0]
    with np.errstate(over="ignore", invalid="ignore", divide="ignore", under="ignore"):
        gap_sums = functools.partial(_gap_sums, origin)
        gaps, magnitudes = rows.reduce(gap_sums, operator.add, weights, step=rows.reading_step)
        if not magnitudes.any():
            return 1.0
        mean = origin + gaps / total
        term = DIFFERENCES.term if reduction.is_product else reduction.term
        work = functools.partial(_distance_sum, term, mean)
        spread = (
            np.float64(rows.reduce(work, operator.add, weights, step=rows.reading_step)) / total
        )
        if reduction.is_product:
            spread += mean @ mean
        gamma = 1 / spread
    if not 0 < gamma < math.inf:
        message = Message(
            "The default {gamma} is 1 over the spread of the rows, which is too {size} for "
            "float64.",
            "Scale the features, for instance by dividing them all by the largest cell.",
            size="small" if gamma == math.inf else "large",
        )
        raise InvalidInputError(message)
    return float(gamma)


def _entry_sums(origin: Array, block: Block, weights: Block | None) -> Array:
    block = shifted(block, origin)
    sums = namespace(block).stack([block.sum(1), squared_norms(block)])
    return sums.sum(axis=1) if weights is None else sums @ to_device(weights, like=sums)


def scale_rule(rows: Rows, weights: Array | None) -> float:
    """Return 1 / (d × the variance of all entries)."""
    n, d = rows.shape
    sample = rows.take(sampled_positions(n, weights, _LEVEL_SAMPLE, seed=0))
    level = 0.0
    if not sparse.issparse(sample) or 2 * sample.nnz > math.prod(sample.shape):
        level = np.quantile(dense(sample), 0.5, method="lower")
    work = functools.partial(_entry_sums, np.full(d, level))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        sums = rows.reduce(work, operator.add, weights, step=rows.reading_step)
        mean, square = sums / (d * (n if weights is None else weights.sum()))
        gamma = 1 / (d * (square - mean * mean))
    if not 0 < gamma < math.inf:
        cause = "has no variance" if square == 0 else "has a variance that float64 cannot hold"
        message = Message(
            "{rule} divides by the variance of {table}, and {table} {cause}.",
            "Check the data, or give {gamma} a number.",
            rule=Argument.of("gamma", "scale"),
            table=Wording("X", "the table"),
            cause=cause,
        )
        raise InvalidInputError(message)
    return float(gamma)
