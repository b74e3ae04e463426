"""The routes that work on the centred n × n matrix: whole, or by its products with vectors."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block, host
from ..._engines import panels, tall
from ..._engines.base import rows_per_block
from ..._engines.gram import Gram, GramOptions
from ..._engines.progress import describe
from ..._engines.tiles import Tiler
from ..._engines.whole import WholeGram
from ..._solvers.davidson import Approximation, davidson, start_width
from ..._solvers.dense import leading
from ..._solvers.eigen import Eigenpairs, Goal, norms, random_block
from ..._solvers.lanczos import lanczos
from ..._solvers.power import power
from .given import GivenGram
from .pivots import PivotFeatures
from .plan import Plan
from .problem import UNIT, Problem, Solution, check_finite
from .projection import Projection

_SINGLE = 2.0**-24


class _Survey(NamedTuple):
    """What the diagonal tells of the kernel matrix."""

    diagonal: float
    """Its weighted mean."""
    size: float
    """The largest magnitude of a value, as far as it is known."""
    bias: float
    """The largest term that cancels on the way to a value."""


def _survey_block(tiler: Tiler, total: float, block: Block, weights: Block | None) -> _Survey:
    rows = tiler.lift(block)
    diagonal = host(tiler.diagonal(rows))
    mean = (diagonal / total).sum() if weights is None else diagonal @ (host(weights) / total)
    return _Survey(float(mean), float(np.abs(diagonal).max()), rows.reach)


def _merge_surveys(a: _Survey, b: _Survey) -> _Survey:
    return _Survey(a.diagonal + b.diagonal, max(a.size, b.size), max(a.bias, b.bias))


def _survey(problem: Problem, given: GivenGram | None) -> _Survey:
    if given is not None:
        return _Survey(given.diagonal, given.size or 1.0, 0.0)
    rows, work = problem.rows, functools.partial(_survey_block, problem.tiler, problem.total)
    step = 4096 if rows.sparse else rows_per_block(rows.shape[1])
    survey = rows.reduce(work, _merge_surveys, problem.weights, step=step)
    check_finite(*survey[:2])
    return survey._replace(size=max(survey.size, problem.size) or 1.0)


class _Centring:
    """The symmetric form S (I − 1pᵀ) K (I − p1ᵀ) S of weighted centring, over `scale`.

    S² holds the weights, and p is the weights over their sum. The scale keeps the squares of the
    solvers' vectors in range.
    """

    def __init__(self, problem: Problem, size: float) -> None:
        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        self.shares, self.scale = weights / problem.total, size * problem.total / problem.n
        self._roots = None if problem.weights is None else np.sqrt(weights)[:, None]
        self.mean_image: Array | None = None
        """K p, once there has been a product."""

    def coefficients(self, vectors: Array) -> Array:
        """Return (I − p1ᵀ) S V, whose columns sum to 0."""
        if self._roots is None:
            return vectors - self.shares @ vectors
        vectors = vectors * self._roots
        return vectors - np.outer(self.shares, vectors.sum(axis=0))

    def centred(self, images: Array) -> Array:
        """Return S (I − 1pᵀ) images / scale, in place."""
        images -= self.shares @ images
        images *= 1 / self.scale if self._roots is None else self._roots / self.scale
        return images

    def apply(self, gram: Gram, vectors: Array) -> Array:
        """Return the product of the centred matrix with `vectors`."""
        block = self.coefficients(vectors)
        if self.mean_image is None:
            images = gram.multiply(np.column_stack([block, self.shares]))
            self.mean_image, images = images[:, -1].copy(), images[:, :-1]
        else:
            images = gram.multiply(block)
        images = self.centred(images)
        check_finite(images)
        return images


def _goal(problem: Problem, survey: _Survey, count: int, single: bool) -> Goal:
    """Return what to solve for, with the rounding of the tiles that has to be allowed for."""
    request, unit = problem.request, _SINGLE if single else UNIT
    most = request.max_iter or (20_000 if request.solver == "power" else 2000)
    # Storing the eigenvectors as float32 takes a little of the tolerance.
    tol = request.tol - min(2 * _SINGLE, request.tol / 2) * (problem.rows.dtype == np.float32)
    bias = panels.lost_to_bias(problem.tiler, problem.sample, survey.bias, problem.compiled)
    return Goal(count, tol, most, 8 * unit * math.sqrt(problem.n), unit * (16 + bias))


def _solution(
    problem: Problem,
    route: str,
    pairs: Eigenpairs,
    goal: Goal,
    centring: _Centring,
    survey: _Survey,
    gram: Gram,
) -> Solution:
    assert centring.mean_image is not None
    scale, tiler, shares = centring.scale, problem.tiler, centring.shares
    mean_norm = float(shares @ centring.mean_image)
    trace, values = problem.total * (survey.diagonal - mean_norm), scale * pairs.values
    check_finite(values, trace)
    values = values[: problem.count_in(values, trace)]
    live = problem.live_count(values, scale * goal.rounding(pairs.values))
    roots = np.sqrt(values[:live])
    weights = centring.coefficients(pairs.vectors[:, :live]) / roots
    means = gram.column_means if isinstance(gram, GivenGram) else centring.mean_image
    projection = Projection(
        tiler.kernel, tiler.centre, gram.landmarks, weights, means @ weights, shares, mean_norm
    )
    error = scale * (norms(pairs.defects[:, :live]).max(initial=0) + goal.rounding(pairs.values))
    # The last product gives the scores, unless a tiny eigenvalue would magnify its rounding.
    direct = live and values[live - 1] > 1e-6 * values[0] and not problem.precomputed
    direct = direct and problem.weights is None
    diagonal = 0 if problem.precomputed else problem.n * problem.tiler.diagonal_cost
    return Solution(
        route,
        values,
        projection,
        error + problem.grain_error(values[0]),
        trace,
        gram.entries + diagonal,
        pairs.products,
        vectors=pairs.vectors[:, : len(values)] if problem.weights is None else None,
        scores=pairs.images[:, :live] * (scale / roots) if direct else None,
    )


def dense(problem: Problem) -> Solution:
    """Solve by LAPACK on the whole centred matrix."""
    rows, given = problem.rows, GivenGram(problem, keep=False) if problem.precomputed else None
    survey, count = _survey(problem, given), problem.request.count
    gram = given or WholeGram(
        problem.tiler, rows.take(np.arange(problem.n)), problem.compiled, rows.n_jobs
    )
    matrix = host(gram.symmetric())
    centring = _Centring(problem, survey.size)
    centring.mean_image = centring.shares @ matrix
    centring.centred(matrix)
    matrix *= centring.scale
    centring.centred(matrix.T)
    check_finite(matrix.sum())
    values, vectors = leading(
        matrix, count if isinstance(count, int) else None, problem.rows.n_jobs
    )
    pairs = Eigenpairs(values, vectors, tall.combine(matrix, vectors, problem.rows.n_jobs), 1)
    goal = _goal(problem, survey, len(values), single=False)
    return _solution(problem, "dense", pairs, goal, centring, survey, gram)


def _guess(problem: Problem, pivots: PivotFeatures, centring: _Centring) -> Approximation:
    """Return the centred matrix of the pivots' features, to start and steer the iteration."""
    rows, root = problem.rows, math.sqrt(centring.scale)
    describe(f"guess at rank {pivots.rank}")
    work = functools.partial(_scaled_features, pivots, problem.compiled, 1 / root)
    step = pivots.step(problem.request.memory_limit) // 2
    factor = host(rows.map(work, step=step, width=pivots.rank, dtype=np.float32))
    factor -= centring.shares.astype(np.float32) @ factor
    if problem.weights is not None:
        factor *= np.sqrt(problem.weights, dtype=np.float32)[:, None]
    values, axes = leading(tall.inner(factor, factor, rows.n_jobs), None)
    kept = int((values > 1e-6 * values[0]).sum())
    return Approximation(factor, values[:kept], axes[:, :kept])


