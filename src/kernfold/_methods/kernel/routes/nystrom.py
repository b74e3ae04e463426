"""Kernel PCA of the whole table in the span of one set of landmarks, in time n r.

Davidson's method works on the Nyström covariance. Its first pass also draws an importance sample
from every row, on which `measurement.py` then measures how far the answer is from exact.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from ...._arrays import Array
from ...._runtime import progress
from ...._solvers.davidson import davidson, start_width
from ...._solvers.dense import leading
from ...._solvers.eigen import Eigenpairs, Goal
from ...._solvers.vectors import norms
from ... import rounding
from ...nystrom.covariance import NystromCovariance
from ...nystrom.error_estimate import ImportanceSample
from ...nystrom.importance_sampling import SamplingDesign, distance_floor
from ...nystrom.moments import feature_moments
from ...nystrom.subsample import Subsample
from .. import bounds
from ..planning.nystrom_costs import PASSES, NystromCosts
from ..planning.plans import Plan
from ..problem import Problem, Solution
from .measurement import LEAST_VALUE, measured
from .trial import RankTrial, backend_at_rank, with_better_preconditioner

_FEWEST_DRAWN = 3000
"""The fewest rows that the importance sample should have."""

_DRAWN_PER_GROUP = 16
"""A group of rows that the landmarks miss, and whose eigenvalue would matter, should have so many
of its rows in the sample. It then has none with the probability exp(−16)."""

_DRAWN_PER_CELL = 4
"""The rows that each landmark's cell gives, however well it seems to be served."""

_LOOSE_DISTANCES = 10
"""In a composite kernel, one large part can decide a row's distance and its cell, while the error
lies in another part. If the distances sum to so many times the residual trace, they are no guide to
the rows that are served worst."""

_ITERATION_SHARE = 0.25
"""The part of the error that is left to the iteration. It adds in quadrature, and so by 3%."""

_MOST_PRODUCTS = 200
"""The iteration takes two or three. So many are allowed, unless `max_iter` is given."""

_CLOSE = 0.7
"""Pairs above this share of the last value start the search too: a subsample mixes them up."""

_WIDE_GAP = 0.15
"""A gap of this share of an eigenvalue is as good as any."""

_CLUSTER = 6
"""Pairs within so many residuals of the last are found too: E may lift one of them above it."""


class Attempt(NamedTuple):
    """A solution from one set of landmarks."""

    solution: Solution
    sample: ImportanceSample
    lacks_variance: bool
    """Whether its components fall short of the share of the variance that was asked for."""


class _InSpan(NamedTuple):
    """The leading pairs of the Nyström covariance, and what is known of their error."""

    pairs: Eigenpairs
    residual: float | None
    """A bound on their residuals, if that is not what `pairs.residuals` holds."""
    residual_trace: float | None
    """That of the approximation, if it was summed."""
    last_steps: Array | None = None
    """What the iteration last added to the axes, if there was one."""


def solve_in_span(
    problem: Problem,
    plan: Plan,
    costs: NystromCosts,
    subsample: Subsample,
    trial: RankTrial,
    proves_trace: bool = False,
) -> Attempt:
    """Solve with a trial's landmarks, and measure the error on the whole table.

    The whole covariance is summed if the caller wants the residual trace proved, if the trial does
    not know enough pairs to iterate from, or if that costs no more.
    """
    request = problem.request
    rank = trial.features.rank
    # At a given rank, nothing is gained by solving more finely than the landmarks' own error.
    tolerance = request.tol if request.rank == "auto" else max(request.tol, min(trial.error, 0.1))
    costs = costs._replace(sizes=costs.sizes._replace(n_components=trial.count))
    sums_whole = proves_trace or math.isinf(trial.error) or costs.favours_summing(rank)
    if not sums_whole:
        trial = with_better_preconditioner(problem, subsample, trial)
        sums_whole = len(trial.preconditioner.values) <= start_width(trial.count + 1)
    subsample.release()

    progress.describe(f"rank {rank}")
    progress.expect(PASSES)
    covariance = _sampling_covariance(problem, trial, tolerance, keeps_values=True)
    if sums_whole:
        found = _summed(problem, covariance)
    else:
        found = _iterated(problem, covariance, trial, tolerance)
    with progress.part(0):
        sample = _drawn(problem, covariance)

    solution = _bounded(problem, plan, covariance, found, sample, trial.rounding)
    if solution.numerical_rank:
        solution = measured(
            problem, solution, covariance, found.pairs, found.last_steps, sample, tolerance
        )
    wanted = 0 if request.share is None else request.share * solution.trace * (1 - 1e-9)
    lacks_variance = request.share is not None and solution.values.sum() < wanted
    return Attempt(solution, sample, bool(lacks_variance))


