"""Skipping the tiles that a narrow kernel makes negligible."""

import numpy as np
import pytest
from forcing import forced
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial import KDTree

from kernfold import KernelPCA, kernels
from kernfold._backends.llvm import nearby
from kernfold.kernels._evaluator import KernelEvaluator

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")


@given(
    st.integers(1500, 2600),
    st.integers(1, 3),
    st.sampled_from([kernels.RBF(30.0), kernels.Laplacian(12.0), kernels.Matern(40.0)]),
    st.sampled_from([1e-3, 1e-12]),
)
def test_no_value_that_matters_is_left_out(n, d, kernel, negligible):
    X = np.random.default_rng(n).random((n, d)) * [200, 3, 1][:d] + 1e4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearby, "_BLOCK_ENTRIES", 1)
        order, pairs = nearby.nearby(KernelEvaluator(kernel, X[0]), X, negligible, 1024)
    assert sorted(order) == list(range(n))
    covered = np.zeros((n, n), bool)
    for i, j in pairs:
        assert not covered[i, j].any()
        covered[i, j] = covered[j, i] = True
    some = np.arange(0, n, 16)
    assert not covered.all()
    assert kernel(X[order[some]], X[order])[~covered[some]].max() <= negligible


@pytest.mark.parametrize(
    ("route", "dtype", "weighted"),
    [("recomputed", "f8", False), ("kept", "f4", False), ("mixed", "f8", True)],
)
def test_a_map_against_the_sparse_matrix_of_its_neighbours(route, dtype, weighted):
    random, n, gamma = np.random.default_rng(0), 9000, 4.0
    towns = random.random((6, 2)) * [400, 40]
    X = towns[random.choice(6, n, p=np.arange(1, 7) / 21)] + random.standard_normal((n, 2)) / 3
    X[::2] = random.random((n // 2, 2)) * [400, 40]
    X, weights = X.astype(dtype), random.uniform(0.5, 2, n) if weighted else np.ones(n)
    with forced(route, expected="Lanczos, tiles kept, single" if dtype == "f4" else None):
        model = KernelPCA(3, gamma=gamma).fit(X, sample_weight=weights)
    near = (tree := KDTree(X)).sparse_distance_matrix(tree, 3.5, output_type="ndarray")
    matrix = sparse.csr_array((np.exp(-gamma * near["v"] ** 2), (near["i"], near["j"])))
    roots, shares = np.sqrt(weights), weights / weights.sum()

    def centred(v):
        image = matrix @ (roots * v - shares * (roots @ v))
        return roots * (image - shares @ image)

    values, report = eigsh(LinearOperator((n, n), centred), 3)[0][::-1], model.solve_report_
    assert report.residual <= (1e-10 if dtype == "f8" else 1e-4)
    assert np.abs(model.eigenvalues_ - values).max() <= report.residual * values[0]
    for value, vector in zip(model.eigenvalues_, model.eigenvectors_.T * roots, strict=True):
        assert np.linalg.norm(centred(vector) - value * vector) <= report.residual * values[0]
    products = 1 if route == "kept" else model.n_iter_
    assert report.passes < 0.25 * products
