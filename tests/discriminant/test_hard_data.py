"""Columns and shapes that break the plain formulas."""

import functools

import numpy as np
import pytest
from memory import peak_bytes
from naive_gaussians import assert_near, groups, log_posteriors
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

from kernfold import LDA, QDA, ComputationError, MemoryLimitError, NonFiniteError

MODELS = [
    LDA(),
    LDA(solver="eigen"),
    LDA(solver="lsqr"),
    LDA(shrinkage="auto", shrinkage_target="diagonal"),
    LDA(shrinkage="cv", shrinkage_target="diagonal"),
    QDA(),
    QDA(shrinkage="auto", shrinkage_target="diagonal", pooling=0.5),
]
SHAPES = {
    "small": ((30, 45, 35), 4),
    "tall": ((3000, 2000, 1500), 4),
    "long": ((9000, 7000, 5000), 4),
    "wide": ((8, 9, 7), 60),
}
CHANGES = {
    "constant": lambda X: np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))],
    "timestamp": lambda X: X + 1.7e9 * (np.arange(X.shape[1]) % 2),
    "units": lambda X: X * np.resize([1e9, 1, 1e-9], X.shape[1]),
}


@functools.cache
def unchanged(shape):
    """Return a table, its classes, new rows, and each model's log posteriors of those."""
    X, y, new = groups(*SHAPES[shape])
    X = np.round(X * 2**20) / 2**20
    new = np.round(new * 2**20) / 2**20
    return X, y, new, [clone(model).fit(X, y).predict_log_proba(new) for model in MODELS]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shape", SHAPES)
def test_what_should_change_nothing(shape, change, layout):
    X, y, new, wanted = unchanged(shape)
    alter = CHANGES[change]
    for model, want in zip(map(clone, MODELS), wanted, strict=True):
        got = model.fit(layout(alter(X)), y).predict_log_proba(layout(alter(new)))
        assert_near(got, want, 1e-7)


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_column_that_is_constant_in_each_class_separates_them(model, shape):
    X, y, _ = groups(*SHAPES[shape])
    X = np.c_[X, 0.1 * y + 0.3]
    assert clone(model).fit(X, y).score(np.c_[0 * X[:, :-1], X[:, -1]], y) == 1


@pytest.mark.parametrize("d", [5, 400])
def test_a_cell_that_is_not_finite_is_found_in_a_long_table(d):
    n = 2_000_000 // d
    X = np.random.default_rng(0).standard_normal((n, d))
    y = np.arange(n) % 3
    for value in (np.nan, np.inf, -np.inf):
        X[n - 7, 3] = value
        for model in (LDA(), LDA(shrinkage="auto"), QDA()):
            with pytest.raises(NonFiniteError, match=f"row {n - 7}, column 3"):
                model.fit(X, y)


@pytest.mark.parametrize("d", [12, 330])
def test_a_long_table_gives_the_formula(d):
    y = np.arange(36_000) % 3
    X = np.random.default_rng(0).standard_normal((len(y), d)) + 0.1 * y[:, None]
    X = np.round(X * 2**20) / 2**20
    want = log_posteriors(X, y, X[:50])
    for offset in (0, 1e6):
        assert_near(LDA().fit(X + offset, y).predict_log_proba(X[:50] + offset), want, 1e-8)


@pytest.mark.parametrize("d", [100, 330])
def test_a_long_table_by_columns_is_not_copied(d):
    X = np.random.default_rng(0).random((d, 100_000)).T
    assert peak_bytes(lambda: LDA(n_jobs=2).fit(X, np.arange(len(X)) % 3)) < X.nbytes / 8


def test_qda_on_variances_that_span_ten_decades():
    X, y = load_breast_cancer(return_X_y=True)
    want = log_posteriors(X / X.std(axis=0), y, X / X.std(axis=0), pooling=0)
    assert_near(QDA().fit(X, y).predict_log_proba(X), want, 1e-8)


