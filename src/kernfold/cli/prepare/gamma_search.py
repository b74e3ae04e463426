"""`kpca --gamma search`. A kernel discriminant has a search of its own."""

from typing import Any

import numpy as np

import kernfold

from ..errors import UsageError
from ..kernel_facts import lacks_gamma
from ..report.report import Report
from .training import Training

_MOST_ROWS = 100_000
"""The rows that are read into memory for `select_gamma`, which draws its own sample of them."""


def check_has_gamma(kernel: Any) -> None:
    """Refuse --gamma search for a kernel that has none."""
    if lacks_gamma(kernel):
        raise UsageError(f"--kernel {kernel} has no gamma to search for. Leave out --gamma search.")


def searched_gamma(training: Training, kernel: Any, n_components: int, report: Report) -> float:
    """Choose gamma on the host: by the rows with a label if there are classes to go by."""
    check_has_gamma(kernel)
    n = len(training.X)
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_ROWS), replace=False))
    y = None
    if training.y is not None:
        codes = training.y[rows]
        # Holding rows out takes a few of each class. Those with no label are counted first.
        usable = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] >= 3)
        if len(np.unique(codes[usable])) > 1:
            rows = rows[usable]
            y = codes[usable]
    found = kernfold.select_gamma(training.X[rows], y, n_components=n_components, kernel=kernel)
    report.record(
        gamma_search={"criterion": found.criterion, "gammas": found.gammas, "scores": found.scores}
    )
    report.heading(f"Tried {len(found.gammas)} values of gamma", "Search")
    report.say("range", f"{min(found.gammas):.4g} to {max(found.gammas):.4g}")
    report.say("best", f"{found.gamma:.6g}, by {found.criterion}")
    return float(found.gamma)
