"""`--gamma search`."""

import numpy as np

import kernfold

from ._options import UsageError
from ._report import Report
from ._training import Training

_MOST_ROWS = 100_000


def searched_gamma(training: Training, kernel: str, n_components: int, report: Report) -> float:
    """Choose gamma on this machine: by the rows with a label if there are classes to go by."""
    if kernel in ("linear", "cosine"):
        raise UsageError(f"--kernel {kernel} has no gamma to search for. Leave out --gamma search.")
    n = len(training.X)
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_ROWS), replace=False))
    y = None
    if training.y is not None:
        codes = training.y[rows]
        # Holding rows out takes a few of each class. Those with no label are counted first.
        usable = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] >= 3)
        if len(np.unique(codes[usable])) > 1:
            rows, y = rows[usable], codes[usable]
    found = kernfold.select_gamma(training.X[rows], y, n_components=n_components, kernel=kernel)
    report.record(
        gamma_search={"criterion": found.criterion, "gammas": found.gammas, "scores": found.scores}
    )
    report.heading(f"Tried {len(found.gammas)} values of gamma")
    report.say("range", f"{min(found.gammas):.4g} to {max(found.gammas):.4g}")
    report.say("best", f"{found.gamma:.6g}, by {found.criterion}")
    return float(found.gamma)
