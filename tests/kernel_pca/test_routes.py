"""Every kind of hard input on every route, against the naive formula."""

import functools

import numpy as np
import pytest
from forcing import WORDS, recorded
from naive_kernels import Reference, rows
from scipy import linalg, sparse

from kernfold import KernelPCA

pytestmark = pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
N = 300


def polygon(Z):
    angles = 2 * np.pi * np.arange(len(Z)) / N
    return np.column_stack([np.sin(angles), np.cos(angles)])


def with_outlier(Z):
    Z[7] = 40
    return Z


def groups(Z, gap, count):
    return Z + gap * (np.arange(len(Z)) % count)[:, None]


# name: (features, ordinary rows to hard ones, components, kernel)
CASES = {
    "rbf": (3, None, 4, {}),
    "rbf, many features": (40, None, 4, {"gamma": 0.3}),
    "laplacian": (3, None, 4, {"kernel": "laplacian"}),
    "linear": (5, None, 4, {"kernel": "linear"}),
    "cosine": (5, None, 4, {"kernel": "cosine"}),
    "poly": (3, None, 4, {"kernel": "poly", "degree": 4, "gamma": 0.4}),
    "poly, homogeneous": (3, None, 4, {"kernel": "poly", "degree": 2, "coef0": 0.0}),
    "poly, indefinite": (3, None, 3, {"kernel": "poly", "coef0": -1.5, "gamma": 0.5}),
    "sigmoid": (2, None, 4, {"kernel": "sigmoid", "gamma": 0.8, "coef0": -0.3}),
    "sigmoid, negative gamma": (3, None, 3, {"kernel": "sigmoid", "gamma": -0.5}),
    "sigmoid, tiny gamma": (3, None, 3, {"kernel": "sigmoid", "gamma": 1e-6}),
    "milliseconds, rbf": (9, lambda Z: Z + 1.8e12, 3, {}),
    "milliseconds, linear": (3, lambda Z: Z + np.r_[0, 1.8e12, 0], 3, {"kernel": "linear"}),
    "offset, poly": (3, lambda Z: Z + 300, 3, {"kernel": "poly", "gamma": 1e-5}),
    "offset, cosine": (3, lambda Z: Z + 1e4, 2, {"kernel": "cosine"}),
    "distant groups": (2, lambda Z: groups(Z, 3e8, 4), 6, {}),
    "distant groups, many features": (30, lambda Z: groups(Z, 1e6, 2), 4, {}),
    "groups a little apart": (10, lambda Z: groups(Z, 25, 3), 4, {}),
    "outlier, rbf": (3, with_outlier, 3, {}),
    "outlier, poly": (3, with_outlier, 4, {"kernel": "poly", "degree": 2}),
    "tiny units": (3, lambda Z: 1e-100 * Z, 3, {"kernel": "linear"}),
    "huge units": (3, lambda Z: 1e100 * Z, 5, {"kernel": "linear"}),
    "mixed units": (4, lambda Z: Z * [1e-2, 1e3, 1, 0.1], 4, {"kernel": "linear"}),
    "nearly collinear": (3, lambda Z: Z[:, :1] + 2e-5 * Z, 3, {"kernel": "linear"}),
    "huge units, many features": (30, lambda Z: 1e100 * Z, 5, {"kernel": "linear"}),
    "milliseconds, many features": (30, lambda Z: Z + 1.8e12, 3, {"kernel": "linear"}),
    "cosine, many features": (30, lambda Z: Z * (Z[:, :1] > -1), 3, {"kernel": "cosine"}),
    "tiny gamma": (3, None, 5, {"gamma": 1e-7}),
    "tiny gamma, laplacian": (3, None, 3, {"kernel": "laplacian", "gamma": 1e-14}),
    "tiny gamma, poly": (3, None, 4, {"kernel": "poly", "gamma": 1e-15}),
    "nearly the identity": (3, None, 3, {"gamma": 500.0}),
    "the identity": (9, None, 5, {"gamma": 1e200}),
    "double eigenvalues": (2, polygon, 5, {"gamma": 1.5}),
    "fivefold eigenvalue": (1, lambda Z: groups(Z[np.arange(len(Z)) // 6], 99, 6), 7, {}),
    "four distinct rows": (3, lambda Z: Z[np.arange(len(Z)) % 4], 6, {}),
    "one odd row": (2, lambda Z: 1.0 * (np.arange(len(Z)) == 101)[:, None] * Z, 2, {}),
    "zero rows, cosine": (3, lambda Z: Z * (Z[:, :1] > -1), 3, {"kernel": "cosine"}),
    "float32": (8, lambda Z: Z.astype("f4"), 4, {}),
    "float32, offset": (8, lambda Z: (Z + 5000).astype("f4"), 4, {}),
    "float32, laplacian": (8, lambda Z: Z.astype("f4"), 4, {"kernel": "laplacian"}),
    "float32, linear": (3, lambda Z: (Z + 5000).astype("f4"), 4, {"kernel": "linear"}),
    "int8": (3, lambda Z: (25 * Z).astype("i1"), 3, {"kernel": "poly", "gamma": 1e-3}),
}


FEW_DIRECTIONS = {
    "linear", "cosine", "poly, homogeneous", "milliseconds, linear", "offset, poly",
    "offset, cosine", "tiny units", "huge units", "mixed units", "nearly collinear", "tiny gamma",
    "tiny gamma, poly", "four distinct rows", "one odd row", "zero rows, cosine", "float32, linear",
}  # fmt: skip
"""These have too few eigenvalues above float32's rounding to precondition, and go to Lanczos."""

NO_GAIN_IN_FLOAT32 = {
    "distant groups", "distant groups, many features", "groups a little apart", "the identity",
    "tiny gamma, laplacian", "float32", "float32, offset", "float32, laplacian",
}  # fmt: skip
"""Here float32 has too few digits to start with, or the tolerance is too loose for a restart."""


def routes_of(kernel="rbf", coef0=1.0, **_):
    routes = ["dense", "kept", "narrow", "recomputed"]
    if kernel != "sigmoid" and coef0 >= 0:
        routes += ["low rank", "preconditioned"]
        if kernel in ("rbf", "laplacian"):
            routes.append("mixed")
        else:
            routes.append("explicit")
    if kernel in ("linear", "cosine"):
        routes.append("factored")
    return routes


def expected_plan(case, route, compiled):
    """Return what a forced route should settle on, once it has seen the eigenvalues."""
    if route in ("preconditioned", "mixed") and case in FEW_DIRECTIONS:
        return WORDS["kept" if route == "preconditioned" else "recomputed"]
    # NumPy expands the squared distances even of one feature, which cancels far from the centre.
    cancels = case == "fivefold eigenvalue" and not compiled
    if route == "mixed" and (case in NO_GAIN_IN_FLOAT32 or cancels):
        return "Davidson, tiles recomputed, double"
    return WORDS[route]


@functools.lru_cache(maxsize=1)
def reference(case):
    d, harden, _, kernel = CASES[case]
    data = (harden or np.asarray)(rows(N + 15, d))
    return Reference(data[:N], data[N:], **kernel)


@pytest.mark.parametrize("compiled", [True, False], ids=["compiled", "numpy"])
@pytest.mark.parametrize(
    ("case", "route"), [(case, route) for case in CASES for route in routes_of(**CASES[case][3])]
)
def test_hard_input(case, route, compiled, force):
    force(route, compiled, expected_plan(case, route, compiled))
    reference(case).hold(KernelPCA(CASES[case][2], **{"gamma": 0.1} | CASES[case][3]))


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("dense", "dense"),
        ("explicit", "explicit features"),
        ("low rank", "low rank"),
        ("kept", "iterative (Lanczos), tiles kept"),
        ("recomputed", "iterative (Lanczos), tiles recomputed"),
        ("preconditioned", "iterative (Davidson), tiles kept"),
        ("mixed", "iterative (Davidson), tiles recomputed"),
        ("factored", "iterative (Lanczos), factored"),
    ],
)
def test_each_route_takes_weights_and_sparse_rows(route, words, force):
    force(route)
    kernel = {"kernel": "cosine"} if route in ("explicit", "factored") else {"gamma": 0.02}
    X, new = rows(200, 4), rows(9, 4, seed=1)
    X[X < -0.2], counts = 0, np.arange(200) % 3
    repeated = Reference(X.repeat(counts, axis=0), new, **kernel)
    want = repeated.hold(KernelPCA(3, **kernel))
    for data in (X, sparse.csr_matrix(X), sparse.coo_array(X)):
        model = KernelPCA(3, **kernel)
        scores = model.fit_transform(data, sample_weight=counts)
        assert model.solve_report_.route == words
        assert model.n_samples_ == counts.sum()
        for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
            np.testing.assert_allclose(getattr(model, name), getattr(want, name), rtol=1e-9)
        vectors = model.eigenvectors_.repeat(counts, axis=0)
        np.testing.assert_allclose(vectors, want.eigenvectors_, atol=1e-8)
        np.testing.assert_allclose(scores, want.transform(X), atol=1e-8)
        np.testing.assert_allclose(
            model.transform(sparse.csr_array(new)), want.transform(new), atol=1e-8
        )


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "cosine", "laplacian"])
@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_sparse_rows_with_a_timestamp(kernel, solver):
    X = sparse.random_array((140, 60), density=0.08, format="csr", random_state=0).toarray()
    X[:, 5] = rows(140, 1)[:, 0] + (1.7e9 if kernel in ("linear", "rbf", "laplacian") else 0)
    model = KernelPCA(3, kernel=kernel, gamma=0.1, eigen_solver=solver)
    Reference(X[:130], X[130:], kernel=kernel).hold(
        model, *map(sparse.csr_array, np.split(X, [130]))
    )


