"""The planner, which is a pure function."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernfold import KernelPCA
from kernfold._backends import costs
from kernfold._backends.llvm import loops
from kernfold._methods.kernel.planning import planner, plans
from kernfold._methods.nystrom.trend import PivotTrend


def sizes(n, k=2, d=3, features=math.inf, limit=8 * 10**9, **more):
    value = costs.DENSE["products"].of(d)
    return plans.ProblemSizes(n, k, value, limit, explicit_features=features, width=d, **more)


def kinds(*arguments, **more):
    return [type(plan) for plan in planner.choose(sizes(*arguments, **more))]


@given(
    n=st.integers(2, 10**8),
    k=st.integers(1, 500),
    d=st.integers(1, 10**4),
    explicit=st.booleans(),
    limit=st.integers(10**4, 10**11),
)
def test_no_plan_builds_a_matrix_over_the_limit(n, k, d, explicit, limit):
    *attempts, last = planner.choose(sizes(n, min(k, n), d, d if explicit else math.inf, limit))
    assert all(8 * attempt.most_rank**2 <= limit for attempt in attempts)
    if isinstance(last, plans.Iterative):
        assert 4 * n * last.rank <= limit
        assert last.storage != "tiles kept" or 4 * n * n <= limit
    else:
        assert 8 * {plans.Dense: n * n, plans.Explicit: d * d}[type(last)] <= limit


def test_typical_problems_take_the_routes_of_the_design():
    assert kinds(100) == [plans.Dense]
    assert kinds(3000, k=1000) == [plans.Dense]
    assert kinds(10**6, d=20, features=20) == [plans.Explicit]
    assert planner.choose(sizes(10**6))[0].most_rank > 1000
    assert planner.choose(sizes(10**4, k=50, d=784))[-1].storage == "tiles kept"
    assert planner.choose(sizes(43_500, k=10, d=9))[-1].storage == "tiles recomputed"


def test_every_route_is_a_candidate():
    assert kinds(10**6, rank=300) == [plans.LowRank, plans.Nystrom]
    assert kinds(10**6, rank="auto") == [plans.AutoRank, plans.LowRank, plans.Iterative]
    assert kinds(500, rank="auto") == [plans.Iterative]
    assert kinds(5000, k=5000, wants_all=True) == [plans.LowRank, plans.Dense]
    assert kinds(10**6, k=10**6, wants_all=True) == [plans.LowRank]


def test_a_plan_that_counts_on_pivots_waits_for_their_trend():
    trend = PivotTrend(((0, 1000.0), (20, 600.0), (40, 400.0)))
    assert all(plan.awaits_pivots for plan in planner.choose(sizes(20_000)))
    informed = planner.choose(sizes(20_000, trend=trend, least_value=50.0))
    assert not any(plan.awaits_pivots for plan in informed)


@pytest.mark.parametrize("power", [0.4, 0.7, 1.0])
def test_the_rank_of_a_smooth_decay_is_predicted(power):
    trend = PivotTrend(tuple((rank, math.exp(-(rank**power) / 3)) for rank in (0, 20, 40, 60)))
    assert trend.rank_for(math.exp(-(500**power) / 3)) == pytest.approx(500)
    assert trend.trace_at(500) == pytest.approx(math.exp(-(500**power) / 3), rel=1e-6, abs=0)


def test_default_fits_take_the_fast_paths():
    X = np.random.default_rng(0).standard_normal((9000, 12))
    assert loops.available()
    with (
        mock.patch.object(loops.sweep, "products", wraps=loops.sweep.products) as sweeps,
        mock.patch.object(loops.features, "summed", wraps=loops.features.summed) as fused,
    ):
        KernelPCA(gamma=0.1).fit(X[:1000])
        assert sweeps.called
        KernelPCA(gamma=0.01).fit(X[:, :2])
        assert fused.called
        sweeps.reset_mock()
        KernelPCA(4, gamma=0.05).fit(X)
        types = [call.args[0].variant.dtype for call in sweeps.call_args_list]
        assert types.count(np.float32) > types.count(np.float64) > 0
