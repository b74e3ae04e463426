"""Time the kernels for fields, fingerprints, histograms and communities beside a full matrix.

Usage: python benchmarks/kernels.py [--rows N] [NAME ...]

The other side is the fastest way that we know with scikit-learn, SciPy and NumPy: it fills the
n × n matrix on every core, from one triangle where it can, and gives it to ARPACK, which stops at
the same residual. Each side runs once, in a process of its own, so our time includes compiling the
loops. A peak is that of the whole process. The tables are made up.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from measure import describe_machine, in_new_process
from scipy.linalg.blas import dsymv
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel
from threadpoolctl import threadpool_limits

from kernfold import KernelPCA, kernels

COMPONENTS, TOL, STRIP = 10, 1e-10, 256
BITS, TAXA = 2048, 200


def field(n):
    """Twenty measurements that vary smoothly over four hidden coordinates, with noise."""
    random = np.random.default_rng(0)
    waves = random.standard_normal((n, 4)) @ random.standard_normal((4, 20)) / 2
    return np.sin(waves + random.random(20) * 6) + 0.1 * random.standard_normal((n, 20))


def fingerprints(n):
    """About 50 bits each: most of a scaffold's, and those of four fragments. Some are common."""
    random = np.random.default_rng(0)

    def popular(count, size):
        odds = 1 / (np.arange(count) + 5)
        return random.choice(count, size, p=odds / odds.sum())

    scaffolds, fragments = popular(BITS, (300, 36)), popular(BITS, (2000, 8))
    own = scaffolds[popular(300, n)]
    own = np.where(random.random(own.shape) < 0.9, own, popular(BITS, own.shape))
    on = np.c_[own, fragments[popular(2000, (n, 4))].reshape(n, -1)]
    X = np.zeros((n, BITS), bool)
    np.put_along_axis(X, random.permutation(BITS)[on], True, axis=1)
    return X


def communities(n):
    """Counts of 2,000 reads, from log-normal abundances along six gradients. Many are 0."""
    random = np.random.default_rng(0)
    gradients = random.standard_normal((n, 6)) * 0.8 ** np.arange(6)
    logs = gradients @ random.standard_normal((6, TAXA)) + 2 * random.standard_normal(TAXA)
    odds = np.exp(logs + random.standard_normal((n, TAXA)))
    return random.multinomial(2000, odds / odds.sum(axis=1, keepdims=True)).astype(float)


def histograms(n):
    return communities(n) / 2000


def matern(X):
    squares = (X * X).sum(axis=1)

    def strip(rows, columns):
        t = X[rows] @ (-2 * X[columns].T) + squares[rows, None] + squares[columns]
        t = np.sqrt(6 * 0.1 * t.clip(0))
        return (1 + t) * np.exp(-t)

    return strip


def composite(X):
    first, second = matern(X[:, :10]), X[:, 10:]

    def strip(rows, columns):
        return 0.5 * first(rows, columns) + rbf_kernel(second[rows], second[columns], gamma=0.1)

    return strip


def tanimoto(X):
    X = X.astype(np.float32)  # which holds the counts exactly, and doubles the rate of BLAS
    sizes = X.sum(axis=1, dtype=float)

    def strip(rows, columns):
        shared = X[rows] @ X[columns].T
        return shared / (sizes[rows, None] + sizes[columns] - shared)

    return strip


def jaccard(X):
    similar = tanimoto(X)
    return lambda rows, columns: (1 - similar(rows, columns)) ** 2 / -2


def chi2(X):
    X = X + 1e-300  # scikit-learn's loop is several times quicker if it meets no empty bin
    return lambda rows, columns: chi2_kernel(X[rows], X[columns], gamma=1.0)


def bray_curtis(X):
    sizes = X.sum(axis=1)  # SciPy's "cityblock" is quicker than its "braycurtis"

    def strip(rows, columns):
        gaps = cdist(X[rows], X[columns], "cityblock")
        return (gaps / (sizes[rows, None] + sizes[columns])) ** 2 / -2

    return strip


