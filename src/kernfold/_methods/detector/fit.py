"""A detector from end to end: choose its statistics, fit them, and place their limits."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array, to_host
from ..._backends.fallback import with_fallback
from ..._engines import Rows, rows_of
from ..._messages import Argument, Message
from ..._runtime.progress import part
from ...errors import BandwidthWarning, _warn
from ...kernels._base import with_argument
from ..analysis import novelty
from ..kernel.fit import SolveReport
from ..kernel.problem import Request
from ..kernel_matrix import KernelMatrix
from ..sampling import sampled_positions
from . import leverage, limits, mahalanobis, outliers, splits, wide_mahalanobis
from .components import Components
from .kernel_fits import ComponentFits, LeverageFits
from .limits import HeldOut, Limits
from .monitor import Monitor
from .splits import Splits

STATISTICS = {"auto": (), "error": ("error",), "t2": ("t2",), "both": ("error", "t2")}
"""What each choice of `statistic` watches. For "auto", that depends on the kernel and the rows."""

_MOST_FINELY_REFITTED = 600
"""Up to so many rows, kernel PCA is quick enough to be fitted for each of `splits.FINE_FOLDS`."""

_FEWEST_TESTS_OF_GROWTH = 40
"""With fewer tests, the growth of T² with the rows would be mostly noise."""

_GAUSSIAN_ROWS = 500
_LEAST_AREA = 0.7
"""The kernel leads if it tells so many Gaussian rows from real ones with this area under the ROC
curve. Chance gives 0.5. Curved shapes, digits and tables of several classes give over 0.8."""

_FEWEST_TESTS = 20_000
_TESTS_PAST_THE_LIMIT = 200
"""A limit needs no more tests than put so many past it: its rate is then known to within 7%."""


@dataclass(frozen=True)
class DetectorRequest:
    """The checked arguments of a fit."""

    kernel_pca: Request
    """Its `count` is None for n_components="auto"."""
    statistic: str
    rate: float
    folds: int
    groups: Array | None
    """The number of each row's group."""
    given_splits: list[tuple[Array, Array]] | None
    lags: int
    chooses_gamma: bool
    """Whether the kernel's gamma is the default one, which the leverage may narrow."""
    judges_rows: bool
    """Whether the outliers among the training rows are wanted."""

    @property
    def has_leverage(self) -> bool:
        """Whether the kernel's statistic is the ridge leverage, which needs no components."""
        is_free = self.statistic == "auto" and self.kernel_pca.count is None
        return is_free and leverage.suits(self.kernel_pca.kernel)


@dataclass(frozen=True)
class Detector:
    """Everything that a fit finds."""

    monitor: Monitor
    limits: Limits
    report: SolveReport | None
    run_length: int
    margins: Array | None
    """Those of the training rows, by fits that left them out, if they were asked for."""


def _landmark_count(matrix: KernelMatrix, rank: Any) -> int:
    wanted = rank if isinstance(rank, int) else leverage.MOST_LANDMARKS
    return min(wanted, leverage.most_landmarks(matrix.memory_limit, matrix.width))


def _splits(rows: Rows, request: DetectorRequest, most_rows_for_fine_folds: int) -> Splits:
    n = rows.shape[0]
    if request.given_splits is not None:
        return Splits(request.given_splits, np.arange(n))
    fine_count = request.folds
    if n <= most_rows_for_fine_folds:
        fine_count = max(fine_count, splits.FINE_FOLDS)
    if request.groups is not None:
        return splits.of_groups(request.groups, fine_count)
    memory_limit = request.kernel_pca.memory_limit
    return splits.of_rows(rows, request.folds, fine_count, request.lags, memory_limit)


def _narrowed(matrix: KernelMatrix, factor: float) -> KernelMatrix:
    """Return the matrix with its kernel's gamma multiplied."""
    kernel = matrix.evaluator.kernel
    kernel = with_argument(kernel, "gamma", factor * kernel.gamma)
    return KernelMatrix(matrix.rows, None, kernel, matrix.memory_limit)


def _distance_fitter(matrix: KernelMatrix, fitted_rows: int) -> Callable[[Rows], Any] | None:
    """Return the function that fits a Mahalanobis distance, or None if this table has none."""
    d = matrix.rows.shape[1]
    if not mahalanobis.has_meaning(matrix.evaluator.kernel, matrix.sample):
        return None
    if mahalanobis.has_room(fitted_rows, d, matrix.memory_limit):
        return functools.partial(mahalanobis.mahalanobis_of, memory_limit=matrix.memory_limit)
    count = wide_mahalanobis.rows_to_fit(fitted_rows, d, matrix.memory_limit)
    if matrix.rows.sparse or count < wide_mahalanobis.FEWEST_ROWS:
        return None
    return functools.partial(wide_mahalanobis.wide_mahalanobis_of, count=count)


