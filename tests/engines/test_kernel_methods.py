"""Pre-images, novelty, the choice of gamma and kernel discriminants agree on every engine."""

import numpy as np
import pytest
from engine_inputs import to_numpy
from naive_kernels import rows
from numpy.testing import assert_allclose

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


def test_detector(engine):
    def fit(send):
        return kf.KernelPCADetector(3, cv=2).fit(send(X))

    assert_agree(engine, fit, decision_function=NEW, predict=3 * NEW, contributions=30 * NEW)


def test_kernel_discriminant(engine):
    def fit(send):
        return kf.KernelDiscriminantAnalysis(tol=1e-12).fit(send(X), send(Y))

    assert_agree(engine, fit, predict_proba=NEW, transform=NEW, predict=NEW)


def test_selection(engine):
    gammas = [0.001, 0.5, 500]
    found = kf.select_gamma(engine(X), engine(Y), gammas=gammas)
    assert_allclose(found.scores, kf.select_gamma(X, Y, gammas=gammas).scores)
    assert_allclose(kf.class_separability(engine(X), engine(Y)), kf.class_separability(X, Y))
