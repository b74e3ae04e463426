"""Describe a problem to the planner, and take the route that it picks."""

import math

import numpy as np
from scipy import sparse

from ..._arrays import Block
from ..._backends.llvm.packing import Backend, Packed
from ...errors import InvalidParameterError, MemoryLimitError, _warn
from ...kernels._evaluator import KernelEvaluator
from ..nystrom.landmarks import PivotSearch
from .planning import costs
from .planning import plan as planner
from .planning.plan import Dense, Explicit, Facts, Iterative, Plan
from .problem import Problem, Solution
from .routes.auto_rank import of_rank, to_tolerance
from .routes.dense import dense
from .routes.explicit import explicit
from .routes.iterative import iterative
from .routes.low_rank import low_rank

_LONG_SECONDS = 60


def _entry_cost(backend: Backend, evaluator: KernelEvaluator, rows: Block) -> float:
    """Return the cost of one kernel value between rows like these."""
    if evaluator.parts:
        each = (
            _entry_cost(backend, part, evaluator.kernel._selected(rows)) for part in evaluator.parts
        )
        return sum(each) + len(evaluator.parts) * costs.COSTS.combining
    reduction, compiled = (
        evaluator.expansion or evaluator.reduction,
        backend.compiles(evaluator, rows),
    )
    kind = (
        reduction.kind
        if reduction
        else "precomputed"
        if evaluator.traits.precomputed
        else "function"
    )
    if kind in ("counts", "abundances"):
        if compiled and (bits := (packed := Packed.of(evaluator, rows)).cell_bits()):
            if packed.has_sparse_bits():
                return costs.entry((rows != 0).sum() / rows.shape[0], "set_bits", False, True)
            return costs.entry(rows.shape[1] * bits / 64, "words", False, True)
        kind = "products" if kind == "counts" else "differences"
    is_sparse = sparse.issparse(rows) and not compiled
    width = rows.nnz / rows.shape[0] if is_sparse else rows.shape[1]
    return costs.entry(width, kind, is_sparse, backend.compiled)


def facts_of(problem: Problem, count: int) -> Facts:
    """Return what the planner needs to know."""
    rows, evaluator, request, width = (
        problem.rows,
        problem.evaluator,
        problem.request,
        problem.width,
    )
    traits, compiled = evaluator.traits, problem.backend.compiled
    # Factoring copies the rows twice, which suits only those that are in memory already.
    in_memory = sparse.issparse(rows.data) or type(rows.data) is np.ndarray
    factors = traits.linear and in_memory and 24 * problem.n * width <= request.memory_limit
    mixed = evaluator.suits_single and compiled and not rows.sparse
    return Facts(
        problem.n,
        min(count, problem.n),
        _entry_cost(problem.backend, evaluator, problem.sample),
        request.memory_limit,
        traits.definite,
        evaluator.kernel._feature_count(rows.shape[1]),
        (8 * width if rows.sparse else width) if factors else math.inf,
        width,
        compiled and not rows.sparse,
        rows.tile_room,
        mixed and request.max_iter is None and problem.size > 1e-3 and request.tol < 1e-6,
        -math.log10(min(request.tol, 0.1)),
        request.solver,
        mixed and request.tol >= 1e-5,
        costs.near_share(problem.near_pairs, problem.n, rows.shape[1])
        if rows.tile_room == math.inf
        else 1.0,
    )


def _seconds(problem: Problem, plan: Plan) -> float:
    return plan.cost * 1e-9 / problem.rows.speed


def _warn_if_long(problem: Problem, plan: Plan) -> None:
    if (minutes := _seconds(problem, plan) / 60) <= _LONG_SECONDS / 60:
        return
    time = f"{minutes:.1f} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    way_out = 'pass rank="auto", which measures its error and takes time linear in the rows'
    if not problem.evaluator.traits.definite:
        way_out = 'fit a sample of the rows (rank="auto" gains only on a positive definite kernel)'
    elif problem.request.rank == "auto":
        way_out = "raise tol, since no few pivots can meet this one"
    _warn(
        f"The exact fit of {problem.n:,} rows should take about {time}. To be done sooner, "
        f"{way_out}.",
    )


def _planned(problem: Problem, count: int, search: PivotSearch) -> Plan:
    """Plan from the facts and, if that plan would use pivots, again from the first of them."""
    plan = planner.choose(facts := facts_of(problem, count))
    if plan.most_pivots or plan.rank:
        plan = planner.choose(facts._replace(probe=search.probe(planner.probe_rank(facts))))
    return plan


def follow(problem: Problem, count: int, plan: Plan, search: PivotSearch) -> Solution:
    """Take a plan's route, unless the pivots that it allows turn out to be enough."""
    free = max(plan.free_pivots, plan.rank)
    if plan.most_pivots and (found := low_rank(problem, search, plan.most_pivots, free)):
        return found
    _warn_if_long(problem, plan)
    if isinstance(plan, Iterative):
        return iterative(problem, plan, min(count, problem.n), search)
    return explicit(problem) if isinstance(plan, Explicit) else dense(problem)


