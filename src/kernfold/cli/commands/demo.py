"""`kernfold demo`: fit and draw data that needs no file."""

import time
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_sample_images, make_swiss_roll
from sklearn.feature_extraction.image import extract_patches_2d

from ..._arrays import Array, directions
from ..._estimators.kernel_pca import KernelPCA
from ..._estimators.lda import LDA
from ...plot import EmbeddingDisplay, PCAComparisonDisplay
from ..compute import on_host
from ..options.job import Outputs
from ..outputs import check_outputs, drafts
from ..report.describe import describe_kernel
from ..report.pictures import figure
from ..report.report import Report
from ..validation.accuracy import held_out
from ..validation.folds import usual_scheme
from ..validation.refit import LabelledRows, Refitter

_ROLL_ROWS = 200_000
_ROLL_GAMMA = 0.002
_SHELL_ROWS = 100_000


def _patches() -> Array:
    """Return every 3 × 3 patch of the two photographs that come with scikit-learn."""
    photos = load_sample_images().images
    return np.vstack([extract_patches_2d(photo, (3, 3)).reshape(-1, 27) for photo in photos]) / 255


def _shells() -> tuple[Array, Array]:
    """Return three nested spheres, rotated into 12 noisy features. No plane shows them apart."""
    random = np.random.default_rng(0)
    shell = np.arange(_SHELL_ROWS) % 3
    radii = 0.5 + 1.25 * shell[:, None]
    points = directions(random.standard_normal((_SHELL_ROWS, 4))) * radii
    rotation = np.linalg.qr(random.standard_normal((12, 4)))[0].T
    noise = random.normal(0, 0.1, (_SHELL_ROWS, 12))
    return points @ rotation + noise, np.array(["inner", "middle", "outer"])[shell]


def _timed_fit(model: Any, report: Report, *data: Array) -> None:
    start = time.perf_counter()
    model.fit(*data)
    seconds = time.perf_counter() - start
    report.say("time to fit", f"{seconds:.3f} s")
    report.record(seconds=seconds)


def _kernel_pca(title: str, X: Array, report: Report, **arguments: Any) -> KernelPCA:
    report.heading(f"Kernel PCA of {title}: {len(X):,} rows, {X.shape[1]} features")
    report.record(rows=len(X))
    model = KernelPCA(**arguments)
    _timed_fit(model, report, X)
    describe_kernel(model, report)
    return model


def _lda(X: Array, y: Array, report: Report) -> LDA:
    report.heading("LDA of the same digits, with their labels")
    model = LDA()
    counts = np.bincount(y)
    _timed_fit(model, report, X, y)
    refitter = Refitter(model, on_host, LabelledRows(X, y, np.arange(len(y))), counts)
    scheme = usual_scheme(y, counts, X.shape[1])
    if tested := held_out(refitter, scheme, None, model.classes_, report):
        report.say("accuracy", f"{tested.accuracy:.1%} on rows {tested.scheme}")
        report.record(accuracy=tested.accuracy)
    return model


def run(outputs: Outputs, report: Report) -> None:
    """Fit data that needs no download, and draw kernel PCA beside linear PCA."""
    check_outputs(outputs)
    digits, digit = load_digits(return_X_y=True)
    roll = make_swiss_roll(_ROLL_ROWS, noise=0.2, random_state=0)[0]
    patches = _patches()
    shells, shell = _shells()
    with report.part("patches"):
        _kernel_pca("photo patches", patches, report, n_components=10, gamma=0.33, rank="auto")
        report.say("kernel matrix", f"{8 * len(patches) ** 2 / 1e12:.1f} TB, had it been built")
        report.say("note", "a first fit's time includes compiling the kernel's loops")
    with report.part("shells"):
        shells_map = _kernel_pca("nested shells", shells, report, gamma=0.25, rank="auto", tol=1e-3)
    with report.part("swiss_roll"):
        _kernel_pca("a Swiss roll", roll, report, gamma=_ROLL_GAMMA)
    with report.part("digits"):
        digits_map = _kernel_pca("handwritten digits", digits, report, gamma="scale")
    with report.part("digits_lda"):
        discriminant = _lda(digits, digit, report)

    with drafts(outputs, report) as draft:
        assert draft.plot and outputs.plot
        with figure(draft.plot, outputs.plot, (11, 8.6)) as page:
            halves = page.add_gridspec(2)
            top = page.add_subfigure(halves[0])
            bottom = page.add_subfigure(halves[1])
            top.suptitle("Three nested shells in 12 features", weight="bold")
            PCAComparisonDisplay.from_estimator(shells_map, shells, shell, ax=top.subplots(1, 2))
            bottom.suptitle("Handwritten digits, of which only LDA sees the labels", weight="bold")
            left, right = bottom.subplots(1, 2)
            EmbeddingDisplay.from_estimator(digits_map, digits, digit, ax=left)
            EmbeddingDisplay.from_estimator(discriminant, digits, digit, ax=right)
