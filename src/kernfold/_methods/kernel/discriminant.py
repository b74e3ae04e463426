"""The kernel's half of a kernel discriminant: features for LDA, and a short cut to its axes."""

import dataclasses
import functools
import operator

import numpy as np

from ..._arrays import Array, Block, beside, host
from ..._engines import Rows
from ..._engines.mapped import MappedRows
from ..._engines.panels import is_large
from ..._engines.progress import describe
from ...errors import ComputationError, InvalidInputError, InvalidParameterError, MemoryLimitError
from ..discriminant.linear import Affine, LinearModel
from .features import on_landmarks
from .fit import SolveReport, pose
from .gamma import check_bandwidth
from .pivots import PivotFeatures
from .plan import pivot_room
from .problem import Problem, Request, check_finite
from .projection import Projection, block_scores
from .refinement import Refinement

USUAL_RANK = 2000
"""The most pivots, unless a rank is given."""


def _most_pivots(n: int, request: Request) -> int:
    """Return the rank to stop at."""
    limit = request.memory_limit
    room = max(limit // (16 * n), pivot_room(limit))
    if request.rank is not None and min(request.rank, n) > room:
        raise MemoryLimitError(
            f"memory_limit is {limit:,} bytes, which has room for {room} pivots of {n:,} rows, and "
            f"not for rank={request.rank}. Lower the one or raise the other."
        )
    return request.rank or max(min(USUAL_RANK, room), 1)


def _block_sums(
    pivots: PivotFeatures, compiled: bool, block: Block, weights: Block | None
) -> Array:
    _, lengths, missed, features = pivots.map(block, compiled, features=True)
    counts = np.ones(len(lengths)) if weights is None else host(weights)
    missed, sums = host(abs(missed)), beside(block, counts) @ features
    return np.r_[counts @ missed, counts @ host(lengths), host(sums)]


def _coverage(problem: Problem, pivots: PivotFeatures) -> tuple[float, float]:
    """Return the traces of what the pivots miss, and of the centred kernel matrix."""
    describe(f"checking rank {pivots.rank}")
    work = functools.partial(_block_sums, pivots, problem.compiled)
    step = pivots.step(problem.request.memory_limit)
    sums = problem.rows.reduce(work, operator.add, problem.weights, step=step)
    check_finite(sums)
    return float(sums[0]), float(sums[1] - sums[2:] @ (sums[2:] / problem.total))


def spanning_pivots(
    rows: Rows, weights: Array | None, request: Request
) -> tuple[PivotFeatures, SolveReport]:
    """Add pivots until they miss at most the share `tol` of the variance, or reach their limit."""
    problem = pose(rows, weights, request)
    if not problem.definite:
        raise InvalidParameterError(
            "This kernel is indefinite, so it has no feature space to discriminate in. Use one "
            'such as "rbf", or fit LDA to the scores of KernelPCA.',
            "kernel",
        )
    most, refinement, entries = _most_pivots(problem.n, request), Refinement(problem), 0
    for margin in (4, 16, 64, 256):
        refinement.refine(most, most, margin)
        if not (pivots := refinement.search.features()).rank:
            raise InvalidInputError(
                "The kernel cannot tell any of these rows apart. Check that X varies."
            )
        missed, trace = _coverage(problem, pivots)
        entries += problem.n * (pivots.rank + 1)
        if missed <= max(request.tol * trace, 4 * refinement.floor()) or pivots.rank >= most:
            break
        refinement.screen(problem.n)
    check_bandwidth(problem, trace)
    ending = "stopped at rank" if pivots.rank >= most else "stopped at rounding"
    route = "low rank, " + ("reached tol" if missed <= request.tol * trace else ending)
    entries += refinement.spent + rows.shape[0] * (pivots.rank + 1)
    return pivots, SolveReport(route, missed / trace, entries / problem.n**2, pivots.rank)


def feature_rows(pivots: PivotFeatures, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' pivot features."""
    feature_map = functools.partial(pivots, compiled=is_large(rows.shape[0]) and rows.compiles)
    return MappedRows(rows, feature_map, pivots.rank, pivots.step(memory_limit))


def on_axes(
    model: LinearModel, pivots: PivotFeatures, centre: Array, priors: Array
) -> tuple[Projection, LinearModel]:
    """Split a model of the features into the map from rows to its axes, and a model on the axes.

    The axes hold all that tells the classes apart. So a new row costs r kernel values times the
    axes, and not the r² of its features. The first class goes on each axis's negative side.
    """
    if not (count := len(model.shares)):
        raise ComputationError(
            "The classes have the same mean in feature space, so no axis parts them. Check the "
            "labels, or try another kernel."
        )
    signs = np.where(model.centroids[0] > 0, -1.0, 1.0)
    reduced = dataclasses.replace(
        model,
        common=Affine(None, np.zeros((count, 1)), np.zeros(1)),
        axes=Affine(None, np.eye(count), np.zeros(count)),
        centroids=model.centroids * signs,
        deviations=np.ones(count),
    )
    reduced = dataclasses.replace(reduced, scores=reduced.reduced_scores(count, priors))
    return on_landmarks(pivots, model.axes.weights * signs, centre), reduced


def axis_rows(projection: Projection, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' places on the discriminant axes."""
    compiled = projection.is_long(rows)
    work = functools.partial(block_scores, projection, compiled, memory_limit, rows.dtype)
    return MappedRows(rows, work, len(projection.offset), projection.step(rows))
