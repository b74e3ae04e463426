"""The route that multiplies the centred matrix by vectors, in float32 where that is enough."""

import dataclasses
import functools
import math

import numpy as np

from ... import kernels
from ..._arrays import Array, host
from ..._engines import panels, tall
from ..._engines.gram import Gram, GramOptions
from ..._engines.progress import describe
from ..._engines.threads import even_spans, in_order
from ..._engines.tiles import Tiler
from ..._solvers.davidson import Approximation, davidson, start_width
from ..._solvers.dense import leading
from ..._solvers.eigen import Goal, Rough, random_block
from ..._solvers.lanczos import lanczos
from ..._solvers.power import power
from .centred import SINGLE, Centring, Survey, goal_of, solution_of, survey_of
from .given import GivenGram
from .pivots import PivotFeatures
from .plan import Plan
from .problem import Problem, Solution
from .refinement import Refinement


def _guess(problem: Problem, pivots: PivotFeatures, centring: Centring) -> Approximation:
    """Return the centred matrix of the pivots' features, to start and steer the iteration."""
    rows, root = problem.rows, math.sqrt(centring.scale)
    describe(f"guess at rank {pivots.rank}")
    scaled = dataclasses.replace(pivots, mix=pivots.mix / root, origin=pivots.origin / root)
    work = functools.partial(scaled, compiled=problem.compiled)
    entries = min(2**16, problem.request.memory_limit // 64)
    step = max(
        min(pivots.step(problem.request.memory_limit), 5 * panels.WIDTH), entries // pivots.rank
    )
    factor = host(rows.map(work, step=step, width=pivots.rank, dtype=np.float32))
    mean = tall.inner(centring.shares[:, None].astype(np.float32), factor, rows.n_jobs)

    def centre(cut: slice) -> None:
        factor[cut] -= mean.astype(np.float32)
        if problem.weights is not None:
            factor[cut] *= np.sqrt(problem.weights[cut, None], dtype=np.float32)

    in_order(centre, even_spans(problem.n, 2**19 // pivots.rank + 1), rows.n_jobs, shown=False)
    values, axes = leading(tall.inner(factor, factor, rows.n_jobs), None)
    kept = int((values > 1e-6 * values[0]).sum())
    return Approximation(factor, values[:kept], axes[:, :kept])


def _single_suffices(problem: Problem, survey: Survey, count: int, values: Array | None) -> bool:
    """Tell whether float32 tiles will meet the tolerance, from any estimate of the eigenvalues."""
    is_single = problem.rows.dtype == np.float32
    if not (is_single and problem.tiler.is_radial and panels.is_large(problem.n)):
        return False
    if values is None:
        # Each sampled row adds up to 1 to an eigenvalue by itself, which does not grow with n.
        own, size = problem.sample_spectrum() / survey.size, problem.sample.shape[0]
        values = np.maximum((own - 1) * (problem.n / size - 1), 0) + own
    values = values[:count]
    rounding = goal_of(problem, survey, count, single=True).rounding(values)
    return bool(rounding <= problem.request.tol * values[0] / 2 and values[-1] > 1e-3 * values[0])


def can_rough_out(problem: Problem) -> bool:
    """Tell whether most products of a float64 fit may come from float32 tiles."""
    kernel, request = problem.tiler.kernel, problem.request
    suits = isinstance(kernel, kernels.RBF) and problem.compiled and not problem.rows.sparse
    return suits and request.max_iter is None and problem.size > 1e-3 and request.tol < 1e-6


def _rough_error(
    problem: Problem, survey: Survey, guess: Approximation, goal: Goal
) -> float | None:
    """Return the error of a product with float32 tiles, if it is between `tol` and too large."""
    values = guess.values[: goal.count]
    # Rounding the rows themselves moves an exponent by about the root of its biases.
    error = goal_of(problem, survey, goal.count, single=True).rounding(values)
    error += 2 * SINGLE * math.sqrt(survey.bias) * float(values[0])
    return error if 2 * goal.tol * values[0] < error < 1e-4 * values[-1] else None


def iterative(problem: Problem, plan: Plan, count: int, refinement: Refinement | None) -> Solution:
    """Solve for `count` pairs by products with the matrix, steered by pivots if so planned."""
    request, rows, n, tiler = problem.request, problem.rows, problem.n, problem.tiler
    fits = 8 * n * n <= request.memory_limit
    given = GivenGram(problem, plan.keep and fits) if problem.precomputed else None
    survey = survey_of(problem, given)
    # Where most values are near -1, a product's sums would swell and round before they cancel.
    narrow = tiler.is_radial and problem.sample_values.mean() < -0.5
    centring = Centring(problem, survey.size, level=float(narrow))
    guess, expected = None, refinement.values() / centring.scale if refinement else None
    if refinement and plan.guess_rank:
        refinement.reach(plan.guess_rank)
        pivots = refinement.search.features().first(plan.guess_rank)
        guess = _guess(problem, pivots, centring) if pivots.rank else None
    if guess is not None and len(guess.values) <= start_width(count):
        guess = None
    single = _single_suffices(problem, survey, count, expected if guess is None else guess.values)
    options = GramOptions(plan.keep, single, request.memory_limit, plan.factored)
    gram: Gram = given or rows.gram(tiler.plus_one() if narrow else tiler, options)
    apply, goal = functools.partial(centring.apply, gram), goal_of(problem, survey, count, single)
    rough, rough_gram = None, None
    if guess is not None and plan.rough and (error := _rough_error(problem, survey, guess, goal)):
        about_centre = rows.rescaled(tiler.centre, np.ones(rows.shape[1]))
        at_origin = Tiler(tiler.kernel, np.zeros(rows.shape[1]))
        at_origin = at_origin.plus_one() if narrow else at_origin
        rough_gram = about_centre.gram(at_origin, options._replace(single=True))
        rough = Rough(functools.partial(centring.apply, rough_gram, exact=False), error)
    describe("iterating")
    if request.solver == "power":
        method, pairs = "power", power(apply, n, goal)
    elif guess is None:
        start = random_block(n, count if request.max_iter else plan.block)
        method, pairs = "Lanczos", lanczos(apply, start, goal, plan.capacity, rows.n_jobs)
    else:
        method, pairs = "Davidson", davidson(apply, guess, goal, plan.capacity, rows.n_jobs, rough)
    tiles = "tiles kept" if plan.keep else "tiles recomputed"
    source = "precomputed" if given else "factored" if plan.factored else tiles
    found = solution_of(
        problem, f"iterative ({method}), {source}", pairs, goal, centring, survey, gram
    )
    return found._replace(entries=found.entries + (rough_gram.entries if rough_gram else 0))
