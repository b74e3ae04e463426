"""`explain` against central differences of `transform`."""

import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory import peak_bytes
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kernfold as kf
from kernfold import compat
from kernfold import kernels as k
from kernfold._methods.analysis import jacobian

SMOOTH = [
    k.RBF(0.2),
    k.Linear(),
    k.Cosine(),
    k.Polynomial(3, 0.2),
    k.Polynomial(2, 0.5, 0.0),
    k.Polynomial(7, 0.05),
    k.Sigmoid(0.05, 0.1),
    k.Matern(0.2, 1.5),
    k.Matern(0.2, 2.5),
    k.Tanimoto(),
    k.Distance("euclidean"),
    k.RBF(0.3).on([0, 2]) + 0.1 * k.Linear().on([2, 3, 3]),
    k.Matern(0.1) * k.Polynomial(2).on([3, 1]),
    (k.Cosine() + k.Tanimoto() * k.RBF()).on([1, 2, 3]) * (2 * k.RBF().on([1]).on([0, 2])),
]


def table(n=60, d=4, seed=0):
    y = np.arange(n) % 3
    return np.random.default_rng(seed).normal(size=(n, d)) * np.linspace(1.5, 0.5, d) + np.eye(
        3, d
    )[y], y


def between_classes(model, X, y):
    """Return the variance of each axis when every row is moved to its class's mean."""
    scores = pd.DataFrame(model.transform(X))
    return scores.groupby(y).transform("mean").var(ddof=0).to_numpy()


def explained(model, X, training=None):
    """Return the three measures. A discriminant needs its `training` rows and labels."""
    scores, d = model.transform(X), X.shape[1]
    slopes = [(model.transform(X + h) - model.transform(X - h)) / 2e-5 for h in 1e-5 * np.eye(d)]
    sensitivities = np.sqrt(np.mean(np.square(slopes), axis=1)) * X.std(0)[:, None] / scores.std(0)
    variances = between_classes(model, *training) if is_classifier(model) else scores.var(0)
    weights = sensitivities**2 @ variances
    return np.corrcoef(X.T, scores.T)[:d, d:], sensitivities, weights / weights.sum()


def assert_explained(found, model, X, training=None):
    fields = found.correlations, found.sensitivities, found.importances
    for value, expected in zip(fields, explained(model, X, training), strict=True):
        assert_allclose(value, expected, atol=1e-6)


@pytest.mark.parametrize("kernel", SMOOTH, ids=repr)
def test_each_smooth_kernel_on_new_rows_dense_and_sparse(kernel):
    X, y = table()
    new = table(25, seed=1)[0] * (np.arange(100).reshape(25, 4) % 3 > 0)
    models = [kf.KernelPCA(3, kernel=kernel)]
    if kernel._traits.definite:
        models += [kf.KernelPCA(2, kernel=kernel, rank=20)]
        models += [kf.KernelDiscriminantAnalysis(kernel=kernel, rank=20)]
    for model in models:
        assert_explained(kf.explain(model.fit(X, y), new), model, new, (X, y))
        assert_explained(kf.explain(model, sparse.csr_array(new)), model, new, (X, y))
    model = models[0].fit(sparse.csr_array(X))
    assert_explained(kf.explain(model, sparse.csr_array(new)), model, new)
    assert_explained(kf.explain(model, new), model, new)


@pytest.mark.parametrize(
    ("model", "n", "d"),
    [
        (kf.KernelPCA(2, kernel="poly", degree=2), 500, 3),
        (kf.KernelPCA(2, eigen_solver="lanczos", memory_limit="200kB"), 200, 3),
        (kf.KernelPCA(2, gamma="scale", rank="auto"), 200, 3),
        (kf.KernelPCA(3, gamma="scale"), 15, 40),
        (kf.KernelPCA(3, kernel="linear"), 15, 40),
        (kf.LDA(), 61, 4),
        (kf.LDA(shrinkage=0.5), 61, 4),
        (kf.LDA(1, shrinkage=0.3), 15, 40),
        (compat.LinearDiscriminantAnalysis(), 60, 4),
        (compat.LinearDiscriminantAnalysis(solver="eigen", n_components=1), 60, 4),
        (compat.LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5), 61, 4),
        (compat.KernelPCA(), 60, 4),
        (compat.KernelPCA(3, kernel="rbf"), 60, 4),
    ],
    ids=str,
)
def test_each_estimator_and_route(model, n, d):
    X, y = table(n, d)
    assert_explained(kf.explain(model.fit(X, y), X), model, X, (X, y))


@pytest.mark.parametrize("kernel", [*SMOOTH[:1], *SMOOTH[5:9]], ids=repr)
@pytest.mark.parametrize("offset", [0, 8])
def test_the_compiled_loops(kernel, offset):
    X = table(1000, 6)[0] + offset * (not isinstance(kernel, k.Sigmoid))
    model = kf.KernelPCA(2, kernel=kernel).fit(X[:200])
    assert_explained(kf.explain(model, X), model, X)