def sample_of_the_table(problem: Problem, trial: RankTrial) -> ImportanceSample:
    """Pass over the table only to draw the rows that a trial's landmarks serve worst."""
    covariance = _sampling_covariance(problem, trial, problem.request.tol, keeps_values=False)
    covariance.multiply(np.empty((trial.features.rank, 0)))
    return _drawn(problem, covariance)


def _drawn(problem: Problem, covariance: NystromCovariance) -> ImportanceSample:
    """Return the rows that the first product drew, or others if its distances were no guide."""
    draw = covariance.draw
    sample = ImportanceSample.of(problem, covariance.features, problem.rows, draw.finished())
    is_loose = 0 < _LOOSE_DISTANCES * sample.residual_trace < draw.total_squared_distance
    return sample.drawn_again(draw.design) if problem.evaluator.parts and is_loose else sample


def _sampling_covariance(
    problem: Problem, trial: RankTrial, tolerance: float, keeps_values: bool
) -> NystromCovariance:
    """Return the table's covariance, whose first product also draws the importance sample.

    It draws enough rows to find any group whose eigenvalue of E would matter.
    """
    values = trial.preconditioner.values[: trial.count]
    least_that_matters = max(values[-1] / 2, tolerance * problem.request.error_scales(values)[-1])
    # A group with an eigenvalue λ of E has at least λ of the distances, and so rate × λ draws.
    floor = distance_floor(trial.mean_squared_distance)
    draws_per_rate = problem.total_weight * (trial.mean_squared_distance + floor)
    rate = max(_FEWEST_DRAWN / draws_per_rate, _DRAWN_PER_GROUP / least_that_matters)
    most_drawn = problem.memory_limit / (128 * max(problem.width, 1))
    rate = min(rate, most_drawn / draws_per_rate)

    rank = trial.features.rank
    design = SamplingDesign(
        float(rate),
        floor,
        _DRAWN_PER_CELL,
        seed=rank,
        n_cells=rank + 1,
        expected=rate * draws_per_rate,
    )
    backend = backend_at_rank(problem, rank, trial.in_single)
    return NystromCovariance(
        problem,
        trial.features,
        backend,
        problem.rows,
        problem.weights,
        trial.mean,
        design,
        keeps_values,
    )


def _summed(problem: Problem, covariance: NystromCovariance) -> _InSpan:
    """Sum the whole covariance, at a cost of n r², and hand it to LAPACK."""
    rank = covariance.features.rank
    covariance.multiply(np.empty((rank, 0)))  # This pass only draws the sample.
    moments, residual_trace, _ = feature_moments(problem, covariance.features, leading=rank)
    covariance.mean = moments.mean
    scatter = moments.scatter
    number = problem.request.number
    values, axes = leading(scatter, number and start_width(number) + 1, problem.rows.n_jobs)
    ceiling = float(values[-1]) if len(values) < rank else 0.0
    pairs = Eigenpairs(values, axes, scatter @ axes, products=1, ceiling=ceiling)
    return _InSpan(pairs, None, residual_trace)


def _count_above_a_gap(values: Array, count: int) -> int:
    """Return `count`, or up to two more, so as to stop above a gap, which is quick to prove."""
    nearby = values[count - 1 : count + 3]
    gaps = 1 - nearby[1:] / nearby[:-1]
    return count + int(np.minimum(gaps, _WIDE_GAP).argmax())