CASES = {
    "matern": (field, kernels.Matern(0.1), matern),
    "composite": (
        field,
        0.5 * kernels.Matern(0.1).on(range(10)) + kernels.RBF(0.1).on(range(10, 20)),
        composite,
    ),
    "tanimoto": (fingerprints, kernels.Tanimoto(), tanimoto),
    "chi2": (histograms, kernels.ChiSquared(1.0), chi2),
    "braycurtis": (communities, kernels.Distance("braycurtis"), bray_curtis),
    "jaccard": (fingerprints, kernels.Distance("jaccard"), jaccard),
}


def with_matrix(name, n):
    table, _, formula = CASES[name]
    X = table(n)
    started = time.perf_counter()
    K, strip = np.zeros((n, n)), formula(X)

    def fill(start):
        rows, columns = slice(start, start + STRIP), slice(start + STRIP)
        K[rows, columns] = strip(rows, columns)

    def times(vector):
        product = dsymv(1.0, K.T, vector - vector.mean())
        return product - product.mean()

    with threadpool_limits(1), ThreadPoolExecutor(joblib.cpu_count()) as pool:
        list(pool.map(fill, range(0, n, STRIP)[::-1]))
    start = np.random.default_rng(0).standard_normal(n)
    operator = LinearOperator((n, n), times, dtype=float)
    values, vectors = eigsh(operator, COMPONENTS, which="LA", tol=TOL, v0=start)
    return time.perf_counter() - started, values[::-1], vectors[:, ::-1]


def with_kernfold(name, n, memory_limit):
    table, kernel, _ = CASES[name]
    X = table(n)
    started = time.perf_counter()
    model = KernelPCA(COMPONENTS, kernel=kernel, tol=TOL, memory_limit=memory_limit).fit(X)
    seconds = time.perf_counter() - started
    return seconds, model.eigenvalues_, model.eigenvectors_, model.solve_report_


def show(label, seconds, peak, *notes):
    print(f"  {label:32}{seconds:7.2f} s {peak / 1e6:7,.0f} MB ", *notes, flush=True)


def compare(name, n):
    """Run both sides: ours by default and, if that keeps the tiles, without room for them."""
    print(f"{name}, {n:,} rows")
    (theirs, values, vectors), their_peak = in_new_process(with_matrix, name, n)
    show("matrix and ARPACK", theirs, their_peak)
    for limit in (None, max(n * n // 2, 32_000_000)):
        (ours, found, axes, report), peak = in_new_process(with_kernfold, name, n, limit)
        apart = np.linalg.norm(axes * np.sign((axes * vectors).sum(axis=0)) - vectors, axis=0).max()
        show(
            "kernfold" + (f", memory_limit={limit / 1e6:.0f}MB" if limit else ""),
            ours,
            peak,
            f"{theirs / ours:.1f} times the speed in {peak / their_peak:.0%} of the memory;",
            f"{report.route}, {report.passes:.1f} passes; values differ by",
            f"{np.abs(found - values).max() / values[0]:.0e}, vectors by {apart:.0e}",
        )
        if "kept" not in report.route:
            break


def library(_, n):
    print(f"tanimoto, {5 * n:,} rows, whose matrix would take {8 * (5 * n) ** 2 / 1e9:.1f} GB")
    (seconds, *_, report), peak = in_new_process(with_kernfold, "tanimoto", 5 * n, None)
    show("kernfold", seconds, peak, report)


if __name__ == "__main__":
    runs = dict.fromkeys(CASES, compare) | {"library": library}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(runs))
    parser.add_argument("--rows", type=int, default=20_000, help="the library has 5 times as many")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(runs):
        parser.error(f"no case is named {unknown.pop()}")
    print(describe_machine())
    for name in arguments.names or runs:
        runs[name](name, arguments.rows)
