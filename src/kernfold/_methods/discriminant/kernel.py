"""The kernel's half of a kernel discriminant: features for LDA, and a short cut to its axes."""

import dataclasses
import functools
import operator

import numpy as np

from ..._arrays import Array, Block, to_device, to_host
from ..._backends.fallback import with_fallback
from ..._backends.llvm.packing import Backend
from ..._engines import Rows
from ..._engines.mapped import MappedRows
from ..._runtime.progress import describe
from ...errors import ComputationError, InvalidInputError, InvalidParameterError
from ..analysis.gamma import check_bandwidth
from ..kernel.fit import SolveReport, pose, warn_if_cramped
from ..kernel.problem import Problem, Request, check_finite
from ..nystrom.features import NystromFeatures
from ..nystrom.landmarks import PivotSearch
from ..nystrom.subsample import Miniature
from ..projection import Projection, block_scores
from .linear import Affine, LinearModel

USUAL_RANK = 2000
"""The most pivots, unless a rank is given."""

_COARSE = 1e-3
"""Pivots that miss more than this share of the variance do better at the means of their rows."""

_FEWEST = 3
"""Means of so few rows already miss 15 to 27% less variance, on the letters and satellite sets."""


def _block_sums(
    pivots: NystromFeatures, backend: Backend, block: Block, weights: Block | None
) -> Array:
    _, lengths, left, features = pivots.map(block, backend, features=True)
    counts = np.ones(len(lengths)) if weights is None else to_host(weights)
    left, sums = to_host(abs(left)), to_device(counts, like=block) @ features
    return np.r_[counts @ left, counts @ to_host(lengths), to_host(sums)]


def _coverage(problem: Problem, pivots: NystromFeatures) -> tuple[float, float]:
    """Return the traces of what the pivots miss, and of the centred kernel matrix."""
    describe(f"checking rank {pivots.rank}")
    work = functools.partial(_block_sums, pivots, problem.backend)
    step = pivots.step(problem.request.memory_limit)
    sums = pivots.within(problem).reduce(work, operator.add, problem.weights, step=step)
    check_finite(sums)
    return float(sums[0]), float(sums[1] - sums[2:] @ (sums[2:] / problem.total))


@with_fallback
def spanning_pivots(
    rows: Rows, weights: Array | None, request: Request
) -> tuple[NystromFeatures, SolveReport]:
    """Add pivots until they miss at most the share `tol` of the variance, or reach their limit."""
    problem = pose(rows, weights, request)
    if not problem.definite:
        raise InvalidParameterError(
            "This kernel is indefinite, so it has no feature space to discriminate in. Use one "
            'such as "rbf", or fit LDA to the scores of KernelPCA.',
            "kernel",
        )
    most, search = problem.most_pivots(USUAL_RANK), PivotSearch(problem)
    for margin in (4, 16, 64, 256):
        search.refine(most, most, margin)
        if not (pivots := search.cholesky.features()).rank:
            raise InvalidInputError(
                "The kernel cannot tell any of these rows apart. Check that X varies."
            )
        coarse = search.cholesky.residual_trace > _COARSE * problem.total * problem.sample_variance
        if coarse and most <= pivots.rank < problem.n // _FEWEST:
            pivots = Miniature(problem).settled(pivots, _FEWEST)
        left, trace = _coverage(problem, pivots)
        problem.entries += problem.n * (pivots.rank + 1)
        if left <= max(request.tol * trace, 4 * search.floor()) or pivots.rank >= most:
            break
        search.screen(problem.n)
    check_bandwidth(problem, trace)
    warn_if_cramped(problem, pivots.rank, left / trace)
    ending = "stopped at rank" if pivots.rank >= most else "stopped at rounding"
    route = "low rank, " + ("reached tol" if left <= request.tol * trace else ending)
    entries = problem.entries + rows.shape[0] * (pivots.rank + 1)
    return pivots, SolveReport(
        route, left / trace, entries / problem.n**2, pivots.rank, left / trace
    )


def feature_rows(pivots: NystromFeatures, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' pivot features."""
    feature_map = functools.partial(
        pivots, backend=Backend.of(rows.shape[0] ** 2 / 2, rows.compiles)
    )
    rows = rows.within(memory_limit, pivots.task_bytes(memory_limit))
    return MappedRows(rows, feature_map, pivots.rank, pivots.step(memory_limit))


def on_axes(
    model: LinearModel, pivots: NystromFeatures, centre: Array, priors: Array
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
    return pivots.projection(model.axes.weights * signs, centre), reduced


def axis_rows(projection: Projection, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' places on the discriminant axes."""
    backend = projection.backend(rows)
    work = functools.partial(block_scores, projection, backend, memory_limit, rows.dtype)
    return MappedRows(rows, work, len(projection.offset), projection.step(rows))
