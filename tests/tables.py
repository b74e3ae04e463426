"""Made-up tables with the habits of real ones, and the true error of a fit by the plain formula."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_swiss_roll


def heavy_tails(random, n):
    d = random.integers(3, 13)
    return (
        random.standard_t(3, (n, d)) * 0.7 ** np.arange(d) @ np.linalg.qr(random.random((d, d)))[0]
    )


def sorted_rows(random, n):
    X = make_swiss_roll(n, noise=0.3, random_state=random.integers(2**31))[0] / 6
    return X[X[:, 0].argsort()]


def duplicates(random, n):
    distinct = random.lognormal(0, 0.6, (n // 4, 5))
    return distinct[random.zipf(1.3, n) % len(distinct)]


def distant_groups(random, n):
    X, places = random.standard_normal((n, 4)) * [1, 0.8, 0.5, 0.3], random.permutation(n)
    for _ in range(random.integers(1, 6)):
        members, places = np.split(places, [int(10 ** random.uniform(0, 2.3))])
        X[members] = X[members] * random.choice([0.01, 0.5]) + 40 * random.standard_normal(4)
    return X


def counts(random, n):
    return np.log1p(random.poisson(np.exp(random.standard_normal((n, 2)) @ random.random((2, 9)))))


MADE_UP = [heavy_tails, sorted_rows, duplicates, distant_groups, counts]


def centred_matrix(X, gamma, kernel="rbf", weights=None):
    """Return S H K H S, where S² holds the weights, and the diagonal of S."""
    weights = np.ones(len(X)) if weights is None else weights
    matrix = cdist(*[X.astype(float)] * 2, "sqeuclidean" if kernel == "rbf" else "cityblock")
    np.exp(np.multiply(matrix, -gamma, out=matrix), out=matrix)
    means, roots = matrix @ weights / weights.sum(), np.sqrt(weights)
    matrix -= means
    matrix -= means[:, None] - means @ weights / weights.sum()
    matrix *= roots
    matrix *= roots[:, None]
    return matrix, roots


def true_residual(model, matrix, roots):
    values = model.eigenvalues_[model.eigenvalues_ > 0]
    vectors = np.asarray(model.eigenvectors_)[:, : len(values)] * roots[:, None]
    return np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() / values[0]
