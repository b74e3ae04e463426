"""`kernfold.compat.KernelPCA` beside scikit-learn's, attribute by attribute."""

import inspect
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from naive_kernels import Reference, rows
from scipy import sparse
from sklearn.decomposition import KernelPCA as Peer
from sklearn.utils.estimator_checks import check_estimator

from kernfold.compat import KernelPCA


def close(got, want, tol):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got, want, rtol=0, atol=tol * max(abs(want).max(initial=0), 1e-3))


def cauchy(x, y, width=1.0):
    return 1 / (1 + ((x - y) ** 2).sum() / width)


def test_the_signature_is_the_same():
    ours, theirs = (inspect.signature(kind).parameters.values() for kind in (KernelPCA, Peer))
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]


@settings(max_examples=120)
@given(
    n=st.integers(3, 30),
    d=st.integers(2, 5),
    seed=st.integers(0, 999),
    arguments=st.fixed_dictionaries(
        {
            "n_components": st.none() | st.integers(1, 40),
            "kernel": st.sampled_from(["linear", "poly", "rbf", "sigmoid", "cosine", cauchy]),
            "gamma": st.sampled_from([None, 0.3, 2.0]),
            "degree": st.sampled_from([1, 2.0, 3]),
            "coef0": st.sampled_from([1, 0.0, 2.5, -0.5]),
            "kernel_params": st.sampled_from([None, {"width": 3.0}]),
            "alpha": st.sampled_from([1.0, 0.05]),
            "fit_inverse_transform": st.booleans(),
            "remove_zero_eig": st.booleans(),
        }
    ),
)
def test_random_data_and_arguments(n, d, seed, arguments):
    X = rows(n, d, seed)
    new = rows(4, d, seed + 1)
    ours = KernelPCA(**arguments)
    peer = Peer(**arguments)
    try:
        want = peer.fit_transform(X)
    except ValueError as error:  # negative eigenvalues, or a ridge that is not definite
        with pytest.raises(np.linalg.LinAlgError if type(error) is not ValueError else ValueError):
            ours.fit(X)
        return
    live = peer.eigenvalues_ > 0
    assume(peer.eigenvalues_[live].min(initial=1) > 1e-7 * peer.eigenvalues_.max(initial=1))
    assume(live.sum() > 1)  # with two rows or a tie, rounding picks the sign
    close(ours.fit_transform(X), want, 1e-7)
    close(ours.transform(new), peer.transform(new), 1e-6)
    close(ours.eigenvalues_, peer.eigenvalues_, 1e-10)
    close(ours.eigenvectors_[:, live], peer.eigenvectors_[:, live], 1e-6)
    close(ours.X_fit_, peer.X_fit_, 0)
    assert ours.gamma_ == peer.gamma_
    assert list(ours.get_feature_names_out()) == list(peer.get_feature_names_out())
    public = [{name for name in vars(model) if name[0] != "_"} for model in (ours, peer)]
    assert public[0] == public[1]
    if arguments["fit_inverse_transform"]:
        close(ours.X_transformed_fit_, peer.X_transformed_fit_, 1e-7)
        # Past this condition number, rounding alone can move either regression by over 1e-6.
        ridge = peer._get_kernel(peer.X_transformed_fit_) + peer.alpha * np.eye(n)
        assume(np.linalg.cond(ridge) < 1e11)
        close(ours.dual_coef_, peer.dual_coef_, 1e-6)
        close(ours.inverse_transform(want), peer.inverse_transform(want), 1e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel": "poly", "degree": 2.5, "coef0": 9},
        {"kernel": "poly", "degree": 0},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": "rbf", "eigen_solver": "arpack", "tol": 1e-12, "random_state": 3},
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
def test_the_corners_of_the_arguments(arguments, form):
    X = form(rows(40))
    new = form(rows(5, seed=1))
    ours = KernelPCA(2, **arguments).fit(X)
    peer = Peer(2, **arguments).fit(X)
    tol = 1e-4 if X.dtype == np.float32 else 1e-8
    close(ours.eigenvalues_, peer.eigenvalues_, tol)
    close(ours.transform(new), peer.transform(new), tol)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_a_large_inverse_regression(kernel):
    X = rows(1800)
    arguments = {"kernel": kernel, "gamma": 0.1, "fit_inverse_transform": True}
    ours = KernelPCA(2, **arguments).fit(X)
    peer = Peer(2, **arguments).fit(X)
    close(ours.dual_coef_, peer.dual_coef_, 1e-7)


@pytest.mark.parametrize(
    "arguments", [{"n_components": 2, "kernel": "rbf", "fit_inverse_transform": True}, {}]
)
def test_twenty_thousand_rows_build_no_square_matrix(arguments):
    X = rows(20_000, 2)
    KernelPCA(**arguments).fit(X[:2000])
    tracemalloc.start()
    try:
        KernelPCA(**arguments, n_jobs=2).fit(X)
        assert tracemalloc.get_traced_memory()[1] < 200e6  # the matrix has 3,200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_timestamps_cost_no_digits(kernel):
    X = rows(60) + 1.7e9
    want = Reference(X, X[:1], kernel=kernel, gamma=1 / 3).values[:3]
    np.testing.assert_allclose(KernelPCA(3, kernel=kernel).fit(X).eigenvalues_, want, rtol=1e-10)


def test_scikit_learn_checks():
    results = check_estimator(KernelPCA(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}
