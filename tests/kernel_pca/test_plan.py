"""The planner, which is a pure function."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernfold import KernelPCA
from kernfold._backends.llvm import loops as _jit
from kernfold._backends.small import SmallGram
from kernfold._methods.kernel.planning import costs, plan


def facts(n, k=2, d=3, features=math.inf, limit=8 * 10**9):
    return plan.Facts(
        n, k, costs.linear(costs.COSTS.products, d), limit, features=features, width=d
    )


@given(
    n=st.integers(2, 10**8),
    k=st.integers(1, 500),
    d=st.integers(1, 10**4),
    explicit=st.booleans(),
    limit=st.integers(10**4, 10**11),
)
def test_no_plan_builds_a_matrix_over_the_limit(n, k, d, explicit, limit):
    chosen = plan.choose(facts(n, min(k, n), d, d if explicit else math.inf, limit))
    kept = getattr(chosen, "storage", None) == "tiles kept"
    largest = {plan.Dense: n * n, plan.Explicit: d * d, plan.Iterative: kept * n * n / 2}
    assert 8 * largest[type(chosen)] <= limit
    assert 8 * chosen.most_pivots**2 <= limit
    assert 4 * n * chosen.rank <= limit


def test_typical_problems_take_the_routes_of_the_design():
    assert isinstance(plan.choose(facts(100)), plan.Dense)
    assert isinstance(plan.choose(facts(3000, k=1000)), plan.Dense)
    assert isinstance(plan.choose(facts(10**6, d=20, features=20)), plan.Explicit)
    assert plan.choose(facts(10**6)).most_pivots > 1000
    assert plan.choose(facts(10**4, k=50, d=784)).storage == "tiles kept"
    assert plan.choose(facts(43_500, k=10, d=9)).storage == "tiles recomputed"


@pytest.mark.parametrize("power", [0.4, 0.7, 1.0])
def test_the_rank_of_a_smooth_decay_is_foreseen(power):
    history = [(rank, math.exp(-(rank**power) / 3)) for rank in (0, 20, 40, 60)]
    assert costs.rank_for(history, math.exp(-(500**power) / 3)) == pytest.approx(500)


def test_default_fits_take_the_fast_paths():
    X = np.random.default_rng(0).standard_normal((9000, 12))
    assert _jit.available()
    with (
        mock.patch.object(
            SmallGram, "multiply", autospec=True, side_effect=SmallGram.multiply
        ) as small,
        mock.patch.object(_jit.sweep, "products", wraps=_jit.sweep.products) as sweeps,
        mock.patch.object(_jit.features, "mapped", wraps=_jit.features.mapped) as fused,
    ):
        KernelPCA(gamma=0.1).fit(X[:1000])
        assert small.called
        KernelPCA(gamma=0.01).fit(X[:, :2])
        assert fused.called
        KernelPCA(4, gamma=0.05).fit(X)
        types = [call.args[0].formula.dtype for call in sweeps.call_args_list]
        assert types.count(np.float32) > types.count(np.float64) > 0