class _Fits:
    """The fit of all the watched statistics to the whole table, and their tests on its splits."""

    def __init__(self, rows: Rows, request: DetectorRequest) -> None:
        self._rows = rows
        self._memory_limit = request.kernel_pca.memory_limit
        kernel = request.kernel_pca.kernel
        matrix = KernelMatrix(rows, None, kernel, self._memory_limit)
        count = _landmark_count(matrix, request.kernel_pca.rank)
        # While every row is a landmark, the leverage of any number of folds has a closed form.
        most_rows_for_fine_folds = count if request.has_leverage else _MOST_FINELY_REFITTED
        self.splits = _splits(rows, request, most_rows_for_fine_folds)
        kept_share = 1 - 1 / max(len(self.splits.pairs), request.folds)
        fitted_rows = math.floor(kept_share * matrix.n)
        distinct_rows = math.floor(kept_share * len(self.splits.distinct))

        self._fit_distance = None
        if request.statistic == "auto":
            self._fit_distance = _distance_fitter(matrix, distinct_rows)
        self.names = self._watched(request)
        self.kernel_fits: LeverageFits | ComponentFits
        if not request.has_leverage:
            watches_t2 = "t2" in self.names
            self.kernel_fits = ComponentFits(
                rows, request.kernel_pca, distinct_rows, watches_t2, request.rate
            )
        else:
            if request.chooses_gamma:
                matrix = _narrowed(matrix, leverage.robust_narrowing(matrix))
                matrix = _narrowed(matrix, leverage.narrowing(matrix, self.splits.distinct, count))
            self.kernel_fits = LeverageFits(matrix, count, fitted_rows)
        self.whole = self._monitor(self.kernel_fits.whole, rows)

    def _watched(self, request: DetectorRequest) -> tuple[str, ...]:
        """Return the names of the statistics. One of them must see a move along the components."""
        if request.statistic != "auto":
            return STATISTICS[request.statistic]
        has_distance = self._fit_distance is not None
        if request.has_leverage:
            return ("leverage", "mahalanobis") if has_distance else ("leverage",)
        return ("error", "mahalanobis" if has_distance else "t2")

    def _monitor(self, kernel_model: Any, rows: Rows) -> Monitor:
        distance = None if self._fit_distance is None else self._fit_distance(rows)
        return Monitor(kernel_model, distance, self._memory_limit)

    def of_split(self, train: Array, test: Array) -> dict[str, Array]:
        """Return the statistics of the rows at ascending positions `test`, by a fit to others."""
        known = self.kernel_fits.in_closed_form(train, test) or {}
        kernel_model = self.kernel_fits.whole if known else self.kernel_fits.of_split(train)
        monitor = self._monitor(kernel_model, self._rows.subset(np.unique(train)))
        tested = self._rows.subset(test)
        return {
            name: known[name] if name in known else to_host(monitor.values(name, tested))
            for name in self.names
        }

    def held_out(self, most_tests: float) -> HeldOut:
        """Return the statistics of the test rows of every split, or of a sample of each."""
        pairs = self.splits.pairs
        share = min(most_tests / sum(len(test) for _, test in pairs), 1)
        positions = []
        results = []
        for number, (train, test) in enumerate(pairs):
            test = np.unique(test)
            test = test[sampled_positions(len(test), None, math.ceil(share * len(test)), seed=0)]
            with part(1 / (len(pairs) - number)):
                results.append(self.of_split(train, test))
            positions.append(test)
        numbers = np.repeat(np.arange(len(pairs)), [len(test) for test in positions])
        values = {name: np.concatenate([each[name] for each in results]) for name in self.names}
        return HeldOut(np.concatenate(positions), numbers, values)

    def with_t2_of_the_whole(self, held_out: HeldOut) -> HeldOut:
        """Extrapolate T² from the fits of the folds to the whole fit, by one fit to fewer rows.

        In many dimensions, components of more rows catch more of a new row. On 1,000 × 100
        Gaussian rows under "rbf", five folds would otherwise give twice the false alarms.
        """
        pairs = self.splits.pairs
        merged = max(len(pairs) // 4, 2)  # One fit leaves out so many folds at once.
        tests = held_out.where((held_out.splits < merged) & (held_out.values["t2"] > 0))
        fewer = functools.reduce(np.intersect1d, (train for train, _ in pairs[:merged]))
        fitted = np.mean([len(train) for train, _ in pairs])
        is_comparable = fitted / 2 < len(fewer) < fitted
        if not is_comparable or len(tests.positions) < _FEWEST_TESTS_OF_GROWTH:
            return held_out
        order = np.argsort(tests.positions)
        of_fewer = self.of_split(fewer, tests.positions[order])["t2"]
        shrinkage = np.clip(np.median(of_fewer / tests.values["t2"][order]), 0.5, 1)
        # T² is taken to grow as a power of the number of rows.
        steps = math.log(self._rows.shape[0] / fitted) / math.log(fitted / len(fewer))
        grown = held_out.values["t2"] / shrinkage**steps
        return held_out._replace(values=held_out.values | {"t2": grown})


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


def _limits(held_out: HeldOut, request: DetectorRequest, fits: _Fits) -> Limits:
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
    rows: Rows, request: DetectorRequest, fits: _Fits, held_out: HeldOut, found: Limits
) -> Array:
    """Judge each training row, by the worse of its own test and any second look at it."""
    n = rows.shape[0]
    severity = outliers.severities(held_out, found, n)
    suspects = outliers.suspects(rows, severity, request.rate, request.kernel_pca.memory_limit)
    others = np.setdiff1d(np.arange(n), suspects)
    second_look = HeldOut(suspects, 0 * suspects, fits.of_split(others, suspects))
    severity = np.maximum(severity, outliers.severities(second_look, found, n))
    return outliers.margins(severity, request.rate)


def _warn_if_blind(fits: _Fits, held_out: HeldOut) -> None:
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
            fits = _Fits(rows, request)
        enough_tests = max(_FEWEST_TESTS, _TESTS_PAST_THE_LIMIT / request.rate)
        held_out = fits.held_out(math.inf if request.judges_rows else enough_tests)
        if "t2" in fits.names and request.given_splits is None:
            held_out = fits.with_t2_of_the_whole(held_out)
        _warn_if_blind(fits, held_out)
        found = _limits(held_out, request, fits)
        margins = _margins(rows, request, fits, held_out, found) if request.judges_rows else None
    return Detector(fits.whole, found, fits.kernel_fits.report, fits.splits.run_length, margins)
