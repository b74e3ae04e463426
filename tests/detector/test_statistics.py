"""The ridge leverage, the Mahalanobis distance and the lags, against their plain formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import tanimoto
from memory import peak_bytes
from naive_kernels import normal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors

import kernfold as kf
from kernfold._methods.sampling import sampled_positions

X, NEW = normal(120), 1.5 * normal(40, seed=1)


def detector(**arguments):
    return kf.KernelPCADetector(**{"false_alarm_rate": 0.1, **arguments})


def leverage(train, new, gamma):
    values = rbf_kernel(train, new, gamma)
    matrix = rbf_kernel(train, gamma=gamma) + 0.01 * np.eye(len(train))
    return -np.log((values * np.linalg.solve(matrix, values)).sum(0))


def mahalanobis(train, new):
    n, d = train.shape
    gaps = new - train.mean(0)
    plain = np.vecdot(gaps @ np.linalg.inv(np.cov(train.T)), gaps)
    return plain * (n - d - 2) * n / ((n + 1) * (n - 1))


def test_the_leverage_is_the_variance_of_a_gaussian_process():
    process = GaussianProcessRegressor(kernels.RBF(1.0), alpha=0.01, optimizer=None)
    deviations = process.fit(X, 0 * X[:, 0]).predict(NEW, return_std=True)[1]
    assert_allclose(-np.expm1(-detector(gamma=0.5).fit(X).leverage(NEW)), deviations**2, 1e-7)


def test_the_leverage_of_a_long_table_keeps_growing_far_out():
    data, new = normal(600), np.outer([1, 3, 6, 9], [1, 1, 1])
    assert_allclose(detector(gamma=0.5).fit(data).leverage(new), leverage(data, new, 0.5), 1e-6)


def test_both_limits_come_from_the_rows_left_out():
    data = np.random.default_rng(0).exponential(size=(120, 3)) ** 1.5  # with some rows far out
    held_out = np.empty((2, 120))
    for train, test in KFold(4).split(data):
        held_out[0, test] = leverage(data[train], data[test], 0.3)
        held_out[1, test] = mahalanobis(data[train], data[test])
    model = detector(gamma=0.3, cv=KFold(4)).fit(data)
    limits = np.array([[model.leverage_limit_], [model.mahalanobis_limit_]])
    assert_allclose(abs(held_out / limits - 1).min(1), 0, atol=1e-6)
    # Of a new row's 121 places, 12 are under 10%.
    assert (held_out > 0.999999 * limits).any(0).sum() == 12

    new = 6 * abs(NEW)
    multiples = ([leverage(data, new, 0.3), mahalanobis(data, new)] / limits).max(0)
    is_alarm = multiples > 1
    assert 5 < is_alarm.sum() < 35
    assert_array_equal(model.predict(new) < 0, is_alarm)
    assert_allclose(-model.score_samples(new)[is_alarm], multiples[is_alarm], 1e-6)
    assert_allclose(model.contributions(new).sum(1), -model.score_samples(new))


def test_the_blame_for_a_distance_is_what_putting_a_cell_right_would_gain():
    data = X @ normal(3, seed=2)
    precision = np.linalg.inv(np.cov(data.T))
    gains = ((NEW - data.mean(0)) @ precision) ** 2 / precision.diagonal()
    expected = gains / gains.sum(1, keepdims=True) * mahalanobis(data, NEW)[:, None]
    assert_allclose(
        detector().fit(data).contributions(NEW, statistic="mahalanobis"), expected, 1e-5
    )


def test_a_broken_total_and_a_constant_that_moves_are_alarms():
    def table(cells):
        return np.column_stack([cells, cells.sum(1), np.where(cells[:, 0] > 0, 0.3, 0.1 + 0.2)])

    model, usual = detector().fit(table(X)), table(0.3 * NEW)
    assert (model.predict(usual.astype(np.float32)) == 1).all()
    for column in (3, 4):
        assert (model.predict(usual + 0.01 * np.eye(5)[column]) == -1).all()


def test_a_linear_detector_sees_a_move_along_its_component():
    line = normal(500, 2) * [3, 0.1]
    model = kf.KernelPCADetector(1, kernel="linear").fit(line)
    assert model.predict([[2, 0], [30, 0], [0, 1]]).tolist() == [1, -1, -1]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(-8, 8), st.floats(-1e4, 1e4))
def test_neither_the_unit_nor_the_origin_matters(power, shift):
    moved = detector().fit((X + shift) * 10**power).score_samples((NEW + shift) * 10**power)
    assert_allclose(moved, detector().fit(X).score_samples(NEW), 1e-6)


@pytest.mark.parametrize("arguments", [{}, {"n_components": 4}, {"kernel": "cosine"}], ids=str)
def test_an_empty_fingerprint_is_novel_unless_normal_rows_are_empty_too(arguments):
    bits = normal(8, 64)[np.arange(160) % 8] + 0.4 * normal(160, 64, seed=1) > 0.8
    model = detector(**{"kernel": "tanimoto", "cv": KFold(2), **arguments})
    assert model.fit(bits).predict(np.zeros((1, 64))).tolist() == [-1]
    bits[::5] = False
    assert model.fit(bits).predict(np.zeros((1, 64))).tolist() == [1]


def test_tanimotos_leverage():
    bits, new = np.split(normal(130, 30) > 0, [120])
    values = tanimoto(1.0 * bits, 1.0 * new)
    matrix = tanimoto(1.0 * bits, 1.0 * bits) + 0.01 * np.eye(120)
    expected = -np.log((values * np.linalg.solve(matrix, values)).sum(0))
    model = detector(kernel="tanimoto").fit(sparse.csr_array(bits))
    assert_allclose(model.leverage(sparse.csr_array(new)), expected)


@pytest.mark.filterwarnings("ignore:With lags=2, none")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_lags_are_the_earlier_rows_side_by_side(form):
    def by_hand(table):
        return np.hstack([table[(np.arange(len(table)) - lag).clip(0)] for lag in range(3)])

    model = detector(gamma=0.1, lags=2).fit(form(X))
    for new in (NEW, NEW[:2], NEW[:1]):
        assert_allclose(model.leverage(form(new)), leverage(by_hand(X), by_hand(new), 0.1))
        assert_allclose(model.mahalanobis(form(new)), mahalanobis(by_hand(X), by_hand(new)))
    wide = detector(gamma=0.1).fit(by_hand(X)).contributions(by_hand(NEW), statistic="leverage")
    found = model.contributions(form(NEW), statistic="leverage")
    assert_allclose(found, wide.reshape(-1, 3, 3).sum(1))


def test_lags_see_a_change_of_rhythm():
    wave = np.sin(np.arange(700) / 3)[:, None] * [1, -1] + 0.05 * normal(700, 2)
    model = kf.KernelPCADetector(lags=2).fit(wave[:400])
    assert np.mean(model.predict(wave[400:]) < 0) < 0.03
    with pytest.warns(UserWarning, match="Give the rows before them"):
        model.predict(wave[:1])
    assert np.mean(model.predict(np.random.default_rng(0).permutation(wave[400:])) < 0) > 0.7


def spiral(n, seed, offset=0.0):
    turns = 1 + 2 * np.random.default_rng(seed).random(n)
    around = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    return (turns + offset)[:, None] * around + 0.05 * normal(n, 2, seed + 9)


def sensors(n, seed, fault=0.0):
    return (
        normal(n, 3, seed) @ normal(3, 20, 7)
        + 0.1 * normal(n, 20, seed + 9)
        + fault * np.eye(20)[0]
    )


@pytest.mark.parametrize("rank", [None, 200])
@pytest.mark.parametrize(("make", "change"), [(spiral, 0.2), (sensors, 0.4)])
def test_it_ranks_as_well_as_the_better_plain_method(make, change, rank):
    train, new = make(500, 0), np.r_[make(300, 1), make(300, 2, change)]
    is_novel = np.arange(600) >= 300
    neighbours = NearestNeighbors(n_neighbors=5).fit(train).kneighbors(new)[0].mean(1)
    best = max(roc_auc_score(is_novel, each) for each in (neighbours, mahalanobis(train, new)))
    scores = kf.KernelPCADetector(rank=rank).fit(train).score_samples(new)
    assert roc_auc_score(is_novel, -scores) > best - 0.025 > 0.8


def test_one_wild_row_does_not_widen_the_kernel():
    train = spiral(400, 0)
    train[0] = 1e9
    assert (kf.KernelPCADetector().fit(train).predict(spiral(100, 1, 0.5)) < 0).mean() > 0.9


def spectra(n, seed, noise=0.1):
    return normal(n, 5, seed) @ normal(5, 200, 7) + noise * normal(n, 200, seed + 9)


def test_a_wide_table_has_a_distance_under_a_ridge():
    train, new = spectra(60, 0), spectra(100, 1, noise=0.3)
    model = detector(cv=[(np.arange(30), np.arange(30, 60))]).fit(train)
    assert (model.predict(new) == -1).all()
    # The distance is that of a covariance with some ridge, which the fitted axes tell.
    fitted = model._mahalanobis_
    scaled = (new - fitted.mean) / fitted.scales
    own = (train[sampled_positions(60, None, 30, seed=0)] - fitted.mean) / fitted.scales
    largest = np.linalg.norm(own, 2) ** 2
    ridge = largest / np.linalg.norm(fitted.axes, 2) ** 2 - largest
    expected = ridge * np.vecdot(scaled @ np.linalg.inv(own.T @ own + ridge * np.eye(200)), scaled)
    assert_allclose(model.mahalanobis(new), expected, 1e-6)
    spiked = spectra(5, 2) + 3 * np.eye(200)[17]
    assert (model.contributions(spiked).argmax(1) == 17).all()


@pytest.mark.parametrize("shape", [(6000, 8), (700, 250)])
def test_a_fit_keeps_to_the_memory_limit(shape):
    data = normal(*shape)
    model = kf.KernelPCADetector(memory_limit="4MB", n_jobs=1)
    assert peak_bytes(lambda: model.fit(data).predict(data)) < 4e6
