"""The centred n × n matrix as an operator, and the solution that its eigenpairs give."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, to_host
from ..._backends.gram import Gram
from ..._engines.base import rows_per_block
from ..._solvers.eigen import Eigenpairs, Goal, norms
from ...kernels._evaluator import KernelEvaluator
from ..projection import Projection
from . import bounds
from .planning.plan import Plan
from .precomputed import PrecomputedGram
from .problem import Problem, Solution, check_finite

_FEWEST_TO_SKIP, _MOST_NEAR = 3000, 0.6
"""With fewer rows, or with a larger share of pairs that matter, no whole block is negligible."""


class Survey(NamedTuple):
    """What the diagonal tells of the kernel matrix."""

    diagonal: float
    """Its weighted mean."""
    size: float
    """The largest magnitude of a value, as far as it is known."""
    bias: float
    """The largest term that cancels on the way to a value."""
    exposure: float = 0.0
    """As `KernelEvaluator.exposure` gives it."""


def _survey_block(
    evaluator: KernelEvaluator, total: float, block: Block, weights: Block | None
) -> Survey:
    rows = evaluator.prepare(block)
    diagonal = to_host(evaluator.diagonal(rows))
    mean = (diagonal / total).sum() if weights is None else diagonal @ (to_host(weights) / total)
    return Survey(
        float(mean), float(np.abs(diagonal).max()), rows.max_bias, evaluator.exposure(rows)
    )


def _merge_surveys(a: Survey, b: Survey) -> Survey:
    return Survey(a.diagonal + b.diagonal, *map(max, a[1:], b[1:]))


def survey_of(problem: Problem) -> Survey:
    """Pass over the diagonal."""
    problem.entries += problem.n * problem.evaluator.diagonal_cost
    rows, work = problem.rows, functools.partial(_survey_block, problem.evaluator, problem.total)
    step = 4096 if rows.sparse else rows_per_block(rows.shape[1])
    survey = rows.reduce(work, _merge_surveys, problem.weights, step=step)
    check_finite(*survey[:2])
    return survey._replace(size=max(survey.size, problem.size) or 1.0)


class Centring:
    """The symmetric form S (I − 1pᵀ) K (I − p1ᵀ) S of weighted centring, over `scale`.

    S² holds the weights, and p is the weights over their sum. The scale keeps the squares of the
    solvers' vectors in range. The matrices that it is given have `level` added to every value.
    """

    def __init__(self, problem: Problem, level: float = 0.0, keep: bool = False) -> None:
        given = PrecomputedGram(problem, keep) if problem.evaluator.traits.precomputed else None
        self.survey = Survey(given.diagonal, given.size or 1, 0) if given else survey_of(problem)
        self._problem, self.precomputed = problem, given
        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        self.shares = weights / problem.total
        self.scale = self.survey.size * problem.total / problem.n
        self._roots = None if problem.weights is None else np.sqrt(weights)[:, None]
        skips = level and problem.n > _FEWEST_TO_SKIP and problem.near_pairs < _MOST_NEAR
        self.negligible = bounds.negligible_value(problem.request.tol, problem.n) if skips else 0.0
        """The values that its matrices may take as 0, which `goal` allows for."""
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

    def goal(self, count: int, dtype: Any = np.float64) -> Goal:
        """Return what to solve for, with the rounding that tiles of `dtype` bring."""
        problem, request = self._problem, self._problem.request
        most = request.max_iter or (20_000 if request.solver == "power" else 2000)
        tol = request.tol - min(bounds.output(problem.rows.dtype), request.tol / 2)
        bias = problem.backend.lost_to_bias(problem.evaluator, problem.sample, self.survey.bias)
        noise, drift = bounds.product_rounding(problem.n, bias, dtype)
        noise += self.negligible * problem.n / self.survey.size
        return Goal(count, tol, most, noise, drift, own_share=request.own_share)

    def solution(self, plan: Plan, pairs: Eigenpairs, goal: Goal, landmarks: Any) -> Solution:
        """Turn the eigenpairs of the scaled matrix into a projection and its bound."""
        assert self.mean_image is not None
        problem, scale, evaluator = self._problem, self.scale, self._problem.evaluator
        mean_norm, rounding = float(self.shares @ self.mean_image), goal.rounding(pairs.values)
        trace, values = problem.total * (self.survey.diagonal - mean_norm), scale * pairs.values
        check_finite(values, trace)
        values = values[: problem.count_in(values, trace)]
        rank, complete = problem.numerical_rank(values, scale * rounding), pairs.unseen < math.inf
        roots = np.sqrt(values[:rank])
        weights = self.coefficients(pairs.vectors[:, :rank]) / roots
        offset = (self.precomputed.column_means if self.precomputed else self.mean_image) @ weights
        residuals = (norms(pairs.residuals) + pairs.product_error)[:rank]
        residual = residuals.max(initial=pairs.unseen if complete else 0)
        # The last product gives the scores, unless a tiny eigenvalue would magnify its rounding.
        direct = rank and values[rank - 1] > 1e-6 * values[0]
        direct = direct and not self.precomputed
        return Solution(
            plan,
            values,
            Projection(
                evaluator.kernel,
                evaluator.centre,
                landmarks,
                weights,
                offset,
                self.shares,
                mean_norm,
            ),
            bounds.ErrorBound(
                scale * residual, scale * rounding, problem.coordinate_rounding(values[0])
            ),
            trace,
            pairs.products,
            self.unweighted(pairs.vectors[:, : len(values)]),
            self.unweighted(pairs.images[:, :rank]) * (scale / roots) if direct else None,
            complete,
        )
