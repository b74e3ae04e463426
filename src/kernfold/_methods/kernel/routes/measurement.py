"""How far approximate eigenpairs are from those of HKH, measured on a few exact rows of K.

Two things can be wrong. A vector v has a residual HKHv − λv, whose entries are worked out exactly
at the rows of an importance sample, and give an estimate of its norm. And the true matrix may have
an eigenvalue above the last one kept, which by Weyl's inequality is at most ‖E‖ above its
approximation. The reported estimate is the larger of the two, with a margin.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, is_dask
from ...._engines import rows_of
from ...._engines.base import rows_per_block
from ...._runtime import progress
from ...._solvers.davidson import start_width
from ...._solvers.dense import leading
from ...._solvers.eigen import Eigenpairs
from ...nystrom.covariance import NystromCovariance
from ...nystrom.error_estimate import EstimatedNorms, ImportanceSample, TableVectors
from ...projection import with_zeros
from ..eigenvectors import LONGEST_BLOCK, affine
from ..problem import Problem, Solution

LEAST_VALUE = 1e-6
"""Below this share of λ_max, a pair of the iteration may be only rounding."""

_EXACT_ROWS = 256
"""The rows on which the residuals are measured."""

_SMALL_RANK = 256
"""Below this rank, half as many are used, lest their pass cost more than one with the landmarks."""

_MORE_EXACT_ROWS = 768
"""So many are tried if only the margin keeps the residuals from meeting `tol`."""

_PROMISING = 0.8
"""That is the case if, without the margin, they are below this share of what is allowed."""

_ROUNDINGS = 2
"""A component need not have a residual below so many times the allowance for rounding, which no
further landmarks would lower."""


class _RitzPairs(NamedTuple):
    """The best pairs within the span of some scores, and their measured residuals."""

    values: Array
    mix: Array
    """What turns those scores into the pairs' own."""
    mean_score: Array
    residuals: EstimatedNorms


def measured(
    problem: Problem,
    solution: Solution,
    covariance: NystromCovariance,
    pairs: Eigenpairs,
    last_steps: Array | None,
    sample: ImportanceSample,
    tolerance: float,
) -> Solution:
    """Return the solution with its scores, and with the estimate of its error.

    The same pass gives the scatter of the scores. A Rayleigh–Ritz step on that improves the
    eigenvalues and the axes, and it is the improved pairs that are measured and returned.

    `last_steps` are what an iteration last added to the axes. `tolerance` is the share of its
    `Request.error_scales` that each residual may have.
    """
    kept = solution.numerical_rank
    least_allowed = tolerance * problem.request.error_scales(solution.values)[-1]
    axes, rise_of_the_rest = _with_rivals(problem, solution, pairs, sample, least_allowed)
    scores = _scores_to_measure(problem, covariance, axes)
    thinned = _thinning(covariance, sample, axes, last_steps)
    ritz = _measured_pairs(problem, covariance, thinned, axes, scores, kept, tolerance)

    # A rival matters only by how far its true eigenvalue may lie above the last one kept.
    rises = (ritz.residuals.with_margin + ritz.values - ritz.values[kept - 1])[kept:]
    errors = np.r_[ritz.residuals.with_margin[:kept], rises.max(initial=rise_of_the_rest)]
    allowed = np.r_[tolerance * problem.request.error_scales(ritz.values[:kept]), least_allowed]
    rounding = solution.bound.rounding + solution.bound.input
    at_most = np.minimum(errors + rounding, sum(solution.bound))
    excess = at_most / np.maximum(allowed, _ROUNDINGS * rounding)

    mix = ritz.mix[:, :kept]
    mean = covariance.mean + axes @ ritz.mean_score
    if scores.whole is None:
        covariance.mean = mean
        all_axes = with_zeros(axes @ mix, problem.request.number or kept)
        final_scores = covariance.scores(all_axes, problem.rows.dtype)
    else:
        final_scores = _rotated(problem, scores.whole, mix, ritz.mean_score)
    return solution._replace(
        values=np.r_[ritz.values[:kept], solution.values[kept:]],
        projection=covariance.features.projection(axes @ mix, mean),
        scores=final_scores,
        estimate=float(errors.max()) + rounding,
        excess=float(excess.max()),
    )


