"""The default kernel discriminant, beside what a user of scikit-learn would do.

python benchmarks/classifying.py tables FILE.npz ...   # beside a tuned and calibrated SVC
python benchmarks/classifying.py rows                  # a million rows, and ten million
python benchmarks/classifying.py classes               # a thousand classes of wide rows

A file holds `X`, `y`, `X_test` and `y_test`. Its features are standardised, unless they are named
with `--pixels`.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from measure import describe_machine, in_new_process, peak_bytes
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from kernfold import LDA, KernelDiscriminantAnalysis

MOST_SEARCHED = 50_000
"""On more rows the peer's search would take hours, so it has one fit and no probabilities."""

PEER_LANDMARKS = 600
"""The peer holds its n × r features, which for a million rows take 4.8 GB, three times over."""


def fit_ours(X, y):
    return KernelDiscriminantAnalysis().fit(X, y)


def fit_svc(X, y):
    if len(y) > MOST_SEARCHED:
        return SVC(C=10, cache_size=2000).fit(X, y)
    three_folds = StratifiedKFold(3, shuffle=True, random_state=0)
    settings = {"C": 10.0 ** np.arange(4), "gamma": 4.0 ** np.arange(-2, 2) / X.var(axis=0).sum()}
    search = GridSearchCV(SVC(), settings, cv=three_folds, refit=False, n_jobs=-1).fit(X, y)
    tuned = SVC(**search.best_params_)
    options = {"method": "temperature", "ensemble": False, "cv": three_folds, "n_jobs": -1}
    return CalibratedClassifierCV(tuned, **options).fit(X, y)


def measured(fit, X, y, X_test, y_test):
    """Return the model, the seconds of its fit, and its accuracy and log-loss as text."""
    started = time.perf_counter()
    model = fit(X, y)
    seconds = time.perf_counter() - started
    loss = "none"
    if hasattr(model, "predict_proba"):
        loss = f"{log_loss(y_test, model.predict_proba(X_test), labels=model.classes_):.3f}"
    return model, seconds, f"{model.score(X_test, y_test):.4f} | {loss}"


def tables(paths, pixels):
    print("| table | shape | landmarks | accuracy | log-loss | s | SVC | log-loss | s | ratio |")
    for path in map(Path, paths):
        X, y, X_test, y_test = map(np.load(path).get, ("X", "y", "X_test", "y_test"))
        classes, y = np.unique(y, return_inverse=True)  # The peer's calibration needs 0, 1, ...
        y_test = classes.searchsorted(y_test)
        if path.stem not in pixels:
            scaler = StandardScaler().fit(X)
            X, X_test = scaler.transform(X), scaler.transform(X_test)
        model, seconds, ours = measured(fit_ours, X, y, X_test, y_test)
        _, peer_seconds, theirs = measured(fit_svc, X, y, X_test, y_test)
        print(
            f"| {path.stem} | {len(X):,} × {X.shape[1]:,} | {model.solve_report_.rank:,} | {ours} "
            f"| {seconds:.2f} | {theirs} | {peer_seconds:.2f} | {peer_seconds / seconds:.1f} |",
            flush=True,
        )


def spirals(n, seed):
    """Return three arms that wind twice round the origin, and two columns of noise."""
    random = np.random.default_rng(seed)
    X = np.empty((n, 4))
    y = random.integers(3, size=n, dtype=np.int8)
    for start in range(0, n, 100_000):  # In parts, so that making them leaves no peak of memory.
        arm = y[start : start + 100_000]
        radius = random.uniform(0.1, 1, len(arm))
        angle = 2 * np.pi * (2 * radius + arm / 3)
        part = random.normal(size=(len(arm), 4)) * [0.03, 0.03, 0.3, 0.3]
        part[:, :2] += radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
        X[start : start + 100_000] = part
    return X, y


def embeddings(n, seed):
    """Return unit rows of 768 features, about a thousand centres."""
    centres = 0.14 * np.random.default_rng(0).standard_normal((1000, 768), np.float32)
    y = np.arange(n) % 1000
    X = np.random.default_rng(seed).standard_normal((n, 768), np.float32)
    X *= np.linspace(0.3, 1.5, 768, dtype=np.float32)
    X += centres[y]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, y


def one_fit(make, n, method, gamma=None):
    """Print a fit's figures, with its peak memory beyond that before it. Return its gamma."""
    nystroem = Nystroem(gamma=gamma, n_components=PEER_LANDMARKS, random_state=0)
    fit = {
        "kernfold": fit_ours,
        "Nystroem, RidgeClassifier": make_pipeline(nystroem, RidgeClassifier(1e-3)).fit,
        "LDA": LDA().fit,
    }[method]
    data = (*make(n, seed=1), *make(20_000, seed=2))
    before = peak_bytes()
    started = time.perf_counter()
    model = fit(*data[:2])
    seconds = time.perf_counter() - started
    gigabytes = (peak_bytes() - before) / 1e9
    rank = model.solve_report_.rank if method == "kernfold" else ""
    accuracy = model.score(*data[2:])
    print(f"| {n:,} | {method} | {rank} | {accuracy:.4f} | {seconds:.1f} | {gigabytes:.2f} |")
    return getattr(model, "gamma_", None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["tables", "rows", "classes"])
    parser.add_argument("files", nargs="*")
    parser.add_argument("--pixels", nargs="*", default=[], metavar="NAME")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine())
    if arguments.part == "tables":
        tables(arguments.files, arguments.pixels)
        return
    print("| rows | method | landmarks | accuracy | seconds | GB |", flush=True)
    if arguments.part == "rows":
        gamma, _ = in_new_process(one_fit, spirals, 10**6, "kernfold")
        in_new_process(one_fit, spirals, 10**6, "Nystroem, RidgeClassifier", gamma)
        in_new_process(one_fit, spirals, 10**7, "kernfold")
    else:
        for method in ("kernfold", "LDA"):
            in_new_process(one_fit, embeddings, 30_000, method)


if __name__ == "__main__":
    main()
