"""The search on a small table, where every row is both fitted and tested."""

import functools
from dataclasses import replace

import numpy as np

from ...._arrays import Array
from ...._runtime import progress
from ...kernel_matrix import KernelMatrix
from ...nystrom.error_estimate import exact_traces
from ...nystrom.features import NystromFeatures
from ...nystrom.landmarks import LandmarkChooser, TraceTarget
from .direct import DirectRegression
from .grouping import Grouping
from .left_out import Omissions, omissions_of
from .request import Request
from .samples import SAMPLE_ROWS, sample_positions
from .table import Table
from .trials import Judge, LineSearch, Trial
from .widths import all_widths, refine, swept

MOST_ROWS = 1500
"""A table is small up to so many rows. One trial then takes up to a second."""

_NEARLY_BEST = 1.05
"""More rows bear a narrower kernel. So they also try the narrowest that was this near the best."""

COARSE = 1e-3
"""Pivots that miss more than this share of the variance do better at the means of their rows."""

FEWEST_ROWS_PER_MEAN = 3
"""Means of so few rows already miss 15 to 27% less variance, on the letters and satellite sets."""


def _pivots(matrix: KernelMatrix, request: Request) -> tuple[NystromFeatures, int]:
    """Add pivots until they miss at most the share `tol` of the variance, or number `rank`.

    Also return how many of them have then moved to means of rows.
    """
    chooser = LandmarkChooser(matrix, greedy=request.rank is None)
    most = min(request.rank or matrix.n, chooser.room)
    variance = matrix.total_weight * matrix.sample_variance
    target = TraceTarget(request.tol * variance, request.tol * variance, scale=variance)
    for _ in chooser.rounds_to_trace(lambda: target, most, most):
        features = chooser.cholesky.features()
        if not 0 < features.rank < min(most, matrix.n - 1):
            break
        traces = exact_traces(matrix, features)
        if traces.residual <= max(request.tol * traces.total, 4 * chooser.trace_rounding):
            break
    if features.rank < most or chooser.cholesky.residual_trace <= COARSE * variance:
        return features, 0
    moved = chooser.refined(features, FEWEST_ROWS_PER_MEAN)
    return moved, 0 if moved is features else moved.rank + 1


def _trial(data: Table, judge: Judge, multiple: float) -> Trial:
    count_trial = progress.start_pass(1)
    with progress.part(0):
        matrix = judge.request.matrix(data.rows, data.weights, multiple)
        features, means = _pivots(matrix, judge.request)
        trial = judge.directly(DirectRegression(matrix, data, features, means, np.arange(matrix.n)))
    count_trial()
    return trial


def _search_among(data: Table, judge: Judge, multiples: list[float]) -> LineSearch:
    progress.expect(len(multiples) + 2)
    return swept(functools.partial(_trial, data, judge), multiples)


def worth_trying(data: Table, groups: Array | None, request: Request) -> list[float]:
    """Return the multiples of gamma that all the rows should try, judging by a sample."""
    if data.rows.shape[0] <= SAMPLE_ROWS or not request.searches_gamma:
        return all_widths(data, request)
    positions = sample_positions(data)
    sample, classes = data.fetched(positions)
    multiples = all_widths(sample, request)
    omissions = omissions_of(sample, Grouping(groups=groups).among(positions))
    priors = request.priors[classes]
    if not (omissions.tests.is_known.any() and priors.any()):
        return multiples
    judge = Judge(replace(request, priors=priors / priors.sum()), omissions.tests, omissions)
    with progress.part(0.3):
        search = _search_among(sample, judge, multiples)
    # A sample may be unable to show curves that all the rows would, so the default is tried too.
    return [search.place, max(search.largest_within(_NEARLY_BEST), 1.0)]


def best_trial(data: Table, omissions: Omissions, groups: Array | None, request: Request) -> Trial:
    """Return the best fit to a table on the host."""
    judge = Judge(request, omissions.tests, omissions)
    search = _search_among(data, judge, worth_trying(data, groups, request))
    if request.searches_gamma:
        refine(search)
    return judge.refined(search.best)
