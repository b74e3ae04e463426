"""Discriminant analysis by the plain formulas, and data to try it on."""

import numpy as np
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax


def groups(sizes=(30, 45, 35), d=4, seed=0):
    """Overlapping classes with correlated features and unequal spreads, shuffled, and new rows."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    noise = rng.normal(size=(len(y), d)) * (1 + y[:, None] / 4)
    X = noise + 0.4 * np.roll(noise, 1, axis=1) + rng.normal(size=(len(sizes), d))[y]
    return X, y, 1.5 * rng.normal(size=(12, d))


def problems(sizes=(3, 25), widths=(1, 40), classes=(2, 4)):
    """A strategy of `groups`, both tall and wide."""
    counts = st.lists(st.integers(*sizes), min_size=classes[0], max_size=classes[1])
    return st.builds(groups, counts, st.integers(*widths), st.integers(0, 2**20))


def assert_near(got, want, tol=1e-9):
    """Equal in shape, and in value relative to the largest entry."""
    assert np.shape(got) == np.shape(want)
    assert_allclose(got, want, rtol=0, atol=tol * np.abs(want).max(initial=0), equal_nan=False)


def assert_same_axes(got, want, tol=1e-8):
    assert np.shape(got) == np.shape(want)
    assert_near(got * np.sign((got * want).sum(axis=0)), want, tol)


def class_means(X, y):
    return np.array([X[y == label].mean(axis=0) for label in np.unique(y)])


def blended(X, y, pooling=1.0):
    """Each class's covariance, blended with the pooled one."""
    own = [np.atleast_2d(np.cov(X[y == label].T)) for label in np.unique(y)]
    freedoms = np.unique(y, return_counts=True)[1] - 1
    pooled = np.average(own, axis=0, weights=freedoms)
    return [(1 - pooling) * one + pooling * pooled for one in own]


def additions(X, y, pooling=1.0, shrinkage=None, shrinkage_target="identity", ridge=1e-6):
    """What shrinkage and the ridge add to each class's covariance."""
    floor = ridge * np.maximum(blended(X, y)[0].diagonal(), X.var(axis=0, ddof=1) / 1000)
    spreads = [one.diagonal() for one in blended(X, y, pooling)]
    targets = [v if shrinkage_target == "diagonal" else v.mean() for v in spreads]
    return [np.diag((shrinkage or 0) * target + floor) for target in targets]


def covariances(X, y, pooling=1.0, shrinkage=None, added=None, **rest):
    added = additions(X, y, pooling, shrinkage, **rest) if added is None else added
    keep = 1 - (shrinkage or 0)
    return [keep * one + more for one, more in zip(blended(X, y, pooling), added, strict=True)]


def log_posteriors(X, y, new, priors=None, **options):
    priors = np.unique(y, return_counts=True)[1] if priors is None else priors
    scores = []
    for mean, sigma in zip(class_means(X, y), covariances(X, y, **options), strict=True):
        gaps = new - mean
        distances = (gaps * np.linalg.solve(sigma, gaps.T).T).sum(axis=1)
        scores.append(-(distances + np.linalg.slogdet(sigma)[1]) / 2)
    return log_softmax(np.transpose(scores) + np.log(priors), axis=1)
