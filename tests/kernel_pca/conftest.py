import dataclasses

import pytest

from kernfold._engines import panels
from kernfold._methods.kernel import plan


def _with_room_for_pivots(sizes, chosen):
    return dataclasses.replace(chosen, most_pivots=sizes.rows, free_pivots=sizes.rows)


PLANS = {
    "dense": plan.dense,
    "explicit": plan.explicit,
    "low rank": lambda sizes: _with_room_for_pivots(sizes, plan.dense(sizes)),
    "kept": lambda sizes: plan.iterative(sizes, 0, keep=True),
    "recomputed": lambda sizes: plan.iterative(sizes, 0, keep=False),
    "narrow": lambda sizes: plan.iterative(sizes, 0, keep=True, block=2),
    "guessed": lambda sizes: plan.iterative(sizes, 60, keep=True),
    "rough": lambda sizes: dataclasses.replace(plan.iterative(sizes, 60, keep=False), rough=True),
    "factored": lambda sizes: plan.iterative(sizes, 0, keep=False, factored=True),
}


@pytest.fixture
def force(monkeypatch):
    """Make the planner take one route, with the compiled loops or NumPy, on a few hundred rows."""

    def apply(route, compiled=True):
        monkeypatch.setattr(plan, "choose", lambda sizes, _solver: PLANS[route](sizes))
        monkeypatch.setattr(panels, "COMPILE_FROM", 1 if compiled else 10**18)

    return apply
