"""Tracing a kernel's functions into expressions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory import peak_bytes

from kernfold import kernels
from kernfold._backends.llvm.loops import maths
from kernfold.kernels import _formula, _maths
from kernfold.kernels._evaluator import KernelEvaluator


def everything(xp, x, c):
    shared = abs(x - c[0]) * 2
    near = xp.expm1(xp.minimum(shared, 3.0)) + xp.sqrt(xp.maximum(x, 0.0))
    return xp.where(x < 0.5, near, xp.safe_divide(xp.exp(x) / c[1], shared + shared))


@given(st.lists(st.floats(-5, 5), min_size=1), st.floats(-1, 1), st.floats(1, 2))
def test_an_expression_does_what_its_function_does(values, first, second):
    x = np.array(values)
    expression = _formula.trace(everything, None, 2)
    got = expression.evaluate(_maths, x, (first, second))
    np.testing.assert_array_equal(got, everything(_maths, x, (first, second)))
    np.testing.assert_array_equal(x, values)


@pytest.mark.parametrize("module", [_maths, maths])
def test_each_backend_has_every_function(module):
    assert all(callable(getattr(module, name)) for name in _formula.FUNCTIONS)


def test_what_no_backend_could_run_is_refused():
    with pytest.raises(TypeError, match="cannot branch"):
        _formula.trace(lambda xp, x: x if x < 0 else x * 2, None)
    with pytest.raises(AttributeError, match="may call only"):
        _formula.trace(lambda xp, x: xp.tanh(x), None)


def test_kernels_that_differ_only_in_their_constants_share_one_formula():
    def formulas(gamma, factor):
        kernel = factor * kernels.RBF(gamma) * kernels.Matern(gamma)
        evaluator = KernelEvaluator(kernel, kernel._centre(np.zeros((3, 2))))
        return evaluator.combination, [part.formula(part.reduction) for part in evaluator.parts]

    assert formulas(0.1, 2.0) == formulas(7.0, 0.5)


@given(st.lists(st.floats(-0.9, 0), min_size=3, max_size=3))
def test_the_chain_rule_through_a_composite(values):
    kernel = (2 * kernels.RBF() + kernels.Laplacian()) * kernels.Matern()
    evaluator = KernelEvaluator(kernel, kernel._centre(np.zeros((3, 2))))
    value, partials = _formula.differentiate(evaluator.combination, values, evaluator.constants)
    a, b, c = np.add(values, 1)  # A stationary kernel's values lack their 1.
    assert value + evaluator.offset == pytest.approx((2 * a + b) * c)
    assert partials == pytest.approx([2 * c, c, 2 * a + b])


def test_a_long_sum_holds_only_a_few_tiles():
    X = np.random.default_rng(0).standard_normal((200, 60))
    kernel = sum(kernels.RBF().on([column]) for column in range(60))
    assert peak_bytes(lambda: kernel(X)) < 15 * X.itemsize * 200**2
