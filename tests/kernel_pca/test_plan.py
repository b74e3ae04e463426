"""The planner, which is a pure function."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernfold._methods.kernel import plan


def sizes(n, k=2, d=3, features=math.inf, limit=8 * 10**9):
    return plan.Sizes(n, k, plan.entry_cost(d, "dot"), features, math.inf, True, limit)


@given(
    n=st.integers(2, 10**8),
    k=st.integers(1, 500),
    d=st.integers(1, 10**4),
    explicit=st.booleans(),
    limit=st.integers(10**4, 10**11),
)
def test_no_plan_builds_a_matrix_over_the_limit(n, k, d, explicit, limit):
    chosen = plan.choose(sizes(n, min(k, n), d, d if explicit else math.inf, limit))
    largest = {"dense": n * n, "explicit": d * d, "iterative": chosen.keep * n * n / 2}
    assert 8 * largest[chosen.route] <= limit
    assert 8 * chosen.most_pivots**2 <= limit
    assert 4 * n * chosen.guess_rank <= limit


def test_typical_problems_take_the_routes_of_the_design():
    assert plan.choose(sizes(100)).route == "dense"
    assert plan.choose(sizes(3000, k=1000)).route == "dense"
    assert plan.choose(sizes(10**6, d=20, features=20)).route == "explicit"
    assert plan.choose(sizes(10**6)).most_pivots > 1000
    assert plan.choose(sizes(10**4, k=50, d=784)).keep
    assert not plan.choose(sizes(43_500, k=10, d=9)).keep


@pytest.mark.parametrize("power", [0.4, 0.7, 1.0])
def test_the_rank_of_a_smooth_decay_is_foreseen(power):
    history = [(rank, math.exp(-(rank**power) / 3)) for rank in (0, 20, 40, 60)]
    assert plan.predicted_rank(history, math.exp(-(500**power) / 3)) == pytest.approx(500)
