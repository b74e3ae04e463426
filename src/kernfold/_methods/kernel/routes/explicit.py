"""The route that is ordinary PCA of a kernel's explicit features."""

import functools
from typing import NamedTuple

from ...._arrays import Array, Block
from ...._engines.base import rows_per_block
from ...._moments.sums import Moments, block_moments
from ...._runtime.progress import expect
from ...._solvers.dense import leading
from ...._solvers.eigen import norms
from ....kernels._evaluator import KernelEvaluator
from ...projection import Projection
from .. import bounds
from ..planning.plan import Explicit
from ..problem import Problem, Solution, check_finite


class Principal(NamedTuple):
    """The principal axes of some features."""

    values: Array
    axes: Array
    """Only for the values that are more than noise."""
    bound: bounds.ErrorBound
    trace: float


def principal(
    problem: Problem,
    moments: Moments,
    left: float = 0,
    bias: float = 0,
    summed: Array | None = None,
) -> Principal:
    """Return the principal axes of features that leave the residual trace `left` of the kernel.

    With `summed`, only the entries of the scatter where that is true are known.
    """
    scatter = moments.scatter if summed is None else moments.scatter * summed
    check_finite(scatter, left)
    trace, size = float(scatter.trace()) + left, float(moments.squares.trace())
    values, axes = leading(scatter, problem.request.number, problem.rows.n_jobs)
    values = values[: problem.count_in(values, trace)]
    axes = axes[:, : problem.numerical_rank(values, bounds.scatter_rounding(size))]
    top, nonzero = float(values.max(initial=0)), values[: axes.shape[1]]
    bound = bounds.ErrorBound(
        top * norms((scatter @ axes - axes * nonzero) / (top or 1)).max(initial=0),
        bounds.scatter_rounding(size, top, bias),
        problem.coordinate_rounding(top),
        left,
        0 if summed is None else bounds.skipped_scatter(scatter.diagonal(), summed, nonzero, axes),
    )
    return Principal(values, axes, bound, trace)


def _moments(evaluator: KernelEvaluator, block: Block, weights: Block | None) -> Moments:
    return block_moments(evaluator.kernel._features(block, evaluator.centre), weights)


def explicit(problem: Problem) -> Solution:
    """Solve by one moments pass."""
    evaluator, limit = problem.evaluator, problem.request.memory_limit
    width = int(evaluator.kernel._feature_count(problem.rows.shape[1]))
    step = rows_per_block(width, least=min(4 * width, 2048), most=16384)
    step = max(min(step, limit // (32 * width)), 1)
    rows = problem.rows.within(limit, 8 * width * (2 * step + 3 * width))
    expect(1.5)  # the scores follow
    moments = rows.reduce(
        functools.partial(_moments, evaluator), Moments.merge, problem.weights, step=step
    )
    (values, axes, bound, trace), mean = principal(problem, moments), moments.mean
    projection = Projection(
        evaluator.kernel, evaluator.centre, None, axes, mean @ axes, mean, float(mean @ mean)
    )
    return Solution(Explicit(), values, projection, bound, trace)
