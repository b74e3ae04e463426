"""The kernels' values, on arrays and in the compiled loops, against other sources."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import (
    BITS,
    CASES,
    COUNTS,
    REAL,
    assert_same_axes,
    centred,
    half_square,
    matern,
    principal,
    tanimoto,
)
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import pairwise

import kernfold as kf
from kernfold import kernels
from kernfold._backends.llvm.backend import LlvmBackend
from kernfold._backends.llvm.packing import block_of
from kernfold._backends.operands import Operand
from kernfold.kernels._evaluator import KernelEvaluator

each = pytest.mark.parametrize


def compiled(kernel, A, B):
    """Return the values from the loops, and the formula of the loop."""
    evaluator = KernelEvaluator(kernel, kernel._plain_centre(sparse.csr_array(B, dtype=float)))
    sides = [Operand(evaluator, side) for side in (A, B)]
    with mock.patch.object(
        KernelEvaluator, "tile", side_effect=AssertionError("the loops did not run")
    ):
        values = LlvmBackend().tile(*sides)
    return values + evaluator.offset, block_of(*sides).variant


@each("form", [np.asarray, sparse.csr_matrix, np.ndarray.tolist])
@each("name", CASES)
def test_a_call_gives_the_true_values(name, form):
    X, kernel, formula = CASES[name]
    assert_allclose(kernel(form(X[:20]), form(X[-30:])), formula(X[:20], X[-30:]), atol=1e-12)
    assert_allclose(kernel(X[0], X[1]), formula(X[:1], X[1:2])[0, 0], atol=1e-12)


@each("form", [lambda X: X > 0, np.uint8, np.float64, lambda X: sparse.csr_array(X > 0)])
@each("d", [1, 64, 70, 8300])
@each("name", ["tanimoto", "jaccard"])
def test_the_loops_count_bits(name, d, form):
    _, kernel, formula = CASES[name]
    X = 1.0 * (np.random.default_rng(0).random((12, d)) < np.linspace(0, 1, 12)[:, None])
    values, loop = compiled(kernel, form(X[::-2]), form(X))
    assert loop.cell_bits == 1
    assert_allclose(values, formula(X[::-2], X), atol=1e-15)


@each("form", [np.asarray, sparse.csr_array])
@each("d", [1, 7, 600])
@each("total, bits", [(2**16 - 1, 16), (2**16, 32), (2**32 - 1, 32), (2**32, 0), (9.5, 0)])
def test_the_loops_sum_whole_abundances(total, bits, d, form):
    _, kernel, formula = CASES["braycurtis"]
    X = 1.0 * np.random.default_rng(0).multinomial(int(total), np.ones(d) / d, 9)
    X[:2], X[0, -1] = 0, total
    for A in (X, X.clip(0, 3).round()):
        values, loop = compiled(kernel, form(A), form(X))
        assert loop.cell_bits == bits
        assert_allclose(values, formula(A, X), atol=1e-15)


def test_the_loops_project_the_rows_of_a_composite():
    X, kernel, formula = CASES["blocks"]
    model = kf.KernelPCA(3, kernel=kernel).fit(X[:300])
    with mock.patch.object(
        KernelEvaluator, "tile", side_effect=AssertionError("the loops did not run")
    ):
        scores = model.transform(X)
    assert_same_axes(model.transform(sparse.csr_array(X)), scores)
    assert_same_axes(scores, principal(formula, X[:300], X)[2])


def test_bits_that_were_folded_into_one_cell_add_up():
    whole = sparse.csr_array(BITS[:40])
    folded = sparse.csr_array((whole.data, whole.indices // 2, whole.indptr), shape=(40, 35))
    X = folded.toarray()
    evaluator = KernelEvaluator(kernels.Tanimoto(), np.zeros(35))
    side = Operand(evaluator, folded)
    assert_allclose(LlvmBackend().tile(side, side), tanimoto(X, X), atol=1e-15)


@each("nu, slope", [(1.5, -1 / 2), (2.5, -1 / 6)])
def test_a_wide_matern_kernel_keeps_its_digits(nu, slope):
    """Near 0 it is 1 + slope × t², so its components are those of linear PCA."""
    with pytest.warns(kf.BandwidthWarning):
        values = kf.KernelPCA(kernel=kernels.Matern(1e-20, nu)).fit(REAL[:50]).eigenvalues_
    linear = np.linalg.eigvalsh(centred(REAL[:50] @ REAL[:50].T))[:-3:-1]
    assert_allclose(values, -8 * nu * 1e-20 * slope * linear, rtol=1e-8)


LEAVES = [
    (kernels.RBF(0.3), lambda A, B: pairwise.rbf_kernel(A, B, 0.3)),
    (kernels.Linear(), lambda A, B: A @ B.T),
    (kernels.Cosine(), pairwise.cosine_similarity),
    (kernels.Polynomial(2, 0.1), lambda A, B: (0.1 * A @ B.T + 1) ** 2),
    (kernels.Sigmoid(0.01), lambda A, B: np.tanh(0.01 * A @ B.T + 1)),
    (kernels.Matern(0.2), matern(1.5)),
    (kernels.Tanimoto(), tanimoto),
    (kernels.Distance("euclidean"), half_square("euclidean")),
    (kernels.Distance("braycurtis"), half_square("braycurtis")),
    (kernels.Function(matern(2.5)), matern(2.5)),
]


def grown(parts):
    def plus(a, b):
        return a[0] + b[0], lambda A, B: a[1](A, B) + b[1](A, B)

    def times(a, b):
        return a[0] * b[0], lambda A, B: a[1](A, B) * b[1](A, B)

    def scaled(a, factor):
        return factor * a[0], lambda A, B: factor * a[1](A, B)

    def on(a, columns):
        return a[0].on(columns), lambda A, B: a[1](A[:, columns], B[:, columns])

    return st.one_of(
        st.builds(plus, parts, parts),
        st.builds(times, parts, parts),
        st.builds(scaled, parts, st.floats(0.1, 10)),
        st.builds(on, parts, st.sampled_from([[0, 1], [-1, 0, 0], [1, -1]])),
    )


@given(grown(st.recursive(st.sampled_from(LEAVES), grown, max_leaves=3)), st.sampled_from([0, 20]))
@pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
def test_any_composite_is_its_formula(pair, shift):
    (kernel, formula), X, new = pair, abs(REAL[:20]) + shift, abs(REAL[-5:]) + shift
    K, rows = formula(X, X), formula(new, X)
    size = np.abs(K).max()
    assert_allclose(kernel(new, X), rows, atol=1e-11 * size)
    model = kf.KernelPCA(1, kernel=kernel).fit(X)
    top = np.linalg.eigvalsh(centred(K))[-1]
    assert_allclose(model.eigenvalues_, top, atol=1e-10 * size)
    vector = model.eigenvectors_ - model.eigenvectors_.mean()
    scores = model.transform(new) * np.sqrt(model.eigenvalues_)
    want = (rows - K.mean(axis=0)) @ vector * (model.eigenvalues_ > 0)
    assert_allclose(scores, want, atol=1e-9 * size)


def test_a_sum_may_have_a_term_for_each_of_many_columns():
    X = np.random.default_rng(0).standard_normal((6, 400))
    kernel = sum(kernels.Linear().on([column]) for column in range(400))
    assert_allclose(kernel(X), X @ X.T, atol=1e-11)


@each("kernel", ["chi2", kernels.Distance("braycurtis"), kernels.ChiSquared().on([0]) * 2])
def test_a_negative_count_is_refused_in_any_row(kernel):
    X = COUNTS[:200].copy()
    model = kf.KernelPCA(kernel=kernel).fit(X)
    X[101, 0] = -1
    for call in (model.transform, model.fit):
        with pytest.raises(kf.InvalidInputError, match="negative cell -1"):
            call(X)
