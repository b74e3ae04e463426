"""The warnings of a kernel PCA: that it will be long, fell short, or was given distances."""

import numpy as np

from ..._messages import Argument, Message, Wording
from ...errors import ConvergenceWarning, _warn
from ..nystrom import memory
from .centring import MOST_PRODUCTS
from .planning.plans import LONG_SECONDS, Plan
from .problem import Problem, Solution

_AUTO_RANK = Argument.of("rank", "auto")


def warn_if_long(problem: Problem, plan: Plan) -> None:
    """Warn before an exact fit that should take over a minute, and name a quicker way."""
    seconds = plan.cost * 1e-9 / problem.rows.speed
    if seconds <= LONG_SECONDS:
        return
    minutes = seconds / 60
    if not problem.evaluator.traits.definite:
        way_out = "fit a sample of the rows ({auto} gains only on a positive definite kernel)."
    elif problem.request.rank == "auto":
        way_out = "raise {tol}, since no small number of landmarks can meet this one."
    else:
        way_out = "give {auto}, which measures its error and takes time linear in the rows."
    message = Message(
        "The exact fit of {n:,} rows should take about {time}.",
        "To be done sooner, " + way_out,
        n=problem.n,
        time=f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours",
        auto=_AUTO_RANK,
    )
    _warn(message)


def _fills_memory(problem: Problem, solution: Solution) -> bool:
    """Tell whether the solution has as many landmarks as the memory limit allows."""
    room = memory.most_landmarks(problem.memory_limit, problem.width)
    return solution.rank is not None and solution.rank >= room


def _check_rank(problem: Problem, solution: Solution, estimate: float) -> None:
    """Warn if memory held the landmarks back, or they fell short of the share of variance."""
    assert solution.rank is not None
    request = problem.request
    lacks_memory = request.rank == "auto"
    if isinstance(request.rank, int) and solution.rank < request.rank and estimate > request.tol:
        lacks_memory = _fills_memory(problem, solution)
        if lacks_memory:
            memory.warn_of_lower_rank(solution.rank, request.rank, estimate)

    explained = float(solution.values.clip(0).sum()) / solution.trace if solution.trace > 0 else 1
    if request.share is not None and explained < request.share * (1 - 1e-9):
        message = Message(
            "All the components of {reached:,} landmarks explain {explained:.1%} of the variance, "
            "short of {asked}.",
            "Raise {limit}, or lower {n_components}.",
            reached=solution.rank,
            explained=explained,
            asked=Argument.of("n_components", request.share),
            limit=Argument("memory_limit" if lacks_memory else "rank"),
        )
        _warn(message, ConvergenceWarning)


def _warn_of_residual(problem: Problem, solution: Solution, estimate: float) -> None:
    request = problem.request
    if estimate > request.tol:
        cause = "The solver reached a residual of {residual:.2e}, short of {asked}."
    else:
        cause = (
            "The solver reached a residual of {residual:.2e}, which for a small component is "
            "{excess:.3g} times what {asked} allows it."
        )
    if solution.iterations >= min(request.max_iter or MOST_PRODUCTS, MOST_PRODUCTS):
        remedy = "Raise {max_iter} or {tol}."
        if request.solver != "auto":
            remedy = "Raise {max_iter} or {tol}, or use {solver}."
    elif _fills_memory(problem, solution):
        remedy = "{memory_limit} has room for {reached:,} landmarks: raise it, or {tol}."
    else:
        remedy = "Rounding allows no less on this data: raise {tol}."
    message = Message(
        cause,
        remedy,
        residual=estimate,
        excess=solution.excess,
        reached=solution.rank,
        asked=Argument.of("tol", request.tol, "g"),
        solver=Argument.of("eigen_solver", "auto"),
    )
    _warn(message, ConvergenceWarning)


def check_convergence(problem: Problem, solution: Solution, estimate: float) -> None:
    """Warn of a solution that is not all that was asked for. A given rank need not meet `tol`."""
    request = problem.request
    if request.rank is not None and solution.rank is not None:
        _check_rank(problem, solution, estimate)
    if isinstance(request.rank, int):
        return
    if not (estimate <= request.tol and solution.excess <= 1):
        _warn_of_residual(problem, solution, estimate)
    elif not solution.complete:
        message = Message(
            "The solver ran out of products before it had shown that no eigenvalue is skipped.",
            "Raise {max_iter}.",
        )
        _warn(message, ConvergenceWarning)


def check_for_distances(problem: Problem) -> None:
    """Warn of a user's matrix or function that is 0 on its diagonal, and positive off it."""
    evaluator = problem.evaluator
    if evaluator.reduction or evaluator.parts or evaluator.traits.distances:
        return
    values = problem.sample_values
    zero = 1e-6 * problem.largest_value
    if not zero or max(np.abs(values.diagonal()).max(), -values.min()) > zero:
        return
    # The sample's values are relative to its first, which must be 0 too.
    if evaluator.traits.precomputed:
        first = evaluator.centre[0]
        remedy = Wording(
            'pass kernel=kernfold.kernels.Distance("precomputed")', "give --distance precomputed"
        )
    else:
        first = problem.operand(problem.sample[:1]).diagonal()[0]
        remedy = Wording("pass kernel=kernfold.kernels.Distance with the name of a metric")
    if abs(first + evaluator.offset) <= zero:
        message = Message(
            "These look like distances, and a kernel gives similarities: the scores will mean "
            "nothing.",
            "For principal coordinates, {remedy}.",
            remedy=remedy,
        )
        _warn(message)
