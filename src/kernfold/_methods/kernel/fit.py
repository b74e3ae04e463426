"""Kernel PCA from end to end: pose the problem, solve it, and report."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, rounding_of, squared_norms
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._messages import Message
from ..._runtime import progress
from ...errors import MemoryLimitError
from ..bandwidth import check_bandwidth
from ..kernel_matrix import with_a_weight
from ..projection import Projection, with_zeros
from ..rounding import SINGLE
from . import advice
from .components import training_components
from .planning.plans import Iterative
from .problem import Problem, Request, Solution
from .solve import solve


@dataclass(frozen=True)
class SolveReport:
    """How a kernel PCA was solved, and how well.

    Attributes
    ----------
    route : str
        The method, in words.
    residual : float
        An upper bound on ‖HKHv − λv‖ / λ_max, for every component that is not zero.
    passes : float
        The kernel values that were computed, over n².
    rank : int or None
        That of the Nyström approximation, on the low-rank route.
    estimate : float
        That residual as measured on some rows of K, with a margin, or how far an eigenvalue that
        was missed could lie above the last one if that is more. Each eigenvalue should be within
        this share of λ_max of the true one. It is a statistical estimate. It is never above
        `residual`, and equals it on exact routes.
    """

    route: str
    residual: float
    passes: float
    rank: int | None
    estimate: float


@dataclass(frozen=True)
class Fit:
    """Everything that a kernel PCA finds."""

    projection: Projection
    values: Array
    """The eigenvalues, with 0 for the components that are columns of zeros."""
    lowest: float
    """The least of those eigenvalues as it was found, which may be negative."""
    trace: float
    """NaN if the kernel is indefinite, and has no shares of variance."""
    vectors: Any
    """`eigenvectors.made` gives their array."""
    scores: Any
    iterations: int
    report: SolveReport


def _without_input_rounding(problem: Problem, solution: Solution) -> Solution:
    """Drop the last axes of a linear PCA if they hold only the rounding of float32 or half rows."""
    traits = problem.evaluator.traits
    unit = rounding_of(problem.rows.data)
    if not traits.linear or traits.input_error or unit < SINGLE:
        return solution
    projection = solution.projection.widened(solution.numerical_rank)
    values = solution.values[: solution.numerical_rank]

    # A rounding has a variance of a twelfth of its step's square. Allow four times that.
    squared_steps = (2 * unit) ** 2 * squared_norms(problem.sample.T) / problem.sample.shape[0]
    noise = problem.total_weight * squared_steps @ projection.weights**2 / 3
    noise = np.minimum(noise, 1e-7 * unit / SINGLE * values[:1])
    kept = int(np.flatnonzero(values > noise).max(initial=-1)) + 1

    weights = projection.weights[:, :kept]
    return solution._replace(
        projection=dataclasses.replace(
            projection, weights=weights, offset=projection.offset[:kept]
        ),
        scores=None if solution.scores is None else solution.scores[:, :kept],
    )


def _report(problem: Problem, solution: Solution) -> SolveReport:
    dtype = problem.rows.dtype
    route = solution.plan.route
    if problem.evaluator.traits.precomputed and isinstance(solution.plan, Iterative):
        route = f"iterative ({solution.plan.solver}), precomputed"
    residual = (
        solution.bound.relative(solution.values[0], dtype) if solution.numerical_rank else 0.0
    )
    passes = problem.entries / problem.n**2
    return SolveReport(route, residual, passes, solution.rank, solution.relative_estimate(dtype))


def _finished(problem: Problem, solution: Solution, rows: Rows, weights: Array | None) -> Fit:
    """Work out the components of all `rows`, those without a weight too, and the report."""
    solution = _without_input_rounding(problem, solution)
    nonzero = solution.numerical_rank
    width = problem.request.number or max(nonzero, 1)

    progress.expect(1 if solution.scores is None else math.inf)
    projection, vectors, scores = training_components(
        solution, rows, weights, width, problem.memory_limit
    )
    if solution.scores is None and projection.landmarks is not None:
        problem.entries += rows.shape[0] * projection.landmarks.shape[0]
    report = _report(problem, solution)
    advice.check_convergence(problem, solution, report.estimate)
    return Fit(
        projection=projection,
        values=with_zeros(solution.values[:nonzero], width),
        lowest=float(solution.values.min(initial=0)),
        trace=solution.trace if problem.has_shares(solution) else math.nan,
        vectors=vectors,
        scores=scores,
        iterations=solution.iterations,
        report=report,
    )


@with_fallback
def fit(rows: Rows, weights: Array | None, request: Request, advise: bool = True) -> Fit:
    """Return the kernel PCA of weighted rows. With `advise`, warn of an unsuitable kernel."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        progress.expect(math.inf)
        problem = Problem(*with_a_weight(rows, weights, request.kernel), request)
        solution = solve(problem)
        if solution is None:
            message = Message(
                "All the components of {n:,} rows take {size:,} bytes, more than this process may "
                "use.",
                "Give {n_components}.",
                n=problem.n,
                size=8 * problem.n**2,
            )
            raise MemoryLimitError(message)
        if problem.n < rows.shape[0]:  # The rows without a weight need their scores too.
            solution = solution._replace(scores=None)
        found = _finished(problem, solution, rows, weights)
        if advise:
            advice.check_for_distances(problem)
            check_bandwidth(problem, solution.trace)
    return found