def _scaled_features(pivots: PivotFeatures, compiled: bool, factor: float, block: Block) -> Block:
    features = pivots(block, compiled)
    features *= factor
    return features


def _single_suffices(
    problem: Problem, survey: _Survey, count: int, guess: Approximation | None
) -> bool:
    """Tell whether float32 tiles will meet the tolerance."""
    if (
        problem.rows.dtype != np.float32
        or not problem.tiler.is_radial
        or not panels.is_large(problem.n)
    ):
        return False
    if guess is not None:
        values = guess.values[:count]
    else:
        # Each sampled row adds up to 1 to an eigenvalue by itself, which does not grow with n.
        own, size = problem.sample_spectrum()[:count] / survey.size, problem.sample.shape[0]
        values = np.maximum((own - 1) * (problem.n / size - 1), 0) + own
    rounding = _goal(problem, survey, count, single=True).rounding(values)
    return bool(rounding <= problem.request.tol * values[0] / 2 and values[-1] > 1e-3 * values[0])


def iterative(problem: Problem, plan: Plan, count: int, pivots: PivotFeatures | None) -> Solution:
    """Solve for `count` pairs by products with the matrix, steered by `pivots` if there are any."""
    request, rows, n = problem.request, problem.rows, problem.n
    given = (
        GivenGram(problem, plan.keep and 8 * n * n <= request.memory_limit)
        if problem.precomputed
        else None
    )
    survey = _survey(problem, given)
    centring = _Centring(problem, survey.size)
    guess = None if pivots is None or not pivots.rank else _guess(problem, pivots, centring)
    if guess is not None and len(guess.values) <= start_width(count):
        guess = None
    single = _single_suffices(problem, survey, count, guess)
    options = GramOptions(plan.keep, single, request.memory_limit, plan.factored)
    gram: Gram = given or rows.gram(problem.tiler, options)
    apply, goal = functools.partial(centring.apply, gram), _goal(problem, survey, count, single)
    describe("iterating")
    if request.solver == "power":
        method, pairs = "power", power(apply, n, goal)
    elif guess is None:
        start = random_block(n, count)
        method, pairs = "Lanczos", lanczos(apply, start, goal, plan.capacity, rows.n_jobs)
    else:
        method, pairs = "Davidson", davidson(apply, guess, goal, plan.capacity, rows.n_jobs)
    tiles = "tiles kept" if plan.keep else "tiles recomputed"
    source = "precomputed" if given else "factored" if plan.factored else tiles
    return _solution(
        problem, f"iterative ({method}), {source}", pairs, goal, centring, survey, gram
    )
