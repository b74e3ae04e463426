"""Each training row's posteriors from a fitted model's regression without that row.

The regression is solved again by the direct solver, whose leverages give the rest in closed form.
"""

from dataclasses import dataclass, replace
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
from .calibration import Calibration
from .direct import DirectRegression, feature_rows
from .evidence import GaussianTerms, LeftOutSets
from .solvers import features_at
from .table import NO_ROWS, Table

_CENTROID_SLACK = 1e-3
"""A large table's centroids may come from values in float32, and keep about four digits."""


@dataclass(frozen=True)
class Recipe:
    """What a model keeps of its regression, so as to solve that again.

    Attributes
    ----------
    counts : ndarray of shape (C,)
        The weight of each class.
    landmarks_by_class : bool
        Whether the labels have had a say in where the landmarks lie.
    """

    counts: Array
    ridge: float
    calibration: Calibration
    landmarks_by_class: bool


@dataclass(frozen=True)
class _Scorer:
    """Gives the scores of a block of rows without them, from their features and their labels."""

    whiten: Affine
    coefficients: Array
    """They lead from whitened features to values."""
    terms: GaussianTerms
    recipe: Recipe
    priors: Array

    def __call__(self, features: Block, labels: Block) -> Block:
        counts = self.recipe.counts
        white = self.whiten(features)
        leverages = to_host(squared_norms(white)) + 1 / counts.sum()
        values = to_host(white @ to_device(self.coefficients, like=white))
        indicators = np.zeros(values.shape)
        indicators[np.arange(len(values)), to_host(labels)] = 1

        weights = np.ones((len(values), 1))
        sets = LeftOutSets(indicators[:, None], values[:, None], leverages[:, None, None], weights)
        found = self.recipe.calibration.scores(self.terms.without(sets))
        found += scores.log_of(self.priors * counts.sum() / counts)  # Bayes' rule
        found[(indicators == 1) & (counts < 1.5)] = -np.inf  # A class's only row takes it along.
        return to_device(found, like=features)


def _check_training_rows(
    data: Table, projection: Projection, classifier: LinearModel, recipe: Recipe, limit: int
) -> None:
    """Refuse rows whose classes have other counts or centroids than the fit's."""
    are_alike = np.abs(data.counts - recipe.counts).max() <= 1e-6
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
    recipe: Recipe,
    priors: Array,
    memory_limit: int,
) -> Any:
    """Return the (n, C) posteriors. The kernel, the ridge and the calibration are held fixed."""
    _check_training_rows(data, projection, classifier, recipe, memory_limit)
    matrix = KernelMatrix(data.rows, None, projection.kernel, memory_limit)
    memory.check_rank(len(projection.mean) - 1, matrix.n, memory_limit, matrix.width)
    landmarks = projection.landmarks
    if recipe.landmarks_by_class:
        # Each is a mean of rows of one class, and would give away the class of a row that it holds.
        one_stratum = np.zeros(matrix.n, np.uint8)
        landmarks = within_strata(
            matrix, one_stratum, np.ones(matrix.n), len(projection.mean)
        ).points
    features = features_at(matrix, landmarks, tol=0)
    regression = DirectRegression(matrix, data, features, 0, NO_ROWS)
    terms = GaussianTerms(regression.fit(recipe.ridge))
    work = _Scorer(*regression.whitened(recipe.ridge), terms, recipe, priors)
    table = feature_rows(features, data.rows, memory_limit)
    return scores.apply(table, work, data.n_classes, scores.softmax, (data.labels,))
