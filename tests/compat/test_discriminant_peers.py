"""compat's LDA and QDA beside scikit-learn's, attribute by attribute."""

import inspect
import tracemalloc

import numpy as np
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_gaussians import assert_near, assert_same_axes, groups, problems
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import discriminant_analysis as peer
from sklearn.base import clone
from sklearn.covariance import OAS
from sklearn.utils.estimator_checks import check_estimator

from kernfold import MemoryLimitError, compat

LDA = "LinearDiscriminantAnalysis"
QDA = "QuadraticDiscriminantAnalysis"
current = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9),
    reason="compat follows scikit-learn 1.9, whose divisors and QDA differ from those of 1.6",
)
layouts = st.sampled_from([np.asarray, sparse.csr_array])
shrunk = st.sampled_from(
    [{"shrinkage": 0.3}, {"shrinkage": 1}, {"shrinkage": "auto"}, {"covariance_estimator": OAS()}]
)
solvers = st.sampled_from(["lsqr", "eigen"])
UP_TO_SIGN = {(LDA, "scalings_"), (QDA, "rotations_")}


def public(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in [*names, "covariance_"] if hasattr(model, name)}


def compare(name, arguments, X, y, new, layout=np.asarray, tol=1e-7):
    ours = getattr(compat, name)(**arguments)
    theirs = getattr(peer, name)(**arguments)
    try:
        theirs.fit(X, y)
    except np.linalg.LinAlgError:
        with pytest.raises(np.linalg.LinAlgError):
            ours.fit(layout(X), y)
        return
    got = public(ours.fit(layout(X), y))
    want = public(theirs)
    assert got.keys() == want.keys()
    for key in want:
        assert type(got[key]) is type(want[key]), key
        assert np.asarray(got[key]).dtype == np.asarray(want[key]).dtype, key
        if (name, key) not in UP_TO_SIGN:
            assert_near(got[key], want[key], tol)
    if name == QDA:  # tied eigenvalues leave their axes open, but not the matrix that they make
        products = [np.array(m.rotations_) * np.array(m.scalings_)[:, None] for m in (ours, theirs)]
        assert_near(
            products[0] @ np.array(ours.rotations_).mT,
            products[1] @ np.array(theirs.rotations_).mT,
            tol,
        )
    elif theirs.solver != "lsqr":
        k = theirs.transform(new).shape[1]
        assert ours.scalings_.shape == theirs.scalings_.shape
        assert_same_axes(ours.scalings_[:, :k], theirs.scalings_[:, :k], tol)
        assert_same_axes(ours.transform(layout(new)), theirs.transform(new), tol)
        assert ours.transform(new).dtype == theirs.transform(new).dtype
        assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out()[:k])
    for method in ("decision_function", "predict_proba"):
        got = getattr(ours, method)(layout(new))
        want = getattr(theirs, method)(new)
        assert got.dtype == want.dtype
        assert_near(got, want, 10 * tol)
    assert_array_equal(ours.predict(new), theirs.predict(new))


def with_priors(arguments, y, given):
    weights = np.arange(1.0, y.max() + 2)
    return {**arguments, "priors": weights / weights.sum() if given else None}


@current
@given(problems(), st.booleans(), st.booleans(), st.sampled_from([1e-4, 0.3]), layouts)
def test_lda_svd(problem, priors, store, tol, layout):
    arguments = {"store_covariance": store, "tol": tol, "n_components": 1 if store else None}
    compare(LDA, with_priors(arguments, problem[1], priors), *problem, layout)


@given(problems(sizes=(10, 25), widths=(1, 8)), solvers, st.booleans(), layouts)
def test_lda_unshrunk(problem, solver, priors, layout):
    compare(LDA, with_priors({"solver": solver}, problem[1], priors), *problem, layout)


@settings(max_examples=80)
@given(problems(sizes=(4, 15)), solvers, shrunk, st.booleans(), st.booleans(), layouts)
def test_lda_shrunk(problem, solver, arguments, priors, constant, layout):
    X, y, new = problem
    if constant:
        X = np.c_[X, np.full(len(X), 2.0)]
        new = np.c_[new, new[:, 0]]
    compare(LDA, with_priors({"solver": solver, **arguments}, y, priors), X, y, new, layout)


@current
@given(problems(widths=(1, 8)), st.sampled_from([0, 0.2]), st.booleans(), st.booleans(), layouts)
def test_qda_svd(problem, reg_param, store, priors, layout):
    arguments = {"reg_param": reg_param, "store_covariance": store}
    compare(QDA, with_priors(arguments, problem[1], priors), *problem, layout)


