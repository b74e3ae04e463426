"""Plot time and peak memory against the number of rows, beside scikit-learn.

Usage: python benchmarks/growth.py [FILE.png]
"""

import sys

from matplotlib.figure import Figure
from measure import best_time, describe_machine, in_new_process
from sklearn import decomposition
from workloads import mixture, roll

import kernfold

SMALL = [1000, 2000, 5000, 10_000, 20_000]
# name: (rows, gamma, components, the further sizes that only kernfold runs)
KINDS = {
    "Swiss roll, smooth kernel": (roll, 1e-3, 2, [100_000, 1_000_000]),
    "16 features, flat spectrum": (lambda n: mixture(n, 16), 1 / 16, 10, [50_000]),
}


def time_fit(kind, n, who):
    make, gamma, k, _ = KINDS[kind]
    X = make(n)
    if who == "kernfold":
        model = kernfold.KernelPCA(k, gamma=gamma)
    else:
        model = decomposition.KernelPCA(k, kernel="rbf", gamma=gamma, eigen_solver="arpack")
    return best_time(lambda: model.fit_transform(X), 0.5)[0]


def main(path):
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    clock, memory = figure.subplots(1, 2)
    for kind, style in zip(KINDS, ["o-", "s--"], strict=True):
        for who, colour in (("kernfold", "#0072B2"), ("scikit-learn", "#D55E00")):
            sizes = SMALL + (KINDS[kind][3] if who == "kernfold" else [])
            seconds, peaks = zip(
                *(in_new_process(time_fit, kind, n, who) for n in sizes), strict=True
            )
            print(kind, who, [f"{n}: {s:.3g} s" for n, s in zip(sizes, seconds, strict=True)])
            clock.loglog(sizes, seconds, style, color=colour, label=f"{who}: {kind}")
            memory.loglog(sizes, [peak / 1e6 for peak in peaks], style, color=colour)
    clock.set(title="Time of an exact fit", xlabel="rows", ylabel="seconds")
    memory.set(title="Peak memory of the process", xlabel="rows", ylabel="MB", ylim=(100, 10_000))
    for ax in (clock, memory):
        ax.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)
    print(f"{describe_machine()}. Wrote {path}.")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "growth.png")
