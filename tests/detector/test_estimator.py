"""The novelty detector as an estimator, and what it blames."""

import numpy as np
import pytest
from kernel_methods.by_hand import Subspace, ring
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernfold as kf

X = rows(120)

pytestmark = pytest.mark.filterwarnings("ignore:.* rows are too few")


@parametrize_with_checks(
    [kf.KernelPCADetector()],
    expected_failed_checks=lambda _: {"check_outliers_fit_predict": "it leaves each row out"},
)
def test_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("arguments", [{}, {"rank": 120}, {"memory_limit": "40kB"}])
def test_the_limit_on_the_error_comes_from_groups_left_out(arguments):
    runs = np.split(np.arange(120), 3)
    held_out = [Subspace(np.delete(X, run, 0), 4, gamma=0.2).errors(X[run]) for run in runs]
    model = kf.KernelPCADetector(
        4, gamma=0.2, false_alarm_rate=0.05, statistic="error", **arguments
    )
    model.fit(X, groups=np.arange(120) // 40)
    # Six of a new row's 121 places lie above the sixth largest, and seven would be over 5%.
    assert -model.offset_ == pytest.approx(np.sort(held_out, None)[-6], abs=1e-6)
    errors = Subspace(X, 4, gamma=0.2).errors(new := 1.5 * rows(40, seed=1))
    assert_allclose(-model.score_samples(new), errors, atol=1e-6)
    assert_array_equal(model.predict(new), np.where(errors > -model.offset_, -1, 1))


def test_too_few_rows_for_the_rate_is_a_warning():
    with pytest.warns(UserWarning, match="expect a rate of up to 0.04. Give 200 rows") as caught:
        kf.KernelPCADetector().fit(X[:49])
    assert caught[0].filename == __file__


def test_linear_contributions_are_squared_residuals():
    pca, new = PCA(1).fit(X), rows(5, seed=1)
    wanted = (new - pca.inverse_transform(pca.transform(new))) ** 2
    model = kf.KernelPCADetector(1, kernel="linear").fit(X)
    assert_allclose(model.contributions(new, statistic="error"), wanted)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", rbf_kernel])
@pytest.mark.parametrize("step", [3, 1e4])
def test_the_feature_that_moved_is_blamed(kernel, step, form):
    data = np.column_stack([ring(110), ring(110, seed=1)])
    model, faulty = (
        kf.KernelPCADetector(kernel=kernel, cv=KFold(4)).fit(form(data)),
        data[:8].copy(),
    )
    faulty[:, 2] += step * np.sign(faulty[:, 2])
    blame = model.contributions(form(faulty))
    assert (model.predict(form(faulty)) == -1).all()
    assert (blame.argmax(axis=1) == 2).all()
    assert_allclose(blame.sum(axis=1), -model.score_samples(form(faulty)))


@pytest.mark.parametrize(("count", "kernel"), [(3, "linear"), (0.99, "linear"), (3, "cosine")])
def test_components_that_span_everything_warn_and_raise_no_alarm_from_rounding(count, kernel):
    with pytest.warns(UserWarning, match="no row will ever raise an alarm") as caught:
        model = kf.KernelPCADetector(count, kernel=kernel, statistic="error").fit(X)
    assert caught[0].filename == __file__
    assert (model.predict(rows(500, seed=1)) == 1).all()
    assert not model.contributions(X).any()


def test_a_saved_detector_gives_the_same_bits(tmp_path):
    model = kf.KernelPCADetector().fit(X)
    model.save(tmp_path / "model", compact=True)
    for method in ("decision_function", "contributions"):
        assert_array_equal(
            getattr(kf.load(tmp_path / "model"), method)(X), getattr(model, method)(X)
        )


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(("false_alarm_rate", rate) for rate in (0, 1, 5, "1%", np.nan)),
        *[("cv", 1), ("cv", 2.5), ("n_components", 121), ("kernel", "precomputed"), ("rank", 0)],
        *[("lags", -1), ("lags", 1.5), ("lags", 10**6), ("n_components", "all")],
        *[("statistic", "T2"), ("cv", "loo"), ("cv", [([0, 1, 2], [2, 3])]), ("cv", [([0], [1])])],
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(argument, value):
    model = kf.KernelPCADetector().fit(X)
    before = model.offset_
    with pytest.raises(kf.InvalidParameterError) as caught:
        model.set_params(**{argument: value}).fit(2 * X)
    assert (caught.value.name, model.offset_) == (argument, before)


@pytest.mark.parametrize(
    ("arguments", "watched"),
    [
        ({}, "leverage mahalanobis"),
        ({"kernel": "laplacian"}, "leverage mahalanobis"),
        ({"kernel": "chi2"}, "leverage"),
        ({"kernel": "tanimoto"}, "leverage"),
        ({"lags": 40}, "leverage mahalanobis"),
        ({"n_components": 3}, "error mahalanobis"),
        ({"kernel": "linear"}, "error mahalanobis"),
        ({"kernel": "cosine"}, "error t2"),
        ({"kernel": kf.kernels.RBF().on([0, 1])}, "error t2"),
    ],
    ids=str,
)
def test_what_is_watched(arguments, watched):
    model = kf.KernelPCADetector(**arguments).fit(abs(X))
    names = ["leverage", "error", "t2", "mahalanobis"]
    found = [name for name in names if getattr(model, f"{name}_limit_") is not None]
    assert found == watched.split()
    for name in {"leverage", "mahalanobis"} - set(found):
        with pytest.raises(kf.NotFittedError, match="This detector has no"):
            getattr(model, name)(abs(X))


def test_bits_have_no_mahalanobis_distance_and_the_leverage_has_no_components():
    model = kf.KernelPCADetector().fit(rows(120, 9) > 0)
    assert (model.mahalanobis_limit_, model.n_components_, model.solve_report_) == (None, 0, None)
    with pytest.raises(kf.NotFittedError, match="a number for n_components"):
        model.reconstruction_error(rows(2, 9))


def test_a_gamma_that_isolates_every_row_draws_a_warning():
    with pytest.warns(kf.BandwidthWarning, match="0 between most rows"):
        kf.KernelPCADetector(gamma=1e5).fit(X)


def test_a_kernel_on_some_columns_takes_no_lags():
    with pytest.raises(kf.InvalidParameterError, match="would not see their lags"):
        kf.KernelPCADetector(kernel=2 * kf.kernels.RBF().on([0]), lags=1).fit(X)


def test_fewer_rows_than_folds():
    with pytest.raises(kf.InvalidInputError, match="at least 5 rows; got 4"):
        kf.KernelPCADetector().fit(X[:4])