def _goal(problem: Problem, trial: RankTrial, tolerance: float) -> Goal:
    request = problem.request
    values = trial.preconditioner.values
    # A share of the variance needs one more pair, in case the table's differs from the trial's.
    count = _count_above_a_gap(values, trial.count if request.number else trial.count + 1)
    iteration_tolerance = _ITERATION_SHARE * tolerance
    return Goal(
        count=count,
        tol=iteration_tolerance,
        max_products=request.max_iter or _MOST_PRODUCTS,
        absolute_rounding=max(trial.rounding, 64 * rounding.UNIT) * float(values[0]),
        cluster_width=_CLUSTER * tolerance * request.error_scales(values[: trial.count])[-1],
        stops_early=True,
        own_share=dataclasses.replace(request, tol=iteration_tolerance).own_share,
    )


def _iterated(
    problem: Problem, covariance: NystromCovariance, trial: RankTrial, tolerance: float
) -> _InSpan:
    """Run Davidson's method. Its last step takes no product, since the measurement checks it."""
    preconditioner = trial.preconditioner
    known = preconditioner.values
    goal = _goal(problem, trial, tolerance)
    close = int((known[: 2 * goal.count + 10] > _CLOSE * known[goal.count - 1]).sum())
    width = min(max(start_width(goal.count), close), len(known) - 1)
    pairs = davidson(covariance.multiply, preconditioner, goal, capacity=12 * width, width=width)

    top = float(known[0])
    is_nonzero = pairs.values > LEAST_VALUE * top
    shifts = np.where(is_nonzero, pairs.values, top)
    steps = preconditioner.precondition(pairs.residuals * is_nonzero, shifts, width) / shifts
    axes, upper = np.linalg.qr(pairs.vectors + steps)
    axes *= np.sign(upper.diagonal())
    # A step s changes a residual by (A − λ) s.
    bound = np.linalg.norm(pairs.residuals) + pairs.values[0] * np.linalg.norm(steps)
    return _InSpan(pairs._replace(vectors=axes), float(bound), None, steps)


def _product_rounding(problem: Problem, covariance: NystromCovariance) -> float:
    """Return the share of λ_max by which the products that gave the residuals may be wrong."""
    sample = problem.operand(problem.sample)
    backend = covariance.backend
    cancellation = backend.rounding(sample, sample.prepared.largest_row_term)
    _, relative = rounding.of_product(problem.n, cancellation, backend.dtype)
    return relative


def _bounded(
    problem: Problem,
    plan: Plan,
    covariance: NystromCovariance,
    found: _InSpan,
    sample: ImportanceSample,
    relative_rounding: float,
) -> Solution:
    """Return the solution with its proved bound, which is far above the error that is measured."""
    pairs = found.pairs
    trace = covariance.trace
    top = max(float(pairs.values[0]), 0)
    uncentred_trace = trace + problem.total_weight * float(covariance.mean @ covariance.mean)
    allowance = rounding.of_scatter(uncentred_trace, top)
    values = pairs.values[: problem.request.count_in(pairs.values, trace)]
    nonzero = problem.numerical_rank(values, allowance)

    residual = found.residual or norms(pairs.residuals[:, :nonzero]).max(initial=0)
    residual += _product_rounding(problem, covariance) * top
    residual_trace = found.residual_trace
    if residual_trace is None:
        distance = covariance.draw.total_squared_distance
        residual_trace = bounds.residual_trace(trace, pairs.values, distance, sample.residual_trace)
    bound = bounds.ErrorBound(
        solver=residual,
        rounding=allowance + relative_rounding * top,
        input=problem.coordinate_rounding(top),
        truncation=residual_trace,
    )
    return Solution(
        plan,
        values,
        covariance.features.projection(pairs.vectors[:, :nonzero], covariance.mean),
        bound,
        trace,
        iterations=pairs.products,
        rank=covariance.features.rank,
        complete=pairs.ceiling < math.inf,
    )