@pytest.mark.parametrize("nu", [1.5, 2.5])
def test_a_distant_first_row_changes_no_other_rows_derivatives(nu):
    X = np.random.default_rng(0).normal(size=(80, 3))
    model = kf.KernelPCA(2, kernel=k.Matern(0.3, nu)).fit(X)
    first, last = np.vstack([[1e8] * 3, X]), np.vstack([X, [1e8] * 3])
    expected = kf.explain(model, last).sensitivities
    np.testing.assert_allclose(kf.explain(model, first).sensitivities, expected, rtol=1e-9)


def test_explicit_monomials_are_reached():
    model = kf.KernelPCA(2, kernel="poly", degree=2).fit(table(500, 3)[0])
    assert model._model_.landmarks is None


@settings(max_examples=10)
@given(st.sampled_from([k.RBF(0.2), k.Matern(0.2), k.Linear()]), st.floats(-1e9, 1e9))
def test_an_offset_costs_no_digits(kernel, offset):
    X = np.round(table()[0] * 1024) / 1024
    near, far = (
        kf.explain(kf.KernelPCA(2, kernel=kernel).fit(rows), rows)
        for rows in (X, X + round(offset))
    )
    assert_allclose(far.correlations, near.correlations, atol=1e-9)
    assert_allclose(far.sensitivities, near.sensitivities, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        kf.LDA(),
        kf.KernelDiscriminantAnalysis(kernel="linear"),
        compat.LinearDiscriminantAnalysis(),
        compat.LinearDiscriminantAnalysis("eigen"),
    ],
    ids=repr,
)
def test_axes_that_separate_nothing_give_no_importance(model):
    y = np.arange(1200) % 6
    X = np.random.default_rng(0).normal(size=(1200, 5))
    X[:, 0] += y
    X[:, 2] = X[:, 1] + 0.2 * X[:, 2]  # the idle axes lean hard on the difference of these two
    assert kf.explain(model.fit(X, y), X).importances[0] > 0.8


@pytest.mark.parametrize("kind", [kf.LDA, kf.KernelDiscriminantAnalysis])
def test_a_compact_file_keeps_what_each_axis_separates(kind):
    X, y = table()
    model = kind().fit(X, y)
    model.save(file := io.BytesIO(), compact=True)
    assert_explained(kf.explain(kf.load(io.BytesIO(file.getvalue())), X), model, X, (X, y))


@settings(max_examples=12, derandomize=True)
@given(st.sampled_from(SMOOTH), st.integers(0, 100))
def test_every_row_of_a_long_tailed_table_counts(kernel, seed):
    X = np.random.default_rng(seed).lognormal(size=(8000, 4)) / 4
    model = kf.KernelPCA(2, kernel=kernel).fit(X[:30])
    found = kf.explain(model, X)
    _, sensitivities, importances = explained(model, X)
    assert_allclose(found.sensitivities, sensitivities, rtol=1e-5, atol=1e-9)
    assert_allclose(found.importances, importances, atol=1e-6)


def test_one_steep_row_among_many_counts():
    X = table(20_000)[0]
    model = kf.KernelPCA(2, kernel="cosine").fit(X)
    usual = kf.explain(model, X).sensitivities
    X[12_345] = [1e-3, 0, 0, 0]  # a direction turns fast near the origin
    found = kf.explain(model, X).sensitivities
    assert found.max() > 5 * usual.max()
    assert_allclose(found, explained(model, X)[1], rtol=1e-3)


@pytest.mark.parametrize("kernel", [*SMOOTH[:4], *SMOOTH[-3:]], ids=repr)
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_tiny_memory_limit_changes_no_result(kernel, kind):
    X = table(24)[0]
    model = kf.KernelPCA(2, kernel=kernel).fit(kind(X)).set_params(memory_limit="100kB")
    assert_explained(kf.explain(model, kind(X)), model, X)


def of_many_parts(kind, count):
    return sum(kind(0.01 + j / 100) for j in range(count))


@pytest.mark.parametrize(
    ("kernel", "count", "fitted", "n", "d"),
    [
        (of_many_parts(k.RBF, 20), 2, 200, 100, 6),
        (of_many_parts(k.Laplacian, 8), 2, 150, 20, 400),
        (k.Matern(0.1) * k.Tanimoto() * k.Polynomial(2), 2, 400, 400, 6),
        (k.RBF(0.02), 40, 200, 500, 50),
        (k.Matern(1e-3), 2, 150, 8, 3000),
        (k.Laplacian(1e-3), 2, 20, 1000, 1000),
        (k.Cosine(), 2, 20, 300, 5000),
        (k.Polynomial(3, 0.1), 2, 1500, 1500, 10),
    ],
    ids=["sum", "wide sum", "product", "axes", "wide", "no gradient", "cosine", "monomials"],
)
def test_the_peak_is_within_memory_limit(kernel, count, fitted, n, d):
    X = np.random.default_rng(0).normal(size=(max(n, fitted), d))
    model = kf.KernelPCA(count, kernel=kernel).fit(X[:fitted])
    model.set_params(memory_limit="3MB", n_jobs=4)
    assert peak_bytes(lambda: kf.explain(model, X[:n])) < 3e6


