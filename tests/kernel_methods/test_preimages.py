"""Pre-images and reconstruction errors, against the whole kernel matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_methods.by_hand import Subspace, ring
from memory import peak_bytes
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernfold as kf
from kernfold._solvers import descent
from kernfold._store.schema import Source

X, NEW = rows(150) + 0.5, rows(6, seed=1) + 0.5
SMOOTH = [
    {"kernel": "rbf", "gamma": 0.1},
    {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 0.0},
    {"kernel": "poly", "gamma": 0.2, "degree": 2, "coef0": 0.0},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0.0},
]
OTHERS = [{"kernel": "linear"}, {"kernel": "cosine"}, {"kernel": "laplacian", "gamma": 0.1}]


def name(kernel):
    return "-".join(map(str, kernel.values()))


def on_each_route(count, kernel, data=X):
    routes = [{}, {"eigen_solver": "dense"}, {"eigen_solver": "lanczos"}]
    routes += [{"rank": 150}] * (kernel["kernel"] != "sigmoid")
    return [kf.KernelPCA(count, **kernel, **route).fit(data) for route in routes]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", SMOOTH + OTHERS, ids=name)
def test_errors_are_distances_from_the_subspace(kernel, form):
    wanted = Subspace(X, 2, **kernel).errors(NEW)
    for model in on_each_route(2, kernel, form(X)):
        assert_allclose(model.reconstruction_error(form(NEW)), wanted, atol=1e-7 * wanted.max())


def test_errors_of_a_callable_and_with_weights():
    weights = np.arange(len(X)) % 3
    model = kf.KernelPCA(3, kernel=rbf_kernel).fit(X, sample_weight=weights)
    wanted = Subspace(X.repeat(weights, 0), 3).errors(NEW)
    assert_allclose(model.reconstruction_error(NEW), wanted, atol=1e-9)


@pytest.mark.filterwarnings("ignore::kernfold.BandwidthWarning")
@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from([1e-9, 0.01, 0.5]))
def test_training_errors_sum_to_the_variance_left_over(seed, count, gamma):
    data = rows(30, 8, seed)
    model = kf.KernelPCA(count, gamma=gamma).fit(data)
    trace = model.eigenvalues_[0] / model.explained_variance_ratio_[0]
    left = trace - model.eigenvalues_.sum()
    assert model.reconstruction_error(data).sum() == pytest.approx(left, rel=1e-7, abs=0)


def test_a_small_error_survives_beside_a_huge_variance():
    data = X * [1e8, 1e8, 0]
    errors = (
        kf.KernelPCA(2, kernel="linear").fit(data).reconstruction_error(data + np.r_[0, 0, 0.01])
    )
    assert_allclose(errors, 1e-4, rtol=1e-6)


def test_rows_in_the_subspace_have_no_error():
    assert not kf.KernelPCA(3, kernel="linear").fit(X + 1.7e9).reconstruction_error(X + 1.7e9).any()


@pytest.mark.parametrize("kernel", SMOOTH, ids=name)
def test_a_general_optimiser_finds_no_nearer_image(kernel):
    subspace = Subspace(X, 3, **kernel)
    amounts = subspace.amounts(NEW[:2])
    searches = [
        optimize.minimize(lambda x, a: subspace.distances(x[None], a[None])[0], row, (a,))
        for row, a in zip(NEW[:2], amounts, strict=True)
    ]
    least = np.array([search.fun for search in searches])
    for form in (np.asarray, sparse.csr_array):
        for model in on_each_route(3, kernel, form(X)):
            scores = model.transform(NEW[:2])
            for found in (model.denoise(form(NEW[:2])), model.inverse_transform(scores)):
                assert (subspace.distances(found, amounts) <= least + 1e-9).all()


@pytest.mark.parametrize("offset", [0, 1e6])
def test_rbf_ends_where_the_plain_fixed_point_does(offset):
    wanted = Subspace(X, 4, gamma=0.1).fixed_point(NEW)
    for model in on_each_route(4, SMOOTH[0], X + offset):
        assert_allclose(model.denoise(NEW + offset) - offset, wanted, atol=1e-5)


@pytest.mark.parametrize("kernel", SMOOTH[:3], ids=name)
def test_with_every_component_the_training_rows_come_back(kernel):
    model = kf.KernelPCA(11, **kernel).fit(X[:12])
    assert_allclose(model.inverse_transform(model.transform(X[:12])), X[:12], atol=1e-6)


def test_a_row_outside_the_sample_of_starts_comes_back(monkeypatch):
    monkeypatch.setattr("kernfold._methods.analysis.objectives._MOST_STARTS", 3)
    model = kf.KernelPCA(29, gamma=3.0).fit(X[:30])
    assert_allclose(model.inverse_transform(model.transform(X[:30])), X[:30], atol=1e-6)


def test_linear_is_pca_and_cosine_is_pca_of_directions():
    def unit(values):
        return values / np.linalg.norm(values, axis=1, keepdims=True)

    def projected(data, new):
        pca = PCA(2).fit(data)
        return pca.inverse_transform(pca.transform(new))

    for model in on_each_route(2, OTHERS[0]):
        assert_allclose(model.denoise(NEW), projected(X, NEW), atol=1e-8)
    nearest = unit(projected(unit(X), unit(NEW)))
    for model in on_each_route(2, OTHERS[1]):
        assert_allclose(model.inverse_transform(model.transform(NEW)), nearest, atol=1e-8)
        assert_allclose(model.denoise(NEW), nearest * np.linalg.norm(NEW, axis=1)[:, None], 1e-7)


def test_a_far_row_is_brought_to_the_data_and_not_divided_by_zero():
    model = kf.KernelPCA(6, gamma=2.0).fit(ring(200))
    found = model.denoise([[4.0, 0.0], [1e3, 0.0], [-1e150, 0.0]])
    assert_allclose(np.linalg.norm(found, axis=1), 1, atol=0.3)


def test_rows_that_run_off_or_run_out_of_steps_are_named(monkeypatch):
    model = kf.KernelPCA(3, kernel="sigmoid", gamma=0.01, coef0=0.0).fit(X)
    data = np.vstack([NEW[:2], [[300, 0, 0]]])
    with pytest.warns(kf.ConvergenceWarning, match=r"1 row\(s\): 2 ") as caught:
        assert_array_equal(model.denoise(data)[2], data[2])
    assert caught[0].filename == __file__
    monkeypatch.setattr(descent, "_MOST_EVALUATIONS", 1)
    with pytest.warns(kf.ConvergenceWarning, match=r"150 row\(s\): 0, 1, .* 9, …"):
        kf.KernelPCA().fit(X).denoise(X)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [("precomputed", "no input space"), ("laplacian", "differentiable"), (rbf_kernel, "gradient")],
)
def test_kernels_without_preimages_say_why(kernel, cause):
    data = rbf_kernel(X) if kernel == "precomputed" else X
    model = kf.KernelPCA(kernel=kernel).fit(data)
    for method, given_rows in ((model.denoise, data), (model.inverse_transform, data[:, :2])):
        with pytest.raises(kf.InvalidParameterError, match=cause):
            method(given_rows)


def test_bad_input():
    model = kf.KernelPCA().fit(X)
    with pytest.raises(kf.DimensionMismatchError, match="3 columns, but the model has 2"):
        model.inverse_transform(X)
    with pytest.raises(kf.NonFiniteError, match="row 1, column 0"):
        model.inverse_transform([[0, 0], [np.nan, 0]])
    with pytest.raises(kf.ComputationError, match="overflows"):
        kf.KernelPCA(kernel="poly").fit(X).denoise(1e200 * NEW)
    with pytest.raises(kf.InvalidParameterError, match=r"k\(x, x\)"):
        kf.KernelPCA(kernel="precomputed").fit(X @ X.T).reconstruction_error(X @ X.T)
    for method in ("inverse_transform", "denoise", "reconstruction_error"):
        with pytest.raises(kf.NotFittedError):
            getattr(kf.KernelPCA(), method)(X)


@pytest.mark.parametrize("arguments", [{}, {"rank": 40}, {"kernel": "poly"}, {"kernel": "linear"}])
def test_a_compact_file_and_other_threads_give_the_same_bits(arguments, tmp_path):
    model = kf.KernelPCA(2, n_jobs=1, memory_limit="1MB", **arguments).fit(X.astype(np.float32))
    model.save(tmp_path / "model", compact=True)
    loaded, data = kf.load(tmp_path / "model").set_params(n_jobs=2), X.astype(np.float32)
    calls = {"denoise": data, "reconstruction_error": data}
    for method, values in (calls | {"inverse_transform": model.transform(data)}).items():
        assert_array_equal(getattr(loaded, method)(values), getattr(model, method)(values))
        assert getattr(model, method)(values[:2]).dtype == np.float32


def test_a_model_that_standardises_answers_in_the_original_units():
    data = X * [1, 100, 0.01] + 7
    pipeline = make_pipeline(StandardScaler(), kf.KernelPCA(4)).fit(data)
    scores = pipeline.transform(data[:5])
    wanted, (scaler, model) = pipeline.inverse_transform(scores), pipeline
    model._source_ = Source(scaler.mean_, scaler.scale_, {})
    assert_allclose(model.inverse_transform(scores), wanted)
    assert_allclose(model.denoise(data[:5]), wanted, rtol=1e-6)


def test_the_search_keeps_to_the_memory_limit():
    data = ring(1000)
    model = kf.KernelPCA(6, gamma=2.0, eigen_solver="lanczos").fit(data)
    scores = model.set_params(memory_limit="2MB", n_jobs=2).transform(data[:300])
    assert peak_bytes(lambda: model.inverse_transform(scores)) < 2e6


@pytest.mark.parametrize("stamp", [1.7e12, 1.7e15, 1.7e18])
def test_a_column_far_from_zero_costs_the_others_no_digits(stamp):
    def stamped(table):
        return np.column_stack([table, np.full(len(table), stamp)])

    plain, model = kf.KernelPCA(4).fit(X), kf.KernelPCA(4).fit(stamped(X))
    assert_allclose(model.denoise(stamped(NEW))[:, :-1], plain.denoise(NEW), atol=1e-6)
    scores = plain.transform(NEW)
    found = model.inverse_transform(scores)
    assert_allclose(found[:, :-1], plain.inverse_transform(scores), atol=1e-6)
    assert_array_equal(found[:, -1], stamp)
