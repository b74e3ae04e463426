"""The statistics that a detector watches, fitted to the whole table and tested on its splits."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import Array, to_host
from ..._engines import Rows
from ..._runtime.progress import part
from ...kernels._base import with_argument
from ..kernel_matrix import KernelMatrix
from ..sampling import sampled_positions
from . import leverage, mahalanobis, splits, wide_mahalanobis
from .kernel_fits import ComponentFits, LeverageFits
from .limits import HeldOut
from .monitor import Monitor
from .request import STATISTICS, DetectorRequest
from .splits import Splits

_MOST_FINELY_REFITTED = 600
"""Up to so many rows, kernel PCA is quick enough to be fitted for each of `splits.FINE_FOLDS`."""

_FEWEST_TESTS_OF_GROWTH = 40
"""With fewer tests, the growth of T² with the rows would be mostly noise."""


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


class Fits:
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
