"""The i-th eigenvalue found is the i-th true one. `benchmarks/skipping.py` is the long search."""

import functools

import numpy as np
import planted
import pytest
from forcing import WORDS

import kernfold
from kernfold import KernelPCA, KernelPCADetector


@functools.cache
def solved(seed, for_mixed):
    problem = planted.plant(seed, sizes=(1000, 1300), for_mixed=for_mixed)
    return problem, planted.truth(problem)


@pytest.mark.parametrize("route", ["preconditioned", "mixed", "kept"])
def test_planted_eigenvalues_are_found(route, force):
    ran = force(route, expected=any)
    trials = [planted.trial(*solved(seed, route == "mixed")) for seed in range(24)]
    assert ran.count(WORDS[route]) >= (12 if route == "mixed" else 20)
    assert max(error for _, error in trials) <= 1


def with_outposts(n):
    X = np.random.default_rng(0).standard_normal((n, 12))
    X[[n // 3, n // 2]] = 90 * np.eye(2, 12)
    return X


@pytest.mark.parametrize(("dtype", "tol"), [("f4", None), ("f8", 1e-3), ("f8", 1e-8)])
def test_two_heavy_distant_rows_keep_their_contrast(dtype, tol):
    X = with_outposts(6000)
    weights = np.where(X.max(axis=1) == 90, 200, 1)
    model = KernelPCA(2, gamma=0.005, tol=tol).fit(X.astype(dtype), sample_weight=weights)
    assert model.eigenvalues_[1] == pytest.approx(200, rel=1e-3)


def test_the_detector_learns_two_distant_rows():
    X = with_outposts(3000).astype("f4")
    detector = KernelPCADetector(14, gamma=0.005, statistic="error", cv=2).fit(X)
    errors = -detector.score_samples(X[[1000, 1500]])
    assert errors.max() < 0.5  # about 2 without their components


@pytest.mark.parametrize("solver", ["lanczos", "power"])
@pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
def test_one_pair_of_twins_among_isolated_rows(solver):
    X = 10.0 * np.arange(1500)[:, None]
    X[700] = X[3]
    model = KernelPCA(1, gamma=1.0, tol=0.05, eigen_solver=solver).fit(X)
    assert model.eigenvalues_[0] == pytest.approx(2, abs=0.01)


def test_too_few_products_to_vouch_for_the_values_is_said(force):
    force("preconditioned")
    X = np.random.default_rng(0).standard_normal((900, 8))
    with pytest.warns(kernfold.ConvergenceWarning, match="skipped"):
        KernelPCA(3, gamma=0.05, tol=0.05, max_iter=2).fit(X)
