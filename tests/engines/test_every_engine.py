"""One suite for all the engines: each must give the answer of the plain formulas."""

import functools
import pickle
import subprocess
import sys

import naive_gaussians
import naive_kernels
import numpy as np
import pytest
from discriminant_routes import spirals, taking
from engine_inputs import to_numpy
from forcing import approximating
from naive_gaussians import assert_near, groups
from sklearn.metrics.pairwise import rbf_kernel

import kernfold
from kernfold import LDA, QDA, KernelDiscriminantAnalysis, KernelPCA

KINDS = {"array": "numpy", "memory-map": "numpy", "dask": "dask"}


def fetched(engine, result):
    """Check that a result is of the engine's own kind, and bring it here."""
    assert type(result).__module__.split(".")[0] == KINDS.get(engine.name, "torch")
    if engine.name.startswith("torch"):
        assert result.device.type == engine.name.removeprefix("torch-")
    return to_numpy(result)


@functools.cache
def reference(n, d, **kernel):
    return naive_kernels.Reference(naive_kernels.rows(n, d), naive_kernels.rows(9, d, 1), **kernel)


def hold(engine, model, truth, X=None, new=None):
    """Fit on the engine, and check the eigenpairs, their bound and the scores against `truth`."""
    X, new = (truth.X, truth.new) if X is None else (X, new)
    tol, close = (1e-5, 1e-4) if X.dtype == np.float32 else (1e-10, 1e-7)
    scores = fetched(engine, model.fit_transform(engine(X)))
    vectors, values = fetched(engine, model.eigenvectors_), model.eigenvalues_
    assert scores.dtype == vectors.dtype == X.dtype
    assert_near(values, truth.values[: len(values)], tol)
    defects = (truth.matrix @ vectors - vectors * values) / values[0]
    assert np.linalg.norm(defects, axis=0).max() <= model.solve_report_.residual <= tol
    assert (vectors[np.abs(vectors).argmax(axis=0), range(len(values))] > 0).all()
    assert_near(scores, truth.matrix @ vectors / np.sqrt(values), close)
    expected = truth.new_rows @ vectors / np.sqrt(values)
    assert_near(fetched(engine, model.transform(engine(new))), expected, close)
    assert_near(model.transform(new), expected, close)
    return model.solve_report_.route


@pytest.mark.parametrize(
    ("route", "n", "d", "kernel", "options"),
    [
        ("dense", 90, 4, {}, {}),
        ("explicit", 300, 3, {"kernel": "poly"}, {}),
        ("explicit", 300, 5, {"kernel": "cosine"}, {}),
        ("low rank", 2500, 2, {"gamma": 0.02}, {}),
        ("Davidson", 2500, 6, {"kernel": "laplacian"}, {"memory_limit": "5MB"}),
        ("Lanczos", 300, 4, {"kernel": "sigmoid"}, {"eigen_solver": "lanczos"}),
        ("Lanczos", 120, 200, {"kernel": "linear"}, {"eigen_solver": "lanczos"}),
        ("power", 90, 4, {}, {"eigen_solver": "power", "n_components": 1}),
    ],
)
def test_every_route_gives_the_formula(engine, route, n, d, kernel, options):
    model = KernelPCA(**{"n_components": 3, "gamma": 0.1, **kernel, **options})
    assert route in hold(engine, model, reference(n, d, **kernel))


def test_float32_stays_float32_and_within_its_bound(engine):
    truth = reference(1500, 2, gamma=0.05)
    single = truth.X.astype(np.float32), truth.new.astype(np.float32)
    hold(engine, KernelPCA(2, gamma=0.05, eigen_solver="lanczos"), truth, *single)


@pytest.mark.parametrize("solver", ["dense", "lanczos"])
def test_precomputed(engine, solver):
    truth = reference(90, 4)
    matrix, new = (rbf_kernel(rows, truth.X, gamma=0.1) for rows in (truth.X, truth.new))
    matrix[3, 70] += 1e-15
    hold(engine, KernelPCA(3, kernel="precomputed", eigen_solver=solver), truth, matrix, new)


def test_a_callable_is_given_the_engines_own_blocks(engine):
    kind = "torch" if engine.name.startswith("torch") else "numpy"

    def cubic(A, B):
        assert type(A).__module__ == type(B).__module__ == kind
        return (0.1 * A @ B.T + 1) ** 3

    hold(
        engine, KernelPCA(3, kernel=cubic, eigen_solver="lanczos"), reference(300, 3, kernel="poly")
    )


def test_weights_are_counts_in_kernel_pca(engine):
    X, counts = naive_kernels.rows(400), np.arange(400) % 3
    model = KernelPCA(0.9, gamma="scale", rank=260).fit(engine(X), sample_weight=engine(counts))
    repeated = KernelPCA(0.9, gamma="scale", eigen_solver="dense").fit(X.repeat(counts, axis=0))
    assert_near(model.eigenvalues_, repeated.eigenvalues_)
    assert_near(model.transform(X), repeated.transform(X), 1e-7)