@current
@given(problems(widths=(1, 12)), shrunk | st.just({}), layouts)
def test_qda_eigen(problem, arguments, layout):
    compare(QDA, {"solver": "eigen", "store_covariance": True, **arguments}, *problem, layout)


@current
@pytest.mark.parametrize("sizes", [(30, 40), (30, 40, 35)])
@pytest.mark.parametrize(
    ("name", "solver"), [(LDA, "svd"), (LDA, "lsqr"), (LDA, "eigen"), (QDA, "svd"), (QDA, "eigen")]
)
def test_float32(name, solver, sizes):
    X, y, new = groups(sizes)
    compare(name, {"solver": solver}, X.astype("f4"), y, new.astype("f4"), tol=1e-4)


@current
@pytest.mark.filterwarnings("ignore:Only one sample")
@pytest.mark.parametrize(
    "arguments", [{}, {"solver": "eigen"}, {"solver": "lsqr", "shrinkage": "auto"}], ids=str
)
def test_a_class_of_one_row(arguments):
    compare(LDA, arguments, *groups((20, 1, 25)))


@current
@pytest.mark.parametrize("name", [LDA, QDA])
def test_signatures(name):
    def defaults(kind):
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    assert defaults(getattr(compat, name)) == defaults(getattr(peer, name))


@pytest.mark.parametrize("d", [6, 50])
def test_lsqr_gives_the_shortest_solution_of_a_singular_system(d):
    X, y, _ = groups((10, 12, 9), d)
    X[:, 0] = 5 * X[:, 1] + y
    X[:, 3] = 1
    model = compat.LinearDiscriminantAnalysis("lsqr").fit(X, y)
    assert_near(model.coef_, model.means_ @ np.linalg.pinv(model.covariance_, 1e-10))


@pytest.mark.parametrize(
    "model",
    [
        compat.LinearDiscriminantAnalysis(),
        compat.LinearDiscriminantAnalysis("lsqr"),
        compat.LinearDiscriminantAnalysis("eigen"),
        compat.LinearDiscriminantAnalysis("eigen", "auto"),
        compat.QuadraticDiscriminantAnalysis(),
        compat.QuadraticDiscriminantAnalysis(solver="eigen"),
    ],
    ids=str,
)
def test_a_timestamp_costs_no_digits(model):
    X, y, new = groups()
    want = clone(model).fit(X, y).predict_proba(new)
    for unit in (1, 1e7):
        stamped, later = (rows * [1, unit, 1, 1] + [0, 1.7e9, 0, 0] for rows in (X, new))
        assert_near(model.fit(stamped, y).predict_proba(later), want, 1e-5)


def test_a_timestamp_beside_collinear_columns():
    X, y, new = groups()
    want = compat.LinearDiscriminantAnalysis("lsqr").fit(X, y).predict_proba(new)
    X, new = (np.c_[1e7 * Z[:, 0] + 1.7e9, Z[:, 1:], 1 - Z[:, 1]] for Z in (X, new))
    assert_near(compat.LinearDiscriminantAnalysis("lsqr").fit(X, y).predict_proba(new), want, 1e-7)


@pytest.mark.parametrize("arguments", [{}, {"solver": "lsqr", "shrinkage": "auto"}], ids=str)
def test_wide_data_needs_no_square_matrix(arguments):
    X, y, _ = groups((20, 20), 20_000)
    tracemalloc.start()
    try:
        inspect.getmembers(compat.LinearDiscriminantAnalysis(**arguments).fit(X, y))
        assert tracemalloc.get_traced_memory()[1] < 8 * X.nbytes
    finally:
        tracemalloc.stop()


def test_a_covariance_that_cannot_fit_in_memory_is_refused():
    X = sparse.eye_array(10, 1_000_000, format="csr")
    model = compat.LinearDiscriminantAnalysis("lsqr", 0.1).fit(X, np.arange(10) % 2)
    with pytest.raises(MemoryLimitError, match="1,000,000 × 1,000,000"):
        _ = model.covariance_


@pytest.mark.parametrize("d", [4, 200])
def test_a_second_fit_forgets_the_covariance(d):
    X, y, _ = groups(d=d)
    model = compat.LinearDiscriminantAnalysis("lsqr").fit(X, y)
    first = model.covariance_
    assert_near(model.fit(2 * X, y).covariance_, 4 * first)
    assert not hasattr(model.set_params(solver="svd").fit(X, y), "covariance_")


# In 1.6 a check has a class with fewer rows than features, which QDA has refused since.
@pytest.mark.parametrize("name", [LDA, pytest.param(QDA, marks=current)])
def test_check_estimator(name):
    results = check_estimator(getattr(compat, name)(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}
