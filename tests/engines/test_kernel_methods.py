"""Pre-images, novelty, the choice of gamma and kernel discriminants agree on every engine."""

import numpy as np
import pytest
from engine_inputs import to_numpy
from naive_kernels import rows
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.model_selection import KFold

import kernfold as kf

X, NEW = rows(110), rows(12, seed=1)
Y = (np.linalg.norm(X, axis=1) > 1.4).astype(int)


def assert_agree(engine, fit, **calls):
    here, there = fit(np.asarray), fit(engine)
    for method, values in calls.items():
        found = to_numpy(getattr(there, method)(engine(values)))
        assert_allclose(found, getattr(here, method)(values), atol=1e-5)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"kernel": "poly"},
        {"kernel": "cosine"},
        {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0},
    ],
    ids=["rbf", "poly", "cosine", "sigmoid"],
)
def test_preimages(engine, arguments):
    def fit(send):
        return kf.KernelPCA(3, **arguments).fit(send(X))

    scores = fit(np.asarray).transform(NEW)
    assert_agree(engine, fit, denoise=NEW, reconstruction_error=NEW, inverse_transform=scores)


@pytest.mark.parametrize("arguments", [{"n_components": 3}, {"lags": 2, "rank": 30}], ids=str)
def test_detector(engine, arguments):
    def fit(send):
        return kf.KernelPCADetector(false_alarm_rate=0.1, cv=KFold(2), **arguments).fit(send(X))

    assert_agree(engine, fit, decision_function=NEW, predict=3 * NEW, contributions=30 * NEW)


def test_the_detector_finds_a_process_and_its_outliers(engine):
    walk = signal.lfilter([1], [1, -0.8], X, axis=0)
    here, there = (kf.KernelPCADetector(false_alarm_rate=0.1) for _ in range(2))
    assert_allclose(to_numpy(there.fit_predict(engine(walk))), here.fit_predict(walk))
    assert there.run_length_ == here.run_length_ == 22


@pytest.mark.parametrize("kernel", ["rbf", "cosine"])
def test_both_statistics(engine, kernel):
    def detector():
        arguments = {"statistic": "both", "false_alarm_rate": 0.1, "cv": KFold(2)}
        return kf.KernelPCADetector(2, kernel=kernel, **arguments)

    here, there = detector(), detector()
    assert_allclose(to_numpy(there.fit_predict(engine(X))), here.fit_predict(X))
    for method in ("hotelling_t2", "score_samples", "contributions"):
        found = to_numpy(getattr(there, method)(engine(NEW)))
        assert_allclose(found, getattr(here, method)(NEW), atol=1e-5)


def test_kernel_discriminant(engine):
    def fit(send):
        return kf.KernelDiscriminantAnalysis(tol=1e-12).fit(send(X), send(Y))

    assert_agree(engine, fit, predict_proba=NEW, transform=NEW, predict=NEW)


@pytest.mark.parametrize(
    "model",
    [
        kf.KernelPCA(2, kernel=kf.kernels.Matern().on([0, 1]) * kf.kernels.Tanimoto()),
        kf.KernelPCA(2, kernel="cosine"),
        kf.KernelPCA(2, kernel="poly", degree=2),
        kf.KernelDiscriminantAnalysis(rank=20),
        kf.LDA(),
    ],
    ids=["product", "cosine", "poly", "discriminant", "lda"],
)
def test_explanations(engine, model):
    found, expected = kf.explain(model.fit(X, Y), engine(X)), kf.explain(model, X)
    assert_allclose(found.correlations, expected.correlations, atol=1e-9)
    assert_allclose(found.sensitivities, expected.sensitivities, atol=1e-9)


def test_selection(engine):
    gammas = [0.001, 0.5, 500]
    found = kf.select_gamma(engine(X), engine(Y), gammas=gammas)
    assert_allclose(found.scores, kf.select_gamma(X, Y, gammas=gammas).scores)
    assert_allclose(kf.class_separability(engine(X), engine(Y)), kf.class_separability(X, Y))
