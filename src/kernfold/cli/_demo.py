"""`kernfold demo`."""

import time
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, make_swiss_roll

from .._arrays import Array
from .._estimators.kernel_pca import KernelPCA
from .._estimators.lda import LDA
from ..plot import EmbeddingDisplay, PCAComparisonDisplay
from ._accuracy import confusion, held_out_confusion
from ._describe import describe_kernel
from ._options import Outputs
from ._output import check_outputs, drafts
from ._picture import figure
from ._report import Report

_ROLL_ROWS = 200_000
_ROLL_GAMMA = 0.002


def _timed_fit(model: Any, report: Report, *data: Array) -> None:
    start = time.perf_counter()
    model.fit(*data)
    seconds = time.perf_counter() - start
    report.say("time to fit", f"{seconds:.3f} s")
    report.record(seconds=seconds)


def _kernel_pca(title: str, X: Array, gamma: float | str, report: Report) -> KernelPCA:
    report.heading(f"Kernel PCA of {title}: {len(X):,} rows, {X.shape[1]} features")
    report.record(rows=len(X))
    model = KernelPCA(2, gamma=gamma)
    _timed_fit(model, report, X)
    describe_kernel(model, report)
    return model


def _lda(X: Array, y: Array, report: Report) -> LDA:
    report.heading("LDA of the same digits, with their labels")
    model, counts = LDA(), np.bincount(y)
    _timed_fit(model, report, X, y)

    def test(X: Array, y: Array, X_test: Array, y_test: Array) -> Array:
        return confusion(y_test, LDA().fit(X, y).predict(X_test), len(counts))

    if tested := held_out_confusion(X, y, counts, test, report):
        matrix, scheme = tested
        report.say("accuracy", f"{np.trace(matrix) / matrix.sum():.1%} on rows {scheme}")
        report.record(accuracy=np.trace(matrix) / matrix.sum())
    return model


def run(outputs: Outputs, report: Report) -> None:
    """Fit data that needs no download, and draw kernel PCA beside linear PCA."""
    check_outputs(outputs)
    digits, digit = load_digits(return_X_y=True)
    roll, along = make_swiss_roll(_ROLL_ROWS, noise=0.2, random_state=0)
    with report.part("digits"):
        digits_map = _kernel_pca("handwritten digits", digits, "scale", report)
        report.say("note", "a first fit's time includes compiling the kernel's loops")
    with report.part("digits_lda"):
        discriminant = _lda(digits, digit, report)
    with report.part("swiss_roll"):
        roll_map = _kernel_pca("a Swiss roll", roll, _ROLL_GAMMA, report)
        report.say("kernel matrix", f"{8 * len(roll) ** 2 / 1e9:.0f} GB, had it been built")

    with drafts(outputs, report) as draft:
        assert draft.plot and outputs.plot
        with figure(draft.plot, outputs.plot, (14, 8.6)) as page:
            halves = page.add_gridspec(2)
            top, bottom = page.add_subfigure(halves[0]), page.add_subfigure(halves[1])
            top.suptitle("Handwritten digits, coloured by digit", weight="bold")
            axes = top.subplots(1, 3)
            PCAComparisonDisplay.from_estimator(digits_map, digits, digit, ax=axes[:2])
            EmbeddingDisplay.from_estimator(discriminant, digits, digit, ax=axes[2])
            axes[1].get_legend().remove()
            bottom.suptitle("A Swiss roll, coloured by the place along it", weight="bold")
            PCAComparisonDisplay.from_estimator(roll_map, roll, along, ax=bottom.subplots(1, 2))
