"""Made-up tables with the habits of real ones, and the true error of a fit by the plain formula."""

import contextlib
import itertools

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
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


def rare_groups(random, n):
    """A smooth bulk, which few pivots serve to many digits, and a few tight groups far from it."""
    d = random.integers(1, 4)
    X = random.standard_normal((n, d))
    for _ in range(random.integers(1, 4)):
        members = random.choice(n, int(10 ** random.uniform(0.3, 1.7)), replace=False)
        direction = random.standard_normal(d)
        centre = random.uniform(6, 25) * direction / np.linalg.norm(direction)
        spread = 10 ** random.uniform(-2, -0.3)
        X[members] = centre + spread * random.standard_normal((len(members), d))
    return X


def mixed_units(random, n):
    """Columns as they were measured, whose sizes span two or three powers of ten."""
    d = random.integers(3, 8)
    return random.standard_t(6, (n, d)) * np.geomspace(1, 10 ** -random.uniform(1.5, 3), d)


MADE_UP = [heavy_tails, sorted_rows, duplicates, distant_groups, counts, rare_groups, mixed_units]


def kernel_block(A, B, gamma, kernel):
    """The kernel "sum" is linear in column 0, plus the Gaussian kernel of the other columns."""
    if kernel == "sum":
        return np.outer(A[:, 0], B[:, 0]) + kernel_block(A[:, 1:], B[:, 1:], gamma, "rbf")
    values = cdist(A, B, "sqeuclidean" if kernel == "rbf" else "cityblock")
    return np.exp(np.multiply(values, -gamma, out=values), out=values)


def residual_norms(X, vectors, values, gamma, kernel="rbf", weights=None):
    """Return ‖HKHv − λv‖ for each pair, from blocks of the matrix."""
    X = X.astype(float)
    weights = np.ones(len(X)) if weights is None else weights
    loads = (vectors - np.average(vectors, 0, weights)) * weights[:, None]
    images = np.zeros(loads.shape)
    cuts = [slice(start, start + 512) for start in range(0, len(X), 512)]
    for i, j in itertools.combinations_with_replacement(cuts, 2):
        block = kernel_block(X[i], X[j], gamma, kernel)
        images[i] += block @ loads[j]
        if i != j:
            images[j] += block.T @ loads[i]
    misfits = images - np.average(images, 0, weights) - vectors * values
    return np.sqrt(weights @ misfits**2)


def centred_matrix(X, gamma, kernel="rbf", weights=None):
    """Return S H K H S, where S² holds the weights, and the diagonal of S."""
    weights = np.ones(len(X)) if weights is None else weights
    X, matrix = X.astype(float), np.empty((len(X), len(X)))
    cuts = [slice(start, start + 64) for start in range(0, len(X), 64)]  # These stay in the cache.
    for cut in cuts:
        block = kernel_block(X[cut], X[cut.start :], gamma, kernel)
        matrix[cut, cut.start :], matrix[cut.start :, cut] = block, block.T
    means, roots = matrix @ weights / weights.sum(), np.sqrt(weights)
    offsets = means - means @ weights / weights.sum()
    for cut in cuts:
        matrix[cut] -= means
        matrix[cut] -= offsets[cut, None]
        matrix[cut] *= roots
        matrix[cut] *= roots[cut, None]
    return matrix, roots


def by_lanczos(matrix, count, **options):
    """Return the largest eigenvalues of a symmetric matrix, largest first, and their vectors."""
    half = LinearOperator(matrix.shape, lambda v: linalg.blas.dsymv(1, matrix.T, v), dtype=float)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    values, vectors = eigsh(half, count, which="LA", v0=start, **options)
    return values[::-1], vectors[:, ::-1]


def leading_values(matrix, count):
    """Return the largest eigenvalues, with none skipped, to within 1e-13 of the first.

    Lanczos can skip an eigenvalue, so a Cholesky factorisation must prove that the matrix without
    the pairs found has none above the last. Where it does not, LAPACK finds the whole spectrum.
    """
    with contextlib.suppress(ArpackError, linalg.LinAlgError):
        values, vectors = by_lanczos(matrix, count, ncv=2 * count + 20, maxiter=8)
        rest = (vectors * values) @ vectors.T
        rest -= matrix
        rest.flat[:: len(rest) + 1] += values[-1] + 1e-13 * values[0]
        linalg.cho_factor(rest.T, overwrite_a=True, check_finite=False)
        return values
    return linalg.eigvalsh(matrix, driver="evd")[::-1][:count]


def true_residual(model, matrix, roots):
    values = model.eigenvalues_[model.eigenvalues_ > 0]
    vectors = np.asarray(model.eigenvectors_)[:, : len(values)] * roots[:, None]
    return np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() / values[0]