@pytest.mark.parametrize("route", ["dense", "kept", "low rank", "preconditioned"])
@pytest.mark.parametrize("share", [0.3, 0.97, 0.99999])
def test_a_fraction_takes_the_fewest_components(route, share, force):
    ran = force(route, expected=any)
    exact = reference("rbf")
    model = exact.hold(KernelPCA(share, gamma=0.1))
    outgrows_its_preconditioner = route == "preconditioned" and share > 0.999
    assert ran[-1] == WORDS["kept" if outgrows_its_preconditioner else route]
    shares = np.cumsum(exact.values) / exact.values.sum()
    assert model.n_components_ == np.argmax(shares >= share) + 1
    assert model.explained_variance_ratio_.sum() == pytest.approx(shares[model.n_components_ - 1])


def test_pivots_find_the_rare_rows_that_a_sample_misses():
    X = rows(40_000, 2)
    X[[11, 25_000, 39_999]] = [[30, 0], [0, -20], [9, 9]]
    model = KernelPCA(2, gamma=0.05)
    with recorded() as ran:
        scores = model.fit_transform(X)
    assert ran == ["LowRank"]
    assert model.solve_report_.residual <= 1e-10
    picked = np.r_[11, 25_000, 39_999, 0:40]
    images = np.exp(-0.05 * ((X[picked, None] - X) ** 2).sum(axis=2)) @ model.eigenvectors_
    # Centring adds one constant to a column, and nothing else may differ.
    gaps = images / np.sqrt(model.eigenvalues_) - scores[picked]
    assert np.ptp(gaps, axis=0).max() < 1e-8


