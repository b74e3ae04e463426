"""Count how often the true error is above `solve_report_.estimate`, and how far below it lies.

Usage: python benchmarks/trust.py [SHORT] [LONG] [FILE.npz ...]

SHORT tables of 4,000 to 7,000 rows and LONG ones of 30,000 to 45,000 are each fitted eight times.
The true residuals come from the whole matrix by the plain formula, and the true eigenvalues from
an exact fit. The real tables are photo patches and the array X of each file. rank="auto" is kept
from the exact routes, which would often be quicker at these sizes.
"""

import collections
import itertools
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.preprocessing import scale
from workloads import patches

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import forcing
import tables

import kernfold
from kernfold.kernels import RBF, Laplacian, Linear

SIZES = {"short": (4000, 7000), "long": (30_000, 45_000)}
MOST_COMPONENTS = 24
FORMULA_ROUNDING = 1e-12


class Outcome(NamedTuple):
    """One fit. Each error is over what was claimed for it, and so should be at most 1."""

    groups: list[str]
    residual: float
    eigenvalue: float
    own: float


def rows_of(name, X):
    X = X[np.sort(np.random.default_rng(0).permutation(len(X))[:50_000])]

    def sample(random, n):
        return X[np.sort(random.choice(len(X), min(n, len(X)), replace=False))]

    sample.__name__ = name
    return sample


def drawn_kernel(random, X):
    """Return the rows, the name of a kernel for `tables`, its gamma, and the kernel itself."""
    name = str(random.choice(["rbf"] * 5 + ["laplacian", "sum"]))
    gaps = X - X[::-1]
    spread = np.median((abs(gaps) if name == "laplacian" else gaps**2).sum(axis=1))
    gamma = 10 ** random.uniform(-0.9, 0.5) / (spread or 1)
    if name != "sum":
        return X, name, gamma, RBF(gamma) if name == "rbf" else Laplacian(gamma)
    with_ages = np.column_stack([random.normal(50, 15, len(X)), X])
    kernel = Linear().on([0]) + RBF(gamma).on(range(1, with_ages.shape[1]))
    return with_ages, name, gamma, kernel


def drawn_tolerance(random, name, d):
    """Return a tolerance, down to about the least that a thousand landmarks reach."""
    digits = 2.7 if name == "laplacian" else 8 if d <= 3 else 4.3
    return 10 ** -random.uniform(2, digits)


def outcomes(seed, make, size):
    """Fit one table in eight ways, and yield an outcome for each fit that took landmarks."""
    random = np.random.default_rng(seed)
    X, name, gamma, kernel = drawn_kernel(random, make(random, random.integers(*SIZES[size])))
    X = X.astype(random.choice(["f4", "f8", "f8"]))
    weights = random.lognormal(0, 1, len(X)) if random.random() < 0.25 else None
    exact = kernfold.KernelPCA(MOST_COMPONENTS, kernel=kernel, memory_limit="6GB", n_jobs=1)
    exact.fit(X.astype(float), sample_weight=weights)
    models = []
    for rank in ["auto"] * 5 + [int(10 ** random.uniform(1.7, 2.7)) for _ in range(3)]:
        tol = drawn_tolerance(random, name, X.shape[1]) if rank == "auto" else None
        tol = max(tol, 1e-6) if tol and X.dtype == np.float32 else tol
        count = random.integers(1, MOST_COMPONENTS + 1)
        model = kernfold.KernelPCA(count, kernel=kernel, rank=rank, tol=tol)
        model.set_params(memory_limit="300MB", n_jobs=1)
        with forcing.approximating():
            models.append(model.fit(X, sample_weight=weights))
    vectors = np.hstack([model.eigenvectors_ for model in models]).astype(float)
    values = np.concatenate([model.eigenvalues_ for model in models])
    norms = tables.residual_norms(X, vectors, values, gamma, name, weights)
    ends = np.cumsum([model.n_components_ for model in models])
    for model, residuals in zip(models, np.split(norms, ends[:-1]), strict=True):
        if model.solve_report_.rank:
            outcome = judged(model, residuals, exact, [size, make.__name__])
            if max(outcome[1:]) > 1:
                print(f"seed {seed}, {name}, tol {model.tol}: {outcome}", flush=True)
            yield outcome


def judged(model, residuals, exact, groups):
    report, values, top = model.solve_report_, model.eigenvalues_, exact.eigenvalues_[0]
    live = values > 0
    claimed = (report.estimate + FORMULA_ROUNDING) * top
    # The exact fit's eigenvalues are known only to within its own bound.
    error = np.abs(values - exact.eigenvalues_[: len(values)]).max()
    error -= exact.solve_report_.residual * top
    own = 0.0
    if model.rank == "auto":
        rounding = max(FORMULA_ROUNDING, np.finfo(model.eigenvectors_.dtype).eps) * top
        own = (residuals / (100 * model.tol * values + rounding))[live].max()
        groups = [*groups, "auto", *(["auto, tol < 1e-5"] if model.tol < 1e-5 else [])]
    else:
        groups = [*groups, "a given rank"]
    groups = [*groups, "all measured"] if report.estimate < report.residual else ["proved"]
    return Outcome(groups, residuals[live].max() / claimed, error / claimed, own)


def all_outcomes(seed, make, size):
    with warnings.catch_warnings(action="ignore", category=kernfold.BandwidthWarning):
        return list(outcomes(seed, make, size))


def main(short=120, long=32, *paths):
    makers = [*tables.MADE_UP, rows_of("patches", patches())]
    makers += [rows_of(Path(path).stem, scale(np.load(path)["X"].astype(float))) for path in paths]
    # A rare group hides best in a long table, so every other one of those has some.
    with_rare = [one for make in makers for one in (tables.rare_groups, make)]
    jobs = [(make, "short") for make in itertools.islice(itertools.cycle(makers), int(short))]
    jobs += [(make, "long") for make in itertools.islice(itertools.cycle(with_rare), int(long))]
    results = Parallel(-1)(delayed(all_outcomes)(seed, *job) for seed, job in enumerate(jobs))
    found = collections.defaultdict(list)
    for outcome in itertools.chain(*results):
        for group in outcome.groups:
            found[group].append(outcome[1:])
    print(f"{'':18}  fits  residual above  value beyond  own size beyond", end="  ")
    print("estimate / residual: least, median, 9 in 10")
    for group, ratios in sorted(found.items()):
        residual, value, own = (np.array(ratios) > 1).sum(axis=0)
        spread = np.quantile(1 / np.array(ratios)[:, 0], [0, 0.5, 0.9]).round(2)
        print(f"{group:18}{len(ratios):6}{residual:16}{value:14}{own:17} ", *spread)


if __name__ == "__main__":
    main(*sys.argv[1:])
