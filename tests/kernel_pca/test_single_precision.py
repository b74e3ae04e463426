"""Rows that float32 cannot hold, on the routes that would like to work in it."""

import numpy as np
import pytest
import tables
from forcing import approximating, forced

from kernfold import KernelPCA, kernels

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")


@pytest.mark.parametrize("offset", [1e6, 1.7e9])
def test_a_distant_group_that_the_sample_lacks(offset):
    random, n = np.random.default_rng(0), 100_000
    X = random.integers(0, 2, (n, 2)) * 1.0
    X[random.choice(n, 10, replace=False), 0] = offset + 3.1 * np.arange(10)
    distinct, counts = np.unique(X, axis=0, return_counts=True)
    values = np.linalg.eigvalsh(tables.centred_matrix(distinct, 0.1, weights=counts)[0])[:-5:-1]
    model = KernelPCA(4, gamma=0.1, rank="auto").fit(X)
    assert model.solve_report_.rank
    assert np.abs(model.eigenvalues_ - values).max() <= model.solve_report_.estimate * values[0]


@pytest.mark.parametrize("fill", [1e39, 1e160])
def test_a_fill_value_is_just_a_distant_row(fill):
    X = np.random.default_rng(0).standard_normal((50_000, 3)) * [1, 0.5, 0.25]
    X[-7, 1] = 1000
    usual = KernelPCA(3, gamma=0.1, rank="auto").fit(X).eigenvalues_
    X[-7, 1] = fill
    found = KernelPCA(3, gamma=0.1, rank="auto").fit(X).eigenvalues_
    np.testing.assert_allclose(found, usual, rtol=0, atol=2e-4 * usual[0])


@pytest.mark.parametrize(
    ("kind", "unit", "power"),
    [(kernels.RBF, 2.0**64, 2), (kernels.RBF, 2.0**-70, 2), (kernels.ChiSquared, 2.0**-64, 1)],
)
@pytest.mark.parametrize("way", ["float32", "mixed", "auto"])
def test_extreme_units(kind, unit, power, way):
    X = np.abs(np.random.default_rng(0).standard_normal((900, 3), "f4")).astype(float)
    values = KernelPCA(3, kernel=kind(1.0), eigen_solver="dense").fit(X).eigenvalues_
    model = KernelPCA(3, kernel=kind(unit**-power), rank="auto" if way == "auto" else None)
    context, expected = {
        "float32": (forced("kept"), "Lanczos, tiles kept, double"),
        "mixed": (forced("mixed", expected=any), "Davidson, tiles recomputed, double"),
        "auto": (approximating(), "AutoRank"),
    }[way]
    with context as ran:
        model.fit((X * unit).astype("f4" if way == "float32" else "f8"))
    assert ran == [expected]
    assert np.abs(model.eigenvalues_ - values).max() <= model.solve_report_.estimate * values[0]
