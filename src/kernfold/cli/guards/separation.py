"""Classes that a fit separates for the wrong reason."""

import numpy as np

from ..._arrays import Array
from ..prepare.features import FeatureReader
from ..report.report import Report
from ..scratch import row_blocks
from ..words import counted, listed, shown, typed

_OVERFIT = 0.25
"""A fit is overfitted if its accuracy on its own rows is this far above that on rows held out."""

_FEW_ROWS = 4
"""With more rows than this for each feature, a linear fit cannot memorise them."""


def warn_of_constants(X: Array, y: Array, features: FeatureReader, report: Report) -> None:
    """Name the features that differ between the classes and never within one."""
    examples = np.zeros(int(y.max()) + 1, np.intp)  # One row of each class.
    parts = row_blocks(X)
    for part in parts:
        examples[y[part]] = np.arange(part.start, part.stop)
    values = X[examples]
    constant = np.flatnonzero(np.ptp(values, axis=0) > 0)
    for part in parts:
        if not len(constant):
            return
        constant = constant[(X[part, constant] == values[:, constant][y[part]]).all(axis=0)]
    if names := list(dict.fromkeys(map(features.column_of, constant.tolist()))):
        report.warn(
            f"{listed(map(shown, names), 5)} {'is' if len(names) == 1 else 'are'} constant within "
            "each class and so alone can separate classes, which no standardized coefficient can "
            f"show. Leave out a column that only restates the label: --ignore {typed(names[0])}."
        )


def may_overfit(shape: tuple[int, ...], covariances: int, kernel: bool) -> bool:
    """Tell whether a fit has the freedom to memorise its rows."""
    return kernel or shape[0] < _FEW_ROWS * shape[1] * covariances


def warn_of_overfit(
    seen: float,
    held_out: float,
    shape: tuple[int, ...],
    kernel: bool,
    shrunk: bool,
    plotted: bool,
    report: Report,
) -> str:
    """Compare the accuracy on rows that were fitted and held out. Return a caption for the plot."""
    if seen - held_out < _OVERFIT:
        return ""
    if plotted or not shrunk:
        freedom = "a kernel" if kernel else counted(shape[1], "feature")
        report.warn(
            f"The fit is right for {seen:.0%} of its own rows, but for {held_out:.0%} of rows held "
            f"out. With {freedom} for {counted(shape[0], 'row')} it can separate "
            "even noise, so its scores, probabilities and plot overstate how the classes differ. "
            + ("Judge by the held-out accuracy." if shrunk else "Try --shrinkage auto.")
        )
    return (
        f"Overfitted: right for {seen:.0%} of these rows, but for {held_out:.0%} of rows held out"
    )