def test_a_singular_class_without_a_ridge_is_named():
    X, y, _ = groups()
    X[y == 1, 0] = 2
    with pytest.raises(ComputationError, match="class 'b' is singular"):
        QDA(ridge=0).fit(X, np.array(list("abc"))[y])


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("d", [3, 200])
def test_without_any_variation_the_priors_decide(kind, d):
    y = np.arange(20) % 4 > 0
    for shrinkage in (None, "auto", "cv"):
        model = kind(shrinkage=shrinkage).fit(np.full((20, d), 0.1), y)
        assert_near(model.predict_proba(np.ones((1, d))), [[0.25, 0.75]])


@pytest.mark.parametrize(("factor", "word"), [(1e160, "large"), (1e-160, "small")])
def test_values_whose_squares_leave_floating_point(factor, word):
    X, y, _ = groups()
    with pytest.raises(ComputationError, match=f"column 2 .* so {word}"):
        LDA().fit(X * [1, 1, factor, 1], y)


def test_a_row_whose_distances_overflow_is_not_given_the_first_class():
    X, y, new = groups()
    with pytest.raises(ComputationError, match="overflows"):
        QDA().fit(X, y).predict(1e200 * new)


def test_a_collapsed_axis_is_left_out_or_refused():
    X, y, _ = groups()
    X -= LDA().fit(X, y).means_[y] - y[:, None]
    assert LDA().fit(X, y).n_components_ == 1
    with pytest.raises(ComputationError, match="n_components=None"):
        LDA(2).fit(X, y)


def test_a_prior_of_zero_rules_a_class_out():
    X, y, _ = groups()
    for kind in (LDA, QDA):
        assert_array_equal(kind(priors=[1, 0, 1]).fit(X, y).predict_proba(X)[:, 1], 0)
        for priors in ([0, 1], [1, 0]):
            assert_array_equal(kind(priors=priors).fit(X, y > 0).predict_proba(X[:1]), [priors])


@pytest.mark.parametrize("shrinkage", [None, "auto", "cv"])
def test_wide_data_needs_no_square_matrix(shrinkage):
    X, y, _ = groups((20, 20), 20_000)
    assert peak_bytes(lambda: LDA(shrinkage=shrinkage).fit(X, y).predict(X)) < 8 * X.nbytes


def test_tall_data_is_not_copied():
    X = np.random.default_rng(0).random((400_000, 30), np.float32)
    y = np.arange(400_000) % 3
    assert peak_bytes(lambda: LDA(n_jobs=1).fit(X, y).predict(X)) < X.nbytes / 3


@pytest.mark.parametrize("shape", [(300, 100_000), (100_000, 300)])
def test_sparse_data_stays_sparse(shape):
    X = sparse.random_array(
        shape, density=1e-3, format="csr", random_state=np.random.default_rng(0)
    )
    y = np.arange(shape[0]) % 2
    assert peak_bytes(lambda: LDA(n_jobs=1).fit(X, y).transform(X)) < np.prod(shape) * 8 / 5


def test_sparse_data_that_is_large_both_ways_is_refused_at_once():
    for shape in [(1_000_000, 2_000_000), (2_000_000, 1_000_000)]:
        with pytest.raises(MemoryLimitError, match="1,000,000 × 1,000,000"):
            LDA().fit(sparse.eye_array(*shape, format="csr"), np.arange(shape[0]) % 2)


def test_a_pooled_fit_holds_nothing_for_each_pair_of_classes():
    X, y, _ = groups((3,) * 1000, 2)
    assert peak_bytes(lambda: QDA(pooling=0.5).fit(X, y)) < 8 * 1000**2 / 3


def test_a_distant_class_costs_the_others_no_digits_when_rows_are_left_out():
    X, y, _ = groups()
    near, far = (X + gap * (y == 2)[:, None] for gap in (50, 1e7))
    found = (LDA(ridge=0).fit(rows, y).leave_one_out_proba(rows, y) for rows in (near, far))
    assert_near(*found, 1e-7)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_wide_class_of_identical_rows(layout):
    X, y, new = groups((4, 5, 6), 30)
    X[y == 0] = X[y == 0][0]
    found = QDA().fit(layout(X), y).predict_log_proba(new)
    assert_near(found, log_posteriors(X, y, new, pooling=0.0), 1e-7)
