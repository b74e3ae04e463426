"""Count the eigenvalues that are skipped on planted problems, route by route, against LAPACK.

Usage: python benchmarks/skipping.py [PROBLEMS [CLUSTERS]]

Each problem is fitted as the planner chooses, and again by each solver that the planner might not
reach. Then narrow Lanczos blocks are tried on clusters that hold more values than they are wide.
"""

import collections
import dataclasses
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import planted

from kernfold._methods.kernel.planning import iteration, planner
from kernfold._solvers.eigen import Goal
from kernfold._solvers.lanczos import lanczos
from kernfold._solvers.vectors import HostVectors

PLANS = {
    "planned": planner.choose,
    "forced": lambda sizes: [iteration.priced(sizes, "tiles kept", planner.first_pivots(sizes))],
    "forced, low precision": lambda sizes: [
        dataclasses.replace(iteration.priced(sizes, "tiles recomputed", 120), precision="mixed")
    ],
    "forced, narrow": lambda sizes: [
        iteration.priced(sizes, "tiles kept", block=4 if sizes.digits > 7 else 6)
    ],
}


def trials_of(seed):
    problem, results = planted.plant(seed), {}
    values = planted.truth(problem)
    for name, choose in PLANS.items():
        with mock.patch.object(planner, "choose", choose), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            results[name] = planted.trial(problem, values)
    return results


def search(problems):
    fits, wrong = collections.Counter(), collections.Counter()
    for seed, results in enumerate(Parallel(-1)(map(delayed(trials_of), range(problems)))):
        for name, (report, error) in results.items():
            key = name, report.route.partition(",")[0]
            fits[key] += 1
            wrong[key] += error > 1
            if error > 1:
                print(f"seed {seed}, {name}: {error:.1f} times the claim of {report}", flush=True)
    for key in sorted(fits):
        print(f"{key[0]:24}{key[1]:24}{fits[key]:6} fits, {wrong[key]} beyond their bound")


def clusters(trials):
    for width, tol in [(3, 1e-10), (4, 1e-10), (5, 1e-10), (6, 1e-10), (6, 1e-5), (8, 1e-5)]:
        wrong = 0
        for seed in range(trials):
            random, count = np.random.default_rng(seed), 2 * width + 2
            spread = tol * 10 ** random.uniform(0, 4)
            cluster = 0.8 - spread * random.random(width + random.integers(1, 4))
            values = np.r_[1, cluster, 0.6 * 0.9 ** np.arange(300)][:300, None]
            vectors = HostVectors()
            goal = Goal(count, tol, 1000, absolute_rounding=1e-15)
            start = vectors.random(300, width, seed)
            found = lanczos(values.__mul__, start, goal, 200, vectors).values
            wrong += np.abs(found - np.sort(values[:, 0])[::-1][:count]).max() > tol
        print(f"block of {width}, tol {tol:g}: {trials} clusters, {wrong} with a value missed")


if __name__ == "__main__":
    problems, trials = [*map(int, sys.argv[1:]), 1000, 1000][:2]
    search(problems)
    clusters(trials)
