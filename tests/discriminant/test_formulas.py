"""LDA and QDA against the plain formulas, on tall and wide data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_gaussians import (
    additions,
    assert_near,
    assert_same_axes,
    class_means,
    covariances,
    groups,
    log_posteriors,
    problems,
)
from numpy.testing import assert_array_equal
from scipy import linalg, sparse, stats
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_iris

from kernfold import LDA, QDA, ComputationError, InvalidInputError

solvers = st.sampled_from(["svd", "eigen", "lsqr"])
targets = st.sampled_from(["identity", "diagonal"])
options = st.fixed_dictionaries(
    {
        "shrinkage": st.sampled_from([None, 0.01, 0.5, 1.0]),
        "shrinkage_target": targets,
        "ridge": st.sampled_from([1e-6, 0.1]),
    }
)
poolings = st.sampled_from([0.0, 0.3, 1.0])
layouts = st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])


@given(problems(), options, solvers, layouts)
def test_lda_posteriors(problem, options, solver, layout):
    X, y, new = problem
    priors = np.arange(1, y.max() + 2)
    model = LDA(solver=solver, priors=priors, **options).fit(layout(X), y)
    want = log_posteriors(X, y, new, priors, **options)
    assert_near(model.predict_log_proba(layout(new)), want, 1e-6)
    textbook = LDA(solver=solver, priors=priors, centered=False, **options).fit(layout(X), y)
    assert_near(model.discriminant_scores(new), new @ textbook.coef_.T + textbook.intercept_)
    assert_array_equal(model.predict(new), want.argmax(axis=1))


@given(problems(), options, poolings, layouts)
def test_qda_posteriors(problem, options, pooling, layout):
    X, y, new = problem
    model = QDA(pooling=pooling, **options).fit(layout(X), y)
    want = log_posteriors(X, y, new, pooling=pooling, **options)
    assert_near(model.predict_log_proba(layout(new)), want, 1e-6)
    assert_near(model.predict_proba(new), np.exp(model.predict_log_proba(new)))


@given(problems(), options)
def test_axes_solve_the_generalised_eigenproblem(problem, options):
    X, y, new = problem
    model = LDA(**options).fit(X, y)
    priors = np.bincount(y) / len(y)
    gaps = class_means(X, y) - X.mean(axis=0)
    values, axes = linalg.eigh((gaps.T * priors) @ gaps, covariances(X, y, **options)[0])
    k = min(y.max(), X.shape[1])
    assert_same_axes(model.transform(new), (new - X.mean(axis=0)) @ axes[:, ::-1][:, :k], 1e-6)
    assert_near(model.explained_variance_ratio_, values[::-1][:k] / values.sum(), 1e-6)
    assert (model.scalings_.max(axis=0) >= -model.scalings_.min(axis=0)).all()


@pytest.mark.parametrize("solver", ["svd", "eigen", "lsqr"])
@pytest.mark.parametrize("d", [12, 60])
def test_without_a_ridge_a_singular_covariance_gets_its_pseudo_inverse(solver, d):
    X, y, _ = groups((8, 9, 7), d)
    X[:, 0] = X[:, 1] - X[:, 2]
    sigma = covariances(X, y, ridge=0)[0]
    units = np.outer(*2 * [np.sqrt(sigma.diagonal())])
    want = class_means(X, y) @ (np.linalg.pinv(sigma / units, 1e-10) / units)
    assert_near(LDA(solver=solver, ridge=0, centered=False).fit(X, y).coef_, want, 1e-8)


@given(problems(widths=(2, 60)), targets, layouts)
def test_ledoit_wolf(problem, target, layout):
    X, y, _ = problem
    Z = X - class_means(X, y)[y]
    want = ledoit_wolf_shrinkage(Z / Z.std(axis=0) if target == "diagonal" else Z, True)
    for kind in (LDA, QDA):
        model = kind(shrinkage="auto", shrinkage_target=target).fit(layout(X), y)
        assert model.shrinkage_ == pytest.approx(want, abs=1e-9)


def test_ledoit_wolf_from_a_second_pass_when_the_moments_would_be_large():
    X, y, _ = groups([3] * 220, 100)
    want = ledoit_wolf_shrinkage(X - class_means(X, y)[y], assume_centered=True)
    assert LDA(shrinkage="auto").fit(X, y).shrinkage_ == pytest.approx(want)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("d", [6, 70])
@pytest.mark.parametrize("target", ["identity", "diagonal"])
def test_the_cross_validated_curve_is_that_of_refitting(kind, d, target):
    X, y, _ = groups((20, 25, 15), d)
    X = X + 3 * np.random.default_rng(1).normal(size=X.shape) * np.linspace(0.1, 2, d)
    # On wide data the path has one ridge for all features, so it is exact only without one.
    shared = {"shrinkage_target": target, "ridge": 0.01 if d < len(y) else 0}
    model = kind(shrinkage="cv", **shared).fit(X, y)
    folds = np.argsort(np.argsort(y, kind="stable")) % 5
    for alpha, score in zip(model.cv_shrinkages_[::-4], model.cv_scores_[::-4], strict=True):
        plain = kind(shrinkage=alpha, **shared)
        hits = [plain.fit(X[folds != f], y[folds != f]).predict(X) == y for f in range(5)]
        assert score == pytest.approx(np.choose(folds, hits).mean())
    assert model.cv_scores_[model.cv_shrinkages_ == model.shrinkage_] == model.cv_scores_.max()
    assert model.cv_shrinkages_[[0, -1]] == pytest.approx([1e-8, 1])


@given(problems(sizes=(3, 7), widths=(1, 20)), options, st.none() | poolings, layouts)
def test_leave_one_out_equals_refitting(problem, options, pooling, layout):
    X, y, _ = problem
    model = LDA(**options) if pooling is None else QDA(pooling=pooling, **options)
    options = {**options, "pooling": 1.0 if pooling is None else pooling}
    held = {"added": additions(X, y, **options), "priors": np.bincount(y), **options}
    want = [
        log_posteriors(np.delete(X, i, 0), np.delete(y, i), X[[i]], **held)[0]
        for i in range(len(y))
    ]
    assert_near(model.fit(layout(X), y).leave_one_out_proba(layout(X), y), np.exp(want), 1e-6)


def test_leave_one_out_refuses_what_it_cannot_answer():
    X, y, _ = groups()
    with pytest.raises(InvalidInputError, match="exactly the rows"):
        LDA().fit(X, y).leave_one_out_proba(X + 0.1, y)
    X, y, _ = groups((5, 5), 30)
    with pytest.raises(ComputationError, match="shrinkage"):
        LDA(ridge=0).fit(X, y).leave_one_out_proba(X, y)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_reduced_rank_is_the_nearest_centroid_on_the_leading_axes(rank):
    X, y, _ = groups((30, 20, 25, 40), 5)
    model = LDA().fit(X, y)
    gaps = (model.transform(X)[:, None] - model.transform(model.means_))[..., :rank]
    want = (np.log(model.priors_) - (gaps**2).sum(axis=2) / 2).argmax(axis=1)
    assert_array_equal(LDA(1).fit(X, y).predict(X, rank=rank), want)


def test_wilks_test_of_one_feature_is_the_analysis_of_variance():
    X, y, _ = groups(d=1)
    summary = LDA().fit(X, y).summary()
    want = stats.f_oneway(*(X[y == c, 0] for c in range(3)))
    assert (summary.f, summary.p) == pytest.approx(tuple(want))
    assert (summary.df1, summary.df2) == (2, len(y) - 3)


def test_summary_of_iris():
    X, y = load_iris(return_X_y=True)
    model = LDA(ridge=0).fit(X, y)
    summary = model.summary()
    Z = X - class_means(X, y)[y]
    wilks = np.linalg.det(Z.T @ Z) / np.linalg.det(149 * np.cov(X.T))
    assert summary.wilks == pytest.approx(wilks)
    assert np.prod(1 - summary.canonical_correlations**2) == pytest.approx(wilks)
    deviations = np.sqrt((Z**2).sum(axis=0) / 147)
    assert_near(summary.standardized_coefficients, model.scalings_ * deviations[:, None])
    assert "F(8, 288.0) = 199.145" in str(summary)


def test_summary_says_why_there_is_no_test():
    X, y, _ = groups((5, 6), 50)
    summary = LDA().fit(X, y).summary()
    assert summary.wilks is summary.p is None
    assert "not valid" in str(summary)
    assert "30 of 50 features" in str(summary)
    X, y, _ = groups()
    assert "does not vary within" in LDA().fit(np.c_[X, y], y).summary().note


def test_summary_prints_labels_as_text():
    X, y, _ = groups()
    text = str(LDA().fit(X, np.array(["a\nb", "\x1b[2J", "c"])[y]).summary())
    assert "\x1b" not in text
    assert r"a\nb" in text
