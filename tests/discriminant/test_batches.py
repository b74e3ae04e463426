"""Weights, batches and the merging of moments."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_gaussians import assert_near, class_means, groups, problems
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import kernfold
from kernfold import LDA, QDA, InvalidInputError, InvalidParameterError, NotFittedError
from kernfold._backends import class_moments

models = st.builds(
    lambda kind, shrinkage, target: kind(shrinkage=shrinkage, shrinkage_target=target, ridge=0.01),
    st.sampled_from([LDA, QDA]),
    st.sampled_from([None, 0.2, "auto"]),
    st.sampled_from(["identity", "diagonal"]),
)
X, Y, NEW = groups()


@given(problems(), models)
def test_a_weight_is_a_count(problem, model):
    X, y, new = problem
    weights = np.argsort(np.argsort(y, kind="stable")) % 3
    want = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_log_proba(new)
    X = np.where(weights[:, None] > 0, X, 1e200)
    assert_near(model.fit(X, y, sample_weight=weights).predict_log_proba(new), want, 1e-8)


@given(problems(), models, st.sets(st.integers(1, 60), max_size=5), st.booleans(), st.booleans())
def test_any_split_gives_the_model_of_one_fit(problem, model, cuts, by_class, is_sparse):
    X, y, new = problem
    want = clone(model).fit(X, y).predict_log_proba(new)
    model = clone(model)
    order = np.argsort(-y) if by_class else np.arange(len(y))
    for rows in np.split(order, sorted(cut for cut in cuts if cut < len(y))):
        model.partial_fit(sparse.csr_array(X[rows]) if is_sparse else X[rows], y[rows])
    assert_near(model.predict_log_proba(new), want, 1e-8)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_batches_go_on_after_fit_and_load(kind, shrinkage, tmp_path):
    kind(shrinkage=shrinkage).fit(X[:50], Y[:50]).save(tmp_path / "model")
    got = kernfold.load(tmp_path / "model").partial_fit(X[50:], Y[50:])
    assert_near(got.predict_proba(NEW), kind(shrinkage=shrinkage).fit(X, Y).predict_proba(NEW))


def test_the_model_waits_for_enough_rows_even_across_a_save(tmp_path):
    model = LDA().partial_fit(X[Y == 1], Y[Y == 1], classes=[0, 1, 2])
    model.save(tmp_path / "model")
    model = kernfold.load(tmp_path / "model")
    with pytest.raises(NotFittedError, match="Class 0 has only 0"):
        model.predict(NEW)
    assert_near(model.partial_fit(X[Y != 1], Y[Y != 1]).coef_, LDA().fit(X, Y).coef_)


def test_a_refused_batch_is_not_counted():
    model = LDA().partial_fit(X[:50], Y[:50], classes=[0, 1, 2])
    for rows, y in [(X[50:], Y[50:] + 1), (X[50:] * np.nan, Y[50:]), (X[50:, :2], Y[50:])]:
        with pytest.raises(InvalidInputError):
            model.partial_fit(rows, y)
    assert_near(model.partial_fit(X[50:], Y[50:]).coef_, LDA().fit(X, Y).coef_)


def test_batches_say_why_they_cannot_go_on(tmp_path):
    with pytest.raises(InvalidParameterError, match="all the rows"):
        LDA(shrinkage="cv").partial_fit(X, Y)
    with pytest.raises(InvalidParameterError, match="fourth moments"):
        LDA().fit(X, Y).set_params(shrinkage="auto").partial_fit(X, Y)
    LDA().fit(X, Y).save(tmp_path / "model", compact=True)
    with pytest.raises(InvalidInputError, match="compact"):
        kernfold.load(tmp_path / "model").partial_fit(X, Y)


@pytest.mark.parametrize("detail", ["pooled", "classes", "norms", "squares"])
@pytest.mark.parametrize("shift", [0, 3, 1e9])
def test_merged_moments_of_large_blocks(detail, shift):
    X, y, _ = groups((3000, 2500, 2000), 5)
    X = X + shift
    parts = [class_moments(X[s], y[s], None, 3, detail) for s in (slice(4000), slice(4000, None))]
    got = parts[0].merge(parts[1])
    X = X - shift
    Z = X - class_means(X, y)[y]
    assert_near((got.origins - shift) + got.offsets, class_means(X, y), 1e-12)
    assert_near(got.scatter.sum(axis=0), Z.T @ Z, 1e-12)
    if detail in ("norms", "squares"):
        assert got.fourth.sum() == pytest.approx(((Z**2).sum(axis=1) ** 2).sum(), rel=1e-12)


def test_an_unshifted_product_is_thrown_away_if_it_lost_digits():
    X, y, _ = groups((2048, 2048), 2)
    X[:, 1] = 1e6 + 1e-3 * X[:, 1]
    weights = np.ones(len(y))
    # The rows that the first guess looks at are the only ones near 0, and count for nothing.
    X[::64, 1] = 0
    weights[::64] = 1e-30
    want = sum(np.sum(y[weights == 1] == c) * X[(y == c) & (weights == 1), 1].var() for c in (0, 1))
    assert class_moments(X, y, weights, 2, "pooled").scatter[0, 1, 1] == pytest.approx(want)


@pytest.mark.parametrize("model", [LDA(), LDA(shrinkage="cv"), QDA(shrinkage="auto")], ids=str)
def test_threads_change_no_bit(model):
    X, y, new = groups((20_000, 15_000, 18_000), 8)
    one, three = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.predict_log_proba(new), three.predict_log_proba(new))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_a_first_batch_of_no_weight_adds_nothing(kind):
    X, y, new = groups()
    model = kind().partial_fit(X[:5] + 9, y[:5], sample_weight=np.zeros(5)).partial_fit(X, y)
    assert_near(model.predict_log_proba(new), kind().fit(X, y).predict_log_proba(new))
