"""float32 tiles inside a float64 fit, for the kernels that are not of the Euclidean distance."""

import numpy as np
import pytest
from forcing import forced
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel

from kernfold import InvalidInputError, KernelPCA, kernels

FORMULAS = {
    kernels.ChiSquared(0.7): lambda X: chi2_kernel(X, gamma=0.7),
    kernels.Laplacian(0.3): lambda X: np.exp(-0.3 * cdist(X, X, "cityblock")),
    kernels.Matern(0.5, 0.5): lambda X: np.exp(-cdist(X, X)),
}


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@pytest.mark.parametrize(("d", "far"), [(5, 0), (5, 30), (600, 0)])
def test_the_bound_holds(kernel, d, far):
    random = np.random.default_rng(d)
    X = np.exp(random.standard_normal((700, 3)) @ random.standard_normal((3, d)) / 3) / d**0.8
    X[::3] += far
    with forced("mixed"):
        model = KernelPCA(3, kernel=kernel).fit(X)
    matrix, vectors = FORMULAS[kernel](X), model.eigenvectors_
    images = matrix @ (vectors - vectors.mean(axis=0))
    residuals = np.linalg.norm(images - images.mean(axis=0) - vectors * model.eigenvalues_, axis=0)
    assert residuals.max() / model.eigenvalues_[0] <= model.solve_report_.residual <= 1e-10


def test_cells_too_large_for_chi_squared_are_refused():
    with pytest.raises(InvalidInputError, match="Divide X"):
        KernelPCA(kernel="chi2").fit(np.eye(4) * 1e19)
