"""The route that multiplies the centred matrix by vectors, in float32 where that is enough."""

import functools
import math
from typing import Any

import numpy as np

from ...._arrays import Array
from ...._backends.gram import Gram, GramOptions
from ...._engines import Rows
from ...._runtime import progress
from ...._solvers.davidson import davidson
from ...._solvers.eigen import LowPrecision
from ...._solvers.lanczos import lanczos
from ...._solvers.power import power
from ...._solvers.preconditioner import Preconditioner
from ...._solvers.vectors import Vectors, vectors_for
from ....kernels._evaluator import KernelEvaluator
from ... import rounding
from ...nystrom.landmarks import LandmarkChooser
from ..centring import Centring
from ..planning.iteration import revised
from ..planning.plans import Iterative
from ..problem import Problem, Solution
from .preconditioning import nystrom_preconditioner

_FEWEST_PRODUCTS_TO_REFINE = 3.5
"""k-means on the preconditioner's landmarks saves about one product of so many or more."""

_FEWEST_ROWS_IN_SINGLE = 632
"""With fewer rows, float32 saves too little to pay for the estimate that must justify it."""


def _preconditioner(
    problem: Problem,
    plan: Iterative,
    chooser: LandmarkChooser,
    centring: Centring,
    vectors: Vectors,
) -> Preconditioner | None:
    """Return the plan's preconditioner, unless it has none or the rows are all alike."""
    if not plan.rank:
        return None
    chooser.grow_to_rank(plan.rank)
    features = chooser.cholesky.features().first(plan.rank)
    if not features.rank:
        return None
    if plan.products >= _FEWEST_PRODUCTS_TO_REFINE:
        features = chooser.refined(features, from_subsample=False)
    return nystrom_preconditioner(problem, features, centring, vectors)


def _values_from_sample(problem: Problem, largest_value: float) -> Array:
    """Estimate the eigenvalues of the scaled matrix, from those of the sample's."""
    values = problem.sample_spectrum() / largest_value
    # A row adds up to 1 to an eigenvalue by itself, and only the rest grows with the rows.
    return np.maximum((values - 1) * (problem.n / problem.sample.shape[0] - 1), 0) + values


def _with_precision(
    problem: Problem,
    plan: Iterative,
    count: int,
    centring: Centring,
    preconditioner: Preconditioner | None,
) -> tuple[Iterative, float]:
    """Return the plan with its precision settled, and the error of a product in mixed precision."""
    suits_single = problem.evaluator.suits_single
    rows_are_single = problem.rows.dtype == np.float32 and problem.n > _FEWEST_ROWS_IN_SINGLE
    if preconditioner is not None:
        values = preconditioner.values
    elif suits_single and rows_are_single:
        values = _values_from_sample(problem, centring.diagonal.largest_value)
    else:
        values = np.ones(1)

    single_error = mixed_error = math.inf
    if suits_single:
        of_tiles = centring.goal(count, np.float32).rounding(values[:count])
        of_rows = rounding.of_single_rows(centring.diagonal.squared_radius) * float(values[0])
        single_error = of_tiles if rows_are_single else math.inf
        mixed_error = of_tiles + of_rows
    return revised(plan, values, centring.goal(count), single_error, mixed_error), mixed_error


def _gram(
    problem: Problem, plan: Iterative, centring: Centring, rows: Rows, centre: Array, dtype: Any
) -> Gram:
    evaluator = KernelEvaluator(problem.evaluator.kernel, centre, with_constant=problem.is_narrow)
    options = GramOptions(plan.storage, problem.memory_limit, centring.negligible)
    return rows.gram(problem.backend.with_dtype(dtype), evaluator, options)


def _low_precision_gram(problem: Problem, plan: Iterative, centring: Centring) -> Gram:
    """Return the matrix in float32, of rows that are centred before they are rounded."""
    d = problem.rows.shape[1]
    centred = problem.rows.rescaled(problem.evaluator.centre, np.ones(d))
    return _gram(problem, plan, centring, centred, np.zeros(d), np.float32)


def iterative(problem: Problem, plan: Iterative, count: int, chooser: LandmarkChooser) -> Solution:
    """Solve for `count` pairs by products with the matrix. The vectors stay where the rows are."""
    n = problem.n
    vectors = vectors_for(problem.rows.device, problem.rows.n_jobs)
    has_room_for_all = plan.storage == "tiles kept" and 8 * n * n <= problem.memory_limit
    centring = Centring(problem, vectors, problem.is_narrow, keeps_precomputed=has_room_for_all)
    preconditioner = _preconditioner(problem, plan, chooser, centring, vectors)
    plan, mixed_error = _with_precision(problem, plan, count, centring, preconditioner)

    dtype = np.float32 if plan.precision == "single" else np.float64
    centre = problem.evaluator.centre
    gram = centring.precomputed or _gram(problem, plan, centring, problem.rows, centre, dtype)
    apply = functools.partial(centring.apply, gram)
    goal = centring.goal(count, dtype)
    low_gram = low = None
    if plan.precision == "mixed":
        low_gram = _low_precision_gram(problem, plan, centring)
        low = LowPrecision(functools.partial(centring.apply, low_gram, exact=False), mixed_error)

    progress.describe("iterating")
    progress.expect(plan.products)
    if plan.solver == "power":
        pairs = power(apply, n, goal, vectors)
    elif plan.solver == "Davidson" and preconditioner is not None:
        pairs = davidson(apply, preconditioner, goal, plan.capacity, low)
    else:
        # Under `max_iter`, the user counts on a product for every pair at each step.
        start = vectors.random(n, count if problem.request.max_iter else plan.block)
        pairs = lanczos(apply, start, goal, plan.capacity, vectors)
    problem.entries += gram.entries + (low_gram.entries if low_gram else 0)
    return centring.solution(plan, pairs, goal, gram.rows)
