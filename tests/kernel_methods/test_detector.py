"""The novelty detector: its limit, its rate of false alarms, and what it blames."""

import numpy as np
import pytest
from kernel_methods.by_hand import Subspace, ring
from naive_kernels import rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernfold as kf

X = rows(120)


@pytest.mark.filterwarnings("ignore:.* rows are too few")
@parametrize_with_checks(
    # One check wants an alarm among 300 training rows, which draw fewer than the rate.
    [kf.KernelPCADetector(false_alarm_rate=0.05)],
    expected_failed_checks=lambda _: {"check_outliers_fit_predict": "it leaves each row out"},
)
def test_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("arguments", [{}, {"rank": 120}, {"memory_limit": "40kB"}])
def test_the_limit_comes_from_runs_of_rows_left_out(arguments):
    held_out = np.concatenate(
        [
            Subspace(np.delete(X, run, 0), 4, gamma=0.2).errors(X[run])
            for run in np.split(np.arange(120), 3)
        ]
    )
    model = kf.KernelPCADetector(4, gamma=0.2, false_alarm_rate=0.05, cv=3, **arguments).fit(X)
    # Six of a new row's 121 places lie above the sixth largest, and seven would be over 5%.
    assert -model.offset_ == pytest.approx(np.sort(held_out)[-6], abs=1e-6)
    errors = Subspace(X, 4, gamma=0.2).errors(new := 1.5 * rows(40, seed=1))
    assert_allclose(-model.score_samples(new), errors, atol=1e-6)
    assert_array_equal(model.predict(new), np.where(errors > -model.offset_, -1, 1))


def test_false_alarms_keep_their_rate_when_neighbours_in_time_are_alike():
    def process(n, seed):
        noise = np.random.default_rng(seed).standard_normal((n + 50, 10))
        return signal.lfilter([1], [1, -0.8], noise, axis=0)[50:]

    data, new = process(300, 0), process(3000, 1)
    in_order = kf.KernelPCADetector(false_alarm_rate=0.1).fit(data)
    shuffled = kf.KernelPCADetector(false_alarm_rate=0.1).fit(
        np.random.default_rng(0).permutation(data)
    )
    assert 0.04 < np.mean(in_order.predict(new) == -1) < 0.16
    assert np.mean(shuffled.predict(new) == -1) > 0.3


def test_too_few_rows_for_the_rate_is_a_warning():
    with pytest.warns(UserWarning, match="expect a rate of about 0.02. Give 100 rows") as caught:
        kf.KernelPCADetector().fit(X[:49])
    assert caught[0].filename == __file__


def test_linear_contributions_are_squared_residuals():
    pca, new = PCA(1).fit(X), rows(5, seed=1)
    wanted = (new - pca.inverse_transform(pca.transform(new))) ** 2
    assert_allclose(kf.KernelPCADetector(1, kernel="linear").fit(X).contributions(new), wanted)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", rbf_kernel])
@pytest.mark.parametrize("step", [3, 1e4])
def test_the_feature_that_moved_is_blamed(kernel, step, form):
    data = np.column_stack([ring(110), ring(110, seed=1)])
    model, faulty = kf.KernelPCADetector(kernel=kernel).fit(form(data)), data[:8].copy()
    faulty[:, 2] += step * np.sign(faulty[:, 2])
    blame = model.contributions(form(faulty))
    assert (model.predict(form(faulty)) == -1).all()
    assert (blame.argmax(axis=1) == 2).all()
    assert_allclose(blame.sum(axis=1), -model.score_samples(form(faulty)))


@pytest.mark.parametrize(("count", "kernel"), [(3, "linear"), (0.99, "linear"), (3, "cosine")])
def test_components_that_span_everything_warn_and_raise_no_alarm_from_rounding(count, kernel):
    with pytest.warns(UserWarning, match="no row will ever raise an alarm") as caught:
        model = kf.KernelPCADetector(count, kernel=kernel).fit(X)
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
        *[("statistic", "T2"), ("cv", "loo"), ("cv", [([0, 1, 2], [2, 3])]), ("cv", [([0], [1])])],
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(argument, value):
    model = kf.KernelPCADetector().fit(X)
    before = model.offset_
    with pytest.raises(kf.InvalidParameterError) as caught:
        model.set_params(**{argument: value}).fit(2 * X)
    assert (caught.value.name, model.offset_) == (argument, before)


def test_fewer_rows_than_runs():
    with pytest.raises(kf.InvalidInputError, match="at least 5 rows; got 4"):
        kf.KernelPCADetector().fit(X[:4])
