"""The route that is ordinary PCA of a kernel's explicit features."""

import functools
from typing import NamedTuple

from ...._arrays import Array, Block
from ...._engines.base import rows_per_block
from ...._moments.sums import Moments, block_moments
from ...._runtime import progress
from ...._solvers.dense import leading
from ...._solvers.vectors import norms
from ....kernels._evaluator import KernelEvaluator
from ... import rounding
from ...kernel_matrix import check_finite
from ...nystrom.moments import FeatureMoments
from ...projection import Projection
from ..bounds import ErrorBound, of_late_features
from ..planning.plans import Explicit
from ..problem import Problem, Solution


class PrincipalAxes(NamedTuple):
    """The ordinary PCA of some features."""

    values: Array
    axes: Array
    """Only for the values that are more than noise."""
    bound: ErrorBound
    trace: float


def principal_axes(
    problem: Problem, summed: FeatureMoments, cancellation: float = 0, feature_rounding: float = 0
) -> PrincipalAxes:
    """Return the PCA of some features, with a bound on its error as a kernel PCA."""
    scatter = summed.moments.scatter
    check_finite(scatter, summed.residual_trace)
    trace = float(scatter.trace()) + summed.late_trace + summed.residual_trace
    uncentred_trace = float(summed.moments.squares.trace()) + summed.late_trace

    values, axes = leading(scatter, problem.request.number, problem.rows.n_jobs)
    values = values[: problem.request.count_in(values, trace)]
    nonzero = problem.numerical_rank(values, rounding.of_scatter(uncentred_trace))
    axes = axes[:, :nonzero]

    top = float(values.max(initial=0))
    # Dividing first keeps the squares of a polynomial kernel's residuals in range.
    relative_residuals = norms((scatter @ axes - axes * values[:nonzero]) / (top or 1))
    bound = ErrorBound(
        solver=top * relative_residuals.max(initial=0),
        rounding=rounding.of_scatter(uncentred_trace, top, cancellation) + feature_rounding,
        input=problem.coordinate_rounding(top),
        truncation=summed.residual_trace + of_late_features(summed.late_trace, values),
    )
    return PrincipalAxes(values, axes, bound, trace)


def _block_moments(evaluator: KernelEvaluator, block: Block, weights: Block | None) -> Moments:
    return block_moments(evaluator.kernel._features(block, evaluator.centre), weights)


def explicit(problem: Problem, plan: Explicit) -> Solution:
    """Solve by one moments pass."""
    evaluator = problem.evaluator
    width = int(evaluator.kernel._feature_count(problem.rows.shape[1]))
    # A block must outweigh the merging of its scatter, and leave room for a few copies of itself.
    step = rows_per_block(width, least=min(4 * width, 2048), most=16384)
    step = max(min(step, problem.memory_limit // (32 * width)), 1)
    rows = problem.rows.within(problem.memory_limit, 8 * width * (2 * step + 3 * width))

    progress.expect(1.5)  # The scores follow.
    work = functools.partial(_block_moments, evaluator)
    moments = rows.reduce(work, Moments.merge, problem.weights, step=step)
    values, axes, bound, trace = principal_axes(problem, FeatureMoments(moments))
    mean = moments.mean
    projection = Projection(
        evaluator.kernel, evaluator.centre, None, axes, mean @ axes, mean, float(mean @ mean)
    )
    return Solution(plan, values, projection, bound, trace)
