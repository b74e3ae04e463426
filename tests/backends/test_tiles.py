"""The compiled loops against NumPy in extended precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_kernels import kernel_values, rows
from scipy.spatial.distance import cdist

from kernfold import kernels
from kernfold._backends.arrays import ArrayBackend
from kernfold._backends.gram import GramOptions
from kernfold._backends.llvm.backend import LlvmBackend
from kernfold._backends.llvm.packing import block_of
from kernfold._backends.operands import Operand
from kernfold.kernels._evaluator import KernelEvaluator

FEATURES = st.sampled_from([1, 2, 6, 7, 30, 128, 129, 300])


def tile(evaluator, A, B, compiled=True):
    backend = LlvmBackend() if compiled else ArrayBackend()
    return backend.tile(Operand(evaluator, A), Operand(evaluator, B))


def test_the_exponential_is_good_to_a_few_places_over_its_range():
    distances = np.r_[0, np.geomspace(1e-300, 1e300, 3000), np.linspace(0, 60, 3000)][:, None]
    evaluator = KernelEvaluator(kernels.Laplacian(1.0), np.zeros(1))
    got = tile(evaluator, np.zeros((1, 1)), distances)[0]
    np.testing.assert_allclose(got, np.expm1(-distances[:, 0]), rtol=1e-15, atol=0)


def centred(values):
    values = values - values.mean(axis=0)
    return (values - values.mean(axis=1)[:, None]).astype(float)


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid", "cosine", "laplacian"])
@given(m=st.integers(2, 140), n=st.integers(2, 140), d=FEATURES, far=st.booleans())
def test_tiles_centre_to_the_kernel(name, m, n, d, far):
    A, B = rows(m, d) + 6 * far, rows(n, d, seed=1) + 6 * far
    arguments = {"gamma": 0.1 / d} if name not in ("linear", "cosine") else {}
    kernel = kernels._BY_NAME[name](**arguments)
    evaluator, want = (
        KernelEvaluator(kernel, kernel._centre(B)),
        centred(kernel_values(A, B, name, **arguments)),
    )
    for compiled in (True, False):
        got = centred(tile(evaluator, A, B, compiled))
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-11 * np.abs(want).max() + 1e-15)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [131, 512, 1024, 1025, 1030, 2052])
def test_deep_rows_count_each_feature_once(d, dtype):
    """Sums of small whole numbers are exact in either type, across groups, depths and rounds."""
    A, B = (1.0 * np.random.default_rng(n).integers(1, 4, (n, d)) for n in (75, 20))
    evaluator = KernelEvaluator(kernels.Distance("cityblock"), np.zeros(d))
    got = block_of(Operand(evaluator, A), Operand(evaluator, B), dtype).values()[:75, :20]
    assert got.dtype == dtype
    np.testing.assert_array_equal(got, cdist(A, B, "cityblock") ** 2 / -2)


@pytest.mark.parametrize("single", [True, False])
@given(n=st.integers(2, 900), b=st.integers(1, 15), d=FEATURES, keep=st.booleans())
def test_the_symmetric_pass_multiplies_by_the_matrix(single, n, b, d, keep):
    X, V = rows(n, d), np.random.default_rng(1).standard_normal((n, b))
    evaluator = KernelEvaluator(kernels.RBF(0.5 / d), np.zeros(d))
    backend = LlvmBackend(np.float32 if single else np.float64)
    options = GramOptions("tiles kept" if keep else "tiles recomputed", 2**30)
    gram = backend.symmetric_matvec(evaluator, X, options, n_jobs=2)
    products = [gram.multiply(V[:, first:]) for first in (0, 0, b // 2)]
    want = np.expm1(-0.5 / d * cdist(X, X, "sqeuclidean")) @ V
    for got in products:
        np.testing.assert_allclose(
            got, want[:, -got.shape[1] :], rtol=0, atol=1e-4 if single else 1e-12
        )
