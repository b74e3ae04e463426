"""The cost of `explain` over that of `transform` on the same rows: CPU time, least of five runs."""

import time
import timeit

import numpy as np

from kernfold import LDA, KernelPCA, explain

MODELS = {
    "LDA": LDA(),
    "linear, k = 2": KernelPCA(2, kernel="linear"),
    **{f"RBF, k = {k}": KernelPCA(k, gamma="scale") for k in (2, 5, 10)},
    "Matérn, k = 2": KernelPCA(2, kernel="matern", gamma="scale"),
}


def ratio(model, X):
    model.set_params(n_jobs=1).fit(X[:2000], np.arange(len(X))[:2000] % 3)
    calls = (lambda: explain(model, X), lambda: model.transform(X))
    costs = [min(timeit.repeat(call, timer=time.process_time, number=1)) for call in calls]
    return costs[0] / costs[1]


print("| rows × features |", " | ".join(MODELS), "|")
for shape in [(2000, 4), (20_000, 4), (2000, 50), (80, 2000), (600, 2000)]:
    X = np.random.default_rng(0).normal(size=shape)
    ratios = (f"{ratio(model, X):.1f}" for model in MODELS.values())
    print("| {:,} × {:,} |".format(*shape), " | ".join(ratios), "|")
