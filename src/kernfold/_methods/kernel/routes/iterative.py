"""The route that multiplies the centred matrix by vectors, in float32 where that is enough."""

import dataclasses
import functools
import math

import numpy as np

from ...._arrays import Array, Block, namespace, to_host
from ...._backends.gram import Gram, GramOptions
from ...._backends.llvm.layout import WIDTH
from ...._backends.llvm.packing import COMPILE_FROM, Backend
from ...._engines import Rows
from ...._runtime.progress import describe, expect
from ...._runtime.threads import even_spans, in_order
from ...._solvers import vectors as tall
from ...._solvers.davidson import Preconditioner, davidson
from ...._solvers.dense import leading
from ...._solvers.eigen import LowPrecision, random_block
from ...._solvers.lanczos import lanczos
from ...._solvers.power import power
from ....kernels._evaluator import KernelEvaluator
from ...nystrom import kmeans as lloyd
from ...nystrom.features import NystromFeatures
from ...nystrom.landmarks import PivotSearch
from .. import bounds
from ..centring import Centring
from ..planning.plan import Iterative, revise
from ..problem import Problem, Solution, sampled_positions

_SEVERAL = 3.5


def _with_residual(scaled: NystromFeatures, scale: float, backend: Backend, block: Block) -> Block:
    """Return features that are scaled by 1 / √scale, and last their residual diagonal."""
    _, lengths, left, features = scaled.map(block, backend, features=True)
    left = abs(lengths / scale - (lengths - left))
    return namespace(block).concatenate([features, left[:, None]], axis=1)


def _preconditioner(
    problem: Problem, pivots: NystromFeatures, centring: Centring
) -> Preconditioner:
    """Return the centred Nyström approximation, to start and steer the iteration."""
    n_jobs, root, limit = (
        problem.rows.n_jobs,
        math.sqrt(centring.scale),
        problem.request.memory_limit,
    )
    describe(f"preconditioner at rank {pivots.rank}")
    scaled = dataclasses.replace(pivots, mix=pivots.mix / root, origin=pivots.origin / root)
    work = functools.partial(_with_residual, scaled, centring.scale, problem.backend)
    step = max(min(pivots.step(limit), 5 * WIDTH), min(2**16, limit // 64) // pivots.rank)
    both = to_host(
        pivots.within(problem).map(work, step=step, width=pivots.rank + 1, dtype=np.float32)
    )
    factor, left = both[:, :-1], problem.total * float(centring.shares @ both[:, -1])
    mean = tall.inner(centring.shares[:, None].astype(np.float32), factor, n_jobs)

    def centre(cut: slice) -> None:
        factor[cut] -= mean.astype(np.float32)
        if problem.weights is not None:
            factor[cut] *= np.sqrt(problem.weights[cut, None], dtype=np.float32)

    in_order(centre, even_spans(problem.n, 2**19 // pivots.rank + 1), n_jobs, shown=False)
    values, axes = leading(tall.inner(factor, factor, n_jobs), None)
    kept = max(int((values > 1e-6 * values[0]).sum()), 1)  # the rest is float32's rounding
    return Preconditioner(factor, values[:kept], axes[:, :kept], left + 1e-4 * values[0])


def _settled(problem: Problem, plan: Iterative, pivots: NystromFeatures) -> NystromFeatures:
    """Move the pivots as the approximate route does, which saves one product of several."""
    if plan.passes < _SEVERAL or not lloyd.suits(problem):
        return pivots
    some = sampled_positions(problem.n, problem.weights, lloyd.ROWS_A_MEAN * pivots.rank, 0)
    return lloyd.settled(problem, pivots.landmarks, problem.rows.take(some)) or pivots


def _sampled_values(problem: Problem, size: float) -> Array:
    """Estimate the eigenvalues. A row adds up to 1 to one by itself, which does not grow with n."""
    own = problem.sample_spectrum() / size
    return np.maximum((own - 1) * (problem.n / problem.sample.shape[0] - 1), 0) + own


def iterative(problem: Problem, plan: Iterative, count: int, search: PivotSearch) -> Solution:
    """Solve for `count` pairs by products with the matrix."""
    request, rows, n, evaluator = problem.request, problem.rows, problem.n, problem.evaluator
    whole = problem.is_narrow
    keep = plan.storage == "tiles kept" and 8 * n * n <= request.memory_limit
    centring, known, values = Centring(problem, float(whole), keep), None, np.ones(1)
    is_single = rows.dtype == np.float32 and evaluator.suits_single and n * n >= 2 * COMPILE_FROM
    if plan.rank:
        search.grow_to(plan.rank)
    if plan.rank and search.cholesky.rank:
        pivots = _settled(problem, plan, search.cholesky.features().first(plan.rank))
        known = _preconditioner(problem, pivots, centring)
        values = known.values
    elif is_single:
        values = _sampled_values(problem, centring.survey.size)
    single = centring.goal(count, np.float32).rounding(values[:count])
    mixed = single + bounds.row_rounding(centring.survey.exposure) * float(values[0])
    mixed = mixed if evaluator.suits_single else math.inf
    plan = revise(plan, values, centring.goal(count), single if is_single else math.inf, mixed)

    def gram_of(table: Rows, centre: Array, dtype: type) -> Gram:
        options = GramOptions(
            problem.backend._replace(dtype=dtype),
            plan.storage,
            request.memory_limit,
            0,
            centring.negligible,
        )
        return table.gram(KernelEvaluator(evaluator.kernel, centre, whole), options)

    dtype = np.float32 if plan.precision == "single" else np.float64
    grams, low = [centring.precomputed or gram_of(rows, evaluator.centre, dtype)], None
    apply, goal = functools.partial(centring.apply, grams[0]), centring.goal(count, dtype)
    if plan.precision == "mixed":  # the rows are moved to their centre before they are rounded
        zeros = np.zeros(rows.shape[1])
        grams.append(gram_of(rows.rescaled(evaluator.centre, zeros + 1), zeros, np.float32))
        low = LowPrecision(functools.partial(centring.apply, grams[1], exact=False), mixed)
    describe("iterating")
    expect(plan.passes)
    if plan.solver == "power":
        pairs = power(apply, n, goal)
    elif known is not None and plan.solver == "Davidson":
        pairs = davidson(apply, known, goal, plan.capacity, rows.n_jobs, low)
    else:
        start = random_block(n, count if request.max_iter else plan.block)
        pairs = lanczos(apply, start, goal, plan.capacity, rows.n_jobs)
    problem.entries += sum(gram.entries for gram in grams)
    return centring.solution(plan, pairs, goal, grams[0].landmarks)
