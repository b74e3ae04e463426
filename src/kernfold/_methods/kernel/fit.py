"""Kernel PCA from end to end: pose the problem, take the planned route, and report."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ... import kernels
from ..._arrays import Array
from ..._engines import Rows
from ..._engines.panels import is_large
from ...errors import ConvergenceWarning, InvalidParameterError, MemoryLimitError, _warn
from . import centred, features
from . import plan as planner
from .components import training_components
from .gamma import check_bandwidth
from .iterative import can_rough_out, iterative
from .problem import Problem, Request, Solution
from .projection import Projection, with_zeros
from .refinement import Refinement

_LONG_SECONDS = 600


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
    """

    route: str
    residual: float
    passes: float
    rank: int | None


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


def sizes_of(problem: Problem, count: int) -> planner.Sizes:
    """Return what the planner needs to know."""
    rows, kernel, sample = problem.rows, problem.tiler.kernel, problem.sample
    width = sample.nnz / sample.shape[0] if sparse.issparse(sample) else rows.shape[1]
    pairing = "dot" if problem.tiler.form.pairing == kernels._DOT else "differences"
    if rows.sparse:
        pairing = "sparse" if pairing == "dot" else "sparse differences"
    pairing = {kernels._Function: "callable", kernels._Precomputed: "given"}.get(
        type(kernel), pairing
    )
    # Factoring copies the rows twice, which suits only those that are in memory already.
    in_memory = sparse.issparse(rows.data) or type(rows.data) is np.ndarray
    factors = isinstance(kernel, kernels.Linear) and in_memory
    factors = factors and 24 * problem.n * width <= problem.request.memory_limit
    # A product with a small matrix that is held whole costs less than pivots could save.
    small = not is_large(problem.n) and 24 * problem.n**2 <= problem.request.memory_limit
    return planner.Sizes(
        problem.n,
        min(count, problem.n),
        planner.entry_cost(width, pairing, problem.compiled),
        kernel._feature_count(rows.shape[1]),
        (8 * width if rows.sparse else width) if factors else math.inf,
        kernel._definite and not small,
        problem.request.memory_limit,
        rows.tile_room,
        0.4 if can_rough_out(problem) else 1.0,
        -math.log10(min(problem.request.tol, 0.1)),
    )


def _warn_if_long(problem: Problem, plan: planner.Plan) -> None:
    minutes = plan.cost * 1e-9 / problem.rows.speed / 60
    if minutes > _LONG_SECONDS / 60:
        time = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        way_out = "fit a sample of the rows (rank needs a positive semi-definite kernel)"
        if problem.tiler.kernel._definite:
            way_out = "pass rank=1000, say, for a bounded approximation in time linear in the rows"
        _warn(
            f"The exact fit of {problem.n:,} rows should take about {time}. To be done sooner, "
            f"{way_out}.",
        )


def _planned(
    problem: Problem, count: int, refinement: Refinement | None = None
) -> tuple[planner.Plan, Refinement | None]:
    """Plan from the sizes and, if that plan would use pivots, again from the first of them."""
    sizes, solver = sizes_of(problem, count), problem.request.solver
    plan = planner.choose(sizes, solver)
    if plan.most_pivots or plan.guess_rank:
        refinement = refinement or Refinement(problem)
        probe = refinement.probe(planner.probe_rank(sizes))
        plan = planner.choose(sizes._replace(probe=probe), solver)
    return plan, refinement


def follow(
    problem: Problem, count: int, plan: planner.Plan, refinement: Refinement | None = None
) -> Solution:
    """Take a plan's route, unless the pivots that it allows turn out to be enough."""
    if refinement and plan.most_pivots:
        free = max(plan.free_pivots, plan.guess_rank)
        if found := features.low_rank(problem, refinement, plan.most_pivots, free):
            return found
    _warn_if_long(problem, plan)
    if plan.route == "explicit":
        solution = features.explicit(problem)
    elif plan.route == "dense":
        solution = centred.dense(problem)
    else:
        pivots = None
        if refinement and plan.guess_rank:
            refinement.reach(plan.guess_rank)
            pivots = refinement.search.features().first(plan.guess_rank)
        solution = iterative(problem, plan, min(count, problem.n), pivots)
    spent = refinement.entries + refinement.search.entries if refinement else 0
    return solution._replace(entries=solution.entries + spent)


def all_components(problem: Problem, allow_dense: bool = True) -> Solution | None:
    """Find every component that is not zero, which no iteration can. None if no route may."""
    sizes = sizes_of(problem, problem.n)
    plans = [plan for plan in planner.candidates(sizes) if plan.route != "iterative"]
    plan = min(plans, key=lambda plan: plan.cost, default=planner.dense(sizes))
    if sizes.pivots and plan.route == "dense":
        tried = planner.with_pivots(sizes._replace(components=1), plan)
        most, free = tried.most_pivots, tried.free_pivots
        if most and (found := features.low_rank(problem, Refinement(problem), most, free)):
            return found
    allowed = plans and (allow_dense or plan.route != "dense")
    return follow(problem, problem.n, plan) if allowed else None


