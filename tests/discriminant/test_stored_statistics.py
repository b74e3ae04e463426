"""A stored LDA or QDA holds statistics and no training row, and goes on as if it held the rows."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_gaussians import assert_near, class_means, groups, log_posteriors, problems
from numpy.testing import assert_array_equal
from saved.models import WIDE, Y
from saved.models import X as TALL
from scipy import sparse
from sklearn.base import clone

import kernfold
from kernfold import LDA, QDA, InvalidInputError, InvalidParameterError, compat, kernels
from kernfold._estimators.privacy import rows_held
from kernfold._store import codec, file

SAVED = Path(__file__).parents[1] / "saved"
SHAPES = {"tall": ((30, 25, 20), 6), "wide": ((6, 8, 7), 40)}
MODELS = [
    LDA(),
    LDA(shrinkage="auto"),
    LDA(shrinkage="auto", shrinkage_target="diagonal"),
    QDA(shrinkage=0.3),
    QDA(shrinkage="auto", pooling=0.5),
]
each = pytest.mark.parametrize


def saved(model, compact=False):
    buffer = io.BytesIO()
    model.save(buffer, compact=compact)
    return io.BytesIO(buffer.getvalue())


def loaded(model, compact=False):
    return kernfold.load(saved(model, compact))


def unpickled(model):
    return pickle.loads(pickle.dumps(model))


def in_file(model, compact=False):
    manifest, arrays = file.read(saved(model, compact))
    return [codec.decode(node, arrays) for node in manifest["entries"].values()]


def in_pickle(model):
    state = model.__getstate__()
    return [*state.values(), *state["_stored"]["entries"].values()]


def rows_read_off(values, X, y):
    """Count the rows that lie along a stored vector, from 0 or from the mean of their class."""
    width = X.shape[1]
    arrays = [value.toarray() if sparse.issparse(value) else value for value in values]
    matrices = [a for a in arrays if isinstance(a, np.ndarray) and a.dtype.kind == "f"]
    vectors = np.vstack([a.reshape(-1, width) for a in matrices if a.shape[-1:] == (width,)])
    vectors = vectors[np.abs(vectors).max(axis=1) > 0]
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    found = np.zeros(len(X), bool)
    for rows in (X, X - class_means(X, y)[np.unique(y, return_inverse=True)[1]]):
        lengths = np.linalg.norm(rows, axis=1)
        found |= np.abs(rows @ vectors.T).max(axis=1) > (1 - 1e-9) * lengths
    return int(found.sum())


@each("model", MODELS, ids=str)
@each("shape", SHAPES)
@each("way", ["fit", "float32", "batches", "after a load"])
def test_no_row_is_stored(model, shape, way):
    X, y, _ = groups(*SHAPES[shape])
    model = clone(model)
    if way == "fit":
        model.fit(X, y)
    elif way == "float32":
        X = X.astype(np.float32).astype(np.float64)
        model.fit(X.astype(np.float32), y)
    else:
        model.partial_fit(X[:-1], y[:-1])
        model = loaded(model) if way == "after a load" else model
        model.partial_fit(X[-1:], y[-1:])
    for values in (in_file(model), in_file(model, compact=True), in_pickle(model)):
        assert rows_read_off(values, X, y) == 0
    for content in (saved(model).getvalue(), pickle.dumps(model)):
        assert not [cell for cell in X.ravel() if cell.tobytes() in content]


@each("model", MODELS, ids=str)
@each("shape", SHAPES)
def test_the_file_does_not_depend_on_the_order_of_the_rows(model, shape):
    X, y, _ = groups(*SHAPES[shape])
    weights = 1.0 + np.arange(len(y)) % 3
    forwards = loaded(clone(model).fit(X, y, weights))._statistics_
    backwards = loaded(clone(model).fit(X[::-1], y[::-1], weights[::-1]))._statistics_
    assert np.abs(forwards.offsets).max() < 1e-15
    for name in ("origins", "scatter", "factors"):
        if hasattr(forwards, name):
            assert_near(getattr(forwards, name), getattr(backwards, name), 1e-8)


def test_a_wide_ldas_classes_of_two_rows_are_hidden_in_the_pooled_scatter():
    X, y, _ = groups((2,) * 6, 40)
    model = LDA().fit(X, y)
    assert rows_read_off(in_file(model), X, y) == rows_held(model).rows == 0


@each("version", ["v1", "v2"])
@each("name", ["lda", "lda-auto", "lda-wide", "qda", "qda-wide"])
def test_an_old_model_loses_its_rows_when_it_is_saved_again(version, name):
    X = WIDE if "wide" in name else TALL
    y = Y[: len(X)]
    old = kernfold.load(SAVED / version / f"{name}.kernfold")
    assert rows_read_off(vars(old._statistics_).values(), X, y) >= 3
    assert rows_read_off(in_file(old), X, y) == rows_read_off(in_pickle(old), X, y) == 0
    assert_array_equal(loaded(old).predict_log_proba(X), old.predict_log_proba(X))


@each("options", [{"store_covariance": True}, {"solver": "lsqr", "shrinkage": "auto"}], ids=str)
def test_the_pickle_of_a_compatible_lda_holds_no_row(options):
    X, y, _ = groups(*SHAPES["wide"])
    model = compat.LinearDiscriminantAnalysis(**options).fit(X, y)
    assert rows_read_off(in_pickle(model), X, y) == 0
    assert_array_equal(unpickled(model).covariance_, model.covariance_)


def test_a_kernel_discriminant_leaves_rows_out_with_no_stored_statistics():
    X, y, _ = groups()
    model = kernfold.KernelDiscriminantAnalysis(rank=10).fit(X, y)
    twin = loaded(model)
    assert not hasattr(twin, "_statistics_")
    assert_near(twin.leave_one_out_proba(X, y), model.leave_one_out_proba(X, y))


@settings(max_examples=60, derandomize=True)
@given(
    problems(widths=(1, 80)),
    st.sampled_from(MODELS),
    st.sets(st.integers(1, 60), min_size=1, max_size=4),
    st.booleans(),
)
def test_batches_give_one_fit_although_the_model_is_stored_between(problem, model, cuts, by_class):
    X, y, new = problem
    weights = 1.0 + np.arange(len(y)) % 3
    model = clone(model).set_params(ridge=0.01)
    want = clone(model).fit(X, y, weights)
    order = np.argsort(-y) if by_class else np.arange(len(y))
    for number, rows in enumerate(np.split(order, sorted(cut for cut in cuts if cut < len(y)))):
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
        model = unpickled(model) if number % 2 else loaded(model)
    assert model.shrinkage_ == pytest.approx(want.shrinkage_, abs=1e-9)
    assert_near(model.predict_log_proba(new), want.predict_log_proba(new), 1e-8)


@each("model", MODELS, ids=str)
@each("shape", SHAPES)
def test_timestamps_and_constants_cost_a_loaded_model_no_digits(model, shape):
    X, y, new = groups(*SHAPES[shape])
    X = np.round(X * 2**20) / 2**20
    new = np.round(new * 2**20) / 2**20

    def altered(rows):
        return np.c_[rows + 1.7e9, np.full(len(rows), 0.1)]

    want = clone(model).fit(X, y)
    got = loaded(clone(model).fit(altered(X[:-4]), y[:-4])).partial_fit(altered(X[-4:]), y[-4:])
    assert_near(got.predict_log_proba(altered(new)), want.predict_log_proba(new), 1e-9)
    left_out = loaded(got).leave_one_out_proba(altered(X), y)
    assert_near(left_out, want.leave_one_out_proba(X, y), 1e-7)


@each("shape", SHAPES)
def test_a_loaded_model_gives_the_same_summary(shape):
    X, y, _ = groups(*SHAPES[shape])
    model = LDA(shrinkage=0.2).fit(X, y)
    got = loaded(model).summary()
    want = model.summary()
    assert_near(got.structure, want.structure, 1e-12)
    assert_near(got.feature_f, want.feature_f, 1e-12)
    assert str(got) == str(want)


@each("kind", [LDA, QDA])
def test_wide_classes_of_identical_rows_are_stored(kind):
    X, y, new = groups((4, 5, 6), 30)
    X = class_means(X, y)[y]
    model = loaded(kind().fit(X[:-2], y[:-2])).partial_fit(X[-2:], y[-2:])
    assert_near(model.predict_log_proba(new), log_posteriors(X, y, new), 1e-7)
    assert rows_held(model).rows == 15


def test_a_loaded_wide_model_says_that_it_lacks_the_moments_for_another_shrinkage():
    X, y, _ = groups(*SHAPES["wide"])
    with pytest.raises(InvalidParameterError, match="fourth moments"):
        loaded(LDA().fit(X, y)).set_params(shrinkage="auto").partial_fit(X, y)


def test_an_argument_that_is_wrong_does_not_stop_a_pickle():
    X, y, new = groups(*SHAPES["wide"])
    model = LDA().fit(X, y).set_params(solver="none")
    assert_array_equal(unpickled(model).predict_proba(new), model.predict_proba(new))


def wide_and_sparse():
    random = np.random.default_rng(0)
    X = random.random((21, 400)) * (random.random((21, 400)) < 0.05)
    return X, np.arange(21) % 3


@each("stored", [loaded, unpickled])
def test_an_lda_of_wide_sparse_rows_keeps_only_what_prediction_needs(stored):
    X, y = wide_and_sparse()
    model = LDA(shrinkage=0.3).fit(sparse.csr_array(X), y)
    twin = stored(model)
    assert rows_read_off(in_file(model) + in_pickle(model), X, y) == rows_held(model).rows == 0
    assert_array_equal(twin.predict_log_proba(X), model.predict_log_proba(X))
    assert "wide sparse rows" in twin.summary().note
    for method in (twin.partial_fit, twin.leave_one_out_proba):
        with pytest.raises(InvalidInputError, match="wide sparse rows"):
            method(X, y)


@each("twin_of", [copy.copy, copy.deepcopy])
def test_a_copy_in_memory_loses_nothing(twin_of):
    X, y = wide_and_sparse()
    model = LDA(shrinkage=0.3).fit(sparse.csr_array(X), y)
    assert_array_equal(twin_of(model).leave_one_out_proba(X, y), model.leave_one_out_proba(X, y))


def test_a_qda_of_wide_sparse_rows_holds_them_and_says_so():
    X, y = wide_and_sparse()
    model = QDA(shrinkage=0.3).fit(sparse.csr_array(X), y)
    for compact in (False, True):
        assert rows_read_off(in_file(model, compact), X, y) == 21
        assert rows_held(model, compact=compact) == rows_held(loaded(model, compact)) == (21, 0)
    assert_array_equal(loaded(model).leave_one_out_proba(X, y), model.leave_one_out_proba(X, y))


def test_full_rows_in_a_sparse_array_are_stored_as_dense_ones_are():
    X, y, new = groups(*SHAPES["wide"])
    model = QDA(shrinkage=0.3).fit(sparse.csr_array(X), y)
    assert rows_read_off(in_file(model), X, y) == rows_held(model).rows == 0
    want = log_posteriors(X, y, new, pooling=0.0, shrinkage=0.3)
    assert_near(loaded(model).predict_log_proba(new), want)


@each("width", [3, 60])
@each(
    ("model", "sizes", "whole", "compact"),
    [
        (LDA(), (2, 3, 9), 0, 0),
        (LDA(min_class_size=1), (1, 2, 9), 1, 1),
        (LDA(min_class_size=1), (1, 1, 2), 4, 2),
        (LDA(shrinkage="auto"), (2, 4, 9), 6, 0),
        (LDA(shrinkage="auto", shrinkage_target="diagonal"), (5, 6, 7), 18, 0),
        (QDA(), (2, 3, 9), 2, 2),
    ],
    ids=str,
)
def test_the_rows_of_tiny_classes_are_counted(model, sizes, whole, compact, width):
    X, y, _ = groups(sizes, width)
    model = clone(model).fit(X, y)
    assert rows_held(model) == rows_held(loaded(model)) == (whole, 0)
    assert rows_held(model, compact=True) == rows_held(loaded(model, True)) == (compact, 0)


@each("kind", [LDA, QDA])
@each("shape", SHAPES)
def test_a_row_with_a_feature_of_its_own_is_counted(kind, shape):
    X, y, _ = groups(*SHAPES[shape])
    rare = np.zeros((len(y), 4))
    rare[0, :2] = [1, 3]
    rare[5, 2] = 2
    rare[np.flatnonzero(y == 1)[-2:], 3] = 1  # two rows share this one
    model = kind().fit(np.c_[X, rare], y)
    assert rows_held(model) == rows_held(loaded(model)) == (2, 0)


def test_a_kernel_models_landmarks_are_counted_as_rows_or_as_means():
    X = np.random.default_rng(0).normal(size=(1200, 6))
    y = X[:, 0] > 0
    assert rows_held(kernfold.KernelPCA().fit(X[:100])) == (100, 0)
    assert rows_held(kernfold.KernelPCADetector(3).fit(X[:100])) == (100, 0)
    for kernel, rows_in_it in (("rbf", 0), (kernels.Polynomial(5), 21)):
        components = kernfold.KernelPCA(kernel=kernel, rank=20).fit(X)
        discriminant = kernfold.KernelDiscriminantAnalysis(kernel=kernel, rank=20)
        discriminant.set_params(gamma=None).fit(X, y)
        for model in (components, discriminant):
            assert rows_held(model) == (rows_in_it, 21 - rows_in_it)
            content = saved(model).getvalue()
            assert sum(row.tobytes() in content for row in X) == rows_in_it


def test_all_the_scores_of_a_linear_kernel_pca_give_the_rows_back():
    X, _, _ = groups()
    assert rows_held(kernfold.KernelPCA(2, kernel="linear").fit(X)) == (0, 0)
    model = kernfold.KernelPCA(4, kernel="linear").fit(X)
    assert_near(model.inverse_transform(model.eigenvectors_ * np.sqrt(model.eigenvalues_)), X)
    assert rows_held(model) == (len(X), 0)
    assert rows_held(model, compact=True) == (0, 0)
