"""The eigensolvers, on matrices built from a chosen spectrum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from kernfold._solvers import dense
from kernfold._solvers.davidson import davidson
from kernfold._solvers.dense import leading
from kernfold._solvers.eigen import Goal, LowPrecision
from kernfold._solvers.lanczos import lanczos
from kernfold._solvers.power import power
from kernfold._solvers.preconditioner import Preconditioner
from kernfold._solvers.vectors import HostVectors, norms

HOST = HostVectors()
N, K = 240, 4
TAIL = 0.5 * 0.9 ** np.arange(N)
SPECTRA = {
    "falling": np.r_[4, 3, 2, 1, TAIL],
    "repeated": np.r_[2, 2, 2, 2, TAIL],
    "clustered": np.r_[1 + 1e-7, 1 + 1e-9, 1, 0.99, TAIL],
    "negative": np.r_[4, 3, 2, 1, -30, -9, -TAIL],
    "vanishing": np.r_[1, 0.1, 0.01, 1e-3, 0 * TAIL],
    "flat": np.r_[1.3, 1.2, 1.1, 1.05, np.linspace(1, 0, N - K)],
}


def built(spectrum, seed=0):
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((N, N)))[0]
    return (axes * spectrum[:N]) @ axes.T, axes


def nystrom_of(matrix, rank=60):
    """A Nyström approximation of the positive part."""
    values, axes = np.linalg.eigh(matrix)
    root = axes * np.sqrt(np.maximum(values, 1e-9))
    factor = root @ np.linalg.qr(root[:rank].T)[0]
    return Preconditioner(factor.astype("f4"), *leading(factor.T @ factor, None), HOST)


def low_precision_of(matrix, error=1e-6):
    noise = np.random.default_rng(1).standard_normal((N, N))
    return LowPrecision((matrix + error * noise / np.linalg.norm(noise, 2)).__matmul__, error)


SOLVERS = {
    "lanczos": lambda A, goal: lanczos(A.__matmul__, HOST.random(N, K), goal, N, HOST),
    "narrow": lambda A, goal: lanczos(A.__matmul__, HOST.random(N, 2), goal, N, HOST),
    "restarted": lambda A, goal: lanczos(A.__matmul__, HOST.random(N, K), goal, 5 * K, HOST),
    "davidson": lambda A, goal: davidson(A.__matmul__, nystrom_of(A), goal, 40),
    "mixed": lambda A, goal: davidson(
        A.__matmul__, nystrom_of(A), goal, 40, low=low_precision_of(A)
    ),
    "power": lambda A, goal: power(A.__matmul__, N, goal, HOST),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", SPECTRA)
def test_the_largest_pairs_are_found(name, solver):
    if (name, solver) == ("clustered", "power"):
        pytest.skip("power iteration needs about 1 / gap steps, and says when it runs out")
    matrix, axes = built(SPECTRA[name])
    pairs = SOLVERS[solver](matrix, Goal(K, 1e-11, 20_000, absolute_rounding=1e-14))
    np.testing.assert_allclose(pairs.values, SPECTRA[name][:K], rtol=0, atol=1e-10)
    np.testing.assert_allclose(
        pairs.images, matrix @ pairs.vectors, rtol=0, atol=1e-12 + np.max(pairs.product_error)
    )
    projector = axes[:, :K] @ axes[:, :K].T
    np.testing.assert_allclose(pairs.vectors @ pairs.vectors.T, projector, rtol=0, atol=1e-8)
    assert (
        norms(matrix @ pairs.vectors - pairs.vectors * pairs.values).max()
        <= 1e-11 * pairs.values[0]
    )


def test_each_method_converges_at_its_rate():
    matrix, goal = built(np.r_[1.0, np.linspace(0.9, 0, N)])[0], Goal(1, 1e-10, 10_000)
    # Power iteration gains 0.9 a step, and Lanczos as the Chebyshev polynomial of the gap.
    steps = np.log(1e10) / -np.log(0.9)
    assert 0.6 * steps < power(matrix.__matmul__, N, goal, HOST).products < 1.1 * steps
    chebyshev = np.log(1e10) / np.arccosh(1 + 2 * 0.1 / 0.9)
    assert lanczos(matrix.__matmul__, HOST.random(N, 1), goal, N, HOST).products < 1.3 * chebyshev


def test_a_good_preconditioner_saves_products():
    matrix, goal = built(0.85 ** np.arange(N))[0], Goal(K, 1e-10, 100)
    assert (
        2 * SOLVERS["davidson"](matrix, goal).products < SOLVERS["lanczos"](matrix, goal).products
    )


def test_a_low_precision_operator_takes_most_products():
    matrix, exact = built(0.85 ** np.arange(N))[0], []
    found = davidson(
        lambda V: exact.append(1) or matrix @ V,
        nystrom_of(matrix, 30),
        Goal(K, 1e-10, 100),
        80,
        low=low_precision_of(matrix),
    )
    assert len(exact) == 1 < found.products - 2
    assert (norms(found.images - matrix @ found.vectors) <= found.product_error + 1e-15).all()


@pytest.mark.parametrize("solver", sorted(set(SOLVERS) - {"narrow"}))
def test_the_limit_on_products_is_kept(solver):
    pairs = SOLVERS[solver](built(SPECTRA["flat"])[0], Goal(K, 1e-10, 3))
    assert pairs.products == (3 * K if solver == "power" else 3)
    assert norms(pairs.residuals).max() > 1e-10


@given(st.lists(st.integers(-3, 3), min_size=8, max_size=8), st.integers(0, 99))
def test_lanczos_and_lapack_count_every_copy_of_an_eigenvalue(levels, seed):
    spectrum = np.r_[levels, np.repeat(levels[0], N)][:N].astype(float)
    matrix, want = built(spectrum, seed)[0], np.sort(spectrum)[: -K - 1 : -1]
    found = SOLVERS["lanczos"](matrix, Goal(K, 1e-10, 100, absolute_rounding=1e-13))
    np.testing.assert_allclose(found.values, want, atol=1e-9)
    np.testing.assert_allclose(leading(matrix, K)[0], want, atol=1e-12)


@pytest.mark.parametrize("step", [0, 1e-7, 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3])
@pytest.mark.parametrize("seed", range(4))
def test_a_narrow_block_at_a_loose_tolerance_misses_no_value_of_a_cluster(step, seed):
    spectrum = np.r_[1, 0.8 - step * np.arange(9), TAIL]
    matrix = built(spectrum, seed)[0]
    found = lanczos(matrix.__matmul__, HOST.random(N, 6), Goal(12, 1e-5, 100), N, HOST)
    np.testing.assert_allclose(found.values, spectrum[:12], rtol=0, atol=1e-5)


@pytest.mark.parametrize("tol", [1e-3, 1e-5, 1e-10])
@pytest.mark.parametrize("hidden", [[1.001], [1.5], [9], [2.5, 2.5, 2.5], [1 + 1e-7, 0.99]])
def test_davidson_finds_what_its_preconditioner_lacks_altogether(hidden, tol):
    seen, extra = built(SPECTRA["falling"])[0], len(hidden)
    matrix, preconditioner = linalg.block_diag(seen, np.diag(hidden)), nystrom_of(seen)
    preconditioner = preconditioner._replace(
        factor=np.pad(preconditioner.factor, [(0, extra), (0, 0)])
    )
    found = davidson(matrix.__matmul__, preconditioner, Goal(K, tol, 200), 40)
    want = np.sort(np.r_[SPECTRA["falling"], hidden])[: -K - 1 : -1]
    assert np.abs(found.values - want).max() <= norms(found.residuals).max() + found.room_above


def test_a_search_that_is_cut_short_does_not_vouch_for_its_values():
    matrix = built(SPECTRA["flat"])[0]
    found = davidson(matrix.__matmul__, nystrom_of(matrix, 200), Goal(K, 0.05, 1), 40)
    assert found.room_above == np.inf


@pytest.mark.parametrize("count", [3, 70, None])
@pytest.mark.parametrize("name", SPECTRA)
def test_the_reduction_in_steps_gives_lapacks_pairs(name, count, monkeypatch):
    monkeypatch.setattr(dense, "_ONE_CALL", 1)
    monkeypatch.setattr(np.linalg, "eigh", None)
    matrix = 1e200 * built(SPECTRA[name])[0]
    values, vectors = leading(matrix, count)
    want = np.sort(SPECTRA[name][:N])[::-1][:count]
    np.testing.assert_allclose(values / 1e200, want, rtol=0, atol=1e-12)
    np.testing.assert_allclose(matrix @ vectors / 1e200, vectors * want, rtol=0, atol=1e-12)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(want)), rtol=0, atol=1e-12)