def _scores_to_measure(
    problem: Problem, covariance: NystromCovariance, axes: Array
) -> TableVectors:
    """Return the scores along some axes. A device works them out again for each block.

    It may have room for only the rows and their final scores, and one more product costs it little.
    """
    if problem.rows.device is not None:
        return TableVectors(axes.shape[1], of_block=covariance.scorer(axes))
    scores = covariance.scores(axes, covariance.backend.dtype)
    return TableVectors(axes.shape[1], scores.persist() if is_dask(scores) else scores)


def _with_rivals(
    problem: Problem,
    solution: Solution,
    pairs: Eigenpairs,
    sample: ImportanceSample,
    least_allowed: float,
) -> tuple[Array, float]:
    """Return the axes to measure, and how far any other eigenvalue may lie above the last kept.

    Those axes are the kept ones, and a few rivals: further pairs that E could lift above the last.
    """
    kept = solution.numerical_rank
    has_all = len(solution.values) >= (problem.request.number or 0)
    last = float(solution.values[-1]) if has_all else 0.0
    ceiling = pairs.ceiling if solution.complete else float(pairs.values[-1])
    error_norm = sample.error_norm(resolution=max(last - ceiling, 0) + least_allowed / 2)

    could_pass = pairs.values + error_norm > last
    is_nonzero = pairs.values > LEAST_VALUE * pairs.values[0]
    count = max(min(int((could_pass & is_nonzero).sum()), start_width(kept)), kept)
    axes = pairs.vectors[:, :count]
    highest_of_the_rest = pairs.values[axes.shape[1] :].max(initial=max(ceiling, 0))
    return axes, highest_of_the_rest + error_norm - last


def _thinning(
    covariance: NystromCovariance, sample: ImportanceSample, axes: Array, last_steps: Array | None
) -> Callable[[int], ImportanceSample]:
    """Return the function that picks so many of the sample's rows, where errors are most likely."""
    count = axes.shape[1]
    columns = axes if last_steps is None else np.hstack([axes, last_steps[:, :count]])
    scores = covariance.scores_of(sample.rows, columns)
    steps = None if last_steps is None else scores[:, count:]
    return lambda size: sample.thinned(size, seed=size, vectors=scores[:, :count], steps=steps)


def _measured_pairs(
    problem: Problem,
    covariance: NystromCovariance,
    thinned: Callable[[int], ImportanceSample],
    axes: Array,
    scores: TableVectors,
    kept: int,
    tolerance: float,
) -> _RitzPairs:
    """Measure on a few exact rows, and on more if that may be enough to meet the tolerance."""

    def on_exact_rows(size: int) -> _RitzPairs:
        return _ritz_pairs(problem, covariance, thinned(size), axes, scores)

    is_low_rank = covariance.features.rank < _SMALL_RANK
    ritz = on_exact_rows(_EXACT_ROWS // 2 if is_low_rank else _EXACT_ROWS)
    allowed = tolerance * problem.request.error_scales(ritz.values[:kept])
    fails = (ritz.residuals.with_margin[:kept] > allowed).any()
    is_promising = (ritz.residuals.plain[:kept] < _PROMISING * allowed).all()
    if problem.request.rank == "auto" and fails and is_promising:
        return on_exact_rows(_MORE_EXACT_ROWS)
    return ritz


def _ritz_pairs(
    problem: Problem,
    covariance: NystromCovariance,
    few: ImportanceSample,
    axes: Array,
    scores: TableVectors,
) -> _RitzPairs:
    """Pass over the table once, for the scatter of the scores and their exact products with K."""
    table = problem.rows.unchecked()
    products, moments = few.exact_products(covariance.backend, table, scores, problem.weights)
    if scores.whole is None:
        problem.entries += problem.n * (covariance.features.rank + 1)
    values, mix = leading(moments.scatter, None)
    # The scores z are √λ v, so (K z − λ z) / √λ is the residual, but for a constant.
    own_scores = (few.row_features() - covariance.mean) @ axes @ mix
    residuals = (products @ mix - own_scores * values) / np.sqrt(values.clip(1e-300))
    return _RitzPairs(values, mix, moments.mean, few.centred_norms(residuals))


@progress.muted
def _rotated(problem: Problem, scores: Any, mix: Array, mean: Array) -> Any:
    """Return the scores less their mean, times `mix`."""
    table = rows_of(scores, problem.rows.n_jobs).unchecked()
    work = functools.partial(affine, mix, mean @ mix)
    step = rows_per_block(len(mix), most=LONGEST_BLOCK)
    return table.map(work, step=step, width=mix.shape[1], dtype=problem.rows.dtype)
