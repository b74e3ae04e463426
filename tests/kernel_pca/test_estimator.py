"""KernelPCA as a caller sees it: arguments, errors, warnings and scikit-learn's protocol."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory import peak_bytes
from naive_kernels import Reference, kernel_values, rows
from scipy import sparse
from sklearn import decomposition
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.utils.estimator_checks import check_estimator

import kernfold
from kernfold import KernelPCA, kernels

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
X, NEW = rows(80), rows(7, seed=1)
SOLVERS = ["auto", "dense", "lanczos", "power"]


def gaussian(A, B):
    return 1 + kernel_values(A, B).astype(float)


@given(
    n=st.integers(2, 60),
    d=st.integers(1, 6),
    share=st.floats(0, 1),
    kernel=st.sampled_from(["linear", "poly", "rbf", "sigmoid", "cosine", "laplacian"]),
    gamma=st.floats(-4, 1).map(lambda power: 10**power),
    solver=st.sampled_from(SOLVERS[:3]),
    seed=st.integers(0, 999),
)
def test_random_problems_match_the_formula(n, d, share, kernel, gamma, solver, seed):
    exact = Reference(rows(n, d, seed), rows(4, d, seed + 1), kernel=kernel, gamma=gamma)
    if exact.values[0] > 1e-9:
        count = 1 + int(share * (n - 1))
        exact.hold(KernelPCA(count, kernel=kernel, gamma=gamma, eigen_solver=solver))


@given(seed=st.integers(0, 999), shift=st.integers(-(2**30), 2**30))
def test_order_and_origin_of_the_rows_change_nothing(seed, shift):
    data = np.round(rows(50, seed=seed) * 1024) / 1024  # so that the shift is exact
    order = np.random.default_rng(seed).permutation(50)
    want = KernelPCA(3, gamma=0.1).fit_transform(data)[order]
    np.testing.assert_allclose(
        KernelPCA(3, gamma=0.1).fit_transform(data[order] + shift), want, atol=1e-9
    )


def test_digits_match_scikit_learn():
    digits = load_digits().data
    peer = decomposition.KernelPCA(6, kernel="rbf", gamma=1e-3).fit(digits[:1600])
    model = KernelPCA(6, gamma=1e-3).fit(digits[:1600])
    np.testing.assert_allclose(model.transform(digits), peer.transform(digits), atol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("limit", [None, 20_000])
def test_callable_and_precomputed(solver, limit):
    exact = Reference(X, NEW)
    arguments = {"eigen_solver": solver, "memory_limit": None if solver == "dense" else limit}
    exact.hold(KernelPCA(3, kernel=gaussian, **arguments))
    model = KernelPCA(3, kernel="precomputed", **arguments)
    exact.hold(model, gaussian(X, X), gaussian(NEW, X))
    assert model.explained_variance_ratio_ == pytest.approx(exact.values[:3] / exact.values.sum())


@pytest.mark.parametrize("solver", ["dense", "lanczos"])
def test_a_slightly_asymmetric_matrix_stands_for_its_symmetric_part(solver):
    matrix = gaussian(X, X) + 1e-8 * np.random.default_rng(0).standard_normal((80, 80))
    model = KernelPCA(3, kernel="precomputed", eigen_solver=solver)
    scores = model.fit_transform(matrix)
    centre = np.eye(80) - 1 / 80
    want = np.linalg.eigvalsh(centre @ (matrix + matrix.T) / 2 @ centre)[:-4:-1]
    np.testing.assert_allclose(model.eigenvalues_, want, rtol=1e-12)
    np.testing.assert_array_equal(scores, model.transform(matrix))
    assert np.abs(scores.mean(axis=0)).max() < 1e-13


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("constant", "dtype"), [(1e9, "f8"), (100, "f4")])
def test_rounding_of_a_precomputed_matrix_makes_no_component(solver, constant, dtype):
    matrix = (X @ X.T + constant).astype(dtype)
    scores = KernelPCA(5, kernel="precomputed", eigen_solver=solver).fit_transform(matrix)
    assert scores.any(axis=0).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("solver", SOLVERS)
def test_rounding_to_float32_makes_no_component_and_hides_none(solver):
    model = KernelPCA(3, kernel="linear", eigen_solver=solver)
    flat = np.c_[X[:, :2], X[:, 0] - X[:, 1]] + 3000
    assert model.fit_transform(flat.astype("f4")).any(axis=0).tolist() == [True, True, False]
    mixed = X * [1e6, 1e3, 30] + np.r_[1.7e9, 0, 0]  # the last is below the first's rounding
    assert model.fit_transform(mixed.astype("f4")).any(axis=0).all()


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel": "sigmoid"},
        {"kernel": "poly", "coef0": -1.0},
        {"kernel": lambda A, B: np.tanh(A @ B.T)},
    ],
)
def test_an_indefinite_kernel_has_no_shares_and_no_rank(arguments):
    assert np.isnan(KernelPCA(**arguments).fit(X).explained_variance_ratio_).all()
    for name, value in {"n_components": 0.9, "rank": 20}.items():
        with pytest.raises(kernfold.InvalidParameterError, match="indefinite") as caught:
            KernelPCA(**arguments, **{name: value}).fit(X)
        assert caught.value.name == name


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine", "poly", "precomputed"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_constant_data_gives_zeros(kernel, solver):
    model = KernelPCA(kernel=kernel, eigen_solver=solver)
    assert not model.fit_transform(np.full((30, 30), 0.1)).any()
    assert not model.eigenvalues_.any()


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_a_given_rank_bounds_its_error(kernel):
    data = rows(500, 12)
    exact, model = (
        Reference(data, data[:2], kernel=kernel),
        KernelPCA(3, kernel=kernel, gamma=0.1, rank=8),
    )
    scores, report = model.fit_transform(data), model.solve_report_
    assert report.rank == 8
    assert 1e-10 < exact.residual(model) <= report.residual
    missed = exact.values[:3] - model.eigenvalues_
    assert (missed >= 0).all()
    assert (missed <= report.residual * model.eigenvalues_[0]).all()
    np.testing.assert_allclose(model.transform(data), scores, atol=1e-12)


def test_a_low_rank_model_does_not_grow_with_the_rows(tmp_path):
    sizes = []
    for n in (5_000, 50_000):
        data = make_swiss_roll(n, noise=1, random_state=0)[0]
        model = KernelPCA(gamma=1e-3).fit(data)
        model.save(tmp_path / "model", compact=True)
        sizes.append((tmp_path / "model").stat().st_size)
        twin = kernfold.load(tmp_path / "model")
        np.testing.assert_array_equal(twin.transform(NEW), model.transform(NEW))
    assert sizes[1] < 1.3 * sizes[0] < 30_000


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "sigmoid", lambda A, B: (A @ B.T) ** 2])
def test_memory_limit_holds_at_the_peak(kernel):
    data, model = rows(2500), KernelPCA(kernel=kernel, memory_limit="4MB", n_jobs=2)
    assert peak_bytes(lambda: model.fit(data).transform(data)) < 8e6  # the matrix has 50e6


def test_sparse_rows_are_never_made_dense(tmp_path):
    random = np.random.default_rng(0)
    columns = (random.random(60_000) ** 4 * 50_000).astype(int)
    text = sparse.csr_array((random.random(60_000), (np.arange(60_000) // 30, columns)))
    model = KernelPCA(3, kernel="cosine")
    assert peak_bytes(lambda: model.fit(text)) < 60e6  # 800e6 if dense
    peer = decomposition.KernelPCA(3, kernel="cosine").fit(text)
    model.save(tmp_path / "model")
    scores = kernfold.load(tmp_path / "model").transform(text[:50])
    np.testing.assert_allclose(scores, peer.transform(text[:50]), atol=1e-7)


def test_gamma_rules():
    for data in (X + 1.7e9, sparse.csr_array(np.where(X > 1, X, 0)), X.astype("f4")):
        full = data.toarray() if sparse.issparse(data) else data.astype(np.longdouble)
        assert KernelPCA(gamma="scale").fit(data).gamma_ == pytest.approx(1 / (3 * full.var()))
    counts = np.arange(80) % 3
    weighted = KernelPCA(gamma="scale").fit(X, sample_weight=counts)
    assert weighted.gamma_ == pytest.approx(1 / (3 * X.repeat(counts, axis=0).var()))
    assert KernelPCA(gamma="auto").fit(X).gamma_ == 1 / 3
    assert KernelPCA(kernel=kernels.Laplacian(2.0), gamma="scale").fit(X).gamma_ == 2
    assert KernelPCA(kernel="linear", gamma="scale").fit(X).gamma_ is None


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(("gamma", "state"), [(1e-8, "constant"), (1e7, "the identity")])
def test_the_bandwidth_warning_names_a_gamma_that_ends_it(kernel, gamma, state):
    with pytest.warns(kernfold.BandwidthWarning, match=f"nearly {state}") as caught:
        KernelPCA(kernel=kernel, gamma=gamma).fit(X)
    assert caught[0].filename == __file__
    better = float(str(caught[0].message).split("Try gamma=")[1].split(",")[0])
    with warnings.catch_warnings(action="error"):
        KernelPCA(kernel=kernel, gamma=better).fit(X)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [({"eigen_solver": "lanczos", "max_iter": 2}, "max_iter"), ({"tol": 1e-18}, "Rounding")],
)
def test_falling_short_of_tol_warns(arguments, remedy):
    with pytest.warns(kernfold.ConvergenceWarning, match=remedy) as caught:
        model = KernelPCA(gamma=0.1, **arguments).fit(X)
    assert f"{model.solve_report_.residual:.2e}" in str(caught[0].message)
    assert Reference(X, NEW).residual(model) <= model.solve_report_.residual


def test_a_long_fit_warns_before_it_starts():
    data = np.random.default_rng(0).standard_normal((600_000, 12))
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="rank="):
        KernelPCA(10, gamma=0.3, n_jobs=1, memory_limit="100MB").fit(data)


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2e9), ("512 MiB", 2**29), ("1.5g", 1.5e9), ("300", 300), (7e3, 7e3)]
)
def test_memory_limit_spellings(text, size):
    big = np.broadcast_to(X[:1], (10**5, 3))
    with pytest.raises(kernfold.MemoryLimitError, match=f"is {int(size):,}"):
        KernelPCA(gamma=0.1, eigen_solver="dense", memory_limit=text).fit(big)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_components", True),
        ("n_components", 1.0),
        ("n_components", 81),
        ("kernel", "RBF"),
        ("kernel", kernels.RBF),
        ("kernel", lambda a, b: 1.0),
        ("kernel", lambda A, B: np.add.outer(A[:, 0], B[:, 1])),
        ("gamma", "best"),
        ("tol", 0),
        ("max_iter", 1.5),
        ("rank", 1),
        ("memory_limit", "-1GB"),
        ("n_jobs", 0),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(name, value):
    model = KernelPCA().fit(NEW)
    want = model.transform(X)
    with pytest.raises(kernfold.InvalidParameterError, match=name) as caught:
        model.set_params(**{name: value}).fit(X)
    assert pickle.loads(pickle.dumps(caught.value)).name == name
    model.set_params(**KernelPCA().get_params())
    np.testing.assert_array_equal(model.transform(X), want)


@pytest.mark.parametrize("n", [80, 3000])
def test_nan_and_overflow_are_refused_in_any_row(n):
    data, model = rows(n), KernelPCA(kernel="poly", gamma=0.1, degree=8)
    data[n - 2, 1] = np.nan
    with pytest.raises(kernfold.NonFiniteError, match=f"row {n - 2}, column 1"):
        model.fit(data)
    data[n - 2, 1] = 1e80
    for method in (model.fit, model.fit(X).transform):
        with pytest.raises(kernfold.ComputationError, match="overflows"):
            method(data)


def test_verbose_shows_a_bar_on_standard_error(capsys):
    KernelPCA(gamma=0.1, verbose=True).fit(rows(600))
    printed = capsys.readouterr()
    assert "Kernel PCA" in printed.err
    assert not printed.out


def test_scikit_learn_checks():
    results = check_estimator(KernelPCA(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}
