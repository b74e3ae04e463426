"""`--gamma search`."""

from typing import Any

import numpy as np

import kernfold

from ..._arrays import Array
from ..errors import UsageError
from ..kernel_facts import lacks_gamma
from ..report.report import Report
from .training import Training

_MOST_ROWS = 100_000
"""The rows that are read into memory for `select_gamma`, which draws its own sample of them."""

_FEWEST_GROUPS = 5
"""The groups that a class needs for one of them to be in each fold of the search."""


def _one_of_each(rows: Array, groups: Array, y: Array, report: Report) -> Array:
    """Keep a row of each group and class, so that no row is tested beside its own repeats."""
    pairs, firsts = np.unique(np.column_stack([groups[rows], y[rows]]), axis=0, return_index=True)
    if np.bincount(pairs[:, 1]).min() >= _FEWEST_GROUPS:
        return rows[np.sort(firsts)]
    report.warn(
        f"--gamma search does not follow --group, since a class has fewer than {_FEWEST_GROUPS} "
        "groups. It may choose too narrow a kernel: compare the accuracy with --gamma scale."
    )
    return rows


def searched_gamma(
    training: Training, kernel: Any, n_components: int, report: Report, groups: Array | None = None
) -> float:
    """Choose gamma on the host: by the rows with a label if there are classes to go by."""
    if lacks_gamma(kernel):
        raise UsageError(f"--kernel {kernel} has no gamma to search for. Leave out --gamma search.")
    n = len(training.X)
    rows = np.sort(np.random.default_rng(0).choice(n, min(n, _MOST_ROWS), replace=False))
    y = None
    if groups is not None and training.y is not None:
        rows = _one_of_each(rows, groups, training.y, report)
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