def test_an_approximation_draws_the_same_pivots(engine):
    X = naive_kernels.rows(5000)
    model, plain = (KernelPCA(gamma=0.1, rank=60, tol=1e-4).fit(rows) for rows in (engine(X), X))
    assert plain.solve_report_.residual > 1e-7
    assert_near(model.eigenvalues_, plain.eigenvalues_, 1e-12)


def test_components_past_the_rank_are_zeros(engine):
    X = naive_kernels.rows(200, 2)
    model = KernelPCA(4, kernel="linear")
    scores, vectors = to_numpy(model.fit_transform(engine(X))), to_numpy(model.eigenvectors_)
    assert not scores[:, 2:].any()
    assert_near(vectors.T @ vectors, np.eye(4))


@pytest.mark.parametrize(("kind", "pooling"), [(LDA, 1.0), (QDA, 0.0)])
@pytest.mark.parametrize("d", [4, 130])
def test_discriminants_give_the_formula(engine, kind, pooling, d):
    X, y, new = groups(d=d)
    X, y = X[np.argsort(y)] + 1e4, np.sort(y) * 5  # so that most chunks lack a class
    new, counts = new + 1e4, np.arange(len(y)) % 3
    model = kind(shrinkage=0.2).fit(engine(X), engine(y), sample_weight=engine(counts))
    expected = naive_gaussians.log_posteriors(
        X.repeat(counts, axis=0), y.repeat(counts), new, pooling=pooling, shrinkage=0.2
    )
    assert_near(fetched(engine, model.predict_log_proba(engine(new))), expected)
    assert_near(fetched(engine, model.predict_proba(engine(new))), np.exp(expected), 1e-8)
    assert (fetched(engine, model.predict(engine(new))) == 5 * expected.argmax(axis=1)).all()
    guess = 5 * (np.arange(len(new)) % 4)
    right = np.average(guess == 5 * expected.argmax(axis=1), weights=counts[: len(new)])
    score = model.score(engine(new), engine(guess), engine(counts[: len(new)]))
    assert score == pytest.approx(right)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("shrinkage", ["auto", "cv"])
def test_shrinkage_rules_and_leaving_out_match_memory(engine, kind, shrinkage):
    X, y, _ = groups(d=9)
    model, plain = kind(shrinkage=shrinkage), kind(shrinkage=shrinkage).fit(X, y)
    assert model.fit(engine(X), engine(y)).shrinkage_ == pytest.approx(plain.shrinkage_)
    assert_near(getattr(model, "cv_scores_", 0), getattr(plain, "cv_scores_", 0))
    left_out = model.leave_one_out_proba(engine(X), engine(y))
    assert_near(fetched(engine, left_out), plain.leave_one_out_proba(X, y))


def test_batches_text_labels_and_whole_numbers(engine):
    X, y, new = groups(sizes=(40, 50))
    X, y, model = (100 * X).astype(np.int16), np.array(["no", "yes"])[y], LDA()
    for batch in (slice(0, 30), slice(30, None)):
        model.partial_fit(engine(X[batch]), y[batch])
    plain, new = LDA().fit(X, y), (100 * new).astype(np.float32)
    assert (to_numpy(model.predict(engine(new))) == plain.predict(new)).all()
    for method in ("transform", "decision_function", "discriminant_scores"):
        result = fetched(engine, getattr(model, method)(engine(new)))
        assert result.dtype == np.float32
        assert_near(result, getattr(plain, method)(new), 1e-6)


def test_bad_input_gets_our_own_errors(engine):
    X, y, _ = groups()
    model, holed, weights = LDA().fit(X, y), X.copy(), np.ones(len(y))
    holed[77, 2], weights[60] = np.nan, -1
    with pytest.raises(kernfold.NonFiniteError, match="NaN at row 77, column 2"):
        model.fit(engine(holed), engine(y))
    with pytest.raises(kernfold.NonFiniteError, match="NaN at row 77, column 2"):
        KernelPCA(gamma=0.1).fit(engine(holed), sample_weight=np.arange(len(y)) % 2)
    with pytest.raises(kernfold.NonFiniteError, match=r"y contains .* at row 77"):
        model.fit(engine(X), engine(holed[:, 2] * 0 + y))
    with pytest.raises(kernfold.InvalidInputError, match=r"-1\.0 at row 60"):
        model.fit(engine(X), engine(y), engine(weights))
    with pytest.raises(kernfold.DimensionMismatchError, match="109 labels"):
        model.fit(engine(X), engine(y[1:]))
    with pytest.raises(kernfold.DimensionMismatchError, match="3 features"):
        model.predict(engine(X[:, 1:]))
    with pytest.raises(kernfold.InvalidInputError, match="2D"):
        model.fit(engine(X[:, 0]), y)
    with pytest.raises(kernfold.InvalidInputError, match="real numbers"):
        model.fit(engine(X + 1j), y)
    with pytest.raises(kernfold.ComputationError, match="overflows"):
        KernelPCA(kernel="poly", gamma=0.1, degree=9).fit(engine(X * 1e60))
    assert_near(model.coef_, LDA().fit(X, y).coef_, 0)


