"""How many training rows a model's file holds, or gives away."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Array
from .._methods.detector.leverage import Leverage
from .._methods.discriminant import exposure
from .._methods.discriminant.centred_rows import CentredRows
from .._methods.discriminant.classes import describe
from .._methods.discriminant.factors import would_fill_in
from .._methods.discriminant.kernel import small_tables
from .._methods.discriminant.statistics import KeptRows, detail_of
from .._methods.nystrom.landmarks import FEWEST_ROWS_PER_MEAN
from .._methods.projection import Projection
from .._moments.sums import ClassMoments, Detail
from .discriminant import Classifier
from .kernel_lda import KernelDiscriminantAnalysis
from .qda import QuadraticDiscriminantAnalysis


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


def rows_held(model: Any, *, compact: bool = False, as_loaded: bool = False) -> RowsHeld:
    """Count the training rows in the file that ``model.save(path, compact=compact)`` writes.

    Parameters
    ----------
    model : estimator
        A fitted or loaded model that has `save`.
    compact : bool, default=False
    as_loaded : bool, default=False
        Count those in the file that the model has just been loaded from. A discriminant's file of
        format 1 or 2 has rows that `save` leaves out.

    Returns
    -------
    RowsHeld
    """
    if isinstance(model, KernelDiscriminantAnalysis):
        return _rows_of_kernel_discriminant(model)
    if isinstance(model, Classifier):
        return RowsHeld(_rows_of_discriminant(model, compact, as_loaded))
    if hasattr(model, "_leverage_"):
        count = len(model._leverage_.whitener)
        return _landmarks(model._leverage_, may_have_moved=model.n_samples_ > count)
    return _rows_of_components(model, compact)


def _landmarks(projection: Projection | Leverage, may_have_moved: bool) -> RowsHeld:
    """Count the landmarks. Only dense ones under a stationary kernel ever move to means."""
    assert projection.landmarks is not None
    count = int(projection.landmarks.shape[0])
    can_move = projection.kernel._traits.stationary and not sparse.issparse(projection.landmarks)
    return RowsHeld(0, count) if may_have_moved and can_move else RowsHeld(count)


def _rows_of_kernel_discriminant(model: Any) -> RowsHeld:
    if hasattr(model, "_mean_landmarks_"):
        return RowsHeld(len(model._axes_.mean) - model._mean_landmarks_, model._mean_landmarks_)
    # A model that was never calibrated moved its pivots by the rule of a small table.
    report = model.solve_report_
    n = np.sum(getattr(model, "_class_rows_", np.inf))
    coarse = report.route.endswith("stopped at rank") and report.residual > small_tables.COARSE
    return _landmarks(
        model._axes_, coarse and (report.rank + 1) * small_tables.FEWEST_ROWS_PER_MEAN <= n
    )


def _rows_of_components(model: Any, compact: bool) -> RowsHeld:
    projection = model._model_
    report = getattr(model, "solve_report_", None)
    if projection.landmarks is not None:
        if report is None:  # Constrained axes are always exact.
            return _landmarks(projection, may_have_moved=False)
        # Only the approximate route moves its pivots, and only it estimates below the bound.
        approximate = report.rank is not None and report.estimate < report.residual
        enough_rows = model.n_samples_ >= FEWEST_ROWS_PER_MEAN * projection.landmarks.shape[0]
        return _landmarks(projection, approximate and enough_rows)
    if projection.kernel._traits.precomputed:
        return RowsHeld(1)  # its centre is the first row
    # Scores on axes that miss none of the variance give every row's explicit features back.
    vectors = None if compact else getattr(model, "eigenvectors_", None)
    if vectors is not None and np.isclose(model.explained_variance_ratio_.sum(), 1):
        return RowsHeld(int(vectors.shape[0]))
    return RowsHeld(0)


def _kept_rows(model: Any, as_loaded: bool) -> int:
    """Count the rows of a wide table that are kept whole. `save` keeps only a QDA's sparse ones."""
    is_quadratic = isinstance(model, QuadraticDiscriminantAnalysis)
    if is_quadratic and hasattr(model, "_model_"):
        kept = model._model_.whitener.span
    else:
        kept = getattr(model, "_statistics_", None)
    are_rows = isinstance(kept, KeptRows) or (isinstance(kept, CentredRows) and not kept.rotated)
    if not are_rows:
        return 0
    are_saved = is_quadratic and would_fill_in(kept.rows)
    return len(kept.labels) if as_loaded or are_saved else 0


def _is_summed_about_a_row(moments: ClassMoments) -> Array:
    """Tell which classes have one of their rows as their origin, and neither 0 nor their mean."""
    is_off_the_mean = (moments.origins != moments.about_means().origins).any(axis=1)
    return is_off_the_mean & moments.origins.any(axis=1)


def _stored_detail(model: Any, compact: bool) -> Detail | None:
    """Return the moments that a discriminant's file holds, beyond the means."""
    statistics = None if compact else getattr(model, "_statistics_", None)
    if statistics is None or (isinstance(statistics, KeptRows) and would_fill_in(statistics.rows)):
        return "classes" if isinstance(model, QuadraticDiscriminantAnalysis) else None
    return model._detail_to_store() if isinstance(statistics, KeptRows) else detail_of(statistics)


def _rows_of_discriminant(model: Any, compact: bool, as_loaded: bool) -> int:
    kept = _kept_rows(model, as_loaded)
    if kept:
        return kept
    statistics = getattr(model, "_statistics_", None)
    detail = _stored_detail(model, compact)
    if not hasattr(model, "_class_rows_"):  # a compact file of format 1
        return 0
    sizes = model._class_rows_
    whole = exposure.determined_classes(sizes, model.n_features_in_, detail)
    if statistics is None or detail is None or not statistics.counts.any():
        return int(sizes[whole].sum())

    classes = describe(statistics)
    pooled = detail == "pooled"
    whole |= exposure.classes_of_one_point(classes, pooled)[: len(sizes)]
    source = getattr(model, "_source_", None)
    zero = np.zeros(model.n_features_in_)
    if source is not None and source.shift is not None:
        zero = -source.shift / source.scale
    singled_out = sum(
        exposure.rows_with_a_feature_of_their_own(classes, int(label), zero, pooled)
        for label in np.flatnonzero(~whole)
    )
    held = int(sizes[whole].sum()) + singled_out
    if as_loaded and isinstance(statistics, ClassMoments):
        has_row_as_origin = _is_summed_about_a_row(statistics)[: len(sizes)]
        held += int((has_row_as_origin & ~whole).sum())
    return held
