"""The default detector beside the Mahalanobis distance and the five nearest neighbours.

python benchmarks/monitoring.py plant tep.npz
python benchmarks/monitoring.py digits usps.npz
python benchmarks/monitoring.py shapes
python benchmarks/monitoring.py rates
python benchmarks/monitoring.py speed FOLDER

tep.npz holds the normal runs `X` and `X_test`, and runs `X_faultNN` that are faulty from row 160.
usps.npz holds `X`, `y`, `X_test` and `y_test`. FOLDER holds Fashion-MNIST's .gz files.
"""

import gzip
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from measure import describe_machine
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from kernfold import KernelPCADetector


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def scorers(X):
    """Return three functions of rows, each of which is larger for a more novel one."""
    detector = KernelPCADetector().fit(X)
    precision = np.linalg.pinv(np.cov(X.T))
    neighbours = NearestNeighbors(n_neighbors=5).fit(X)
    return {
        "kernfold": lambda rows: -detector.score_samples(rows),
        "Mahalanobis": lambda rows: np.vecdot((rows - X.mean(0)) @ precision, rows - X.mean(0)),
        "five neighbours": lambda rows: neighbours.kneighbors(rows)[0].mean(axis=1),
    }


def area(score, usual, novel):
    is_novel = np.arange(len(usual) + len(novel)) >= len(usual)
    return roc_auc_score(is_novel, np.r_[score(usual), score(novel)])


def plant(path):
    data = np.load(path)
    scale = StandardScaler().fit(data["X"]).transform
    X, usual = scale(data["X"]), scale(data["X_test"])
    runs = {f"fault {int(k[-2:])}": scale(data[k]) for k in sorted(data) if "fault" in k}
    methods = scorers(X)
    rate = np.mean(methods["kernfold"](usual) > 1)
    line(f"area, and share found at {rate:.1%} of false alarms", *runs)
    for name, score in methods.items():
        limit = 1 if name == "kernfold" else np.quantile(score(usual), 1 - rate)
        faulty = [run[160:] for run in runs.values()]
        line(
            name, *(f"{area(score, usual, f):.3f}, {np.mean(score(f) > limit):.0%}" for f in faulty)
        )
    line("alarms", "normal run", *runs)
    linear = {"kernel": "linear", "statistic": "both"}
    for arguments in ({}, {"lags": 1}, {"lags": 2}, {"statistic": "error"}, linear):
        model = KernelPCADetector(**arguments).fit(X)
        alarms = [model.predict(usual), *(model.predict(run)[160:] for run in runs.values())]
        line(arguments, *(f"{np.mean(each < 0):.1%}" for each in alarms))


def compare(tasks):
    """Print the areas of some tasks, each of which is rows to fit, usual rows and novel ones."""
    areas = {}
    for X, usual, novel in tasks.values():
        for name, score in scorers(X).items():
            areas.setdefault(name, []).append(f"{area(score, usual, novel):.3f}")
    line("", *tasks)
    for name, cells in areas.items():
        line(name, *cells)


def digits(path):
    data = np.load(path)
    X, y, new, labels = data["X"], data["y"], data["X_test"], data["y_test"]
    compare({k: (X[y != k], new[labels != k], new[labels == k]) for k in range(10)})


def shapes():
    random = np.random.default_rng(0)

    def ring(shift):
        angle = random.uniform(0, 2 * np.pi, 1500)
        return (1 - shift) * np.c_[np.cos(angle), np.sin(angle)] + random.normal(0, 0.04, (1500, 2))

    def spiral(shift):
        turns = random.uniform(1, 6, 1500)
        around = np.c_[np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)]
        return (turns + shift)[:, None] * around + random.normal(0, 0.05, (1500, 2))

    def roll(shift):
        angle = random.uniform(1.5 * np.pi, 4.5 * np.pi, 1500)
        sheet = np.c_[np.cos(angle), np.sin(angle)] * (angle + shift)[:, None]
        return np.c_[sheet, random.uniform(0, 21, 1500)] + random.normal(0, 0.2, (1500, 3))

    tasks = {
        "a ring at 0.75": (ring, 0.25),
        "a ring at 0.88": (ring, 0.12),
        "between a spiral's turns": (spiral, 0.5),
        "just off a Swiss roll": (roll, 1),
    }
    compare({name: (make(0), make(0), make(shift)) for name, (make, shift) in tasks.items()})


def rates():
    """Print the share of false alarms for a nominal 1%, as the mean of ten tables of each kind."""
    warnings.filterwarnings("ignore", "Many rows come in tight sets")
    random = np.random.default_rng(0)

    def gaussian(d):
        return lambda n: random.normal(size=(n, d))

    def grouped(n):
        return gaussian(3)(n) + np.outer(np.arange(n) * 5 // n, [8, 0, 0])

    def replicated(n):
        return random.permutation(gaussian(10)(n // 3).repeat(3, 0) + 0.02 * gaussian(10)(n))

    tables = {
        "400 × 100": (gaussian(100), 400, gaussian(100)),
        "1,000 in a square": (
            lambda n: random.random((n, 2)),
            1000,
            lambda n: random.random((n, 2)),
        ),
        "1,000 sorted by group": (grouped, 1000, grouped),
        "400 × 8, twice": (lambda n: np.tile(gaussian(8)(n // 2), (2, 1)), 800, gaussian(8)),
        "400 × 10, in triplicate": (replicated, 1200, gaussian(10)),
        "3,000 × 20": (gaussian(20), 3000, gaussian(20)),
    }
    line("", *tables)
    for statistic in ("auto", "error", "t2", "both"):
        model = KernelPCADetector(statistic=statistic)
        shares = [
            np.mean([model.fit(make(n)).predict(new(5000)) < 0 for _ in range(10)])
            for make, n, new in tables.values()
        ]
        line(statistic, *(f"{share:.1%}" for share in shares))


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def speed(folder):
    def pictures(name):
        content = gzip.decompress(Path(folder, f"{name}-images-idx3-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 784) / 255

    X, new = pictures("train"), pictures("t10k")
    print(describe_machine())
    line("", "rows", "fit", "10,000 new rows", "false alarms")
    for n in (1500, 3000, 15_000, 60_000):
        model, fitting = timed(lambda n=n: KernelPCADetector().fit(X[:n]))
        found, scoring = timed(lambda model=model: model.predict(new))
        line(
            "kernfold",
            f"{n:,}",
            f"{fitting:.1f} s",
            f"{scoring:.1f} s",
            f"{np.mean(found < 0):.1%}",
        )
    peer = NearestNeighbors(n_neighbors=5, n_jobs=-1)
    limit, fitting = timed(lambda: np.quantile(peer.fit(X).kneighbors()[0].mean(axis=1), 0.99))
    alarms, scoring = timed(lambda: peer.kneighbors(new)[0].mean(axis=1) > limit)
    line(
        "five neighbours", "60,000", f"{fitting:.1f} s", f"{scoring:.1f} s", f"{alarms.mean():.1%}"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (plant, digits, shapes, rates, speed)}
    parts[sys.argv[1]](*sys.argv[2:])
