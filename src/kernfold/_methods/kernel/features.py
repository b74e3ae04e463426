"""The two routes that are ordinary PCA of features: explicit ones, and those of the pivots."""

import functools
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block, host
from ..._engines.base import rows_per_block
from ..._engines.moments import Moments, block_moments
from ..._engines.progress import describe
from ..._engines.scatter import mirrored
from ..._engines.tiles import Tiler
from ..._solvers.dense import leading
from ..._solvers.eigen import accuracy_needed, norms
from . import staircase
from .pivots import PivotFeatures
from .problem import NEGLIGIBLE, UNIT, Problem, Solution, check_finite
from .projection import Projection
from .refinement import Refinement


class _Principal(NamedTuple):
    values: Array
    axes: Array
    """Only for the values that are more than noise."""
    error: float
    truncation: float
    """The part of `error` that is not rounding."""
    trace: float


def _principal(
    problem: Problem, moments: Moments, missed: float, bias: float, summed: Array | None = None
) -> _Principal:
    """Return the principal axes of features whose products fall short of the kernel by `missed`.

    With `summed`, only the entries of the scatter where that is true are known.
    """
    scatter, count = moments.scatter, problem.request.count
    if summed is not None:
        scatter *= summed
    check_finite(scatter, missed)
    trace, size = float(scatter.trace()) + missed, float(moments.squares.trace())
    values, axes = leading(scatter, count if isinstance(count, int) else None, problem.rows.n_jobs)
    values = values[: problem.count_in(values, trace)]
    noise = 8 * UNIT * size
    axes = axes[:, : problem.live_count(values, noise)]
    top = float(values.max(initial=0))
    defects = (scatter @ axes - axes * values[: axes.shape[1]]) / (top or 1)
    rounding = top * (norms(defects).max(initial=0) + 4 * UNIT * (64 + bias)) + noise
    if summed is not None:
        missed += staircase.error(scatter.diagonal(), summed, values[: axes.shape[1]], axes)
    return _Principal(values, axes, missed + rounding + problem.grain_error(top), missed, trace)


def _explicit_moments(tiler: Tiler, block: Block, weights: Block | None) -> Moments:
    return block_moments(tiler.kernel._features(block, tiler.centre), weights)


def explicit(problem: Problem) -> Solution:
    """Solve by one moments pass over the kernel's explicit features."""
    rows, tiler = problem.rows, problem.tiler
    width = int(tiler.kernel._feature_count(rows.shape[1]))
    step = rows_per_block(width, least=min(4 * width, 2048), most=16384)
    step = max(min(step, problem.request.memory_limit // (32 * width)), 1)
    work = functools.partial(_explicit_moments, tiler)
    moments = rows.reduce(work, Moments.merge, problem.weights, step=step)
    found, mean = _principal(problem, moments, 0.0, 0.0), moments.mean
    projection = Projection(
        tiler.kernel, tiler.centre, None, found.axes, mean @ found.axes, mean, float(mean @ mean)
    )
    return Solution("explicit features", found.values, projection, found.error, found.trace, 0)


def _sweep_block(
    pivots: PivotFeatures, compiled: bool, reach: Array, block: Block, weights: Block | None
) -> tuple[Moments, float]:
    mapped, moments = pivots.map.moments(block, compiled, weights, reach)
    missed = np.abs(host(mapped.missed))
    total = missed.sum() if weights is None else missed @ host(weights)
    return moments, float(total)


def _merge_sweeps(a: tuple[Moments, float], b: tuple[Moments, float]) -> tuple[Moments, float]:
    return a[0].merge(b[0]), a[1] + b[1]


def sweep(problem: Problem, pivots: PivotFeatures, reach: Array) -> tuple[Moments, float]:
    """Return the moments of all rows' pivot features within `reach`, and the trace they miss."""
    describe(f"sweep at rank {pivots.rank}")
    work = functools.partial(_sweep_block, pivots, problem.compiled, reach)
    step = pivots.summing_step(problem, problem.n)
    upper, missed = problem.rows.reduce(work, _merge_sweeps, problem.weights, step=step)
    return Moments(upper.count, upper.sums, mirrored(upper.squares.T)), missed


def on_landmarks(pivots: PivotFeatures, axes: Array, mean: Array) -> Projection:
    """Write axes and a mean, given in the pivots' features, as combinations of the landmarks."""
    tiler = Tiler(pivots.kernel, pivots.centre)
    at_anchor = float(tiler.diagonal(tiler.lift(pivots.landmarks[[0]]))[0])
    weights, offset = pivots.mix.T @ axes, (pivots.origin + mean) @ axes
    combination = mean @ pivots.mix
    combination[0] += 1
    mean_norm = float(at_anchor + mean @ (2 * pivots.origin + mean))
    return Projection(
        pivots.kernel, pivots.centre, pivots.landmarks, weights, offset, combination, mean_norm
    )


def low_rank(problem: Problem, refinement: Refinement, most: int, free: int) -> Solution | None:
    """Solve from at most `most` pivots. Without a given `rank`, return None if they fall short.

    What the features miss of the kernel matrix is positive semi-definite, so its trace bounds the
    error of every eigenvalue and residual.
    """
    request, search, entries = problem.request, refinement.search, 0
    for margin in (3, 6, 32, 256):
        if not refinement.refine(most, free, margin) and request.rank is None:
            break
        pivots = search.features()
        # Only the compiled loop can skip sums. A second sweep follows a wrong estimate: trust none.
        skips = not entries and pivots.map.is_fused(problem.compiled, problem.sample)
        least = float(refinement.values()[-1]) if skips else 0.0
        reach = staircase.reach(search.variances(), least, request.tol)
        moments, missed = sweep(problem, pivots, reach)
        entries += problem.n * (pivots.rank + 2)
        found = _principal(problem, moments, missed, search.bias, staircase.summed(reach))
        live, missed = found.values[: found.axes.shape[1]], found.truncation
        if len(live):
            needed = accuracy_needed(live, request.tol)
            # An eigenvalue that the pivots lack may only be one that counts as zero.
            whole = request.count is not None and len(live) >= request.count
            enough = needed[-1] if whole else min(needed[-1], NEGLIGIBLE * live[0])
            met = missed <= max(enough, 4 * refinement.floor()) and found.error <= needed[0]
        else:
            met = missed <= 4 * refinement.floor()
        if met or (request.rank is not None and (search.rank >= most or margin == 256)):
            projection = on_landmarks(pivots, found.axes, moments.mean)
            entries += refinement.spent
            summary = found.error, found.trace, entries
            return Solution("low rank", found.values, projection, *summary, rank=pivots.rank)
        refinement.screen(problem.n)
    refinement.entries += entries
    return None
