"""The one driver: it asks the planner for plans, and runs them in turn until one answers."""

from ..._messages import Argument, Message
from ...errors import InvalidParameterError
from . import advice
from .planning import planner
from .planning.plans import (
    AutoRank,
    Dense,
    Explicit,
    Iterative,
    LowRank,
    Nystrom,
    Plan,
    ProblemSizes,
)
from .pool_spectrum import PoolSpectrum
from .problem import Problem, Solution
from .routes.auto_rank import auto_rank
from .routes.dense import dense
from .routes.explicit import explicit
from .routes.given_rank import given_rank
from .routes.iterative import iterative
from .routes.low_rank import low_rank
from .sizes import likely_count, sizes_of

_MOST_GUESSED = 12
"""A guess at more components than this, from the few rows of the sample, understates them."""


def solve(problem: Problem, allow_dense: bool = True) -> Solution | None:
    """Return the solution, or None if only the dense route could give it, and that may not run.

    A share of the variance may take several rounds, each for more components than the last.
    """
    request = problem.request
    if request.share is not None and not (problem.definite or problem.evaluator.traits.distances):
        raise _refuse_share(request.share)
    spectrum = PoolSpectrum(problem)
    sizes = sizes_of(problem, likely_count(problem))
    plans = planner.choose(sizes)
    may_revise_count = request.share is not None
    while plans:
        plan = plans.pop(0)
        if plan.awaits_pivots:
            sizes = _with_pivot_trend(problem, sizes, spectrum, may_revise_count)
            plans = planner.choose(sizes)
            continue
        if isinstance(plan, Dense) and not allow_dense:
            return None

        solution = run(problem, plan, sizes, spectrum)
        if solution is None:
            continue
        count = _count_still_needed(problem, solution, sizes.n_components)
        if count is None:
            return solution
        sizes = sizes_of(problem, count)._replace(rank=None)
        plans = planner.choose(sizes)
        may_revise_count = False
    return None


def run(
    problem: Problem, plan: Plan, sizes: ProblemSizes, spectrum: PoolSpectrum
) -> Solution | None:
    """Carry out one plan. Return None if its route gives up."""
    if isinstance(plan, LowRank):
        return low_rank(problem, plan, spectrum)
    if isinstance(plan, Nystrom):
        return given_rank(problem, plan, sizes, spectrum)
    if isinstance(plan, AutoRank):
        return auto_rank(problem, plan, sizes)
    advice.warn_if_long(problem, plan)
    if isinstance(plan, Iterative):
        return iterative(problem, plan, sizes.n_components, spectrum.chooser)
    return explicit(problem, plan) if isinstance(plan, Explicit) else dense(problem, plan)


def _with_pivot_trend(
    problem: Problem, sizes: ProblemSizes, spectrum: PoolSpectrum, may_revise_count: bool
) -> ProblemSizes:
    """Draw the first few pivots, and return the sizes for an exact fit with what they tell."""
    chooser = spectrum.chooser
    share = problem.request.share
    if may_revise_count and share is not None and sizes.n_components > _MOST_GUESSED:
        count = spectrum.count_for(share, most_rank=min(problem.n // 8, chooser.room, 1000))
        sizes = sizes._replace(n_components=min(count, problem.n))
    chooser.grow_to_rank(planner.first_pivots(sizes))
    return sizes._replace(rank=None, trend=chooser.trend, least_value=float(spectrum.values()[-1]))


def _count_still_needed(problem: Problem, solution: Solution, count: int) -> int | None:
    """Return how many components to ask for next, or None if these explain their share."""
    share = problem.request.share
    if share is None:
        return None
    if not problem.has_shares(solution):
        raise _refuse_share(share)
    values = solution.values
    lacking = share * solution.trace * (1 - 1e-13) - values.sum()
    has_more = solution.numerical_rank == len(values) and count < problem.n
    if lacking <= 0 or not has_more or not isinstance(solution.plan, Iterative):
        return None
    # No later eigenvalue is larger than the last, so at least lacking / last more are needed.
    return int(count + 2 + 2.5 * lacking / values[-1])


def _refuse_share(share: float) -> InvalidParameterError:
    message = Message(
        "{asked} asks for a share of the variance, but this kernel is indefinite and has no such "
        "shares.",
        "Give {n_components} a whole number.",
        asked=Argument.of("n_components", share),
    )
    return InvalidParameterError(message, "n_components")