def test_wide_sparse_rows_keep_to_memory_limit():
    X = sparse.csr_array(np.random.default_rng(0).random((60, 20_000)) < 1e-3, dtype=float)
    model = kf.KernelPCA(2).fit(X).set_params(memory_limit="10MB", n_jobs=4)
    assert peak_bytes(lambda: kf.explain(model, X)) < 10e6


@pytest.mark.parametrize(
    "X",
    [
        sparse.csr_array(np.random.default_rng(0).random((400, 4000)) < 0.005, dtype=float),
        np.random.default_rng(0).random((100, 4000)),
    ],
    ids=["sparse", "dense"],
)
def test_wide_rows_use_a_small_limit_and_take_few_tiles(X, monkeypatch):
    model = kf.KernelPCA(3, gamma="scale", n_jobs=4).fit(X)
    expected = kf.explain(model, X).sensitivities
    model.set_params(memory_limit="8MiB")
    assert peak_bytes(lambda: kf.explain(model, X)) < 2**23
    tiles = []
    parts = jacobian.part_tiles
    monkeypatch.setattr(jacobian, "part_tiles", lambda *given: tiles.append(1) or parts(*given))
    assert_allclose(kf.explain(model, X).sensitivities, expected, atol=1e-12)
    assert 0 < len(tiles) < 150  # blocks of one row would take over a thousand


@pytest.mark.parametrize(
    "kernel",
    [
        "laplacian",
        "chi2",
        k.Matern(nu=0.5) + k.RBF(),
        k.Distance("braycurtis"),
        lambda a, b: a @ b.T,
    ],
)
def test_without_a_gradient_there_are_correlations(kernel):
    X = abs(table()[0])
    model = kf.KernelPCA(2, kernel=kernel).fit(X)
    found = kf.explain(model, X)
    assert_allclose(found.correlations, np.corrcoef(X.T, model.transform(X).T)[:4, 4:], atol=1e-12)
    assert found.sensitivities is found.importances is None
    assert "no sensitivities" in str(found)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "cosine"])
def test_constants_and_empty_components_give_zeros(kernel):
    X = np.c_[np.tile(table(3)[0], (200, 1)), np.full(600, 0.1)]
    model = kf.KernelPCA(4, kernel=kernel).fit(X)
    found = kf.explain(model, X)
    for values in (found.correlations, found.sensitivities):
        assert values[:4, :2].all()
        assert not values[4].any()
        assert not values[:, 2:].any()
    assert not kf.explain(model, X[[0, 0, 0]]).importances.any()


def test_features_have_the_names_that_the_last_step_receives():
    X, y = table()
    frame = pd.DataFrame(X, columns=["a", "b\x1b[2J", "c", "d"])
    inner = Pipeline([("skip", "passthrough"), ("lda", kf.LDA())])
    pipeline = make_pipeline(StandardScaler(), SelectKBest(k=3), inner).fit(frame, y)
    found = kf.explain(pipeline, frame)
    assert list(found.features) == list(frame)[:3]
    assert list(found.components) == ["LD1", "LD2"]
    received = pipeline[:2].transform(frame)
    assert_explained(found, inner[-1], received, (received, y))
    assert "\x1b" not in str(found)
    nameless = make_pipeline(FunctionTransformer(np.asarray), kf.KernelPCA()).fit(frame)
    assert list(kf.explain(nameless, frame).features) == ["x0", "x1", "x2", "x3"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.features = None


def test_a_long_table_of_features_prints_the_leading_ones_and_says_so():
    X = table(20, 100)[0]
    X[:, 77] *= 30
    lines = str(kf.explain(kf.KernelPCA(7, kernel="linear").fit(X), X)).splitlines()
    assert lines[1].startswith("x77 ")
    assert "30 of 100 features, on 5 of 7 components" in lines[-1]


def test_refusals():
    X, y = table()
    for model in (PCA(), kf.QDA(), compat.LinearDiscriminantAnalysis(solver="lsqr")):
        with pytest.raises(kf.InvalidParameterError, match="transform"):
            kf.explain(model.fit(X, y), X)
    with pytest.raises(kf.NotFittedError):
        kf.explain(make_pipeline(StandardScaler(), kf.LDA()), X)
    model = kf.KernelPCA(kernel="linear").fit(X)
    for rows, error in [
        (X[:1], kf.InvalidInputError),
        (X[:, :3], kf.DimensionMismatchError),
        (X * [1, np.nan, 1, 1], kf.NonFiniteError),
        (X * 1e200, kf.ComputationError),
    ]:
        with pytest.raises(error):
            kf.explain(model, rows)
