"""Routes that the planner would not take on a table small enough to check."""

import contextlib
import math
from dataclasses import replace
from unittest import mock

from kernfold import _backends
from kernfold._methods.kernel import solve
from kernfold._methods.kernel.planning import iteration, planner, plans
from kernfold._methods.kernel.routes import auto_rank

KEPT = "tiles kept"
RECOMPUTED = "tiles recomputed"

PLANS = {
    "dense": lambda sizes: [planner.dense(sizes)],
    "explicit": lambda sizes: [planner.explicit(sizes)],
    "low rank": lambda sizes: [
        plans.LowRank(most_rank=sizes.n, free_rank=sizes.n),
        planner.dense(sizes),
    ],
    "kept": lambda sizes: [iteration.priced(sizes, KEPT)],
    "recomputed": lambda sizes: [iteration.priced(sizes, RECOMPUTED)],
    "narrow": lambda sizes: [iteration.priced(sizes, KEPT, block=2)],
    "preconditioned": lambda sizes: [iteration.priced(sizes, KEPT, rank=60)],
    "mixed": lambda sizes: [
        replace(iteration.priced(sizes, RECOMPUTED, rank=60), precision="mixed")
    ],
    "factored": lambda sizes: [iteration.priced(sizes, "factored")],
}

WORDS = {
    "dense": "Dense",
    "explicit": "Explicit",
    "low rank": "LowRank",
    "kept": "Lanczos, tiles kept, double",
    "recomputed": "Lanczos, tiles recomputed, double",
    "narrow": "Lanczos, tiles kept, double",
    "preconditioned": "Davidson, tiles kept, double",
    "mixed": "Davidson, tiles recomputed, mixed",
    "factored": "Lanczos, factored, double",
}
"""What `in_words` says of each of those plans, if it runs as it was given."""


def in_words(plan):
    if isinstance(plan, plans.Iterative):
        return f"{plan.solver}, {plan.storage}, {plan.precision}"
    return type(plan).__name__


@contextlib.contextmanager
def recorded():
    """Yield a list that gains the plan of each solution, as it ran and `in_words`."""
    ran = []
    run = solve.run

    def spy(*arguments):
        solution = run(*arguments)
        if solution is not None:
            ran.append(in_words(solution.plan))
        return solution

    with mock.patch.object(solve, "run", spy):
        yield ran


@contextlib.contextmanager
def forced(route, compiled=True, expected=None):
    """Make every fit take a route, and assert that each ran as `expected`: by default, unchanged.

    A route can still give up, or settle on another solver or precision. With ``expected=any``, the
    caller asserts for itself what is in the list that this yields.
    """
    with (
        mock.patch.object(planner, "choose", PLANS[route]),
        mock.patch.object(_backends, "COMPILE_FROM", 1 if compiled else math.inf),
        recorded() as ran,
    ):
        yield ran
        assert ran, "no fit asked the planner"
        assert expected is any or set(ran) == {expected or WORDS[route]}, f"these ran: {ran}"


@contextlib.contextmanager
def approximating():
    """Make rank="auto" take landmarks on a table so small that the exact fit would be quicker."""
    choose = planner.choose

    def whatever_it_costs(sizes):
        first, *others = choose(sizes)
        if isinstance(first, plans.AutoRank):
            first = replace(first, budget=math.inf)
        return [first, *others]

    with (
        mock.patch.object(planner, "choose", whatever_it_costs),
        mock.patch.object(plans.AutoRank, "exact_fit_is_long", False),
        mock.patch.multiple(planner, FEW_ROWS=0, FEW_ROWS_IF_FUSED=0),
        recorded() as ran,
    ):
        yield ran


def measuring():
    """Keep rank="auto" to its measured route, also where few pivots could prove a bound."""
    return mock.patch.object(auto_rank, "by_exact_low_rank", return_value=None)
