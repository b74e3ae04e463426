"""How many training rows a model's file holds, or gives away."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._methods.discriminant.sample import KeptRows
from .._methods.kernel import lloyd
from .._methods.kernel.projection import Projection
from .discriminant import Classifier
from .kernel_lda import KernelDiscriminantAnalysis


class RowsHeld(NamedTuple):
    """What a model's file tells of single training rows. (0, 0) is nothing but statistics.

    Attributes
    ----------
    rows : int
        The training rows that it holds, or that can be worked out from it.
    means : int
        The further landmarks that are each the mean of a few rows, or in a thin region one row.
        A fit does not record which of the two.
    """

    rows: int
    means: int = 0


def rows_held(model: Any, *, compact: bool = False) -> RowsHeld:
    """Count the training rows in the file that ``model.save(path, compact=compact)`` writes.

    Parameters
    ----------
    model : estimator
        A fitted or loaded model that has `save`.
    compact : bool, default=False

    Returns
    -------
    RowsHeld
    """
    if isinstance(model, KernelDiscriminantAnalysis):
        return _landmarks(model._axes_, model.solve_report_.route.endswith("stopped at rank"))
    if isinstance(model, Classifier):
        return RowsHeld(_rows_of_discriminant(model, compact))
    return _rows_of_components(model, compact)


def _landmarks(projection: Projection, may_have_moved: bool) -> RowsHeld:
    """Count the landmarks. Only dense ones under a stationary kernel ever move to means."""
    assert projection.landmarks is not None
    count = int(projection.landmarks.shape[0])
    can_move = projection.kernel._traits.stationary and not sparse.issparse(projection.landmarks)
    return RowsHeld(0, count) if may_have_moved and can_move else RowsHeld(count)


def _rows_of_components(model: Any, compact: bool) -> RowsHeld:
    projection, report = model._model_, model.solve_report_
    if projection.landmarks is not None:
        # Only the approximate route moves its pivots, and only it estimates below the bound.
        approximate = report.rank is not None and report.estimate < report.residual
        enough_rows = model.n_samples_ >= lloyd.FEWEST * projection.landmarks.shape[0]
        return _landmarks(projection, approximate and enough_rows)
    if projection.kernel._traits.precomputed:
        return RowsHeld(1)  # its centre is the first row
    # Scores on axes that miss none of the variance give every row's explicit features back.
    vectors = None if compact else getattr(model, "eigenvectors_", None)
    if vectors is not None and np.isclose(model.explained_variance_ratio_.sum(), 1):
        return RowsHeld(int(vectors.shape[0]))
    return RowsHeld(0)


def _rows_of_discriminant(model: Any, compact: bool) -> int:
    span = getattr(getattr(getattr(model, "_model_", None), "whitener", None), "span", None)
    if span is not None:
        return len(span.labels)
    sample = None if compact else getattr(model, "_sample_", None)
    if sample is None:
        return 0
    return len(sample.labels) if isinstance(sample, KeptRows) else len(model.classes_)
