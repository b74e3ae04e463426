"""The route that is ordinary PCA of the pivots' features, with a truncated scatter.

The features come in order of falling variance σ². Entry (i, j) of their scatter is at most σᵢ σⱼ,
and moves the residual of a pair with eigenvalue λ by about σᵢ² σⱼ² / λ. Between two late features
that is far below the tolerance, which saves about half of the sums.
"""

import functools
import math

import numpy as np

from ...._arrays import Array, Block, mirrored, to_host
from ...._backends.llvm.packing import Backend
from ...._moments.sums import Moments
from ...._runtime.progress import describe, expect
from ...._solvers.eigen import accuracy_needed
from ...nystrom.features import NystromFeatures
from ...nystrom.landmarks import PivotSearch
from ..bounds import NEGLIGIBLE
from ..planning.plan import LowRank
from ..problem import Problem, Solution
from .explicit import principal

_MARGINS = (3, 6, 32, 256)
"""How far below its goal the pool aims, in each try. Rows outside it are served less well."""


def column_heights(variances: Array, least: float, tol: float) -> Array:
    """Return for each feature how many leading ones to sum its products with.

    `variances` and the `least` eigenvalue that is wanted are estimates, which the bound checks.
    """
    if not least > 0:
        return np.full(len(variances), len(variances))
    tails = np.cumsum(variances[::-1])[::-1] / least
    return (np.outer(tails, tails) >= min(tol, 1e-10) / 2000).sum(axis=1)


def summed(heights: Array) -> Array:
    """Return the symmetric mask of the entries within these `heights`, and of the diagonal."""
    order = np.arange(len(heights))
    within = order[:, None] < heights
    return (within & within.T) | (order[:, None] == order)


def _sweep_block(
    pivots: NystromFeatures, backend: Backend, heights: Array, block: Block, weights: Block | None
) -> tuple[Moments, float]:
    mapped, moments = pivots.map.moments(block, backend, weights, heights)
    left = np.abs(to_host(mapped.residual_diagonal))
    return moments, float(left.sum() if weights is None else left @ to_host(weights))


def _merge_sweeps(a: tuple[Moments, float], b: tuple[Moments, float]) -> tuple[Moments, float]:
    return a[0].merge(b[0]), a[1] + b[1]


def sweep(problem: Problem, pivots: NystromFeatures, heights: Array) -> tuple[Moments, float]:
    """Return the moments of all rows' pivot features within `heights`, and the residual trace."""
    describe(f"sweep at rank {pivots.rank}")
    work = functools.partial(_sweep_block, pivots, problem.backend, heights)
    step = pivots.summing_step(problem, problem.n)
    upper, left = pivots.within(problem).reduce(work, _merge_sweeps, problem.weights, step=step)
    problem.entries += problem.n * (pivots.rank + 2)
    return Moments(upper.count, upper.sums, mirrored(upper.squares.T)), left


def low_rank(problem: Problem, search: PivotSearch, most: int, free: int) -> Solution | None:
    """Solve from at most `most` pivots. Return None if they fall short of `tol`."""
    request, cholesky = problem.request, search.cholesky
    for margin in _MARGINS:
        if not search.refine(most, free, margin):
            break
        pivots = cholesky.features()
        # Only the compiled loop can skip sums. A second sweep follows a wrong estimate: trust none.
        skips = margin == _MARGINS[0] and pivots.map.is_fused(problem.backend, problem.sample)
        least = float(search.values()[-1]) if skips else 0.0
        heights = column_heights(cholesky.variances(), least, request.tol)
        expect(1.3)  # the scores follow
        moments, left = sweep(problem, pivots, heights)
        values, axes, bound, trace = principal(
            problem, moments, left, cholesky.bias, summed(heights)
        )
        nonzero, left = values[: axes.shape[1]], left + bound.skipped_scatter
        met = left <= 4 * search.floor()
        if len(nonzero):
            needed = accuracy_needed(nonzero, request.tol, request.own_share)
            # An eigenvalue that the pivots lack may only be one that counts as zero.
            whole = request.count is not None and len(nonzero) >= request.count
            enough = needed[-1] if whole else min(needed[-1], NEGLIGIBLE * nonzero[0])
            met = (met or left <= enough) and sum(bound) <= needed[0]
        if met:
            projection = pivots.projection(axes, moments.mean)
            return Solution(LowRank(rank=pivots.rank), values, projection, bound, trace)
        expect(math.inf)
        search.screen(problem.n)
    return None