def _refuse_share(share: float) -> InvalidParameterError:
    return InvalidParameterError(
        f"n_components={share!r} asks for a share of the variance, but this kernel is indefinite "
        "and has no such shares. Give n_components a whole number.",
        "n_components",
    )


def _is_definite(problem: Problem, solution: Solution) -> bool:
    if not problem.definite or problem.tiler.kernel._definite:
        return problem.definite
    values = solution.values
    slack = 1e-6 * np.abs(values).sum() + problem.grain * problem.total
    return bool(values.min() >= -slack and values.sum() <= solution.trace + slack)


def _solve_share(problem: Problem, share: float) -> Solution:
    """Find the fewest components that explain `share`, asking for more until they do."""
    if not problem.definite:
        raise _refuse_share(share)
    spectrum = problem.sample_spectrum()
    count, entries, refinement = problem.count_in(spectrum, spectrum.sum()) + 2, 0, None
    while True:
        plan, refinement = _planned(problem, count, refinement)
        solution = follow(problem, count, plan, refinement)
        if not _is_definite(problem, solution):
            raise _refuse_share(share)
        values, entries = solution.values, entries + solution.entries
        lacking = share * solution.trace * (1 - 1e-13) - values.sum()
        exhausted = len(solution.projection.offset) < len(values) or count >= problem.n
        if lacking <= 0 or exhausted or not solution.route.startswith("iterative"):
            return solution._replace(entries=entries)
        # No later eigenvalue is larger than the last, so at least this many more are needed.
        count = int(count + 2 + 2.5 * lacking / values[-1])


def solve(problem: Problem) -> Solution:
    """Return the solution of the route that suits the request."""
    request = problem.request
    if request.rank is not None:
        if 24 * min(request.rank, problem.n) ** 2 > request.memory_limit:
            raise MemoryLimitError(
                f"rank={request.rank} needs {24 * request.rank**2:,} bytes, and memory_limit is "
                f"{request.memory_limit:,}. Lower the one or raise the other."
            )
        solution = features.low_rank(problem, Refinement(problem), request.rank, request.rank)
        assert solution is not None
        return solution
    if request.count is None:
        if found := all_components(problem):
            return found
        raise MemoryLimitError(
            f"All the components of {problem.n:,} rows take {8 * problem.n**2:,} bytes, more than "
            "this process may use. Give n_components."
        )
    if isinstance(request.count, float):
        return _solve_share(problem, request.count)
    return follow(problem, request.count, *_planned(problem, request.count))


def _check_convergence(request: Request, solution: Solution, residual: float) -> None:
    if residual <= request.tol or request.rank is not None:
        return
    remedy = "Rounding allows no less on this data: raise tol."
    if solution.iterations >= min(request.max_iter or 2000, 2000):
        remedy = 'Raise max_iter or tol, or use eigen_solver="auto".'
    _warn(
        f"The solver reached a residual of {residual:.2e}, short of tol={request.tol:g}. {remedy}",
        ConvergenceWarning,
    )


def pose(rows: Rows, weights: Array | None, request: Request) -> Problem:
    """Return the problem of the rows that have a weight."""
    square = isinstance(request.kernel, kernels._Precomputed)
    if weights is not None and not weights.all() and not square:
        rows, weights = rows.subset(np.flatnonzero(weights)), weights[weights > 0]
    return Problem(rows, None if weights is not None and (weights == 1).all() else weights, request)


def finish(problem: Problem, solution: Solution, rows: Rows, weights: Array | None) -> Fit:
    """Work out the components of all `rows`, those without a weight too, and the report."""
    request, live = problem.request, len(solution.projection.offset)
    width = request.count if isinstance(request.count, int) else max(live, 1)
    if rows is not problem.rows:
        solution = solution._replace(vectors=None, scores=None)
    projection, vectors, scores = training_components(
        solution, rows, weights, width, request.memory_limit
    )
    residual = float(solution.error / solution.values[0]) if live else 0.0
    residual += 2.0**-23 if live and rows.dtype == np.float32 else 0.0
    _check_convergence(request, solution, residual)
    entries = solution.entries + problem.sample.shape[0] ** 2 * (not problem.precomputed)
    if solution.scores is None and projection.landmarks is not None:
        entries += rows.shape[0] * projection.landmarks.shape[0]
    return Fit(
        projection,
        with_zeros(solution.values[:live], width),
        float(solution.values.min(initial=0)),
        solution.trace if _is_definite(problem, solution) else math.nan,
        vectors,
        scores,
        solution.iterations,
        SolveReport(solution.route, residual, entries / problem.n**2, solution.rank),
    )


def fit(rows: Rows, weights: Array | None, request: Request, advise: bool = True) -> Fit:
    """Return the kernel PCA of weighted rows. With `advise`, warn of an unsuitable gamma."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        problem = pose(rows, weights, request)
        solution = solve(problem)
        found = finish(problem, solution, rows, weights)
        if advise:
            check_bandwidth(problem, solution.trace)
    return found
