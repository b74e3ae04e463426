"""Kernel objects as arguments: searches, columns by name, and callables."""

import numpy as np
import pandas as pd
import pytest
from kernel_cases import BITS, COUNTS, REAL, assert_same_axes, principal, tanimoto
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV

import kernfold as kf
from kernfold.kernels import RBF, Distance, Function, Linear, Matern, Tanimoto

each, X = pytest.mark.parametrize, REAL[:100]
Y = np.linalg.norm(X - 3, axis=1) > 1.5
ESTIMATORS = [kf.KernelPCA, kf.KernelPCADetector, kf.KernelDiscriminantAnalysis]
FRAME = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(f=Y, g=BITS[:100, 0] > 0)
MIXED = RBF(0.2).on(["b", "a"]) + Tanimoto().on(["f", "g"])


@each("kind", ESTIMATORS)
def test_set_params_reaches_every_part_and_changes_no_object(kind):
    process = gp.RBF(1.0)
    model = kind(kernel=2 * Matern(0.2) + Function(process))
    model.set_params(kernel__gamma=0.7, kernel__k1__factor=3, kernel__k1__kernel__nu=2.5)
    model.set_params(kernel__k2__function__length_scale=4.0)
    assert model.kernel == 3 * Matern(0.7, 2.5) + Function(gp.RBF(4.0))
    assert model.get_params()["kernel__k1__kernel__gamma"] == 0.7
    assert model.set_params(kernel=process, kernel__length_scale=2.0).kernel == gp.RBF(2.0)
    assert process == gp.RBF(1.0)


@each("kernel", ["matern", Tanimoto(), RBF() + Matern()])
def test_an_argument_that_the_kernel_lacks_is_named(kernel):
    with pytest.raises(kf.InvalidParameterError, match="no argument 'gamma'"):
        kf.KernelPCA(kernel=kernel).set_params(kernel__gamma=1)


def test_a_search_over_a_kernel_object_is_that_over_its_name():
    def scores(kernel, name):
        model = kf.KernelDiscriminantAnalysis(kernel=kernel)
        search = GridSearchCV(model, {name: [0.01, 3]}, cv=2, scoring="neg_log_loss", refit=False)
        return search.fit(X, Y).cv_results_["mean_test_score"]

    assert_allclose(found := scores(Matern(), "kernel__gamma"), scores("matern", "gamma"))
    assert np.ptp(found) > 0.01


@each("kernel", [RBF(0.2), pairwise.rbf_kernel])
@each("kind", ESTIMATORS)
@pytest.mark.filterwarnings("error", "ignore:.* rows are too few")
def test_a_gamma_that_has_no_effect_draws_a_warning(kind, kernel):
    kind(kernel=kernel).fit(X, Y)
    with pytest.warns(UserWarning, match="no effect.*kernel__gamma"):
        kind(kernel=kernel, gamma=3.0).fit(X, Y)


def test_columns_go_by_name_position_or_mask():
    def formula(A, B):
        return pairwise.rbf_kernel(A[:, :2], B[:, :2], 0.2) + tanimoto(A[:, 3:], B[:, 3:])

    rows = FRAME.to_numpy(float)
    scores = principal(formula, rows, rows[:9])[2]
    for kernel in (MIXED, RBF(0.2).on(slice(2)) + Tanimoto().on(FRAME.dtypes == "bool")):
        assert_same_axes(kf.KernelPCA(3, kernel=kernel).fit(FRAME).transform(FRAME[:9]), scores)
        assert_allclose(kernel(FRAME), formula(rows, rows), atol=1e-12)


@each(
    "mistake, cause",
    [
        (lambda: kf.KernelPCA(kernel=MIXED).fit(X), "no names"),
        (lambda: kf.KernelPCA(kernel=MIXED).fit(FRAME.drop(columns="g")), "column 'g'"),
        (lambda: RBF().on([8])(X), "only 8 columns"),
        (lambda: RBF().on([True, False])(X), "each of the 8 columns"),
        (lambda: RBF().on([False]), "some positions"),
        (lambda: RBF().on([0.5]), "some positions"),
        (lambda: MIXED(FRAME, FRAME.iloc[:, ::-1]), "order"),
        (lambda: RBF()(X, X[:, :2]), "same features"),
        (lambda: -1 * RBF(), "above 0"),
        (lambda: RBF() * pairwise.rbf_kernel, "Function"),
        (lambda: Linear() + Distance("precomputed"), "not precomputed"),
        (lambda: Distance("precomputed")(X), "no formula"),
        (lambda: Matern(nu=1), "0.5, 1.5 or 2.5"),
        (lambda: kf.KernelPCA(kernel="braycurtis").fit(X), "Distance"),
        (lambda: kf.select_gamma(X, kernel="tanimoto"), "single gamma"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(kf.KernfoldError, match=cause):
        mistake()


@each("solver", ["dense", "lanczos"])
@each(
    "function",
    [
        *pairwise.kernel_metrics().values(),
        gp.Matern(2.0, nu=0.8),
        gp.RationalQuadratic(),
        gp.DotProduct() ** 2,
        2 * gp.RBF(np.arange(1, 13)) + gp.WhiteKernel(0.1),
        gp.PairwiseKernel(metric="chi2"),
    ],
)
def test_the_kernels_of_scikit_learn_work_as_callables(function, solver):
    rows = COUNTS[10:50] / 5
    rows.setflags(write=False)
    model = kf.KernelPCA(3, kernel=function, eigen_solver=solver).fit(rows)
    scores = principal(function, rows.copy(), rows[:9].copy())[2]
    assert_same_axes(model.transform(rows[:9]), scores)


def test_a_callable_that_takes_no_sparse_rows_gets_a_hint():
    with pytest.raises(ValueError, match="toarray"):
        kf.KernelPCA(kernel=gp.RBF()).fit(sparse.csr_array(X))


def test_only_a_function_that_is_definite_may_say_so_and_take_a_rank():
    model = kf.KernelPCA(3, kernel=Function(gp.RBF(3.0), definite=True), rank=60).fit(X)
    values, report = principal(gp.RBF(3.0), X, X)[0], model.solve_report_
    assert report.rank == 60
    assert np.abs(model.eigenvalues_ - values).max() / values[0] <= report.estimate < 0.01
    for kernel in (gp.RBF(3.0), Function(lambda A, B: cdist(A, B) + 1, definite=True)):
        with pytest.raises(kf.InvalidParameterError, match="definite=True"):
            kf.KernelPCA(kernel=kernel, rank=20).fit(X)
