"""A detector from end to end: choose its statistics, fit them, and place their limits."""

import math
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._backends.fallback import with_fallback
from ..._engines import Rows, rows_of
from ..._messages import Argument, Message
from ..._runtime.progress import part
from ...errors import BandwidthWarning, _warn
from ..analysis import novelty
from ..kernel.fit import SolveReport
from . import leverage, limits, mahalanobis, outliers
from .components import Components
from .fits import Fits
from .limits import HeldOut, Limits
from .monitor import Monitor
from .request import DetectorRequest

_GAUSSIAN_ROWS = 500
_LEAST_AREA = 0.7
"""The kernel leads if it tells so many Gaussian rows from real ones with this area under the ROC
curve. Chance gives 0.5. Curved shapes, digits and tables of several classes give over 0.8."""

_FEWEST_TESTS = 20_000
_TESTS_PAST_THE_LIMIT = 200
"""A large table tests only a sample of the rows left out. With this many of them beyond a limit,
its false alarm rate is known to within 7%."""


@dataclass(frozen=True)
class Detector:
    """Everything that a fit finds."""

    monitor: Monitor
    limits: Limits
    report: SolveReport | None
    run_length: int
    margins: Array | None
    """Each training row's margin by the fits that left it out, if `fit_predict` asked for them."""


def _leader(monitor: Monitor, held_out: HeldOut, n: int) -> str | None:
    """Name the better statistic: the kernel's, unless it finds nothing that a Gaussian lacks.

    If the rows lie on a curve or in clusters, Gaussian rows with their covariance look novel to the
    kernel. If they do not, the Mahalanobis distance has all that there is to know, with less noise.
    But a covariance of few rows for its columns is noisy too, and then neither statistic leads.
    """
    name, values = next(iter(held_out.values.items()))
    if monitor.mahalanobis is None:
        return name
    distance = monitor.mahalanobis
    if not isinstance(distance, mahalanobis.Mahalanobis) or n < 2 * distance.dimensions:
        return None
    median_distance = float(np.median(held_out.values["mahalanobis"]))
    gaussian = distance.gaussian_rows(_GAUSSIAN_ROWS, median_distance)
    of_gaussian = monitor.values(name, rows_of(gaussian, 1))
    # This is the chance that a Gaussian row looks more novel than a real one that was left out.
    area = np.searchsorted(np.sort(values), of_gaussian).mean() / len(values)
    return name if area > _LEAST_AREA else "mahalanobis"


def _limits(held_out: HeldOut, request: DetectorRequest, fits: Fits) -> Limits:
    # The first rows of a process lack their predecessors, and are unlike those that will follow.
    is_whole = held_out.positions >= request.lags
    if is_whole.any():
        held_out = held_out.where(is_whole)
    leader = _leader(fits.whole, held_out, len(fits.splits.distinct))
    found = limits.limits_for(held_out, request.rate, leader)
    if fits.splits.wanders:
        found = limits.raised_for_wandering(held_out, found)
    powers = limits.powers_for(held_out, found, leader) if request.statistic == "auto" else {}
    return Limits(found, powers)


def _margins(
    rows: Rows, request: DetectorRequest, fits: Fits, held_out: HeldOut, found: Limits
) -> Array:
    """Judge each training row, by the worse of its own test and any second look at it."""
    n = rows.shape[0]
    severity = outliers.severities(held_out, found, n)
    suspects = outliers.suspects(rows, severity, request.rate, request.kernel_pca.memory_limit)
    others = np.setdiff1d(np.arange(n), suspects)
    second_look = HeldOut(suspects, 0 * suspects, fits.of_split(others, suspects))
    severity = np.maximum(severity, outliers.severities(second_look, found, n))
    return outliers.margins(severity, request.rate)


def _warn_if_blind(fits: Fits, held_out: HeldOut) -> None:
    """Warn of a kernel statistic that can never raise an alarm."""
    kernel_model = fits.kernel_fits.whole
    if isinstance(kernel_model, Components):
        if fits.names == ("error",):
            novelty.warn_if_blind(kernel_model.projection)
        return
    gamma = getattr(kernel_model.kernel, "gamma", None)
    is_saturated = (
        np.median(held_out.values["leverage"]) > leverage.ceiling(kernel_model.kernel) - 1
    )
    if gamma is not None and is_saturated:
        message = Message(
            "With {given} the kernel is 0 between most rows, so it cannot tell a novel one.",
            "Lower {gamma}, or leave it to the default.",
            given=Argument.of("gamma", gamma, ".3g"),
        )
        _warn(message, BandwidthWarning)


@with_fallback
def fit(rows: Rows, request: DetectorRequest) -> Detector:
    """Return the detector of some normal rows, to which any lags are already appended."""
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        with part(1 / (request.folds + 1)):
            fits = Fits(rows, request)
        enough_tests = max(_FEWEST_TESTS, _TESTS_PAST_THE_LIMIT / request.rate)
        held_out = fits.held_out(math.inf if request.judges_rows else enough_tests)
        if "t2" in fits.names and request.given_splits is None:
            held_out = fits.with_t2_of_the_whole(held_out)
        _warn_if_blind(fits, held_out)
        found = _limits(held_out, request, fits)
        margins = _margins(rows, request, fits, held_out, found) if request.judges_rows else None
    return Detector(fits.whole, found, fits.kernel_fits.report, fits.splits.run_length, margins)
