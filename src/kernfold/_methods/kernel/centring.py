"""The centred n × n matrix as an operator, and the solution that its eigenpairs give."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Block, greater, is_tensor, namespace, number, to_device, to_host
from ..._backends.gram import Gram
from ..._solvers.eigen import Eigenpairs, Goal
from ..._solvers.vectors import Vectors, norms, scaled_columns
from ...kernels._evaluator import KernelEvaluator
from .. import rounding
from ..kernel_matrix import check_finite
from ..projection import Projection
from . import bounds
from .planning.plans import Plan
from .precomputed import PrecomputedGram
from .problem import Problem, Solution

MOST_PRODUCTS = 2000
"""The products that Lanczos's or Davidson's method may take, unless `max_iter` is given."""

_MOST_POWER_STEPS = 20_000
"""The same for each pair of the power method."""

_FEWEST_TO_SKIP = 3000
"""With fewer rows, no whole block of a narrow kernel's matrix is negligible."""

_MOST_NEAR_PAIRS = 0.6
"""Nor is one if a larger share of the pairs of rows matter."""

_LEAST_FOR_SCORES = 1e-6
"""Below this share of λ_max, an eigenvalue would magnify the rounding of the last product."""


class Diagonal(NamedTuple):
    """What a pass over the diagonal tells of the kernel matrix."""

    mean: float
    largest_value: float
    """The largest magnitude of any value, as far as it is known."""
    largest_row_term: float = 0.0
    squared_radius: float = 0.0
    """As `KernelEvaluator.squared_radius` gives it."""

    def merge(self, other: "Diagonal") -> "Diagonal":
        """Return the result for both sets of rows."""
        return Diagonal(self.mean + other.mean, *map(greater, self[1:], other[1:]))


def _block_diagonal(
    evaluator: KernelEvaluator, total_weight: float, block: Block, weights: Block | None
) -> Diagonal:
    rows = evaluator.prepare(block)
    diagonal = evaluator.diagonal(rows)
    if weights is None:
        mean = (diagonal / total_weight).sum()
    else:
        mean = diagonal @ (to_device(weights, like=diagonal) / total_weight)
    largest = number(abs(diagonal).max())
    return Diagonal(number(mean), largest, rows.largest_row_term, evaluator.squared_radius(rows))


def _diagonal_of(problem: Problem) -> Diagonal:
    rows = problem.rows
    work = functools.partial(_block_diagonal, problem.evaluator, problem.total_weight)
    diagonal = rows.reduce(work, Diagonal.merge, problem.weights, step=rows.reading_step)
    problem.entries += problem.n * problem.evaluator.diagonal_cost
    check_finite(diagonal.mean, diagonal.largest_value)
    largest = max(diagonal.largest_value, problem.largest_value)
    return diagonal._replace(largest_value=largest or 1.0)