WITHOUT_EXTRAS = """
import pathlib, sys

class Absent:
    def find_spec(self, name, *_):
        if name.split(".")[0] in ("torch", "dask", "distributed"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
import numpy, kernfold
for path in pathlib.Path().glob("*.model"):
    scores = kernfold.load(path).transform(numpy.load("new.npy"))
    numpy.save(path.with_suffix(".npy"), scores)
"""


@pytest.mark.parametrize("engine", ["dask", "torch-cpu", "torch-cuda"], indirect=True)
def test_a_saved_model_needs_neither_dask_nor_pytorch(engine, tmp_path):
    X, y, new = groups()
    models = [LDA(), KernelPCA(gamma=0.1, rank=40), KernelPCA(gamma=0.1, eigen_solver="lanczos")]
    np.save(tmp_path / "new.npy", new)
    for number, model in enumerate(models):
        model.fit(engine(X), engine(y)).save(tmp_path / f"m{number}.model")
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], cwd=tmp_path, check=True)
    for number, model in enumerate(models):
        assert (np.load(tmp_path / f"m{number}.npy") == model.transform(new)).all()
        assert (pickle.loads(pickle.dumps(model)).transform(new) == model.transform(new)).all()


def test_fitting_an_array_imports_neither_dask_nor_pytorch():
    code = (
        "import sys, kernfold as k; [getattr(k, name) for name in k.__all__];"
        "k.LDA().fit(k.KernelPCA().fit_transform([[0], [1], [3], [5]]), [0, 0, 1, 1]);"
        "sys.exit(any(name in sys.modules for name in ('torch', 'dask', 'distributed')))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_kernel_discriminants_with_weights_and_leaving_out(engine):
    X, y, _ = groups(d=2)
    counts, options = 1 + np.arange(len(y)) % 2, {"gamma": 0.05, "tol": 1e-9, "shrinkage": 0.1}
    model = KernelDiscriminantAnalysis(**options).fit(engine(X), engine(y), engine(counts))
    plain = KernelDiscriminantAnalysis(**options).fit(X, y, counts)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    expected = plain.leave_one_out_proba(X, y)
    assert_near(fetched(engine, model.leave_one_out_proba(engine(X), engine(y))), expected, 1e-6)


@pytest.mark.parametrize("route", ["direct", "iterative"])
def test_a_kernel_discriminant_on_a_large_table(engine, route, monkeypatch):
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.held_out.MOST_TUNING_ROWS", 400)
    # An iteration that is stopped early magnifies the engines' rounding, so it runs to the end.
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.iterative._NEGLIGIBLE_GAIN", 1e-14)
    monkeypatch.setattr("kernfold._methods.discriminant.kernel.iterative.MOST_STEPS", 200)
    X, y = spirals(600)
    with taking(route):
        model = KernelDiscriminantAnalysis(shrinkage=0.05, rank=40).fit(engine(X), engine(y))
        plain = KernelDiscriminantAnalysis(shrinkage=0.05, rank=40).fit(X, y)
    assert model.gamma_ == pytest.approx(plain.gamma_)
    assert_near(fetched(engine, model.predict_proba(engine(X))), plain.predict_proba(X), 1e-5)
    expected = plain.leave_one_out_proba(X, y)
    assert_near(fetched(engine, model.leave_one_out_proba(engine(X), engine(y))), expected, 1e-5)


def test_pre_images_after_the_iterative_route(engine):
    X, new = naive_kernels.rows(100), naive_kernels.rows(9, seed=1)
    model, plain = (
        KernelPCA(3, gamma=0.1, eigen_solver="lanczos").fit(rows) for rows in (engine(X), X)
    )
    for method in ("denoise", "reconstruction_error"):
        expected = getattr(plain, method)(new)
        assert_near(fetched(engine, getattr(model, method)(engine(new))), expected, 1e-6)
        assert_near(getattr(model, method)(new), expected, 1e-6)


@pytest.mark.parametrize("rank", ["auto", 60])
def test_the_approximate_route(engine, rank):
    truth, weights = reference(2500, 6, gamma=0.2), np.ones(2500) + (rank == 60)
    model = KernelPCA(3, gamma=0.2, rank=rank, tol=1e-3 if rank == "auto" else None)
    with approximating():
        scores = fetched(engine, model.fit_transform(engine(truth.X), sample_weight=weights))
    report, values = model.solve_report_, model.eigenvalues_ / weights[0]
    vectors = fetched(engine, model.eigenvectors_) * np.sqrt(weights[0])
    residual = np.linalg.norm(truth.matrix @ vectors - vectors * values, axis=0).max() / values[0]
    assert residual <= report.estimate <= 8 * residual < report.residual
    assert_near(scores, vectors * np.sqrt(values), 1e-9)
    assert_near(model.transform(truth.X), scores, 1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2", "poly"])
def test_the_default_gamma(engine, kernel):
    counts = np.random.default_rng(0).poisson(2, (90, 4)).astype(float)
    weights = np.arange(90) % 3
    model = KernelPCA(kernel=kernel).fit(engine(counts), sample_weight=weights)
    repeated = KernelPCA(kernel=kernel).fit(counts.repeat(weights, axis=0))
    assert model.gamma_ == pytest.approx(repeated.gamma_, rel=1e-12)
