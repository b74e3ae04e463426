"""Threads, float32, single rows and start-up.

Usage: python benchmarks/details.py
"""

import compileall
import subprocess
import sys
import time
import warnings
from functools import partial

from measure import best_time, best_times, describe_machine, in_new_process
from sklearn import decomposition, discriminant_analysis
from workloads import KERNEL_PCA, LDA, classes, mixture

import kernfold


def seconds(method, *arguments):
    return best_time(lambda: method(*arguments))[0]


def threads_and_types():
    print("\n| workload | 2 threads over 1 | float32 over float64 |\n|---|---|---|")
    for name in ("local-20k", "table-16k", "wide-10k", "roll-1m"):
        make, k, gamma = KERNEL_PCA[name]
        X = make()
        fits = [
            partial(kernfold.KernelPCA(k, gamma=gamma, n_jobs=threads).fit, X.astype(dtype))
            for threads, dtype in ((1, "f8"), (2, "f8"), (2, "f4"))
        ]
        one, two, single = best_times(*fits)
        print(f"| {name} | {one / two:.2f} | {two / single:.2f} |", flush=True)
    for name in ("lda-tall", "lda-784"):
        data = LDA[name][0]()
        one, two = best_times(*(partial(kernfold.LDA(n_jobs=j).fit, *data) for j in (1, 2)))
        print(f"| {name} | {one / two:.2f} | |", flush=True)


def new_rows():
    print("\n| call | rows | seconds | scikit-learn's |\n|---|---|---|---|")
    X, (table, y) = mixture(4000, 16), classes(500_000, 100, 10)
    peer = decomposition.KernelPCA(5, kernel="rbf", gamma=0.1)
    kernel = kernfold.KernelPCA(5).fit(X), peer.fit(X)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(solver="eigen")
    linear = kernfold.LDA().fit(table, y), peer.fit(table, y)
    for models, name, data in [
        (kernel, "transform", X),
        (linear, "transform", table),
        (linear, "predict", table),
    ]:
        for rows in (data[:1], data):
            ours, theirs = (seconds(getattr(model, name), rows) for model in models)
            print(
                f"| {type(models[0]).__name__}.{name} | {len(rows):,} | {ours:.2g} | {theirs:.2g} |"
            )


def start_up():
    def process(source):
        script = (
            f"from {source} import KernelPCA; import numpy;"
            "X = numpy.random.default_rng(0).normal(size=(1000, 3));"
            "KernelPCA(2, kernel='rbf', gamma=0.1).fit(X)"
        )
        subprocess.run([sys.executable, "-c", script], check=True)

    compileall.compile_dir(kernfold.__path__[0], quiet=1)  # as pip does for scikit-learn
    ours, theirs = best_times(*(partial(process, s) for s in ("kernfold", "sklearn.decomposition")))
    print(f"\nA new process that fits 1,000 rows: {ours:.2f} s; scikit-learn {theirs:.2f} s.")
    for name in ("roll-1k", "roll-20k", "table-16k"):
        cost = min(in_new_process(compiling, name)[0] for _ in range(3))
        print(f"The first fit of {name} in a process takes {cost:.2f} s longer, since it compiles.")


def compiling(name):
    make, k, gamma = KERNEL_PCA[name]
    X, model, started = make(), kernfold.KernelPCA(k, gamma=gamma), time.perf_counter()
    model.fit(X)
    return time.perf_counter() - started - seconds(model.fit, X)


if __name__ == "__main__":
    warnings.simplefilter("ignore", kernfold.BandwidthWarning)
    print(describe_machine())
    threads_and_types()
    new_rows()
    start_up()
