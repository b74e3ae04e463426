"""Fingerprints with few bits set, whose places the loops list, against products of floats."""

from unittest import mock

import numpy as np
import pytest
from forcing import forced
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import CASES, assert_same_axes, principal
from numpy.testing import assert_allclose
from scipy import sparse

from kernfold import KernelPCA
from kernfold._backends.llvm import loops
from kernfold._backends.llvm.backend import LlvmBackend
from kernfold._backends.llvm.packing import block_of
from kernfold._backends.operands import Operand
from kernfold.kernels._evaluator import KernelEvaluator

each = pytest.mark.parametrize
FORMS = [lambda X: X > 0, np.uint8, np.asfortranarray, sparse.csr_array]


def fingerprints(n, d, seed=0):
    """A few bits are common, and most are rare."""
    random = np.random.default_rng(seed)
    return 1.0 * (random.random((n, d)) < 0.9 * random.random(d) ** 20)


def check(name, A, B, form=np.asarray):
    """Hold the loops' values to the formula, and tell whether they listed the bits."""
    _, kernel, formula = CASES[name]
    evaluator = KernelEvaluator(kernel, np.zeros(A.shape[1]))
    left, right = (Operand(evaluator, form(side)) for side in (A, B))
    assert_allclose(LlvmBackend().tile(left, right), formula(A, B), rtol=0, atol=1e-15)
    return block_of(left, right).variant.lists_bits


@each("name", ["tanimoto", "jaccard"])
@given(st.integers(1, 20), st.integers(1, 300), st.integers(8, 700), st.sampled_from(FORMS))
def test_any_shape_gives_the_true_values(name, m, n, d, form):
    random = np.random.default_rng(m * n * d)
    few = random.permuted(np.arange(d) < random.integers(0, d // 8 + 1, (m, 1)), axis=1)
    any_number = random.random((n, d)) < random.random((n, 1))
    assert check(name, 1.0 * few, 1.0 * any_number, form)


@each(
    "count, d, listed",
    [(255, 4096, True), (256, 4096, False), (9, 2**16, True), (9, 2**16 + 1, False)],
)
def test_no_count_or_place_overflows(count, d, listed):
    X = np.zeros((3, d))
    X[0, -count:] = X[1] = 1
    assert check("tanimoto", X[::2], X) is listed


def test_rows_of_counts_on_either_side_are_not_taken_for_bits():
    X = fingerprints(10, 200)
    assert not check("tanimoto", X, 2 * X)
    assert not check("tanimoto", 2 * X, X)


def test_a_stored_zero_is_no_bit():
    def with_zeros(X):
        return sparse.csr_array((X.ravel(), np.nonzero(X + 1)))

    assert check("tanimoto", fingerprints(5, 200), fingerprints(7, 200), with_zeros)


@each(
    "name, route",
    [("tanimoto", "kept"), ("tanimoto", "preconditioned"), ("jaccard", "recomputed")],
)
def test_fits(name, route):
    (_, kernel, formula), X = CASES[name], fingerprints(330, 200)
    values, _, scores = principal(formula, X[:300], X[300:])
    assert loops.available()
    spy = mock.patch.object(loops.sparse_bits, "listed", wraps=loops.sparse_bits.listed)
    with forced(route), spy as listed:
        model = KernelPCA(3, kernel=kernel).fit(X[:300] > 0)
        assert_same_axes(model.transform(X[300:] > 0), scores)
    assert listed.called
    assert_allclose(model.eigenvalues_, values, rtol=1e-9)


@each("rank", [40, 300])
def test_pivots_give_what_whole_words_give(rank):
    X, model = fingerprints(1500, 200) > 0, KernelPCA(3, kernel="tanimoto", rank=rank)
    assert loops.available()
    with mock.patch.object(loops.sparse_bits, "listed", wraps=loops.sparse_bits.listed) as listed:
        scores = model.fit_transform(X)
    assert listed.called
    with mock.patch.object(loops.sparse_bits, "suits", return_value=False):
        assert_same_axes(scores, model.fit_transform(X))
