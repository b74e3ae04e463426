"""Kernel PCA from end to end: pose the problem, take the planned route, and report."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import kernels
from ..._arrays import Array, squared_norms
from ..._engines import Rows
from ...errors import ConvergenceWarning, _warn
from .components import training_components
from .gamma import check_bandwidth
from .problem import Problem, Request, Solution
from .projection import Projection, with_zeros
from .routes import is_definite, solve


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


def _less_input_rounding(problem: Problem, solution: Solution) -> Solution:
    """Drop the last axes of a linear PCA if they hold only the rounding of the rows to float32."""
    live, sample = len(solution.projection.offset), problem.sample
    if type(problem.tiler.kernel) is not kernels.Linear or problem.rows.dtype != np.float32:
        return solution
    projection, values = solution.projection.widened(live), solution.values[:live]
    # A rounding has a variance of a twelfth of its step's square. Allow four times that.
    steps = 2.0**-46 * squared_norms(sample.T) / sample.shape[0]
    noise = np.minimum(problem.total * steps @ projection.weights**2 / 3, 1e-7 * values[:1])
    live = int(np.flatnonzero(values > noise).max(initial=-1)) + 1
    weights, offset = projection.weights[:, :live], projection.offset[:live]
    return solution._replace(
        projection=dataclasses.replace(projection, weights=weights, offset=offset),
        scores=None if solution.scores is None else solution.scores[:, :live],
    )


def finish(problem: Problem, solution: Solution, rows: Rows, weights: Array | None) -> Fit:
    """Work out the components of all `rows`, those without a weight too, and the report."""
    solution = _less_input_rounding(problem, solution)
    request, live = problem.request, len(solution.projection.offset)
    width = request.count if isinstance(request.count, int) else max(live, 1)
    if rows is not problem.rows:
        solution = solution._replace(scores=None)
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
        solution.trace if is_definite(problem, solution) else math.nan,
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
