"""Describe a problem to the planner, and take the route that it picks."""

import math

import numpy as np
from scipy import sparse

from ... import kernels
from ..._engines.whole import WHOLE_BELOW
from ...errors import InvalidParameterError, MemoryLimitError, _warn
from . import centred, features
from . import plan as planner
from .iterative import can_rough_out, iterative
from .problem import Problem, Solution
from .refinement import Refinement

_LONG_SECONDS = 600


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
    # The products with a small matrix that is held cost less than pivots could save.
    quick = problem.compiled and not rows.sparse and rows.tile_room > 0
    small = problem.n < (2400 if quick else WHOLE_BELOW)
    small = small and 24 * problem.n**2 <= problem.request.memory_limit
    return planner.Sizes(
        problem.n,
        min(count, problem.n),
        planner.entry_cost(width, pairing, problem.compiled),
        kernel._feature_count(rows.shape[1]),
        (8 * width if rows.sparse else width) if factors else math.inf,
        kernel._definite and not small,
        problem.request.memory_limit,
        rows.tile_room,
        0.5 if can_rough_out(problem) else 1.0,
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
        solution = iterative(problem, plan, min(count, problem.n), refinement)
    return solution._replace(entries=solution.entries + (refinement.spent if refinement else 0))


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


def is_definite(problem: Problem, solution: Solution) -> bool:
    """Tell whether the kernel is definite by its formula, or for all that its values show."""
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
    first = planner.choose(sizes_of(problem, count), problem.request.solver)
    if count > 12 and (first.most_pivots or first.guess_rank):
        # So many components of so few rows understate those of the table.
        refinement, limit = Refinement(problem), problem.request.memory_limit
        count = refinement.count_for(share, min(problem.n // 8, planner.pivot_room(limit), 1000))
    while True:
        plan, refinement = _planned(problem, count, refinement)
        solution = follow(problem, count, plan, refinement)
        if not is_definite(problem, solution):
            raise _refuse_share(share)
        values = solution.values
        lacking = share * solution.trace * (1 - 1e-13) - values.sum()
        exhausted = len(solution.projection.offset) < len(values) or count >= problem.n
        if lacking <= 0 or exhausted or not solution.route.startswith("iterative"):
            return solution._replace(entries=entries + solution.entries)
        entries += solution.entries - (refinement.spent if refinement else 0)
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
