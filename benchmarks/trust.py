"""Count how often the true error is above `solve_report_.estimate`, and how far below it lies.

Usage: python benchmarks/trust.py [TABLES] [FILE.npz ...]

Each table, of 4,000 to 7,000 rows so that its whole matrix gives the truth, is fitted eight times.
The real ones are photo patches and the array X of each file. rank="auto" is kept from the exact
routes, which would be quicker at this size.
"""

import collections
import sys
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.preprocessing import scale
from workloads import patches

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import forcing
import tables

import kernfold


def rows_of(name, X):
    X = X[np.sort(np.random.default_rng(0).permutation(len(X))[:50_000])]

    def sample(random, n):
        return X[np.sort(random.choice(len(X), min(n, len(X)), replace=False))]

    sample.__name__ = name
    return sample


def leading_values(matrix, random):
    """Return Ritz values from a block Krylov space, far wider and deeper than 24 of them need."""
    basis = block = np.linalg.qr(random.standard_normal((len(matrix), 48)))[0]
    images = [matrix @ block]
    for _ in range(11):
        block = images[-1]
        for _ in range(3):
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis, images = np.hstack([basis, block]), [*images, matrix @ block]
    return np.linalg.eigvalsh(basis.T @ np.hstack(images))[::-1]


def fits(seed, make):
    """Yield the kind of each fit of one table, and its two errors over the estimate."""
    random = np.random.default_rng(seed)
    X, kernel = (
        make(random, random.integers(4000, 7000)),
        random.choice(["rbf"] * 5 + ["laplacian"]),
    )
    X = X.astype(random.choice(["f4", "f8"]))
    weights = random.lognormal(0, 1, len(X)) if random.random() < 0.25 else None
    spread = np.median(((X - X[::-1]) ** 2 if kernel == "rbf" else abs(X - X[::-1])).sum(axis=1))
    gamma = 10 ** random.uniform(-0.7, 0.5) / (spread or 1)
    matrix, roots = tables.centred_matrix(X, gamma, kernel, weights)
    values = leading_values(matrix, random)
    for rank in ["auto"] * 5 + [int(10 ** random.uniform(1.7, 2.7)) for _ in range(3)]:
        tol = 10 ** -random.uniform(2, 4.3 if kernel == "rbf" else 2.7) if rank == "auto" else None
        model = kernfold.KernelPCA(
            random.integers(1, 25), kernel=str(kernel), gamma=gamma, rank=rank, tol=tol
        ).set_params(memory_limit="300MB", n_jobs=1)
        with forcing.approximating():
            report = model.fit(X, sample_weight=weights).solve_report_
        residual = tables.true_residual(model, matrix, roots)
        error = np.abs(model.eigenvalues_ - values[: model.n_components_]).max() / values[0]
        kind = "auto" if rank == "auto" else "a given rank"
        kind = kind if report.estimate < report.residual else "proved"
        if max(residual, error) > report.estimate + 1e-12 or report.estimate > (tol or np.inf):
            print(
                f"seed {seed}, {make.__name__}: {residual:.2e} and {error:.2e} for {report}",
                flush=True,
            )
        yield kind, residual / report.estimate, error / (report.estimate + 1e-12)


def all_fits(seed, make):
    with warnings.catch_warnings(action="ignore", category=kernfold.BandwidthWarning):
        return list(fits(seed, make))


def main(count, *paths):
    makers = [*tables.MADE_UP, rows_of("patches", patches())]
    makers += [rows_of(Path(path).stem, scale(np.load(path)["X"].astype(float))) for path in paths]
    found = collections.defaultdict(list)
    kinds = [makers[seed % len(makers)] for seed in range(int(count))]
    results = Parallel(-1)(delayed(all_fits)(seed, make) for seed, make in enumerate(kinds))
    for make, result in zip(kinds, results, strict=True):
        for kind, *ratios in result:
            for key in [kind] if kind == "proved" else [kind, make.__name__, "all measured"]:
                found[key].append(ratios)
    print(
        f"{'':16}  fits  residual above  value beyond  estimate / residual: least, median, 9 in 10"
    )
    for key, ratios in sorted(found.items()):
        residuals, errors = np.transpose(ratios)
        spread = np.quantile(1 / residuals, [0, 0.5, 0.9]).round(2)
        print(f"{key:16}{len(ratios):6}{(residuals > 1).sum():16}{(errors > 1).sum():14} ", *spread)


if __name__ == "__main__":
    main(*sys.argv[1:] or [160])