class Centring:
    """The symmetric form S (I − 1pᵀ) K (I − p1ᵀ) S of weighted centring, divided by `scale`.

    S² holds the weights, and p is the weights over their sum. The scale keeps the squares of the
    solvers' vectors in range.

    Parameters
    ----------
    problem : Problem
    vectors : Vectors
        Where the vectors live that it is applied to.
    with_constant : bool, default=False
        Whether the matrices that it is given have a stationary kernel's constant 1 in every value.
    keeps_precomputed : bool, default=False
        Whether a precomputed matrix may be copied once, and not be centred anew in each product.

    Attributes
    ----------
    shares : array of shape (n,)
        p.
    row_means : array of shape (n,) or None
        K p, once there has been an exact product.
    negligible : float
        The values that its matrices may take as 0, which `goal` allows for.
    """

    def __init__(
        self,
        problem: Problem,
        vectors: Vectors,
        with_constant: bool = False,
        keeps_precomputed: bool = False,
    ) -> None:
        self._problem = problem
        self._constant = 1.0 if with_constant else 0.0
        self.precomputed: PrecomputedGram | None = None
        if problem.evaluator.traits.precomputed:
            self.precomputed = PrecomputedGram(problem, vectors, keeps_precomputed)
            self.diagonal = Diagonal(self.precomputed.diagonal, self.precomputed.largest_value or 1)
        else:
            self.diagonal = _diagonal_of(problem)
        self.scale = self.diagonal.largest_value * problem.total_weight / problem.n

        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        self.shares = vectors.placed(weights / problem.total_weight)
        self._roots = None if problem.weights is None else vectors.placed(np.sqrt(weights)[:, None])
        self.row_means: Block | None = None

        self.negligible = 0.0
        if with_constant and problem.n > _FEWEST_TO_SKIP and problem.near_pairs < _MOST_NEAR_PAIRS:
            self.negligible = bounds.negligible_value(problem.request.tol, problem.n)

    def _coefficients(self, vectors: Block) -> Block:
        """Return (I − p1ᵀ) S V, whose columns sum to 0."""
        if self._roots is None:
            return vectors - self.shares @ vectors
        vectors = vectors * self._roots
        return vectors - self.shares[:, None] * vectors.sum(0)

    def _unweighted(self, vectors: Block) -> Block:
        """Return S⁻¹ V, with 0 for a row that has no weight."""
        if self._roots is None:
            return vectors
        return vectors / namespace(vectors).where(self._roots > 0, self._roots, np.inf)

    def centre(self, products: Block) -> Block:
        """Return S (I − 1pᵀ) products / scale, in place."""
        means = self.shares @ products
        check_finite(to_host(means))
        products -= means
        products *= 1 / self.scale if self._roots is None else self._roots / self.scale
        return products

    def apply(self, gram: Gram, vectors: Block, exact: bool = True) -> Block:
        """Return the centred matrix times `vectors`. The first exact product gives K p too."""
        coefficients = self._coefficients(vectors)
        if self.row_means is not None or not exact:
            return self.centre(gram.multiply(coefficients))
        products = gram.multiply(namespace(vectors).column_stack([coefficients, self.shares]))
        self.row_means = products[:, -1] - self._constant
        return self.centre(products[:, :-1])

    def goal(self, count: int, dtype: Any = np.float64) -> Goal:
        """Return what to solve for, with the rounding that tiles of `dtype` bring."""
        problem = self._problem
        request = problem.request
        most = request.max_iter or (
            _MOST_POWER_STEPS if request.solver == "power" else MOST_PRODUCTS
        )
        tol = request.tol - min(rounding.of_stored_vectors(problem.rows.dtype), request.tol / 2)
        sample = problem.operand(problem.sample)
        cancellation = problem.backend.with_dtype(dtype).rounding(
            sample, self.diagonal.largest_row_term
        )
        absolute, relative = rounding.of_product(problem.n, cancellation, dtype)
        absolute += self.negligible * problem.n / self.diagonal.largest_value
        return Goal(count, tol, most, absolute, relative, own_share=request.own_share)

    def solution(self, plan: Plan, pairs: Eigenpairs, goal: Goal, rows: Any) -> Solution:
        """Turn the eigenpairs of the scaled matrix of `rows` into a projection and its bound."""
        assert self.row_means is not None
        problem = self._problem
        mean_norm = float(self.shares @ self.row_means)
        trace = problem.total_weight * (self.diagonal.mean - mean_norm)
        values = self.scale * pairs.values
        check_finite(values, trace)
        values = values[: problem.request.count_in(values, trace)]
        allowance = self.scale * goal.rounding(pairs.values)
        rank = problem.numerical_rank(values, allowance)

        is_complete = pairs.room_above < np.inf
        residuals = (norms(pairs.residuals) + pairs.product_error)[:rank]
        residual = self.scale * residuals.max(initial=pairs.room_above if is_complete else 0)
        bound = bounds.ErrorBound(residual, allowance, problem.coordinate_rounding(values[0]))

        # The last product holds the scores too, as `transform` would work them out.
        roots = np.sqrt(values[:rank])
        scores = None
        if rank and values[rank - 1] > _LEAST_FOR_SCORES * values[0] and not self.precomputed:
            scores = scaled_columns(self._unweighted(pairs.images[:, :rank]), self.scale / roots)
        return Solution(
            plan,
            values,
            self._projection(pairs.vectors[:, :rank], roots, mean_norm, rows),
            bound,
            trace,
            pairs.products,
            vectors=self._unweighted(pairs.vectors[:, : len(values)]),
            scores=scores,
            complete=is_complete,
        )

    def _projection(self, vectors: Block, roots: Any, mean_norm: float, rows: Any) -> Projection:
        """Return the model, which lies on the host. Only rows on a cluster stay where they are."""
        evaluator = self._problem.evaluator
        weights = to_host(self._coefficients(vectors)) / roots
        means = self.precomputed.column_means if self.precomputed else to_host(self.row_means)
        landmarks = to_host(rows) if is_tensor(rows) else rows
        shares = to_host(self.shares)
        return Projection(
            evaluator.kernel,
            evaluator.centre,
            landmarks,
            weights,
            means @ weights,
            shares,
            mean_norm,
        )
