"""Each training row's posteriors from a fitted model's regression without that row.

The regression is solved again by the direct solver, whose leverages give the rest in closed form.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...._arrays import Array, Block, squared_norms, to_device, to_host
from ...._backends.fallback import with_fallback
from ....errors import InvalidInputError
from ...kernel_matrix import KernelMatrix
from ...nystrom import memory
from ...nystrom.strata import within_strata
from ...projection import Projection, projected_rows
from .. import scores
from ..linear import Affine, LinearModel
from ..statistics import moments_of
from .direct import DirectRegression, feature_rows
from .model import Targets
from .solvers import NO_ROWS, features_at
from .table import Table

_CENTROID_SLACK = 1e-3
"""A large table's centroids may come from values in float32, and keep about four digits."""


def _block_scores(
    whiten: Affine,
    slopes: Array,
    counts: Array,
    classify: Callable[[Array], Array],
    features: Block,
    labels: Block,
) -> Block:
    """Return some rows' scores. `slopes` lead from their whitened features to their values."""
    white = whiten(features)
    n = counts.sum()
    leverages = to_host(squared_norms(white)) + 1 / n
    values = to_host(white @ to_device(slopes, like=white))
    labels = np.asarray(to_host(labels), np.intp)
    indicators = np.zeros(values.shape)
    indicators[np.arange(len(labels)), labels] = 1

    misses = (indicators - counts / n - values) / (1 - leverages)[:, None]
    other_shares = (counts - indicators) / (n - 1)
    found = classify(indicators - misses - other_shares + counts / n)
    found[(indicators == 1) & (counts == 1)] = -np.inf  # The only row of a class takes it along.
    return to_device(found, like=features)


def _on_targets(targets: Array, classifier: LinearModel, indicators: Array) -> Array:
    return classifier.scores(indicators @ targets)


def _check_training_rows(
    data: Table, projection: Projection, classifier: LinearModel, targets: Targets, limit: int
) -> None:
    """Refuse rows whose classes have other counts or centroids than the fit's."""
    are_alike = np.abs(data.counts - targets.counts).max() <= 1e-6
    if are_alike:
        places = projected_rows(projection, data.rows, limit, np.float64)
        moments = moments_of(replace(data, rows=places), "pooled")
        gaps = moments.origins + moments.offsets - classifier.centroids
        are_alike = np.abs(gaps).max() <= _CENTROID_SLACK * np.abs(classifier.centroids).max()
    if not are_alike:
        raise InvalidInputError(
            "leave_one_out_proba needs exactly the rows and labels that the model was fitted to, "
            "but these have other class counts or means. For new rows use predict_proba. After a "
            "fit with sample_weight, give each row as many times as its weight."
        )


@with_fallback
def posteriors(
    data: Table,
    projection: Projection,
    classifier: LinearModel,
    targets: Targets,
    memory_limit: int,
) -> Any:
    """Return the (n, C) posteriors. The kernel, the ridge and the calibration are held fixed."""
    _check_training_rows(data, projection, classifier, targets, memory_limit)
    matrix = KernelMatrix(data.rows, None, projection.kernel, memory_limit)
    memory.check_rank(len(projection.mean) - 1, matrix.n, memory_limit, matrix.width)
    landmarks = projection.landmarks
    if targets.landmarks_by_class:
        # Each is a mean of rows of one class, and would give away the class of a row that it holds.
        one_stratum = np.zeros(matrix.n, np.uint8)
        landmarks = within_strata(
            matrix, one_stratum, np.ones(matrix.n), len(projection.mean)
        ).points
    features = features_at(matrix, landmarks, tol=0)
    regression = DirectRegression(matrix, data, features, 0, NO_ROWS)
    whiten, slopes = regression.whitened(targets.ridge)
    classify = functools.partial(_on_targets, targets.places, classifier)
    work = functools.partial(_block_scores, whiten, slopes, data.counts, classify)
    table = feature_rows(features, data.rows, memory_limit)
    return scores.apply(table, work, data.n_classes, scores.softmax, (data.labels,))
