"""Fits with landmarks, where a row's distance from the nearest one is a poor guide."""

import numpy as np
import pytest
import tables
from forcing import approximating, measuring

from kernfold import KernelPCA
from kernfold.kernels import RBF, Linear

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")


@pytest.mark.parametrize("seed", [12, 27, 31])
def test_outliers_are_measured_though_a_larger_part_of_the_kernel_hides_them(seed):
    random = np.random.default_rng(seed)
    # The linear part decides the distances. With these seeds, a draw that goes by them misses the
    # rows in the long tails, and its estimate is three times too low.
    X = np.c_[random.normal(200, 70, 5000), random.standard_t(6, (5000, 7)) * 0.47 ** np.arange(7)]
    kernel = Linear().on([0]) + RBF(0.1).on(range(1, 8))
    with approximating(), measuring():
        model = KernelPCA(3, kernel=kernel, rank="auto", tol=1e-6).fit(X)
    residuals = tables.residual_norms(X, model.eigenvectors_, model.eigenvalues_, 0.1, "sum")
    assert residuals.max() <= model.solve_report_.estimate * model.eigenvalues_[0]


@pytest.mark.parametrize("gamma", [50, 500])
def test_a_kernel_that_is_too_narrow_for_means_keeps_rows_as_its_landmarks(gamma):
    X = np.random.default_rng(0).normal(size=(600, 8))
    model = KernelPCA(2, gamma=gamma, rank=20).fit(X)
    np.testing.assert_allclose(model.eigenvalues_, 1, atol=1e-6)  # The matrix is the identity.
