"""How the features go with the scores, and how strongly they move them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block, dense, shifted, squared_norms, to_device, to_host
from ..._backends import backend_for
from ..._engines import Rows
from ..._moments.sums import Means, merge_means
from ...errors import ComputationError
from ..discriminant.linear import Affine
from ..discriminant.scores import scoring_step
from ..projection import Projection
from .jacobian import Jacobian, constant_slopes
from .jacobian_blocks import block_sizes

_LEAST_STEP = 256
"""So many rows repay the merging of a block's (d, k) sums."""


class Influence(NamedTuple):
    """The numbers of an explanation. Without a gradient, there are only correlations."""

    correlations: Array
    sensitivities: Array | None
    importances: Array | None


class _Sums(NamedTuple):
    """Moments about the mean of the features and then the scores. Two results merge into one.

    The origin of the means is one of the rows, so a constant feature has sums of exactly 0.
    """

    means: Means
    squares: Array
    products: Array
    """Of shape (k, d)."""
    slopes: Array | float
    """The (d, k) sums of the squared derivatives, or 0 if they are not summed."""

    def merge(self, other: "_Sums") -> "_Sums":
        """Return the sums of both sets of rows."""
        d = self.products.shape[1]
        means, gap, share = merge_means(self.means, other.means)
        weighted_gap = self.means.counts * share * gap
        return _Sums(
            means,
            self.squares + other.squares + weighted_gap * gap,
            self.products + other.products + np.outer(gap[d:], weighted_gap[:d]),
            self.slopes + other.slopes,
        )


def _sums(block: Block, scores: Block, slopes: Array | float = 0.0) -> _Sums:
    """Sum a block and its scores about their first row, and then move the sums to their mean."""
    m, d = block.shape
    first_row = dense(to_host(block[:1]))[0]
    first_scores = to_host(scores[0])
    x = shifted(block, first_row)
    z = to_host(scores) - first_scores

    # One product gives zᵀ x, and in its last row the sum of x.
    products = to_host(to_device(np.vstack([z.T, np.ones(m)]), like=block) @ x)
    sums = np.concatenate([products[-1], z.sum(axis=0)])
    squares = np.concatenate([to_host(squared_norms(x.T)), squared_norms(z.T)])
    return _Sums(
        means=Means(m, np.concatenate([first_row, first_scores]), sums / m),
        squares=squares - sums * (sums / m),
        products=products[:-1] - np.outer(sums[d:] / m, products[-1]),
        slopes=slopes,
    )


@np.errstate(over="ignore", invalid="ignore")
def _of_scores(scorer: Callable[[Block], Block], block: Block) -> _Sums:
    return _sums(block, scorer(block))


@np.errstate(over="ignore", invalid="ignore")
def _with_slopes(jacobian: Jacobian, block: Block) -> _Sums:
    scores, squares = jacobian(block)
    return _sums(block, scores, 0.0 if squares is None else squares)


def _ratio(top: Array, bottom: Array | float) -> Array:
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom != 0)


def _influence(sums: _Sums, slopes: Array | None, between: Array | None = None) -> Influence:
    """Return the measures, from the root mean squares of the derivatives in `slopes`.

    An axis counts in the importances by its variance. A discriminant's counts by its variance
    `between` the classes: within them each axis has variance 1, even one that separates nothing.
    """
    if not np.isfinite(sums.squares).all() or not (slopes is None or np.isfinite(slopes).all()):
        raise ComputationError(
            "The variances of these rows, or of their scores, overflow. Check that they are on the "
            "scale of the training rows, or scale the features and fit again."
        )
    features, scores = np.split(np.sqrt(sums.squares.clip(0)), [sums.products.shape[1]])
    per_score = _ratio(np.ones_like(scores), scores)[:, None]
    correlations = _ratio(sums.products * per_score, features).clip(-1, 1).T
    if slopes is None:
        return Influence(correlations, None, None)
    sensitivities = np.ascontiguousarray(slopes.T) * features * per_score
    variances = _ratio(scores, scores.max(initial=0)) ** 2 if between is None else between
    weights = variances @ sensitivities**2
    return Influence(correlations, sensitivities.T, _ratio(weights, weights.sum()))


def of_variables(variables: Array, scores: Array) -> Influence:
    """Correlate other columns with the scores, which no gradient ties them to."""
    with np.errstate(over="ignore", invalid="ignore"):
        return _influence(_sums(variables, scores), None)


def of_affine(axes: Affine, rows: Rows, between: Array | None) -> Influence:
    """Explain a linear map, in one pass."""
    work = functools.partial(_of_scores, axes)
    step = scoring_step(rows, len(axes.bias))
    if rows.sparse:
        step = max(step, _LEAST_STEP)
    sums = rows.reduce(work, _Sums.merge, step=step)
    return _influence(sums, abs(axes.weights), between)


def of_projection(
    projection: Projection, rows: Rows, between: Array | None, memory_limit: int
) -> Influence:
    """Explain a kernel's projection, in one pass over every row.

    No sample would do: a handful of rows can hold most of a squared derivative's sum.
    """
    if projection.kernel._traits.linear:
        projection = projection.widened(len(projection.offset))
    backend = projection.backend(rows)
    sizes = block_sizes(projection, rows, backend, memory_limit)
    if not sizes.has_whole_tiles:  # Such small tiles are no work worth compiling for.
        backend = backend_for(0, rows.device)
    work = functools.partial(_with_slopes, Jacobian(projection, backend, sizes))
    sums = rows.within(memory_limit, sizes.task_bytes).reduce(work, _Sums.merge, step=sizes.block)
    if projection.kernel._traits.no_gradient:
        return _influence(sums, None)
    constant = constant_slopes(projection)
    slopes = np.sqrt(sums.slopes / sums.means.counts) if constant is None else abs(constant)
    return _influence(sums, slopes, between)
