"""The approximate route, for one set of pivots: solved in time n r, and then measured.

Davidson's method works on the scatter of the pivots' features, and its first pass draws witnesses
from every row. Exact rows of K at those give the error.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ...._arrays import Array, is_dask
from ...._backends.llvm.packing import ARRAYS
from ...._engines import rows_of
from ...._engines.base import rows_per_block
from ...._runtime import progress
from ...._solvers.davidson import davidson, start_width
from ...._solvers.dense import leading
from ...._solvers.eigen import Eigenpairs, Goal, norms
from ...nystrom import rank_search as ladder
from ...nystrom.covariance import Span
from ...nystrom.error_estimate import Witnesses, exact_images
from ...nystrom.importance_sampling import Screening
from ...nystrom.subsample import Miniature, Trial
from .. import bounds
from ..components import affine
from ..planning.plan import Facts, Nystrom
from ..problem import Problem, Solution
from .low_rank import sweep

_WITNESSES, _SIGHTINGS = 3000, 16
"""The fewest witnesses, and how many of them a group of rows that matters should have on average.
All miss it with the chance exp(-16)."""

_PER_CELL = 4
"""The witnesses that each landmark's cell gives, however well it seems to be served."""

_ITERATION_SHARE = 0.25
"""The part of the error that is left to the iteration. It adds in quadrature, and so by 3%."""

_CLOSE = 0.7
"""Pairs above this share of the last value start the search too: a sample mixes them up."""

_GAP = 0.15
"""A gap of this share of a value is as good as any."""

_BAND = 6
"""Pairs within so many residuals of the last are found too: E may lift one of them above it."""

_ROUNDINGS = 2
"""A component need not have a residual below so many times the allowance for rounding, which no
further pivots would lower."""


class Attempt(NamedTuple):
    """A solution from one set of pivots."""

    solution: Solution
    witnesses: Witnesses
    is_short: bool
    """Whether its components fall short of the share of variance that was asked for."""


def _screening_span(problem: Problem, trial: Trial, aim: float) -> Span:
    """Return the table's span, set to draw witnesses from any group whose eigenvalue matters."""
    values = trial.known.values[: trial.count]
    even = max(trial.distance / 4, 1e-300)
    matters = max(values[-1] / 2, aim * problem.request.error_scales(values)[-1])
    spread = problem.total * (trial.distance + even)
    room = problem.request.memory_limit / (128 * max(problem.width, 1))
    rate = min(max(_WITNESSES / spread, _SIGHTINGS / matters), room / spread)
    backend = trial.backend if problem.rows.compiles else ARRAYS
    screening = Screening(float(rate), even, _PER_CELL, trial.pivots.rank)
    return Span(
        problem, trial.pivots, backend, problem.rows, problem.weights, trial.mean, screening
    ).keeping()


def _summed(problem: Problem, trial: Trial, span: Span) -> tuple[Eigenpairs, float]:
    """Return the leading pairs of the whole scatter, and the residual trace."""
    rank = trial.pivots.rank
    span.multiply(np.empty((rank, 0)))  # for its look at every row
    moments, left = sweep(problem, trial.pivots, np.full(rank, rank))
    scatter, span.mean = moments.scatter, moments.mean
    wanted = problem.request.number and start_width(problem.request.number) + 1
    values, axes = leading(scatter, wanted, problem.rows.n_jobs)
    ceiling = float(values[-1]) * (len(values) < rank)
    return Eigenpairs(values, axes, scatter @ axes, 1, ceiling=ceiling), left


def _to_a_gap(values: Array) -> int:
    """Return how many more pairs to find, so as to stop above a gap, which is quick to prove."""
    return int(np.minimum(1 - values[1:] / values[:-1], _GAP).argmax())


def _iterated(problem: Problem, trial: Trial, span: Span, aim: float) -> tuple[Eigenpairs, float]:
    """Return the leading pairs, a step beyond the last product, and a bound on their residual."""
    known, request = trial.known, problem.request
    top, count = float(known.values[0]), trial.count + (not request.number)
    count += _to_a_gap(known.values[count - 1 : count + 3])
    noise, most = max(trial.rounding, 64 * bounds.UNIT) * top, request.max_iter or 200
    tol = _ITERATION_SHARE * aim
    own_share = dataclasses.replace(request, tol=tol).own_share
    band = _BAND * aim * request.error_scales(known.values[: trial.count])[-1]
    goal = Goal(count, tol, most, noise, band=band, early=True, own_share=own_share)
    close = int((known.values[: 2 * count + 10] > _CLOSE * known.values[count - 1]).sum())
    width = min(max(start_width(count), close), len(known.values) - 1)
    pairs = davidson(span.multiply, known, goal, 12 * width, width=width)
    live = pairs.values > 1e-6 * top
    residuals, values = pairs.residuals * live, np.where(live, pairs.values, top)
    steps = known.steps(residuals, values, width, 1) / values
    axes, upper = np.linalg.qr(pairs.vectors + steps)
    bound = np.linalg.norm(pairs.residuals) + pairs.values[0] * np.linalg.norm(steps)
    return pairs._replace(vectors=axes * np.sign(upper.diagonal())), float(bound)


