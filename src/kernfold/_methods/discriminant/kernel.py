"""The kernel's half of a kernel discriminant: features for LDA, and a short cut to its axes."""

import dataclasses
import functools

import numpy as np

from ..._arrays import Array
from ..._backends import backend_for
from ..._backends.fallback import with_fallback
from ..._engines import Rows
from ..._engines.mapped import MappedRows
from ..._messages import Argument, Message, Wording
from ...errors import ComputationError, InvalidInputError, InvalidParameterError
from ...kernels._base import Kernel
from ..bandwidth import check_bandwidth
from ..kernel.fit import SolveReport
from ..kernel_matrix import KernelMatrix, with_a_weight
from ..nystrom import memory
from ..nystrom.error_estimate import Traces, exact_traces
from ..nystrom.features import NystromFeatures
from ..nystrom.landmarks import LandmarkChooser, TraceTarget
from ..projection import Projection, block_scores
from .linear import Affine, LinearModel

USUAL_RANK = 2000
"""The highest rank, unless one is given."""

COARSE = 1e-3
"""Landmarks that miss more than this share of the variance do better at the means of their rows."""

FEWEST_ROWS_PER_MEAN = 3
"""Means of so few rows already miss 15 to 27% less variance, on the letters and satellite sets."""


def _check_definite(matrix: KernelMatrix) -> None:
    if not matrix.definite:
        message = Message(
            "This kernel is indefinite, so it has no feature space to discriminate in.",
            "Use one such as {example}{other_way}.",
            example=Argument.of("kernel", "rbf"),
            other_way=Wording(", or fit LDA to the scores of KernelPCA"),
        )
        raise InvalidParameterError(message, "kernel")


def _landmarks(
    matrix: KernelMatrix, chooser: LandmarkChooser, tol: float, most: int
) -> tuple[NystromFeatures, Traces]:
    """Add landmarks until they miss at most the share `tol` of the variance, or number `most`."""
    variance = matrix.total_weight * matrix.sample_variance
    target = TraceTarget(aim=tol * variance, acceptable=tol * variance, scale=variance)
    for _ in chooser.rounds_to_trace(lambda: target, most, most):
        features = chooser.cholesky.features()
        if not features.rank:
            raise InvalidInputError(
                "The kernel cannot tell any of these rows apart. Check that the features vary."
            )
        is_at_most = features.rank >= most
        if is_at_most and chooser.cholesky.residual_trace > COARSE * variance:
            features = chooser.refined(features, FEWEST_ROWS_PER_MEAN)
        traces = exact_traces(matrix, features)
        if is_at_most or traces.residual <= max(tol * traces.total, 4 * chooser.trace_rounding):
            break
    return features, traces


@with_fallback
def nystrom_features(
    rows: Rows,
    weights: Array | None,
    kernel: Kernel,
    rank: int | None,
    tol: float,
    memory_limit: int,
) -> tuple[NystromFeatures, SolveReport]:
    """Return the features for LDA, and a report of how much of the variance they miss."""
    matrix = KernelMatrix(*with_a_weight(rows, weights, kernel), kernel, memory_limit)
    _check_definite(matrix)
    if rank is not None:
        memory.check_rank(rank, matrix.n, memory_limit, matrix.width)
    chooser = LandmarkChooser(matrix, greedy=rank is None)
    most = min(rank or USUAL_RANK, chooser.room)
    features, traces = _landmarks(matrix, chooser, tol, most)

    check_bandwidth(matrix, traces.total)
    missed = traces.residual / traces.total
    if missed <= tol:
        ending = "reached tol"
    else:
        ending = "stopped at rank" if features.rank >= most else "stopped at rounding"
        if rank is not None and chooser.room <= features.rank < rank:
            memory.warn_of_lower_rank(features.rank, rank, missed)
    entries = matrix.entries + rows.shape[0] * (features.rank + 1)  # with LDA's own pass
    report = SolveReport(
        f"low rank, {ending}", missed, entries / matrix.n**2, features.rank, missed
    )
    return features, report


def feature_rows(features: NystromFeatures, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' Nyström features."""
    n = rows.shape[0]
    backend = backend_for(n**2 / 2, rows.device)
    return MappedRows(
        features.within(rows, backend, memory_limit),
        functools.partial(features, backend=backend),
        features.rank,
        features.step(backend, n, memory_limit),
    )


def on_axes(
    model: LinearModel, features: NystromFeatures, centre: Array, priors: Array
) -> tuple[Projection, LinearModel]:
    """Split a model of the features into the map from rows to its axes, and a model on the axes.

    The axes hold all that tells the classes apart. So a new row costs r kernel values times the
    axes, and not the r² of its features. The first class goes on each axis's negative side.
    """
    count = len(model.shares)
    if not count:
        raise ComputationError(
            "The classes have the same mean in feature space, so no axis separates them. Check the "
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
    return features.projection(model.axes.weights * signs, centre), reduced


def axis_rows(projection: Projection, rows: Rows, memory_limit: int) -> Rows:
    """Return the table of the rows' places on the discriminant axes."""
    backend = projection.backend(rows)
    work = functools.partial(block_scores, projection, backend, memory_limit, rows.dtype)
    return MappedRows(rows, work, len(projection.offset), projection.step(rows, memory_limit))
