"""Large tables: rank="auto" beside Nyström features, its growth, and an exact fit of a map.

Usage: python benchmarks/large.py [peers] [growth] [exact] [map] [serial] [FILE.npz ...]

The files join the comparison with the peers. Each is named as in `DOWNLOADED`, and holds the rows
as an array X.
"""

import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from measure import best_time, best_times, describe_machine
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.utils import gen_batches
from workloads import mixture, patches, places, roll, sensors

from kernfold import BandwidthWarning, KernelPCA
from kernfold._runtime import machine
from kernfold._runtime.threads import helpers

# name: (data, components, gamma, the least rank at which the peer's error is about 1e-4)
TABLES = {
    "photo patches": (patches, 10, 0.33, 1000),
    "Swiss roll, narrow kernel": (lambda: roll(1_000_000, 0.2), 2, 0.1, 1400),
}
# file name: (preparation, components, gamma, the peer's rank, tol)
DOWNLOADED = {
    "flights.npz": (scale, 10, 1 / 12, 3200, 1e-4),
    "fashion.npz": (lambda pixels: pixels / 255, 10, 0.01, 2200, 1e-3),
}


def row(*cells):
    print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|")


def error_of(X, gamma, scores):
    """Return the relative residual of some scores, from 2,000 rows of the exact matrix."""
    values, some = (scores**2).sum(axis=0), np.random.default_rng(0).choice(len(X), 2000)
    vectors = scores / np.sqrt(values)
    images = sum(
        rbf_kernel(X[some], X[b], gamma=gamma) @ vectors[b] for b in gen_batches(len(X), 1000)
    )
    return (images - vectors[some] * values).std(axis=0).max() * len(X) ** 0.5 / values.max()


def nystroem(X, k, gamma, rank):
    """Return the PCA of scikit-learn's features, whose whole table would take gigabytes."""
    mapping, batches = Nystroem(gamma=gamma, n_components=rank, random_state=0), 4000
    mapping, squares, sums = mapping.fit(X), 0, 0
    for batch in gen_batches(len(X), batches):
        features = mapping.transform(X[batch])
        squares, sums = squares + features.T @ features, sums + features.sum(axis=0)
    axes = np.linalg.eigh(squares - np.outer(sums, sums / len(X)))[1][:, : -k - 1 : -1]
    weights, landmarks = mapping.normalization_.T @ axes, mapping.components_
    parts = [
        rbf_kernel(X[b], landmarks, gamma=gamma) @ weights for b in gen_batches(len(X), batches)
    ]
    return np.vstack(parts) - sums @ axes / len(X)


def working_megabytes(model, X):
    """Return the peak of a fit, beyond the data, the scores and the eigenvectors."""
    tracemalloc.start()
    scores = model.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round((peak - 2 * scores.nbytes) / 1e6)


def tables(paths):
    """Yield the name, the rows and the arguments of each table."""
    for name, (make, *arguments) in TABLES.items():
        yield name, make(), *arguments, 1e-4
    for path in map(Path, paths):
        prepare, *arguments = DOWNLOADED[path.name]
        yield path.stem, prepare(np.load(path)["X"].astype(float)), *arguments


def peers(paths):
    row("table", "s", "landmarks", "estimate", "error", "MB", "peer's s", "its error", "ratio")
    for name, X, k, gamma, rank, tol in tables(paths):
        model = KernelPCA(k, gamma=gamma, rank="auto", tol=tol)
        seconds, scores = best_time(partial(model.fit_transform, X))
        report, started = model.solve_report_, time.perf_counter()
        theirs, slower = nystroem(X, k, gamma, rank), time.perf_counter() - started
        ours = seconds, report.rank, report.estimate, error_of(X, gamma, scores)
        peer = slower, error_of(X, gamma, theirs), slower / seconds
        row(name, *ours, working_megabytes(model, X), *peer)


def growth():
    row("rows of 12 columns, from a memory map", "s", "landmarks", "estimate", "MB")
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", float, (10**7, 12))
        for batch in gen_batches(len(X), 10**6):
            X[batch] = sensors(10**6, batch.start)
        for n in 10**5, 10**6, 10**7:
            model = KernelPCA(10, gamma=1 / 12, rank="auto")
            seconds, report = best_time(partial(model.fit, X[:n]))[0], model.solve_report_
            row(f"{n:,}", seconds, report.rank, report.estimate, working_megabytes(model, X[:n]))
        del X


def exact():
    """Compare with the exact fit where landmarks gain little, or are too many."""
    row("table", "rank", "s", "exact fit's s", "ratio", "route")
    for n in 5000, 30_000:
        flat = np.random.default_rng(0).standard_normal((n, 16))
        for name, X in ("flat", flat), ("mixture", mixture(n, 16)):
            for rank in "auto", 300, 2000:
                model = KernelPCA(10, gamma=1 / 16, rank=rank)
                whole = KernelPCA(10, gamma=1 / 16, tol=1e-4 if rank == "auto" else None)
                ours, other = best_times(partial(model.fit, X), partial(whole.fit, X), rounds=2)
                row(f"{name}, {n:,}", rank, ours, other, ours / other, model.solve_report_.route)


def on_a_map():
    row("points", "kernel's width", "s", "products", "share of the tiles", "bound")
    for n, width in (50_000, 0.01 * 10**0.5), (50_000, 0.01), (500_000, 0.01):
        X, model = places(n), KernelPCA(5, gamma=width**-2)
        started = time.perf_counter()
        report, seconds = model.fit(X).solve_report_, time.perf_counter() - started
        row(
            f"{n:,}",
            width,
            seconds,
            model.n_iter_,
            2 * report.passes / model.n_iter_,
            report.residual,
        )


def serial():
    """Run what would be shared among threads on one, and time the rest."""
    row("fit", "s on one thread", "share outside the passes")
    fits = {name: (make(), k, g, "auto") for name, (make, k, g, _) in TABLES.items()}
    fits["exact, 50,000 × 16"] = mixture(50_000, 16), 10, 1 / 16, None
    for name, (X, k, gamma, rank) in fits.items():
        model = KernelPCA(k, gamma=gamma, rank=rank).fit(X)
        shared = []  # the seconds of each pass that threads would share

        def alone(job, count, limit, shared=shared):
            started = time.perf_counter()
            earlier = len(shared)
            job()
            if count > 1:
                # This time includes that of any passes inside this one, and so replaces theirs.
                shared[earlier:] = [time.perf_counter() - started]

        with (
            mock.patch.object(helpers, "share", alone),
            mock.patch.object(machine, "thread_count", lambda n_jobs: n_jobs or 16),
        ):
            started = time.perf_counter()
            model.set_params(n_jobs=8).fit(X)
            seconds = time.perf_counter() - started
        row(name, seconds, f"{1 - sum(shared) / seconds:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", BandwidthWarning)
    paths = [word for word in sys.argv[1:] if word.endswith(".npz")]
    parts = {"peers": partial(peers, paths), "growth": growth, "exact": exact}
    parts |= {"map": on_a_map, "serial": serial}
    print(describe_machine())
    for part in [word for word in sys.argv[1:] if word not in paths] or parts:
        print()
        parts[part]()
