"""The two ways to fit a detector's kernel statistics: to all the rows, and to those of a split."""

import dataclasses
import math

import numpy as np

from ..._arrays import Array, is_empty, to_host
from ..._engines import Rows
from ..kernel import fit as kernel_pca
from ..kernel.problem import Request
from ..kernel_matrix import KernelMatrix
from ..nystrom.landmarks import FEWEST_ROWS_PER_MEAN
from . import components, leverage
from .components import Components
from .leverage import Leverage

_MOST_EXACT_ROWS = 4000
_RANK = 500
"""Beyond so many rows, n_components="auto" approximates at this rank, so that the time is linear.
That is five landmarks for each of the most components that it keeps."""


class LeverageFits:
    """Fits of the ridge leverage. Every row of a small table is a landmark.

    Parameters
    ----------
    matrix : KernelMatrix
    count : int
        The most landmarks.
    fitted_rows : int
        About how many rows the fit of a split takes.

    Attributes
    ----------
    whole : Leverage
    """

    report = None

    def __init__(self, matrix: KernelMatrix, count: int, fitted_rows: int) -> None:
        self._matrix = matrix
        self._count = count
        # Means of more rows lie nearer to any new row. So that the limits hold for the whole fit,
        # it takes no larger a sample than the fit of a split can.
        self._sample_size = leverage.sample_size(fitted_rows, count)
        self._own_values: Array | None = None
        every = np.arange(matrix.n)
        if matrix.n <= count:
            landmarks = matrix.rows.take(every)
            self._own_values = leverage.own_values(matrix, landmarks)
            self.whole = leverage.leverage_of(matrix, landmarks, self._own_values)
        else:
            self.whole = self.of_split(every)

    def of_split(self, train: Array) -> Leverage:
        """Return the fit to the rows at some positions."""
        matrix = self._matrix
        landmarks = leverage.landmarks_of(matrix, np.unique(train), self._count, self._sample_size)
        return leverage.leverage_of(matrix, landmarks, leverage.own_values(matrix, landmarks))

    def in_closed_form(self, train: Array, test: Array) -> dict[str, Array] | None:
        """Return the statistic of a split's test rows with no new fit, if the table is small."""
        if self._own_values is None:
            return None
        omitted = np.setdiff1d(np.arange(self._matrix.n), train)
        return {"leverage": self.whole.left_out(self._own_values, omitted, test)}


def _share_of_empty_rows(rows: Rows) -> float:
    is_zero = rows.map(is_empty, step=rows.reading_step, width=None, dtype=bool)
    return float(to_host(is_zero).mean())


class ComponentFits:
    """Fits of kernel PCA.

    Parameters
    ----------
    rows : Rows
    request : Request
        Its `count` is None for n_components="auto".
    fitted_rows : int
        About how many rows the fit of a split takes.
    watches_t2 : bool
    rate : float
        The rate of false alarms. Empty rows are normal if they are more common than that.

    Attributes
    ----------
    whole : Components
    report : SolveReport
    """

    def __init__(
        self, rows: Rows, request: Request, fitted_rows: int, watches_t2: bool, rate: float
    ) -> None:
        self._rows = rows
        n = rows.shape[0]
        is_auto = request.count is None
        if is_auto:
            request = _automatic(request, n, fitted_rows)
        found = kernel_pca.fit(rows, None, request)
        count = components.enough_components(found, request) if is_auto else len(found.values)
        if is_auto or watches_t2:  # T² grows with the components, so each fit must have as many.
            request = dataclasses.replace(request, count=count)
        self._request = request
        self.report = found.report
        variances = found.values[:count] / (n - 1)
        self.whole = Components(
            found.projection.leading(count),
            variances,
            math.sqrt(found.values[:count].sum() / (n - 1)),
            components.hides_empty_rows(request.kernel) and _share_of_empty_rows(rows) <= rate,
        )

    def of_split(self, train: Array) -> Components:
        """Return the fit to the rows at some positions. A splitter may give a row several times.

        T² takes the variances of the whole fit. Those of fewer rows are more inflated by chance,
        which would put its limit too low.
        """
        distinct, repeats = np.unique(train, return_counts=True)
        weights = repeats.astype(np.float64) if len(distinct) < len(train) else None
        request = self._request
        if request.number is not None:
            request = dataclasses.replace(request, count=min(request.number, len(distinct)))
        request = _with_like_landmarks(request, len(distinct), self._rows.shape[0])
        found = kernel_pca.fit(self._rows.subset(distinct), weights, request, advise=False)
        assert self.whole.variances is not None
        variances = self.whole.variances[: len(found.values)]
        return dataclasses.replace(self.whole, projection=found.projection, variances=variances)

    def in_closed_form(self, train: Array, test: Array) -> None:
        """Return nothing: the components of a split have no closed form."""


def _with_like_landmarks(request: Request, fitted_rows: int, n: int) -> Request:
    """Lower a split's rank, if its rows would be too few for the means that the whole fit has.

    Means catch far more of a new row than pivots do, so a limit from the one would not suit the
    other.
    """
    if not isinstance(request.rank, int) or n < FEWEST_ROWS_PER_MEAN * (request.rank + 1):
        return request
    rank = min(request.rank, fitted_rows // FEWEST_ROWS_PER_MEAN - 1)
    return dataclasses.replace(request, rank=max(rank, request.number or 1))


def _automatic(request: Request, n: int, fitted_rows: int) -> Request:
    """Return the request for the most components that n_components="auto" may keep."""
    rank = request.rank
    if rank is None and n > _MOST_EXACT_ROWS and request.kernel._traits.definite:
        rank = _RANK
    count = components.most_components(fitted_rows)
    if isinstance(rank, int):
        count = min(count, rank)
    return dataclasses.replace(request, count=count, rank=rank)
