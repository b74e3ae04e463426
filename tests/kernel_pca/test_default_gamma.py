"""gamma=None, against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import kernfold
from kernfold import KernelPCA, KernelPCADetector

pytestmark = pytest.mark.filterwarnings("error::kernfold.BandwidthWarning")

DISTANCES = {
    "rbf": lambda X, mean: ((X - mean) ** 2).sum(axis=1),
    "matern": lambda X, mean: ((X - mean) ** 2).sum(axis=1),
    "laplacian": lambda X, mean: abs(X - mean).sum(axis=1),
    "chi2": lambda X, mean: ((X - mean) ** 2 / (X + mean + 1e-300)).sum(axis=1),
    "poly": lambda X, mean: (X**2).sum(axis=1),
    "sigmoid": lambda X, mean: (X**2).sum(axis=1),
}


def counts(seed=0, n=60):
    """Return a table with zeros, a column of nothing else, and a column with none."""
    return np.random.default_rng(seed).poisson([0.3, 1, 0, 4, 50], (n, 5)).astype(float)


@pytest.mark.parametrize("kernel", DISTANCES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("weights", [None, np.arange(60) % 4 * 0.7], ids=["plain", "weighted"])
def test_it_is_one_over_the_mean_distance_from_the_mean_row(kernel, form, weights):
    X = counts()
    distances = DISTANCES[kernel](X, np.average(X, 0, weights))
    model = KernelPCA(kernel=kernel).fit(form(X), sample_weight=weights)
    assert model.gamma_ == pytest.approx(1 / np.average(distances, 0, weights), rel=1e-12)


@given(st.sampled_from(list(DISTANCES)), st.integers(-12, 12), st.integers(0, 100))
def test_a_change_of_unit_changes_no_eigenvalue(kernel, power, seed):
    X = counts(seed)
    plain, scaled = (KernelPCA(kernel=kernel).fit(rows) for rows in (X, X * 10.0**power))
    np.testing.assert_allclose(scaled.eigenvalues_, plain.eigenvalues_, rtol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "matern", "laplacian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_timestamp_changes_nothing(kernel, form):
    X, weights = counts(), np.random.default_rng(0).random(60) + 0.5
    plain = KernelPCA(kernel=kernel).fit(X, sample_weight=weights)
    X[:, -1] += 1.7e9
    moved = KernelPCA(kernel=kernel).fit(form(X), sample_weight=weights)
    assert moved.gamma_ == pytest.approx(plain.gamma_, rel=1e-7)


@pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
@pytest.mark.parametrize("kernel", DISTANCES)
def test_rows_that_are_all_alike_get_one(kernel):
    X = np.vstack([[9.0, 9.0], np.tile([0.1, 0.7], (7, 1))])
    assert KernelPCA(kernel=kernel).fit(X, sample_weight=[0] + [0.3] * 7).gamma_ == 1


@pytest.mark.parametrize(("unit", "word"), [(1e-170, "small"), (1e170, "large")])
def test_a_spread_out_of_range_is_refused(unit, word):
    with pytest.raises(kernfold.InvalidInputError, match=f"too {word}"):
        KernelPCA().fit(counts() * unit)


def test_the_detector_takes_the_same():
    X = counts(n=200) + np.array([2020, 0, 0, 0, 0])
    assert KernelPCADetector(2).fit(X).gamma_ == pytest.approx(1 / X.var(axis=0).sum())


def test_the_digits_show():
    X, y = load_digits(return_X_y=True)
    assert cross_val_score(KNeighborsClassifier(), KernelPCA().fit_transform(X), y).mean() > 0.55
