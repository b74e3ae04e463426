"""A precomputed kernel matrix as an operator, read through its engine's passes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, dense, rounding_of, to_device, to_host
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ..._solvers.vectors import Vectors
from ...errors import InvalidInputError
from ...kernels._domain import ROUNDED_DIAGONAL
from ...kernels._evaluator import KernelEvaluator
from .problem import Problem


class _Survey(NamedTuple):
    """What one pass tells of the matrix. Two results merge into one."""

    diagonal: float
    column_means: Array
    largest_given: float
    largest_value: float
    """The largest magnitude once the first row and column are taken off."""
    asymmetry: float

    def merge(self, other: "_Survey") -> "_Survey":
        return _Survey(
            self.diagonal + other.diagonal,
            self.column_means + other.column_means,
            *map(max, self[2:], other[2:]),
        )


def _survey_block(
    evaluator: KernelEvaluator, block: Block, mirror: Block, positions: Any, shares: Block
) -> _Survey:
    values = evaluator.kernel._features(block, evaluator.centre)
    shares = to_device(shares, like=block)
    return _Survey(
        diagonal=float(shares @ values[:, int(positions[0]) :].diagonal()),
        column_means=to_host(shares @ values),
        largest_given=float(abs(block).max()),
        largest_value=float(abs(values).max()),
        asymmetry=float(abs(dense(block) - dense(mirror)).max()),
    )


def _symmetric(evaluator: KernelEvaluator | None, block: Block, mirror: Block | None) -> Block:
    if evaluator is None:  # The block has been through here before.
        return block
    if mirror is not None:
        block = (dense(block) + dense(mirror)) / 2
    return evaluator.kernel._features(block, evaluator.centre)


def _times(
    evaluator: KernelEvaluator | None, vectors: Block, block: Block, mirror: Block | None
) -> Block:
    return _symmetric(evaluator, block, mirror) @ to_device(vectors, like=block)


class PrecomputedGram:
    """`Gram` for the symmetric part of a precomputed matrix, less its first row and column.

    With `keep`, that is worked out once and held.

    Attributes
    ----------
    diagonal : float
        The weighted mean of its diagonal.
    column_means : ndarray of shape (n,)
        The weighted mean of the rows as `transform` will see them, which is not made symmetric.
    largest_value : float
        Its largest magnitude.
    """

    rows = None
    entries = 0

    def __init__(self, problem: Problem, vectors: Vectors, keep: bool) -> None:
        self._table: Rows = problem.rows
        self._vectors = vectors
        self._step = rows_per_block(problem.n, least=16)
        survey = self._survey(problem)
        self.diagonal = survey.diagonal
        self.column_means = survey.column_means
        self.largest_value = survey.largest_value

        evaluator = problem.evaluator
        self._evaluator: KernelEvaluator | None = evaluator
        self._mirror = None
        if survey.asymmetry:
            first_column = dense(to_host(self._table.data[:, :1]))[:, 0]
            self._evaluator = KernelEvaluator(
                evaluator.kernel, (evaluator.centre + first_column) / 2
            )
            self._mirror = self._table.data.T
        if keep:
            self._table = rows_of(self.symmetric(), self._table.n_jobs)
            self._evaluator = None
            self._mirror = None

    def _survey(self, problem: Problem) -> _Survey:
        """Pass over the matrix, and refuse it if it is plainly not symmetric."""
        table = self._table
        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        columns = (table.data.T, table.positions(), weights / problem.total_weight)
        work = functools.partial(_survey_block, problem.evaluator)
        survey = table.reduce(work, _Survey.merge, *columns, step=self._step)
        rounding = ROUNDED_DIAGONAL if problem.evaluator.traits.distances else 1e-6
        allowed = max(rounding, 4 * rounding_of(table.data)) * survey.largest_given
        if problem.request.symmetric and survey.asymmetry > allowed:
            raise InvalidInputError(
                f"A precomputed kernel matrix must be symmetric, but K[i, j] and K[j, i] differ by "
                f"up to {survey.asymmetry:.3g}. If only one triangle is filled in, copy it to the "
                "other. Otherwise check how it was made, or pass (K + K.T) / 2."
            )
        return survey

    def symmetric(self) -> Any:
        """Return the n × n matrix, in an array of the engine's kind."""
        work = functools.partial(_symmetric, self._evaluator)
        n = self._table.shape[0]
        return self._table.map(work, self._mirror, step=self._step, width=n, dtype=np.float64)

    def multiply(self, vectors: Block) -> Block:
        """Return K V for an (n, b) array."""
        work = functools.partial(_times, self._evaluator, vectors)
        step = self._step if self._evaluator else 4 * self._step  # Kept blocks are not copied.
        width = vectors.shape[1]
        products = self._table.map(work, self._mirror, step=step, width=width, dtype=np.float64)
        return self._vectors.placed(products)