@pytest.mark.parametrize("d", [3, 10, 70])
def test_blocks_of_many_tiles_with_a_ragged_edge(d):
    exact = Reference(rows(1531, d), rows(5, d, seed=1), gamma=0.8)
    exact.hold(KernelPCA(3, gamma=0.8))
    exact.hold(KernelPCA(3, gamma=0.8, memory_limit="3MB"))


@pytest.mark.parametrize("route", ["dense", "kept"])
@pytest.mark.parametrize("least", [0, 1])
def test_weighted_eigenvectors_of_an_indefinite_kernel_keep_the_bound(route, least, force):
    force(route)
    X, counts, kernel = rows(150, 2), least + np.arange(150) % 3, {"kernel": "sigmoid"}
    model = KernelPCA(30, gamma=0.1, **kernel).fit(X, sample_weight=counts)
    assert 0 < model.eigenvalues_[model.eigenvalues_ > 0].min() < 1e-8 * model.eigenvalues_[0]
    model.eigenvectors_ = model.eigenvectors_.repeat(counts, axis=0)
    exact = Reference(X.repeat(counts, axis=0), X[:1], **kernel)
    assert exact.residual(model) - 1e-15 <= model.solve_report_.residual <= 1e-10


def test_transform_repeats_the_training_scores_of_tiny_components():
    X, model = 3 * np.random.default_rng(0).random((3000, 1)), KernelPCA(40, gamma=1.0)
    with recorded() as ran:
        scores = model.fit_transform(X)
    assert ran == ["LowRank"]
    assert np.abs(model.transform(X) - scores).max() <= 1e-10 * np.abs(scores).max()


def test_float32_keeps_its_digits_on_sorted_rows_with_a_narrow_kernel():
    X = np.arange(3000, dtype="f4")[:, None]
    model = KernelPCA(2, gamma=0.01, tol=5e-6, eigen_solver="lanczos").fit(X)
    images = linalg.toeplitz(np.exp(-0.01 * np.arange(3000) ** 2)) @ model.eigenvectors_
    residuals = images - images.mean(axis=0) - model.eigenvectors_ * model.eigenvalues_
    residual = np.linalg.norm(residuals, axis=0).max() / model.eigenvalues_[0]
    assert residual <= model.solve_report_.residual <= 5e-6
