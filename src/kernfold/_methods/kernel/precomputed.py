"""A precomputed kernel matrix as an operator, read through its engine's passes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array, Block, dense, rounding_of, to_device, to_host
from ..._engines import Rows, rows_of
from ..._engines.base import rows_per_block
from ...errors import InvalidInputError, _warn
from ...kernels._evaluator import KernelEvaluator
from .problem import Problem


class _Survey(NamedTuple):
    diagonal: float
    column_means: Array
    largest: float
    spread: float
    asymmetry: float


def _survey_block(
    evaluator: KernelEvaluator, block: Block, mirror: Block, positions: Any, shares: Block
) -> _Survey:
    features, first = evaluator.kernel._features(block, evaluator.centre), int(positions[0])
    shares = to_device(shares, like=block)
    return _Survey(
        float(shares @ features[:, first:].diagonal()),
        to_host(shares @ features),
        *(float(abs(part).max()) for part in (block, features, dense(block) - dense(mirror))),
    )


def _merge_surveys(a: _Survey, b: _Survey) -> _Survey:
    return _Survey(a[0] + b[0], a[1] + b[1], *map(max, a[2:], b[2:]))


def _symmetric(evaluator: KernelEvaluator | None, block: Block, mirror: Block | None) -> Block:
    if evaluator is None:  # the block has been through here before
        return block
    if mirror is not None:
        block = (dense(block) + dense(mirror)) / 2
    return evaluator.kernel._features(block, evaluator.centre)


def _times(
    evaluator: KernelEvaluator | None, vectors: Array, block: Block, mirror: Block | None
) -> Block:
    return _symmetric(evaluator, block, mirror) @ to_device(vectors, like=block)


class PrecomputedGram:
    """The symmetric part of a precomputed matrix, less its first row and column.

    Attributes
    ----------
    diagonal : float
        The weighted mean of its diagonal.
    column_means : ndarray of shape (n,)
        The weighted mean of the rows as `transform` will see them, which is not made symmetric.
    size : float
        Its largest magnitude.
    """

    landmarks, entries = None, 0

    def __init__(self, problem: Problem, keep: bool) -> None:
        rows, evaluator, n = problem.rows, problem.evaluator, problem.n
        self._step, self._mirror = rows_per_block(n, least=16), rows.data.T
        shares = (np.ones(n) if problem.weights is None else problem.weights) / problem.total
        work = functools.partial(_survey_block, evaluator)
        survey = rows.reduce(
            work, _merge_surveys, self._mirror, rows.positions(), shares, step=self._step
        )
        allowed = max(1e-6, 4 * rounding_of(rows.data)) * survey.largest
        if problem.request.symmetric and survey.asymmetry > allowed:
            raise InvalidInputError(
                f"A precomputed kernel matrix must be symmetric, but K[i, j] and K[j, i] differ by "
                f"up to {survey.asymmetry:.3g}. If only one triangle is filled in, copy it to the "
                "other. Otherwise check how it was made, or pass (K + K.T) / 2."
            )
        self.diagonal, self.column_means, self.size = *survey[:2], survey.spread
        self._rows: Rows = rows
        self._evaluator: KernelEvaluator | None = evaluator
        if survey.asymmetry:
            column = dense(to_host(rows.data[:, :1]))[:, 0]
            self._evaluator = KernelEvaluator(evaluator.kernel, (evaluator.centre + column) / 2)
        else:
            self._mirror = None
        if keep:
            self._rows, self._evaluator, self._mirror = (
                rows_of(self.symmetric(), rows.n_jobs),
                None,
                None,
            )

    def symmetric(self) -> Any:
        """Return the n × n matrix, in an array of the engine's kind."""
        work, n = functools.partial(_symmetric, self._evaluator), self._rows.shape[0]
        return self._rows.map(work, self._mirror, step=self._step, width=n, dtype=np.float64)

    def multiply(self, vectors: Array) -> Array:
        """Return K V for an (n, b) array."""
        work, width = functools.partial(_times, self._evaluator, vectors), vectors.shape[1]
        step = self._step if self._evaluator else 4 * self._step
        return to_host(self._rows.map(work, self._mirror, step=step, width=width, dtype=np.float64))


def check_for_distances(problem: Problem) -> None:
    """Warn of a user's matrix or function that is 0 on its diagonal, and positive off it."""
    evaluator, values, zero = problem.evaluator, problem.sample_values, 1e-6 * problem.size
    if evaluator.reduction or evaluator.parts or evaluator.traits.distances or not problem.size:
        return
    if max(np.abs(values.diagonal()).max(), -values.min()) > zero:
        return
    # The sample's values are relative to its first, which must be 0 too.
    given = evaluator.traits.precomputed
    first = (
        evaluator.centre[0]
        if given
        else evaluator.diagonal(evaluator.prepare(problem.sample[:1]))[0]
    )
    if abs(first + evaluator.offset) <= zero:
        _warn(
            "These look like distances, and a kernel gives similarities: the scores will mean "
            "nothing. For principal coordinates, pass kernel=kernfold.kernels.Distance"
            + ('("precomputed").' if given else " with the name of a metric.")
        )
