"""Hold the planner's choice beside every route that it could take, and beside scikit-learn.

Usage: python benchmarks/sweep.py [--all] [WORD ...]

Words pick the cases whose name contains one. With --all, each route's time is printed beside the
planner's estimate, which is how its constants are set.
"""

import sys
import warnings
from unittest import mock

from measure import best_time, describe_machine
from sklearn import decomposition
from workloads import mixture, roll

import kernfold
from kernfold._methods.kernel.planning import planner, plans

SIZES = (300, 1000, 2000, 3000, 6000, 15000)
# (features, kernel, gamma as a multiple of 1 / d, components)
SHAPES = [
    (3, "rbf", 0.003, 2),
    (3, "rbf", 0.003, 30),
    (3, "rbf", 0.03, 5),
    (3, "rbf", 1.0, 2),
    (3, "laplacian", 0.1, 5),
    (8, "rbf", 0.1, 2),
    (8, "rbf", 1.0, 10),
    (8, "poly", 1.0, 5),
    (30, "rbf", 1.0, 1),
    (30, "rbf", 1.0, 40),
    (30, "rbf", 5.0, 5),
    (30, "poly", 1.0, 5),
    (30, "sigmoid", 0.5, 5),
    (30, "linear", 1.0, 5),
    (300, "rbf", 1.0, 5),
    (300, "rbf", 1.0, 150),
    (300, "cosine", 1.0, 20),
    (2000, "linear", 1.0, 5),
]


def label(plan):
    if not isinstance(plan, plans.Iterative):
        return plan.route
    return f"{plan.storage}, " + (f"rank {plan.rank}" if plan.rank else f"block {plan.block}")


def rivals(sizes, auto):
    """Return the plans that are not plainly hopeless, and an all-out try for low rank."""
    candidates = sorted(planner.candidates(sizes), key=lambda plan: plan.cost)
    near = [plan for plan in candidates if plan.cost < 2.5 * candidates[0].cost]
    preconditioned = [plan for plan in near if getattr(plan, "rank", 0)]
    chosen = [[plan] for plan in near if plan not in preconditioned]
    chosen += [[plan] for plan in preconditioned[:8:2]]
    if planner.suits_pivots(sizes) and auto.solve_report_.route != "low rank":
        attempt = plans.LowRank(most_rank=min(sizes.n // 3, 1500), free_rank=0)
        chosen.append([attempt, candidates[0]])
    return chosen


def run(n, d, kernel, gamma, k, verbose):
    X = roll(n) if d == 3 else mixture(n, d)
    arguments = {"kernel": kernel, "gamma": gamma / d}
    auto = kernfold.KernelPCA(k, **arguments)
    with mock.patch.object(planner, "choose", wraps=planner.choose) as choose:
        auto.fit(X)
    seconds, times = best_time(lambda: auto.fit_transform(X), 0.2)[0], {}
    for in_turn in rivals(choose.call_args.args[0], auto):
        route = in_turn[0]
        model = kernfold.KernelPCA(k, **arguments)
        with mock.patch.object(planner, "choose", lambda _, in_turn=in_turn: list(in_turn)):
            taken = best_time(lambda model=model: model.fit_transform(X), 0.1)[0]
        if isinstance(route, plans.LowRank) and model.solve_report_.rank is None:
            continue
        times[label(route)] = taken
        if verbose:
            print(
                f"    {label(route):22} {taken:8.4f} s, estimate {route.cost / 1e9:8.4f},"
                f" {model.n_iter_} products, rank {model.solve_report_.rank}"
            )
    peer = float("nan")
    if kernel != "laplacian":
        solvers = ["arpack", "dense"] if n <= 1000 else ["arpack"]
        peers = [decomposition.KernelPCA(k, eigen_solver=s, **arguments) for s in solvers]
        peer = min(best_time(lambda model=model: model.fit_transform(X), 0.1)[0] for model in peers)
    return auto.solve_report_.route, seconds, times, peer


def main(words):
    verbose, words = "--all" in words, [word for word in words if word != "--all"]
    print(describe_machine())
    slowdowns, leads = [], []
    for n in SIZES:
        for d, kernel, gamma, k in SHAPES:
            name = f"n={n} d={d} {kernel} gamma={gamma}/d k={k} "
            if words and not any(word in name for word in words):
                continue
            route, seconds, times, peer = run(n, d, kernel, gamma, k, verbose)
            best = min(times, key=times.get)
            slowdowns.append((seconds / times[best], name))
            leads += [(peer / seconds, name)] if n >= 1000 and peer > 0 else []
            print(
                f"{name:42}{seconds:8.4f} s  {slowdowns[-1][0]:.2f} of {best:22}"
                f" scikit-learn {peer / seconds:6.1f}x  {route}",
                flush=True,
            )
    print("Most over our best route: {:.2f} at {}".format(*max(slowdowns)))
    if leads:
        print("Least lead on scikit-learn from 1,000 rows: {:.2f} at {}".format(*min(leads)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
