"""Which solver a regression on a large table takes, and the ridge that it inherits."""

from ...._arrays import Block
from ...kernel_matrix import KernelMatrix
from ...nystrom import memory
from ...nystrom.features import NystromFeatures, in_greedy_order
from .regression import ridge_of
from .samples import within_class_variance
from .table import Table
from .trials import Trial

MOST_DIRECT = 600
"""Up to so many landmarks and one for each class, the direct solver takes about as long as the
iterative one does for two ridges."""

_DIRECT_PER_CLASS = 16
"""A step costs n r for each class. So with many classes, the direct solver goes further."""

_STIFF_SHIFT = 1e-7
"""Under a ridge that gives the preconditioner a smaller shift, the iteration would crawl."""


def room_for_direct(matrix: KernelMatrix) -> int:
    """Return the most landmarks for which the direct solver has room."""
    return memory.most_landmarks(matrix.memory_limit, matrix.width) + 1


def is_direct(count: int, n_classes: int, matrix: KernelMatrix) -> bool:
    """Tell whether so many landmarks take the direct solver."""
    is_cheaper = count <= max(MOST_DIRECT + n_classes, _DIRECT_PER_CLASS * n_classes)
    return is_cheaper and count <= room_for_direct(matrix)


def is_too_stiff(count: int, ridge_per_row: float, matrix: KernelMatrix) -> bool:
    """Tell whether a ridge is so small that the direct solver should take over, if it has room."""
    is_small = ridge_per_row * count < _STIFF_SHIFT * matrix.sample_variance
    return is_small and count <= room_for_direct(matrix)


def features_at(matrix: KernelMatrix, landmarks: Block, tol: float) -> NystromFeatures:
    """Return the features of those landmarks that the others do not span to within `tol`."""
    operand = matrix.operand(landmarks)
    cancellation = matrix.backend.rounding(operand, operand.prepared.largest_row_term)
    # Other rows lie further from the span than the landmarks do, so these aim lower.
    negligible = tol / 100 * matrix.sample_variance
    return in_greedy_order(matrix, landmarks, cancellation, negligible)


def mean_scatter_of(matrix: KernelMatrix, data: Table, total_weight: float, rank: int) -> float:
    """Estimate `Regression.mean_scatter` from a few rows, as if the landmarks missed nothing."""
    rank = min(rank, matrix.evaluator.kernel._feature_count(data.rows.shape[1]))
    return total_weight * within_class_variance(matrix, data) / rank


def inherited_ridge(
    trial: Trial, shrinkage: float | str, mean_scatter: float, total_weight: float
) -> float:
    """Return the ridge that carries a trial's smoothing over to more rows, or to more landmarks.

    It keeps its ratio to the total weight. The values then keep their size, as the trial's
    calibration needs.
    """
    if not isinstance(shrinkage, str):
        return ridge_of(shrinkage, mean_scatter)
    if shrinkage == "auto":
        return ridge_of(trial.regression.shrinkage_of(trial.fit.ridge), mean_scatter)
    return trial.fit.ridge * total_weight / trial.fit.counts.sum()
