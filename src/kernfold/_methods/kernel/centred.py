"""The centred n × n matrix, the solution that its eigenpairs give, and the dense route."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._arrays import Array, Block, host
from ..._engines import panels, tall
from ..._engines.base import rows_per_block
from ..._engines.gram import Gram
from ..._engines.tiles import Tiler
from ..._engines.whole import WholeGram
from ..._solvers.dense import leading
from ..._solvers.eigen import Eigenpairs, Goal, norms
from .given import GivenGram
from .problem import UNIT, Problem, Solution, check_finite
from .projection import Projection

SINGLE = 2.0**-24
"""The relative rounding error of one operation in float32."""


class Survey(NamedTuple):
    """What the diagonal tells of the kernel matrix."""

    diagonal: float
    """Its weighted mean."""
    size: float
    """The largest magnitude of a value, as far as it is known."""
    bias: float
    """The largest term that cancels on the way to a value."""


def _survey_block(tiler: Tiler, total: float, block: Block, weights: Block | None) -> Survey:
    rows = tiler.lift(block)
    diagonal = host(tiler.diagonal(rows))
    mean = (diagonal / total).sum() if weights is None else diagonal @ (host(weights) / total)
    return Survey(float(mean), float(np.abs(diagonal).max()), rows.reach)


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    return Survey(a.diagonal + b.diagonal, max(a.size, b.size), max(a.bias, b.bias))


def survey_of(problem: Problem, given: GivenGram | None) -> Survey:
    """Pass over the diagonal."""
    if given is not None:
        return Survey(given.diagonal, given.size or 1.0, 0.0)
    rows, work = problem.rows, functools.partial(_survey_block, problem.tiler, problem.total)
    step = 4096 if rows.sparse else rows_per_block(rows.shape[1])
    survey = rows.reduce(work, _merge_surveys, problem.weights, step=step)
    check_finite(*survey[:2])
    return survey._replace(size=max(survey.size, problem.size) or 1.0)


class Centring:
    """The symmetric form S (I − 1pᵀ) K (I − p1ᵀ) S of weighted centring, over `scale`.

    S² holds the weights, and p is the weights over their sum. The scale keeps the squares of the
    solvers' vectors in range. The matrices that it is given have `level` added to every value.
    """

    def __init__(self, problem: Problem, size: float, level: float = 0.0) -> None:
        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        self.shares, self.scale = weights / problem.total, size * problem.total / problem.n
        self._roots = None if problem.weights is None else np.sqrt(weights)[:, None]
        self._level = level
        self.mean_image: Array | None = None
        """K p, once there has been a product."""

    def coefficients(self, vectors: Array) -> Array:
        """Return (I − p1ᵀ) S V, whose columns sum to 0."""
        if self._roots is None:
            return vectors - self.shares @ vectors
        vectors = vectors * self._roots
        return vectors - np.outer(self.shares, vectors.sum(axis=0))

    def unweighted(self, vectors: Array) -> Array:
        """Return S⁻¹ V, with 0 for a row that has no weight."""
        if self._roots is None:
            return vectors
        return np.divide(vectors, self._roots, out=np.zeros_like(vectors), where=self._roots > 0)

    def centred(self, images: Array) -> Array:
        """Return S (I − 1pᵀ) images / scale, in place."""
        means = self.shares @ images
        check_finite(means)
        images -= means
        images *= 1 / self.scale if self._roots is None else self._roots / self.scale
        return images

    def apply(self, gram: Gram, vectors: Array, exact: bool = True) -> Array:
        """Return the centred matrix times `vectors`. The first exact product gives K p too."""
        block = self.coefficients(vectors)
        if self.mean_image is None and exact:
            images = gram.multiply(np.column_stack([block, self.shares]))
            self.mean_image, images = images[:, -1] - self._level, images[:, :-1]
        else:
            images = gram.multiply(block)
        return self.centred(images)


def goal_of(problem: Problem, survey: Survey, count: int, single: bool) -> Goal:
    """Return what to solve for, with the rounding of the tiles that has to be allowed for."""
    request, unit = problem.request, SINGLE if single else UNIT
    most = request.max_iter or (20_000 if request.solver == "power" else 2000)
    # Storing the eigenvectors as float32 takes a little of the tolerance.
    tol = request.tol - min(2 * SINGLE, request.tol / 2) * (problem.rows.dtype == np.float32)
    bias = panels.lost_to_bias(problem.tiler, problem.sample, survey.bias, problem.compiled)
    return Goal(count, tol, most, 8 * unit * math.sqrt(problem.n), unit * (16 + bias))


def solution_of(
    problem: Problem,
    route: str,
    pairs: Eigenpairs,
    goal: Goal,
    centring: Centring,
    survey: Survey,
    gram: Gram,
) -> Solution:
    """Turn the eigenpairs of the scaled matrix into a projection and its bound."""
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
    residuals = norms(pairs.defects) + pairs.blur
    error = scale * (residuals[:live].max(initial=0) + goal.rounding(pairs.values))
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
        vectors=centring.unweighted(pairs.vectors[:, : len(values)]),
        scores=pairs.images[:, :live] * (scale / roots) if direct else None,
    )


def dense(problem: Problem) -> Solution:
    """Solve by LAPACK on the whole centred matrix."""
    rows, given = problem.rows, GivenGram(problem, keep=False) if problem.precomputed else None
    survey, count = survey_of(problem, given), problem.request.count
    gram = given or WholeGram(
        problem.tiler, rows.take(np.arange(problem.n)), problem.compiled, rows.n_jobs
    )
    matrix = host(gram.symmetric())
    centring = Centring(problem, survey.size)
    centring.mean_image = centring.shares @ matrix
    centring.centred(matrix)
    matrix *= centring.scale
    centring.centred(matrix.T)
    check_finite(matrix.sum())
    values, vectors = leading(
        matrix, count if isinstance(count, int) else None, problem.rows.n_jobs
    )
    pairs = Eigenpairs(values, vectors, tall.combine(matrix, vectors, problem.rows.n_jobs), 1)
    goal = goal_of(problem, survey, len(values), single=False)
    return solution_of(problem, "dense", pairs, goal, centring, survey, gram)
