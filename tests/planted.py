"""Tables with eigenvalues planted where a sample of the rows misses them, and the true answer."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg
from tables import centred_matrix, leading_values

import kernfold


class Planted(NamedTuple):
    X: np.ndarray
    weights: np.ndarray | None
    arguments: dict


def spectrum(X, count, kernel, gamma):
    matrix = centred_matrix(X, gamma, kernel)[0]
    return linalg.eigvalsh(matrix, overwrite_a=True, driver="evd")[::-1][:count]


def plant(seed, sizes=(1500, 2600), for_mixed=False):
    """Return a cloud with a few groups far from it, whose eigenvalues lie among those wanted.

    Mixed precision needs float64 rows, a tight `tol`, and groups near enough for float32 to serve.
    """
    random = np.random.default_rng(seed)
    n, d = int(random.integers(*sizes)), int(random.choice([2, 3, 6, 12, 20]))
    kernel, count = random.choice(["rbf", "laplacian"], p=[0.8, 0.2]), int(random.integers(1, 17))
    gamma = 10 ** random.uniform(-1.7, 0.2) / d
    X = random.standard_normal((n, d)) * random.choice([1, 0.85]) ** np.arange(d)
    if random.random() < 0.15:  # copies of one cloud, so that every eigenvalue is tied
        copies = int(random.integers(2, 5))
        X = X[np.arange(n) // copies] + 40 * (np.arange(n) % copies)[:, None] / np.sqrt(gamma)
    # The groups aim at the last eigenvalue wanted, as a tenth of the rows show it.
    last = 10 * spectrum(X[: n // 10], count, kernel, gamma)[-1]
    weights = None if random.random() < 0.4 else np.ones(n)
    if weights is not None and random.random() < 0.3:
        weights = random.lognormal(-0.5, 1, n)
    tied, masses = random.random() < 0.5, last * (1 + 10 ** random.uniform(-3, 0.7, 6))
    places = iter(random.permutation(n))
    for group in range(random.integers(1, 7)):
        mass = masses[0 if tied else group]
        size = int(np.clip(mass, 1, n // 30)) if weights is None else int(random.integers(1, 4))
        members = [next(places) for _ in range(size)]
        offset = (group + 1) * 30 / gamma
        if for_mixed:  # a few of the kernel's widths along one axis
            distance = 4 / np.sqrt(gamma) if kernel == "rbf" else 8 / gamma
            offset = np.eye(d)[group // 2 % d] * distance * (-1) ** group
        X[members] = X[members] * random.choice([0, 0.01]) - offset
        if weights is not None:
            weights[members] = mass / size
    single = random.random() < 0.4
    tol = random.choice([None, None, 1e-2, 1e-3, 1e-4] + [1e-6, 1e-8] * (not single))
    if for_mixed:
        single, tol = False, 1e-10
    arguments = {"n_components": count, "kernel": str(kernel), "gamma": gamma, "tol": tol}
    arguments["memory_limit"] = random.choice([None, None, 4_000_000, 20_000_000])
    return Planted(X.astype("f4" if single else "f8"), weights, arguments)


def truth(problem):
    X, weights, arguments = problem
    matrix = centred_matrix(X, arguments["gamma"], arguments["kernel"], weights)[0]
    return leading_values(matrix, arguments["n_components"])


def trial(problem, values, **more):
    """Return the report, and the largest error of an i-th eigenvalue over the error claimed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kernfold.BandwidthWarning)
        model = kernfold.KernelPCA(**problem.arguments | more)
        report = model.fit(problem.X, sample_weight=problem.weights).solve_report_
    error = np.abs(model.eigenvalues_ - values).max() / values[0]
    return report, error / (report.estimate + 1e-12)