def attempt(
    problem: Problem, facts: Facts, miniature: Miniature, trial: Trial, whole: bool = False
) -> Attempt:
    """Solve in the span of a trial's pivots, and measure the error on the whole table.

    The `whole` scatter is summed if that is asked for, or costs no more.
    """
    request, pivots, facts = problem.request, trial.pivots, facts._replace(components=trial.count)
    aim = request.tol if request.rank == "auto" else max(request.tol, min(trial.error, 0.1))
    whole |= math.isinf(trial.error) or ladder.sums_scatter(facts, pivots.rank, request.rank)
    if not whole:
        with progress.part(0):
            trial = miniature.steered(trial, ladder.steering_rows(facts))
    miniature.release()
    span = _screening_span(problem, trial, aim)
    progress.describe(f"rank {pivots.rank}")
    progress.expect(ladder.PASSES)
    if whole or len(trial.known.values) <= start_width(trial.count + 1):
        pairs, left = _summed(problem, trial, span)
        unsettled = None
    else:
        (pairs, unsettled), left = _iterated(problem, trial, span, aim), None
    assert span.screened is not None
    with progress.part(0):
        witnesses = Witnesses.of(problem, pivots, problem.rows, span.screened.drawn())
    trace, top = span.trace, max(float(pairs.values[0]), 0)
    rounding = bounds.scatter_rounding(trace + problem.total * float(span.mean @ span.mean), top)
    values = pairs.values[: problem.count_in(pairs.values, trace)]
    kept = problem.numerical_rank(values, rounding)
    if left is None:
        left = bounds.residual_trace(trace, pairs.values, span.screened.distances, witnesses.trace)
    bound = bounds.ErrorBound(
        unsettled or norms(pairs.residuals[:, :kept]).max(initial=0),
        rounding + trial.rounding * top,
        problem.coordinate_rounding(top),
        left,
    )
    projection = pivots.projection(pairs.vectors[:, :kept], span.mean)
    solution = Solution(Nystrom(rank=pivots.rank), values, projection, bound, trace, pairs.products)
    solution = solution._replace(complete=pairs.ceiling < math.inf)
    if kept:
        solution = _measured(problem, span, pairs, witnesses, solution, aim)
    is_short = isinstance(request.count, float) and values.sum() < request.count * trace * (
        1 - 1e-9
    )
    return Attempt(solution, witnesses, bool(is_short))


def _measured(
    problem: Problem,
    span: Span,
    pairs: Eigenpairs,
    witnesses: Witnesses,
    solution: Solution,
    aim: float,
) -> Solution:
    """Add the scores to a solution, and from exact rows of K their distance from eigenvectors.

    `aim` is the share of its `Request.error_scales` that each residual may have.
    """
    kept, pivots, is_auto = solution.numerical_rank, span.pivots, problem.request.rank == "auto"
    last = float(solution.values[-1]) * (len(solution.values) >= (problem.request.number or 0))
    ceiling = pairs.ceiling if solution.complete else float(pairs.values[-1])
    least_allowed = aim * problem.request.error_scales(solution.values)[-1]
    # No eigenvalue is over ‖E‖ above its approximation. Those that may pass the last are tried too.
    norm = witnesses.norm(problem, pivots, max(last - ceiling, 0) + least_allowed / 2)
    rivals = (pairs.values + norm > last) & (pairs.values > 1e-6 * pairs.values[0])
    axes = pairs.vectors[:, : max(min(int(rivals.sum()), start_width(kept)), kept)]
    unseen = pairs.values[axes.shape[1] :].max(initial=max(ceiling, 0)) + norm - last
    scores = span.scores(axes, span.backend.dtype)
    scores = scores.persist() if is_dask(scores) else scores
    at_witnesses = span.scores_of(witnesses.rows, axes)
    for size in ladder.exact_rows(pivots.rank):
        few = witnesses.thinned(size, seed=size, vectors=at_witnesses)
        sides = few.rows, problem.rows.unchecked(), scores, problem.weights
        images, moments = exact_images(problem, span.backend, *sides)
        values, mix = leading(moments.scatter, None)  # Rayleigh and Ritz, on the scores themselves
        own = (few.features(problem, pivots) - span.mean) @ axes @ mix
        plain, safe = few.length((images @ mix - own * values) / np.sqrt(values.clip(1e-300)))
        allowed = aim * problem.request.error_scales(values[:kept])
        is_promising = (plain[:kept] < ladder.PROMISING * allowed).all()
        if not (is_auto and is_promising and (safe[:kept] > allowed).any()):
            break
    # A further pair matters only by how far its true eigenvalue may lie above the last one kept.
    overtaking = (safe + values - values[kept - 1])[kept:].max(initial=unseen)
    errors = np.r_[safe[:kept], overtaking]
    rounding = solution.bound.rounding + solution.bound.input
    proved = sum(solution.bound)
    allowed = np.r_[allowed, least_allowed]
    excess = np.minimum(errors + rounding, proved) / np.maximum(allowed, _ROUNDINGS * rounding)
    return solution._replace(
        values=np.r_[values[:kept], solution.values[kept:]],
        projection=pivots.projection(axes @ mix[:, :kept], span.mean + axes @ moments.mean),
        scores=_turned(problem, scores, mix[:, :kept], moments.mean),
        estimate=float(errors.max()) + rounding,
        excess=float(excess.max()),
    )


@progress.muted
def _turned(problem: Problem, scores: Any, mix: Array, mean: Array) -> Any:
    table, work = rows_of(scores, problem.rows.n_jobs), functools.partial(affine, mix, mean @ mix)
    step = rows_per_block(len(mix), most=32768)
    return table.unchecked().map(work, step=step, width=mix.shape[1], dtype=problem.rows.dtype)
