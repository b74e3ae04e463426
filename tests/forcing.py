"""Routes that the planner would not take on a table small enough to check."""

import contextlib
import math
from dataclasses import replace
from unittest import mock

from kernfold._backends.llvm import packing as backends
from kernfold._methods.kernel import solve
from kernfold._methods.kernel.planning import plan
from kernfold._methods.kernel.routes import auto_rank

KEPT, RECOMPUTED = "tiles kept", "tiles recomputed"
PLANS = {
    "dense": plan.dense,
    "explicit": plan.explicit,
    "low rank": lambda facts: replace(
        plan.dense(facts), most_pivots=facts.rows, free_pivots=facts.rows
    ),
    "kept": lambda facts: plan.iterative(facts, KEPT),
    "recomputed": lambda facts: plan.iterative(facts, RECOMPUTED),
    "narrow": lambda facts: plan.iterative(facts, KEPT, block=2),
    "preconditioned": lambda facts: plan.iterative(facts, KEPT, 60),
    "mixed": lambda facts: replace(plan.iterative(facts, RECOMPUTED, 60), precision="mixed"),
    "factored": lambda facts: plan.iterative(facts, "factored"),
}


@contextlib.contextmanager
def forced(route, compiled=True):
    with (
        mock.patch.object(plan, "choose", side_effect=PLANS[route]) as choose,
        mock.patch.object(backends, "COMPILE_FROM", 1 if compiled else 10**18),
    ):
        yield
        assert choose.called, "the fit did not ask this planner"


@contextlib.contextmanager
def approximating():
    """Make rank="auto" take pivots on a table so small that the exact fit would be quicker."""

    def whatever_it_costs(problem, facts, *_):
        return auto_rank.to_tolerance(problem, facts, math.inf, False)

    with (
        mock.patch.object(solve, "to_tolerance", whatever_it_costs),
        mock.patch.dict(plan._FEW_ROWS, {True: 0, False: 0}),
    ):
        yield


def measuring():
    """Keep rank="auto" to its measured route, also where few pivots could prove a bound."""
    return mock.patch.object(auto_rank, "_proved", return_value=None)
