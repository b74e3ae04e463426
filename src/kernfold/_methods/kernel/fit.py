"""Kernel PCA from end to end: pose the problem, take the planned route, and report."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, rounding_of, squared_norms
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._runtime.progress import expect
from ...errors import ConvergenceWarning, _warn
from ..analysis.gamma import check_bandwidth
from ..projection import Projection, with_zeros
from .bounds import SINGLE
from .components import training_components
from .planning.plan import Iterative, LowRank
from .precomputed import check_for_distances
from .problem import Problem, Request, Solution
from .solve import has_shares, solve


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
        The pivots used, on the low-rank route.
    estimate : float
        That residual as measured on exact rows of K, with a margin. Each eigenvalue is within this
        share of λ_max of the true one. It is never above `residual`, and equals it on exact routes.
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
    scores: Any
    iterations: int
    report: SolveReport


def warn_if_cramped(problem: Problem, rank: int, residual: float) -> bool:
    """Warn, and return True, if the memory limit held the pivots below the rank that was asked."""
    request = problem.request
    if cramped := problem.pivot_room <= rank < (request.rank or 0) and residual > request.tol:
        _warn(
            f"memory_limit has room for {rank:,} pivots, and not for rank={request.rank}. They "
            f"reached a residual of {residual:.2e}. Raise memory_limit for more.",
            ConvergenceWarning,
        )
    return cramped


def _check_rank(problem: Problem, solution: Solution, residual: float) -> None:
    """Warn if the pivots fell short of the share of variance, or memory held them back."""
    request = problem.request
    share, cramped = request.count, request.rank == "auto"
    cramped = cramped or warn_if_cramped(problem, solution.plan.rank, residual)
    explained = float(solution.values.clip(0).sum()) / solution.trace if solution.trace > 0 else 1
    if isinstance(share, float) and explained < share * (1 - 1e-9):
        _warn(
            f"All the components of {solution.plan.rank:,} pivots explain {explained:.1%} of the "
            f"variance, short of n_components={share!r}. Raise "
            f"{'memory_limit' if cramped else 'rank'}, or lower n_components.",
            ConvergenceWarning,
        )


def _check_convergence(problem: Problem, solution: Solution, residual: float) -> None:
    request = problem.request
    if request.rank is not None and isinstance(solution.plan, LowRank):
        _check_rank(problem, solution, residual)
    if isinstance(request.rank, int):
        return
    if residual <= request.tol and solution.excess <= 1:
        if not solution.complete:
            _warn(
                "The solver ran out of products before it had shown that no eigenvalue is skipped. "
                "Raise max_iter.",
                ConvergenceWarning,
            )
        return
    remedy = "Rounding allows no less on this data: raise tol."
    if solution.iterations >= min(request.max_iter or 2000, 2000):
        remedy = 'Raise max_iter or tol, or use eigen_solver="auto".'
    elif isinstance(solution.plan, LowRank) and solution.plan.rank >= problem.pivot_room:
        remedy = f"memory_limit has room for {solution.plan.rank:,} pivots: raise it, or tol."
    reached = f"The solver reached a residual of {residual:.2e}, short of tol={request.tol:g}."
    if residual <= request.tol:
        reached = (
            f"The solver reached a residual of {residual:.2e}, which for a small component is "
            f"{solution.excess:.3g} times what tol={request.tol:g} allows it."
        )
    _warn(f"{reached} {remedy}", ConvergenceWarning)


def pose(rows: Rows, weights: Array | None, request: Request) -> Problem:
    """Return the problem of the rows that have a weight."""
    square = request.kernel._traits.precomputed
    if weights is not None and not weights.all() and not square:
        rows, weights = rows.subset(np.flatnonzero(weights)), weights[weights > 0]
    return Problem(rows, None if weights is not None and (weights == 1).all() else weights, request)


def _less_input_rounding(problem: Problem, solution: Solution) -> Solution:
    """Drop the last axes of a linear PCA if they hold only the rounding of float32 or half rows."""
    nonzero, sample = solution.numerical_rank, problem.sample
    unit = rounding_of(problem.rows.data)
    if not (traits := problem.evaluator.traits).linear or traits.input_error or unit < SINGLE:
        return solution
    projection, values = solution.projection.widened(nonzero), solution.values[:nonzero]
    # A rounding has a variance of a twelfth of its step's square. Allow four times that.
    steps = (2 * unit) ** 2 * squared_norms(sample.T) / sample.shape[0]
    noise = problem.total * steps @ projection.weights**2 / 3
    noise = np.minimum(noise, 1e-7 * unit / SINGLE * values[:1])
    nonzero = int(np.flatnonzero(values > noise).max(initial=-1)) + 1
    weights, offset = projection.weights[:, :nonzero], projection.offset[:nonzero]
    return solution._replace(
        projection=dataclasses.replace(projection, weights=weights, offset=offset),
        scores=None if solution.scores is None else solution.scores[:, :nonzero],
    )


def finish(problem: Problem, solution: Solution, rows: Rows, weights: Array | None) -> Fit:
    """Work out the components of all `rows`, those without a weight too, and the report."""
    solution = _less_input_rounding(problem, solution)
    request, nonzero = problem.request, solution.numerical_rank
    width = request.count if isinstance(request.count, int) else max(nonzero, 1)
    if rows is not problem.rows:
        solution = solution._replace(scores=None)
    expect(1 if solution.scores is None else math.inf)
    projection, vectors, scores = training_components(
        solution, rows, weights, width, request.memory_limit
    )
    residual = solution.bound.relative(solution.values[0], rows.dtype) if nonzero else 0.0
    estimate = solution.relative_estimate(rows.dtype)
    _check_convergence(problem, solution, estimate)
    if solution.scores is None and projection.landmarks is not None:
        problem.entries += rows.shape[0] * projection.landmarks.shape[0]
    route, rank = str(plan := solution.plan), plan.rank if isinstance(plan, LowRank) else None
    if problem.evaluator.traits.precomputed and isinstance(plan, Iterative):
        route = f"iterative ({plan.solver}), precomputed"
    return Fit(
        projection,
        with_zeros(solution.values[:nonzero], width),
        float(solution.values.min(initial=0)),
        solution.trace if has_shares(problem, solution) else math.nan,
        vectors,
        scores,
        solution.iterations,
        SolveReport(route, residual, problem.entries / problem.n**2, rank, estimate),
    )


@with_fallback
def fit(rows: Rows, weights: Array | None, request: Request, advise: bool = True) -> Fit:
    """Return the kernel PCA of weighted rows. With `advise`, warn of an unsuitable gamma."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        expect(math.inf)
        problem = pose(rows, weights, request)
        solution = solve(problem)
        found = finish(problem, solution, rows, weights)
        if advise:
            check_for_distances(problem)
            check_bandwidth(problem, solution.trace)
    return found