def all_components(problem: Problem, allow_dense: bool = True) -> Solution | None:
    """Find every component that is not zero, which no iteration can. None if no route may."""
    facts, search = facts_of(problem, problem.n), PivotSearch(problem)
    plans = [plan for plan in planner.candidates(facts) if not isinstance(plan, Iterative)]
    plan = min(plans, key=lambda plan: plan.cost, default=planner.dense(facts))
    if facts._replace(stored=math.inf).pivots and isinstance(plan, Dense):
        tried = planner.with_pivots(facts._replace(components=1), plan)
        most, free = tried.most_pivots, tried.free_pivots
        if most and (found := low_rank(problem, search, most, free)):
            return found
    allowed = plans and (allow_dense or not isinstance(plan, Dense))
    return follow(problem, problem.n, plan, search) if allowed else None


def _refuse_share(share: float) -> InvalidParameterError:
    return InvalidParameterError(
        f"n_components={share!r} asks for a share of the variance, but this kernel is indefinite "
        "and has no such shares. Give n_components a whole number.",
        "n_components",
    )


def has_shares(problem: Problem, solution: Solution) -> bool:
    """Tell whether the kernel is of distances, or definite by its formula or all its values."""
    if (traits := problem.evaluator.traits).distances or traits.definite or not problem.definite:
        return traits.distances or problem.definite
    values = solution.values
    slack = (
        1e-6 * np.abs(values).sum() + max(problem.input_error, problem.quantum / 2) * problem.total
    )
    return bool(values.min() >= -slack and values.sum() <= solution.trace + slack)


def _likely_count(problem: Problem) -> int:
    """Return the number of components, or for a share of the variance the sample's guess at it."""
    if problem.request.number:
        return problem.request.number
    spectrum = problem.sample_spectrum()
    return problem.count_in(spectrum, spectrum.sum()) + 2


def _of_rank(problem: Problem) -> Solution:
    """Solve from the given number of pivots, or from fewer if those are proved to meet `tol`."""
    most, facts = (
        problem.most_pivots(problem.request.rank),
        facts_of(problem, _likely_count(problem)),
    )
    search = PivotSearch(problem)
    if found := low_rank(problem, search, most, min(most, planner.probe_rank(facts))):
        return found
    return of_rank(problem, facts._replace(single=False), search, most)


def _to_tolerance(problem: Problem) -> Solution | None:
    """Solve from as few pivots as `tol` takes, unless an exact route is the quicker."""
    exact = planner.choose(facts := facts_of(problem, _likely_count(problem)))
    if not facts.pivots:
        return None
    # A long exact fit is no way round a lack of memory for the pivots: the user hears of that.
    long = _seconds(problem, exact) * problem.rows.speed > 2 * _LONG_SECONDS
    return to_tolerance(problem, facts, exact.cost, long)


def _solve_share(problem: Problem, share: float, search: PivotSearch) -> Solution:
    """Find the fewest components that explain `share`, asking for more until they do."""
    if not (problem.definite or problem.evaluator.traits.distances):
        raise _refuse_share(share)
    count = _likely_count(problem)
    first = planner.choose(facts_of(problem, count))
    if count > 12 and (first.most_pivots or first.rank):
        # So many components of so few rows understate those of the table.
        count = search.count_for(share, min(problem.n // 8, problem.pivot_room, 1000))
    while True:
        solution = follow(problem, count, _planned(problem, count, search), search)
        if not has_shares(problem, solution):
            raise _refuse_share(share)
        values = solution.values
        lacking = share * solution.trace * (1 - 1e-13) - values.sum()
        exhausted = solution.numerical_rank < len(values) or count >= problem.n
        if lacking <= 0 or exhausted or not isinstance(solution.plan, Iterative):
            return solution
        # No later eigenvalue is larger than the last, so at least this many more are needed.
        count = int(count + 2 + 2.5 * lacking / values[-1])


def solve(problem: Problem) -> Solution:
    """Return the solution of the route that suits the request."""
    request, search = problem.request, PivotSearch(problem)
    if isinstance(request.rank, int):
        return _of_rank(problem)
    if request.rank == "auto" and (found := _to_tolerance(problem)):
        return found
    if request.count is None:
        if found := all_components(problem):
            return found
        raise MemoryLimitError(
            f"All the components of {problem.n:,} rows take {8 * problem.n**2:,} bytes, more than "
            "this process may use. Give n_components."
        )
    if isinstance(request.count, float):
        return _solve_share(problem, request.count, search)
    return follow(problem, request.count, _planned(problem, request.count, search), search)
